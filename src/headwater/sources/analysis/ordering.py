"""Analyses many scripts in the order of their dependencies, so that a table made in one resolves stars in the next."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from typing import NamedTuple

from headwater.model.events.routines import RoutineCode
from headwater.sources.analysis.facets import Namer, defined_routines
from headwater.sources.analysis.tasks import Analysers, Outcome, Task
from headwater.sources.interface import Context
from headwater.sql.results import Analysis, StatementKind, Table

Columns = tuple[str, ...]

# Scripts that define each other's inputs might never settle. Each level of calls takes a round too.
_MOST_ANALYSES = 20
_DEFINING = (StatementKind.CREATE_TABLE, StatementKind.CREATE_VIEW, StatementKind.CLONE)


class Unit(NamedTuple):
    """A script, and the function that gives the dataset for each of its tables, or None to leave one out."""

    task: Task
    dataset: Namer


def analyse_in_order(units: list[Unit], context: Context, catalog: Mapping[str, Columns]) -> list[Analysis]:
    """A table's columns are those that a script here gives it, else the `catalog`'s, else those that the hub has."""
    with closing(Analysers()) as analysers:
        return _Ordering(units, context, catalog).analyses(analysers)


class _Ordering:
    def __init__(self, units: list[Unit], context: Context, catalog: Mapping[str, Columns]) -> None:
        self._units, self._context, self._catalog = units, context, catalog
        self._tasks = [unit.task for unit in units]
        self._analyses: dict[int, Analysis] = {}
        self._asked: list[dict[Table, str]] = [{} for _ in units]
        self._askers: dict[str, set[int]] = defaultdict(set)
        self._defined: dict[str, dict[int, Columns]] = defaultdict(dict)
        self._creators: set[tuple[str, int]] = set()
        self._in_hub: dict[str, Columns] = {}
        self._called: list[dict[Table, str]] = [{} for _ in units]
        self._callers: dict[str, set[int]] = defaultdict(set)
        self._routines: dict[str, RoutineCode | None] = {}
        self._waiting_for: dict[int, set[int]] = defaultdict(set)
        """By script, those that need not be looked at again until it is done."""

    def analyses(self, analysers: Analysers) -> list[Analysis]:
        """The first round, with no schemas, shows what each script needs and makes."""
        ready, rounds = list(range(len(self._units))), [0] * len(self._units)
        due: dict[int, Task] = {}
        while ready:
            affected = set(ready)
            for number, outcome in zip(ready, analysers.run([self._tasks[each] for each in ready]), strict=True):
                rounds[number] += 1
                affected |= self._learn(number, outcome)
            self._ask_hub(affected)
            for number in affected:
                due[number] = self._task(number)
                if due[number] == self._tasks[number] or rounds[number] >= _MOST_ANALYSES:
                    del due[number]
            freed = affected.union(*(self._waiting_for.pop(number, ()) for number in affected if number not in due))
            ready = sorted(each for each in freed if each in due and not self._waits(each, due)) or sorted(due)[:1]
            for number in ready:
                self._tasks[number] = due.pop(number)
        return [self._analyses[number] for number in range(len(self._units))]

    def _learn(self, number: int, outcome: Outcome) -> set[int]:
        """Returns the scripts that read what this one defines."""
        self._analyses[number], dataset = outcome.analysis, self._units[number].dataset
        for table in outcome.asked - self._asked[number].keys():
            if found := dataset(table):
                self._asked[number][table] = found.fqn
                self._askers[found.fqn].add(number)
        readers = set()
        for statement in outcome.analysis.statements:
            defines = statement.schema is not None or statement.kind in _DEFINING
            if defines and statement.target and (found := dataset(statement.target)):
                self._defined[found.fqn][number] = tuple(name for name, _ in statement.schema or ())
                readers.add(found.fqn)
                if statement.kind is not StatementKind.ALTER:
                    self._creators.add((found.fqn, number))
        return {reader for fqn in readers for reader in self._askers[fqn]} | self._learn_calls(number, outcome)

    def _learn_calls(self, number: int, outcome: Outcome) -> set[int]:
        """Returns the scripts that call what this one defines."""
        task, dataset = self._units[number]
        for name in outcome.called - self._called[number].keys():
            if found := dataset(name):
                self._called[number][name] = found.fqn
                self._callers[found.fqn].add(number)
        defined = defined_routines(outcome.analysis, dataset)
        self._routines |= {each.fqn: RoutineCode(each, task.text, task.dialect) for each in defined}
        return {caller for each in defined for caller in self._callers[each.fqn]}

    def _ask_hub(self, numbers: set[int]) -> None:
        unknown = {fqn for number in numbers for fqn in self._asked[number].values()} - self._in_hub.keys()
        found = self._context.schemas(unknown)
        self._in_hub |= {fqn: tuple(found.get(fqn, ())) for fqn in unknown}
        unknown = {fqn for number in numbers for fqn in self._called[number].values()} - self._routines.keys()
        self._routines |= dict.fromkeys(unknown) | self._context.routines(unknown)

    def _task(self, number: int) -> Task:
        known = ((table, self._columns(fqn, number)) for table, fqn in self._asked[number].items())
        bodies = ((name, self._routines[fqn]) for name, fqn in self._called[number].items())
        return self._units[number].task._replace(
            schemas=frozenset((table, each) for table, each in known if each),
            routines=frozenset((name, each) for name, each in bodies if each),
        )

    def _columns(self, fqn: str, asker: int) -> Columns | None:
        definers = self._defined.get(fqn, {})
        if asker in definers:
            # The hub has what this very script made of the table last time, which is not what it starts from.
            earlier = [number for number in definers if number < asker]
            altered = None if (fqn, asker) in self._creators else self._in_hub.get(fqn)
            return definers[max(earlier)] if earlier else self._catalog.get(fqn) or altered
        return (definers[max(definers)] if definers else None) or self._catalog.get(fqn) or self._in_hub.get(fqn)

    def _waits(self, number: int, due: Mapping[int, Task]) -> bool:
        definers = (each for fqn in self._asked[number].values() for each in self._defined.get(fqn, ()))
        awaited = next((each for each in definers if each != number and each in due), None)
        if awaited is not None:
            self._waiting_for[awaited].add(number)
        return awaited is not None
