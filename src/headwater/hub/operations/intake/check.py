"""`check`, which reads files as `ingest` does, and stores nothing."""

import os
from collections.abc import Iterable, Mapping
from itertools import chain

from headwater import deadlines
from headwater.hub.operation import Operation, save_uses
from headwater.hub.operations.arguments import StrPath, flat
from headwater.hub.operations.base import HubBase
from headwater.hub.operations.intake.configured import path_groups
from headwater.hub.operations.intake.ingest import read_files, sql_settings
from headwater.hub.payloads import SentRecord
from headwater.ingest.batch import json_of
from headwater.model.access import Right
from headwater.model.errors import UsageError
from headwater.model.events import documents
from headwater.model.masking import mask_text
from headwater.model.results.findings import CheckReport
from headwater.sources import Event, Gap, Ignored, Rejected
from headwater.sources.io.files import is_absent
from headwater.store.store import Store


class CheckRequest(Operation[CheckReport]):
    """Compare job events with the hub, without storing them. A record with a `cause` is one that could not be read."""

    route = "check"
    right = Right.READ
    has_deadline = True
    records: list[SentRecord]

    def run(self, store: Store, sender: str | None) -> CheckReport:
        from headwater.answers.check.verdict import check

        unread = [(each.where, each.cause) for each in self.records if each.cause]
        save_uses(store)
        with store.read() as session:
            return check(session, [(each.where, each.text) for each in self.records if not each.cause], unread)


class CheckMethods(HubBase):
    def check(
        self,
        *paths: StrPath | Iterable[StrPath],
        format: str | None = None,
        encoding: str | None = None,
        dialect: str | None = None,
        namespace: str | None = None,
        default_database: str | None = None,
        default_schema: str | None = None,
        var: Mapping[str, str] | None = None,
        target: str | None = None,
        set: Mapping[str, str] | None = None,
    ) -> CheckReport:
        """Whether changed SQL, BI files or a dbt manifest would break what is downstream. Nothing is stored."""
        from headwater.settings import load

        loaded = load(["connection", "query_seconds"])
        settings = loaded.for_sources() | dict(set or {})
        settings |= sql_settings(dialect, namespace, default_database, default_schema, var, target)
        records, ignored, given = [], [], flat(paths)
        groups = path_groups(given, settings, format=format, encoding=encoding)
        read = [read_files(self.backend, group, {}, keys=set or (), missing_ok=True)[0] for group in groups]
        for item in deadlines.within(loaded.query_seconds, lambda: list(chain.from_iterable(read))):
            if isinstance(item, Event):
                records.append(SentRecord(item.where, documents.masked_text(json_of(item))))
            elif isinstance(item, Rejected | Gap):
                records.append(SentRecord(item.where, "", mask_text(item.cause)))
            elif isinstance(item, Ignored):
                ignored.append(item.where)
        ended = [os.path.abspath(each.where.removesuffix(" (deleted)")) + os.sep for each in records]
        for path in filter(is_absent, given):
            if not any(each.startswith(os.path.abspath(path) + os.sep) for each in ended):
                if not records:
                    hint = "Check the path. A deleted file counts only if it was ingested."
                    raise UsageError("There is no such file or folder.", where=os.fspath(path), hint=hint)
                records.append(SentRecord(os.fspath(path), "", "There is no such file, and the hub has no job for it."))
        if not records:
            hint = "Name SQL files, BI files, folders of them, or a dbt manifest."
            raise UsageError("There is nothing to check.", where=ignored[0] if ignored else None, hint=hint)
        return self.backend.call(CheckRequest(records))
