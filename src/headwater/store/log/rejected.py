"""Stores the most recently rejected records, outside the log."""

import msgspec

from headwater.model import limits, times
from headwater.model.errors import shortened
from headwater.model.events import documents
from headwater.model.keys import pack
from headwater.model.masking import mask_text
from headwater.model.results.lineage import RejectedEvent
from headwater.store import schema
from headwater.store.db.database import Session
from headwater.store.log import compression

_LONGEST = 300
_decode = msgspec.msgpack.Decoder(RejectedEvent).decode


def describe(where: str, cause: str, document: bytes, sender: str | None) -> RejectedEvent:
    text, kept = documents.masked_text(document), limits.REJECTED_BODY_CHARACTERS
    now = times.to_datetime(times.now())
    event = RejectedEvent(now, sender, mask_text(where), mask_text(cause), text[:kept], len(text) > kept)
    return _with_origin(event, text)


def _with_origin(event: RejectedEvent, text: str) -> RejectedEvent:
    members = documents.leading_members(text)
    if isinstance(job := members.get("job"), dict) and isinstance(name := job.get("name"), str) and name:
        namespace = job.get("namespace")
        event.job = shortened(f"{namespace}/{name}" if namespace and isinstance(namespace, str) else name, _LONGEST)
    if isinstance(producer := members.get("producer"), str):
        event.producer = shortened(producer, _LONGEST)
    return event


def keep(session: Session, events: list[RejectedEvent]) -> None:
    if not events:
        return
    [(last,)] = session.rows("SELECT coalesce(max(id), 0) FROM hw_rejected")
    rows = [(i, compression.compress(pack(event))) for i, event in enumerate(events[-limits.REJECTED_KEPT :], last + 1)]
    session.put(schema.REJECTED, rows)
    session.rows("DELETE FROM hw_rejected WHERE id <= ?", last + len(rows) - limits.REJECTED_KEPT)


def recent(session: Session, limit: int) -> list[RejectedEvent]:
    rows = session.rows("SELECT body FROM hw_rejected ORDER BY id DESC LIMIT ?", limit)
    events = [_decode(compression.decompress(body)) for (body,) in rows]
    return [each if each.job or each.producer else _with_origin(each, each.body) for each in events]  # for format 1
