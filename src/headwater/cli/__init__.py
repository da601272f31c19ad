"""The commands. Each imports what it needs when it runs, so that a question doesn't pay for the server."""

import io
import os
import sys
from typing import Annotated

import typer

from headwater.cli import (
    browsing,
    catalog,
    check,
    edits,
    impact,
    intake,
    outlets,
    publishing,
    pull,
    questions,
    reasoning,
    receipts,
    run,
    scan,
    serving,
    sql,
)
from headwater.cli.terminal import tell
from headwater.model.errors import HeadwaterError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    intake.ingest,
    scan.scan,
    pull.pull,
    sql.sql,
    questions.upstream,
    questions.downstream,
    impact.impact,
    check.check,
    reasoning.why,
    reasoning.diff,
    reasoning.gaps,
    browsing.show,
    browsing.search,
    catalog.annotate,
    catalog.link,
    catalog.entry_group,
    catalog.entry_type,
    catalog.entry,
    catalog.entries,
    outlets.export,
    publishing.publish,
    receipts.receipt,
    receipts.verify,
    intake.rejected,
    edits.alias,
    edits.retire,
    edits.rebuild,
    serving.serve,
    serving.demo,
):
    app.command()(command)
app.command(context_settings=run.SETTINGS)(run.run)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("headwater", version("headwater"))
        raise typer.Exit


@app.callback()
def options(
    context: typer.Context,
    hub: Annotated[
        str | None,
        typer.Option(
            envvar="HEADWATER_HUB",
            metavar="HUB",
            help="A SQLite file, a postgresql:// URL or a server's http(s):// URL.  [default: headwater.db]",
        ),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Headwater tells where a table or a column comes from, and where it goes."""
    context.obj = hub


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="headwater")
    except HeadwaterError as error:
        tell(" ".join(filter(None, ["error:", error.where and f"{error.where}:", error.what, error.hint])))
        for candidate in error.candidates:
            tell(f"  {candidate}")
        sys.exit(2)
    except OSError as error:  # such as a full disk under stdout
        tell(f"error: {error}")
        os._exit(2)  # leaving in the usual way would try the write again
