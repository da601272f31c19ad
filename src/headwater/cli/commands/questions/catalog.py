"""`show` and `search`."""

from typing import Annotated

import typer

from headwater.cli import terminal
from headwater.cli.options import AsJson, flags
from headwater.cli.render.sheet import inheritance, sheet
from headwater.cli.terminal import existing_hub, first, printable, show_json, show_pruned
from headwater.model import limits
from headwater.model.errors import shortened

_COLUMNS_LISTED = 6
_FEWER_WORDS = "Try fewer or shorter words."
_FILTERS = "A filter must match exactly. The usual kinds are table, file, bucket, topic, report and model."


def show(
    context: typer.Context,
    asset: Annotated[
        str | None, typer.Argument(metavar="ASSET", help="An asset, ASSET.COLUMN, a job or a run's id.")
    ] = None,
    column: Annotated[str | None, typer.Option(metavar="NAME", help="Show this column.")] = None,
    job: Annotated[str | None, typer.Option(metavar="NAME", help="Show a job, even if an asset has its name.")] = None,
    run: Annotated[str | None, typer.Option(metavar="ID", help="Show a run.")] = None,
    runs: Annotated[int, typer.Option(metavar="N", help="How many recent runs to list.")] = limits.RUNS_SHOWN,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="Show it as it was then.")] = None,
    ever: Annotated[bool, typer.Option("--ever", help="Also find an asset that is no more.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show an asset's columns, owners and recent runs.

    It also shows a column, a job or a run.

    $ headwater show sales.orders
    $ headwater show --job load_orders
    """
    with existing_hub(context) as hub:
        description = hub.show(asset, column=column, job=job, run=run, runs=runs, at=at, ever=ever)
    if as_json:
        show_json(description)
        return
    for line in sheet(description):
        typer.echo(line)
    show_pruned(description.pruned_before)


def search(
    context: typer.Context,
    text: Annotated[list[str] | None, typer.Argument(metavar="TEXT", help="Words, or parts of words.")] = None,
    platform: Annotated[str | None, typer.Option(metavar="NAME", help="Such as bigquery or s3.")] = None,
    owner: Annotated[str | None, typer.Option(metavar="WHO", help="An owner's name or address.")] = None,
    tag: Annotated[str | None, typer.Option("--tag", metavar="TAG", help="On the asset or on a column.")] = None,
    kind: Annotated[str | None, typer.Option("--kind", metavar="KIND", help="Such as table or report.")] = None,
    group: Annotated[str | None, typer.Option(metavar="ID", help="An entry group.")] = None,
    limit: Annotated[int | None, typer.Option(min=0, metavar="N", help="[default: 20; all with --json]")] = None,
    offset: Annotated[int, typer.Option(min=0, metavar="N", help="Leave out the first N hits.")] = 0,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="With --tag: where the tag had spread at that time.")
    ] = None,
    ever: Annotated[bool, typer.Option("--ever", help="With --tag: follow past edges too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Find assets by name, column, description, owner or tag.

    $ headwater search orders --platform bigquery
    $ headwater search --tag pii
    """
    limit = limits.HITS_SHOWN if limit is None and not as_json else limit
    with existing_hub(context) as hub:
        result = hub.search(" ".join(text or ()), **flags(context, limit=limit))
    if as_json:
        show_json(result)
        return
    for hit in result.hits:
        title = "" if hit.name in hit.fqn else hit.name
        notes = [title, hit.kind, "dropped" * hit.dropped, ", ".join(hit.owners), ", ".join(hit.tags)]
        typer.echo(printable(hit.fqn) + typer.style(printable("  " + " · ".join(filter(None, notes))), dim=True))
        if hit.description:
            terminal.show(f"    {shortened(' '.join(hit.description.split()))}")
        if hit.columns:
            more = len(hit.columns) - _COLUMNS_LISTED
            terminal.show(f"    columns: {', '.join(hit.columns[:_COLUMNS_LISTED])}" + f" and {more} more" * (more > 0))
        for each in hit.inherited[:_COLUMNS_LISTED]:
            terminal.show(f"    {each.column} {inheritance(each)}")
    if result.gaps:
        terminal.show("The tag may also have gone here, where there is no column lineage:")
        for line in first([f"  {gap.source} → {gap.target}  {gap.job or ''}" for gap in result.gaps]):
            terminal.show(line)
    if result.truncated:
        shown = offset + len(result.hits)
        terminal.show(f"Cut off at {shown:,} of {result.total:,}. --offset {shown} shows the next.")
    elif not result.hits:
        terminal.show(
            f"There are only {result.total:,} hits."
            if result.total
            else f"Nothing matches. {_FEWER_WORDS if text else _FILTERS}"
        )
    if result.index_behind:
        terminal.show("The hub is busy writing, so its latest changes were not searched. Try again.")
    show_pruned(result.pruned_before)
