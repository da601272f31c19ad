"""Finds the columns, and the row filters, that a proposal computes differently."""

from collections.abc import Iterable, Iterator

from headwater.answers.check.proposal import Proposal
from headwater.answers.impact.uses.jobs import Report, analyses, current_reports
from headwater.answers.impact.uses.sql import EventSql
from headwater.model.errors import shortened
from headwater.model.keys import name_key
from headwater.model.results.findings import ColumnChange
from headwater.sql.results import StatementKind
from headwater.store.db.database import Session
from headwater.store.graph import jobs, merges, names

_QUOTED = 100
_REMOVING = (StatementKind.TRUNCATE, StatementKind.DELETE, StatementKind.OVERWRITE)
_EDITING = (*_REMOVING, StatementKind.UPDATE, StatementKind.MERGE)

_Logic = dict[tuple[str, str | None], tuple[str | None, set[str]]]
"""By table and by column in lower case, or None for the rows: the column as it is spelled, and what makes it."""


def redefinitions(session: Session, proposal: Proposal, others: list[ColumnChange]) -> Iterator[ColumnChange]:
    """Both versions of the SQL are analysed alike. What is among the `others` is left out."""
    places = {asset: table.where for asset, table in proposal.tables.items() if not table.is_dropped}
    places = {asset: where for asset, where in proposal.abandoned.items() if asset not in places} | places
    members = merges.members(session, places)
    keys = {name_key(name) for asset in places for name in members.get(asset, [asset])}
    writers = current_reports(session, jobs.writers(session, keys))
    replaced = [
        report
        for label, reports in writers.items()
        for report in reports
        if any(proposal.replaces_job(label, asset, is_run=report.is_run) for asset in _targets(session, report))
    ]
    # A dbt model has both a declaration and runs. Its declaration is what the proposal is a version of.
    declared = {asset for report in replaced if not report.is_run for asset in _targets(session, report)}
    replaced = [each for each in replaced if not each.is_run or declared.isdisjoint(_targets(session, each))]
    known = set(names.existing(session, places))
    versions = [list(analyses(session, each if known else [], logic=True)) for each in (replaced, proposal.reports)]
    before, after = (logic_of(session, each) for each in versions)
    uncompiled = {asset for asset, table in proposal.tables.items() if not table.sql}
    before = {key: each for key, each in before.items() if key[0] not in uncompiled}
    made, listed = {asset for asset, _ in before}, {(each.fqn, each.column and each.column.lower()) for each in others}
    # A migration has no earlier version, and changes what other jobs have written.
    edited = {
        read.name(s.target) for read in versions[1] for s in read.analysis.statements if s.target and s.kind in _EDITING
    }
    made.update(asset for asset in known if not edited.isdisjoint(members.get(asset, [asset])))
    details = {(each.fqn, each.detail) for each in others}
    for key in sorted({*before, *after} - listed, key=lambda key: (key[0], key[1] or "")):
        (spelled, old), (column, new) = (each.get(key, (None, set())) for each in (before, after))
        is_new_name = (key[0], f"to {column}") in details
        if key[0] in made and key[0] in places and (key[0], None) not in listed and old != new and not is_new_name:
            yield ColumnChange(key[0], column or spelled, "redefined", in_words(old - new, new - old), places[key[0]])


def _targets(session: Session, report: Report) -> set[str]:
    shown = merges.shown_names(session, report.content.targets)
    return {shown.get(name, name) for name in report.content.targets}


def logic_of(session: Session, reads: Iterable[EventSql]) -> _Logic:
    found: _Logic = {}
    for read in reads:
        for statement in read.analysis.statements:
            if name := statement.target and read.name(statement.target):
                asset = merges.shown_names(session, [name]).get(name, name)
                for column, parts in statement.logic:
                    found.setdefault((asset, column and column.lower()), (column, set()))[1].update(parts)
                if statement.kind in _REMOVING:
                    found.setdefault((asset, None), (None, set()))[1].add(statement.kind.value)
    return found


def in_words(went: set[str], came: set[str]) -> str:
    """The longest part of each says the most."""
    old, new = (shortened(max(sorted(parts), key=len, default=""), _QUOTED) for parts in (went, came))
    return f"from {old} to {new}" if old and new else f"to use {new}" if new else f"without {old}"
