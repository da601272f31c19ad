"""Tracks a database's tables. Permanent ones are assets, and lineage passes through temporary ones."""

import re
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from headwater.model.errors import UsageError
from headwater.sources.names.datasets import Dataset
from headwater.sources.names.locations import IN_FILES, database_file
from headwater.sources.names.locations import Database as Location
from headwater.sql.results import Analysis, Statement, StatementKind, Table
from headwater.tracking.capture import file_io, patching, recording
from headwater.tracking.capture.calls import Call
from headwater.tracking.capture.recording import Schema
from headwater.tracking.capture.transactions import TableWrite, Transaction
from headwater.tracking.flows import NOTHING, Columns, FlowGap, opaque, stacked, stored
from headwater.tracking.script import sites

Frames = Callable[[str], Columns | None]
"""Finds a frame that the SQL names as if it were a table."""

ROW_DATA = re.compile(r"(?is)\s*(?:insert|replace)\b[^;]*?\bvalues\b")
GIVEN = "headwater_given"
"""Stands for the values that the script passes with a statement."""
PIVOTED = "each_pivoted_value"
"""Stands for the values of a PIVOT that lists none, until its result shows them."""
_CATALOG = re.compile(r"(?i)sqlite_(?:master|schema|sequence|temp_master)$|information_schema\.|pg_catalog\.|duckdb_")
_TEMPORARY = re.compile(
    r"""(?i)\b(CREATE\s+(?:OR\s+REPLACE\s+)?)(?:LOCAL\s+|GLOBAL\s+)?TEMP(?:ORARY)?\s+"""
    r"""((?:TABLE|VIEW)\s+(?:IF\s+NOT\s+EXISTS\s+)?(?:temp\.)?("[^"]+"|\w+))"""
)
_ATTACH = re.compile(r"""(?i)\bATTACH\s+(?:DATABASE\s+|IF\s+NOT\s+EXISTS\s+)?'([^']*)'(?:\s+AS\s+"?(\w+))?([^;]*)""")
_PLACEHOLDER = re.compile(r"""('(?:[^']|'')*')|%\(\w+\)s|%s""")
_LITERAL = re.compile(r"""("[^"]*")|'(?:[^'./\\]|'')*'|\b\d+\b""")
_HAS_DATA = re.compile(
    r"(?i)\b(?:select|from|insert|update|delete|create|drop|alter|copy|merge|attach|replace|pivot)\b"
)
_OPEN_PIVOT = re.compile(r"""(?is)(\bPIVOT\b.*?\bON\s+(?:\w+|"[^"]+"))(\s+USING\s+\w+\()""")
_REPLACING = (StatementKind.CREATE_TABLE, StatementKind.CREATE_VIEW, StatementKind.OVERWRITE, StatementKind.UNLOAD)
_NEW_DEFAULTS = re.compile(r"(?i)search_path|\bSET\s+(?:SCHEMA|ROLE)\b|\b(?:RESET|DISCARD)\s+ALL\b")
_USE = re.compile(r"""(?i)\s*USE\s+(?:(DATABASE|SCHEMA|CATALOG)\s+)?[`"\[]?(\w+)[`"\]]?(?:\.[`"]?(\w+)[`"]?)?[\s;]*$""")
_REMEMBERED = 512

_schemas: dict[Dataset, Schema] = {}
"""Shared by all connections, since one may change a table that another reads."""
_analyses: OrderedDict[tuple[object, str], Analysis] = OrderedDict()


def forget() -> None:
    _schemas.clear()
    _analyses.clear()


@dataclass(eq=False)
class TrackedDatabase:
    """The known tables, views and schemas of one database that the script uses."""

    dialect: str
    location: Location | None
    """None for one in memory."""
    describe: Callable[[Table], Schema | None] = lambda _: None
    locate: Callable[[Table], str | None] = lambda _: None
    """Gives the schema of a bare name, by the search path."""
    held: dict[str, Columns] = field(default_factory=dict)
    """By name in lower case: views, registered frames, and tables that are temporary or in memory."""
    attached: dict[str, Location | None] = field(default_factory=dict)
    views: set[str] = field(default_factory=set)
    _temporary: set[str] = field(default_factory=set)
    _homes: dict[Table, str] = field(default_factory=dict)
    _changes: int = 0
    """How often a table's definition or the search path has changed."""

    def __post_init__(self) -> None:
        if not (_schemas or _analyses):
            patching.on_removal(forget)
        self.transaction = Transaction(self._remember)

    def _remember(self) -> Callable[[], None]:
        held, changes = dict(self.held), self._changes

        def restore() -> None:
            self.held = held
            if changes != self._changes:
                self._homes.clear()
                forget()

        return restore

    def _redefined(self, table: Table) -> None:
        self._changes += 1
        self._homes = {name: home for name, home in self._homes.items() if self._key(name) != table.parts[-1].lower()}
        _analyses.clear()

    def obey(self, sql: str) -> None:
        """Follows a change of the default database or schema."""
        if (use := _USE.match(sql)) and self.location and self.dialect != "duckdb":
            is_schema = (use[1] or "").upper() == "SCHEMA" or (not use[1] and self.dialect in ("trino", "databricks"))
            name, schema = (use[2], use[3]) if use[3] or not is_schema else (self.location.name, use[2])
            self.location = replace(self.location, name=name, schema=schema)
        if use or _NEW_DEFAULTS.search(sql):
            self._changes += 1
            self._homes.clear()
            _analyses.clear()

    def _located(self, table: Table) -> Table:
        if len(table.parts) > 1 or table.is_file:
            return table
        if table not in self._homes and (home := self.locate(table)):
            self._homes[table] = home
        if (home := self._homes.get(table)) is None:
            return table
        return Table((home, *table.parts), (home != home.lower(), *(table.quoted or [False])))

    def look_up(self, analysis: Analysis, frames: Frames) -> None:
        """Asks about a statement's tables now, since the connection may be gone when its result comes."""
        for statement in analysis.statements:
            for table in statement.inputs:
                if not table.is_file:
                    self.names(table, frames)
            for changed in filter(None, (statement.target, statement.renamed_from)):
                self.dataset(changed)

    def mentioned(self, words: set[str]) -> list[Dataset]:
        own = [each for each in _schemas if self.location and each.namespace == self.location.namespace]
        return [each for each in own if each.name.rpartition(".")[2].lower() in words]

    def analyse(self, sql: str, frames: Frames) -> tuple[str, Analysis]:
        """Also returns the SQL as it was analysed, without the driver's placeholders."""
        from headwater.sql.analyser import parse

        if not _HAS_DATA.search(sql):
            return sql, Analysis()
        if "%" in sql and self.dialect not in ("sqlite", "duckdb"):
            sql = _PLACEHOLDER.sub(lambda found: found[1] or "NULL", sql)
        self._temporary |= {found[3].strip('"').lower() for found in _TEMPORARY.finditer(sql)}
        for path, alias, options in _ATTACH.findall(sql):
            self._attach(path, alias, options)
        # Statements that differ only in their values, as in a loop, are analysed once.
        shape = self, _LITERAL.sub(lambda found: found[1] or "?", sql) if ROW_DATA.match(sql) else sql
        if (analysis := _analyses.get(shape)) is None:
            is_settled = True

            def names(table: Table) -> list[str] | None:
                nonlocal is_settled
                is_settled &= not table.is_file and (table.parts[0] == GIVEN or frames(table.parts[-1]) is None)
                return self.names(table, frames)

            text = _TEMPORARY.sub(r"\1\2", sql)
            if not re.search(r"(?i)\b(?:create|copy|insert)\b", text):
                text = _OPEN_PIVOT.sub(rf"\1 IN ('{PIVOTED}')\2", text)
            try:
                analysis = parse(text, self.dialect).analyse(names)
            except UsageError:
                analysis = parse(text, "ansi").analyse(names)
            if is_settled and not (analysis.problems or f"* FROM {GIVEN}" in sql):
                _analyses[shape] = analysis
                if len(_analyses) > _REMEMBERED:
                    _analyses.popitem(last=False)
        return sql, analysis

    def _attach(self, path: str, alias: str, options: str) -> None:
        dialect = "sqlite" if "sqlite" in options.lower() or path.startswith("sqlite:") else self.dialect
        path = path.removeprefix("sqlite:")
        is_file = bool(path) and not re.match(r":memory:|\w{2,}:", path) and "=" not in path
        self.attached[(alias or Path(path).stem).lower()] = database_file(path, dialect) if is_file else None

    def dataset(self, table: Table) -> Dataset | None:
        parts, location = table.parts, self.location
        if len(parts) > 1 and parts[0].lower() in self.attached:
            location, parts = self.attached[parts[0].lower()], parts[1:]
        elif self._key(table) in self._temporary:
            return None
        else:
            parts = (table := self._located(table)).parts
        if parts[0].startswith("pg_temp"):
            return None
        if location and location.dialect == "sqlite":
            parts = parts[-1:]
        quoted = table.quoted[-len(parts) :]
        return location.naming.dataset(Table(parts, quoted)) if location else None

    @staticmethod
    def _key(table: Table) -> str:
        return (
            ".".join(part for part in map(str.lower, table.parts) if part not in ("main", "temp", "memory")) or "main"
        )

    def _schema(self, table: Table, dataset: Dataset) -> Schema | None:
        if dataset not in _schemas and (found := self.describe(table)):
            _schemas[dataset] = found
        return _schemas.get(dataset)

    def _frame(self, table: Table, frames: Frames) -> Columns | None:
        """A table outranks a variable of the same name."""
        if table.is_file:
            return None
        if table.parts == (GIVEN,):
            return frames(GIVEN)
        if (held := self.held.get(self._key(table))) is not None:
            return held
        found = frames(table.parts[0]) if len(table.parts) == 1 else None
        dataset = self.dataset(table)
        return None if found is not None and dataset and self._schema(table, dataset) else found

    def names(self, table: Table, frames: Frames) -> list[str] | None:
        if (frame := self._frame(table, frames)) is not None:
            return [name for name, _ in frame.named]
        dataset = None if table.is_file else self.dataset(table)
        schema = self._schema(table, dataset) if dataset else self.describe(table)
        if not schema and dataset and self.dialect not in IN_FILES and self.locate(table) is None:
            return recording.current().columns_in_hub(dataset)
        return [name for name, _ in schema] if schema else None

    def hold(self, name: str, columns: Columns | None) -> None:
        self.held.pop(name.lower(), None)
        self.held.update({} if columns is None else {name.lower(): columns})
        _analyses.clear()

    def learn(self, table: Table, schema: Schema) -> None:
        if dataset := self.dataset(table):
            _schemas[dataset] = schema
            _analyses.clear()

    def read(self, table: Table, frames: Frames) -> tuple[Columns, list[Dataset]]:
        if (frame := self._frame(table, frames)) is not None:
            if self._key(table) in self.views and (view := self.dataset(table)):
                recording.withdraw(view)  # it was only a step of the script's own query
            return frame, []
        if _CATALOG.match(str(self._located(table))):
            return Columns([]), []
        datasets = file_io.sources_of(table.parts[0]) if table.is_file else list(filter(None, [self.dataset(table)]))
        schema = self.describe(table) if table.is_file else self._schema(table, datasets[0]) if datasets else None
        if not datasets:
            gap = opaque(NOTHING, FlowGap(sites.location(), f"SQL: it is not known how {table.parts[-1]} was filled."))
            return Columns([(name, gap) for name in self.names(table, frames) or ()], gap), []
        for dataset in datasets:
            recording.read(dataset, schema if len(datasets) == 1 else None)
            self.transaction.note_read(dataset)
        names = [name for name, _ in schema or ()]
        return stacked(stored(dataset, names) for dataset in datasets), datasets

    def change(self, statement: Statement, columns: Columns, rows: int | None) -> None:
        table, kind = statement.target, statement.kind
        assert table
        key, schema = self._key(table), list(statement.schema) if statement.schema else None
        if table.is_file:
            _analyses.clear()
            schema = self.describe(table) or [(name, None) for name, _ in columns.named]
            file_io.write(table.parts[0], columns, schema, rows, appends=False)
            return
        if kind in _REPLACING or kind is StatementKind.CLONE:
            self._redefined(table)
        dataset = self.dataset(table)
        if kind is StatementKind.ALTER and dataset is None and key in self.held:
            old, new = dict(self.held[key].named), [name for name, _ in schema or ()]
            flows = list(old.values()) if len(old) == len(new) else [old.get(name, NOTHING) for name in new]
            columns, kind = Columns(list(zip(new, flows, strict=True)), self.held[key].rows), StatementKind.OVERWRITE
        if statement.renamed_from:
            self.change(Statement(statement.line, StatementKind.DROP, statement.renamed_from), Columns([]), None)
        if kind is StatementKind.DROP:
            self.held.pop(key, None)
            self._temporary.discard(key)
            self._redefined(table)
            if dataset:
                _schemas.pop(dataset, None)
                self.transaction.add(TableWrite(dataset, None))
            return
        if kind is StatementKind.CREATE_VIEW:
            self.held[key] = columns
            self.views.add(key)
        # A table that is only declared may exist already, and has nothing in it yet.
        replaces = kind in _REPLACING and bool(statement.inputs or key not in self.held)
        if dataset and kind in (StatementKind.CREATE_TABLE, StatementKind.ALTER) and not statement.inputs:
            _schemas.pop(dataset, None)
            if schema and not self._schema(table, dataset):
                _schemas[dataset] = schema
            self._redefined(table)
            return
        counted = rows if kind in (StatementKind.INSERT, StatementKind.LOAD, *_REPLACING) else None
        self.store(table, columns, schema, counted, replaces=replaces, is_view=kind is StatementKind.CREATE_VIEW)

    def resolve(self, table: Table) -> None:
        """Finds a table anew, while a library that may have created it has the connection."""
        self._redefined(table)
        self.dataset(table)

    def store(
        self,
        table: Table,
        columns: Columns,
        schema: Schema | None,
        rows: int | None,
        *,
        replaces: bool,
        is_view: bool = False,
    ) -> None:
        key, dataset = self._key(table), self.dataset(table)
        if dataset is None:
            old = None if replaces else self.held.get(key)
            spelled = {name.lower(): name for name, _ in old.named} if old else {}
            new = Columns([(spelled.get(name.lower(), name), flow) for name, flow in columns.named], columns.rows)
            self.held[key] = stacked([old, new]) if old else columns
            if old is None:
                _analyses.clear()
            return
        if replaces or dataset not in _schemas:
            _schemas.pop(dataset, None)
            if not self._schema(table, dataset) and schema:
                _schemas[dataset] = schema
            _analyses.clear()
        self.transaction.add(TableWrite(dataset, columns, _schemas.get(dataset), rows, replaces, is_view))


def quoted_parts(table: Table) -> list[str]:
    return ['"' + part.replace('"', '""') + '"' for part in table.parts]


finders: dict[str, Callable[[Call, Any], TrackedDatabase]] = {}
"""By the package of the connection's class."""
