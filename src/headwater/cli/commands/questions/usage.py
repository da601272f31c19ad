"""`unused`."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated

import typer

from headwater.cli.options import AsJson
from headwater.cli.terminal import counted, existing_hub, first, show_result
from headwater.model import limits
from headwater.model.results.usage import Unread, UnusedReport
from headwater.model.times import in_words


def unused(
    context: typer.Context,
    days: Annotated[
        int | None,
        typer.Option(metavar="N", help="Look at the last N days.  [default: the last 90 of each history]"),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the tables and columns that nothing reads.

    It rests on the warehouses' query history, and says how much of that there is.

    $ headwater unused --days 60
    """
    with existing_hub(context) as hub:
        report = hub.unused(days=days)
    show_result(report, as_json, _text(report))


def _text(report: UnusedReport) -> Iterator[str]:
    if not report.history:
        yield f"There is no query history of the last {counted(report.days, 'day')}, so nothing can be called unused."
        yield "Read one with `ingest` or `pull`."
        return
    yield f"Nothing reads {counted(len(report.tables), 'table')} and {counted(len(report.columns), 'column')}."
    for title, found in (("Tables", report.tables), ("Columns", report.columns)):
        yield from ("", f"{title}:", *_listed(found)) if found else ()
    by_reason = defaultdict(list)
    for each in report.uncertain:
        by_reason[each.reason].append(each)
    for reason, found in by_reason.items():
        yield from ("", f"No read was seen, but these may be in use. {reason}", *_listed(found))
    yield from ("", "This rests on:")
    for known in report.history:
        yield (
            f"  {known.scope}  {counted(known.statements, 'statement')} on {counted(known.days, 'day')},"
            f" from {in_words(known.since)} to {in_words(known.until)}"
        )
    if report.without_history:
        yield from ("", "Not judged, since they have no history:")
        yield from (
            f"  {line}"
            for line in first(
                [f"{scope}  {counted(count, 'table')}" for scope, count in report.without_history.items()]
            )
        )
    yield from (line for note in report.notes for line in ("", note))


def _listed(found: list[Unread]) -> Iterator[str]:
    by_table = defaultdict(list)
    for each in found:
        by_table[each.fqn].append(
            each.column or (f"last read {in_words(each.last_read_at)}" if each.last_read_at else "")
        )
    lines = [f"{table}  {', '.join(notes)}".rstrip() for table, notes in by_table.items()]
    return (f"  {line}" for line in first(lines, limits.DRAWN_EDGES))
