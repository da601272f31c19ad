"""A hub whose database this process opens itself."""

from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager
from typing import TypeVar

from headwater.answers.catalog import tables
from headwater.answers.catalog.tables import Chunk
from headwater.hub.backend import Backend, Storing
from headwater.hub.operation import Operation, Query
from headwater.hub.user import local_user
from headwater.ingest.tally import Tally
from headwater.receipts.sealing import seal_after_writing
from headwater.sources import Item
from headwater.store.state.keyring import forget_former_hub
from headwater.store.store import Store

A = TypeVar("A")


class EmbeddedBackend(Backend):
    store: Store

    def __init__(self, location: str, sender: str | None = None) -> None:
        self.store = Store(location)
        self.address = self.store.address
        forget_former_hub(self.store)
        self.sender = sender or ((user := local_user()) and f"local:{user}")

    def close(self) -> None:
        self.store.close()

    def run(self, operation: Operation[A]) -> A:
        answer = operation.answer(self.store, self.sender)
        if not isinstance(operation, Query):
            seal_after_writing(self.store)
        return answer

    def ingest(self, items: Iterator[Item], tally: Tally, *, dry_run: bool = False, is_brief: bool = False) -> None:
        from headwater.ingest import pipeline

        if dry_run:
            pipeline.dry_run(items, self.store, self.sender, tally)
        else:
            pipeline.ingest(items, self.store, self.sender, tally, is_brief=is_brief)

    def backup(self) -> Generator[bytes, None, None]:
        from headwater.store.backup import copying, file_format

        return file_format.encoded(copying.frames(self.store))

    def streaming(self) -> AbstractContextManager[Storing]:
        from headwater.ingest.streaming import streaming

        return streaming(self.store)

    def tables(self) -> Iterator[Chunk]:
        with self.store.read() as session:
            yield from tables.chunks(session)
