"""What can be odd about one version of an asset. Each finding is weighed by how often it is the real cause."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from headwater.answers.jobs import JobFacts, code_at, job_facts
from headwater.answers.schema_history import difference, types_of
from headwater.answers.why.history import Histories, History
from headwater.model import code, times
from headwater.model import runs as run_rules
from headwater.model.changes import ManualChange
from headwater.model.errors import shortened
from headwater.model.findings import Reason, Signal
from headwater.model.keys import name_key
from headwater.model.shapes import Shape
from headwater.model.times import in_words as when
from headwater.model.volumes import outlier
from headwater.model.writes import Write
from headwater.store import assets, milestones

_MANUAL_CHANGES_COUNT_FOR = 30 * times.DAY
_APART = 60 * times.MINUTE
_APPENDS = re.compile(r"\b(?:insert into|merge|update)\b")
_REPLACES = re.compile(r"\b(?:truncate|overwrite|replace|drop)\b")
_CODE_VERSIONS = 4
_OLD_NEWS = 0.6
"""For a change that earlier versions of the root had already seen."""


class Finding(NamedTuple):
    signal: Signal
    weight: float
    columns: frozenset[str] = frozenset()
    """Those that it concerns, in lower case, if it doesn't concern them all."""


def finding(
    reason: Reason, weight: float, detail: str, job: str | None, run: str | None, at: int | None, *columns: str
) -> Finding:
    signal = Signal(reason, detail, job, run, None if at is None else times.to_datetime(at))
    return Finding(signal, weight, frozenset(column.lower() for column in columns))


class Version(NamedTuple):
    """An asset as one reader found it."""

    history: History
    number: int
    """Among the history's versions, or -1 if no run had written it."""
    read_at: int
    last_read_at: int
    """When the root's previous version had read it, or the last time that the number was right."""


def oddities(histories: Histories, version: Version) -> Iterator[Finding]:
    history = version.history
    if history.manual_changes:
        yield from _manual_changes(histories, version)
    if history.notable:
        yield from failed_assertions(histories, version)
    if history.is_declared:
        yield from _declared_changes(histories, version)
    if version.number < 0:
        return
    own = history.of_job(version.number)
    yield from _row_count(history, own)
    if len(history.jobs) > 1:
        yield from _new_writers(histories, version)
    if len(own) < 2 or (
        own[-2].since <= version.last_read_at and (own[-2].shape, own[-2].code) == (own[-1].shape, own[-1].code)
    ):
        return
    news = max(1, sum(write.since > version.last_read_at for write in own))
    for end in range(max(1, len(own) - news), len(own)):
        before, after = own[end - 1], own[end]
        if before.shape != after.shape or before.code != after.code:
            fade = 1 if after.since > version.last_read_at else _OLD_NEWS
            yield from (
                each._replace(weight=each.weight * fade) for each in _changes(histories, history, own[: end + 1])
            )


def _manual_changes(histories: Histories, version: Version) -> Iterator[Finding]:
    """One that a later run has written over is gone."""
    written = version.history.versions[version.number] if version.number >= 0 else None
    is_replaced = written and not (written.adds_only or written.streams)
    since = written.began if written and is_replaced else version.read_at - _MANUAL_CHANGES_COUNT_FOR
    if written and is_replaced and version.last_read_at < since:
        sql = code.essence(
            code_at(histories.session, version.history.shape(written.shape).job, written.since).sql or ""
        )
        since = version.last_read_at if _APPENDS.search(sql) and not _REPLACES.search(sql) else since
    for note in version.history.manual_changes:
        if (
            isinstance(edit := note.edit, ManualChange)
            and since <= (at := times.parse(edit.at or "")) <= version.read_at
        ):
            weight = 0.95 * (1 if at > version.last_read_at else _OLD_NEWS)
            by = f", recorded by {note.sender}" if note.sender else ""
            detail = f"{edit.column or 'Its data'} was changed by hand at {when(at)}{by}: {shortened(edit.text, 300)}"
            yield finding("manual_change", weight, detail, None, None, at, *filter(None, [edit.column]))


def failed_assertions(histories: Histories, version: Version) -> Iterator[Finding]:
    """A test may run long after the version that it finds wrong was read, so the run to blame is the writer."""
    history, number = version.history, version.number
    written = history.versions[number] if number >= 0 else None
    start = written.began if written else times.BEFORE_ALL
    end = history.moments[number + 1] if number + 1 < len(history.moments) else times.AFTER_ALL
    outcomes: dict[tuple[str, str | None], list[tuple[int, bool, str | None]]] = {}
    for run in histories.runs(history.notable):
        of_run = {
            (verdict.name, verdict.column): (mark.time, verdict.success, verdict.severity)
            for mark in run.marks
            if mark.time < end
            for access in mark.accesses
            if access.fqn in history.names
            for verdict in access.verdicts
        }
        for test, outcome in of_run.items():
            outcomes.setdefault(test, []).append(outcome)
    for (name, column), results in outcomes.items():
        *earlier, (at, success, severity) = sorted(results, key=lambda result: result[0])
        is_chronic = len(earlier) >= 3 and not any(passed for _, passed, _ in earlier[-3:])
        is_warning = (severity or "").lower().startswith("warn")
        if not success and at >= start and not (is_chronic and is_warning):
            tested = f"{name} on {column}" if column else name
            detail = f"The assertion {tested} failed at {when(at)}" + ", as it had the three times before" * is_chronic
            weight = 0.3 if is_chronic else 0.45 if is_warning else 0.7
            job = history.shape(written.shape).job_label if written else None
            yield finding("failed_assertion", weight, f"{detail}.", job, written.run if written else None, at)


def _row_count(history: History, own: list[Write]) -> Iterator[Finding]:
    latest = own[-1]
    if latest.rows is not None and not latest.streams:
        earlier = [(write.since, write.rows) for write in own[:-1] if write.rows is not None]
        if odd := outlier(earlier, (latest.since, latest.rows)):
            detail = (
                f"{latest.rows:,} rows were written at {when(latest.since)}, where about {odd.expected:,} were due."
            )
            job = history.shape(latest.shape).job_label
            yield finding("row_count", row_weight(odd.excess), detail, job, latest.run, latest.since)


def row_weight(excess: float) -> float:
    return min(0.8, 0.45 + 0.1 * excess)


def _new_writers(histories: Histories, version: Version) -> Iterator[Finding]:
    """One that the usual job has written after since may still have left rows behind."""
    history = version.history
    versions = history.versions[: version.number + 1]
    summary = [
        w for row in assets.kept(histories.session, [name_key(history.asset)]).values() for w in row.summary.writes
    ]
    histories.facts.load(summary)
    first: dict[int, int] = {}
    for write in [*summary, *versions]:
        if (shape := history.shape(write.shape)).is_run:
            first[shape.job] = min(write.earliest, first.get(shape.job, write.earliest))
    jobs = [history.shape(write.shape).job for write in versions]
    for number, write in enumerate(versions):
        is_last = number == version.number
        # Where each run has a job of its own, a new one is no news.
        is_settled = len(set(jobs[:number][-6:])) < len(jobs[:number][-6:]) or (
            number == 1 and write.since - versions[0].since > _APART
        )
        if first[jobs[number]] == write.since and is_settled and (is_last or write.since > version.last_read_at):
            label = history.shape(write.shape).job_label
            detail = f"{label}, which had never written here, did so at {when(write.since)}."
            yield finding("new_writer", 0.85 if is_last else 0.55, detail, label, write.run, write.since)


def _changes(histories: Histories, history: History, own: list[Write]) -> Iterator[Finding]:
    """Between the last of a job's writes and those before it."""
    latest, shapes = own[-1], [history.shape(write.shape) for write in own]
    yield from _reshaping(histories, history, shapes, latest.run, latest.since)
    coded = [write for write in own if write.code][-_CODE_VERSIONS:]
    if len(coded) > 1 and coded[-1] is latest and coded[-2].code != latest.code:
        said = [job_facts(histories.session, [m.position for m in histories.run_of(w).marks if m.code]) for w in coded]
        yield from _code_change(said, shapes[-1].job_label, latest.run, latest.since)


def _reshaping(
    histories: Histories, history: History, shapes: list[Shape], run: str | None, at: int
) -> Iterator[Finding]:
    *earlier, latest = shapes
    if latest.schema and (before := next((shape.schema for shape in reversed(earlier) if shape.schema), None)):
        yield from schema_change(histories, history.asset, before, latest.schema, latest.job_label, run, at)

    def inputs(shape: Shape) -> dict[str, str]:
        named = (histories.facts.shown.get(name, name) for name, _ in shape.sources)
        return {code.without_run_values(name): name for name in named}

    known = [each for each in map(inputs, earlier) if each]
    new, sets = inputs(latest), [frozenset(each) for each in known]
    is_settled = len(sets) < 3 or 2 * len(set(sets[-8:])) <= len(sets[-8:]) + 1
    if new and known and is_settled and frozenset(new) != sets[-1] and sets.count(frozenset(new)) < 2:
        came, went = ([a[key] for key in a if key not in b] for a, b in ((new, known[-1]), (known[-1], new)))
        parts = [
            f"{verb} {', '.join(names)}" for verb, names in (("now reads", came), ("no longer reads", went)) if names
        ]
        detail = f"As of {when(at)}, its job {shortened(' and '.join(parts), 400)}."
        yield finding("inputs_change", 0.8, detail, latest.job_label, run, at)


def schema_change(
    histories: Histories, asset: str, before: int, after: int, job: str | None, run: str | None, at: int
) -> Iterator[Finding]:
    schemas = histories.stored.schemas
    if before != after and (change := difference(asset, types_of(schemas[before]), types_of(schemas[after]))):
        weight = 0.85 if change.removed or change.retyped else 0.35
        columns = *change.added, *change.removed, *change.retyped
        yield finding(
            "schema_change",
            weight,
            f"Its columns changed at {when(at)}: {shortened(str(change), 400)}.",
            job,
            run,
            at,
            *columns,
        )


def _code_change(said: list[JobFacts], job: str | None, run: str | None, at: int) -> Iterator[Finding]:
    for noun, texts in (("SQL", [each.sql for each in said]), ("code", [each.source for each in said])):
        if texts[-1] and code.has_changed(known := [text for text in texts if text], at):
            detail = f"Its job's {noun} changed by {when(at)}: {code.difference(*known[-2:])}."
            yield finding("code_change", 0.8, detail, job, run, at)
            return
    *earlier, latest = versions = [each.version for each in said]
    # A repository's version changes with any file in it, so the text says more where there is one.
    is_settled = len(earlier) < 2 or len(set(earlier)) < len(earlier)
    if not said[-1].source and all(versions[-2:]) and latest != earlier[-1] and is_settled:
        detail = f"Its job's code went from version {earlier[-1]} to {latest} by {when(at)}."
        yield finding("code_change", 0.5 if said[-1].sql else 0.6, detail, job, run, at)


def _declared_changes(histories: Histories, version: Version) -> Iterator[Finding]:
    """What a scan found, or a SQL file or a manifest said, since the root's previous version."""
    history, by_job = version.history, dict[int, list[tuple[Write, Shape]]]()
    for write, shape in history.descriptions:
        by_job.setdefault(shape.job, []).append((write, shape))
    for job, said in by_job.items():
        # New code has had no effect on a table until a run has used it.
        until = history.moments[version.number] if version.number >= 0 and said[0][1].job_label else version.read_at
        for end, ((before, _), (after, shape)) in enumerate(pairwise(said), 2):
            if version.last_read_at < after.since <= until and before.since < after.since:
                yield from _reshaping(histories, history, [each for _, each in said[:end]], None, after.since)
                found = [milestones.latest_position(histories.session, job, write.since) for write in (before, after)]
                facts = [job_facts(histories.session, [each[1]]) for each in found if each]
                yield from _code_change(facts, shape.job_label, None, after.since) if len(facts) == 2 else ()


def reported_by_reader(histories: Histories, source: History, reader: list[Write]) -> Iterator[Finding]:
    """Of an asset that no known run writes, its reader's counts and schemas are all that there is."""
    counts, schemas, contents = [], [], histories.stored.contents.__getitem__
    for write in reader[-45:]:
        run = histories.run_of(write)
        read = [a.rows for a in run_rules.accesses(run, contents) if a.is_input and a.fqn in source.names]
        if known := [rows for rows in read if rows is not None]:
            counts.append((write.since, sum(known)))
        mentions = [each for mark in run.marks for each in contents(mark.content).inputs if each.fqn in source.names]
        schemas += [(write, each.schema) for each in mentions if each.schema][-1:]
    latest = reader[-1]
    job = source.shape(latest.shape).job_label
    if counts and counts[-1][0] == latest.since and (odd := outlier(counts[:-1], counts[-1])):
        detail = f"{counts[-1][1]:,} rows were read at {when(latest.began)}, where about {odd.expected:,} were due."
        yield finding("row_count", row_weight(odd.excess), detail, job, latest.run, latest.began)
    if len(schemas) > 1 and schemas[-1][0] is latest and reader[-2].code == latest.code:
        yield from schema_change(histories, source.asset, schemas[-2][1], schemas[-1][1], job, latest.run, latest.began)
