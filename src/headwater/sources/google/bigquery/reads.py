"""What a query that saves nothing has read. A job that writes is stored as a run, with edges from its inputs."""

from collections.abc import Mapping

from headwater.sources.analysis import ProblemKind
from headwater.sources.events import UNKNOWN_COLUMNS, Reads
from headwater.sources.google.bigquery.jobs import Work
from headwater.sources.google.bigquery.statements import Sql, table_in
from headwater.sources.google.names import TableName, project_id

_WILDCARD = "It read tables by a wildcard."
_UNLISTED = "BigQuery lists none of its tables, and its SQL is missing or cut short."


def reads_of(work: Work, sql: Sql | None, settings: Mapping[str, str]) -> Reads:
    """BigQuery lists the tables, unless the result was cached. The SQL adds the columns, and the views."""
    columns: dict[TableName, set[str]] = {}

    def whole(table: TableName) -> TableName:
        return table._replace(project=project_id(table.project, settings))

    analysis = sql.analysis(fills_result=False) if sql and not work.is_cut else None
    if analysis and any(each.kind is not ProblemKind.UNRESOLVED for each in analysis.problems):
        analysis = None
    for use in analysis.uses.reads if analysis else ():
        named = columns.setdefault(whole(table_in(use.source, work.project, work.default_dataset)), set())
        named.update(map(str.lower, (*use.needs, *use.needs_one, *use.passes, *use.maybe)))
    for table in map(whole, work.tables):
        columns.setdefault(table, {UNKNOWN_COLUMNS})
    tables = {
        table.whole: tuple(sorted(named))
        for table, named in columns.items()
        if table.dataset
        and not (table.is_anonymous or table.temporary or "INFORMATION_SCHEMA" in table.whole.name.upper())
    }
    unseen = _WILDCARD if any("*" in each.name for each in tables) else None if analysis or work.tables else _UNLISTED
    return Reads(tuple(sorted(each for each in tables.items() if "*" not in each[0].name)), bool(tables), unseen)
