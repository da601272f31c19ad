"""Which events have SQL to parse, and what was last derived from each."""

from collections.abc import Collection
from typing import NamedTuple

from headwater.model.keys import name_key
from headwater.store.database import Session, Table

_UNPARSED = Table("hw_unparsed", {"position": "int"})
_DERIVATIONS = Table(
    "hw_derivations",
    dict.fromkeys(["key", "position", "revision", "result"], "int"),
    "ON CONFLICT (key) DO UPDATE"
    " SET position = excluded.position, revision = excluded.revision, result = excluded.result",
)
_AWAITED = Table("hw_awaited_schemas", {"name": "int", "derivation": "int", "fqn": "bytes"})


class Derivation(NamedTuple):
    key: int
    position: int
    """Of the event that has the SQL."""
    revision: int
    result: int
    """A hash of what was derived."""
    awaited: frozenset[str] = frozenset()
    """The assets whose schemas it lacked."""


def note_unparsed(session: Session, positions: list[int]) -> None:
    session.put(_UNPARSED, [(position,) for position in positions])


def unparsed_after(session: Session, position: int, limit: int) -> list[int]:
    rows = session.rows(
        "SELECT position FROM hw_unparsed WHERE position > ? ORDER BY position LIMIT ?", position, limit
    )
    return [position for (position,) in rows]


def load(session: Session, keys: Collection[int]) -> dict[int, Derivation]:
    rows = session.rows_in("SELECT key, position, revision, result FROM hw_derivations WHERE key {keys}", keys)
    return {row[0]: Derivation(*row) for row in rows}


def save(session: Session, derivations: list[Derivation]) -> None:
    session.put(_DERIVATIONS, [each[:4] for each in derivations])
    stop_waiting(session, [each.key for each in derivations])
    session.put(_AWAITED, [(name_key(fqn), each.key, fqn.encode()) for each in derivations for fqn in each.awaited])


def stop_waiting(session: Session, keys: Collection[int]) -> None:
    session.rows_in("DELETE FROM hw_awaited_schemas WHERE derivation {keys}", keys)


def awaited(session: Session) -> list[str]:
    """Each once. It skips along the index, since a year of runs may wait for the same few."""
    rows = session.rows(
        "WITH RECURSIVE step (name) AS (SELECT min(name) FROM hw_awaited_schemas UNION ALL"
        " SELECT (SELECT min(name) FROM hw_awaited_schemas a WHERE a.name > step.name) FROM step"
        " WHERE name IS NOT NULL)"
        " SELECT (SELECT fqn FROM hw_awaited_schemas a WHERE a.name = step.name LIMIT 1) FROM step"
        " WHERE name IS NOT NULL"
    )
    return [fqn.decode() for (fqn,) in rows]


def waiting_for(session: Session, assets: Collection[str], limit: int) -> dict[int, int]:
    """The keys and positions of derivations that lacked one of the schemas."""
    sql = (
        "SELECT key, position FROM hw_awaited_schemas JOIN hw_derivations ON key = derivation WHERE name {keys} LIMIT ?"
    )
    return dict(session.rows_in(sql, list(map(name_key, assets)), limit))
