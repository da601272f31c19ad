"""The reports that incidents reach, and how much those are used."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, reduce
from operator import or_

from headwater.answers.impact.affected import labels_with_jobs
from headwater.answers.impact.reach import Reach
from headwater.answers.impact.readers import Readers
from headwater.answers.status.causes import sources_first
from headwater.answers.status.symptoms import Sign
from headwater.answers.usage.reads import usage_of
from headwater.model.results.status import Incident, ReachedReport
from headwater.store.db.database import Session
from headwater.store.graph.graph import Graph


class Downstream:
    """The assets that have a sign, and all that is made from them."""

    def __init__(self, session: Session, graph: Graph, signs: Mapping[str, list[Sign]]) -> None:
        self._signs, self._columns = signs, Readers(session)
        self._readers: dict[str, set[str]] = defaultdict(set)
        self.inputs: dict[str, list[str]] = {asset: [] for asset in signs}
        frontier = set(signs)
        while frontier:
            edges, frontier = graph.edges_out_of(frontier), set()
            for source, target in sorted({(e.source, e.target) for e in edges if e.source != e.target}):
                if target not in self.inputs:
                    frontier.add(target)
                self.inputs.setdefault(target, []).append(source)
                self._readers[source].add(target)
        self._labels = labels_with_jobs(session, self._columns.spots.index, self.inputs)
        self._reads = {asset: each.reads for asset, each in usage_of(session, self.inputs).items()}
        self._reports = [asset for asset in self.inputs if self._is_report(asset)]
        self._below = self._reports_below()
        self._report = cache(self._described)

    def _reports_below(self) -> dict[str, int]:
        """For each asset, a bit for each report that it is or feeds. All incidents share this one walk."""
        below = dict.fromkeys(self.inputs, 0) | {asset: 1 << number for number, asset in enumerate(self._reports)}
        readers_first, has_grown = list(sources_first(self.inputs))[::-1], bool(self._reports)
        while has_grown:  # a cycle takes more passes
            has_grown = False
            for asset in readers_first:
                before = below[asset]
                below[asset] = reduce(or_, map(below.__getitem__, self._readers.get(asset, ())), before)
                has_grown |= below[asset] != before
        return below

    def _described(self, report: str) -> ReachedReport:
        label = self._labels[report]
        return ReachedReport(report, label.title, label.owners, label.url, self._reads_of(report))

    def describe(self, incident: Incident) -> None:
        """Gives it its owners and its reports."""
        if label := self._labels.get(incident.cause):
            incident.owners = label.owners
        reports = [self._report(asset) for asset in self._reports_reached(incident)]
        incident.reports = sorted(reports, key=lambda each: (-(each.reads or 0), each.fqn))

    def use_of(self, incident: Incident) -> tuple[int, int, int]:
        """Greater for one that matters to more people."""
        assets = {each.fqn for each in incident.symptoms}
        own = sum(self._reads.get(asset, 0) for asset in assets)
        return sum(each.reads or 0 for each in incident.reports) + own, len(incident.reports), len(assets)

    def _is_report(self, asset: str) -> bool:
        """A chart counts if it is on no dashboard."""
        kind = self._labels[asset].kind
        return kind == "report" or (kind == "chart" and not self._readers.get(asset))

    def _reports_reached(self, incident: Incident) -> list[str]:
        """Odd values in some columns reach only what is made from those."""
        assets = {each.fqn for each in incident.symptoms} & self._signs.keys()
        found = [each.finding for asset in assets for each in self._signs[asset]]
        columns = {each.column for each in incident.symptoms if each.fqn == incident.cause}
        bits = reduce(or_, map(self._below.__getitem__, assets), 0)
        if bits and columns and all(each.signal.reason == "value_change" and each.columns for each in found):
            reached = assets.union(*(Reach(self._columns, incident.cause, column).assets for column in columns))
            return [asset for asset in reached if asset in self._labels and self._is_report(asset)]
        return [self._reports[each.start()] for each in re.finditer("1", f"{bits:b}"[::-1])]

    def _reads_of(self, report: str) -> int | None:
        """A query history sees a report's use as reads of the nearest tables above it."""
        seen, frontier = {report}, {report}
        while frontier:
            if known := [self._reads[each] for each in frontier if each in self._reads]:
                return sum(known)
            frontier = {source for each in frontier for source in self.inputs[each] if self._reads} - seen
            seen |= frontier
        return None
