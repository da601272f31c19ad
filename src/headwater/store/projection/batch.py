"""Projects one batch of records."""

from dataclasses import replace
from typing import Any, NamedTuple

from headwater.model import times
from headwater.model.cache import Cache
from headwater.model.catalog.edits import LoggedEdit
from headwater.model.events import jobs as job_rules
from headwater.model.events.event import ParsedEvent
from headwater.model.keys import name_key
from headwater.model.lineage.merges import LinkKind, NameLink, links_in, timeless_links_in
from headwater.model.log.records import (
    Alias,
    DeleteAsset,
    DeleteLineage,
    Edit,
    FoldPaths,
    Prune,
    PutProcess,
    PutRun,
    RemoveAlias,
    RemoveSymlink,
    Retire,
    Withdraw,
)
from headwater.model.log.redactions import Redact
from headwater.model.names.aliases import are_surely_containers
from headwater.store import schema
from headwater.store.catalog import processes, search, usage
from headwater.store.db.database import Row, Session
from headwater.store.graph import job_versions, jobs, merges, names, uses
from headwater.store.graph.job_versions import VersionKind
from headwater.store.graph.uses import Outdated
from headwater.store.graph.values import Values
from headwater.store.log import derivations, retention, scripts
from headwater.store.projection.assets import update_assets
from headwater.store.projection.catalog import CatalogUpdate
from headwater.store.projection.deletions import delete_asset, delete_lineage, withdraw
from headwater.store.projection.jobs import update_jobs
from headwater.store.projection.names import NameUpdate, bring_back_deleted, names_with_columns
from headwater.store.projection.runs import RunUpdate
from headwater.store.projection.writes import WriteChanges
from headwater.store.schema import Role

_READ_SCHEMAS = replace(
    schema.READ_SCHEMAS,
    on_conflict="ON CONFLICT (name, value) DO UPDATE SET seen = excluded.seen"
    " WHERE excluded.seen > hw_read_schemas.seen",
)


class Projected(NamedTuple):
    position: int
    time: int
    fact: ParsedEvent | Edit
    sender: str | None


def clear_projection(session: Session) -> None:
    for table in schema.with_role(Role.PROJECTION, Role.INDEX):
        session.rows(f"DELETE FROM {table.name}")
    session.unindex(None)
    retention.forget(session)


def project(session: Session, batch: list[Projected], stored: Cache[Any, Any]) -> dict[str, int]:
    """Returns the names that were written with a schema, each with the earliest time."""
    projection, with_schemas = _Batch(session, Values(session, stored)), dict[str, int]()
    for position, time, fact, sender in batch:
        if isinstance(fact, ParsedEvent) and fact.usage:
            projection.add_usage(position, fact)
        elif isinstance(fact, ParsedEvent):
            projection.add_event(position, time, fact)
        elif isinstance(fact, DeleteLineage | DeleteAsset | Withdraw):  # of what came before it alone
            projection.save()
            with_schemas = projection.writes.with_schemas() | with_schemas
            if isinstance(fact, DeleteLineage):
                delete_lineage(session, fact, stored)
                uses.note_outdated(session, [(fact.job_key, Outdated.JOB_WITH_USES)], position)
            elif isinstance(fact, Withdraw):
                withdraw(session, fact, time, stored)
            else:
                delete_asset(session, fact, time)
            projection = _Batch(session, Values(session, stored))
        else:
            projection.add_edit(position, time, fact, sender)
    projection.save()
    return projection.writes.with_schemas() | with_schemas


class _Batch:
    def __init__(self, session: Session, values: Values) -> None:
        self._session, self._values = session, values
        self.writes = WriteChanges(values)
        self._runs = RunUpdate(session, values, self.writes)
        self._names = NameUpdate(session, values.stored)
        self._possible_names: set[str] = set()
        """They make no asset by themselves."""
        self._links: list[NameLink] = []
        self._unparsed: list[tuple[int, int, ParsedEvent]] = []
        self._steps: list[tuple[str, int]] = []
        self._catalog = CatalogUpdate(self._names)
        self._version_rows: dict[Row, int] = {}
        self._content_seen: dict[int, int] = {}
        self._job_seen: dict[int, tuple[job_rules.JobIdentity, int]] = {}
        self._models: dict[int, str] = {}
        self._versions: dict[int, list[jobs.JobVersion]] = {}
        self._outdated: set[tuple[int, Outdated]] = set()
        self._routines: set[tuple[str, int]] = set()
        self._usage: list[Row] = []
        self._position = 0

    def add_event(self, position: int, time: int, event: ParsedEvent) -> None:
        if self._values.add_content(event.content_key, event.content, event.values):
            # Also for a run that fails, so that what is merged doesn't depend on when the failure was heard of.
            self._possible_names.update(event.content.column_sources)
            for link in timeless_links_in(event.content):
                self._links.append(link)
                self._possible_names.add(link.name)
        self._names.add_event(event, time)
        self._position = position
        self._outdated.add((event.job.key, Outdated.JOB_WITH_USES if event.tells_of_uses else Outdated.JOB))
        if time >= self._content_seen.get(event.content_key, time):
            self._content_seen[event.content_key] = time
        seen = self._job_seen.get(event.job.key)
        if not seen or time > seen[1]:
            self._job_seen[event.job.key] = event.job, time
        for reported in event.properties:
            self._catalog.properties.add((time, reported))
        if model := event.content.model:
            self._models[event.job.key] = max(model.id, self._models.get(event.job.key, ""))
            if model.project and event.evidence == "parsed":
                self._version_rows.setdefault((model.project, int(VersionKind.DECLARED), time, b""), position)
        if event.version:
            self._version_rows[event.job.key, job_versions.kind_of(event), time, event.version.encode()] = position
            self.writes.declare(event, time, event.version)
            self._routines.update((title, event.job.key) for title in event.routines)
            if not event.revision:
                version = jobs.JobVersion(time, event.version, event.declares, event.content_key, event.origin)
                self._versions.setdefault(event.job.key, []).append(version)
            if event.has_sql and event.declares:
                self._unparsed.append((time, position, event))
        else:
            self._runs.add(position, time, event)
            if event.scopes:
                self._steps += [(scope, position) for scope in event.scopes]

    def add_usage(self, position: int, event: ParsedEvent) -> None:
        self._usage += usage.rows_of(position, event.usage)
        self._names.reported.update(each.name for each in event.usage if each.is_table)

    def add_edit(self, position: int, time: int, edit: Edit, sender: str | None) -> None:
        match edit:
            case Alias(name, shown, of_containers):
                makes_assets = not (of_containers or are_surely_containers(name, shown))
                (self._names.reported if makes_assets else self._possible_names).update((name, shown))
                self._links.append(NameLink(LinkKind.ALIAS, name, shown, time))
            case RemoveAlias(name, other):
                self._links.append(NameLink(LinkKind.ALIAS, name, other, time, holds=False))
            case RemoveSymlink(name, other):
                self._links.append(NameLink(LinkKind.SPLIT, name, other, time))
            case PutProcess() | PutRun():
                processes.save(self._session, position, edit)
            case Retire(namespace, name):
                key, self._position = job_rules.job_named(namespace, name).key, position
                self._version_rows[key, int(VersionKind.RETIRED), time, b""] = position
                self._outdated.add((key, Outdated.JOB))
            case Prune():
                retention.note(self._session, edit)
            case FoldPaths() | DeleteLineage() | DeleteAsset() | Withdraw() | Redact():
                pass  # applied elsewhere
            case _:
                self._catalog.add(LoggedEdit(position, time, sender, edit))

    def save(self) -> None:
        session = self._session
        self._save_dataset_facets()
        starts = self._runs.save()
        derivations.note_unparsed(session, self._unparsed + self._runs.unparsed)
        scripts.note(session, self._steps)
        session.put(schema.USAGE, self._usage)
        session.put(schema.JOB_VERSIONS, [(*row, position) for row, position in self._version_rows.items()])
        session.put(schema.JOB_OUTPUTS, [(*pair, times.AFTER_ALL) for pair in sorted(self.writes.job_outputs)])
        reported, declared = self._names.reported | self._catalog.names, self._names.declared
        new_names = names.register(session, reported, declared, self.writes.names | self._possible_names)
        self._values.save()
        stale_after, new_cadence = update_jobs(session, self._job_seen, starts, self._models, self._versions)
        ended = {job for job, kind, *_ in self._version_rows if kind != VersionKind.DESCRIBED}
        remerged = merges.record(session, self._links, new_names) if self._links or new_names else set()
        rejudged = jobs.outputs(session, ended | new_cadence)
        reshaped = update_assets(session, self._values, self.writes, rejudged, remerged, stale_after)
        described = self._catalog.save(session)
        self._names.save_holders()
        bring_back_deleted(session, ((self._values.contents[key], time) for key, time in self._content_seen.items()))
        named = reported | declared | self.writes.names
        if known := named.difference(new_names, self._catalog.names):
            named -= search.indexed(session, known - names_with_columns(self._values.contents.values()))
        search.note_changed(session, named | remerged | reshaped | described)
        self._outdated.update((name_key(name), Outdated.SCHEMA) for name in (*self.writes.with_schemas(), *remerged))
        if self._routines:  # which jobs whose calls were not followed may have been waiting for
            jobs.note_routines(session, self._routines)
            self._outdated.add((uses.ANY_NAME, Outdated.SCHEMA))
        uses.note_outdated(session, self._outdated, self._position)

    def _save_dataset_facets(self) -> None:
        """Symlinks, and the schemas of inputs, hold however the run ends."""
        read_schemas: dict[tuple[int, int], int] = {}
        for key, time in self._content_seen.items():
            content = self._values.contents[key]
            for mention in content.inputs:
                if mention.schema:
                    pair = name_key(mention.fqn), mention.schema
                    read_schemas[pair] = max(time, read_schemas.get(pair, time))
            for mention in content.inputs + content.outputs:
                if mention.links is not None:
                    self._links += links_in(mention, time)
        self._session.put(_READ_SCHEMAS, [(*pair, time) for pair, time in read_schemas.items()])
