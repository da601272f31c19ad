"""The one way to follow the log."""

from collections.abc import Callable

from headwater.model.records import Record
from headwater.store import cursors, log
from headwater.store.store import Store

_BATCH_RECORDS = 500


def catch_up(store: Store, follower: str, handle: Callable[[list[Record]], None]) -> int:
    """Hand a follower every record that it has not yet handled, in order, and return how many there were.

    None is ever skipped, because positions are given out under the write lock and so are committed in
    order. The cursor moves after `handle` returns, so a crash repeats a batch rather than losing it.
    """
    handled = 0
    while True:
        with store.read() as session:
            records = log.records_after(session, cursors.position_of(session, follower), _BATCH_RECORDS)
        if not records:
            return handled
        handle(records)
        with store.write() as session:
            cursors.advance(session, follower, records[-1].position)
        handled += len(records)
