"""`path`: the shortest way that data takes between two assets, in either direction."""

from collections import defaultdict
from itertools import pairwise

from headwater.answers.assets.dropped import DroppedAssets
from headwater.answers.assets.lookup import find_asset
from headwater.answers.lineage.trace import contents_of
from headwater.answers.lineage.walk import walk
from headwater.model import limits
from headwater.model.results.lineage import Direction, Edge
from headwater.model.results.views import Connection, Route
from headwater.store.db.database import Session
from headwater.store.graph.graph import Graph


def connection(session: Session, asset: str, to: str, at: int | None, *, ever: bool) -> Connection:
    root, other = (find_asset(session, each, past=ever or at is not None).asset for each in (asset, to))
    return Connection(root, other, RouteFinder(session, at, ever=ever).routes(root, other))


class RouteFinder:
    """It only ever walks upstream, since a table has few sources and can have thousands of readers."""

    def __init__(self, session: Session, at: int | None, *, ever: bool) -> None:
        self._session, self._looks_back = session, ever or at is not None
        self._graph = Graph(session, at=at, ever=ever)
        self._dropped_assets = DroppedAssets(self._graph, ever=ever)

    def routes(self, root: str, other: str) -> list[Route]:
        """The shorter comes first. There are two only if the assets are on a cycle."""
        if root == other:
            return []
        found = (self._route(root, other, "downstream"), self._route(other, root, "upstream"))
        return sorted(filter(None, found), key=lambda route: len(route.assets))

    def _with_contents(self, asset: str) -> list[str]:
        return [asset, *contents_of(self._session, asset, past=self._looks_back)]

    def _route(self, source: str, target: str, direction: Direction) -> Route | None:
        starts, ends = self._with_contents(source), self._with_contents(target)
        if source in ends:  # the route of a container to what it holds is the other direction's
            return None
        leaving, is_end = self._leading_to(ends, set(starts)), set(ends).__contains__
        reached_from = dict.fromkeys((each for each in starts if each in leaving or is_end(each)), source)
        queue = list(reached_from)
        for asset in queue:
            for each in () if is_end(asset) else sorted(leaving[asset]):
                if each not in reached_from:
                    reached_from[each] = asset
                    queue.append(each)
        last = next(filter(is_end, queue), None)
        if last is None:
            return None
        assets = list(dict.fromkeys([target, last]))
        while assets[-1] != source:
            assets.append(reached_from[assets[-1]])
        assets.reverse()
        edges = [edge for near, far in pairwise(assets) for edge in leaving[near].get(far, ())]
        others = sorted(reached_from.keys() - set(assets))
        return Route(direction, assets, edges, others if len(others) <= limits.PATH_OTHERS else [], len(others))

    def _leading_to(self, ends: list[str], starts: set[str]) -> dict[str, dict[str, list[Edge]]]:
        """The edges upstream of `ends`, as far as `starts`, by source and then by target."""

        def step(assets: list[str]) -> tuple[list[Edge], list[str]]:
            edges = self._dropped_assets.apply(self._graph.edges_into([a for a in assets if a not in starts]))
            return edges, [edge.source for edge in edges]

        leaving: dict[str, dict[str, list[Edge]]] = defaultdict(dict)
        for edge in walk(ends[0], step, None, ends[1:]).edges:
            leaving[edge.source].setdefault(edge.target, []).append(edge)
        return leaving
