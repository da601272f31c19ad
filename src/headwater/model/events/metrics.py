"""The row counts and column statistics that profiles, scans and producers report, which are kept with their history."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import Any

from msgspec import Struct

from headwater.model import limits, times
from headwater.model.events import facets
from headwater.model.events.contents import Value

COUNTS = ("nullCount", "distinctCount")
"""All that is known of a sensitive column, or of one with few values."""
FEWEST_VALUES = 10
CATEGORY = "#"
"""Followed by a category's hash, it names the count of that category's rows."""

_NUMBERS = (*COUNTS, "count", "sum", "min", "max", "mean", "stddev", "zeroCount", "negativeCount")
_OF_TEXT = ("blankCount", "meanLength", "lengthStddev")
_SIGNED = ("sum", "min", "max", "mean", "median", "newest")
_MOST_CATEGORIES = 50
_LARGEST = 1e120
_HASH = re.compile("[0-9a-f]{12}")
_EPOCH = date(1970, 1, 1)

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
    occasion: int | None = None
    """The reports that share this key are one measurement."""
    stage: int = 0
    """Its event's type, which orders those with the same time."""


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
        if type(value) in (int, float) and -_LARGEST * (name in _SIGNED) <= value <= _LARGEST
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
