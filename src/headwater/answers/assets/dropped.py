"""A dropped asset stays in the graph only while a live asset is downstream of it."""

from collections.abc import Collection

from headwater.model.events.jobs import stand_in_for
from headwater.model.keys import name_key
from headwater.model.results.lineage import Edge
from headwater.store.db.database import Session
from headwater.store.graph import assets, jobs
from headwater.store.graph.graph import Graph


class DroppedAssets:
    def __init__(self, graph: Graph, *, ever: bool) -> None:
        self._graph, self._ever = graph, ever
        self._stays: dict[str, bool] = {}

    def apply(self, edges: list[Edge]) -> list[Edge]:
        """Leaves out the edges into assets that have left the graph, or in the `ever` view marks them as past."""
        dropped = self._graph.dropped
        gone = dropped and {edge.target for edge in edges if edge.target in dropped and not self.stays(edge.target)}
        if not gone:
            return edges
        if not self._ever:
            return [edge for edge in edges if edge.target not in gone]
        for edge in edges:
            if edge.target in gone:
                edge.current = edge.stale = False
        return edges

    def stays(self, asset: str) -> bool:
        if asset not in self._stays:
            self._stays[asset] = self._reaches_live_asset(asset)
        return self._stays[asset]

    def _reaches_live_asset(self, asset: str) -> bool:
        reached = frontier = {asset}
        while frontier:
            frontier = {edge.target for edge in self._graph.edges_out_of(frontier) if edge.current} - reached
            if not frontier <= self._graph.dropped:
                return True
            reached = reached | frontier
        return False


def has_lineage(session: Session, asset: str) -> bool:
    """Whether any producer has ever written it, or made something from it."""
    return any(assets.current_edges(session, [name_key(asset)])) or bool(assets.consumers(session, [asset]))


def live_among(session: Session, namesakes: Collection[str]) -> list[str]:
    """Leaves out assets that are dropped or whose edges have all ended, unless that leaves none."""
    graph = Graph(session, ever=True)
    past, present = set[str](), set[str]()
    for edge in graph.edges_into(namesakes) + graph.edges_out_of(namesakes):
        is_hidden = edge.source in graph.hidden.get(edge.target, ())
        (present if edge.current or is_hidden else past).update((edge.source, edge.target))
    live = [asset for asset in namesakes if asset not in graph.dropped] or list(namesakes)
    described = jobs.writers(session, list(map(name_key, live)))  # as by a scan, which shows that it is there
    return [a for a in live if a in present or a not in past or stand_in_for(a).key in described] or live
