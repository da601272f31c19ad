"""Follows odd values until they are mended.

While a spell lasts, the latest measurement is judged by the history before it, so bad data doesn't become usual by
staying. Once it has ended it is left out of the history, so the mend is no news and a second break is.
"""

from collections.abc import Iterable
from functools import partial

from msgspec.structs import replace

from headwater.answers.status.series import OF_A_DAY, Measurements
from headwater.model import times
from headwater.model.health.incidents import NEW_NORMAL, OddColumn, Spell

PLAINLY_ODD = 2.0
"""How many times as far out as `why` needs. That looks at a few tables when asked, and this at all, all day."""

_NEW_NORMAL = NEW_NORMAL.days * times.DAY
_REMEMBERED, _MOST_REMEMBERED = 30 * times.DAY, 5


def is_new_normal(spell: Spell, now: int) -> bool:
    return spell.ended is None and now - spell.began >= _NEW_NORMAL


def follow(series: Iterable[Measurements], known: list[Spell], now: int) -> tuple[list[OddColumn], list[Spell]]:
    """What is odd about an asset, and its spells as they now stand."""
    odd, spells = list[OddColumn](), list[Spell]()
    for each in series:
        own = [e for e in known if e.series == each.name and now - (e.ended or e.began) < _REMEMBERED]
        own = [spell if spell.ended else _checked(each, spell, own) for spell in own[-_MOST_REMEMBERED:]]
        if current := next((e for e in own if not e.ended and not is_new_normal(e, now)), None):
            odd += current.odd
        elif found := _news(each, own, now):
            odd += found
            lasting = [column for column in found if column.statistic != OF_A_DAY]  # past days are judged afresh
            if any(column.excess >= PLAINLY_ODD for column in lasting):
                lasting = [replace(column, excess=max(column.excess, PLAINLY_ODD)) for column in lasting]
                own.append(Spell(each.name, min(column.began for column in lasting), lasting))
        spells += own
    return odd, spells


def _is_outside(spells: list[Spell], time: int) -> bool:
    return not any(each.ended and each.began <= time < each.ended for each in spells)


def _checked(series: Measurements, spell: Spell, others: list[Spell]) -> Spell:
    if (found := series.still_odd(spell, partial(_is_outside, others))) is None:
        return spell
    known = {each.column: each for each in spell.odd}
    odd = [known.get(e.column, e) for e in found if e.column in known or (e.column and e.excess >= PLAINLY_ODD)]
    return replace(spell, odd=odd) if odd else replace(spell, ended=series.latest)


def _news(series: Measurements, spells: list[Spell], now: int) -> list[OddColumn]:
    start = max((each.began for each in spells if not each.ended), default=times.BEFORE_ALL)
    after = max([now - _NEW_NORMAL, *(each.ended or each.began for each in spells)])
    if series.latest <= after:
        return []
    return [each for each in series.odd(lambda t: t >= start and _is_outside(spells, t)) if each.began > after]
