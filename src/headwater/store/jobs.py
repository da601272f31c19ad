"""Jobs, each with its latest starts."""

from collections.abc import Collection, Iterator

import msgspec
from msgspec import Struct

from headwater.model import jobs as rules
from headwater.model import times
from headwater.model.jobs import Start
from headwater.model.keys import pack
from headwater.store.database import Session, Table

_JOBS = Table("hw_jobs", {"key": "int", "body": "bytes"}, "ON CONFLICT (key) DO UPDATE SET body = excluded.body")
OUTPUTS = Table("hw_job_outputs", {"job": "int", "name": "int"}, "ON CONFLICT DO NOTHING")


class StoredJob(Struct, array_like=True, gc=False):
    namespace: str
    name: str
    last_event: int = times.BEFORE_ALL
    patience: int | None = None
    recent: list[Start] = []


_decode = msgspec.msgpack.Decoder(StoredJob).decode


def load(session: Session, keys: Collection[int]) -> dict[int, StoredJob]:
    return {key: _decode(body) for key, body in session.rows_in("SELECT key, body FROM hw_jobs WHERE key {keys}", keys)}


def save(session: Session, jobs: dict[int, StoredJob]) -> None:
    session.put(_JOBS, [(key, pack(jobs[key])) for key in sorted(jobs)])


def every_job(session: Session) -> Iterator[StoredJob]:
    for rows in session.stream("SELECT body FROM hw_jobs"):
        yield from (_decode(body) for (body,) in rows)


def recent_starts(session: Session, job: int, at: int = times.AFTER_ALL, most: int = rules.RECENT_RUNS) -> list[Start]:
    rows = session.rows(
        "SELECT started, key, parent FROM hw_runs WHERE job = ? AND started <= ?"
        " ORDER BY started DESC, key DESC LIMIT ?",
        job,
        at,
        most,
    )
    return [(started, key, parent or b"") for started, key, parent in rows]


def outputs(session: Session, jobs: Collection[int]) -> set[str]:
    """Every name that the jobs may have written."""
    sql = "SELECT fqn FROM hw_job_outputs JOIN hw_names ON hw_names.key = hw_job_outputs.name WHERE job {keys}"
    return {fqn.decode() for (fqn,) in session.rows_in(sql, jobs)}


def writers(session: Session, names: Collection[int]) -> set[int]:
    """Every job that may have written, or tried to write, any of the names."""
    return {job for (job,) in session.rows_in("SELECT job FROM hw_job_outputs WHERE name {keys}", names)}


def latest_starts(session: Session, jobs: Collection[int]) -> dict[int, int]:
    latest = "(SELECT max(started) FROM hw_runs WHERE job = hw_jobs.key)"
    return dict(session.rows_in(f"SELECT key, {latest} FROM hw_jobs WHERE key {{keys}}", jobs))


def without_outputs(session: Session) -> list[rules.Job]:
    rows = session.rows("SELECT body FROM hw_jobs WHERE NOT EXISTS (SELECT 1 FROM hw_job_outputs WHERE job = key)")
    return [rules.job_named(job.namespace, job.name) for job in (_decode(body) for (body,) in rows)]
