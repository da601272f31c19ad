"""An asset's row counts and column metrics, in one form: series that can be judged with some times left out."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol

from headwater.answers.health.assets import AssetHistory, Histories
from headwater.answers.health.values import ValueHistories, ValueSeries, can_be_judged, measurements
from headwater.answers.why.counts import unusual_rows
from headwater.model import times
from headwater.model.health.incidents import OddColumn, Spell
from headwater.model.health.volumes import FEWEST_COUNTS, Count, Outlier, outlier, total_outlier
from headwater.model.lineage.series import without_ids
from headwater.model.values.batches import MeasuredBatch, is_same
from headwater.model.values.ranges import FEWEST_POINTS, is_scheduled, usual_gap
from headwater.model.values.series import RECENT, Oddity, TableHistory, first_judged, oddities

Keep = Callable[[int], bool]
"""Whether the measurement of a time counts as history."""

OF_A_DAY = "day"
_COUNTS_JUDGED = 8
_WORTH_A_LOOK = 0.5
_WEEKEND_FACTOR = 4


class Measurements(Protocol):
    name: str
    latest: int
    can_be_judged: bool
    has_columns: bool

    def odd(self, keep: Keep) -> list[OddColumn]:
        """What is odd about the latest."""

    def still_odd(self, spell: Spell, keep: Keep) -> list[OddColumn] | None:
        """The same, by the history before a spell. None if too little of that is left."""


def series_of(
    histories: Histories, values: ValueHistories, history: AssetHistory, spells: list[Spell]
) -> Iterator[Measurements]:
    for writer in history.writers:
        counts = [
            (write.since, write.rows) for write in writer.versions if write.rows is not None and not write.streams
        ]
        if counts and counts[-1][0] == writer.moments[-1]:
            yield RowCounts(f"written by {without_ids(writer.label or '')}", counts, outlier)
    if not history.has_metrics:
        return
    measured = values.of(history, histories.at)
    earlier = [each for spell in spells if measured for each in values.of(history, spell.began - 1)]
    for own in measured:  # a long spell crowds the history before it out of what is read
        older = [batch for each in earlier if _name(each) == _name(own) for batch in each.measured]
        yield ColumnMetrics(own, older, history.moments)
    for counted in () if measured else measurements(histories, history, histories.at):
        last = counted[-1][1]
        if counts := [(time, each.rows) for time, each in counted if each.rows is not None]:
            judge = partial(total_outlier, is_scanned=last.job is None and not last.is_part)
            yield RowCounts(f"reported by {without_ids(last.job)}" if last.job else "counted by a scan", counts, judge)


def _name(own: ValueSeries) -> str:
    return f"metrics {without_ids(own.job or '')} {own.is_part}"


class RowCounts:
    has_columns = False

    def __init__(self, name: str, counts: list[Count], judge: Callable[[list[Count], Count], Outlier | None]) -> None:
        self.name, self._counts, self._judge = name, counts, judge
        self.latest, self.can_be_judged = counts[-1][0], len(counts) > FEWEST_COUNTS

    def odd(self, keep: Keep) -> list[OddColumn]:
        counts = [each for each in self._counts if keep(each[0])]
        start = max(len(counts) - _COUNTS_JUDGED, sum(time <= self.latest - RECENT for time, _ in counts))
        usual, found = counts[:start], list[OddColumn]()
        for count in counts[start:]:
            if not (now := self._judged(usual, count)):
                usual.append(count)
            elif found:
                now[0].began = found[0].began
            found = now
        return found

    def still_odd(self, spell: Spell, keep: Keep) -> list[OddColumn] | None:
        before = [each for each in self._counts if each[0] < spell.began and keep(each[0])]
        is_cut_off = len(before) < FEWEST_COUNTS and self._judge is outlier
        return self._judged(before, self._counts[-1]) if before and not is_cut_off else None

    def _judged(self, usual: list[Count], count: Count) -> list[OddColumn]:
        found = self._judge(usual, count)
        if not found or _may_be_the_week([time for time, _ in usual], *count, found.expected):
            return []
        detail = unusual_rows(count[1], self.name, count[0], found.expected)
        return [OddColumn(None, "rows", detail, count[0], found.excess)]


class ColumnMetrics:
    has_columns = True

    def __init__(self, own: ValueSeries, older: list[MeasuredBatch], runs: list[int]) -> None:
        self._own, self._runs = own, runs
        self._measured = [batch for _, batch in sorted({each.time: each for each in older + own.measured}.items())]
        self.name, self.latest = _name(own), own.measured[-1].time
        self.can_be_judged = bool(older) or can_be_judged(own)

    def _loads(self, measured: list[MeasuredBatch]) -> list[MeasuredBatch]:
        return ValueSeries(measured, self._own.job, self._own.is_part, self._runs).loads

    def odd(self, keep: Keep) -> list[OddColumn]:
        measured = [each for each in self._measured if keep(each.time)]
        found = [each for each in self._own.oddities(None) if each.basis == OF_A_DAY] if self._own.days else []
        if len(measured) > FEWEST_POINTS and not is_same(measured[0], measured[-1]):
            # However often unchanged data is measured, that doesn't make it usual.
            changed = max(number for number, each in enumerate(measured) if not is_same(each, measured[-1])) + 1
            first = self._oddities(measured[: changed + 1]) if changed + 1 < len(measured) else []
            found += first or self._oddities(measured)
        return self._in_words(found)

    def _oddities(self, measured: list[MeasuredBatch]) -> list[Oddity]:
        """Most tables are plainly usual, which one comparison shows."""
        if len(loads := self._loads(measured)) <= FEWEST_POINTS:
            return []
        start = first_judged(loads, None)
        latest = [each for each in _compared(loads[:start], loads[start:]) if each.reading.excess >= _WORTH_A_LOOK]
        found = [each for each in oddities(loads) if each.reading.excess >= 1] if latest else []
        # Each is as it was when it first showed, and may have grown worse since.
        worse = {each.reading[:2]: each.reading.excess for each in sorted(latest, key=lambda e: e.reading.excess)}
        for number, each in enumerate(found):
            if each.began < loads[-1].time and (excess := worse.get(each.reading[:2], 0)) > each.reading.excess:
                found[number] = each._replace(reading=each.reading._replace(excess=excess))
        return found

    def still_odd(self, spell: Spell, keep: Keep) -> list[OddColumn] | None:
        before = self._loads([each for each in self._measured if each.time < spell.began and keep(each.time)])
        since = [each for each in self._measured if each.time >= spell.began]
        if len(before) < FEWEST_POINTS or not since:
            return None
        # A date moves on during a long spell, so it counts only if it was what stood out.
        dated = {each.column for each in spell.odd if each.statistic == "newest"}
        found = _compared(before, self._loads(since))
        return self._in_words([e for e in found if e.reading.statistic != "newest" or e.reading.column in dated])

    def _in_words(self, found: list[Oddity]) -> list[OddColumn]:
        found = [each for each in found if each.reading.excess >= 1]
        first = min((each for each in found if each.reading.column is None), key=lambda e: e.began, default=None)
        if first and self._is_down_to_timing(first):
            found = [each for each in found if each.reading.column is not None]
        return [
            OddColumn(
                main.reading.column,
                OF_A_DAY if main.basis == OF_A_DAY else main.reading.statistic,
                detail,
                min(each.began for each in alike),
                max(each.reading.excess for each in alike),
            )
            for main, detail in self._own.in_words(found)
            if (alike := [each for each in found if each.reading.column == main.reading.column])
        ]

    def _is_down_to_timing(self, odd: Oddity) -> bool:
        """A count may follow the week, and a live table's gain between two close looks follows their spacing."""
        reading, moments = odd.reading, [each.time for each in self._measured]
        if is_scheduled(usual_gap(moments)):
            return _may_be_the_week(
                [each for each in moments if each < odd.began], odd.began, reading.value, reading.usual
            )
        return odd.basis == "new rows" and reading.value >= 0 and not self._runs


def _may_be_the_week(moments: list[int], time: int, rows: float, usual: float) -> bool:
    """On the first weekend that is seen, or the first working day, another count may be just what is usual then."""
    is_weekend = times.is_weekend(time)
    alike = [moment for moment in moments if times.is_weekend(moment) == is_weekend]
    is_first = len(alike) < len(moments) and all(time - moment < 1.5 * times.DAY for moment in alike)
    return is_first and usual / _WEEKEND_FACTOR < rows < usual * _WEEKEND_FACTOR


def _compared(usual: list[MeasuredBatch], later: list[MeasuredBatch]) -> list[Oddity]:
    """The last of the later ones, with the others left out of its history."""
    table = TableHistory(usual)
    for each in later[:-1]:
        table.add(each, is_odd=True)
    return [Oddity(reading, basis, batch) for basis, batch, reading in table.readings(later[-1])]
