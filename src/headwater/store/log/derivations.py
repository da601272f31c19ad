"""Tracks which events have SQL to parse, and the lineage last derived from each."""

from collections.abc import Collection
from typing import NamedTuple
from zlib import crc32

from headwater.model.events.event import ParsedEvent
from headwater.model.keys import name_key
from headwater.store import schema
from headwater.store.db.database import Session
from headwater.store.emptiness import is_empty


class Derivation(NamedTuple):
    key: int
    position: int
    """Of the event that has the SQL."""
    revision: int
    result: int
    """A hash of what was derived."""
    awaited: frozenset[str] = frozenset()
    """The assets whose schemas it lacked."""
    used: frozenset[tuple[str, int]] = frozenset()
    """The names whose schemas it took from the hub, each with the time up to which a late write matters."""


def note_unparsed(session: Session, events: list[tuple[int, int, ParsedEvent]]) -> None:
    """Each comes with its time and its position."""
    rows: list[tuple[int | None, ...]] = []
    for time, position, event in events:
        if event.sql_hash:
            kind = event.job.key ^ event.content_key ^ crc32(event.sql_hash.encode())
            # Runs that only add don't undo each other, so it doesn't matter which came between.
            rows.append((position, kind if event.adds else event.job.key, kind, time))
        else:
            rows.append((position, None, None, None))
    session.put(schema.UNPARSED, rows)


def unparsed_after(session: Session, position: int, limit: int) -> list[int]:
    """Of a stretch of runs that say that they are alike, only the first and the last.

    Column lineage outlives a run that has none, so those between would add nothing but work.
    """
    beside = (
        "(SELECT kind FROM hw_unparsed n WHERE n.lane = u.lane AND (n.occurred, n.position) {} (u.occurred, u.position)"
        " ORDER BY n.occurred {order}, n.position {order} LIMIT 1)"
    )
    rows = session.rows(
        "SELECT position FROM hw_unparsed u WHERE position > ? AND NOT coalesce("
        f"kind = {beside.format('>', order='ASC')} AND kind = {beside.format('<', order='DESC')}, FALSE)"
        " ORDER BY position LIMIT ?",
        position,
        limit,
    )
    return [position for (position,) in rows]


def load(session: Session, keys: Collection[int]) -> dict[int, Derivation]:
    rows = session.rows_in("SELECT key, position, revision, result FROM hw_derivations WHERE key {keys}", keys)
    return {row[0]: Derivation(*row) for row in rows}


def save(session: Session, derivations: list[Derivation]) -> None:
    session.put(schema.DERIVATIONS, [each[:4] for each in derivations])
    stop_waiting(session, [each.key for each in derivations])
    session.put(
        schema.AWAITED_SCHEMAS,
        [(name_key(fqn), each.key, fqn.encode()) for each in derivations for fqn in each.awaited],
    )
    session.put(
        schema.USED_SCHEMAS, [(name_key(fqn), until, each.key) for each in derivations for fqn, until in each.used]
    )


def note_schemas(session: Session, written: dict[str, int]) -> None:
    """Queues the derivations that should have used a schema which arrived late."""
    if written and not is_empty(session, schema.USED_SCHEMAS):
        names = {name_key(name): name for name in written}
        sql = "SELECT name, until, derivation FROM hw_used_schemas WHERE name {keys} AND until >= ?"
        found = session.rows_in(sql, names, min(written.values()))
        late = {(name, key, names[name].encode()) for name, until, key in found if until >= written[names[name]]}
        session.put(schema.AWAITED_SCHEMAS, list(late))


def stop_waiting(session: Session, keys: Collection[int]) -> None:
    for table in (schema.AWAITED_SCHEMAS, schema.USED_SCHEMAS):
        session.rows_in(f"DELETE FROM {table.name} WHERE derivation {{keys}}", keys)


def awaited(session: Session) -> list[str]:
    """The distinct awaited names. It skips along the index, since many runs may wait for the same few."""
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
