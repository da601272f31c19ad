"""What people have merged, deleted, hidden or removed, and what a merge would do."""

from collections import defaultdict
from collections.abc import Iterator

from headwater.model import limits, times
from headwater.model.catalog.edits import LoggedEdit, ManualEdges
from headwater.model.log.changes import Link
from headwater.model.log.records import Alias, DeleteAsset, RemoveAlias, decode_edit
from headwater.model.names import aliases, fqn
from headwater.model.results.corrections import AliasPlan, Correction, Corrections, LinkDetails, Move
from headwater.store.db.database import Session
from headwater.store.graph import container_aliases, deleted_assets, edits, merges, names
from headwater.store.graph.graph import Graph
from headwater.store.log import log


def corrections(session: Session, asset: str | None) -> Corrections:
    """With an asset, only those of its names, its containers and its edges."""
    deleted, links = deleted_assets.every_name(session), edits.every_link(session)
    received = log.received_at(session, [each.position for each in links])
    found = [
        each
        for flow in edits.flows(session, links)
        if deleted.isdisjoint(ends := (flow.source, flow.target)) and asset in (None, *ends)
        for each in _of_edge(flow, received)
    ]
    own = merges.members(session, [asset]).get(asset, [asset]) if asset else []
    found += [
        each
        for each in _of_names(session, deleted)
        if not asset or any(name == each.name or aliases.is_inside(name, each.name) for name in own)
    ]
    found.sort(key=lambda each: each.at, reverse=True)
    return Corrections(found[: limits.CORRECTIONS], len(found) > limits.CORRECTIONS)


def _of_names(session: Session, deleted: set[str]) -> list[Correction]:
    found: dict[frozenset[str] | str, Correction] = {}
    for record in log.edits(session):
        by, at = record.sender, times.to_datetime(record.occurred)
        match record.body and decode_edit(record.body):
            case Alias(name, shown):
                found[frozenset((name, shown))] = Correction(kind="merge", name=name, other=shown, by=by, at=at)
            case RemoveAlias(name, other):
                found.pop(frozenset((name, other)), None)
            case DeleteAsset(given, False):
                shown_as = merges.shown_names(session, gone := deleted.intersection(given))
                for asset in {shown_as.get(name, name) for name in gone}:
                    found[asset] = Correction(kind="deletion", name=asset, by=by, at=at)
    return list(found.values())


def _of_edge(flow: ManualEdges, received: dict[int, int]) -> Iterator[Correction]:
    def correction(logged: LoggedEdit, *, removed: bool, hidden: bool) -> Correction:
        link = logged.edit
        assert isinstance(link, Link)
        return Correction(
            kind="edge",
            name=flow.source,
            other=flow.target,
            source_column=link.source_column,
            target_column=link.target_column,
            removed=removed,
            hidden=hidden,
            reason=link.description,
            by=logged.sender,
            at=times.to_datetime(received[logged.position]),
        )

    removals = {pair: removal.edit for pair, removal in flow.removed.items() if flow.restorable(pair)}
    for pair, hiding in flow.hidden.items():
        # `link --remove --hide` leaves two records in a row, or in format 1 one.
        is_both = pair in removals and 0 <= hiding.position - removals[pair].position <= 1
        yield correction(hiding, removed=is_both, hidden=True)
        if is_both:
            del removals[pair]
    yield from (correction(logged, removed=True, hidden=False) for logged in removals.values())


def link_details(session: Session, source: str, target: str) -> LinkDetails:
    flow = edits.flow_between(session, source, target)
    edges = Graph(session, columns=True, links=False).edges_into([target])
    reported = [edge for edge in edges if edge.source == source and not flow.hides(edge)]
    linked = list(flow.edges(ever=False, columns=True))
    is_reported = None not in flow.hidden and any(edge.source == source for edge in edges)
    made = list(_of_edge(flow, log.received_at(session, [each.position for each in flow.edits])))
    return LinkDetails(source, target, linked, reported, is_reported, made, len(flow.edits))


def alias_plan(session: Session, alias: Alias) -> AliasPlan:
    ends, old = (alias.name, alias.shown), container_aliases.in_force(session)
    is_wide = aliases.are_containers(*ends)
    before, after = aliases.ContainerAliases(old), aliases.ContainerAliases(old + [ends] * is_wide)
    platforms = {fqn.platform_of(name) for pair in (*old, ends) for name in pair} if is_wide else set()
    known = names.existing(session, {*ends, *names.on_platforms(session, platforms)})
    usual = {name: after.usual_name(alias.shown if name == alias.name else name) for name in known}
    moving = {name: new for name, new in usual.items() if new != before.usual_name(name)}
    shown = merges.shown_names(session, {*known, *moving.values()})
    gathered = defaultdict(set)
    for name, new in usual.items():
        gathered[shown.get(new, new)].add(shown.get(name, name))
    steps = {(shown.get(name, name), shown.get(new, new)) for name, new in moving.items()}
    moves = [Move(asset, new, len(gathered[new]) > 1) for asset, new in sorted(steps) if asset != new]
    moves.sort(key=lambda move: not move.merged)
    merged = sum(move.merged for move in moves)
    of_containers = is_wide and (alias.of_containers or any(move.shown != alias.shown for move in moves))
    return AliasPlan(*ends, of_containers, merged, len(moves) - merged, moves[: limits.CORRECTIONS])
