"""`init` and `sync`."""

import signal
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from headwater import connect
from headwater.cli.commands.intake.ingest import tell_warnings
from headwater.cli.options import AsJson, MailFrom, Smtp, Webhooks, flags
from headwater.cli.render import blind_spots, notices
from headwater.cli.terminal import counted, first, printable, show, show_result, tell
from headwater.model import times
from headwater.model.errors import UsageError
from headwater.model.results.findings import Notice
from headwater.model.results.sync import SourceResult, SyncReport
from headwater.settings.file import file_path


def init(
    yes: Annotated[bool, typer.Option("--yes", help="Ask nothing, and take the best reading.")] = False,
) -> None:
    """Find this folder's sources, and list them in headwater.toml.

    It looks for dbt, Dataform and SQLMesh projects, SQL, BI files and databases. It connects to nothing.

    $ headwater init --yes
    """
    from headwater.discovery.finder import find_sources
    from headwater.discovery.writing import as_toml

    path = file_path(Path())
    if path.exists() or path.is_symlink():
        raise UsageError("It exists already.", where=str(path), hint="Edit it, or move it away to start again.")
    found = find_sources(path.absolute().parent, (lambda _, usual: usual) if yes else _ask)
    with path.open("x", encoding="utf-8") as file:
        file.write(as_toml(path.absolute().parent.name, found))
    for each in found:
        show(f"{each.name}: {each.about}" + " It is commented out." * (not each.is_on))
    has_any = any(each.is_on for each in found)
    show(f"Wrote {path}. " + ("Now run `headwater sync`." if has_any else "No source was found, so add yours to it."))


def _ask(question: str, usual: str) -> str:
    try:
        return str(typer.prompt(printable(question), default=usual, show_default=bool(usual))).strip()
    except typer.Abort:
        raise UsageError("A question got no answer.", hint="Nothing was written. Add --yes for no questions.") from None


def sync(
    context: typer.Context,
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Only these sources.")] = None,
    follow: Annotated[bool, typer.Option("--follow", help="Keep to the sources' schedules, until Ctrl-C.")] = False,
    forget: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Stop expecting a source that no file lists any more.")
    ] = None,
    webhook: Webhooks = None,
    smtp: Smtp = None,
    mail_from: MailFrom = None,
    as_json: AsJson = False,
) -> None:
    """Read the sources that headwater.toml lists.

    If one fails, the rest still run and the exit status is 1. With a webhook or a mail server, --follow
    also sends the alerts of `status --notify`.

    $ headwater sync
    """
    if follow:  # so that a service manager's stop ends it as Ctrl-C does
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    with connect(context.obj) as hub:
        report = hub.sync(*names or (), **flags(context), on_source=_progress, on_notice=_told)
    show_result(report, as_json, [] if follow or forget else _summary(report))
    raise typer.Exit(1 if not follow and any(each.error for each in report.sources) else 0)


def _progress(name: str, result: SourceResult | None) -> None:
    if result is None:
        tell(f"{name}: reading…")
        return
    if result.report:
        tell_warnings(result.report)
    took = times.span_in_words(result.seconds)
    tell(f"{name}: FAILED after {took}. {result.error}" if result.error else f"{name}: done in {took}.")


def _outcome(result: SourceResult) -> str:
    from headwater.sources.selection import NO_FORMAT, OTHER_JSON

    if result.error or not (report := result.report):
        return f"FAILED. {result.error}"
    changed = f"{report.accepted:,} {'measured' if result.command == 'profile' else 'new or changed'}"
    causes = [each.cause for each in report.problems if each.kind == "ignored"]
    count = sum(cause not in (NO_FORMAT, OTHER_JSON) for cause in causes)
    ignored = f", {count:,} ignored (--json says why)" * bool(count)
    return (changed if report.accepted else "no change") + ignored


def _told(notice: Notice) -> None:
    [line] = notices.in_words([notice])
    (_tell_once if notice.status == "unreachable" else tell)(line)


@cache
def _tell_once(line: str) -> None:
    tell(line)


def _summary(report: SyncReport) -> Iterator[str]:
    for each in report.sources:
        yield f"{each.name}: {_outcome(each)}"
        ended = each.report.ended if each.report else []
        yield from (f"  {line}" for line in first([f"Ended: {edge.source} → {edge.target}" for edge in ended], 5))
    new = f", of which {report.new_assets:,} new" * bool(report.new_assets)
    yield f"The hub has {counted(report.assets, 'asset')}{new}."
    if report.gaps:
        yield from ("", "The gaps most worth mending:")
        yield from (f"  {blind_spots.described(gap)}" for gap in report.gaps)
        yield from (f"  {hint}" for hint in dict.fromkeys(gap.hint for gap in report.gaps))
    if report.next:
        yield from ("", "Try next:", *(f"  {command}" for command in report.next))
