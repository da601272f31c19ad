"""Tells from column lineage which columns upstream can bear on a column's values, or on a table's rows."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

from headwater.answers.health.assets import Histories
from headwater.answers.why.signals import Scope
from headwater.model.events.contents import EVERY_COLUMN
from headwater.model.results.lineage import Edge
from headwater.store.graph.graph import Graph

_SCOPES_KEPT = 500

_Point = tuple[str, str | None]
"""An asset, and a column or None for its rows."""


class Feeders:
    """Ask about sources before their readers, whose scopes are then made from theirs without a walk."""

    def __init__(self, histories: Histories, inputs: Mapping[str, list[str]]) -> None:
        self._histories, self._inputs = histories, inputs
        self._scopes: dict[_Point, Scope] = {}
        self._by_target: dict[tuple[str, str], dict[str, list[Edge]] | None] = {}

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
        for column in columns:
            _widen(scope, self._scope((asset, column)))
        return scope

    def _scope(self, start: _Point) -> Scope:
        scope: Scope = {}
        waiting, seen = [start], {start}
        while waiting:
            target, column = point = waiting.pop()
            if point in self._scopes:
                _widen(scope, self._scopes[point])
                continue
            for source in self._inputs[target]:
                names = self._feeding(source, target, column)
                _widen(scope, {source: None if EVERY_COLUMN in names else names})
                news = {(source, name) for name in names or [None]} - seen
                seen |= news
                waiting += news
        self._scopes[start] = scope
        if len(self._scopes) > _SCOPES_KEPT:
            del self._scopes[next(iter(self._scopes))]
        return scope

    def _feeding(self, source: str, target: str, column: str | None) -> set[str]:
        by_target = self._edges_by_target(source, target)
        if not by_target or column == EVERY_COLUMN:
            return {EVERY_COLUMN}
        if column is None:
            edges = self._edges[source, target]
            if not any(edge.type == "INDIRECT" or edge.evidence == "parsed" for edge in edges):
                return {EVERY_COLUMN}  # many producers leave joins and filters out
            return {_source_of(edge) for edge in edges if edge.type == "INDIRECT" or not edge.target_column}
        passed = {column if name == EVERY_COLUMN else name for name in map(_source_of, by_target.get(EVERY_COLUMN, ()))}
        return passed.union(_source_of(edge) for name in ("", column) for edge in by_target.get(name, ()))

    def _edges_by_target(self, source: str, target: str) -> dict[str, list[Edge]] | None:
        """By the column that they feed, in lower case. None if any has no column lineage."""
        if (ends := (source, target)) not in self._by_target:
            edges, found = self._edges.get(ends, ()), defaultdict(list)
            for edge in edges:
                found[(edge.target_column or "").lower()].append(edge)
            self._by_target[ends] = found if all(edge.source_column for edge in edges) else None
        return self._by_target[ends]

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


def _source_of(edge: Edge) -> str:
    return (edge.source_column or "").lower()


def _widen(scope: Scope, other: Scope) -> None:
    """Scopes share their sets, so none is changed."""
    both = ((asset, scope[asset], other[asset]) for asset in scope.keys() & other.keys())
    united = {asset: None if own is None or its is None else own | its for asset, own, its in both}
    scope.update(other)
    scope.update(united)
