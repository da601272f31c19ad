"""Looks at every asset once, and collects what is wrong with it and what could not be judged."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from headwater.answers.assets.tags import TagPropagation
from headwater.answers.health.assets import AssetHistory
from headwater.answers.health.status import HealthChecker, Trouble
from headwater.answers.health.values import ValueHistories
from headwater.answers.status.series import Measurements, series_of
from headwater.answers.status.spells import PLAINLY_ODD, follow
from headwater.answers.why import delays
from headwater.answers.why.signals import Finding, finding
from headwater.model import times
from headwater.model.health.cadence import usual_interval
from headwater.model.health.incidents import OddColumn, Spell
from headwater.model.results.findings import Reason
from headwater.model.values.evidence import sentence
from headwater.store.db.database import Session

_AT_ONCE = 250
_LEAST_DELAY = 10 * times.MINUTE
_WEIGHTS: dict[Reason, float] = {"failed_run": 0.9, "hung_run": 0.88, "value_change": 0.76}
_USUAL_WEIGHT, _OF_A_WARNING = 0.7, 0.45
_NO_RUNS = "No run is known, so a failure or a delay would not show."
_FEW_RUNS = "There are too few runs to tell whether they are late."
_NO_METRICS = "There is no profile, so odd values in a column would not show."
_FEW_METRICS = "There are too few profiles to tell what is usual."
_OLD_METRICS = "They have not been profiled since they were last written."


class Sign(NamedTuple):
    """A finding of the kind that `why` ranks, dated from when it began."""

    finding: Finding
    is_plain: bool = True
    """If not, it is too slight to be an incident, but it may be the cause of one."""


class Examination:
    def __init__(self, session: Session, at: int | None, known: Mapping[str, list[Spell]]) -> None:
        self._session, self._at, self._known = session, at, known
        self.now = times.now() if at is None else at
        self.signs: dict[str, list[Sign]] = {}
        self.spells: dict[str, list[Spell]] = {}
        self.written: dict[str, int] = {}
        """When the latest run that wrote each asset began."""
        self.unchecked: dict[str, list[str]] = defaultdict(list)

    @cached_property
    def _sensitive(self) -> dict[str, set[str]]:
        return TagPropagation(self._session).every_sensitive_column()

    def examine(self, assets: list[str]) -> None:
        for start in range(0, len(assets), _AT_ONCE):  # so that memory doesn't grow with the estate
            checker, chunk = HealthChecker(self._session, self._at), assets[start : start + _AT_ONCE]
            checker.histories.load(chunk)
            values = ValueHistories(checker.histories, lambda asset: self._sensitive.get(asset, set()))
            for asset in chunk:
                self._examine(checker, values, checker.histories[asset])

    def _examine(self, checker: HealthChecker, values: ValueHistories, history: AssetHistory) -> None:
        asset, known = history.asset, self._known.get(history.asset, [])
        series = list(series_of(checker.histories, values, history, known))
        odd, spells = follow(series, known, self.now)
        signs = [
            *(_of_trouble(each, self.now) for each in checker.troubles(history)),
            *(_of_values(history, each) for each in odd),
        ]
        if not any(each.is_plain or each.finding.signal.reason == "late" for each in signs):
            signs += self._due(history)
        if signs:
            self.signs[asset] = sorted(signs, key=lambda each: (not each.is_plain, -each.finding.weight))
        if spells:
            self.spells[asset] = spells
        if history.versions:
            self.written[asset] = history.versions[-1].began
        for gap in _gaps(history, series):
            self.unchecked[gap].append(asset)

    def _due(self, history: AssetHistory) -> Iterator[Sign]:
        """A reader's grace may run out before that of the job that it waits for."""
        for writer in history.expected(self.now):
            if writer.has_cadence(self.now) and delays.is_due(writer, self.now):
                moments = writer.occasions(writer.latest(self.now))
                [late] = delays.lateness(writer, self.now, is_known=True)
                due = moments[-1] + (usual_interval(moments, 1) or 0)
                yield Sign(finding("late", late.weight, late.signal.detail, writer.label, None, due), False)


def _of_trouble(trouble: Trouble, now: int) -> Sign:
    reason, health, detail = trouble.reason, trouble.health, trouble.health.detail or ""
    when = times.in_words(health.at or trouble.began)
    if reason == "failed_run":
        detail = f"{health.job} failed at {when}" + f": {detail}" * bool(detail)
    elif reason == "failed_assertion":
        detail = f"The test {detail} failed at {when}"
    elif reason == "late":
        detail = f"It has not been written since {when}. {detail}"
    weight = _OF_A_WARNING if trouble.is_warning else _WEIGHTS.get(reason, _USUAL_WEIGHT)
    columns = filter(None, [trouble.column])
    found = finding(reason, weight, sentence(detail), health.job, health.run, trouble.began, *columns)
    return Sign(found, reason != "late" or now - trouble.began >= _LEAST_DELAY)


def _of_values(history: AssetHistory, odd: OddColumn) -> Sign:
    reason: Reason = "value_change" if odd.column else "row_count"
    write = history.versions[number] if (number := history.latest(odd.began)) >= 0 else None
    job, run = (history.shape(write.shape).job_label, write.run) if write else (None, None)
    columns = [odd.column] if odd.column and odd.statistic not in ("duplicates", "repeats") else []
    found = finding(reason, _WEIGHTS.get(reason, _USUAL_WEIGHT), odd.detail, job, run, odd.began, *columns)
    found.signal.column = odd.column
    return Sign(found, odd.excess >= PLAINLY_ODD)


def _gaps(history: AssetHistory, series: list[Measurements]) -> Iterator[str]:
    if not history.writers:
        yield _NO_RUNS
    elif not any(usual_interval(each.occasions(len(each.versions) - 1)) for each in history.writers):
        yield _FEW_RUNS
    if not (profiles := [each for each in series if each.has_columns]):
        yield _NO_METRICS
    elif not any(each.can_be_judged for each in profiles):
        yield _FEW_METRICS
    elif history.versions and all(each.latest < history.versions[-1].began for each in profiles):
        yield _OLD_METRICS
