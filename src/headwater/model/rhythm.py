"""Whether something that happens again and again is overdue, by its own history."""

from bisect import bisect_right
from itertools import pairwise

from headwater.model import times

_FEWEST_GAPS = 3
_GAPS_TO_TRUST = 6
_LEAST_GRACE, _GRACE = 0.1, 0.5
_LEAST_DELAY = 15 * times.MINUTE


def _gaps(moments: list[int]) -> list[int]:
    return sorted([later - earlier for earlier, later in pairwise(moments) if later > earlier])


def usual_interval(moments: list[int], fewest: int = _FEWEST_GAPS) -> int | None:
    """`moments` are in order. None until there are enough of them."""
    gaps = _gaps(moments)
    return gaps[(len(gaps) - 1) // 2] if len(gaps) >= fewest else None


def is_overdue(moments: list[int], now: int, *, is_strict: bool = False) -> bool | None:
    """A pause that also came a week earlier, such as a weekend, is part of the rhythm. None if there is no rhythm.

    The more punctual the history, the less grace. With `is_strict` there is none but for its own jitter.
    """
    gaps = _gaps(moments)
    if len(gaps) < (1 if is_strict else _FEWEST_GAPS):
        return None
    usual, last = gaps[(len(gaps) - 1) // 2], moments[-1]
    silence = now - last
    if silence <= usual:
        return False
    if gaps[len(gaps) // 4] * 2 < usual or gaps[len(gaps) * 2 // 3] > usual * 1.5:
        return silence > (1 + _GRACE) * gaps[-1]  # it has no schedule
    jitter = max(abs(gap / usual - 1) for gap in gaps if usual / 2 <= gap <= usual * 1.5)
    grace = min(_GRACE, max(_LEAST_GRACE, 3 * jitter, _LEAST_DELAY / usual)) if len(gaps) >= _GAPS_TO_TRUST else _GRACE
    grace = jitter if is_strict else grace
    if silence <= (1 + grace) * usual:
        return False
    slack = usual // 2
    period = next(
        (each for each in (times.WEEK, times.DAY) if moments[0] <= last - each + slack and usual <= each // 2), None
    )
    if period is None:
        return silence > (1 + grace) * gaps[-1] or gaps[-1] > 4 * usual or usual > times.WEEK // 2
    skips = sum(usual * 1.5 < gap <= usual * 2.5 for gap in gaps)
    if skips >= max(3, len(gaps) // 20) and silence <= usual * 2.5 and usual < times.DAY // 2:
        return False  # it often leaves one out
    for shift in (period, 2 * period):
        if moments[0] <= last - shift + slack:
            following = moments[bisect_right(moments, last - shift + slack)]
            if following > now - shift - grace * usual and following - (last - shift) < period + slack:
                return False
    return True
