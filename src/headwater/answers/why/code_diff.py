"""The jobs whose code differs between two times."""

from collections.abc import Collection, Iterator

from headwater.answers.health.jobs import code_at
from headwater.model.events.jobs import RECENT_RUNS, job_named
from headwater.model.health import code
from headwater.model.keys import name_key
from headwater.model.lineage.runs import Run, outcome
from headwater.model.results.findings import Difference
from headwater.store.db.database import Session
from headwater.store.graph import jobs, merges, runs
from headwater.store.graph.jobs import StoredJob


def code_changes(
    session: Session, assets: Collection[str], start: int, end: int, compared: set[int]
) -> Iterator[Difference]:
    """Each under the first asset that its job writes. `compared` gains the jobs."""
    members, first = merges.members(session, assets), dict[int, str]()
    owner = {name_key(name): asset for asset in assets for name in members.get(asset, [asset])}
    for asset, key in sorted((owner[name], key) for name, key in jobs.writers_by_name(session, owner, start)):
        if key not in compared:
            compared.add(key)
            first[key] = asset
    active = {key: job for key, job in jobs.load(session, first).items() if job.last_event > start}
    known = runs.load(session, [run for job in active.values() for run in _runs_since(job, start)])
    for key, job in sorted(active.items(), key=lambda item: item[1].name):
        if not _has_same_code(job, [known[run] for run in _runs_since(job, start)], start):
            old, new = (code_at(session, key, at) for at in (start, end))
            pairs = [(old.sql, new.sql), (old.source, new.source), (old.version, new.version)]
            before, after = next((pair for pair in pairs if all(pair)), (None, None))
            if before and after and code.essence(before) != code.essence(after):
                label = job_named(job.namespace, job.name).label
                yield Difference("code", "changed", first[key], job=label, before=before, after=after)


def _runs_since(job: StoredJob, start: int) -> list[bytes]:
    """The latest first, back to the last one that had begun by then."""
    return [key for _, key, _ in job.recent[: 1 + sum(started > start for started, *_ in job.recent)]]


def _has_same_code(job: StoredJob, recent: list[Run], start: int) -> bool:
    """Whether the checksums in its runs show it, so that no event need be read."""
    if job.in_force or not recent or recent[-1].started > start:
        return not job.in_force and len(recent) < RECENT_RUNS
    codes = {mark.code for run in recent for mark in run.marks} - {0}
    had_it = any(mark.code and mark.time <= start for mark in recent[-1].marks)
    return not codes or (len(codes) == 1 and had_it and outcome(recent[-1]).state not in ("FAIL", "ABORT"))
