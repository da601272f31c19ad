"""The whole hub as flat tables for export, a chunk of rows at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from headwater.answers.assets.dropped import DroppedAssets
from headwater.answers.assets.metadata import metadata_of
from headwater.answers.assets.tags import TagPropagation
from headwater.model import times
from headwater.model.catalog.metadata import AssetMetadata, Meaning, contact_of
from headwater.model.events.contents import EVERY_COLUMN, SchemaColumn, flattened
from headwater.model.events.event import Access
from headwater.model.events.jobs import job_named
from headwater.model.lineage import runs as run_rules
from headwater.model.lineage.exclusions import leaves_out
from headwater.model.lineage.runs import Run
from headwater.model.names.containers import containers_of
from headwater.model.names.traits import column_identity
from headwater.model.results.lineage import Edge
from headwater.store.db.database import Session
from headwater.store.graph import deleted_assets, merges, names, runs
from headwater.store.graph.graph import Graph
from headwater.store.graph.jobs import jobs_in_chunks
from headwater.store.graph.values import Values

Cell = str | int | bool | None
Chunk = tuple[str, Sequence[Sequence[Cell]]]
"""A table's name, and some of its rows."""

_HOW = "type subtype expression masking"
_EVIDENCE = "job evidence first_seen last_seen current stale run description"
HEADERS = {
    table: header.split()
    for table, header in {
        "assets": "fqn platform name dropped kind description owners tags",
        "aliases": "name fqn",
        "columns": "fqn column type description tags",
        "contents": "container fqn",
        "owners": "fqn owner name email address inherited_from",
        "tags": "fqn column tag inherited_from inherited_from_column",
        "relationships": f"source target {_EVIDENCE}",
        "column_relationships": f"source source_column target target_column {_HOW} {_EVIDENCE}",
        "jobs": "job namespace name last_event_at last_run_id last_state",
        "runs": "run_id job state started_at ended_at attempts parent_job parent_run_id error",
        "run_assets": "run_id job role fqn exact_fqn rows bytes files",
    }.items()
}
_TYPES = {
    **dict.fromkeys(["dropped", "current", "stale", "masking"], "BOOLEAN"),
    **dict.fromkeys(["attempts", "rows", "bytes", "files", "distance"], "BIGINT"),
    **dict.fromkeys(["first_seen", "last_seen", "started_at", "ended_at", "last_event_at"], "TIMESTAMPTZ"),
}
_ASSETS_AT_ONCE = 250


def type_of(column: str) -> str:
    """As DuckDB spells it. A time travels as text."""
    return _TYPES.get(column, "VARCHAR")


def chunks(session: Session) -> Iterator[Chunk]:
    session.lift_deadline()
    tagged: dict[str, set[str]] = defaultdict(set)
    for assets in names.every_asset(session, names.PAST):
        for start in range(0, len(assets), _ASSETS_AT_ONCE):
            yield from _asset_chunks(session, assets[start : start + _ASSETS_AT_ONCE], tagged)
    yield from _inherited_tag_chunks(session, tagged)
    yield from _job_chunks(session)
    yield from _run_chunks(session)


def _asset_chunks(session: Session, assets: list[str], tagged: dict[str, set[str]]) -> Iterator[Chunk]:
    """Notes in `tagged` which of the assets have each tag on a column."""
    tables, columns = Graph(session, ever=True), Graph(session, ever=True, columns=True)
    edges = DroppedAssets(tables, ever=True).apply(tables.edges_into(assets))
    column_edges = DroppedAssets(columns, ever=True).apply(columns.edges_into(assets))
    renamed = {edge.source for edge in column_edges if edge.source_column == EVERY_COLUMN}
    schemas, members = tables.schemas({*assets, *renamed}), merges.members(session, assets)
    described = metadata_of(session, assets).values()
    for metadata in described:
        for tag in (tag for meaning in metadata.columns.values() for tag in meaning.tags):
            tagged[tag].add(metadata.fqn)
    yield "assets", [_asset_row(metadata, metadata.fqn in tables.dropped) for metadata in described]
    yield "aliases", [(name, asset) for asset in assets for name in members.get(asset, ()) if name != asset]
    yield "columns", [row for metadata in described for row in _schema_rows(metadata, schemas.get(metadata.fqn, ()))]
    dropped_assets = DroppedAssets(tables, ever=False)
    present = [each for each in described if each.fqn not in tables.dropped or dropped_assets.stays(each.fqn)]
    yield "contents", _contents(session, present)
    yield "owners", [row for metadata in described for row in _owner_rows(metadata)]
    yield "tags", [row for metadata in described for row in _tag_rows(metadata)]
    yield "relationships", [(edge.source, edge.target, *_evidence(edge)) for edge in edges]
    yield "column_relationships", [row for edge in column_edges for row in _column_rows(edge, schemas)]


def _listed(items: list[str]) -> str | None:
    return "; ".join(items) or None


def _asset_row(metadata: AssetMetadata, dropped: bool) -> tuple[Cell, ...]:
    named = (metadata.fqn, metadata.platform, metadata.name)
    return *named, dropped, metadata.kind, metadata.description, _listed(metadata.owners), _listed(metadata.tags)


def _schema_rows(metadata: AssetMetadata, schema: tuple[SchemaColumn, ...]) -> Iterator[tuple[Cell, ...]]:
    """The schema's columns, or with no schema, those that people have spoken of."""
    said = dict(metadata.columns)
    for path, column in flattened(schema):
        meaning = said.pop(column_identity(metadata.fqn, path), None) or Meaning(path)
        yield metadata.fqn, path, column.type, meaning.description or column.description, _listed(meaning.tags)
    for _, meaning in sorted(said.items()):
        if not schema and (meaning.written.description or meaning.tags):
            yield metadata.fqn, meaning.name, None, meaning.description, _listed(meaning.tags)


def _contents(session: Session, inside: list[AssetMetadata]) -> list[tuple[str, str]]:
    """Only the containers that are assets themselves."""
    pairs = {(container, each.fqn) for each in inside for name in each.names for container in containers_of(name)}
    known = set(names.existing(session, {container for container, _ in pairs}, names.PAST))
    shown = {name: name for name in known} | merges.shown_names(session, known)
    held = {(asset, shown[container]) for container, asset in pairs if container in known}
    return [(container, asset) for asset, container in sorted(held) if container != asset]


def _owner_rows(metadata: AssetMetadata) -> Iterator[tuple[Cell, ...]]:
    container = metadata.inherited.fqn if metadata.inherited else None
    for each in map(contact_of, metadata.owners):
        yield metadata.fqn, each.owner, each.name, each.email, each.address, container


def _tag_rows(metadata: AssetMetadata) -> Iterator[tuple[Cell, ...]]:
    yield from ((metadata.fqn, None, tag, None, None) for tag in metadata.tags)
    for _, meaning in sorted(metadata.columns.items()):
        yield from ((metadata.fqn, meaning.name, tag, None, None) for tag in meaning.tags)


def _inherited_tag_chunks(session: Session, tagged: dict[str, set[str]]) -> Iterator[Chunk]:
    for tag, assets in sorted(tagged.items()):
        for asset, found in sorted(TagPropagation(session).from_assets(assets, tag).items()):
            yield "tags", [(asset, e.column, tag, e.path[0].fqn, e.path[0].column) for e in found if e.tag == tag]


def _job_chunks(session: Session) -> Iterator[Chunk]:
    for chunk in jobs_in_chunks(session):
        latest = runs.load(session, [job.recent[0][1] for job in chunk if job.recent])
        rows = []
        for job in chunk:
            run = latest[job.recent[0][1]] if job.recent else None
            last = (run.run_id, run_rules.outcome(run).state) if run else (None, None)
            rows.append(
                (job_named(job.namespace, job.name).label, job.namespace, job.name, _time(job.last_event), *last)
            )
        yield "jobs", rows


def _time(moment: datetime | int | None) -> str | None:
    return None if moment is None else times.to_text(moment)


def _evidence(edge: Edge) -> tuple[Cell, ...]:
    seen = _time(edge.first_seen), _time(edge.last_seen)
    return edge.job, edge.evidence, *seen, edge.current, edge.stale, edge.run, edge.description


def _column_rows(edge: Edge, schemas: dict[str, tuple[SchemaColumn, ...]]) -> Iterator[tuple[Cell, ...]]:
    pairs = [(edge.source_column, edge.target_column)] if edge.source_column else []
    if pairs == [(EVERY_COLUMN, EVERY_COLUMN)]:
        schema = schemas.get(edge.target) or schemas.get(edge.source, ())
        pairs = [(column.name, column.name) for column in schema if not leaves_out(edge, column.name)] or pairs
    for source_column, target_column in pairs:
        how = (edge.type, edge.subtype, edge.expression, edge.masking)
        yield edge.source, source_column, edge.target, target_column, *how, *_evidence(edge)


def _run_chunks(session: Session) -> Iterator[Chunk]:
    deleted = deleted_assets.every_name(session)
    for chunk in runs.every_run(session):
        contents = Values(session).contents
        contents.load(mark.content for run in chunk for mark in run.marks)
        rows = []
        for run in chunk:
            state, attempts, started, ended, error = run_rules.outcome(run)
            parent = (run.parent.job, run.parent.run_id) if run.parent else (None, None)
            rows.append((run.run_id, run.job_label, state, _time(started), _time(ended), attempts, *parent, error))
        yield "runs", rows
        touched = [(run, access) for run in chunk for access in run_rules.accesses(run, contents.__getitem__)]
        shown = merges.shown_names(session, {access.fqn for _, access in touched})
        yield "run_assets", [_access_row(run, access, shown) for run, access in touched if access.fqn not in deleted]


def _access_row(run: Run, access: Access, shown: dict[str, str]) -> tuple[Cell, ...]:
    role, asset = "input" if access.is_input else "output", shown.get(access.fqn, access.fqn)
    return run.run_id, run.job_label, role, asset, access.exact or access.fqn, access.rows, access.size, access.files
