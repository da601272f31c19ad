"""PostgreSQL. The hub's tables go in the first schema of the connection's search path."""

import math
import re
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from itertools import count
from time import monotonic
from typing import Any

import psycopg

from headwater.deadlines import OverdueError
from headwater.model import limits
from headwater.model.errors import HeadwaterError, StoreError, UnavailableError
from headwater.model.keys import name_key
from headwater.model.masking import mask_text
from headwater.model.names.credentials import without_credentials
from headwater.store.db.database import (
    DISK_HINT,
    STREAM_ROWS,
    HubDatabase,
    HubTable,
    Leases,
    Row,
    Session,
)
from headwater.store.db.postgres_arrays import PackedArray
from headwater.store.db.postgres_connections import Connection, connect, milliseconds

_TYPES = {"int": "bigint", "bytes": "bytea", "text": "text"}
_TEXT_INDEX = """
    CREATE TABLE hw_terms (id bigint PRIMARY KEY, terms tsvector NOT NULL);
    CREATE INDEX hw_terms_terms ON hw_terms USING gin (terms)
"""
_MOST_HELD_ROWS = 200
_LOCK_CLASS = 0x48574452
# With one writer at a time, positions are committed in order, so a follower can't pass over a late one.
_TAKE_WRITE_LOCK = f"""
    SET LOCAL lock_timeout = {{wait}};
    SET LOCAL idle_in_transaction_session_timeout = {{stalled}};
    SET LOCAL statement_timeout = 0;
    SELECT pg_advisory_xact_lock({_LOCK_CLASS}, hashtext(coalesce(current_schema(), '')));
    SET LOCAL statement_timeout = {{statement}}
"""
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"
_BEGIN_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_NO_DEADLINE = "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0"
_LEASE = "hashtextextended(coalesce(current_schema(), ''), %s::bigint)"
_CONNECTION_LOST = (psycopg.OperationalError, psycopg.errors.IdleInTransactionSessionTimeout)
_OWN_TABLE = re.compile(r"\bhw_\w+")
# Or every search would read that list. Only the owner may empty it; otherwise that is left to autovacuum.
_CLEAN_INDEX = """
    SELECT gin_clean_pending_list(oid) FROM pg_class
    WHERE oid = 'hw_terms_terms'::regclass AND pg_has_role(relowner, 'USAGE')
"""


@lru_cache(maxsize=256)
def _statement(sql: str) -> Any:
    return sql.replace("?", "%s")


@lru_cache(maxsize=64)
def _together(inserts: tuple[str, ...]) -> str:
    *others, last = inserts
    named = ", ".join(f"insert_{number} AS ({each})" for number, each in enumerate(others))
    return f"WITH {named} {last}" if others else last


def _begin(connection: Connection, begin: str, then: str = "") -> None:
    connection.execute(f"{begin}; {connection.local_settings} {then}".encode(), prepare=False)


def _notice_if_closed(connection: Connection) -> None:
    """Without a round trip. A server that stops sends its reason, and then the end."""
    for _ in range(2):
        connection.pgconn.consume_input()


class PostgresSession(Session):
    def __init__(self, connection: Connection, seconds: float, *, is_write: bool) -> None:
        super().__init__(seconds)
        self._connection = connection
        self._cursor_numbers = count()
        self._shorten_at = math.inf if is_write or not seconds else self._deadline - 0.9 * seconds
        self._is_write = is_write
        self._inserts: dict[str, tuple[str, list[PackedArray]]] = {}
        """Those that are not yet sent, by table."""

    def lift_deadline(self) -> None:
        super().lift_deadline()
        self._shorten_at = math.inf
        self._connection.execute(_NO_DEADLINE, prepare=False)

    def _shorten_timeout(self) -> None:
        """The server times each statement by itself, so it is told now and then how long is left."""
        left = self._deadline - monotonic()
        if left <= 0:
            raise OverdueError
        self._connection.execute(f"SET LOCAL statement_timeout = {milliseconds(left)}", prepare=False)
        self._shorten_at = min(self._deadline, monotonic() + self._seconds / 10)

    def rows(self, sql: str, *values: object) -> list[Row]:
        if monotonic() > self._shorten_at:
            self._shorten_timeout()
        self._send_inserts_before(sql)
        return self._connection.rows(_statement(sql), values)

    def rows_in(self, sql: str, keys: Collection[int] | Collection[bytes], *values: object) -> list[Row]:
        if not keys:
            return []
        listed = list(keys)
        # An array of the column's own type lets the index be used with any plan.
        kind = "int" if isinstance(listed[0], int) else "bytes"
        array = f"%b::{_TYPES[kind]}[]"
        statement = sql.replace("{keys}", f"= ANY({array})").replace("{key_rows}", f"(SELECT unnest({array}) AS key)")
        return self.rows(statement, PackedArray(kind, listed), *values)

    def stream(self, sql: str) -> Iterator[list[Row]]:
        name = f"stream_{next(self._cursor_numbers)}"
        self.rows(f"DECLARE {name} NO SCROLL CURSOR FOR {sql}")
        while chunk := self.rows(f"FETCH {STREAM_ROWS} FROM {name}"):
            yield chunk

    def many(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            self._send_inserts_before(sql)
            self._connection.cursor().executemany(_statement(sql), rows)

    def _insert(self, table: HubTable, rows: Sequence[Row]) -> None:
        arrays = ", ".join(f"%b::{_TYPES[kind]}[]" for kind in table.columns.values())
        columns = ", ".join(table.columns)
        sql = f"INSERT INTO {table.name} ({columns}) SELECT * FROM unnest({arrays}) {table.on_conflict}"
        self._send_inserts_before(sql)
        self._inserts[table.name] = sql, [*map(PackedArray, table.columns.values(), zip(*rows, strict=True))]
        if not self._is_write or len(rows) > _MOST_HELD_ROWS:
            self.send_inserts()

    def _send_inserts_before(self, sql: str) -> None:
        if self._inserts and not self._inserts.keys().isdisjoint(_OWN_TABLE.findall(sql)):
            self.send_inserts()

    def send_inserts(self) -> None:
        """Small inserts wait until a statement names one of their tables, and then share a round trip."""
        inserts, self._inserts = self._inserts.values(), {}
        if inserts:
            self.rows(_together(tuple(sql for sql, _ in inserts)), *(each for _, arrays in inserts for each in arrays))

    def table_names(self) -> set[str]:
        return {name for (name,) in self.rows("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")}

    def index(self, documents: Sequence[tuple[int, str]]) -> None:
        if documents:
            sql = "INSERT INTO hw_terms SELECT id, terms::tsvector FROM unnest(%b::bigint[], %b::text[]) t (id, terms)"
            self.rows(sql, *map(PackedArray, ("int", "text"), zip(*documents, strict=True)))
            self.rows(_CLEAN_INDEX)

    def unindex(self, documents: Sequence[tuple[int, str]] | None) -> None:
        if documents is None:
            self.rows("DELETE FROM hw_terms")
        else:
            self.rows_in("DELETE FROM hw_terms WHERE id {keys}", [number for number, _ in documents])

    def matching(self, column: str, terms: Sequence[str]) -> tuple[str, str]:
        return f"{column} = ANY(ARRAY(SELECT id FROM hw_terms WHERE terms @@ ?::text::tsquery))", " & ".join(terms)

    def containing(self, value: str, word: bytes) -> tuple[str, object]:
        return f"""strpos(lower(encode({value}, 'escape') COLLATE "C"), encode(?::bytea, 'escape')) > 0""", word


class _AutocommitSession(PostgresSession):
    """With no transaction to end it, a lifted deadline must be put back."""

    is_lifted = False

    def lift_deadline(self) -> None:
        self.is_lifted = True
        self._connection.execute("SET statement_timeout = 0")


class _PooledAutocommitSession(PostgresSession):
    """Each statement gets a transaction, to carry the settings."""

    _deadline_setting = ""

    def lift_deadline(self) -> None:
        self._deadline_setting = _NO_DEADLINE

    def rows(self, sql: str, *values: object) -> list[Row]:
        if sql.startswith("VACUUM"):  # which can't be in a transaction, and so has no search path
            [(schema,)] = self.rows("SELECT quote_ident(current_schema())")
            self._connection.execute(_OWN_TABLE.sub(lambda table: f"{schema}.{table[0]}", sql).encode())
            return []
        _begin(self._connection, _BEGIN, self._deadline_setting)
        rows = super().rows(sql, *values)
        self._connection.execute("COMMIT")
        return rows


class PostgresLeases(Leases):
    """Advisory locks of one session, which the server ends if this process dies or stops answering.

    Behind a pooler, an open transaction keeps the session ours for as long as any lock is held.
    """

    def __init__(self, connect: Callable[[], Connection], translate: Callable[[Exception], HeadwaterError]) -> None:
        self._connect, self._translate = connect, translate
        self._lock, self._held = threading.RLock(), set[str]()
        self._session: Connection | None = None
        self._ended = threading.Event()

    def take(self, name: str) -> bool:
        with self._lock:
            try:
                if self._session:
                    with suppress(*_CONNECTION_LOST):
                        return self._take(self._session, name)
                self.close()  # its locks went with it
                return self._take(self._open(), name)
            except psycopg.Error as error:
                self.close()
                raise self._translate(error) from error

    def _take(self, session: Connection, name: str) -> bool:
        if name in self._held:
            session.execute("SELECT 1")
            return True
        if session.is_pooled and not self._held:
            timeout = milliseconds(limits.LEASE_SECONDS)
            _begin(session, _BEGIN, f"SET LOCAL idle_in_transaction_session_timeout = {timeout}")
        if self._ask(session, "pg_try_advisory_lock", name):
            self._held.add(name)
        self._return_if_unused(session)
        return name in self._held

    @staticmethod
    def _ask(session: Connection, function: str, name: str) -> bool:
        # With no parameter, since a bound statement would keep its snapshot, and so hold up VACUUM.
        statement = f"SELECT {function}({_LEASE})" % f"({name_key(name)})"
        return session.execute(statement.encode()).fetchone() == (True,)

    def _return_if_unused(self, session: Connection) -> None:
        if session.is_pooled and not self._held:
            session.execute("COMMIT")

    def _open(self) -> Connection:
        session = self._session = self._connect()
        if session.info.server_version >= 14_00_00 and not session.is_pooled:
            session.execute(f"SET idle_session_timeout = {milliseconds(limits.LEASE_SECONDS)}")
        self._ended = threading.Event()
        threading.Thread(target=self._beat, args=(session, self._ended), name="headwater-leases", daemon=True).start()
        return session

    def _beat(self, session: Connection, ended: threading.Event) -> None:
        while not ended.wait(limits.LEASE_SECONDS / 6):
            with self._lock:
                try:
                    session.execute("SELECT 1")
                except psycopg.Error:
                    return

    def give_up(self, name: str) -> None:
        with self._lock:
            if self._session and name in self._held:
                self._held.remove(name)
                try:
                    self._ask(self._session, "pg_advisory_unlock", name)
                    self._return_if_unused(self._session)
                except psycopg.Error:
                    self.close()

    def close(self) -> None:
        with self._lock:
            self._ended.set()
            self._held.clear()
            if self._session:
                self._session.close()
            self._session = None


class Postgres(HubDatabase[Connection]):
    is_shared = True
    driver_error = psycopg.Error

    def __init__(self, url: str) -> None:
        super().__init__()
        self.label = without_credentials(url)
        self.types = {**_TYPES, "clustered": "", "text_index": _TEXT_INDEX}
        self._url = url
        self.leases = PostgresLeases(self._connect, self._translate)

    def _connect(self) -> Connection:
        return connect(self._url, self.query_seconds)

    def _is_broken(self, connection: Connection) -> bool:
        return connection.closed

    @contextmanager
    def _transaction(self, begin: str, then: str = "", *, is_write: bool) -> Iterator[Session]:
        with self._connection(lambda each: _begin(each, begin, then), is_read=not is_write) as connection:
            yield (session := PostgresSession(connection, self.query_seconds, is_write=is_write))
            session.send_inserts()
            connection.execute("COMMIT", prepare=False)

    def read(self) -> AbstractContextManager[Session]:
        return self._transaction(_BEGIN_READING, is_write=False)

    @contextmanager
    def autocommit(self) -> Iterator[Session]:
        with self._connection(_notice_if_closed, is_read=False) as connection:
            if connection.is_pooled:
                yield _PooledAutocommitSession(connection, 0, is_write=False)
                return
            session = _AutocommitSession(connection, 0, is_write=False)
            try:
                yield session
            finally:
                if session.is_lifted and not connection.closed:
                    session.rows(f"SET statement_timeout = {milliseconds(self.query_seconds)}")

    def write(self, wait_seconds: float) -> AbstractContextManager[Session]:
        take_lock = _TAKE_WRITE_LOCK.format(
            wait=max(1, milliseconds(wait_seconds)),
            stalled=milliseconds(limits.STALLED_WRITE_SECONDS),
            statement=milliseconds(self.query_seconds),
        )
        return self._transaction(_BEGIN, take_lock, is_write=True)

    def _is_timeout(self, error: Exception) -> bool:
        return isinstance(error, psycopg.errors.QueryCanceled) and self.query_seconds > 0

    def _translate(self, error: Exception) -> HeadwaterError:
        if isinstance(error, psycopg.errors.LockNotAvailable):
            return UnavailableError("Another process is writing to the hub.", where=self.label, hint="Try again.")
        what = f"PostgreSQL: {mask_text(str(error).strip().partition(chr(10))[0]).rstrip('.')}."
        if isinstance(error, psycopg.errors.DiskFull):
            return UnavailableError(f"The database's disk is full. {what}", where=self.label, hint=DISK_HINT)
        if isinstance(error, _CONNECTION_LOST):
            hint = "Check that the server is up, that the database exists and that the URL is right."
            return UnavailableError(what, where=self.label, hint=hint)
        if isinstance(error, psycopg.errors.InsufficientPrivilege):
            hint = (
                "Grant the role USAGE on the hub's schema, and SELECT, INSERT, UPDATE and DELETE on its tables."
                " Making a hub needs CREATE there, and upgrading one needs its owner."
            )
            return StoreError(what, where=self.label, hint=hint)
        return StoreError(what, where=self.label, hint="The role needs to create, read and write tables in its schema.")
