"""Finds row counts that are unusual for their history."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from headwater.answers.health.assets import AssetHistory
from headwater.answers.health.values import measurements
from headwater.answers.why import charts
from headwater.answers.why.changes import schema_change
from headwater.answers.why.signals import MOST_OF_A_KIND, AssetVersion, Case, Finding, finding
from headwater.model import times
from headwater.model.events.metrics import TableMetrics
from headwater.model.health.volumes import Count, Outlier, outlier, total_outlier
from headwater.model.lineage import runs as run_rules
from headwater.model.lineage.writes import Write
from headwater.model.results.explanations import Mode
from headwater.model.times import in_words as when

_LATEST_JUDGED = 8
_MOST_JUDGED = 400
_MEASURE_COUNTS_FOR = 30 * times.DAY


class _Streak(NamedTuple):
    """Consecutive unusual values."""

    first: int
    verdict: Outlier
    length: int
    stands: bool
    values: Sequence[Count]
    judge: charts.CountJudge


def _streaks(case: Case, values: Sequence[Count], judge: charts.CountJudge) -> list[_Streak]:
    """Each recent value is judged by the normal ones before it, so that a repeat doesn't make an odd one usual.

    Only a streak that lasts to the end counts, unless the user has said how far to look back.
    """
    recent = sum(value[0] > case.recent for value in values)
    start = len(values) - max(1, min(recent, _LATEST_JUDGED if case.since is None else _MOST_JUDGED))
    normal, found = list(values[:start]), list[_Streak]()
    for index in range(start, len(values)):
        verdict = judge(normal, values[index])
        if verdict is None:
            normal.append(values[index])
        elif found and found[-1].first + found[-1].length == index:
            found[-1] = found[-1]._replace(length=found[-1].length + 1, stands=index == len(values) - 1)
        else:
            found.append(_Streak(index, verdict, 1, index == len(values) - 1, values, judge))
    past = [] if case.since is None else [each for each in found if not each.stands]
    return past[:MOST_OF_A_KIND] + [each for each in found if each.stands]


def _with_streak(found: Finding, streak: _Streak, metric: str) -> Finding:
    odd, job = range(streak.first, streak.first + streak.length), found.signal.job
    chart = partial(charts.of_counts, metric, job, streak.values, odd, streak.verdict.expected, streak.judge)
    found = found._replace(chart=chart)
    if not streak.stands:
        return found.aged("Later ones were normal.")
    if streak.length > 1:
        found.signal.detail += (
            f" The {streak.length - 1:,} after it {'was' if streak.length == 2 else 'were'} unusual too."
        )
    return found


def row_weight(excess: float) -> float:
    return min(0.8, 0.45 + 0.1 * excess)


def unusual_rows(rows: int, verb: str, at: int, expected: int) -> str:
    return f"{rows:,} rows were {verb} at {when(at)}, where about {expected:,} were expected."


def rows_written(case: Case, history: AssetHistory, own: list[Write], explained: set[Write]) -> Iterator[Finding]:
    """`explained` are the loads that were judged as appends."""
    counted = [write for write in own if write.rows is not None and not write.streams and write not in explained]
    if not counted or (counted[-1] is not own[-1] and case.since is None):
        return
    for streak in _streaks(case, [(write.since, write.rows or 0) for write in counted], outlier):
        write, odd = counted[streak.first], streak.verdict
        detail, job = (
            unusual_rows(write.rows or 0, "written", write.since, odd.expected),
            history.shape(write.shape).job_label,
        )
        yield _with_streak(
            finding("row_count", row_weight(odd.excess), detail, job, write.run, write.since), streak, "rows written"
        )


def reported_by_reader(case: Case, source: AssetHistory, reader: list[Write]) -> Iterator[Finding]:
    """Of an asset that no known run writes, its reader's counts and schemas may be all that there is."""
    histories, counts, schemas = case.histories, [], []
    contents, since = histories.stored.contents.__getitem__, case.since or case.made
    for write in reader[-45 - min(_MOST_JUDGED, sum(write.since > since for write in reader)) :]:
        run = histories.run_of(write)
        read = [a.rows for a in run_rules.accesses(run, contents) if a.is_input and a.fqn in source.names]
        if known := [rows for rows in read if rows is not None]:
            counts.append((write, sum(known)))
        mentions = [each for mark in run.marks for each in contents(mark.content).inputs if each.fqn in source.names]
        schemas += [(write, each.schema) for each in mentions if each.schema][-1:]
    job = source.shape(reader[-1].shape).job_label
    if counts and (counts[-1][0] is reader[-1] or case.since is not None):
        for streak in _streaks(case, [(write.since, rows) for write, rows in counts], outlier):
            (write, rows), odd = counts[streak.first], streak.verdict
            detail = unusual_rows(rows, "read", write.began, odd.expected)
            yield _with_streak(
                finding("row_count", row_weight(odd.excess), detail, job, write.run, write.began), streak, "rows read"
            )
    for (earlier, before), (write, after) in pairwise(schemas):
        # A reader may list only the columns that its code uses.
        if before != after and (write is reader[-1] or write.since > case.recent) and earlier.code == write.code:
            changes = schema_change(histories, source.asset, before, after, job, write.run, write.began)
            is_new = write is reader[-1] or case.since is not None
            yield from changes if is_new else (each.aged() for each in changes if each.weight > 0.5)


def measured_rows(case: Case, version: AssetVersion) -> Iterator[Finding]:
    """Like a test, a scan may come after the read, and still tell of the version that was read.

    Counts that come with column metrics are judged with those.
    """
    history = version.history
    written = history.versions[version.number] if version.number >= 0 else None
    for own in measurements(case.histories, history, min(case.histories.at, version.replaced_at - 1)):
        if own[-1][1].columns:
            continue
        is_later = False
        if not written:
            known = sum(time <= max(version.read_at, case.made) for time, _ in own)
            is_later = 0 < known < len(own) and own[known - 1][0] < version.read_at
            yield from _odd_counts(case, version, own[:known])
            own = own[: known + 1] if is_later else []
        found = _odd_counts(case, version, own)
        if is_later:
            remark = "That was measured after the read, so it may have changed before or after it."
            yield from (e.aged(remark) for e in found if e.signal.at == times.to_datetime(own[-1][0]))
        elif written and own[-1][0] < written.began:
            if case.since is not None or (
                own[-1][0] > case.recent and case.modes.of(history, written) is not Mode.REPLACES
            ):
                yield from (each if each.is_old else each.aged("It has been written since.") for each in found)
        else:
            yield from found


def _odd_counts(case: Case, version: AssetVersion, own: list[tuple[int, TableMetrics]]) -> Iterator[Finding]:
    if not own or own[-1][0] < (version.read_at - _MEASURE_COUNTS_FOR if case.since is None else case.since):
        return
    history, job = version.history, own[-1][1].job

    def blamed(time: int) -> tuple[str | None, str | None, int]:
        write = history.versions[number] if (number := history.latest(time)) >= 0 else None
        return (history.shape(write.shape).job_label, write.run, time) if write else (None, None, time)

    by = f"reported by {job}" if job else "counted by a scan"
    counts = [(time, each.rows) for time, each in own if each.rows is not None]
    is_scanned = job is None and not own[-1][1].is_part
    judge = partial(total_outlier, is_scanned=is_scanned)
    for streak in _streaks(case, counts, judge) if counts else ():
        (time, rows), odd = counts[streak.first], streak.verdict
        detail = unusual_rows(rows, by, time, odd.expected)
        yield _with_streak(finding("row_count", row_weight(odd.excess), detail, *blamed(time)), streak, "rows")
