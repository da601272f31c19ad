"""Finds the columns that an expression reads, and the role of each."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from sqlglot import exp

from headwater.sql.flows.graph import (
    AGGREGATION,
    CONDITIONAL,
    FILTER,
    IDENTITY,
    MASKED,
    READ,
    SORT,
    THROUGH,
    TRANSFORMATION,
    WINDOW,
    FieldFlow,
    Flow,
    either,
    fed_by,
    struct_of,
    wrapped,
)
from headwater.sql.flows.relations import Column, Relation
from headwater.sql.queries import dictionaries, functions, plsql
from headwater.sql.queries.scopes import Aliases, FromItem, Scope, numbered
from headwater.sql.queries.stars import matching_columns, star_items

Feeds = list[tuple[int, Flow]]
Pending = list[tuple[exp.Expr, int]]
Handler = Callable[[Any, int, Scope, Feeds, Pending], None]


_STRUCTURED = (
    *(exp.Parameter, exp.Placeholder, exp.Struct, exp.Tuple, exp.Dot, exp.JSONExtract, exp.JSONExtractScalar),
    *(exp.Bracket, exp.Array, exp.Coalesce, exp.Explode, exp.IgnoreNulls, exp.Case, exp.If, exp.ArrayAgg),
    *(exp.AnyValue, exp.Cast, exp.Query, exp.Anonymous),
)


def value_of(node: exp.Expr, scope: Scope) -> Flow:
    """The flow of an expression, with its fields apart if it is a struct."""
    while isinstance(node, exp.Paren | exp.Alias):
        node = node.this
    if isinstance(node, exp.Column):
        column = _column(node, scope)
        if type(column) is FieldFlow and column.expression is None:
            column.expression = node
        return column
    flow = _structured(node, scope)
    if flow is None:
        flow = Flow()
        feed(node, TRANSFORMATION, scope, flow.feeds)
    if not isinstance(node, exp.Parameter | exp.Placeholder) and flow.expression is None:
        flow.expression = node
    return flow


def feed(node: exp.Expr, role: int, scope: Scope, feeds: Feeds) -> None:
    """Adds all that the expression reads to `feeds`. Long chains of operators must not recurse."""
    if scope.session.keeps_logic:
        note_logic(node, role, feeds)
    pending = [(node, role)]
    while pending:
        node, role = pending.pop()
        kind: type = type(node)
        if kind is exp.Column:
            feeds.append((role, _column(node, scope)))
        elif kind is exp.Literal:
            continue
        elif handler := _handler(kind):
            handler(node, role, scope, feeds, pending)
        else:
            _operands(node, role, pending)


def decide_rows(scope: Scope, role: int, *conditions: exp.Expr | None) -> None:
    """The scope's rows depend on those of the conditions that the SQL has."""
    for condition in filter(None, conditions):
        feed(condition, role, scope, scope.rows.feeds)


def note_logic(node: exp.Expr, role: int, feeds: Feeds) -> None:
    """Puts a condition or a clause on the way of all that it decides."""
    marker = Flow()
    marker.expression = node
    feeds.append((role, marker))


def name_of(node: exp.Expr) -> str:
    """The name that an expression gives its column, or nothing."""
    while isinstance(node, exp.Paren | exp.Cast):
        node = node.this
    if isinstance(node, exp.Subquery) and isinstance(node.this, exp.Select) and not node.alias:
        return name_of(node.this.expressions[0])
    return node.output_name if isinstance(node, exp.Alias | exp.Column | exp.Dot | exp.Subquery) else ""


def _operands(node: exp.Expr, role: int, pending: Pending) -> None:
    for value in node.args.values():
        if isinstance(value, exp.Expr):
            pending.append((value, role))
        elif type(value) is list:
            pending += [(each, role) for each in value if isinstance(each, exp.Expr)]


def _column(node: Any, scope: Scope) -> Flow:
    args = node.args
    this, table = args["this"], args.get("table")
    if type(this) is exp.Identifier:
        if scope.session.traits.family == "oracle" and (flow := plsql.named(node, scope)):
            return flow
        if table is None:
            return scope.column(this.args["this"])
        if type(table) is exp.Identifier and not args.get("db"):
            return scope.path([table.args["this"], this.args["this"]])
        return scope.path([part.name for part in (args.get("catalog"), args.get("db"), table, this) if part])
    if isinstance(this, exp.Star):
        return Relation(star_items(node, scope, value_of), scope.rows).as_row()
    source = scope.source([table.name]) if table else None
    if table and (not source or source.element) and isinstance(this, exp.Literal):  # an element of ClickHouse's tuple
        return scope.path([part.name for part in (args.get("db"), table, this) if part])
    return numbered(source.relation, int(this.name)) if source and this.name.isdigit() else _variable(this, scope)


def _variable(node: exp.Expr, scope: Scope) -> Flow:
    name, variables = node.name.lower(), scope.session.state.variables
    if name.isdigit() and scope.session.traits.family in ("snowflake", "duckdb") and scope.sources:
        return scope.numbered(int(name))
    if isinstance(node, exp.Parameter) and (table := scope.session.state.temporaries.get(f"@{name}")):
        return wrapped(table.as_row(), IDENTITY, [(IDENTITY, table.rows)])
    return variables.get(f"@{name}" if isinstance(node, exp.Parameter) else name) or Flow()


def _structured(node: exp.Expr, scope: Scope) -> Flow | None:
    """Follows the expressions that build, carry or open a struct. None for all others."""
    if not isinstance(node, _STRUCTURED):
        return None
    if isinstance(node, exp.Parameter | exp.Placeholder):
        return _variable(node, scope)
    if isinstance(node, exp.Struct | exp.Tuple):
        return struct_of(field for each in node.expressions for field in _fields(each, scope))
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
        return wrapped(scope.session.uses.opened(value_of(node.this, scope), node.expression.name), IDENTITY)
    if isinstance(node, exp.JSONExtract | exp.JSONExtractScalar) and isinstance(node.expression, exp.JSONPath):
        flow = value_of(node.this, scope)
        for key in node.expression.find_all(exp.JSONPathKey):
            flow = scope.session.uses.opened(flow, key.name)
        return wrapped(flow, TRANSFORMATION)
    if isinstance(node, exp.Bracket) and len(node.expressions) == 1:
        flow, key = value_of(node.this, scope), node.expressions[0]
        flow = scope.session.uses.opened(flow, key.name) if key.is_string else flow
        return wrapped(
            flow, TRANSFORMATION, [] if isinstance(key, exp.Literal) else [(TRANSFORMATION, value_of(key, scope))]
        )
    if isinstance(node, exp.Array | exp.Coalesce) and (parts := [*node.iter_expressions()]):
        return wrapped(either([value_of(each, scope) for each in parts]), TRANSFORMATION)
    if isinstance(node, exp.Explode | exp.IgnoreNulls) and not node.expressions:
        return wrapped(value_of(node.this, scope), TRANSFORMATION)
    if isinstance(node, exp.Case | exp.If):
        return _chosen(node, scope)
    if isinstance(node, exp.ArrayAgg | exp.AnyValue):
        return _gathered(node, scope)
    if isinstance(node, exp.Cast) and isinstance(node.this, exp.Struct | exp.Array | exp.Anonymous):
        return _cast(node, scope)
    if isinstance(node, exp.Query):
        return scope.scalar(scope.query(node), is_struct=node.unnest().args.get("kind") == "STRUCT")
    if isinstance(node, exp.Anonymous) and node.name.lower() == "row":
        return struct_of(("", value_of(each, scope)) for each in node.expressions)
    if isinstance(node, exp.Anonymous) and scope.session.traits.family == "oracle":
        return plsql.called(node, scope, value_of)
    return None


def _fields(node: exp.Expr, scope: Scope) -> Iterable[tuple[str, Flow]]:
    if isinstance(node, exp.PropertyEQ):
        return [(node.this.name, value_of(node.expression, scope))]
    if node.is_star and not isinstance(node, exp.Query):
        items = star_items(node, scope, value_of)
        return [item if isinstance(item, Column) else ("", item.whole()) for item in items]
    return [(name_of(node), value_of(node, scope))]


def _cast(node: exp.Cast, scope: Scope) -> Flow:
    flow = wrapped(value_of(node.this, scope), TRANSFORMATION)
    shape = node.to.expressions[0] if node.to.is_type("array") and node.to.expressions else node.to
    names = [each.name.lower() for each in shape.expressions if isinstance(each, exp.ColumnDef)]
    if flow.fields and len(names) == len(flow.fields) and set(names) != set(flow.fields):
        flow.fields = dict(zip(names, flow.fields.values(), strict=True))
    return flow


def _chosen(node: exp.Expr, scope: Scope) -> Flow:
    tests, results = functions.tests_and_results(node)
    conditions: Feeds = []
    for test in filter(None, tests):
        feed(test, CONDITIONAL, scope, conditions)
    flows = [value_of(each, scope) for each in results if each and not isinstance(each, exp.Null | exp.Literal)]
    return wrapped(either(flows) if flows else Flow(), TRANSFORMATION, conditions)


def _gathered(node: exp.Expr, scope: Scope) -> Flow:
    scope.aggregates += 1
    order: Feeds = []
    inner = node.this
    while isinstance(inner, exp.Limit | exp.Order | exp.IgnoreNulls | exp.HavingMax | exp.Distinct):
        if isinstance(inner, exp.Distinct):
            inner = inner.expressions[0]
            continue
        for key in [inner.expression] if isinstance(inner, exp.HavingMax) else inner.expressions:
            feed(key, SORT, scope, order)
        inner = inner.this
    return wrapped(value_of(inner, scope), AGGREGATION, order)


def _push(pending: Pending, role: int, *nodes: exp.Expr | None) -> None:
    pending += [(node, role) for node in nodes if isinstance(node, exp.Expr)]


def _as_value(node: exp.Expr, role: int, scope: Scope, feeds: Feeds, pending: Pending) -> None:
    if (flow := _structured(node, scope)) is not None:
        feeds.append((role, flow))
    elif isinstance(node, exp.Dot) and isinstance(node.this, exp.Identifier):
        # `x.f()` is a function in the schema x, except where methods can be called on columns.
        if scope.session.traits.name == "duckdb" or node.expression.name in functions.XML_METHODS:
            feeds.append((role, scope.column(node.this.name)))
        _push(pending, role, node.expression)
    else:
        _operands(node, role, pending)


def _nothing(node: exp.Expr, role: int, scope: Scope, feeds: Feeds, pending: Pending) -> None:
    """Holds names that are not columns."""


def _condition(node: exp.Expr, role: int, scope: Scope, feeds: Feeds, pending: Pending) -> None:
    tests, results = functions.tests_and_results(node)
    _push(pending, THROUGH[role][CONDITIONAL], *tests)
    _push(pending, role, *results)


def _aggregate(node: exp.Expr, role: int, scope: Scope, feeds: Feeds, pending: Pending) -> None:
    scope.aggregates += 1
    if isinstance(node, exp.Count) and (
        node.this is None
        or isinstance(node.this, exp.Star)
        or (isinstance(node.this, exp.Column) and node.this.is_star)
    ):
        return
    inner = THROUGH[role][AGGREGATION + MASKED * isinstance(node, functions.MASKING)]
    rule = scope.alias_rule
    if rule is not Aliases.BEFORE_COLUMNS:
        _operands(node, inner, pending)
        return
    scope.alias_rule = Aliases.AFTER_COLUMNS  # in HAVING SUM(x), x is the column even if an alias hides it
    for operand in node.iter_expressions():
        feed(operand, inner, scope, feeds)
    scope.alias_rule = rule


def _hash(node: exp.Expr, role: int, scope: Scope, feeds: Feeds, pending: Pending) -> None:
    _operands(node, THROUGH[role][TRANSFORMATION + MASKED], pending)


def _anonymous(node: exp.Anonymous, role: int, scope: Scope, feeds: Feeds, pending: Pending) -> None:
    name = node.name.lower()
    if name == "getvariable" and node.expressions:
        feeds.append((role, scope.session.state.variables.get(node.expressions[0].name.lower()) or Flow()))
    elif name == "values" and "excluded" in (source.name for source in scope.sources):
        feeds += [(role, scope.path(["excluded", each.name])) for each in node.expressions]
    elif scope.session.traits.family == "clickhouse" and (lookup := dictionaries.looked_up(node, scope)):
        feeds += [(role, flow) for flow in lookup.attributes]
        _push(pending, THROUGH[role][CONDITIONAL], *lookup.keys)
        _push(pending, role, *lookup.defaults)
    elif scope.session.traits.family == "oracle" and (flow := plsql.called(node, scope, value_of)):
        feeds.append((role, flow))
    elif name == "choose":
        _push(pending, THROUGH[role][CONDITIONAL], *node.expressions[:1])
        _push(pending, role, *node.expressions[1:])
    elif result := scope.session.follow(node, scope):
        feeds.append((role, scope.scalar(result)))
    else:
        inner = THROUGH[role][TRANSFORMATION + MASKED] if name in functions.HASH_NAMES else role
        _push(pending, inner, *functions.value_arguments(node))


def _window(node: exp.Expr, role: int, scope: Scope, feeds: Feeds, pending: Pending) -> None:
    feed(node.this, role, scope, feeds)
    scope.aggregates += 1
    seen = set()
    window: exp.Expr | None = node
    while window and id(window) not in seen:
        seen.add(id(window))
        order = window.args.get("order")
        _push(
            pending, THROUGH[role][WINDOW], *window.args.get("partition_by") or (), *order.expressions if order else ()
        )
        window = scope.windows.get(window.text("alias").lower())


def _within_group(node: exp.Expr, role: int, scope: Scope, feeds: Feeds, pending: Pending) -> None:
    is_value = (
        isinstance(node.this, exp.PercentileCont | exp.PercentileDisc | exp.Mode) or node.this.name.lower() == "mode"
    )
    _push(pending, role, node.this)
    _push(pending, THROUGH[role][AGGREGATION if is_value else SORT], *node.expression.expressions)


def _qualified_by(inner: int) -> Handler:
    """For an aggregate's FILTER and ORDER BY, where `this` is the value and the rest only influence it."""

    def handle(node: exp.Expr, role: int, scope: Scope, feeds: Feeds, pending: Pending) -> None:
        _push(pending, role, node.this)
        _push(pending, THROUGH[role][inner], node.expression, *node.expressions)

    return handle


def _exists(node: exp.Expr, role: int, scope: Scope, feeds: Feeds, pending: Pending) -> None:
    if not isinstance(node.this, exp.Query):
        _operands(node, role, pending)
        return
    rows = scope.query(node.this).rows
    scope.rows.feeds.append((READ, rows))
    feeds.append((role, rows))


def _star(node: exp.Expr, role: int, scope: Scope, feeds: Feeds, pending: Pending) -> None:
    items = (
        matching_columns(node, scope, value_of) if isinstance(node, exp.Columns) else star_items(node, scope, value_of)
    )
    feeds += [(role, flow) for flow in Relation(items, scope.rows).flows()]


def _positional(node: exp.Expr, role: int, scope: Scope, feeds: Feeds, pending: Pending) -> None:
    feeds.append((role, scope.numbered(int(node.name))))


def _comprehension(node: exp.Expr, role: int, scope: Scope, feeds: Feeds, pending: Pending) -> None:
    element = value_of(node.args["iterator"], scope)
    names = [each.name for each in (node.expression, node.args.get("position")) if each]
    inner = scope.over(FromItem("", Relation([Column(name, element) for name in names], Flow())))
    feeds.append((role, fed_by([element, value_of(node.this, inner)])))
    if condition := node.args.get("condition"):
        feed(condition, THROUGH[role][CONDITIONAL], inner, feeds)


_HANDLERS: list[tuple[tuple[type, ...], Handler]] = [
    ((exp.Identifier, exp.DataType, exp.Var, exp.JSONPath, exp.NextValueFor), _nothing),
    ((exp.Case, exp.If, exp.DecodeCase, exp.Nvl2), _condition),
    ((exp.Window,), _window),
    ((exp.WithinGroup,), _within_group),
    ((exp.Filter,), _qualified_by(FILTER)),
    ((exp.Order, exp.HavingMax), _qualified_by(SORT)),
    ((exp.Exists,), _exists),
    ((exp.Star, exp.Columns), _star),
    ((exp.PositionalColumn,), _positional),
    ((exp.Comprehension,), _comprehension),
    (
        (exp.Query, exp.Dot, exp.Bracket, exp.Parameter, exp.Placeholder, exp.JSONExtract, exp.JSONExtractScalar),
        _as_value,
    ),
    (functions.ROW_PICKERS, lambda node, role, scope, feeds, pending: _operands(node, role, pending)),
    ((exp.AggFunc,), _aggregate),
    (functions.MASKING, _hash),
    ((exp.Anonymous,), _anonymous),
]


@cache
def _handler(kind: type) -> Handler | None:
    return next((handler for kinds, handler in _HANDLERS if issubclass(kind, kinds)), None)
