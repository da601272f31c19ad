"""Stores the daily sums of reads, and of the statements that each history covers."""

from collections.abc import Collection, Iterator

import msgspec

from headwater.model import times
from headwater.model.events.usage import ReadSum, UsageOf
from headwater.model.keys import name_key, pack
from headwater.store.db.database import Row, Session

_decode = msgspec.msgpack.Decoder(list[ReadSum]).decode


def rows_of(position: int, usage: tuple[UsageOf, ...]) -> list[Row]:
    return [(name_key(each.subject), max(one.last for one in each.sums), position, pack(each.sums)) for each in usage]


def sums(session: Session, subjects: Collection[str], since: int = times.BEFORE_ALL) -> Iterator[tuple[str, ReadSum]]:
    """Those with a statement at or after a time."""
    by_key = {name_key(subject): subject for subject in subjects}
    for key, body in session.rows_in(
        "SELECT name, body FROM hw_usage WHERE name {keys} AND occurred >= ?", by_key, since
    ):
        yield from ((by_key[key], each) for each in _decode(body) if each.last >= since)


def last_times(session: Session, subjects: Collection[str]) -> dict[str, int]:
    by_key = {name_key(subject): subject for subject in subjects}
    rows = session.rows_in("SELECT name, max(occurred) FROM hw_usage WHERE name {keys} GROUP BY name", by_key)
    return {by_key[key]: time for key, time in rows}


def any_exist(session: Session) -> bool:
    return bool(session.rows("SELECT 1 FROM hw_usage LIMIT 1"))
