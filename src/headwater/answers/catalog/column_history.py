"""The history of a column's metrics, with their usual ranges, for `show`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from headwater.answers.health.values import ValueSeries, odd_among
from headwater.model import times
from headwater.model.results.descriptions import MetricHistory, MetricPoint, ValueReport
from headwater.model.values import series
from headwater.model.values.batches import Figures, MeasuredBatch, categories
from headwater.model.values.readings import Reading
from headwater.model.values.series import Basis

_POINTS_SHOWN = 35
_AS_MEASURED = {
    "rows": "rows",
    "nullCount": "null_count",
    "distinctCount": "distinct",
    "sum": "sum",
    "stddev": "spread",
    "median": "median",
    "newest": "newest",
}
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
        for basis, batch, readings in (
            *_of_table(_only(each.loads if len(each.loads) > 1 else each.measured, column)),
            *_of_days(_only(each.days, column)),
        ):
            ranges = {reading.statistic: reading for reading in readings}
            for metric, value in _statistics(next(iter(batch.columns.values()), {}), basis):
                point = MetricPoint(times.to_datetime(batch.time), value)
                # The range of an id's mean, say, is not enforced.
                if (reading := ranges.get(metric)) and (reading.excess >= 1 or reading.low <= value <= reading.high):
                    point.low, point.high, point.odd = reading.low, reading.high, reading.excess >= 1
                points[basis, metric].append(point)
        found += [MetricHistory(metric, basis, each.job, values) for (basis, metric), values in points.items()]
    return found


def _only(batches: Iterable[MeasuredBatch], column: str) -> list[MeasuredBatch]:
    """Other columns stay in, unjudged, since they tell whether the table grows."""
    return [
        batch._replace(columns={name: batch.columns[name]} | batch.columns)
        for batch in batches
        for name in [name for name in batch.columns if name.lower() == column.lower()][:1]
    ]


def _of_table(batches: list[MeasuredBatch]) -> Iterator[_Judged]:
    for number in range(max(0, len(batches) - _POINTS_SHOWN), len(batches)):
        batch, by_basis = batches[number], dict[Basis, _Judged]()
        by_basis["table"] = "table", batch, []
        readings = series.TableHistory(batches[:number]).readings(batch, next(iter(batch.columns))) if number else ()
        for basis, judged, reading in readings:
            by_basis.setdefault(basis, (basis, judged, []))[2].append(reading)
        yield from by_basis.values()


def _of_days(days: list[MeasuredBatch]) -> Iterator[_Judged]:
    for number, day in enumerate(days):
        yield "day", day, list(series.day_readings(days[:number], day, next(iter(day.columns))))


def _statistics(figures: Figures, basis: Basis) -> Iterator[tuple[str, float]]:
    """A minimum or a maximum is a cell, so it is not shown."""
    for name, metric in _AS_MEASURED.items():
        if name in figures and (basis, name) != ("new rows", "stddev"):
            yield metric, figures[name]
    if figures.get("rows", 0) > 0 and "nullCount" in figures:
        yield "nulls", figures["nullCount"] / figures["rows"]
    if (values := figures.get("values", 0)) > 0:
        yield from ((metric, figures[name] / values) for name, metric in _PER_VALUE.items() if name in figures)
        yield from ((name, figures[name] / values) for name in categories(figures))
