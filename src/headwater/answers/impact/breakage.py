"""Finds the jobs that fail when columns are removed, added or retyped. `SELECT *` passes a change downstream."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from headwater.answers.impact.readers import Readers, TableRead, is_among
from headwater.model.lineage.uses import PositionalMatch
from headwater.model.results.findings import Weakness

_WIDENING = {"added": 1, "removed": -1}
_KEEPING = ("added", "moved")
BY_POSITION = "takes every column by position"


class ColumnEdit(NamedTuple):
    asset: str
    column: str | None
    """None for the whole table."""
    kind: str = "removed"
    """As in a `ColumnChange`, or "moved" for another place among the columns."""
    is_in_place: bool = False
    """It is made by an ALTER, which takes the column's indexes and constraints along."""


class Failure(NamedTuple):
    reading: TableRead
    how: str


@dataclass
class Breakage:
    """The effects of one change."""

    paths: dict[str, list[str]]
    """The tables that have the change, by a star or at first hand, each with the way there."""
    passing: list[TableRead] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    doubts: list[tuple[TableRead, Weakness]] = field(default_factory=list)
    shifted: list[TableRead] = field(default_factory=list)
    """Those that match columns by position and still run, since every list lost one or only the order changed."""


def breakages(
    readers: Readers, changes: Sequence[ColumnEdit], rewritten: frozenset[str] = frozenset()
) -> list[Breakage]:
    """The changes are judged together. Jobs in `rewritten` were analysed with the changed tables as they will be."""
    halted: set[tuple[str | None, str | None]] = set()
    while True:
        found = _breakages(readers, changes, rewritten, halted)
        # A job that fails leaves its table as it was, and so passes nothing on, unless it fails on the new table.
        failed = (each.reading for breakage in found for each in breakage.failures)
        failing = {(each.job, each.target) for each in failed if each.source != each.target}
        passing = ((each.job, each.target) for breakage in found for each in breakage.passing)
        if not (first := next((each for each in passing if each in failing), None)):
            return found
        halted.add(first)


def _breakages(
    readers: Readers,
    changes: Sequence[ColumnEdit],
    rewritten: frozenset[str],
    halted: set[tuple[str | None, str | None]],
) -> list[Breakage]:
    found = [Breakage({change.asset: [change.asset]}) for change in changes]
    lost = {(each.asset, each.column.lower()) for each in changes if each.column and each.kind not in _KEEPING}
    first_hand = {change.asset for change in changes}
    pending = deque((number, change.asset) for number, change in enumerate(changes))
    while pending:
        readers.load(asset for _, asset in pending)
        for number, asset in [pending.popleft() for _ in range(len(pending))]:
            change, breakage = changes[number], found[number]
            for reading in readers.of(asset):
                is_counted = reading.job in rewritten and asset in first_hand
                target = reading.target if _judge(reading, change, breakage, lost) else None
                if target and target not in breakage.paths and not is_counted and (reading.job, target) not in halted:
                    breakage.passing.append(reading)
                    breakage.paths[target] = [*breakage.paths[asset], target]
                    lost.update(
                        [(target, change.column.lower())] if change.column and change.kind not in _KEEPING else []
                    )
                    pending.append((number, target))
    widening: Counter[str] = Counter()
    for change, breakage in zip(changes, found, strict=True):
        widening.update(dict.fromkeys(breakage.paths, _WIDENING.get(change.kind, 0) if change.column else 0))
    for change, breakage in zip(changes, found, strict=True):
        if change.kind == "moved":
            breakage.shifted += [each for each, match in _matches(readers, breakage) if _has_other_sides(match)]
        elif change.column and change.kind in _WIDENING:
            for reading, match in _matches(readers, breakage):
                counted = first_hand if reading.job in rewritten else None
                if _is_uneven(match, widening, counted):
                    breakage.failures.append(Failure(reading, BY_POSITION))
                elif change.kind == "removed" and _has_other_sides(match):
                    breakage.shifted.append(reading)
    return found


def _judge(reading: TableRead, change: ColumnEdit, found: Breakage, lost: set[tuple[str, str]]) -> bool:
    """Notes a failure or a doubt, or says that the change passes on to the target."""
    column = change.column
    if column is None:
        found.failures.append(Failure(reading, reading.how(None)))
        return False
    if change.kind == "added" and reading.lists("clashes", column):
        found.failures.append(Failure(reading, "has a column of that name from elsewhere"))
        return False
    if change.kind in _KEEPING:
        return bool(reading.use and reading.use.passes) or reading.passes(column)
    if reading.is_only_attached(column) and (
        change.kind == "retyped" or (change.is_in_place and reading.source == change.asset)
    ):
        return False
    if _reads_other_fields(reading, column):
        return False
    needs_one = reading.lists("needs_one", column) and _all_lose(reading, "needs_one", column, lost)
    is_converted = change.kind == "retyped" and reading.edges_from(column) and not reading.passes(column)
    if reading.needs(column) or needs_one or is_converted:
        found.failures.append(Failure(reading, reading.how(column)))
    elif reading.passes(column):
        return change.kind == "retyped" or _all_lose(reading, "passes", column, lost)
    elif doubt := reading.doubt(column):
        found.doubts.append((reading, doubt))
    return False


def _reads_other_fields(reading: TableRead, column: str) -> bool:
    """Lineage is by whole columns. This tells a job that neither names the field nor copies its struct."""
    top, *path = column.lower().split(".")
    code, edges = reading.code, reading.edges_from(column)
    if not (path and edges and code and code.has_sql) or code.is_opaque or path[-1] in code.uses.fields:
        return False
    return all((each.source_column or "").lower() == top and each.subtype != "IDENTITY" for each in edges)


def _all_lose(reading: TableRead, listed: str, column: str, lost: set[tuple[str, str]]) -> bool:
    uses = [use for use in reading.code.uses.reads if use.target == reading.target] if reading.code else []
    return all((use.source, column.lower()) in lost for use in uses if is_among(column, getattr(use, listed)))


def _matches(readers: Readers, breakage: Breakage) -> Iterator[tuple[TableRead, PositionalMatch[str]]]:
    failed = {(each.reading.job, each.reading.target) for each in breakage.failures}
    for reading in (reading for asset in breakage.paths for reading in readers.of(asset)):
        for match in reading.code.uses.matches if reading.code and (reading.job, reading.target) not in failed else ():
            if match.target == reading.target and any(reading.source in side for side in match.sides):
                yield reading, match


def _has_other_sides(match: PositionalMatch[str]) -> bool:
    return len({tuple(side) for side in match.sides}) > 1


def _is_uneven(match: PositionalMatch[str], widening: Counter[str], counted: set[str] | None) -> bool:
    """A stored job ran, so its lists were even. A rewritten one's widths have the `counted` tables' changes."""
    is_measured = counted is not None and bool(match.widths)
    widths = [
        (match.widths[number] if is_measured else 0)
        + sum(widening[table] for table in side if not (is_measured and table in (counted or ())))
        for number, side in enumerate(match.sides)
    ]
    if match.may_grow and not is_measured and any(widening[table] < 0 for table in match.sides[0]):
        return widths[0] != widths[-1]  # it would still run, with its values in the wrong columns
    return widths[0] > widths[-1] if match.may_grow else len(set(widths)) > 1
