"""What the commands share: opening the hub, and printing."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from headwater.hub import Hub, connect, location_of
from headwater.model.errors import UsageError

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def existing_hub(context: typer.Context) -> Hub:
    """A mistyped path must not leave an empty hub behind."""
    location = location_of(context.obj)
    if _is_absent(location):
        hint = "Make one with `headwater ingest` or `headwater serve`, or name yours with --hub."
        raise UsageError("There is no hub here.", where=location, hint=hint)
    return connect(location)


@contextmanager
def hub_to_write(context: typer.Context, *, dry_run: bool) -> Iterator[Hub]:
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


def show_json(result: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(result) + b"\n")
    sys.stdout.buffer.flush()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
