"""CREATE, CLONE, ALTER, RENAME and DROP, and the loading of files."""

from collections.abc import Iterator
from typing import Literal

from sqlglot import exp

from headwater.model.lineage.uses import Altered
from headwater.sql.flows.graph import IDENTITY, READ, Flow, fed_by
from headwater.sql.flows.recorder import Recorder, named_items
from headwater.sql.flows.relations import Column, Item, Relation, Unlisted, named_after
from headwater.sql.gaps import unsupported
from headwater.sql.parsing.steps import Load
from headwater.sql.queries.federated import read_remotely
from headwater.sql.queries.scopes import Scope
from headwater.sql.results import Schema, StatementKind
from headwater.sql.statements.writes import placed, split_target

_LAYOUT = (
    *(exp.PartitionedByProperty, exp.ClusterProperty, exp.ClusteredByProperty),
    *(exp.SortKeyProperty, exp.DistKeyProperty, exp.Order),
)
_LOCATION_OPTIONS = ("uris", "path", "location", "external_location")
_DEFAULTS = (
    *(exp.DefaultColumnConstraint, exp.AutoIncrementColumnConstraint),
    *(exp.ComputedColumnConstraint, exp.GeneratedAsIdentityColumnConstraint),
)
_BORROWING = (exp.LikeProperty, exp.InheritsProperty, exp.PartitionedOfProperty)


def create(node: exp.Create, scope: Scope, recorder: Recorder) -> None:
    table, _ = split_target(node.this)
    session = scope.session
    properties = list(node.args["properties"].expressions) if node.args.get("properties") else []
    is_temporary = any(isinstance(each, exp.TemporaryProperty | exp.VolatileProperty) for each in properties)
    kind = StatementKind.CREATE_VIEW if node.kind == "VIEW" else StatementKind.CREATE_TABLE
    declared = _declared(node, properties, recorder)
    if clone := node.args.get("clone"):
        kind, relation = StatementKind.CLONE, session.read(clone.this)
    elif node.expression:
        server = node.expression.meta.get("server")
        relation = read_remotely(node.expression, server, scope) if server else scope.query(node.expression)
        if session.traits.family == "mysql" and kind is StatementKind.CREATE_TABLE:
            extra = [Column(name, Flow()) for name, _ in declared or () if name.lower() not in relation.index]
            relation = Relation([*extra, *relation.items], relation.rows)
        else:
            relation = session.uses.renamed(relation, [name for name, _ in declared or ()])
    elif files := _external_files(properties, is_temporary):
        sources = [session.stored(session.file(file)) for file in files]
        columns: list[Item] = [
            Column(name, fed_by(each.column(name) for each in sources)) for name, _ in declared or ()
        ]
        relation = Relation(
            columns or (sources[0].items if is_temporary else []), fed_by(each.rows for each in sources)
        )
    else:
        borrowed = _borrowed(node, recorder)
        relation = Relation([borrowed.get(name) or Column(name, Flow()) for name, _ in declared or ()], Flow())
    for each in properties:
        if node.expression and isinstance(each, _LAYOUT):
            for flow in filter(None, (relation.index.get(name.name.lower()) for name in each.find_all(exp.Identifier))):
                session.uses.named(flow)
    if not is_temporary:
        _note_rules(node.this, table, recorder)
        for column, formula in _generated(node):
            session.uses.generated(session.table(table), column, [each.name for each in formula.find_all(exp.Column)])
    if node.args.get("exists") and not (is_temporary or node.expression or clone) and recorder.columns_of(table):
        recorder.record(kind, session.table(table), Relation([], relation.rows))
        return
    define(kind, table, relation, recorder, is_temporary, dict(declared or ()))


def _borrowed(node: exp.Create, recorder: Recorder) -> dict[str, Column]:
    """The columns of LIKE and INHERITS. They have no values, and go when the other table loses them."""
    session = recorder.session
    models = (
        model for each in node.find_all(exp.LikeProperty, exp.InheritsProperty) for model in each.find_all(exp.Table)
    )
    return {column.name: named_after([column], Flow()) for model in models for column in session.read(model).columns}


def _generated(node: exp.Create) -> Iterator[tuple[str, exp.Expr]]:
    for column in node.this.expressions if isinstance(node.this, exp.Schema) else ():
        if formula := column.find(exp.ComputedColumnConstraint, exp.GeneratedAsIdentityColumnConstraint):
            yield column.name, formula


def _note_rules(node: exp.Expr, table: exp.Table, recorder: Recorder) -> None:
    """Whether each column that is defined or altered may be null, and whether it has a default."""
    if recorder.session.is_temporary(table):
        return
    for column in node.find_all(exp.ColumnDef):
        rules = column.find_all(exp.NotNullColumnConstraint, exp.PrimaryKeyColumnConstraint)
        is_serial = bool(column.kind and column.kind.this.name.endswith("SERIAL"))
        key = recorder.session.table(table), column.name.lower()
        recorder.is_nullable[key] = all(rule.args.get("allow_null") for rule in rules)
        recorder.has_default[key] = is_serial or bool(column.find(*_DEFAULTS))
    if isinstance(node, exp.AlterColumn):
        key, args = (recorder.session.table(table), node.name.lower()), node.args
        if args.get("allow_null") is not None:
            recorder.is_nullable[key] = args["allow_null"]
        elif args.get("default") or args.get("drop"):
            recorder.has_default[key] = not args.get("drop")


def define(
    kind: StatementKind,
    table: exp.Table,
    relation: Relation,
    recorder: Recorder,
    is_temporary: bool = False,
    types: dict[str, str | None] | None = None,
) -> None:
    session = recorder.session
    relation = Relation(named_items(relation), relation.rows)
    if is_temporary or (session.is_temporary(table) and not _is_shadowed(table, recorder)):
        session.state.temporaries[session.temporary_key(table)] = relation
        return
    target, schema = session.table(table), schema_of(relation, types)
    recorder.record(kind, target, relation, schema)
    session.define(target, [name for name, _ in schema or ()])


def _is_shadowed(table: exp.Table, recorder: Recorder) -> bool:
    """A plain CREATE makes a permanent table, even while a temporary one has its name."""
    key = recorder.session.temporary_key(table)
    return key in recorder.session.state.temporaries and key[0] not in "#@" and not table.db.startswith("_")


def schema_of(relation: Relation, types: dict[str, str | None] | None = None) -> Schema | None:
    if relation.unlisted or not relation.items:
        return None
    return tuple(
        (item.name, (types or {}).get(item.name)) for item in named_items(relation) if isinstance(item, Column)
    )


def _declared(node: exp.Create, properties: list[exp.Expr], recorder: Recorder) -> Schema | None:
    """None if it borrows columns that aren't known."""
    own = node.this.expressions if isinstance(node.this, exp.Schema) else []
    borrowed = [each for each in properties if isinstance(each, _BORROWING)]
    partitions = [
        column
        for each in properties
        if isinstance(each, exp.PartitionedByProperty) and not node.expression
        for column in each.this.expressions
        if isinstance(column, exp.ColumnDef)
    ]
    columns: dict[str, str | None] = {}
    for each in (*borrowed, *own, *partitions):
        if isinstance(each, exp.ColumnDef | exp.Identifier | exp.Column):
            kind = each.args.get("kind")
            columns[each.name] = kind.sql(recorder.session.traits.grammar) if kind else None
        elif isinstance(each, _BORROWING):
            for model in each.find_all(exp.Table):
                if not (names := recorder.columns_of(model)):
                    return None
                columns.update(dict.fromkeys(names))
    return tuple(columns.items())


def _external_files(properties: list[exp.Expr], is_temporary: bool) -> list[str]:
    """The files that a table only describes. A managed table's LOCATION is where it is kept, and no source."""
    is_external = is_temporary or any(isinstance(each, exp.ExternalProperty) for each in properties)
    files = []
    for option in (each for outer in properties for each in outer.find_all(exp.Property)):
        if isinstance(option, exp.LocationProperty) and is_external:
            files.append(option.name)
        elif option.name.lower() in _LOCATION_OPTIONS and (is_external or option.name.lower() == "external_location"):
            files += [each.name for each in option.args["value"].find_all(exp.Literal)]
    return [file for file in files if file]


def drop(node: exp.Drop, recorder: Recorder) -> None:
    session = recorder.session
    for table in node.args.get("tables") or ():
        if session.is_temporary(table) or node.args.get("temporary"):
            session.state.temporaries.pop(session.temporary_key(table), None)
        else:
            recorder.record(StatementKind.DROP, session.table(table), Relation([], Flow()))


def rename(old: exp.Table, new: exp.Table, recorder: Recorder) -> None:
    session = recorder.session
    if session.is_temporary(old):
        session.state.temporaries[session.temporary_key(new)] = session.read(old)
        session.state.temporaries.pop(session.temporary_key(old), None)
        return
    # These keep a table in its schema. In the others, an unqualified new name is in the default one.
    if not new.db and session.traits.family in ("postgres", "bigquery", "duckdb", "oracle", "sqlite", "trino", "ansi"):
        new = exp.Table(
            this=new.this.copy(), **{part: old.args[part].copy() for part in ("db", "catalog") if old.args.get(part)}
        )
    source, target = session.table(old), session.table(new)
    relation = session.stored(source)
    recorder.record(
        StatementKind.RENAME, target, Relation([*relation.columns], relation.rows), schema_of(relation), source
    )
    session.define(target, session.columns_of(source))


def alter(node: exp.Alter, recorder: Recorder) -> None:
    table, _ = split_target(node.this)
    session = recorder.session
    for action in node.args.get("actions") or ():
        if isinstance(action, exp.AlterRename) and isinstance(action.this, exp.Table):
            rename(table, action.this, recorder)
        elif isinstance(action, exp.SwapTable):
            ours, theirs = session.read(table), session.read(action.this)
            for target, relation in ((table, theirs), (action.this, ours)):
                define(StatementKind.CLONE, target, relation, recorder, session.is_temporary(target))
        elif isinstance(action, exp.ColumnDef | exp.Schema | exp.RenameColumn | exp.Drop):
            _alter_columns(table, action, recorder)
        elif isinstance(action, exp.AlterColumn | exp.ModifyColumn):
            _retype_column(table, action, recorder)
            _note_rules(action, table, recorder)
        elif isinstance(action, exp.Command):
            raise unsupported("This form of ALTER TABLE")


def _alter_columns(table: exp.Table, action: exp.Expr, recorder: Recorder) -> None:
    session = recorder.session
    old = session.read(table)
    if isinstance(action, exp.RenameColumn):
        key, column = action.this.name.lower(), Column(action.args["to"].name, old.column(action.this.name))
        items = [column if isinstance(item, Column) and item.name.lower() == key else item for item in old.items]
        items += [] if key in old.index else [column]
    elif isinstance(action, exp.Drop):
        if action.kind != "COLUMN":
            return
        keys = {each.name.lower() for each in action.args.get("tables") or ()}
        items = [item for item in old.items if isinstance(item, Unlisted) or item.name.lower() not in keys]
    else:
        items = list(old.items)
        for added in action.find_all(exp.ColumnDef):
            if added.name.lower() not in old.index and not isinstance(added.parent, exp.DataType):
                items.insert(_position(added, items), Column(added.name, Flow()))
    relation = Relation(items, old.rows)
    if session.is_temporary(table):
        session.state.temporaries[session.temporary_key(table)] = relation
        return
    if isinstance(action, exp.RenameColumn):
        session.uses.altered.append(Altered(session.table(table), action.this.name, "renamed", action.args["to"].name))
    elif isinstance(action, exp.Drop):
        session.uses.altered += [
            Altered(session.table(table), e.name, "removed") for e in action.args.get("tables") or ()
        ]
    elif old.unlisted:  # so there is no schema in which the new column could show
        session.uses.altered += [
            Altered(session.table(table), e.name, "added") for e in relation.columns if e.name.lower() not in old.index
        ]
    _note_rules(action, table, recorder)
    schema = schema_of(relation)
    recorder.record(StatementKind.ALTER, session.table(table), Relation([], Flow()), schema)
    session.define(session.table(table), [name for name, _ in schema or ()])


def _retype_column(table: exp.Table, action: exp.Expr, recorder: Recorder) -> None:
    """MySQL's CHANGE can rename it too."""
    session, kind = recorder.session, action.args.get("dtype") or action.this.args.get("kind")
    if kind and not session.is_temporary(table):
        name = action.this.name
        old = (action.args.get("rename_from") or action.this).name.lower()
        change: Literal["retyped", "renamed"] = "retyped" if old == name.lower() else "renamed"
        to = kind.sql(session.traits.grammar) if change == "retyped" else name
        session.uses.altered.append(Altered(session.table(table), old, change, to))
        columns = schema_of(session.read(table)) or ()
        schema = tuple((name, kind.sql(session.traits.grammar)) if each[0].lower() == old else each for each in columns)
        recorder.record(StatementKind.ALTER, session.table(table), Relation([], Flow()), schema or None)


def _position(added: exp.ColumnDef, items: list[Item]) -> int:
    """MySQL and Spark can add a column FIRST, or AFTER another."""
    if not (place := added.args.get("position")):
        return len(items)
    names = [item.name.lower() if isinstance(item, Column) else "" for item in items]
    if not place.this:
        return 0
    return names.index(after) + 1 if (after := place.this.name.lower()) in names else len(items)


def load(step: Load, scope: Scope, recorder: Recorder) -> None:
    """A file's columns have no names of their own, so there are column edges only if a query picks them."""
    session = scope.session
    if step.query:
        written = placed(scope.query(step.query), step.table, step.columns, recorder)
    else:
        rows = Flow([(IDENTITY, session.stored(session.file(file)).rows) for file in step.files])
        loaded = Flow([(READ, rows)])
        recorder.fills(step.table, step.columns)
        if session.traits.name == "postgres" and not step.columns:  # the file's columns go in by position
            session.uses.matched([[Unlisted(lambda _: loaded)], session.read(step.table).items])
        is_new = session.is_temporary(step.table) and not recorder.columns_of(step.table)
        written = Relation([Unlisted(lambda _: loaded)] if is_new else [], rows)
    recorder.change(StatementKind.LOAD, step.table, written)
