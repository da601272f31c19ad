"""Runs `explain`'s queries on the caller's database: one SELECT at a time, read-only, and within a time limit."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

from sqlalchemy import URL, Connection, NullPool, create_engine
from sqlalchemy.exc import SQLAlchemyError
from sqlglot import exp
from sqlglot.optimizer.scope import Scope, traverse_scope

from headwater.answers.explain.tables import LiveTable
from headwater.model.errors import UnavailableError, UsageError, missing_extra, shortened
from headwater.model.masking import mask_text
from headwater.sources.names import locations
from headwater.sources.names.locations import Database
from headwater.sources.scan.databases.engines import sqlite_url, usable
from headwater.sources.scan.databases.relations import first_line
from headwater.sources.scan.targets import dialect_of_file
from headwater.sql.provenance.parsing import statements_of
from headwater.sql.provenance.purity import impurity
from headwater.sql.provenance.relations import UnfollowedError

Rows = Sequence[Sequence[Any]]

_SEALED: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "lock_configuration": True,
}
_COLUMNS = {
    "duckdb": """SELECT schema_name, table_name, table_oid IN (SELECT view_oid FROM duckdb_views()),
            column_name, data_type
        FROM duckdb_columns() WHERE database_name = current_database() AND NOT internal ORDER BY column_index""",
    # A foreign table is read over the network or from a file, so it is left out.
    "postgres": """SELECT nspname, relname, relkind = 'v', attname, format_type(atttypid, atttypmod)
        FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
        WHERE attnum > 0 AND NOT attisdropped AND relkind IN ('r', 'p', 'v', 'm')
        AND nspname !~ '^(pg_|information_schema$)' ORDER BY attnum""",
    "mysql": """SELECT table_schema, table_name, table_type = 'VIEW', column_name, column_type
        FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
        WHERE table_schema NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys')
        AND COALESCE(engine, '') NOT IN ('FEDERATED', 'CONNECT', 'SPIDER') ORDER BY ordinal_position""",
}


class QueryFailedError(Exception):
    """The message says why."""


class GuardedReader:
    def __init__(self, database: Database, run: Callable[[str], Rows]) -> None:
        self.database, self.dialect, self._run = database, database.dialect, run

    @cached_property
    def tables(self) -> list[LiveTable]:
        columns: dict[tuple[tuple[str, ...], bool], dict[str, str | None]] = defaultdict(dict)
        for schema, table, is_view, column, kind in self._catalog():
            columns[tuple(filter(None, [schema, table])), bool(is_view)][column] = kind or None
        return [LiveTable(name, each, is_view) for (name, is_view), each in columns.items()]

    def _catalog(self) -> Iterator[Sequence[Any]]:
        if self.dialect != "sqlite":
            yield from self._run(_COLUMNS[self.dialect])
            return
        listed = "SELECT name, type = 'view' FROM sqlite_master WHERE type = 'view' OR (type = 'table' AND rootpage)"
        for name, is_view in self._run(listed):
            try:
                columns = self._run(
                    f"SELECT name, type FROM pragma_table_xinfo({exp.Literal.string(name).sql('sqlite')})"
                )
            except QueryFailedError:  # a view of a table that is gone
                continue
            yield from ((None, name, is_view, column, kind) for column, kind in columns)

    def select(self, sql: str) -> Rows:
        """The text that the database will get is parsed once more, so that no fault in writing it can slip by."""
        try:
            trees = [tree for _, tree in statements_of(sql, self.dialect)]
        except UnfollowedError:
            trees = []
        if len(trees) != 1 or not isinstance(trees[0], exp.Select):
            raise QueryFailedError("The query was not run, since it can't be read back as one SELECT.")
        if reason := impurity(trees[0]) or self._unknown_name(trees[0]):
            raise QueryFailedError(reason)
        return self._run(sql)

    def _unknown_name(self, query: exp.Select) -> str | None:
        """Another table could be the server's own, or a file. PostgreSQL reads `t.f` as `f(t)` if `t` has no `f`."""
        known = {each.name: each.columns for each in self.tables}
        for scope in traverse_scope(query):
            for table in (each for each in scope.sources.values() if isinstance(each, exp.Table)):
                if _name(table) not in known:
                    return f"The query was not run, since {shortened(table.name)} is not a table of this database."
            for node in scope.find_all(exp.Column, exp.Dot) if self.dialect == "postgres" else ():
                if not isinstance(node, exp.Column) or (node.table and node.name not in _columns(scope, node, known)):
                    return f"The query was not run, since {shortened(node.sql('postgres'))} is not a known column."
        return None


def _name(table: exp.Table) -> tuple[str, ...]:
    return tuple(part.name for part in table.parts)


def _columns(scope: Scope, column: exp.Column, known: Mapping[tuple[str, ...], Collection[str]]) -> Collection[str]:
    """Those of the source that the column names."""
    while column.table not in scope.selected_sources and scope.parent:
        scope = scope.parent
    node, source = scope.selected_sources.get(column.table, (None, None))
    if node is None or column.db or node.alias_column_names:
        return node.alias_column_names if node and not column.db else ()
    if isinstance(source, Scope):
        return source.expression.named_selects if isinstance(source.expression, exp.Query) else ()
    return known.get(_name(source), ()) if source else ()


@contextmanager
def connected(target: str, seconds: float) -> Iterator[GuardedReader]:
    url = locations.parsed_url(target) if "://" in target else None
    database = locations.database(url) if url else locations.database_file(target, "sqlite")
    if database is None:
        raise UsageError("A database in memory has no rows to read.", hint="Name its file, as in sqlite:///shop.db.")
    if database.path:
        dialect = dialect_of_file(database.path) if os.path.isfile(database.path) else None
        if not dialect:
            where = mask_text(database.path if url else target)
            raise UsageError(
                "There is no DuckDB or SQLite database here.", where=where, hint="Check the path, or give a URL."
            )
        database = locations.database_file(database.path, dialect)
    if database.dialect not in (*_COLUMNS, "sqlite"):
        hint = "It takes PostgreSQL, DuckDB, SQLite, MySQL and MariaDB. Leave it out, and paste the queries yourself."
        raise UsageError(f"--connect can't hold {database.dialect} to a read-only transaction.", hint=hint)
    with ExitStack() as stack:
        if database.dialect == "duckdb":
            run = stack.enter_context(_duckdb(database.path or "", seconds))
        else:
            address = sqlite_url(database.path) if database.path else usable(url or URL.create(""))
            run = stack.enter_context(_through_sqlalchemy(address, seconds))
        yield GuardedReader(database, run)


def _failure(error: Exception, began: float, seconds: float) -> QueryFailedError:
    if time.monotonic() - began >= seconds:
        return QueryFailedError(f"A query took over {seconds:g} seconds. Raise --timeout, or narrow --where.")
    return QueryFailedError(f"The database could not run a query: {shortened(first_line(error), 300)}")


@contextmanager
def _interrupted(interrupt: Callable[[], object], seconds: float) -> Iterator[None]:
    timer = threading.Timer(seconds, interrupt)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@contextmanager
def _duckdb(path: str, seconds: float) -> Iterator[Callable[[str], Rows]]:
    try:
        import duckdb
    except ImportError:
        raise missing_extra("duckdb", "Reading DuckDB") from None
    try:
        connection = duckdb.connect(path, read_only=True, config=_SEALED)
    except duckdb.Error as error:
        hint = "DuckDB can't be read while a program has it open to write."
        raise UnavailableError(f"The database can't be read: {first_line(error)}.", where=path, hint=hint) from None

    def run(sql: str) -> Rows:
        began = time.monotonic()
        try:
            with _interrupted(connection.interrupt, seconds):
                return connection.execute(sql).fetchall()
        except duckdb.Error as error:
            raise _failure(error, began, seconds) from None

    with connection:
        yield run


@contextmanager
def _through_sqlalchemy(url: URL, seconds: float) -> Iterator[Callable[[str], Rows]]:
    """All the queries see one snapshot, so a load that is under way causes no disagreement."""
    with ExitStack() as stack:
        try:
            connection = stack.enter_context(create_engine(url, poolclass=NullPool).connect())
            connection = connection.execution_options(no_parameters=True)
            _restrict(connection, seconds)
        except SQLAlchemyError as error:
            said = mask_text(first_line(error).replace(url.password or "\0", "***"))
            raise UnavailableError(f"The database can't be read: {said}.", hint="Check --connect.") from None
        driver: Any = connection.connection.driver_connection

        def run(sql: str) -> Rows:
            began = time.monotonic()
            try:
                if connection.dialect.name == "sqlite":
                    with _interrupted(driver.interrupt, seconds):
                        return connection.exec_driver_sql(sql).all()
                with connection.begin_nested():  # a failed query must not end the transaction
                    return connection.exec_driver_sql(sql).all()
            except SQLAlchemyError as error:
                raise _failure(error, began, seconds) from None

        yield run


def _restrict(connection: Connection, seconds: float) -> None:
    milliseconds = max(1, round(seconds * 1000))
    if connection.dialect.name == "sqlite":
        settings = ["PRAGMA query_only = ON", "BEGIN"]
    elif connection.dialect.name == "postgresql":
        settings = [
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
            f"SET LOCAL statement_timeout = {milliseconds}",
            "SET LOCAL search_path = pg_catalog",  # so that no function of the database's own takes a built-in's name
            "SET LOCAL standard_conforming_strings = on",
            "SET LOCAL jit = off",
            "SET LOCAL work_mem = '64MB'",  # keys that don't fit in a hash table are searched once for each row
        ]
    else:
        is_mariadb = getattr(connection.dialect, "is_mariadb", False)
        settings = [
            f"SET max_statement_time = {seconds}" if is_mariadb else f"SET max_execution_time = {milliseconds}",
            "SET sql_mode = ''",  # the usual quotes and escapes, which the queries are written with
            "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
        ]
    for setting in settings:
        connection.exec_driver_sql(setting)
