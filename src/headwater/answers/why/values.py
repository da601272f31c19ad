"""Follows the values: finds the columns that left their history or their inputs, and what can account for each."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import partial

from msgspec.structs import replace

from headwater.answers.health.values import ValueHistories, ValueSeries, can_be_judged
from headwater.answers.why import charts, unrecorded
from headwater.answers.why.feeders import Feeders
from headwater.answers.why.signals import AssetVersion, Case, Finding, finding, reaches
from headwater.model import times
from headwater.model.events.metrics import CATEGORY
from headwater.model.names import typed
from headwater.model.results.explanations import Mode
from headwater.model.values import evidence, relations
from headwater.model.values.batches import is_identifier
from headwater.model.values.readings import Reading
from headwater.model.values.series import Oddity

_WEIGHT, _OF_DUPLICATES, _OF_ROWS = 0.76, 0.78, 0.7
_BELOW_ANOTHER = 0.8
_MEASURE_COUNTS_FOR = 30 * times.DAY
_STRONG_HINT, _MOST_AMPLIFIED = 0.8, 4
_AFTER_THE_READ = "That was measured after the version in question had been read."


class ValueInquiry:
    """`versions` are those that fed the root, and `feeds` has each asset's readers."""

    def __init__(
        self, case: Case, versions: Mapping[str, AssetVersion], feeds: Mapping[str, Mapping[str, object]]
    ) -> None:
        self._case, self._versions = case, versions
        self._inputs: dict[str, list[str]] = {asset: [] for asset in feeds}
        for source, readers in feeds.items():
            for reader in readers:
                self._inputs[reader].append(source)
        self._feeders = Feeders(case.histories, self._inputs)
        histories, self._series = ValueHistories(case.histories), dict[str, list[ValueSeries]]()
        for asset, version in versions.items():
            if version.history.has_metrics:
                reads = sorted(moment for reader in feeds[asset] for moment in case.histories[reader].moments)
                until = min(case.histories.at, version.replaced_at - 1)
                self._series[asset] = histories.of(version.history, until, reads)
        newest = max((own[-1].measured[-1].time for own in self._series.values() if own), default=0)
        oldest = min(min(newest, case.made) - _MEASURE_COUNTS_FOR, case.since or times.AFTER_ALL)
        for own in self._series.values():
            own[:] = [each for each in own if each.measured[-1].time >= oldest]
        self._hints: dict[str, list[tuple[ValueSeries, Oddity]]] = {}

    def gap(self, asset: str) -> str | None:
        """Why its values could not be judged, if they could not."""
        if not (own := self._series.get(asset)):
            return "has no profile"
        if not (current := [each for each in own if self._is_current(asset, each)]):
            return "has not been profiled since it was written"
        return None if any(map(can_be_judged, current)) else "has too few profiles"

    def has_only_counts(self, asset: str) -> bool:
        latest = [each.measured[-1] for each in self._series.get(asset, ())]
        return bool(latest) and any(
            figures.get("values")
            and not figures.keys() - {"rows", "values", "nullCount", "distinctCount", "duplicates"}
            for figures in latest[-1].columns.values()
            if "distinctCount" in figures
        )

    def _is_current(self, asset: str, own: ValueSeries) -> bool:
        """A profile that was taken after the night's runs describes the versions that they wrote and read."""
        version = self._versions[asset]
        return version.number < 0 or own.measured[-1].time >= version.history.versions[version.number].began

    def findings(self, known: Mapping[str, list[Finding]]) -> dict[str, list[Finding]]:
        """`known` is what the runs have shown."""
        found = {asset: list(self._of_asset(asset, known.get(asset, []))) for asset in reversed(self._series)}
        found = dict(reversed(found.items()))  # sources were judged first, which `Feeders` is quicker at
        for asset in list(found):
            for effect in [each for each in found[asset] if each.signal.reason != "unrecorded_change"]:
                self._follow_hints(asset, effect, found)
        return found

    def _of_asset(self, asset: str, known: list[Finding]) -> Iterator[Finding]:
        case, version = self._case, self._versions[asset]
        for own in self._series[asset]:
            if not self._is_current(asset, own):
                is_kept = case.modes.of(version.history, version.history.versions[version.number]) is not Mode.REPLACES
                if case.since is not None or (is_kept and own.measured[-1].time > case.recent):
                    yield from (e if e.is_old else e.aged("It has been written since.") for e in self._odd(asset, own))
                continue
            as_read = own.until(bisect_left([each.time for each in own.measured], version.read_at) + 1)
            is_later = len(as_read.measured) < len(own.measured)
            found = self._odd(asset, as_read if is_later else own)
            if is_later:
                seen = {(each.signal.reason, each.signal.column) for each in found}
                news = [each for each in self._odd(asset, own) if (each.signal.reason, each.signal.column) not in seen]
                found += [each.aged(_AFTER_THE_READ) for each in news]
            inputs = {source: self._partner(source, own) for source in self._inputs[asset]}
            found += self._mismatches(asset, own, inputs, found)
            found += unrecorded.changes(case, version, own, inputs, known)
            found = [each.aged() if version.is_old and not each.is_old else each for each in found]
            of_rows = any(not each.columns for each in found)
            yield from (self._with_feeders(asset, each, of_rows=of_rows) for each in found)

    def _partner(self, source: str, own: ValueSeries) -> ValueSeries | None:
        """Of an input's series, that of the same producer, or else the longest."""
        options = self._series.get(source, ())
        return max(options, key=lambda each: (each.job == own.job, len(each.measured)), default=None)

    def _odd(self, asset: str, own: ValueSeries) -> list[Finding]:
        oddities = own.oddities(self._case.since)
        self._hints.setdefault(asset, []).extend((own, each) for each in oddities if each.reading.excess < 1)
        return self._found(asset, own, [each for each in oddities if each.reading.excess >= 1])

    def _found(self, asset: str, own: ValueSeries, oddities: list[Oddity]) -> list[Finding]:
        found, has_duplicates = [], False
        for main, detail in own.in_words(oddities):
            column, is_duplicate = main.reading.column, main.reading.statistic in ("duplicates", "repeats")
            if is_duplicate and has_duplicates:  # doubled rows repeat the values of every column
                continue
            has_duplicates |= is_duplicate and is_identifier(column or "")
            blamed = self._blamed(asset, own.measured[-1].time if main.basis == "day" else main.began)
            if column is None:
                each = finding("row_count", _OF_ROWS, detail, *blamed)
            elif is_duplicate and has_duplicates:
                each = finding("value_change", _OF_DUPLICATES, detail, *blamed)
            else:
                each = finding("value_change", _WEIGHT + 0.001 * min(10, main.reading.excess), detail, *blamed, column)
            each = each._replace(signal=replace(each.signal, column=column), reading=main.reading)
            each = each._replace(chart=partial(charts.of_oddity, own, main))
            found.append(each if main.stands else each.aged("Later ones were normal."))
        return found

    def _blamed(self, asset: str, time: int) -> tuple[str | None, str | None, int]:
        history = self._versions[asset].history
        write = history.versions[number] if (number := history.latest(time)) >= 0 else None
        return (history.shape(write.shape).job_label, write.run, time) if write else (None, None, time)

    def _mismatches(
        self, asset: str, own: ValueSeries, inputs: Mapping[str, ValueSeries | None], known: list[Finding]
    ) -> list[Finding]:
        found, seen = [], {each.signal.column for each in known if each.signal.reason == "value_change"}
        current = [(source, each) for source, each in inputs.items() if each and self._is_current(source, each)]
        # The largest input is as a rule the one whose rows are kept.
        for source, theirs in sorted(current, key=lambda pair: -(pair[1].measured[-1].rows or 0)):
            columns = self._feeders.copies(asset, own.measured[-1].columns, source, theirs.measured[-1].columns)
            mismatches = relations.mismatches(relations.aligned(own.loads, theirs.loads), columns)
            by_day = {day.time: day for day in theirs.days}
            days = [(day, by_day[day.time]) for day in own.days if day.time in by_day and day.elapsed > 0.9]
            for each in mismatches or relations.mismatches(days, columns, by_day=True):
                if (column := each.own[0]) in seen:  # the input can't account for it, so no hint there will
                    known[:] = [e._replace(reading=None) if e.signal.column == column else e for e in known]
                else:
                    seen.add(column)
                    detail = evidence.of_mismatch(each, typed.title(source))
                    blamed = self._blamed(asset, each.began if mismatches else own.measured[-1].time)
                    weight = _WEIGHT if column else _OF_DUPLICATES
                    new = finding("value_change", weight, evidence.sentence(detail), *blamed, *filter(None, [column]))
                    new.signal.column = column or self._feeders.join_key(asset, own.measured[-1].columns)
                    found.append(new._replace(chart=partial(charts.of_mismatch, own, each, by_day=not mismatches)))
        return found

    def _with_feeders(self, asset: str, found: Finding, *, of_rows: bool = False) -> Finding:
        """If its rows changed, whatever decides those can account for any of its columns."""
        columns: list[str | None] = [*found.columns]
        if not columns or of_rows:
            columns.append(None)
        return found._replace(fed_by=self._feeders.of(asset, columns))

    def _follow_hints(self, asset: str, effect: Finding, found: dict[str, list[Finding]]) -> None:
        """A change may stand out only downstream. If nothing upstream accounts for it, a smaller one there may."""
        if not effect.fed_by or effect.is_old:
            return
        if any(reaches(other, cause, effect) for other in effect.fed_by for cause in found.get(other, ())):
            return
        for source in (source for source in effect.fed_by if source != asset):
            for own, hint in self._hints.get(source, ()):
                [cause] = self._found(source, own, [hint])
                is_new = all(each.signal.column != cause.signal.column for each in found[source])
                if is_new and _may_account(hint.reading, effect) and reaches(source, cause, effect):
                    found[source].append(self._with_feeders(source, cause))

    def as_origin(self, asset: str, found: list[Finding], *, is_below_another: bool) -> list[Finding]:
        """The findings of a suspect that nothing upstream explains, with what follows from that."""
        first, inputs = found[0], self._inputs.get(asset, ())
        if first.signal.reason != "value_change" or not first.fed_by or not inputs:
            return found
        if is_below_another:
            return [each._replace(weight=_BELOW_ANOTHER * each.weight) for each in found]
        feeding = [source for source in inputs if source in first.fed_by]
        if gaps := [f"{typed.title(source)} {gap}" for source in feeding if (gap := self.gap(source))]:
            remark = f"It may have begun further up: {', and '.join(gaps[:3])}."
            return [first._replace(signal=replace(first.signal, detail=f"{first.signal.detail} {remark}")), *found[1:]]
        is_hidden = any(map(self.has_only_counts, feeding))
        if first.columns and not is_hidden and unrecorded.has_same_code(self._case, self._versions[asset], found):
            detail = f"{first.signal.column} changed, though its inputs look as usual and its job's code is the same."
            signal = replace(first.signal, reason="unrecorded_change", detail=detail)
            return [first._replace(signal=signal, weight=first.weight + 0.01, chart=None), *found]
        return found


def _may_account(hint: Reading, effect: Finding) -> bool:
    """A slight change can't account for a huge one, unless it is in a column that decides which rows are kept."""
    if not effect.columns and hint.excess >= _STRONG_HINT:
        return True
    if not effect.reading or effect.reading.excess > _MOST_AMPLIFIED * hint.excess:
        return False
    kinds = {each.statistic.partition(CATEGORY)[0] for each in (hint, effect.reading)}
    return len(kinds) == 1 or hint.excess >= _STRONG_HINT
