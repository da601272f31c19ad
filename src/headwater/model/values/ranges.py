"""The range in which the next value of a series is expected, allowing for growth, weekdays and noise."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain, combinations, pairwise
from statistics import median
from typing import NamedTuple

from headwater.model import times

FEWEST_POINTS = 3

Point = tuple[int, float]

_MOST_DAYS, _MOST_POINTS, _MOST_PAIRED = 28, 200, 16
_HOUR = 60 * times.MINUTE
_CLEARLY_BETTER = 0.75
_SATURDAY, _SUNDAY, _MONDAY = 5, 6, 0
_DAYS_ALIKE = {_SATURDAY: (_SUNDAY,), _SUNDAY: (_SATURDAY, _MONDAY), _MONDAY: (_SUNDAY,)}


class UsualRange(NamedTuple):
    """Values within `margin` of any of `expected` are usual."""

    expected: list[float]
    margin: float

    def nearest(self, value: float) -> float:
        return min(max(value, min(self.expected)), max(self.expected))


def usual_gap(moments: Sequence[int]) -> int:
    """Between measurements. A second look soon after each doesn't shorten it."""
    gaps = sorted(later - earlier for earlier, later in pairwise(moments))
    return gaps[2 * len(gaps) // 3] if gaps else 0


def is_scheduled(gap: int) -> bool:
    """Measurements that are closer together than this were made by hand, so their times tell nothing."""
    return gap >= 10 * times.MINUTE


def _weekday(time: int) -> int:
    return (time // times.DAY + 3) % 7


def _is_weekend(time: int) -> bool:
    return _weekday(time) >= _SATURDAY


def _follows_weekend(time: int) -> bool:
    """A night's load is often of the day before."""
    return _weekday(time) in (_SUNDAY, _MONDAY)


def _hour(time: int) -> int:
    return (time + _HOUR // 2) // _HOUR % 24


def _hour_of_week(time: int) -> object:
    return _hour(time), _is_weekend(time)


def _no_pattern(_: int) -> bool:
    return False


def usual_range(history: Sequence[Point], time: int, least: float, *, weekend: float, caution: float = 1) -> UsualRange:
    """Takes whichever pattern fits the history best.

    The margin is at least `least`, or `weekend` for what may be the first weekend that is seen.
    """
    gap = usual_gap([moment for moment, _ in history])
    history = history[-(_MOST_POINTS if is_scheduled(gap) and gap < times.DAY / 2 else _MOST_DAYS) :]
    patterns: Sequence[Callable[[int], object]] = ()
    if not is_scheduled(gap):
        history, time = [(number, value) for number, (_, value) in enumerate(history)], len(history)
    elif gap < 1.5 * times.DAY:
        patterns = (_is_weekend, _follows_weekend, _weekday, *[_hour, _hour_of_week] * (gap < times.DAY / 2))
    best = _best_fit(tuple(history), time, patterns)
    margin = max(least, caution * best.margin)
    if not patterns:
        return UsualRange(best.expected, margin)
    by_weekday = {_weekday(moment): value for moment, value in history}
    if (today := _weekday(time)) in by_weekday:
        week_ago = [value for moment, value in history if abs(time - times.WEEK - moment) < gap / 2]
        return UsualRange(best.expected + week_ago * (time - history[0][0] < 3 * times.WEEK), margin)
    like = _DAYS_ALIKE.get(today, ())
    if not all(day in by_weekday for day in like):
        margin = max(margin, weekend)
    seen = [by_weekday[day] for day in like if day in by_weekday]
    return UsualRange([*best.expected, *seen, median(by_weekday.values())], margin)


@lru_cache(maxsize=64)
def _best_fit(history: Sequence[Point], time: int, patterns: Sequence[Callable[[int], object]]) -> UsualRange:
    """It is cached because a count of rows is judged twice, and a key's distinct values are the same numbers."""
    best = _fit(history, time, _no_pattern)
    assert best
    bar = _CLEARLY_BETTER * best.margin
    for each in patterns:
        if (fit := _fit(history, time, each)) and fit.margin < bar:
            best, bar = fit, fit.margin
    return best


def _fit(history: Sequence[Point], time: int, pattern: Callable[[int], object]) -> UsualRange | None:
    """Each part of the pattern has a level of its own, and all share a trend if there is one."""
    groups: dict[object, list[Point]] = defaultdict(list)
    for point in history:
        groups[pattern(point[0])].append(point)
    freedom = len(history) - len(groups)
    if not (own := groups.get(pattern(time))) or (len(groups) > 1 and freedom < 3):
        return None
    pairs = chain.from_iterable(combinations(group[-_MOST_PAIRED:], 2) for group in groups.values())
    slope = median([(b - a) / (later - earlier) for (earlier, a), (later, b) in pairs if later > earlier] or [0])

    def margin(slope: float, freedom: int) -> float:
        residuals = []
        for group in groups.values():
            levels = [value - slope * (moment - time) for moment, value in group]
            middle = median(levels)
            residuals += [abs(level - middle) for level in levels]
        return _deviations(freedom) * _scale(residuals, freedom) * math.sqrt(1 + 1 / len(own))

    flat = margin(0, freedom)
    trending = margin(slope, freedom - 1) * math.sqrt(1 + 3 / len(history)) if slope and freedom > 2 else flat
    recent = own[-7:]
    if trending < _CLEARLY_BETTER * flat:
        grown = median([value + slope * (time - moment) for moment, value in recent])
        return UsualRange([grown, grown - slope * (time - history[-1][0])], trending)
    values = [value for _, value in recent]
    return UsualRange([median(values), median(values[-3:])], flat)


def _deviations(freedom: int) -> float:
    """Near Student's t at one in 1,500, since a pipeline has many columns and few of its nights may raise an alarm."""
    return 3.8 + 16 / max(freedom, 1)


def _scale(residuals: list[float], freedom: int) -> float:
    """The standard deviation, without the few residuals that earlier incidents left."""
    ordered = sorted(residuals)
    few = (len(ordered) + 2) // 7
    squares = [each**2 for each in ordered]
    usual = math.sqrt(sum(squares[: len(ordered) - few]) / max(1, freedom - few))
    dropped = len(ordered) - bisect_right(ordered, (4 + 30 / max(freedom, 1)) * usual, len(ordered) - few)
    return math.sqrt(sum(squares[: len(ordered) - dropped]) / max(1, freedom - dropped))
