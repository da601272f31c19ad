"""Whether something that happens again and again is overdue, by its own history."""

from bisect import bisect_right
from itertools import pairwise
from statistics import median_low

from headwater.model import times

_FEWEST_GAPS = 3
_GRACE = 1.5


def usual_interval(moments: list[int]) -> int | None:
    """`moments` are in order. None until there are enough of them."""
    gaps = [later - earlier for earlier, later in pairwise(moments) if later > earlier]
    return median_low(gaps) if len(gaps) >= _FEWEST_GAPS else None


def is_overdue(moments: list[int], now: int) -> bool | None:
    """A pause that also came a week earlier, such as a weekend, is part of the rhythm. None if there is no rhythm."""
    usual = usual_interval(moments)
    if usual is None:
        return None
    last, silence = moments[-1], now - moments[-1]
    if silence <= _GRACE * usual:
        return False
    gaps = sorted(later - earlier for earlier, later in pairwise(moments))
    is_regular = gaps[len(gaps) // 4] * 2 >= usual and gaps[len(gaps) * 2 // 3] <= usual * _GRACE
    period = next((each for each in (times.WEEK, times.DAY) if moments[0] <= last - each + usual // 2), None)
    if not is_regular or period is None or usual > period // 2:
        return silence > _GRACE * (gaps[-1] if not is_regular or period is None else usual)
    # It must have been missed in the same stretch of each of the last two periods.
    for shift in (period, 2 * period):
        if moments[0] <= last - shift + usual // 2:
            following = moments[bisect_right(moments, last - shift + usual // 2)]
            if following > now - shift - usual // 2 and following - (last - shift) < period + usual // 2:
                return False
    return True
