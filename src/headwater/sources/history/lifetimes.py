"""Looks ahead for renames and swaps, so that a table which is built only to take another's place is never shown."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from headwater.sources import times
from headwater.sources.analysis import StatementKind
from headwater.sources.history.sql.names import TableNames, is_scratch
from headwater.sources.history.sql.resolver import CREATING
from headwater.sources.history.sql.shapes import Shapes, SqlShape
from headwater.sources.history.transactions import RanStatement
from headwater.sources.names import Dataset

_LOOKAHEAD = 100_000
_AT_ONCE = 1_000
_LONGEST_BUILD = times.DAY
_SOON = 60 * times.MINUTE


@dataclass(slots=True)
class Lifetime:
    """Of one table, from when it was created or emptied."""

    table: Dataset
    began: int
    is_created: bool = False
    is_emptied: bool = False
    is_dropped: bool = False
    is_scratch: bool = False
    is_backup: bool = False
    is_decided: bool = False
    """One of its steps has been passed on, so it is too late to hide it."""


class Lifetimes:
    def __init__(self, names: TableNames, shapes: Shapes) -> None:
        self._names, self._shapes = names, shapes
        self._ahead: deque[tuple[RanStatement, tuple[Lifetime, ...]]] = deque()
        self._current: dict[Dataset, Lifetime] = {}
        self._moved: dict[Dataset, tuple[Lifetime | None, Lifetime]] = {}
        """For a table that was renamed, its lifetimes under the old name and the new."""

    def add(self, step: RanStatement) -> None:
        shape = self._shapes.of(step.text, step.execution.is_cut)
        self._ahead.append((step, tuple(self._touched(shape, step)) if shape.writes else ()))

    @property
    def is_full(self) -> bool:
        return len(self._ahead) > _LOOKAHEAD + _AT_ONCE

    def passed(self, *, every: bool = False) -> Iterator[tuple[RanStatement, list[Dataset]]]:
        """The steps that are far enough behind, each with those of its tables that are scratch."""
        while len(self._ahead) > (0 if every else _LOOKAHEAD):
            step, lifetimes = self._ahead.popleft()
            for lifetime in lifetimes:
                lifetime.is_decided = True
            yield step, [each.table for each in lifetimes if each.is_scratch] if lifetimes else []

    def _touched(self, shape: SqlShape, step: RanStatement) -> Iterator[Lifetime]:
        for write in shape.writes:
            table, old = (
                each and self._names.dataset(each, step.database, step.schema)
                for each in (write.target, write.renamed_from)
            )
            if not table:
                continue
            if step.outcome != "committed":
                yield from filter(None, [self._current.get(table)])
            elif old:
                yield from (self._swap if shape.is_swap else self._rename)(old, table, step.time)
            elif shape.is_temporary:
                if dropped := self._just_dropped(table, step.time):
                    dropped.is_scratch = True
            else:
                yield self._write(table, write.kind, step.time)

    def _just_dropped(self, table: Dataset, time: int) -> Lifetime | None:
        """A DROP IF EXISTS that only makes way belongs to the table that comes next."""
        lifetime = self._current.get(table)
        return (
            lifetime
            if lifetime and lifetime.is_dropped and time - lifetime.began < _SOON and not lifetime.is_decided
            else None
        )

    def _begin(self, table: Dataset, time: int, *, is_created: bool) -> Lifetime:
        lifetime = self._current[table] = self._just_dropped(table, time) or Lifetime(table, time)
        lifetime.began, lifetime.is_created, lifetime.is_dropped = time, is_created, False
        return lifetime

    def _write(self, table: Dataset, kind: StatementKind, time: int) -> Lifetime:
        lifetime = self._current.get(table)
        if kind is StatementKind.DROP:
            self._current[table] = Lifetime(table, time, is_dropped=True)
            return self._current[table]
        if lifetime is None or kind in CREATING or time - lifetime.began > _LONGEST_BUILD:
            return self._begin(table, time, is_created=kind in CREATING)
        if kind in (StatementKind.TRUNCATE, StatementKind.OVERWRITE) and not lifetime.is_created:
            lifetime = self._begin(table, time, is_created=False)
        lifetime.is_emptied |= kind in (StatementKind.TRUNCATE, StatementKind.OVERWRITE)
        return lifetime

    def _open(self, table: Dataset, time: int) -> Lifetime | None:
        lifetime = self._current.get(table)
        return (
            lifetime
            if lifetime and not (lifetime.is_decided or lifetime.is_dropped) and time - lifetime.began < _LONGEST_BUILD
            else None
        )

    def _rename(self, old: Dataset, new: Dataset, time: int) -> Iterator[Lifetime]:
        before = self._open(old, time)
        self._current.pop(old, None)
        if before and before.is_created and not is_scratch(new):
            before.is_scratch = True
        after = self._begin(new, time, is_created=bool(before and before.is_created))
        replaced, backup = self._moved.pop(new, (None, None))
        if backup and time - backup.began < _SOON:
            if before and before.is_backup:  # the last step of a swap through a third name
                after.is_scratch = True
            else:  # so the table that had this name was only moved aside
                backup.is_scratch = backup.is_backup = True
                if replaced:
                    replaced.is_scratch = False
        self._moved[old] = before, after
        yield from filter(None, [before, after])

    def _swap(self, first: Dataset, second: Dataset, time: int) -> Iterator[Lifetime]:
        """The one that was built last is the one that is swapped into place."""
        built = [each for table in (first, second) if (each := self._open(table, time))]
        if built and not (is_scratch(first) or is_scratch(second)):
            newest = max(built, key=lambda each: (each.is_created or each.is_emptied, each.began))
            newest.is_scratch = True
            yield newest
        self._current.pop(first, None)
        self._current.pop(second, None)
