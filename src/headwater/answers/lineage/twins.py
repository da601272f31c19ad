"""Finds twins, which are likely one asset under two names, and suggests the commands that would merge them."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from headwater.model.names import aliases, likeness
from headwater.model.results.corrections import TwinGroup
from headwater.store.db.database import Session
from headwater.store.graph import container_aliases, merges, names
from headwater.store.graph.graph import Graph


class Twin(NamedTuple):
    asset: str
    other: str
    cause: str
    """Follows the other's name, to make a sentence about the asset."""
    command: str


class _Pair(NamedTuple):
    assets: tuple[str, str]
    names: tuple[str, str]
    """The names of theirs that are alike."""
    cause: str


def twins_of(session: Session, assets: Collection[str]) -> dict[str, list[Twin]]:
    """Only for those of the assets that have any."""
    members, wanted = merges.members(session, assets), set(assets)
    last_parts = {likeness.last_part(name) for asset in wanted for name in members.get(asset, [asset])}
    found = defaultdict(list)
    for group in _grouped(_pairs(session, names.with_last_parts(session, last_parts), wanted)):
        for pair in group.pairs:
            for asset, other in (pair, pair[::-1]):
                if asset in wanted:
                    found[asset].append(Twin(asset, other, group.cause, group.command))
    return dict(found)


def twin_groups(session: Session) -> list[TwinGroup]:
    """The largest first."""
    return _grouped(_pairs(session, names.with_shared_last_parts(session), None))


def _pairs(session: Session, candidates: Iterable[str], wanted: set[str] | None) -> list[_Pair]:
    by_last_part = defaultdict(list)
    for name in candidates:
        by_last_part[likeness.last_part(name)].append(name)
    groups = [group for group in by_last_part.values() if len(group) > 1 and not likeness.are_plainly_apart(group)]
    alike = [name for group in groups for name in group]
    shown, respelled = merges.shown_names(session, alike), container_aliases.usual_names(session, alike)
    found = [
        _Pair((shown.get(name, name), shown.get(better, better)), (name, better), cause)
        for group in groups
        for name, better, cause in likeness.pairs([name for name in group if name not in respelled])
    ]
    # Two assets can be alike in several of their names. Those that are shown say it best.
    found.sort(key=lambda pair: (pair.names == pair.assets, pair))
    distinct = {frozenset(pair.assets): pair for pair in found if wanted is None or not wanted.isdisjoint(pair.assets)}
    graph = Graph(session)
    involved = {asset for assets in distinct if len(assets) == 2 for asset in assets}
    copies = {frozenset((edge.source, edge.target)) for edge in graph.edges_into(involved)}
    return [
        pair
        for assets, pair in distinct.items()
        if len(assets) == 2 and assets not in copies and graph.dropped.isdisjoint(assets)
    ]


def _grouped(pairs: list[_Pair]) -> list[TwinGroup]:
    by_alias = defaultdict(list)
    for pair in sorted(pairs):
        by_alias[likeness.widest_alias(*pair.names)].append(pair)
    groups = []
    for (name, shown), group in by_alias.items():
        # One bare name is too little to say where all the others belong.
        is_default_schema = name == aliases.NO_SERVER or aliases.is_inside(shown, name)
        ends = group[0].names if is_default_schema and len(group) == 1 else (name, shown)
        command = shlex.join(["headwater", "alias", *ends])
        groups.append(TwinGroup(*ends, command, group[0].cause, [pair.assets for pair in group]))
    return sorted(groups, key=lambda group: (-len(group.pairs), group.command))
