"""SQLite in WAL mode, so that a command and a server can use one file at once."""

import sqlite3
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from headwater.model.errors import HeadwaterError, StoreError, UnavailableError
from headwater.store.database import STREAM_ROWS, Database, Row, Session, Table

_KEYS_PER_STATEMENT = 512
_OPENING_SECONDS = 10
_TEXT_INDEX = "CREATE VIRTUAL TABLE hw_terms USING fts5(terms, content='', detail=none, tokenize=ascii)"
_PRAGMAS = """
    PRAGMA synchronous = FULL;
    PRAGMA cache_size = -32768;
    PRAGMA wal_autocheckpoint = 8000;
    PRAGMA journal_size_limit = 67108864;
"""


class SqliteSession(Session):
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def rows(self, sql: str, *values: object) -> list[Row]:
        return self._connection.execute(sql, values).fetchall()

    def rows_in(self, sql: str, keys: Collection[int] | Collection[bytes], *values: object) -> list[Row]:
        found: list[Row] = []
        ordered = sorted(keys)  # so that each page of the index is visited once
        for start in range(0, len(ordered), _KEYS_PER_STATEMENT):
            chunk = ordered[start : start + _KEYS_PER_STATEMENT]
            # Padding to a power of two keeps the number of prepared statements small.
            size = 1 << (len(chunk) - 1).bit_length()
            statement = sql.replace("{keys}", f"IN (?{',?' * (size - 1)})")
            found += self._connection.execute(statement, [*chunk, *chunk[-1:] * (size - len(chunk)), *values])
        return found

    def stream(self, sql: str) -> Iterator[list[Row]]:
        cursor = self._connection.execute(sql)
        while chunk := cursor.fetchmany(STREAM_ROWS):
            yield chunk

    def many(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            self._connection.executemany(sql, rows)

    def put(self, table: Table, rows: Sequence[Row]) -> None:
        if rows:
            columns, marks = ", ".join(table.columns), ", ".join("?" * len(table.columns))
            self.many(f"INSERT INTO {table.name} ({columns}) VALUES ({marks}) {table.on_conflict}", rows)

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


class Sqlite(Database[sqlite3.Connection]):
    is_shared = False
    driver_error = sqlite3.Error

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.label = str(path)
        self.types = {"int": "INTEGER", "bytes": "BLOB", "clustered": "WITHOUT ROWID", "text_index": _TEXT_INDEX}
        self._path = path.absolute()
        self._in_wal_mode = False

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

    @contextmanager
    def read(self) -> Iterator[Session]:
        with self._connection() as connection:
            connection.execute("BEGIN")
            yield SqliteSession(connection)
            connection.execute("ROLLBACK")

    @contextmanager
    def write(self, wait_seconds: float) -> Iterator[Session]:
        with self._connection() as connection:
            connection.execute(f"PRAGMA busy_timeout = {max(1, round(wait_seconds * 1000))}")
            if not self._in_wal_mode:
                self._switch_to_wal(connection)
            connection.execute("BEGIN IMMEDIATE")
            yield SqliteSession(connection)
            connection.execute("COMMIT")

    def _switch_to_wal(self, connection: sqlite3.Connection) -> None:
        """Not done on opening, since a file that is refused must be left untouched."""
        deadline = time.monotonic() + _OPENING_SECONDS
        while not self._in_wal_mode:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                self._in_wal_mode = True
            except sqlite3.OperationalError as error:
                # When two processes make a hub at once, SQLite gives up here without waiting.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _translate(self, error: Exception) -> HeadwaterError:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                return UnavailableError("Another process is writing to the hub.", where=self.label, hint="Try again.")
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                hint = "Free some disk space and try again; what was stored before is intact."
                return UnavailableError(f"The disk failed or is full ({error}).", where=self.label, hint=hint)
            case sqlite3.SQLITE_NOTADB:
                hint = "Name the hub's file with --hub, and files of events after `ingest`."
                return StoreError("This file is not a Headwater hub.", where=self.label, hint=hint)
            case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY:
                hint = "Check that it is a file, in a folder that exists and that you may write to."
                return StoreError("The hub can't be opened for writing.", where=self.label, hint=hint)
        return StoreError(f"SQLite failed: {error}.", where=self.label, hint="If the file is damaged, restore a copy.")
