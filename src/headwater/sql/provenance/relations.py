"""A pipeline as a graph of relations: stored tables, and the single SELECTs and set operations between them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from sqlglot import exp
from sqlglot.dialects.dialect import NormalizationStrategy

from headwater.sql.dialects import traits_of
from headwater.sql.provenance.purity import impurity

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# The parser lists no reserved words for PostgreSQL or SQLite. DuckDB has nearly all of theirs.
_RESERVED = {*traits_of("duckdb").grammar.generator_class.RESERVED_KEYWORDS, "user", "add", "nothing", "transaction"}


class UnfollowedError(Exception):
    """SQL whose rows can't be followed. The message says why."""


class Instability(Enum):
    """How a column's value can be wrong when its query is run on only some of the rows."""

    PADDED = "padded"
    """An outer join may make it NULL."""
    COMPUTED = "computed"
    """It depends on other rows, as an aggregate does."""


class ReportedSource(NamedTuple):
    """A piece of column lineage, for a table whose SQL can't be followed."""

    source: "SqlRelation"
    column: str | None = None
    """None if the source may affect every column."""
    source_column: str | None = None
    expression: str | None = None
    is_copy: bool = False


@dataclass(eq=False)
class SqlRelation:
    """Its `query` reads only other relations, by their names. Columns are keyed by their names in lower case."""

    label: str
    dialect: str
    columns: dict[str, exp.Identifier]
    query: exp.Query | None = None
    number: int = 0
    """Higher than that of any relation which it reads."""
    is_helper: bool = False
    """It is no part of the pipeline, and only finds the rows behind a number."""
    table: exp.Table | None = None
    """Where a stored table is."""
    title: str | None = None
    """Only of an asset in a BI tool, whose label may be an id."""
    is_view: bool = False
    has_more_columns: bool = False
    """It has no schema, so any column that a query plainly takes from it is added to `columns`."""
    definition: "SqlRelation | None" = None
    origins: list[ReportedSource] = field(default_factory=list)
    keeps_rows: bool = False
    """Without a definition: a condition on its copied columns holds for all the source rows behind a row."""
    types: dict[str, exp.DataType] = field(default_factory=dict)
    caveats: set[str] = field(default_factory=set)
    """Why its definition may read other rows than those that it was made from."""
    unique_key: list[str] | None = None
    unstable: dict[str, Instability] = field(default_factory=dict)
    may_gain_rows: bool = False
    """Run on fewer rows it may give new ones, as an anti-join or a LIMIT does."""
    unknown: dict[str, str] = field(default_factory=dict)
    """The columns that can't be worked out again, each with the reason."""
    doubt: str | None = None
    """Why its rows can't be read or worked out again."""

    @property
    def name(self) -> str:
        return f"{re.sub('[^a-z0-9_]', '_', self.label.lower())[:40].lstrip('0123456789_') or 't'}__{self.number}"

    def column(self, name: str, alias: str | None = None) -> exp.Column:
        return exp.Column(this=self.columns[name].copy(), table=identifier(alias, self.dialect) if alias else None)

    def reference(self, alias: str | None = None) -> exp.Table:
        named = exp.TableAlias(this=identifier(alias or self.label, self.dialect))
        return exp.Table(this=exp.to_identifier(self.name), alias=named)


class Relations(dict[str, SqlRelation]):
    def add(self, relation: SqlRelation) -> SqlRelation:
        relation.number = len(self) + 1
        self[relation.name] = relation
        return relation

    def read_by(self, tree: exp.Expr) -> list[SqlRelation]:
        return [self[table.name] for table in tree.find_all(exp.Table)]

    def inputs(self, relation: SqlRelation) -> list[SqlRelation]:
        if relation.query:
            return self.read_by(relation.query)
        return [relation.definition] if relation.definition else [each.source for each in relation.origins]

    def within_step(self, relation: SqlRelation) -> list[SqlRelation]:
        """It, and all that it reads down to the nearest stored tables. The last made comes first."""
        found, waiting = {relation}, [relation]
        while waiting:
            if query := waiting.pop().query:
                waiting += (new := {*self.read_by(query)} - found)
                found |= new
        return sorted(found, key=lambda each: -each.number)

    def sources(self, select: exp.Expr) -> dict[str, SqlRelation]:
        """By their aliases. UNNEST and VALUES are left out."""
        return {alias_of(each): self[each.name] for each in from_items(select) if isinstance(each, exp.Table)}

    def source_of(self, column: exp.Column) -> SqlRelation | None:
        select = column.parent_select
        while select and column.table.lower() not in map(alias_of, from_items(select)):
            select = select.parent_select
        return self.sources(select).get(column.table.lower()) if select else None

    def doubt_in(self, tree: exp.Expr, sources: dict[str, SqlRelation]) -> str | None:
        """Why a part of a query can't be run. `sources` are those of the SELECT that it is from."""
        reasons = [impurity(tree), *(each.doubt for each in self.read_by(tree))]
        for column in tree.find_all(exp.Column):
            if source := sources.get(column.table.lower()) or self.source_of(column):
                reasons.append(source.unknown.get(column.name.lower()))
        return next(filter(None, reasons), None)


def identifier(name: str, dialect: str) -> exp.Identifier:
    """As in SQLAlchemy, a name in lower case is in the platform's usual case, and any other is exact."""
    grammar = traits_of(dialect).grammar
    is_keyword = name.lower() in _RESERVED or name.upper() in grammar.tokenizer_class.KEYWORDS
    needs_quotes = is_keyword or not _PLAIN_NAME.fullmatch(name)
    if name == name.lower() and grammar.normalization_strategy is NormalizationStrategy.UPPERCASE:
        return exp.Identifier(this=name.upper() if is_keyword else name, quoted=needs_quotes)
    return exp.Identifier(this=name, quoted=needs_quotes or grammar.case_sensitive(name))


def alias_of(item: exp.Expr) -> str:
    """BigQuery's UNNEST has only a name for its column."""
    return (item.alias or "".join(item.alias_column_names[:1])).lower()


def from_items(select: exp.Expr) -> list[exp.Expr]:
    first = [select.args["from_"].this] if select.args.get("from_") else []
    return first + [join.this for join in select.args.get("joins") or ()]


def projections(select: exp.Expr) -> dict[str, exp.Expr]:
    return {each.alias_or_name.lower(): each.unalias() for each in select.expressions}


def own_nodes(tree: exp.Expr) -> Iterator[exp.Expr]:
    """With each subquery's SELECT, but not what is inside that."""
    return tree.dfs(prune=lambda node: node is not tree and isinstance(node, exp.Select))


def subqueries(tree: exp.Expr) -> list[exp.Select]:
    return [node for node in own_nodes(tree) if node is not tree and isinstance(node, exp.Select)]
