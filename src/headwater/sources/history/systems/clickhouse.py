"""ClickHouse: `system.query_log`, and `system.query_views_log` for what its materialized views wrote."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from urllib.parse import unquote

from msgspec.structs import replace

from headwater.sources import SourceFile, UsageError, times
from headwater.sources.history.executions import Execution, ReportedEdge, Warehouse
from headwater.sources.history.exports.cells import Clock, is_false, needed, number_in, sql_in, text_in
from headwater.sources.history.exports.recognition import is_clickhouse
from headwater.sources.history.exports.rows import Row, filled
from headwater.sources.history.fetching import Fetch, HistoryInput, Service, calling, host_of, importing, server_url

_LAG = 5 * times.MINUTE
_LONGEST_TEXT = 100_000
_STARTS, _FINISHES = ("querystart", "1"), ("queryfinish", "2")
_TEMPORARY = "_temporary_and_external_tables."
_LISTED = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")
_BARE_TABLE = re.compile(r'(?i)\b(?:INTO|FROM|JOIN|IN|TRUNCATE)\s++(?:TABLE\s++)?[`"]?(\w++)[`"]?+(?!\.)')
_COMMENTS = r"(?:\s|/\*.*?\*/|--[^\n]*)*+"
_CLUSTER = r"(?:\s+ON\s+CLUSTER\s+\S+)?"
_VIEW_WITH_TARGET = re.compile(
    rf"(?is){_COMMENTS}CREATE\s+MATERIALIZED\s+VIEW\s+(?:IF\s+NOT\s+EXISTS\s+)?(\S+){_CLUSTER}"
    r"(?:\s+REFRESH\s.*?)?\s+TO\s+([^\s(]+).*?\bAS\s+(?=[\s(]*(?:SELECT|WITH)\b)"
)
_MUTATION = re.compile(rf"(?is)({_COMMENTS})ALTER\s+TABLE\s+(\S+){_CLUSTER}\s+(UPDATE|DELETE)\b")
_DATA = re.compile(
    rf"(?is)({_COMMENTS}INSERT\s+INTO\s(?:(?!\bSELECT\b).)*?)"
    r"\b(?:VALUES\s*\Z|FORMAT\s+\w+\s.*|FORMAT\s+\w+\Z)"
)
_PRIVILEGE = "SELECT on system.query_log and system.query_views_log"
_QUERIES = """
    SELECT toString(type) AS type, toUnixTimestamp64Micro(event_time_microseconds) AS ended, query_duration_ms,
        query_id, user, current_database, query_kind, query, tables, columns, views, written_rows, exception,
        log_comment
    FROM {log} WHERE is_initial_query AND type != 'QueryStart' AND event_time >= toDateTime('{since}', 'UTC')"""
_VIEWS = """
    SELECT toString(status) AS status, toUnixTimestamp64Micro(event_time_microseconds) AS ended, initial_query_id,
        view_name, view_target, view_query, written_rows, exception
    FROM {log} WHERE event_time >= toDateTime('{since}', 'UTC')"""

WAREHOUSE = Warehouse(
    "clickhouse",
    "clickhouse://ch.example.com:8123",
    has_schemas=False,
    system_tables=r"(?:system|information_schema|_temporary_and_external_tables|_table_function)\..+|.*\.inner(?:_id)?\..+",
)


def read_file(file: SourceFile, reading: HistoryInput) -> Iterator[Execution]:
    return reading.exported(file, is_clickhouse, _execution, escapes_tabs=True)


def _execution(where: str, row: Row, clock: Clock) -> Execution | list[Execution] | None:
    state = str(needed(row, "type", "status")).strip().lower()
    if state in _STARTS or is_false(row, "is_initial_query"):
        return None
    ended = clock(needed(row, "event_time_microseconds", "ended", "event_time")) or 0
    error = (
        None if state in _FINISHES else re.sub(r"^Code: \d+\. DB::\w+: ", "", sql_in(row, "exception")) or "It failed."
    )
    if view := text_in(row, "view_name"):
        target = text_in(row, "view_target") or view
        sql = f"INSERT INTO {view if '.inner' in target else target} {needed(row, 'view_query')}"
        id, rows = f"{needed(row, 'initial_query_id')} {view}", number_in(row, "written_rows")
        return Execution(where, id, ended, sql, error=error, rows=rows, job=f"view {view}")
    id, logged, database = str(needed(row, "query_id")), sql_in(row, "query"), text_in(row, "current_database")
    (sql, view), tables, views = _standard(logged), _listed(row, "tables"), _listed(row, "views")
    kind = (text_in(row, "query_kind") or "").lower()
    # `tables` also has the target, and the targets of the materialized views that fired.
    read = tables if kind == "select" else []
    columns = [
        (table, name[len(table) + 1 :])
        for name in _listed(row, "columns")
        for table in read
        if name.startswith(f"{table}.")
    ]
    duration = number_in(row, "query_duration_ms")
    scopes = tuple(each for each in tables if each.startswith(_TEMPORARY))
    query = Execution(
        where,
        id,
        ended,
        sql,
        user=text_in(row, "user"),
        database=database,
        started=None if duration is None else ended - duration * 1_000,
        error=error,
        rows=number_in(row, "written_rows") if kind in ("insert", "create") and not (views or view) else None,
        label=text_in(row, "log_comment"),
        job=view and f"view {view if '.' in view or not database else f'{database}.{view}'}",
        is_cut=len(logged.encode()) >= _LONGEST_TEXT - 3,
        reported=tuple(
            ReportedEdge(table, column.strip("`") or None, None)
            for table, column in [*columns, *((each, "") for each in read)]
        ),
        scopes=scopes or (id,),
        temporaries=_unlisted(sql, tables) if scopes else (),
    )
    return [query, *_fired(query, tables, views)] if views and kind == "insert" and not error else query


def _unlisted(sql: str, tables: list[str]) -> tuple[str, ...]:
    """A temporary table that is created empty has no id yet, so it is known by a name that `tables` lacks."""
    listed = {each.partition(".")[2].strip("`") for each in tables}
    return tuple(name for name in _BARE_TABLE.findall(sql) if name not in listed)


def _fired(insert: Execution, tables: list[str], views: list[str]) -> Iterator[Execution]:
    """If one view fired, and one of the tables is not in the SQL, then the view wrote that from the INSERT's target."""
    sql = insert.text or ""
    words, target = set(re.findall(r"\w+", sql)), re.search(r"(?i)\bINTO\s+(?:TABLE\s+)?([\w.`]+)", sql)
    others = [each for each in tables if re.findall(r"\w+", each)[-1] not in words and not each.startswith(_TEMPORARY)]
    if target and len(views) == len(others) == 1:
        edge = ReportedEdge(target[1], None, views[0] if ".inner" in others[0] else others[0])
        yield replace(
            insert,
            id=f"{insert.id} {views[0]}",
            text="",
            rows=None,
            label=None,
            job=f"view {views[0]}",
            reported=(edge,),
        )


def _standard(sql: str) -> tuple[str, str | None]:
    """The statement as other systems would put it, and the materialized view that it makes for a table."""
    if found := _VIEW_WITH_TARGET.match(sql):
        return f"INSERT INTO {found[2]} {sql[found.end() :]}", found[1].replace("`", "")
    if found := _MUTATION.match(sql):
        verb = f"UPDATE {found[2]} SET" if found[3].upper() == "UPDATE" else f"DELETE FROM {found[2]}"
        return f"{found[1]}{verb}{sql[found.end() :]}", None
    if found := _DATA.match(sql):  # which the log leaves out
        return f"{found[1]}VALUES (0)", None
    return sql, None


def _listed(row: Row, name: str) -> list[str]:
    value = row.get(name, [])
    if isinstance(value, str):
        return ["".join(each) for each in _LISTED.findall(value)]
    return [each.decode(errors="replace") if isinstance(each, bytes) else each for each in value]


@contextmanager
def connect(settings: Mapping[str, str]) -> Iterator[Service]:
    with importing("clickhouse"):
        import clickhouse_connect
        from clickhouse_connect import common
        from clickhouse_connect.driver import exceptions
    url, cluster = server_url(settings, "https://reader@ch:8443"), settings.get("cluster")
    if cluster and not re.fullmatch(r"[\w.-]+", cluster):
        raise UsageError("This is not a cluster's name.", where="--cluster", hint="Copy it from system.clusters.")
    for setting in ("send_os_user", "send_integration_tags"):
        common.set_setting(setting, False)

    def rows(table: str, sql: str, fetch: Fetch) -> Iterator[tuple[str, Row]]:
        log = f"clusterAllReplicas('{cluster}', {table})" if cluster else table
        with client.query_rows_stream(sql.format(log=log, since=fetch.since())) as stream:
            yield from ((table, filled(zip(stream.source.column_names, values, strict=True))) for values in stream)

    def executions(fetch: Fetch) -> Iterator[Execution]:
        yield from fetch.executions(rows("system.query_log", _QUERIES, fetch), _execution)
        try:
            yield from fetch.executions(rows("system.query_views_log", _VIEWS, fetch), _execution)
        except exceptions.DatabaseError as error:
            if isinstance(error, exceptions.OperationalError):
                raise
            if "UNKNOWN_TABLE" not in str(error):  # it is made when a view first fires
                fetch.warn("system.query_views_log", "It can't be read, so the runs of materialized views are missing.")

    is_secure = url.scheme in ("https", "clickhouses")
    port = url.port or (8443 if is_secure else 8123)
    namespace = f"clickhouse://{host_of(url)}:{port}"
    with calling(
        namespace,
        (exceptions.ClickHouseError, OSError),
        lambda e: isinstance(e, exceptions.OperationalError | OSError),
        _PRIVILEGE,
    ):
        client = clickhouse_connect.get_client(
            host=url.hostname,
            port=port,
            secure=is_secure,
            username=unquote(url.username or "") or os.environ.get("CLICKHOUSE_USER", "default"),
            password=unquote(url.password or "") or os.environ.get("CLICKHOUSE_PASSWORD", ""),
        )
        with closing(client):
            yield Service(namespace, _LAG, executions)
