"""A table or a query's result: its columns in order, as far as they are known, and what decides its rows."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from headwater.sql import limits
from headwater.sql.flows.graph import (
    FILTER,
    IDENTITY,
    READ,
    Flow,
    Unresolved,
    either,
    fed_by,
    stored_columns,
    struct_of,
)
from headwater.sql.gaps import past_limit
from headwater.sql.results import Table


class Column(NamedTuple):
    name: str
    """Empty if the SQL gives it none."""
    flow: Flow


class Starred(Column):
    """A stored column that only stars have passed on, so it goes when its table loses it."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Unlisted:
    """Any number of columns whose names aren't known, such as those of a table without a schema."""

    named: Callable[[str], Flow]
    """The flow of one of them, once the SQL has named it."""
    tables: tuple[Table, ...] = ()
    excluded: frozenset[str] = frozenset()
    is_fields: bool = False
    """True for the fields of an array's elements."""
    is_sourceless: bool = False
    """True if no table is behind them, so that nothing is lost by not knowing them."""
    cause: Flow | None = None
    """The gap that hides them, if it is not the want of a schema."""

    def without(self, keys: Iterable[str]) -> "Unlisted":
        return replace(self, excluded=self.excluded.union(keys))

    def gap(self, what: str = "A star can't be expanded") -> Flow:
        return Flow() if self.is_sourceless else self.cause or gap(what, self.tables)

    def whole(self) -> Flow:
        """All of them as one value. A struct's fields come from that struct, whatever they are."""
        return self.named("*") if self.is_fields else self.gap()


Item = Column | Unlisted


def gap(what: str, tables: Iterable[Table] = (), otherwise: str = "Name the columns in the SQL.", **more: Any) -> Flow:
    tables = tuple(dict.fromkeys(tables))
    names = ", ".join(map(str, tables[:5]))
    advice = f"Give the schema of {names}, or {otherwise[0].lower()}{otherwise[1:]}" if tables else otherwise
    return Flow(origin=Unresolved(f"{what}. {advice}", tables, **more))


def starred_tables(items: Iterable[Item]) -> tuple[Table, ...]:
    """The tables whose every column is among the items."""
    tables: dict[Table, None] = {}
    for item in items:
        if isinstance(item, Starred):
            tables[stored_columns(item.flow)[0].table] = None
        elif isinstance(item, Unlisted):
            tables.update(dict.fromkeys(item.tables))
    return tuple(tables)


def unlisted_tables(*relations: "Relation") -> tuple[Table, ...]:
    """Those whose schemas would tell the columns that are not known."""
    return tuple(table for relation in relations for each in relation.unlisted for table in each.tables)


def without(items: Iterable[Item], keys: Collection[str]) -> list[Item]:
    """All but the columns with these names, which are in lower case."""
    kept = (item for item in items if isinstance(item, Unlisted) or item.name.lower() not in keys)
    return [item.without(keys) if isinstance(item, Unlisted) else item for item in kept]


def named_after(columns: Sequence[Column], flow: Flow) -> Column:
    """A column with other values, which is there as long as any of these is."""
    if not all(isinstance(each, Starred) for each in columns):
        return Column(columns[0].name, flow)
    if not stored_columns(flow):
        flow.stands_for = tuple(dict.fromkeys(origin for each in columns for origin in stored_columns(each.flow)))
    return Starred(columns[0].name, flow)


class Relation:
    __slots__ = ("_index", "_starred", "items", "rows", "stored", "unlisted")

    def __init__(self, items: list[Item], rows: Flow, stored: Unlisted | None = None) -> None:
        if len(items) > limits.RESULT_COLUMNS:
            raise past_limit(f"has a result of over {limits.RESULT_COLUMNS:,} columns")
        self.items = items
        self.rows = rows
        self.stored = stored
        """Any column of a stored table, or field of an element: one that the SQL qualifies is there, listed or not."""
        self.unlisted = [item for item in items if type(item) is Unlisted]
        self._index: dict[str, Flow] | None = None
        self._starred: tuple[Table, ...] | None = None

    @property
    def columns(self) -> list[Column]:
        return [item for item in self.items if isinstance(item, Column)]

    @property
    def index(self) -> dict[str, Flow]:
        if self._index is None:
            self._index = {item.name.lower(): item.flow for item in reversed(self.items) if isinstance(item, Column)}
        return self._index

    @property
    def starred(self) -> tuple[Table, ...]:
        if self._starred is None:
            self._starred = self.stored.tables if self.stored else starred_tables(self.items)
        return self._starred

    def column(self, name: str) -> Flow:
        key = name.lower()
        if found := self.index.get(key):
            return found
        candidates = [each for each in self.unlisted if key not in each.excluded]
        if self.stored and not candidates:
            return self.stored.named(name)
        return only_one(name, candidates) if candidates else missing(name, starred_tables(self.items))

    def flows(self) -> list[Flow]:
        return [item.flow if isinstance(item, Column) else item.gap() for item in self.items]

    def as_row(self) -> Flow:
        row = struct_of(self.columns)
        row.starred = frozenset(item.name.lower() for item in self.items if isinstance(item, Starred))
        row.feeds += [(IDENTITY, each.whole()) for each in self.unlisted]
        row.by_name = self.column if self.unlisted else None
        return row

    def by_position(self, count: int) -> list[Flow]:
        """The first `count` columns' flows. Those at or between unlisted columns are gaps."""
        if not self.unlisted:
            return self.flows()[:count]
        marks = [n for n, item in enumerate(self.items) if isinstance(item, Unlisted)]
        flows = self.flows()
        before, after = flows[: marks[0]], flows[marks[-1] + 1 :]
        what = "A star's columns can't be matched by position"
        tables = unlisted_tables(self)
        unknown = gap(what, tables) if tables else fed_by(each.gap(what) for each in self.unlisted)
        return [*before, *[unknown] * (count - len(before) - len(after)), *after][:count]

    def renamed(self, names: Sequence[str]) -> "Relation":
        """With its first columns renamed, as by `AS t (a, b)`."""
        if not names:
            return self
        rest = self.items[len(names) :] if not self.unlisted else []
        return Relation([*map(Column, names, self.by_position(len(names))), *rest], self.rows)


def missing(name: str, starred: tuple[Table, ...], stale: Sequence[Table] = ()) -> Flow:
    advice = "Check the name." if stale else "Check the name and the schemas."
    return gap(f"Nothing in the query has a column {name}", stale, advice, column=name, others=starred, is_missing=True)


def only_one(name: str, candidates: Sequence[Unlisted]) -> Flow:
    if len(candidates) == 1 or all(each.is_sourceless for each in candidates):
        return candidates[0].named(name)
    tables = [table for each in candidates for table in each.tables]
    return gap(f"The column {name} could be from more than one source", tables, "Qualify it.", column=name)


def union_by_position(relations: Sequence[Relation]) -> Relation:
    first, others = relations[0], relations[1:]
    rows = fed_by(each.rows for each in relations)
    if not first.unlisted:
        aligned = [each.by_position(len(first.items)) for each in relations]
        merged = [either([flows[n] for flows in aligned if n < len(flows)]) for n in range(len(first.items))]
        return Relation([named_after([each], flow) for each, flow in zip(first.columns, merged, strict=True)], rows)
    return Relation([_aligned(first, others, n) for n in range(len(first.items))], rows)


def _aligned(first: Relation, others: Sequence[Relation], position: int) -> Item:
    """One item of a union whose first branch has an unexpanded star."""
    item = first.items[position]
    marks = [n for n, each in enumerate(first.items) if isinstance(each, Unlisted)]
    tables = unlisted_tables(first, *others)
    unknown = gap("A star's columns can't be matched by position", tables)
    if isinstance(item, Unlisted):
        twins = [each.items[position] if len(each.items) == len(first.items) else None for each in others]
        if all(isinstance(twin, Unlisted) and twin.named == item.named for twin in twins):
            return item
        return replace(item, named=lambda name: fed_by([item.named(name), unknown]), tables=tables)
    offset = position if position < marks[0] else position - len(first.items) if position > marks[-1] else None
    flows = [item.flow]
    for other in others:
        span = [] if offset is None else other.items[: offset + 1] if offset >= 0 else other.items[offset:]
        is_placed = offset is not None and span and all(isinstance(each, Column) for each in span)
        flows.append(other.flows()[offset] if is_placed and offset is not None else unknown)
    return Column(item.name, either(flows))


def union_by_name(relations: Sequence[Relation], only: Sequence[str] | None = None) -> Relation:
    names = {column.name.lower(): column.name for each in relations for column in each.columns}
    items: list[Item] = []
    for name in names.values() if only is None else only:
        having = [each for each in relations if name.lower() in each.index or each.unlisted]
        flow = either([each.column(name) for each in having or relations])
        listed = [column for each in having for column in each.columns if column.name.lower() == name.lower()]
        is_listed = listed and len(listed) == len(having) and listed[0].name == name
        items.append(named_after(listed, flow) if is_listed else Column(name, flow))
    if only is None and (open_ones := [each for each in relations if each.unlisted]):
        tables = unlisted_tables(*open_ones)
        items.append(Unlisted(lambda name: either([each.column(name) for each in open_ones]), tables))
    return Relation(items, fed_by(each.rows for each in relations))


def difference(left: Relation, right: Relation) -> Relation:
    rows = Flow([(IDENTITY, left.rows), (IDENTITY, right.rows), *((FILTER, flow) for flow in right.flows())])
    return Relation(left.items, rows)


def sourceless() -> Relation:
    """Rows that come from no table, such as the database's own statistics."""
    return Relation([Unlisted(lambda _: Flow(), is_sourceless=True)], Flow())


def relation_of(value: Flow, name: str = "") -> Relation:
    """A record or a collection as rows. `name` is for the column of a plain value."""
    items: list[Item] = [Column(*each) for each in (value.fields or {}).items()]
    if value.by_name:
        tables = (table for _, each in value.feeds if type(each.origin) is Unresolved for table in each.origin.tables)
        items.append(Unlisted(value.by_name, tuple(tables), is_sourceless=not value.has_source))
    return Relation(items or [Column(name, value)], Flow([(READ, value)]))


def opaque(what: str, rows: Sequence[Flow] = (), *, anywhere: bool = False) -> Relation:
    """The result of something that the analyser can't see into."""
    advice = "Declare its lineage, or report it from the running job."
    unknown = gap(f"{what} is not followed", otherwise=advice, anywhere=anywhere)
    return Relation(
        [Unlisted(lambda _: unknown, cause=unknown)], Flow([(IDENTITY, unknown), *((READ, flow) for flow in rows)])
    )
