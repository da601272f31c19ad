"""What the query history says of who reads what."""

from datetime import datetime

from msgspec import Struct


class Readership(Struct):
    """One user's reads. `via` is the dbt model, the task or the report that made them."""

    user: str | None
    via: str | None
    reads: int
    last_read_at: datetime


class Usage(Struct):
    """The statements that read a table or a column between two times, of which the history covers `days` days.

    For a column, `possible_reads` read its table in a way that doesn't show their columns.
    """

    reads: int
    readers: list[Readership]
    last_read_at: datetime | None
    since: datetime
    until: datetime
    days: int
    possible_reads: int = 0


class Coverage(Struct):
    """How much history there is of a server or a database. `days` are those that have a statement."""

    scope: str
    since: datetime
    until: datetime
    days: int
    statements: int


class Unread(Struct):
    """A table, or one of its columns. `last_read_at` is of a table's read before the days that were asked about."""

    fqn: str
    column: str | None = None
    last_read_at: datetime | None = None
    reason: str | None = None


class UnusedReport(Struct):
    """Nothing read the `tables` and `columns`. Nothing was seen to read the `uncertain` ones, each with its `reason`.

    `without_history` counts the tables of each server or database that has no history for those days.
    """

    days: int
    tables: list[Unread] = []
    columns: list[Unread] = []
    uncertain: list[Unread] = []
    history: list[Coverage] = []
    without_history: dict[str, int] = {}
    notes: list[str] = []
