"""A redacted record that is sent again stays redacted."""

from collections.abc import Iterator

import msgspec

from headwater.model.events.event import ParsedEvent
from headwater.model.events.reader import EventReader
from headwater.model.log.records import decode_edit
from headwater.model.log.redactions import MARKER
from headwater.store import schema
from headwater.store.db.database import Session
from headwater.store.emptiness import is_empty
from headwater.store.log import compression, log
from headwater.store.log.log import LogEntry
from headwater.store.log.originals import digest_of, fingerprint_of


def redact_repeats(session: Session, entries: list[LogEntry], reader: EventReader) -> bool:
    """Changes each entry that repeats a redacted record into that record as it is now. Says whether any did."""
    repeats = list(_repeats(session, entries)) if entries and not is_empty(session, schema.REDACTED) else []
    renamed: dict[str, LogEntry] = {}
    for entry, position in repeats:
        _become(entry, _as_it_is_now(session, entry, position, reader))
        renamed |= dict.fromkeys(_renamed_in(entry), entry)
    # A source that lists what it reads takes a renamed job or file for one that has gone, and would end it.
    repeated = {id(entry) for entry, _ in repeats}
    for entry in entries if renamed else ():
        is_declared = isinstance(entry.fact, ParsedEvent) and entry.fact.version
        if is_declared and id(entry) not in repeated and (names := _renamed_in(entry)) and names[0] in renamed:
            _become(entry, renamed[names[0]])
    return bool(repeats)


def _as_it_is_now(session: Session, entry: LogEntry, position: int, reader: EventReader) -> LogEntry:
    sql = "SELECT content_hash, fingerprint, body FROM hw_log WHERE position = ?"
    [(content_hash, fingerprint, stored)] = session.rows(sql, position)
    if not isinstance(entry.fact, ParsedEvent):
        return log.edit_entry(decode_edit(compression.decompress(stored)), entry.sender, entry.occurred)
    if stored:
        body = _at_the_time_of(compression.decompress(entry.compressed), compression.decompress(stored))
        if entry.fact.version:
            return log.event_entry(body, reader, entry.sender)
        entry = msgspec.structs.replace(entry, fact=reader.read(body), compressed=stored)
    # These make it a duplicate, even of one that was pruned since.
    return msgspec.structs.replace(entry, content_hash=content_hash, fingerprint=fingerprint)


def _become(entry: LogEntry, other: LogEntry) -> None:
    entry.fact, entry.compressed, entry.occurred = other.fact, other.compressed, other.occurred
    entry.content_hash, entry.fingerprint = other.content_hash, other.fingerprint


def _renamed_in(entry: LogEntry) -> list[str]:
    """Its job and its outputs, if a redaction gave them their names."""
    if not isinstance(entry.fact, ParsedEvent):
        return []
    return list(filter(MARKER.search, [entry.fact.job.label or "", *entry.fact.content.targets]))


def _repeats(session: Session, entries: list[LogEntry]) -> Iterator[tuple[LogEntry, int]]:
    fingerprints = list(map(_fingerprint, entries))
    sql = "SELECT fingerprint, digest, position FROM hw_redacted WHERE fingerprint {keys}"
    known = {(fingerprint, digest): at for fingerprint, digest, at in session.rows_in(sql, set(fingerprints))}
    suspects = {fingerprint for fingerprint, _ in known}
    for entry, fingerprint in zip(entries, fingerprints, strict=True):
        if fingerprint in suspects and (at := known.get((fingerprint, _digest(entry)))):
            yield entry, at


def _digest(entry: LogEntry) -> bytes:
    return digest_of(compression.decompress(entry.compressed))


def _fingerprint(entry: LogEntry) -> int:
    if not isinstance(entry.fact, ParsedEvent):
        return fingerprint_of(_digest(entry))
    return fingerprint_of(bytes.fromhex(entry.fact.version)) if entry.fact.version else entry.fingerprint


def _at_the_time_of(sent: bytes, stored: bytes) -> bytes:
    event, again = (msgspec.json.decode(each, type=dict[str, msgspec.Raw]) for each in (stored, sent))
    event.pop("eventTime", None)
    return msgspec.json.encode(event | {key: again[key] for key in again.keys() & {"eventTime"}})
