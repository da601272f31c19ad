"""Updates each job's latest start times, which give its cadence."""

from headwater.model.events import jobs as rules
from headwater.model.events.jobs import JobIdentity, Start
from headwater.store.db.database import Session
from headwater.store.graph import jobs, series
from headwater.store.graph.jobs import JobVersion, StoredJob


def update_jobs(
    session: Session,
    last_events: dict[int, tuple[JobIdentity, int]],
    starts: dict[int, list[Start]],
    models: dict[int, str],
    versions: dict[int, list[JobVersion]],
) -> tuple[dict[int, int | None], set[int]]:
    """Returns each job's `stale_after`, and the known jobs for which it changed."""
    stored = jobs.load(session, last_events)
    known, new_cadence = set(stored), set()
    for job, time in last_events.values():
        if job.label is None:
            continue
        state = stored.get(job.key) or stored.setdefault(job.key, StoredJob(job.namespace, job.name))
        state.last_event = max(state.last_event, time)
        state.model = max(state.model, models.get(job.key, ""))
        if job.key in versions:
            state.add(versions[job.key])
        if news := starts.get(job.key):
            state.recent = _recent(session, job.key, state.recent, news)
            stale_after = rules.stale_after(state.recent)
            if stale_after != state.stale_after and job.key in known:
                new_cadence.add(job.key)
            state.stale_after = stale_after
    jobs.save(session, stored)
    series.enrol(session, stored)
    return {key: state.stale_after for key, state in stored.items()}, new_cadence


def _recent(session: Session, job: int, old: list[Start], news: list[Start]) -> list[Start]:
    if len(news) == 1 and (not old or news[0][0] > old[0][0]):  # a late event can only make a run's start earlier
        return news + old[: rules.RECENT_RUNS - 1]
    moved = {key for _, key, _ in news}
    recent = sorted([start for start in old if start[1] not in moved] + news, reverse=True)[: rules.RECENT_RUNS]
    # A late START can move a run back behind others that were not kept.
    lost_ground = len(old) == rules.RECENT_RUNS and recent[-1][:2] < old[-1][:2]
    return jobs.recent_starts(session, job) if lost_ground else recent


def reload_starts(session: Session, changed: dict[int, StoredJob]) -> list[int]:
    """For jobs that have lost runs. Returns those whose `stale_after` changed."""
    before = {key: job.stale_after for key, job in changed.items()}
    for key, job in changed.items():
        job.recent = jobs.recent_starts(session, key)
        job.stale_after = rules.stale_after(job.recent)
    jobs.save(session, changed)
    series.enrol(session, changed)
    return [key for key, job in changed.items() if job.stale_after != before[key]]
