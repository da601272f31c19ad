"""`diff`: what changed upstream of an asset between two times."""

from collections.abc import Collection, Iterator
from typing import Literal, TypeVar

from headwater.answers.assets.dropped import DroppedAssets
from headwater.answers.assets.metadata import described_since, metadata_of
from headwater.answers.assets.schema_history import difference, types_of
from headwater.answers.lineage.trace import Question, contents_of, traced
from headwater.answers.why.code_diff import code_changes
from headwater.model import times
from headwater.model.health import code
from headwater.model.results.findings import Diff, Difference
from headwater.model.results.lineage import Edge
from headwater.store.db.database import Session
from headwater.store.graph import names
from headwater.store.graph.graph import Graph
from headwater.store.graph.links_then import LinksThen
from headwater.store.log import retention

K = TypeVar("K")

Change = Literal["added", "removed", "changed"]
_ColumnLinks = dict[tuple[str, str | None, str, str], dict[str | None, list[Edge]]]
"""By the target and its column, the source and its column, and then by job."""

_ASSETS_AT_ONCE = 250
_ORDER = ("asset", "edge", "column", "column_edge", "code", "owner")


def diff(session: Session, start: int, end: int, root: str | None) -> Diff:
    if root is None:
        assets = [asset for chunk in names.every_asset(session, names.PAST) for asset in chunk]
        changes: list[Difference] = []
        for chunk in _chunks(assets):
            (graph := LinksThen(session, end, start)).load(chunk)
            changes += _lineage(session, sorted(graph.changing.intersection(chunk)), start, end)
    else:
        assets, changes = _around(session, root, start, end)
    compared = set[int]()
    if root is not None:  # a job that writes several assets is listed under the one that was asked about
        changes += code_changes(session, [root], start, end, compared)
    for chunk in _chunks(assets):
        changes += [*_owners(session, chunk, start, end), *code_changes(session, chunk, start, end, compared)]
    changes.sort(key=lambda each: (each.fqn, _ORDER.index(each.kind)))
    return Diff(
        times.to_datetime(start), times.to_datetime(end), root, changes, retention.pruned_before(session, start)
    )


def _chunks(assets: Collection[str]) -> Iterator[list[str]]:
    ordered = sorted(assets)
    return (ordered[first : first + _ASSETS_AT_ONCE] for first in range(0, len(ordered), _ASSETS_AT_ONCE))


def _around(session: Session, root: str, start: int, end: int) -> tuple[list[str], list[Difference]]:
    """The assets upstream and downstream at either time, and the changes of their edges and columns."""
    graph = LinksThen(session, end, start)
    above, below = _reached(session, graph, root)
    compared = graph.changing
    changes = [each for chunk in _chunks(compared) for each in _lineage(session, chunk, start, end)]
    if any(each.kind == "edge" for each in changes) or contents_of(session, root, past=True):
        was_above, was_below = _reached(session, LinksThen(session, start, start), root)
        above, below = above | was_above, below | was_below
        graph.load(above | below)
        changes += [c for chunk in _chunks(graph.changing - compared) for c in _lineage(session, chunk, start, end)]
    # What else feeds an asset downstream is no part of the root's lineage.
    scope = above | below
    own = [c for c in changes if c.fqn in above or (c.fqn in below and (not c.source or c.source in scope))]
    return sorted(scope), own


def _reached(session: Session, graph: Graph, root: str) -> list[set[str]]:
    traces = (traced(session, graph, root, Question(root, way)) for way in ("upstream", "downstream"))
    return [{node.fqn for node in trace.nodes} for trace in traces]


def _lineage(session: Session, assets: list[str], start: int, end: int) -> Iterator[Difference]:
    def edges(graph: Graph) -> list[Edge]:
        return DroppedAssets(graph, ever=False).apply(graph.edges_into(assets))

    if not assets:
        return
    tables = [Graph(session, at=at) for at in (start, end)]
    old, new = ({(e.target, e.source, e.job): e for e in edges(graph)} for graph in tables)
    standing = {key[:2] for key in old} & {key[:2] for key in new}
    for change, edge in _came_and_went(old, new):
        stands = (edge.target, edge.source) in standing
        yield Difference("edge", change, edge.target, source=edge.source, job=edge.job, link_stands=stands)
    yield from _drops(assets, *tables)

    was, now = (edges(Graph(session, at=at, columns=True)) for at in (start, end))
    yield from _column_edges(was, now, old.keys() & new.keys())

    schemas = [graph.written_schemas(assets) for graph in tables]
    for asset in sorted(schemas[0].keys() & schemas[1].keys()):
        earlier, later = (types_of(each[asset]) for each in schemas)
        added, removed, retyped = difference(asset, earlier, later)
        yield from (Difference("column", "added", asset, name, after=later[name]) for name in added)
        yield from (Difference("column", "removed", asset, name, before=earlier[name]) for name in removed)
        yield from (Difference("column", "changed", asset, name, before=a, after=b) for name, (a, b) in retyped.items())


def _drops(assets: list[str], earlier: Graph, later: Graph) -> Iterator[Difference]:
    """A dropped asset that is still read keeps its edges, so they don't show that it went or came back."""
    for asset in (earlier.dropped ^ later.dropped).intersection(assets):
        is_gone = asset in later.dropped
        if DroppedAssets(later if is_gone else earlier, ever=False).stays(asset):
            yield Difference("asset", "removed" if is_gone else "added", asset)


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
    assets = described_since(session, assets, start)
    old, new = (metadata_of(session, assets, at) for at in (start, end))
    for asset in assets:
        if set(old[asset].owners) != set(new[asset].owners):
            before, after = (", ".join(side[asset].owners) or None for side in (old, new))
            change: Change = "changed" if before and after else "added" if after else "removed"
            yield Difference("owner", change, asset, before=before, after=after)
