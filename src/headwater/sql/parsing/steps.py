"""A parsed script: its statements, inside the blocks that decide which of them run."""

from dataclasses import dataclass, field
from typing import NamedTuple

from sqlglot import exp

from headwater.sql.results import AnalysisProblem

NEW_ROW = "new."
"""Begins the name of a variable that is a column of the row that a trigger is about to write."""


@dataclass
class Plain:
    """A statement that sqlglot's tree describes."""

    line: int
    tree: exp.Expr


@dataclass
class Assign:
    """Sets variables, a cursor or a loop's record. A name that is written with a sigil starts with @."""

    line: int
    names: list[str]
    value: exp.Expr | None = None
    is_row: bool = False
    paths: list[list[str]] = field(default_factory=list)
    """For each name, the way to the part that is set: a field's name, or "" for an element."""


@dataclass
class Shape:
    """Gives the fields of a record type, or of a variable. A collection has those of its elements."""

    line: int
    name: str
    fields: list[str] | exp.Table
    """Or the type, cursor or table whose fields it has."""


@dataclass
class CursorQuery:
    line: int
    name: str
    parameters: list[str]
    query: exp.Expr


@dataclass
class OpenCursor:
    line: int
    name: str
    arguments: list[exp.Expr]


@dataclass
class Dynamic:
    """Runs the SQL that an expression gives."""

    line: int
    text: exp.Expr
    arguments: list[exp.Expr] = field(default_factory=list)
    server: str | None = None
    """The linked server that runs it."""


@dataclass
class Capture:
    """Puts the rows that some steps select into variables, or into a table."""

    line: int
    body: list["Step"]
    into: "Assign | exp.Expr"


@dataclass
class Plan:
    """A statement that is explained, and not run."""

    line: int
    body: list["Step"]


@dataclass
class OutputInto:
    """A write whose changed rows go on to a second table."""

    line: int
    write: exp.Expr
    values: list[exp.Expr]
    target: exp.Expr


@dataclass
class Listing:
    """SHOW or its like, whose result a later query can read."""

    line: int


@dataclass
class Mirror:
    """A stream, a synonym or the like, which shows the rows of a table."""

    line: int
    table: exp.Table
    source: exp.Table
    added: tuple[str, ...] = ()
    """The columns that it has of its own."""
    may_be_other: bool = False
    """The source may be a routine or a sequence."""


@dataclass
class ApplyChanges:
    """Merges the query's rows into the table, by name."""

    line: int
    table: exp.Table
    query: exp.Expr


@dataclass
class PipelineView:
    """A temporary view, which the other files of its pipeline can read too."""

    line: int
    tree: exp.Create


@dataclass
class SemanticView:
    line: int
    table: exp.Table
    sources: dict[str, exp.Table]
    """By their aliases, in lower case."""
    columns: list[tuple[str, str, exp.Expr]]
    """Each fact, dimension and metric: its table's alias, its name and its value."""


@dataclass
class Use:
    """None leaves that part as it is."""

    line: int
    database: exp.Identifier | None
    schema: exp.Identifier | None
    later_schemas: tuple[str, ...] = ()
    """The rest of a search path."""


@dataclass
class Load:
    line: int
    table: exp.Table
    columns: list[str]
    files: list[str]
    query: exp.Expr | None = None


@dataclass
class Unload:
    line: int
    query: exp.Expr
    file: str | None
    """None for standard output."""


@dataclass
class Attach:
    line: int
    partition: exp.Table
    parent: exp.Table


@dataclass
class Attached:
    """Columns that an index, a constraint or the like names."""

    line: int
    table: exp.Table
    columns: list[str]


@dataclass
class Rename:
    line: int
    old: exp.Table
    new: exp.Table


@dataclass
class Unreadable:
    """A temporary table whose definition can't be parsed. It must not be taken for a permanent one later."""

    line: int
    table: exp.Table


@dataclass
class Branches:
    """One of the branches runs. Where none need run, one is empty."""

    line: int
    conditions: list[exp.Expr] = field(default_factory=list)
    branches: list[list["Step"]] = field(default_factory=list)


@dataclass
class Loop:
    line: int
    conditions: list[exp.Expr]
    body: list["Step"]


class Parameter(NamedTuple):
    name: str
    is_output: bool
    is_required: bool
    is_table: bool = False


@dataclass(eq=False)
class Routine:
    """The definition of a procedure or a function."""

    line: int
    name: exp.Table
    body: list["Step"]
    parameters: list[Parameter] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    """The names of its result's columns, if it gives them."""
    result_table: str | None = None
    """The table variable that it fills and returns."""
    search_path: list[str] = field(default_factory=list)
    is_function: bool = False
    is_for_trigger: bool = False
    """Such a function means nothing without the trigger's table."""
    result_type: exp.Table | None = None
    is_local: bool = False
    """It is declared inside a package or a block."""
    variables: list[str] = field(default_factory=list)
    """Its own, which hide those of the block around it."""
    mentions: frozenset[str] = frozenset()
    """For a local one, the words in it that may be variables of the block around it."""


@dataclass(eq=False)
class Package:
    """The specification or the body of an Oracle package."""

    line: int
    name: exp.Table
    declarations: list["Step"]
    routines: list[Routine]
    initialisation: list["Step"]
    is_body: bool


@dataclass
class Trigger:
    line: int
    table: exp.Table
    body: list["Step"]
    conditions: list[exp.Expr] = field(default_factory=list)
    """What decides whether it fires."""
    row_sets: list[str] = field(default_factory=list)
    """The names under which its body reads the changed rows as a table."""


@dataclass
class RoutineCall:
    line: int
    name: exp.Table
    arguments: list[exp.Expr]


@dataclass
class Return:
    line: int
    value: exp.Expr | None


Block = Branches | Loop | Routine | Trigger | Package | Capture | Plan
Step = (
    Plain
    | Assign
    | Shape
    | CursorQuery
    | OpenCursor
    | Dynamic
    | OutputInto
    | Listing
    | Mirror
    | ApplyChanges
    | PipelineView
    | SemanticView
    | Use
    | Load
    | Unload
    | Rename
    | Attach
    | Attached
    | Unreadable
    | RoutineCall
    | Return
    | Block
    | AnalysisProblem
)
