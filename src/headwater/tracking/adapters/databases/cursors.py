"""The connections and cursors of every DB-API driver. Their classes are wrapped as the driver hands them out."""

import sys
from collections.abc import Callable
from typing import Any

from headwater.tracking import tags
from headwater.tracking.adapters.databases import links, parameters
from headwater.tracking.adapters.databases.links import ConnectionLink, link_of
from headwater.tracking.adapters.databases.plans import SqlPlan
from headwater.tracking.capture import conversions, patching, recording
from headwater.tracking.capture.calls import Call, LibraryOperation, state
from headwater.tracking.capture.hidden import SHOWN, hidden
from headwater.tracking.capture.transactions import TableWrite
from headwater.tracking.capture.wrappers import Function, observer_of, wrapper_of
from headwater.tracking.flows import Columns
from headwater.tracking.script import rows, sites

_MOST_REMEMBERED = 200
_QUERY = ("query", "sql", "operation", "command", "statement")
_PARAMETERS = ("params", "vars", "args", "parameters", "params_seq", "vars_list", "seq_of_parameters")

_results: dict[int, Columns] = {}
"""By a cursor's id: its latest result."""
_makers: dict[int, Callable[[], Any]] = {}
"""By a cursor's id, where the cursor doesn't say: its connection."""


def connection_of(holder: Any) -> Any:
    """Of a cursor. Some connections can execute too."""
    if hasattr(type(holder), "cursor"):
        return holder
    return _makers[id(holder)]() if id(holder) in _makers else holder.connection


def text_of(query: Any, cursor: Any) -> str:
    """psycopg also takes SQL that is composed of objects."""
    if isinstance(query, bytes):
        return query.decode(errors="replace")
    return query if isinstance(query, str) else str(query.as_string(cursor))


def plan(call: Call, holder: Any, query: Any, given: Any, *, is_many: bool, sql: str | None = None) -> None:
    """A statement is planned before it runs, while the tables that it drops are still there."""
    if patching.is_housekeeping():
        return
    try:
        connection = connection_of(holder)
        link, sql = link_of(call, connection), sql or text_of(query, holder)
        link.before(connection)
    except Exception:  # the script's own call is most likely about to fail in the same way
        call.before = "failed"
        return
    if call.name == "executescript":
        link.database.transaction.end(is_kept=True)
    call.before = link, parameters.planned(call, link.database, sql, query, given, is_many=is_many)


def _note(call: Call) -> None:
    plan(call, call.args[0], call.at(1, *_QUERY), call.at(2, *_PARAMETERS), is_many=call.name == "executemany")


def ran(call: Call, count: int | None = None) -> None:
    if not isinstance(call.before, tuple):
        if call.before:
            recording.unfollowed("This statement is not followed.")
        return
    link: ConnectionLink = call.before[0]
    statement: SqlPlan = call.before[1]
    connection, found = connection_of(call.args[0]), []
    cursor = call.result if connection is call.args[0] else call.args[0]
    count = getattr(cursor, "rowcount", None) if count is None and call.name != "executescript" else count
    link.database.transaction.latest = None
    link.after(
        connection,
        lambda: found.append(statement.apply(call, statement.parameters, count, cursor.description)),
        is_controlled=statement.begins,
    )
    _results.pop(id(cursor), None)
    if found[0] is not None and cursor.description:
        _remember(_results, id(cursor), found[0])
    if found[0] is not None:
        rows.leave(found[0])
    elif not statement.is_repeatable:
        link.repeats.clear()
    elif call.name == "execute" and (write := link.database.transaction.latest) and type(call.at(1)) is str:
        _remember(link.repeats, _place(call.args[1]), (_standing(call.args), write))


def _remember(table: dict[Any, Any], key: object, value: object) -> None:
    if len(table) >= _MOST_REMEMBERED:
        del table[next(iter(table))]
    table[key] = value


def _standing(args: tuple[Any, ...]) -> object:
    """It changes when the parameters may come from other columns than before."""
    return sites.escapes.count, tags.get(args[-1])


def _place(sql: str) -> tuple[str, int, int]:
    frame = sites.script_frame()
    return (sql, frame.f_lasti, frame.f_back.f_lasti if frame.f_back else 0) if frame else (sql, 0, 0)


def _repeated(args: tuple[Any, ...]) -> tuple[ConnectionLink, Any, TableWrite] | None:
    try:
        link = links.links[id(connection := connection_of(args[0]))]
        seen = link.repeats and link.repeats.get(_place(args[1]))
        return (link, connection, seen[1]) if seen and seen[0] == _standing(args) else None
    except Exception:  # the full wrapper will meet the same error, and knows what to do
        return None


def _repeater_of(operation: LibraryOperation) -> Function:
    """A write that a loop repeats is followed once, and from then on only its rows are counted."""
    original, full = operation.original, wrapper_of(operation)

    @hidden
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        known = None
        try:
            if len(args) > 1 and type(args[1]) is str and not state.busy:
                known = _repeated(args)
            if known:
                state.busy = True
                result = original(*args, **kwargs)
                try:
                    link, connection, write = known
                    link.repeat(connection, write, (result if args[0] is connection else args[0]).rowcount)
                except Exception as error:
                    recording.fault("execute", error)
            else:
                result = full(*args, **kwargs)
        finally:
            _ = SHOWN
            if known:
                state.busy = False
        return result

    return wrapper


def _fetched(call: Call) -> None:
    if (columns := _results.get(id(call.args[0]))) is None:
        return
    if conversions.names_of(call.result) is None:
        rows.leave(columns)
    else:
        conversions.deliver(call, lambda _: columns, columns.whole)


def _called(call: Call) -> None:
    recording.unfollowed("What a stored procedure reads and writes is not followed.")


def _note_failure(call: Call) -> None:
    if link := links.links.get(id(call.args[0])):
        call.before = link.driver.has_failed(call.args[0])


def _ended(call: Call) -> None:
    connection = call.args[0]
    if (link := links.links.get(id(connection))) is None:
        return None
    if call.name == "close":
        return links.closed(connection)
    if call.has_raised and link.driver.in_transaction(connection) is not False:
        return None
    is_undone = call.name == "rollback" or (call.name == "__exit__" and call.args[1] is not None)
    return link.database.transaction.end(is_kept=not (is_undone or call.has_raised or call.before))


def _cursor_made(call: Call) -> None:
    if not call.has_raised:
        _makers.pop(id(call.result), None)
        if not hasattr(type(call.result), "connection") and "connection" not in getattr(call.result, "__dict__", ()):
            _remember(_makers, id(call.result), links.weakly(call.args[0]))
        wrap_cursor(type(call.result))


def _connected(call: Call) -> None:
    if not call.has_raised:
        links.opened(call.result, {"dsn": call.at(0), **call.kwargs})
        wrap_connection(type(call.result))


def wrap_cursor(kind: type) -> None:
    patching.patch(kind, "execute", ran, prepare=_note, make=_repeater_of)
    patching.patch(kind, "executemany executescript", ran, prepare=_note)
    patching.patch(kind, "fetchall fetchmany fetch_pandas_all fetch_arrow_all fetchall_arrow fetch_dataframe", _fetched)
    patching.patch(kind, "callproc", _called)


def wrap_connection(kind: type) -> None:
    """pandas and SQLAlchemy connect and commit for the script, so these are seen even inside a library."""
    patching.patch(kind, "cursor", _cursor_made, make=observer_of)
    patching.patch(kind, "commit rollback close __exit__", _ended, prepare=_note_failure, make=observer_of)


def install(module: Any) -> None:
    for table in (links, _results, _makers):
        patching.on_removal(table.clear)
    for each in filter(None, (module, sys.modules.get(f"{module.__name__}.dbapi2"))):
        patching.patch(each, "connect Connect", _connected, make=observer_of)
        if isinstance(kind := each.connect, type):  # PyMySQL's is the class itself
            patching.patch(kind, "__init__", lambda call: links.opened(call.args[0], call.kwargs), make=observer_of)
            wrap_connection(kind)
