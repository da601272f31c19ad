"""Says in SQL's own words how a table's columns are made: the expressions, filters, joins and groupings."""

from collections import defaultdict
from dataclasses import dataclass, field

from sqlglot import exp

from headwater.sql.dialects import traits_of
from headwater.sql.provenance import clauses
from headwater.sql.provenance.relations import Relations, ReportedSource, SqlRelation, from_items, projections

_MOST_INLINED = 60


@dataclass
class Formula:
    """Of one stored table, from the nearest stored tables."""

    expressions: list[tuple[str, str]] = field(default_factory=list)
    """Each column, and then each intermediate column that it needs, with its expression."""
    inputs: dict[SqlRelation, set[str]] = field(default_factory=lambda: defaultdict(set))
    trees: list[exp.Expr] = field(default_factory=list)
    filters: list[str] = field(default_factory=list)
    joins: list[str] = field(default_factory=list)
    group_by: list[str] = field(default_factory=list)


def formula_of(table: SqlRelation, columns: list[str], relations: Relations) -> Formula:
    found = Formula()
    if not table.definition:
        for name in columns:
            origins = [each for each in table.origins if each.column == name and each.source_column]
            sources = [_source_in_words(each) for each in origins]
            described = list(dict.fromkeys(each.expression for each in origins if each.expression))
            plain = sources if all(each.is_copy for each in origins) else [f"made from {', '.join(sources)}"]
            found.expressions += [(name, text) for text in described or plain]
            for each in origins:
                found.inputs[each.source].add(each.source_column or "")
        return found
    words = _Words(relations, found, table.definition.dialect)
    for name in columns:
        if name in table.definition.columns:
            words.define(name, table.definition, name)
    for relation in reversed(relations.within_step(table.definition)):
        if isinstance(relation.query, exp.Select):
            words.add_clauses(relation.query)
    return found


def _source_in_words(origin: ReportedSource) -> str:
    source, column = origin.source, origin.source_column or ""
    name = source.columns[column].name if column in source.columns else column
    return f"the field {name} of {source.title}" if source.title else f"{source.label}.{name}"


class _Words:
    def __init__(self, relations: Relations, found: Formula, dialect: str) -> None:
        self._relations, self._found, self._grammar = relations, found, traits_of(dialect).grammar
        self._defined: set[tuple[SqlRelation, str]] = set()

    def define(self, title: str, relation: SqlRelation, column: str) -> None:
        """A column of a CTE is put where it is used, unless that would nest aggregates or grow too long."""
        if (relation, column) in self._defined:
            return
        self._defined.add((relation, column))
        later: list[tuple[SqlRelation, str]] = []
        values = [self._inlined(each, later, [_MOST_INLINED]) for each in self._values(relation, column)]
        self._found.expressions += [(title, text) for text in dict.fromkeys(map(self._text, values))]
        for source, name in later:
            self.define(f"{source.label}.{name}", source, name)

    def _values(self, relation: SqlRelation, column: str) -> list[exp.Expr]:
        """One for each side of a UNION."""
        if not isinstance(relation.query, exp.Select):
            return [value for side in self._relations.inputs(relation) for value in self._values(side, column)]
        value = projections(relation.query)[column]
        self._found.trees.append(value)
        inner = value.this if isinstance(value, exp.Cast) and value.meta.get("is_implicit") else value
        source = self._relations.source_of(inner) if isinstance(inner, exp.Column) else None
        return self._values(source, inner.name.lower()) if source and source.query else [inner]

    def _inlined(self, value: exp.Expr, later: list[tuple[SqlRelation, str]], budget: list[int]) -> exp.Expr:
        root = exp.Paren(this=value.copy())
        for old, column in list(zip(value.find_all(exp.Column), root.this.find_all(exp.Column), strict=True)):
            source, name = self._relations.source_of(old), old.name.lower()
            if source and not source.query:
                self._found.inputs[source].add(name)
            elif source:
                inner, *others = self._values(source, name)
                budget[0] -= sum(1 for _ in inner.walk())
                if not others and budget[0] > 0 and not inner.find(exp.AggFunc, exp.Window, exp.Select):
                    column.replace(clauses.substituted(column, {name: self._inlined(inner, later, budget)}))
                    continue
                later.append((source, name))
            if source and (source.query or self._has_several_tables(old)):
                column.set("table", exp.to_identifier(source.label))
            elif source:
                column.set("table", None)
        found: exp.Expr = root.this
        return found

    def _has_several_tables(self, column: exp.Column) -> bool:
        return len(self._relations.read_by(column.root())) > 1

    def add_clauses(self, select: exp.Select) -> None:
        found, is_joined = self._found, len(from_items(select)) > 1 or len(self._relations.read_by(select)) > 1
        text = self._text if is_joined else lambda tree: self._text(clauses.without_aliases(tree))
        for join in select.args.get("joins") or ():
            left = "" if join.index else self._text(from_items(select)[0]) + " "
            found.joins.append(f"{left}{self._text(join)}".replace(" , ", ", "))
        for part in ("where", "having", "qualify"):
            for each in clauses.conjuncts(select.args.get(part)):
                is_join = part == "where" and isinstance(each, exp.EQ) and len(clauses.aliases_in(each)) > 1
                (found.joins if is_join else found.filters).append(text(each))
        if clauses.is_limited(select) or clauses.distinct_on(select):
            parts = filter(None, map(select.args.get, ["distinct", "order", "limit", "offset"]))
            found.filters.append(" ".join(map(text, parts)))
        elif select.args.get("distinct"):
            found.filters.append("DISTINCT")
        if keys := clauses.group_keys(select):
            found.group_by.append(", ".join(map(text, keys)))

    def _text(self, tree: exp.Expr) -> str:
        root = exp.Paren(this=tree.copy())
        for table in root.find_all(exp.Table):
            label = self._relations[table.name].label
            table.set("this", exp.to_identifier(label))
            table.set("alias", None if table.alias.lower() == label.lower() else table.args.get("alias"))
        for name in root.find_all(exp.Identifier):
            name.set("quoted", not name.name.isidentifier())
        return str(root.this.sql(self._grammar, comments=False)).strip()
