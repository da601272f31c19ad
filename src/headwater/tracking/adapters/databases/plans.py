"""Applies the lineage of an analysed SQL text once the script has run it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

from headwater.sql.results import Analysis, ProblemKind, Statement, StatementKind
from headwater.tracking.adapters.databases.tables import PIVOTED, ROW_DATA, Frames, TrackedDatabase
from headwater.tracking.capture import file_io, recording
from headwater.tracking.capture.calls import Call
from headwater.tracking.capture.transactions import Control, parts_of
from headwater.tracking.flows import ASSUMED, GAP, NOTHING, Columns, Flow, direct_sources, stacked, through, union

_REPEATED = "SQL: several columns of the result have one name."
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
    following: Sequence[tuple[Control, str]] = ()
    """In a text with statements such as COMMIT: each of those, and the SQL after it."""

    @classmethod
    def of(cls, database: TrackedDatabase, sql: str, frames: Frames = lambda _: None) -> Self:
        parts = parts_of(sql)
        following = [(control, rest) for (_, control), (rest, _) in pairwise(parts) if control]
        plan = cls(database, *database.analyse(parts[0][0], frames), frames, following=following)
        database.look_up(plan.analysis, frames)
        return plan

    @property
    def begins(self) -> bool:
        return any(verb in ("BEGIN", "START") for (verb, _), _ in self.following)

    @property
    def is_repeatable(self) -> bool:
        kinds = [each.kind for each in self.analysis.statements]
        return kinds in ([StatementKind.INSERT], [StatementKind.UPDATE], [StatementKind.MERGE]) and not self.following

    def gap(self, call: Call, flow: Flow) -> Flow:
        problem = next(iter(self.analysis.problems), None)
        return call.gap(flow, f"SQL: {problem.message}" if problem else "SQL: the source of a column was not found.")

    def apply(
        self, call: Call, parameters: Flow = NOTHING, rows: int | None = None, description: Any = None
    ) -> Columns | None:
        """Records what ran. Gives the last query's result, with the columns of a cursor's `description`."""
        result, problems = None, self.analysis.problems
        for statement in self.analysis.statements:
            if statement.target is None and description:
                self._learn([each[0] for each in description])
        for statement in self.analysis.statements:
            columns = self._columns(call, statement, parameters)
            if statement.target is None:
                result = columns
            else:
                self.database.change(statement, columns, rows if len(self.analysis.statements) == 1 else None)
        if result is None and problems and not self.analysis.statements:
            result = Columns([], self.gap(call, self._mentioned()))
            if any(each.kind in (ProblemKind.PARSE, ProblemKind.LIMIT) for each in problems):
                recording.note(f"SQL: {problems[0].message}")
        for problem in problems:
            if problem.anywhere:
                recording.unfollowed(f"SQL: {problem.message}")
        if result is not None and description:
            result = self.fitted(call, result, [each[0] for each in description])
        self.database.obey(self.sql)
        for control, sql in self.following:
            self.database.transaction.obey(*control)
            result = self.of(self.database, sql, self.frames).apply(call, parameters, None, description) or result
        return result

    def _learn(self, names: Sequence[str]) -> None:
        """The result of `SELECT *` shows a table's columns."""
        lacking = {each.table for each in self.analysis.problems}
        if len(lacking) == 1 and (table := lacking.pop()) and re.match(r"(?is)\s*select\s+\*\s+from\s", self.sql):
            self.database.learn(table, [(name, None) for name in names])
            self.analysis = self.database.analyse(self.sql, self.frames)[1]

    def columns(self, call: Call, names: Sequence[str], *, is_ordered: bool = True) -> Columns:
        """The result of the query, now that its columns are known."""
        self._learn(names)
        return self.fitted(call, self.apply(call, self.parameters) or Columns([]), names, is_ordered=is_ordered)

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
        datasets = self.database.mentioned(words)
        datasets += file_io.sources_of(re.findall(r"'([^']+\.\w+)'", self.sql))
        return union(held) | frozenset((each, None, ASSUMED) for each in datasets)

    def _lacks_columns(self, statement: Statement) -> bool:
        is_filling = statement.kind is StatementKind.INSERT and statement.inputs
        return bool(is_filling and statement.target and self.database.names(statement.target, self.frames) is None)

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
        if self.analysis.problems:
            gap = self.gap(call, rows | self._mentioned())
            # A name that could be from either side of a join is missing from whatever is computed from it.
            is_ambiguous = any("more than one source" in each.message for each in self.analysis.problems)
            computed = {edge.column for edge in statement.columns if is_ambiguous and edge.subtype != "IDENTITY"}
            named = {name: flow | gap if name in computed else flow or gap for name, flow in named.items()}
            rows |= gap
        elif self._lacks_columns(statement) and not named:
            rows = call.gap(rows, "SQL: the columns of the table that it fills are not known.")
        if parameters and statement.kind in (StatementKind.INSERT, StatementKind.UPDATE, StatementKind.MERGE):
            gap = call.gap(parameters, "Its values pass through plain Python.")
            target = statement.target
            names = (self.database.names(target, self.frames) if target and ROW_DATA.match(self.sql) else None) or []
            listed = re.match(r"(?is)[^(]*\(([^()]*)\)\s*values", self.sql)
            names = re.findall(r'[^\s,"`]+', listed[1]) if listed else names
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
