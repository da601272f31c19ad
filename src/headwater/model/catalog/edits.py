"""Catalog edits as they are stored, and the edges that people have added or hidden by hand."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct

from headwater.model import times
from headwater.model.log.changes import CatalogEdit, Link
from headwater.model.names.traits import column_identity
from headwater.model.results.lineage import Edge


class LoggedEdit(Struct, frozen=True, array_like=True):
    position: int
    time: int
    """From when it counts. A dated catalog file was received at another time, which the log has."""
    sender: str | None
    edit: CatalogEdit


Pair = tuple[str, str] | None
"""A source column and a target column, or None for the tables."""


@dataclass
class _Linked:
    link: Link
    first: int
    last: int
    holds: bool = True
    went_with_table: bool = False
    """It was removed with the link between the tables, and returns with that."""


class _Removal(NamedTuple):
    edit: LoggedEdit
    ended: list[Pair]


@dataclass
class ManualEdges:
    """The manual links and hidden edges between two assets. The latest edit wins."""

    source: str
    target: str
    linked: dict[Pair, _Linked] = field(default_factory=dict)
    hidden: dict[Pair, LoggedEdit] = field(default_factory=dict)
    """The producers' edges that are hidden, each with the edit that hid it."""
    removed: dict[Pair, _Removal] = field(default_factory=dict)
    """The latest removal of each, until it is restored or linked again."""
    restored: dict[Pair, list[Pair]] = field(default_factory=dict)
    """What the latest restoring of each brought back."""
    edits: list[LoggedEdit] = field(default_factory=list)

    @property
    def is_linked(self) -> bool:
        return any(each.holds for each in self.linked.values())

    def pair(self, link: Link | Edge) -> Pair:
        if link.source_column is None:
            return None
        return column_identity(self.source, link.source_column), column_identity(self.target, link.target_column or "")

    def holding(self, pair: Pair) -> list[_Linked]:
        """The links that removing this pair would end."""
        return [linked for each, linked in self.linked.items() if linked.holds and pair in (None, each)]

    def restorable(self, pair: Pair) -> list[_Linked]:
        """The links that the latest removal of this pair ended, and that have not returned."""
        ended = self.removed[pair].ended if pair in self.removed else []
        return [self.linked[each] for each in ended if not self.linked[each].holds]

    def unrestorable(self, pair: Pair) -> list[_Linked]:
        """The links that the latest restoring of this pair brought back, and that still hold."""
        return [self.linked[each] for each in self.restored.get(pair, ()) if self.linked[each].holds]

    def add(self, link: Link, logged: LoggedEdit) -> None:
        pair = self.pair(link)
        self.edits.append(logged)
        if link.remove or link.action == "hide":
            self.hidden[pair] = logged
        if link.remove or link.action in ("remove", "unrestore"):
            if ended := self.unrestorable(pair) if link.action == "unrestore" else self.holding(pair):
                self.removed[pair] = _Removal(logged, [self.pair(linked.link) for linked in ended])
            for linked in ended:
                linked.holds, linked.went_with_table = False, pair is None and not link.remove
        elif link.action == "restore":
            self.restored[pair] = [self.pair(linked.link) for linked in self.restorable(pair)]
            for linked in self.restorable(pair):
                linked.holds, linked.went_with_table = True, False
            self.removed.pop(pair, None)
        elif link.action == "unhide":
            for each in [pair] if pair or None in self.hidden else list(self.hidden):
                self.hidden.pop(each, None)
        elif link.action is None:
            self.hidden = {each: by for each, by in self.hidden.items() if each not in (pair, None)}
            for linked in self.linked.values() if pair is None else ():
                linked.holds, linked.went_with_table = linked.holds or linked.went_with_table, False
            first = self.linked[pair].first if pair in self.linked else logged.time
            self.linked[pair] = _Linked(link, first, logged.time)
            self.removed.pop(pair, None)

    def hides(self, edge: Edge) -> bool:
        return None in self.hidden or self.pair(edge) in self.hidden

    def edges(self, *, ever: bool, columns: bool) -> Iterator[Edge]:
        shown = {pair: each for pair, each in self.linked.items() if each.holds or ever}
        if columns and (of_columns := [each for pair, each in shown.items() if pair]):
            for each in of_columns:
                edge = self._edge([each])
                edge.source_column, edge.target_column = each.link.source_column, each.link.target_column
                edge.type = "DIRECT"
                yield edge
        elif shown:
            yield self._edge(
                sorted(shown.values(), key=lambda each: (each.holds, not each.link.source_column, each.last))
            )

    def _edge(self, links: list[_Linked]) -> Edge:
        first, last = min(each.first for each in links), max(each.last for each in links)
        seen = times.to_datetime(first), times.to_datetime(last)
        deciding = links[-1]
        return Edge(
            self.source,
            self.target,
            None,
            "declared",
            None,
            *seen,
            deciding.holds,
            description=deciding.link.description,
        )


def manual_edges(edits: Iterable[LoggedEdit], shown: dict[str, str]) -> dict[str, dict[str, ManualEdges]]:
    """Groups the edits, given in log order, by target and then by source."""
    found: dict[str, dict[str, ManualEdges]] = {}
    for logged in edits:
        if isinstance(link := logged.edit, Link):
            source, target = shown.get(link.source, link.source), shown.get(link.target, link.target)
            if source != target:
                found.setdefault(target, {}).setdefault(source, ManualEdges(source, target)).add(link, logged)
    return found


def with_manual_edges(edges: list[Edge], by_source: dict[str, ManualEdges], *, ever: bool, columns: bool) -> list[Edge]:
    """Applies manual edits to the edges into one asset. In the `ever` view a hidden edge is past."""
    kept = []
    for edge in edges:
        if edge.source in by_source and by_source[edge.source].hides(edge):
            edge.current = edge.stale = False
            if not ever:
                continue
        kept.append(edge)
    return kept + [edge for _, made in sorted(by_source.items()) for edge in made.edges(ever=ever, columns=columns)]
