"""The row counts and column statistics that profiles, scans and producers report, which are kept with their history."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from statistics import median
from typing import Any, NamedTuple

from msgspec import Struct

from headwater.model import limits, times
from headwater.model.events import facets
from headwater.model.events.contents import Value
from headwater.model.health.volumes import FEWEST_COUNTS, outlier

COUNTS = ("nullCount", "distinctCount")
"""All that is known of a sensitive column, or of one with few values."""
FEWEST_VALUES = 10
CATEGORY = "#"
"""Followed by a category's hash, it names the count of that category's rows."""

_NUMBERS = (*COUNTS, "count", "sum", "min", "max", "mean", "stddev", "zeroCount", "negativeCount")
_OF_TEXT = ("blankCount", "meanLength", "lengthStddev")
_MOST_CATEGORIES = 50
_LARGEST = 1e120
_HASH = re.compile("[0-9a-f]{12}")
_EPOCH = date(1970, 1, 1)
_FAR = 10
_SCALE = 1_000_000

ColumnMetrics = tuple[tuple[str, str, float], ...]
"""Each is a column, a metric's name and its value. "newest" is in days since 1970."""


class TableMetrics(Value, frozen=True):
    rows: int | None
    is_estimate: bool
    is_part: bool
    """Only one file or partition was measured."""
    columns: ColumnMetrics
    job: str | None = None
    """None for a profile, a scan, or any other dataset event."""
    hash_id: str | None = None
    """Categories can be compared only if this is the same."""


class ProfilePlan(Struct):
    """What a profile needs of the hub. `assets` and `sensitive` are by the FQNs that were asked about."""

    assets: dict[str, str] = {}
    sensitive: dict[str, list[str]] = {}


def column_metrics(columns: object) -> ColumnMetrics:
    """Only numbers: some producers give a date or a text as `min` and `max`."""
    return tuple(
        (column, name, float(value))
        for column, values in (sorted(columns.items()) if isinstance(columns, dict) else ())
        if isinstance(values, dict)
        for name, value in _named(values)
        if type(value) in (int, float) and abs(value) <= _LARGEST
    )


def _named(values: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    yield from ((name, values.get(name)) for name in (*_NUMBERS, *_OF_TEXT))
    yield "newest", _day(values.get("newest"))
    if isinstance(quantiles := values.get("quantiles"), dict):
        yield "median", quantiles.get("0.5", quantiles.get("0.50"))
    if isinstance(categories := values.get("categories"), dict):
        hashed = [(CATEGORY + name, count) for name, count in sorted(categories.items()) if _HASH.fullmatch(name)]
        yield from hashed[:_MOST_CATEGORIES]


def hash_id_in(facet: facets.QualityMetrics) -> str | None:
    return facet.hash_id if isinstance(facet.hash_id, str) else None


def daily_metrics(facet: facets.QualityMetrics, *, is_estimate: bool) -> list[tuple[int, TableMetrics]]:
    """Those of each past day's own rows, with the day's start."""
    found = {}
    for each in facet.days[-limits.PROFILE_DAYS :] if isinstance(facet.days, list) else ():
        if isinstance(each, dict) and (day := _day(each.get("day"))) is not None:
            rows, columns = each.get("rowCount"), column_metrics(each.get("columnMetrics"))
            if type(rows) is int and 0 <= rows < 2**63:
                found[day * times.DAY] = TableMetrics(rows, is_estimate, True, columns, None, hash_id_in(facet))
    return sorted(found.items())


def _day(text: object) -> int | None:
    with suppress(ValueError):
        return (date.fromisoformat(text) - _EPOCH).days if isinstance(text, str) else None
    return None


class Sample(NamedTuple):
    time: int
    value: float
    rows: int | None


def usual_if_odd(metric: str, history: list[Sample], latest: Sample) -> float | None:
    """The metric's usual value, if the latest is far from it. A change in line with the row count is normal."""
    if len(history) < FEWEST_COUNTS:
        return None
    if metric == "nullCount":
        is_odd = _has_more_nulls(history, latest)
    elif metric == "distinctCount":
        counts = [(each.time, max(0, int(each.value))) for each in (*history, latest)]
        is_odd = bool(outlier(counts[:-1], counts[-1]))
    elif metric == "sum":
        is_odd = _is_odd_sum(history, latest)
    else:
        is_odd = _is_far([each.value for each in history], latest.value) or (
            metric == "min" and latest.value < 0 <= min(each.value for each in history)
        )
    if is_odd and metric in ("sum", "distinctCount") and _follows_rows(history, latest):
        return None
    return median(each.value for each in history[-7:]) if is_odd else None


def _has_more_nulls(history: list[Sample], latest: Sample) -> bool:
    most = max(each.value * (latest.rows / each.rows if latest.rows and each.rows else 1) for each in history)
    if latest.rows and latest.value - most > max(0.2 * latest.rows, 2):
        return True
    return latest.value > 2 * most + max(10, 0.005 * (latest.rows or 0))


def _is_odd_sum(history: list[Sample], latest: Sample) -> bool:
    values = [each.value for each in history]
    if min(values) <= 0 <= max(values):  # it swings about zero, so only its size can tell
        return abs(latest.value) > _FAR * max(map(abs, values))
    usual = median(values)
    counts = [
        (each.time, round(min(each.value / usual, 1e12) * _SCALE))
        for each in (*history, latest)
        if each.value / usual >= 0
    ]
    return latest.value / usual < 0 or bool(outlier(counts[:-1], counts[-1]))


def _is_far(values: list[float], value: float) -> bool:
    """Minimums and maximums are noisy, so only a first change of magnitude counts."""
    least, most = min(map(abs, values)), max(map(abs, values))
    return 0 < most <= 3 * least and not least / _FAR <= abs(value) <= _FAR * most


def _follows_rows(history: list[Sample], latest: Sample) -> bool:
    shares = [each.value / each.rows for each in history if each.rows]
    if latest.rows == 0:
        return True
    return bool(latest.rows and shares and math.isclose(latest.value / latest.rows, median(shares), rel_tol=0.15))
