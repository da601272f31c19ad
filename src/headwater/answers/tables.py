"""The whole hub as flat tables, a chunk of rows at a time."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from headwater.answers.presence import Presence
from headwater.model import runs as run_rules
from headwater.model import times
from headwater.model.contents import EVERY_COLUMN, Column, flattened
from headwater.model.events import Access
from headwater.model.names import fqn, typed
from headwater.model.results import Edge
from headwater.model.runs import Run
from headwater.store import merges, names, runs
from headwater.store.database import Session
from headwater.store.graph import Graph
from headwater.store.values import Values

Cell = str | int | bool | None
Chunk = tuple[str, Sequence[Sequence[Cell]]]
"""A table's name, and some of its rows."""

_HOW = "type subtype expression masking"
_EVIDENCE = "job evidence first_seen last_seen current stale run"
HEADERS = {
    table: header.split()
    for table, header in {
        "assets": "fqn platform name dropped",
        "aliases": "name fqn",
        "columns": "fqn column type description",
        "relationships": f"source target {_EVIDENCE}",
        "column_relationships": f"source source_column target target_column {_HOW} {_EVIDENCE}",
        "runs": "run_id job state started_at ended_at attempts parent_job parent_run_id error",
        "run_assets": "run_id job role fqn exact_fqn rows bytes files",
    }.items()
}
_ASSETS_AT_ONCE = 250


def chunks(session: Session) -> Iterator[Chunk]:
    for assets in names.every_asset(session):
        for start in range(0, len(assets), _ASSETS_AT_ONCE):
            yield from _asset_chunks(session, assets[start : start + _ASSETS_AT_ONCE])
    yield from _run_chunks(session)


def _asset_chunks(session: Session, assets: list[str]) -> Iterator[Chunk]:
    tables, columns = Graph(session, ever=True), Graph(session, ever=True, columns=True)
    edges = Presence(tables, ever=True).apply(tables.edges_into(assets))
    column_edges = Presence(columns, ever=True).apply(columns.edges_into(assets))
    renamed = {edge.source for edge in column_edges if edge.source_column == EVERY_COLUMN}
    schemas, members = tables.schemas({*assets, *renamed}), merges.members(session, assets)
    yield "assets", [(asset, fqn.platform_of(asset), typed.title(asset), asset in tables.dropped) for asset in assets]
    yield "aliases", [(name, asset) for asset in assets for name in members.get(asset, ()) if name != asset]
    yield (
        "columns",
        [(asset, path, c.type, c.description) for asset in assets for path, c in flattened(schemas.get(asset, ()))],
    )
    yield "relationships", [(edge.source, edge.target, *_evidence(edge)) for edge in edges]
    yield "column_relationships", [row for edge in column_edges for row in _column_rows(edge, schemas)]


def _time(moment: datetime | int | None) -> str | None:
    return None if moment is None else times.to_text(moment)


def _evidence(edge: Edge) -> tuple[Cell, ...]:
    return edge.job, edge.evidence, _time(edge.first_seen), _time(edge.last_seen), edge.current, edge.stale, edge.run


def _column_rows(edge: Edge, schemas: dict[str, tuple[Column, ...]]) -> Iterator[tuple[Cell, ...]]:
    pairs = [(edge.source_column, edge.target_column)] if edge.source_column else []
    if pairs == [(EVERY_COLUMN, EVERY_COLUMN)]:
        schema = schemas.get(edge.target) or schemas.get(edge.source, ())
        pairs = [(column.name, column.name) for column in schema] or pairs
    for source_column, target_column in pairs:
        how = (edge.type, edge.subtype, edge.expression, edge.masking)
        yield edge.source, source_column, edge.target, target_column, *how, *_evidence(edge)


def _run_chunks(session: Session) -> Iterator[Chunk]:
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
        yield "run_assets", [_access_row(run, access, shown) for run, access in touched]


def _access_row(run: Run, access: Access, shown: dict[str, str]) -> tuple[Cell, ...]:
    role, asset = "input" if access.is_input else "output", shown.get(access.fqn, access.fqn)
    return run.run_id, run.job_label, role, asset, access.exact or access.fqn, access.rows, access.size, access.files
