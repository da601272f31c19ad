"""`gaps`: lists the hub's blind spots, and the assets with no owner."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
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
    assets, spots = [each for each in known if each not in graph.dropped], BlindSpots(session)
    every = list(spots.every(assets, edges)) if kind != "no_owner" else []
    if kind in (None, "no_owner"):
        owned = labels_with_jobs(session, spots.index, assets)
        every += [weakness("no_owner", asset, None, "It has no owner.") for asset in assets if not owned[asset].owners]
    found = [gap for gap in every if kind in (None, gap.kind)]
    used_by = _counts_downstream({gap.fqn for gap in found if gap.fqn}, edges)
    found = [replace(gap, used_by=used_by.get(gap.fqn or "", 0)) for gap in found]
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


def _counts_downstream(assets: set[str], edges: list[Edge]) -> dict[str, int]:
    """Up to a limit. Readers are counted first, so that a chain is walked once and not for each of its tables."""
    readers: dict[str, set[str]] = defaultdict(set)
    for edge in edges:
        if edge.source != edge.target:
            readers[edge.source].add(edge.target)
    counts: dict[str, int] = {}
    for asset in filter(assets.__contains__, _readers_first(readers)):
        known = [counts[reader] for reader in readers[asset] if reader in counts]
        if known and (len(readers[asset]) == 1 or max(known) == limits.USES_COUNTED):
            counts[asset] = min(max(known) + 1, limits.USES_COUNTED)
        else:
            counts[asset] = _count(asset, readers)
    return counts | {asset: _count(asset, readers) for asset in assets - counts.keys()}


def _readers_first(readers: dict[str, set[str]]) -> Iterator[str]:
    """Without the assets that are in a cycle, or above one."""
    order = TopologicalSorter(readers)
    with suppress(CycleError):
        order.prepare()
    while ready := order.get_ready():
        yield from ready
        order.done(*ready)


def _count(asset: str, readers: dict[str, set[str]]) -> int:
    reached, frontier = {asset}, {asset}
    while frontier and len(reached) <= limits.USES_COUNTED:
        frontier = {reader for each in frontier for reader in readers.get(each, ())} - reached
        reached |= frontier
    return min(len(reached) - 1, limits.USES_COUNTED)
