"""Follows a call into the body of a procedure or a function, as if the body stood in its place."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

from sqlglot import exp

from headwater.sql import limits
from headwater.sql.dialects import dialect_or_generic, traits_of
from headwater.sql.flows.graph import CONDITIONAL, IDENTITY, TRANSFORMATION, Flow, fed_by, struct_of, wrapped
from headwater.sql.flows.recorder import Recorder
from headwater.sql.flows.relations import Column, Item, Relation, union_by_position
from headwater.sql.gaps import past_limit
from headwater.sql.parsing.blocks import read_script
from headwater.sql.parsing.steps import Branches, Routine, Step
from headwater.sql.queries.expressions import value_of
from headwater.sql.queries.scopes import Scope
from headwater.sql.results import Definition, Table
from headwater.sql.text.client import plain_sql

DefinitionLookup = Callable[[Table], Sequence[Definition]]
Argument = tuple[str | None, Flow]
"""With its parameter's name, if the call gives that."""

_STATUS_VARIABLES = ("found", "tg_op", "tg_name", "tg_when", "tg_table_name", "tg_table_schema", "tg_argv")
_BUILT_IN = re.compile(r"(?:pg|lo|txid|current|has|jsonb?|array|to)_.*|(?:set|next|curr|last)val|set_config|version")


class Calls:
    def __init__(self, recorder: Recorder, lookup: DefinitionLookup, run: Callable[[Sequence[Step]], None]) -> None:
        self._recorder, self._session, self._lookup, self._run = recorder, recorder.session, lookup, run
        self.defined: dict[Table, list[Routine]] = {}
        """By the script itself."""
        self._running: list[tuple[Routine, list[Relation], int]] = []
        """Each with what it has returned so far, and the number of conditions around its call."""
        self._count = 0
        self._last_unknown: exp.Expr | None = None

    @property
    def is_inside(self) -> bool:
        return bool(self._running)

    def define(self, routine: Routine) -> None:
        overloads = self.defined.setdefault(self._session.table(routine.name), [])
        overloads += [] if routine in overloads else [routine]

    def follow(self, name: exp.Table, given: Sequence[exp.Expr], scope: Scope) -> Relation | None:
        """What the routine returns, or None if its body is not known."""
        table = self._session.table(name)
        self._session.uses.calls.add(table.parts[-1].lower())
        known = [(table, routine) for routine in self.defined.get(table, ())]
        known = known or [(each.name, routine) for each in self._lookup(table) for routine in _routines(each)]
        if not known:
            return None
        arguments = [_argument(each, scope) for each in given]
        # Types are not known here, so every overload that takes this many arguments counts.
        fitting = [(name, routine) for name, routine in known if _takes(routine, len(given))] or known
        return union_by_position([self._enter(*each, arguments, given) for each in fitting])

    def follow_function(self, call: exp.Expr, scope: Scope) -> Relation | None:
        parent, name = call.parent, exp.to_identifier(call.this if isinstance(call.this, exp.Identifier) else call.name)
        if isinstance(parent, exp.Dot) and parent.expression is call:
            place = [*parent.this.find_all(exp.Identifier, bfs=False)]
        else:
            place = parent.parts[:-1] if isinstance(parent, exp.Table) else []
        if not isinstance(call, exp.Anonymous) or len(place) > 2:
            return None
        levels = dict(zip(["db", "catalog"], (each.copy() for each in reversed(place)), strict=False))
        result = self.follow(exp.Table(this=name.copy(), **levels), call.expressions, scope)
        self._last_unknown = None if result else call
        return result

    def unknown_procedure(self, select: exp.Expr) -> str | None:
        """In PostgreSQL, `SELECT f()` on its own is how a function that does work is run."""
        call = self._last_unknown
        if self._session.traits.family != "postgres" or call is None or select.args.get("from_"):
            return None
        is_alone = any(call in (each, each.expression) for each in (one.unalias() for one in select.expressions))
        return call.name if is_alone and not _BUILT_IN.fullmatch(call.name.lower()) else None

    def returned(self, result: Relation | None) -> None:
        """None returns the output parameters as they now are."""
        routine, results, outside = self._running[-1]
        if result is None:
            variables = self._session.state.variables
            result = Relation([Column(name, variables.get(name.lower()) or Flow()) for name in routine.columns], Flow())
        conditions = [(CONDITIONAL, guard) for guard in self._recorder.guards[outside:]]
        if result.items:
            results.append(Relation(_decided_by(result, conditions), result.rows))

    def _enter(self, name: Table, routine: Routine, arguments: list[Argument], given: Sequence[exp.Expr]) -> Relation:
        if any(routine is running for running, *_ in self._running):  # what it reads is being gathered already
            return Relation([Column("", fed_by((flow for _, flow in arguments), TRANSFORMATION))], Flow())
        self._count += 1
        if self._count > limits.CALLS or len(self._running) >= limits.CALL_DEPTH:
            raise past_limit(f"makes over {limits.CALLS:,} calls, or nests them over {limits.CALL_DEPTH} deep")
        results: list[Relation] = []
        self._running.append((routine, results, len(self._recorder.guards)))
        try:
            with self.inside(name, routine, arguments):
                self._run(routine.body)
                if routine.result_table:
                    results.append(self._session.state.temporaries[routine.result_table])
                elif not results:
                    self.returned(None)
                outputs = dict(_outputs(routine, given, self._session.state.variables))
        finally:
            self._running.pop()
        self._session.state.variables.update(outputs)
        result = union_by_position(results) if results else Relation([Column("", Flow())], Flow())
        return result.renamed(routine.columns)

    @contextmanager
    def inside(self, name: Table, routine: Routine, arguments: Sequence[Argument] = ()) -> Iterator[None]:
        """Its variables end with it, and its temporary tables don't."""
        session, variables = self._session, dict(self._session.state.variables)
        by_position = [flow for keyword, flow in arguments if keyword is None]
        by_name = {keyword.lstrip("@"): flow for keyword, flow in arguments if keyword}
        for number, parameter in enumerate(routine.parameters):
            flow = by_position[number] if number < len(by_position) else by_name.get(parameter.name.lstrip("@"))
            session.state.variables[parameter.name] = session.state.variables[f"@{number + 1}"] = flow or Flow()
        # A parameter can be qualified by the routine's name.
        own = struct_of((each.name, session.state.variables[each.name]) for each in routine.parameters)
        session.state.variables[f"{routine.name.name.lower()}."] = own
        session.state.variables.update(dict.fromkeys(_STATUS_VARIABLES, Flow()))
        try:
            with session.in_routine(name, routine):
                yield
        finally:
            session.state = session.state._replace(variables=variables)


def _argument(node: exp.Expr, scope: Scope) -> Argument:
    if isinstance(node, exp.Kwarg | exp.PropertyEQ):
        return node.this.name.lower(), value_of(node.expression, scope)
    return None, value_of(node, scope)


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


@lru_cache(maxsize=256)
def _routines(definition: Definition) -> list[Routine]:
    """The text may define others too."""
    steps = _steps(definition.text, definition.dialect)
    wanted = [part.lower() for part in definition.name.parts]
    return [
        step
        for step in _flattened(steps)
        if isinstance(step, Routine)
        and (written := [piece.lower() for part in step.name.parts for piece in part.name.split(".")])
        and written[-len(wanted) :] == wanted[-len(written) :]
    ]


@lru_cache(maxsize=16)
def _steps(text: str, dialect: str) -> list[Step]:
    traits = traits_of(dialect_or_generic(dialect))
    return read_script(plain_sql(text, traits, {}), traits)


def _flattened(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        for branch in step.branches if isinstance(step, Branches) else ():
            yield from _flattened(branch)
