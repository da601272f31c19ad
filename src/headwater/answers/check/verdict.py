"""Finds the readers that use, or may use, what a proposal changes."""

from collections.abc import Iterator

from headwater.answers.check.changes import SchemaComparison
from headwater.answers.check.dashboards import dashboards
from headwater.answers.check.formulas import changed_formulas
from headwater.answers.check.logic import redefinitions
from headwater.answers.check.misfits import misfits
from headwater.answers.check.proposal import Proposal
from headwater.answers.check.required import omissions
from headwater.answers.check.routines import RoutineComparison
from headwater.answers.impact.affected import impact_among, labels_with_jobs
from headwater.answers.impact.blind_spots.kinds import distinct
from headwater.answers.impact.blind_spots.sources import stale_sources
from headwater.answers.impact.breakage import BY_POSITION, Breakage, ColumnEdit, breakages
from headwater.answers.impact.readers import Readers, is_among
from headwater.model.results.findings import CheckReport, ColumnChange, Reader, Weakness
from headwater.store.db.database import Session

_ORDER = {"redefined": 1, "added": 2}


def check(session: Session, sent: list[tuple[str, str]], unread: list[tuple[str, str]]) -> CheckReport:
    """`sent` has each event with where it is, and `unread` each place that could not be read with the cause."""
    proposal, stored = Proposal(session, sent, unread), Readers(session)
    comparison = SchemaComparison(session, proposal, stored)
    changes = list(comparison.changes())
    after = Readers(session, stored.spots, proposed=proposal.readings(), is_replaced=proposal.replaces)
    asked = [ColumnEdit(each.fqn, each.column, each.change, _is_in_place(each, proposal)) for each in changes]
    spots = []
    for change, breakage in zip(changes, breakages(after, asked, frozenset(proposal.labels)), strict=True):
        spots += _fill(change, breakage, after, proposal)
        if users := {reader.fqn for reader in change.users}:
            reached = impact_among(stored, change.fqn, None if change.change == "added" else change.column).assets
            change.affected = [
                each for each in reached if each.fqn not in users and not users.isdisjoint(each.path[1:])
            ]
    unchecked = [*proposal.unread, *comparison.unchecked, *misfits(proposal, comparison, stored, changes)]
    for change, job, is_certain in omissions(session, proposal, changes):
        if not is_certain:
            unchecked.append(f"{change.where}: {change.column} is NOT NULL, and {job} may not give it a value.")
        elif all(each.job != job for each in change.users):
            owners = labels_with_jobs(session, stored.spots.index, [change.fqn])[change.fqn].owners
            change.users.append(Reader(change.fqn, job, "adds rows without it, and it is NOT NULL", owners))
    routines = RoutineComparison(session, proposal, stored.spots.index)
    for change in [
        *redefinitions(session, proposal, changes),
        *changed_formulas(session, proposal, changes),
        *routines.changes(),
    ]:
        if change.change == "redefined":
            change.affected = impact_among(stored, change.fqn, change.column).assets
        for user in change.users:
            user.owners = labels_with_jobs(session, stored.spots.index, [user.fqn])[user.fqn].owners if user.fqn else []
        changes.append(change)
    for change in _reordered(comparison, after, proposal):
        changes.append(change)
        unchecked += [f"{change.where}: {each.job} would put values into other columns." for each in change.unknown]
    unchecked = list(dict.fromkeys(unchecked + routines.unchecked))
    compared = sorted({*comparison.compared, *proposal.unchanged})
    if not (proposal.has_jobs or proposal.tables or unchecked):
        unchecked.append("Nothing in it defines or changes a table.")
    changes.sort(key=lambda change: (not change.users, not change.unknown, _ORDER.get(change.change, 0)))
    # A new definition breaks no reader, but it may reach more than the hub has heard of.
    is_redefined = any(change.change == "redefined" for change in changes)
    stale = stale_sources(session, with_profiles=False) if is_redefined else []
    found = changes, unchecked, compared, distinct([*spots, *stale]), dashboards(stored, changes)
    if any(change.users for change in changes):
        return CheckReport("breaking", *found)
    return CheckReport("unknown" if unchecked or spots else "safe", *found)


def _is_in_place(change: ColumnChange, proposal: Proposal) -> bool:
    table = proposal.tables.get(change.fqn)
    return bool(table and is_among(change.column or "", [each.column for each in table.altered]))


def _reordered(comparison: SchemaComparison, readers: Readers, proposal: Proposal) -> Iterator[ColumnChange]:
    """A job that matches columns by position is taken to fail if their types no longer fit."""
    for change, is_retyped in comparison.moved:
        [breakage] = breakages(readers, [ColumnEdit(change.fqn, change.column, "moved")])
        shifted = dict.fromkeys((each.target, each.job) for each in breakage.shifted if each.job not in proposal.labels)
        labels = labels_with_jobs(readers.session, readers.spots.index, [asset for asset, _ in shifted if asset])
        listed = change.users if is_retyped and len(comparison.moved) == 1 else change.unknown
        listed += [Reader(asset, job, BY_POSITION, labels[asset].owners if asset else []) for asset, job in shifted]
        if shifted:
            yield change


def _fill(change: ColumnChange, breakage: Breakage, readers: Readers, proposal: Proposal) -> list[Weakness]:
    """Gives the change its readers, and returns the blind spots that may hide others."""
    failing = {(reading.target, reading.job): (reading, how) for reading, how in reversed(breakage.failures)}
    doubts = {(each.target, each.job): spot for each, spot in breakage.doubts if (each.target, each.job) not in failing}
    unseen = []
    if change.change != "added":
        points = [(asset, change.column) for asset in breakage.paths]
        listed = {job for _, job in (*failing, *doubts) if job} | proposal.labels
        unseen = [
            each for each in readers.spots.downstream(points) if each.kind == "hidden_edge" or each.job not in listed
        ]
        unseen += readers.of_twins(points)
    named = {asset for asset, _ in (*failing, *doubts) if asset} | {each.fqn for each in unseen if each.fqn}
    owners = {
        asset: each.owners for asset, each in labels_with_jobs(readers.session, readers.spots.index, named).items()
    }
    change.users = [
        Reader(asset, job, how, owners.get(asset or "") or (reading.code.owners if reading.code else []))
        for (asset, job), (reading, how) in reversed(failing.items())
    ]
    change.unknown = [
        Reader(asset, job, spot.detail, owners.get(asset or "", [])) for (asset, job), spot in doubts.items()
    ]
    for spot in unseen:
        asset = None if spot.job and spot.fqn in breakage.paths else spot.fqn
        change.unknown.append(Reader(asset, spot.job, spot.detail, owners.get(asset or "", [])))
    return [*doubts.values(), *unseen]
