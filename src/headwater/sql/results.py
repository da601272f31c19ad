"""What the analyser reports. Importing this doesn't load the parser, and all of it can be pickled."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct, field

from headwater.model.lineage.uses import Uses

EdgeType = Literal["DIRECT", "INDIRECT"]
Subtype = Literal[
    "IDENTITY", "TRANSFORMATION", "AGGREGATION", "JOIN", "GROUP_BY", "FILTER", "SORT", "WINDOW", "CONDITIONAL"
]
Schema = tuple[tuple[str, str | None], ...]
"""Column names in order, each with its type if the SQL gives one."""


class Table(Struct, frozen=True, cache_hash=True):
    """A table, a view or a file. Within one script, every spelling of a table is reported as the first."""

    parts: tuple[str, ...]
    """As written, without quotes. A file has one part: its path, URI or @stage."""
    quoted: tuple[bool, ...] = ()
    is_file: bool = False
    is_foreign: bool = False
    """It is on another server, whose name or connection is its first part."""

    def __str__(self) -> str:
        return ".".join(self.parts)


class ColumnEdge(Struct, frozen=True, gc=False):
    """One way in which a source column reaches the target. A pair has at most one DIRECT edge."""

    source: Table
    source_column: str
    column: str | None
    """None for an influence on the whole result."""
    type: EdgeType
    subtype: Subtype
    expression: str | None = None
    masking: bool = False


class StatementKind(StrEnum):
    SELECT = "SELECT"
    CREATE_TABLE = "CREATE_TABLE"
    CREATE_VIEW = "CREATE_VIEW"
    INSERT = "INSERT"
    OVERWRITE = "OVERWRITE"
    MERGE = "MERGE"
    UPDATE = "UPDATE"
    DELETE = "DELETE"
    TRUNCATE = "TRUNCATE"
    CLONE = "CLONE"
    RENAME = "RENAME"
    ALTER = "ALTER"
    DROP = "DROP"
    LOAD = "LOAD"
    UNLOAD = "UNLOAD"


class Statement(Struct, frozen=True):
    """What one statement does to one permanent target, with temporary tables and variables collapsed."""

    line: int
    kind: StatementKind
    target: Table | None
    """None for a bare SELECT."""
    inputs: tuple[Table, ...] = ()
    columns: tuple[ColumnEdge, ...] = ()
    schema: Schema | None = None
    """The target's columns, only if the statement defines them all."""
    renamed_from: Table | None = None
    sets: tuple[str, ...] = ()
    """The columns that an UPDATE sets."""
    logic: tuple[tuple[str | None, frozenset[str]], ...] = ()
    """If it was asked for: how each column, and with None the rows, come about. It is for comparing only."""
    partition_of: Table | None = None


class ProblemKind(StrEnum):
    PARSE = "parse"
    LIMIT = "limit"
    UNRESOLVED = "unresolved"
    UNSUPPORTED = "unsupported"


class AnalysisProblem(Struct, frozen=True):
    """A gap in the lineage. The message never quotes a string literal, which could hold a credential."""

    line: int
    kind: ProblemKind
    message: str
    table: Table | None = None
    """The table whose schema would close the gap. Where several might, each has a problem of its own."""
    anywhere: bool = False
    """What is not followed may read or write any table, as a procedure may."""


class Definition(Struct, frozen=True, cache_hash=True):
    """A script that defines a procedure or a function, so that a call of it can be followed."""

    name: Table
    text: str
    dialect: str


class Analysis(Struct, frozen=True):
    statements: tuple[Statement, ...] = ()
    problems: tuple[AnalysisProblem, ...] = ()
    routines: tuple[Table, ...] = ()
    """The procedures and functions that the script defines."""
    uses: Uses[Table] = field(default_factory=Uses)
    required: tuple[tuple[Table, str], ...] = ()
    """The columns that it declares NOT NULL with no default, in lower case."""
    inserts: tuple[tuple[Table, frozenset[str]], ...] = ()
    """For each statement that adds rows, the columns that it lists, in lower case."""

    @property
    def is_only_query(self) -> bool:
        """Whether it writes no permanent table."""
        return all(each.kind is StatementKind.SELECT for each in self.statements)
