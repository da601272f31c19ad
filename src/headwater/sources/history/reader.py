"""The core: from executions, in any order, to the events of their runs and of their reads."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from operator import attrgetter

import msgspec
from msgspec import Struct

from headwater.sources import Context, Item, times
from headwater.sources.analysis import ProblemKind, StatementKind
from headwater.sources.events import UNKNOWN_COLUMNS, Reads, UsageCounter, key_of
from headwater.sources.history.corrections import Corrections
from headwater.sources.history.executions import Execution, Warehouse, merged
from headwater.sources.history.exports.sorting import sorted_executions
from headwater.sources.history.fetching import HistoryInput
from headwater.sources.history.lifetimes import Lifetimes
from headwater.sources.history.runs import Episode, RunEvents
from headwater.sources.history.sql.flows import TableFlow
from headwater.sources.history.sql.names import TableNames, is_scratch
from headwater.sources.history.sql.resolver import CREATING, FlowResolver
from headwater.sources.history.sql.shapes import Shapes, SqlShape
from headwater.sources.history.tables import Filling, HiddenTables
from headwater.sources.history.transactions import RanStatement, SessionState, Transactions
from headwater.sources.names import Dataset

_OPEN = (
    "The history ends before this statement's transaction does, so it makes no edge until its COMMIT is read with it."
)
_MOST_SEEN = 200_000
_HOUR = 60 * times.MINUTE


class Sessions(Struct):
    """What the statements before some time have left behind, for those after it."""

    connections: dict[str, SessionState] = {}
    tables: dict[str, list[tuple[Dataset, Filling]]] = {}
    episodes: dict[str, Episode] = {}


class Position(Struct):
    """Where a later read goes on."""

    start: int | None = None
    sessions: Sessions = msgspec.field(default_factory=Sessions)
    seen: set[int] = set()
    """The statements since `start` that are stored already."""
    created: set[Dataset] = set()
    """The tables that those created."""
    counters: dict[str, int] = {}


def in_order(
    executions: Iterable[Execution], warehouse: Warehouse, reading: HistoryInput, start: int | None = None
) -> Iterator[Execution]:
    """Each once, though exports may overlap."""

    def is_wanted(execution: Execution) -> bool:
        if execution.ended is None and execution.part:
            reading.warn(execution.where, execution.part)
        return execution.ended is not None and (start is None or execution.ended >= start)

    if key := warehouse.sort_key:
        executions = warehouse.combine(sorted_executions(executions, key))
    ordered = sorted_executions(filter(is_wanted, executions), lambda each: (each.ended, each.order, each.started or 0))
    for _, at_once in groupby(ordered, attrgetter("ended")):
        found: dict[str, Execution] = {}
        for each in at_once:
            found[each.id] = merged([found[each.id], each]) if each.id in found else each
        yield from found.values()


class HistoryReader:
    def __init__(
        self,
        warehouse: Warehouse,
        namespace: str,
        context: Context,
        reading: HistoryInput,
        position: Position | None = None,
        corrections: Corrections | None = None,
    ) -> None:
        self._corrections = corrections or Corrections([], 0)
        self._warehouse, self._reading, self._position = warehouse, reading, position or Position()
        self._names, self._shapes = TableNames(warehouse, namespace, context.settings), Shapes(warehouse.dialect)
        sessions = self._position.sessions
        self._transactions = Transactions(warehouse, self._shapes, sessions.connections, reading.warn)
        self._lifetimes = Lifetimes(self._names, self._shapes)
        owned = {owner: dict(tables) for owner, tables in sessions.tables.items()}
        self._tables = HiddenTables(FlowResolver(self._names, context), reading, owned)
        self._tables.shown = self._position.created
        self._usage = UsageCounter(namespace)
        self._runs = RunEvents(namespace, self._usage.server, warehouse.dialect, sessions.episodes, self._corrections)
        self._default_database = context.settings.get("default_database")
        self.next_position: Position | None = None
        self._day = 0

    def items(self, executions: Iterable[Execution], resume_at: int | None = None) -> Iterator[Item]:
        """They must be `in_order`. `next_position` then serves to go on from `resume_at`, or from the end."""
        hour = time = 0
        for execution in executions:
            time = execution.ended or 0
            if resume_at is not None and time >= resume_at and not self.next_position:
                yield from self._mark(resume_at)
            steps = self._transactions.settle(execution)
            if time // _HOUR != hour:
                hour = time // _HOUR
                steps += self._transactions.forget_idle(time - self._warehouse.longest_idle)
            for step in steps:
                self._lifetimes.add(step)
            if self._lifetimes.is_full:
                yield from self._pass_on(every=False)
        if not self.next_position:
            yield from self._mark(time if resume_at is None else resume_at)
        for step in self._transactions.unfinished():
            self._lifetimes.add(step)
        yield from self._pass_on(every=True)
        yield from self._runs.events(times.AFTER_ALL)
        yield from self._corrections.events()
        yield from self._usage.events()
        yield from self._reading.problems()

    def _mark(self, time: int) -> Iterator[Item]:
        yield from self._pass_on(every=True)
        self._forget(time)
        connections = {key: each for key, each in self._transactions.connections.items() if not each.is_plain}
        tables = {owner: list(tables.items()) for owner, tables in self._tables.owned.items() if tables}
        copy = msgspec.msgpack.encode(Sessions(connections, tables, self._runs.episodes))
        self.next_position = Position(time, msgspec.msgpack.decode(copy, type=Sessions))

    def _forget(self, time: int) -> None:
        self._tables.forget(time - times.DAY, self._transactions.connections)
        for key in [key for key, each in self._runs.episodes.items() if each.ended < time - times.DAY]:
            del self._runs.episodes[key]

    def _pass_on(self, *, every: bool) -> Iterator[Item]:
        for step, scratch in self._lifetimes.passed(every=every):
            if (day := step.time // times.DAY) > self._day:
                self._day = day
                self._forget(step.time)
                yield from self._runs.events(step.time)
                yield from self._usage.events()
            if self._follow(step, scratch):
                yield from self._runs.events()
            if self._usage.is_full:
                yield from self._usage.events()

    def _follow(self, step: RanStatement, scratch: list[Dataset]) -> bool:
        """Returns whether it wrote anything."""
        execution, is_new = step.execution, True
        self._corrections.see(step)
        shape = self._shapes.of(step.text, execution.is_cut)
        if self.next_position or self._position.seen:
            key = key_of(f"{step.id} {step.outcome} {len(execution.reported)}".encode()) >> 16
            is_new = key not in self._position.seen
            if self.next_position and len(self.next_position.seen) < _MOST_SEEN:
                self.next_position.seen.add(key)
        is_followed = shape.has_lineage or shape.control or shape.routine or shape.drops_others
        if not (is_followed or execution.reported or execution.is_cut or not step.text):
            return False
        followed = self._tables.follow(step, shape, scratch)
        if is_new and not (shape.control or shape.routine or shape.drops_others):
            reads = _reads(shape, self._names.namespace, followed.hidden, *followed.reads)
            if self._reading.unseen:
                reads = reads._replace(unseen=self._reading.unseen)
            database = step.database or self._default_database
            self._usage.add(step.id, step.time, database, execution.user, step.tag, reads, execution.calls)
        for filling in followed.writes:
            if step.outcome == "open":
                self._reading.warn(execution.where, _OPEN)
                continue
            self._runs.add(step, filling, is_new=is_new)
            if (
                self.next_position
                and filling.flow.kind in CREATING
                and filling.flow.target
                and not (step.error or scratch)
            ):
                self.next_position.created.add(filling.flow.target)
        return bool(followed.writes)


@lru_cache(maxsize=8_192)
def _reads(shape: SqlShape, namespace: str, hidden: tuple[Dataset, ...], *flows: TableFlow) -> Reads:
    """Defining a view reads nothing, and nor does a statement that looks at the table that it changes."""
    columns: dict[Dataset, set[str]] = {}
    targets = {flow.target for flow in flows}
    for flow in flows:
        if flow.kind is not StatementKind.CREATE_VIEW or (flow.target and is_scratch(flow.target)):
            for source in flow.sources.difference(targets, hidden):
                named = columns.setdefault(source, set() if shape.text and not shape.is_cut else {UNKNOWN_COLUMNS})
                named.update(use.column.lower() for use in flow.uses if use.source == source)
                named.update(link.source_column.lower() for link in flow.links if link.source == source)
    problems = [each for flow in flows for each in flow.problems if each.kind is not ProblemKind.UNRESOLVED]
    tables = [
        (table, tuple(sorted(named)))
        for table, named in sorted(columns.items())
        if table.namespace == namespace and not is_scratch(table)
    ]
    return Reads(
        tuple(tables),
        only_reads=bool(tables) and targets == {None},
        unseen=next((each.message for flow in flows for each in flow.problems if each.anywhere), None),
        words=tuple(sorted(shape.words)) if problems else (),
    )
