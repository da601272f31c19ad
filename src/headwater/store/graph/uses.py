"""Stores each job's column uses, indexed by the names that it reads. They are updated after each commit."""

from collections.abc import Collection
from enum import IntEnum

import msgspec

from headwater.model.keys import name_key
from headwater.model.lineage.uses import JobUses, routine_name
from headwater.store import schema
from headwater.store.db.database import Session
from headwater.store.emptiness import is_empty

ANY_NAME = 0

_decode = msgspec.msgpack.Decoder(JobUses).decode


class Outdated(IntEnum):
    JOB_WITH_USES = 0
    """A job whose event may tell of uses."""
    JOB = 1
    """Any other job, which matters only if it has had uses."""
    SCHEMA = 2
    """A name that was given a schema, which its readers' SQL may have lacked."""


Mark = tuple[int, int, int]
"""A job's or a name's key, what it is, and the position of the record that outdated it."""


def note_outdated(session: Session, keys: Collection[tuple[int, Outdated]], position: int) -> None:
    """Until some job may have uses, there is nothing to outdate."""
    has_none = is_empty(session, schema.USES) and is_empty(session, schema.OUTDATED_USES)
    if not has_none or any(kind is Outdated.JOB_WITH_USES for _, kind in keys):
        session.put(schema.OUTDATED_USES, [(key, int(kind), position) for key, kind in sorted(keys)])


def outdated(session: Session, most: int = 2**62) -> tuple[list[Mark], set[int]]:
    """Returns some of the marks, and the jobs whose uses they make out of date."""
    marks = session.rows("SELECT key, kind, position FROM hw_outdated_uses ORDER BY key, kind LIMIT ?", most)
    certain, others, names = ({key for key, kind, _ in marks if kind == each} for each in Outdated)
    certain.update(job for (job,) in session.rows_in("SELECT job FROM hw_uses WHERE job {keys}", others))
    readers = load(session, reading(session, names))
    return marks, certain.union(job for job, each in readers.items() if each.is_inferred)


def save(session: Session, found: dict[int, JobUses | None], marks: list[Mark]) -> None:
    """None says that a job has no uses to keep. A mark that has moved since it was read stays."""
    for table in (schema.USES, schema.READERS):
        session.rows_in(f"DELETE FROM {table.name} WHERE job {{keys}}", found)
    kept = {job: each for job, each in sorted(found.items()) if each}
    session.put(schema.USES, [(job, msgspec.msgpack.encode(each)) for job, each in kept.items()])
    session.put(schema.READERS, sorted((key, job) for job, each in kept.items() for key in keys_read(each)))
    session.many("DELETE FROM hw_outdated_uses WHERE key = ? AND kind = ? AND position = ?", marks)


def keys_read(job: JobUses) -> set[int]:
    keys = {name_key(use.source) for use in job.uses.reads} | {name_key(routine_name(each)) for each in job.uses.calls}
    return keys | {ANY_NAME} if job.is_opaque or job.recorded_nothing else keys


def load(session: Session, jobs: Collection[int]) -> dict[int, JobUses]:
    """Without the jobs that have been pruned."""
    sql = "SELECT job, hw_uses.body FROM hw_uses JOIN hw_jobs ON key = job WHERE job {keys}"
    return {job: _decode(body) for job, body in session.rows_in(sql, jobs)}


def reading(session: Session, names: Collection[int]) -> set[int]:
    return {job for (job,) in session.rows_in("SELECT job FROM hw_readers WHERE name {keys}", names)}


def reading_unknown_names(session: Session) -> set[int]:
    return reading(session, [ANY_NAME])


def every_job(session: Session) -> set[int]:
    return {job for (job,) in session.rows("SELECT job FROM hw_uses")}
