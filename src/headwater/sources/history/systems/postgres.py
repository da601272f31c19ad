"""PostgreSQL: its log, or else the counters of pg_stat_statements, which have no times, sessions or outcomes."""

import codecs
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any
from zlib import crc32

from headwater.sources import Rejected, SourceFile, UsageError, times
from headwater.sources.history.executions import Execution, Warehouse
from headwater.sources.history.exports.cells import Clock, number_in, sql_in, text_in
from headwater.sources.history.exports.recognition import POSTGRES_CSVLOG, is_postgres
from headwater.sources.history.exports.rows import Row, has_columns, json_rows
from headwater.sources.history.fetching import Fetch, HistoryInput, Service, calling, importing, query_rows
from headwater.sources.history.systems import postgres_logs
from headwater.sources.history.systems.logs import saved_at
from headwater.sources.names import database

_LAG = 5 * times.MINUTE
_CHUNK_BYTES = 4_000_000
_FORMATS = {"jsonlog": ".json", "csvlog": ".csv", "stderr": ""}
_NOISE = r"(?is)(?:\s|/\*.*?\*/|--[^\n]*)*+"
_NEEDS_ORDER = re.compile(
    rf"{_NOISE}(?:BEGIN|START|COMMIT|END|ROLLBACK|ABORT|SAVEPOINT|SET|RESET|DROP|TRUNCATE|DISCARD)\b"
)
_CREATES = re.compile(rf"{_NOISE}CREATE\b")
_TEMPORARY = re.compile(rf"{_NOISE}CREATE\s+TEMP\w*\s+TABLE\s+(?:IF\s+NOT\s+EXISTS\s+)?([\w\"]+)")
_RENAME = re.compile(rf'{_NOISE}ALTER\s.*?"?(\w+)"?\s+RENAME\s+TO\s+"?(\w+)')
_COUNTERS = (
    "pg_stat_statements has no times or sessions, and counts work that was rolled back, so its edges are only declared."
    " The server's log tells more."
)
_HIDDEN = "pg_stat_statements hides other users' statements. Grant the role pg_read_all_stats."
_PRIVILEGE = "the role pg_monitor, and EXECUTE on pg_read_binary_file(text, bigint, bigint)"
_SETTINGS = """
    SELECT current_setting('logging_collector')::bool AS collects, current_setting('log_destination') AS formats,
        current_setting('log_line_prefix') AS prefix, current_setting('log_timezone') AS zone,
        current_setting('log_statement') AS logged, current_setting('log_min_duration_statement') AS slowest,
        has_function_privilege('pg_read_binary_file(text, bigint, bigint)', 'EXECUTE')
            AND has_function_privilege('pg_ls_logdir()', 'EXECUTE') AS may_read,
        to_regclass('pg_stat_statements') IS NOT NULL AS has_counters"""
_FILES = "SELECT name, size FROM pg_ls_logdir() WHERE modification >= '{since}+00' ORDER BY modification"
_CHUNK = "SELECT pg_read_binary_file(current_setting('log_directory') || '/' || %s, %s, %s)"
_STATISTICS = """
    SELECT s.*, r.rolname, d.datname FROM pg_stat_statements s
    LEFT JOIN pg_roles r ON r.oid = s.userid LEFT JOIN pg_database d ON d.oid = s.dbid"""

WAREHOUSE = Warehouse(
    "postgres",
    "postgres://db.example.com:5432",
    error_aborts=True,
    longest_idle=times.WEEK,
    system_tables=r"(?:.+\.)?(?:information_schema|pg_catalog)\..+|pg_\w+",
    sort_key=lambda each: (each.session, each.ended, each.order),
    combine=postgres_logs.statements,
)


def read_file(file: SourceFile, reading: HistoryInput) -> Iterator[Execution]:
    if has_columns(file, lambda keys: is_postgres(keys) and "calls" in keys):
        counter = partial(_counter, reading, saved_at(file), {})
        return _in_likely_order(reading.exported(file, is_postgres, counter), reading)
    if has_columns(file, is_postgres):
        return reading.exported(file, is_postgres, postgres_logs.entry)
    rows = _log_rows(file.name, file.head, file.chunks(), reading.settings.get("log_line_prefix"))
    return reading.executions(rows, postgres_logs.entry)


def _log_rows(name: str, head: str, chunks: Iterator[str], prefix: str | None) -> Iterator[tuple[str, Row] | Rejected]:
    if head.startswith('{"'):
        return json_rows(name, chunks)
    if POSTGRES_CSVLOG.search(head):
        return postgres_logs.csvlog_rows(name, chunks)
    return postgres_logs.stderr_rows(name, chunks, prefix)


def _counter(
    reading: HistoryInput, time: int, counted: dict[str, int], where: str, row: Row, clock: Clock
) -> Execution | None:
    sql, calls = sql_in(row, "query"), number_in(row, "calls") or 0
    if sql == "<insufficient privilege>":
        reading.miss(where, _HIDDEN)
        return None
    id = "-".join(
        [
            *(text_in(row, name) or "" for name in ("userid", "dbid")),
            text_in(row, "queryid") or str(crc32(sql.encode())),
        ]
    )
    id += "-inner" * (str(row.get("toplevel")).lower() in ("f", "false"))
    before, counted[id] = counted.get(id, 0), calls
    if _NEEDS_ORDER.match(sql) or (calls == before and not _CREATES.match(sql)):
        return None
    user = text_in(row, "rolname") or text_in(row, "usename") or f"user {text_in(row, 'userid')}"
    calls_since = (before if before <= calls else 0), calls
    return Execution(
        where, f"{id}-{calls}", time, sql, "", user, text_in(row, "datname"), calls=calls_since, logs_calls=False
    )


def _in_likely_order(counters: Iterable[Execution], reading: HistoryInput) -> Iterator[Execution]:
    """Tables are created, filled, moved aside and then replaced. A temporary one with two definitions is unknown."""
    found = sorted(counters, key=lambda each: each.id)
    temporaries = [made[1].lower() for each in found if (made := _TEMPORARY.match(each.text or ""))]
    replaced = {moved[2].lower() for each in found if (moved := _RENAME.match(each.text or ""))}
    for number, each in enumerate(found):
        sql = each.text or ""
        made, moved = _TEMPORARY.match(sql), _RENAME.match(sql)
        if made and temporaries.count(made[1].lower()) > 1:
            each.text = f"CREATE TEMP TABLE {made[1]} ()"
        rank = 0 if made else 1 if _CREATES.match(sql) else 2 if not moved else 3 if moved[1].lower() in replaced else 4
        each.order = rank * len(found) + number
        yield each
    if found:
        reading.warn(found[0].where.rpartition(":")[0] or found[0].where, _COUNTERS)


@contextmanager
def connect(settings: Mapping[str, str]) -> Iterator[Service]:
    with importing("postgres"):
        import psycopg
    server = database(settings["url"])
    if not server or server.dialect != "postgres":
        raise UsageError(
            "This is not the URL of a PostgreSQL server.", hint="Write it like postgresql://reader@db/shop."
        )

    def executions(fetch: Fetch) -> Iterator[Execution]:
        [(_, state)] = query_rows(connection.cursor(), server.namespace, _SETTINGS)
        logs_all = state["logged"] == "all" or state["slowest"] == "0"
        if state["collects"] and state["may_read"]:
            yield from _logged(connection, state, fetch)
            if not logs_all:
                fetch.miss(server.namespace, "The server may log only some statements. Set log_statement to all.")
            if logs_all or state["logged"] == "mod" or not state["has_counters"]:
                return
        if not state["has_counters"]:
            hint = f"Set logging_collector=on and log_statement=all, and give the user {_PRIVILEGE}."
            raise UsageError(
                "Neither the server's log nor pg_stat_statements can be read.", where=server.namespace, hint=hint
            )
        rows = query_rows(connection.cursor(), "pg_stat_statements", _STATISTICS)
        yield from _in_likely_order(
            fetch.executions(rows, partial(_counter, fetch, times.now(), fetch.counters)), fetch
        )

    def is_passing(error: Exception) -> bool:
        return (
            isinstance(error, psycopg.OperationalError) and "FATAL" not in str(error) and "password" not in str(error)
        )

    url = re.sub(r"^\w+(?:\+\w+)?://", "postgresql://", settings["url"])
    with (
        calling(server.namespace, (psycopg.Error,), is_passing, _PRIVILEGE),
        psycopg.connect(url, autocommit=True, connect_timeout=10) as connection,
    ):
        yield Service(server.namespace, _LAG, executions)


def _logged(connection: Any, state: Row, fetch: Fetch) -> Iterator[Execution]:
    """From the files of the one format that tells the most."""
    suffix = next((suffix for name, suffix in _FORMATS.items() if name in state["formats"].lower()), "")
    clock = Clock({"timezone": state["zone"]} if re.fullmatch(r"\w+/[\w/-]+", state["zone"]) else {})
    for name, size in connection.execute(_FILES.format(since=fetch.since())).fetchall():
        if size and (name.endswith(suffix) if suffix else not name.endswith((".csv", ".json", ".gz"))):
            starts = range(0, size, _CHUNK_BYTES)
            pieces = (
                connection.execute(_CHUNK, [name, at, min(_CHUNK_BYTES, size - at)], binary=True).fetchone()[0]
                for at in starts
            )
            chunks = codecs.iterdecode(pieces, "utf-8", "replace")
            head = next(chunks, "")
            rows = _log_rows(name, head[:65_536], chain([head], chunks), state.get("prefix"))
            yield from fetch.executions(rows, postgres_logs.entry, clock)
