"""Applies the lineage of an analysed SQL text once the script has run it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from headwater.sql.results import Analysis, ProblemKind, Statement, StatementKind
from headwater.tracking.adapters.databases.tables import PIVOTED, ROW_DATA, Frames, TrackedDatabase
from headwater.tracking.capture import file_io, recording
from headwater.tracking.capture.calls import Call
from headwater.tracking.flows import ASSUMED, GAP, NOTHING, Columns, Flow, direct_sources, stacked, through, union
from headwater.tracking.script import rows as plain_rows

_REPEATED = "SQL: several columns of the result have one name."
_ONLY_MARKS = re.compile(r"(?i)\bvalues\s*\((?:\s*\?\s*,)*\s*\?\s*\)[\s;]*$")
_UNNAMED = re.compile(r"_col_?(\d+)")


@dataclass
class SqlPlan:
    """SQL that has been analysed, and may yet fail to run."""

    database: TrackedDatabase
    sql: str
    analysis: Analysis
    frames: Frames
    parameters: Flow = NOTHING
    """Of a query whose result may be read long after it was given them."""
    loaded: Columns | None = None
    """The rows that `executemany` is given."""

    @classmethod
    def of(cls, database: TrackedDatabase, sql: str, frames: Frames = lambda _: None) -> Self:
        return cls(database, *database.analyse(sql, frames), frames)

    def gap(self, call: Call, flow: Flow) -> Flow:
        problem = next(iter(self.analysis.problems), None)
        return call.gap(flow, f"SQL: {problem.message}" if problem else "SQL: the source of a column was not found.")

    def apply(self, call: Call, parameters: Flow = NOTHING, rows: int | None = None) -> Columns | None:
        """Records what ran. Gives the last query's result."""
        result = None
        for statement in self.analysis.statements:
            columns = self._columns(call, statement, parameters)
            if statement.target is None:
                result = columns
            else:
                self.database.change(statement, columns, rows if len(self.analysis.statements) == 1 else None)
        if result is None and self.analysis.problems and not self.analysis.statements:
            result = Columns([], self.gap(call, self._mentioned()))
            if any(each.kind in (ProblemKind.PARSE, ProblemKind.LIMIT) for each in self.analysis.problems):
                recording.note(f"SQL: {self.analysis.problems[0].message}")
        return result

    def columns(self, call: Call, names: Sequence[str], *, is_ordered: bool = True) -> Columns:
        """The result of the query, now that its columns are known."""
        lacking = {each.table for each in self.analysis.problems}
        if len(lacking) == 1 and (table := lacking.pop()) and re.match(r"(?is)\s*select\s+\*\s+from\s", self.sql):
            self.database.learn(table, [(name, None) for name in names])
            self.analysis = self.database.analyse(self.sql, self.frames)[1]
        return self.fitted(call, self.apply(call, self.parameters) or Columns([]), names, is_ordered=is_ordered)

    def hand_over(self, call: Call, result: Columns, description: Any) -> None:
        """The result leaves for plain Python through a cursor."""
        plain_rows.leave(self.fitted(call, result, [each[0] for each in description or ()]))

    def fitted(self, call: Call, found: Columns, names: Sequence[str], *, is_ordered: bool = True) -> Columns:
        """The analyser has its own names for unnamed columns, and none for constants."""
        known = {name.lower(): flow for name, flow in found.named}
        for pattern in [name for name in known if PIVOTED in name]:
            pivoted, ending = known.pop(pattern), pattern.partition(PIVOTED)[2]
            known = {name.lower(): pivoted for name in names if name.lower().endswith(ending)} | known
        wanted = {name.lower() for name in names}
        strays = [(name, flow) for name, flow in known.items() if name not in wanted]
        placed = {int(each[1]): flow for name, flow in strays if is_ordered and (each := _UNNAMED.fullmatch(name))}
        is_complete = not self.analysis.problems and len(placed) == len(strays)
        missing = NOTHING if is_complete else self.gap(call, found.whole)
        named, repeated = [], set()
        for position, name in enumerate(names):
            flow = placed.get(position, known.get(name.lower()))
            base = re.sub(r"[_:]\d+$", "", name.lower())
            if flow is None and base in known:
                repeated.add(base)
            named.append((name, missing if flow is None else flow))
        # The analyser makes one column of several that share a name, and the database numbers them.
        repeated |= {name.lower() for name in names if names.count(name) > 1}
        for position, (name, _) in enumerate(named):
            if (base := re.sub(r"[_:]\d+$", "", name.lower())) in repeated and base in known:
                is_plain = direct_sources(known[base]) < 2
                named[position] = name, known[base] if is_plain else call.gap(known[base], _REPEATED)
        return Columns(named, found.rows)

    def _mentioned(self) -> Flow:
        """For SQL that can't be read: the tables, frames and files whose names are in it."""
        words = {word.lower() for word in re.findall(r"\w+", self.sql)}
        held = [columns.whole for name, columns in self.database.held.items() if name in words]
        held += [columns.whole for word in re.findall(r"\w+", self.sql)[:500] if (columns := self.frames(word))]
        datasets = [each for each in self.database.schemas if each.name.rpartition(".")[2].lower() in words]
        datasets += file_io.sources_of(re.findall(r"'([^']+\.\w+)'", self.sql))
        return union(held) | frozenset((each, None, ASSUMED) for each in datasets)

    def _columns(self, call: Call, statement: Statement, parameters: Flow) -> Columns:
        inputs = {table: self.database.read(table, self.frames) for table in statement.inputs}
        rows = union(columns.rows for columns, _ in inputs.values())
        named: dict[str, Flow] = {name: NOTHING for name, _ in statement.schema or ()}
        for edge in statement.columns:
            source, datasets = inputs.get(edge.source) or self.database.read(edge.source, self.frames)
            own = [flow for name, flow in source.named if name.lower() == edge.source_column.lower()]
            flow = union(own) if own else frozenset((each, edge.source_column, "IDENTITY") for each in datasets)
            if edge.column is None:
                rows |= through(flow, edge.subtype)
            else:
                named[edge.column] = named.get(edge.column, NOTHING) | through(flow, edge.subtype)
        if statement.kind is StatementKind.LOAD and not named and statement.target:
            # A plain load fills the columns in order.
            source = stacked(columns for columns, _ in inputs.values())
            names = self.database.names(statement.target, self.frames) or []
            is_plain = len(names) == len(source.named) and not re.search(r"(?i)COPY\s+[^\s(]+\s*\(", self.sql)
            flows = [flow for _, flow in source.named] if is_plain else [self.gap(call, source.whole)] * len(names)
            named = dict(zip(names, flows, strict=True))
        if statement.target and self.analysis.problems:
            gap = self.gap(call, rows | self._mentioned())
            named = {name: flow or gap for name, flow in named.items()}
            rows |= gap
        if parameters and statement.kind in (StatementKind.INSERT, StatementKind.UPDATE, StatementKind.MERGE):
            gap = call.gap(parameters, "Its values pass through plain Python.")
            target = statement.target
            names = (self.database.names(target, self.frames) if target and ROW_DATA.match(self.sql) else None) or []
            listed = re.match(r"(?is)[^(]*\(([^()]*)\)\s*values", self.sql)
            names = re.findall(r'[^\s,"`]+', listed[1]) if listed else names
            if self.loaded and len(self.loaded.named) == len(names) and _ONLY_MARKS.search(self.sql):
                named |= {name: flow for name, (_, flow) in zip(names, self.loaded.named, strict=True)}
                rows |= self.loaded.rows
            else:
                named |= {name: named.get(name, NOTHING) | gap for name in names}
                rows |= NOTHING if names else gap
        elif parameters:
            rows |= through(parameters, "FILTER")
        return Columns(list(named.items()), rows)


def parameters_of(call: Call, sql: Any, parameters: Any, *, is_many: bool = False) -> Flow:
    """The values that a statement is given, whether bound or written into its text."""
    spliced = call.flow(sql)
    return call.flow(parameters, is_data=is_many) | (spliced if has_data(spliced) else NOTHING)


def has_data(text: Flow) -> bool:
    """SQL that is merely read from a file has none."""
    return any(how != GAP for _, _, how in text)
