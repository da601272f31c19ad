"""Where a value comes from, and the same for each column of a table, a query or a step of one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from headwater.sources import shortened
from headwater.sources.names import Dataset

DIRECT = ("IDENTITY", "TRANSFORMATION", "AGGREGATION")
"""From the weakest to the strongest. Any other way in which a column is used is indirect."""
_MOST_FORMULAS = 12


class FieldOrigin(NamedTuple):
    dataset: Dataset
    column: str
    how: str = "IDENTITY"


class Unknown(NamedTuple):
    """Something that could not be followed."""

    cause: str
    is_unread: bool = False
    """A file, an answer or a setting is missing, so an earlier read may have known more."""
    candidates: frozenset[FieldOrigin] | None = None
    """The only columns that it may hide. With None, it may hide any."""
    table: str | None = None
    """The last name of a table whose server or database is not known."""


@dataclass(frozen=True, slots=True)
class Lineage:
    origins: frozenset[FieldOrigin] = frozenset()
    tables: frozenset[Dataset] = frozenset()
    """What it reads, even if it takes no column from there."""
    gaps: frozenset[Unknown] = frozenset()
    formulas: tuple[tuple[str, str], ...] = ()
    """Each with its field's name, the outermost first."""

    def __or__(self, other: "Lineage") -> "Lineage":
        return merged([self, other])

    def used(self, how: str, name: str = "", formula: str | None = None) -> "Lineage":
        """After one more step, such as a formula or a filter."""
        origins = frozenset(each._replace(how=_combined(each.how, how)) for each in self.origins)
        formulas = ((name, formula), *self.formulas[: _MOST_FORMULAS - 1]) if formula else self.formulas
        return Lineage(origins, self.tables, self.gaps, formulas)


def _combined(inner: str, outer: str) -> str:
    if inner in DIRECT and outer in DIRECT:
        return max(inner, outer, key=DIRECT.index)
    return inner if outer in DIRECT else outer


def merged(parts: Iterable[Lineage]) -> Lineage:
    every = list(parts)
    return Lineage(
        frozenset(origin for each in every for origin in each.origins),
        frozenset(table for each in every for table in each.tables),
        frozenset(gap for each in every for gap in each.gaps),
        tuple(dict.fromkeys(formula for each in every for formula in each.formulas))[:_MOST_FORMULAS],
    )


def column_of(dataset: Dataset, column: str) -> Lineage:
    return Lineage(frozenset([FieldOrigin(dataset, column)]), frozenset([dataset]))


def whole(datasets: Iterable[Dataset]) -> Lineage:
    return Lineage(tables=frozenset(datasets))


def unknown(cause: str, *, is_unread: bool = False) -> Lineage:
    return Lineage(gaps=frozenset([Unknown(cause, is_unread)]))


def outside(what: str) -> Lineage:
    """Data from a file or a service, which hides no column of a warehouse."""
    return Lineage(gaps=frozenset([Unknown(f"It reads {what}, which is not followed.", candidates=frozenset())]))


@dataclass(frozen=True)
class BiRelation:
    """A table's columns are seldom listed, so a name that is not among `columns` is looked for in the `stars`."""

    columns: Mapping[str, Lineage] = field(default_factory=dict)
    rows: Lineage = field(default_factory=Lineage)
    """Its tables, what filters and joins them, and the gaps that bear on every column."""
    stars: tuple[Dataset, ...] = ()
    """The tables whose other columns it passes on."""
    is_joined: bool = False
    """Whether such a column is in only one of the `stars`. In a union it is in all."""
    is_opaque: bool = False
    """It may have other columns, of which nothing is known. A gap in `rows` says why."""
    named: frozenset[FieldOrigin] = frozenset()
    """Columns that make nothing, but without which it would fail."""

    @cached_property
    def _by_lower(self) -> dict[str, Lineage]:
        return {name.lower(): each for name, each in self.columns.items()}

    def lists(self, name: str) -> bool:
        return name.lower() in self._by_lower

    def column(self, name: str) -> Lineage:
        if self.lists(name):
            return self.columns.get(name) or self._by_lower[name.lower()]
        found = merged(column_of(table, name) for table in self.stars)
        if self.is_joined and len(self.stars) > 1:
            cause = f"The column {shortened(name)} could be from more than one table. Give their schemas with `scan`."
            return Lineage(gaps=frozenset([Unknown(cause, candidates=found.origins)]))
        if self.stars or self.is_opaque:
            return found
        return unknown(f"Its query has no column {shortened(name)}.")

    def influenced(self, by: Lineage, how: str = "FILTER") -> "BiRelation":
        return replace(self, rows=self.rows | by.used(how))

    def with_columns(self, columns: Mapping[str, Lineage]) -> "BiRelation":
        return replace(self, columns={**self.columns, **columns})

    def only(self, columns: Mapping[str, Lineage]) -> "BiRelation":
        return BiRelation(columns, self.rows, named=self.named)


def table_relation(dataset: Dataset, columns: Iterable[str] = ()) -> BiRelation:
    return BiRelation({name: column_of(dataset, name) for name in columns}, whole([dataset]), (dataset,))


def opaque(cause: str, inputs: Iterable[BiRelation] = (), *, is_unread: bool = False) -> BiRelation:
    """What a step that can't be followed makes of its inputs."""
    return BiRelation(
        rows=merged([unknown(cause, is_unread=is_unread), *(each.rows for each in inputs)]), is_opaque=True
    )


def union(parts: Iterable[BiRelation]) -> BiRelation:
    """By the columns' names."""
    every = list(parts)
    if len(every) == 1:
        return every[0]
    names = dict.fromkeys(name for each in every for name in each.columns)
    return BiRelation(
        {name: merged(each.column(name) for each in every if each.stars or each.lists(name)) for name in names},
        merged(each.rows for each in every),
        tuple(dict.fromkeys(table for each in every for table in each.stars)),
        any(each.is_joined for each in every),
        any(each.is_opaque for each in every),
        frozenset(origin for each in every for origin in each.named),
    )


def joined(left: BiRelation, right: BiRelation) -> BiRelation:
    stars, is_opaque = tuple(dict.fromkeys(left.stars + right.stars)), left.is_opaque or right.is_opaque
    columns = {**right.columns, **left.columns}
    return BiRelation(columns, left.rows | right.rows, stars, True, is_opaque, left.named | right.named)
