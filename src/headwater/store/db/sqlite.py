"""SQLite in WAL mode, so that a command and a server can use one file at once."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, lru_cache, partial
from itertools import chain
from operator import itemgetter
from pathlib import Path
from time import monotonic
from typing import Any

from headwater.deadlines import OverdueError
from headwater.model.errors import HeadwaterError, StoreError, UnavailableError
from headwater.model.keys import name_key
from headwater.outputs import PRIVATE
from headwater.store.db.database import (
    DISK_HINT,
    STREAM_ROWS,
    HubDatabase,
    HubTable,
    Leases,
    Row,
    Session,
)

_KEYS_PER_STATEMENT = 512
_ROWS_PER_STATEMENT = (64, 16)
_OPENING_SECONDS = 10
_DEAF_SECONDS = 0.5  # SQLite hears no Ctrl-C while it waits for a lock
_STEPS_BETWEEN_CHECKS = 200_000  # a few milliseconds
_TEXT_INDEX = "CREATE VIRTUAL TABLE hw_terms USING fts5(terms, content='', detail=none, tokenize=ascii)"
_PRAGMAS = """
    PRAGMA synchronous = FULL;
    PRAGMA cache_size = -32768;
    PRAGMA wal_autocheckpoint = 8000;
    PRAGMA journal_size_limit = 67108864;
"""


@cache
def _insert_statement(table: str, columns: tuple[str, ...], rows: int, on_conflict: str) -> str:
    marks = ", ".join([f"({', '.join('?' * len(columns))})"] * rows)
    # OR FAIL spares SQLite a journal for each statement: an error undoes the whole transaction anyway.
    return f"INSERT OR FAIL INTO {table} ({', '.join(columns)}) VALUES {marks} {on_conflict}"


@lru_cache(maxsize=1_024)
def _with_keys(sql: str, count: int) -> str:
    rows = f"(SELECT column1 AS key FROM (VALUES (?){',(?)' * (count - 1)}))"
    return sql.replace("{keys}", f"IN (?{',?' * (count - 1)})").replace("{key_rows}", rows)


class SqliteSession(Session):
    def __init__(self, connection: sqlite3.Connection, seconds: float, *, is_write: bool) -> None:
        super().__init__(seconds)
        self._connection, self._is_write = connection, is_write
        self.streams: list[sqlite3.Cursor] = []

    def _mind_the_time(self) -> None:
        if self._is_write:
            self._deadline = monotonic() + self._seconds
        elif monotonic() > self._deadline:
            raise OverdueError

    def rows(self, sql: str, *values: object) -> list[Row]:
        self._mind_the_time()
        return self._connection.execute(sql, values).fetchall()

    def rows_in(self, sql: str, keys: Collection[int] | Collection[bytes], *values: object) -> list[Row]:
        return list(chain.from_iterable(self._cursors(sql, keys, values)))

    def values_in(self, sql: str, keys: Collection[int]) -> list[Any]:
        return list(map(itemgetter(0), chain.from_iterable(self._cursors(sql, keys, ()))))  # each row is freed at once

    def _cursors(self, sql: str, keys: Collection[int] | Collection[bytes], values: Row) -> Iterator[sqlite3.Cursor]:
        ordered = sorted(keys)  # so that each page of the index is visited once
        for start in range(0, len(ordered), _KEYS_PER_STATEMENT):
            chunk = ordered[start : start + _KEYS_PER_STATEMENT]
            # Padding to a power of two keeps the number of prepared statements small.
            size = 1 << (len(chunk) - 1).bit_length()
            statement = _with_keys(sql, size)
            self._mind_the_time()
            yield self._connection.execute(statement, [*chunk, *chunk[-1:] * (size - len(chunk)), *values])

    def stream(self, sql: str) -> Iterator[list[Row]]:
        self._mind_the_time()
        cursor = self._connection.execute(sql)
        self.streams.append(cursor)
        while chunk := cursor.fetchmany(STREAM_ROWS):
            yield chunk
            self._mind_the_time()

    def many(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            self._mind_the_time()
            self._connection.executemany(sql, rows)

    def _insert(self, table: HubTable, rows: Sequence[Row]) -> None:
        done, columns = 0, tuple(table.columns)
        for size in (*_ROWS_PER_STATEMENT, len(rows) % _ROWS_PER_STATEMENT[-1]):
            if count := size and (len(rows) - done) // size * size:
                values = chain.from_iterable(rows[done : done + count])
                groups = list(zip(*[values] * (size * len(columns)), strict=True))
                self.many(_insert_statement(table.name, columns, size, table.on_conflict), groups)
                done += count

    def table_names(self) -> set[str]:
        return {name for (name,) in self.rows("SELECT name FROM sqlite_master WHERE type = 'table'")}

    def index(self, documents: Sequence[tuple[int, str]]) -> None:
        self.many("INSERT INTO hw_terms (rowid, terms) VALUES (?, ?)", documents)

    def unindex(self, documents: Sequence[tuple[int, str]] | None) -> None:
        if documents is None:
            self.rows("INSERT INTO hw_terms (hw_terms) VALUES ('delete-all')")
        else:
            self.many("INSERT INTO hw_terms (hw_terms, rowid, terms) VALUES ('delete', ?, ?)", documents)

    def matching(self, column: str, terms: Sequence[str]) -> tuple[str, str]:
        return f"{column} IN (SELECT rowid FROM hw_terms(?))", " ".join(f'"{term}"' for term in terms)

    def containing(self, value: str, word: bytes) -> tuple[str, object]:
        if word.isalnum():  # LIKE is thrice as quick, but takes only text
            return f"CAST({value} AS TEXT) LIKE ?", f"%{word.decode()}%"
        return f"instr(CAST(lower({value}) AS BLOB), ?) > 0", word


class SqliteLeases(Leases):
    """Each is SQLite's own lock on an empty file, which the system frees when the process ends."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._held: dict[str, sqlite3.Connection] = {}

    def take(self, name: str) -> bool:
        with self._lock:
            if name not in self._held:
                try:
                    self._held[name] = self._locked(self._folder / str(abs(name_key(name))))
                except (OSError, sqlite3.Error) as error:
                    if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY:
                        return False
                    what = f"A lease can't be taken: {getattr(error, 'strerror', error)}."
                    hint = "Check that the disk has space, and that you may write to the folder."
                    raise UnavailableError(what, where=str(self._folder), hint=hint) from error
            return True

    def _locked(self, path: Path) -> sqlite3.Connection:
        self._folder.mkdir(exist_ok=True)
        connection = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            connection.executescript("PRAGMA journal_mode = OFF; BEGIN IMMEDIATE")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def give_up(self, name: str) -> None:
        with self._lock:
            if connection := self._held.pop(name, None):
                connection.close()

    def close(self) -> None:
        for name in list(self._held):
            self.give_up(name)


def _make_private(path: Path) -> None:
    """A new hub is for its user alone. SQLite gives the WAL the same mode, and reports what fails here."""
    with suppress(OSError):
        if not path.exists():
            path.touch(PRIVATE, exist_ok=False)
        elif path.is_file() and not path.stat().st_size:
            path.chmod(PRIVATE)


class Sqlite(HubDatabase[sqlite3.Connection]):
    is_shared = False
    driver_error = sqlite3.Error

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.label = str(path)
        self.types = {"int": "INTEGER", "bytes": "BLOB", "clustered": "WITHOUT ROWID", "text_index": _TEXT_INDEX}
        self._path = path.absolute()
        self._in_wal_mode = False
        self.leases = SqliteLeases(Path(f"{path.resolve()}-leases"))
        _make_private(Path(os.path.realpath(path)))

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._path, timeout=_OPENING_SECONDS, isolation_level=None, check_same_thread=False, cached_statements=512
        )
        try:
            connection.executescript(_PRAGMAS)
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def read(self) -> AbstractContextManager[Session]:
        return self._transaction(lambda connection: connection.execute("BEGIN"), is_write=False)

    @contextmanager
    def autocommit(self) -> Iterator[Session]:
        with self._connection(lambda _: None, is_read=False) as connection:
            yield SqliteSession(connection, 0, is_write=False)

    def write(self, wait_seconds: float) -> AbstractContextManager[Session]:
        return self._transaction(partial(self._begin_writing, wait_seconds), is_write=True)

    def _begin_writing(self, wait_seconds: float, connection: sqlite3.Connection) -> None:
        connection.execute(f"PRAGMA busy_timeout = {max(1, round(min(wait_seconds, _DEAF_SECONDS) * 1000))}")
        if not self._in_wal_mode:
            # Not on opening, since a file that is refused must be left untouched. When two processes make a hub at
            # once, SQLite gives up here without waiting.
            _retry_while_busy(connection, "PRAGMA journal_mode = WAL", _OPENING_SECONDS)
            self._in_wal_mode = True
        _retry_while_busy(connection, "BEGIN IMMEDIATE", wait_seconds)

    @contextmanager
    def _transaction(self, begin: Callable[[sqlite3.Connection], object], *, is_write: bool) -> Iterator[Session]:
        with self._connection(begin, is_read=not is_write) as connection:
            session = SqliteSession(connection, self.query_seconds, is_write=is_write)
            connection.set_progress_handler(session.is_overdue, _STEPS_BETWEEN_CHECKS)
            try:
                yield session
            except sqlite3.OperationalError as error:
                if self._is_timeout(error) and not session.is_overdue():  # sqlite3 swallows what a handler raises
                    raise KeyboardInterrupt from None
                raise
            finally:
                connection.set_progress_handler(None, 0)
                for cursor in session.streams:  # one left half read would keep this snapshot for the next session
                    cursor.close()
            connection.execute("COMMIT" if is_write else "ROLLBACK")

    def _is_timeout(self, error: Exception) -> bool:
        return getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_INTERRUPT

    def _translate(self, error: Exception) -> HeadwaterError:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                return UnavailableError("Another process is writing to the hub.", where=self.label, hint="Try again.")
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                return UnavailableError(f"The disk failed or is full ({error}).", where=self.label, hint=DISK_HINT)
            case sqlite3.SQLITE_NOTADB:
                hint = "Name the hub's file with --hub, and files of events after `ingest`."
                return StoreError("This file is not a Headwater hub.", where=self.label, hint=hint)
            case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY:
                hint = "Check that it is a file, in a folder that exists and that you may write to."
                return StoreError("The hub can't be opened for writing.", where=self.label, hint=hint)
        return StoreError(f"SQLite failed: {error}.", where=self.label, hint="If the file is damaged, restore a copy.")


def _retry_while_busy(connection: sqlite3.Connection, statement: str, seconds: float) -> None:
    """Every write comes here, and importing tenacity would take longer than a small one does."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            connection.execute(statement)
            return
        except sqlite3.OperationalError as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() >= deadline:
                raise
        time.sleep(0.001)
