"""Leaves out the uses that a later report of the same dbt model has ended."""

from collections import defaultdict

from headwater.model import times
from headwater.model.keys import name_key
from headwater.model.lineage.uses import JobUses
from headwater.store.db.database import Session
from headwater.store.graph import jobs, merges
from headwater.store.graph.graph import Graph
from headwater.store.graph.jobs import StoredJob
from headwater.store.graph.values import Values


def without_replaced(session: Session, found: dict[int, JobUses], at: int | None = None) -> dict[int, JobUses]:
    """The jobs have their shown names, and may be changed."""
    until = times.AFTER_ALL if at is None else at
    models = {key: job for key, job in jobs.load_at(session, found, until).items() if job.model}
    if not models:
        return found
    tables = {table for key in models for table in found[key].outputs}
    edges: dict[str | None, dict[tuple[str, str | None], bool]] = defaultdict(dict)
    for edge in Graph(session, at=at, ever=True).edges_into(tables):
        edges[edge.job][edge.source, edge.target] = edge.current
    kept = dict(found)
    for key, stored in models.items():
        job, is_current = found[key], edges[found[key].job]
        if (is_current and not any(is_current.values())) or _has_later_manifest(session, stored, job.outputs, until):
            del kept[key]
        else:
            job.uses.reads = [use for use in job.uses.reads if is_current.get((use.source, use.target), True)]
    return kept


def _has_later_manifest(session: Session, job: StoredJob, tables: list[str], until: int) -> bool:
    """For a job that only runs. A manifest without compiled SQL says too little to take its place."""
    if job.in_force:
        return False
    members = merges.members(session, tables)
    writers = jobs.writers(session, [name_key(name) for table in tables for name in members.get(table, [table])])
    others = jobs.load(session, writers).values()
    versions = [each for other in others if other.model == job.model for each in other.in_force]
    contents = Values(session).contents
    contents.load(each.content for each in versions)
    return any(
        job.last_event < each.time <= until and any(o.columns for o in contents[each.content].outputs)
        for each in versions
    )
