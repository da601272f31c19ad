"""MySQL and MariaDB: the general log, as a file or a table, and the performance schema's history of statements."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import count
from typing import Any
from urllib.parse import parse_qsl, unquote

from headwater.sources import SourceFile, UsageError, times
from headwater.sources.history.executions import DISCONNECT, Execution, Warehouse
from headwater.sources.history.exports.cells import Clock, needed, number_in, sql_in, text_in
from headwater.sources.history.exports.recognition import is_mysql
from headwater.sources.history.exports.rows import Row, has_columns
from headwater.sources.history.fetching import (
    Fetch,
    HistoryInput,
    Service,
    calling,
    host_of,
    importing,
    query_rows,
    server_url,
)
from headwater.sources.history.systems.logs import LogIds, saved_at
from headwater.sources.io import tabular

_LAG = 5 * times.MINUTE
_CLOCKS_DIFFER = 5 * times.SECOND
_COMPARED = 900
_LINE = re.compile(
    r"(?:(\d{6}) ([ \d]\d:\d\d:\d\d)|(\d{4}-\d\d-\d\dT\S+)|\t)\t *(\d+) "
    r"(Query|Connect(?: Out)?|Quit|Init DB|Execute|Prepare|(?:Close|Reset) stmt|Change user|Reset Connection|Field List"
    r"|Statistics|Ping|Fetch|Set option|Long Data|Binlog Dump.*?|Refresh|Shutdown|Kill|Debug|Processlist)(?:\t|$)"
)
_HEADER = re.compile(r".*, Version: .* started with:$|Tcp port: \d+|TCP Port: \d+|Time\s+Id\s+Command\s+Argument$")
_CONNECT = re.compile(r"([^@]*)@\S*(?: as \S+)? on ?(?!using )(\S*)")
_HIDES_FAILURES = "The general log does not show which statements failed, so all count as having succeeded."
_FORGOTTEN = "The performance schema keeps only its latest statements, so some are missing. Turn on the general log."
_SMALLEST_RING = 900
_WRITES = re.compile(r"(?i)\s*(?:INSERT|REPLACE|UPDATE|DELETE|CREATE|LOAD)\b")
_FIRST_STATEMENT = re.compile(
    r"""(?s)(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|`[^`]*+`|/\*.*?\*/|(?:--\s|#)[^\n]*+|[^;'"`])*+(?=;)"""
)
_HAS_A_BODY = re.compile(r"(?i)\bBEGIN\s++\w")
_PREPARE = re.compile(r"(?is)\s*PREPARE\s+(\S+)\s+FROM\s+(?:(['\"])(.*)\2\s*$)?")
_EXECUTE = re.compile(r"(?i)\s*EXECUTE\s+(\S+)")
_PRIVILEGE = "SELECT on mysql.general_log, or on performance_schema.events_statements_history_long"
_STATE = """
    SELECT @@general_log AND @@log_output LIKE '%TABLE%' AS has_table, @@performance_schema AS has_events,
        UNIX_TIMESTAMP(NOW(6)) AS now"""
_LOGGED = """
    SELECT UNIX_TIMESTAMP(event_time) AS event_time, user_host, thread_id, command_type, argument FROM mysql.general_log
    WHERE UNIX_TIMESTAMP(event_time) >= {since}"""
_UPTIME = "SHOW GLOBAL STATUS LIKE 'Uptime'"
_EVENTS = "SELECT * FROM performance_schema.events_statements_history_long"


WAREHOUSE = Warehouse(
    "mysql",
    "mysql://db.example.com:3306",
    has_schemas=False,
    temporaries_have_schemas=True,
    ddl_commits=True,
    longest_idle=times.WEEK,
    system_tables=r"(?:information_schema|performance_schema|mysql|sys)\..+|dual",
)


def read_file(file: SourceFile, reading: HistoryInput) -> Iterator[Execution]:
    if has_columns(file, lambda keys: is_mysql(keys) and "sql_text" in keys):
        events = list(reading.exported(file, is_mysql, _event, escapes_tabs=True))
        booted = saved_at(file) - max((each.ended or 0 for each in events), default=0)
        yield from _with_prepared(_dated(events, booted))
    elif has_columns(file, lambda keys: is_mysql(keys) and "argument" not in keys):
        reading.reject(file.name, "A digest is not SQL. Export events_statements_history_long, or mysql.general_log.")
    else:
        reading.warn(file.name, _HIDES_FAILURES)
        if has_columns(file, is_mysql):
            yield from reading.exported(file, is_mysql, _GeneralLog().execution, escapes_tabs=True)
        else:
            yield from reading.executions(_log_rows(file), _GeneralLog().execution)


def _log_rows(file: SourceFile) -> Iterator[tuple[str, Row]]:
    """A statement's further lines have no mark. MariaDB gives the time only when it changes."""
    where, time, row, lines = "", None, dict[str, Any](), list[str]()
    for number, line in enumerate(tabular.lines_of(file.chunks()), 1):
        if not ((found := _LINE.match(line)) or _HEADER.match(line)):
            lines.append(line)
            continue
        if row and time:
            yield where, row | {"argument": "".join(lines).rstrip()}
        row, lines = {}, []
        if found:
            day, clock, moment, thread, command = found.groups()
            time = f"20{day[:2]}-{day[2:4]}-{day[4:]} {clock.strip():0>8}" if day else moment or time
            where, row = f"{file.name}:{number}", {"event_time": time, "thread_id": thread, "command_type": command}
            lines.append(line[found.end() :])
    if row and time:
        yield where, row | {"argument": "".join(lines).rstrip()}


class _GeneralLog:
    def __init__(self) -> None:
        self._ids, self._order = LogIds(), count()

    def execution(self, where: str, row: Row, clock: Clock) -> Execution | None:
        command, sql = str(needed(row, "command_type")).strip().lower(), sql_in(row, "argument")
        if re.fullmatch(r"0x(?:[0-9A-Fa-f]{2})*", sql):  # in MySQL 8 it is a blob
            sql = bytes.fromhex(sql[2:]).decode(errors="replace")
        user = next(filter(None, re.split(r"[][]", sql_in(row, "user_host").partition(" @ ")[0])), None)
        if command in ("connect", "change user") and (found := _CONNECT.match(sql)):
            user, sql = found[1], DISCONNECT + f"; USE `{found[2]}`" * bool(found[2])
        elif command in ("quit", "init db"):
            sql = DISCONNECT if command == "quit" else f"USE `{sql.strip()}`"
        elif command not in ("query", "execute"):
            return None
        time, thread = clock(needed(row, "event_time")) or 0, text_in(row, "thread_id") or ""
        return Execution(
            where, self._ids(time, thread, sql), time, sql, thread, user, order=next(self._order), logs_calls=False
        )


def _event(where: str, row: Row, clock: Clock) -> Execution | None:
    """Its times count from the server's start."""
    sql, name, thread = sql_in(row, "sql_text"), text_in(row, "event_name") or "", text_in(row, "thread_id")
    if not sql and not name.lower().endswith("/quit"):
        return None
    # Of several statements that were sent at once, each has a row, whose text goes on to the end of them all.
    if ";" in sql and (first := _FIRST_STATEMENT.match(sql)) and not _HAS_A_BODY.search(first[0]):
        sql = first[0]
    number, timer = number_in(row, "event_id") or 0, number_in(row, "timer_start")
    has_failed = number_in(row, "mysql_errno") if number_in(row, "errors") is None else number_in(row, "errors")
    return Execution(
        where,
        f"{thread}-{number}-{timer}",
        number if timer is None else timer // 1_000_000,
        sql or DISCONNECT,
        f"thread {thread}",
        text_in(row, "processlist_user") or text_in(row, "user"),
        text_in(row, "current_schema"),
        order=number,
        error=text_in(row, "message_text") or "It failed." if has_failed else None,
        rows=None if name.startswith("statement/sp/") else number_in(row, "rows_affected"),
        is_cut=sql.endswith("..."),
        part=f"{thread}-{parent}" if (parent := number_in(row, "nesting_event_id")) and "/sp/" in name else "",
    )


def _dated(events: list[Execution], booted: int) -> list[Execution]:
    for event in events:
        event.ended = booted + (event.ended or 0)
    return events


def _with_prepared(events: list[Execution]) -> Iterator[Execution]:
    """An EXECUTE is given the text that its session prepared."""
    prepared: dict[tuple[str, str], str] = {}
    for event in sorted(events, key=lambda each: each.order):
        if found := _PREPARE.match(event.text or ""):
            quote, code = found[2] or "'", found[3] or ""
            prepared[event.session, found[1].lower()] = re.sub(rf"[\\{quote}]{quote}", quote, code)
        elif found := _EXECUTE.match(event.text or ""):
            event.text = prepared.get((event.session, found[1].lower())) or event.text
        yield event


def _with_outcomes(logged: Iterable[Execution], events: list[Execution], fetch: Fetch) -> Iterator[Execution]:
    """The log has whole texts and users. The performance schema adds errors, rows, and the statements of procedures."""
    by_text, inside = (defaultdict[str, list[Execution]](list) for _ in range(2))
    for one in sorted(events, key=lambda each: each.ended or 0):
        (inside[one.part] if one.part else by_text[(one.text or "").strip()[:_COMPARED]]).append(one)

    def called_by(event: Execution) -> Iterator[Execution]:
        for inner in inside.pop(event.id.rpartition("-")[0], ()):
            yield from (inner, *called_by(inner))

    for entry in logged:
        time, alike = entry.ended or 0, by_text.get((entry.text or "").strip()[:_COMPARED], [])
        event = next((each for each in alike if abs((each.ended or 0) - time) < _CLOCKS_DIFFER), None)
        if event:
            alike.remove(event)
            entry.error, entry.rows, entry.database, entry.logs_calls = event.error, event.rows, event.database, True
        elif _WRITES.match(entry.text or ""):
            fetch.warn(entry.where, _HIDES_FAILURES)
        yield entry
        for inner in called_by(event) if event else ():
            inner.session, inner.user, inner.ended = entry.session, entry.user, time + 1
            yield inner


@contextmanager
def connect(settings: Mapping[str, str]) -> Iterator[Service]:
    with importing("mysql"):
        import pymysql
    url = server_url(settings, "mysql://reader@db:3306")
    namespace = f"mysql://{host_of(url)}:{url.port or 3306}"

    def rows(sql: str) -> Iterator[tuple[str, Row]]:
        return query_rows(connection.cursor(pymysql.cursors.SSCursor), namespace, sql)

    def executions(fetch: Fetch) -> Iterator[Execution]:
        [(_, state)], [(_, uptime)] = list(rows(_STATE)), list(rows(_UPTIME))
        has_table, events = number_in(state, "has_table"), []
        try:
            if number_in(state, "has_events"):
                events = list(fetch.executions(rows(_EVENTS), _event))
        except pymysql.OperationalError as error:
            if not has_table or is_passing(error):
                raise
        # The uptime is in whole seconds, which must not put a statement in the future.
        running = max([int(uptime["value"]) * times.SECOND, *(each.ended or 0 for each in events)])
        events = _dated(events, (fetch.clock(state["now"]) or 0) - running)
        if has_table:
            logged = fetch.executions(
                rows(_LOGGED.format(since=(fetch.start or 0) // times.SECOND)), _GeneralLog().execution
            )
            yield from _with_outcomes(logged, events, fetch)
        elif not events:
            hint = "Set general_log=ON and log_output=TABLE, or enable the consumer events_statements_history_long."
            raise UsageError("The server keeps no history of its statements.", where=namespace, hint=hint)
        else:
            if len(events) >= _SMALLEST_RING and min(each.ended or 0 for each in events) > (fetch.start or 0) + _LAG:
                fetch.miss(namespace, _FORGOTTEN)
            yield from _with_prepared(events)

    def is_passing(error: Exception) -> bool:
        return not error.args or not isinstance(error.args[0], int) or error.args[0] >= 2000  # the client's own codes

    options: Any = {name: value for name, value in parse_qsl(url.query) if name in ("ssl_ca", "ssl_cert", "ssl_key")}
    with calling(namespace, (pymysql.Error, OSError), is_passing, _PRIVILEGE):
        connection = pymysql.connect(
            host=url.hostname,
            port=url.port or 3306,
            user=unquote(url.username or "") or None,
            password=unquote(url.password or "") or os.environ.get("MYSQL_PWD", ""),
            read_default_file="~/.my.cnf",
            autocommit=True,
            **options,
        )
        with closing(connection):
            yield Service(namespace, _LAG, executions)
