"""Loads the column metrics of assets, and says whether their values are odd."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from operator import itemgetter

from msgspec.structs import replace

from headwater.answers.assets.tags import TagPropagation
from headwater.answers.health.assets import SPAN, AssetHistory, Histories
from headwater.model import times
from headwater.model.events.metrics import CATEGORY, TableMetrics
from headwater.model.keys import name_key
from headwater.model.lineage import series as job_series
from headwater.model.results.descriptions import OddValues
from headwater.model.values import evidence, series
from headwater.model.values.batches import MeasuredBatch, batches_of
from headwater.model.values.ranges import FEWEST_POINTS
from headwater.model.values.series import Oddity
from headwater.store.catalog import properties
from headwater.store.db.database import Session

_READ = (45, 135, 400)
_ORDER = ("duplicates", "nulls", "zeros", "negatives", "blanks", "mean", CATEGORY, "newest", "length")

Measured = list[tuple[int, TableMetrics]]


def measurements(histories: Histories, history: AssetHistory, until: int) -> list[Measured]:
    """Each job's, the scans' and the profiles', oldest first. Enough to see a weekly pattern."""
    found: dict[object, Measured] = defaultdict(list)
    for key in map(name_key, history.names):
        for most in _READ:
            read = properties.metrics(histories.session, key, until, most)
            if len(read) < most or read[-1][0] <= min(read[0][0] - SPAN, (histories.since or until) - 2 * times.WEEK):
                break
        for time, each in reversed(read):
            is_estimate = each.is_estimate and not each.columns
            found[each.job and job_series.without_ids(each.job), each.is_part, is_estimate, not each.columns].append(
                (time, each)
            )
    return [_once_a_run(sorted(own, key=lambda each: (each[0], each[1].stage))) for own in found.values()]


def _once_a_run(measured: Measured) -> Measured:
    """A run's last report counts, with the columns that only its earlier ones have."""
    found: dict[object, tuple[int, TableMetrics]] = {}
    for number, (time, each) in enumerate(measured):
        key = number if each.occasion is None else (each.job, each.occasion)
        if earlier := found.pop(key, None):
            renewed = {column for column, _, _ in each.columns}
            kept = tuple(metric for metric in earlier[1].columns if metric[0] not in renewed)
            each = replace(each, columns=kept + each.columns)
        found[key] = time, each
    return list(found.values())


class ValueSeries:
    """One producer's column metrics of one asset."""

    def __init__(self, measured: list[MeasuredBatch], job: str | None, is_part: bool, runs: Sequence[int]) -> None:
        self.measured, self.job, self.is_part, self._runs = measured, job, is_part, runs
        self.worked_out: tuple[int, list[MeasuredBatch]] | None = None
        """When a profile last worked out past days, and those days."""

    def until(self, count: int) -> "ValueSeries":
        earlier = ValueSeries(self.measured[:count], self.job, self.is_part, self._runs)
        if self.worked_out and self.worked_out[0] <= earlier.measured[-1].time:
            earlier.worked_out = self.worked_out
        return earlier

    @cached_property
    def loads(self) -> list[MeasuredBatch]:
        return series.occasions(self.measured, self._runs)

    @cached_property
    def days(self) -> list[MeasuredBatch]:
        """Empty once the profiles themselves are history enough."""
        if not self.worked_out or len(self.loads) > series.ENOUGH_PROFILES:
            return []
        at, days = self.worked_out
        return series.with_later_days(days, at, [each for each in self.measured if each.time >= at])

    def oddities(self, since: int | None) -> list[Oddity]:
        found = series.oddities(self.loads, since)
        known = {each.reading[:2] for each in found if each.reading.excess >= 1}
        return found + [each for each in series.odd_days(self.days, since) if each.reading[:2] not in known]

    def in_words(self, oddities: Sequence[Oddity]) -> Iterator[tuple[Oddity, str]]:
        """A sentence for each column, and one for the rows, each with its main oddity."""
        by_column: dict[tuple[str | None, bool], list[Oddity]] = defaultdict(list)
        for each in sorted(oddities, key=_telling_first):
            by_column[each.reading.column, each.stands].append(each)
        for (column, _), (main, *others) in by_column.items():
            if column is None:
                yield main, evidence.of_rows(main, f"reported by {self.job}" if self.job else "counted by a profile")
                continue
            alike = [each for each in others if each.basis == main.basis and each.reading.statistic != "spread"]
            facts = evidence.listed(map(evidence.of_oddity, [main, *alike]))
            yield main, evidence.sentence(f"{column}, {evidence.scope_of(main)}: {facts}")


def _telling_first(oddity: Oddity) -> tuple[int, float]:
    reading = oddity.reading
    rank = next((rank for rank, name in enumerate(_ORDER) if reading.statistic.startswith(name)), len(_ORDER))
    return rank, -reading.excess


class ValueHistories:
    def __init__(self, histories: Histories, sensitive: Callable[[str], set[str]] | None = None) -> None:
        """`sensitive` gives an asset's sensitive columns, where the caller has a quicker way to them."""
        self._histories, self._sensitive = histories, sensitive

    @cached_property
    def _tags(self) -> TagPropagation:
        return TagPropagation(self._histories.session)

    def of(self, history: AssetHistory, until: int, read_at: Sequence[int] = ()) -> list[ValueSeries]:
        """The latest comes last. `read_at` stands in for the writes of an asset that no known run writes."""
        own = measurements(self._histories, history, until) if history.has_metrics else []
        if not (own := sorted((each for each in own if each[-1][1].columns), key=lambda each: each[-1][0])):
            return []
        sensitive, runs = (self._sensitive or self._tags.sensitive_columns)(history.asset), history.moments or read_at
        found = [ValueSeries(batches_of(e, sensitive), e[-1][1].job, e[-1][1].is_part, runs) for e in own]
        for each in found:
            if each.job is None:
                keys = map(name_key, history.names)
                stored = [
                    days for key in keys for days in properties.daily_metrics(self._histories.session, key, until)
                ]
                if latest := max(stored, key=itemgetter(0), default=None):
                    each.worked_out = latest[0], batches_of(latest[1], sensitive)
        return found


def odd_values(session: Session, asset: str, at: int = times.AFTER_ALL) -> list[OddValues] | None:
    """What is odd about an asset's latest values, by their own history. None if there is too little of that."""
    histories = Histories(session, at)
    histories.load([asset])
    return odd_among(ValueHistories(histories).of(histories[asset], at))


def odd_among(own: Sequence[ValueSeries]) -> list[OddValues] | None:
    current = [each for each in own if each.measured[-1].time > own[-1].measured[-1].time - series.RECENT]
    if not any(map(can_be_judged, current)):
        return None
    return [
        OddValues(main.reading.column, detail, times.to_datetime(main.began))
        for each in current
        for main, detail in each.in_words([found for found in each.oddities(None) if found.reading.excess >= 1])
    ]


def can_be_judged(own: ValueSeries) -> bool:
    return max(len(own.loads), len(own.days)) > FEWEST_POINTS
