"""Ingests items that come to an end, such as a file's: cuts them into batches, commits those, and runs the followers.

A long ingest reads each batch while the second process commits the one before.
"""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

from headwater.ingest.batch import IngestBatch, rehearse
from headwater.ingest.committer import Committer
from headwater.ingest.followers.search import update_index
from headwater.ingest.followers.sql import SqlFollower
from headwater.ingest.tally import Tally
from headwater.model import limits
from headwater.receipts.sealing import seal_after_writing
from headwater.sources import Item
from headwater.store.log.log import compress_entries
from headwater.store.store import WRITE_TIMEOUT_SECONDS, Store

# Fewer than this are done before another process would have started.
_ITEMS_BEFORE_PROCESS = 1_500
_ITEMS_A_STEP, _BYTES_A_STEP = 500, 4 * limits.MIB
_FEWEST_ITEMS, _MOST_ITEMS = 5_000, 2 * limits.BATCH_EVENTS
_MOST_BYTES = 64 * limits.MIB
# An asset is named again by each new job that reads it, so indexing after every batch would index it several times.
_BATCHES_AN_INDEXING = 4


def ingest(items: Iterator[Item], store: Store, sender: str | None, tally: Tally, *, is_brief: bool) -> None:
    """With `is_brief`, the items are known to be too few to be worth a second process."""
    with closing(SqlFollower(store)) as follower:
        with closing(_committed(items, store, sender, is_brief)) as batches:
            for batch in batches:
                follower.expect(batch.entries if batch.report.accepted else [])
                tally.add(batch.report)
                batch.entries.clear()  # before the next batch takes memory
        follower.catch_up()
    _index_and_seal(store)


def dry_run(items: Iterator[Item], store: Store, sender: str | None, tally: Tally) -> None:
    for batch in _batches(items, store, sender, lambda count: False):
        rehearse(store, batch)
        tally.add(batch.report)


def _committed(
    items: Iterator[Item], store: Store, sender: str | None, is_brief: bool
) -> Generator[IngestBatch, None, None]:
    """In order, each once it is on disk. A slower database gets larger batches, which cost less for each event."""
    committer = Committer(store)
    process = committer.process
    under_way: Future[IngestBatch] | None = None

    def is_due(count: int) -> bool:
        if count >= _ITEMS_BEFORE_PROCESS and not is_brief:
            process.start()
        return count >= _FEWEST_ITEMS and process.is_ready and (not under_way or under_way.done())

    def commit(batch: IngestBatch, number: int) -> IngestBatch:
        committer.commit([batch], WRITE_TIMEOUT_SECONDS)
        if process.is_ready and len(batch.entries) < _MOST_ITEMS:  # it is keeping up, so it has time to spare
            process.run(seal_after_writing if number % _BATCHES_AN_INDEXING else _index_and_seal)
        return batch

    with ThreadPoolExecutor(1, "headwater-commit") as thread, closing(committer):
        for number, batch in enumerate(_batches(items, store, sender, is_due), 1):
            done = under_way.result() if under_way else None
            under_way = thread.submit(commit, batch, number) if process.is_ready else None
            if done:
                yield done
            if not under_way:
                yield commit(batch, number)
        if under_way:
            yield under_way.result()


def _batches(
    items: Iterator[Item], store: Store, sender: str | None, is_due: Callable[[int], bool]
) -> Iterator[IngestBatch]:
    """A batch ends when it is full, or when `is_due` says so. That is asked after each step, with its count of items.

    A thread compresses each step while the next is read, which takes about a sixth of the work off this one.
    """
    batch, count, has_ended = IngestBatch(store.reader, sender, compress=False), 0, False
    compressing: Future[None] | None = None
    yielded = 0
    with ThreadPoolExecutor(1, "headwater-compress") as thread:
        while not has_ended:
            done, enough, has_ended = len(batch.entries), batch.size + _BYTES_A_STEP, True
            for item in items:
                batch.add(item)
                count += 1
                if count % _ITEMS_A_STEP == 0 or batch.size >= enough:
                    has_ended = False
                    break
            if compressing:
                compressing.result()
            if has_ended or count >= _MOST_ITEMS or batch.size >= _MOST_BYTES or is_due(count):
                compress_entries(batch.entries[done:])
                yield batch
                batch, count, yielded = IngestBatch(store.reader, sender, compress=False), 0, yielded + count
            elif yielded + count < _ITEMS_BEFORE_PROCESS:  # tracking ingests at exit, when no thread can be started
                compress_entries(batch.entries[done:])
            else:
                compressing = thread.submit(compress_entries, batch.entries[done:])


def _index_and_seal(store: Store) -> None:
    update_index(store)
    seal_after_writing(store)
