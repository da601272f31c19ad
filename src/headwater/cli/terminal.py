"""What the commands share: opening the hub, and printing."""

import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import typer

from headwater.hub import connect, location_of
from headwater.model.errors import UsageError, shortened
from headwater.model.messages import pruned_in_words

if TYPE_CHECKING:
    from headwater.hub.hub import Hub


def existing_hub(context: typer.Context) -> "Hub":
    """A mistyped path must not leave an empty hub behind."""
    location = location_of(context.obj)
    if _is_absent(location):
        hint = "Make one with `headwater ingest` or `headwater serve`, or name yours with --hub."
        raise UsageError("There is no hub here.", where=location, hint=hint)
    return connect(location)


@contextmanager
def hub_to_write(context: typer.Context, *, dry_run: bool) -> Iterator["Hub"]:
    """A dry run must not leave a new hub behind either."""
    with ExitStack() as stack:
        location = location_of(context.obj)
        if dry_run and _is_absent(location):
            location = f"{stack.enter_context(tempfile.TemporaryDirectory())}/empty.db"
        yield stack.enter_context(connect(location))


def _is_absent(location: str) -> bool:
    return "://" not in location and not Path(location).expanduser().exists()


def printable(text: str) -> str:
    """A name must not be able to move the cursor, recolour the screen or start a line of its own."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def show(text: str) -> None:
    print(printable(text))


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def show_pruned(before: datetime | None) -> None:
    if before:
        show(pruned_in_words(before))


def show_json(result: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(result) + b"\n")
    sys.stdout.buffer.flush()


def show_result(result: object, as_json: bool, lines: Iterable[str], notes: Iterable[str] = ()) -> None:
    """The result as JSON or as its lines, and then its notes on stderr."""
    if as_json:
        show_json(result)
    else:
        for line in lines:
            show(line)
    for note in notes:
        tell(f"note: {note}")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def pairs(flag: str, given: list[str] | None) -> dict[str, str]:
    if malformed := [pair for pair in given or () if "=" not in pair]:
        raise UsageError(f"{flag} {shortened(malformed[0])!r} has no value.", hint=f"Write {flag} KEY=VALUE.")
    return dict(pair.split("=", 1) for pair in given or ())


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """In columns. One that is empty in every row takes no room."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(c.ljust(width) for c, width in zip(row, widths, strict=True) if width).rstrip() for row in rows]


def first(lines: Sequence[str], most: int = 10) -> list[str]:
    return [*lines[:most], *[f"and {len(lines) - most:,} more; --json gives them all"] * (len(lines) > most)]


def size_in_words(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 100_000 else counted(count, "byte")


def require_terminal(what: str, where: str | None = None) -> None:
    """A command that asks for confirmation needs a terminal to ask on."""
    if not (sys.stdin and sys.stdin.isatty()):
        hint = "Add --yes to go ahead, or --dry-run to see what would change."
        raise UsageError(f"{what} needs confirmation, and there is no terminal to ask on.", where=where, hint=hint)


def confirm(plan: Iterable[str], question: str, refusal: str) -> None:
    for line in plan:
        tell(line)
    if not typer.confirm(question, err=True):
        raise UsageError(refusal)
