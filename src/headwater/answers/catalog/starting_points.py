"""The assets that a newcomer's first questions are best asked of."""

from collections import Counter

from headwater.model.results.sync import StartingPoints
from headwater.store.db.database import Session
from headwater.store.graph import names
from headwater.store.graph.graph import Graph

_MOST_EXAMINED = 5_000


def starting_points(session: Session) -> StartingPoints:
    assets = [asset for chunk in names.every_asset(session) for asset in chunk]
    pairs = {(edge.source, edge.target) for edge in Graph(session).edges_into(assets[:_MOST_EXAMINED])}
    readers = Counter(source for source, target in sorted(pairs) if source != target)
    inputs = Counter(target for source, target in sorted(pairs) if target not in readers)
    made = {target for _, target in pairs}
    # A source that many read, and an end of the graph that is made from many.
    most_read = max(readers, key=lambda each: (each not in made, readers[each]), default=None)
    return StartingPoints(len(assets), most_read, max(inputs, key=inputs.__getitem__, default=None))
