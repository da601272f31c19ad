"""Adds the items of a FROM clause to a scope."""

from sqlglot import exp

from headwater.sql.flows.graph import JOIN, ROWS, TRANSFORMATION, Flow, either, fed_by, wrapped
from headwater.sql.flows.relations import (
    Column,
    Item,
    Relation,
    gap,
    starred_tables,
    unlisted_tables,
    without,
)
from headwater.sql.queries.expressions import decide_rows, note_logic, value_of
from headwater.sql.queries.pivots import pivoted
from headwater.sql.queries.scopes import FromItem, Scope
from headwater.sql.queries.table_functions import called, elements, semantic_query, unnested


def add_item(node: exp.Expr, scope: Scope) -> None:
    _add_alone(node, scope)
    add_joins(node, scope)


def add_joins(node: exp.Expr, scope: Scope) -> None:
    waiting = list(node.args.get("laterals") or ())
    for join in node.args.get("joins") or ():
        # LATERAL VIEW can stand before a join or after it, and the tree doesn't keep the order.
        while waiting and _start(waiting[0]) < _start(join):
            add_item(waiting.pop(0), scope)
        _join(join, scope)
    for lateral in waiting:
        add_item(lateral, scope)


def _start(node: exp.Expr) -> int:
    return min((each.meta.get("start", 0) for each in node.find_all(exp.Identifier) if "start" in each.meta), default=0)


def _add_alone(node: exp.Expr, scope: Scope) -> None:
    node = node.this if isinstance(node, exp.Final | exp.Stream) else node
    inner = node.this
    if isinstance(node, exp.Subquery) and not node.alias and _is_bracketed_join(inner):
        add_item(inner, scope)
        return
    source = source_of(node, scope)
    if not isinstance(inner, exp.Query | exp.Identifier) and not starred_tables(source.relation.items):
        # An array gives a row for each of its elements.
        made = [column.flow for column in source.relation.columns] + [*filter(None, [source.element])]
        scope.rows.feeds += [(ROWS, flow) for flow in made]
    for pivot in node.args.get("pivots") or ():
        relation = pivoted(pivot, source, scope).renamed(pivot.alias_column_names)
        source = FromItem(pivot.alias.lower() or source.name, relation)
    scope.add(source)


def _is_bracketed_join(node: exp.Expr) -> bool:
    return isinstance(node, exp.Table) or (
        isinstance(node, exp.Subquery) and bool(node.args.get("joins") or node.alias or _is_bracketed_join(node.this))
    )


def source_of(node: exp.Expr, scope: Scope) -> FromItem:
    alias = node.args.get("alias")
    name = alias.name.lower() if alias else ""
    names = [each.name for each in alias.args.get("columns") or ()] if alias else []
    inner, renamed = node.this, scope.session.uses.renamed
    if isinstance(inner, exp.SemanticView):
        return FromItem(name, renamed(semantic_query(inner, scope), names))
    if isinstance(inner, exp.DirectoryStage):
        return FromItem(name, scope.session.stored(scope.session.file(inner.name)))
    if (isinstance(node, exp.Table) and not isinstance(inner, exp.Func)) or isinstance(inner, exp.DynamicIdentifier):
        return _table(node, name, names, scope)
    if isinstance(node, exp.Unnest):
        return unnested(node, name, names, scope)
    if isinstance(node, exp.Lateral) and isinstance(inner, exp.Unnest):
        return unnested(inner, name, names, scope) if alias else source_of(inner, scope)
    if isinstance(node, exp.AtIndex | exp.Pivot | exp.Alias | exp.Column):
        return _nested_column(node, scope)
    if isinstance(node, exp.Lateral) and isinstance(inner, exp.Query):
        return FromItem(name or inner.alias.lower(), renamed(scope.query(inner), names or inner.alias_column_names))
    if isinstance(node, exp.Subquery | exp.Values):
        return FromItem(name, renamed(_derived(node, scope), names))
    if inner is not None and inner.is_string:
        return _table(exp.to_table(inner.name, dialect=scope.session.traits.grammar), name, names, scope)
    item = called(inner, name, names, scope)
    return _numbered(item) if node.args.get("ordinality") and len(names) < 2 else item


def _numbered(item: FromItem) -> FromItem:
    """WITH ORDINALITY adds a column. A longer list of names has one for it already."""
    rows = item.relation
    position = Column("ordinality", fed_by((each.flow for each in rows.columns), TRANSFORMATION))
    return FromItem(item.name, Relation([*rows.items, position], rows.rows, rows.stored), element=item.element)


def _derived(node: exp.Expr, scope: Scope) -> Relation:
    """A subquery that isn't LATERAL sees the queries around this one, but not its neighbours."""
    if scope.session.traits.name in ("duckdb", "snowflake") or not scope.outer:
        return scope.query(node)
    inner = node.this
    if isinstance(inner, exp.Subquery) and _is_bracketed_join(inner):
        joined = scope.outer.inner()
        add_item(inner, joined)
        return Relation(joined.star, joined.rows)
    return scope.outer.query(node)


def _table(node: exp.Expr, name: str, names: list[str], scope: Scope) -> FromItem:
    assert isinstance(node, exp.Table)
    session, own = scope.session, node.name.lower()
    if not node.args.get("db"):
        if (cte := scope.cte(own)) and not session.temporary_key(node).startswith(("#", "@")):
            return FromItem(name or own, session.uses.renamed(cte, names))
        if own == "dual" and session.traits.family in ("oracle", "mysql", "snowflake"):
            return FromItem(name, Relation([], Flow()))
    elif session.traits.name in ("bigquery", "redshift"):
        path = [part.name for part in node.parts]
        if (holder := scope.source(path[:1])) and (
            not holder.qualifiers
            or (session.traits.name == "bigquery" and len(path) == 2 and path[1].lower() in holder.relation.index)
        ):
            return elements(name or own, wrapped(scope.path(path), TRANSFORMATION))
    qualifiers = () if name else tuple(part.name.lower() for part in node.parts[:-1]) or ("",)
    return FromItem(name or own, session.uses.renamed(session.read(node), names), qualifiers)


def _nested_column(node: exp.Expr, scope: Scope) -> FromItem:
    """Redshift's `t.items AS item AT n` and `UNPIVOT t.x AS v AT k`, and ClickHouse's ARRAY JOIN."""
    node = node.this if isinstance(node, exp.Pivot) else node
    value = node.this if isinstance(node, exp.AtIndex) else node
    element = wrapped(value_of(value, scope), TRANSFORMATION)
    position = [Column(node.expression.name, element)] if isinstance(node, exp.AtIndex) else []
    return elements(value.alias_or_name.lower(), element, position)


def _join(join: exp.Join, scope: Scope) -> None:
    args = join.args
    width, count = len(scope.star), len(scope.sources)
    add_item(join.this, scope)
    if scope.session.keeps_logic and (join.side or join.kind in ("SEMI", "ANTI")):
        note_logic(exp.var(f"{join.side or join.kind} JOIN"), JOIN, scope.rows.feeds)
    for extra in join.expressions:
        add_item(extra, scope)
    if args.get("using") or join.method == "NATURAL":
        share_columns([each.name for each in args.get("using") or ()], join.side, width, scope)
    decide_rows(scope, JOIN, args.get("on"), args.get("match_condition"))
    if args.get("kind") and join.kind in ("SEMI", "ANTI"):
        del scope.star[width:]
        scope.sources[count:] = [source._replace(is_hidden=True) for source in scope.sources[count:]]
    for pivot in args.get("pivots") or ():
        relation = pivoted(pivot, FromItem("", Relation(scope.star, scope.rows)), scope)
        relation = relation.renamed(pivot.alias_column_names)
        scope.sources, scope.star = [], []
        scope.add(FromItem(pivot.alias.lower(), relation))


def share_columns(names: list[str], side: str, width: int, scope: Scope) -> None:
    """Joins the first `width` items of the scope to the rest by USING, or as NATURAL if there are no names."""
    left, right = Relation(scope.star[:width], scope.rows), Relation(scope.star[width:], scope.rows)
    if not names:
        names = [column.name for column in left.columns if column.name.lower() in right.index]
        if left.unlisted or right.unlisted:
            tables = unlisted_tables(left, right)
            scope.rows.feeds.append((JOIN, gap("A NATURAL join's columns are not known", tables, "Use USING.")))
    shared: list[Item] = []
    for name in names:
        ours, theirs = (scope.session.uses.named(each.column(name)) for each in (left, right))
        scope.rows.feeds += [(JOIN, ours), (JOIN, theirs)]
        flow = either([ours, theirs]) if side == "FULL" else theirs if side == "RIGHT" else ours
        scope.shared[name.lower()] = flow
        shared.append(Column(name, flow))
    keys = {name.lower() for name in names}

    if scope.session.traits.name in ("duckdb", "sqlite") and not left.unlisted:
        # These leave a shared column where the left side has it, and the standard puts it first.
        in_place = [
            Column(each.name, scope.shared[each.name.lower()]) if each.name.lower() in keys else each
            for each in left.columns
        ]
        scope.star = [*in_place, *without(right.items, keys)]
    else:
        scope.star = [*shared, *without(left.items, keys), *without(right.items, keys)]
