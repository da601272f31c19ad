"""`ingest`, `scan` and `rejected`."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import chain

from headwater.hub import operation
from headwater.hub.backend import Backend
from headwater.hub.operations.arguments import StrPath, flat
from headwater.hub.operations.base import HubBase
from headwater.hub.operations.intake.changes import apply_changes
from headwater.hub.operations.intake.configured import PathGroup, path_groups, scan_target
from headwater.hub.operations.intake.ended_edges import EndedEdges
from headwater.hub.operations.intake.source_queries import SettingsRequest, SourceContext
from headwater.ingest.tally import Tally
from headwater.model import limits
from headwater.model.access import Right
from headwater.model.errors import UsageError
from headwater.model.results.lineage import IngestReport, Problem, RejectedEvent
from headwater.model.text import encoding_named
from headwater.sources import Change, Item
from headwater.store.db.database import Session
from headwater.store.log import rejected

_BRIEF_BYTES = 32 * limits.MIB


class RejectedRequest(operation.Query[list[RejectedEvent]]):
    """The records that were refused, newest first."""

    route = "rejected"
    right = Right.READ
    limit: int = limits.REJECTED_KEPT

    def read(self, session: Session) -> list[RejectedEvent]:
        if self.limit < 1:
            raise UsageError(f"The limit is {self.limit}.", hint="Give 1 or more.")
        return rejected.recent(session, min(self.limit, limits.REJECTED_KEPT))


class IntakeMethods(HubBase):
    def ingest(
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
        project_number: Mapping[str, str] | Iterable[str] | None = None,
        kafka_server: str | None = None,
        dry_run: bool = False,
        on_problem: Callable[[Problem], None] | None = None,
        on_progress: Callable[[int, int | None], None] | None = None,
    ) -> IngestReport:
        """Store the lineage in files and folders. A bad record is reported, and the rest are kept.

        `on_problem` hears of each problem as it is found, and `on_progress` of the bytes read and their total.
        """
        from headwater.settings import load

        given = dict(set or {}) | sql_settings(dialect, namespace, default_database, default_schema, var, target)
        groups = path_groups(flat(paths), given, format=format, encoding=encoding)
        settings = load(project_number=project_number, kafka_server=kafka_server).for_sources()
        return self._ingest(groups, settings, Tally(on_problem), on_progress, keys=set or (), dry_run=dry_run)

    def _ingest(
        self,
        groups: list[PathGroup],
        settings: Mapping[str, str],
        tally: Tally,
        on_progress: Callable[[int, int | None], None] | None = None,
        *,
        keys: Collection[str] = (),
        dry_run: bool = False,
    ) -> IngestReport:
        changes = list[Change]()
        read = [read_files(self.backend, group, settings, on_progress, keys=keys) for group in groups]
        items: Iterator[Item] = chain.from_iterable(items for items, _ in read)
        is_brief = all(is_brief for _, is_brief in read)
        items, edges = _without_changes(items, changes), EndedEdges(self.backend)
        watched = items if dry_run else edges.watching(items, with_runs=is_brief)
        self.backend.ingest(watched, tally, dry_run=dry_run, is_brief=is_brief)
        tally.report.ended = edges.ended()
        apply_changes(self.backend, changes, tally, dry_run=dry_run)
        return tally.report

    def scan(
        self,
        *targets: StrPath | Iterable[StrPath],
        schema: str | Iterable[str] = (),
        header: bool | None = None,
        encoding: str | None = None,
        on_problem: Callable[[Problem], None] | None = None,
    ) -> IngestReport:
        """Store the columns and sizes of files, buckets and databases, and the lineage of views. No value is kept.

        `accepted` counts the assets that are new or have changed, and `duplicates` the others.
        """
        from headwater.sources.scan.files.formats import TextOptions
        from headwater.sources.scan.targets import Scan

        schemas = {schema} if isinstance(schema, str) else set(schema)
        scan = Scan(list(map(scan_target, flat(targets))), schemas, TextOptions(header, encoding_named(encoding)))
        tally, settings = Tally(on_problem), self.backend.run(SettingsRequest())
        self.backend.ingest(scan.items(SourceContext(self.backend, {}), fold_dates=settings.fold_paths), tally)
        return tally.report

    def rejected(self, *, limit: int = limits.REJECTED_KEPT) -> list[RejectedEvent]:
        """The records that were refused, newest first."""
        return self.backend.call(RejectedRequest(limit))


def sql_settings(
    dialect: str | None,
    namespace: str | None,
    database: str | None,
    schema: str | None,
    var: Mapping[str, str] | None,
    target: str | None,
) -> dict[str, str]:
    flags = {"dialect": dialect, "namespace": namespace, "default_database": database, "default_schema": schema}
    flags["target"] = target
    flags |= {f"var.{name}": value for name, value in (var or {}).items()}
    return {name: str(value) for name, value in flags.items() if value is not None}


def read_files(
    backend: Backend,
    group: PathGroup,
    settings: Mapping[str, str],
    on_progress: Callable[[int, int | None], None] | None = None,
    *,
    keys: Collection[str] = (),
    missing_ok: bool = False,
) -> tuple[Iterator[Item], bool]:
    """Their items, and whether those are known to be few. `keys` are the settings that were given with `--set`.

    With `missing_ok`, a path that doesn't exist is a file or folder that was deleted, and the files are
    a proposed change.
    """
    from headwater.sources.io.files import absolute, find_files, is_absent
    from headwater.sources.names.deployments import PROPOSED
    from headwater.sources.registry import load_sources
    from headwater.sources.selection import SourceSelector, check_settings

    done, total = 0, None

    def on_read(size: int) -> None:
        nonlocal done
        done += size
        if on_progress:
            on_progress(done, total)

    given, flags = group.paths, dict(group.flags)
    format, encoding = flags.pop("format", None), flags.pop("encoding", None)
    settings = {**settings, **flags}
    settings = {**settings, PROPOSED: "true"} if missing_ok else settings
    deleted = [path for path in given if missing_ok and is_absent(path)]
    folders = [
        absolute(path) for path in given if path in deleted or (path not in ("", "-") and os.path.isdir(absolute(path)))
    ]
    sources = load_sources(format)
    files = find_files([path for path in given if path not in deleted], on_read, encoding)
    files = [each for each in files if not any(absolute(each.name).is_relative_to(other) for other in group.apart)]
    check_settings(keys, sources.values(), files)
    if all(file.path and file.path.is_file() for file in files):
        total = sum(file.path.stat().st_size for file in files if file.path)
    is_brief = total is not None and total < _BRIEF_BYTES and not any(file.name.endswith(".gz") for file in files)
    return SourceSelector(sources, SourceContext(backend, settings), forced=format is not None).items(
        files, folders
    ), is_brief


def _without_changes(items: Iterator[Item], changes: list[Change]) -> Iterator[Item]:
    """Changes are applied after the events, which may bring the assets that they name."""
    for item in items:
        if type(item) is Change:
            changes.append(item)
        else:
            yield item
