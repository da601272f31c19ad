"""Blind spots: places where the hub can't see who uses what.

`gaps` lists them all. Other answers list only those that could change the answer.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from headwater.answers.impact.blind_spots.code import Candidates, code_spots, may_touch, may_write, reaches_anywhere
from headwater.answers.impact.blind_spots.kinds import distinct, listed, weakness
from headwater.answers.impact.blind_spots.lineage import LineageGaps
from headwater.answers.impact.blind_spots.sources import stale_sources
from headwater.answers.impact.uses.index import UseIndex
from headwater.answers.lineage.hidden import every_hidden_edge, hidden_edges
from headwater.answers.lineage.twins import twin_groups, twins_of
from headwater.model.messages import with_column
from headwater.model.results.findings import Weakness
from headwater.model.results.lineage import Edge, HiddenEdge
from headwater.store.db.database import Session
from headwater.store.graph.graph import Graph


class BlindSpots:
    """Caches what it reads, so make a new one for each query."""

    def __init__(self, session: Session, at: int | None = None) -> None:
        self._session = session
        self.graph, self.index = Graph(session, at=at, columns=True), UseIndex(session, at)
        self.lineage = LineageGaps(session, self.graph, self.index)

    def downstream(self, points: Collection[tuple[str, str | None]]) -> list[Weakness]:
        """Those that may hide a reader of some assets or columns, apart from the holes of the known readers."""
        assets: dict[str, list[str | None]] = {}
        for asset, column in points:
            assets.setdefault(asset, []).append(column)
        candidates, found = Candidates(assets), stale_sources(self._session, with_profiles=False)
        for code in self.index.opaque:
            touched = (each for each in candidates.of(code) if any(may_touch(code, each, c) for c in assets[each]))
            if first := next(touched, None):
                found += islice(
                    code_spots(code, next(iter(code.outputs), None if reaches_anywhere(code) else first)), 1
                )
        named = {(asset, column and column.lower()) for asset, column in points}
        for edge in hidden_edges(self._session, out_of=assets, at=self.graph.at):
            column = edge.source_column and edge.source_column.lower()
            if not column or not named.isdisjoint([(edge.source, None), (edge.source, column)]):
                found.append(_hidden(edge))
        return found

    def not_reread(self) -> list[Weakness]:
        """The jobs whose past code was left unread, for the limit on one answer."""
        if not (count := self.index.not_reread):
            return []
        detail = f"The code that {count:,} more jobs had at that time was not read. Only their edges were followed."
        return [Weakness("unparsed_sql", None, None, detail, "Ask about an asset further downstream, or about today.")]

    def twins(self, assets: Collection[str]) -> Iterator[tuple[str, Weakness]]:
        """Each likely twin of the assets, with its blind spot."""
        for asset, twins in sorted(twins_of(self._session, assets).items()):
            yield from ((each.other, _twin(asset, f"{each.other} {each.cause}.", each.command)) for each in twins)

    def upstream(self, assets: Collection[str], *, columns: bool = False) -> list[Weakness]:
        """Those that may hide what feeds the assets, or with `columns` what feeds their columns."""
        candidates, found = Candidates(assets), stale_sources(self._session, with_profiles=True)
        for code in self.index.opaque:
            if first := next((each for each in candidates.of(code) if may_write(code, each)), None):
                found += islice(
                    code_spots(code, None if reaches_anywhere(code) and first not in code.outputs else first), 1
                )
        found += [
            _hidden(each) for each in hidden_edges(self._session, into=assets) if columns or not each.source_column
        ]
        twins = [(other, spot) for other, spot in self.twins(assets) if other not in assets]
        fed = {edge.target for edge in Graph(self._session).edges_into([other for other, _ in twins])}
        written = {name for code in self.index.writing([other for other, _ in twins]) for name in code.outputs}
        found += [spot for other, spot in twins if other in fed or other in written]
        if columns:
            self.lineage.load(assets)
            found += [spot for (_, target, _), spot in sorted(self.lineage.holes.items(), key=str) if target in assets]
        return distinct(found)

    def every(self, assets: Collection[str], edges: Iterable[Edge]) -> Iterator[Weakness]:
        """Of the hub whose live assets and edges these are. Unread code comes with each asset that it writes."""
        yield from stale_sources(self._session, with_profiles=True)
        self.lineage.load(assets)
        yield from self.lineage.unmended()
        with_holes = {job for _, _, job in self.lineage.holes}
        for code in self.index.every():
            # A producer's own lineage makes up for a schema that the hub lacked when it read the SQL.
            only_reads = any(use.maybe and use.target in (None, use.source) for use in code.uses.reads)
            if not code.is_inferred or code.is_opaque or only_reads or code.job in with_holes:
                read = [use.source for use in code.uses.reads if use.maybe]
                for asset in code.outputs or read or [""]:
                    yield from code_spots(code, asset or None)
        yield from map(_hidden, every_hidden_edge(self._session))
        assumed = defaultdict(set)
        for edge in edges:
            if edge.evidence == "assumed":
                assumed[edge.target, edge.job].add(edge.source)
        for (asset, job), sources in assumed.items():
            yield weakness("assumed_edges", asset, job, f"It is only assumed to be made from {listed(sources)}.")
        for group in twin_groups(self._session):
            (asset, other), *more = group.pairs
            others = f" So do {len(more):,} more pairs." if len(more) > 1 else " So does 1 more pair." * len(more)
            detail = f"{other} {group.cause}.{others}"
            yield _twin(asset, detail, group.command)


def _hidden(edge: HiddenEdge) -> Weakness:
    ends = with_column(edge.source, edge.source_column), with_column(edge.target, edge.target_column)
    return weakness("hidden_edge", edge.target, edge.job, f"The edge from {ends[0]} to {ends[1]} was hidden by hand.")


def _twin(asset: str, detail: str, command: str) -> Weakness:
    return Weakness("possible_duplicate", asset, None, detail, f"If they are the same asset, merge them: {command}")
