"""What can be asked of a sqlite3 connection."""

import os
import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from headwater.sources.names import locations
from headwater.sql.results import Table
from headwater.tracking.adapters.databases import cursors, links
from headwater.tracking.adapters.databases.drivers import DRIVERS, Driver
from headwater.tracking.adapters.databases.tables import TrackedDatabase, quoted_parts
from headwater.tracking.capture import patching, recording
from headwater.tracking.capture.calls import Call


class SqliteDriver(Driver):
    def location(self, connection: Any, given: Mapping[str, Any]) -> locations.Database | None:
        path = _ask(connection, "PRAGMA database_list")[0][2]
        return locations.database_file(path, "sqlite") if path else None

    def in_transaction(self, connection: Any) -> bool:
        try:
            return bool(connection.in_transaction)
        except sqlite3.Error:
            return False

    def columns(self, connection: Any, table: Table) -> recording.Schema | None:
        *above, name = quoted_parts(table)
        with suppress(sqlite3.Error):
            rows = _ask(connection, f"PRAGMA {''.join(each + '.' for each in above[-1:])}table_info({name})")
            return [(row[1], row[2] or None) for row in rows]
        return None


def _ask(connection: Any, sql: str) -> list[Any]:
    """Runs a query without triggering the script's row factory or trace callback."""
    tracer = links.arguments.get(id(connection), {}).get("tracer")
    if tracer:
        connection.set_trace_callback(None)
    try:
        with closing(sqlite3.Cursor(connection)) as cursor:
            rows = cursor.execute(sql).fetchall()
        return [[each.decode() if isinstance(each, bytes) else each for each in row] for row in rows]
    finally:
        if tracer:
            connection.set_trace_callback(tracer)


def _columns_in_file(path: str | None, table: Table) -> recording.Schema | None:
    if path and os.path.isfile(path):
        with closing(sqlite3.connect(f"{Path(path).as_uri()}?mode=ro", uri=True, timeout=0)) as connection:
            return DRIVERS["sqlite3"].columns(connection, table)
    return None


def of_file(location: locations.Database) -> TrackedDatabase:
    return TrackedDatabase("sqlite", location, partial(_columns_in_file, location.path))


def _traced(call: Call) -> None:
    links.arguments[id(call.args[0])] = {"tracer": call.at(1, "trace_callback")}


DRIVERS["sqlite3"] = SqliteDriver("sqlite")


def install(module: Any) -> None:
    cursors.install(module)
    cursors.wrap_connection(sqlite3.Connection)
    for owner in (sqlite3.Connection, sqlite3.Cursor):
        cursors.wrap_cursor(owner)
    patching.patch(sqlite3.Connection, "set_trace_callback", _traced)
