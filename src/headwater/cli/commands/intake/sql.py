"""`sql`: shows the lineage in SQL files, and stores nothing."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from headwater.cli.options import AsJson, Encoding, Variables
from headwater.cli.terminal import pairs, printable, show, show_json, tell
from headwater.hub.operations.intake.configured import path_groups
from headwater.model.errors import UsageError
from headwater.sources.io.files import READ_ERRORS, SourceFile, find_files, read_failure
from headwater.sql.results import Analysis, AnalysisProblem, ProblemKind, StatementKind, Table
from headwater.sql.schemas import SchemaFile

_SUFFIXES = (".sql", ".sqlx")
_HEADINGS = ("TARGET", "SOURCE", "TYPE", "EXPRESSION")


def sql(
    paths: Annotated[list[str], typer.Argument(metavar="FILE", help="SQL files, folders of them, or - for stdin.")],
    dialect: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as bigquery or postgres; ansi is generic.")
    ] = None,
    schema: Annotated[
        str | None, typer.Option(metavar="FILE", help='Known tables, as JSON: {"db.table": {"column": "type"}}.')
    ] = None,
    var: Variables = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Show the lineage in SQL files, without storing it.

    $ headwater sql revenue.sql --dialect postgres
    """
    from headwater.sql.analyser import dialect_named, parse

    of_source = path_groups(paths, {})[0].flags
    dialect, encoding = dialect or of_source.get("dialect"), encoding or of_source.get("encoding")
    dialect = dialect and dialect_named(dialect)
    variables = {key.removeprefix("var."): value for key, value in of_source.items() if key.startswith("var.")}
    known = _read_schema(schema, encoding) if schema is not None else SchemaFile({})
    files = [file for file in find_files(paths, lambda _: None, encoding) if file.is_named or file.suffix in _SUFFIXES]
    if not files:
        raise UsageError("There are no .sql files here.", where=", ".join(paths), hint="Name the files themselves.")
    for file in files:
        text, own_dialect, faults = _plain_sql(file, dialect, variables | pairs("--var", var))
        analysis = parse(text or "", own_dialect).analyse(known.columns)
        problems = (AnalysisProblem(line, ProblemKind.PARSE, cause) for line, cause in faults)
        analysis = msgspec.structs.replace(analysis, problems=(*problems, *analysis.problems))
        if as_json:
            show_json(_report(file.name, analysis))
        else:
            _draw(file.name, analysis)


def _plain_sql(
    file: SourceFile, dialect: str | None, variables: dict[str, str]
) -> tuple[str | None, str, list[tuple[int, str]]]:
    """With its dialect, which a model's project can give."""
    from headwater.sources.analysis import templates
    from headwater.sources.projects.source import Dataform, SqlMesh

    try:
        tool = next((each for each in (Dataform(), SqlMesh()) if each.is_model(file)), None)
    except READ_ERRORS as error:
        raise UsageError(read_failure(error), where=file.name) from error
    if tool:
        settings = {f"var.{name}": value for name, value in variables.items()} | (
            {"dialect": dialect} if dialect else {}
        )
        compiled, dialect, causes = tool.compiled_alone(file, settings)
        return compiled, dialect, [(1, cause) for cause in causes]
    if not dialect:
        raise UsageError("The SQL's dialect is not known.", hint="Give --dialect, such as postgres.")
    text, problems = templates.plain_sql(_text(file), dialect, variables, file.path)
    return text, dialect, problems


def _text(file: SourceFile) -> str:
    try:
        return file.text()
    except READ_ERRORS as error:
        raise UsageError(read_failure(error), where=file.name) from error


def _read_schema(path: str, encoding: str | None) -> SchemaFile:
    hint = 'Write it as {"db.table": {"column": "type"}}.'
    if path != "-" and (Path(path).expanduser().is_dir() or not Path(path).expanduser().exists()):
        raise UsageError("There is no such schema file.", where=path, hint="Check the path after --schema.")
    (file,) = find_files([path], lambda _: None, encoding)
    try:
        tables = msgspec.json.decode(_text(file), type=dict[str, dict[str, Any] | list[str]])
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"This is not a schema file: {error}.", where=path, hint=hint) from error
    return SchemaFile({name: list(columns) for name, columns in tables.items()})


def _name(table: Table | None) -> str | None:
    return None if table is None else str(table)


def _report(file: str, analysis: Analysis) -> dict[str, object]:
    statements = analysis.statements
    edges = dict.fromkeys((each.target, edge) for each in statements for edge in each.columns)
    written = [each.target for each in statements if each.target and each.kind is not StatementKind.DROP]
    return {
        "file": file,
        "inputs": sorted({str(table) for each in statements for table in each.inputs}),
        "outputs": sorted({str(table) for table in written}),
        "dropped": sorted({str(each.target) for each in statements if each.kind is StatementKind.DROP}),
        "columns": [
            {
                "source": {"table": str(edge.source), "column": edge.source_column},
                "target": {"table": _name(target), "column": edge.column},
                "type": edge.type,
                "subtype": edge.subtype,
                "expression": edge.expression,
                "masking": edge.masking,
            }
            for target, edge in edges
        ],
        "problems": [
            {"line": problem.line, "kind": problem.kind, "message": problem.message, "table": _name(problem.table)}
            for problem in analysis.problems
        ],
    }


def _draw(file: str, analysis: Analysis) -> None:
    for statement in analysis.statements:
        sources = ", ".join(map(str, statement.inputs))
        heading = [f"{file}:{statement.line}:", statement.kind.replace("_", " "), _name(statement.target)]
        show(" ".join(filter(None, [*heading, sources and f"from {sources}"])))
        rows = [
            (
                printable("(all rows)" if edge.column is None else edge.column),
                printable(f"{edge.source}.{edge.source_column}"),
                f"{edge.type} {edge.subtype.lower()}{', masked' if edge.masking else ''}",
                edge.expression if edge.expression and edge.subtype != "IDENTITY" else "",
            )
            for edge in statement.columns
        ]
        if rows:
            widths = [max(map(len, cells)) for cells in zip(_HEADINGS, *rows, strict=True)]
            for row in (_HEADINGS, *rows):
                show("  " + "  ".join(map(str.ljust, row, widths)).rstrip())
    for message in dict.fromkeys(f"{file}:{each.line}: {each.kind}: {each.message}" for each in analysis.problems):
        tell(message)
    if not analysis.statements and not analysis.problems:
        tell(f"{file}: No statement reads or writes a table.")
