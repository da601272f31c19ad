"""Finds the statements in a query history that changed a table and are no recurring job's."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from headwater.answers.health.assets import AssetHistory
from headwater.answers.health.writers import AssetWriter
from headwater.answers.why.reports import MANUAL_CHANGE_COUNTS_FOR, overwritten_at
from headwater.answers.why.signals import MOST_OF_A_KIND, AssetVersion, Case, Finding, finding
from headwater.model import times
from headwater.model.events.jobs import job_named
from headwater.model.lineage.query_history import change_by
from headwater.model.lineage.runs import Run
from headwater.model.lineage.writes import Write
from headwater.store.graph import jobs

_HOUR = 60 * times.MINUTE
_RUNS_READ = 30
_OCCASIONS_OF_A_JOB, _RUNS_OF_AN_APPLICATION = 3, 10
_PUNCTUAL = 5 * times.MINUTE
_SETS = re.compile(r"(?is)\s*UPDATE\b.*?\bSET\b(?!\s*\()(.*)")
_ASSIGNED = re.compile(r"""(?:^|,)\s*(?:\S+\.)?["`]?(\w+)["`]?\s*=""")


class HandRun(NamedTuple):
    write: Write
    job: str
    verb: str
    user: str | None


def by_hand(case: Case, history: AssetHistory) -> list[HandRun]:
    """Oldest first. A job's statement that someone else runs is by hand too."""
    shapes = {write: history.shape(write.shape) for write in history.versions}
    own = {
        write: verb for write, shape in shapes.items() if not shape.is_declared and (verb := change_by(shape.job_label))
    }
    if not own:
        return []
    histories, runs = case.histories, defaultdict[tuple[int, str | None], list[Run]](list)
    for job in {shapes[write].job for write in own}:
        latest = {
            key
            for at in {histories.at, times.AFTER_ALL}
            for _, key, _ in jobs.recent_starts(histories.session, job, at, _RUNS_READ)
        }
        for run in histories.runs(latest):
            runs[job, run.marks[-1].actor].append(run)
    loading = {shape.job for shape in shapes.values() if shape.sources}
    recurring = {key for key, alike in runs.items() if _recurs(alike, is_load=key[0] in loading)}
    # The DELETE before a load is repeated with it.
    usual_users = {user for _, user in recurring}
    recurring |= {key for key, alike in runs.items() if key[1] in usual_users and len(alike) >= _OCCASIONS_OF_A_JOB}
    users = {
        (key[0], run.run_id): key[1]
        for key, alike in runs.items()
        if key not in recurring
        for run in alike
        if not run.parent
    }
    return [
        HandRun(write, shapes[write].job_label or "", verb, users[key])
        for write, verb in own.items()
        if (key := (shapes[write].job, write.run)) in users
    ]


def is_stray(case: Case, history: AssetHistory, writer: AssetWriter) -> bool:
    """Whether it is a statement that has only failed, and that none of the table's usual users ran."""
    if writer.versions or not history.versions:
        return False
    histories, stored = case.histories, jobs.load(case.histories.session, writer.jobs).values()
    if not all(change_by(job_named(job.namespace, job.name).label) for job in stored):
        return False
    tried = histories.runs([key for job in stored for _, key, _ in job.recent])
    usual = {histories.run_of(each.versions[-1]).marks[-1].actor for each in history.writers if each.versions}
    return None not in usual and usual.isdisjoint(run.marks[-1].actor for run in tried)


def _recurs(runs: list[Run], *, is_load: bool) -> bool:
    """A person may correct a few rows one after another, but not hour after hour, or at the same time each day."""
    starts = sorted(run.started for run in runs)
    apart = starts[:1]
    for start in starts:
        apart += [start] * (start - apart[-1] > _HOUR / 2)
    is_daily = (
        len(apart) == 2
        and apart[1] - apart[0] > _HOUR
        and (apart[1] - apart[0] + _PUNCTUAL) % times.DAY < 2 * _PUNCTUAL
    )
    is_frequent = len(starts) >= (2 if is_load else _RUNS_OF_AN_APPLICATION)
    return len(apart) >= _OCCASIONS_OF_A_JOB or is_frequent or is_daily


def findings(case: Case, version: AssetVersion, latest: list[Write], changes: list[HandRun]) -> Iterator[Finding]:
    """One that a later run has written over is gone. `latest` has each writer's latest write."""
    history, manual = version.history, {each.write for each in changes}
    overwritten = overwritten_at(case, version, [write for write in latest if write not in manual], max)
    has_job = any(write not in manual for write in history.versions)
    read = [each for each in changes if each.write.since <= version.read_at and each.write.rows != 0]
    for write, job, verb, user in read[-3 * MOST_OF_A_KIND :]:
        at = write.since
        if at < max(overwritten, min(version.read_at, case.made) - MANUAL_CHANGE_COUNTS_FOR) and (
            case.since is None or at < case.since
        ):
            continue
        rows = "" if write.rows is None else f"{write.rows:,} row{'s' * (write.rows != 1)}"
        detail = (
            f"{user or 'Someone'} ran {'an' if verb[0] in 'IUO' else 'a'} {verb} that is no recurring job's"
            f" at {times.in_words(at)}. "
            + (f"It changed {rows}." if rows else "The history does not say how many rows it changed.")
        )
        # With no other writer in sight, a load may be a job that the history has shown only once so far.
        is_sure = has_job or not any(history.shape(each.write.shape).sources for each in changes if each.user == user)
        sets = _SETS.match((sql := case.modes.code_of(write).sql) or "")
        columns = _ASSIGNED.findall(sets[1]) if sets else ()
        found = finding("manual_change", 0.95 if is_sure else 0.3, detail, job, write.run, at, *columns).shown_by(
            after=sql
        )
        yield found if at > version.last_read_at and at >= overwritten else found.aged()
