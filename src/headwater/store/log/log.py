"""The append-only log, from which everything else is derived."""

from collections.abc import Collection, Iterator
from hashlib import sha256
from typing import NamedTuple
from zlib import crc32

import msgspec
from msgspec import Struct

from headwater.model import times
from headwater.model.events import documents
from headwater.model.events.event import ParsedEvent, check_acceptable
from headwater.model.events.reader import EventReader
from headwater.model.log.records import Edit, Record, RecordKind
from headwater.store import schema
from headwater.store.db.database import Row, Session
from headwater.store.log import compression

_SELECT = "SELECT position, kind, received, occurred, sender, evidence, content_hash, body FROM hw_log"
_EVENT, _EDIT, _DERIVED = (kind.value for kind in RecordKind)
_MOST_COMPARED = 8


class LogEntry(Struct, array_like=True, gc=False):
    """A record that is ready to be appended. All of this is worked out before the write lock is taken."""

    fact: ParsedEvent | Edit
    content_hash: bytes
    compressed: bytes
    sender: str | None
    fingerprint: int = 0
    """The same for events that could be one event. It begins with the time, to keep the index's inserts together."""
    fold_paths: bool = True
    occurred: int | None = None
    limits: list[str] | None = None
    """Set if its sender is a producer without `--assets`: the patterns of that one's namespaces."""


class Committed(NamedTuple):
    are_new: list[bool]
    warnings: dict[int, list[str]]
    """Of what was not applied, by the entry's index."""


def event_entry(document: bytes, reader: EventReader, sender: str | None, *, compress: bool = True) -> LogEntry:
    """Check, mask, hash and compress an event, or leave the last to `compress_entries`. Raises InvalidEventError."""
    body = documents.screened(document)
    try:
        event = reader.read(body)
    except documents.BrokenJsonError:
        body = documents.repaired(body)
        event = reader.read(body)
    check_acceptable(event, times.now())
    stored = compression.compress(body) if compress else body
    return LogEntry(event, sha256(body).digest(), stored, sender, fingerprint_of(event), reader.fold_paths, event.time)


def compress_entries(entries: list[LogEntry]) -> None:
    for entry, stored in zip(entries, compression.compress_all([entry.compressed for entry in entries]), strict=True):
        entry.compressed = stored


def fingerprint_of(event: ParsedEvent) -> int:
    if event.time is None:
        return 0
    identity = f"{event.time} {event.job.key} {event.run_id or event.version} {int(event.type)}"
    return (event.time // times.MINUTE << 30) + (crc32(identity.encode()) >> 2)


def derived_entry(document: bytes, reader: EventReader, occurred: int) -> LogEntry:
    body = documents.clean(document)
    fact = reader.read_derived(body)
    return LogEntry(fact, sha256(body).digest(), compression.compress(body), "headwater", occurred=occurred)


def edit_entry(edit: Edit, sender: str | None, occurred: int | None = None) -> LogEntry:
    body = msgspec.json.encode(edit)
    return LogEntry(edit, sha256(body).digest(), compression.compress(body), sender, occurred=occurred)


class Repeats:
    """Detects an event that is already in the log or the batch, even with its keys in another order."""

    def __init__(self, session: Session, entries: list[LogEntry]) -> None:
        self._alike: dict[int, dict[bytes, bytes | None]] = {}
        sql = "SELECT fingerprint, content_hash, body FROM hw_log WHERE fingerprint {keys}"
        for fingerprint, content_hash, body in session.rows_in(sql, {entry.fingerprint for entry in entries} - {0}):
            self._alike.setdefault(fingerprint, {})[content_hash] = body

    def is_new(self, entry: LogEntry) -> bool:
        alike = self._alike.setdefault(entry.fingerprint, {})
        if alike and (entry.content_hash in alike or self._is_respelled(entry, alike)):
            return False
        alike[entry.content_hash] = entry.compressed
        return True

    @staticmethod
    def _is_respelled(entry: LogEntry, alike: dict[bytes, bytes | None]) -> bool:
        # Missing one costs a record, never an answer: the projection ignores repeats too.
        if len(alike) > _MOST_COMPARED:
            return False
        own, *others = (
            documents.canonical(compression.decompress(body)) for body in (entry.compressed, *alike.values()) if body
        )
        return own in others


def append(session: Session, entries: list[LogEntry]) -> list[tuple[int, int]]:
    """Returns each entry's position and time. One with no time of its own is dated as it is received."""
    last = session.rows("SELECT position, received FROM hw_log ORDER BY position DESC LIMIT 1")
    position, received = last[0] if last else (0, 0)
    # Strictly rising, so that of two undated versions the later one wins even if the clock steps back.
    received = max(received, times.now())
    rows = []
    for entry in entries:
        position, received = position + 1, received + 1
        occurred = received if entry.occurred is None else entry.occurred
        fact = entry.fact
        if isinstance(fact, ParsedEvent):
            kind, evidence = (_DERIVED, "parsed") if fact.revision else (_EVENT, fact.evidence)
        else:
            kind, evidence = _EDIT, "declared"
        start = (position, kind, received, occurred, entry.sender, evidence, entry.content_hash)
        rows.append((*start, entry.fingerprint, compression.CODEC, entry.compressed))
    session.put(schema.LOG, rows)
    return [(row[0], row[3]) for row in rows]


def records_after(session: Session, position: int, limit: int) -> list[Record]:
    rows = session.rows(f"{_SELECT} WHERE position > ? ORDER BY position LIMIT ?", position, limit)
    return [_record(row) for row in rows]


def records_at(session: Session, positions: Collection[int]) -> dict[int, Record]:
    return {row[0]: _record(row) for row in session.rows_in(f"{_SELECT} WHERE position {{keys}}", positions)}


def received_at(session: Session, positions: Collection[int]) -> dict[int, int]:
    return dict(session.rows_in("SELECT position, received FROM hw_log WHERE position {keys}", positions))


def head(session: Session) -> int:
    return int(session.rows("SELECT coalesce(max(position), 0) FROM hw_log")[0][0])


def every_record(session: Session) -> Iterator[Record]:
    for rows in session.stream(f"{_SELECT} ORDER BY position"):
        yield from map(_record, rows)


def edits(session: Session) -> list[Record]:
    return [
        _record(row) for row in session.rows(f"{_SELECT} WHERE fingerprint = 0 AND kind = ? ORDER BY position", _EDIT)
    ]


def _record(row: Row) -> Record:
    position, kind, received, occurred, sender, evidence, content_hash, stored = row
    body = None if stored is None else compression.decompress(stored)
    return Record(position, RecordKind(kind), received, occurred, sender, evidence, content_hash, body)
