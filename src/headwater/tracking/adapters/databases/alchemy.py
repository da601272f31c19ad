"""SQLAlchemy's engines, connections and sessions. Their statements are followed on the driver's connection."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from headwater.sources.names import locations
from headwater.tracking.adapters.databases import connections, links
from headwater.tracking.adapters.databases.plans import SqlPlan, has_data
from headwater.tracking.capture import patching, recording
from headwater.tracking.capture.calls import Call, LibraryOperation, state
from headwater.tracking.flows import NOTHING
from headwater.tracking.script import origins, rows, sites

_EXECUTE = LibraryOperation("execute", None, lambda _: None, None, None)


class _Running(threading.local):
    plan: SqlPlan | None = None


_running = _Running()


def _link(call: Call, connection: Any) -> tuple[links.ConnectionLink, Any]:
    raw = connection.connection.dbapi_connection
    return links.link_of(call, raw, locations.database(connection.engine.url), connection.engine.name), raw


def _starting(call: Call, connection: Any, _: Any, statement: str, *__: Any) -> None:
    _running.plan = None
    if not call.before:
        link, raw = _link(call, connection)
        link.before(raw)
        _running.plan = SqlPlan.of(link.database, statement)
    elif connections.waiting.before and (wanted := connections.waiting.before()):
        wanted(_link(call, connection)[0].database)


def _executed(call: Call, connection: Any, cursor: Any, statement: str, parameters: Any, _: Any, is_many: bool) -> None:
    plan, _running.plan = _running.plan, None
    if plan is None:
        if call.before and connections.waiting.after and (wanted := connections.waiting.after()):
            wanted(statement, *_link(call, connection))
        return
    given = origins.of(parameters, (), is_many) if sites.escapes.count or is_many else NOTHING
    given = given if parameters or has_data(given) else NOTHING
    link, raw = _link(call, connection)

    def apply() -> None:
        if (result := plan.apply(call, given, cursor.rowcount, cursor.description)) is not None:
            rows.leave(result)

    link.after(raw, apply, is_controlled=plan.begins)


def _listening(rule: Callable[..., None], *arguments: Any) -> None:
    call = Call(_EXECUTE, (), {})
    call.before = was_busy = state.busy
    state.busy = True
    try:
        if arguments[4] is not None:  # without a context, it is SQLAlchemy's own question to a new connection
            rule(call, *arguments)
    except Exception as error:
        recording.fault("execute", error)
    finally:
        state.busy = was_busy


def _ending(connection: Any, *, is_kept: bool) -> None:
    """A driver that reports on its transactions is followed by itself."""
    with suppress(Exception):
        raw = connection.connection.dbapi_connection if not connection.invalidated else None
        if (link := links.links.get(id(raw))) and link.driver.in_transaction(raw) is None:
            link.database.transaction.end(is_kept=is_kept)


def install(sqlalchemy: Any) -> None:
    listeners: dict[str, Callable[..., None]] = {
        "before_cursor_execute": partial(_listening, _starting),
        "after_cursor_execute": partial(_listening, _executed),
        "commit": partial(_ending, is_kept=True),
        "rollback": partial(_ending, is_kept=False),
    }
    for event, listener in listeners.items():
        hook = sqlalchemy.engine.Engine, event, listener
        sqlalchemy.event.listen(*hook)
        patching.on_removal(partial(sqlalchemy.event.remove, *hook))
    # The driver's own calls are these same statements, or questions about the server.
    patching.patch(
        sqlalchemy.engine.default.DefaultDialect, "do_execute do_executemany do_execute_no_params do_ping", _own
    )
    patching.patch(sqlalchemy.engine.Engine, "raw_connection", _own)


def _own(call: Call) -> None:
    pass
