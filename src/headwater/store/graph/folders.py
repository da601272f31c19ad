"""Which files and patterns lie in which folders. A folder has rows here whether or not anything has named it."""

from collections.abc import Collection, Iterable

from headwater.model.keys import name_key
from headwater.model.names.folders import folders_of, may_be_path
from headwater.store import schema
from headwater.store.db.database import Session
from headwater.store.emptiness import is_empty


def register(session: Session, names: Iterable[str]) -> None:
    session.put(
        schema.FILES, sorted((name_key(folder), name_key(name)) for name in names for folder in folders_of(name))
    )


def any_exist(session: Session) -> bool:
    return not is_empty(session, schema.FILES)


def files_in(session: Session, folders: Collection[str]) -> list[tuple[str, str]]:
    """Each folder with each file or pattern in it."""
    return _joined(session, folders, "folder", "key")


def holding(session: Session, files: Collection[str]) -> list[tuple[str, str]]:
    """Each file or pattern with each of its folders that has been named."""
    return _joined(session, files, "key", "folder")


def keys_around(session: Session, keys: Collection[int]) -> set[int]:
    """Those of the folders that hold the names."""
    return {folder for (folder,) in session.rows_in("SELECT folder FROM hw_files WHERE key {keys}", keys)}


def _joined(session: Session, names: Collection[str], given: str, wanted: str) -> list[tuple[str, str]]:
    by_key = {name_key(name): name for name in names if may_be_path(name)}
    sql = f"SELECT f.{given}, n.fqn FROM hw_files f JOIN hw_names n ON n.key = f.{wanted} WHERE f.{given} {{keys}}"
    return [(by_key[key], other.decode()) for key, other in session.rows_in(sql, by_key)]
