"""Detects unusual row counts, allowing for growth and for daily and weekly patterns."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from headwater.model import times

FEWEST_COUNTS = 3
_LEAST_CHANGE = math.log(1.25)
_LEAST_UNPATTERNED_CHANGE = math.log(1.5)
_FIRST_WEEKEND_FALL, _FIRST_WEEKEND_RISE = math.log(4), math.log(2)
_DEVIATIONS = 5.0
_PERIODS_COMPARED = 4
_RECENT = 7
_FEW_ROWS, _MANY_ROWS = 3, 100

Count = tuple[int, int]
"""A time, and the rows written then."""


class Outlier(NamedTuple):
    expected: int
    excess: float
    """How many times as far off as could still be normal."""


def outlier(history: list[Count], latest: Count) -> Outlier | None:
    """`history` is oldest first. Counts are compared as logarithms, so that a fall to half equals a doubling."""
    rows = latest[1]
    if len(history) < FEWEST_COUNTS:
        return None
    counts = [count for _, count in history]
    if max(counts) <= 1.2 * rows and rows <= 1.2 * min(counts):  # as with most tables
        return None
    level, (expectations, allowed) = math.log(rows + 1), _expected(history, latest)
    nearest = min(expectations, key=lambda expected: abs(expected - level))
    expected = _rows(nearest)
    chance = 4 * math.sqrt(expected + 1)  # small counts jump about, unless their history shows that these don't
    if len(counts) >= 2 * _RECENT:
        chance = min(chance, 3 * (max(counts) - min(counts)) + _FEW_ROWS)
    is_chance = abs(rows - expected) <= chance and len(set(counts)) > 1
    if abs(nearest - level) <= allowed or is_chance or rows == expected:
        return None
    return Outlier(expected, abs(nearest - level) / allowed)


def usual_rows(history: list[Count], latest: Count) -> tuple[int, int] | None:
    """The fewest and the most rows that would have been usual then."""
    if len(history) < FEWEST_COUNTS:
        return None
    expectations, allowed = _expected(history, latest)
    return _rows(min(expectations) - allowed), _rows(max(expectations) + allowed)


def _rows(level: float) -> int:
    return max(0, round(math.exp(min(level, 43)) - 1))


def _expected(history: list[Count], latest: Count) -> tuple[list[float], float]:
    """The levels that would be usual, and how far from one a count may be."""
    moments, levels = [moment for moment, _ in history], [math.log(count + 1) for _, count in history]
    usual = median(later - earlier for earlier, later in pairwise(moments))
    periods = [period for period in (times.WEEK, times.DAY) if usual <= period * 0.6]
    patterned = (_patterned(moments, levels, latest[0], period, usual / 2) for period in periods)
    return next(filter(None, patterned), None) or _unpatterned(moments, levels, latest, usual)


def total_outlier(history: list[Count], latest: Count, *, is_scanned: bool) -> Outlier | None:
    """For the rows that a table holds, which grow by steps. A scan that finds no change is not recorded."""
    counts, rows = [count for _, count in history], latest[1]
    if not counts:
        return None
    if is_scanned and counts == sorted(counts) and rows < 0.8 * counts[-1] and counts[-1] - rows > _FEW_ROWS:
        return Outlier(counts[-1], math.log((counts[-1] + 1) / (rows + 1)) / _LEAST_CHANGE)
    if is_scanned and len(counts) < FEWEST_COUNTS and _MANY_ROWS <= counts[-1] <= rows / 1.9:
        return Outlier(counts[-1], 1) if len(counts) == 1 or rows - counts[-1] > 2 * (counts[1] - counts[0]) else None
    growth = [later - earlier for earlier, later in pairwise(counts)]
    if counts == sorted(counts) and 0 <= rows - counts[-1] <= 2 * max(growth, default=0):
        return None
    return outlier(history, latest)


def _noise(differences: list[float]) -> float:
    """The standard deviation of the differences, inflated when there are few of them."""
    middle = median(differences)
    deviations = sorted(abs(each - middle) for each in differences)
    # One odd count in the history makes two odd differences.
    kept = deviations[: max(2, len(deviations) - max(2, len(deviations) // 6))] if len(deviations) > 2 else deviations
    scale = 1.45 if len(kept) < len(deviations) else 1.1
    return scale * math.sqrt(sum(each**2 for each in kept) / len(kept)) * (1 + 2.5 / len(deviations))


def _patterned(
    moments: list[int], levels: list[float], time: int, period: int, slack: float
) -> tuple[list[float], float] | None:
    """Judges by the counts at the same point of earlier periods. None if there are none."""

    def level_at(moment: int) -> float | None:
        index = bisect_left(moments, moment - slack)
        return levels[index] if index < len(moments) and moments[index] <= moment + slack else None

    peers = [(n, found) for n in range(1, _PERIODS_COMPARED + 1) if (found := level_at(time - n * period)) is not None]
    if not peers:
        return None
    steps = [
        level - found for at, level in zip(moments, levels, strict=True) if (found := level_at(at - period)) is not None
    ]
    growth = median(steps) if len(steps) >= 3 else 0
    grown = [level + n * growth for n, level in peers]
    # Of two peers one may itself have been wrong, and so may a single one.
    expectations = [median(grown)] if len(grown) > 2 else grown
    if len(steps) >= _RECENT:
        expectations.append(
            peers[0][1] + peers[0][0] * median(steps[-_RECENT:])
            if len(grown) < 3
            else median(grown) + median(steps[-_RECENT:]) - growth
        )
    if len(peers) == 1:
        expectations += _trend(moments, levels, time)
    differences = steps if len(steps) >= 6 else _successive(moments, levels)
    return expectations, max(_LEAST_CHANGE, _DEVIATIONS * 0.8 * _noise(differences))


def _unpatterned(moments: list[int], levels: list[float], latest: Count, usual: float) -> tuple[list[float], float]:
    time, rows = latest
    noise = _noise(_successive(moments, levels))
    is_first_weekend = usual <= 1.5 * times.DAY and times.is_weekend(time) and not any(map(times.is_weekend, moments))
    weekend_change = _FIRST_WEEKEND_FALL if math.log(rows + 1) < levels[-1] else _FIRST_WEEKEND_RISE
    least = weekend_change if is_first_weekend else _LEAST_UNPATTERNED_CHANGE
    return [*_trend(moments, levels, time), *(level for _, level in _alike(moments, levels, time))], max(
        least, _DEVIATIONS * 0.8 * noise
    )


def _successive(moments: list[int], levels: list[float]) -> list[float]:
    """The differences between consecutive counts, except those into and out of a weekend."""
    pairs = list(pairwise(zip(map(times.is_weekend, moments), levels, strict=True)))
    within = [pair for pair in pairs if pair[0][0] == pair[1][0]]
    return [later - earlier for (_, earlier), (_, later) in (within if len(within) > 1 else pairs)]


def _alike(moments: list[int], levels: list[float], time: int) -> list[tuple[int, float]]:
    """The recent counts, of weekdays or of weekends alone if there are any."""
    recent = list(zip(moments, levels, strict=True))[-_RECENT:]
    return [each for each in recent if times.is_weekend(each[0]) == times.is_weekend(time)] or recent


def _trend(moments: list[int], levels: list[float], time: int) -> Iterator[float]:
    recent = _alike(moments, levels, time)
    slopes = [(b - a) / (later - earlier) for (earlier, a), (later, b) in pairwise(recent) if later > earlier]
    slope = median(slopes) if slopes else 0
    yield median(level for _, level in recent)
    yield median(level + slope * (time - moment) for moment, level in recent)
