"""Follows a call into the body of a procedure or a function, as if the body stood in its place."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

from sqlglot import exp

from headwater.sql import limits
from headwater.sql.flows.graph import CONDITIONAL, IDENTITY, TRANSFORMATION, Flow, fed_by, struct_of, wrapped
from headwater.sql.flows.recorder import Recorder
from headwater.sql.flows.relations import Column, Item, Relation, relation_of, sourceless, union_by_position
from headwater.sql.gaps import past_limit
from headwater.sql.parsing.steps import Package, Routine, Step
from headwater.sql.queries.built_ins import is_built_in
from headwater.sql.queries.constants import with_texts
from headwater.sql.queries.expressions import value_of
from headwater.sql.queries.scopes import Scope
from headwater.sql.results import Table
from headwater.sql.statements.routines import Callee, Declared, DefinitionLookup, RoutineIndex, package_of
from headwater.sql.statements.summaries import Summary, applied, summarised

Argument = tuple[str | None, Flow]
"""With its parameter's name, if the call gives that."""

_Outcome = tuple[Relation, dict[str, Flow]]
"""What a routine returns, and its variables at its end."""

_STATUS_VARIABLES = ("found", "tg_op", "tg_name", "tg_when", "tg_table_name", "tg_table_schema", "tg_argv")
_PLAIN_TYPES = frozenset(
    [
        "number",
        "varchar2",
        "varchar",
        "char",
        "date",
        "timestamp",
        "boolean",
        "clob",
        "blob",
        "raw",
        "integer",
        "pls_integer",
    ]
)


class Calls:
    def __init__(self, recorder: Recorder, lookup: DefinitionLookup, run: Callable[[Sequence[Step]], None]) -> None:
        self._recorder, self._session, self._run = recorder, recorder.session, run
        self.index = RoutineIndex(recorder.session, lookup)
        self.declared = Declared()
        self.foreign_texts = 0
        """How deep the steps are in text that stands elsewhere, such as a called body."""
        self._running: list[tuple[Routine, list[Relation], int]] = []
        """Each with what it has returned so far, and the number of conditions around its call."""
        self._packages: dict[Package, tuple[Declared, dict[str, Flow]]] = {}
        self._package: Package | None = None
        self._results: dict[tuple[Routine, object], _Outcome] = {}
        self._summaries: dict[Routine, dict[tuple[str | None, ...], Summary | None]] = {}
        """Of the routines that have been seen to touch no table, by the names that a call gives its arguments."""
        self.statements_run = 0
        """Of called bodies and dynamic SQL."""
        self._late_calls: Counter[Routine | None] = Counter()
        self._last_unknown: exp.Expr | None = None

    @property
    def is_inside(self) -> bool:
        return bool(self._running)

    def define(self, routine: Routine) -> None:
        if not routine.is_local:
            self.index.define(routine)
        elif routine not in (overloads := self.declared.routines.get(title := routine.name.name.lower(), [])):
            self.declared.routines[title] = [*overloads, routine]

    def follow(self, name: exp.Table, given: Sequence[exp.Expr], scope: Scope) -> Relation | None:
        """What the routine returns, or None if its body is not known."""
        family = self._session.traits.family
        if family == "oracle" and is_built_in([part.name for part in name.parts], family):
            return None
        self._session.uses.calls.update(
            part.name.lower().rpartition(".")[2] for part in name.parts[-1 - (family == "oracle") :]
        )
        if not (known := self.index.callees(name, self.declared)):
            return None
        arguments = [argument(each, scope) for each in given]
        # Types are not known here, so every overload that takes this many arguments counts.
        fitting = [each for each in known if _takes(each.routine, len(given))] or known
        return union_by_position([self._enter(each, arguments, given) for each in fitting])

    def follow_function(self, call: exp.Expr, scope: Scope) -> Relation | None:
        """In Oracle, the call may look like a column."""
        parent, name = call.parent, exp.to_identifier(call.this if isinstance(call.this, exp.Identifier) else call.name)
        if isinstance(call, exp.Column):
            place = [*call.parts[:-1]]
        elif isinstance(parent, exp.Dot) and parent.expression is call:
            place = [*parent.this.find_all(exp.Identifier, bfs=False)]
        else:
            place = [*parent.parts[:-1]] if isinstance(parent, exp.Table) else []
        if not isinstance(call, exp.Anonymous | exp.Column) or len(place) > 2:
            return None
        levels = dict(zip(["db", "catalog"], (each.copy() for each in reversed(place)), strict=False))
        result = self.follow(exp.Table(this=name.copy(), **levels), call.expressions, scope)
        self._last_unknown = None if result else call
        return result

    def fields_of_type(self, name: exp.Table) -> Sequence[str] | None:
        """Of a record or an object type, or of the rows of a cursor or a table."""
        session, title = self._session, name.name.lower()
        if name.meta.get("is_row_type"):
            cursor = None if name.db else session.state.variables.get(title)
            return (
                (None if cursor.by_name else list(cursor.fields or ())) if cursor else self._recorder.columns_of(name)
            )
        if not name.db and (title in self.declared.shapes or title in _PLAIN_TYPES or title in self.declared.routines):
            return self.declared.shapes.get(title)
        if session.traits.family not in ("oracle", "tsql"):
            return None
        for holder in [name, *([package_of(name)] if name.db else [])]:
            if found := self.index.package(holder, is_body=False):
                with self.in_package(*found):
                    return self.declared.shapes.get(title)
        return None

    @contextmanager
    def in_package(self, name: Table, package: Package) -> Iterator[None]:
        """Its variables last from one call to the next."""
        session = self._session
        if package is self._package:
            yield
            return
        before = self._package, self.declared, session.state.variables
        is_new = package not in self._packages
        declared, variables = self._packages.setdefault(package, (Declared(), {}))
        self._package, self.declared = package, declared
        session.state = session.state._replace(variables=dict(variables))
        try:
            with session.in_routine(name, Routine(package.line, package.name, [])):
                if is_new:
                    self._declare(package)
                    variables.update(session.state.variables)
                yield
        finally:
            variables.update({key: session.state.variables.get(key, flow) for key, flow in variables.items()})
            self._package, self.declared = before[:2]
            session.state = session.state._replace(variables=before[2])

    def _declare(self, package: Package) -> None:
        session, own = self._session, Flow()
        own.by_name = lambda name: session.state.variables.get(name.lower()) or Flow()
        session.state.variables[f"{package.name.name.lower()}."] = own
        for routine in package.routines:
            self.define(routine)
        specification = self.index.package(package.name, is_body=False) if package.is_body else None
        self.foreign_texts += 1
        try:
            self._run([*(specification[1].declarations if specification else ()), *package.declarations])
        finally:
            self.foreign_texts -= 1

    def unknown_procedure(self, select: exp.Expr) -> str | None:
        """In PostgreSQL, `SELECT f()` on its own is how a function that does work is run."""
        call = self._last_unknown
        if self._session.traits.family != "postgres" or call is None or select.args.get("from_"):
            return None
        is_alone = any(call in (each, each.expression) for each in (one.unalias() for one in select.expressions))
        return call.name if is_alone and not is_built_in([call.name], "postgres") else None

    def returned(self, result: Relation | None) -> None:
        """None returns the output parameters as they now are."""
        routine, results, outside = self._running[-1]
        if result is None:
            variables = self._session.state.variables
            result = Relation([Column(name, variables.get(name.lower()) or Flow()) for name in routine.columns], Flow())
        conditions = [(CONDITIONAL, guard) for guard in self._recorder.guards[outside:]]
        if result.items:
            results.append(Relation(_decided_by(result, conditions), result.rows))

    def count(self, routine: Routine | None = None) -> None:
        """Past the limit, each routine is followed a few times more, so that its tables still count."""
        if len(self._running) >= limits.CALL_DEPTH:
            raise past_limit(f"nests calls over {limits.CALL_DEPTH} deep")
        if self.statements_run > limits.CALLED_STATEMENTS:
            self._late_calls[routine] += 1
            if self._late_calls[routine] > limits.LATE_CALLS:
                raise past_limit(f"repeats a call after {limits.CALLED_STATEMENTS:,} statements of called code")

    def forget(self) -> None:
        """After a rehearsal, whose records are dropped."""
        self._results = {key: each for key, each in self._results.items() if key[1] is None}

    def _enter(self, callee: Callee, arguments: list[Argument], given: Sequence[exp.Expr]) -> Relation:
        """Helpers call helpers, so calls multiply. One that is given no data is followed once.

        That is once in a statement if the body touches a table, and else once in the script.
        """
        routine, session, recorder = callee.routine, self._session, self._recorder
        if any(routine is running for running, *_ in self._running):  # what it reads is being gathered already
            return Relation([Column("", fed_by((flow for _, flow in arguments), TRANSFORMATION))], Flow())
        if callee.package and callee.package is not self._package:
            shared = self._packages.get(callee.package, (None, {}))[1]
        else:
            shared = session.state.variables if routine.is_local else {}
        seen = [shared[name] for name in routine.mentions & shared.keys()]
        if not seen and (result := self._from_summary(callee, arguments)):
            return result
        is_given_data = any(flow.has_source for flow in (*seen, *(flow for _, flow in arguments)))
        guards = frozenset(guard for guard in recorder.guards if guard.has_source)
        situation = recorder.line, guards, *session.state.temporaries.values(), *(flow.texts for _, flow in arguments)
        known = self._results.get((routine, None)) or (self._running and self._results.get((routine, situation)))
        if is_given_data or not known:
            before = session.effects
            known = self._follow_body(callee, arguments)
            if is_idle := before == session.effects:
                self._summaries.setdefault(routine, {})
            if not is_given_data:
                self._results[routine, None if is_idle else situation] = known
        elif (routine, None) not in self._results:
            session.effects += 1
        session.state.variables.update(_outputs(routine, given, known[1]))
        return known[0]

    def _from_summary(self, callee: Callee, arguments: list[Argument]) -> Relation | None:
        routine, keywords, flows = callee.routine, tuple(each[0] for each in arguments), [each[1] for each in arguments]
        summaries = self._summaries.get(routine)
        is_plain = routine.is_function and not any(each.is_output for each in routine.parameters)
        if summaries is None or not is_plain or any(flow.fields or flow.by_name for flow in flows):
            return None
        if keywords not in summaries:
            problems = dict(self._recorder.problems)  # a stand-in is no gap, and the body's own are known by now
            summaries[keywords] = summarised(
                lambda given: self._follow_body(callee, [*zip(keywords, given, strict=True)])[0], len(flows)
            )
            self._recorder.problems = problems
        summary = summaries[keywords]
        return None if summary is None else applied(summary, flows)

    def _follow_body(self, callee: Callee, arguments: list[Argument]) -> _Outcome:
        name, routine, package = callee
        self.count(routine)
        results: list[Relation] = []
        self._running.append((routine, results, len(self._recorder.guards)))
        self.foreign_texts += 1
        try:
            around = self.in_package(name, package) if name and package else nullcontext()
            with around, self.inside(routine, name, arguments):
                self._run(routine.body)
                if routine.result_table:
                    results.append(self._session.state.temporaries[routine.result_table])
                elif not results:
                    self.returned(None)
                variables = self._session.state.variables
                fields = routine.result_type and self.fields_of_type(routine.result_type)
        finally:
            self._running.pop()
            self.foreign_texts -= 1
        results.sort(key=lambda each: -len(each.items))  # a path that returns NULL has fewer columns than the others
        result = union_by_position(results) if results else Relation([Column("", Flow())], Flow())
        if fields and result.unlisted:
            return Relation([Column(each, result.column(each)) for each in fields], result.rows), variables
        return result.renamed(fields if fields and len(fields) == len(result.items) else routine.columns), variables

    @contextmanager
    def inside(self, routine: Routine, name: Table | None, arguments: Sequence[Argument] = ()) -> Iterator[None]:
        """Its variables end with it, and its temporary tables don't. A local one shares those of its block."""
        session, outside, declared = self._session, dict(self._session.state.variables), self.declared
        variables = {key: flow for key, flow in outside.items() if routine.is_local or key.startswith("@")}
        by_position = [flow for keyword, flow in arguments if keyword is None]
        by_name = {keyword.lstrip("@"): flow for keyword, flow in arguments if keyword}
        for number, parameter in enumerate(routine.parameters):
            flow = by_position[number] if number < len(by_position) else by_name.get(parameter.name.lstrip("@"))
            variables[parameter.name] = variables[f"@{number + 1}"] = flow or Flow()
        # A parameter can be qualified by the routine's name.
        variables[f"{routine.name.name.lower()}."] = struct_of((e.name, variables[e.name]) for e in routine.parameters)
        variables.update(dict.fromkeys(_STATUS_VARIABLES, Flow()))
        tables = {each.name: variables.pop(each.name) for each in routine.parameters if each.is_table}
        hidden = {key: each for key, each in session.state.temporaries.items() if key in tables}
        session.state.temporaries.update(
            {key: relation_of(e) if e.has_source else sourceless() for key, e in tables.items()}
        )
        session.state = session.state._replace(variables=variables)
        self.declared = declared.copy() if routine.is_local else Declared()
        try:
            with session.in_routine(name, routine) if name and not routine.is_local else nullcontext():
                yield
        finally:
            for key in tables:
                session.state.temporaries.pop(key, None)
            session.state.temporaries.update(hidden)
            own = {*routine.variables, *(each.name for each in routine.parameters)}
            shared = outside.keys() & session.state.variables.keys() - own if routine.is_local else ()
            outside.update({key: session.state.variables[key] for key in shared if not key.endswith(".")})
            session.state, self.declared = session.state._replace(variables=outside), declared


def argument(node: exp.Expr, scope: Scope) -> Argument:
    name, value = (
        (node.this.name.lower(), node.expression) if isinstance(node, exp.Kwarg | exp.PropertyEQ) else (None, node)
    )
    if isinstance(value, exp.Table) or (isinstance(value, exp.Query) and value.is_star):
        return name, wrapped((table := scope.query(value)).as_row(), IDENTITY, [(IDENTITY, table.rows)])
    return name, with_texts(value_of(value, scope), value, scope.session.state.variables)


def _takes(routine: Routine, count: int) -> bool:
    return sum(each.is_required for each in routine.parameters) <= count <= len(routine.parameters)


def _outputs(routine: Routine, given: Sequence[exp.Expr], variables: dict[str, Flow]) -> Iterator[tuple[str, Flow]]:
    """The caller's variables that stand for output parameters, with their new values."""
    by_name = {each.name.lstrip("@"): each for each in routine.parameters}
    for parameter, node in zip(routine.parameters, given, strict=False):
        if isinstance(node, exp.Kwarg):
            parameter, node = by_name.get(node.this.name.lower().lstrip("@"), parameter), node.expression
        node = node.unnest()
        if parameter.is_output and isinstance(node, exp.Column | exp.Parameter | exp.Placeholder):
            yield "@" * isinstance(node, exp.Parameter) + node.name.lower(), variables[parameter.name]


def _decided_by(result: Relation, conditions: list[tuple[int, Flow]]) -> list[Item]:
    return [
        Column(item.name, wrapped(item.flow, IDENTITY, conditions)) if isinstance(item, Column) else item
        for item in result.items
    ]
