"""`upstream` and `downstream`."""

from collections.abc import Iterator
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from headwater.answers.assets.column_index import ColumnIndex, column_names
from headwater.answers.assets.columns import KnownColumns, find_column
from headwater.answers.assets.dropped import DroppedAssets
from headwater.answers.assets.lookup import find_asset
from headwater.answers.lineage.walk import walk
from headwater.model.events.contents import EVERY_COLUMN
from headwater.model.lineage.exclusions import leaves_out
from headwater.model.names.traits import column_identity
from headwater.model.results.lineage import Direction, Edge, Node, Trace
from headwater.store.db.database import Session
from headwater.store.graph import merges, names
from headwater.store.graph.graph import Graph
from headwater.store.log import retention

ColumnPoint = tuple[str, str]
"""An asset, and a column's identity or EVERY_COLUMN."""


class Question(Struct, frozen=True):
    asset: str
    direction: Direction
    column: str | None = None
    depth: int | None = None
    at: int | None = None
    ever: bool = False
    values_only: bool = False

    @property
    def looks_back(self) -> bool:
        return self.ever or self.at is not None


def trace(session: Session, question: Question) -> Trace:
    graph = Graph(session, at=question.at, ever=question.ever, columns=question.column is not None)
    return traced(session, graph, find_asset(session, question.asset, past=question.looks_back).asset, question)


def traced(session: Session, graph: Graph, root: str, question: Question) -> Trace:
    contents: list[str] = []
    tables = _TableSteps(graph, question)
    gaps: list[Edge] = []
    if question.column is None:
        contents = tables.present(contents_of(session, root, past=question.looks_back))
        depths, edges, truncated = walk(root, tables, question.depth, contents)
    else:
        columns = _ColumnSteps(tables, question.direction, values_only=question.values_only)
        points, found, truncated = walk(columns.point(root, question.column), columns, question.depth)
        edges = list({id(edge): edge for edge in found}.values())
        depths = {}
        for (asset, _), depth in points.items():
            depths.setdefault(asset, depth)
        gaps = [gap for asset, depth in depths.items() if depth != question.depth for gap in columns.gaps(asset)]
        if all(columns.near_column(edge) is None for edge in edges) and (
            edges or KnownColumns(session, root).in_schema
        ):
            # A join or a filter bears on any column, so it doesn't show that this one exists.
            find_column(session, root, question.column, sure=bool(edges))
    graph.load(depths)
    dropped, contained = graph.dropped, set(contents)
    nodes = [Node(asset, depth, asset in dropped, asset in contained) for asset, depth in depths.items()]
    pruned = retention.of_view(session, question.at, ever=question.ever)
    return Trace(root, question.direction, question.column, nodes, edges, truncated, gaps, pruned)


def contents_of(session: Session, asset: str, *, past: bool = False) -> list[str]:
    """The assets in a bucket, a folder or a schema, at any depth."""
    inside = [
        each
        for name in merges.members(session, [asset]).get(asset, [asset])
        for each in names.within(session, name, among=names.PAST if past else names.CURRENT)
    ]
    shown = merges.shown_names(session, inside)
    return sorted({shown.get(name, name) for name in inside} - {asset})


class _TableSteps:
    def __init__(self, graph: Graph, question: Question) -> None:
        is_upstream = question.direction == "upstream"
        self._edges = graph.edges_into if is_upstream else graph.edges_out_of
        self._graph, self._ever = graph, question.ever
        self._dropped_assets = DroppedAssets(graph, ever=question.ever)
        self.near = attrgetter("target" if is_upstream else "source")
        self.far = attrgetter("source" if is_upstream else "target")

    def __call__(self, assets: list[str]) -> tuple[list[Edge], list[str]]:
        edges = self._dropped_assets.apply(self._edges(assets))
        return edges, list(map(self.far, edges))

    def present(self, assets: list[str]) -> list[str]:
        self._graph.load(assets)
        return [
            each for each in assets if self._ever or each not in self._graph.dropped or self._dropped_assets.stays(each)
        ]


class _ColumnSteps:
    """A filter or a join influences every column of its output, and a rename passes each column on."""

    def __init__(self, tables: _TableSteps, direction: Direction, *, values_only: bool = False) -> None:
        self._tables, self._values_only = tables, values_only
        ends = ("target_column", "source_column")
        self.near_column, self._far_column = map(attrgetter, ends if direction == "upstream" else reversed(ends))
        self._by_column: dict[str, dict[str | None, list[Edge]]] = {}
        self._names: dict[str, ColumnIndex[str]] = {}
        self._spelled = {EVERY_COLUMN: EVERY_COLUMN}

    def point(self, asset: str, column: str | None) -> ColumnPoint:
        identity = column_identity(asset, column or EVERY_COLUMN)
        self._spelled[identity] = column or EVERY_COLUMN
        return asset, identity

    def gaps(self, asset: str) -> list[Edge]:
        return self._by_column.get(asset, {}).get(None, [])

    def __call__(self, points: list[ColumnPoint]) -> tuple[list[Edge], list[ColumnPoint]]:
        unread = [asset for asset in dict.fromkeys(asset for asset, _ in points) if asset not in self._by_column]
        self._by_column |= {asset: {} for asset in unread}
        for edge in self._tables(unread)[0]:
            asset = self._tables.near(edge)
            column = edge.source_column and column_identity(asset, self.near_column(edge) or EVERY_COLUMN)
            self._by_column[asset].setdefault(column, []).append(edge)
        edges = [edge for point in points for edge in self._edges_at(*point)]
        if self._values_only:
            edges = [edge for edge in edges if edge.type != "INDIRECT"]
        return edges, [self.point(self._tables.far(edge), self._far_column(edge)) for edge in edges]

    def _edges_at(self, asset: str, column: str) -> Iterator[Edge]:
        by_column = self._by_column[asset]
        if column == EVERY_COLUMN:
            yield from (edge for name, edges in by_column.items() if name for edge in edges)
            return
        yield from by_column.get(column, ())
        if asset not in self._names:
            self._names[asset] = column_names((name for name in by_column if name and name != EVERY_COLUMN), asset)
        yield from (edge for name in self._names[asset].of(column) if name != column for edge in by_column[name])
        for edge in by_column.get(EVERY_COLUMN, ()):
            passes_on = edge.source_column == edge.target_column == EVERY_COLUMN
            name = self._spelled[column]
            if not leaves_out(edge, name):
                yield replace(edge, source_column=name, target_column=name) if passes_on else edge
