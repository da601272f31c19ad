"""Finds failed, empty or duplicate loads of an append-only table, where the next load doesn't repair them."""

from functools import partial
from typing import NamedTuple

from headwater.answers.health import attempts
from headwater.answers.health.assets import AssetHistory
from headwater.answers.health.attempts import Attempt
from headwater.answers.health.writers import AssetWriter
from headwater.answers.why import charts, delays
from headwater.answers.why.counts import unusual_rows
from headwater.answers.why.signals import MOST_OF_A_KIND, Case, Finding, finding
from headwater.model import times
from headwater.model.health.cadence import AT_ONCE
from headwater.model.health.loads import BadLoad, BatchLoad, LoadHistory, is_uneventful
from headwater.model.lineage.writes import Write
from headwater.model.log.changes import ManualChange
from headwater.model.results.explanations import Mode
from headwater.model.times import in_words as when

_LATER_WRITES_READ = 100
_NOT_MADE_UP = "The job appends to the table, and no later run has made up for this load."


class Audit(NamedTuple):
    findings: list[Finding]
    explained: set[Write]
    """The loads that need no other finding: they have one, or were made up for, or made up for another."""
    is_doubtful: bool = False
    """A load is missing or odd, and it is not known whether later ones have replaced it."""


def audit(case: Case, history: AssetHistory, writer: AssetWriter, read_at: int) -> Audit:
    own = writer.versions[: writer.latest(read_at) + 1]
    loads = _loads(own)
    if len(loads) < 2 or own[-1].streams or (len(loads) > 2 and is_uneventful(loads)):
        return Audit([], set())
    mode = case.modes.of(history, own[-1])
    if mode is Mode.REPLACES and case.since is None:
        return Audit([], set())

    def period(load: BatchLoad) -> object:
        return case.modes.period_of(history, own[load.number])

    # A merge catches up by itself, unless each run is for a day of its own.
    keeps = mode is Mode.APPENDS or (mode is Mode.MERGES and len({period(load) for load in loads[-3:]}) > 1)
    tried = attempts.attempts(case.histories, history, writer, own[0].began, len(writer.versions) + 100)
    failures = sorted(BatchLoad(e.began, None, n, max(mark.code for mark in e.run.marks)) for n, e in enumerate(tried))
    others = [each for each in history.writers if each is not writer and not each.has_cadence(read_at)]
    extra = sorted((w for each in others for w in each.versions if w.since <= read_at), key=lambda write: write.began)
    ledger = LoadHistory(loads, failures, [BatchLoad(w.began, w.rows, n) for n, w in enumerate(extra)], period)
    # Nothing adds up in a table that is replaced, so there `since` lists every missed run.
    missed = [] if keeps or case.since is None else ledger.filled
    holes = [
        hole
        for hole in sorted(ledger.holes + missed, key=lambda hole: hole.time)
        if (case.since is None or hole.time >= case.since)
        and (mode is Mode.APPENDS or hole.kind != "doubled")
        and (keeps or hole.kind in ("failed", "skipped") or case.since is None)
    ]
    if not keeps and case.since is None:
        is_odd = any(hole.kind == "doubled" or hole.time < own[-1].began for hole in ledger.holes)
        return Audit([], set(), mode is Mode.UNKNOWN and is_odd)
    explained = {extra[number] for number in ledger.useful_backfills}
    if keeps:
        explained |= {own[number] for number in ledger.settled}
        explained |= {own[h.number] for h in holes if h.number is not None and h.kind != "failed"}
        if surplus := [hole.time for hole in ledger.holes if hole.kind in ("doubled", "surplus")]:
            explained |= {w for w in extra if w.began > min(surplus) and case.modes.of(history, w) is Mode.MERGES}
        holes = _unrepaired(case, history, holes, read_at, extra)
    found = []
    for hole in holes[:1] + holes[1:][1 - MOST_OF_A_KIND :]:
        each = _finding(case, hole, writer, own, tried)
        if hole is holes[0] and (more := len(holes) - MOST_OF_A_KIND) > 0:
            each.signal.detail += f" Later loads that also look wrong, and are not listed: {more:,}."
        if not keeps:
            each = each.aged("It has been written since.")
        elif hole.time < loads[-1].time:
            each = each.aged(_NOT_MADE_UP * (hole.kind not in ("doubled", "surplus")))
        found.append(each)
    return Audit(found, explained)


def _loads(own: list[Write]) -> list[BatchLoad]:
    """The statements of one run, or of one task under its parent, are one load."""
    loads: list[BatchLoad] = []
    for number, write in enumerate(own):
        before = own[number - 1]
        is_sibling = write.family and write.family == before.family
        if number and (write.run == before.run or is_sibling) and write.began - before.since < AT_ONCE:
            loads[-1] = loads[-1]._replace(rows=None)
        else:
            loads.append(BatchLoad(write.began, write.rows, number, write.code))
    return sorted(loads, key=lambda load: load.time)


def _unrepaired(
    case: Case, history: AssetHistory, holes: list[BadLoad], read_at: int, one_offs: list[Write]
) -> list[BadLoad]:
    """A full refresh repairs all before it, and so may a person. A one-off delete or merge removes duplicates."""
    if not holes:
        return holes
    later = [write for write in history.versions if holes[0].time < write.began and write.since <= read_at]
    modes = [(write, case.modes.of(history, write)) for write in later[-_LATER_WRITES_READ:]]
    repairs = [write.began for write, mode in modes if mode is Mode.REPLACES]
    edits = [note.edit for note in history.manual_changes if isinstance(note.edit, ManualChange)]
    repairs += [at for edit in edits if not edit.column and (at := times.parse(edit.at or "")) <= read_at]
    usual = modes[-1][1] if modes else None
    cleanups = [
        write.began for write, mode in modes if mode is Mode.MERGES and (write in one_offs or mode is not usual)
    ]
    return [
        hole
        for hole in holes
        if all(time <= hole.time for time in repairs + cleanups * (hole.kind in ("doubled", "surplus")))
    ]


def _finding(case: Case, hole: BadLoad, writer: AssetWriter, own: list[Write], tried: list[Attempt]) -> Finding:
    if hole.number is None:
        detail = f"{writer.label} did not run at about {when(hole.time)}, when it was due."
        return finding("missing_load", 0.75, detail, writer.label, None, hole.time)
    if hole.kind == "failed":
        attempt = tried[hole.number]
        if attempt.ended is not None:
            return delays.failure(case, [attempt])
        detail = f"{attempt.run.job_label} started at {when(attempt.began)} and never ended."
        return finding("hung_run", 0.85, detail, attempt.run.job_label, attempt.run.run_id, attempt.began)
    write = own[hole.number]
    job = case.histories.facts.shape(write.shape).job_label
    if hole.kind == "doubled":
        rows = f"{write.rows:,} rows" if write.rows else "its rows"
        detail = f"{job} ran an extra time at {when(write.began)}. It appends, so {rows} may be in the table twice."
        return finding("doubled_load", 0.8, detail, job, write.run, write.since)
    detail = unusual_rows(write.rows or 0, "added", write.since, hole.expected or 0)
    found = finding("row_count", 0.8 if write.rows == 0 else 0.75, detail, job, write.run, write.since)
    counted = [each for each in own if each.rows is not None or each is write]
    counts, place = [(each.since, each.rows or 0) for each in counted], counted.index(write)
    chart = partial(charts.of_counts, "rows added", job, counts, range(place, place + 1), hole.expected or 0)
    return found._replace(chart=chart)
