"""Works out a job's uses from the events that describe its current code."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from headwater.answers.health.jobs import facets_of_job
from headwater.answers.impact.uses.sql import EventSql, dialect_in
from headwater.model import times
from headwater.model.events import facets, properties
from headwater.model.events.contents import EVERY_COLUMN, Content, OutputLineage, accumulate
from headwater.model.events.event import Access
from headwater.model.events.facets import Facets
from headwater.model.events.jobs import job_named
from headwater.model.events.reader import EventReader
from headwater.model.events.routines import RoutineCode
from headwater.model.health import code
from headwater.model.keys import run_key
from headwater.model.lineage import runs as run_rules
from headwater.model.lineage.runs import Run
from headwater.model.lineage.uses import JobUses, SqlProblem, TableUse, Uses
from headwater.sources.analysis.uses import sql_problem, uses_of
from headwater.sql.text.placeholders import OLD_MARK
from headwater.store.db.database import Session
from headwater.store.graph import job_versions, jobs, runs
from headwater.store.graph.values import Values
from headwater.store.log import log
from headwater.store.store import folds_paths

_DECLARATIONS_SEARCHED = 20
_STAR_OR_TEMPLATE = re.compile(r"(?:select|distinct|,|\.) \*|\{|" + OLD_MARK)
_PLACEHOLDER = re.compile(
    rf"(?i)(?P<value>--.*|'[^']*'|(?:[-+=<>*/.]|\b(?:in\s*\(|like|limit|interval|between\s+\w+\s+and|between))\s*{OLD_MARK})"
    rf"|{OLD_MARK}"
)
_WORD = re.compile(r"'(?:[^'\\]|\\.)*'|(\w+)")


class _Analysed(facets.HeadwaterJob):
    problems: list[SqlProblem] = []
    uses: Uses[str] | None = None
    server: str | None = None


class Report(NamedTuple):
    """A declaration, or a run with the distinct job facets of its events."""

    time: int
    content: Content
    facets: list[Facets]
    accesses: list[Access] = []
    is_run: bool = False
    ends_job: bool = False
    recorded_nothing: bool = False
    """It was tracked, and neither it nor a run inside it names a dataset."""
    is_doubtful: bool = False
    """Its SQL may or may not run again: it has not succeeded, or the job has run another query since."""
    events: Sequence[bytes] = ()
    """Those that the facets are from."""

    @property
    def has_sql(self) -> bool:
        """Or what was made of SQL that is too long to keep."""
        analyses = filter(None, (each.get("headwater", _Analysed) for each in self.facets))
        return any(each.has("sql") for each in self.facets) or any(each.uses or each.problems for each in analyses)

    def creates(self) -> set[str]:
        """The tables that it makes, and doesn't just fill or alter."""
        texts = [sql.query for each in self.facets if (sql := each.get("sql", facets.SqlQuery))]
        has_create = any("create" in words_of(text) for text in texts)
        return {each.fqn for each in self.content.outputs if self.content.model or (each.schema and has_create)}


def words_of(text: str) -> list[str]:
    """In lower case, and not those in comments and string literals."""
    return list(filter(None, _WORD.findall(code.essence(text))))


def current_uses(session: Session, keys: Collection[int], at: int = times.AFTER_ALL) -> dict[int, JobUses | None]:
    """None for a job of which there is nothing to keep."""
    found: dict[int, JobUses | None] = dict.fromkeys(keys)
    reports = _Reports(session, at)
    for key, label, stored in _live(session, keys, at):
        each = job_uses(session, label, reports.current(key, stored), reports.values)
        found[key] = each if replace(each, outputs=[], has_doubtful_sql=False) != JobUses(label) else None
    return found


def current_reports(session: Session, keys: Collection[int], at: int = times.AFTER_ALL) -> dict[str, list[Report]]:
    reports = _Reports(session, at)
    return {
        label: [each for each in reports.current(key, stored) if not each.is_doubtful]
        for key, label, stored in _live(session, keys, at)
    }


def latest_declaration(session: Session, key: int) -> Report | None:
    return next(_Reports(session).declarations(key), None) if any(_live(session, [key])) else None


def _live(
    session: Session, keys: Collection[int], at: int = times.AFTER_ALL
) -> Iterator[tuple[int, str, jobs.StoredJob]]:
    endings = job_versions.endings(session, keys, at)
    for key, stored in jobs.load_at(session, keys, at).items():
        if key not in endings or endings[key].retired < stored.last_event:
            yield key, job_named(stored.namespace, stored.name).label or "", stored


class _Reports:
    def __init__(self, session: Session, at: int = times.AFTER_ALL) -> None:
        self._session, self.values, self._at = session, Values(session), at
        self._reader = EventReader(fold_paths=folds_paths(session))

    def current(self, key: int, job: jobs.StoredJob) -> list[Report]:
        """The later of its declaration and its runs, but a run with no SQL doesn't replace a declaration's."""
        declared, ran = self._declared(key), self._ran(job)
        last = next((each for each in ran if not each.is_doubtful), None)
        if declared and not (last and last.time > declared.time and (last.has_sql or not declared.has_sql)):
            return [declared] if declared.has_sql or last else [declared, *ran]
        return ran

    def _declared(self, key: int) -> Report | None:
        """One with no SQL, such as an uncompiled model's, leaves the earlier SQL standing, unless it ends the job."""
        latest = None
        for report in self.declarations(key):
            latest = latest or report
            if report.has_sql:
                return report
            if report.ends_job:
                break
        return latest

    def declarations(self, key: int) -> Iterator[Report]:
        """The latest first."""
        for time, position in job_versions.latest_positions(self._session, key, _DECLARATIONS_SEARCHED, self._at):
            if body := log.records_at(self._session, [position])[position].body:
                event = self._reader.read(body)
                is_empty = event.declares and not (event.content.inputs or event.content.targets)
                yield Report(time, event.content, [facets_of_job(body)], ends_job=is_empty, events=[body])

    def _ran(self, job: jobs.StoredJob) -> list[Report]:
        """The latest run for each set of outputs, with those under the same parent. The latest comes first."""
        contents = self.values.contents.__getitem__
        loaded = runs.load_at(self._session, [each[1] for each in job.recent], self._at)
        recent = [loaded[key] for _, key, _ in job.recent if key in loaded]
        good = [run for run in recent if any(run_rules.showings(run, contents))]
        others = [] if good else recent
        leaders: dict[frozenset[str], Run] = {}
        chosen: list[Run] = []
        for run in [run for run in good if any(mark.code for mark in run.marks)] or good:
            targets = frozenset(name for mark in run.marks for name in contents(mark.content).targets)
            leader = leaders.setdefault(targets, run)
            if (leader is run or (run.parent and run.parent == leader.parent)) and (targets or not chosen):
                chosen.append(run)
            elif not targets:
                others.append(run)
        known = {mark.code for run in chosen for mark in run.marks}
        by_code = {mark.code: run for run in others for mark in run.marks if mark.has_sql and mark.code not in known}
        return [*map(self._of_run, chosen), *(self._of_run(run)._replace(is_doubtful=True) for run in by_code.values())]

    def _of_run(self, run: Run) -> Report:
        contents = self.values.contents.__getitem__
        marks = [mark for mark in run_rules.attempts(run.marks)[-1] if not mark.revision] or run.marks
        positions = list({mark.code: mark.position for mark in marks}.values())
        records = log.records_at(self._session, positions)
        events = [records[position].body or b"{}" for position in positions]
        given = list(map(facets_of_job, events))
        content = accumulate([contents(mark.content) for mark in run.marks if not mark.revision])
        is_empty = not (content.inputs or content.targets) and any(map(_is_tracked, given))
        is_empty = is_empty and not runs.load(self._session, [run_key(run.job, run.run_id)], "parent")
        accesses = run_rules.accesses(run, contents)
        return Report(
            run.marks[-1].time, content, given, accesses, is_run=True, recorded_nothing=is_empty, events=events
        )


def analyses(
    session: Session, reports: list[Report], *, logic: bool = False, bodies: Sequence[RoutineCode] = ()
) -> Iterator[EventSql]:
    for report in reports:
        for given in report.facets:
            if sql := given.get("sql", facets.SqlQuery):
                dialect = dialect_in(given, report.content)
                yield EventSql(session, report.content, sql.query, dialect, logic=logic, bodies=bodies)


def job_uses(session: Session, label: str, reports: list[Report], values: Values) -> JobUses:
    found = JobUses(label, uses=Uses())
    texts, neighbours = [], set()
    for report in reports:
        has_sql = False
        for given in report.facets:
            found.owners = found.owners or properties.owners_in(given)
            sql, own = given.get("sql", facets.SqlQuery), given.get("headwater", _Analysed)
            if own and own.uses is not None:
                uses, problems = own.uses, own.problems
            elif sql:
                read = EventSql(session, report.content, sql.query, dialect_in(given, report.content))
                uses = uses_of(read.analysis, read.name, with_edges=True)
                problems, found.is_inferred = list(map(sql_problem, read.analysis.problems)), True
            else:
                found.problems += own.problems if own else []
                continue
            has_sql = found.has_sql = True
            texts.append(sql.query if sql else "{")
            neighbours.update([own.server] if own and own.server else [])
            found.problems += [*problems, *_open_placeholders(texts[-1], uses)]
            _extend(found.uses, _as_doubts(uses, found) if report.is_doubtful else uses)
        if report.is_doubtful:
            found.has_doubtful_sql = True
            neighbours.update(each.fqn for each in report.content.inputs)
            continue
        found.uses.reads += _own_columns(report.content, values) if found.is_inferred or not has_sql else ()
        if not has_sql:
            found.uses.reads += _rewritten_in_place(report.content)
        if not (has_sql or report.content.targets):
            found.uses.reads += _only_read(report)
        found.recorded_nothing |= report.recorded_nothing
        found.outputs = sorted({*found.outputs, *report.content.targets})
        neighbours.update(each.fqn for each in report.content.inputs + report.content.outputs)
    if found.is_opaque:
        is_open = any(_STAR_OR_TEMPLATE.search(code.essence(text)) for text in texts)
        found.words = sorted({word for text in texts for word in words_of(text)}.union([EVERY_COLUMN] * is_open))
        found.neighbours = sorted(neighbours)
    return found


def _as_doubts(uses: Uses[str], known: JobUses) -> Uses[str]:
    """The columns that the SQL names, and that the job is not known to need anyway."""
    needed = {(use.source, name) for use in known.uses.reads for name in use.needs}
    reads = []
    for use in uses.reads:
        if names := [name for name in (*use.needs, *use.needs_one, *use.maybe) if (use.source, name) not in needed]:
            reads.append(TableUse(use.source, maybe=names))
    return Uses(reads, unplaced=uses.unplaced)


def _extend(uses: Uses[str], more: Uses[str]) -> None:
    uses.reads += more.reads
    uses.matches += more.matches
    uses.views += more.views
    uses.unplaced += more.unplaced
    uses.altered += more.altered
    uses.fields += more.fields
    uses.calls += more.calls


def _own_columns(content: Content, values: Values) -> Iterator[TableUse[str]]:
    """The graph has no edge from a table to itself, so what a producer says of such columns is kept here."""
    for output in content.outputs:
        if isinstance(output.columns, OutputLineage) and output.fqn in output.columns.sources:
            edges = [edge for key in output.columns.keys for edge in values.mappings[key] if edge.source == output.fqn]
            flows = [(edge.source_column, edge.column) for edge in edges]
            yield TableUse(output.fqn, output.fqn, sorted({column for column, _ in flows}), flows=flows)


def _rewritten_in_place(content: Content) -> Iterator[TableUse[str]]:
    """Nor has it an edge on which the lack of column lineage could show."""
    read = {each.fqn for each in content.inputs}
    for output in content.outputs:
        if output.fqn in read and not output.columns:
            yield TableUse(output.fqn, output.fqn, maybe=[EVERY_COLUMN])


def _open_placeholders(text: str, uses: Uses[str]) -> Iterator[SqlProblem]:
    """One that stands where a column or a condition would. One that is compared or calculated with is a value."""
    if any(OLD_MARK in name.lower() for use in uses.reads for name in (*use.needs, *use.maybe)):
        for found in _PLACEHOLDER.finditer(text):
            if not found["value"]:
                message = "A placeholder with no value may name any column. Give it with --var."
                yield SqlProblem(text.count("\n", 0, found.start()) + 1, "template", message)


def _only_read(report: Report) -> Iterator[TableUse[str]]:
    """A test says which columns it reads. Any other job that writes nothing may read them all."""
    for mention in report.content.inputs:
        verdicts = [each for access in report.accesses if access.fqn == mention.fqn for each in access.verdicts]
        tested = sorted({each.column for each in verdicts if each.column})
        yield TableUse(mention.fqn, None, tested, maybe=[] if verdicts else [EVERY_COLUMN])


def _is_tracked(given: Facets) -> bool:
    job_type = given.get("jobType", facets.JobType)
    return bool(job_type and job_type.integration == "PYTHON" and given.has("sourceCodeLocation"))
