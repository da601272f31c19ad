"""`gaps`: lists the hub's blind spots, and the assets with no owner."""

from collections import Counter, defaultdict
from typing import get_args

from msgspec.structs import replace

from headwater.answers.assets.dropped import DroppedAssets
from headwater.answers.impact.affected import labels_with_jobs
from headwater.answers.impact.blind_spots import BlindSpots
from headwater.answers.impact.blind_spots.kinds import distinct, weakness
from headwater.model import limits
from headwater.model.results.findings import GapReport, WeaknessKind
from headwater.model.results.lineage import Edge
from headwater.store.db.database import Session
from headwater.store.graph import names
from headwater.store.graph.graph import Graph

_KINDS: tuple[WeaknessKind, ...] = get_args(WeaknessKind)


def gaps(session: Session, kind: WeaknessKind | None, limit: int | None) -> GapReport:
    """Missing owners come last, so that they can't bury a blind spot."""
    graph, known = Graph(session), [asset for chunk in names.every_asset(session) for asset in chunk]
    edges = DroppedAssets(graph, ever=False).apply(graph.edges_into(known))
    assets, spots, downstream = (
        [each for each in known if each not in graph.dropped],
        BlindSpots(session),
        _Downstream(edges),
    )
    every = list(spots.every(assets, edges)) if kind != "no_owner" else []
    if kind in (None, "no_owner"):
        owned = labels_with_jobs(session, spots.index, assets)
        every += [weakness("no_owner", asset, None, "It has no owner.") for asset in assets if not owned[asset].owners]
    found = [
        replace(gap, used_by=downstream.count(gap.fqn) if gap.fqn else 0) for gap in every if kind in (None, gap.kind)
    ]
    found.sort(
        key=lambda gap: (
            gap.kind == "no_owner",
            gap.kind != "stale_source",
            -gap.used_by,
            _KINDS.index(gap.kind),
            gap.fqn or "",
            gap.job or "",
            gap.detail,
        )
    )
    found = distinct(found)
    counts = Counter(gap.kind for gap in found)
    return GapReport(found[:limit], {each: counts[each] for each in _KINDS}, len(found[:limit]) < len(found))


class _Downstream:
    def __init__(self, edges: list[Edge]) -> None:
        self._readers: dict[str, set[str]] = defaultdict(set)
        self._counts: dict[str, int] = {}
        for edge in edges:
            self._readers[edge.source].add(edge.target)

    def count(self, asset: str) -> int:
        """The assets downstream, up to a limit, so that the cost doesn't grow with the square of the estate."""
        if asset not in self._counts:
            reached, frontier = {asset}, {asset}
            while frontier and len(reached) <= limits.USES_COUNTED:
                frontier = {reader for each in frontier for reader in self._readers.get(each, ())} - reached
                reached |= frontier
            self._counts[asset] = min(len(reached) - 1, limits.USES_COUNTED)
        return self._counts[asset]
