"""Analyses as plain data, so that other processes can do them."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from functools import lru_cache, partial
from queue import SimpleQueue
from typing import TYPE_CHECKING, NamedTuple

from headwater.model import limits
from headwater.model.events.routines import RoutineCode
from headwater.sources.names.datasets import dialect_of
from headwater.sql.results import Analysis, Definition, Table
from headwater.workers import Worker, WorkerStoppedError, can_start_workers, usable_cores

if TYPE_CHECKING:
    from headwater.sql.analyser import Script

RESULT = Table(("__headwater_result__",))
"""Stands for the table that a bare SELECT fills."""

_CHARACTERS_WORTH_WORKERS = 400_000
_CHUNKS_PER_WORKER = 8
_MOST_FAILURES_IN_A_ROW = 3
_CHARACTERS_A_DEADLINE = 1_000_000
_LONGEST_PARSED_HERE = 20_000

_parsing = threading.Lock()


class Task(NamedTuple):
    """SQL to analyse. `analyse_in_order` fills in `schemas` and `routines`."""

    text: str
    dialect: str
    defaults: tuple[str, ...] = ()
    """For names that leave out their database or schema, as `Naming.defaults` gives them."""
    fills_result: bool = False
    """Whether a bare SELECT counts as writing the table `RESULT`."""
    schemas: frozenset[tuple[Table, tuple[str, ...]]] = frozenset()
    keeps_logic: bool = False
    routines: frozenset[tuple[Table, RoutineCode]] = frozenset()
    target: Table | None = None
    """The table that it fills, if it is only a SELECT."""

    def knowing(self, routines: Mapping[Table, RoutineCode]) -> "Task":
        """SQL of no stated dialect that calls a routine is in the routine's."""
        dialect = min((each.dialect for each in routines.values()), default="") if self.dialect == "ansi" else ""
        return self._replace(routines=frozenset(routines.items()), dialect=dialect or self.dialect)


class Outcome(NamedTuple):
    analysis: Analysis
    asked: frozenset[Table]
    """The tables whose columns the analyser wanted, whether or not it got them."""
    version: int
    called: frozenset[Table] = frozenset()
    """The procedures and functions whose bodies it wanted."""


def dialect_for(settings: Mapping[str, str]) -> str:
    """The dialect that the user named, or else that of the namespace."""
    from headwater.sql.dialects import dialect_named, dialect_or_generic

    if "dialect" in settings:
        return dialect_named(settings["dialect"])
    return dialect_or_generic(dialect_of(settings.get("namespace", "")))


@lru_cache(maxsize=64)
def _parsed(text: str, dialect: str) -> "Script":
    from headwater.sql.analyser import parse
    from headwater.sql.dialects import dialect_or_generic

    return parse(text, dialect_or_generic(dialect))


def _analyse(task: Task, script: "Script | None" = None) -> Outcome:
    from headwater.sql.analyser import VERSION

    schemas, asked = dict(task.schemas), set()
    bodies, called = dict(task.routines), set()

    def schema(table: Table) -> Sequence[str] | None:
        asked.add(table)
        return schemas.get(table)

    def routines(name: Table) -> list[Definition]:
        called.add(name)
        code = bodies.get(name)
        return [Definition(Table(code.routine.parts), code.text, code.dialect)] if code else []

    script = script or _parsed(task.text, task.dialect)
    analyse = partial(script.analyse, schema, defaults=task.defaults, keeps_logic=task.keeps_logic, routines=routines)
    analysis = analyse(into=RESULT if task.fills_result else None)
    if task.target and analysis.is_only_query:
        analysis = analyse(into=task.target)
    return Outcome(analysis, frozenset(asked - {RESULT}), VERSION, frozenset(called))


def analyse_each(tasks: Iterable[Task]) -> list[Outcome]:
    return list(map(_analyse, tasks))


class Analyser:
    """Analyses in a worker process, which it replaces when that dies, is stopped or runs out of time."""

    def __init__(self, *, is_background: bool = False) -> None:
        self.is_background = is_background
        self._worker: Worker | None = None
        self._is_closed = False

    def attempt(self, tasks: list[Task]) -> list[Outcome | None]:
        """None for a task on which the workers failed. That says nothing of its SQL, so it must not be kept."""
        if not (tasks and can_start_workers()):
            return [*analyse_each(tasks)]
        try:
            return [*self._in_worker(tasks)]
        except WorkerStoppedError as error:
            if self._is_closed:
                raise
            if error.is_overdue and len(tasks) == 1:
                return [None]
        outcomes: list[Outcome | None] = []
        failures = 0
        for task in tasks:  # one by one, so that a task that kills its worker costs the others nothing
            if failures == _MOST_FAILURES_IN_A_ROW:
                break
            try:
                outcomes += self._in_worker([task])
                failures = 0
            except WorkerStoppedError:
                if self._is_closed:
                    raise
                outcomes.append(None)
                failures += 1
        return outcomes + [None] * (len(tasks) - len(outcomes))

    def run(self, tasks: list[Task]) -> list[Outcome]:
        """Raises `WorkerStoppedError` unless every one is analysed."""
        outcomes = [outcome for outcome in self.attempt(tasks) if outcome]
        if len(outcomes) < len(tasks):
            raise WorkerStoppedError
        return outcomes

    def _in_worker(self, tasks: list[Task]) -> list[Outcome]:
        seconds = limits.PARSING_SECONDS * max(1, sum(len(task.text) for task in tasks) / _CHARACTERS_A_DEADLINE)
        if self._is_closed:
            raise WorkerStoppedError
        worker = self._worker = self._worker or Worker(is_background=self.is_background)
        try:
            if self._is_closed:  # by another thread, while the worker was starting
                raise WorkerStoppedError
            worker.submit(analyse_each, tasks, seconds=seconds)
            outcomes: list[Outcome] = worker.result()
        except BaseException:
            self._worker = None
            worker.close()
            raise
        return outcomes

    def close(self) -> None:
        self._is_closed = True
        if worker := self._worker:
            worker.close()


def analyse_alone(task: Task) -> Outcome:
    """Analyses one task, without asking the hub for schemas. It is safe in threads, and long SQL goes to a worker."""
    if len(task.text) <= _LONGEST_PARSED_HERE:
        with _parsing:
            return _analyse(task)
    with closing(Analyser()) as analyser:
        return analyser.run([task])[0]


class ParsedSql:
    """SQL that is parsed once, and can then be analysed against different schemas."""

    def __init__(self, task: Task) -> None:
        with _parsing:
            self._script = _parsed(task.text, task.dialect) if len(task.text) <= _LONGEST_PARSED_HERE else None
        self._task = task
        self.outline = self._analysed(task)
        """With no schemas."""

    def analyse(
        self, schemas: frozenset[tuple[Table, tuple[str, ...]]], routines: frozenset[tuple[Table, RoutineCode]]
    ) -> Outcome:
        is_plain = not (schemas or routines)
        return self.outline if is_plain else self._analysed(self._task._replace(schemas=schemas, routines=routines))

    def _analysed(self, task: Task) -> Outcome:
        if self._script is None:
            return analyse_alone(task)
        with _parsing:
            return _analyse(task, self._script)


class Analysers:
    """Uses every core once there is enough SQL to repay starting the processes."""

    def __init__(self) -> None:
        self._all: list[Analyser] = []

    def run(self, tasks: list[Task]) -> list[Outcome]:
        is_little = sum(len(task.text) for task in tasks) < _CHARACTERS_WORTH_WORKERS // (50 if self._all else 1)
        if is_little or (count := min(len(tasks), usable_cores())) < 2:
            return analyse_each(tasks)
        self._all += [Analyser() for _ in range(count - len(self._all))]
        idle: SimpleQueue[Analyser] = SimpleQueue()
        for analyser in self._all:
            idle.put(analyser)

        context = copy_context()  # which has a question's deadline

        def analyse_chunk(chunk: list[Task]) -> list[Outcome]:
            analyser = idle.get()
            try:
                return context.copy().run(analyser.run, chunk)
            finally:
                idle.put(analyser)

        step = max(1, len(tasks) // (len(self._all) * _CHUNKS_PER_WORKER))
        with ThreadPoolExecutor(len(self._all)) as threads:
            done = threads.map(analyse_chunk, [tasks[start : start + step] for start in range(0, len(tasks), step)])
            return [outcome for chunk in done for outcome in chunk]

    def close(self) -> None:
        while self._all:
            self._all.pop().close()
