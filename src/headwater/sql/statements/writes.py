"""INSERT, UPDATE, DELETE and MERGE."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sqlglot import exp

from headwater.sql.flows.graph import FILTER, IDENTITY, JOIN, SORT, Flow, fed_by
from headwater.sql.flows.recorder import Recorder
from headwater.sql.flows.relations import Column, Item, Relation, Unlisted, gap, relation_of
from headwater.sql.gaps import unsupported
from headwater.sql.queries.expressions import decide_rows, feed, value_of
from headwater.sql.queries.joins import add_item, add_joins, share_columns, source_of
from headwater.sql.queries.scopes import FromItem, Scope
from headwater.sql.results import StatementKind


class Touched(NamedTuple):
    """What RETURNING and OUTPUT can see."""

    rows: Relation
    table: exp.Table | None = None
    written: Sequence[Item] = ()
    sources: Sequence[FromItem] = ()


def write(node: exp.Expr, outer: Scope, recorder: Recorder) -> Touched:
    by_kind: dict[str, Callable[..., Touched]] = {"update": update, "delete": delete, "merge": merge}
    return by_kind.get(node.key, insert)(node, outer, recorder)


def split_target(node: exp.Expr) -> tuple[exp.Table, list[str]]:
    """The table, and the columns that are listed after it."""
    table = node.this if isinstance(node, exp.Schema) else node
    if not isinstance(table, exp.Table):
        raise unsupported("A write to something other than a table")
    return table, [each.name for each in node.expressions] if isinstance(node, exp.Schema) else table.alias_column_names


def placed(values: Relation, table: exp.Table, listed: Sequence[str], recorder: Recorder) -> Relation:
    """The values under the names of the columns that they go into."""
    session = recorder.session
    recorder.fills(table, listed)
    places = [Column(name, Flow()) for name in listed] or session.read(table).items
    if values.items:
        session.uses.matched([values.items, places], may_grow=session.traits.family == "postgres" and not listed)
    if names := listed or recorder.columns_of(table):
        return Relation(list(map(Column, names, values.by_position(len(names)))), values.rows)
    if not any(isinstance(item, Unlisted) or item.flow.feeds or item.flow.origin for item in values.items):
        return Relation([], values.rows)
    tables = [] if session.is_temporary(table) else [session.table(table)]
    doubt = gap(
        f"The columns of {table.name} are not known, so they are taken to be named as in the query",
        tables,
        "List them.",
    )
    return Relation(
        [item for item in values.items if isinstance(item, Unlisted) or item.name], fed_by([values.rows, doubt])
    )


def insert(node: exp.Expr, outer: Scope, recorder: Recorder, values: Relation | None = None) -> Touched:
    if isinstance(node.this, exp.Directory):
        values = values or outer.query(node.expression)
        recorder.record(StatementKind.UNLOAD, outer.session.file(node.this.name), values)
        return Touched(values)
    table, listed = split_target(node.this)
    if values is None:
        query = node.expression or node.args.get("source")
        values = outer.query(query) if query else Relation([], Flow())
    if isinstance(node.expression, exp.Values) and outer.session.traits.family == "oracle" and len(values.items) == 1:
        values = _record(values, recorder.columns_of(table))
    if (
        isinstance(node.expression, exp.Values)
        and not values.unlisted
        and not listed
        and not recorder.columns_of(table)
    ):
        values = Relation([], Flow([(IDENTITY, values.rows), *((FILTER, flow) for flow in values.flows())]))
    partition = table.args.get("partition") or node.args.get("partition")
    if partition:
        listed = _around_partition(partition, listed, values, recorder.columns_of(table))
    written = values if node.args.get("by_name") else placed(values, table, listed, recorder)
    if node.args.get("by_name"):
        recorder.fills(table, [column.name for column in values.columns])
    if conflict := node.args.get("conflict"):
        keys = [each for key in conflict.args.get("conflict_keys") or () for each in key.find_all(exp.Identifier)]
        recorder.needs(table, [each.name for each in keys])
        if conflict.expressions:
            count, written = len(written.items), _upserted(node, conflict, table, written, outer)
            recorder.needs(table, [item.name for item in written.items[count:] if isinstance(item, Column)])
    is_overwrite = node.args.get("overwrite") and not (partition and recorder.session.is_temporary(table))
    recorder.change(StatementKind.OVERWRITE if is_overwrite else StatementKind.INSERT, table, written)
    others = Unlisted(lambda name: outer.session.read(table).column(name))
    return Touched(Relation([*written.items, others], written.rows), table, written.items)


def _record(values: Relation, columns: Sequence[str] | None) -> Relation:
    """PL/SQL's VALUES can be one record."""
    [record] = values.flows()
    if record.by_name and columns:
        return Relation([Column(name, record.field(name)) for name in columns], values.rows)
    return Relation(relation_of(record).items, values.rows) if record.fields or record.by_name else values


def _around_partition(
    partition: exp.Expr, listed: list[str], values: Relation, known: Sequence[str] | None
) -> list[str]:
    """A partition with a value takes no column from the query, and the others take its last ones."""
    fixed = {each.this.name.lower() for each in partition.expressions if isinstance(each, exp.EQ)}
    dynamic = [each.name for each in partition.expressions if not isinstance(each, exp.EQ)]
    if len(listed) == len(values.items) or not (listed or known):
        return listed
    keys = fixed | {name.lower() for name in dynamic}
    return [*(name for name in listed or known or () if name.lower() not in keys), *dynamic]


def _upserted(node: exp.Expr, conflict: exp.Expr, table: exp.Table, written: Relation, outer: Scope) -> Relation:
    scope = outer.inner()
    query = node.expression
    qualifiers = () if table.alias else tuple(part.name.lower() for part in table.parts[:-1])
    target = FromItem(table.alias_or_name.lower(), outer.session.read(table), qualifiers)
    # MySQL lets the assignments read the query's own tables.
    if conflict.args.get("duplicate") and isinstance(query, exp.Select) and query.args.get("from_"):
        add_item(query.args["from_"].this, scope)
        add_joins(query, scope)
    listed = Relation(
        [Column(each.name, target.relation.column(each.name)) for each in written.columns],
        Flow(),
        target.relation.stored,
    )
    scope.sources.append(target._replace(relation=listed) if scope.sources else target)
    proposed = Relation(written.items, Flow(), Unlisted(lambda _: Flow()))
    scope.sources += [FromItem(name, proposed, is_hidden=True) for name in ("excluded", query.alias.lower()) if name]
    columns = [column for each in conflict.expressions for _, column in _assigned(each, scope)]
    decide_rows(scope, FILTER, conflict.args.get("where"))
    return Relation([*written.items, *columns], fed_by([written.rows, scope.rows]))


def multi_insert(node: exp.MultitableInserts, outer: Scope, recorder: Recorder) -> None:
    source = node.args["source"]
    if not isinstance(node.expressions[0], exp.ConditionalInsert):
        for branch in node.expressions:
            query = branch.expression.copy()
            query.set("from_", exp.From(this=source.copy()))
            insert(branch, outer, recorder, outer.query(query))
        return
    relation = outer.query(source)
    earlier: list[exp.Expr] = []
    deciding: list[exp.Expr] = []
    for branch in node.expressions:
        if condition := branch.expression:
            earlier.append(condition)
            deciding = list(earlier) if node.text("kind").upper() == "FIRST" else [condition]
        elif branch.args.get("else_"):
            deciding = earlier
        scope = outer.over(FromItem("", relation))
        decide_rows(scope, FILTER, *deciding)
        items = scope.query(branch.this.expression).items if branch.this.expression else relation.items
        insert(branch.this, outer, recorder, Relation(items, scope.rows))


def _assigned(node: exp.Expr, scope: Scope) -> list[tuple[str, Column]]:
    """What one item of SET writes, each column with the qualifier that it was given."""
    if not isinstance(node, exp.EQ):
        raise unsupported("This form of SET")
    flow = value_of(node.expression, scope)
    targets = node.this.expressions if isinstance(node.this, exp.Tuple) else [node.this.unnest()]
    if node.this.name.upper() in ("ROW", "__ROW__") and (flow.fields or flow.by_name):  # PL/SQL's SET ROW = record
        names = flow.fields or [column.name for column in scope.sources[0].relation.columns]
        if not names:
            scope.rows.feeds += [(IDENTITY, each.gap()) for each in scope.sources[0].relation.unlisted]
        return [("", Column(name, flow.field(name))) for name in names]
    if isinstance(node.this, exp.Parameter):
        scope.session.state.variables[f"@{node.this.name.lower()}"] = flow
    flows = list(flow.fields.values()) if len(targets) > 1 and flow.fields else [flow] * len(targets)
    assigned = []
    for target, value in zip(targets, flows, strict=False):
        while isinstance(target, exp.Bracket | exp.Dot):
            target = target.this
        if isinstance(target, exp.Column):
            path = [part.name for part in target.parts]
            length = next((n for n in range(1, len(path)) if scope.source(path[:n])), 0)
            assigned.append((path[length - 1].lower() if length else "", Column(path[length], value)))
    return assigned


def _tables_in(node: exp.Expr) -> list[exp.Table]:
    """The tables of a FROM item and its joins, but not those in subqueries."""
    joined = [table for join in node.args.get("joins") or () for table in _tables_in(join.this)]
    if isinstance(node, exp.Subquery) and isinstance(node.this, exp.Table | exp.Subquery):
        return [*_tables_in(node.this), *joined]
    return [node, *joined] if isinstance(node, exp.Table) else joined


def _meant(target: exp.Table, tables: list[exp.Table], scope: Scope) -> exp.Table | None:
    """The table of the FROM clause that the target is another mention of."""
    if target.alias:
        return None
    name = target.name.lower()
    by_alias = (table for table in tables if table.alias.lower() == name and not target.db)
    by_name = (
        table
        for table in tables
        if table.name.lower() == name and (not target.db or table.db.lower() == target.db.lower())
    )
    is_lenient = scope.session.traits.family in ("tsql", "mysql")
    return next(by_alias, None) or next(
        (table for table in by_name if is_lenient or (not table.alias and table.db == target.db)), None
    )


def _filtered(node: exp.Expr, scope: Scope, targets: Sequence[exp.Table]) -> Flow:
    """What decides the rows that change. A target is an input only if one of its columns is read."""
    decide_rows(scope, FILTER, node.args.get("where"))
    if node.args.get("limit"):
        decide_rows(scope, SORT, node.args.get("order"))
    own = [scope.session.read(table).rows for table in targets if not scope.cte(table.name.lower())]
    return Flow([each for each in scope.rows.feeds if each[1] not in own])


def _base_table(table: exp.Table, node: exp.Expr) -> exp.Table:
    """T-SQL can write through a CTE, to the one table that it reads."""
    ctes = node.args["with_"].expressions if node.args.get("with_") and not table.db else []
    for cte in ctes:
        if cte.alias.lower() == table.name.lower():
            source = cte.this.args.get("from_")
            if not source or not isinstance(source.this, exp.Table) or cte.this.args.get("joins"):
                raise unsupported("A write through a CTE that reads several tables")
            return source.this if source.this.name.lower() == table.name.lower() else _base_table(source.this, node)
    return table


def update(node: exp.Update, outer: Scope, recorder: Recorder) -> Touched:
    scope = outer.inner()
    first, _ = split_target(node.this)
    source = node.args.get("from_")
    meant = source and _meant(first, _tables_in(source.this), scope)
    if not meant:
        add_item(first, scope)
    if source:
        add_item(source.this, scope)
        add_joins(source, scope)
    targets = [meant] if meant else _tables_in(first)
    written: dict[int, list[Item]] = {}
    for assignment in node.expressions:
        for qualifier, column in _assigned(assignment, scope):
            written.setdefault(_owner(qualifier, column.name, targets, recorder), []).append(column)
    rows = _filtered(node, scope, [targets[number] for number in written])
    is_total = not node.args.get("where") and len(scope.sources) == 1
    for number, items in written.items():
        recorder.change(
            StatementKind.UPDATE, _base_table(targets[number], node), Relation(items, rows), replaces=is_total
        )
    changed = {item.name.lower(): item for item in written.get(0, ()) if isinstance(item, Column)}
    unchanged = [changed.pop(item.name.lower(), item) if isinstance(item, Column) else item for item in scope.star]
    returned = Relation([*unchanged, *changed.values()], scope.rows)
    return Touched(returned, targets[0], written.get(0, ()), scope.sources)


def _owner(qualifier: str, column: str, targets: list[exp.Table], recorder: Recorder) -> int:
    """Which of the tables of MySQL's UPDATE a, b has the column that is set."""
    if len(targets) == 1:
        return 0
    if qualifier:
        return [table.alias_or_name.lower() for table in targets].index(qualifier)
    schemas = [recorder.columns_of(table) for table in targets]
    owners = [n for n, names in enumerate(schemas) if names and column.lower() in map(str.lower, names)]
    return owners[0] if owners else next((n for n, names in enumerate(schemas) if not names), 0)


def delete(node: exp.Delete, outer: Scope, recorder: Recorder) -> Touched:
    scope = outer.inner()
    named, using = node.args.get("tables") or [], node.args.get("using") or []
    sources = [node.this, *using] if node.this else named
    if using and scope.session.traits.family == "mysql":
        named, sources = _tables_in(node.this), using
    tables = [table for source in sources for table in _tables_in(source)]
    targets = [_meant(each, tables, scope) or each for each in named] or tables[:1]
    for source in [*(each for each in targets if not any(each is table for table in tables)), *sources]:
        add_item(source, scope)
    rows = _filtered(node, scope, targets)
    for target in targets:
        empties = scope.session.is_temporary(target) and not node.args.get("where") and len(scope.sources) == 1
        kind = StatementKind.TRUNCATE if empties else StatementKind.DELETE
        recorder.change(kind, _base_table(target, node), Relation([], rows))
    return Touched(Relation(scope.star, scope.rows), targets[0], (), scope.sources)


def merge(node: exp.Merge, outer: Scope, recorder: Recorder) -> Touched:
    table, _ = split_target(node.this)
    scope, unmatched = outer.inner(), outer.inner()
    target = source_of(table, scope)
    add_item(node.args["using"], unmatched)
    scope.add(target)
    for source in unmatched.sources:
        scope.add(source)
    scope.rows.feeds.append((IDENTITY, unmatched.rows))
    if shared := node.args.get("using_cond"):
        share_columns([each.name for each in shared], "RIGHT", len(target.relation.items), scope)
    decide_rows(scope, JOIN, node.args.get("on"))
    incoming = Relation(unmatched.star, Flow())
    items: list[Item] = []
    for when in node.args["whens"].expressions:
        action = when.args["then"]
        visible = unmatched if isinstance(action, exp.Insert) else scope
        if when.args.get("source"):
            visible = outer.inner()
            visible.sources.append(target)
            scope.rows.feeds.append((IDENTITY, visible.rows))
        for condition in (when.args.get("condition"), action.args.get("where")):
            if condition:
                feed(condition, FILTER, visible, scope.rows.feeds)
        if isinstance(action, exp.Insert | exp.Update):
            written = _merged(action, table, incoming, visible, recorder)
            items += written.items
            scope.rows.feeds.append((IDENTITY, written.rows))
    recorder.change(StatementKind.MERGE, _base_table(table, node), Relation(items, _filtered(node, scope, [table])))
    return Touched(Relation(scope.star, scope.rows), table, items, scope.sources)


def _merged(action: exp.Expr, table: exp.Table, incoming: Relation, scope: Scope, recorder: Recorder) -> Relation:
    parts = list(action.iter_expressions())
    listed = action.this.expressions if isinstance(action.this, exp.Tuple) else []
    is_by_name = any(isinstance(each, exp.Alias) and each.alias.lower() == "name" for each in listed)
    if is_by_name or (parts and isinstance(parts[0], exp.Star)):
        if not (names := recorder.columns_of(table)):
            return incoming
        present = [name for name in names if name.lower() in incoming.index or incoming.unlisted]
        return Relation([Column(name, incoming.column(name)) for name in present], Flow())
    if isinstance(action, exp.Update) and parts:
        assignments = [each for each in parts if not isinstance(each, exp.Where)]
        columns = [column for each in assignments for _, column in _assigned(each, scope)]
        recorder.needs(table, [column.name for column in columns])
        return Relation([*columns], Flow())
    if isinstance(action.expression, exp.Tuple):
        values = action.expression.expressions
        incoming = Relation([Column(each.output_name, value_of(each, scope)) for each in values], Flow())
    return placed(incoming, table, [each.name for each in listed], recorder)
