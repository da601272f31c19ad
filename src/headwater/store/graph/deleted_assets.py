"""The names that people have deleted, and that no later event has used."""

from collections.abc import Collection

from headwater.model.keys import name_key
from headwater.store import schema
from headwater.store.db.database import Session
from headwater.store.emptiness import is_empty

USUAL = -1
"""The value of `reported` for a name that only loopback or an alias of containers has made."""
_KIN = "SELECT 1 FROM hw_merges own JOIN hw_merges kin ON kin.asset = own.asset WHERE own.name = hw_names.key"
_KIN_IS_DELETED = "EXISTS (SELECT 1 FROM hw_deleted WHERE name = kin.name)"
IS_DELETED = f"""(
    (EXISTS (SELECT 1 FROM hw_deleted WHERE name = hw_names.key)
        OR (hw_names.reported = {USUAL} AND EXISTS ({_KIN} AND {_KIN_IS_DELETED})))
    AND NOT EXISTS ({_KIN} AND NOT {_KIN_IS_DELETED}
        AND NOT EXISTS (SELECT 1 FROM hw_names made WHERE made.key = kin.name AND made.reported = {USUAL})))"""
"""A condition on hw_names. An asset is deleted only while all its given names are. So a merge with junk hides nothing,
and a merge of two servers brings no junk back."""


def any_exist(session: Session) -> bool:
    return not is_empty(session, schema.DELETED)


def every_name(session: Session) -> set[str]:
    if not any_exist(session):
        return set()
    shown = "SELECT asset FROM hw_merges WHERE name IN (SELECT name FROM hw_deleted)"
    kin = session.rows(f"SELECT name FROM hw_deleted UNION SELECT name FROM hw_merges WHERE asset IN ({shown})")
    rows = session.rows_in(f"SELECT fqn FROM hw_names WHERE key {{keys}} AND {IS_DELETED}", [key for (key,) in kin])
    return {fqn.decode() for (fqn,) in rows}


def delete(session: Session, names: Collection[str], time: int) -> None:
    session.put(schema.DELETED, sorted((name_key(name), time) for name in names))


def undo(session: Session, names: Collection[str]) -> None:
    session.rows_in("DELETE FROM hw_deleted WHERE name {keys}", list(map(name_key, names)))


def bring_back(session: Session, used: dict[str, int]) -> None:
    """Restores the names that an event used after they were deleted."""
    last_used = {name_key(name): time for name, time in used.items()}
    rows = session.rows_in("SELECT name, occurred FROM hw_deleted WHERE name {keys}", last_used)
    session.rows_in("DELETE FROM hw_deleted WHERE name {keys}", [key for key, time in rows if last_used[key] > time])
