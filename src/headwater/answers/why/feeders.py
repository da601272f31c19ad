"""Tells from column lineage which columns upstream can bear on a column's values, or on a table's rows."""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

from headwater.answers.health.assets import Histories
from headwater.answers.why.signals import Scope
from headwater.model.events.contents import EVERY_COLUMN
from headwater.model.results.lineage import Edge
from headwater.store.graph.graph import Graph


class Feeders:
    def __init__(self, histories: Histories, inputs: Mapping[str, list[str]]) -> None:
        self._histories, self._inputs = histories, inputs

    @cached_property
    def _edges(self) -> dict[tuple[str, str], list[Edge]]:
        """By source and target."""
        found: dict[tuple[str, str], list[Edge]] = {}
        for edge in Graph(self._histories.session, at=self._histories.at, columns=True).edges_into(list(self._inputs)):
            found.setdefault((edge.source, edge.target), []).append(edge)
        return found

    def of(self, asset: str, columns: Iterable[str | None]) -> Scope:
        """None stands for the rows."""
        scope: Scope = {}
        waiting = [(asset, column) for column in columns]
        seen = set(waiting)
        while waiting:
            target, column = waiting.pop()
            for source in self._inputs[target]:
                names, known = self._feeding(source, target, column), scope.setdefault(source, set())
                scope[source] = None if known is None or EVERY_COLUMN in names else known | names
                news = {(source, name) for name in names or [None]} - seen
                seen |= news
                waiting += news
        return scope

    def _feeding(self, source: str, target: str, column: str | None) -> set[str]:
        edges = self._edges.get((source, target), ())
        if not edges or column == EVERY_COLUMN or not all(edge.source_column for edge in edges):
            return {EVERY_COLUMN}
        if column is None and not any(edge.type == "INDIRECT" or edge.evidence == "parsed" for edge in edges):
            return {EVERY_COLUMN}  # many producers leave joins and filters out
        names = set()
        for edge in edges:
            name, fed = (edge.source_column or "").lower(), (edge.target_column or "").lower()
            if fed == EVERY_COLUMN and column:
                names.add(column if name == EVERY_COLUMN else name)
            elif not fed or fed == column or (column is None and edge.type == "INDIRECT"):
                names.add(name)
        return names

    def copies(self, asset: str, own: Collection[str], source: str, theirs: Collection[str]) -> list[tuple[str, str]]:
        """Pairs of a column and one of the input's that it is made from, or that has its name."""
        edges = self._edges.get((source, asset), ())
        pairs = {
            ((e.target_column or "").lower(), (e.source_column or "").lower()) for e in edges if e.type == "DIRECT"
        }
        mine, others = ({name.lower(): name for name in names} for names in (own, theirs))
        if not pairs or (EVERY_COLUMN, EVERY_COLUMN) in pairs:
            pairs |= {(name, name) for name in mine}
        return [(mine[a], others[b]) for a, b in sorted(pairs) if a in mine and b in others]

    def join_key(self, asset: str, columns: Collection[str]) -> str | None:
        """The column on which its job joins, if there is just one and both sides give it that name."""
        edges = [edge for source in self._inputs[asset] for edge in self._edges.get((source, asset), ())]
        keys = {(edge.source_column or "").lower() for edge in edges if edge.subtype == "JOIN"}
        found = [name for name in columns if name.lower() in keys]
        return found[0] if len(found) == len(keys) == 1 else None
