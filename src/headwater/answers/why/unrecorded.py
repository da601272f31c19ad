"""Finds data that changed with no run to account for it, or while its inputs did not."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise

from headwater.answers.health.assets import AssetHistory
from headwater.answers.health.values import ValueSeries
from headwater.answers.why import charts
from headwater.answers.why.signals import AssetVersion, Case, Finding, finding
from headwater.model import times
from headwater.model.events.metrics import FEWEST_VALUES
from headwater.model.results.explanations import Mode
from headwater.model.values import batches, evidence
from headwater.model.values.batches import MeasuredBatch, MetricChange, is_same
from headwater.model.values.ranges import is_scheduled, usual_gap
from headwater.model.values.series import RECENT

_WEIGHT = 0.9
_MOST_COMPARED, _FEW_ROWS = 45, 5
_RECORDS = {"code_change", "inputs_change", "new_writer", "schema_change", "manual_change"}
_RECORDS |= {"failed_run", "hung_run", "doubled_load"}


def changes(
    case: Case, version: AssetVersion, own: ValueSeries, inputs: Mapping[str, ValueSeries | None], known: list[Finding]
) -> Iterator[Finding]:
    """The latest such change that is still in the table. `known` is what else was found of it."""
    history, measured = version.history, own.measured[-_MOST_COMPARED:]
    if own.is_part or any(each.is_estimate for each in measured[-2:]):
        return
    steps = list(pairwise(measured))
    start = min(measured[-1].time - RECENT, times.AFTER_ALL if case.since is None else case.since)
    reasons = [
        None if is_same(*step) else _unexplained(history, measured[: n + 2], inputs) for n, step in enumerate(steps)
    ]
    for number in range(len(steps) - 1, -1, -1):
        (before, after), reason = steps[number], reasons[number]
        if after.time <= start:
            return
        if not reason or (own.job and before.rows != after.rows):  # a job may measure only the rows that it reads
            continue
        is_habit = sum(map(bool, reasons[:number])) > max(1, number // 4)
        if is_habit or _is_repair(measured[: number + 2], reasons[:number]) or _is_recorded(known, before):
            return
        is_gone = _is_overwritten(case, version, after.time) or (
            after is not measured[-1] and is_same(before, measured[-1])
        )
        if is_gone and (case.since is None or after.time < case.since):
            return
        found = _finding(own, before, after, reason)
        if before.time >= version.read_at:
            found = found.aged("That was after the version in question had been read.")
        yield found.aged("It has been written since.") if is_gone else found
        return


def _unexplained(
    history: AssetHistory, measured: Sequence[MeasuredBatch], inputs: Mapping[str, ValueSeries | None]
) -> str | None:
    """Why the change in the last measurement is not accounted for, if it is not."""
    *earlier, before, after = measured
    if history.versions and history.read_from <= before.time and not _has_run(history, before.time, after.time):
        return "with no run to account for it"
    if inputs:
        settled = next((b.time for a, b in reversed(list(pairwise([*earlier, before]))) if not is_same(a, b)), None)
        slack = usual_gap([each.time for each in measured]) // 2
        period = (measured[0].time if settled is None else settled), after.time, slack
        is_dated = all(change.metric == "newest" for change in batches.changes(before, after))
        if not is_dated and all(each and _is_still(each.measured, *period) for each in inputs.values()):
            return "while its inputs did not"
    elif not history.versions and len(earlier) >= 2 and _is_edit(before, after):
        return _unlike_its_habit([*earlier, before], after)
    return None


def _unlike_its_habit(history: list[MeasuredBatch], edited: MeasuredBatch) -> str | None:
    """For a source, which changes with no known run all the time."""
    steps, before = list(pairwise(history)), history[-1]
    if any(_is_edit(*step) for step in steps):
        return None
    is_static = sum(not is_same(*step) for step in steps) <= len(steps) // 4
    if is_static or (
        before.rows == edited.rows and all(a.rows != b.rows for a, b in steps) and _is_soon(history, edited)
    ):
        return "with no run to account for it"
    # A list that grows, as of customers, is likely to have a row corrected or removed now and then.
    is_slight = all(_rows_worth(each, before) < _FEW_ROWS for each in batches.changes(before, edited))
    return None if is_slight or batches.growing_columns(history) is None else "though it has only ever gained rows"


def _rows_worth(change: MetricChange, before: MeasuredBatch) -> float:
    """About how many usual rows it would take to make that change."""
    is_total = change.metric in ("sum", "length")
    return _size(change) * (before.rows or 0) if is_total else abs(change.after - change.before)


def _is_soon(history: list[MeasuredBatch], latest: MeasuredBatch) -> bool:
    gap = usual_gap([each.time for each in history])
    return latest.time - history[-1].time < gap / 2 or not is_scheduled(gap)


def _has_run(history: AssetHistory, start: int, end: int) -> bool:
    """One that failed may have written too."""
    starts = (time for writer in history.writers for time in writer.latest_starts.values())
    return any(w.since > start and w.began <= end for w in history.versions) or any(start < t <= end for t in starts)


def _is_still(measured: Sequence[MeasuredBatch], start: int, end: int, slack: int) -> bool:
    """Whether an input was measured at about both times, in enough detail, and was the same throughout."""
    first, last = (min(range(len(measured)), key=lambda n: abs(measured[n].time - time)) for time in (start, end))
    is_covered = first < last and max(abs(measured[first].time - start), abs(measured[last].time - end)) <= slack
    is_detailed = (measured[last].rows or 0) >= FEWEST_VALUES or is_same(measured[0], measured[last])
    return is_covered and is_detailed and all(is_same(*step) for step in pairwise(measured[first : last + 1]))


def _is_edit(before: MeasuredBatch, after: MeasuredBatch) -> bool:
    """Rows were removed, or changed in place."""
    return (after.rows or 0) <= (before.rows or 0) and not is_same(before, after)


def _is_repair(measured: Sequence[MeasuredBatch], reasons: Sequence[str | None]) -> bool:
    """It puts back what was there before an earlier change of this kind."""
    return any(reason and is_same(measured[number], measured[-1]) for number, reason in enumerate(reasons))


def _is_recorded(known: list[Finding], before: MeasuredBatch) -> bool:
    signals = (each.signal for each in known if each.signal.reason in _RECORDS)
    return any(signal.at and signal.at >= times.to_datetime(before.time) for signal in signals)


def _is_overwritten(case: Case, version: AssetVersion, at: int) -> bool:
    history = version.history
    later = [write for write in history.versions[: version.number + 1] if write.began > at]
    return any(case.modes.of(history, write) in (Mode.REPLACES, Mode.UNKNOWN) for write in later)


def _finding(own: ValueSeries, before: MeasuredBatch, after: MeasuredBatch, reason: str) -> Finding:
    found = list(batches.changes(before, after))
    rows = [each for each in found if each.column is None]
    listed = rows or sorted(found, key=_size, reverse=True)
    if not rows:  # in the column's own order, which has its sum before its categories
        listed = [each for each in found if each.column == listed[0].column] + listed
    facts = evidence.listed(map(evidence.of_change, listed))
    period = f"between {times.in_words(before.time)} and {times.in_words(after.time)}"
    detail = f"Its data changed {period}, {reason}: {facts}"
    columns = () if rows else {each.column for each in found if each.column}
    each = finding("unrecorded_change", _WEIGHT, evidence.sentence(detail), None, None, after.time, *columns)
    each.signal.column = listed[0].column
    return each._replace(chart=partial(charts.of_change, own, listed[0], after.time))


def _size(change: MetricChange) -> float:
    return abs(change.after - change.before) / max(abs(change.after), abs(change.before))


def has_same_code(case: Case, version: AssetVersion, found: list[Finding]) -> bool:
    """Whether the hub has its writer's code, and has seen no change in it."""
    history = version.history
    has_code = history.versions[version.number].code if version.number >= 0 else None
    is_declared = any(shape.evidence == "parsed" for _, shape in history.descriptions)
    return bool(has_code or is_declared) and not any(each.signal.reason in _RECORDS for each in found)
