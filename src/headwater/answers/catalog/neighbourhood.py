"""`graph`: a readable part of the graph around an asset, with counts of what is left out."""

from collections.abc import Collection

from msgspec import Struct

from headwater.answers.assets.columns import known_schemas
from headwater.answers.assets.dropped import DroppedAssets
from headwater.answers.assets.lookup import find_asset
from headwater.answers.assets.metadata import metadata_of
from headwater.answers.catalog.search import platforms_of
from headwater.answers.health.status import HealthChecker
from headwater.answers.lineage.paths import RouteFinder
from headwater.answers.lineage.trace import contents_of
from headwater.model import limits, times
from headwater.model.catalog.metadata import AssetMetadata, owner_spellings, tag_spellings
from headwater.model.events.contents import flattened
from headwater.model.results.descriptions import ColumnType
from headwater.model.results.lineage import Direction, Edge
from headwater.model.results.views import Fold, GraphNode, Health, Neighbourhood
from headwater.store.db.database import Session
from headwater.store.graph import merges, names
from headwater.store.graph.graph import Graph
from headwater.store.log import retention

_DIRECTIONS: tuple[Direction, ...] = ("upstream", "downstream")
_SHARED_LEVELS = 4
"""With the root, as many as can be read across a laptop's screen."""


class Filters(Struct, frozen=True):
    platform: str | None = None
    owner: str | None = None
    tag: str | None = None

    def passes(self, metadata: AssetMetadata) -> bool:
        tags = (tag for meaning in (metadata.own, *metadata.columns.values()) for tag in meaning.tags)
        offered = (
            (self.platform, (each for name in metadata.names for each in platforms_of(name))),
            (self.owner, (each.casefold() for owner in metadata.owners for each in owner_spellings(owner))),
            (self.tag, (each for tag in tags for each in tag_spellings(tag))),
        )
        return all(not wanted or wanted.casefold() in values for wanted, values in offered)


class Extent(Struct, frozen=True):
    """What to show: some levels, one more step from each of `opened`, and the assets in `include`."""

    depth: int | None
    opened: dict[Direction, list[str]]
    include: list[str]
    columns: list[str]
    join: list[str] = []
    """Each is shown with the route that joins it to the root."""
    since: int | None = None
    """With it `include` is joined too, if need be by the routes of that time."""


class Explorer:
    def __init__(self, session: Session, filters: Filters, at: int | None, *, ever: bool) -> None:
        self._session, self._filters, self._at = session, filters, at
        self._pruned_before = retention.of_view(session, at, ever=ever)
        self._graph, self._looks_back = Graph(session, at=at, ever=ever), ever or at is not None
        self._dropped_assets = DroppedAssets(self._graph, ever=ever)
        self._finders = [RouteFinder(session, at, ever=ever)]
        self._step = 0
        self._shown: dict[str, int] = {}
        self._folds: dict[tuple[str, Direction], int] = {}
        self._contents: dict[str, list[str]] = {}
        self._truncated = False

    def around(self, asset: str, extent: Extent) -> Neighbourhood:
        root = find_asset(self._session, asset, past=self._looks_back).asset
        self._contents = {root: contents_of(self._session, root, past=self._looks_back)}
        self._show([root])
        self._open_levels(root, extent.depth)
        if extent.since is None:
            self._show(self._known(extent.include))
        else:
            self._finders.append(RouteFinder(self._session, extent.since, ever=False))
            for each in self._known(extent.include):
                self._join(root, each)
        waiting = self._open_sides([(each, way) for way, opened in extent.opened.items() for each in opened])
        for each in self._known(extent.join):
            self._step += 1
            self._join(root, each)
            waiting = self._open_sides(waiting)
        return self._drawn(root, extent.columns)

    def _open_sides(self, waiting: list[tuple[str, Direction]]) -> list[tuple[str, Direction]]:
        """An asset can be opened once it is shown, which may take another's opening. It returns those left."""
        while ready := [side for side in waiting if side[0] in self._shown]:
            waiting = [side for side in waiting if side not in ready]
            for side in ready:
                self._step += 1
                self._open(*side)
        return waiting

    def _join(self, root: str, asset: str) -> None:
        if asset not in self._shown and all(
            self._neighbours(asset, way).isdisjoint(self._shown) for way in _DIRECTIONS
        ):
            route = next((route for finder in self._finders for route in finder.routes(root, asset)), None)
            if route:  # from the root outward, so that the limit on nodes leaves no island
                self._show(route.assets if route.direction == "downstream" else route.assets[::-1])
        self._show([asset])

    def _known(self, assets: list[str]) -> list[str]:
        existing = names.existing(self._session, assets, names.PAST)
        shown = merges.shown_names(self._session, existing)
        return [shown.get(name, name) for name in existing]

    def _show(self, assets: list[str]) -> None:
        for asset in assets:
            if len(self._shown) < limits.GRAPH_NODES:
                self._shown.setdefault(asset, self._step)
            self._truncated |= asset not in self._shown

    def _edges(self, assets: Collection[str], direction: Direction) -> list[Edge]:
        read = self._graph.edges_into if direction == "upstream" else self._graph.edges_out_of
        return self._dropped_assets.apply(read(assets))

    def _neighbours(self, asset: str, direction: Direction) -> set[str]:
        edges = self._edges([asset], direction)
        if direction == "upstream":
            return {edge.source for edge in edges}
        return {edge.target for edge in edges}.union(self._contents.get(asset, ()))

    def _open_levels(self, root: str, depth: int | None) -> None:
        """After the first, a level is opened only if all of it fits. With no depth, the two sides share a few."""
        frontiers = {direction: self._open(root, direction) for direction in _DIRECTIONS if depth != 0}
        opened, rounds = sum(map(bool, frontiers.values())), 1
        frontiers = {direction: each for direction, each in frontiers.items() if (root, direction) not in self._folds}
        while frontiers and (opened < _SHARED_LEVELS if depth is None else rounds < depth):
            rounds += 1
            for direction, frontier in list(frontiers.items()):
                level = {each for asset in frontier for each in self._neighbours(asset, direction)} - self._shown.keys()
                if 0 < len(level) <= limits.GRAPH_FAN and not self._truncated:
                    frontiers[direction], opened = sorted(level), opened + 1
                    self._show(frontiers[direction])
                else:
                    del frontiers[direction]

    def _open(self, asset: str, direction: Direction) -> list[str]:
        neighbours = sorted(self._neighbours(asset, direction))
        if len(neighbours) > limits.GRAPH_FAN:
            self._folds.setdefault((asset, direction), self._step)
            linked = {end for e in self._edges([asset], direction) if e.current for end in (e.source, e.target)}
            neighbours.sort(key=lambda each: each not in linked)
            if self._filters != Filters():
                found = self._metadata(neighbours)
                neighbours.sort(key=lambda each: not self._filters.passes(found[each]))
            neighbours = neighbours[: limits.GRAPH_FAN - 2]  # a fold of one would hide nothing
        self._show(neighbours)
        return neighbours

    def _metadata(self, assets: Collection[str]) -> dict[str, AssetMetadata]:
        return metadata_of(self._session, assets, times.AFTER_ALL if self._at is None else self._at)

    def _drawn(self, root: str, with_columns: list[str]) -> Neighbourhood:
        shown, checker = self._shown.keys(), HealthChecker(self._session, self._at)
        edges = [edge for edge in self._edges(shown, "upstream") if edge.source in shown]
        self._edges(shown, "downstream")  # read at once, rather than node by node
        hidden = {(each, way): len(self._neighbours(each, way) - shown) for each in shown for way in _DIRECTIONS}
        schemas = known_schemas(self._session, Graph(self._session, at=self._at, ever=True), shown & with_columns)
        columns = {
            asset: [ColumnType(path, column.type) for path, column in flattened(schema)]
            for asset, schema in schemas.items()
        }
        dropped, contained = self._graph.dropped, set(self._contents[root])
        nodes = [
            GraphNode(
                asset,
                metadata.kind,
                metadata.owners,
                metadata.tags,
                Health("unknown") if asset in dropped else checker.health(metadata),
                asset in dropped,
                asset in contained,
                self._filters.passes(metadata),
                hidden[asset, "upstream"],
                hidden[asset, "downstream"],
                columns.get(asset),
                metadata.title,
                self._shown[asset],
            )
            for asset, metadata in self._metadata(shown).items()
        ]
        folds = [Fold(*side, step) for side, step in self._folds.items() if hidden[side]]
        return Neighbourhood(root, nodes, edges, folds, self._truncated, self._pruned_before)
