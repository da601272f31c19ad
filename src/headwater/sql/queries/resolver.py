"""Resolves a query, visiting each of its scopes once."""

from collections.abc import Iterable
from functools import partial, reduce

from sqlglot import exp

from headwater.sql.flows.graph import FILTER, GROUP_BY, IDENTITY, JOIN, ROWS, SORT, TRANSFORMATION, Flow, either, fed_by
from headwater.sql.flows.relations import (
    Column,
    Item,
    Relation,
    Unlisted,
    difference,
    named_after,
    sourceless,
    union_by_name,
    union_by_position,
)
from headwater.sql.gaps import unsupported
from headwater.sql.queries.expressions import decide_rows, name_of, note_logic, value_of
from headwater.sql.queries.joins import add_item, add_joins
from headwater.sql.queries.pivots import simplified_pivot
from headwater.sql.queries.scopes import Aliases, FromItem, Scope, numbered
from headwater.sql.queries.stars import expanded_name, fields_of, matching_columns, star_items
from headwater.sql.queries.table_functions import generated_columns

_RECURSE_UNASKED = ("tsql", "oracle", "snowflake", "sqlite")
_GROUPINGS = (exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple, exp.Paren)
_ROW_MAKERS = (exp.Explode, exp.Inline, exp.Unnest, exp.ExplodingGenerateSeries)

_VALUES_COLUMNS = {"spark": ("col", 1), "duckdb": ("col", 0), "mysql": ("column_", 0), "trino": ("_col", 0)}
"""How the columns of VALUES are named: a prefix, and the first number."""


def resolve_query(node: exp.Expr, outer: Scope) -> Relation:
    outer = with_ctes(node, outer)
    if isinstance(node, exp.Select):
        return _select(node, _select_scope(node, outer))
    if isinstance(node, exp.SetOperation):
        return _limited(node, _set_operation(node, outer), outer)
    if isinstance(node, exp.Subquery | exp.Paren):
        return _limited(node, outer.query(node.this), outer)
    if isinstance(node, exp.Values):
        return _values(node, outer)
    if isinstance(node, exp.Pivot):
        return _limited(node, simplified_pivot(node, outer.query(node.this), outer), outer)
    if isinstance(node, exp.Table | exp.Unnest):
        scope = outer.inner()
        add_item(node, scope)
        return Relation(scope.star, scope.rows)
    if isinstance(node, exp.Describe | exp.Show):
        return sourceless()
    raise unsupported(f"{node.key.upper()} in place of a query")


def with_ctes(node: exp.Expr, outer: Scope) -> Scope:
    clause = node.args.get("with_")
    if not clause:
        return outer
    ctes: dict[str, Relation] = {}
    scope = outer.inner(ctes)
    may_recurse = clause.args.get("recursive") or outer.session.traits.family in _RECURSE_UNASKED
    for cte in clause.expressions:
        name, body = cte.alias.lower(), cte.this
        if cte.args.get("scalar"):
            scope.deferred[name] = partial(value_of, body)
        elif may_recurse and isinstance(body.unnest(), exp.Union) and _mentions(body.unnest().expression, name):
            _recursive(cte, ctes, scope)
        else:
            ctes[name] = scope.session.uses.renamed(scope.query(body), cte.alias_column_names)
    return scope


def _select_scope(node: exp.Select, outer: Scope) -> Scope:
    """Some dialects let a join use the select list's aliases. ClickHouse lets any clause use any alias."""
    scope, traits = outer.inner(), outer.session.traits
    aliases: Iterable[exp.Expr] = node.expressions if traits.aliases_in_where and node.args.get("joins") else ()
    if traits.family == "clickhouse":
        around: Scope | None = outer
        while around:
            scope.deferred = (around.deferred if around.ctes is not None else {}) | scope.deferred
            around = around.outer
        clauses = [*node.expressions, *filter(None, map(node.args.get, ["where", "prewhere", "group"]))]
        aliases = (each for clause in clauses for each in clause.walk(prune=lambda each: isinstance(each, exp.Query)))
    scope.deferred |= {each.alias.lower(): partial(value_of, each.this) for each in aliases if type(each) is exp.Alias}
    return scope


def _mentions(node: exp.Expr, name: str) -> bool:
    return any(table.name.lower() == name and not table.db for table in node.find_all(exp.Table))


def _recursive(cte: exp.CTE, ctes: dict[str, Relation], scope: Scope) -> None:
    """The recursive branches feed the columns that they read, so the graph has a cycle and nothing is repeated."""
    name, union = cte.alias.lower(), cte.this.unnest()
    scope = with_ctes(union, scope)
    first, *others = _branches(union)
    anchor = scope.session.uses.renamed(scope.query(first), cte.alias_column_names)
    items: list[Item] = [
        named_after([each], fed_by([each.flow])) if isinstance(each, Column) else each for each in anchor.items
    ]
    ctes[name] = result = Relation(items, fed_by([anchor.rows]))
    branches = [anchor, *(scope.query(branch) for branch in others)]
    scope.session.uses.matched([each.items for each in branches])
    whole = _distinct(union_by_position(branches), union, scope)
    result.rows.feeds.append((IDENTITY, whole.rows))
    for column, merged in zip(result.columns, whole.columns, strict=True):
        column.flow.feeds.append((IDENTITY, merged.flow))
    ctes[name] = Relation(
        [mine if isinstance(mine, Column) else theirs for mine, theirs in zip(items, whole.items, strict=True)],
        result.rows,
    )


def _branches(node: exp.Expr) -> list[exp.Expr]:
    """The branches of a chain of like operations, which can be thousands long."""
    branches, link = [node.expression], node.this
    while type(link) is type(node) and not any(
        each.args.get(key) for each in (link, node) for key in ("by_name", "on")
    ):
        if link.args.get("with_") or link.args.get("limit"):
            break
        branches.append(link.expression)
        link = link.this
    return [link, *reversed(branches)]


def _set_operation(node: exp.SetOperation, outer: Scope) -> Relation:
    relations = [outer.query(branch) for branch in _branches(node)]
    if not node.args.get("by_name"):
        outer.session.uses.matched([each.items for each in relations])
    return _distinct(_combined(node, relations), node, outer)


def _distinct(relation: Relation, node: exp.Expr, scope: Scope) -> Relation:
    """All but UNION ALL compare whole rows, so every column decides which are left."""
    link = node
    while isinstance(link, exp.Union) and not link.args.get("distinct"):
        link = link.this
    if not isinstance(link, exp.SetOperation):
        return relation
    rows = Flow([(IDENTITY, relation.rows), *((ROWS, flow) for flow in relation.flows())])
    if scope.session.keeps_logic:
        note_logic(exp.var(link.key.upper()), FILTER, rows.feeds)
    return Relation(relation.items, rows)


def _combined(node: exp.SetOperation, relations: list[Relation]) -> Relation:
    if isinstance(node, exp.Except):
        return reduce(difference, relations)
    if not node.args.get("by_name"):
        return union_by_position(relations)
    left, right = relations
    only = [each.name for each in node.args.get("on") or ()] or None
    if not only and node.side == "LEFT" and not left.unlisted:
        only = [column.name for column in left.columns]
    elif not only and node.kind == "INNER" and not left.unlisted:
        only = [column.name for column in left.columns if column.name.lower() in right.index or right.unlisted]
    return union_by_name(relations, only)


def _values(node: exp.Values, outer: Scope) -> Relation:
    scope = outer.inner()
    rows = [row.expressions if isinstance(row, exp.Tuple) else [row] for row in node.expressions]
    items: list[Item] = []
    prefix, first = _VALUES_COLUMNS.get(scope.session.traits.family, ("column", 1))
    for n in range(len(rows[0])):
        flows = [value_of(row[n], scope) for row in rows if n < len(row) and not isinstance(row[n], exp.Literal)]
        items.append(Column(f"{prefix}{first + n}", either(flows) if flows else Flow()))
    return Relation(items, scope.rows)


def _is_limited(node: exp.Expr) -> bool:
    limit = node.args.get("limit")
    return bool(node.args.get("offset") or (limit and limit.text("expression").upper() != "ALL"))


def _limited(node: exp.Expr, relation: Relation, outer: Scope) -> Relation:
    """Applies an ORDER BY and a limit that stand outside a union or brackets."""
    is_limited = _is_limited(node)
    order = node.args.get("order") or (is_limited and node.unnest().args.get("order"))
    if not order:
        return relation
    scope = outer.over(FromItem("", relation))
    _sort(order, is_limited, relation.items, scope)
    return Relation(relation.items, scope.rows)


def _select(node: exp.Select, scope: Scope) -> Relation:
    args, traits, rows = node.args, scope.session.traits, scope.rows.feeds
    if source := args.get("from_"):
        add_item(source.this, scope)
    add_joins(node, scope)
    if args.get("match"):
        raise unsupported("MATCH_RECOGNIZE")
    if args.get("connect"):
        scope.shared["level"] = Flow()
    scope.windows = {window.name.lower(): window for window in args.get("windows") or ()}

    if traits.family != "clickhouse":
        scope.deferred = {}
    scope.alias_rule = Aliases.LATERAL if traits.aliases_in_select else Aliases.UNSEEN
    items: list[Item] = []
    ungrouped: list[Item] = []
    row_aliases = {}
    for projection in node.expressions:
        aggregates = scope.aggregates
        made = _projected(projection, scope)
        items += made
        if isinstance(projection.unalias(), _ROW_MAKERS):
            rows += [(ROWS, item.flow) for item in made if isinstance(item, Column)]
        if scope.aggregates == aggregates:
            ungrouped += made
        if isinstance(projection, exp.Alias) and len(made) == 1 and isinstance(made[0], Column):
            scope.aliases[made[0].name.lower()] = made[0].flow
            if scope.aggregates == aggregates:
                row_aliases[made[0].name.lower()] = made[0].flow

    # WHERE comes before aggregates and windows, so it can't mean their aliases.
    aliases, scope.aliases = scope.aliases, row_aliases
    scope.alias_rule = Aliases.LATERAL if traits.aliases_in_where else Aliases.UNSEEN
    decide_rows(scope, FILTER, args.get("where"), args.get("prewhere"))
    decide_rows(scope, JOIN, args.get("connect"))
    scope.alias_rule = Aliases.BEFORE_COLUMNS if traits.name == "bigquery" else Aliases.AFTER_COLUMNS
    if group := args.get("group"):
        if len(scope.sources) > 1:  # a name that several of them have is the one that is selected
            selected = {each.name.lower() for each in node.expressions if type(each) is exp.Column and each.table}
            outputs = {name: flow for name, flow in Relation(items, scope.rows).index.items() if name in selected}
            scope.aliases, aliases = outputs | scope.aliases, outputs | aliases
        if group.args.get("all") and not group.expressions:
            rows += [(GROUP_BY, flow) for flow in Relation(ungrouped, scope.rows).flows()]
        _keys(list(group.iter_expressions()), GROUP_BY, items, scope)
    scope.aliases = aliases
    if traits.family == "mysql":
        scope.alias_rule = Aliases.BEFORE_COLUMNS
    decide_rows(scope, FILTER, args.get("having"), args.get("qualify"))
    for window in scope.windows.values():  # one that nothing uses still needs its columns
        order = window.args.get("order")
        for key in (*(window.args.get("partition_by") or ()), *(order.expressions if order else ())):
            value_of(key, scope)
    _order(node, items, scope)
    if args.get("for_"):
        return Relation([Column("", fed_by(Relation(items, scope.rows).flows(), TRANSFORMATION))], scope.rows)
    return Relation(items, scope.rows)


def _order(node: exp.Select, items: list[Item], scope: Scope) -> None:
    distinct, order = node.args.get("distinct"), node.args.get("order")
    distinct_on = distinct and distinct.args.get("on")
    if distinct and not distinct_on:
        scope.rows.feeds += [(ROWS, flow) for flow in Relation(items, scope.rows).flows()]
        if scope.session.keeps_logic:
            note_logic(distinct, FILTER, scope.rows.feeds)
    decide_rows(scope, FILTER, node.args.get("limit"))
    if not distinct_on and not order:
        return
    scope.aliases = Relation(items, scope.rows).index
    scope.alias_rule = Aliases.BEFORE_COLUMNS
    if distinct_on:
        _keys([distinct_on], GROUP_BY, items, scope)
    if order:
        _sort(order, bool(distinct_on) or _is_limited(node), items, scope)


def _sort(order: exp.Expr, picks_rows: bool, items: list[Item], scope: Scope) -> None:
    """An order that picks no rows is no lineage, but the query still needs its columns."""
    feeds, count = scope.rows.feeds, len(scope.rows.feeds)
    _keys(order.expressions, SORT, items, scope)
    if not picks_rows:
        del feeds[count:]
    elif scope.session.keeps_logic:
        note_logic(order, SORT, feeds)


def _keys(keys: list[exp.Expr], role: int, items: list[Item], scope: Scope) -> None:
    """The keys of GROUP BY or ORDER BY, which can be positions in the result."""
    for key in keys:
        key = key.this if isinstance(key, exp.Ordered) else key
        if isinstance(key, _GROUPINGS):
            _keys(list(key.iter_expressions()), role, items, scope)
        elif isinstance(key, exp.Literal) and key.is_int:
            scope.session.uses.by_position(items[: int(key.name)])
            scope.rows.feeds.append((role, numbered(Relation(items, scope.rows), int(key.name))))
        elif isinstance(key, exp.Var) and key.name.upper() == "ALL":
            scope.rows.feeds += [(role, flow) for flow in Relation(items, scope.rows).flows()]
        else:
            decide_rows(scope, role, key)


def _projected(node: exp.Expr, scope: Scope) -> list[Item]:
    if isinstance(node, exp.Column) and not node.is_star:
        return [Column(node.name, value_of(node, scope))]
    if isinstance(node, exp.Star | exp.Column) or (isinstance(node, exp.Dot) and node.is_star):
        return star_items(node, scope, value_of)
    if isinstance(node, exp.Aliases):
        return generated_columns(node.this, [each.name for each in node.expressions], scope)
    if isinstance(node, exp.QueryTransform):
        raise unsupported("TRANSFORM with a script")
    if scope.session.traits.family == "spark" and isinstance(node, exp.Explode | exp.Inline | exp.Stack):
        return generated_columns(node, [], scope)
    if scope.session.traits.name == "duckdb" and (items := _duckdb_expansion(node, scope)) is not None:
        return items
    if variable := _assigned_variable(node, scope):
        return [Column(variable, value_of(node.expression, scope))]
    if scope.deferred and type(node) is exp.Alias and node.alias.lower() in scope.deferred:
        return [Column(node.alias, scope.column(node.alias))]
    return [Column(name_of(node) or _function_name(node, scope), value_of(node, scope))]


def _function_name(node: exp.Expr, scope: Scope) -> str:
    """PostgreSQL names a column after the function that makes it."""
    traits = scope.session.traits
    while isinstance(node, exp.Window | exp.Filter | exp.Cast | exp.Paren):
        node = node.this
    if traits.family != "postgres" or not isinstance(node, exp.Func) or isinstance(node, exp.Binary):
        return ""
    name = node.sql(traits.grammar, comments=False).partition("(")[0]
    return name.lower() if name.isidentifier() else ""


def _assigned_variable(node: exp.Expr, scope: Scope) -> str | None:
    """`SELECT @v = x` in T-SQL, or `SELECT @v := x` in MySQL, makes a column that is named as the variable."""
    assigns = isinstance(node, exp.EQ if scope.session.traits.family == "tsql" else exp.PropertyEQ)
    return f"@{node.this.name.lower()}" if assigns and isinstance(node.this, exp.Parameter) else None


def _duckdb_expansion(node: exp.Expr, scope: Scope) -> list[Item] | None:
    """An expression around COLUMNS() is repeated for each column, and UNNEST of a struct gives its fields."""
    if isinstance(node, exp.Like | exp.ILike) and node.this.is_star:
        return matching_columns(node, scope, value_of)
    if (
        isinstance(node, exp.Explode)
        and isinstance(node.this, exp.Column)
        and (flow := value_of(node.this, scope)).fields
    ):
        return fields_of(flow)
    found = (
        each for each in node.walk(prune=lambda each: isinstance(each, exp.Query)) if isinstance(each, exp.Columns)
    )
    chooser = next(found, None)
    if chooser is None or chooser.args.get("unpack"):
        return None
    items = matching_columns(chooser, scope, value_of)
    expanded: list[Item] = []
    for item in items:
        if isinstance(item, Unlisted) or (chooser is node):
            expanded.append(item)
            continue
        inner = scope.inner()
        inner.shared["columns()"] = item.flow
        single = node.transform(lambda each: exp.column("columns()") if isinstance(each, exp.Columns) else each)
        flow = fed_by([value_of(single, inner)])
        flow.expression = node.unalias()
        scope.aggregates += inner.aggregates
        expanded.append(Column(expanded_name(node.alias, chooser, item.name), flow))
    return expanded


def projected_items(nodes: list[exp.Expr], scope: Scope) -> list[Item]:
    return [item for node in nodes for item in _projected(node, scope)]
