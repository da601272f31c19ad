"""From an analysis to its uses under the tables' FQNs."""

from collections.abc import Callable, Iterator

from headwater.model.events.contents import EVERY_COLUMN
from headwater.model.lineage.uses import Altered, PositionalMatch, SqlProblem, TableUse, Uses
from headwater.sources.analysis import templates
from headwater.sql.results import Analysis, AnalysisProblem, Statement, Table

_LISTS = ("needs", "needs_one", "passes", "flows", "maybe", "attached", "clashes")


def sql_problem(problem: AnalysisProblem) -> SqlProblem:
    return SqlProblem(problem.line, problem.kind.value, problem.message, problem.anywhere, problem.table is not None)


def uses_of(analysis: Analysis, name: Callable[[Table], str | None], *, with_edges: bool = False) -> Uses[str]:
    """`with_edges` adds the column edges to the flows, for SQL whose lineage in the graph may be another's."""
    found: dict[tuple[str, str | None], TableUse[str]] = {}
    unplaced = set()

    def placed(table: Table) -> str | None:
        return None if templates.is_unset(str(table)) else name(table)

    def use_of(source: Table, target: Table | None) -> TableUse[str]:
        named, written = placed(source), target and placed(target)
        if named is None:
            if not source.is_file and source != target:
                unplaced.add(EVERY_COLUMN if templates.is_unset(source.parts[-1]) else source.parts[-1].lower())
            return TableUse("")
        return found.setdefault((named, written or None), TableUse(named, written or None))

    for read in analysis.uses.reads:
        use = use_of(read.source, read.target)
        for field in _LISTS:
            getattr(use, field).extend(getattr(read, field))
    for statement in analysis.statements:
        for source, flow in _flows(statement):
            use = use_of(source, statement.target)
            if with_edges or use.target in (None, use.source):
                use.flows.append(flow)
    for use in found.values():
        if use.target is None:
            use.flows = [(column, None) for column, _ in use.flows]
        for field in _LISTS:  # sorted, so that the same SQL always makes the same event
            setattr(use, field, sorted(set(getattr(use, field)), key=str))
    matches = [
        PositionalMatch(
            (match.target and placed(match.target)) or None,
            [list(filter(None, map(placed, side))) for side in match.sides],
            match.widths,
            match.may_grow,
        )
        for match in analysis.uses.matches
    ]
    reads = [found[key] for key in sorted(found, key=str)]
    altered = [
        Altered(n, each.column, each.change, each.to) for each in analysis.uses.altered if (n := placed(each.table))
    ]
    views = sorted(filter(None, map(placed, analysis.uses.views)))
    return Uses(reads, matches, views, sorted(unplaced), altered, analysis.uses.fields, analysis.uses.calls)


def _flows(statement: Statement) -> Iterator[tuple[Table, tuple[str, str | None]]]:
    """An UPDATE's conditions decide only the columns that it sets."""
    for edge in statement.columns:
        for changed in (edge.column is None and statement.sets) or [edge.column]:
            yield edge.source, (edge.source_column, changed)
