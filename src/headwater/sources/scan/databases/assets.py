"""One event for each table and view of a database, and one for each that has gone since the last scan."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from headwater.model.events.contents import PARTITION_OF
from headwater.model.names import typed
from headwater.model.names.hosts import same_server_key
from headwater.sources import Checkpoint, Context, Event, Gap, Ignored, Item, Rejected
from headwater.sources.analysis import Table
from headwater.sources.events import DeclaredJobs, Json, envelope, facet, job_event, lifecycle_facets
from headwater.sources.names import Database, Dataset, Naming, as_text
from headwater.sources.scan.columns import UnreadableFileError, metric_facets, schema_facets
from headwater.sources.scan.databases.analysis import DatabaseSql
from headwater.sources.scan.databases.relations import ScannedCatalog, ScannedTable
from headwater.sources.scan.databases.routines import routine_items
from headwater.sources.scan.databases.views import view_items

if TYPE_CHECKING:
    from sqlalchemy import URL

JOB_NAMESPACE = "views"

# Elsewhere, a table that the user may no longer see would look like one that was dropped.
_LISTS_EVERYTHING = ("sqlite", "duckdb", "postgres")


class _Seen(NamedTuple):
    schema: str | None
    name: str
    is_view: bool
    is_gone: bool = False
    came_back: bool = False
    is_partition: bool = False


def database_items(database: Database, url: "URL | None", schemas: set[str], context: Context) -> Iterator[Item]:
    label = label_of(database)
    try:
        catalog = catalog_of(database, url, schemas)
    except UnreadableFileError as error:
        yield Rejected(label, str(error))
        return
    relations, hubs = users_tables(catalog, schemas)
    if not relations:
        where = f" in {', '.join(sorted(schemas))}" if schemas else ""
        yield Ignored(label, "It is a Headwater hub." if hubs else f"It has no tables{where}.")

    key, seen = f"scan {database.key}", _seen_before(database, context)
    found = {database.table(each.schema, each.name).fqn: each for each in relations}
    partitions = {database.table(*name).fqn: each for each in relations for name in each.partitions}
    sql = DatabaseSql(database, catalog, found | partitions, context)
    views = [fqn for fqn, each in seen.items() if each.is_view] + [fqn for fqn, each in found.items() if each.is_view]
    job_of = _view_jobs(views, context)
    dbt_namespace = dbt_namespace_of(database, context) if found else None
    for fqn, relation in found.items():
        dataset, before = database.table(relation.schema, relation.name), seen.get(fqn)
        where = f"{label} ({'.'.join(filter(None, [relation.schema, relation.name]))})"
        if relation.fault:
            yield Rejected(where, relation.fault)
            continue
        came_back = bool(before and (before.is_gone or before.came_back))
        seen[fqn] = _Seen(relation.schema, relation.name, relation.is_view, came_back=came_back)
        facets = table_facets(relation, database, dbt_namespace)
        if before and before.is_partition:  # it has been detached
            facets["symlinks"] = facet(_deleted=True)
        for name in relation.partitions:
            partition = database.table(*name)
            seen[partition.fqn] = _Seen(*name, is_view=False, is_partition=True)
            yield Event(f"{label} ({'.'.join(name)})", _partition(partition, dataset))
        if relation.definition:
            yield from view_items(where, relation, dataset, job_of(fqn), facets, sql)
            continue
        if before and before.is_view and not relation.is_view:
            yield Event(where, job_event(job_of(fqn)))
        if came_back:  # a description alone would not undo the drop
            facets |= lifecycle_facets("CREATE")
        yield Event(where, envelope("DatasetEvent", dataset=dataset.json | {"facets": facets}))
    for fqn, before in seen.items():
        was_looked_for = not before.is_partition and (not schemas or (before.schema or "main") in schemas)
        if fqn not in found and not before.is_gone and was_looked_for and database.dialect in _LISTS_EVERYTHING:
            seen[fqn] = before._replace(is_gone=True)
            gone = database.table(before.schema, before.name).json | {"facets": lifecycle_facets("DROP")}
            event = job_event(job_of(fqn), outputs=[gone]) if before.is_view else envelope("DatasetEvent", dataset=gone)
            yield Event(f"{label} ({before.name})", event)
    if catalog.code is None:
        yield Gap(label, "Its procedures, functions and triggers can't be listed. Ingest their SQL files.")
    elif None not in hubs:
        yield from routine_items(label, database, catalog.code, sql, schemas, context)
    if dbt_namespace:
        yield Checkpoint(f"scan owner {dbt_namespace}", label)
    if seen:
        yield Checkpoint(key, msgspec.json.encode(seen).decode())


def label_of(database: Database) -> str:
    return as_text(database.path) if database.path else f"{database.namespace}/{database.name or ''}"


def users_tables(catalog: ScannedCatalog, schemas: set[str]) -> tuple[list[ScannedTable], set[str | None]]:
    """The tables of those schemas without a hub's own, and the schemas that hold a hub."""
    relations = [each for each in catalog.relations if not schemas or (each.schema or "main") in schemas]
    hubs = {relation.schema for relation in relations if relation.name == "hw_log"}
    return [each for each in relations if not (each.schema in hubs and each.name.startswith("hw_"))], hubs


def _seen_before(database: Database, context: Context) -> dict[str, _Seen]:
    """Format 1 kept them under the server's name as it was spelt."""
    saved = context.position(f"scan {database.key}") or context.position(
        f"scan {database.namespace} {database.name or ''}"
    )
    seen = msgspec.json.decode(saved or "{}", type=dict[str, _Seen])
    return {database.table(each.schema, each.name).fqn: each for each in seen.values()}


def catalog_of(database: Database, url: "URL | None", schemas: set[str]) -> ScannedCatalog:
    if database.path and not os.path.exists(database.path):  # an earlier scan found it in a folder
        return ScannedCatalog([], [])
    if database.path and database.dialect == "duckdb":
        from headwater.sources.scan.databases import duckdb

        return duckdb.catalog(database.path)
    from headwater.sources.scan.databases import engines

    return engines.catalog(url or engines.sqlite_url(database.path or ""), schemas)


def table_facets(relation: ScannedTable, database: Database, dbt_namespace: str | None) -> Json:
    facets = {
        "datasetType": facet(datasetType="VIEW" if relation.is_view else "TABLE"),
        "headwater_layout": facet(partitionKeys=relation.partition_keys, rowsEstimated=relation.rows_estimated),
        **schema_facets(relation.columns),
        **metric_facets(relation.rows, relation.size),
    }
    if relation.comment:
        facets["documentation"] = facet(description=relation.comment)
    if dbt_namespace:
        other = Naming(dbt_namespace, "duckdb", database.name, relation.schema).dataset(Table((relation.name,)))
        facets["symlinks"] = facet(identifiers=[other.json | {"type": "TABLE"}])
    return facets


def dbt_namespace_of(database: Database, context: Context) -> str | None:
    """dbt names a DuckDB file by the relative path in its profile. Of two files, the first scanned keeps that name."""
    if database.dialect != "duckdb" or not database.path:
        return None
    namespace = relative_namespace(Path(database.path))
    owner = context.position(f"scan owner {namespace}")
    return namespace if owner in (None, as_text(database.path)) else None


def relative_namespace(path: Path) -> str:
    """Of a DuckDB file, from the dbt project that holds it, or else from its folder."""
    project = next((folder for folder in path.parents if os.path.exists(folder / "dbt_project.yml")), path.parent)
    return f"duckdb://{as_text(str(path.relative_to(project)))}"


def _view_jobs(views: list[str], context: Context) -> Callable[[str], Json]:
    """A view keeps the job that it has, under whatever name its server was scanned before."""
    stored = context.declared_jobs(JOB_NAMESPACE, views) if views else DeclaredJobs()

    def asset(name: str) -> str:
        return same_server_key(stored.shown.get(name, name))

    names = {asset(output): job.name for job in sorted(stored.jobs, key=lambda job: job.time) for output in job.outputs}
    return lambda view: {
        "namespace": JOB_NAMESPACE,
        "name": names.get(asset(view)) or typed.plain(same_server_key(view)),
    }


def _partition(partition: Dataset, parent: Dataset) -> Json:
    link = facet(identifiers=[parent.json | {"type": PARTITION_OF}])
    return envelope("DatasetEvent", dataset=partition.json | {"facets": {"symlinks": link}})
