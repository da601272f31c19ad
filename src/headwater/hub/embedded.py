"""A hub whose database this process opens itself."""

import getpass
from collections.abc import Collection, Iterator
from contextlib import closing

from headwater.answers import tables
from headwater.answers.schemas import schemas_of
from headwater.answers.tables import Chunk
from headwater.answers.trace import Question, trace
from headwater.hub import edits
from headwater.hub.base import Hub, Schema
from headwater.hub.delivery import commit
from headwater.hub.tally import Tally
from headwater.model.results import Asset, RebuildReport, RejectedEvent, RetireReport, Trace
from headwater.sources import Item
from headwater.store import cursors, rejected
from headwater.store.store import PATIENT_SECONDS, Store


def _local_user() -> str | None:
    try:
        return f"local:{getpass.getuser()}"
    except (KeyError, OSError):  # a container's user often has no name
        return None


class EmbeddedHub(Hub):
    def __init__(self, location: str, sender: str | None = None) -> None:
        self._store = Store(location)
        self._sender = sender or _local_user()

    def retire(self, job: str) -> RetireReport:
        return edits.retire(self._store, job, self._sender)

    def rebuild(self, *, fold_paths: bool | None = None) -> RebuildReport:
        return self._store.rebuild(fold_paths, self._sender)

    def close(self) -> None:
        self._store.close()

    def _deliver(self, items: Iterator[Item], tally: Tally) -> None:
        from headwater.followers.sql import SqlFollower
        from headwater.hub.preparing import deliveries

        with closing(deliveries(items, self._store.reader, self._sender)) as batches:
            for delivery in batches:
                commit(self._store, [delivery], PATIENT_SECONDS)
                tally.add(delivery.report)
                delivery.entries.clear()  # before the next batch takes memory
        with closing(SqlFollower(self._store)) as follower:
            follower.catch_up()

    def _trace(self, question: Question) -> Trace:
        with self._store.read() as session:
            return trace(session, question)

    def _alias(self, name: str, shown: str, remove: bool) -> list[Asset]:
        return edits.alias(self._store, name, shown, remove=remove, sender=self._sender)

    def _rejected(self, limit: int) -> list[RejectedEvent]:
        with self._store.read() as session:
            return rejected.recent(session, limit)

    def _tables(self) -> Iterator[Chunk]:
        with self._store.read() as session:
            yield from tables.chunks(session)

    def _schemas(self, assets: Collection[str]) -> dict[str, Schema]:
        with self._store.read() as session:
            return schemas_of(session, assets)

    def _position(self, key: str) -> str | None:
        with self._store.read() as session:
            return cursors.source_position(session, key)
