"""Which names are one asset, and which of them is shown."""

from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum

from headwater.model.contents import Value
from headwater.model.keys import key_of, pack
from headwater.model.names.traits import Kind, traits

Pair = tuple[str, str]


class LinkKind(IntEnum):
    SYMLINK = 0
    NO_SYMLINKS = 1
    """The symlinks facet of `name` was deleted."""
    ALIAS = 2
    """A person said that `name` is another name of `other`."""
    SPLIT = 3
    """A person said that a symlink is wrong."""


class Link(Value, frozen=True):
    kind: LinkKind
    name: str
    other: str
    time: int
    holds: bool = True

    @property
    def key(self) -> int:
        """Of the links with one key, the latest stands."""
        ends = [self.name, self.other]
        return key_of(pack((self.kind, sorted(ends) if self.kind >= LinkKind.ALIAS else ends)))


def symlinks_in_force(links: list[Link]) -> set[Pair]:
    deleted = {link.name: link.time for link in links if link.kind is LinkKind.NO_SYMLINKS}
    split = {frozenset((link.name, link.other)) for link in links if link.kind is LinkKind.SPLIT}
    return {
        (link.name, link.other)
        for link in links
        if link.kind is LinkKind.SYMLINK
        and (link.name not in deleted or link.time > deleted[link.name])
        and frozenset((link.name, link.other)) not in split
    }


def shown_names(links: list[Link]) -> dict[str, str]:
    """The shown name of each name that is merged with another."""
    aliases = [link for link in links if link.kind is LinkKind.ALIAS and link.holds]
    declared = [(link.name, link.other) for link in aliases]
    groups = _groups(declared + _safe(symlinks_in_force(links), declared))
    given_up = {link.name for link in aliases}
    declared_at = {link.other: link.time for link in sorted(aliases, key=lambda link: link.time)}

    def preference(name: str) -> tuple[int, int, str]:
        if name in declared_at:
            return (-1 if name in given_up else -2), -declared_at[name], name
        return traits(name).kind, 0, name

    return {name: shown for group in groups for shown in [min(group, key=preference)] for name in group}


def _safe(symlinks: set[Pair], aliases: list[Pair]) -> list[Pair]:
    """The symlinks that are not on a path between two tables of one namespace."""
    # Names that a person has merged count as one.
    stands_for = {name: min(group) for group in _groups(aliases) for name in group}
    rivals: set[str] = set()
    for group in _groups([*symlinks, *aliases]):
        tables = defaultdict(set)
        for name in group:
            if traits(name).kind is not Kind.PATH:
                tables[traits(name).namespace].add(stands_for.get(name, name))
        rivals.update(*(names for names in tables.values() if len(names) > 1))

    neighbours = _neighbours((stands_for.get(a, a), stands_for.get(b, b)) for a, b in symlinks)
    # Peel off dead ends. What is left, where there are rivals, is what joins them.
    ends = list(neighbours)
    while ends:
        name = ends.pop()
        if name not in rivals and len(neighbours[name]) == 1:
            other = neighbours[name].pop()
            neighbours[other].discard(name)
            ends.append(other)
    left = [(name, other) for name, others in neighbours.items() for other in others]
    joining = {name for group in _groups(left) if not group.isdisjoint(rivals) for name in group}
    return [(a, b) for a, b in symlinks if not {stands_for.get(a, a), stands_for.get(b, b)} <= joining]


def _neighbours(pairs: Iterable[Pair]) -> dict[str, set[str]]:
    neighbours = defaultdict(set)
    for a, b in pairs:
        if a != b:
            neighbours[a].add(b)
            neighbours[b].add(a)
    return neighbours


def _groups(pairs: Iterable[Pair]) -> list[set[str]]:
    neighbours, groups = _neighbours(pairs), []
    while neighbours:
        start, frontier = neighbours.popitem()
        group = {start}
        while frontier:
            group.add(name := frontier.pop())
            frontier |= neighbours.pop(name, set()) - group
        groups.append(group)
    return groups
