"""Streams, synonyms, change feeds, the temporary views of pipelines, and semantic views."""

from sqlglot import exp

from headwater.sql.flows.graph import Flow, fed_by
from headwater.sql.flows.recorder import Recorder
from headwater.sql.flows.relations import Column, Item, Relation, gap
from headwater.sql.parsing.steps import ApplyChanges, Mirror, PipelineView, SemanticView
from headwater.sql.queries.expressions import value_of
from headwater.sql.queries.scopes import FromItem, Scope
from headwater.sql.results import StatementKind
from headwater.sql.statements.definitions import define, schema_of
from headwater.sql.statements.writes import split_target


def mirror(step: Mirror, recorder: Recorder) -> None:
    """Whatever the source's columns are, each is passed on."""
    session = recorder.session
    source, target = session.read(step.source), session.table(step.table)
    if step.may_be_other and source.unlisted:
        what = f"The synonym {step.table.name} may stand for a table"
        recorder.record(StatementKind.SELECT, None, Relation([], gap(what, source.starred, "Declare its lineage.")))
        return
    own = [Column(name, Flow()) for name in step.added]
    relation = Relation([] if source.unlisted else [*source.columns, *own], source.rows)
    schema = schema_of(relation)
    recorder.record(StatementKind.CLONE, target, relation, schema)
    if schema:
        session.define(target, [name for name, _ in schema])


def apply_changes(step: ApplyChanges, scope: Scope, recorder: Recorder) -> None:
    relation, target = scope.query(step.query), recorder.session.table(step.table)
    schema = None if recorder.columns_of(step.table) else schema_of(relation)
    recorder.record(StatementKind.MERGE, target, relation, schema)
    if schema:
        recorder.session.define(target, [name for name, _ in schema])


class PipelineViews:
    """One that its own script never reads must be for another file, so it is kept as a view."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._defined: list[tuple[int, exp.Table, Relation]] = []

    def define(self, step: PipelineView, scope: Scope) -> None:
        table, listed = split_target(step.tree.this)
        relation = scope.query(step.tree.expression).renamed(listed)
        define(StatementKind.CREATE_VIEW, table, relation, self._recorder, is_temporary=True)
        self._defined.append((self._recorder.line, table, relation))

    def keep_unread(self) -> None:
        recorder, session = self._recorder, self._recorder.session
        for recorder.line, table, relation in self._defined:
            if session.temporary_key(table) not in session.temporaries_read:
                recorder.record(StatementKind.CREATE_VIEW, session.table(table), relation, schema_of(relation))


def semantic_view(step: SemanticView, outer: Scope, recorder: Recorder) -> None:
    """A value can use its table's columns, and the values that are defined before it."""
    stored = {alias: recorder.session.read(table) for alias, table in step.sources.items()}
    made: dict[str, list[Item]] = {alias: [] for alias in [*stored, ""]}
    for alias, name, value in step.columns:
        scope = outer.inner()
        for other, relation in {**stored, "": Relation([], Flow())}.items():
            items = [*made[other], *relation.items]
            scope.sources.append(FromItem(other, Relation(items, Flow(), relation.stored), is_hidden=other != alias))
        made[alias].append(Column(name, value_of(value, scope)))
    by_name: dict[str, list[Column]] = {}
    for column in Relation([item for items in made.values() for item in items], Flow()).columns:
        by_name.setdefault(column.name.lower(), []).append(column)
    columns: list[Item] = [Column(same[0].name, fed_by(each.flow for each in same)) for same in by_name.values()]
    rows = fed_by(each.rows for each in stored.values())
    define(StatementKind.CREATE_VIEW, step.table, Relation(columns, rows), recorder)
