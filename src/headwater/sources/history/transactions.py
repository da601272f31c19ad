"""Follows each session's defaults and transactions, to tell the work that was kept from the work that was undone."""

import re
from collections.abc import Callable, Iterator
from typing import Literal
from zlib import crc32

from msgspec import Struct

from headwater.sources import Cache
from headwater.sources.history.executions import FIRST_TRANSACTION, Execution, Warehouse
from headwater.sources.history.sql.masking import masked_error
from headwater.sources.history.sql.shapes import Shapes, SqlShape
from headwater.sources.history.sql.tags import tag_in

_ROLLED_BACK = "It was rolled back."
_NEVER_COMMITTED = "Its session ended before it was committed."
_ABORTED = "An error in its transaction undid it."
_PARTLY_FAILED = (
    "The history does not say which statement of this batch failed, so work before its COMMIT may be missing."
    " Set log_statement to all, and log as csvlog or jsonlog."
)
_ALSO_COMMIT = {
    "mysql": ("TRUNCATE", "LOCK", "UNLOCK", "GRANT", "REVOKE", "OPTIMIZE", "REPAIR", "FLUSH"),
    "redshift": ("TRUNCATE",),
}
_AUTOCOMMIT_OFF = re.compile(r"(?i)autocommit\s*:?=\s*'?(?:0|off|false)")
_NAME = re.compile(r'"[^"]*"|`[^`]*`|[\w$-]+')
_MOST_RECALLED = 20_000


class RanStatement(Struct, array_like=True, gc=False):
    """One statement, without its literals."""

    execution: Execution
    id: str
    text: str
    time: int
    tag: str | None
    database: str | None
    schema: str | None
    outcome: Literal["committed", "failed", "undone", "open"] = "committed"
    error: str | None = None


class SessionState(Struct, omit_defaults=True):
    """The state of a session."""

    seen: int = 0
    user: str | None = None
    database: str | None = None
    schema: str | None = None
    autocommits: bool = True
    pending: list[RanStatement] | None = None
    """None outside a transaction."""
    savepoints: dict[str, int] = {}
    is_aborted: bool = False
    schemas_after: tuple[str | None, str | None] = (None, None)
    """The search path after a commit, and after a rollback."""

    @property
    def is_plain(self) -> bool:
        return self.pending is None and self.autocommits and not (self.database or self.schema)


class Transactions:
    def __init__(
        self,
        warehouse: Warehouse,
        shapes: Shapes,
        connections: dict[str, SessionState],
        warn: Callable[[str, str], None],
    ) -> None:
        self._warehouse, self._shapes, self.connections, self._warn = warehouse, shapes, connections, warn
        self._begun_earlier: Cache[str, list[RanStatement]] = Cache(_MOST_RECALLED)
        """By session, the steps of a transaction whose BEGIN is not in the history."""

    def settle(self, execution: Execution) -> list[RanStatement]:
        """The steps whose outcome this decides, in the order in which they ran."""
        sql, execution.text = execution.text or "", None
        texts, tag = self._shapes.split(sql)
        tag = (execution.label and tag_in(execution.label)) or tag or execution.job
        error = execution.error and masked_error(execution.error, sql, " ".join(texts))
        execution.label = execution.error = None
        time, key = execution.ended or 0, execution.session
        connection = self.connections.get(key) or self.connections.setdefault(key, SessionState())
        connection.seen = time
        is_named, execution.user = bool(execution.user), execution.user or connection.user
        connection.user = execution.user
        settled: list[RanStatement] = []
        succeeded = self._before_the_error(execution, texts) if error else 0
        kept = 0  # how many of `settled` a transaction's end has decided
        for number, text in enumerate(texts):
            id, database = (
                f"{execution.id}-{number}" if number else execution.id,
                execution.database or connection.database,
            )
            step = RanStatement(execution, id, text, time, tag, database, execution.schema or connection.schema)
            if error and number >= succeeded:
                step.outcome, step.error = "failed", error
            elif execution.is_undone:
                step.outcome, step.error = "undone", _ROLLED_BACK
            shape = self._shapes.of(text, execution.is_cut)
            if shape.control:
                if connection.pending is None and self._warehouse.dialect == "postgres":
                    settled[kept:] = _drawn_in(connection, shape.control, settled[kept:])
                settled += self._control(connection, shape, step, sql)
                kept = len(settled) if shape.control in ("commit", "rollback", "prepare") else kept
            else:
                settled += self._work(connection, shape, step) if text or not sql else []
        if is_named and connection.is_plain and not shape.control:  # there can be millions of sessions
            del self.connections[key]
        return settled

    def unfinished(self) -> Iterator[RanStatement]:
        for connection in self.connections.values():
            yield from _ended(connection, "open", None)

    def forget_idle(self, before: int) -> list[RanStatement]:
        idle = [key for key, each in self.connections.items() if each.seen < before]
        return [step for key in idle for step in _ended(self.connections.pop(key), "open", None)]

    def _before_the_error(self, execution: Execution, texts: list[str]) -> int:
        """How many of the statements that were sent at once are known to have succeeded."""
        controls = [self._shapes.of(text, execution.is_cut).control for text in texts[:-1]]
        ends = [number for number, control in enumerate(controls, 1) if control in ("commit", "rollback")]
        if execution.transactions_ended is None and "commit" in controls and self._warehouse.dialect == "postgres":
            self._warn(execution.where, _PARTLY_FAILED)
        return max(ends[: max(execution.transactions_ended or 0, 0)], default=0)

    def _work(self, connection: SessionState, shape: SqlShape, step: RanStatement) -> list[RanStatement]:
        warehouse, execution = self._warehouse, step.execution
        commits = shape.is_ddl and warehouse.ddl_commits and not shape.outlives_rollback
        if commits or (shape.verb in _ALSO_COMMIT.get(warehouse.dialect, ()) and not step.error):
            return [*_committed(connection), step]
        if connection.pending is None and not connection.autocommits:
            _begin(connection)
        if connection.pending is None:
            if step.error and warehouse.error_aborts and execution.transaction != FIRST_TRANSACTION:
                self._undo_recalled(execution, _ABORTED)  # a driver's batch is a transaction with no BEGIN
            elif execution.transaction and (shape.may_write or execution.reported):
                self._recall(step)
            return [step]
        connection.is_aborted |= bool(step.error) and warehouse.error_aborts
        if not connection.pending and not (shape.may_write or shape.is_ddl or execution.reported):
            return [step]  # a read counts however its transaction ends
        connection.pending.append(step)
        return []

    def _recall(self, step: RanStatement) -> None:
        steps = self._begun_earlier.get(step.execution.session)
        if not steps or steps[0].execution.transaction != step.execution.transaction:
            steps = []
        steps.append(step)
        del steps[:-_MOST_RECALLED]
        self._begun_earlier.put(step.execution.session, steps)

    def _undo_recalled(self, execution: Execution, error: str) -> None:
        steps = self._begun_earlier.get(execution.session)
        if steps and steps[0].execution.transaction == execution.transaction:
            _undo(steps, "undone", error)

    def _control(self, connection: SessionState, shape: SqlShape, step: RanStatement, sql: str) -> list[RanStatement]:
        argument, settled = shape.argument, list[RanStatement]()
        match shape.control:
            case "commit" | "rollback":
                is_kept = shape.control == "commit" and not step.error
                if is_kept:
                    self._begun_earlier.put(step.execution.session, [])
                elif connection.pending is None:
                    self._undo_recalled(step.execution, _ROLLED_BACK)
                settled = (
                    _committed(connection) if is_kept else _ended(connection, "undone", step.error or _ROLLED_BACK)
                )
                if settled and is_kept and self._warehouse.dialect == "postgres":  # for ON COMMIT
                    settled.append(step)
                if argument:  # AND CHAIN
                    _begin(connection)
            case "prepare" if not (step.error or connection.is_aborted):  # any session may now finish it
                self.connections[_prepared(sql)] = SessionState(step.time, pending=connection.pending)
                connection.pending, connection.savepoints = None, {}
            case "prepare":
                settled = _ended(connection, "undone", _ROLLED_BACK)
            case "finish prepared" if not step.error:
                held = self.connections.pop(_prepared(sql), SessionState())
                settled = _committed(held) if argument.upper() == "COMMIT" else _ended(held, "undone", _ROLLED_BACK)
            case "disconnect":
                settled = [*_ended(connection, "undone", _NEVER_COMMITTED), step]
                connection.database, connection.schema, connection.autocommits = None, None, True
            case "begin":
                settled = _committed(connection) if self._warehouse.dialect == "mysql" else []
                if connection.pending is None:
                    _begin(connection)
            case _ if step.outcome == "failed":
                connection.is_aborted |= connection.pending is not None and self._warehouse.error_aborts
            case "discard":
                (settled if connection.pending is None else connection.pending).append(step)
            case "savepoint":
                connection.savepoints[argument.lower()] = len(connection.pending or ())
            case "rollback to":
                _undo(
                    (connection.pending or [])[connection.savepoints.get(argument.lower(), 0) :], "undone", _ROLLED_BACK
                )
                connection.is_aborted = False
            case "autocommit":
                was, connection.autocommits = connection.autocommits, not _AUTOCOMMIT_OFF.search(sql)
                settled = _committed(connection) if connection.autocommits and not was else []
            case "path" | "local path":
                schemas = [name if name.startswith('"') else name.lower() for name in _NAME.findall(argument)]
                connection.schema = ", ".join(schemas) if schemas not in ([], ["default"]) else None
                if shape.control == "path":
                    connection.schemas_after = connection.schema, connection.schemas_after[1]
            case _:
                self._use(connection, argument, is_catalog=shape.control == "catalog")
        return settled

    def _use(self, connection: SessionState, argument: str, *, is_catalog: bool) -> None:
        names = [name.strip('"`') for name in _NAME.findall(argument)] or [""]
        word = names.pop(0).upper() if len(names) > 1 and "." not in argument.split()[0] else ""
        is_database = (
            is_catalog
            or not self._warehouse.has_schemas
            or (self._warehouse.dialect == "snowflake" and word != "SCHEMA")
        )
        if len(names) > 1:
            connection.database, connection.schema = names[-2:]
        elif is_database:
            connection.database, connection.schema = names[0], None
        else:
            connection.schema = names[0]


def _prepared(sql: str) -> str:
    """The key of a prepared transaction, whose name is a literal."""
    name = "".join(re.findall(r"(?i)\b(?:TRANSACTION|PREPARED)\s+'([^']*)'", sql)[-1:])
    return f"prepared {crc32(name.encode(errors='replace'))}"


def _drawn_in(connection: SessionState, control: str, steps: list[RanStatement]) -> list[RanStatement]:
    """PostgreSQL runs a line as one transaction, which a BEGIN in it takes over. Returns the steps that are settled."""
    if control == "rollback":
        _undo(steps, "undone", _ROLLED_BACK)
    elif control in ("begin", "prepare") and steps:
        _begin(connection)
        connection.pending = steps
        return []
    return steps


def _begin(connection: SessionState) -> None:
    connection.pending, connection.schemas_after = [], (connection.schema, connection.schema)


def _committed(connection: SessionState) -> list[RanStatement]:
    if connection.is_aborted:
        return _ended(connection, "undone", _ABORTED)
    return _ended(connection, "committed", None)


def _ended(
    connection: SessionState, outcome: Literal["committed", "undone", "open"], error: str | None
) -> list[RanStatement]:
    steps = connection.pending
    if steps is None:
        return []
    connection.pending, connection.savepoints, connection.is_aborted = None, {}, False
    connection.schema = connection.schemas_after[outcome != "committed"]
    _undo(steps, outcome, error)
    return steps


def _undo(steps: list[RanStatement], outcome: Literal["committed", "undone", "open"], error: str | None) -> None:
    for step in steps:
        if step.outcome == "committed" and not (outcome == "open" and step.execution.is_committed):
            step.outcome, step.error = outcome, error
