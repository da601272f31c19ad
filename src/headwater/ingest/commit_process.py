"""The second process, which commits batches while the first reads the next ones."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from typing import Any, TypeVar

from headwater.ingest.batch import IngestBatch, write_batches
from headwater.ingest.packing import Packer, Unpacker
from headwater.model import limits
from headwater.model.errors import HeadwaterError, InvalidEventError
from headwater.model.results.lineage import IngestReport
from headwater.store.store import WRITE_TIMEOUT_SECONDS, Store
from headwater.workers import Worker, WorkerStoppedError, usable_cores

T = TypeVar("T")

_SECONDS_BETWEEN_STARTS = 10

_logger = logging.getLogger(__name__)


class CommitProcess:
    """One that dies, is suspended or passes its deadline is killed, and `start` then makes another."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._packer = Packer()
        self._next_start = 0.0
        self._is_closed = False
        self.worker: Worker | None = None
        self.is_ready = False

    @property
    def is_suspended(self) -> bool:
        """Whether a commit is waiting for a suspended process, which is about to be replaced."""
        return self.is_ready and bool((worker := self.worker) and worker.is_stopped)

    def start(self) -> None:
        """Returns at once, and `is_ready` is set later. With only one core it does nothing."""
        if not (self.worker or self._is_closed) and time.monotonic() >= self._next_start:
            self._next_start = time.monotonic() + _SECONDS_BETWEEN_STARTS
            with suppress(WorkerStoppedError):
                if usable_cores() > 1:
                    worker = self.worker = Worker()
                    self._packer = Packer()
                    threading.Thread(target=self._await, args=[worker], name="headwater-start", daemon=True).start()

    def _await(self, worker: Worker) -> None:
        with suppress(WorkerStoppedError):
            worker.submit(run_task, bool, self._store.location, seconds=limits.COMMIT_SECONDS)
            if worker.result() is True:
                self.is_ready = True
                return
        self._stop()

    def commit(self, batches: Sequence[IngestBatch], wait_seconds: float, meanwhile: Callable[[], None]) -> bool:
        """False if it isn't running or has failed, and the caller must commit the batches itself."""
        if not self.is_ready:
            return False
        # Waiting for this process's own lock is fairer than polling for the database's.
        with self._store.turn_to_write(wait_seconds):
            entries = self._packer.pack(entry for batch in batches for entry in batch.entries)
            task = partial(_commit, entries, [batch.without_entries() for batch in batches], wait_seconds)
            committed = self._call(task, wait_seconds, meanwhile)
        if committed is None:
            return False
        outcomes, self._store.lock_seconds = committed
        for batch, (report, error) in zip(batches, outcomes, strict=True):
            batch.add_report(report)
            batch.error = batch.error or error
        return True

    def run(self, task: Callable[[Store], object]) -> None:
        """Do some writing that is safe to leave undone. The function must be importable."""
        with self._store.turn_to_write(WRITE_TIMEOUT_SECONDS):
            self._call(task, WRITE_TIMEOUT_SECONDS, lambda: None)

    def _call(self, task: Callable[[Store], T], wait_seconds: float, meanwhile: Callable[[], None]) -> T | None:
        outcome: T | HeadwaterError | None = None
        try:
            if worker := self.worker:
                worker.submit(run_task, task, self._store.location, seconds=wait_seconds + limits.COMMIT_SECONDS)
                meanwhile()
                outcome = worker.result()
        except WorkerStoppedError as error:
            if not self._is_closed:
                _logger.warning("%s This process commits by itself until another has started.", error.what)
            self._stop()
        if isinstance(outcome, HeadwaterError):
            raise outcome
        if outcome is None and self._is_closed:
            raise WorkerStoppedError
        return outcome

    def _stop(self) -> None:
        worker, self.worker, self.is_ready = self.worker, None, False
        if worker:
            worker.close()

    def close(self) -> None:
        """A commit that is under way in it is abandoned."""
        self._is_closed = True
        self._stop()


# The rest runs in the second process.

_open_store = cache(Store)
_unpacker = Unpacker()


def run_task(task: Callable[[Store], Any], location: str) -> Any:
    try:
        return task(_open_store(location))
    except HeadwaterError as error:
        return error
    except Exception:  # the first process does the work again, and so gets the traceback
        return None


def _commit(
    encoded: bytes, parts: list[tuple[Any, ...]], wait_seconds: float, store: Store
) -> tuple[list[tuple[IngestReport, InvalidEventError | None]], float]:
    entries = iter(_unpacker.unpack(encoded))
    batches = [IngestBatch.from_parts(store.reader, each) for each in parts]
    for batch in batches:
        batch.entries = list(islice(entries, len(batch.places)))
    write_batches(batches, wait_seconds, store)
    return [(batch.report, batch.error) for batch in batches], store.lock_seconds
