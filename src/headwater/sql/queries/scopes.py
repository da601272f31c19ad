"""What a name means inside one SELECT."""

# ruff: noqa: SLF001 - a scope asks the scopes around it, which are of the same class

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from sqlglot import exp

from headwater.model.events.contents import PSEUDO_COLUMNS
from headwater.sql.flows.graph import IDENTITY, READ, Flow, FlowOrigin, fed_by, wrapped
from headwater.sql.flows.relations import Column, Item, Relation, Unlisted, gap, missing, only_one, starred_tables
from headwater.sql.flows.session import SqlSession

_BUILT_IN = frozenset(
    [
        "current_date",
        "current_time",
        "current_timestamp",
        "current_user",
        "current_role",
        "current_schema",
        "current_database",
        "current_catalog",
        "session_user",
        "system_user",
        "localtime",
        "localtimestamp",
        "sysdate",
        "systimestamp",
        "utc_date",
        "utc_time",
        "utc_timestamp",
        "rownum",
        "default",
        "$action",
        "sqlerrm",
        "sqlstate",
        "sqlcode",
        "sqlrowcount",
    ]
)
_BUILT_IN_BY_FAMILY = {
    "oracle": ("user", "uid", "level", "dbtimezone", "sessiontimezone", "connect_by_isleaf", "connect_by_iscycle"),
    "postgres": ("user",),
    "tsql": ("user",),
    "snowflake": ("sqlid", "sqlfound", "sqlnotfound", "activity_count"),
}
_UNLISTED_PREFIXES = ("metadata$", "_metadata", "_rescued_data", "_change_type", "_commit_")
"""Of the columns that streams, files and change feeds have, and that no schema lists."""


class FromItem(NamedTuple):
    """One item of a FROM clause."""

    name: str
    """In lower case; empty if it has none."""
    relation: Relation
    qualifiers: tuple[str, ...] = ()
    """The database and the schema of a table without an alias, in lower case."""
    element: Flow | None = None
    """What the name means on its own, if it is that of an unnested array."""
    is_hidden: bool = False
    """True if only its name reaches it, as with EXCLUDED."""


class Aliases(Enum):
    """How a clause sees the names that its SELECT gives."""

    UNSEEN = auto()
    LATERAL = auto()
    AFTER_COLUMNS = auto()
    BEFORE_COLUMNS = auto()


class Scope:
    def __init__(
        self,
        session: SqlSession,
        resolver: Callable[[exp.Expr, "Scope"], Relation],
        ctes: dict[str, Relation] | None = None,
        outer: "Scope | None" = None,
    ) -> None:
        self.session = session
        self.outer = outer
        self.ctes = ctes
        self.sources: list[FromItem] = []
        self.star: list[Item] = []
        """What `*` gives."""
        self.shared: dict[str, Flow] = {}
        """The columns of USING and NATURAL joins."""
        self.rows = Flow()
        self.aliases: dict[str, Flow] = {}
        self.alias_rule = Aliases.UNSEEN
        self.deferred: dict[str, Callable[[Scope], Flow]] = {}
        """Aliases that can be used before they are defined. Each is worked out in the scope that uses it."""
        self.windows: dict[str, exp.Expr] = {}
        self.aggregates = 0
        """How many have been met, which tells the columns of GROUP BY ALL from the others."""
        self._enclosing: tuple[Scope, ...] = (outer, *outer._enclosing) if outer else ()
        self._resolver = resolver
        self._proven: set[str] = set()

    def inner(self, ctes: dict[str, Relation] | None = None) -> "Scope":
        return Scope(self.session, self._resolver, ctes, self)

    def alone(self) -> "Scope":
        """One that sees nothing of this query."""
        return Scope(self.session, self._resolver)

    @property
    def has_tables(self) -> bool:
        return any(not source.is_hidden for scope in (self, *self._enclosing) for source in scope.sources)

    def over(self, source: FromItem) -> "Scope":
        """An inner scope with that one source."""
        scope = self.inner()
        scope.add(source)
        return scope

    def query(self, node: exp.Expr) -> Relation:
        return self._resolver(node, self)

    def scalar(self, relation: Relation, *, is_struct: bool = False) -> Flow:
        """A subquery's own filters decide this one value, and not the rows around it."""
        self.rows.feeds.append((READ, relation.rows))
        flows = relation.flows()
        value = flows[0] if len(flows) == 1 and not (is_struct or relation.unlisted) else relation.as_row()
        return wrapped(value, IDENTITY, [(IDENTITY, relation.rows)])

    def cte(self, name: str) -> Relation | None:
        for scope in (self, *self._enclosing):
            if scope.ctes and name in scope.ctes:
                return scope.ctes[name]
        return None

    def add(self, source: FromItem) -> None:
        self.sources.append(source)
        self.star += source.relation.items
        self.rows.feeds.append((IDENTITY, source.relation.rows))

    def source(self, path: Sequence[str]) -> FromItem | None:
        """The source that `t`, `schema.t` or `db.schema.t` names, here or in an enclosing query."""
        name, qualifiers = path[-1].lower(), tuple(map(str.lower, path[:-1]))
        for scope in (self, *self._enclosing):
            for source in scope.sources:
                if source.name == name and (not qualifiers or _agree(source.qualifiers, qualifiers)):
                    return source
        return None

    def path(self, parts: Sequence[str]) -> Flow:
        """A dotted name: a column, with any table before it and any fields after it."""
        for length in range(1, min(len(parts), 4)):
            if (source := self.source(parts[:length])) and not _is_own_struct(source, parts[length]):
                flow, fields = self.session.uses.named(_member(source, parts[length])), parts[length + 1 :]
                unlisted = source.relation.unlisted
                if source.element or (unlisted and any(each.is_fields for each in unlisted)):
                    self.session.uses.fields.add(parts[length].lower())
                break
        else:
            flow, fields = self._head(parts), parts[1:]
        for name in fields:
            flow = self.session.uses.opened(flow, name)
        return flow

    def _head(self, parts: Sequence[str]) -> Flow:
        """Where fields need brackets, `x.y` with no source x is a mistake and not a struct."""
        traits = self.session.traits
        if parameters := self.session.state.variables.get(f"{parts[0].lower()}."):
            return parameters
        if (
            len(parts) > 1
            and traits.name != "redshift"
            and traits.family in ("postgres", "mysql", "tsql", "snowflake", "oracle")
        ):
            key = parts[0].lower()
            found = self.session.state.variables.get(key) or (
                Flow() if parts[-1].lower() in ("nextval", "currval") else None
            )
            return found or gap(f"Nothing in the query is called {parts[0]}", otherwise="Check the name.")
        return self.column(parts[0])

    def column(self, name: str) -> Flow:
        return self.session.uses.named(self._column(name))

    def _column(self, name: str) -> Flow:
        key = name.lower()
        fields: list[Unlisted] = []
        doubtful: list[Unlisted] = []
        if key in self.deferred and self.session.traits.family == "clickhouse":  # where an alias hides a column
            return self._undeferred(key)
        for scope in (self, *self._enclosing):
            if found := scope._listed(key):
                return found
            candidates = scope._candidates(key)
            if any(each.is_fields for each in candidates) or any(each.element for each in scope.sources):
                self.session.uses.fields.add(key)
            if any(not each.is_fields for each in candidates):
                return self._unsourced(key) or scope._guessed(name, scope._unlisted(name, fields or candidates))
            fields = fields or candidates
            doubtful = doubtful or [
                each.relation.stored for each in scope.sources if each.element and each.relation.stored
            ]
        if found := self._unsourced(key):
            return found
        if key in self.deferred:
            return self._undeferred(key)
        if fields or doubtful:
            return only_one(name, fields or doubtful)
        if (key in PSEUDO_COLUMNS or key.startswith(_UNLISTED_PREFIXES)) and (
            stored := [each.relation.stored for each in self.sources if each.relation.stored]
        ):
            return only_one(name, stored)
        stale = [table for each in self.sources if each.relation.stored for table in each.relation.stored.tables]
        return missing(name, starred_tables(self.star), stale)

    def _undeferred(self, key: str) -> Flow:
        """Inside its own definition, the name is the column's."""
        evaluate = self.deferred.pop(key)
        flow = evaluate(self)
        self.deferred[key] = lambda _: flow
        return flow

    def _guessed(self, name: str, flow: Flow) -> Flow:
        """A name is taken for a column of the table without a schema, though something else here may have it."""
        if type(flow.origin) is not FlowOrigin:
            return flow
        table, key = flow.origin.table, name.lower()
        outside = [
            item
            for scope in self._enclosing
            for item in scope.star
            if (key not in item.excluded if isinstance(item, Unlisted) else item.name.lower() == key)
        ]
        others = tuple(each for each in starred_tables(outside) if each != table)
        if any(each.element and each.relation.stored for each in self.sources):
            what = f"{name} is read as a column of {table}, though it may be a field of the unnested array"
        elif others or any(type(item) is Column for item in outside):
            what = f"{name} is read as a column of {table}, though it may be the outer query's"
        else:
            return flow
        doubt = gap(what, [table], "Qualify it.", column=name, others=others)
        return fed_by(map(self.session.uses.named, (flow, doubt)))

    def _listed(self, key: str) -> Flow | None:
        rule = self.alias_rule
        if rule is Aliases.BEFORE_COLUMNS and key in self.aliases:
            return self.aliases[key]
        if key in self.shared:
            return self.shared[key]
        found = None
        for source in self.sources:
            if (flow := source.relation.index.get(key)) and not source.is_hidden:
                if found and found is not flow and rule is Aliases.AFTER_COLUMNS and key in self.aliases:
                    return self.aliases[key]
                if found and found is not flow:
                    return gap(f"More than one source has a column {key}", otherwise="Qualify it.")
                found = flow
        if found:
            for source in self.sources if len(self.sources) > 1 else ():
                if key not in source.relation.index and not source.is_hidden:
                    self.session.uses.clashes(source.relation.starred, key)
            return found
        if rule is not Aliases.UNSEEN and key in self.aliases and key not in self._proven:
            return self._alias(key)
        for source in self.sources:
            if source.name == key and (source.element or not source.relation.unlisted):
                return source.element or source.relation.as_row()
        return None

    def _alias(self, key: str) -> Flow:
        tables = [table for each in self._candidates(key) for table in each.tables]
        if self.alias_rule is not Aliases.LATERAL or not tables:
            return self.aliases[key]
        what = f"{key} is read as the alias, though a column of that name would win"
        doubt = gap(what, tables, "Rename the alias.", column=key)
        return Flow([(IDENTITY, self.aliases[key]), (IDENTITY, doubt)])

    def _candidates(self, key: str) -> list[Unlisted]:
        """An array that has an alias is taken to be reached through it, while anything else could have the name."""
        visible = (source for source in self.sources if not source.is_hidden and not source.element)
        return [each for source in visible for each in source.relation.unlisted if key not in each.excluded]

    def _unlisted(self, name: str, candidates: list[Unlisted]) -> Flow:
        key = name.lower()
        if self.session.traits.family in ("postgres", "bigquery", "duckdb"):
            for source in self.sources:
                if source.name == key and not source.qualifiers:
                    return source.relation.as_row()
        if key not in self.aliases:
            self._proven.add(key)
        return only_one(name, candidates)

    def _unsourced(self, key: str) -> Flow | None:
        """A variable, or a function that is written without brackets."""
        needs_colon = self.session.traits.name == "snowflake" and self.sources and key not in self.session.parameters
        if not needs_colon and (variable := self.session.state.variables.get(key)):
            return variable
        return Flow() if key in _BUILT_IN or key in _BUILT_IN_BY_FAMILY.get(self.session.traits.family, ()) else None

    def numbered(self, position: int) -> Flow:
        """The column that `$1` or `#1` means."""
        self.session.uses.by_position(self.star[:position])
        return numbered(Relation(self.star, self.rows), position)


def numbered(relation: Relation, position: int) -> Flow:
    first = relation.items[0] if relation.items else None
    if isinstance(first, Unlisted) and (first.is_sourceless or first.cause):
        return first.gap()
    if isinstance(first, Unlisted) and first.tables and first.tables[0].is_file:
        return first.named(f"${position}")
    before = relation.items[:position]
    if position and len(before) == position and all(isinstance(item, Column) for item in before):
        return relation.flows()[position - 1] if relation.unlisted else relation.columns[position - 1].flow
    return gap(f"Column number {position} is not known", [table for each in relation.unlisted for table in each.tables])


def _agree(known: tuple[str, ...], written: tuple[str, ...]) -> bool:
    return bool(known) and known[-len(written) :] == written[-len(known) :]


def _is_own_struct(source: FromItem, member: str) -> bool:
    """In `device.os`, where the table `device` has a struct `device` and no column `os`."""
    columns = source.relation.index
    return (
        not source.element and not source.relation.unlisted and source.name in columns and member.lower() not in columns
    )


def _member(source: FromItem, name: str) -> Flow:
    if source.element and name.lower() not in source.relation.index:
        return source.element.field(name)
    return source.relation.column(name)
