"""An executed statement, whichever system ran it, and what the core needs to know of each system."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec import Struct

from headwater.sources import SourceFile, times

DISCONNECT = "DISCONNECT"
"""The text that stands for the end of a session."""
FIRST_TRANSACTION = "first"
"""Stands for the transaction that a log without their ids may begin in."""


class ReportedEdge(NamedTuple):
    """A warehouse's own lineage. A read has no target, and a write of constants has no source."""

    source: str | None
    source_column: str | None
    target: str | None
    column: str | None = None


class Execution(Struct, array_like=True, gc=False):
    where: str
    id: str
    ended: int | None
    """In microseconds. None in a row that only adds to another with its id."""
    text: str | None = None
    session: str = ""
    user: str | None = None
    database: str | None = None
    schema: str | None = None
    started: int | None = None
    order: int = 0
    """Among statements that end at the same time."""
    error: str | None = None
    rows: int | None = None
    label: str | None = None
    """A query tag, which may name the job."""
    job: str | None = None
    """The warehouse's own job or report that ran it."""
    transaction: str | None = None
    is_committed: bool = False
    is_undone: bool = False
    """The system says one of these, whether or not the COMMIT or the ROLLBACK is in the history."""
    is_cut: bool = False
    reported: tuple[ReportedEdge, ...] = ()
    scopes: tuple[str, ...] = ()
    """In a system with no sessions, the ids of the temporary tables that it used."""
    temporaries: tuple[str, ...] = ()
    """And the names that may be theirs."""
    calls: tuple[int, int] | None = None
    """For a counter of statements, which has no times: the count before and after."""
    logs_calls: bool = True
    """Whether the statements inside a procedure are in the history too."""
    part: str = ""
    """What the row is, for its adapter's `combine`. With no time, the warning to give if it stays alone."""
    transactions_ended: int | None = None
    """For statements that were sent at once and failed, how many transactions ended before the error."""


@dataclass(frozen=True)
class Warehouse:
    dialect: str
    example: str
    """Of a namespace."""
    has_schemas: bool = True
    temporaries_have_schemas: bool = False
    ddl_commits: bool = False
    error_aborts: bool = False
    """Whether an error undoes the whole transaction."""
    longest_idle: int = times.DAY
    """After which a session is taken to have ended."""
    system_tables: str = "information_schema"
    """A pattern for a part of their names."""
    sort_key: Callable[[Execution], Any] | None = None
    """Brings together the rows that `combine` needs."""
    combine: Callable[[Iterable[Execution]], Iterator[Execution]] = iter
    needs_combining: Callable[[SourceFile], bool] | None = None
    """If only some files do. `combine` is skipped when none of those is read, and for a pull."""
    with_earlier: Callable[[Iterable[Execution], dict[str, list[Execution]]], Iterator[Execution]] | None = None
    """For views that are ingested apart: adds the rows that an earlier ingest kept, and keeps some for a later one."""


def merged(rows: Iterable[Execution]) -> Execution:
    """The rows of one statement as one. The first to give a field wins."""
    first, *others = rows
    for other in others:
        first.reported = tuple(dict.fromkeys(first.reported + other.reported))
        for name in Execution.__struct_fields__:
            if getattr(first, name) in (None, ""):
                setattr(first, name, getattr(other, name))
    return first
