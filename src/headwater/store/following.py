"""Feeds new log records to a follower, keeps its position, and counts how far behind each is."""

from collections.abc import Callable

from headwater.model.log.records import Record
from headwater.store.db.database import Session
from headwater.store.log import cursors, log, originals, seals
from headwater.store.store import Store

_BATCH_RECORDS = 500

Saving = Callable[[Session], object]
_MOST_COUNTED = 100_000


def catch_up(
    store: Store,
    follower: str,
    handle: Callable[[list[Record]], Saving | None],
    select: Callable[[Session, int, int], list[Record]] = log.records_after,
) -> int:
    """Hand a follower every record that it has not yet handled, in order, and return how many there were.

    None is ever skipped, because positions are given out under the write lock and so are committed in
    order. `handle` works without that lock. What it returns is run in the transaction that moves the
    cursor, so it happens once however many processes follow, and a crash or a redaction repeats the batch.
    """
    handled = 0
    while True:
        with store.read() as session:
            position, redaction = cursors.position_of(session, follower), originals.latest(session)
            records = select(session, position, _BATCH_RECORDS)
        if not records:
            return handled
        save = handle(records)
        with store.write() as session:
            if (cursors.position_of(session, follower), originals.latest(session)) == (position, redaction):
                if save:
                    save(session)
                cursors.advance(session, follower, records[-1].position)
                handled += len(records)


def _count(session: Session, rows: str, *values: int) -> int:
    return int(session.rows(f"SELECT count(*) FROM (SELECT 1 FROM {rows} LIMIT {_MOST_COUNTED}) t", *values)[0][0])


def backlogs(session: Session, readers: dict[str, str]) -> dict[str, int]:
    """In records, and for `search` in assets. `readers` gives the cursors of more followers that read every record."""
    head, last = log.head(session), seals.latest(session)
    return {
        "seals": head - (last.last if last else 0),
        "sql": _count(session, "hw_unparsed WHERE position > ?", cursors.position_of(session, "sql"))
        + _count(session, "hw_rederivations"),
        "search": _count(session, "hw_unindexed"),
    } | {name: head - cursors.position_of(session, cursor) for name, cursor in readers.items()}
