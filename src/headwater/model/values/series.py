"""Finds what is odd in a table's measurements: in the whole, in the rows that were added, or in one day's rows."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median
from typing import Literal, NamedTuple

from headwater.model import times
from headwater.model.values.batches import MeasuredBatch, added, could_be_new, growing_columns, is_same
from headwater.model.values.ranges import FEWEST_POINTS, is_scheduled, usual_gap
from headwater.model.values.readings import Judge, Reading

Basis = Literal["table", "new rows", "day"]

HINT = 0.5
"""The excess from which a reading may account for an oddity downstream."""
RECENT = 4 * times.DAY
ENOUGH_PROFILES = 8
"""With fewer, the past days that a profile worked out are judged too."""

_MOST_JUDGED, _MOST_JUDGED_SINCE = 8, 60
_SETTLED = 5
_DAYS_JUDGED, _EARLIER_DAY = 7, 1.5


class Oddity(NamedTuple):
    reading: Reading
    basis: Basis
    batch: MeasuredBatch
    """The first of the consecutive batches that showed it."""
    stands: bool = True

    @property
    def began(self) -> int:
        return self.batch.time


def occasions(measured: Sequence[MeasuredBatch], runs: Sequence[int]) -> list[MeasuredBatch]:
    """One measurement for each time that the table may have been loaded. `runs` are when it was written or read."""
    gap, found = usual_gap([each.time for each in measured]), list(measured[:1])
    steps = [(earlier, later, is_same(earlier, later)) for earlier, later in pairwise(measured)]
    usually_changes = 2 * sum(same for *_, same in steps) <= len(steps)
    rows_move = 2 * sum(earlier.rows == later.rows for earlier, later, _ in steps) <= len(steps)
    for earlier, later, same in steps:
        has_run = bisect_right(runs, earlier.time) < bisect_right(runs, later.time) if runs else is_scheduled(gap)
        is_soon = is_scheduled(gap) and later.time - found[-1].time < 0.4 * gap
        if same and (is_soon or (usually_changes and not has_run)):
            continue
        if is_soon or (rows_move and earlier.rows == later.rows and not has_run):
            found.pop()
        found.append(later)
    return found


def first_judged(batches: Sequence[MeasuredBatch], since: int | None) -> int:
    """Recent batches are judged in turn, so that a repeat doesn't make an odd one usual."""
    start = batches[-1].time - RECENT if since is None else since
    count = min(sum(each.time > start for each in batches), _MOST_JUDGED if since is None else _MOST_JUDGED_SINCE)
    return max(1, min(len(batches) - 1, max(_SETTLED if since is None else FEWEST_POINTS, len(batches) - count)))


def oddities(measured: Sequence[MeasuredBatch], since: int | None = None) -> list[Oddity]:
    """Those of the latest measurement, hints too. With `since`, also those after it that have passed."""
    if len(measured) <= FEWEST_POINTS:
        return []
    start = first_judged(measured, since)
    table, found, past = TableHistory(measured[:start]), dict[object, Oddity](), list[Oddity]()
    for batch in measured[start:]:
        now: dict[object, Oddity] = {}
        for basis, judged, reading in table.readings(batch):
            key = reading.column, reading.statistic
            if reading.excess >= HINT and (key not in now or now[key].reading.excess < min(1, reading.excess)):
                goes_on = key in found and min(found[key].reading.excess, reading.excess) >= 1
                now[key] = found[key] if goes_on else Oddity(reading, basis, judged)
        ended = (each for key, each in found.items() if key not in now or now[key].reading.excess < 1)
        past += [each._replace(stands=False) for each in ended if each.reading.excess >= 1 and since is not None]
        table.add(batch, is_odd=any(each.reading.excess >= 1 for each in now.values()))
        found = now
    return [*found.values(), *past]


class TableHistory:
    """The usual measurements of a table so far, and what was added to it between them."""

    def __init__(self, history: Sequence[MeasuredBatch]) -> None:
        self._normal, self._last = list(history), history[-1]
        self._gap = usual_gap([each.time for each in history])
        self._growing = growing_columns(history[-30:])
        self._steps = [self._step(b, a) for a, b in pairwise(history)] if self._growing is not None else []
        self._odd_since = 0

    def _step(self, later: MeasuredBatch, earlier: MeasuredBatch, loads: int = 1) -> MeasuredBatch:
        """Its count of rows is for one load, however many there were between the two."""
        step = added(later, earlier)
        if is_scheduled(self._gap):
            loads = max(1, round((later.time - earlier.time) / self._gap))
        return step._replace(rows=round((step.rows or 0) / loads))

    def add(self, batch: MeasuredBatch, *, is_odd: bool) -> None:
        if not is_odd:
            self._normal.append(batch)
            if self._growing is not None and not self._odd_since:
                self._steps.append(self._step(batch, self._last))
        self._last, self._odd_since = batch, (self._odd_since + 1) * is_odd

    def readings(self, batch: MeasuredBatch, only: str | None = None) -> Iterator[tuple[Basis, MeasuredBatch, Reading]]:
        """Of `only` one column, they include what is plainly usual."""
        thorough, columns = only is not None, [name for name in batch.columns if only in (None, name)]
        whole = Judge(self._normal, batch, thorough=thorough)
        if self._growing is None or len(self._steps) < FEWEST_POINTS or batch.rows is None or batch.is_estimate:
            yield from (("table", batch, each) for each in whole.rows())
        else:
            # Since the last usual measurement, so that bad rows count while they stay, and their repair doesn't.
            step, own = self._step(batch, self._normal[-1], self._odd_since + 1), self._step(batch, self._last)
            new = Judge(self._steps, step, thorough=thorough)
            for alone, together in zip(Judge(self._steps, own, thorough=thorough).rows(), new.rows(), strict=False):
                yield "new rows", own, alone._replace(excess=min(alone.excess, together.excess))
            for column in filter(step.columns.__contains__, columns):
                for each in new.column(column) if column in self._growing else new.duplicates(column):
                    if each.statistic != "duplicates":  # which the whole table shows as well
                        yield "new rows", step, each
        yield from (("table", batch, each) for column in columns for each in whole.column(column))


def with_later_days(days: Sequence[MeasuredBatch], at: int, later: Sequence[MeasuredBatch]) -> list[MeasuredBatch]:
    """The days that were worked out at a time, with those that had no rows, and then what later profiles added.

    `later` begins with the measurement of that time.
    """
    found = {day.time: day for day in days}
    if usual_gap(list(found)) == times.DAY:
        first = max(days[0].time, days[-1].time - 2 * len(days) * times.DAY)
        found = {
            time: found.get(time, MeasuredBatch(time, 0, {})) for time in range(first, days[-1].time + 1, times.DAY)
        }
    listed = list(found.values())
    listed[-1] = listed[-1]._replace(elapsed=min(1.0, (at - days[-1].time) / times.DAY))
    for before, after in pairwise(later):
        step, gap = added(after, before), max(1, round((after.time - before.time) / times.DAY))
        if (step.rows or 0) < median(day.rows or 0 for day in days) / 3:
            return listed if is_same(later[0], later[-1]) else []  # it doesn't grow by days, so they are out of date
        for name, figures in step.columns.items():
            if before.columns[name].get("duplicates") or "duplicates" not in figures:
                figures.pop("duplicates", None)
        listed.append(step._replace(time=listed[-1].time + gap * times.DAY, rows=(step.rows or 0) // gap))
    return listed


def odd_days(days: Sequence[MeasuredBatch], since: int | None = None) -> list[Oddity]:
    """An earlier day's rows are still in the table, so it counts too, if it is further out."""
    if len(days) <= FEWEST_POINTS:
        return []
    count = _DAYS_JUDGED if since is None else sum(day.time + times.DAY > since for day in days)
    start = max(1, min(len(days) - 1, max(_SETTLED + 2, len(days) - count)))
    normal, found = list(days[:start]), dict[object, Oddity]()
    for day in days[start:]:
        readings = list(day_readings(normal, day))
        least = HINT if day is days[-1] else _EARLIER_DAY
        for each in readings:
            known = found.get(key := (each.column, each.statistic))
            if each.excess >= least and not known:
                found[key] = Oddity(each, "day", day)
        if day.elapsed == 1 and all(each.excess < _EARLIER_DAY for each in readings):
            normal.append(day)
    return list(found.values())


def day_readings(history: Sequence[MeasuredBatch], day: MeasuredBatch, only: str | None = None) -> Iterator[Reading]:
    judge = Judge(history, day, thorough=only is not None)
    yield from judge.rows()
    yield from (each for column in day.columns if only in (None, column) for each in judge.column(column))


def rewrites_old_rows(oddity: Oddity) -> bool:
    column = oddity.reading.column
    return oddity.basis == "new rows" and column is not None and not could_be_new(oddity.batch.columns[column])
