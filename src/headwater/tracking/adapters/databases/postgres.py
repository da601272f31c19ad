"""psycopg 2 and 3: what can be asked of their connections, and their ways to send many rows."""

import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from headwater.sources.names.locations import Database as Location
from headwater.sql.results import Table
from headwater.tracking.adapters.databases import copying, cursors, links
from headwater.tracking.adapters.databases.drivers import DRIVERS, Driver
from headwater.tracking.capture import patching, recording
from headwater.tracking.capture.calls import Call
from headwater.tracking.capture.wrappers import observer_of

_IDLE, _IN_TRANSACTION, _FAILED = 0, 2, 3
_OLDEST_VERSION = 90000
"""Redshift says that it is older, and has no savepoints."""
_TABLE = "pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace"
_COLUMNS = f"""SELECT a.attname, pg_catalog.format_type(a.atttypid, a.atttypmod)
FROM {_TABLE} JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid
WHERE a.attnum > 0 AND NOT a.attisdropped AND {{}} ORDER BY a.attnum"""
_SCHEMA = f"SELECT coalesce((SELECT n.nspname FROM {_TABLE} WHERE {{}}), pg_catalog.current_schema())"


class PostgresDriver(Driver):
    def location(self, connection: Any, given: Mapping[str, Any]) -> Location:
        info = connection.info
        host = "localhost" if not info.host or info.host.startswith(("/", "@")) else info.host
        scheme = "redshift" if ".redshift" in host else "postgres"
        return Location(f"{scheme}://{f'[{host}]' if ':' in host else host}:{info.port}", scheme, info.dbname)

    def in_transaction(self, connection: Any) -> bool:
        return not connection.closed and bool(connection.info.transaction_status != _IDLE)

    def has_failed(self, connection: Any) -> bool:
        return bool(connection.closed or connection.info.transaction_status == _FAILED)

    def columns(self, connection: Any, table: Table) -> recording.Schema | None:
        return [(name, kind) for name, kind in _ask(connection, _COLUMNS.format(_naming(table)))] or None

    def schema_of(self, connection: Any, name: Table) -> str | None:
        return next((row[0] for row in _ask(connection, _SCHEMA.format(_naming(name)))), None)


def _naming(table: Table) -> str:
    """The condition that finds a table in the catalog. Unlike a cast to regclass, it can't fail."""
    exact = [
        part if is_quoted else part.lower()
        for part, is_quoted in zip(table.parts, table.quoted or (0, 0, 0), strict=False)
    ]
    *above, name = ["E'" + part.replace("\\", "\\\\").replace("'", "''") + "'" for part in exact]
    return f"c.relname = {name} AND " + (
        f"n.nspname = {above[-1]}" if above else "pg_catalog.pg_table_is_visible(c.oid)"
    )


def _ask(connection: Any, sql: str) -> list[Any]:
    """Leaves the connection as it was: in a transaction or not, and with no error even if the query is cancelled."""
    with suppress(Exception):
        status = connection.info.transaction_status
        run = _run_beneath_psycopg if hasattr(connection, "pgconn") else _run_with_psycopg2
        if status not in (_IDLE, _IN_TRANSACTION) or connection.info.server_version < _OLDEST_VERSION:
            return []
        if status == _IDLE:
            return run(connection, sql)
        run(connection, "SAVEPOINT headwater")
        try:
            return run(connection, sql)
        finally:
            run(connection, "ROLLBACK TO headwater; RELEASE headwater")
    return []


def _run_beneath_psycopg(connection: Any, sql: str) -> list[Any]:
    """libpq begins no transaction by itself, and refuses in a pipeline."""
    encoding = connection.info.encoding
    with connection.lock:
        result = connection.pgconn.exec_(sql.encode(encoding))
    cells = [[result.get_value(row, n) for n in range(result.nfields)] for row in range(result.ntuples)]
    return [[cell and cell.decode(encoding) for cell in row] for row in cells]


def _run_with_psycopg2(connection: Any, sql: str) -> list[Any]:
    was_idle = connection.info.transaction_status == _IDLE
    try:
        with sys.modules["psycopg2"].extensions.cursor(connection) as cursor:
            cursor.execute(sql)
            return list(cursor) if cursor.description else []
    finally:
        if was_idle:
            connection.rollback()


def _note_batch(call: Call) -> None:
    """`execute_values` has one placeholder for all its rows."""
    cursor, query, given = call.get("cur"), call.get("sql"), call.get("argslist")
    sql = cursors.text_of(query, cursor)
    if call.name == "execute_values":
        template = call.get("template") and cursors.text_of(call.get("template"), cursor)
        width = len(given[0]) if hasattr(given, "__getitem__") and len(given) else _listed(call, sql)
        sql = re.sub(r"(?<!%)%s", lambda _: template or f"({', '.join(['%s'] * width)})", sql, count=1)
    call.args = call.args or (call.kwargs.pop("cur"),)
    cursors.plan(call, cursor, query, given, is_many=True, sql=sql)


def _listed(call: Call, sql: str) -> int:
    """The width of rows that an iterator has yet to give."""
    listed = re.search(r"(?i)\(([^()]*)\)\s*values", sql)
    row = call.traced(call.get("argslist")).item
    return listed[1].count(",") + 1 if listed else len(row.parts) if row and row.parts else 1


def _batch_ran(call: Call) -> None:
    given = call.get("argslist")
    cursors.ran(call, len(given) if hasattr(given, "__len__") else -1)


def _block(call: Call) -> None:
    """`with connection.transaction()` is a savepoint, or the whole transaction."""
    block = call.args[0]
    if call.name == "__enter__":
        if not call.has_raised and not patching.is_housekeeping():
            links.link_of(call, block.connection).database.transaction.begin(str(id(block)))
    elif link := links.links.get(id(block.connection)):
        is_undone = call.args[1] is not None or block.force_rollback or call.has_raised or call.before
        link.database.transaction.end(is_kept=not is_undone, savepoint=str(id(block)))


def _note_block(call: Call) -> None:
    call.before = DRIVERS["psycopg"].has_failed(call.args[0].connection)


def _asynchronous(call: Call) -> None:
    recording.unfollowed("An asynchronous connection is not followed.")


DRIVERS["psycopg"] = DRIVERS["psycopg2"] = PostgresDriver("postgres")


def install(module: Any) -> None:
    if module.__name__ == "psycopg2.extras":
        return patching.patch(module, "execute_values execute_batch", _batch_ran, prepare=_note_batch)
    cursors.install(module)
    if module.__name__ == "psycopg2":
        cursors.wrap_connection(module.extensions.connection)
        cursors.wrap_cursor(module.extensions.cursor)
        return copying.install_for_psycopg2(module)
    cursors.wrap_connection(module.Connection)
    cursors.wrap_cursor(module.Cursor)
    patching.patch(module.Transaction, "__enter__ __exit__", _block, prepare=_note_block, make=observer_of)
    patching.patch(module.AsyncConnection, "cursor", _asynchronous)
    return copying.install_for_psycopg(module)
