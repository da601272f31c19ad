"""`explain`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from headwater.cli.options import AsJson, AssetName
from headwater.cli.terminal import counted, existing_hub, show_result
from headwater.model import limits
from headwater.model.messages import with_column
from headwater.model.names import typed
from headwater.model.results.explanations import ExplainedStep, Explanation

_VERDICTS = {True: "agrees", False: "DISAGREES", None: None}


def explain(
    context: typer.Context,
    asset: AssetName,
    column: Annotated[str | None, typer.Option(metavar="NAME", help="The column that holds the number.")] = None,
    where: Annotated[str | None, typer.Option(metavar="CONDITION", help="Chooses its row, in SQL.")] = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="Follow the SQL of that time.")] = None,
    connect: Annotated[
        str | None, typer.Option(metavar="URL|PATH", help="Run the queries on this database, and check each step.")
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="The time limit of each query.")
    ] = limits.EXPLAIN_SECONDS,
    as_json: AsJson = False,
) -> None:
    """Show how one number is made, and the rows behind it.

    With --connect it exits with 1 if a table's rows are not what its SQL gives from its inputs.

    $ headwater explain revenue_by_region --column revenue --where "region = 'EU'" --connect shop.duckdb
    """
    with existing_hub(context) as hub:
        found = hub.explain(asset, column=column, where=where, at=at, connect=connect, timeout=timeout)
    show_result(found, as_json, explanation_in_words(found, was_run=connect is not None))
    if found.disagreeing:
        raise typer.Exit(1)


def explanation_in_words(found: Explanation, *, was_run: bool, with_queries: bool = True) -> Iterator[str]:
    title = with_column(found.root, found.column) + (f" where {found.where}" if found.where else "")
    if isinstance(found.value, list):
        yield f"{title} has several values. Narrow it with --where: {', '.join(map(str, found.value[:5]))}…"
    elif found.value is not None:
        yield f"{title} is {found.value}"
    else:
        yield title + {0: " has no row", 1: " is NULL"}.get(
            found.steps[0].rows if found.steps[0].rows is not None else -1, ""
        )
    said: set[str] = set()
    for number, step in enumerate(found.steps, 1):
        rows = None if step.rows is None else counted(step.rows, "row")
        yield ""
        marks = [rows, None if step.exact else "may include other rows", _VERDICTS[step.agrees]]
        name = f"{step.name} ({step.fqn})" if step.name else step.fqn
        yield f"{number}. {name}  {' · '.join(filter(None, marks))}".rstrip()
        facts = [*_facts(step, was_run), *(("inexact", each) for each in step.caveats if each not in said)]
        said.update(step.caveats)
        for label, text in [*facts, *[("rows", step.query), ("differs", step.difference)] * with_queries]:
            lines = text.split("\n") if text else []
            yield from (f"   {'' if place else label:<8}  {line}" for place, line in enumerate(lines))
    if found.truncated:
        yield ""
        yield f"Only the nearest {limits.EXPLAINED_ASSETS} assets upstream were followed."
    if was_run:
        yield ""
        yield _verdict(found)


def _facts(step: ExplainedStep, was_run: bool) -> Iterator[tuple[str, str]]:
    if step.job:
        yield "job", step.job
    if step.expression:
        is_single = len(step.columns) == 1
        yield "formula", f"{step.columns[0]} = {step.expression}" if is_single else step.expression
    elif step.columns:
        yield "columns", ", ".join(step.columns)
    for label, texts in (("join", step.joins), ("filter", step.filters), ("group by", step.group_by)):
        yield from ((label, text) for text in texts)
    if step.reason and step.inputs and (was_run or step.obstacle):
        yield "found" if step.agrees is False else "unknown", step.reason
    elif step.reason and was_run and step.rows is None:
        yield "unknown", step.reason


def _verdict(found: Explanation) -> str:
    if names := [typed.title(step.fqn) for step in found.disagreeing]:
        return (
            f"{', '.join(names)}: not what the SQL gives from the inputs. Look for a change by hand, or a missed run."
        )
    agreeing, made = sum(step.agrees is True for step in found.steps), sum(bool(step.inputs) for step in found.steps)
    unchecked = f" {counted(made - agreeing, 'step')} could not be checked." * (made > agreeing)
    return f"{counted(agreeing, 'step')} checked, and none disagrees.{unchecked} The sources are taken as they are."
