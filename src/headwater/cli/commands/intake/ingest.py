"""`ingest`, `scan` and `rejected`."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from headwater.cli import options
from headwater.cli.options import AsJson, Encoding, configured, flags
from headwater.cli.terminal import counted, existing_hub, hub_to_write, pairs, show, show_json, tell
from headwater.hub import connect
from headwater.hub.operations.intake.configured import configured_flags
from headwater.model import limits
from headwater.model.errors import shortened
from headwater.model.results.lineage import IngestReport, Problem

_ENDED_SHOWN = 50


def ingest(
    context: typer.Context,
    paths: Annotated[list[str], typer.Argument(metavar="PATH", help="Files, folders, .gz files, or - for stdin.")],
    format: Annotated[
        str | None, typer.Option(metavar="NAME", help="The files' format, if it is not detected.")
    ] = None,
    encoding: Encoding = None,
    dialect: options.Dialect = None,
    namespace: options.Namespace = None,
    default_database: options.Default = None,
    default_schema: options.Default = None,
    var: options.Variables = None,
    target: options.TargetPattern = None,
    set: options.Settings = None,
    project_number: options.ProjectNumber = None,
    kafka_server: options.KafkaServer = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be stored, and store nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Store the lineage in files.

    It reads OpenLineage events, SQL, dbt artifacts, cloud payloads and catalog files. If a record is rejected, the
    rest are still stored and the exit status is 1.

    $ headwater ingest events.jsonl
    $ headwater ingest sql/ --dialect postgres --namespace postgres://db:5432
    """
    given = flags(context, var=pairs("--var", var), set=pairs("--set", set))
    collect_garbage_seldom()
    with hub_to_write(context, dry_run=dry_run) as hub, _progress_bar() as on_progress:
        report = hub.ingest(paths, **given, on_problem=tell_unless_warning, on_progress=on_progress)
    tell_warnings(report)
    finish(report, as_json, dry_run=dry_run)


def finish(report: IngestReport, as_json: bool, *, dry_run: bool = False) -> None:
    if as_json:
        show_json(report)
    else:
        for change in report.changes if dry_run else ():
            show(change)
        for edge in report.ended[:_ENDED_SHOWN]:
            show(f"Ended: {edge.source} → {edge.target}" + f"  ({edge.job})" * bool(edge.job))
        if more := len(report.ended[_ENDED_SHOWN:]):
            show(f"Ended: {more:,} more. --json lists them all.")
        counts = (
            f"{report.accepted:,} accepted, {counted(report.duplicates, 'duplicate')}, {report.rejected:,} rejected"
        )
        show(
            f"{counts}, {report.ignored:,} ignored" + f", {counted(report.warnings, 'warning')}" * bool(report.warnings)
        )
    if dry_run:
        tell("This was a dry run, so nothing was stored.")
    raise typer.Exit(1 if report.rejected else 0)


def collect_garbage_seldom() -> None:
    """A batch is many small objects without cycles, which the collector would scan again and again."""
    gc.set_threshold(200_000, 20, 100)


def tell_problem(problem: Problem) -> None:
    tell(f"{problem.where}: {problem.kind}: {problem.cause}")


def tell_unless_warning(problem: Problem) -> None:
    if problem.kind != "warning":
        tell_problem(problem)


def tell_warnings(report: IngestReport) -> None:
    """A line for each cause, with the commonest first."""
    for group in sorted(report.warning_groups, key=lambda each: -each.count):
        tell(f"{group.where}: warning: {group.cause}" + f" ({group.count:,} like this)" * (group.count > 1))


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int | None], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    columns = ("Ingesting", BarColumn(), DownloadColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("", total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)


def rejected(
    context: typer.Context,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="How many to show.  [default: 20; all with --json]")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the records that were rejected, and why.

    $ headwater rejected --limit 5
    """
    with existing_hub(context) as hub:
        events = hub.rejected()
    shown = events[: limit or (limits.REJECTED_KEPT if as_json else 20)]
    if as_json:
        show_json(shown)
        return
    for event in shown:
        show(f"{event.received:%Y-%m-%d %H:%M:%S} UTC  {event.where}")
        show(f"    {event.cause}")
        if origin := [f"{key}: {value}" for key, value in (("job", event.job), ("producer", event.producer)) if value]:
            show(f"    {', '.join(origin)}")
        if event.body:
            show(f"    {shortened(event.body)}")
    if len(shown) < len(events):
        show(f"Cut off: {len(events) - len(shown):,} more. --json gives them all, with their bodies.")
    if not events:
        show("Nothing has been rejected.")


def scan(
    context: typer.Context,
    targets: Annotated[
        list[str],
        typer.Argument(metavar="PATH|URL", help="Files, folders, s3:// or gs:// addresses, or databases' URLs."),
    ],
    schema: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this schema of a database. May be repeated.")
    ] = None,
    header: Annotated[
        bool | None, typer.Option("--header/--no-header", help="Whether CSV files have a header, if not detected.")
    ] = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Store the columns and sizes of files and tables.

    Their values are never stored. The exit status is 1 if anything can't be read.

    $ headwater scan s3://landing/orders
    $ headwater scan postgresql://reader@db/shop --schema sales
    """
    collect_garbage_seldom()
    given = flags(context) | configured(context, configured_flags("scan", targets))
    with connect(context.obj) as hub:
        report = hub.scan(targets, **given, on_problem=tell_unless_warning)
    tell_warnings(report)
    if as_json:
        show_json(report)
    else:
        counts = f"{report.accepted:,} new or changed, {report.duplicates:,} unchanged, {report.rejected:,} unreadable"
        warnings = f", {counted(report.warnings, 'warning')}" if report.warnings else ""
        show(f"{counts}, {report.ignored:,} ignored{warnings}")
    raise typer.Exit(1 if report.rejected else 0)
