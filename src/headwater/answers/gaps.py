"""`gaps`."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import get_args

from headwater.answers.code_gaps import code_gaps
from headwater.answers.presence import Presence
from headwater.answers.profiles import labels
from headwater.model import limits
from headwater.model.errors import shortened
from headwater.model.findings import GapReport, Weakness, WeaknessKind
from headwater.model.names import likeness
from headwater.model.results import Edge
from headwater.store import jobs, merges, names
from headwater.store.database import Session
from headwater.store.graph import Graph

_KINDS: tuple[WeaknessKind, ...] = get_args(WeaknessKind)
_HINTS = {
    "unparsed_sql": "Check its dialect and variables with `headwater sql`, or add the lineage with `link`.",
    "unresolved_columns": "Give its inputs' schemas, with `scan` or their DDL, or `link` the columns.",
    "assumed_edges": "Have the producer say which feeds which, or hide wrong edges with `link --remove`.",
    "possible_duplicate": "If they are one asset, merge them with `alias`.",
    "no_owner": "Name one with `annotate --owner`, on the asset or on what contains it.",
}


def gaps(session: Session, kind: WeaknessKind | None, limit: int | None) -> GapReport:
    graph, known = Graph(session), [asset for chunk in names.every_asset(session) for asset in chunk]
    presence = Presence(graph, ever=False)
    edges = presence.apply(graph.edges_into(known))
    assets = [asset for asset in known if asset not in graph.dropped]
    use = _Use(edges)
    found = [
        Weakness(each, asset, job, detail, _HINTS[each], use.count(asset) if asset else 0)
        for each, asset, job, detail in _found(session, assets, edges, use)
        if kind in (None, each)
    ]
    found.sort(key=lambda gap: (-gap.used_by, _KINDS.index(gap.kind), gap.fqn or "", gap.job or "", gap.detail))
    counts = Counter(gap.kind for gap in found)
    return GapReport(found[:limit], {each: counts[each] for each in _KINDS}, len(found[:limit]) < len(found))


class _Use:
    def __init__(self, edges: list[Edge]) -> None:
        self.readers: dict[str, set[str]] = defaultdict(set)
        self._counts: dict[str, int] = {}
        for edge in edges:
            self.readers[edge.source].add(edge.target)

    def count(self, asset: str) -> int:
        """The assets downstream, up to a limit, so that the cost doesn't grow with the square of the estate."""
        if asset not in self._counts:
            reached, frontier = {asset}, {asset}
            while frontier and len(reached) <= limits.USES_COUNTED:
                frontier = {reader for each in frontier for reader in self.readers.get(each, ())} - reached
                reached |= frontier
            self._counts[asset] = min(len(reached) - 1, limits.USES_COUNTED)
        return self._counts[asset]


def _found(
    session: Session, assets: list[str], edges: list[Edge], use: _Use
) -> Iterator[tuple[WeaknessKind, str | None, str | None, str]]:
    for gap in code_gaps(session):
        written = jobs.outputs(session, [gap.job.key])
        shown = merges.shown_names(session, written)
        most_used = max(sorted(shown.get(name, name) for name in written), key=use.count, default=None)
        yield "unparsed_sql" if gap.is_unparsed else "unresolved_columns", most_used, gap.job.label, gap.detail
    for asset, job, unresolved in Graph(session, ever=True).unresolved(assets):
        listed = "; ".join(f"{column or 'any column'} ({reason})" for column, reason in unresolved)
        yield "unresolved_columns", asset, job, f"The origin is not known of {shortened(listed, 400)}."
    assumed = defaultdict(list)
    for edge in edges:
        if edge.evidence == "assumed":
            assumed[edge.target, edge.job].append(edge.source)
    for (asset, job), sources in assumed.items():
        yield (
            "assumed_edges",
            asset,
            job,
            f"Nothing confirms that it is made from {shortened(', '.join(sources), 400)}.",
        )
    alike = defaultdict(list)
    for asset in assets:
        alike[likeness.last_part(asset)].append(asset)
    for group in alike.values():
        for first, second, cause in likeness.pairs(group):
            if second not in use.readers.get(first, ()) and first not in use.readers.get(second, ()):
                first, second = sorted([first, second], key=use.count, reverse=True)
                yield "possible_duplicate", first, None, f"{second} {cause}."
    yield from (
        ("no_owner", asset, None, "It has no owner.")
        for asset, label in labels(session, assets).items()
        if not label.owners
    )
