"""Holds a database's writes back until they are committed, so that work that is rolled back makes no edge."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from headwater.sources.names.datasets import Dataset
from headwater.tracking.capture import recording
from headwater.tracking.flows import Columns

_CONTROL = re.compile(
    r"""(?is)'[^']*'|"[^"]*"|\$(\w*)\$.*?\$\1\$|--[^\n]*|/\*.*?\*/|\bCREATE\s+(?:\w+\s+){0,2}(?:TRIGGER|PROC\w*)\b.*"""
    r"""|(?:^|(?<=;))\s*(?P<verb>BEGIN|START|COMMIT|END|ROLLBACK|ABORT|SAVEPOINT|RELEASE)"""
    r"""(?:\s+(?:WORK|TRAN|TRANSACTION|DEFERRED|IMMEDIATE|EXCLUSIVE|TO|SAVEPOINT|AND\s+CHAIN|ISOLATION[^;]*))*"""
    r"""(?:\s+["`]?(?P<name>\w+)["`]?)?\s*(?=;|$)"""
)
_MAY_CONTROL = re.compile(r"(?i)begin|start|commit|end\s*(?:;|$|tran)|rollback|abort|savepoint|release")

Control = tuple[str, str | None]
"""A statement such as ROLLBACK, and the savepoint that it names."""


@dataclass
class TableWrite:
    dataset: Dataset
    columns: Columns | None
    """None for a table that is dropped."""
    schema: recording.Schema | None = None
    rows: int | None = None
    replaces: bool = False
    is_view: bool = False
    was_read: bool = False

    def record(self) -> None:
        if self.columns is None:
            return recording.drop(self.dataset)
        output = recording.write(self.dataset, self.columns, self.schema, self.rows, replaces=self.replaces)
        output.is_view, output.was_read = self.is_view, output.was_read or self.was_read
        return None


class Transaction:
    """`remember` notes the state of the temporary tables, and gives the function that restores it."""

    def __init__(self, remember: Callable[[], Callable[[], None]]) -> None:
        self._remember = remember
        self._levels: list[tuple[str | None, list[TableWrite], Callable[[], None]]] = []
        """The transaction and then its savepoints."""
        self.latest: TableWrite | None = None
        self.is_kept_at_exit = False
        """A warehouse's job goes on without the script."""

    def begin(self, savepoint: str | None = None) -> None:
        if savepoint or not self._levels:
            self._levels.append((savepoint, [], self._remember()))
            unfinished.add(self)

    def add(self, write: TableWrite) -> None:
        self.latest = write
        if not self._levels:
            return write.record()
        return None if self.add_rows(write, write.rows) else self._levels[-1][1].append(write)

    def add_rows(self, write: TableWrite, rows: int | None) -> bool:
        """Counts them with a recent write of the same, if there is one. So a loop takes no more room as it goes on."""
        for same in self._levels[-1][1][-4:] if self._levels and not write.replaces else ():
            if same.columns is write.columns and same.dataset == write.dataset:
                same.rows = None if rows is None else (same.rows or 0) + rows
                return True
        return False

    def note_read(self, dataset: Dataset) -> None:
        for _, writes, _ in self._levels:
            for write in writes:
                write.was_read |= write.dataset == dataset

    def end(self, *, is_kept: bool, savepoint: str | None = None) -> None:
        names = [name for name, _, _ in self._levels]
        if not names or (savepoint and savepoint not in names):
            return
        first = len(names) - 1 - names[::-1].index(savepoint) if savepoint else 0
        ended, self._levels = self._levels[first:], self._levels[:first]
        if not self._levels:
            unfinished.discard(self)
        if not is_kept:
            ended[0][2]()
            return
        for _, writes, _ in ended:
            for write in writes:
                self.add(write)

    def obey(self, verb: str, savepoint: str | None) -> None:
        if verb in ("BEGIN", "START", "SAVEPOINT"):
            return self.begin(savepoint if verb == "SAVEPOINT" else None)
        is_kept = verb not in ("ROLLBACK", "ABORT")
        self.end(is_kept=is_kept, savepoint=None if verb in ("COMMIT", "END") else savepoint)
        return self.begin(savepoint) if savepoint and not is_kept else None


unfinished: set[Transaction] = set()


def settle(*, is_exiting: bool) -> None:
    """What is uncommitted when the process exits is lost. After a block, the code around it may still commit."""
    for transaction in list(unfinished):
        transaction.end(is_kept=transaction.is_kept_at_exit or not is_exiting)


def parts_of(sql: str) -> list[tuple[str, Control | None]]:
    """Cuts a text after each statement that begins or ends a transaction or a savepoint."""
    parts: list[tuple[str, Control | None]] = []
    start = 0
    for found in _CONTROL.finditer(sql) if _MAY_CONTROL.search(sql) else ():
        if found["verb"]:
            parts.append((sql[start : found.start()], (found["verb"].upper(), found["name"] and found["name"].lower())))
            start = found.end()
    if parts and parts[-1][1] == ("END", None) and all(control != ("BEGIN", None) for _, control in parts):
        return [(sql, None)] if sql[: start - len("END")].strip() else parts  # the end of a procedural block
    return [*parts, (sql[start:], None)]
