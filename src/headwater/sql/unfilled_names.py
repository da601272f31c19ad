"""Takes out of an analysis every name that holds a placeholder, and reports the placeholder in its place."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from headwater.sql.gaps import no_value
from headwater.sql.results import Analysis, AnalysisProblem, ColumnEdge, Statement, Table
from headwater.sql.text.placeholders import UNFILLED, is_unset


def without_unfilled_names(analysis: Analysis) -> Analysis:
    """Its uses keep such tables, since `${db}.orders` may be any table called orders."""
    problems = [each for statement in analysis.statements for each in _gaps(statement)]
    for problem in analysis.problems:
        names = UNFILLED.findall(problem.message)
        problems += [no_value(name, problem.line, anywhere=problem.anywhere) for name in names] or [problem]
    reported = {each.message for each in problems}
    for read in analysis.uses.reads:
        names = UNFILLED.findall(" ".join([str(read.source), *read.needs, *read.maybe])) if read.target else []
        problems += [gap for name in names if (gap := no_value(name, 1)).message not in reported]
    widest: dict[tuple[int, str, Table | None], AnalysisProblem] = {}
    for problem in sorted(problems, key=lambda each: (each.line, each.anywhere)):
        widest[problem.line, problem.message, problem.table] = problem
    return replace(
        analysis,
        statements=tuple(filter(None, map(_known_part, analysis.statements))),
        problems=tuple(widest.values()),
        routines=tuple(filter(_known, analysis.routines)),
    )


def _gaps(statement: Statement) -> Iterator[AnalysisProblem]:
    for table in filter(None, (statement.target, statement.renamed_from, statement.partition_of, *statement.inputs)):
        is_any_table = not table.is_file and is_unset(table.parts[-1])
        yield from (no_value(name, statement.line, anywhere=is_any_table) for name in UNFILLED.findall(str(table)))
    columns = [f"{edge.source_column} {edge.column}" for edge in statement.columns]
    columns += [name for name, _ in statement.schema or ()]
    yield from (no_value(name, statement.line) for name in UNFILLED.findall(" ".join(columns)))


def _known(table: Table | None) -> Table | None:
    """A placeholder in a path stands for any value, but nothing is known of one whose bucket or root it gives."""
    if table is None or not is_unset(name := str(table)):
        return table
    root = re.match(r"(?:\w+://[^/]*|@[^/]*)?/", name)
    if table.is_file and root and not is_unset(root[0]):
        return replace(table, parts=(re.sub(r"\*+", "*", UNFILLED.sub("*", name)),))
    return None


def _known_part(statement: Statement) -> Statement | None:
    target, inputs = _known(statement.target), tuple(filter(None, map(_known, statement.inputs)))
    if statement.target and not target:
        return Statement(statement.line, statement.kind, None, inputs) if inputs else None
    has_known_columns = not any(is_unset(name) for name, _ in statement.schema or ())
    known = replace(
        statement,
        target=target,
        inputs=inputs,
        columns=tuple(filter(None, map(_known_edge, statement.columns))),
        schema=statement.schema if has_known_columns else None,
        renamed_from=_known(statement.renamed_from),
        partition_of=_known(statement.partition_of),
    )
    return known if target or inputs else None


def _known_edge(edge: ColumnEdge) -> ColumnEdge | None:
    source = _known(edge.source)
    return replace(edge, source=source) if source and not is_unset(f"{edge.source_column} {edge.column}") else None
