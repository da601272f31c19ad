"""A parsed script: its statements, inside the blocks that decide which of them run."""

from dataclasses import dataclass, field

from sqlglot import exp

from headwater.sql.results import Problem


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


@dataclass
class Use:
    """None leaves that part as it is."""

    line: int
    database: exp.Identifier | None
    schema: exp.Identifier | None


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
class Choice:
    """One of the branches runs. Where none need run, one is empty."""

    line: int
    conditions: list[exp.Expr] = field(default_factory=list)
    branches: list[list["Step"]] = field(default_factory=list)


@dataclass
class Loop:
    line: int
    conditions: list[exp.Expr]
    body: list["Step"]


@dataclass
class Routine:
    """A procedure's body, whose variables end with it."""

    line: int
    body: list["Step"]


Step = Plain | Assign | Use | Load | Unload | Rename | Unreadable | Choice | Loop | Routine | Problem
