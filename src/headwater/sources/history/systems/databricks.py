"""Databricks: `system.query.history`, and Unity Catalog's table and column lineage. Either may know of work alone."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from headwater.sources import HeadwaterError, SourceFile, UnavailableError, UsageError, times
from headwater.sources.history.executions import Execution, ReportedEdge, Warehouse, merged
from headwater.sources.history.exports.cells import Clock, is_false, json_in, needed, number_in, sql_in, text_in
from headwater.sources.history.exports.recognition import is_databricks
from headwater.sources.history.exports.rows import Row, filled
from headwater.sources.history.fetching import Fetch, HistoryInput, Service, calling, importing, said
from headwater.sources.history.sql.shapes import Shapes
from headwater.sources.history.sql.tags import tag_in
from headwater.sources.history.systems.apart import EARLIER, MOST_KEPT, ONLY_READS, mask
from headwater.sources.io import http

if TYPE_CHECKING:
    from databricks.sdk import WorkspaceClient

_LAG = 3 * 60 * times.MINUTE
_PRIVILEGE = (
    "CAN_USE on the SQL warehouse, and SELECT on system.query.history and on the lineage tables of system.access"
)
_JOBS = {"JOB": "job", "PIPELINE": "pipeline", "DASHBOARD_V3": "dashboard", "DBSQL_DASHBOARD": "dashboard"}
_LINEAGE = """
    SELECT entity_type, entity_id, entity_run_id, source_table_full_name, source_path, target_table_full_name,
        target_path, created_by, event_time, event_id, statement_id, direct_access{columns}
    FROM system.access.{table} WHERE event_date >= DATE '{day}' AND event_time >= TIMESTAMP '{earliest}Z'"""
_HISTORY = """
    SELECT statement_id, session_id, executed_by, execution_status, statement_text, statement_type, error_message,
        client_application, query_source, start_time, end_time, written_rows
    FROM system.query.history WHERE end_time >= TIMESTAMP '{earliest}Z'"""


def _combined(rows: Iterable[Execution]) -> Iterator[Execution]:
    for _, alike in groupby(rows, attrgetter("id")):
        execution = merged(alike)
        if not execution.text:  # a notebook is a job only where its statements can't be told apart
            execution.job = execution.job or execution.part or None
        yield execution


def _with_earlier(rows: Iterable[Execution], kept: dict[str, list[Execution]]) -> Iterator[Execution]:
    """Lineage that comes alone is joined to the last history, which knows of failures and renames."""
    writes, has_history = list[Execution](), False
    for row in rows:
        if row.text is not None:
            has_history = True
            if len(writes) <= MOST_KEPT and not ONLY_READS.match(row.text):
                writes.append(replace(row, where=EARLIER))
        yield row
    if has_history:
        shapes = Shapes(WAREHOUSE.dialect)
        kept["history"] = [mask(row, shapes) for row in writes] if len(writes) <= MOST_KEPT else []
    else:
        yield from (replace(row) for row in kept.get("history", ()))


WAREHOUSE = Warehouse(
    "databricks",
    "databricks://acme.cloud.databricks.com",
    system_tables=r"system\..+\..+|(?:.+\.)?information_schema\..+",
    sort_key=lambda each: (each.id, each.text is None, each.ended),
    combine=_combined,
    with_earlier=_with_earlier,
)


def read_file(file: SourceFile, reading: HistoryInput) -> Iterator[Execution]:
    return reading.exported(file, is_databricks, _execution)


def _execution(where: str, row: Row, clock: Clock) -> Execution | None:
    if "execution_status" not in row:
        return _lineage(where, row, clock)
    status, sql = str(row["execution_status"]).strip().upper(), sql_in(row, "statement_text")
    if status not in ("FINISHED", "FAILED", "CANCELED", "CANCELLED"):
        return None
    source = json_in(row, "query_source") or {}
    jobs = {"job": (source.get("job_info") or {}).get("job_id"), "dashboard": source.get("dashboard_id")}
    job = next((f"databricks {kind} {id}" for kind, id in jobs.items() if id), None)
    is_hidden = sql.strip().lower() in ("", "<redacted>")
    return Execution(
        where,
        str(needed(row, "statement_id")).strip(),
        clock(needed(row, "end_time", "start_time")),
        "" if is_hidden else sql,
        text_in(row, "session_id") or "",
        text_in(row, "executed_by"),
        started=clock(row.get("start_time")),
        error=None if status == "FINISHED" else text_in(row, "error_message") or f"It was {status.lower()}.",
        rows=number_in(row, "written_rows"),
        label=text_in(row, "query_tags"),
        job=job or tag_in(text_in(row, "client_application") or ""),
        is_cut=sql.endswith("..."),
    )


def _lineage(where: str, row: Row, clock: Clock) -> Execution:
    """A row is one edge. One that is not direct is of a table behind a view, which is read but is no input."""
    source, target, time = _side(row, "source"), _side(row, "target"), clock(needed(row, "event_time"))
    column = text_in(row, "source_column_name")
    edge = ReportedEdge(source, column, target, text_in(row, "target_column_name"))
    kind, entity = (text_in(row, "entity_type") or "").upper(), text_in(row, "entity_id")
    run = text_in(row, "entity_run_id") or ""
    return Execution(
        where,
        text_in(row, "statement_id") or text_in(row, "event_id") or f"{run} {time}".strip(),
        time,
        session=run,
        user=text_in(row, "created_by"),
        job=f"databricks {_JOBS[kind]} {entity}" if entity and kind in _JOBS else None,
        reported=(ReportedEdge(source, column, None) if is_false(row, "direct_access") else edge,),
        part=f"databricks notebook {entity}" if entity and kind == "NOTEBOOK" else "",
    )


def _side(row: Row, side: str) -> str | None:
    parts = [text_in(row, f"{side}_table_{level}") for level in ("catalog", "schema", "name")]
    return text_in(row, f"{side}_table_full_name") or ".".join(filter(None, parts)) or text_in(row, f"{side}_path")


@contextmanager
def connect(settings: Mapping[str, str]) -> Iterator[Service]:
    with importing("databricks"):
        from databricks.sdk import WorkspaceClient, errors
        from databricks.sdk.config import Config

    def executions(fetch: Fetch) -> Iterator[Execution]:
        # A statement's lineage is dated apart from it, so both are fetched from earlier than the start.
        window = {"earliest": fetch.since(_LAG), "day": fetch.since(_LAG + times.DAY)[:10]}
        columns = ", source_column_name, target_column_name"
        queries = {
            "system.query.history": _HISTORY.format(**window),
            "system.access.table_lineage": _LINEAGE.format(table="table_lineage", columns="", **window),
            "system.access.column_lineage": _LINEAGE.format(table="column_lineage", columns=columns, **window),
        }
        refusals: list[HeadwaterError] = []
        for table, sql in queries.items():
            try:
                yield from fetch.executions(_rows(client, settings["warehouse"], table, sql), _execution)
            except UsageError as error:
                refusals.append(error)
                fetch.miss(table, f"{table} can't be read, so what only it knows is missing.")
        if len(refusals) == len(queries):
            raise refusals[0]

    def is_passing(error: Exception) -> bool:
        return not isinstance(
            error, ValueError | errors.PermissionDenied | errors.Unauthenticated | errors.BadRequest | errors.NotFound
        )

    with calling("Databricks", (OSError, ValueError), is_passing, _PRIVILEGE):
        config = Config(host=settings.get("url"), profile=settings.get("profile"), retry_timeout_seconds=30)
        client = WorkspaceClient(config=config)
        yield Service(f"databricks://{config.host.partition('://')[2].rstrip('/')}", _LAG, executions)


def _rows(client: "WorkspaceClient", warehouse: str, table: str, sql: str) -> Iterator[tuple[str, Row]]:
    """Results come by links, since those in the reply itself may not pass 25 MiB."""
    from databricks.sdk.service.sql import Disposition, Format

    api = client.statement_execution
    reply: Any = api.execute_statement(
        sql, warehouse, disposition=Disposition.EXTERNAL_LINKS, format=Format.JSON_ARRAY, wait_timeout="30s"
    )
    while reply.status.state.value in ("PENDING", "RUNNING"):
        time.sleep(1)
        reply = api.get_statement(reply.statement_id)
    if reply.status.state.value != "SUCCEEDED" or reply.manifest.truncated:
        message = reply.status.error.message if reply.status.error else "The result was cut short or cancelled."
        what = f"The history can't be fetched: {said(Exception(message))}"
        if any(code in message for code in ("PERMISSION", "NOT_FOUND")):
            raise UsageError(what, where=table, hint=f"The user needs {_PRIVILEGE}.")
        raise UnavailableError(what, where=table, hint="Try again, or give a later --since.")
    names = [column.name for column in reply.manifest.schema.columns]
    for number in range(reply.manifest.total_chunk_count or 0):
        chunk = api.get_statement_result_chunk_n(reply.statement_id, number) if number else reply.result
        for values in chunk.data_array or (row for link in chunk.external_links or () for row in _linked(link, table)):
            yield table, filled(zip(names, values, strict=True))


def _linked(link: Any, table: str) -> Any:
    """The link is signed, so the workspace's token is not sent to it."""
    with http.Client("Databricks' storage", link.external_link.partition("?")[0]) as storage:
        answer = storage.get(link.external_link, headers=link.http_headers)
    if not answer.is_success:
        raise UnavailableError(f"A part of the result can't be fetched ({answer.status_code}).", where=table)
    return answer.json()
