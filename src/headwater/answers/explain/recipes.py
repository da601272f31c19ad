"""Collects the SQL, the columns and the column lineage of an asset and of all that is upstream of it."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce

from headwater.answers.assets.columns import columns_in_lineage
from headwater.answers.assets.metadata import labels
from headwater.answers.impact.uses.jobs import Report, current_reports
from headwater.answers.impact.uses.sql import dialect_in
from headwater.model import limits, times
from headwater.model.catalog.metadata import KINDS_OF_BI
from headwater.model.events import facets
from headwater.model.events.contents import EVERY_COLUMN
from headwater.model.health.write_modes import mode_of_sql
from headwater.model.keys import name_key
from headwater.model.names import typed
from headwater.model.results.explanations import ColumnSource, JobSql, Mode, Recipe, Recipes
from headwater.model.results.lineage import Edge
from headwater.store.db.database import Session
from headwater.store.graph import jobs, merges
from headwater.store.graph.graph import Graph

_MODE_FIELDS = [
    ("datasetType", "subType"),
    ("dbt_model", "config", "materialized"),
    ("lifecycleStateChange", "lifecycleStateChange"),
]
_LOADED_IN_PARTS = re.compile(r"(?i)incremental|snapshot|scd|microbatch|append")
_LOADED_WHOLE = re.compile(r"(?i)table|view|full|overwrite|truncate|create")


def recipes_for(session: Session, root: str, column: str | None, at: int | None = None) -> Recipes:
    graph, assets = Graph(session, at=at), [root]
    for asset in assets:  # which grows, a level at a time
        if len(assets) <= limits.EXPLAINED_ASSETS:
            assets += sorted({edge.source for edge in graph.edges_into([asset])}.difference(assets))
    assets, truncated = assets[: limits.EXPLAINED_ASSETS], len(assets) > limits.EXPLAINED_ASSETS
    by_column, members, kinds = (
        Graph(session, at=at, columns=True),
        merges.members(session, assets),
        labels(session, assets),
    )
    schemas, named = by_column.schemas(assets), columns_in_lineage(session, assets, at=at)
    found = {}
    for asset in assets:
        names = list(dict.fromkeys([asset, *members.get(asset, [])]))
        columns = {each.name: each.type for each in schemas.get(asset, ())} or dict.fromkeys(named[asset])
        writers = _writers(session, names, graph.edges_into([asset]), times.AFTER_ALL if at is None else at)
        lineage = [_column_source(edge) for edge in by_column.edges_into([asset]) if edge.source_column]
        is_report = kinds[asset].kind in KINDS_OF_BI
        found[asset] = Recipe(asset, names, is_report, columns, asset in schemas, writers, lineage, kinds[asset].title)
    for recipe in found.values():  # `SELECT *` of a table with no schema: it has what its readers use
        for each in recipe.lineage:
            if each.source_column == EVERY_COLUMN and (source := found.get(each.source)) and not source.has_schema:
                source.columns |= {name: None for name in recipe.columns if name not in source.columns}
    return Recipes(list(found.values()), column, truncated)


def _column_source(edge: Edge) -> ColumnSource:
    column = None if edge.type == "INDIRECT" else edge.target_column
    return ColumnSource(column, edge.source, edge.source_column, edge.expression, edge.subtype == "IDENTITY")


def _writers(session: Session, names: list[str], edges: list[Edge], at: int) -> list[JobSql]:
    """Those with a current edge, and those that change the table without reading any other."""
    sources: dict[str | None, list[str]] = defaultdict(list)
    for edge in edges:
        sources[edge.job].append(edge.source)
    dated: list[tuple[int, JobSql]] = []
    for label, reports in current_reports(session, jobs.writers(session, set(map(name_key, names))), at).items():
        for report in (each for each in reports if not set(names).isdisjoint(each.content.targets)):
            reads_others = any(each.fqn not in names for each in report.content.inputs)
            for written in _with_sql(label, report, names, sources.get(label, [])):
                mode = mode_of_sql(written.sql or "", list(map(typed.plain, names)))
                if label in sources or (not reads_others and mode in (Mode.MERGES, Mode.APPENDS)):
                    dated.append((report.time, written))
    found = [each for _, each in sorted(dated, key=lambda pair: (-pair[0], pair[1].job or ""))]
    with_sql = {each.job for each in found}
    return found + [JobSql(job, None, "ansi", read) for job, read in sources.items() if job not in with_sql]


def _with_sql(label: str, report: Report, names: list[str], sources: list[str]) -> Iterator[JobSql]:
    """A run may report its statements one at a time."""
    given = [(each, sql.query) for each in report.facets if (sql := each.get("sql", facets.SqlQuery))]
    if given:
        text = "\n;\n".join(dict.fromkeys(query for _, query in given))
        yield JobSql(label, text, dialect_in(given[-1][0], report.content), sources, _mode(report), report.is_run)


def _mode(report: Report) -> Mode:
    """A file or a model defines its table, unless it says otherwise. A run may as well have added to it."""
    stated = " ".join(
        str(reduce(_field, path, output.get("facets")))
        for event in report.events
        for output in json.loads(event).get("outputs") or ()
        for path in _MODE_FIELDS
    )
    if _LOADED_IN_PARTS.search(stated):
        return Mode.APPENDS
    return Mode.REPLACES if _LOADED_WHOLE.search(stated) or not report.is_run else Mode.UNKNOWN


def _field(value: object, name: str) -> object:
    return value.get(name) if isinstance(value, dict) else None
