"""Group commit where several servers share a database."""

import asyncio
import json
from contextlib import closing

from headwater.ingest.batch import IngestBatch
from headwater.ingest.commit_queue import CommitQueue
from headwater.ingest.committer import Committer
from headwater.store.store import Store
from tests.support.events import event


def test_a_server_that_queued_for_the_lock_gathers_events_before_it_queues_again(location, monkeypatch):
    pauses = []

    async def post(queue, day):
        batch = IngestBatch(queue.committer.store.reader, None)
        batch.add_event("here", json.dumps(event("COMPLETE", "load", day, "orders", "totals")).encode())
        await queue.submit(batch)
        assert batch.report.accepted == 1

    async def behind(other, queue):
        with other.write():
            posting = asyncio.create_task(post(queue, 0))
            await asyncio.sleep(0.3)
        await posting

    with closing(Store(location)) as store, closing(Store(location)) as other:
        with closing(CommitQueue(Committer(store))) as queue:
            monkeypatch.setattr("headwater.ingest.commit_queue.sleep", lambda seconds: pauses.append(seconds))
            asyncio.run(behind(other, queue))
        [pause] = pauses
        assert 0 < pause <= store.lock_seconds / 2
