"""The commands. Each imports what it needs when it runs, so that a question doesn't pay for the server."""

import io
import os
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from headwater.cli.terminal import tell
from headwater.model.errors import HeadwaterError

# The groups of --help. Each has modules of `commands`, with the commands that they hold.
_GROUPS = {
    "Try it, or run a server": {"servers": "demo serve mcp"},
    "Collect lineage": {
        "intake.sync": "init sync",
        "intake.ingest": "ingest rejected scan",
        "intake.profile": "profile",
        "intake.pull": "pull",
        "intake.consume": "consume",
        "intake.run": "run",
    },
    "Explore": {
        "questions.catalog": "search show",
        "questions.lineage": "upstream downstream",
        "questions.impact": "gaps",
        "questions.usage": "unused",
        "intake.sql": "sql",
    },
    "Plan a change": {"questions.impact": "impact", "questions.check": "check"},
    "Watch for trouble": {"questions.status": "status acknowledge mute unmute"},
    "Explain a wrong number": {"questions.why": "why diff", "questions.explain": "explain"},
    "Describe and correct": {
        "edits.catalog": "annotate link entry-group entry-type entry entries",
        "edits.corrections": "alias retire delete",
    },
    "Share and audit": {"publishing": "export publish", "maintenance.receipts": "receipt verify"},
    "Maintain a hub": {
        "maintenance.tokens": "token",
        "maintenance.backups": "backup restore",
        "maintenance.rewrites": "prune redact rebuild",
    },
}
_MODULES = {name: module for group in _GROUPS.values() for module, names in group.items() for name in names.split()}
_PLAIN: dict[str, Any] = {"add_completion": False, "pretty_exceptions_enable": False, "rich_markup_mode": None}


class _LazyGroup(TyperGroup):
    """Building every command takes longer than answering a question does."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = dict.fromkeys(_MODULES, self)  # only the names are used, to list and to suggest

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _MODULES:
            return None
        module, alone = import_module(f"{__name__}.commands.{_MODULES[cmd_name]}"), typer.Typer(**_PLAIN)
        command = getattr(module, cmd_name.replace("-", "_"))
        if isinstance(command, typer.Typer):  # one with commands of its own
            return _with_examples(typer.main.get_command(command))
        kind = getattr(module, "CommandClass", None)
        alone.command(cls=kind, context_settings=getattr(module, "SETTINGS", None))(command)
        return _with_examples(typer.main.get_command(alone))

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, _MODULES))
        for title, group in _GROUPS.items():
            names = " ".join(group.values()).split()
            with formatter.section(title):
                summaries = (self.get_command(ctx, name).help.partition("\n")[0] for name in names)
                formatter.write_dl([(name.ljust(width), text) for name, text in zip(names, summaries, strict=True)])


def _with_examples(command: Any) -> Any:
    """Moves the lines that begin with `$` from the end of a command's docstring to the end of its help."""
    command.help, *examples = command.help.split("\n$ ")
    command.epilog = "\n  ".join([f"\b\nExample{'s' * (len(examples) > 1)}:", *examples])  # \b stops the wrapping
    for inner in getattr(command, "commands", {}).values():
        _with_examples(inner)
    return command


app = typer.Typer(
    cls=_LazyGroup,
    no_args_is_help=True,
    epilog="`headwater COMMAND --help` gives its options and an example.",
    **_PLAIN,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("headwater", version("headwater"))
        raise typer.Exit


@app.callback()
def global_options(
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
    """Headwater shows where a table or a column comes from, and where it goes."""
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
