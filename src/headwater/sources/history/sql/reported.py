"""Joins a warehouse's own lineage to the analyser's."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from headwater.sources.analysis import StatementKind, Table
from headwater.sources.events import UNKNOWN_COLUMNS
from headwater.sources.history.executions import ReportedEdge
from headwater.sources.history.sql.flows import ColumnLink, ColumnUse, TableFlow
from headwater.sources.history.sql.names import TEMPORARY, table_named
from headwater.sources.names import Dataset

Namer = Callable[[Table], Dataset | None]


def with_reported(
    flows: list[TableFlow], edges: Iterable[ReportedEdge], named: Namer, *, has_text: bool
) -> list[TableFlow]:
    """The warehouse says where a column's values come from. The analyser adds how, and the filters and joins."""
    by_target: dict[Dataset | None, list[tuple[Dataset | None, ReportedEdge]]] = {}
    temporary = {flow.target.name: flow.target for flow in flows if flow.target and flow.target.namespace == TEMPORARY}
    for edge in edges:
        source, target = (named(table_named(name)) if name else None for name in (edge.source, edge.target))
        by_target.setdefault(target and temporary.get(target.name, target), []).append((source, edge))
    reads = [(source, edge) for source, edge in by_target.pop(None, []) if source]
    found = []
    for flow in flows:
        found.append(_corrected(flow, by_target.pop(flow.target)) if flow.target in by_target else flow)
    has_files = any(each.target and not _is_table(each.target) for each in flows)
    for target, own in by_target.items():
        if target and (_is_table(target) or not has_files):  # the SQL gives a file's whole path
            found.append(_corrected(TableFlow(StatementKind.INSERT, target), own))
    if reads:  # such as the tables behind a view, which are used but are no inputs
        uses = frozenset(ColumnUse(source, "needs", edge.source_column) for source, edge in reads if edge.source_column)
        listed = {use.source for use in uses} | {source for flow in found for source in flow.sources if has_text}
        sources = frozenset(source for source, _ in reads)
        uses |= {ColumnUse(source, "maybe", UNKNOWN_COLUMNS) for source in sources - listed}
        found.append(TableFlow(StatementKind.SELECT, None, sources, uses=uses))
    return found


def _corrected(flow: TableFlow, edges: list[tuple[Dataset | None, ReportedEdge]]) -> TableFlow:
    has_files = not all(map(_is_table, flow.sources))
    sources = {source for source, _ in edges if source and (_is_table(source) or not has_files)}
    reported = [
        ColumnLink(source, edge.source_column, edge.column)
        for source, edge in edges
        if source in sources and source and edge.source_column and edge.column
    ]

    def pair(link: ColumnLink) -> tuple[Dataset, str, str]:
        return link.source, link.source_column.lower(), (link.column or "").lower()

    pairs, parsed = set(map(pair, reported)), set(map(pair, flow.links))
    covered = {column for *_, column in pairs}
    links = {
        each for each in flow.links if each.type == "INDIRECT" or pair(each) in pairs or pair(each)[2] not in covered
    }
    links.update(each for each in reported if pair(each) not in parsed)
    return replace(flow, sources=flow.sources | sources, links=frozenset(links))


def _is_table(dataset: Dataset) -> bool:
    return dataset.namespace != "stage" and "/" not in dataset.name
