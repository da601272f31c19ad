"""Applies the edits that `ingest` has read. One that is refused doesn't stop the rest."""

from contextlib import suppress
from typing import Any

import msgspec

from headwater.hub.backend import Backend
from headwater.hub.operation import Operation
from headwater.ingest.tally import Tally
from headwater.model import limits
from headwater.model.access import Right
from headwater.model.errors import HeadwaterError, NotFoundError, UsageError
from headwater.model.log.changes import CatalogEdit
from headwater.model.results.lineage import IngestReport, Problem, RejectedEvent
from headwater.sources import Change
from headwater.store.log import rejected
from headwater.store.store import Store

_AT_ONCE = 500


class SentChange(msgspec.Struct):
    where: str
    change: dict[str, Any]
    at: str | None = None


class _DryRunError(HeadwaterError):
    """Rolls a dry run back."""


class ChangesRequest(Operation[IngestReport]):
    """Apply the edits of the catalog that a remote `ingest` has read from its files."""

    route = "changes"
    right = Right.EDIT
    changes: list[SentChange]
    dry_run: bool = False
    follows_events: bool = False

    def run(self, store: Store, sender: str | None) -> IngestReport:
        from headwater.hub.operations.edits.conflicts import Author
        from headwater.hub.operations.edits.editor import Editor

        report, refused = IngestReport(), list[RejectedEvent]()
        with suppress(_DryRunError), store.write() as session:
            editor = Editor(store, session, Author(sender, from_file=True))
            for sent in self.changes:
                try:
                    is_new = editor.apply(msgspec.convert(sent.change, CatalogEdit), sent.at)
                except (UsageError, msgspec.ValidationError) as error:
                    if self.dry_run and self.follows_events and isinstance(error, NotFoundError):
                        report.warnings += 1
                        cause = f"{error.what} It may be among the events, which a dry run doesn't store."
                        report.problems.append(Problem("warning", sent.where, cause))
                        continue
                    sentence, *candidates = str(error).split("\n  ")
                    cause = f"{sentence} {', '.join(candidates[:5])}".strip()
                    refused.append(rejected.describe(sent.where, cause, msgspec.json.encode(sent.change), sender))
                else:
                    report.accepted += is_new
                    report.duplicates += not is_new
                    told, editor.report.notes = editor.report.notes if is_new else [], []
                    report.warnings += len(told)
                    report.problems += [Problem("warning", sent.where, note) for note in told]
            rejected.keep(session, refused)
            if self.dry_run:
                raise _DryRunError("")
        report.rejected, report.changes = len(refused), editor.report.changes
        report.changes += [f"{asset} is a new asset" for asset in editor.report.created]
        report.problems += [Problem("rejected", event.where, event.cause) for event in refused]
        return report


def apply_changes(backend: Backend, changes: list[Change], tally: Tally, *, dry_run: bool) -> None:
    """A dry run is one transaction, so that an entry can see the type that is declared above it."""
    sent = [SentChange(each.where, msgspec.to_builtins(each.change), each.at) for each in changes]
    follows_events = bool(tally.report.accepted)
    size = limits.BATCH_EVENTS if dry_run else _AT_ONCE
    for start in range(0, len(sent), size):
        tally.add(backend.call(ChangesRequest(sent[start : start + size], dry_run, follows_events)))
