"""PostgreSQL's log, as stderr, csvlog or jsonlog."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any

from headwater.sources import Rejected
from headwater.sources.history.executions import DISCONNECT, FIRST_TRANSACTION, Execution
from headwater.sources.history.exports.cells import Clock, needed, number_in, sql_in, text_in
from headwater.sources.history.exports.recognition import POSTGRES_LINE
from headwater.sources.history.exports.rows import Row
from headwater.sources.history.systems.logs import LogIds
from headwater.sources.io import tabular

_LOGGED, _FINISHED, _ERROR, _EARLY_ERROR, _FATAL = "logged", "finished", "error", "early error", "fatal"
_CONNECTED, _NO_TRANSACTION = "connected", "no transaction"
_BOUNDARY = re.compile(rf"(?i)\s*(?:BEGIN|START|COMMIT|END|ROLLBACK(?!.*\bTO\b)|ABORT|{DISCONNECT})\b")
_CSV_FIELDS = (
    *("timestamp", "user", "dbname", "pid", "client", "session_id", "line_num", "ps", "session_start", "vxid", "txid"),
    *("error_severity", "state_code", "message", "detail", "hint", "inner", "position", "context", "statement"),
)
_STATEMENT = re.compile(r"(?:duration: ([\d.]+) ms\s+)?(?:statement|execute (?!fetch from )[^:\n]*): ")
_AUTHORIZED = re.compile(r"connection authorized: user=(\S+) database=(\S+)")
_TIME = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d+)?(?: (?:[A-Z]{2,5}\b|[+-]\d\d(?::?\d\d)?))?|\b1\d{9}\.\d{3}\b"
_FINDS_TIME = re.compile(_TIME)
_IN_ANY_PREFIX = [
    re.compile(each)
    for each in (
        r"\b(?:user|usr|u)[=:] ?(?P<user>[^\s,;:\]]+)",
        r"\b(?:database|dbname|db|d)[=:] ?(?P<dbname>[^\s,;:\]]+)",
        r"(?P<user>[\w.$-]+(?:@[\w-]+(?:\.[\w-]+)+)?)@(?P<dbname>[\w$][\w$-]*)(?![\w.@-])",
        r"\b(?P<session_id>[0-9a-f]{8}\.[0-9a-f]{1,8})\b",
        r"(?:\[|\b(?:pid|proc|process|p)[=:] ?)(?P<pid>\d+)\b(?![./])",
        r"(?<![\w./(])(?P<pid>\d+)(?![\w./)])",
    )
]
_ESCAPES = {"u": "user", "d": "dbname", "p": "pid", "c": "session_id", "v": "vxid", "i": "ps"}


def csvlog_rows(name: str, chunks: Iterable[str]) -> Iterator[tuple[str, Row] | Rejected]:
    for row in tabular.records(chunks, ","):
        if len(row.cells) < len(_CSV_FIELDS):
            yield Rejected(f"{name}:{row.line}", row.fault or "This row of the log is cut off. Copy the file again.")
        else:
            yield f"{name}:{row.line}", {key: cell for key, cell in zip(_CSV_FIELDS, row.cells, strict=False) if cell}


def stderr_rows(name: str, chunks: Iterable[str], prefix: str | None) -> Iterator[tuple[str, Row]]:
    """A message's DETAIL and STATEMENT are lines of their own, and its further lines begin with a tab."""
    where, row, lines = "", dict[str, Any](), list[str]()
    for number, line in enumerate(tabular.lines_of(chunks), 1):
        if line.startswith("\t") or not (found := POSTGRES_LINE.match(line)):
            lines += [line[1:]] if line.startswith("\t") else []
            continue
        start, severity, code = found.groups()
        lines = [line[found.end() :]]
        if severity in ("DETAIL", "STATEMENT", "HINT", "CONTEXT", "QUERY", "LOCATION"):
            row[severity.lower()] = lines
            continue
        if row:
            yield where, _joined(row)
        time = _FINDS_TIME.search(start)
        where, row = f"{name}:{number}", {"error_severity": severity, "message": lines, "line_num": number}
        row |= _fields(_FINDS_TIME.sub("T", start), prefix)
        row |= {key: value for key, value in (("timestamp", time and time[0]), ("state_code", code)) if value}
    if row:
        yield where, _joined(row)


def _joined(row: dict[str, Any]) -> Row:
    return {key: "".join(value).removesuffix("\n") if type(value) is list else value for key, value in row.items()}


@lru_cache(maxsize=4_096)
def _fields(start: str, prefix: str | None) -> dict[str, str]:
    """What a line's prefix says, given with a T for each time. Without the server's setting, usual forms are tried."""
    exact = prefix and _pattern_of(prefix).fullmatch(start.strip())
    found = [exact] if exact else [each.search(start.replace("[unknown]", "")) for each in reversed(_IN_ANY_PREFIX)]
    return {
        key: value
        for each in found
        if each
        for key, value in each.groupdict().items()
        if value and value != "[unknown]"
    }


@lru_cache(maxsize=8)
def _pattern_of(prefix: str) -> re.Pattern[str]:
    pattern, unused = "", dict(_ESCAPES)
    for escape, literal in re.findall(r"%-?\d*(.)|(.)", prefix.strip()):
        if escape and escape in unused:
            pattern += rf" *(?P<{unused.pop(escape)}>{'.*?' if escape in 'udi' else r'[0-9a-f./]*'}) *"
        else:
            pattern += (
                " *T *"
                if escape and escape in "mtns"
                else ".*?"
                if escape not in ("", "q", "%")
                else re.escape(literal or escape.strip("q"))
            )
    return re.compile(pattern)


def entry(where: str, row: Row, clock: Clock) -> Execution | None:
    """The same names serve all three formats, and those that the manual gives a table of csvlog rows."""
    severity, message = sql_in(row, "error_severity").upper(), sql_in(row, "message")
    user, database = (
        text_in(row, "user") or text_in(row, "user_name"),
        text_in(row, "dbname") or text_in(row, "database_name"),
    )
    error = duration = None
    if severity in ("ERROR", "FATAL", "PANIC"):
        sql = sql_in(row, "statement") or sql_in(row, "query")
        is_raised = row.get("state_code") == "P0001" or " at RAISE" in sql_in(row, "context")
        error = "A routine raised an exception." if is_raised else message or "It failed."
        is_early = (text_in(row, "ps") or text_in(row, "command_tag")) in (
            "PARSE",
            "BIND",
        ) or "portal parameter" in sql_in(row, "context")
        part = _FATAL if severity != "ERROR" else _EARLY_ERROR if is_early else _ERROR
    elif found := _STATEMENT.match(message):
        sql, duration, detail = message[found.end() :], found[1], sql_in(row, "detail")
        if prepared := re.match(r"(?is)prepare: .*?\bPREPARE\b.*?\bAS\b", detail):
            sql = detail[prepared.end() :]
        part = _FINISHED if duration else _LOGGED
    elif found := _AUTHORIZED.match(message):
        sql, part, (user, database) = DISCONNECT, _CONNECTED, found.groups()
    elif message.startswith(("disconnection: ", "unexpected EOF on client connection")):
        sql, part = DISCONNECT, _FINISHED
    elif message.startswith("there is no transaction in progress"):
        sql, part = "", _NO_TRANSACTION
    else:
        return None
    if not ("timestamp" in row or "log_time" in row):
        raise ValueError("This line has no time. Put %m and %p in the server's log_line_prefix.")
    time = clock(needed(row, "timestamp", "log_time")) or 0
    pid, session = text_in(row, "pid") or text_in(row, "process_id"), text_in(row, "session_id")
    transaction = text_in(row, "vxid") or text_in(row, "virtual_transaction_id")
    return Execution(
        where,
        pid or session or "",
        time,
        sql,
        session or pid or f"{user} {database}",
        user,
        database,
        started=time - int(float(duration) * 1_000) if duration else None,
        order=number_in(row, "line_num") or number_in(row, "session_line_num") or 0,
        error=error,
        transaction=None if not transaction or transaction.endswith("/0") else transaction,
        logs_calls=False,
        part=part,
    )


def statements(entries: Iterable[Execution]) -> Iterator[Execution]:
    """A statement is logged before it runs, so its failure is its session's next entry."""
    for _, of_session in groupby(entries, attrgetter("session")):
        held: Execution | None = None
        ids, user, database = LogIds(), None, None
        for each in _with_first_transaction(_once_each(of_session)):
            if each.calls:  # a counter, which is no entry of a log
                yield each
                continue
            is_other = each.part != _CONNECTED and bool(
                each.user and user and (each.user, each.database) != (user, database)
            )
            user, database = each.user, each.database = each.user or user, each.database or database
            is_same = held and held.part == _LOGGED and each.text in ("", held.text)
            passed = _transactions_between(held, each) if held and each.error else None
            # A deferred constraint fails after its statement was logged as finished, and names none.
            is_same = is_same or (passed == 0 and not each.text)
            if held and is_same and (each.part == _ERROR or (each.part == _FATAL and each.text)):
                held.error, held.part, held.transactions_ended, each.text = each.error, _ERROR, passed, ""
            if held and held.part == _LOGGED and each.part == _NO_TRANSACTION:
                held.transaction = None
            if held:
                yield held
            if is_other:  # another session has the process's number now
                yield Execution(
                    each.where,
                    ids(each.ended or 0, each.id, ""),
                    each.ended,
                    DISCONNECT,
                    each.session,
                    order=each.order - 1,
                )
            if each.part == _FATAL:
                each.text, each.error = DISCONNECT, None
            each.id = ids(each.ended or 0, each.id, each.text or "")
            held = each if each.text else None
        if held:
            yield held


def _transactions_between(first: Execution, second: Execution) -> int | None:
    """A virtual id ends in a number that goes up with each of the session's transactions."""
    before, after = ((each.transaction or "").partition("/")[2] for each in (first, second))
    return int(after) - int(before) if before.isdecimal() and after.isdecimal() else None


def _with_first_transaction(entries: Iterator[Execution]) -> Iterator[Execution]:
    """A log may begin inside a transaction. A ROLLBACK then undoes all before it, unless the server warns of none."""
    transaction = FIRST_TRANSACTION
    for each in entries:
        transaction = each.transaction = each.transaction or transaction
        yield each
        if each.part == _NO_TRANSACTION or _BOUNDARY.match(each.text or ""):
            yield from entries


def _once_each(entries: Iterable[Execution]) -> Iterator[Execution]:
    """Where files overlap, the entries of each instant are taken from the file that has the most of them."""
    for _, at_once in groupby(entries, attrgetter("ended")):
        by_file: dict[str, dict[object, Execution]] = {}
        for each in at_once:
            by_file.setdefault(each.where.rpartition(":")[0], {})[each.order, each.id, each.part] = each
        most, *others = sorted(by_file.values(), key=len, reverse=True)
        known = {(each.text, each.part) for each in most.values()} if others else set()
        rest = {
            (each.text, each.part): each
            for file in others
            for each in file.values()
            if (each.text, each.part) not in known
        }
        yield from sorted([*most.values(), *rest.values()], key=attrgetter("order")) if rest else most.values()
