"""`status`: finds the symptoms, groups them, and joins them to the incidents that are already known."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from headwater.answers.health.assets import Histories
from headwater.answers.impact.blind_spots.sources import stale_sources, staleness_in_words
from headwater.answers.status.causes import groups
from headwater.answers.status.reach import Downstream
from headwater.answers.status.spells import is_new_normal
from headwater.answers.status.symptoms import Examination
from headwater.answers.why.feeders import Feeders
from headwater.model import times
from headwater.model.catalog.edits import LoggedEdit
from headwater.model.health.incidents import Ledger, carried_over
from headwater.model.log.changes import Acknowledge, Mute
from headwater.model.results.findings import Unchecked
from headwater.model.results.status import Acknowledgement, Incident, MutedAsset, Status, Symptom, SymptomReason
from headwater.store.db.database import Session
from headwater.store.graph import edits, merges, names
from headwater.store.graph.graph import Graph
from headwater.store.state import incidents
from headwater.store.state.sources import every_source


def survey(session: Session, known: Ledger, at: int | None = None) -> tuple[Status, Ledger]:
    """The status, and the ledger for the next check. The hub has no history of syncs, so `at` leaves those out."""
    of_syncs = list(_failing_syncs(session)) if at is None else []
    spots = stale_sources(session, with_profiles=True) if at is None else []
    graph, seen = Graph(session, at=at), Examination(session, at, known.spells)
    assets = [asset for chunk in names.every_asset(session) for asset in chunk]
    graph.load(assets)
    assets = sorted(set(assets) - graph.dropped - graph.deleted)
    seen.examine(assets)
    below, now = Downstream(session, graph, seen.signs), times.to_datetime(seen.now)
    found = groups(seen, below.inputs, Feeders(Histories(session, seen.now), below.inputs))
    usual = {asset for asset, own in seen.spells.items() if any(is_new_normal(each, seen.now) for each in own)}
    every = carried_over(known.incidents, found + of_syncs, now, usual)
    owners_of_sources = {f"{each.project}/{each.name}": each.owners for each in every_source(session)}
    for each in every:
        if not each.resolved_at:
            each.owners = owners_of_sources.get(each.cause, each.owners)
            below.describe(each)
    ledger = Ledger([replace(each, reports=[]) for each in every], seen.spells)

    made = [each for each in edits.every_edit(session) if at is None or each.time <= at]
    _add_responses(session, every, made)
    mutes = _mutes(session, made, seen.now)
    ongoing = sorted((each for each in every if not each.resolved_at), key=below.use_of, reverse=True)
    status = Status(
        now,
        len(assets),
        [each for each in ongoing if each.cause not in mutes],
        [each for each in ongoing if each.cause in mutes],
        [each for each in every if each.resolved_at],
        list(mutes.values()),
        [Unchecked(what, group) for what, group in seen.unchecked.items()],
        spots,
    )
    return status, ledger


def _failing_syncs(session: Session) -> Iterator[list[Symptom]]:
    for each in every_source(session):
        if each.error or each.is_behind:
            reason: SymptomReason = "failed_sync" if each.error else "late_sync"
            since = each.synced_at or each.tried_at
            yield [Symptom(f"{each.project}/{each.name}", reason, staleness_in_words(each), since)]


def _add_responses(session: Session, found: list[Incident], made: list[LoggedEdit]) -> None:
    """Who has acknowledged each, and who has been told."""
    acknowledged = {
        edit.incident: Acknowledgement(each.sender, times.to_datetime(each.time), edit.note)
        for each in made
        if isinstance(edit := each.edit, Acknowledge)
    }
    sent, resolved = defaultdict(list), {each.id for each in found if each.resolved_at}
    for delivery in incidents.deliveries(session):
        # A sender that died may have got its message out, and then the owner must hear the end too.
        if delivery.claimed_until is None or (delivery.incident in resolved and not delivery.is_resolution):
            sent[delivery.incident, delivery.is_resolution].append(delivery.owner)
    for incident in found:
        ids = [incident.id, *incident.absorbed]
        incident.acknowledged = acknowledged.get(incident.id)
        incident.told = sorted({owner for id in ids for owner in sent[id, False]})
        incident.cleared = sorted({owner for id in ids for owner in sent[id, True]})


def _mutes(session: Session, made: list[LoggedEdit], now: int) -> dict[str, MutedAsset]:
    said = [(edit, each.sender) for each in made if isinstance(edit := each.edit, Mute)]
    shown = merges.shown_names(session, {edit.asset for edit, _ in said})
    latest = {shown.get(edit.asset, edit.asset): (edit, sender) for edit, sender in said}
    return {
        asset: MutedAsset(asset, times.to_datetime(until) if edit.until else None, sender)
        for asset, (edit, sender) in sorted(latest.items())
        if not edit.remove and (until := times.parse(edit.until) if edit.until else times.AFTER_ALL) > now
    }
