"""A person's edit as the projection keeps it, and what edits make of an asset's edges."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from msgspec import Struct

from headwater.model import times
from headwater.model.changes import CatalogEdit, Link
from headwater.model.names.traits import column_identity
from headwater.model.results import Edge


class Note(Struct, frozen=True, array_like=True):
    position: int
    time: int
    """When the edit was made."""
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


@dataclass
class HandMade:
    """All that people have said of the flow from one asset to another. The latest word stands."""

    source: str
    target: str
    linked: dict[Pair, _Linked] = field(default_factory=dict)
    hidden: set[Pair] = field(default_factory=set)

    def pair(self, link: Link | Edge) -> Pair:
        if link.source_column is None:
            return None
        return column_identity(self.source, link.source_column), column_identity(self.target, link.target_column or "")

    def add(self, link: Link, time: int) -> None:
        pair = self.pair(link)
        if link.remove:
            self.hidden.add(pair)
            for each, linked in self.linked.items():
                linked.holds = linked.holds and pair not in (None, each)
        else:
            self.hidden -= {pair, None}
            self.linked[pair] = _Linked(link, self.linked[pair].first if pair in self.linked else time, time)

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


def hand_made(notes: Iterable[Note], shown: dict[str, str]) -> dict[str, dict[str, HandMade]]:
    """By target and source, from notes in the order of the log."""
    found: dict[str, dict[str, HandMade]] = {}
    for note in notes:
        if isinstance(link := note.edit, Link):
            source, target = shown.get(link.source, link.source), shown.get(link.target, link.target)
            if source != target:
                found.setdefault(target, {}).setdefault(source, HandMade(source, target)).add(link, note.time)
    return found


def with_hand_made(edges: list[Edge], by_source: dict[str, HandMade], *, ever: bool, columns: bool) -> list[Edge]:
    """One asset's inbound edges. In the `ever` view a hidden edge is a past one."""
    kept = []
    for edge in edges:
        if edge.source in by_source and by_source[edge.source].hides(edge):
            edge.current = edge.stale = False
            if not ever:
                continue
        kept.append(edge)
    return kept + [edge for _, made in sorted(by_source.items()) for edge in made.edges(ever=ever, columns=columns)]
