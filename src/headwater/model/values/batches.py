"""The metrics of a set of rows, in a form that can be subtracted to give those of the rows that were added."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from headwater.model.events.contents import EVERY_COLUMN
from headwater.model.events.metrics import CATEGORY, COUNTS, FEWEST_VALUES, TableMetrics

Figures = dict[str, float]
"""A column's metrics, with "rows", "values", "duplicates", and the totals "squares", "length" and "length_squares".

"listed" is there if its categories account for all of its values.
"""

TALLIES = ("nullCount", "zeroCount", "negativeCount", "blankCount")
_ADDITIVE = frozenset([*TALLIES, "rows", "values", "duplicates", "sum", "squares", "length", "length_squares"])
_MOMENTS = (("sum", "squares", "stddev"), ("length", "length_squares", "lengthStddev"))
_MEANS = dict(zip(("mean", "meanLength"), _MOMENTS, strict=True))
_IDENTIFIER = re.compile(r"(?i:(^|[_ ])(id|key|pk|sk|uuid|guid|no|number))$|[a-z](Id|ID|Key)$|^(?i:[a-z]_[a-z]+key)$")
_CALENDAR = re.compile(r"(?i)(^|[_ ])(year|quarter|month|week|weekday|dow|day|date|night|ts|at|period|batch|version)$")


class MeasuredBatch(NamedTuple):
    """A whole table, the rows that were added to it between two measurements, or one day's rows."""

    time: int
    rows: int | None
    columns: dict[str, Figures]
    is_estimate: bool = False
    elapsed: float = 1.0
    """For a day that had not ended, how much of it had passed."""


def is_identifier(column: str) -> bool:
    return bool(_IDENTIFIER.search(column))


@lru_cache(maxsize=4_096)
def is_label(column: str) -> bool:
    """Ids and parts of dates move on by themselves, so their size says little."""
    return is_identifier(column) or bool(_CALENDAR.search(column))


def batches_of(measured: Sequence[tuple[int, TableMetrics]], sensitive: Collection[str] = ()) -> list[MeasuredBatch]:
    """Of sensitive columns and of few values only the counts are kept, whoever measured them."""
    found = []
    for time, each in measured:
        columns: dict[str, Figures] = defaultdict(dict)
        has_same_hashes = each.hash_id == measured[-1][1].hash_id
        for column, name, value in each.columns:
            if has_same_hashes or not name.startswith(CATEGORY):
                columns[column][name] = value
        for column, figures in columns.items():
            is_sensitive = EVERY_COLUMN in sensitive or column.lower() in sensitive
            columns[column] = _completed(figures, each.rows, counts_only=is_sensitive)
        found.append(MeasuredBatch(time, each.rows, dict(columns), each.is_estimate))
    return found


def _completed(figures: Figures, rows: float | None, *, counts_only: bool) -> Figures:
    nulls = figures.get("nullCount", 0)
    if rows is None and "count" in figures:
        rows = figures["count"] + nulls
    if counts_only or (rows is not None and rows - nulls < FEWEST_VALUES):
        figures = {name: figures[name] for name in COUNTS if name in figures}
    if rows is None:
        return figures
    figures["rows"], figures["values"] = rows, (values := max(0, rows - nulls))
    if "distinctCount" in figures:
        figures["duplicates"] = max(0, values - figures["distinctCount"])
    for mean, (total, squares, spread) in _MEANS.items():
        if mean in figures:
            figures.setdefault(total, figures[mean] * values)
        if total in figures and spread in figures and values:
            figures[squares] = values * (figures[spread] ** 2 + (figures[total] / values) ** 2)
    if CATEGORY in "".join(figures) and sum(figures[name] for name in categories(figures)) >= 0.999 * values > 0:
        figures["listed"] = 1
    return figures


def categories(figures: Figures) -> list[str]:
    return [name for name in figures if name.startswith(CATEGORY)]


def amount(figures: Figures, name: str) -> float | None:
    """A category that a complete list lacks has no rows."""
    return figures.get(name, 0 if "listed" in figures and name.startswith(CATEGORY) else None)


def variance(figures: Figures, total: str, squares: str) -> float | None:
    if squares not in figures or figures["values"] <= 0:
        return None
    return figures[squares] / figures["values"] - (figures[total] / figures["values"]) ** 2


def added(later: MeasuredBatch, earlier: MeasuredBatch) -> MeasuredBatch:
    """The spreads are those of the earlier table, since a few new rows say little of theirs."""
    columns: dict[str, Figures] = {}
    for column in later.columns.keys() & earlier.columns.keys():
        new, old = later.columns[column], earlier.columns[column]
        own: Figures = {name: old[name] for name in ("stddev", "lengthStddev") if name in old}
        for name in _ADDITIVE.union(categories(new), categories(old)):
            if (after := amount(new, name)) is not None and (before := amount(old, name)) is not None:
                own[name] = after - before
        if "listed" in new and "listed" in old:
            own["listed"] = 1
        columns[column] = own
    in_order = {column: columns[column] for column in later.columns if column in columns}
    return MeasuredBatch(later.time, (later.rows or 0) - (earlier.rows or 0), in_order)


def could_be_new(figures: Figures) -> bool:
    """Whether adding rows can account for this difference between two tables. If not, older rows were changed."""
    if not all(0 <= figures.get(name, 0) <= figures.get("rows", 0) for name in (*TALLIES, *categories(figures))):
        return False
    for total, squares, spread in _MOMENTS:
        if (own := variance(figures, total, squares)) is not None:
            slack = 0.05 * figures[spread] ** 2 + 1e-6 * (figures[total] / figures["values"]) ** 2
            if own < -slack:
                return False
    return True


def growing_columns(history: Sequence[MeasuredBatch]) -> set[str] | None:
    """For a table that keeps its rows and gains more, the columns in which old rows seldom change. Otherwise None."""
    if len(history) < 3 or any(each.rows is None or each.is_estimate for each in history):
        return None
    gains = [(later.rows or 0) - (earlier.rows or 0) for earlier, later in pairwise(history)]
    mishaps = len(gains) // 6
    if sum(gain < 0 for gain in gains) > mishaps or 2 * sum(gain > 0 for gain in gains) <= len(gains):
        return None
    rising = [added(b, a) for gain, (a, b) in zip(gains, pairwise(history), strict=True) if gain > 0]
    latest = history[-1].columns
    kept = {name for name in latest if sum(not could_be_new(s.columns.get(name, {})) for s in rising) <= mishaps}
    # A table that is made afresh may grow too, but then the differences are mostly noise.
    telling = [
        name
        for name, figures in latest.items()
        if not is_label(name) and (figures.get("stddev") or len(categories(figures)) > 1)
    ]
    is_sure = len(gains) * len(telling) >= 4 or len(gains) >= 5
    return kept if is_sure and 2 * len(kept.intersection(telling)) > len(telling) - (len(telling) != 1) else None


class MetricChange(NamedTuple):
    column: str | None
    metric: str
    before: float
    after: float


def changes(earlier: MeasuredBatch, later: MeasuredBatch) -> Iterator[MetricChange]:
    """Every sign that two measurements are not of the same data. Columns that only one of them has don't count."""
    if None not in (earlier.rows, later.rows) and earlier.rows != later.rows:
        yield MetricChange(None, "rows", earlier.rows or 0, later.rows or 0)
    for column, new in later.columns.items():
        if (old := earlier.columns.get(column)) and old != new:
            names = (*TALLIES, "sum", *dict.fromkeys(categories(old) + categories(new)), "distinctCount", "length")
            for name in (*names, "newest", "min", "max"):
                before, after = amount(old, name), amount(new, name)
                # Where values cancel out, the order of adding them leaves more than the last digits in doubt.
                slack = 1e-12 * math.sqrt(old.get("squares", 0) * old.get("values", 0)) * (name == "sum")
                if before is not None and after is not None and not math.isclose(before, after, abs_tol=slack):
                    yield MetricChange(column, name, before, after)


def is_same(earlier: MeasuredBatch, later: MeasuredBatch) -> bool:
    return next(changes(earlier, later), None) is None
