"""Takes what each statement writes: into the session if the table is temporary, or else into the analysis."""

from collections.abc import Sequence
from contextlib import suppress

from sqlglot import exp

from headwater.sql.flows.edges import Tracer
from headwater.sql.flows.graph import IDENTITY, READ, Flow, either, fed_by
from headwater.sql.flows.relations import Column, Item, Relation, Unlisted, named_after
from headwater.sql.flows.session import SqlSession
from headwater.sql.gaps import StatementError
from headwater.sql.results import AnalysisProblem, ProblemKind, Schema, Statement, StatementKind, Table

_REPLACING = (StatementKind.OVERWRITE, StatementKind.TRUNCATE)


def named_items(relation: Relation) -> list[Item]:
    """A column that the SQL leaves unnamed is called by its position, from 0."""
    return [
        Column(f"_col{n}", item.flow) if isinstance(item, Column) and not item.name else item
        for n, item in enumerate(relation.items)
    ]


class Recorder:
    def __init__(self, session: SqlSession) -> None:
        self.session = session
        self.line = 1
        self.guards: list[Flow] = []
        """The conditions of the blocks around the statement. The tables that they read are its inputs."""
        self.is_planning = False
        self.statements: list[Statement] = []
        self.problems: dict[AnalysisProblem, None] = {}
        self.is_nullable: dict[tuple[Table, str], bool] = {}
        self.has_default: dict[tuple[Table, str], bool] = {}
        self.inserts: dict[tuple[Table, frozenset[str]], None] = {}

    def columns_of(self, node: exp.Table) -> Sequence[str] | None:
        session = self.session
        if not session.is_temporary(node):
            return session.columns_of(session.table(node))
        relation = session.state.temporaries.get(session.temporary_key(node))
        return [column.name for column in relation.columns] if relation and not relation.unlisted else None

    def needs(self, node: exp.Table, columns: Sequence[str]) -> None:
        """A statement names these columns of the table that it writes."""
        if not self.session.is_temporary(node):
            self.session.uses.needs(self.session.table(node), columns)

    def fills(self, node: exp.Table, columns: Sequence[str]) -> None:
        """A statement adds rows, and lists these columns."""
        self.needs(node, columns)
        if not self.session.is_temporary(node):
            self.inserts[self.session.table(node), frozenset(map(str.lower, columns))] = None

    def attached(self, node: exp.Table, columns: Sequence[str]) -> None:
        session = self.session
        if not session.is_temporary(node):
            with suppress(StatementError):  # a name that is decided at run time
                session.uses.attached(session.table(node), columns)
        elif relation := session.state.temporaries.get(session.temporary_key(node)):
            for flow in filter(None, (relation.index.get(name.lower()) for name in columns)):
                session.uses.named(flow)

    def change(self, kind: StatementKind, node: exp.Table, written: Relation, *, replaces: bool = False) -> None:
        """Writes into a table that exists. With `replaces`, the written columns lose their old values."""
        session = self.session
        if not session.is_temporary(node):
            if kind is StatementKind.UPDATE:
                self.needs(node, [column.name for column in written.columns])
            self.record(kind, session.table(node), written)
            return
        key = session.temporary_key(node)
        old = session.state.temporaries.get(key) or Relation([], Flow())
        if kind in _REPLACING:
            old = Relation([Column(column.name, Flow()) for column in old.columns], Flow())
        session.state.temporaries[key] = _changed(old, written, replaces)

    def attach(self, partition: exp.Table, parent: exp.Table) -> None:
        session = self.session
        if not session.is_temporary(partition):
            table = session.table(partition)
            self.statements.append(Statement(self.line, StatementKind.ALTER, table, partition_of=session.table(parent)))

    def record(
        self,
        kind: StatementKind,
        target: Table | None,
        written: Relation,
        schema: Schema | None = None,
        renamed_from: Table | None = None,
    ) -> None:
        if self.is_planning:
            return
        tracer = Tracer(self.session.traits, keeps_logic=self.session.keeps_logic)
        by_name: dict[str, list[Column]] = {}
        rows = Flow([(IDENTITY, written.rows), *((READ, guard) for guard in self.guards)])
        for item in named_items(written):
            if isinstance(item, Column):
                by_name.setdefault(item.name.lower(), []).append(item)
            else:
                rows.feeds.append((IDENTITY, item.gap()))
        for columns in by_name.values():
            tracer.trace(fed_by(column.flow for column in columns), columns[0].name)
        tracer.trace(rows, None)
        for gap in tracer.gaps:
            for table in gap.tables or (None,):
                self.problems[AnalysisProblem(self.line, ProblemKind.UNRESOLVED, gap.message, table, gap.anywhere)] = (
                    None
                )
        if target or tracer.inputs:
            inputs = tuple(sorted(tracer.inputs, key=str))
            sets = tuple(columns[0].name for columns in by_name.values()) if kind is StatementKind.UPDATE else ()
            edges, logic = tuple(tracer.edges), tuple(tracer.logic.items())
            self.statements.append(Statement(self.line, kind, target, inputs, edges, schema, renamed_from, sets, logic))
            gaps = [*tracer.gaps, *tracer.left_open]
            self.session.uses.record(kind, target, written, inputs, tracer.influences, gaps)


def _changed(old: Relation, written: Relation, replaces: bool) -> Relation:
    new: dict[str, list[Column]] = {}
    for column in written.columns:
        new.setdefault(column.name.lower(), []).append(column)
    unknown = [each.gap() for each in written.unlisted]
    items: list[Item] = []
    for item in old.items:
        if isinstance(item, Unlisted):
            items.append(item.without(new))
        else:
            flows = [column.flow for column in new.pop(item.name.lower(), ())]
            is_empty = not item.flow.feeds and not item.flow.origin
            flow = either(flows if flows and (replaces or is_empty) else [item.flow, *flows])
            items.append(named_after([item], fed_by([flow]) if flows and not flow.fields else flow))
    for columns in new.values():
        name = columns[0].name
        before = [old.column(name)] if old.unlisted and not replaces else []
        items.append(Column(name, either([*before, *(column.flow for column in columns)])))
    return Relation(items if old.items else [*items, *written.unlisted], fed_by([old.rows, written.rows, *unknown]))
