"""`check`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from headwater.cli import options
from headwater.cli.options import AsJson, flags
from headwater.cli.render import blind_spots, dashboards, markdown
from headwater.cli.render.markdown import OutputFormat, literal
from headwater.cli.terminal import counted, existing_hub, first, pairs, show_result
from headwater.model import limits
from headwater.model.messages import with_column
from headwater.model.results.findings import CheckReport, ColumnChange


def check(
    context: typer.Context,
    paths: Annotated[
        list[str], typer.Argument(metavar="PATH", help="Changed or deleted SQL or BI files, or a dbt manifest.")
    ],
    format: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="markdown for the output, or the input's format. May be repeated."),
    ] = None,
    encoding: options.Encoding = None,
    dialect: options.Dialect = None,
    namespace: options.Namespace = None,
    default_database: options.Default = None,
    default_schema: options.Default = None,
    var: options.Variables = None,
    target: options.TargetPattern = None,
    set: options.Settings = None,
    strict: Annotated[bool, typer.Option("--strict", help="Also exit 1 if the verdict is unknown.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check whether a change would break something downstream.

    The exit status is 1 if it removes, renames or retypes a column that is still used. Nothing is stored.

    $ headwater check target/manifest.json --format markdown
    $ headwater check orders.sql --dialect bigquery --strict
    """
    output = OutputFormat.MARKDOWN if OutputFormat.MARKDOWN in (format or ()) else OutputFormat.TEXT
    output.check(as_json)
    input_format = next((name for name in format or () if name not in list(OutputFormat)), None)
    with existing_hub(context) as hub:
        given = flags(context, format=input_format, var=pairs("--var", var), set=pairs("--set", set), strict=None)
        report = hub.check(paths, **given)
    show_result(report, as_json, _markdown(report) if output is OutputFormat.MARKDOWN else _text(report))
    raise typer.Exit(int(report.verdict == "breaking" or (strict and report.verdict == "unknown")))


def _verdict(report: CheckReport) -> str:
    if report.verdict == "breaking":
        breaking = sum(bool(change.users) for change in report.changes)
        return f"Breaking: {counted(breaking, 'change')} to what is still used."
    if report.verdict == "unknown":
        return "Unknown: no use of a changed column was found, but not everything could be analysed."
    tables = counted(len(report.compared), "known table")
    if redefined := sum(change.change == "redefined" for change in report.changes):
        return f"Safe: no reader of {tables} would fail, but values change by {counted(redefined, 'new definition')}."
    return f"Safe: nothing that is used downstream changes, in {tables}."


def _what(change: ColumnChange) -> str:
    if change.change == "redefined" and change.column is None:
        return f"rows redefined {change.detail}"
    return " ".join(filter(None, [change.change + ":" * (change.column is None), change.detail]))


def _text(report: CheckReport) -> Iterator[str]:
    yield _verdict(report)
    yield from dashboards.in_words(report.dashboards)
    for change in report.changes:
        yield f"{change.where}: {with_column(change.fqn, change.column)} {_what(change)}"
        for verb, readers in (("used by", change.users), ("may be used by", change.unknown)):
            lines = [f"{verb} {r.fqn or r.job} ({r.how}) · {', '.join(r.owners) or 'no owner'}" for r in readers]
            yield from (f"  {line}" for line in first(lines, limits.DRAWN_EDGES))
        verb = "reaches" if change.change == "redefined" else "and so"
        lines = [
            f"{verb} {dashboards.named(a)} ({a.kind}) · {', '.join(a.owners) or 'no owner'}" for a in change.affected
        ]
        yield from (f"  {line}" for line in first(lines))
    if report.unchecked:
        yield "Could not be analysed:"
        yield from (f"  {line}" for line in first(report.unchecked, 20))
    yield from blind_spots.in_words(report.blind_spots)


def _markdown(report: CheckReport) -> Iterator[str]:
    yield f"### {_verdict(report)}"
    yield from dashboards.in_markdown(report.dashboards)
    for change in report.changes:
        yield ""
        yield f"{literal(with_column(change.fqn, change.column))} in {literal(change.where)}: {literal(_what(change))}"
        rows = [(literal(r.fqn or r.job or ""), literal(r.how), markdown.listed(r.owners)) for r in change.users]
        rows += [
            (literal(r.fqn or r.job or ""), f"unknown: {literal(r.how)}", markdown.listed(r.owners))
            for r in change.unknown
        ]
        rows += [
            (literal(dashboards.named(a)), f"further downstream ({literal(a.kind)})", markdown.listed(a.owners))
            for a in change.affected
        ]
        if rows:
            yield ""
            yield from markdown.table(("Used by", "How", "Owners"), rows, 30)
    if report.unchecked:
        yield from ("", "Could not be analysed:", "")
        yield from (f"- {literal(line)}" for line in first(report.unchecked, 20))
    yield from blind_spots.in_markdown(report.blind_spots)
