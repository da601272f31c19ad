"""Takes a SELECT's clauses and conditions apart."""

from collections.abc import Collection, Iterable, Mapping

from sqlglot import exp

from headwater.sql.provenance.matches import match_in
from headwater.sql.provenance.relations import alias_of, from_items, own_nodes, projections

_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Like, exp.ILike)
_KEEP_NULL = (exp.Paren, exp.Cast, exp.Lower, exp.Upper, exp.Trim, exp.DateTrunc, exp.TimestampTrunc)


def conjuncts(condition: exp.Expr | None) -> list[exp.Expr]:
    """The parts that AND joins. It may be a whole WHERE, HAVING or QUALIFY."""
    found, waiting = [], [condition] if condition else []
    while waiting:
        part = waiting.pop()
        if isinstance(part, exp.Where | exp.Having | exp.Qualify | exp.Paren):
            waiting.append(part.this)
        elif isinstance(part, exp.And):
            waiting += [part.expression, part.this]
        elif part != exp.true():
            found.append(part)
    return found


def all_of(conditions: Iterable[exp.Expr]) -> exp.Expr:
    return exp.and_(*(list(conditions) or [exp.true()]))


def substituted(tree: exp.Expr, values: Mapping[str, exp.Expr]) -> exp.Expr:
    """A copy, with an expression in the place of each column."""

    def value(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.Column):
            return node
        new = values[node.name.lower()].copy()
        return exp.Paren(this=new) if isinstance(new, exp.Binary | exp.Unary | exp.Predicate) else new

    return tree.transform(value)


def without_aliases(tree: exp.Expr) -> exp.Expr:
    return tree.transform(lambda node: exp.Column(this=node.this.copy()) if isinstance(node, exp.Column) else node)


def names_in(trees: Iterable[exp.Expr]) -> set[str]:
    return {column.name.lower() for tree in trees for column in tree.find_all(exp.Column)}


def aliases_in(tree: exp.Expr) -> set[str]:
    """The sources that it reads, other than those of its own subqueries."""
    inner = {alias_of(item) for select in tree.find_all(exp.Select) for item in from_items(select)}
    return {column.table.lower() for column in tree.find_all(exp.Column)} - inner


def columns_of(alias: str, trees: Iterable[exp.Expr]) -> set[str]:
    return {each.name.lower() for tree in trees for each in tree.find_all(exp.Column) if each.table.lower() == alias}


def has_aggregate(tree: exp.Expr) -> bool:
    return any(isinstance(node, exp.AggFunc) and _is_aggregate(node) for node in own_nodes(tree))


def _is_aggregate(call: exp.Expr) -> bool:
    if isinstance(call, exp.Min | exp.Max) and call.expressions:  # SQLite's LEAST and GREATEST
        return False
    while isinstance(call.parent, exp.Filter | exp.IgnoreNulls | exp.RespectNulls) and call.arg_key == "this":
        call = call.parent
    return not (isinstance(call.parent, exp.Window) and call.arg_key == "this")


def windows(trees: Iterable[exp.Expr]) -> list[exp.Window]:
    return [node for tree in trees for node in own_nodes(tree) if isinstance(node, exp.Window)]


def group_keys(select: exp.Expr) -> list[exp.Expr] | None:
    """None if it doesn't aggregate."""
    group = select.args.get("group")
    if not group:
        return [] if has_aggregate(select) else None
    keys: list[exp.Expr] = group.expressions
    if group.args.get("all") and not keys:
        keys = [each for each in projections(select).values() if not (has_aggregate(each) or windows([each]))]
    return [key for key in keys if key.find(exp.Column)]


def has_subtotals(select: exp.Expr) -> bool:
    group = select.args.get("group")
    return bool(group and (group.find(exp.Rollup, exp.Cube, exp.GroupingSets) or group.args.get("totals")))


def distinct_on(select: exp.Expr) -> list[exp.Expr]:
    on = select.args["distinct"].args.get("on") if select.args.get("distinct") else None
    return list(on.expressions) if on else []


def is_limited(select: exp.Expr) -> bool:
    return bool(select.args.get("limit") or select.args.get("offset"))


def padded_aliases(select: exp.Expr) -> set[str]:
    """The sources for which an outer join can give a row of NULLs."""
    aliases = list(map(alias_of, from_items(select)))
    padded: set[str] = set()
    for place, join in enumerate(select.args.get("joins") or (), 1):
        padded.update(aliases[place : place + 1] if join.side in ("LEFT", "FULL") else ())
        padded.update(aliases[:place] if join.side in ("RIGHT", "FULL") else ())
    return padded


def is_function_of(tree: exp.Expr, keys: Collection[exp.Expr]) -> bool:
    parts = tree.dfs(prune=lambda node: node in keys)
    return not any(isinstance(node, exp.Column | exp.Window | exp.AggFunc) and node not in keys for node in parts)


def never_null(condition: exp.Expr) -> list[exp.Expr]:
    """Expressions that are not NULL wherever the condition is true."""
    condition = condition.unnest()
    if isinstance(condition, exp.And):
        return never_null(condition.this) + never_null(condition.expression)
    if isinstance(condition, exp.Or):
        other = never_null(condition.expression)
        return [each for each in never_null(condition.this) if each in other]
    inner = condition.this.unnest() if isinstance(condition, exp.Not) else condition
    operands: list[exp.Expr] = []
    if isinstance(inner, _COMPARISONS) and not inner.find(exp.Any, exp.All):
        operands = [inner.this, inner.expression]
    elif isinstance(condition, exp.In | exp.Between):
        operands = [condition.this]
    elif isinstance(inner, exp.Is) and isinstance(inner.expression, exp.Null):
        operands = [inner.this] if (inner is not condition) != bool(inner.args.get("negate")) else []
    elif match := match_in(condition):
        operands = [key for key, is_strict in zip(condition.expressions, match.strict, strict=True) if is_strict]
    for operand in operands:  # which grows, as each is unwrapped
        if isinstance(operand, _KEEP_NULL):
            operands.append(operand.this)
    return operands


def is_pinned(key: exp.Expr, conditions: Iterable[exp.Expr]) -> bool:
    """Whether one of the conditions leaves it a single value."""
    tests = (each for each in conditions if isinstance(each, exp.EQ | exp.Is | exp.NullSafeEQ))
    return any(
        each.this.unnest() == key.unnest()
        and not each.args.get("negate")
        and not each.expression.find(exp.Column, exp.Any, exp.AggFunc, exp.Window)
        for each in tests
    )
