"""The kinds of finding. Each is weighted by how often it is the real cause."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from headwater.answers.health.assets import AssetHistory, Histories
from headwater.answers.health.modes import Modes
from headwater.model import times
from headwater.model.results.descriptions import MetricHistory
from headwater.model.results.findings import Reason, Signal, SignalEvidence
from headwater.model.values.readings import Reading

OLD_NEWS = 0.7
"""For what earlier versions of the root had already seen."""
MOST_OF_A_KIND = 3

Scope = dict[str, set[str] | None]
"""The assets that can reach a column, each with its columns that do, or None if any may."""


class Finding(NamedTuple):
    signal: Signal
    weight: float
    columns: frozenset[str] = frozenset()
    """Those that it concerns, in lower case, if it doesn't concern them all."""
    is_old: bool = False
    fed_by: Scope | None = None
    """For a finding in the values: all that could account for it."""
    reading: Reading | None = None
    evidence: SignalEvidence = SignalEvidence()
    chart: Callable[[], MetricHistory | None] | None = None

    def shown_by(self, **evidence: str | None) -> "Finding":
        return self._replace(evidence=replace(self.evidence, **evidence))

    def unnamed(self) -> "Finding":
        """A run that ended after the root was written can explain a delay, but not the wrong number."""
        return self._replace(signal=replace(self.signal, run=None))

    def aged(self, remark: str = "") -> "Finding":
        signal = replace(self.signal, detail=f"{self.signal.detail} {remark}".rstrip())
        return self._replace(signal=signal, weight=self.weight * OLD_NEWS, is_old=True)


def finding(
    reason: Reason, weight: float, detail: str, job: str | None, run: str | None, at: int | None, *columns: str
) -> Finding:
    column = columns[0] if len(columns) == 1 else None
    signal = Signal(reason, detail, job, run, None if at is None else times.to_datetime(at), column)
    return Finding(signal, weight, frozenset(column.lower() for column in columns), evidence=SignalEvidence(job, run))


def concerns(found: Finding, columns: set[str] | None) -> bool:
    if not found.columns or columns is None:
        return True
    return not {name.partition(".")[0] for name in found.columns}.isdisjoint(name.partition(".")[0] for name in columns)


def reaches(asset: str, cause: Finding, effect: Finding) -> bool:
    """Whether a finding upstream is in the rows or the columns that feed the effect."""
    return effect.fed_by is None or (asset in effect.fed_by and concerns(cause, effect.fed_by[asset]))


class Case(NamedTuple):
    """The context that all the checks of one `why` query share."""

    histories: Histories
    modes: Modes
    made: int
    """When the root was written, or else the time that is asked about."""
    since: int | None
    """When the number was last right, if the user has said."""
    recent: int
    """A change after this counts, however often the pipeline has run since."""
    by_column: bool


class AssetVersion(NamedTuple):
    """The version of an asset that one reader read."""

    history: AssetHistory
    number: int
    """Among the history's versions, or -1 if no run had written it."""
    read_at: int
    last_read_at: int
    """When the root's previous version had read it, or the last time that the number was right."""
    is_old: bool = False

    @property
    def replaced_at(self) -> int:
        moments = self.history.moments
        return moments[self.number + 1] if self.number + 1 < len(moments) else times.AFTER_ALL
