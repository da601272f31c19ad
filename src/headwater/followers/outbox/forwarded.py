"""The log's OpenLineage events, as they came."""

import uuid

import msgspec

from headwater.model import times
from headwater.model.publishing import Batch, Message
from headwater.model.records import Record, RecordKind

_BATCH_BYTES = 4 * 1024 * 1024
_decode = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def batch(records: list[Record]) -> Batch:
    messages, size = [], 0
    for record in records:
        if record.kind is RecordKind.OPENLINEAGE and record.body:
            id = str(uuid.UUID(bytes=record.content_hash[:16], version=5))
            body = _dated(record.body, record.occurred).decode()
            messages.append(Message(id, "event", f"record {record.position} of the log", body, record.position))
            size += len(body)
            if size > _BATCH_BYTES:
                break
    return Batch(messages, record.position)


def _dated(body: bytes, occurred: int) -> bytes:
    """The hub takes a declaration with no time, which the spec doesn't allow."""
    fields = _decode(body)
    if bytes(fields.get("eventTime", b"null")) != b"null":
        return body
    return msgspec.json.encode({**fields, "eventTime": times.to_text(occurred)})
