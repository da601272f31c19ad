"""The histories behind findings, with the points in question marked. They are worked out only on request."""

from collections.abc import Callable, Sequence

from headwater.answers.catalog.column_history import POINTS_SHOWN, history_of_metric
from headwater.answers.health.values import ValueSeries
from headwater.model import times
from headwater.model.events.metrics import CATEGORY
from headwater.model.health.volumes import Count, Outlier, outlier, usual_rows
from headwater.model.results.descriptions import MetricHistory, MetricPoint
from headwater.model.values.batches import MetricChange
from headwater.model.values.relations import ValueMismatch, total_in
from headwater.model.values.series import Oddity

CountJudge = Callable[[list[Count], Count], Outlier | None]

_LEAD = 7
"""How many points come before the first odd one, however long ago that was."""
_TOTALS = {
    "nullCount": "null_count",
    "distinctCount": "distinct",
    "zeroCount": "count of zeros",
    "negativeCount": "count of negatives",
    "blankCount": "count of blanks",
    "length": "characters",
    "stddev": "spread",
}


def _first_shown(count: int, first_odd: int) -> int:
    return max(0, min(count - POINTS_SHOWN, first_odd - _LEAD))


def of_counts(
    metric: str, job: str | None, counts: Sequence[Count], odd: range, expected: int, judge: CountJudge = outlier
) -> MetricHistory:
    """`odd` has the places of the counts that were found wrong, the first of which should have been `expected`."""
    first, points = _first_shown(len(counts), odd.start), []
    normal = list(counts[:first])
    for index, count in enumerate(counts[first:], first):
        time, rows = count
        point = MetricPoint(times.to_datetime(time), rows, odd=index in odd or judge(normal, count) is not None)
        if (usual := usual_rows(normal, count)) and (usual[0] <= rows <= usual[1]) != point.odd:
            point.low, point.high = usual
        elif index == odd.start:  # a stricter rule found it
            point.low = point.high = expected
        normal += [count] * (index not in odd)
        points.append(point)
    return MetricHistory(metric, "table", job, points)


def of_oddity(own: ValueSeries, oddity: Oddity) -> MetricHistory:
    reading, at = oddity.reading, times.to_datetime(oddity.began)
    first = _first_shown(len(own.loads), sum(each.time < oddity.began for each in own.loads))
    points = history_of_metric(own, reading.column, oddity.basis, reading.statistic, first)
    found = MetricPoint(at, reading.value, reading.low, reading.high, odd=True)
    points = sorted([found, *(each for each in points if each.at != at)], key=lambda each: each.at)
    return MetricHistory(reading.statistic, oddity.basis, own.job, points)


def of_mismatch(own: ValueSeries, mismatch: ValueMismatch, *, by_day: bool) -> MetricHistory:
    """What the input would give stands for the usual range."""
    points = [
        MetricPoint(times.to_datetime(time), value, expected, expected, odd=time >= mismatch.began)
        for time, value, expected in mismatch.track
    ]
    return MetricHistory(
        _metric(mismatch.own[1]),
        "day" if by_day else "new rows" if mismatch.is_of_new_rows else "table",
        own.job,
        points,
    )


def of_change(own: ValueSeries, change: MetricChange, at: int) -> MetricHistory:
    """It has no usual range, since any change was odd."""
    first = _first_shown(len(own.measured), sum(each.time < at for each in own.measured))
    points = [
        MetricPoint(times.to_datetime(each.time), value, odd=each.time == at)
        for each in own.measured[first:]
        if (value := total_in(each, (change.column, change.metric))) is not None
    ]
    return MetricHistory(_metric(change.metric), "table", own.job, points)


def _metric(total: str) -> str:
    return f"count of {total}" if total.startswith(CATEGORY) else _TOTALS.get(total, total)
