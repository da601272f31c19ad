"""Turns one query into relations, with every column tied to its source."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import traverse_scope
from sqlglot.schema import MappingSchema

from headwater.model.errors import shortened
from headwater.sql.dialects import traits_of
from headwater.sql.provenance import clauses
from headwater.sql.provenance.relations import (
    Relations,
    SqlRelation,
    UnfollowedError,
    alias_of,
    from_items,
    identifier,
    own_nodes,
    projections,
    subqueries,
)
from headwater.sql.provenance.stability import describe

Resolve = Callable[[exp.Table], SqlRelation]

_UNFOLLOWED = {exp.Pivot: "PIVOT", exp.Connect: "CONNECT BY", exp.MatchRecognize: "MATCH_RECOGNIZE"}
_NO_COLUMNS = "?"
_ENDINGS = ("order", "limit", "offset")


class UnknownColumnError(UnfollowedError):
    def __init__(self, column: str) -> None:
        what = "the columns behind a *" if column == _NO_COLUMNS else f"the column {shortened(column)}"
        super().__init__(f"It is not known which table has {what}. Scan the database.")
        self.column = column


def selecting(
    values: Mapping[exp.Identifier, exp.Expr], source: SqlRelation, label: str, relations: Relations
) -> SqlRelation:
    """The values' columns have the source's label as their alias."""
    query = exp.Select(expressions=[exp.Alias(this=value, alias=name.copy()) for name, value in values.items()])
    columns = {name.name.lower(): name for name in values}
    made = SqlRelation(label, source.dialect, columns, query.from_(source.reference(), copy=False))
    return describe(relations.add(made), relations)


def combined(operation: exp.SetOperation, left: SqlRelation, right: SqlRelation, relations: Relations) -> SqlRelation:
    """A set operation of that kind, on two relations whose columns are in the same order."""
    if len(left.columns) != len(right.columns):
        raise UnfollowedError("The sides of a UNION have different numbers of known columns. Scan the database.")
    if list(left.columns.values()) != list(right.columns.values()):
        values = [right.column(name, right.label) for name in right.columns]
        right = selecting(dict(zip(left.columns.values(), values, strict=True)), right, right.label, relations)
    this, other = (
        exp.select(*(side.column(name, side.label) for name in side.columns)).from_(side.reference())
        for side in (left, right)
    )
    query = type(operation)(this=this, expression=other, distinct=operation.args.get("distinct"))
    return describe(relations.add(SqlRelation(left.label, left.dialect, dict(left.columns), query)), relations)


def read_query(query: exp.Expr, label: str, dialect: str, resolve: Resolve, relations: Relations) -> SqlRelation:
    if not isinstance(query, exp.Query):
        raise UnfollowedError("Its rows don't come from a query.")
    if found := query.find(*_UNFOLLOWED):
        raise UnfollowedError(f"Its SQL uses {_UNFOLLOWED.get(type(found), 'a clause')}, which is not followed.")
    try:
        return _QueryReader(dialect, relations).read(query.copy(), label, resolve)
    except RecursionError:
        raise UnfollowedError("Its SQL is nested too deeply to follow.") from None
    except SqlglotError as error:
        raise UnfollowedError(f"Its SQL doesn't fit the known columns: {shortened(str(error), 200)}") from None


class _QueryReader:
    def __init__(self, dialect: str, relations: Relations) -> None:
        self._dialect, self._relations = dialect, relations

    def read(self, query: exp.Query, label: str, resolve: Resolve) -> SqlRelation:
        """Names are compared in lower case, and given their own spelling again at the end."""
        self._check_names(query)
        for select in query.find_all(exp.Select):
            _unwrap_joins(select)
        schema: dict[str, object] = {}
        tables = [(each, each.copy()) for each in query.find_all(exp.Table)]
        for name in query.find_all(exp.Identifier):
            name.set("this", name.name.lower())
            name.set("quoted", True)
        common = {
            id(table) for scope in traverse_scope(query) for table in scope.tables if table.name in scope.cte_sources
        }
        for table, written in tables:
            if table.db or id(table) not in common:
                relation = resolve(written)
                alias = table.args.get("alias") or exp.TableAlias(this=exp.to_identifier(table.name, quoted=True))
                table.set("alias", alias)
                table.set("this", exp.to_identifier(relation.name, quoted=True))
                for part in ("db", "catalog", "hints", "indexed"):
                    table.set(part, None)
                self._add_named_columns(table, relation)
                schema[relation.name] = dict.fromkeys(relation.columns or [_NO_COLUMNS], "UNKNOWN")
        for column in query.find_all(exp.Column):
            if column.db and column.table in {table.alias for table, _ in tables}:
                column.set("db", None)
                column.set("catalog", None)
        grammar = traits_of(self._dialect).grammar
        known = MappingSchema(schema, dialect=grammar, normalize=False)
        query = qualify(query, dialect=grammar, schema=known, quote_identifiers=False, validate_qualify_columns=False)
        return self._relation(query, label, {})

    def _add_named_columns(self, table: exp.Table, relation: SqlRelation) -> None:
        if not (relation.has_more_columns and (select := table.parent_select)):
            return
        is_alone = len(from_items(select)) == 1 and not select.find_ancestor(exp.Where, exp.Having)
        aliases = {each.alias for each in select.expressions}
        for column in (each for each in own_nodes(select) if isinstance(each, exp.Column) and not each.is_star):
            is_other = "${" in column.name or column.name in aliases
            if column.table == table.alias or (is_alone and not column.table and not is_other):
                relation.columns.setdefault(column.name, identifier(column.name, relation.dialect))

    def _check_names(self, query: exp.Query) -> None:
        if any(name.name.lower().startswith("hw_") for name in query.find_all(exp.Identifier)):
            raise UnfollowedError("Its SQL has a name that begins with hw_, as those in Headwater's queries do.")
        for each in query.find_all(exp.CTE):
            is_recursive = each.parent and each.parent.args.get("recursive")
            if is_recursive and any(table.name.lower() == each.alias.lower() for table in each.find_all(exp.Table)):
                raise UnfollowedError("Its SQL is recursive, which is not followed.")

    def _relation(self, query: exp.Expr, label: str, common: dict[str, SqlRelation]) -> SqlRelation:
        common = self._with_common(query, common)
        if isinstance(query, exp.Select):
            self._flatten(query, common, {})
            return self._added(query, label)
        if isinstance(query, exp.Subquery) and not query.args.get("joins"):
            made = self._relation(query.this, label, common)
        elif isinstance(query, exp.SetOperation) and not query.args.get("by_name"):
            left, right = (self._relation(side, label, common) for side in (query.this, query.expression))
            made = combined(query, left, right, self._relations)
        else:
            raise UnfollowedError(f"Its SQL has a part that is not followed: {shortened(query.sql(comments=False))}")
        if not clauses.is_limited(query):
            return made
        select = self._all_from(made)
        for part in _ENDINGS:
            select.set(part, query.args.get(part))
        self._flatten(select, {}, {})
        return self._added(select, label)

    def _all_from(self, relation: SqlRelation) -> exp.Select:
        values = [
            exp.Alias(this=relation.column(name, relation.label), alias=each.copy())
            for name, each in relation.columns.items()
        ]
        return exp.select(*values).from_(relation.reference())

    def _added(self, select: exp.Select, label: str) -> SqlRelation:
        columns: dict[str, exp.Identifier] = {}
        values = []
        for place, each in enumerate(select.expressions):
            name = each.alias_or_name.lower()
            name = name if name and name not in columns else f"_col_{place}"
            columns[name] = identifier(name, self._dialect)
            value = each.unalias()
            if isinstance(value, exp.Subquery):
                value.set("alias", None)
            values.append(exp.Alias(this=value, alias=columns[name].copy()))
        select.set("expressions", values)
        made = SqlRelation(label, self._dialect, columns, select.copy())
        return describe(self._relations.add(made), self._relations)

    def _with_common(self, query: exp.Expr, common: dict[str, SqlRelation]) -> dict[str, SqlRelation]:
        for each in query.args["with_"].expressions if query.args.get("with_") else ():
            common = common | {each.alias: self._renamed(self._relation(each.this, each.alias, common), each)}
        query.set("with_", None)
        return common

    def _renamed(self, relation: SqlRelation, item: exp.Expr) -> SqlRelation:
        """By the list of columns in an alias."""
        if not (names := item.alias_column_names):
            return relation
        new = [identifier(name, self._dialect) for name in [*names, *list(relation.columns)[len(names) :]]]
        values = [relation.column(name, relation.label) for name in relation.columns]
        return selecting(dict(zip(new, values, strict=False)), relation, relation.label, self._relations)

    def _flatten(self, select: exp.Select, common: dict[str, SqlRelation], outer: Mapping[str, SqlRelation]) -> None:
        """Leaves it reading only relations. Its subqueries stay where they are, since they may be correlated."""
        if select.args.get("laterals") or any(each.is_star for each in select.expressions):
            raise UnfollowedError("The columns behind a * or a LATERAL are not known. Scan the database.")
        _spell_out(select)
        sources = dict(outer)
        for item in from_items(select):
            old = alias = alias_of(item)
            if isinstance(item, exp.Unnest | exp.Values) and not item.find(exp.Select):
                sources[alias] = self._listed(item)
                continue
            if isinstance(item, exp.Table) and not item.args.get("joins"):
                relation = common.get(item.name) or self._relations[item.name]
            else:
                relation = self._relation(item.this if isinstance(item, exp.Subquery) else item, alias, common)
            if alias in outer:
                alias = next(new for number in count(2) if (new := f"{old}_{number}") not in outer)
                _rename_alias(select, old, alias)
            sources[alias] = relation = self._renamed(relation, item)
            reference = relation.reference(alias)
            for part in ("sample", "version", "when", "only", "changes", "system_time", "partition"):
                reference.set(part, item.args.get(part))
            item.replace(reference)
        while operation := next((each for each in own_nodes(select) if isinstance(each, exp.SetOperation)), None):
            operation.replace(self._all_from(self._relation(operation.copy(), "combined", common)))
        for column in [each for each in own_nodes(select) if isinstance(each, exp.Column)]:
            self._spell(column, sources)
        for inner in subqueries(select):
            self._flatten(inner, self._with_common(inner, common), sources)
            for each in inner.expressions:
                each.replace(each.unalias())

    def _listed(self, item: exp.Expr) -> SqlRelation:
        """An UNNEST or a VALUES, with the columns that its alias names."""
        columns = {name: identifier(name, self._dialect) for name in item.alias_column_names}
        return SqlRelation(alias_of(item), self._dialect, columns)

    def _spell(self, column: exp.Column, sources: Mapping[str, SqlRelation]) -> None:
        alias, name = column.table.lower(), column.name.lower()
        source = sources.get(alias or name)
        if source and alias and name in source.columns:
            column.replace(source.column(name, alias))
            return
        # An UNNEST's alias may stand for its value, and `t.f` for a field of that. But PostgreSQL would call `f(t)`.
        is_unnested = source and source.name not in self._relations
        if not is_unnested or (alias and self._dialect == "postgres"):
            raise UnknownColumnError(name)


def _unwrap_joins(select: exp.Select) -> None:
    """Databases write a view's joins as `((a JOIN b) JOIN c)`, where the brackets change nothing."""
    while first := next(iter(from_items(select)), None):
        if joins := first.args.get("joins"):
            first.set("joins", None)
            select.set("joins", joins + (select.args.get("joins") or []))
        if not (isinstance(first, exp.Subquery) and isinstance(first.this, exp.Table | exp.Subquery)) or first.alias:
            return
        first.replace(first.this)


def _rename_alias(select: exp.Expr, old: str, new: str) -> None:
    for node in list(own_nodes(select)):
        if isinstance(node, exp.Column) and node.table == old:
            node.set("table", exp.to_identifier(new))
        elif node is not select and isinstance(node, exp.Select) and old not in map(alias_of, from_items(node)):
            _rename_alias(node, old, new)


def _spell_out(select: exp.Select) -> None:
    """Puts named windows and outputs where they are used, and drops what doesn't affect the rows."""
    named = {each.name: each for each in select.args.get("windows") or ()}
    select.set("windows", None)
    for window in clauses.windows([select]):
        while base := named.get(window.alias):
            window.set("alias", base.args["alias"].copy() if base.alias and base.alias != window.alias else None)
            for part, value in base.copy().args.items():
                if part in ("partition_by", "order", "spec") and not window.args.get(part):
                    window.set(part, value)
    select.set("hint", None)
    _use_left_columns(select)
    if not (clauses.is_limited(select) or clauses.distinct_on(select)):
        select.set("order", None)
    values = projections(select)
    users: Sequence[exp.Expr | None] = [select.args.get(part) for part in ("order", "distinct", "having", "qualify")]
    for column in [each for part in users if part for each in own_nodes(part) if isinstance(each, exp.Column)]:
        if not column.table and column.name.lower() in values:
            column.replace(clauses.substituted(column, values))
    for each in select.args["order"].expressions if select.args.get("order") else ():
        if each.this.is_int and 0 < int(each.this.name) <= len(select.expressions):
            each.set("this", select.expressions[int(each.this.name) - 1].unalias().copy())


def _use_left_columns(select: exp.Select) -> None:
    """USING makes a column the COALESCE of both sides', which is the left one unless the join keeps right rows."""
    joins = select.args.get("joins") or []
    if any(join.side in ("RIGHT", "FULL") for join in joins):
        return
    found = [node for part in (*joins, select) for node in own_nodes(part) if isinstance(node, exp.Coalesce)]
    for each in found:
        tests = {alias_of(join.this): clauses.conjuncts(join.args.get("on")) for join in joins}
        is_using = each.parent and isinstance(each.this, exp.Column)
        if is_using and all(
            isinstance(other, exp.Column)
            and other.table != each.this.table
            and exp.EQ(this=each.this.copy(), expression=other.copy()) in tests.get(other.table, ())
            for other in each.expressions
        ):
            each.replace(each.this.copy())
