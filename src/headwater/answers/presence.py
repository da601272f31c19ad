"""A dropped asset stays in the graph only while a live asset is downstream of it."""

from headwater.model.results import Edge
from headwater.store.graph import Graph


class Presence:
    def __init__(self, graph: Graph, *, ever: bool) -> None:
        self._graph, self._ever = graph, ever
        self._stays: dict[str, bool] = {}

    def apply(self, edges: list[Edge]) -> list[Edge]:
        """Leave out the edges into assets that have left the graph, or in the `ever` view mark them as past."""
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
