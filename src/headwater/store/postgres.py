"""PostgreSQL. The hub's tables go in the first schema of the connection's search path."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from headwater.model.errors import HeadwaterError, StoreError, UnavailableError
from headwater.model.masking import mask_text
from headwater.model.names.credentials import without_credentials
from headwater.store.database import STREAM_ROWS, Database, Row, Session, Table

_TYPES = {"int": "bigint", "bytes": "bytea", "text": "text"}
_TEXT_INDEX = """
    CREATE TABLE hw_terms (id bigint PRIMARY KEY, terms tsvector NOT NULL);
    CREATE INDEX hw_terms_terms ON hw_terms USING gin (terms)
"""
_LOCK_CLASS = 0x48574452
# With one writer at a time, positions are committed in order, so a follower can't pass over a late one.
_BEGIN_WRITING = f"""
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL lock_timeout = {{milliseconds}};
    SELECT pg_advisory_xact_lock({_LOCK_CLASS}, hashtext(coalesce(current_schema(), '')))
"""
# Statistics lag behind a table that is being filled, and every look-up here has an index made for it.
_SETTINGS = """
    SET enable_seqscan = off;
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""

Connection = psycopg.Connection[Row]


@lru_cache(maxsize=256)
def _statement(sql: str) -> Any:
    return sql.replace("?", "%s")


class PostgresSession(Session):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._cursor_numbers = count()

    def rows(self, sql: str, *values: object) -> list[Row]:
        cursor = self._connection.execute(_statement(sql), values, binary=True)
        return cursor.fetchall() if cursor.description else []

    def rows_in(self, sql: str, keys: Collection[int] | Collection[bytes], *values: object) -> list[Row]:
        if not keys:
            return []
        listed = list(keys)
        # An array of the column's own type lets the index be used with any plan.
        cast = "bigint[]" if isinstance(listed[0], int) else "bytea[]"
        return self.rows(sql.replace("{keys}", f"= ANY(%b::{cast})"), listed, *values)

    def stream(self, sql: str) -> Iterator[list[Row]]:
        name = f"stream_{next(self._cursor_numbers)}"
        self.rows(f"DECLARE {name} NO SCROLL CURSOR FOR {sql}")
        while chunk := self.rows(f"FETCH {STREAM_ROWS} FROM {name}"):
            yield chunk

    def many(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            self._connection.cursor().executemany(_statement(sql), rows)

    def put(self, table: Table, rows: Sequence[Row]) -> None:
        if rows:
            arrays = ", ".join(f"%b::{_TYPES[kind]}[]" for kind in table.columns.values())
            columns = ", ".join(table.columns)
            sql = f"INSERT INTO {table.name} ({columns}) SELECT * FROM unnest({arrays}) {table.on_conflict}"
            self.rows(sql, *map(list, zip(*rows, strict=True)))

    def table_names(self) -> set[str]:
        return {name for (name,) in self.rows("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")}

    def index(self, documents: Sequence[tuple[int, str]]) -> None:
        if documents:
            sql = "INSERT INTO hw_terms SELECT id, terms::tsvector FROM unnest(%b::bigint[], %b::text[]) t (id, terms)"
            self.rows(sql, *map(list, zip(*documents, strict=True)))
            self.rows("SELECT gin_clean_pending_list('hw_terms_terms')")  # or every search would read that list

    def unindex(self, documents: Sequence[tuple[int, str]] | None) -> None:
        if documents is None:
            self.rows("DELETE FROM hw_terms")
        else:
            self.rows_in("DELETE FROM hw_terms WHERE id {keys}", [number for number, _ in documents])

    def matching(self, column: str, terms: Sequence[str]) -> tuple[str, str]:
        return f"{column} = ANY(ARRAY(SELECT id FROM hw_terms WHERE terms @@ ?::text::tsquery))", " & ".join(terms)


class Postgres(Database[Connection]):
    is_shared = True
    driver_error = psycopg.Error

    def __init__(self, url: str) -> None:
        super().__init__()
        self.label = without_credentials(url)
        self.types = {**_TYPES, "clustered": "", "text_index": _TEXT_INDEX}
        self._url = url

    def _connect(self) -> Connection:
        try:
            options: dict[str, Any] = {"connect_timeout": 10, "application_name": "headwater"}
            options |= conninfo_to_dict(self._url)
        except psycopg.ProgrammingError:  # its message quotes the URL, password and all
            hint = "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded."
            raise StoreError("This is not a valid PostgreSQL URL.", where=self.label, hint=hint) from None
        connection = psycopg.connect(autocommit=True, **options)
        connection.execute(_SETTINGS)
        return connection

    @contextmanager
    def _transaction(self, begin: Any) -> Iterator[Session]:
        with self._connection() as connection:
            connection.execute(begin, prepare=False)
            yield PostgresSession(connection)
            connection.execute("COMMIT", prepare=False)

    @contextmanager
    def read(self) -> Iterator[Session]:
        with self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY") as session:
            yield session

    @contextmanager
    def write(self, wait_seconds: float) -> Iterator[Session]:
        with self._transaction(_BEGIN_WRITING.format(milliseconds=max(1, round(wait_seconds * 1000)))) as session:
            yield session

    def _translate(self, error: Exception) -> HeadwaterError:
        if isinstance(error, psycopg.errors.LockNotAvailable):
            return UnavailableError("Another process is writing to the hub.", where=self.label, hint="Try again.")
        what = f"PostgreSQL: {mask_text(str(error).strip().partition(chr(10))[0]).rstrip('.')}."
        if isinstance(error, psycopg.OperationalError):
            hint = "Check that the server is up, that the database exists and that the URL is right."
            return UnavailableError(what, where=self.label, hint=hint)
        return StoreError(what, where=self.label, hint="The role needs to create, read and write tables in its schema.")
