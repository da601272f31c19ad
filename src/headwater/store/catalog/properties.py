"""Stores each name's latest properties, and the history of its owners, tags and metrics."""

from collections.abc import Collection
from typing import Any, NamedTuple

import msgspec

from headwater.model import times
from headwater.model.events.metrics import TableMetrics
from headwater.model.events.properties import WITH_HISTORY, Aspect, Property
from headwater.model.keys import key_of, name_key
from headwater.store import schema
from headwater.store.db.database import Session

_OF_VALUES = (int(Aspect.METRICS), int(Aspect.DAILY_METRICS))


class StoredProperty(NamedTuple):
    name: int
    aspect: Aspect
    time: int
    value: Any


def save(session: Session, dated: set[tuple[int, Property]]) -> set[str]:
    """Returns the names whose properties changed."""
    names = {name: name_key(name) for name in {reported[0] for _, reported in dated}}
    latest = {(name, aspect): (time, body) for time, (name, aspect, body) in sorted(dated)}
    sql = "SELECT name, aspect, occurred, body FROM hw_statements WHERE name {keys}"
    stored = {(row[0], row[1]): row[2:] for row in session.rows_in(sql, names.values())}
    rows, changed = [], set()
    for (name, aspect), new in latest.items():
        old = stored.get((names[name], aspect), (times.BEFORE_ALL, b""))
        if new > old:
            rows.append((names[name], aspect, *new))
            if new[1] != old[1] and aspect not in (Aspect.MEASURE, *_OF_VALUES):
                changed.add(name)
    session.put(schema.PROPERTIES, rows)
    past = [
        (names[name], aspect, time, key_of(body), body)
        for time, (name, aspect, body) in dated
        if aspect in WITH_HISTORY
    ]
    session.put(schema.PAST_PROPERTIES, sorted(past))
    return changed


def forget(session: Session, names: Collection[str], time: int) -> None:
    """Deletes the properties reported at one time. Where there is a history, the previous value is restored."""
    keys = list(map(name_key, names))
    for table in (schema.PROPERTIES, schema.PAST_PROPERTIES):
        session.rows_in(f"DELETE FROM {table.name} WHERE name {{keys}} AND occurred = ?", keys, time)
    past = session.rows_in("SELECT occurred, body, name, aspect FROM hw_past_statements WHERE name {keys}", keys)
    last = {(name, aspect): (occurred, body) for occurred, body, name, aspect in sorted(past)}
    session.put(schema.PROPERTIES, [(*subject, *said) for subject, said in last.items()])


def latest(session: Session, names: Collection[int]) -> list[StoredProperty]:
    """Oldest first, and without metrics."""
    sql = "SELECT occurred, body, name, aspect FROM hw_statements WHERE name {keys} AND aspect NOT IN (?, ?)"
    return _read(session.rows_in(sql, names, *_OF_VALUES))


def history(session: Session, names: Collection[int], until: int) -> list[StoredProperty]:
    """The owners and tags that had last been reported by then. Oldest first."""
    said = "FROM hw_past_statements WHERE name = s.name AND aspect = s.aspect"
    sql = (
        "WITH known AS (SELECT name, aspect FROM hw_statements WHERE name {keys} AND aspect IN (?, ?)),"
        f" dated AS (SELECT name, aspect, (SELECT max(occurred) {said} AND occurred <= ?) AS last FROM known s)"
        f" SELECT last, (SELECT body {said} AND occurred = s.last ORDER BY body DESC LIMIT 1),"
        " name, aspect FROM dated s"
    )
    rows = session.rows_in(sql, names, int(Aspect.OWNERS), int(Aspect.TAGS), until)
    return _read([row for row in rows if row[0] is not None])


def with_owners_since(session: Session, names: Collection[int], time: int) -> list[int]:
    sql = "SELECT name FROM hw_statements WHERE name {keys} AND aspect = ? AND occurred > ?"
    return [name for (name,) in session.rows_in(sql, names, int(Aspect.OWNERS), time)]


def has_title(session: Session, name: int) -> bool:
    return bool(session.rows("SELECT 1 FROM hw_statements WHERE name = ? AND aspect = ?", name, int(Aspect.TITLE)))


def titled(session: Session, title: str) -> list[int]:
    """The names that have this title, in any case."""
    rows = session.rows("SELECT name, body FROM hw_statements WHERE aspect = ?", int(Aspect.TITLE))
    wanted = title.strip().casefold()
    return [name for name, body in rows if (msgspec.msgpack.decode(body) or "").casefold() == wanted]


def with_metrics(session: Session, names: Collection[int]) -> list[int]:
    sql = "SELECT name FROM hw_statements WHERE name {keys} AND aspect = ?"
    return [name for (name,) in session.rows_in(sql, names, int(Aspect.METRICS))]


def metrics(session: Session, name: int, until: int, most: int) -> list[tuple[int, TableMetrics]]:
    """With their times, the latest first."""
    return _past(session, name, Aspect.METRICS, until, most, TableMetrics)


def daily_metrics(session: Session, name: int, until: int) -> list[tuple[int, list[tuple[int, TableMetrics]]]]:
    """Of the latest profile that worked out past days, if there is one, with its time."""
    return _past(session, name, Aspect.DAILY_METRICS, until, 1, list[tuple[int, TableMetrics]])


def _past(session: Session, name: int, aspect: Aspect, until: int, most: int, type: Any) -> list[tuple[int, Any]]:
    sql = "SELECT occurred, body FROM hw_past_statements WHERE name = ? AND aspect = ? AND occurred <= ?"
    rows = session.rows(f"{sql} ORDER BY occurred DESC, value DESC LIMIT ?", name, int(aspect), until, most)
    return [(time, msgspec.msgpack.decode(body, type=type)) for time, body in rows]


def _read(rows: list[tuple[Any, ...]]) -> list[StoredProperty]:
    return [
        StoredProperty(name, Aspect(aspect), time, msgspec.msgpack.decode(body))
        for time, body, name, aspect in sorted(rows)
    ]


def described(session: Session, names: Collection[int]) -> set[int]:
    """The names that have properties or edits, or that are merged with others."""
    tables = [t for t in ("statements", "notes", "merges") if session.rows(f"SELECT 1 FROM hw_{t} LIMIT 1")]
    return {
        name
        for table in tables
        for (name,) in session.rows_in(f"SELECT name FROM hw_{table} WHERE name {{keys}}", names)
    }
