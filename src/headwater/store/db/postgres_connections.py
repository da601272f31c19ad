"""Connects to PostgreSQL, directly or through a pooler such as PgBouncer."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict

from headwater.model.errors import StoreError
from headwater.model.names.credentials import without_credentials
from headwater.store.db.database import Row
from headwater.store.db.postgres_arrays import ArrayDumper, PackedArray

# Each side notices within half a minute that the other's machine has gone, which closes no socket.
_OPTIONS = {
    "connect_timeout": 10,
    "application_name": "headwater",
    "client_encoding": "UTF8",
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}
_SETTINGS = {
    # Statistics lag behind a table that is being filled, and every look-up here has an index made for it.
    "enable_seqscan": "off",
    "jit": "off",
    "tcp_keepalives_idle": "10",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
}
_FEW_ROWS, _MOST_CURSORS = 200, 64
_DURABLE = "SELECT set_config('synchronous_commit', 'on', {}) WHERE current_setting('synchronous_commit') = 'off'"
_SETTING_IN_OPTIONS = re.compile(r"(?<!\S)(?:-c\s*|--)([\w.-]+)=((?:\\.|\S)*)")


class Connection(psycopg.Connection[Row]):
    is_pooled = False
    """Whether each transaction may get another server session, which other programs use too."""
    local_settings = ""
    """The statements that a transaction must begin with, where its session keeps no settings."""

    @cached_property
    def _cursors(self) -> dict[str, psycopg.Cursor[Row]]:
        return {}

    def rows(self, statement: str, values: Sequence[object]) -> list[Row]:
        """A statement keeps its cursor, since setting up another's adapters is a third of a small one's cost."""
        cursor = self._cursors.pop(statement, None) or self.cursor(binary=True)
        cursor.execute(statement, values)
        if cursor.rowcount <= _FEW_ROWS:  # it holds on to its last values and result
            if len(self._cursors) >= _MOST_CURSORS:
                del self._cursors[next(iter(self._cursors))]
            self._cursors[statement] = cursor
        return [] if cursor.rownumber is None else cursor.fetchall()


def milliseconds(seconds: float) -> int:
    """Rounded up, since 0 would mean for ever."""
    return math.ceil(seconds * 1000)


def connect(url: str, query_seconds: float) -> Connection:
    try:
        options: dict[str, Any] = _OPTIONS | conninfo_to_dict(url)
    except psycopg.ProgrammingError:  # its message quotes the URL, password and all
        hint = "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded."
        raise StoreError("This is not a valid PostgreSQL URL.", where=without_credentials(url), hint=hint) from None
    # A pooler refuses or drops the settings in `options`, so they are set once the connection is open.
    given = options.get("options", os.environ.get("PGOPTIONS", ""))
    settings = {
        name.replace("-", "_").lower(): re.sub(r"\\(.)", r"\1", value)
        for name, value in _SETTING_IN_OPTIONS.findall(given)
    }
    if settings:
        options["options"] = _SETTING_IN_OPTIONS.sub("", given).strip()
    connection = Connection.connect(autocommit=True, **options)
    connection.adapters.register_dumper(PackedArray, ArrayDumper)
    try:
        _set_up(connection, settings | _SETTINGS | {"statement_timeout": str(milliseconds(query_seconds))})
    except BaseException:
        connection.close()
        raise
    return connection


def _set_up(connection: Connection, settings: Mapping[str, str]) -> None:
    # A pooler has no one server process to name, so it makes up the number that it greets a client with.
    is_pooled = connection.execute("SELECT pg_backend_pid()").fetchone() != (connection.info.backend_pid,)
    calls = [sql.SQL("set_config({}, {}, {})").format(name, value, is_pooled) for name, value in settings.items()]
    statements = f"SELECT {sql.SQL(', ').join(calls).as_string(connection)}; {_DURABLE.format(is_pooled)};"
    if is_pooled:
        connection.is_pooled, connection.local_settings = True, statements
        connection.prepare_threshold = None  # a prepared statement belongs to a session
    else:
        connection.execute(statements.encode())
