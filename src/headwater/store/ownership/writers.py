"""Finds the jobs that currently write some assets."""

from collections.abc import Collection, Iterator

from headwater.model.events.jobs import JobIdentity, job_named
from headwater.model.keys import name_key
from headwater.model.lineage.shapes import Effect, Shape
from headwater.model.lineage.writes import Endings
from headwater.model.times import AFTER_ALL
from headwater.store.db.database import Session
from headwater.store.graph import assets, jobs
from headwater.store.graph.facts import StoredFacts
from headwater.store.graph.values import Values

Writers = dict[JobIdentity, str | None]
"""Each job, with the dbt model that it builds."""


def writers_of(session: Session, values: Values, wanted: Collection[str]) -> dict[str, Writers]:
    """By shown name."""
    found: dict[str, Writers] = {asset: {} for asset in wanted}
    for asset, job, shape in _writes(session, values, wanted):
        found[asset][job] = shape.model.id if shape.model else None
    return found


def dbt_runners_of(session: Session, values: Values, wanted: Collection[str]) -> set[tuple[str, JobIdentity]]:
    """Each asset, by its shown name, with the jobs whose runs of a dbt model gave it edges."""
    writes = _writes(session, values, wanted)
    return {(asset, job) for asset, job, shape in writes if shape.model and shape.is_run and shape.sources}


def _writes(session: Session, values: Values, wanted: Collection[str]) -> Iterator[tuple[str, JobIdentity, Shape]]:
    """A job that was retired, or declared anew without the asset, has given it up."""
    rows, facts = assets.kept(session, set(map(name_key, wanted)), AFTER_ALL), StoredFacts(session, values)
    facts.load([write for row in rows.values() for write in row.summary.writes])
    stored = jobs.load(session, facts.jobs)
    for asset, row in rows.items():
        for write in row.summary.writes:
            shape = facts.shape(write.shape)
            ends, job = facts.endings.get(shape.job, Endings()), stored.get(shape.job)
            if job and shape.effect is Effect.WRITE and write.seen > ends.retired and write.order >= ends.declared:
                yield asset, job_named(job.namespace, job.name), shape
