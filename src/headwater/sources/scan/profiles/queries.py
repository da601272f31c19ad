"""Writes the aggregate query that measures a table, in the table's own dialect."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Flag, auto
from typing import Any, NamedTuple

import sqlglot
from sqlglot import exp

from headwater.model import limits
from headwater.model.events.contents import SchemaColumn

MOST_CATEGORIES, MOST_CODES = 50, 10
"""A column of text, or of numbers, with more distinct values than this has no categories."""

_COLUMNS_A_QUERY = 100  # PostgreSQL allows 1,664 results
_EXACTLY_DISTINCT = 100_000
_MOST_ROWS = dict.fromkeys(["duckdb", "snowflake", "databricks", "trino", "bigquery"], 100_000_000)
_MOST_ROWS_ELSEWHERE = 2_000_000
_SAMPLES = {
    "postgres": "TABLESAMPLE SYSTEM ({:f}) REPEATABLE (0)",
    "duckdb": "TABLESAMPLE {:f} PERCENT (system, 0)",
    "bigquery": "TABLESAMPLE SYSTEM ({:f} PERCENT)",
    "snowflake": "TABLESAMPLE SYSTEM ({:f}) SEED (0)",
    "trino": "TABLESAMPLE SYSTEM ({:f})",
    **dict.fromkeys(["databricks", "tsql"], "TABLESAMPLE ({:f} PERCENT)"),
}
_HASHES = {"duckdb": "HASH({})", "bigquery": "FARM_FINGERPRINT(CAST({} AS TEXT))"}

Row = dict[str, Any]


class ValueType(Flag):
    """A column of any other type, such as JSON or an array, only has its nulls counted."""

    OTHER = 0
    NUMBER = auto()
    BOOLEAN = auto()
    TEXT = auto()
    DATE = auto()


_TYPES = {
    ValueType.OTHER: r".*[]>]$|(struct|map|list|array|union|interval|\w*range|jsonb?|xml|bytea|\w*vector|geo\w+)\b",
    ValueType.BOOLEAN: r"bool",
    ValueType.NUMBER: r"u?(tiny|small|medium|big|huge)?int(eger|\d*)\b|(big)?(num|dec)|float|double|real",
    ValueType.DATE: r"date|timestamp|smalldatetime",
    ValueType.TEXT: r"n?(var)?char|(tiny|medium|long)?text|citext|string|uuid|enum",
}


class ProfiledColumn(NamedTuple):
    name: str
    type: ValueType
    identifier: str
    """As the database spells it."""


@dataclass
class ProfiledTable:
    """A table, a view or a set of files that is ready to be queried."""

    dialect: str
    source: str
    """What follows FROM."""
    columns: Sequence[SchemaColumn]
    rows: int | None
    """Roughly. None if that can't be told cheaply, and then it is not sampled."""
    run: Callable[[str], list[Sequence[Any]]]
    spelling: Callable[[str], str] = str
    affordable: float = 1.0
    """The share of it that a cap on bytes allows."""

    @property
    def share(self) -> float:
        """Of its rows that are read."""
        return min(self.affordable, _MOST_ROWS.get(self.dialect, _MOST_ROWS_ELSEWHERE) / (self.rows or 1))

    @property
    def stride(self) -> int:
        """Duplicates are counted among one value in this many, so that memory doesn't grow with the rows."""
        if self.dialect not in _HASHES:
            return 1
        return 1 << (int((self.rows or 0) * self.share) // _EXACTLY_DISTINCT).bit_length()

    def typed_columns(self) -> list[ProfiledColumn]:
        return [ProfiledColumn(c.name, self._type(c.type or ""), self.spelling(c.name)) for c in self.columns]

    def _type(self, declared: str) -> ValueType:
        if self.dialect == "sqlite":  # where each cell has a type of its own
            return ValueType.OTHER if declared.lower() == "blob" else ValueType.NUMBER | ValueType.TEXT
        unknown = ValueType.TEXT if self.dialect == "postgres" else ValueType.OTHER  # there an enum has its own name
        return next((type for type, form in _TYPES.items() if re.match(form, declared.lower())), unknown)


class Aggregates(NamedTuple):
    """Of a whole table, or of one day's rows."""

    rows: int
    columns: dict[str, Row]
    """Each column's aggregates by name. "categories" has the count of each value."""


def aggregate(
    relation: ProfiledTable, counted_only: Callable[[str], bool], by: ProfiledColumn | None = None, until: str = ""
) -> dict[str, Aggregates]:
    """By day, for the latest days up to `until`. Without `by`, there is only the key ""."""
    found: dict[str, Aggregates] = {}
    columns = relation.typed_columns()
    for start in range(0, len(columns) or 1, _COLUMNS_A_QUERY):
        some = columns[start : start + _COLUMNS_A_QUERY]
        query = _Query(relation, some, counted_only, by, until)
        rows = relation.run(query.sql())
        for day, count, _, _, *values in (row for row in rows if row[2] is None):
            own = found.setdefault(str(day or ""), Aggregates(int(count), {})).columns
            for (column, name, _), value in zip(query.aggregates, values, strict=True):
                own.setdefault(column.name, {})[name] = value
        if query.groups_apart and (sql := query.categories_sql(found)):
            rows = relation.run(sql)
        for day, count, number, value, *_ in (row for row in rows if row[2] is not None):
            found[str(day or "")].columns[some[number].name].setdefault("categories", {})[value] = int(count)
    return found


class _Query:
    """Its rows are a day, a count, a column's number, one of its values, and the aggregates.

    It is written as for DuckDB, and sqlglot translates it.
    """

    def __init__(
        self,
        relation: ProfiledTable,
        columns: list[ProfiledColumn],
        counted_only: Callable[[str], bool],
        by: ProfiledColumn | None,
        until: str,
    ) -> None:
        self._relation, self._columns, self._counted_only = relation, columns, counted_only
        self._day = by and self._day_of(
            _quoted(by) if ValueType.DATE not in by.type else f"CAST({_quoted(by)} AS DATE)"
        )
        self.aggregates = [(column, name, sql) for column in columns for name, sql in self._aggregates(column)]
        self.groups_apart = relation.dialect == "sqlite" or (relation.dialect == "duckdb" and relation.stride > 1)
        """In one query, DuckDB would read a large table again for every column, not just for those with few values.
        SQLite would compile the totals again for each."""
        self._source, self._conditions = relation.source, [f"{self._day} <= '{until}'"] if by else []
        if relation.share < 1 and relation.dialect in _SAMPLES:
            self._source += " " + _SAMPLES[relation.dialect].format(100 * relation.share)
        elif relation.share < 1:
            random = "ABS(RANDOM() % 1000000) / 1000000.0" if relation.dialect == "sqlite" else "RANDOM()"
            self._conditions.append(f"{random} < {relation.share:f}")

    def sql(self) -> str:
        results = "".join(f", {sql} AS a{number}" for number, (_, _, sql) in enumerate(self.aggregates))
        totals = f"SELECT {self._day or 'NULL'} AS hw_day, COUNT(*) AS n{results} FROM hw_source"
        totals += _where(self._conditions)
        if self._day:
            totals += f" GROUP BY {self._day} ORDER BY hw_day DESC LIMIT {limits.PROFILE_DAYS}"
        names = "".join(f", a{number}" for number in range(len(self.aggregates)))
        text = f"WITH hw_totals AS ({totals}) SELECT hw_day, n, NULL AS place, NULL AS cell{names} FROM hw_totals"
        # The database skips the grouping of a column that turns out to have many values.
        groupings = [
            self._grouping(
                column, "(SELECT MIN(hw_day) FROM hw_totals)", f"(SELECT MAX(a{n}) FROM hw_totals) <= {most}"
            )
            for n, (column, name, _) in enumerate(self.aggregates)
            if name == "distinct" and (most := self._most_categories(column))
        ]
        if groupings and not self.groups_apart and self._relation.dialect != "bigquery":
            text += (
                f" UNION ALL SELECT c.*{', NULL' * len(self.aggregates)} FROM ({' UNION ALL '.join(groupings)}) AS c"
            )
        return self._translated(text)

    def categories_sql(self, found: dict[str, Aggregates]) -> str:
        """For the columns that were found to have few values. Empty if there are none."""
        groupings = [
            self._grouping(column, exp.Literal.string(min(found)).sql())
            for column in self._columns
            if 0
            < max([each.columns[column.name].get("distinct", 0) for each in found.values()] or [0])
            <= self._most_categories(column)
        ]
        return self._translated(" UNION ALL ".join(groupings)) if groupings else ""

    def _translated(self, text: str) -> str:
        tree, dialect = sqlglot.parse_one(text, read="duckdb"), self._relation.dialect
        for table in [each for each in tree.find_all(exp.Table) if each.name == "hw_source"]:
            table.replace(exp.Var(this=self._source))
        return tree.sql(None if dialect == "ansi" else dialect, copy=False)

    def _grouping(self, column: ProfiledColumn, first_day: str, *more: str) -> str:
        value, since = self._comparable(column), [f"{self._day} >= {first_day}"] if self._day else []
        return (
            f"SELECT {self._day or 'NULL'} AS hw_day, COUNT(*) AS n, {self._columns.index(column)} AS place,"
            f" CAST({value} AS TEXT) AS cell FROM hw_source"
            f"{_where([*self._conditions, *since, f'{value} IS NOT NULL', *more])}"
            f" GROUP BY {', '.join(filter(None, [self._day, value]))}"
        )

    def _comparable(self, column: ProfiledColumn) -> str:
        """Not all of PostgreSQL's types have an equality."""
        is_cast = self._relation.dialect == "postgres" and column.type is ValueType.TEXT
        return f"CAST({_quoted(column)} AS TEXT)" if is_cast else _quoted(column)

    def _most_categories(self, column: ProfiledColumn) -> int:
        if self._counted_only(column.name):
            return 0
        return MOST_CATEGORIES if ValueType.TEXT in column.type else MOST_CODES * (ValueType.NUMBER in column.type)

    def _aggregates(self, column: ProfiledColumn) -> Iterator[tuple[str, str]]:
        value, dialect = _quoted(column), self._relation.dialect
        yield "values", f"COUNT({value})"
        if not column.type:
            return
        if (stride := self._relation.stride) > 1:
            picked = f"CASE WHEN {_HASHES[dialect].format(value)} % {stride} = 0 THEN {value} END"
            yield "distinct", f"APPROX_COUNT_DISTINCT({value})"
            yield "picked", f"COUNT({picked})"
            yield "picked_distinct", f"COUNT(DISTINCT {picked})"
        else:
            yield "distinct", f"COUNT(DISTINCT {self._comparable(column)})"
        if self._counted_only(column.name):
            return
        if dialect == "bigquery" and self._most_categories(column):  # where a second pass would draw another sample
            yield "top", f"APPROX_TOP_COUNT(CAST({value} AS TEXT), {MOST_CATEGORIES + 1})"
        number, text = value, f"CAST({value} AS TEXT)"
        if dialect == "sqlite":
            number = f"CASE WHEN TYPEOF({value}) IN ('integer', 'real') THEN {value} END"
            text = f"CASE WHEN TYPEOF({value}) = 'text' THEN {value} END"
        if ValueType.BOOLEAN in column.type:
            yield "zeros", _count(f"CAST({value} AS INT) = 0")
        if ValueType.NUMBER in column.type:
            number = f"CAST({number} AS DOUBLE)"
            finite = f"CASE WHEN ABS({number}) < 1e100 THEN {number} END"
            yield "numbers", f"COUNT({finite})"
            yield "sum", f"SUM({finite})"
            yield "squares", f"SUM(CASE WHEN ABS({number}) BETWEEN 1e-100 AND 1e100 THEN {number} * {number} END)"
            yield "zeros", _count(f"{number} = 0")
            yield "negatives", _count(f"{number} < 0")
        if ValueType.TEXT in column.type:
            length = f"CAST(LENGTH({text}) AS DOUBLE)"
            yield "length", f"SUM({length})"
            yield "length_squares", f"SUM({length} * {length})"
            yield "blanks", _count(f"{text} = ''")
            yield "oldest", self._day_of(f"MIN(NULLIF({text}, ''))")  # it may hold dates
            yield "newest", self._day_of(f"MAX({text})")
        if ValueType.DATE in column.type:
            yield "newest", self._day_of(f"CAST(MAX({value}) AS DATE)")

    @staticmethod
    def _day_of(value: str) -> str:
        return f"SUBSTRING(CAST({value} AS TEXT), 1, 10)"


def _quoted(column: ProfiledColumn) -> str:
    return exp.to_identifier(column.identifier, quoted=True).sql("duckdb")


def _count(condition: str) -> str:
    return f"COUNT(CASE WHEN {condition} THEN 1 END)"


def _where(conditions: list[str]) -> str:
    return f" WHERE {' AND '.join(conditions)}" if conditions else ""
