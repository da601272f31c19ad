"""Redshift: SYS_QUERY_HISTORY, with the whole text from SYS_QUERY_TEXT and the outcome from SYS_TRANSACTION_HISTORY."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import groupby
from operator import attrgetter
from urllib.parse import parse_qs, unquote

from msgspec.structs import replace

from headwater.sources import SourceFile, times
from headwater.sources.history.executions import Execution, Warehouse
from headwater.sources.history.exports.cells import Clock, is_false, needed, number_in, sql_in, text_in
from headwater.sources.history.exports.recognition import is_redshift
from headwater.sources.history.exports.rows import Row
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
from headwater.sources.history.sql.shapes import Shapes
from headwater.sources.history.systems.apart import EARLIER, MOST_KEPT, ONLY_READS, mask

_LAG = 15 * times.MINUTE
_WIDTH = 4_000
_NEARLY_FULL = 3_950
"""An export that trims its cells hides where a text was cut."""
_OWN_USER = "1"
_TRANSACTION, _PIECE = "transaction", "piece"
_BREAKS = re.compile(r"\\[nr]")
_SWALLOWED = re.compile(r"(?i)--[^\n]*\b(?:SELECT|FROM|JOIN|INSERT|WHERE)\b[^\n]*\Z")
_NO_QUERY = "SYS_QUERY_TEXT has no outcomes, so its rows count only once SYS_QUERY_HISTORY is ingested."
_PRIVILEGE = "SYSLOG ACCESS UNRESTRICTED"
_SEES_ALL = (
    "SELECT superuser OR syslog_access = 'UNRESTRICTED' AS sees_all FROM svv_user_info WHERE user_name = current_user"
)
_QUERIES = """
    SELECT q.user_id, u.usename AS username, q.query_id, q.query_label, q.transaction_id, q.session_id, q.database_name,
        q.status, q.start_time, q.end_time, q.error_message, q.query_text, q.returned_rows
    FROM sys_query_history q LEFT JOIN pg_user u ON u.usesysid = q.user_id WHERE q.end_time >= '{since}'"""
_PIECES = """
    SELECT query_id, sequence, text FROM sys_query_text WHERE query_id IN (
        SELECT query_id FROM sys_query_history WHERE end_time >= '{since}' AND octet_length(query_text) >= 3000)"""
_OUTCOMES = """
    SELECT transaction_id, status FROM sys_transaction_history WHERE transaction_id IN (
        SELECT transaction_id FROM sys_query_history WHERE end_time >= '{since}')"""


def _combined(rows: Iterable[Execution]) -> Iterator[Execution]:
    """The transactions come first."""
    is_committed: dict[str | None, bool] = {}
    for _, alike in groupby(rows, attrgetter("id")):
        pieces, query = {}, None
        for row in alike:
            if row.part == _TRANSACTION:
                is_committed[row.transaction] = row.is_committed
            elif row.part == _PIECE:
                pieces[row.order] = row.text or ""
            else:
                query = row
        if query:
            _give_text(query, pieces)
            query.is_committed = is_committed.get(query.transaction, False)
            query.is_undone = not is_committed.get(query.transaction, True)
            yield query
        elif pieces and row.where != EARLIER:
            yield Execution(row.where, row.id, None, part=_NO_QUERY)


def _give_text(query: Execution, pieces: dict[int, str]) -> None:
    """A piece that was trimmed is padded again, or two words would be joined at the seam."""
    whole: list[str] = []
    while len(whole) in pieces:
        whole.append(pieces[len(whole)])
    *full, last = whole or [query.text or ""]
    text = "".join(piece + " " * (len(piece.encode()) < _WIDTH) for piece in full) + last
    query.text = text = _BREAKS.sub("\n", text).strip()
    is_full = len(last.rstrip().encode()) >= _NEARLY_FULL and not text.endswith(";")
    is_swallowed = "\n" not in text and bool(_SWALLOWED.search(text))  # by a comment, where breaks were stripped
    query.is_cut = is_full or len(whole) < len(pieces) or is_swallowed or (query.is_cut and not pieces)


def _with_earlier(rows: Iterable[Execution], kept: dict[str, list[Execution]]) -> Iterator[Execution]:
    """Until all three views have come, what each says of writes is kept, without its literals."""
    given: dict[str, list[Execution]] = {}
    for row in rows:
        own, sql = given.setdefault(row.part, []), row.text or ""
        is_short_piece = row.part == _PIECE and not row.order and len(sql.encode()) < _NEARLY_FULL
        if len(own) <= MOST_KEPT and not (
            row.is_committed or is_short_piece or (not row.part and ONLY_READS.match(sql))
        ):
            own.append(replace(row, where=EARLIER))
        yield row
    for part in kept.keys() - given.keys():
        yield from (replace(row) for row in kept[part])
    shapes = Shapes(WAREHOUSE.dialect)
    for part, own in given.items():
        kept[part] = list(_masked(own, shapes)) if len(own) <= MOST_KEPT else []
    if len(given) == 3:
        kept.clear()


def _masked(rows: list[Execution], shapes: Shapes) -> Iterator[Execution]:
    for _, alike in groupby(sorted(rows, key=attrgetter("id")), attrgetter("id")):
        row, *others = alike
        if row.part == _TRANSACTION:
            yield from (row, *others)
            continue
        _give_text(row, {each.order: each.text or "" for each in (row, *others) if each.part == _PIECE})
        mask(row, shapes)
        row.text, row.order = f"{row.text}{';' * (not row.is_cut)}", 0 if row.part else row.order
        if not (row.part and row.is_cut):
            yield row


WAREHOUSE = Warehouse(
    "redshift",
    "redshift://acme.us-east-1:5439",
    error_aborts=True,
    system_tables=r"(?:.+\.)?(?:information_schema|pg_catalog|pg_internal)\..+|(?:pg|stl|stv|svl|svv|svcs|sys)_\w+",
    sort_key=lambda each: (each.part != _TRANSACTION, each.id),
    combine=_combined,
    with_earlier=_with_earlier,
)


def read_file(file: SourceFile, reading: HistoryInput) -> Iterator[Execution]:
    return reading.exported(file, is_redshift, _execution)


def _execution(where: str, row: Row, clock: Clock) -> Execution | None:
    id, transaction = text_in(row, "query_id"), text_in(row, "transaction_id")
    if id and "sequence" in row:
        return Execution(where, id, None, sql_in(row, "text"), order=number_in(row, "sequence") or 0, part=_PIECE)
    status = str(needed(row, "status")).strip().lower()
    if not id:
        is_committed = {"committed": True, "rolledback": False}.get(re.sub(r"[ _]", "", status))
        if is_committed is None:
            raise ValueError("This row has no query_id, and its status is neither committed nor rolledback.")
        return Execution(where, "", None, transaction=transaction, is_committed=is_committed, part=_TRANSACTION)
    user = text_in(row, "user_id")
    if status not in ("success", "failed", "canceled", "cancelled") or user == _OWN_USER:
        return Execution(where, id, None)
    return Execution(
        where,
        id,
        clock(needed(row, "end_time", "start_time")),
        sql_in(row, "query_text"),
        text_in(row, "session_id") or "",
        text_in(row, "username") or text_in(row, "user_name") or (user and f"user {user}"),
        text_in(row, "database_name"),
        started=clock(row.get("start_time")),
        order=number_in(row, "query_id") or 0,
        error=None if status == "success" else text_in(row, "error_message") or f"Its status is {status}.",
        rows=number_in(row, "returned_rows") or None,
        label=text_in(row, "query_label"),
        transaction=transaction,
    )


@contextmanager
def connect(settings: Mapping[str, str]) -> Iterator[Service]:
    with importing("redshift"):
        import redshift_connector as client
        from redshift_connector import error
    url = server_url(settings, "redshift://reader@HOST:5439/shop")

    def rows(view: str, sql: str, fetch: Fetch) -> Iterator[tuple[str, Row]]:
        return query_rows(connection.cursor(), view, sql.format(since=fetch.since()))

    def executions(fetch: Fetch) -> Iterator[Execution]:
        if any(is_false(row, "sees_all") for _, row in rows("SVV_USER_INFO", _SEES_ALL, fetch)):
            fetch.miss("SYS_QUERY_HISTORY", f"Redshift shows this user only its own statements. Give it {_PRIVILEGE}.")
        yield from fetch.executions(rows("SYS_QUERY_HISTORY", _QUERIES, fetch), _execution)
        optional = {
            "SYS_QUERY_TEXT": (_PIECES, "It can't be read, so long statements are cut short."),
            "SYS_TRANSACTION_HISTORY": (
                _OUTCOMES,
                "It can't be read, so rollbacks are known only from the statements.",
            ),
        }
        for view, (sql, consequence) in optional.items():
            try:
                yield from fetch.executions(rows(view, sql, fetch), _execution)
            except error.ProgrammingError:
                fetch.warn(view, consequence)

    password = unquote(url.password or "") or os.environ.get("REDSHIFT_PASSWORD") or os.environ.get("PGPASSWORD", "")
    namespace = f"redshift://{host_of(url)}:{url.port or 5439}"
    with calling(namespace, (error.Error, OSError), lambda raised: "'C': " not in str(raised), _PRIVILEGE):
        connection = client.connect(
            unquote(url.username or "") or os.environ.get("PGUSER"),
            unquote(url.path[1:]) or "dev",
            password,
            url.port or 5439,
            url.hostname,
            ssl=parse_qs(url.query).get("sslmode") != ["disable"],
            timeout=600,
        )
        with closing(connection):
            connection.autocommit = True
            yield Service(namespace, _LAG, executions)
