"""`diff`: what changed upstream of an asset between two times."""

from collections.abc import Collection, Iterator
from typing import Literal, TypeVar

from headwater.answers.assets.dropped import DroppedAssets
from headwater.answers.assets.metadata import metadata_of
from headwater.answers.assets.schema_history import difference, types_of
from headwater.answers.health.jobs import code_at
from headwater.answers.lineage.trace import Question, traced
from headwater.model import times
from headwater.model.events.jobs import job_named
from headwater.model.health import code
from headwater.model.keys import name_key
from headwater.model.results.findings import Diff, Difference
from headwater.model.results.lineage import Edge
from headwater.store.db.database import Session
from headwater.store.graph import jobs, merges, names
from headwater.store.graph.graph import Graph
from headwater.store.log import retention

K = TypeVar("K")

Change = Literal["added", "removed", "changed"]
_ColumnLinks = dict[tuple[str, str | None, str, str], dict[str | None, list[Edge]]]
"""By the target and its column, the source and its column, and then by job."""

_ASSETS_AT_ONCE = 250
_ORDER = ("edge", "column", "column_edge", "code", "owner")


def diff(session: Session, start: int, end: int, root: str | None) -> Diff:
    if root is None:
        assets, fed_only = [asset for chunk in names.every_asset(session, names.PAST) for asset in chunk], set[str]()
    else:
        above, below = (
            {
                n.fqn
                for at in (start, end)
                for n in traced(session, Graph(session, at=at), root, Question(root, way)).nodes
            }
            for way in ("upstream", "downstream")
        )
        assets, fed_only = sorted(above | below), below - above
    changes, compared, scope = [], set[int](), set(assets)
    for first in range(0, len(assets), _ASSETS_AT_ONCE):
        chunk = assets[first : first + _ASSETS_AT_ONCE]
        changes += [*_lineage(session, chunk, start, end), *_owners(session, chunk, start, end)]
        changes += _code(session, chunk, start, end, compared)
    # What else feeds an asset downstream is no part of the root's lineage.
    changes = [each for each in changes if each.fqn not in fed_only or not each.source or each.source in scope]
    changes.sort(key=lambda each: (each.fqn, _ORDER.index(each.kind)))
    return Diff(
        times.to_datetime(start), times.to_datetime(end), root, changes, retention.pruned_before(session, start)
    )


def _lineage(session: Session, assets: list[str], start: int, end: int) -> Iterator[Difference]:
    def edges(graph: Graph) -> list[Edge]:
        return DroppedAssets(graph, ever=False).apply(graph.edges_into(assets))

    tables = [Graph(session, at=at) for at in (start, end)]
    old, new = ({(e.target, e.source, e.job): e for e in edges(graph)} for graph in tables)
    standing = {key[:2] for key in old} & {key[:2] for key in new}
    for change, edge in _came_and_went(old, new):
        stands = (edge.target, edge.source) in standing
        yield Difference("edge", change, edge.target, source=edge.source, job=edge.job, link_stands=stands)

    was, now = (edges(Graph(session, at=at, columns=True)) for at in (start, end))
    yield from _column_edges(was, now, old.keys() & new.keys())

    schemas = [graph.written_schemas(assets) for graph in tables]
    for asset in sorted(schemas[0].keys() & schemas[1].keys()):
        earlier, later = (types_of(each[asset]) for each in schemas)
        added, removed, retyped = difference(asset, earlier, later)
        yield from (Difference("column", "added", asset, name, after=later[name]) for name in added)
        yield from (Difference("column", "removed", asset, name, before=earlier[name]) for name in removed)
        yield from (Difference("column", "changed", asset, name, before=a, after=b) for name, (a, b) in retyped.items())


def _column_edges(was: list[Edge], now: list[Edge], lasting: set[tuple[str, str, str | None]]) -> Iterator[Difference]:
    """The columns of an edge that came or went as a whole are no news of their own."""
    old, new = _ColumnLinks(), _ColumnLinks()
    for side, edges in ((old, was), (new, now)):
        for e in edges:
            if e.source_column:
                side.setdefault((e.target, e.target_column, e.source, e.source_column), {}).setdefault(
                    e.job, []
                ).append(e)
    for ends in new | old:
        earlier, later = old.get(ends, {}), new.get(ends, {})
        for job in later | earlier:
            sides = earlier.get(job, []), later.get(job, [])
            if (ends[0], ends[2], job) in lasting and {*map(_how, sides[0])} != {*map(_how, sides[1])}:
                before, after = ("; ".join(sorted({_how(e, exact=True) for e in side})) or None for side in sides)
                change: Change = "changed" if all(sides) else "added" if sides[1] else "removed"
                stands = bool(earlier and later) and change != "changed"
                yield Difference("column_edge", change, *ends, job, before, after, stands)


def _came_and_went(old: dict[K, Edge], new: dict[K, Edge]) -> list[tuple[Change, Edge]]:
    came: list[tuple[Change, Edge]] = [("added", edge) for key, edge in new.items() if key not in old]
    return came + [("removed", edge) for key, edge in old.items() if key not in new]


def _how(edge: Edge, *, exact: bool = False) -> str:
    how = edge.expression or (edge.subtype or edge.type or "").lower()
    return (how if exact else code.essence(how)) + " (masked)" * bool(edge.masking)


def _owners(session: Session, assets: list[str], start: int, end: int) -> Iterator[Difference]:
    old, new = (metadata_of(session, assets, at) for at in (start, end))
    for asset in assets:
        if set(old[asset].owners) != set(new[asset].owners):
            before, after = (", ".join(side[asset].owners) or None for side in (old, new))
            change: Change = "changed" if before and after else "added" if after else "removed"
            yield Difference("owner", change, asset, before=before, after=after)


def _code(session: Session, assets: Collection[str], start: int, end: int, compared: set[int]) -> Iterator[Difference]:
    members = merges.members(session, assets)
    for asset in assets:
        writers = jobs.writers(session, [name_key(name) for name in members.get(asset, [asset])]) - compared
        compared |= writers
        for key, job in sorted(jobs.load(session, writers).items(), key=lambda item: item[1].name):
            if job.last_event > start:
                old, new = (code_at(session, key, at) for at in (start, end))
                pairs = [(old.sql, new.sql), (old.source, new.source), (old.version, new.version)]
                before, after = next((pair for pair in pairs if all(pair)), (None, None))
                if before and after and code.essence(before) != code.essence(after):
                    label = job_named(job.namespace, job.name).label
                    yield Difference("code", "changed", asset, job=label, before=before, after=after)
