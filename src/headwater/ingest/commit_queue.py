"""Group commit for a server: the batches that arrive during one commit all go into the next."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import sleep

from headwater.ingest.batch import IngestBatch
from headwater.ingest.committer import Committer
from headwater.model import limits
from headwater.model.errors import StoreError, UnavailableError
from headwater.model.results.lineage import IngestReport

# A request may wait out the commit ahead of it and then its own, and clients give up after five seconds.
_LOCK_SECONDS = 2
# The second process is started once this many commits have each had this many batches, so never on a quiet server.
_LARGE_GROUPS_BEFORE_PROCESS, _LARGE_GROUP = 3, 4
_UNCONTENDED_SECONDS, _LONGEST_PAUSE_SECONDS = 0.002, 0.1

_Waiting = tuple[IngestBatch, "asyncio.Future[None]"]
_Outcome = tuple["asyncio.Future[None]", Exception | None]


class CommitQueue:
    def __init__(self, committer: Committer, on_stored: Callable[[IngestReport], None] = lambda report: None) -> None:
        self.committer, self._on_stored = committer, on_stored
        self._thread = ThreadPoolExecutor(1, "headwater-commit")
        self._waiting: deque[_Waiting] = deque()
        self._unanswered: list[_Outcome] = []
        self._waiting_bytes = self._large_groups = 0
        self.uncommitted = 0

    async def submit(self, batch: IngestBatch) -> None:
        """Returns once the batch is on disk."""
        if self._waiting_bytes > limits.QUEUED_BYTES:
            raise UnavailableError("The hub has more events waiting than it can hold.", hint="Try again.")
        if self.committer.commit_seconds > limits.COMMIT_SECONDS:
            raise UnavailableError("The hub is held up by a commit that takes too long.", hint="Try again.")
        loop, size = asyncio.get_running_loop(), batch.size
        done = loop.create_future()
        self._waiting.append((batch, done))
        if len(self._waiting) == 1:  # after this turn of the loop, which may bring more
            loop.call_soon(self._thread.submit, self._drain)
        self._waiting_bytes += size
        self.uncommitted += 1
        try:
            await done
        finally:
            self._waiting_bytes -= size
            self.uncommitted -= 1
        self._on_stored(batch.report)

    def _drain(self) -> None:
        """It goes on to the next group by itself, since the loop may be too busy to hand one over."""
        while group := [self._waiting.popleft() for _ in range(len(self._waiting))]:
            errors = self._commit([batch for batch, _ in group])
            self._unanswered += zip([done for _, done in group], errors, strict=True)
            self._let_others_commit()
        self._answer()

    def _let_others_commit(self) -> None:
        """Where replicas queue for the write lock, part of the wait is spent here, while the next group still grows.

        Most of a commit's cost is the same whatever its size, so without this each replica would slow them all.
        """
        if (waited := self.committer.store.lock_seconds) > _UNCONTENDED_SECONDS:
            self._answer()
            sleep(min(waited / 2, _LONGEST_PAUSE_SECONDS))

    def _answer(self) -> None:
        """Called only once the next commit has begun, since sending replies would delay this thread."""
        outcomes, self._unanswered = self._unanswered, []
        if outcomes:
            with suppress(RuntimeError):  # the loop has ended
                outcomes[0][0].get_loop().call_soon_threadsafe(_settle, outcomes)

    def _commit(self, batches: list[IngestBatch]) -> list[Exception | None]:
        self._large_groups += len(batches) >= _LARGE_GROUP
        if self._large_groups >= _LARGE_GROUPS_BEFORE_PROCESS:
            self.committer.process.start()
        try:
            self.committer.commit(batches, _LOCK_SECONDS, self._answer)
        except Exception as error:
            self._answer()
            if isinstance(error, StoreError) or len(batches) == 1:
                return [error] * len(batches)
            # A fault that one event sets off must not fail those that happened to share its commit.
            return [self._commit([batch])[0] for batch in batches]
        return [None] * len(batches)

    def close(self) -> None:
        self._thread.shutdown()
        self.committer.close()


def _settle(outcomes: list[_Outcome]) -> None:
    for done, error in outcomes:
        if done.cancelled():
            continue
        if error:
            done.set_exception(error)
        else:
            done.set_result(None)
