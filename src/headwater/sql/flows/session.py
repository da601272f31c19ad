"""What a script has set up so far: the default schema, the tables that it made, and its variables."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any, NamedTuple

from sqlglot import exp

from headwater.sql.dialects import Traits
from headwater.sql.flows.graph import READ, Flow, FlowOrigin, either
from headwater.sql.flows.relations import Relation, Starred, Unlisted, opaque, relation_of, sourceless, union_by_name
from headwater.sql.flows.uses import UseLog
from headwater.sql.gaps import unsupported
from headwater.sql.parsing.commands.transfers import file_name
from headwater.sql.parsing.steps import Routine
from headwater.sql.results import Table

SchemaLookup = Callable[[Table], Sequence[str] | None]
Part = tuple[str, bool]
"""One part of a name, and whether it was quoted."""

_FILE_FORMATS = frozenset(["delta", "parquet", "csv", "json", "orc", "avro", "text", "binaryfile"])
_FILE_SUFFIXES = (".csv", ".tsv", ".parquet", ".json", ".jsonl", ".ndjson", ".gz", ".zst", ".xlsx")
_TEMPORARY_SCHEMAS = frozenset(["_session", "pg_temp", "global_temp"])


class State(NamedTuple):
    """What differs between the branches of an IF."""

    temporaries: dict[str, Relation]
    variables: dict[str, Flow]

    def copy(self) -> "State":
        return State(dict(self.temporaries), dict(self.variables))


def joined_state(states: Sequence[State]) -> State:
    joined = State({}, {})
    for key in dict.fromkeys(key for state in states for key in state.temporaries):
        versions = list(dict.fromkeys(state.temporaries[key] for state in states if key in state.temporaries))
        joined.temporaries[key] = versions[0] if len(versions) == 1 else union_by_name(versions)
    for key in dict.fromkeys(key for state in states for key in state.variables):
        joined.variables[key] = either([state.variables[key] for state in states if key in state.variables])
    return joined


def _is_created(node: exp.Table) -> bool:
    """A new table goes in the first schema of the search path, whatever the others hold."""
    named = node.parent if isinstance(node.parent, exp.Schema) else node
    return isinstance(named.parent, exp.Create | exp.Into) and named.arg_key == "this"


class SqlSession:
    def __init__(self, traits: Traits, schema: SchemaLookup, defaults: Sequence[str]) -> None:
        self.traits = traits
        self.state = State({}, {})
        self.uses = UseLog(renames_duplicates=traits.family in ("duckdb", "sqlite"))
        self.keeps_logic = False
        self.database: Part | None = (defaults[0], False) if defaults else None
        self.schema: Part | None = (defaults[1], False) if len(defaults) > 1 else None
        if len(defaults) == 1 and traits.family in ("mysql", "spark", "clickhouse", "sqlite", "teradata", "oracle"):
            self.database, self.schema = None, self.database
        self.search_path: Sequence[str] = defaults[2:]
        """The schemas in which to look for a bare name that the default schema lacks."""
        self.parameters: Collection[str] = ()
        """Of the function that is being followed."""
        self.follow: Callable[[exp.Expr, Any], Relation | None] = lambda call, scope: None
        """What a call of a function gives, if its body is known."""
        self.fields_of_type: Callable[[exp.Table], Sequence[str] | None] = lambda name: None
        self.effects = 0
        """Goes up whenever a table is named or a problem is met."""
        self.last_result: Relation | None = None
        self.temporaries_read: set[str] = set()
        self._server: tuple[list[Part], bool] | None = None
        self._lookup = schema
        self._spellings: dict[tuple[str, ...], Table] = {}
        self._defined: dict[Table, Sequence[str] | None] = {}
        self._relations: dict[Table, Relation] = {}

    def use(self, database: exp.Identifier | None, schema: exp.Identifier | None, later: Sequence[str] = ()) -> None:
        if database:
            self.database, self.schema = (database.name, database.quoted), None
        if schema:
            self.schema, self.search_path = (schema.name, schema.quoted), later

    @contextmanager
    def in_routine(self, name: Table, routine: Routine) -> Iterator[None]:
        """Some databases look for a body's tables in the routine's own schema, and others in the caller's first."""
        before = self.database, self.schema, self.search_path, self.parameters
        schema, database, *_ = *reversed([*zip_longest(name.parts, name.quoted)][:-1]), None, None
        self.database = database or self.database
        self.parameters = {each.name for each in routine.parameters if routine.is_function}
        if named := [each for each in routine.search_path if each not in ("", "pg_catalog", "pg_temp", "$user")]:
            self.schema, self.search_path = (named[0], False), named[1:]
        elif schema and self.traits.family in ("mysql", "oracle", "snowflake"):
            self.schema = schema
        elif schema and self.traits.default_schema:
            self.search_path = [schema[0]]
        try:
            yield
        finally:
            self.database, self.schema, self.search_path, self.parameters = before

    @contextmanager
    def on_server(self, names: Sequence[str], *, is_foreign: bool) -> Iterator[None]:
        """Another server has none of this session's defaults or temporary tables."""
        before = self._server, self.state, self.search_path
        self._server = ([(name, False) for name in names], is_foreign) if names else None
        self.state, self.search_path = State({}, dict(self.state.variables)), ()
        try:
            yield
        finally:
            self._server, self.state, self.search_path = before

    def temporary_key(self, node: exp.Table) -> str:
        """What it would be called among the temporary tables."""
        name = node.name.lower()
        self.effects += 1
        if isinstance(node.this, exp.Parameter):
            return f"@{name}"
        if (
            node.this
            and (node.this.args.get("temporary") or node.this.args.get("global_"))
            and self.traits.family == "tsql"
        ):
            return f"#{name}"
        schema = node.db.lower()
        is_current = self.traits.name == "snowflake" and self.schema and schema == self.schema[0].lower()
        is_local = (
            not schema
            or schema in _TEMPORARY_SCHEMAS
            or (schema == "temp" and self.traits.family in ("duckdb", "sqlite"))
        )
        return name if is_local or is_current else f"{schema}.{name}"

    def is_temporary(self, node: exp.Table) -> bool:
        key = self.temporary_key(node)
        if key in self.state.temporaries or node.db.lower() in _TEMPORARY_SCHEMAS:
            return True
        return (
            key.startswith("#")
            or (key.startswith("@") and self.traits.family == "tsql")
            or bool(node.this and node.this.args.get("temporary"))
        )

    def file(self, location: str) -> Table:
        return Table((file_name(location),), (True,), is_file=True)

    def table(self, node: exp.Table) -> Table:
        if self._is_file(node):
            return self.file(node.name)
        written = self._parts(node)
        if self._server:
            parts = [*self._server[0], *written]
            # T-SQL can name such a table directly, in four parts, and it must be the same one.
            return self._spelled(parts, self._server[1] and not (self.traits.family == "tsql" and len(parts) == 4))
        table = self._spelled(self._qualified(written))
        if len(written) == 1 and self.search_path and not _is_created(node) and not self.columns_of(table):
            others = (self._spelled(self._qualified([(each, False), *written])) for each in self.search_path)
            return next((each for each in others if self.columns_of(each)), table)
        return table

    def _spelled(self, parts: list[Part], is_foreign: bool = False) -> Table:
        key = (*(self.traits.table_key(*part) for part in parts), "foreign" * is_foreign)
        if key not in self._spellings:
            self._spellings[key] = Table(
                tuple(name for name, _ in parts), tuple(quoted for _, quoted in parts), is_foreign=is_foreign
            )
        return self._spellings[key]

    def _is_file(self, node: exp.Table) -> bool:
        name = node.name
        if isinstance(node.this, exp.Literal) or (isinstance(node.this, exp.Var) and name.startswith("@")):
            return True
        if self.traits.family == "spark":
            return node.db.lower() in _FILE_FORMATS and "/" in name
        return self.traits.name == "duckdb" and ("/" in name or name.lower().endswith(_FILE_SUFFIXES))

    def _parts(self, node: exp.Table) -> list[Part]:
        parts: list[Part] = []
        for part in node.parts:
            if not isinstance(part, exp.Identifier):
                raise unsupported("A table whose name is decided at run time", anywhere=True)
            pieces = part.name.split(".") if self.traits.name == "bigquery" else [part.name]
            parts += [(piece, part.quoted) for piece in pieces]
        if node.args.get("catalog") and not node.args.get("db") and self.traits.default_schema:
            parts.insert(1, (self.traits.default_schema, False))
        return parts

    def _qualified(self, parts: list[Part]) -> list[Part]:
        if len(parts) == 1 and self.schema:
            parts = [self.schema, *parts]
        elif len(parts) == 1 and self.database and self.traits.default_schema:
            parts = [(self.traits.default_schema, False), *parts]
        return [self.database, *parts] if len(parts) < 3 and self.database else parts

    def columns_of(self, table: Table) -> Sequence[str] | None:
        if table not in self._defined:
            self._defined[table] = self._lookup(table) or None
        return self._defined[table]

    def define(self, table: Table, columns: Sequence[str] | None) -> None:
        self._defined[table] = columns or None
        self._relations.pop(table, None)

    def read(self, node: exp.Table) -> Relation:
        if not self.is_temporary(node):
            return self.stored(self.table(node))
        self.temporaries_read.add(key := self.temporary_key(node))
        if found := self.state.temporaries.get(key):
            return found
        if key.startswith("@") and (given := self.state.variables.get(key)):  # a parameter of a table type
            return relation_of(given) if given.has_source else sourceless()
        return opaque(f"The temporary table {node.name}, which is filled elsewhere,")

    def stored(self, table: Table) -> Relation:
        if table in self._relations:
            return self._relations[table]
        flows: dict[str, Flow] = {}

        def named(name: str) -> Flow:
            if (key := name.lower()) not in flows:
                flows[key] = Flow(None, FlowOrigin(table, name))
            return flows[key]

        any_column = Unlisted(named, (table,))
        names = self.columns_of(table)
        rows = Flow([(READ, Flow(origin=FlowOrigin(table, None)))])
        relation = Relation([Starred(name, named(name)) for name in names] if names else [any_column], rows, any_column)
        self._relations[table] = relation
        return relation
