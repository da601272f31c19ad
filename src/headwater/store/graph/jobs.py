"""Stores jobs, each with its latest start times."""

from collections.abc import Collection, Iterator

import msgspec
from msgspec import Struct

from headwater.model import limits, times
from headwater.model.events import jobs as rules
from headwater.model.events.declared_jobs import CodeOrigin
from headwater.model.events.jobs import JobIdentity, Start
from headwater.model.keys import name_key, pack
from headwater.model.lineage.feeds import jobs_labelled
from headwater.store import schema
from headwater.store.db.database import Session
from headwater.store.graph import job_versions, merges


class JobVersion(Struct, array_like=True, frozen=True, gc=False):
    """One job event, which declares or describes the job."""

    time: int
    digest: str
    declares: bool
    content: int
    origin: CodeOrigin | None

    @property
    def order(self) -> tuple[int, str]:
        return self.time, self.digest


class StoredJob(Struct, array_like=True, gc=False):
    namespace: str
    name: str
    last_event: int = times.BEFORE_ALL
    stale_after: int | None = None
    recent: list[Start] = []
    model: str = ""
    """The id of the dbt model that it builds."""
    in_force: list[JobVersion] = []
    """Its latest declaration, and then any later job event that ends no edges."""

    def add(self, versions: list[JobVersion]) -> None:
        latest = {each.declares: each for each in sorted(self.in_force + versions, key=lambda each: each.order)}
        declared, described = latest.get(True), latest.get(False)
        is_outdated = declared and described and described.order < declared.order
        self.in_force = [each for each in (declared, None if is_outdated else described) if each]


_decode = msgspec.msgpack.Decoder(StoredJob).decode


def load(session: Session, keys: Collection[int]) -> dict[int, StoredJob]:
    return {key: _decode(body) for key, body in session.rows_in("SELECT key, body FROM hw_jobs WHERE key {keys}", keys)}


def load_at(session: Session, keys: Collection[int], at: int) -> dict[int, StoredJob]:
    """With the runs that they had begun by then. One of which nothing had been said is left out."""
    found = load(session, keys)
    for key, job in found.items():
        if job.last_event > at:
            job.recent = recent_starts(session, key, at)
            declared = [time for time, _ in job_versions.latest_positions(session, key, 1, at)]
            job.last_event = max([started for started, _, _ in job.recent] + declared, default=times.AFTER_ALL)
    return {key: job for key, job in found.items() if job.last_event <= at}


def save(session: Session, jobs: dict[int, StoredJob]) -> None:
    session.put(schema.JOBS, [(key, pack(jobs[key])) for key in sorted(jobs)])


def every_job(session: Session) -> Iterator[StoredJob]:
    for rows in session.stream("SELECT body FROM hw_jobs"):
        yield from (_decode(body) for (body,) in rows)


def containing(session: Session, words: Collection[bytes], most: int) -> list[StoredJob]:
    """A job is stored with its names first. The words are in lower case, and may by chance fit what follows."""
    start = f"substr(body, 1, {limits.JOB_NAME_BYTES_SEARCHED})"
    conditions, values = zip(*(session.containing(start, word) for word in words), strict=True)
    rows = session.rows(f"SELECT body FROM hw_jobs WHERE {' AND '.join(conditions)} LIMIT ?", *values, most)
    return [_decode(body) for (body,) in rows]


def declared(session: Session) -> list[StoredJob]:
    """Those with a job event. It steps from job to job in the index, so neither runs nor old versions cost anything."""
    sql = (
        "WITH RECURSIVE found (job) AS (SELECT min(job) FROM hw_milestones UNION ALL"
        " SELECT (SELECT min(job) FROM hw_milestones WHERE job > found.job) FROM found WHERE job IS NOT NULL)"
        " SELECT job FROM found WHERE job IS NOT NULL"
    )
    return [job for job in load(session, [key for (key,) in session.rows(sql)]).values() if job.in_force]


def recent_starts(session: Session, job: int, at: int = times.AFTER_ALL, most: int = rules.RECENT_RUNS) -> list[Start]:
    # Only an order that the index gives keeps PostgreSQL from sorting all the job's runs.
    own = "FROM hw_runs WHERE job = ? AND started <= ?"
    oldest = f"coalesce((SELECT started {own} ORDER BY started DESC LIMIT 1 OFFSET ?), ?)"
    sql = f"SELECT started, key, parent {own} AND started >= {oldest} ORDER BY started DESC, key DESC LIMIT ?"
    rows = session.rows(sql, job, at, job, at, max(0, most - 1), times.BEFORE_ALL, most)
    return [(started, key, parent or b"") for started, key, parent in rows]


def outputs(session: Session, jobs: Collection[int]) -> set[str]:
    """Every name that the jobs may have written."""
    sql = "SELECT fqn FROM hw_job_outputs JOIN hw_names ON hw_names.key = hw_job_outputs.name WHERE job {keys}"
    return {fqn.decode() for (fqn,) in session.rows_in(sql, jobs)}


def first_start(session: Session, job: int) -> int | None:
    [(started,)] = session.rows("SELECT min(started) FROM hw_runs WHERE job = ?", job)
    return None if started is None else int(started)


def writers(session: Session, names: Collection[int], since: int = times.BEFORE_ALL) -> set[int]:
    """Every job that may have written, or tried to write, any of the names."""
    return {job for _, job in writers_by_name(session, names, since)}


def writers_by_name(session: Session, names: Collection[int], since: int = times.BEFORE_ALL) -> list[tuple[int, int]]:
    """Pairs of a name and a job that may have written it, or tried to.

    A one-off job with a date or an id in its name is left out if it was last heard of before `since`.
    """
    return session.rows_in("SELECT name, job FROM hw_job_outputs WHERE name {keys} AND until >= ?", names, since)


def writer_keys(session: Session, jobs: Collection[int]) -> dict[int, int]:
    """What `Shape.writer` is for each job, also if it has only failed."""
    models = {key: name_key(job.model) for key, job in load(session, jobs).items() if job.model}
    return {job: models.get(job, job) for job in jobs}


def same_writer(session: Session, job: int) -> set[int]:
    """The job, and the others under which its dbt model writes the same tables."""
    written = outputs(session, [job])
    assets = {*merges.shown_names(session, written).values()}
    names = written.union(*merges.members(session, assets).values())
    keys = writer_keys(session, writers(session, set(map(name_key, names))) | {job})
    return {other for other, writer in keys.items() if writer == keys[job]}


def latest_starts(session: Session, jobs: Collection[int]) -> dict[int, int]:
    latest = "(SELECT max(started) FROM hw_runs WHERE job = hw_jobs.key)"
    return dict(session.rows_in(f"SELECT key, {latest} FROM hw_jobs WHERE key {{keys}}", jobs))


def jobs_in_chunks(session: Session) -> Iterator[list[StoredJob]]:
    """In an order that depends on nothing but the jobs."""
    for rows in session.stream("SELECT key FROM hw_jobs ORDER BY key"):
        yield [job for _, job in sorted(load(session, [key for (key,) in rows]).items())]


def jobs_by_label(session: Session, labels: Collection[str]) -> dict[str, JobIdentity]:
    candidates = {job.key: job for label in labels for job in jobs_labelled(label)}
    return {candidates[key].label or "": candidates[key] for key in sorted(load(session, candidates))}


def note_routines(session: Session, defined: Collection[tuple[str, int]]) -> None:
    session.put(schema.ROUTINES, sorted((name_key(title), job) for title, job in defined))


def definers(session: Session, titles: Collection[str]) -> set[int]:
    """The jobs that have defined a procedure or function of one of the names."""
    sql = "SELECT job FROM hw_routines WHERE title {keys}"
    return {job for (job,) in session.rows_in(sql, set(map(name_key, titles)))}
