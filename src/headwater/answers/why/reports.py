"""Findings from manual changes and failed tests."""

from collections.abc import Callable, Iterator

from headwater.answers.why.signals import AssetVersion, Case, Finding, finding
from headwater.model import times
from headwater.model.errors import shortened
from headwater.model.lineage.runs import Run
from headwater.model.lineage.writes import Write
from headwater.model.log.changes import ManualChange
from headwater.model.results.explanations import Mode
from headwater.model.times import in_words as when

MANUAL_CHANGE_COUNTS_FOR = 30 * times.DAY


def manual_changes(case: Case, version: AssetVersion, writes: list[Write]) -> Iterator[Finding]:
    """One that a later run has written over is gone. `writes` are each writer's latest."""
    overwritten = overwritten_at(case, version, writes, max)
    for logged in version.history.manual_changes:
        if not isinstance(edit := logged.edit, ManualChange) or (at := times.parse(edit.at or "")) > version.read_at:
            continue
        stands = at >= max(overwritten, version.read_at - MANUAL_CHANGE_COUNTS_FOR)
        if stands or (case.since is not None and at >= case.since):
            by = f", recorded by {logged.sender}" if logged.sender else ""
            detail = f"{edit.column or 'Its data'} was changed by hand at {when(at)}{by}: {shortened(edit.text, 300)}"
            found = finding("manual_change", 0.95, detail, None, None, at, *filter(None, [edit.column]))
            yield found if at > version.last_read_at and at >= overwritten else found.aged()


def overwritten_at(case: Case, version: AssetVersion, writes: list[Write], pick: Callable[[list[int]], int]) -> int:
    """Writers that may replace the table are taken to. `pick` chooses among the times at which they began."""
    modes = [(case.modes.of(version.history, write), write) for write in writes]
    if replaced := [write.began for mode, write in modes if mode is Mode.REPLACES]:
        return max(replaced)
    if any(mode is not Mode.UNKNOWN or write.adds_only for mode, write in modes):
        return times.BEFORE_ALL
    return pick([write.began for write in writes] or [times.BEFORE_ALL])


def failed_assertions(case: Case, version: AssetVersion, writes: list[Write]) -> Iterator[Finding]:
    """A test may run long after the version that it finds wrong was read, so the run to blame is the writer."""
    history = version.history
    outcomes: dict[tuple[str, str | None], list[tuple[int, bool, str | None, Run]]] = {}
    for run in case.histories.runs(history.notable):
        of_run = {
            (verdict.name, verdict.column): (mark.time, verdict.success, verdict.severity, run)
            for mark in run.marks
            if mark.time < version.replaced_at
            for access in mark.accesses
            if access.fqn in history.names
            for verdict in access.verdicts
        }
        for test, outcome in of_run.items():
            outcomes.setdefault(test, []).append(outcome)
    for (name, column), results in outcomes.items():
        results.sort(key=lambda result: result[0])
        failed = [index for index, (_, success, *_) in enumerate(results) if not success]
        if not failed:
            continue
        last = len(results) - 1
        stands = failed[-1] == last and (
            results[last][0] >= overwritten_at(case, version, writes, min) or results[last][0] > version.last_read_at
        )
        since = [index for index in failed if case.since is not None and results[index][0] > case.since]
        if not stands and not since:
            continue
        index = last if stands else since[0]
        at, _, severity, test_run = results[index]
        first = since[0] if since else index
        is_chronic = first >= 3 and not any(passed for _, passed, *_ in results[first - 3 : first])
        is_warning = (severity or "").lower().startswith("warn")
        if is_chronic and is_warning:
            continue
        tested = f"{name} on {column}" if column else name
        detail = (
            f"The assertion {tested} failed at {when(at)}" + ". It also failed the previous three times" * is_chronic
        )
        weight = 0.3 if is_chronic else 0.45 if is_warning else 0.7
        written = history.versions[number] if (number := history.latest(at)) >= 0 else None
        job, run_id = (history.shape(written.shape).job_label, written.run) if written else (None, None)
        found = finding("failed_assertion", weight, f"{detail}.", job, run_id, at, *filter(None, [column]))
        found = found.shown_by(job=test_run.job_label, run=test_run.run_id)
        yield found if stands else found.aged("It has passed since." * results[last][1])
