"""Analyses as plain data, so that other processes can do them."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from queue import SimpleQueue
from typing import TYPE_CHECKING, NamedTuple

from headwater.sql.results import Analysis, Table
from headwater.workers import Worker, usable_cores

if TYPE_CHECKING:
    from headwater.sql.analyser import Script

RESULT = Table(("__headwater_result__",))
"""Stands for the table that a bare SELECT fills."""

_CHARACTERS_WORTH_WORKERS = 400_000
_CHUNKS_PER_WORKER = 8


class Task(NamedTuple):
    text: str
    dialect: str
    defaults: tuple[str, ...] = ()
    fills_result: bool = False
    schemas: frozenset[tuple[Table, tuple[str, ...]]] = frozenset()


class Outcome(NamedTuple):
    analysis: Analysis
    asked: frozenset[Table]
    """The tables whose columns the analyser wanted, whether or not it got them."""
    version: int


@lru_cache(maxsize=64)
def _parsed(text: str, dialect: str) -> "Script":
    from headwater.sql.analyser import parse
    from headwater.sql.dialects import dialect_or_generic

    return parse(text, dialect_or_generic(dialect))


def _analyse(task: Task) -> Outcome:
    from headwater.sql.analyser import VERSION

    schemas, asked = dict(task.schemas), set()

    def schema(table: Table) -> Sequence[str] | None:
        asked.add(table)
        return schemas.get(table)

    script = _parsed(task.text, task.dialect)
    analysis = script.analyse(schema, defaults=task.defaults, into=RESULT if task.fills_result else None)
    return Outcome(analysis, frozenset(asked - {RESULT}), VERSION)


def analyse_each(tasks: Iterable[Task]) -> list[Outcome]:
    return list(map(_analyse, tasks))


class Analysers:
    """Uses every core once there is enough SQL to repay starting the processes."""

    def __init__(self) -> None:
        self._workers: list[Worker[Task, list[Outcome]]] = []

    def run(self, tasks: list[Task]) -> list[Outcome]:
        size, cores = sum(len(task.text) for task in tasks), usable_cores()
        if cores < 2 or len(tasks) < 2 or size < _CHARACTERS_WORTH_WORKERS // (50 if self._workers else 1):
            return analyse_each(tasks)
        self._workers += [Worker(analyse_each) for _ in range(min(cores, len(tasks)) - len(self._workers))]
        idle: SimpleQueue[Worker[Task, list[Outcome]]] = SimpleQueue()
        for worker in self._workers:
            idle.put(worker)

        def analyse_chunk(chunk: list[Task]) -> list[Outcome]:
            worker = idle.get()
            try:
                worker.submit(chunk)
                return worker.result()
            finally:
                idle.put(worker)

        step = max(1, len(tasks) // (len(self._workers) * _CHUNKS_PER_WORKER))
        with ThreadPoolExecutor(len(self._workers)) as threads:
            done = threads.map(analyse_chunk, [tasks[start : start + step] for start in range(0, len(tasks), step)])
            return [outcome for chunk in done for outcome in chunk]

    def close(self) -> None:
        while self._workers:
            self._workers.pop().close()
