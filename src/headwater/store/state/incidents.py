"""The incidents that the last check found, and who has been told of them. Both are state, not facts of the log."""

from typing import TypeVar

import msgspec

from headwater.model.health.incidents import Ledger
from headwater.store.db.database import Session
from headwater.store.log import cursors

T = TypeVar("T")

_LEDGER, _DELIVERIES = "incidents", "incident alerts"


class Delivery(msgspec.Struct):
    """A message that was sent, or that a caller is sending and has until `claimed_until` to report on."""

    incident: str
    owner: str
    is_resolution: bool
    claimed_until: int | None = None


def ledger(session: Session) -> Ledger:
    return _load(session, _LEDGER, Ledger)


def save_ledger(session: Session, new: Ledger) -> None:
    cursors.save_source_positions(session, {_LEDGER: msgspec.json.encode(new).decode()})


def deliveries(session: Session) -> list[Delivery]:
    return _load(session, _DELIVERIES, list[Delivery])


def save_deliveries(session: Session, new: list[Delivery]) -> None:
    cursors.save_source_positions(session, {_DELIVERIES: msgspec.json.encode(new).decode()})


def _load(session: Session, key: str, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(cursors.source_position(session, key) or "", type=kind)
    except msgspec.DecodeError:  # there is none yet, or a redaction has erased it
        return kind()
