"""The event of a report that is known only by its query."""

from collections.abc import Iterator

from headwater.sources.analysis.ordering import Unit, analyse_in_order
from headwater.sources.analysis.targets import declaration, targets_of
from headwater.sources.analysis.tasks import RESULT, Task, dialect_for
from headwater.sources.events.facets import facet
from headwater.sources.interface import Context
from headwater.sources.items import Event, Gap, Item
from headwater.sources.names import fqn
from headwater.sources.names.datasets import Dataset, Naming
from headwater.sql.results import ProblemKind, Table


def report_items(report: Dataset, query: str, context: Context, *, title: str | None = None) -> Iterator[Item]:
    """The report's table and column lineage, and its gaps. The settings in `SQL_NAMING` say where the tables are.

    It replaces the report's earlier lineage, unless the query can't be parsed.
    """
    given, dialect = context.settings, dialect_for(context.settings)
    namespace = given.get("namespace", fqn.CUSTOM)
    naming = Naming(namespace, dialect, given.get("default_database"), given.get("default_schema"))

    def dataset(table: Table) -> Dataset:
        return report if table == RESULT else naming.dataset(table)

    task = Task(query, dialect, naming.defaults, fills_result=True)
    [analysis] = analyse_in_order([Unit(task, dataset)], context, {})
    yield from (Gap(report.name, problem.message) for problem in analysis.problems)
    is_partial = any(problem.kind != ProblemKind.UNRESOLVED for problem in analysis.problems)
    targets = targets_of(analysis.statements, dataset)
    event = declaration(dict(report.json), task, dataset, analysis, targets, is_partial=is_partial)
    for output in event["outputs"]:
        if output["name"] == report.name:
            output["facets"]["datasetType"] = facet(datasetType="REPORT")
            output["facets"] |= {"headwater_title": facet(title=title)} if title else {}
    yield Event(report.name, event)
