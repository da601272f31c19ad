"""The history of a column's metrics, with their usual ranges, for `show` and `why`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from headwater.answers.health.values import ValueSeries, odd_among
from headwater.model import times
from headwater.model.results.descriptions import MetricHistory, MetricPoint, ValueReport
from headwater.model.values import series
from headwater.model.values.batches import Figures, MeasuredBatch, added, amount, categories
from headwater.model.values.readings import Reading
from headwater.model.values.series import Basis

POINTS_SHOWN = 35
_AS_MEASURED = {
    "rows": "rows",
    "nullCount": "null_count",
    "distinctCount": "distinct",
    "sum": "sum",
    "stddev": "spread",
    "median": "median",
    "newest": "newest",
    "min": "min",
    "max": "max",
}
_CELLS = ("min", "max")
"""Only a producer reports these. Each is a cell of the table, so it is shown only as the evidence of an odd value."""
_PER_VALUE = {
    "sum": "mean",
    "length": "length",
    "zeroCount": "zeros",
    "negativeCount": "negatives",
    "blankCount": "blanks",
}

_Judged = tuple[Basis, MeasuredBatch, list[Reading]]


def value_report(own: Sequence[ValueSeries], column: str | None) -> ValueReport | None:
    history = _history(own, column) if column else []
    if not own or (column and not history):
        return None
    odd = odd_among(own)
    if odd and column:
        odd = [each for each in odd if (each.column or column).lower() == column.lower()]
    return ValueReport(times.to_datetime(own[-1].measured[-1].time), len(own[-1].measured), odd, history)


def _history(own: Sequence[ValueSeries], column: str) -> list[MetricHistory]:
    found = []
    for each in own:
        points: dict[tuple[Basis, str], list[MetricPoint]] = defaultdict(list)
        batches = _with(each.loads if len(each.loads) > 1 else each.measured, column)
        for basis, batch, readings in (
            *_of_table(batches, column, max(0, len(batches) - POINTS_SHOWN)),
            *_of_days(_with(each.days, column), column),
        ):
            ranges = {reading.statistic: reading for reading in readings}
            for metric, value in _statistics(_figures(batch, column), basis):
                points[basis, metric].append(_point(batch, value, ranges.get(metric)))
        found += [MetricHistory(metric, basis, each.job, values) for (basis, metric), values in points.items()]
    return [each for each in found if each.metric not in _CELLS or each.points[-1].odd]


def history_of_metric(own: ValueSeries, column: str | None, basis: Basis, metric: str, first: int) -> list[MetricPoint]:
    """From the `first` load on. With no column it is the count of rows."""
    judged = list(_of_days(own.days, column) if basis == "day" else _of_table(own.loads, column, first))
    batches = {batch.time: (batch, readings) for kind, batch, readings in judged if kind == basis}
    if basis == "new rows":  # the first few loads are too few to be judged
        steps = (added(b, a) for a, b in pairwise(own.loads[first:]) if a.rows is not None and b.rows is not None)
        batches = {step.time: (step, list[Reading]()) for step in steps} | batches
    points = []
    for _, (batch, readings) in sorted(batches.items()):
        figures, reading = _figures(batch, column), next((each for each in readings if each.statistic == metric), None)
        known = {"rows": batch.rows, "duplicates": figures.get("duplicates"), **dict(_statistics(figures, basis))}
        unlisted = 0 if amount(figures, metric) == 0 else None
        if (value := reading.value if reading else known.get(metric, unlisted)) is not None:
            points.append(_point(batch, value, reading))
    return points


def _point(batch: MeasuredBatch, value: float, reading: Reading | None) -> MetricPoint:
    point = MetricPoint(times.to_datetime(batch.time), value)
    # The range of an id's mean, say, is not enforced.
    if reading and (reading.excess >= 1 or reading.low <= value <= reading.high):
        point.low, point.high, point.odd = reading.low, reading.high, reading.excess >= 1
    return point


def _name_in(batch: MeasuredBatch, column: str | None) -> str:
    """As that measurement spells it, or empty."""
    return next((name for name in batch.columns if column and name.lower() == column.lower()), "")


def _figures(batch: MeasuredBatch, column: str | None) -> Figures:
    return batch.columns.get(_name_in(batch, column), {})


def _with(batches: Iterable[MeasuredBatch], column: str) -> list[MeasuredBatch]:
    return [batch for batch in batches if _name_in(batch, column)]


def _of_table(batches: list[MeasuredBatch], column: str | None, first: int) -> Iterator[_Judged]:
    for number in range(first, len(batches)):
        batch, by_basis = batches[number], dict[Basis, _Judged]()
        by_basis["table"] = "table", batch, []
        readings = series.TableHistory(batches[:number]).readings(batch, _name_in(batch, column)) if number else ()
        for basis, judged, reading in readings:
            by_basis.setdefault(basis, (basis, judged, []))[2].append(reading)
        yield from by_basis.values()


def _of_days(days: list[MeasuredBatch], column: str | None) -> Iterator[_Judged]:
    for number, day in enumerate(days):
        yield "day", day, list(series.day_readings(days[:number], day, _name_in(day, column)))


def _statistics(figures: Figures, basis: Basis) -> Iterator[tuple[str, float]]:
    for name, metric in _AS_MEASURED.items():
        if name in figures and (basis, name) != ("new rows", "stddev"):
            yield metric, figures[name]
    if figures.get("rows", 0) > 0 and "nullCount" in figures:
        yield "nulls", figures["nullCount"] / figures["rows"]
    if (values := figures.get("values", 0)) > 0:
        yield from ((metric, figures[name] / values) for name, metric in _PER_VALUE.items() if name in figures)
        yield from ((name, figures[name] / values) for name in categories(figures))
