"""PIVOT and UNPIVOT."""

from itertools import product

from sqlglot import exp

from headwater.sql.flows.graph import CONDITIONAL, GROUP_BY, IDENTITY, TRANSFORMATION, Flow, either
from headwater.sql.flows.relations import Column, Item, Relation, Unlisted, gap, without
from headwater.sql.queries.expressions import feed, value_of
from headwater.sql.queries.scopes import FromItem, Scope
from headwater.sql.queries.stars import matching_columns


def pivoted(node: exp.Pivot, source: FromItem, outer: Scope) -> Relation:
    scope = outer.over(source)
    fields = node.args.get("fields") or []
    if not node.args.get("unpivot"):
        return _pivot(node, node.expressions, fields, scope)
    values = [each.name for value in node.expressions for each in _members(value)]
    return _unpivot(
        fields[0].this.name, values, fields[0].expressions, bool(node.args.get("value_columns_first")), scope
    )


def simplified_pivot(node: exp.Pivot, relation: Relation, outer: Scope) -> Relation:
    """DuckDB's statements PIVOT t ON ... USING ..., and UNPIVOT t ON ... INTO ..."""
    scope = outer.over(FromItem(node.this.alias_or_name.lower(), relation))
    if not node.args.get("unpivot"):
        return _pivot(node, node.args.get("using") or [exp.Count(this=exp.Star())], node.expressions, scope)
    into = node.args.get("into")
    values = [each.name for each in into.expressions] if into else ["value"]
    return _unpivot(into.this.name if into else "name", values, node.expressions, False, scope)


def _members(node: exp.Expr) -> list[exp.Expr]:
    node = node.this if isinstance(node, exp.Alias) else node
    return node.expressions if isinstance(node, exp.Tuple) else [node.unnest()]


def _pivot(node: exp.Pivot, aggregates: list[exp.Expr], fields: list[exp.Expr], scope: Scope) -> Relation:
    keys = [field.this if isinstance(field, exp.In) else field for field in fields]
    chooser = Flow()
    for key in keys:
        feed(key, CONDITIONAL, scope, chooser.feeds)
    cells = []
    for aggregate in aggregates:
        cell = Flow([(IDENTITY, value_of(aggregate, scope)), (IDENTITY, chooser)])
        cell.expression = aggregate.unalias()
        cells.append(cell)
    if group := node.args.get("group"):
        items: list[Item] = [Column(each.name, value_of(each, scope)) for each in group.expressions]
    else:
        items = without(
            scope.star, {column.name.lower() for each in (*aggregates, *keys) for column in each.find_all(exp.Column)}
        )
    scope.rows.feeds += [(GROUP_BY, item.flow) for item in items if isinstance(item, Column)]
    choices = [field.expressions if isinstance(field, exp.In) else [] for field in fields]
    if not all(choices) or any(isinstance(each, exp.PivotAny | exp.Query) for choice in choices for each in choice):
        grouped = not any(isinstance(item, Unlisted) for item in items)
        unknown = gap("A PIVOT's columns depend on the data", otherwise="List its values.")
        return Relation([*items, Unlisted(lambda _: cells[0] if grouped and len(cells) == 1 else unknown)], scope.rows)
    names = [each.name for each in node.args.get("columns") or ()]
    if not names or (
        len(aggregates) == 1
        and any(isinstance(each, exp.Alias) for choice in choices for each in choice)
        and not aggregates[0].alias
    ):
        names = [
            "_".join(filter(None, [*(each.alias_or_name for each in values), aggregate.alias]))
            for values in product(*choices)
            for aggregate in aggregates
        ]
    if scope.session.traits.name == "oracle":  # which keeps a string's quotes in the name
        names = [
            "_".join(filter(None, [*(each.alias or each.sql("oracle") for each in values), aggregate.alias]))
            for values in product(*choices)
            for aggregate in aggregates
        ]
    if scope.session.traits.name == "bigquery":
        names = [f"_{name}" if name[:1].isdigit() else name for name in names]
    return Relation([*items, *(Column(name, cells[n % len(cells)]) for n, name in enumerate(names))], scope.rows)


def _unpivot(label: str, values: list[str], entries: list[exp.Expr], values_first: bool, scope: Scope) -> Relation:
    groups: list[list[Column]] = []
    used: set[str] = set()
    for entry in entries:
        if isinstance(entry, exp.Columns):
            matches = matching_columns(entry, scope, value_of)
            groups += [[each if isinstance(each, Column) else Column("", each.gap())] for each in matches]
        else:
            groups.append([Column(each.name, value_of(each, scope)) for each in _members(entry)])
            used.update(column.name.lower() for column in entry.find_all(exp.Column))
    used.update(column.name.lower() for group in groups for column in group)
    made = [
        Column(name, Flow([(TRANSFORMATION, either([group[n].flow for group in groups]))]))
        for n, name in enumerate(values)
    ]
    labels = [Column(label, Flow())]
    return Relation([*without(scope.star, used), *(made + labels if values_first else labels + made)], scope.rows)
