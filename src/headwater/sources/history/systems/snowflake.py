"""Snowflake: QUERY_HISTORY, with ACCESS_HISTORY's lineage where the account has it."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any

import msgspec

from headwater.sources import SourceFile, times
from headwater.sources.history.executions import Execution, ReportedEdge, Warehouse, merged
from headwater.sources.history.exports.cells import Clock, json_in, needed, number_in, sql_in, text_in
from headwater.sources.history.exports.recognition import is_snowflake
from headwater.sources.history.exports.rows import Row, has_columns
from headwater.sources.history.fetching import (
    Fetch,
    HistoryInput,
    Service,
    calling,
    importing,
    query_rows,
    said,
    server_url,
)
from headwater.sources.names import namespace_of

_LAG = 3 * 60 * times.MINUTE
_LONGEST_TEXT = 100_000
_RUNNING = ("running", "queued", "blocked", "resuming_warehouse")
_CHANGES = ("rows_inserted", "rows_updated", "rows_deleted", "rows_unloaded")
_OBJECTS = ("direct_objects_accessed", "base_objects_accessed", "objects_modified")
_NO_QUERY = (
    "ACCESS_HISTORY has no sessions or outcomes, so its rows count only with those of QUERY_HISTORY. Give both at once."
)
_PRIVILEGE = "the database role SNOWFLAKE.GOVERNANCE_VIEWER, and a warehouse"
_QUERIES = """
    SELECT q.query_id, q.query_text, q.query_type, q.database_name, q.schema_name, q.session_id, q.transaction_id,
        q.user_name, q.query_tag, q.execution_status, q.error_message, q.start_time, q.end_time,
        q.rows_inserted, q.rows_updated, q.rows_deleted, q.rows_unloaded{columns}
    FROM snowflake.account_usage.query_history q {join}
    WHERE q.end_time >= '{since} +00:00'::timestamp_tz AND q.start_time >= '{earliest} +00:00'::timestamp_tz"""
_ACCESS = """
    LEFT JOIN snowflake.account_usage.access_history a
        ON a.query_id = q.query_id AND a.query_start_time >= '{earliest} +00:00'::timestamp_tz"""


def _combined(rows: Iterable[Execution]) -> Iterator[Execution]:
    return (merged(alike) for _, alike in groupby(rows, attrgetter("id")))


WAREHOUSE = Warehouse(
    "snowflake",
    "snowflake://acme-prod",
    temporaries_have_schemas=True,
    ddl_commits=True,
    system_tables=r"snowflake\..+\..+|(?:.+\.)?information_schema\..+|dual",
    sort_key=attrgetter("id"),
    combine=_combined,
    needs_combining=lambda file: not has_columns(file, lambda keys: "execution_status" in keys),
)


def read_file(file: SourceFile, reading: HistoryInput) -> Iterator[Execution]:
    return reading.exported(file, is_snowflake, _execution)


def _execution(where: str, row: Row, clock: Clock) -> Execution | None:
    id, reported = str(needed(row, "query_id")).strip(), _reported(row)
    if "execution_status" not in row and not any(name in row for name in ("query_text", "start_time")):
        return Execution(where, id, None, reported=reported, part=_NO_QUERY)
    status, sql = str(needed(row, "execution_status")).strip().lower(), sql_in(row, "query_text")
    if status in _RUNNING:
        return None
    counts = [number_in(row, name) or 0 for name in _CHANGES if name in row]
    is_write = "select" not in (text_in(row, "query_type") or "").lower()[:6]
    transaction = text_in(row, "transaction_id")
    return Execution(
        where,
        id,
        clock(needed(row, "end_time", "start_time")),
        sql,
        text_in(row, "session_id") or "",
        text_in(row, "user_name"),
        text_in(row, "database_name"),
        text_in(row, "schema_name"),
        clock(row.get("start_time")),
        error=None if status == "success" else text_in(row, "error_message") or "It failed.",
        rows=sum(counts) if counts else number_in(row, "rows_produced") if is_write else None,
        label=text_in(row, "query_tag"),
        transaction=None if transaction == "0" else transaction,
        is_cut=len(sql) >= _LONGEST_TEXT - 3,
        reported=reported,
    )


def _reported(row: Row) -> tuple[ReportedEdge, ...]:
    cells = [*map(row.get, _OBJECTS)]
    if not any(cells):
        return ()
    return _edges(*(cell if isinstance(cell, str) else msgspec.json.encode(cell).decode() for cell in cells))


@lru_cache(maxsize=1_024)
def _edges(*cells: str) -> tuple[ReportedEdge, ...]:
    direct, base, modified = (_objects(json_in({"": cell}, "")) for cell in cells)
    edges = [ReportedEdge(name, column, None) for name, each in direct + base for column in _columns(each) or [None]]
    for target, written in modified:
        edges.append(ReportedEdge(None, None, target))
        if len(modified) == 1:  # or else each target has its own sources
            edges += [ReportedEdge(name, None, target) for name, _ in direct if name != target]
        for column, fields in _columns(written).items():
            sources = _objects(fields.get("directsources"))
            edges += [ReportedEdge(name, _whole(each.get("columnname")), target, column) for name, each in sources]
    return tuple(dict.fromkeys(edges))


def _objects(listed: object) -> list[tuple[str, dict[str, Any]]]:
    """The tables, stages and paths, by name. Functions, and what Snowflake cut or keeps for itself, are left out."""
    found = []
    for each in _structs(listed):
        domain, name = str(each.get("objectdomain")).lower(), _whole(each.get("location") or each.get("objectname"))
        if name and "$SYS_VIEW_" not in name and domain not in ("function", "procedure") and each.get("objectid") != -1:
            found.append((f"@{name}" if domain == "stage" else name, each))
    return found


def _columns(table: dict[str, Any]) -> dict[str, dict[str, Any]]:
    whole = (each for each in _structs(table.get("columns")) if each.get("columnid") != -1)
    return {name: each for each in whole if (name := _whole(each.get("columnname")))}


def _structs(listed: object) -> list[dict[str, Any]]:
    given = listed if isinstance(listed, list) else []
    return [{key.lower(): value for key, value in each.items()} for each in given if isinstance(each, dict)]


def _whole(name: object) -> str | None:
    return name if isinstance(name, str) and name.strip(".") not in ("", "TRUNCATED") else None


@contextmanager
def connect(settings: Mapping[str, str]) -> Iterator[Service]:
    os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] = "true"  # or else it asks clouds' metadata servers at login
    with importing("snowflake"):
        from snowflake import connector
        from snowflake.connector import errors

    def executions(fetch: Fetch) -> Iterator[Execution]:
        window = {"since": fetch.since(), "earliest": fetch.since(times.WEEK)}  # no statement may run for longer
        columns, join = "".join(f", a.{name}" for name in _OBJECTS), _ACCESS.format(**window)
        try:
            sql = _QUERIES.format(columns=columns, join=join, **window)
            yield from fetch.executions(query_rows(connection.cursor(), "QUERY_HISTORY", sql), _execution)
        except errors.ProgrammingError as error:
            sql = _QUERIES.format(columns="", join="", **window)
            yield from fetch.executions(query_rows(connection.cursor(), "QUERY_HISTORY", sql), _execution)
            fetch.warn("ACCESS_HISTORY", f"It can't be read, so the lineage comes from the SQL alone: {said(error)}")

    # From version 5 it makes no OCSP calls, and warns of a default that will change.
    is_old = int(connector.__version__.partition(".")[0]) < 5
    quiet: Any = {"disable_ocsp_checks" if is_old else "enable_server_session_keep_alive_auto_detection": True}

    def is_passing(error: Exception) -> bool:
        return isinstance(error, errors.OperationalError | errors.InterfaceError | OSError)

    with (
        calling("Snowflake", (errors.Error, OSError), is_passing, _PRIVILEGE),
        closing(connector.connect(**_arguments(settings), **quiet)) as connection,
    ):
        connection.telemetry_enabled = False
        yield Service(
            namespace_of("snowflake", {"account": settings.get("account") or connection.account or ""}) or "",
            _LAG,
            executions,
        )


def _arguments(settings: Mapping[str, str]) -> dict[str, Any]:
    given = {
        name: settings.get(name) or os.environ.get(f"SNOWFLAKE_{name.upper()}")
        for name in ("account", "user", "role", "warehouse")
    }
    arguments: dict[str, Any] = given | {"password": os.environ.get("SNOWFLAKE_PASSWORD")}
    if settings.get("connection") or not given["account"]:
        arguments["connection_name"] = settings.get("connection") or os.environ.get(
            "SNOWFLAKE_DEFAULT_CONNECTION_NAME", "default"
        )
    if settings.get("endpoint"):
        url = server_url({"url": settings["endpoint"]}, "https://acme-prod.snowflakecomputing.com")
        arguments |= {"protocol": url.scheme, "host": url.hostname, "port": url.port or 443}
    return {name: value for name, value in arguments.items() if value} | {
        "session_parameters": {"CLIENT_TELEMETRY_ENABLED": False, "CLIENT_OUT_OF_BAND_TELEMETRY_ENABLED": False},
        "platform_detection_timeout_seconds": 0.0,
        "login_timeout": 30,
    }
