"""Writes queries on relations as SQL on the stored tables, with each relation once, as a CTE."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from sqlglot import exp

from headwater.sql.dialects import traits_of
from headwater.sql.provenance import clauses
from headwater.sql.provenance.matches import match_in
from headwater.sql.provenance.narrowing.wanted import Wanted
from headwater.sql.provenance.relations import Relations, SqlRelation


class Variant(NamedTuple):
    """Another way to work out the relations. Its CTEs have the suffix."""

    suffix: str = ""
    stand_in: Callable[[SqlRelation], SqlRelation | None] = lambda _: None
    """What is read in the place of a stored table."""
    edit: Callable[[exp.Select], None] = lambda _: None


AS_STORED = Variant()


class Writer:
    """For one statement."""

    def __init__(self, relations: Relations, dialect: str) -> None:
        self._relations, self._dialect = relations, dialect
        self._needed: list[tuple[SqlRelation, Variant]] = []

    def placed(self, tree: exp.Expr, variant: Variant = AS_STORED) -> exp.Expr:
        """A copy that names stored tables and CTEs."""
        root = exp.Paren(this=tree.copy())
        for table in list(root.find_all(exp.Table)):
            relation = self._relations[table.name]
            relation = variant.stand_in(relation) or relation
            if relation.table:
                for part in ("this", "db", "catalog"):
                    table.set(part, value.copy() if (value := relation.table.args.get(part)) else None)
                if table.alias.lower() == table.name.lower() and table.args["alias"].this == table.this:
                    table.set("alias", None)
            else:
                table.set("this", exp.to_identifier(self._name(relation, variant)))
        for node in reversed(list(root.find_all(exp.Anonymous))):  # the innermost first
            if match := match_in(node):
                name = self._name(self._relations[match.relation], variant)
                node.replace(match.written(node.expressions, name, traits_of(self._dialect).family))
        found: exp.Expr = root.this.pop()
        return found

    def _name(self, relation: SqlRelation, variant: Variant) -> str:
        if (relation, variant) not in self._needed:
            self._needed.append((relation, variant))
        return relation.name + variant.suffix

    def text(self, query: exp.Expr) -> str:
        """Of a query whose parts have been `placed`. Each CTE has a line of its own."""
        common = []
        for relation, variant in self._needed:  # which grows, as each is placed
            common.append(
                (relation.number, relation.name + variant.suffix, self.placed(_body(relation, variant), variant))
            )
        named = [(name, body) for _, name, body in sorted(common, key=lambda each: each[0])]
        named += (
            [(each.alias, each.this) for each in query.args["with_"].pop().expressions]
            if query.args.get("with_")
            else []
        )
        write = partial(traits_of(self._dialect).grammar.generate, comments=False)
        lines = ",\n  ".join(f"{name} AS ({write(body)})" for name, body in named)
        return f"WITH {lines}\n{write(query)}" if lines else write(query)


def _body(relation: SqlRelation, variant: Variant) -> exp.Expr:
    """No query reads a column that can't be worked out, so it is left as NULL."""
    assert relation.query
    body = relation.query.copy()
    if isinstance(body, exp.Select):
        for each in body.expressions:
            if each.alias.lower() in relation.unknown:
                each.set("this", exp.null())
    for select in list(body.find_all(exp.Select)):
        variant.edit(select)
    return body


def rows_of(table: SqlRelation, wanted: Wanted, *values: exp.Expr) -> exp.Select:
    query = exp.select(*(values or ["*"])).from_(table.reference())
    return query.where(clauses.all_of(wanted.conditions)) if wanted.conditions else query


def statement(query: exp.Expr, relations: Relations, dialect: str) -> str:
    writer = Writer(relations, dialect)
    return writer.text(writer.placed(query))
