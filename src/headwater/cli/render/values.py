"""Lays out what `show` knows of the values of an asset or a column."""

from collections.abc import Iterator
from datetime import datetime

from headwater.cli.terminal import aligned, first
from headwater.model.results.descriptions import MetricHistory, ValueReport
from headwater.model.times import in_words
from headwater.model.values.evidence import as_date, number

_ROWS_SHOWN = 14
_TITLES = {
    "null_count": "nulls",
    **{name: name for name in ("rows", "distinct", "sum", "mean", "spread", "length", "newest")},
}


def facts(report: ValueReport | None) -> Iterator[tuple[str, list[str]]]:
    if not report:
        return
    verdict = "too few measurements to judge" if report.odd is None else "odd" if report.odd else "as usual"
    yield (
        "values",
        [f"{verdict}, at {in_words(report.measured_at)}", *first([each.detail for each in report.odd or ()])],
    )
    for basis, job in dict.fromkeys((each.basis, each.job) for each in report.history if each.basis != "new rows"):
        own = {each.metric: each for each in report.history if (each.basis, each.job) == (basis, job)}
        lines = _table([own[name] for name in sorted(own.keys() & _TITLES, key=list(own).index)])
        yield "by day" if basis == "day" else "history", [*[f"reported by {job}"] * bool(job), *lines]


def _table(metrics: list[MetricHistory]) -> list[str]:
    """Newest first. An odd value has a ! after it."""
    cells: dict[datetime, dict[str, str]] = {}
    for each in metrics:
        for point in each.points:
            text = str(as_date(point.value)) if each.metric == "newest" else number(point.value)
            cells.setdefault(point.at, {})[each.metric] = text + "!" * point.odd
    is_daily = any(each.basis == "day" for each in metrics)
    rows = [
        (in_words(at)[: 10 if is_daily else None], *(cells[at].get(each.metric, "") for each in metrics))
        for at in sorted(cells, reverse=True)
    ]
    return first(aligned([("", *(_TITLES[each.metric] for each in metrics)), *rows]), _ROWS_SHOWN + 1)
