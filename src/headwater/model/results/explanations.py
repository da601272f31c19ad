"""The result of `explain`, and what the hub knows towards it."""

from enum import Enum
from typing import Any

from msgspec import Struct


class Mode(Enum):
    UNKNOWN = "unknown"
    REPLACES = "replaces"
    APPENDS = "appends"
    MERGES = "merges"
    """It rewrites a part of the table, so running it again does no harm: a MERGE, an upsert, or a partition."""


class ExplainedStep(Struct):
    """One table on the way from the sources to the number."""

    fqn: str
    job: str | None
    expression: str | None
    """How its columns that feed the number are computed. Null for a source."""
    query: str | None
    """A SELECT of its rows that are behind the number. Null for a chart, or anything else in a BI tool."""
    rows: int | None = None
    agrees: bool | None = None
    """Whether those rows are what its SQL gives from its inputs. If that isn't known, `reason` says why."""
    reason: str | None = None
    difference: str | None = None
    """If it disagrees, a SELECT of the rows that are only stored, or only expected."""
    columns: list[str] = []
    inputs: list[str] = []
    filters: list[str] = []
    joins: list[str] = []
    group_by: list[str] = []
    exact: bool = True
    """False if the query may give more rows than are behind the number. `caveats` then says why."""
    caveats: list[str] = []
    obstacle: str | None = None
    """Why it can't be worked out again from its inputs, whatever the database."""
    name: str | None = None
    """Its title, if it is in a BI tool."""
    may_feed: bool = False
    """A step on the way has no column lineage, so columns besides `columns` may feed the number."""


class Explanation(Struct):
    """The asset's own step comes first, and each step comes before its inputs."""

    root: str
    column: str
    where: str | None
    value: Any
    """Read from the database, if one was given. A list if several rows match."""
    steps: list[ExplainedStep]
    truncated: bool = False
    """There are more tables upstream than are followed."""

    @property
    def disagreeing(self) -> list[ExplainedStep]:
        return [step for step in self.steps if step.agrees is False]


class JobSql(Struct):
    """A job that writes a table now, with its SQL if the hub has any."""

    job: str | None
    sql: str | None
    dialect: str
    sources: list[str]
    mode: Mode = Mode.UNKNOWN
    """As its events say, which matters if the SQL is a bare SELECT."""
    is_run: bool = False


class ColumnSource(Struct):
    """`column` is null where the source only chooses the rows."""

    column: str | None
    source: str
    source_column: str | None
    expression: str | None
    is_copy: bool


class Recipe(Struct):
    """How a table is made. `columns` has each one's type, and the latest of `writers` comes first."""

    fqn: str
    names: list[str]
    is_report: bool
    columns: dict[str, str | None]
    has_schema: bool
    writers: list[JobSql]
    lineage: list[ColumnSource]
    title: str | None = None


class Recipes(Struct):
    """Of an asset, and then of those upstream, the nearest first."""

    tables: list[Recipe]
    column: str | None
    truncated: bool
