"""Changes of an asset's code, inputs, columns and writers."""

from collections.abc import Iterator
from itertools import groupby, pairwise

from headwater.answers.assets.schema_history import difference, types_of
from headwater.answers.health.assets import AssetHistory, Histories
from headwater.answers.health.jobs import JobFacts, job_facts
from headwater.answers.health.writers import AssetWriter
from headwater.answers.why.signals import MOST_OF_A_KIND, AssetVersion, Case, Finding, finding
from headwater.model import times
from headwater.model.errors import shortened
from headwater.model.health import code
from headwater.model.health.cadence import AT_ONCE
from headwater.model.lineage.shapes import Effect, Shape
from headwater.model.lineage.writes import Write, is_drop
from headwater.model.results.explanations import Mode
from headwater.model.times import in_words as when
from headwater.store.graph import job_versions

_APART = 60 * times.MINUTE
_CODE_VERSIONS, _CODE_HISTORY = 4, 12
_ADDED_COLUMNS = 0.35


def of_runs(case: Case, version: AssetVersion, own: list[Write]) -> Iterator[Finding]:
    """`own` is one writer's versions, up to the one that was read."""
    history, latest, start = version.history, own[-1], min(version.last_read_at, case.recent)
    first = max(1, len(own) - max(1, sum(write.since > start for write in own)))
    pairs = [(end, own[end - 1], own[end]) for end in range(first, len(own))]
    shapes = [history.shape(write.shape) for write in own]
    found: list[Finding] = []
    for end, before, after in pairs:
        if (before.shape, before.code) == (after.shape, after.code) or _are_steps(before, after):
            continue
        changes = list(_reshaping(case.histories, history, shapes[: end + 1], after))
        if after.code and after.code != before.code:
            changes += _code_change_of_run(case, history, own[: end + 1])
        if changes and after is not latest and case.since is None and _is_undone(case, history, before, latest):
            continue
        if after.since > version.last_read_at:
            found += changes
        else:
            is_read = after is latest and not version.is_old
            found += [
                each.aged()
                for each in changes
                if is_read or (after.since > case.recent and each.weight > _ADDED_COLUMNS)
            ]
    for _, alike in groupby(sorted(found, key=lambda each: each.signal.reason), lambda each: each.signal.reason):
        yield from list(alike)[-3 * MOST_OF_A_KIND :]


def _are_steps(before: Write, after: Write) -> bool:
    """One task's statements, which some producers report as a run each."""
    return bool(after.family) and before.family == after.family and after.began - before.since < AT_ONCE


def _is_undone(case: Case, history: AssetHistory, before: Write, latest: Write) -> bool:
    """A table that is written afresh keeps nothing of a change that was taken back."""
    is_same = before.shape == latest.shape and _signature(case, before) == _signature(case, latest)
    return is_same and case.modes.of(history, latest) in (Mode.REPLACES, Mode.UNKNOWN)


def _signature(case: Case, write: Write) -> object:
    said = case.modes.code_of(write)
    return [code.signature(text or "", write.since) for text in (said.sql, said.source)], said.version


def _code_change_of_run(case: Case, history: AssetHistory, own: list[Write]) -> Iterator[Finding]:
    coded, latest = [write for write in own[-100:] if write.code] or own[-1:], own[-1]
    if len(coded) < 2 or coded[-2].code == latest.code or _signature(case, coded[-2]) == _signature(case, latest):
        return
    stretches = [each for each, _ in groupby(_signature(case, write) for write in coded[-_CODE_HISTORY:])]
    if stretches.count(stretches[-1]) <= 2:  # or else the job takes turns between several statements
        said = [case.modes.code_of(write) for write in coded[-_CODE_VERSIONS:]]
        yield from _code_change(case, said, history.shape(latest.shape).job_label, latest.run, latest.since)


def _code_change(case: Case, said: list[JobFacts], job: str | None, run: str | None, at: int) -> Iterator[Finding]:
    is_found = False
    for noun, texts in (("SQL", [each.sql for each in said]), ("code", [each.source for each in said])):
        if texts[-1] and code.has_changed(known := [text for text in texts if text], at):
            columns = (
                _changed_columns(known[-2], known[-1], said[-1].dialect) if noun == "SQL" and case.by_column else ()
            )
            detail = f"Its job's {noun} changed by {when(at)}: {code.difference(*known[-2:])}."
            yield finding("code_change", 0.8, detail, job, run, at, *columns).shown_by(
                before=known[-2], after=known[-1]
            )
            if not columns:
                return
            is_found = True
    *earlier, latest = versions = [each.version for each in said]
    # A repository's version changes with any file in it, so the text says more where there is one.
    is_settled = len(earlier) < 2 or len(set(earlier)) < len(earlier)
    if not (is_found or said[-1].source) and all(versions[-2:]) and latest != earlier[-1] and is_settled:
        detail = f"Its job's code changed from version {earlier[-1]} to {latest} by {when(at)}."
        yield finding("code_change", 0.5 if said[-1].sql else 0.6, detail, job, run, at)


def _changed_columns(before: str, after: str, dialect: str | None) -> set[str]:
    """Empty if any may have changed."""
    from headwater.sql.changed_columns import changed_columns  # the parser is slow to load

    return changed_columns(before, after, dialect) or set()


def _reshaping(histories: Histories, history: AssetHistory, shapes: list[Shape], write: Write) -> Iterator[Finding]:
    *earlier, latest = shapes
    if latest == earlier[-1]:
        return
    run, at = write.run if latest.is_run else None, write.since
    if latest.schema and (before := next((shape.schema for shape in reversed(earlier) if shape.schema), None)):
        yield from schema_change(histories, history.asset, before, latest.schema, latest.job_label, run, at)

    def inputs(shape: Shape) -> dict[str, str]:
        named = (histories.facts.shown.get(name, name) for name, _ in shape.sources)
        return {code.without_run_values(name): name for name in named}

    if inputs(latest).keys() == inputs(earlier[-1]).keys():
        return
    known = [each for each in map(inputs, earlier[-100:]) if each]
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
        weight = 0.85 if change.removed or change.retyped else _ADDED_COLUMNS
        detail = f"Its columns changed at {when(at)}: {shortened(str(change), 400)}."
        yield finding("schema_change", weight, detail, job, run, at, *change.added, *change.removed, *change.retyped)


def of_drops(case: Case, history: AssetHistory, read_at: int) -> Iterator[Finding]:
    """A DROP that left the table missing when it was read, or that cost it the earlier loads."""
    shapes = [(write, history.shape(write.shape)) for write in history.writes]
    drops = [
        (write, shape)
        for write, shape in shapes
        if write.since <= read_at and is_drop(shape, history.asset, case.histories.facts) and shape.evidence != "parsed"
    ]
    if not drops:
        return
    write, shape = drops[-1]
    # A staging table is dropped after every load.
    if shape.after_write or any(history.latest(write.since) - history.latest(w.since) == 1 for w, _ in drops[:-1]):
        return
    is_back = any(w.since >= write.since and w.began <= read_at and s.effect is not Effect.DROP for w, s in shapes)
    later = history.versions[history.latest(write.since - 1) + 1 : history.latest(read_at) + 1]
    is_short = bool(later) and all(case.modes.of(history, each) in (Mode.APPENDS, Mode.MERGES) for each in later)
    if not is_back or (is_short and write.since > case.recent):
        what = f"renamed to {shape.renamed}" if shape.renamed else "dropped"
        detail, run = f"It was {what} at {when(write.since)}.", write.run if shape.is_run else None
        yield finding("schema_change", 0.95, detail, shape.job_label, run, write.since)


def of_declarations(case: Case, version: AssetVersion) -> Iterator[Finding]:
    """What a scan found, or a SQL file or a manifest said."""
    history, session = version.history, case.histories.session
    by_job: dict[int, list[tuple[Write, Shape]]] = {}
    for write, shape in history.descriptions:
        by_job.setdefault(shape.job, []).append((write, shape))
    for job, said in by_job.items():
        # New code has had no effect on a table until a run has used it.
        until = history.moments[version.number] if version.number >= 0 and said[0][1].job_label else version.read_at
        for end, ((before, _), (after, shape)) in enumerate(pairwise(said), 2):
            if min(version.last_read_at, case.recent) < after.since <= until and before.since < after.since:
                changes = list(_reshaping(case.histories, history, [each for _, each in said[:end]], after))
                found = [job_versions.latest_position(session, job, write.since) for write in (before, after)]
                if len(facts := [job_facts(session, [each[1]]) for each in found if each]) == 2:
                    changes += _code_change(case, facts, shape.job_label, None, after.since)
                is_new = after.since > version.last_read_at
                yield from changes if is_new else (each.aged() for each in changes if each.weight > _ADDED_COLUMNS)


def new_writers(case: Case, version: AssetVersion, excused: set[Write]) -> Iterator[Finding]:
    """One that the usual job has written after since may still have left rows behind."""
    history = version.history
    for writer in history.writers:
        if not writer.versions or (write := writer.versions[0]).since != writer.first or write in excused:
            continue
        is_last = history.versions[version.number] == write
        is_new = is_last or version.last_read_at < write.since <= version.read_at
        if not (is_new or case.recent < write.since <= version.read_at) or not _is_settled(history, writer):
            continue
        label = history.shape(write.shape).job_label
        detail = f"{label} wrote it for the first time at {when(write.since)}."
        found = finding("new_writer", 0.85 if is_last else 0.55, detail, label, write.run, write.since)
        if is_new:
            yield found
        elif replaced := _replaced_by(history, writer, version.read_at):
            said = [case.modes.code_of(each) for each in (replaced, write)]
            shapes = [history.shape(each.shape) for each in (replaced, write)]
            changes = [*_code_change(case, said, label, write.run, write.since)]
            changes += _reshaping(case.histories, history, shapes, write)
            yield from (each.aged() for each in changes if each.weight > _ADDED_COLUMNS)
        elif _is_still_there(case, version, writer):
            yield found.aged()


def _replaced_by(history: AssetHistory, newcomer: AssetWriter, at: int) -> Write | None:
    """The last write of the job whose place it took, as after a renaming."""
    earlier = [each for each in history.writers if each.first < newcomer.first and each.latest(at) >= 0]
    last = (each.versions[each.latest(at)] for each in earlier if history.has_ended(each, at))
    return max((write for write in last if write.since < newcomer.first), key=lambda w: w.since, default=None)


def _is_still_there(case: Case, version: AssetVersion, writer: AssetWriter) -> bool:
    """Whether it changed a part of the table, and the latest run is known to have kept that."""
    history = version.history
    own, latest = (case.modes.of(history, w) for w in (writer.versions[0], history.versions[version.number]))
    return own is not Mode.REPLACES and latest in (Mode.APPENDS, Mode.MERGES)


def _is_settled(history: AssetHistory, newcomer: AssetWriter) -> bool:
    """Whether the table had its writers by then. On its first night they are all new."""
    earlier = [each for each in history.writers if each.first < newcomer.first]
    if len(earlier) == 1 and newcomer.first - earlier[0].first > _APART:
        return earlier[0].latest(newcomer.first) > 0 or len(newcomer.versions) == 1
    return any(len(each.occasions(each.latest(newcomer.first))) > 1 for each in earlier)
