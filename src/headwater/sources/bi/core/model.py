"""The model of a BI tool, which each tool's reader fills in."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from msgspec import Struct

from headwater.sources.bi.core.lineage import BiRelation, Lineage

NodeKind = Literal["dataset", "field", "chart", "dashboard"]


class Ref(NamedTuple):
    """A use of a field, or with no `name`, of a table's rows.

    In a join, or a query of a model, `table` is one of the model's aliases, and "" is whichever has the field.
    Anywhere else it is the FQN of a dataset.
    """

    table: str
    name: str | None = None


@dataclass
class Field:
    refs: Iterable[Ref] = ()
    lineage: Lineage = field(default_factory=Lineage)
    """What it takes from the warehouse without going through another field, and what could not be followed."""
    formula: str | None = None
    how: str = "IDENTITY"


@dataclass
class BiQuery:
    """What a chart asks of a model. Without one, it asks the datasets themselves."""

    model: str | None = None
    fields: dict[str, Field] = field(default_factory=dict)
    filters: list[Field] = field(default_factory=list)
    """Its sorts too. Each one's `how` says which it is."""
    related: list[Ref] = field(default_factory=list)
    """Fields of which it uses only the joins between their tables."""


def shown(*refs: Ref) -> Field:
    return Field(refs)


def filtered_by(refs: Iterable[Ref], how: str = "FILTER") -> Field:
    return Field(list(refs), how=how)


class Join(Struct, frozen=True):
    """`refs` are used by a query that gets from `left` to `right`. If those are one, by any query that uses it."""

    left: str
    right: str
    refs: list[Ref]


class SemanticModel(Struct):
    """An explore, a data source or a semantic model: datasets that are joined as far as a query needs them."""

    tables: dict[str, str] = {}
    """The datasets' FQNs, by alias."""
    joins: list[Join] = []
    root: str | None = None
    """The alias that is in every query."""


@dataclass
class BiNode:
    """An asset of a BI tool."""

    fqn: str
    kind: NodeKind
    title: str
    scope: str = ""
    """The project, workbook or server whose next whole read ends it, if it is gone by then."""
    where: str = ""
    """The file or the server that it was read from."""
    relation: BiRelation = field(default_factory=BiRelation)
    fields: dict[str, Field] = field(default_factory=dict)
    """Of a dataset: those that others can refer to."""
    queries: list[BiQuery] = field(default_factory=list)
    parts: list[str] = field(default_factory=list)
    """The FQNs of a dashboard's charts, or of a model's datasets."""
    passes_all: bool = False
    """Whether it has all the columns of its relation, and not just its fields."""
    owners: Iterable[str | None] = ()
    url: str | None = None
    updated: str | None = None
    description: str | None = None
