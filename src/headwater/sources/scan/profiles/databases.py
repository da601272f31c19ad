"""Runs a profile's queries on a database: read-only, and within a time limit."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import URL, NullPool, create_engine
from sqlalchemy.exc import SQLAlchemyError
from sqlglot import exp

from headwater.sources import missing_extra, shortened
from headwater.sources.masking import mask_text
from headwater.sources.names import Database
from headwater.sources.scan.columns import UnreadableFileError
from headwater.sources.scan.databases import engines
from headwater.sources.scan.databases.relations import ScannedTable, first_line
from headwater.sources.scan.profiles.queries import ProfiledTable
from headwater.sql.dialects import dialect_or_generic

_SETTINGS = {
    "postgresql": "SET TRANSACTION READ ONLY; SET LOCAL statement_timeout = {ms}; SET LOCAL TIME ZONE 'UTC'",
    "mysql": "SET SESSION max_execution_time = {ms}; START TRANSACTION READ ONLY",
    "mariadb": "SET SESSION max_statement_time = {seconds}; START TRANSACTION READ ONLY",
    "snowflake": "ALTER SESSION SET STATEMENT_TIMEOUT_IN_SECONDS = {seconds}",
}
# That rewrite would copy the whole table into memory. A version that lacks a setting does without it.
_OF_DUCKDB = {"TimeZone": "UTC", "enable_progress_bar": "false", "disabled_optimizers": "distinct_aggregate_rewrite"}
_GRACE_SECONDS = 1
_ABOUT_ACCESS = re.compile(r"(?i)permission|denied|privilege|not exist|no such|not found|not been populated|locked")
_QUOTED = re.compile(r"""["'`].*""")


@contextmanager
def database_relation(
    database: Database, url: URL | None, table: ScannedTable, seconds: float
) -> Iterator[ProfiledTable]:
    """Each table has a connection of its own, so that one's failure can't spoil the next."""
    if database.path and database.dialect == "duckdb":
        with duckdb_connection(database.path) as duck:
            run = partial(run_query, duck, duck, seconds)
            source = exp.table_(table.name, table.schema, database.name, quoted=True).sql("duckdb")
            yield ProfiledTable("duckdb", source, table.columns, run(f"SELECT count(*) FROM {source}")[0][0], run)
        return
    url = url or engines.sqlite_url(database.path or "")
    arguments = {"check_same_thread": False} if database.path else {}
    try:
        with create_engine(url, poolclass=NullPool, connect_args=arguments).connect() as connection:
            engine, driver = connection.dialect, connection.connection.driver_connection
            settings = _SETTINGS.get("mariadb" if getattr(engine, "is_mariadb", False) else engine.name, "")
            whole_seconds = int(seconds) + 1 + _GRACE_SECONDS  # the server's limit is for when this process dies
            for statement in filter(None, settings.split("; ")):
                connection.exec_driver_sql(statement.format(seconds=whole_seconds, ms=1000 * whole_seconds))

            def spelling(name: str) -> str:
                return str(engine.denormalize_name(name)) if engine.requires_name_normalize else name

            dialect = dialect_or_generic(database.dialect)
            run = partial(run_query, driver, connection.connection.cursor(), seconds)
            parts = exp.table_(spelling(table.name), table.schema and spelling(table.schema), quoted=True)
            source, rows = parts.sql(None if dialect == "ansi" else dialect), None if table.is_view else table.rows
            if rows is None and not table.is_view:
                rows = int(run(f"SELECT count(*) FROM {source}")[0][0])
            yield ProfiledTable(dialect, source, table.columns, rows, run, spelling)
    except SQLAlchemyError as error:
        raise engines.unreadable(url, error) from None


@contextmanager
def duckdb_connection(path: str | None) -> Iterator[Any]:
    """To a file, or else to an empty database from which to read files."""
    try:
        import duckdb
    except ImportError:
        raise missing_extra("duckdb", "Profiling files and DuckDB") from None
    with TemporaryDirectory() as spills:
        settings: dict[str, Any] = {"autoinstall_known_extensions": False}
        try:
            connection = duckdb.connect(path or ":memory:", read_only=bool(path), config=settings)
        except duckdb.Error as error:
            raise UnreadableFileError(f"It can't be read: {first_line(error)}.") from None
        with connection:
            for name, value in (_OF_DUCKDB | {"temp_directory": spills}).items():
                with suppress(duckdb.Error):
                    connection.execute(f"SET {name} = {exp.Literal.string(value).sql()}")
            yield connection


def run_query(driver: Any, cursor: Any, seconds: float, sql: str) -> list[Sequence[Any]]:
    """It runs in a thread, since not every driver can be interrupted."""
    result: Future[list[Sequence[Any]]] = Future()

    def fetch() -> None:
        try:
            cursor.execute(sql)
            result.set_result(list(cursor.fetchall()))
        except Exception as error:  # the drivers share no base class
            result.set_exception(error)

    thread = threading.Thread(target=fetch, daemon=True)
    thread.start()
    try:
        thread.join(seconds)
    finally:
        if not (is_done := result.done()):
            _interrupt(driver, cursor)
            thread.join(_GRACE_SECONDS)
    if not is_done:
        raise timed_out(seconds)
    if error := result.exception():
        raise failure(error)
    return result.result()


def _interrupt(driver: Any, cursor: Any) -> None:
    ways: list[Callable[[], object] | None] = [
        getattr(each, name, None) for each in (driver, cursor) for name in ("interrupt", "cancel")
    ]
    with suppress(Exception):
        next(filter(None, ways))()


def timed_out(seconds: float) -> UnreadableFileError:
    return UnreadableFileError(f"It was not measured within {seconds:g} s. Give a longer --timeout.")


def failure(error: BaseException) -> UnreadableFileError:
    """The cause is stored, and a database's message may quote a cell, so only one about access is passed on."""
    said = _QUOTED.sub("…", str(error).strip().partition("\n")[0]).rstrip(".")
    if _ABOUT_ACCESS.search(said):
        return UnreadableFileError(f"It can't be read: {shortened(mask_text(said), 200)}.")
    return UnreadableFileError(f"It can't be measured ({type(error).__name__}). Check that all its rows can be read.")
