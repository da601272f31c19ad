"""What Dataform's and SQLMesh's projects have in common."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from headwater.sources import Gap, Rejected
from headwater.sources.analysis import AnalysisProblem, ProblemKind, Table

ModelKind = Literal["TABLE", "VIEW", "INCREMENTAL", "SEED", "OPERATION", "TEST", "SOURCE"]


@dataclass
class ModelColumn:
    type: str | None = None
    description: str | None = None
    tags: list[str] = field(default_factory=list)


@dataclass
class Model:
    """Something that a project builds, runs, tests or declares."""

    name: str
    path: str
    """Of its file, within the project."""
    kind: ModelKind
    table: Table | None = None
    sql: str = ""
    """All that it runs, as one script."""
    dialect: str | None = None
    refs: list[Table] = field(default_factory=list)
    """The tables that it is known to read, for when its SQL can't say."""
    description: str | None = None
    owner: str | None = None
    tags: list[str] = field(default_factory=list)
    columns: dict[str, ModelColumn] = field(default_factory=dict)
    lists_every_column: bool = False
    problems: list[AnalysisProblem] = field(default_factory=list)


@dataclass
class ModelProject:
    root: Path
    """The folder that the models' paths start from."""
    dialect: str
    namespace: str | None = None
    database: str | None = None
    models: list[Model] = field(default_factory=list)
    is_whole: bool = True
    """Whether these are all its models. Loose files, and one page of a list, are not."""
    unread: set[str] = field(default_factory=set)
    """The paths of files that gave no model, though they may hold some."""
    items: list[Gap | Rejected] = field(default_factory=list)
    """What there is to say of those files."""


def not_compiled(message: str, *, anywhere: bool = False) -> AnalysisProblem:
    return AnalysisProblem(1, ProblemKind.UNSUPPORTED, message, anywhere=anywhere)


def script(*statements: str) -> str:
    """Each semicolon has a line of its own, since a statement may end in a comment."""
    return "\n;\n".join(filter(None, (each.strip().removesuffix(";") for each in statements)))


def creation(kind: ModelKind, name: str, query: str) -> str:
    opening = {"VIEW": "OR REPLACE VIEW", "INCREMENTAL": "TABLE IF NOT EXISTS"}.get(kind, "OR REPLACE TABLE")
    return f"CREATE {opening} {name} AS\n{query.strip()}"


def insertion(name: str, query: str) -> str:
    return f"INSERT INTO {name} BY NAME\n{query.strip()}"


def failure_count(query: str) -> str:
    """A test only counts the rows that its query finds, so a star in it uses no column."""
    return f"SELECT COUNT(*) FROM (\n{query.strip().removesuffix(';')}\n) AS failures"
