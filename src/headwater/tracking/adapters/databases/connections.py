"""The queries and loads that pandas and polars run on a connection, an engine or a URL."""

import re
import sys
import threading
from collections.abc import Callable
from typing import Any
from weakref import WeakMethod

from headwater.sources.names import locations
from headwater.sql.results import Table
from headwater.tracking.adapters.databases import links
from headwater.tracking.adapters.databases.drivers import driver_of
from headwater.tracking.adapters.databases.plans import SqlPlan, parameters_of
from headwater.tracking.adapters.databases.tables import TrackedDatabase, finders
from headwater.tracking.capture import patching
from headwater.tracking.capture.calls import Call
from headwater.tracking.flows import Columns

_named: dict[locations.Database, TrackedDatabase] = {}


class _Waiting(threading.local):
    """An engine lends its connection only while a statement runs, so the call in hand waits for SQLAlchemy's events."""

    before: WeakMethod[Callable[[TrackedDatabase], None]] | None = None
    after: WeakMethod[Callable[[str, links.ConnectionLink, Any], None]] | None = None


waiting = _Waiting()


def at(location: locations.Database) -> TrackedDatabase:
    """For a database to which the run has no connection at hand."""
    if not _named:
        patching.on_removal(_named.clear)
    return _named.setdefault(location, TrackedDatabase(location.dialect, location))


def of_url(url: Any) -> TrackedDatabase:
    if "sqlalchemy" not in sys.modules and (file := re.fullmatch(r"sqlite://(.*)", url)):
        location: locations.Database | None = locations.database_file(file[1], "sqlite")
    else:
        location = locations.database(url)
    if location and location.dialect == "sqlite":
        from headwater.tracking.adapters.databases import sqlite

        return sqlite.of_file(location)
    return at(location) if location else TrackedDatabase("sqlite", None)


def _package(connection: Any) -> set[str]:
    return {kind.__module__.partition(".")[0].lstrip("_") for kind in type(connection).__mro__}


def _database_of(call: Call, connection: Any) -> TrackedDatabase:
    if isinstance(connection, str):
        return of_url(connection)
    if "sqlalchemy" in _package(connection) and not hasattr(connection, "dbapi_connection"):
        return of_url((connection.get_bind() if hasattr(connection, "get_bind") else connection).engine.url)
    for name in _package(connection) & finders.keys():
        return finders[name](call, connection)
    connection = getattr(connection, "dbapi_connection", connection)
    is_cursor = driver_of(connection) and not hasattr(connection, "cursor")
    return links.link_of(call, connection.connection if is_cursor else connection).database


def _goes_through_sqlalchemy(connection: Any) -> bool:
    return isinstance(connection, str) or "sqlalchemy" in _package(connection)


class FrameQuery:
    """`query` is SQL, a table's name, or a SQLAlchemy statement."""

    def __init__(self, call: Call, connection: Any, query: Any, schema: str | None = None) -> None:
        self._parameters = parameters_of(call, query, call.get("params", call.kwargs.get("execute_options")))
        if hasattr(query, "as_string"):
            query = query.as_string(connection)
        elif not isinstance(query, str):
            query = str(query.compile(dialect=getattr(connection, "dialect", None)))
        if call.name == "read_sql_table" or not re.search(r"\s", query.strip()):
            parts = [
                each if re.fullmatch(r"[a-z_][a-z0-9_]*", each) else f'"{each}"' for each in (schema, query) if each
            ]
            query = f"SELECT * FROM {'.'.join(parts)}"
        self._sql, self._fallback = query, _database_of(call, connection)
        self._plan: SqlPlan | None = None
        if _goes_through_sqlalchemy(connection):
            waiting.before = WeakMethod(self._prepare)
        else:
            self._prepare(self._fallback)

    def _prepare(self, database: TrackedDatabase) -> None:
        waiting.before = None
        self._plan = SqlPlan.of(database, self._sql)

    def columns(self, call: Call, names: list[str], *, is_ordered: bool = True) -> Columns:
        waiting.before = None
        self._plan = self._plan or SqlPlan.of(self._fallback, self._sql)
        self._plan.parameters = self._parameters
        return self._plan.columns(call, names, is_ordered=is_ordered)


class FrameLoad:
    """A frame that a library is about to put in a table."""

    def __init__(self, connection: Any, schema_name: str | None, name: str, store: Callable[..., None]) -> None:
        """`store` takes the database and the table."""
        parts = (schema_name, name) if schema_name else (name,)
        self._table, self._store = Table(parts, tuple(part != part.lower() for part in parts)), store
        self._database: TrackedDatabase | None = None
        self._is_done = False
        if _goes_through_sqlalchemy(connection):
            waiting.after = WeakMethod(self._executed)

    def _executed(self, statement: str, link: links.ConnectionLink, raw: Any) -> None:
        self._database = link.database
        link.database.resolve(self._table)
        if re.match(r"(?i)\s*INSERT\b", statement):  # it is part of the transaction that is open now
            self._is_done, waiting.after = True, None
            link.before(raw)
            link.after(raw, lambda: self._store(link.database, self._table))

    def finish(self, call: Call, connection: Any) -> None:
        waiting.after = None
        if not self._is_done:
            self._store(self._database or _database_of(call, connection), self._table)
