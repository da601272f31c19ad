"""Each SQL file is a job, and what the file says is that job's declaration."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from headwater.sources import Context, Event, Gap, Ignored, InvalidEventError, Item, Rejected, SourceFile, limits
from headwater.sources.analysis import (
    BARE_NAME,
    SCRIPT_CHARACTERS,
    Analysis,
    AnalysisProblem,
    ProblemKind,
    Table,
    Target,
    Unit,
    analyse_in_order,
    analysis_facet,
    declaration,
    dialect_for,
    joining_flags,
    targets_of,
    templates,
)
from headwater.sources.events import Json, envelope, job_event, origin_facet, sql_facets
from headwater.sources.io import READ_ERRORS, absolute, read_failure, without_holders
from headwater.sources.names import Naming, as_text, fqn, title
from headwater.sources.names.deployments import PROPOSED
from headwater.sources.sql.callers import FileNaming, naming_facet, redeclared, stored_callers
from headwater.sources.sql.jobs import FileJobs, ScriptFile
from headwater.sources.sql.parts import is_part_of, parts_of
from headwater.sources.sql.paths import TargetPattern


@dataclass
class _File:
    """A file that was analysed."""

    source: SourceFile
    unit: Unit
    analysis: Analysis
    targets: dict[str, Target]
    script: ScriptFile

    @property
    def has_unread_parts(self) -> bool:
        return any(each.kind != ProblemKind.UNRESOLVED for each in self.analysis.problems)


def declarations(files: Sequence[SourceFile], folders: Sequence[Path], context: Context) -> Iterator[Item]:
    """The jobs of files that are gone from the `folders` are ended."""
    settings = context.settings
    dialect = dialect_for(settings)
    namespace = settings.get("namespace") or ("bigquery" if dialect == "bigquery" else fqn.CUSTOM)
    levels = settings.get("default_database"), settings.get("default_schema")
    naming = Naming(namespace, dialect, *levels)
    variables = {key.removeprefix("var."): value for key, value in settings.items() if key.startswith("var.")}
    pattern = TargetPattern(settings["target"]) if "target" in settings else None

    read: list[tuple[SourceFile, Unit, dict[str, str]]] = []
    unread: list[str] = []
    unfilled: list[_File] = []
    for file in files:
        try:
            template = _text(file)
        except (*READ_ERRORS, InvalidEventError) as error:
            yield Rejected(file.name, str(error) if isinstance(error, InvalidEventError) else read_failure(error))
            folders = without_holders(folders, file)
            continue
        text, problems = templates.plain_sql(template, dialect, variables, file.path)
        yield from (Gap(f"{file.name}:{line}", cause) for line, cause in problems[: -1 if text is None else None])
        beside = (file.path.parent, Path()) if file.path else (Path(),)
        target = pattern.table_of(absolute(file.path)) if pattern and file.path else None
        unit = FileNaming(namespace, *levels, target).unit(template if text is None else text, dialect, beside)
        if text is None:
            unread.append(template)
            unfilled.append(_analysed(file, unit, {}, _unfilled(template, *problems[-1])))
        else:
            lowered = template.lower()
            used = {name: value for name, value in variables.items() if name.rpartition(".")[2].lower() in lowered}
            read.append((file, unit, used if text != template else {}))
    analyses = analyse_in_order([unit for _, unit, _ in read], context, {})
    analysed = [_analysed(*each, analysis) for each, analysis in zip(read, analyses, strict=True)] + unfilled
    jobs = FileJobs([each.script for each in analysed], folders, naming.dataset(BARE_NAME).fqn, variables, context)
    alive = {name for each in analysed for name, target in each.targets.items() if not target.ends_dropped}
    callers = [] if PROPOSED in settings else _callers(analysed, jobs, context)
    for each in analysed:
        yield from _file_items(each, jobs, alive, FileNaming(namespace, *levels, each.unit.task.target))
    yield from redeclared(callers, [each.unit for each in analysed if each.analysis.routines], context)
    unread += [each.unit.task.text for each in analysed if each.has_unread_parts and not each.script.earlier]
    yield from _deletions(jobs, unread, alive)
    yield from jobs.repositories.checkpoints()
    yield from _queries_without_target(analysed, settings)
    tables = {table for each in analysed for table in _tables_in(each)}
    if advice := joining_flags(tables, naming, context):
        yield Gap(files[0].name, advice)


def _callers(files: list[_File], jobs: FileJobs, context: Context) -> list[Json]:
    names = [each.script.name for each in files] + [old.name for each in files for old in each.script.replaces]
    settled = {(jobs.namespace, name) for name in [*names, *(job.name for _, job, _ in jobs.deleted)]}
    return stored_callers([(each.unit, each.analysis) for each in files], settled, context)


def _queries_without_target(files: list[_File], settings: Mapping[str, str]) -> Iterator[Gap]:
    """One warning for them all. A query that `check` is given needs a target only if it had one."""
    queries = [
        each
        for each in files
        if each.analysis.statements and each.analysis.is_only_query and not each.analysis.routines
        if each.script.path and (PROPOSED not in settings or (each.script.earlier and each.script.earlier.outputs))
    ]
    if queries:
        others = f", like {len(queries) - 1:,} more" if len(queries) > 1 else ""
        remedy = "If its path names one, give a pattern such as --target '{schema}/{table}/query.sql'."
        remedy = "Its path doesn't match --target." if "target" in settings else remedy
        yield Gap(queries[0].source.name, f"This file is only a SELECT{others}, so it fills no table. {remedy}")


def _unfilled(template: str, line: int, cause: str) -> Analysis:
    """Nothing is known of such a file but its words, by which answers can say that it may matter."""
    is_any_table = bool(re.search(r"(?i)\b(?:from|join|into|update)\s+[^\s(]*\{", template))
    return Analysis(problems=(AnalysisProblem(line, ProblemKind.PARSE, cause, anywhere=is_any_table),))


def _text(file: SourceFile) -> str:
    if len(text := file.text(SCRIPT_CHARACTERS)) > SCRIPT_CHARACTERS:
        hint = "Split it into smaller files. If it is a dump, dump the schema without the rows."
        raise InvalidEventError(f"It has over {SCRIPT_CHARACTERS:,} characters of SQL.", hint=hint)
    return text


def _analysed(file: SourceFile, unit: Unit, variables: dict[str, str], analysis: Analysis) -> _File:
    statements = analysis.statements
    targets = targets_of(statements, unit.dataset)
    inputs = {named.fqn for statement in statements for table in statement.inputs if (named := unit.dataset(table))}
    # A variable that chooses the database or the schema makes another deployment. One that holds a date does not.
    levels = {level.lower() for each in statements if each.target for level in each.target.parts[:-1]}
    placing = {
        name: value
        for name, value in variables.items()
        if any(part in level for part in [*filter(None, value.lower().split("."))][:1] for level in levels)
    }
    path = absolute(file.path) if file.path and file.path.is_file() else None
    return _File(file, unit, analysis, targets, ScriptFile(path, inputs, set(targets), placing))


def _tables_in(file: _File) -> Iterator[Table]:
    named = (table for each in file.analysis.statements for table in (each.target, *each.inputs))
    return (table for table in named if table and not table.is_file and file.unit.dataset(table))


def _file_items(file: _File, jobs: FileJobs, alive: set[str], naming: FileNaming) -> Iterator[Item]:
    where, script, task, problems = file.source.name, file.script, file.unit.task, file.analysis.problems
    yield from (Gap(f"{where}:{each.line}", each.message) for each in problems)
    job = {"namespace": jobs.namespace, "name": script.name, "facets": origin_facet(script.origin)}
    kept = origin_facet(script.origin) | naming_facet(naming, file.analysis)
    if file.has_unread_parts and not file.targets:
        # Declaring nothing would erase what the file said when it could be read, so this only records the gap.
        yield Ignored(where)
        if script.path:
            own = {"headwater": analysis_facet(file.unit.dataset, file.analysis, is_partial=True)}
            facets = kept | own | sql_facets(task.text, task.dialect)
            yield Event(where, envelope("JobEvent", job=job | {"facets": facets}))
        return
    for name in alive.intersection(file.targets):
        file.targets[name].ends_dropped = False  # so that `check` too sees that a teardown script takes nothing away
    is_partial = file.has_unread_parts and _may_write(task.text, jobs.lacking(script))
    declared = set()
    for part in parts_of(file.analysis, file.unit.dataset):
        targets = {name: target for name, target in file.targets.items() if part.holds(name)}
        if part.suffix and not targets:
            continue
        declared.add(name := script.name + part.suffix)
        named: Json = {"name": name} if part.may_not_fit else {"facets": kept}
        event = declaration(job | named, *file.unit, part.analysis, targets, is_partial=is_partial)
        if part.may_not_fit and len(msgspec.json.encode(event)) > limits.EVENT_BYTES:
            largest = max(targets, key=lambda each: len(targets[each].columns), default="its queries")
            what = f"The lineage of {largest} takes over {limits.EVENT_BYTES // limits.MIB} MiB."
            yield Rejected(where, f"{what} Split the statements that write it among several files.")
        else:
            yield Event(where, event)
    for old in script.replaces:
        if old.name in declared or (is_partial and is_part_of(old.name, script.name)):
            continue
        origin = old.origin or script.origin
        facets = origin_facet(origin and replace(origin, is_deleted=True))
        yield Event(where, job_event(job | {"name": old.name, "facets": facets}))


def _deletions(jobs: FileJobs, unread: list[str], alive: set[str]) -> Iterator[Item]:
    """`unread` has the text of each new file that could not be read whole, and that may be a deleted one renamed."""
    for path, job, origin in jobs.deleted:
        where = f"{as_text(os.path.relpath(path))} (deleted)"
        lacking = [name for name in job.outputs if name not in alive]
        if any(_may_write(text, lacking) for text in unread):
            yield Gap(
                where, "Its job is kept, since a file that can't be read may have taken its place. Mend that file."
            )
        else:
            yield Event(
                where, job_event({"namespace": jobs.namespace, "name": job.name, "facets": origin_facet(origin)})
            )


def _may_write(text: str, tables: list[str]) -> bool:
    """Whether any of the tables may be in a statement that couldn't be read."""
    titles = [title(name).lower() for name in tables]
    return any(templates.is_unset(text) or re.search(rf"\b{re.escape(title)}\b", text.lower()) for title in titles)
