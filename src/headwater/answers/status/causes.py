"""Groups symptoms by their cause, in one pass down the graph, by the rules with which `why` tells an echo."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple, cast

from headwater.answers.status.symptoms import Examination, Sign
from headwater.answers.why.feeders import Feeders
from headwater.answers.why.signals import Finding
from headwater.answers.why.verdict import cause_of
from headwater.model import times
from headwater.model.results.status import Symptom, SymptomReason
from headwater.model.values.series import RECENT

_WAITING = ("late", "hung_run")
_OF_A_JOB = (*_WAITING, "failed_run")
_OF_VALUES = ("value_change", "row_count")
_SEEN_LATER = 20 * 60 * times.MINUTE
"""A cause may be measured, or fall due, after its effect."""
_MOST_CARRIED = 50


class _Upstream(NamedTuple):
    asset: str
    finding: Finding
    is_holding: bool = True
    """Nothing on the way from it has run since it began, so it may be what a job is waiting for."""


def groups(seen: Examination, inputs: Mapping[str, list[str]], feeders: Feeders) -> list[list[Symptom]]:
    """`inputs` has the assets with a sign, and all below them. Each group begins with its cause's main symptom."""
    causes: dict[str, str | None] = {}
    carried: dict[str, list[_Upstream]] = {}
    for asset in sources_first(inputs):
        above = [each for source in inputs[asset] for each in carried.get(source, ())]
        signs = seen.signs.get(asset, [])
        if signs:
            causes[asset] = _cause(asset, signs, above, seen, causes, feeders) if above else None
        written = seen.written.get(asset, times.BEFORE_ALL)
        passed = [each._replace(is_holding=False) if written > _began(each.finding) else each for each in above]
        carried[asset] = _distinct(passed + [_Upstream(asset, each.finding) for each in signs], causes)
    members, of_job = defaultdict(list), dict[object, str]()
    for asset in sorted(causes, key=lambda each: (bool(causes[each]), not seen.signs[each][0].is_plain, each)):
        origin = causes[asset] or asset
        main = seen.signs[origin][0].finding.signal
        is_of_job = main.reason in _OF_A_JOB and main.job  # one job may write several assets
        members[of_job.setdefault(main.job, origin) if is_of_job else origin].append(asset)
    return [
        [_symptom(asset, sign.finding) for asset in assets for sign in seen.signs[asset]]
        for assets in members.values()
        if any(seen.signs[asset][0].is_plain for asset in assets)
    ]


def _cause(
    asset: str,
    signs: list[Sign],
    above: list[_Upstream],
    seen: Examination,
    causes: dict[str, str | None],
    feeders: Feeders,
) -> str | None:
    own = [each.finding for each in signs if each.is_plain == signs[0].is_plain]
    of_rows = [None] * any(not each.columns for each in own)
    own = [
        each._replace(fed_by=feeders.of(asset, [*each.columns, *of_rows])) if each.signal.reason in _OF_VALUES else each
        for each in own
    ]
    candidates: dict[str, list[Finding]] = defaultdict(list)
    for each in above:
        if any(_is_timely(each, effect, seen.written.get(asset, times.BEFORE_ALL)) for effect in own):
            candidates[each.asset].append(each.finding)
    for origin in {causes[other] for other in candidates} - candidates.keys():
        if origin:
            candidates[origin] = [seen.signs[origin][0].finding]
    return cause_of(own, candidates, causes)


def _is_timely(cause: _Upstream, effect: Finding, written: int) -> bool:
    """An old fault upstream must not hide a new one, nor a new one take over an old one."""
    lead = _began(effect) - _began(cause.finding)
    if effect.signal.reason in _WAITING:
        return cause.is_holding and lead > -_SEEN_LATER and written < _began(cause.finding) + _SEEN_LATER
    return -_SEEN_LATER < lead < RECENT


def _began(found: Finding) -> int:
    assert found.signal.at
    return times.from_datetime(found.signal.at)


def _distinct(found: list[_Upstream], causes: Mapping[str, str | None]) -> list[_Upstream]:
    """The nearest of each kind from each origin, so that a long chain of echoes costs no more than a short one."""
    kinds = {
        (causes[e.asset] or e.asset, not causes[e.asset], e.finding.signal.reason, e.finding.columns, e.is_holding): e
        for e in found
    }
    return sorted(kinds.values(), key=lambda each: (not causes[each.asset], _began(each.finding)))[-_MOST_CARRIED:]


def sources_first(inputs: Mapping[str, list[str]]) -> Iterator[str]:
    """A cycle is cut where it is entered."""
    entered, stack = set[str](), [(asset, False) for asset in sorted(inputs)]
    while stack:
        asset, is_ready = stack.pop()
        if is_ready:
            yield asset
        elif asset not in entered:
            entered.add(asset)
            stack += [(asset, True), *((source, False) for source in inputs[asset])]


def _symptom(asset: str, found: Finding) -> Symptom:
    signal, since = found.signal, times.to_datetime(_began(found))
    reason = cast("SymptomReason", signal.reason)
    return Symptom(asset, reason, signal.detail, since, signal.job, signal.run, signal.column)
