"""The assets that a newcomer's first questions are best asked of."""

from collections import Counter

from headwater.model.results.sync import StartingPoints
from headwater.store.db.database import Session
from headwater.store.graph import names
from headwater.store.graph.graph import Graph

_MOST_EXAMINED = 5_000
_MOST_STEPS = 20


def starting_points(session: Session) -> StartingPoints:
    assets = [asset for chunk in names.every_asset(session) for asset in chunk]
    pairs = {(edge.source, edge.target) for edge in Graph(session).edges_into(assets[:_MOST_EXAMINED])}
    readers = Counter(source for source, target in sorted(pairs) if source != target)
    made = {target for _, target in pairs}
    # A source that many read, and the end of the longest chain.
    most_read = max(readers, key=lambda each: (each not in made, readers[each]), default=None)
    return StartingPoints(len(assets), most_read, _farthest(pairs, made))


def _farthest(pairs: set[tuple[str, str]], made: set[str]) -> str | None:
    level = made
    for _ in range(_MOST_STEPS):
        if not (further := {target for source, target in pairs if source in level and source != target}):
            break
        level = further
    return min(level, default=None)
