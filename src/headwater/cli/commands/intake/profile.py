"""`profile`."""

from typing import Annotated

import typer

from headwater.cli.commands.intake.ingest import tell_problem
from headwater.cli.options import AsJson, Encoding, configured, flags
from headwater.cli.terminal import counted, show, show_json
from headwater.hub import connect
from headwater.hub.operations.intake.configured import configured_flags
from headwater.model import limits


def profile(
    context: typer.Context,
    targets: Annotated[
        list[str],
        typer.Argument(metavar="URL|PATH", help="Databases' URLs, files, folders, or s3:// or gs:// addresses."),
    ],
    schema: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this schema of a database. May be repeated.")
    ] = None,
    table: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this table. May be repeated.")] = None,
    upstream_of: Annotated[str | None, typer.Option(metavar="ASSET", help="Only this and what feeds it.")] = None,
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="Work out past days from this date column.")] = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="The time of the measurement, if not now.")] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="The time limit of each query.")
    ] = limits.PROFILE_SECONDS,
    max_bytes: Annotated[
        int, typer.Option(metavar="N", help="The most that BigQuery may bill for each table.")
    ] = limits.PROFILE_BYTES,
    header: Annotated[
        bool | None, typer.Option("--header/--no-header", help="Whether CSV files have a header, if not detected.")
    ] = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Measure each column, so that `why` can find bad values.

    Run it after each night's jobs. It only reads, and no cell is stored. The exit status is 1 if anything can't be
    measured.

    $ headwater profile postgresql://reader@db/shop --upstream-of revenue_report
    $ headwater profile shop.duckdb --table orders --by order_date
    """
    given = flags(context) | configured(context, configured_flags("profile", targets))
    with connect(context.obj) as hub:
        report = hub.profile(targets, **given, on_problem=tell_problem)
    if as_json:
        show_json(report)
    else:
        counts = f"{report.accepted + report.duplicates:,} measured, {report.rejected:,} unreadable"
        warnings = f", {counted(report.warnings, 'warning')}" if report.warnings else ""
        show(f"{counts}, {report.ignored:,} ignored{warnings}")
    raise typer.Exit(1 if report.rejected else 0)
