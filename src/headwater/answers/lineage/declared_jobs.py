"""The queries that an ingest makes before and after it stores job declarations."""

from collections.abc import Callable, Collection, Iterable

from headwater.model.events.declared_jobs import DeclaredJob, DeclaredJobs
from headwater.model.events.jobs import job_named
from headwater.model.events.producers import dbt
from headwater.model.names import fqn
from headwater.model.results.lineage import EndedEdge
from headwater.sources.names.deployments import Places
from headwater.store.db.database import Session
from headwater.store.graph import jobs, merges, names
from headwater.store.graph.graph import Graph
from headwater.store.graph.values import Values

Owns = Callable[[str, str], bool]
"""Whether the caller may hear of the job with that namespace and name."""


def declared_jobs(session: Session, namespace: str, asked: Collection[str], owns: Owns) -> DeclaredJobs:
    stored = [job for job in jobs.declared(session) if job.namespace == namespace and owns(job.namespace, job.name)]
    contents = Values(session).contents
    contents.load(version.content for job in stored for version in job.in_force)
    found = []
    for job in sorted(stored, key=lambda job: job.name):
        said, latest = [contents[version.content] for version in job.in_force], job.in_force[-1]
        inputs = sorted({mention.fqn for content in said for mention in content.inputs})
        outputs = sorted({name for content in said for name in content.targets})
        found.append(DeclaredJob(job.name, latest.time, latest.origin, inputs, outputs))
    places = {job.origin.place for job in found if job.origin and job.origin.path}
    shown = merges.shown_names(session, places.union(asked, *(job.outputs for job in found)))
    return DeclaredJobs(found, {name: asset for name, asset in shown.items() if name != asset})


def fuller_names(session: Session, short: Collection[str]) -> dict[str, list[str]]:
    """Only for those of the names that have any."""
    merged, found = merges.shown_names(session, short), {}
    for name in short:
        own = merged.get(name, name)
        alike = names.ending_with(session, fqn.split(name)[1][-1])
        shown = merges.shown_names(session, alike)
        assets = {shown.get(other, other) for other in alike} - {own}
        if fuller := sorted(asset for asset in assets if Places({}).is_table(own, asset)):
            found[name] = fuller
    return found


def edges_at_stake(session: Session, named: Iterable[tuple[str, str, str]], owns: Owns) -> list[EndedEdge]:
    """The current edges into all that the jobs have written. Each comes with an output's FQN, or with ""."""
    keys = set()
    for namespace, name, output in named:
        if owns(namespace, name):
            keys.add(job_named(namespace, name).key)
            if output and (unique_id := dbt.unique_id(name)):
                keys.add(dbt.project_key(unique_id, output))
    written = jobs.outputs(session, keys)
    shown = merges.shown_names(session, written)
    assets = {shown.get(name, name) for name in written}
    return [EndedEdge(edge.source, edge.target, edge.job) for edge in Graph(session).edges_into(assets)]
