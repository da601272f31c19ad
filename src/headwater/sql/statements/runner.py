"""Goes through a script's steps in order, as a database would, but down every branch."""

from collections.abc import Iterable

from msgspec.structs import replace
from sqlglot import exp

from headwater.sql.flows.graph import IDENTITY, READ, Flow, fed_by, wrapped
from headwater.sql.flows.recorder import Recorder
from headwater.sql.flows.relations import Column, Relation, opaque, relation_of, sourceless, union_by_position
from headwater.sql.flows.session import joined_state
from headwater.sql.gaps import StatementError, explained, unsupported
from headwater.sql.parsing.steps import (
    NEW_ROW,
    ApplyChanges,
    Assign,
    Attach,
    Attached,
    Branches,
    Capture,
    CursorQuery,
    Dynamic,
    Listing,
    Load,
    Loop,
    Mirror,
    OpenCursor,
    OutputInto,
    Package,
    PipelineView,
    Plain,
    Plan,
    Rename,
    Return,
    Routine,
    RoutineCall,
    SemanticView,
    Shape,
    Step,
    Trigger,
    Unload,
    Unreadable,
    Use,
)
from headwater.sql.queries.built_ins import is_built_in
from headwater.sql.queries.constants import with_texts
from headwater.sql.queries.expressions import value_of
from headwater.sql.queries.resolver import projected_items, resolve_query, with_ctes
from headwater.sql.queries.scopes import FromItem, Scope
from headwater.sql.results import AnalysisProblem, StatementKind, Table
from headwater.sql.statements import assignments, definitions, pipelines, writes
from headwater.sql.statements.calls import Calls, argument
from headwater.sql.statements.dynamic import run_dynamic
from headwater.sql.statements.output_into import output_into
from headwater.sql.statements.repeats import settle
from headwater.sql.statements.routines import DefinitionLookup

_LOOP_REHEARSALS = 3
_ROWS = ("new", "old")


class Runner:
    def __init__(
        self, recorder: Recorder, steps: Iterable[Step], into: Table | None, routines: DefinitionLookup
    ) -> None:
        self._recorder = recorder
        self._session = recorder.session
        self._into = into
        selects = [step for step in (steps if into else ()) if isinstance(step, Plain) and _is_bare_select(step.tree)]
        self._last_select = selects[-1] if selects else None
        self._is_in_loop = False
        self.calls = Calls(recorder, routines, self.run)
        self._session.follow = self.calls.follow_function
        self._session.fields_of_type = self.calls.fields_of_type
        self._views = pipelines.PipelineViews(recorder)
        self._captured: list[Relation] | None = None
        self._is_in_function = False
        self._trigger: tuple[Table, Scope] | None = None

    def run(self, steps: Iterable[Step]) -> None:
        for step in steps:
            # What a called body does is reported at the call, since the body may be in another text.
            line = self._recorder.line = self._recorder.line if self.calls.foreign_texts else step.line
            self.calls.statements_run += bool(self.calls.foreign_texts)
            self._session.uses.begin_statement()
            try:
                self._run(step)
            except Exception as error:  # a tree of a shape that we don't expect must not cost the other statements
                self._recorder.problems[explained(error).at(line)] = None
                self._session.effects += 1
                tree = step.tree if isinstance(step, Plain) else None
                if isinstance(tree, exp.Create) and tree.find(exp.TemporaryProperty):
                    self._lose(tree.this.find(exp.Table))

    def finish(self) -> None:
        self._views.keep_unread()

    def _lose(self, temporary: exp.Table | None) -> None:
        """A temporary table whose query was refused must not be taken for a permanent one afterwards."""
        if temporary:
            key = self._session.temporary_key(temporary)
            self._session.state.temporaries[key] = opaque(f"The query of {temporary.name}")

    def _scope(self) -> Scope:
        return Scope(self._session, self._resolve, outer=self._trigger and self._trigger[1])

    def _run(self, step: Step) -> None:
        session, recorder = self._session, self._recorder
        match step:
            case Plain():
                self._statement(step)
            case AnalysisProblem():
                recorder.problems[replace(step, line=recorder.line)] = None
                session.effects += 1
            case Assign():
                self._assign(step)
            case Use():
                session.use(step.database, step.schema, step.later_schemas)
            case Load():
                definitions.load(step, self._scope(), recorder)
                session.last_result = sourceless()
            case Unload():
                kind = StatementKind.UNLOAD if step.file else StatementKind.SELECT
                recorder.record(kind, session.file(step.file) if step.file else None, self._scope().query(step.query))
                session.last_result = sourceless()
            case Rename():
                definitions.rename(step.old, step.new, recorder)
            case Attach():
                recorder.attach(step.partition, step.parent)
            case Attached():
                recorder.attached(step.table, step.columns)
            case Unreadable():
                self._lose(step.table)
            case Branches():
                self._branches(step.conditions, step.branches)
            case Loop():
                self._loop(step)
            case Routine():
                self.calls.define(step)
                self._read_body(step)
            case Package():
                self._package(step)
            case Shape():
                fields = step.fields if isinstance(step.fields, list) else self.calls.fields_of_type(step.fields)
                self.calls.declared.shapes[step.name] = fields
            case CursorQuery():
                self.calls.declared.cursors[step.name] = step
                self._open(step.name, [])
            case OpenCursor():
                self._open(step.name, step.arguments)
            case Dynamic():
                run_dynamic(step, self._scope(), self.calls, self.run)
            case Capture():
                self._capture(step)
            case Plan():
                self._plan(step)
            case OutputInto():
                output_into(step, with_ctes(step.write, self._scope()), recorder)
            case Listing():
                session.last_result = sourceless()
            case Mirror():
                pipelines.mirror(step, recorder)
            case ApplyChanges():
                pipelines.apply_changes(step, self._scope(), recorder)
            case PipelineView():
                self._views.define(step, self._scope())
            case SemanticView():
                pipelines.semantic_view(step, self._scope(), recorder)
            case Trigger():
                self._fire(step)
            case RoutineCall():
                self._call(step)
            case Return():
                self._return(step)

    def _read_body(self, routine: Routine) -> None:
        """What a routine writes counts though nothing here calls it."""
        if routine.is_for_trigger or (routine.is_local and self.calls.is_inside):
            return
        before, self._is_in_function = self._is_in_function, routine.is_function
        with self.calls.inside(routine, self._session.table(routine.name)):
            self.run(routine.body)
        self._is_in_function = before

    def _package(self, package: Package) -> None:
        """One routine can set a variable that an earlier one reads, so they are rehearsed first."""
        self.calls.index.define(package)
        with self.calls.in_package(self._session.table(package.name), package):
            settle(lambda: self.run([*package.initialisation, *package.routines]), 1, self._recorder, self.calls)

    def _open(self, name: str, given: list[exp.Expr]) -> None:
        if cursor := self.calls.declared.cursors.get(name):
            scope = self._scope()
            rows = assignments.cursor_rows(cursor, [argument(each, scope) for each in given], scope)
            self._session.state.variables[name] = rows

    def _capture(self, step: Capture) -> None:
        before, self._captured = self._captured, []
        self.run(step.body)
        results, self._captured = self._captured, before
        rows = union_by_position(results) if results else sourceless()
        if isinstance(step.into, Assign):
            self._set(step.into, assignments.row_of(rows), self._scope())
        else:
            writes.insert(exp.Insert(this=step.into.copy()), self._scope(), self._recorder, rows)

    def _plan(self, step: Plan) -> None:
        """It makes no lineage, but it needs the columns that it names."""
        session, recorder = self._session, self._recorder
        before, recorder.is_planning = session.state.copy(), True
        self.run(step.body)
        session.state, session.last_result, recorder.is_planning = before, sourceless(), False

    def _call(self, step: RoutineCall) -> None:
        scope, variables = self._scope(), self._session.state.variables
        parts = [part.name.lower() for part in step.name.parts]
        is_method = self._session.traits.family == "oracle" and len(parts) > 1 and parts[0] in (*variables, "self")
        if not is_method and (result := self.calls.follow(step.name, step.arguments, scope)):
            if not self.calls.is_inside:
                self._recorder.record(StatementKind.SELECT, None, result)
            self._session.last_result = result
            return
        for each in (name for given in step.arguments for name in given.find_all(exp.Column, exp.Parameter)):
            if (key := "@" * isinstance(each, exp.Parameter) + each.name.lower()) in variables and variables[
                key
            ].texts is not None:
                variables[key] = Flow()  # it may have been an output
        if not (is_method or is_built_in(parts, self._session.traits.family)):
            raise _unknown_call(step.name.name)
        self._session.last_result = sourceless()

    def _return(self, step: Return) -> None:
        scope, value = self._scope(), step.value
        if isinstance(value, exp.Query | exp.Values | exp.DML):
            result = scope.query(value)
        elif value is None or (self._trigger and isinstance(value, exp.Column) and value.name.lower() in _ROWS):
            result = None
        else:
            returned = relation_of(value_of(value, scope))
            result = Relation(returned.items, fed_by([scope.rows, returned.rows]))
        if self.calls.is_inside:
            self.calls.returned(result)
        elif result and self._is_in_function:  # its value has lineage where it is called
            self._recorder.record(
                StatementKind.SELECT, None, Relation([], fed_by([result.rows, *result.flows()], READ))
            )
        elif result:
            self._recorder.record(StatementKind.SELECT, None, result)

    def _fire(self, step: Trigger) -> None:
        """Its body sees the table's rows as NEW and OLD, and all that it writes depends on them."""
        session, recorder = self._session, self._recorder
        table, rows = session.table(step.table), self._scope()
        changed, before, guards = session.stored(table), session.state.copy(), recorder.guards
        for name in _ROWS:
            rows.add(FromItem(name, changed, is_hidden=True))
        session.state.temporaries.update(dict.fromkeys(step.row_sets, changed))
        self._trigger, recorder.guards = (table, rows), [*guards, changed.rows]
        try:
            self._branches(step.conditions, [step.body])
        finally:
            self._trigger, session.state, recorder.guards = None, before, guards

    def _branches(self, conditions: list[exp.Expr], branches: list[list[Step]]) -> None:
        session, recorder = self._session, self._recorder
        guards, before, after = recorder.guards, session.state, []
        try:
            recorder.guards = [*guards, *(value_of(each, self._scope()) for each in conditions)]
        except Exception as error:  # the branches still count
            recorder.problems[explained(error).at(recorder.line)] = None
        for branch in branches:
            session.state = before.copy()
            self.run(branch)
            after.append(session.state)
        session.state, recorder.guards = joined_state(after), guards

    def _loop(self, loop: Loop) -> None:
        """A value can be set late in one round and written early in the next, so the body is rehearsed first."""
        was_in_loop, self._is_in_loop = self._is_in_loop, True
        rehearsals = 0 if was_in_loop else _LOOP_REHEARSALS
        settle(lambda: self._branches(loop.conditions, [loop.body, []]), rehearsals, self._recorder, self.calls)
        self._is_in_loop = was_in_loop

    def _assign(self, step: Assign) -> None:
        if step.value is None:
            shapes = self.calls.declared.shapes
            self._session.state.variables.update({name: assignments.unset(shapes.get(name)) for name in step.names})
            for name in (each for each in step.names if each.startswith("@") and shapes.get(each)):  # of a table type
                self._session.state.temporaries[name] = relation_of(self._session.state.variables[name])
        else:
            scope = self._scope()
            self._set(step, assignments.assigned_value(step, step.value, scope), scope)

    def _set(self, step: Assign, value: Flow, scope: Scope) -> None:
        session, paths = self._session, step.paths or [[]] * len(step.names)
        for name, path, flow in zip(step.names, paths, assignments.spread(value, len(paths)), strict=True):
            if self._trigger and name.startswith(NEW_ROW):
                table, column = self._trigger[0], name.removeprefix(NEW_ROW)
                session.uses.needs(table, [column])
                self._recorder.record(StatementKind.UPDATE, table, Relation([Column(column, flow)], scope.rows))
            record = (
                flow if any(path) or step.is_row else assignments.shaped(flow, self.calls.declared.shapes.get(name))
            )
            session.state.variables[name] = assignments.updated(
                session.state.variables.get(name) or Flow(), path, record
            )

    def _statement(self, step: Plain) -> None:
        tree, recorder = step.tree, self._recorder
        match tree:
            case exp.Create():
                definitions.create(tree, with_ctes(tree, self._scope()), recorder)
            case exp.Cache():
                if tree.expression:
                    relation = self._scope().query(tree.expression)
                    definitions.define(StatementKind.CREATE_VIEW, tree.this, relation, recorder, is_temporary=True)
            case exp.Drop():
                definitions.drop(tree, recorder)
            case exp.Alter():
                definitions.alter(tree, recorder)
            case exp.TruncateTable():
                for table in tree.expressions:
                    recorder.change(StatementKind.TRUNCATE, table, Relation([], Flow()))
            case exp.MultitableInserts():
                writes.multi_insert(tree, with_ctes(tree, self._scope()), recorder)
            case exp.Insert() | exp.Update() | exp.Delete() | exp.Merge():
                writes.write(tree, with_ctes(tree, self._scope()), recorder)
                if (returning := tree.args.get("returning")) and (table := tree.this and tree.this.find(exp.Table)):
                    recorder.needs(table, [each.name for each in returning.find_all(exp.Column) if not each.is_star])
            case _:
                self._select(step)
                return
        self._session.last_result = sourceless()  # a count of rows, or a message

    def _select(self, step: Plain) -> None:
        relation, recorder = self._scope().query(step.tree), self._recorder
        assigned = [column for column in relation.columns if column.name.startswith("@") and _assigns(step.tree)]
        for name, flow in assigned:
            value, variables = wrapped(flow, IDENTITY, [(IDENTITY, relation.rows)]), self._session.state.variables
            is_plain = flow.expression and not step.tree.args.get("from_") and not step.tree.args.get("where")
            variables[name] = with_texts(value, flow.expression, variables) if is_plain and flow.expression else value
        self._session.last_result = relation
        if into := _into(step.tree):
            is_temporary = bool(into.args.get("temporary"))
            definitions.define(StatementKind.CREATE_TABLE, into.this, relation, recorder, is_temporary)
        elif self._captured is not None and not assigned:
            self._captured.append(relation)
        elif step is self._last_select:
            recorder.record(StatementKind.CREATE_TABLE, self._into, relation, definitions.schema_of(relation))
        elif len(assigned) < len(relation.items):
            recorder.record(StatementKind.SELECT, None, relation)
            if called := self.calls.unknown_procedure(step.tree):
                raise _unknown_call(called)

    def _resolve(self, node: exp.Expr, outer: Scope) -> Relation:
        """In PostgreSQL a CTE can be a write, whose rows are those of its RETURNING."""
        if not isinstance(node, exp.Insert | exp.Update | exp.Delete | exp.Merge):
            return resolve_query(node, outer)
        touched = writes.write(node, with_ctes(node, outer), self._recorder).rows
        scope = outer.over(FromItem(writes.split_target(node.this)[0].alias_or_name.lower(), touched))
        returning = node.args.get("returning")
        return Relation(projected_items(returning.expressions if returning else [], scope), scope.rows)


def _unknown_call(name: str) -> StatementError:
    return unsupported(f"The call of {name}, whose body is not known,", anywhere=True)


def _into(tree: exp.Expr) -> exp.Expr | None:
    while isinstance(tree, exp.SetOperation | exp.Subquery):
        tree = tree.this
    return tree.args.get("into") if isinstance(tree, exp.Select) else None


def _assigns(tree: exp.Expr) -> bool:
    return any(isinstance(each, exp.EQ | exp.PropertyEQ) for each in tree.expressions)


def _is_bare_select(tree: exp.Expr) -> bool:
    return isinstance(tree, exp.Query | exp.Values | exp.Pivot) and not _into(tree)
