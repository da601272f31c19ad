"""Follows a condition on a result back to conditions on every table that it is made from.

The rule that each step keeps: run on any rows that include the wanted ones, a relation gives the same wanted rows.
A table that is read in two ways gets the rows of both, so each reader meets rows that it didn't ask for. A HAVING, a
LIMIT or a NOT EXISTS could then pass a row that it should not, so there the rows are not narrowed by it.
A table with no SQL to follow is not run again. Its readers meet just the rows that they ask for, as with a source.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from sqlglot import exp

from headwater.sql.provenance import clauses
from headwater.sql.provenance.matches import Match, has_match
from headwater.sql.provenance.relations import Instability, Relations, SqlRelation

MOST_NODES = 300
"""A larger condition is replaced by a match with the rows that pass it, so that queries grow only with the steps."""

SHARED = "A condition depends on rows that are not behind the number, so it is left out."


@dataclass
class Wanted:
    """Some rows of a relation, and the columns of them that matter."""

    conditions: list[exp.Expr] = field(default_factory=list)
    columns: set[str] = field(default_factory=set)
    caveats: set[str] = field(default_factory=set)
    """Why these may be more rows than those behind the number."""


class Narrowing:
    """One pass from the result to the sources. `stages` holds the rules for a SELECT."""

    def __init__(self, relations: Relations, loose: set[SqlRelation]) -> None:
        """`loose` has the relations that get rows beyond those asked for, as far as earlier passes have found."""
        self.relations, self._loose = relations, loose
        self.wanted: dict[SqlRelation, Wanted] = {}
        self.found_loose: set[SqlRelation] = set()
        self._asked: dict[SqlRelation, list[Wanted]] = defaultdict(list)

    def is_loose(self, relation: SqlRelation) -> bool:
        return relation in self._loose

    def ask(self, relation: SqlRelation, wanted: Wanted) -> None:
        if not relation.is_helper:
            self._asked[relation].append(wanted)

    def ask_for_all(self, tree: exp.Expr, caveats: set[str]) -> None:
        for relation in self.relations.read_by(tree):
            self.ask(relation, Wanted([], set(relation.columns), caveats))

    def take(self) -> tuple[SqlRelation, Wanted] | None:
        """The next relation, once all its readers have asked."""
        if not self._asked:
            return None
        relation = max(self._asked, key=lambda each: each.number)
        asked = self._asked.pop(relation)
        if len({frozenset(each.conditions) for each in asked}) > 1:
            self.found_loose.add(relation)
        self.wanted[relation] = _either(asked)
        return relation, self.wanted[relation]

    def helper(self, query: exp.Select, keys: Iterable[exp.Expr], reader: SqlRelation, label: str) -> SqlRelation:
        """A relation of the keys, from a query that lacks only its outputs."""
        made = self.relations.add(SqlRelation(f"{reader.label}_{label}", reader.dialect, {}, query, is_helper=True))
        set_outputs(made, keys)
        return made

    def through_table(self, table: SqlRelation, wanted: Wanted) -> None:
        if table.definition:
            self._into_definition(table, table.definition, wanted)
            return
        needed = wanted.columns | clauses.names_in(wanted.conditions)
        described = {each.column for each in table.origins}
        origins = [each for each in table.origins if each.column in (*needed, None) or not needed <= described]
        copies = {each.column: each for each in origins if each.is_copy and each.column}
        is_plain = table.keeps_rows or (needed <= copies.keys() and len({each.source for each in origins}) == 1)
        caveat = f"The rows behind {table.title or table.label} can't be worked out from SQL."
        for source in dict.fromkeys(each.source for each in origins):
            values = {
                name: source.column(each.source_column)
                for name, each in copies.items()
                if is_plain and each.source is source and each.source_column and each.source_column in source.columns
            }
            passed = [each for each in wanted.conditions if clauses.names_in([each]) <= values.keys()]
            conditions = [clauses.substituted(each, values) for each in passed if not has_match(each)]
            columns = {each.source_column for each in origins if each.source is source}
            known = set(source.columns) if None in columns else source.columns.keys() & columns
            self.ask(source, Wanted(conditions, known, wanted.caveats | {caveat}))

    def _into_definition(self, table: SqlRelation, definition: SqlRelation, wanted: Wanted) -> None:
        conditions, caveats = wanted.conditions, wanted.caveats | table.caveats
        computed = {name for name, how in table.unstable.items() if how is Instability.COMPUTED}
        on_values = [each for each in conditions if clauses.names_in([each]) & computed]
        # A stored total may differ from its formula's, by rounding or by a fault, so its row is known by its key.
        if on_values and table.unique_key and not (table.doubt or self.is_loose(definition)):
            rows = exp.Select().from_(table.reference()).where(clauses.all_of(conditions))
            keys = [table.column(name) for name in table.unique_key]
            found = self.helper(rows, keys, table, "keys")
            conditions = [each for each in conditions if each not in on_values]
            conditions.append(Match(found.name, list(found.columns), [False] * len(keys)).of(keys))
        values = {name: definition.column(name) for name in definition.columns if name not in definition.unknown}
        passed = [clauses.substituted(each, values) for each in conditions if clauses.names_in([each]) <= values.keys()]
        if lost := clauses.names_in(conditions) - values.keys():
            caveats = caveats | {definition.unknown.get(name, f"No SQL fills {table.label}.{name}.") for name in lost}
            self.found_loose.add(table)
        columns = (wanted.columns | clauses.names_in(wanted.conditions)) & definition.columns.keys()
        self.ask(definition, Wanted(passed, columns, caveats))

    def through_set_operation(self, relation: SqlRelation, query: exp.Expr, wanted: Wanted) -> None:
        is_union = isinstance(query, exp.Union)
        columns = wanted.columns if is_union and not query.args.get("distinct") else set(relation.columns)
        caveats = set() if is_union else {f"The rows on both sides of an {query.key.upper()} are given."}
        for side in self.relations.read_by(query):
            self.ask(side, Wanted(wanted.conditions, columns, wanted.caveats | caveats))


def set_outputs(helper: SqlRelation, keys: Iterable[exp.Expr]) -> None:
    assert helper.query
    values = {f"hw_{place}": key for place, key in enumerate(list(keys) or [exp.Literal.number(1)], 1)}
    helper.columns = {name: exp.to_identifier(name) for name in values}
    helper.query.set(
        "expressions", [exp.Alias(this=key.copy(), alias=exp.to_identifier(name)) for name, key in values.items()]
    )


def _either(asked: list[Wanted]) -> Wanted:
    """What they all demand stays outside the OR, where it can be followed further on its own."""
    sets = list({frozenset(each.conditions): each.conditions for each in asked}.items())
    widest = [conditions for one, conditions in sets if not any(other < one for other, _ in sets)]
    common = [each for each in dict.fromkeys(widest[0]) if all(each in other for other in widest)]
    if len(widest) > 1:
        common.append(exp.or_(*(clauses.all_of(c for c in each if c not in common) for each in widest)))
    columns = set[str]().union(*(each.columns for each in asked))
    return Wanted(common, columns, set[str]().union(*(each.caveats for each in asked)))
