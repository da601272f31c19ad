"""Writes the query for the rows in which a stored table differs from its definition."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import sqlglot
from sqlglot import exp

from headwater.sql.dialects import traits_of
from headwater.sql.provenance import clauses
from headwater.sql.provenance.formulas import formula_of
from headwater.sql.provenance.matches import has_match
from headwater.sql.provenance.relations import Instability, Relations, SqlRelation, alias_of, from_items
from headwater.sql.provenance.writing import AS_STORED, Variant, Writer

_Type = exp.DataType.Type
_FLOATS = {_Type.DOUBLE: 1e-9, _Type.FLOAT: 1e-4}
"""The share by which two sums of the same numbers may differ."""
_NEAR_ZERO = 1e-9
_COMPARABLE = exp.DataType.NUMERIC_TYPES | exp.DataType.TEMPORAL_TYPES | {_Type.BOOLEAN}
_INDIFFERENT_TO_TIES = (exp.Rank, exp.DenseRank, exp.PercentRank, exp.CumeDist)
_BY_POSITION = (exp.RowNumber, exp.Ntile, exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.NthValue)


class Side(NamedTuple):
    relation: SqlRelation
    variant: Variant = AS_STORED


class DifferenceQueries(NamedTuple):
    rows: str
    counts: str
    """For each side, the number of those rows."""


class Comparison:
    def __init__(self, table: SqlRelation, conditions: list[exp.Expr], relations: Relations, dialect: str) -> None:
        """`conditions` choose the rows behind the number."""
        assert table.definition
        self._table, self._definition, self._relations, self._dialect = table, table.definition, relations, dialect
        self.columns = [name for name in table.definition.columns if name not in table.definition.unknown]
        self._conditions = [each for each in conditions if clauses.names_in([each]) <= set(self.columns)]
        computed = {name for name, how in table.unstable.items() if how is Instability.COMPUTED}
        self._inexact = [name for name in self.columns if name in computed and self._is_float(table, name)]
        self._plain = [e for e in self._conditions if not (has_match(e) or clauses.names_in([e]) & computed)]
        self.is_narrowed = len(self._plain) < len(self._conditions)
        """Whether it takes more than plain conditions to choose the rows behind the number."""
        self.units = {name: unit for name in self.columns if name in computed and (unit := self._rounding(name))}
        """For each column that rounds a sum of floats, its last digit."""

    def _is_float(self, table: SqlRelation, name: str) -> bool:
        return self._dialect == "sqlite" or name not in table.types or table.types[name].this in _FLOATS

    def _rounding(self, name: str) -> float | None:
        formula = formula_of(self._table, [name], self._relations)
        nodes = [node for tree in formula.trees for node in tree.walk()]
        has_floats = any(self._is_float(table, each) for table, names in formula.inputs.items() for each in names)
        if not (has_floats and any(isinstance(node, exp.Sum | exp.Avg) for node in nodes)):
            return None
        digits = [node.args.get("decimals") or exp.Literal.number(0) for node in nodes if isinstance(node, exp.Round)]
        for kind in (node.to for node in nodes if isinstance(node, exp.Cast)):
            digits += [each.this for each in kind.expressions[1:]]
            digits += [exp.Literal.number(0)] * (kind.this in exp.DataType.INTEGER_TYPES)
        return max(
            (10.0 ** -int(each.name) for each in digits if isinstance(each, exp.Literal) and each.is_int), default=None
        )

    def with_stored(self, *, narrow: bool, units: Mapping[str, float] = {}) -> DifferenceQueries:
        return self._query(Side(self._table), Side(self._definition), units, narrow=narrow)

    def between_ties(self) -> DifferenceQueries | None:
        """It gives rows if the definition's result depends on how ties are broken. None if it can't have ties."""
        writers = {variant: Writer(self._relations, self._dialect) for variant in _TIE_BREAKS}
        rows = exp.select("*").from_(self._definition.reference())
        if len({each.text(each.placed(rows, variant._replace(suffix=""))) for variant, each in writers.items()}) == 1:
            return None
        first, last = (Side(self._definition, variant) for variant in _TIE_BREAKS)
        return self._query(first, last, {}, narrow=True)

    def _query(self, stored: Side, expected: Side, units: Mapping[str, float], *, narrow: bool) -> DifferenceQueries:
        """Equal rows cancel out. Of the rest, so do those whose inexact values lie close together."""
        writer, grammar = Writer(self._relations, self._dialect), traits_of(self._dialect).grammar
        places = {name: f"hw_c{place}" for place, name in enumerate(self.columns)}
        loose = [name for name in self.columns if name in self._inexact or name in units]
        listed, exact = ", ".join(places.values()), [places[name] for name in self.columns if name not in loose]
        among = f"PARTITION BY {', '.join(exact)} " if exact else ""
        gaps = "".join(f", {self._gap(name, places[name], among, units)} AS {places[name]}_gap" for name in loose)
        clusters = [f"{places[name]}_near" for name in loose]
        sums = "".join(f", SUM({places[n]}_gap) OVER ({among}ORDER BY {places[n]}) AS {places[n]}_near" for n in loose)
        shown = ", ".join(f"{place} AS {self._table.columns[name].sql(grammar)}" for name, place in places.items())
        net = f""", hw_gaps AS (SELECT *{gaps} FROM hw_unequal), hw_clusters AS (SELECT *{sums} FROM hw_gaps),
            hw_net AS (SELECT *, SUM(hw_surplus) OVER (PARTITION BY {", ".join(exact + clusters)}) AS hw_left
            FROM hw_clusters)"""
        query = sqlglot.parse_one(
            f"""WITH hw_unequal AS (
              SELECT {listed}, SUM(hw_side) AS hw_surplus, MAX(hw_behind) AS hw_behind
              FROM hw_both GROUP BY {listed} HAVING SUM(hw_side) <> 0
            ){net if loose else ""}
            SELECT CASE WHEN hw_surplus > 0 THEN 'stored' ELSE 'expected' END AS hw_only_in,
              ABS(hw_surplus) AS hw_copies, {shown}
            FROM {"hw_net WHERE hw_left * hw_surplus > 0 AND" if loose else "hw_unequal WHERE"} hw_behind = 1""",
            dialect=grammar,
        )
        assert isinstance(query, exp.Select)
        sides = [
            self._side(writer, side, sign, list(places.values()), narrow)
            for side, sign in ((stored, 1), (expected, -1))
        ]
        both = exp.CTE(this=exp.union(*sides, distinct=False), alias=exp.TableAlias(this=exp.to_identifier("hw_both")))
        query.args["with_"].set("expressions", [both, *query.args["with_"].expressions])
        counts = query.copy()
        counts.set("expressions", [query.expressions[0].copy(), exp.Sum(this=query.expressions[1].this.copy())])
        return DifferenceQueries(writer.text(query), writer.text(counts.group_by("1")))

    def _gap(self, name: str, value: str, among: str, units: Mapping[str, float]) -> str:
        """1 if the value is too far from the next lower one to be the same."""
        lower = f"LAG({value}) OVER ({among}ORDER BY {value})"
        formula = formula_of(self._table, [name], self._relations)
        kinds = [
            self._table.types.get(name),
            *(t.types.get(each) for t, names in formula.inputs.items() for each in names),
        ]
        share = max(_FLOATS.get(kind.this, 0) if kind and self._dialect != "sqlite" else 0 for kind in kinds)
        allowed = f"{share or _FLOATS[_Type.DOUBLE]} * ABS({value}) + {1.01 * units.get(name, _NEAR_ZERO)}"
        is_near = f"{value} - {lower} <= {allowed}"
        if self._dialect == "sqlite":  # where any column may hold text
            is_near = f"TYPEOF({value}) IN ('real', 'integer') AND TYPEOF({value} + {lower}) = 'real' AND {is_near}"
        return f"CASE WHEN {value} = {lower} OR {is_near} THEN 0 ELSE 1 END"

    def _side(self, writer: Writer, side: Side, sign: int, places: Sequence[str], narrow: bool) -> exp.Select:
        relation = side.relation
        columns = {name: relation.column(name) for name in self.columns}
        values = [
            exp.alias_(self._comparable(name, columns[name]), place)
            for name, place in zip(self.columns, places, strict=True)
        ]
        query = exp.select(exp.alias_(exp.Literal.number(sign), "hw_side"), *values).from_(relation.reference())
        query = query.where(*(clauses.substituted(each, columns) for each in self._plain))
        placed = writer.placed(query, side.variant)
        assert isinstance(placed, exp.Select)
        behind: exp.Expr = exp.Literal.number(1)
        if narrow and self.is_narrowed:
            # A row that was deleted is in no stored join, so the rows are also chosen as if all were made afresh.
            condition = clauses.substituted(clauses.all_of(self._conditions), columns)
            either = [writer.placed(condition, variant) for variant in (AS_STORED, _AFRESH)]
            behind = exp.case().when(exp.or_(*either), "1").else_("0")
        return placed.select(exp.alias_(behind, "hw_behind"))

    def _comparable(self, name: str, column: exp.Column) -> exp.Expr:
        kind = self._table.types.get(name)
        if self._dialect != "sqlite":
            return column if kind and kind.this in _COMPARABLE else exp.cast(column, "TEXT")
        if not kind:
            return column
        if kind.this in exp.DataType.TEXT_TYPES:
            return exp.cast(column, "TEXT")
        # SQLite stores text that looks like a number as one.
        is_number = exp.and_(exp.Typeof(this=column.copy()).eq("text"), exp.cast(column, "DOUBLE").eq(column))
        return exp.case().when(is_number, column + 0).else_(column)


def _rebuilt(table: SqlRelation) -> SqlRelation | None:
    made = table.definition
    is_whole = made and not (made.doubt or made.unknown or table.caveats) and made.columns == table.columns
    return made if is_whole else None


def _opened(table: SqlRelation) -> SqlRelation | None:
    """A view is worked out each time it is read, so its ties are its reader's."""
    return _rebuilt(table) if table.is_view else None


def _break_ties(select: exp.Select, descending: bool) -> None:
    keys = clauses.group_keys(select)
    if keys is None or clauses.has_subtotals(select):
        own = set(map(alias_of, from_items(select)))
        keys = [
            each for value in select.expressions for each in value.find_all(exp.Column) if each.table.lower() in own
        ]
    holders = [each for each in clauses.windows([select]) if _minds_ties(each)]
    ordered = [each for each in select.find_all(exp.Order) if isinstance(each.parent, exp.AggFunc)]
    for holder in holders + [select] * (clauses.is_limited(select) or bool(clauses.distinct_on(select))):
        is_distinct = holder is select and select.args.get("distinct") and not clauses.distinct_on(select)
        values = [each.unalias() for each in select.expressions] if is_distinct else keys
        more = [
            exp.Ordered(this=key.copy(), desc=descending, nulls_first=descending)
            for key in dict.fromkeys(values)
            if key.find(exp.Column)
        ]
        given = holder.args["order"].expressions if holder.args.get("order") else []
        given = given or [exp.Ordered(this=each.copy()) for each in clauses.distinct_on(holder)]
        holder.set("order", exp.Order(expressions=given + more) if given + more else None)
    for order in ordered:
        if not isinstance(order.this, exp.Distinct):
            order.append("expressions", exp.Ordered(this=order.this.copy(), desc=descending))


def _minds_ties(window: exp.Window) -> bool:
    spec = window.args.get("spec")
    is_by_rows = spec is not None and str(spec.args.get("kind")).upper() == "ROWS"
    return not isinstance(window.this, _INDIFFERENT_TO_TIES) and bool(is_by_rows or window.this.find(*_BY_POSITION))


_AFRESH = Variant("_afresh", _rebuilt)
_TIE_BREAKS = [
    Variant("_first", _opened, partial(_break_ties, descending=False)),
    Variant("_last", _opened, partial(_break_ties, descending=True)),
]
