"""The statistics of a batch, each with the range that its history and its size allow."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from headwater.model import times
from headwater.model.values.batches import Figures, MeasuredBatch, amount, categories, is_identifier, is_label, variance
from headwater.model.values.ranges import FEWEST_POINTS, Point, is_scheduled, usual_gap, usual_range

CHANCE = 5.0
"""How many standard errors from its usual value a statistic can be, by the luck of which rows there are."""
_SHARES = {"nullCount": "nulls", "zeroCount": "zeros", "negativeCount": "negatives", "blankCount": "blanks"}
_FEW_DUPLICATES, _FEW_POINTS, _FEW_ROWS = 4, 5, 2.5
_ONLY_A_HINT = 0.9


class Reading(NamedTuple):
    column: str | None
    """None for the count of rows."""
    statistic: str
    """For the share of a category, its hash after a #."""
    value: float
    usual: float
    low: float
    high: float
    excess: float
    """From 1, it is outside its range."""


class _Scale(NamedTuple):
    """On which a statistic's noise is about the same whatever its size."""

    to: Callable[[float], float]
    back: Callable[[float], float]
    least: float
    """A smaller change is not worth reporting."""
    weekend: float
    caution: float = 1


def _angle(share: float) -> float:
    inside = min(1.0, max(0.0, share))
    return math.asin(math.sqrt(inside)) + math.copysign(math.sqrt(abs(share - inside)), share - inside)


def _logarithmic(least: float, offset: float, sign: float = 1, caution: float = 1) -> _Scale:
    """What is beyond zero is far below any positive value."""
    return _Scale(
        lambda value: math.log(max(sign * value + offset, offset / 2)),
        lambda level: sign * (math.exp(min(level, 700)) - offset),
        math.log(least),
        math.log(3.5),
        caution,
    )


def _scale_for(points: Sequence[Point], least: float) -> _Scale:
    sizes = sorted(abs(value) for _, value in points)
    if sizes[0] > max(1e-100, sizes[len(sizes) // 2] / 20) and len({value > 0 for _, value in points}) == 1:
        return _logarithmic(least, sizes[0] / 1e4, math.copysign(1, points[0][1]))
    size = sizes[len(sizes) // 2] or sizes[-1] or 1e-9
    return _Scale(float, float, (least - 1) * size, size)


_SHARE = _Scale(_angle, lambda angle: math.sin(min(math.pi / 2, max(0.0, angle))) ** 2, 0.06, 0.2)
_ROWS = _logarithmic(1.25, 1, caution=0.8)  # a pipeline has few counts of rows that move independently


class Judge:
    """Judges one batch by those before it. Unless it is `thorough`, it skips what is plainly usual."""

    def __init__(self, history: Sequence[MeasuredBatch], latest: MeasuredBatch, *, thorough: bool = False) -> None:
        self._history, self._latest, self._thorough = history, latest, thorough

    def rows(self) -> Iterator[Reading]:
        points = [(each.time, float(each.rows)) for each in self._history if each.rows is not None]
        if (rows := self._latest.rows) is None or len(points) < FEWEST_POINTS:
            return
        counts, scale = [count for _, count in points], _ROWS
        chance = 4 * math.sqrt(max(abs(median(counts)), rows) + 1)  # a small count strays further up than down
        if len(counts) < _FEW_POINTS:
            scale = _logarithmic(1.5, 1)
        elif len(set(counts)) == 1:  # of many groups, a rare one may have no rows by chance
            chance, scale = 1.5 * (counts[0] > 8), _logarithmic(1.05 if rows < counts[0] else 1.25, 1)
        # Where some nights add hardly any rows, no logarithm can tell a loss from one of those.
        lowest = 2 * min(0, *counts) - max(chance, _FEW_ROWS)
        if rows < lowest and min(counts) <= chance:
            yield Reading(None, "rows", rows, median(counts), lowest, max(counts) + chance, rows / lowest)
            return
        found = list(self._read(None, "rows", points, rows, scale, chance, accrues=True))
        if all(each.excess < 1 for each in found) and not self._thorough:
            # A few rows that a steady table lacks may be many after a join.
            slight = self._read(None, "rows", points, rows, _logarithmic(1.01, 1), _FEW_ROWS, accrues=True)
            found = [each._replace(excess=_ONLY_A_HINT) for each in slight if each.excess >= 1] or found
        yield from found

    def column(self, column: str) -> Iterator[Reading]:
        now = self._latest.columns[column]
        past = [(each.time, each.columns[column]) for each in self._history if column in each.columns]
        if len(past) < FEWEST_POINTS or now.get("rows", 1) <= 0:
            return
        for name, statistic in _SHARES.items():
            hints = is_label(column) and name == "zeroCount" and not is_identifier(column)
            yield from _hinted(self._share(column, statistic, past, name), hints)
        yield from self.duplicates(column)
        yield from _hinted(self._sizes(column, past), is_label(column))
        yield from self._mean(column, "length", past, ("length", "length_squares", "lengthStddev"), is_label(column))
        yield from self._newest(column, past)

    def _sizes(self, column: str, past: list[tuple[int, Figures]]) -> Iterator[Reading]:
        now = self._latest.columns[column]
        if not (is_label(column) and now.get("duplicates") == 0) or _keeps_its_keys([each for _, each in past]):
            yield from self._mean(column, "mean", past, ("sum", "squares", "stddev"), False)
        if "distinctCount" in now and now.get("values", 0) >= 30 and "stddev" in now:
            yield from self._level(column, "spread", past, "stddev", 5)
        for name, least in {"median": 1.25, "min": 10, "max": 10}.items():
            yield from self._level(column, name, past, name, least)
        if "rows" not in now:
            yield from self._level(column, "sum", past, "sum", 1.25)
        if categories(now) and _keeps_its_categories([figures for _, figures in past]):
            for name in dict.fromkeys(categories(past[-1][1]) + categories(now)):
                yield from self._share(column, name, past, name)
        else:
            yield from self._distinct(column, past)

    def duplicates(self, column: str) -> Iterator[Reading]:
        now = self._latest.columns[column]
        past = [(b.time, f) for b in self._history if "duplicates" in (f := b.columns.get(column, {})) and f["values"]]
        if "duplicates" not in now or len(past) < FEWEST_POINTS:
            return
        share = median(figures["duplicates"] / figures["values"] for _, figures in past)
        if share == 0 and sum(bool(figures["duplicates"]) for _, figures in past) <= len(past) // 7:
            # Other columns may have been unique only by luck.
            is_key = is_identifier(column) and column == self._key() and not self._latest.is_estimate
            most = 0.5 if is_key else max(_FEW_DUPLICATES - 0.5, now["values"] / 50 * (not is_identifier(column)))
            if column == next(iter(self._latest.columns)):
                most = min(most, now["values"] / 3)
            if now["duplicates"] > 0 or (self._thorough and most):
                yield Reading(column, "duplicates", now["duplicates"], 0, 0, int(most), now["duplicates"] / most)
        elif share < (0.8 if is_identifier(column) and "distinctCount" in now else 0.1):
            for each in self._share(column, "repeats", past, "duplicates"):
                yield each if each.value > each.usual else each._replace(excess=0)

    def _key(self) -> str | None:
        """The table's own id: that which has had no duplicates, if only one has."""
        keys = [
            name
            for name, figures in self._history[-1].columns.items()
            if is_identifier(name) and figures.get("duplicates") == 0
        ]
        return keys[0] if len(keys) == 1 else next((name for name in keys if name.lower() == "id"), None)

    def _share(self, column: str, statistic: str, past: list[tuple[int, Figures]], name: str) -> Iterator[Reading]:
        whole, now = "rows" if name == "nullCount" else "values", self._latest.columns[column]
        if (count := amount(now, name)) is None:
            return
        if whole not in now:
            points = [(time, figures[name]) for time, figures in past if name in figures]
            yield from self._read(column, f"count of {statistic}", points, count, _logarithmic(3, 10))
        elif now[whole] > 0:
            known = [(time, amount(figures, name), figures.get(whole, 0)) for time, figures in past]
            points = [(time, part / total) for time, part, total in known if part is not None and total > 0]
            # However few the rows, a turn from none to all is no chance.
            luck = min(CHANCE / (2 * math.sqrt(now[whole])), 1.5 if now[whole] > 2 else math.pi)
            scale = _SHARE._replace(least=max(_SHARE.least, luck))
            yield from self._read(column, statistic, points, count / now[whole], scale)

    def _mean(
        self, column: str, statistic: str, past: list[tuple[int, Figures]], names: tuple[str, str, str], hints: bool
    ) -> Iterator[Reading]:
        (total, squares, spread), now = names, self._latest.columns[column]
        if total not in now or now.get("values", 0) <= 0:
            return
        points = [(time, each[total] / each["values"]) for time, each in past if total in each and each.get("values")]
        if len(points) < FEWEST_POINTS:
            return
        usual = median(each.get(spread, 0) for _, each in past)
        own = math.sqrt(max(0, variance(now, total, squares) or 0))
        # One huge value widens the batch's own spread as much as it moves its mean.
        chance = max(CHANCE * usual, min(3 * own, 4 * CHANCE * usual)) / math.sqrt(now["values"])
        value, scale = now[total] / now["values"], _scale_for(points, 1.1)
        if statistic == "length":
            scale, hints = scale._replace(weekend=0), hints and value > points[-1][1]
        yield from _hinted(self._read(column, statistic, points, value, scale, chance, accrues=total == "sum"), hints)

    def _level(
        self, column: str, statistic: str, past: list[tuple[int, Figures]], name: str, least: float
    ) -> Iterator[Reading]:
        value = self._latest.columns[column].get(name)
        if value is None or (name == "min" and value >= 0):  # the least of many values jumps about near zero
            return
        if len(points := [(time, figures[name]) for time, figures in past if name in figures]) >= FEWEST_POINTS:
            yield from self._read(column, statistic, points, value, _scale_for(points, least))

    def _distinct(self, column: str, past: list[tuple[int, Figures]]) -> Iterator[Reading]:
        """A change in line with the rows is no news."""
        now, past = self._latest.columns[column], [each for each in past if "distinctCount" in each[1]]
        if "distinctCount" not in now or not past or not now.get("values", 1):
            return
        distinct, points = now["distinctCount"], [(time, figures["distinctCount"]) for time, figures in past]
        usual = median(count for _, count in points[-7:])
        is_collapse = distinct == 1 < min(count for _, count in points) and now.get("values", 0) >= 30
        chance = 0 if is_collapse else 4 * math.sqrt(usual + 1)
        growth = now.get("values", 1) / (median(figures.get("values", 1) for _, figures in past[-7:]) or 1)
        if not min(1, growth) / 1.2 < distinct / (usual or 1) < 1.2 * max(1, growth) or self._thorough:
            yield from self._read(column, "distinct", points, distinct, _logarithmic(1.3, 1), chance)

    def _newest(self, column: str, past: list[tuple[int, Figures]]) -> Iterator[Reading]:
        """Judges how far a date that usually moves on has moved."""
        points = [(time, figures["newest"]) for time, figures in past if "newest" in figures]
        if (newest := self._latest.columns[column].get("newest")) is None or len(points) < FEWEST_POINTS:
            return
        gap, time = usual_gap([time for time, _ in points]), self._latest.time
        (first_time, first), (last_time, last) = points[0], points[-1]
        if is_scheduled(gap) and last - first > (last_time - first_time) / times.DAY / 2:
            # Each as it would be today. A profile near midnight sees either day, so one in step with the last is usual.
            shifted = [(moment, day + time // times.DAY - moment // times.DAY) for moment, day in points]
            is_in_step = gap < times.DAY / 2 or newest == last + round((time - last_time) / times.DAY)
            yield from self._read(column, "newest", shifted, newest, _Scale(float, float, 0.9 + is_in_step, 0))
        elif (
            not is_scheduled(gap)
            and len(moves := {b - a for (_, a), (_, b) in pairwise(points)}) == 1
            and (move := moves.pop()) > 0
        ):
            usual = last + move
            yield Reading(column, "newest", newest, usual, usual, usual, min(2, abs(newest - usual) / 0.9))
        else:
            yield from self._read(column, "newest", points, newest, _Scale(float, float, 400, 0))

    def _read(
        self,
        column: str | None,
        statistic: str,
        points: Sequence[Point],
        value: float,
        scale: _Scale,
        chance: float = 0,
        *,
        accrues: bool = False,
    ) -> Iterator[Reading]:
        """`chance` is in the statistic's own units. One that `accrues` is lower while its day is not over."""
        if len(points) < FEWEST_POINTS:
            return
        level, last = scale.to(value), sorted([scale.to(each) for _, each in points[-7:]])
        recent = last[len(last) // 2]
        is_plain = abs(level - recent) < scale.least / 2 or abs(value - scale.back(recent)) < chance / 2
        if is_plain and not self._thorough and (column or max(points, key=lambda p: p[1])[1] < 1.25 * value):
            return
        levels = [(time, scale.to(each)) for time, each in points]
        found = usual_range(levels, self._latest.time, scale.least, weekend=scale.weekend, caution=scale.caution)
        nearest = found.nearest(level)
        usual, (least, most) = scale.back(nearest), (min(found.expected), max(found.expected))
        ends = [scale.back(least - found.margin), scale.back(most + found.margin), usual - chance, usual + chance]
        excess = abs(level - nearest) / found.margin
        excess = min(excess, abs(value - usual) / chance) if chance else excess
        if accrues and usual and self._latest.elapsed < 1 and self._latest.elapsed**3 / 2 <= value / usual < 1:
            excess = 0
        yield Reading(column, statistic, value, usual, min(ends), max(ends), excess)


def _hinted(readings: Iterator[Reading], hints: bool) -> Iterator[Reading]:
    """A hint is no suspect by itself, but it can account for one downstream."""
    return (each._replace(excess=min(each.excess / 4, _ONLY_A_HINT)) if hints else each for each in readings)


def _keeps_its_keys(past: list[Figures]) -> bool:
    """As a table that others look things up in does. A load's own ids move on each night."""
    means = [each.get("mean") for each in past[-FEWEST_POINTS:]]
    return all(a and b and math.isclose(a, b, rel_tol=0.05) for a, b in pairwise(means))


def _keeps_its_categories(past: list[Figures]) -> bool:
    """It doesn't if it holds something like each night's batch number."""
    listed = [figures for figures in past if categories(figures)]
    renewals = sum(
        sum(new[name] for name in categories(new) if not old.get(name)) > 0.02 * abs(new["values"])
        for old, new in pairwise(listed)
    )
    return len(listed) >= FEWEST_POINTS and renewals <= len(listed) // 6
