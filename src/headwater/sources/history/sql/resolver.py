"""Works out a statement's flows, from its SQL and from the lineage that the warehouse reports."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from headwater.sources import Cache, Context
from headwater.sources.analysis import (
    Analysis,
    AnalysisProblem,
    DeclaredRoutine,
    ProblemKind,
    RoutineCode,
    Statement,
    StatementKind,
    Table,
)
from headwater.sources.events import EVERY_COLUMN
from headwater.sources.history.executions import ReportedEdge
from headwater.sources.history.sql.flows import ColumnLink, ColumnUse, TableFlow, added
from headwater.sources.history.sql.names import TEMPORARY, TableNames, table_named
from headwater.sources.history.sql.reported import Namer, with_reported
from headwater.sources.history.sql.shapes import SqlShape, without_run_values
from headwater.sources.names import Dataset

Columns = tuple[str, ...]

CREATING = (StatementKind.CREATE_TABLE, StatementKind.CREATE_VIEW, StatementKind.CLONE)
CUT = AnalysisProblem(
    1, ProblemKind.LIMIT, "The history cut this statement short, so some of its lineage may be missing.", anywhere=True
)
_HIDDEN = AnalysisProblem(1, ProblemKind.LIMIT, "The history does not show this statement's text.", anywhere=True)
_MAY_BE_UNDONE = AnalysisProblem(
    1, ProblemKind.UNSUPPORTED, "This block or procedure has a ROLLBACK, and the history does not say what it kept."
)
# One that raises an error next can't have run in a call that succeeded.
_ROLLBACK = re.compile(
    r"(?i)\bROLLBACK(?:\s+(?:WORK|TRANSACTION|AND|TO)\b[^;]*)?\s*;(?!\s*(?:RESIGNAL\b|RAISE\s*(?:;|EXCEPTION\b)))"
)
DEFINING = (*CREATING, StatementKind.ALTER, StatementKind.DROP, StatementKind.RENAME)
_DEEPEST_CALL = 6
_USES = {"needs": "needs", "needs_one": "needs", "passes": "passes", "maybe": "maybe"}
_KINDS = {
    "CREATE": StatementKind.CREATE_TABLE,
    "UPDATE": StatementKind.UPDATE,
    "DELETE": StatementKind.DELETE,
    "MERGE": StatementKind.MERGE,
}


class Setup(Struct, frozen=True, gc=False):
    """All that a statement's flows depend on, apart from its tables' columns."""

    shape: SqlShape
    database: str | None
    schema: str | None
    reported: tuple[ReportedEdge, ...]
    temporaries: frozenset[Dataset]
    logs_calls: bool


class ResolvedFlows(NamedTuple):
    flows: list[TableFlow]
    columns: dict[Dataset, Columns | None]
    """Those that it was analysed with."""
    lacks_database: bool


class FlowResolver:
    def __init__(self, names: TableNames, context: Context) -> None:
        self.names, self._context = names, context
        self._known: Cache[Setup, ResolvedFlows] = Cache(200_000)
        self.schemas: dict[Dataset, Columns | None] = {}
        """Of the tables that the history has created or written, and those that the hub was asked about."""
        self.existing: set[Dataset] = set()
        self._routines: dict[str, dict[str, str]] = {}
        """By FQN and then by signature, the definitions that the history has."""

    def define(self, shape: SqlShape, database: str | None, schema: str | None) -> None:
        """Follows a statement that creates or drops a routine."""
        found = self.names.dataset(table_named(shape.routine or ""), database, schema)
        if not found:
            return
        before = self._routines.get(found.fqn, {})
        signature = shape.text.partition("(")[2].partition(")")[0].lower()
        after = before | {signature: shape.text} if shape.verb == "CREATE" and not shape.is_cut else {}
        if after != before:
            self._routines[found.fqn] = after
            self._known.clear()

    def columns_of(self, dataset: Dataset, hidden: Mapping[Dataset, TableFlow]) -> Columns | None:
        if content := hidden.get(dataset):
            return content.columns
        if dataset not in self.schemas:
            known = {} if dataset.namespace == TEMPORARY else self._context.schemas([dataset.fqn])
            self.schemas[dataset] = tuple(known.get(dataset.fqn, ())) or None if known else None
        return self.schemas[dataset]

    def resolve(self, setup: Setup, hidden: Mapping[Dataset, TableFlow]) -> ResolvedFlows:
        """`hidden` has the contents of the tables that are never shown."""
        known = self._known.get(setup)
        if known and not hidden and known.columns.items() <= self.schemas.items():  # the usual case, which is quick
            return known
        if known and all(self.columns_of(table, hidden) == columns for table, columns in known.columns.items()):
            return known
        found = self._resolved(setup, hidden)
        return self._known.put(setup, found, 20 + len(setup.reported) + sum(len(flow.links) for flow in found.flows))

    def _resolved(self, setup: Setup, hidden: Mapping[Dataset, TableFlow]) -> ResolvedFlows:
        shape, incomplete = setup.shape, set[Table]()
        asked: dict[Dataset, Columns | None] = {}

        def columns(dataset: Dataset | None) -> Columns | None:
            return asked.setdefault(dataset, self.columns_of(dataset, hidden)) if dataset else None

        def named(table: Table) -> Dataset | None:
            return self._named(table, setup, columns, incomplete)

        analysis, rolls_back = Analysis(), False
        # What a procedure or a block ran may be in the history, statement by statement.
        if shape.has_lineage and not (setup.logs_calls and shape.verb in ("CALL", "EXECUTE", "BEGIN", "DECLARE")):
            outline = shape.parsed.outline
            made = {each.target for each in shape.writes if each.kind in CREATING and not shape.may_exist}
            schemas = frozenset((table, found) for table in outline.asked - made if (found := columns(named(table))))
            outcome, routines = shape.parsed.analyse(schemas, frozenset()), frozenset[tuple[Table, RoutineCode]]()
            for _ in range(0 if setup.logs_calls or not outline.called else _DEEPEST_CALL):
                # A body names further tables and routines.
                bodies = self._bodies(outcome.called, setup)
                wanted = frozenset((table, found) for table in outcome.asked - made if (found := columns(named(table))))
                if bodies <= routines and wanted <= schemas:
                    break
                routines, schemas = routines | bodies, schemas | wanted
                outcome = shape.parsed.analyse(schemas, routines)
            analysis = outcome.analysis
            rolls_back = any(map(_ROLLBACK.search, [shape.text, *(code.text for _, code in routines)]))
        problems = list(analysis.problems)
        problems = [CUT] if shape.is_cut else problems if shape.text or setup.reported else [_HIDDEN]
        statements = list(analysis.statements)
        if not statements and problems and shape.named_target:
            statements = [Statement(1, _KINDS.get(shape.verb, StatementKind.INSERT), table_named(shape.named_target))]
        flows = [self._flow(each, analysis, setup, named) for each in statements]
        if rolls_back:
            flows = [part for each in flows for part in _without_edges(each)]
            problems.append(_MAY_BE_UNDONE)
        flows = with_reported(_one_for_each_target(flows), setup.reported, named, has_text=bool(shape.text))
        flows = flows or [TableFlow(StatementKind.SELECT, None)] * bool(problems)
        texts = (shape.text,) if shape.text else ()
        return ResolvedFlows(
            [replace(each, texts=texts, problems=tuple(problems)) for each in flows], asked, bool(incomplete)
        )

    def _bodies(self, names: frozenset[Table], setup: Setup) -> frozenset[tuple[Table, RoutineCode]]:
        """The hub's come first, since the history's have lost their strings."""
        called = {
            found.fqn: name for name in names if (found := self.names.dataset(name, setup.database, setup.schema))
        }
        codes = {
            fqn: RoutineCode(
                DeclaredRoutine(fqn, self.names.namespace, name.parts), ";\n".join(texts.values()), setup.shape.dialect
            )
            for fqn, name in called.items()
            if (texts := self._routines.get(fqn))
        }
        return frozenset((called[fqn], code) for fqn, code in (codes | self._context.routines(called)).items())

    def _named(
        self, table: Table, setup: Setup, columns: Callable[[Dataset | None], Columns | None], incomplete: set[Table]
    ) -> Dataset | None:
        names, defaults = self.names, (setup.database, setup.schema)
        if not table.is_file and (temporary := names.temporary(table, *defaults)) in setup.temporaries:
            return temporary
        found = names.dataset(table, *defaults)
        if found is None or found.namespace == TEMPORARY:
            return found
        if len(table.parts) == 1 and len(path := names.search_path(*defaults)) > 1:
            places = (names.dataset(table, setup.database, schema) for schema in path)
            found = next((each for each in places if each in self.existing or columns(each)), None) or found
        if not names.is_complete(table, *defaults):
            ending = f".{str(table).lower()}"
            reported = {name for edge in setup.reported for name in (edge.source, edge.target) if name}
            if len(fuller := [name for name in reported if name.lower().endswith(ending)]) == 1:
                return names.dataset(table_named(fuller[0]), *defaults)
            incomplete.add(table)
        return found

    def _flow(self, statement: Statement, analysis: Analysis, setup: Setup, named: Namer) -> TableFlow:
        shape, table, defaults = setup.shape, statement.target, (setup.database, setup.schema)
        target, old = (named(each) if each else None for each in (table, statement.renamed_from))
        if table and (shape.is_temporary or (old and old.namespace == TEMPORARY and not shape.is_swap)):
            target = self.names.temporary(table, *defaults)
        elif table and statement.kind in CREATING and not setup.reported:  # whatever else has its name
            target = self.names.dataset(table, *defaults)
        sources = frozenset(filter(None, map(named, statement.inputs)))
        edges = [] if shape.is_cut else [edge for edge in statement.columns if "?" not in (edge.column or "")]
        links = {
            ColumnLink(source, e.source_column, e.column, e.type, e.subtype, e.expression, e.masking)
            for e in edges
            if (source := named(e.source))
        }
        if statement.kind is StatementKind.CLONE and not links:
            links = {ColumnLink(source, EVERY_COLUMN, EVERY_COLUMN, "DIRECT", "IDENTITY") for source in sources}
        uses = {
            ColumnUse(source, how, column)
            for use in analysis.uses.reads
            if use.target == table and (source := named(use.source))
            for field, how in _USES.items()
            for column in getattr(use, field)
        }
        uses = set() if shape.is_cut else uses
        lasting = sorted(without_run_values(each.name) for each in sources if each.namespace == self.names.namespace)
        keys = frozenset([" ".join([shape.fingerprint, *lasting])])
        schema = None if shape.is_cut or any("?" in name for name, _ in statement.schema or ()) else statement.schema
        parent = named(statement.partition_of) if statement.partition_of else None
        return TableFlow(
            statement.kind,
            target,
            sources,
            frozenset(links),
            frozenset(uses),
            schema,
            keys,
            renamed_from=old,
            partition_of=parent,
        )


def _without_edges(flow: TableFlow) -> list[TableFlow]:
    """Its reads count either way, and a table whose rows it may have changed gets the gap."""
    reads = TableFlow(StatementKind.SELECT, None, flow.sources, flow.links, flow.uses)
    return [reads] if flow.kind in DEFINING else [reads, TableFlow(flow.kind, flow.target, keys=flow.keys)]


def _one_for_each_target(flows: list[TableFlow]) -> list[TableFlow]:
    """A MERGE or a block may write a table several times."""
    found: dict[object, TableFlow] = {}
    for flow in flows:
        key = flow if flow.kind in (StatementKind.RENAME, StatementKind.DROP) else flow.target
        found[key] = added(found[key], flow) if key in found else flow
    return list(found.values())
