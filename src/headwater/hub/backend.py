"""What an embedded hub and a remote one do differently. `Hub` and the server are both built on this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from typing import Self, TypeVar

import msgspec

from headwater.answers.catalog.tables import Chunk
from headwater.hub.operation import Operation
from headwater.ingest.tally import Tally
from headwater.model.errors import UsageError
from headwater.sources import Item
from headwater.store.store import Store

A = TypeVar("A")

Storing = Callable[[Mapping[str, list[Item]], Tally], None]
"""Takes items by their sender, and returns once they are on disk."""


class Backend(ABC):
    address: str
    """Without credentials."""
    store: Store | None = None
    """None if the database is behind a server."""

    @abstractmethod
    def run(self, operation: Operation[A]) -> A: ...

    @abstractmethod
    def ingest(self, items: Iterator[Item], tally: Tally, *, dry_run: bool = False, is_brief: bool = False) -> None:
        """Store events and checkpoints. A `Change` is not taken here. A brief ingest runs in one process."""

    @abstractmethod
    def tables(self) -> Iterator[Chunk]:
        """The rows of the export, from one snapshot."""

    @abstractmethod
    def backup(self) -> Generator[bytes, None, None]:
        """The bytes of a backup file, a piece at a time."""

    @abstractmethod
    def close(self) -> None: ...

    def call(self, operation: Operation[A]) -> A:
        """Like `run`, for a user's arguments: their types are checked first, as an HTTP request's are."""
        try:
            checked = msgspec.msgpack.decode(msgspec.msgpack.encode(operation), type=type(operation))
        except UnicodeEncodeError:
            raise UsageError("An argument is not valid Unicode.", hint="Check the terminal's encoding.") from None
        except (msgspec.ValidationError, TypeError, OverflowError) as error:
            raise UsageError(f"An argument is wrong: {error}.", hint="See the method's signature.") from None
        return self.run(checked)

    def streaming(self) -> AbstractContextManager[Storing]:
        """A server names the sender itself, and does the background work."""
        return nullcontext(lambda batch, tally: self.ingest(chain.from_iterable(batch.values()), tally))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
