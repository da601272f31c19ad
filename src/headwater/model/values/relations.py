"""Finds where a table has stopped keeping step with an input: in its rows, or in a total that it used to carry over.

A ratio to the input is far steadier than either count, so it shows faults that the daily noise would hide.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from statistics import fmean, median
from typing import NamedTuple

from headwater.model.values.batches import TALLIES, MeasuredBatch, added, amount, categories, growing_columns, is_label
from headwater.model.values.ranges import FEWEST_POINTS, usual_gap, usual_range
from headwater.model.values.readings import CHANCE
from headwater.model.values.series import first_judged

Quantity = tuple[str | None, str]
"""A column and one of its totals, or None and "rows"."""

ROWS: Quantity = (None, "rows")

_EXACT = 1e-4
_LEAST_IF_EXACT, _LEAST_OF_ROWS, _LEAST_OF_TOTAL = 0.004, 0.04, 0.08
_FEW_ROWS, _FEW_NEW_ROWS, _FEWEST_INEXACT = 8, 2, 5


class ValueMismatch(NamedTuple):
    own: Quantity
    of_input: Quantity
    value: float
    expected: float
    began: int
    is_of_new_rows: bool
    track: Sequence[tuple[int, float, float]] = ()
    """Each measurement's time and value, and what the input would give."""


def aligned(
    own: Sequence[MeasuredBatch], of_input: Sequence[MeasuredBatch]
) -> list[tuple[MeasuredBatch, MeasuredBatch]]:
    """Pairs the measurements that were made at about the same time. It is empty if the latest has no partner."""
    if not own or not of_input:
        return []
    gap = usual_gap([each.time for each in own]) or 1
    # One profile may take as long as the pause before the next, so a steady lag is allowed for.
    lags = [a.time - b.time for a, b in zip(reversed(own), reversed(of_input), strict=False)]
    if len(own) == len(of_input) and all(abs(lag) < 0.9 * gap for lag in lags):
        return list(zip(own, of_input, strict=True))
    pairs = [(each, min(of_input, key=lambda other: abs(other.time - each.time))) for each in own]
    pairs = [(each, other) for each, other in pairs if abs(other.time - each.time) < gap / 2]
    return pairs if pairs and pairs[-1][0] is own[-1] else []


def mismatches(
    pairs: Sequence[tuple[MeasuredBatch, MeasuredBatch]], columns: Sequence[tuple[str, str]], *, by_day: bool = False
) -> list[ValueMismatch]:
    """`columns` pairs each column with those of the input that it is made from."""
    if len(pairs) <= FEWEST_POINTS or any(each.is_estimate for pair in pairs[-2:] for each in pair):
        return []
    own, of_input = zip(*pairs[-30:], strict=True)
    judged = len(own) - first_judged(own, None)
    views = [(own, of_input)] if by_day else list(product(_views(own, judged), _views(of_input, judged)))
    found = []
    is_copy = all(mine.rows == theirs.rows for mine, theirs in pairs[-30:])
    for quantities in [(ROWS, ROWS), *_quantities(own[-1], own[-judged - 1], of_input[-judged - 1], columns)]:
        tracks = [_Track(mine, theirs, quantities, judged, mine[-1] is not own[-1]) for mine, theirs in views]
        steady = [each for each in tracks if each.is_steady]
        steady.sort(key=lambda each: (not each.is_new, each.wobble))  # the new rows show more than the whole
        best = [each for each in steady if each.is_exact] or steady[:1]
        if mismatch := next(filter(None, (each.mismatch(is_copy=is_copy) for each in best)), None):
            if quantities[0] == ROWS:
                return [mismatch]
            found.append(mismatch)
    return found


def _views(batches: Sequence[MeasuredBatch], judged: int) -> Iterator[Sequence[MeasuredBatch]]:
    yield batches
    if growing_columns(batches[:-judged]) is not None:
        yield [added(later, earlier) for earlier, later in pairwise(batches)]


def _quantities(
    latest: MeasuredBatch, own: MeasuredBatch, of_input: MeasuredBatch, columns: Sequence[tuple[str, str]]
) -> Iterator[tuple[Quantity, Quantity]]:
    """Those that may keep step. `own` and `of_input` are from before the measurements that are judged."""
    for column, source in columns:
        if column in latest.columns and source in of_input.columns:
            listed = dict.fromkeys(categories(own.columns.get(column, {})) + categories(latest.columns[column]))
            totals = ("length",) if is_label(column) else ("sum", "length")
            yield from (((column, name), (source, name)) for name in (*TALLIES, *totals, *listed))
    counts = {
        figures[name]: (source, name)
        for source, figures in of_input.columns.items()
        for name in (*TALLIES, *categories(figures))
        if figures.get(name)
    }
    for column, figures in own.columns.items():  # it may count the input's rows, or some of them
        if figures.get("sum", 0.5) % 1 == 0 and not is_label(column):
            yield (column, "sum"), counts.get(figures["sum"], ROWS)


def total_in(batch: MeasuredBatch, quantity: Quantity) -> float | None:
    column, name = quantity
    return batch.rows if column is None else amount(batch.columns.get(column, {}), name)


class _Track:
    """The ratio of two quantities over time. The last `judged` are not yet known to be usual."""

    def __init__(
        self,
        own: Sequence[MeasuredBatch],
        of_input: Sequence[MeasuredBatch],
        quantities: tuple[Quantity, Quantity],
        judged: int,
        is_new: bool,
    ) -> None:
        self._quantities, self.is_new, self._judged = quantities, is_new, judged
        both = list(zip(reversed(own), reversed(of_input), strict=False))[::-1]
        self._points = [(a.time, total_in(a, quantities[0]), total_in(b, quantities[1]), b) for a, b in both]
        usable = [(t, a, b) for t, a, b, _ in self._points[:-judged] if a and b and a / b > 0]
        self._ratios = [(time, math.log(a / b)) for time, a, b in usable]
        self.is_steady = self.is_exact = False
        self.wobble, self._middle = math.inf, 0.0
        if len(usable) < max(FEWEST_POINTS, 0.7 * len(self._points[:-judged])):
            return
        self._middle = middle = median(ratio for _, ratio in self._ratios)
        offsets = sorted(abs(ratio - middle) for _, ratio in self._ratios)
        offsets = offsets[: len(offsets) - len(offsets) // 7]
        self.wobble = math.sqrt(sum(each**2 for each in offsets) / len(offsets))
        levels = [math.log(abs(value)) for _, value, _ in usable]
        movement = math.dist(levels, [fmean(levels)] * len(levels)) / math.sqrt(len(levels))
        self.is_exact = offsets[-1] < _EXACT and (movement > 20 * _EXACT or abs(middle) < 1e-9)
        is_alike = quantities[0][1] == quantities[1][1] and quantities[0][1] != "length"
        self.is_steady = self.is_exact or (
            is_alike and len(usable) >= _FEWEST_INEXACT and self.wobble < min(0.05, movement / 3)
        )

    def mismatch(self, *, is_copy: bool) -> ValueMismatch | None:
        """Unless the table is a copy of its input, a filter may drop a few rows that it never has before."""
        found, ratios, expectations = None, list(self._ratios), {}
        is_count = self._quantities[0][1] not in ("sum", "length")
        least = _LEAST_IF_EXACT if self.is_exact else _LEAST_OF_ROWS if self._quantities[0] == ROWS else _LEAST_OF_TOTAL
        for time, value, source, batch in self._points[-self._judged :]:
            rows = abs(batch.rows or 1)
            if value is None or not source:
                found = None
                continue
            few = 0 if is_copy else min(_FEW_ROWS, 0.1 * rows + _FEW_NEW_ROWS * self.is_new)
            ratio = math.log(max(value / source, 1e-9))
            if abs(ratio - self._middle) < least:  # as with most
                found = None
                ratios.append((time, ratio))
                continue
            usual = usual_range(ratios, time, least, weekend=0 if self.is_exact else 0.3)
            expected = expectations[time] = source * math.exp(usual.nearest(ratio))
            # A filter keeps each row by chance.
            size = expected if is_count else batch.columns.get(self._quantities[1][0] or "", {}).get("squares", 0)
            luck = 0 if self.is_exact else CHANCE * math.sqrt(abs(size) * min(1, abs(1 - expected / source)))
            slack = luck + (few if is_count else abs(expected * few / rows))
            if abs(ratio - usual.nearest(ratio)) <= usual.margin or abs(value - expected) <= slack:
                found = None
                ratios.append((time, ratio))
            elif found and self.is_new and (found.value > found.expected) != (value > expected):
                found = None  # it has made up for the load before
            else:
                found = ValueMismatch(*self._quantities, value, expected, found.began if found else time, self.is_new)
        return found and found._replace(
            track=[
                (time, value, expectations.get(time, source * math.exp(self._middle)))
                for time, value, source, _ in self._points
                if value is not None and source
            ]
        )
