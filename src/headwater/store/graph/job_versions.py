"""Stores when each job was declared, described or retired."""

from collections.abc import Collection
from enum import IntEnum

from headwater.model import times
from headwater.model.events.event import ParsedEvent
from headwater.model.lineage.writes import Endings
from headwater.store import schema
from headwater.store.db.database import Session
from headwater.store.emptiness import is_empty


class VersionKind(IntEnum):
    DECLARED = 0
    DESCRIBED = 1
    """By a job or dataset event that does not replace its job's edges."""
    RETIRED = 2


def kind_of(event: ParsedEvent) -> int:
    return int(VersionKind.DECLARED if event.declares else VersionKind.DESCRIBED)


def _latest(session: Session, jobs: Collection[int], at: int) -> dict[tuple[int, int], tuple[int, str]]:
    if not jobs or is_empty(session, schema.JOB_VERSIONS):
        return {}
    rows = session.rows_in(
        "SELECT m.job, m.kind, m.occurred, m.version FROM hw_milestones m JOIN ("
        " SELECT job, kind, max(occurred) AS occurred FROM hw_milestones"
        " WHERE job {keys} AND occurred <= ? GROUP BY job, kind"
        ") latest ON (m.job, m.kind, m.occurred) = (latest.job, latest.kind, latest.occurred)",
        jobs,
        at,
    )
    return {(job, kind): (occurred, version.decode()) for job, kind, occurred, version in sorted(rows)}


def latest_position(session: Session, job: int, at: int = times.AFTER_ALL) -> tuple[int, int] | None:
    """When the job was last declared or described, and where that is in the log."""
    return next(iter(latest_positions(session, job, 1, at)), None)


def latest_positions(session: Session, job: int, most: int, at: int = times.AFTER_ALL) -> list[tuple[int, int]]:
    of_kind = (
        "SELECT * FROM (SELECT occurred, version, position FROM hw_milestones"
        " WHERE job = ? AND kind = ? AND occurred <= ? ORDER BY occurred DESC, version DESC LIMIT ?) latest"
    )
    declared, described = ((job, int(kind), at, most) for kind in (VersionKind.DECLARED, VersionKind.DESCRIBED))
    rows = session.rows(f"{of_kind} UNION ALL {of_kind}", *declared, *described)
    return [(occurred, position) for occurred, _, position in sorted(rows, reverse=True)[:most]]


def endings(session: Session, jobs: Collection[int], at: int) -> dict[int, Endings]:
    if not jobs or is_empty(session, schema.JOB_VERSIONS):
        return {}
    last = (
        "FROM hw_milestones WHERE job = known.key AND kind = ? AND occurred <= ?"
        " ORDER BY occurred DESC, version DESC LIMIT 1"
    )
    sql = (
        "WITH known AS (SELECT key FROM {key_rows} k WHERE (SELECT job FROM hw_milestones WHERE job = k.key LIMIT 1)"
        f" IS NOT NULL) SELECT key, (SELECT occurred {last}), (SELECT version {last}), (SELECT occurred {last})"
        " FROM known"
    )
    declared, retired = (int(VersionKind.DECLARED), at), (int(VersionKind.RETIRED), at)
    return {
        job: Endings(
            (times.BEFORE_ALL, "") if time is None else (time, version.decode()),
            times.BEFORE_ALL if retired_at is None else retired_at,
        )
        for job, time, version, retired_at in session.rows_in(sql, jobs, *declared, *declared, *retired)
        if time is not None or retired_at is not None
    }


class Versions:
    """The latest version of each job's declaration, counting those earlier in the batch."""

    def __init__(self, session: Session, events: list[ParsedEvent]) -> None:
        stored = _latest(session, {event.job.key for event in events if event.time is None}, times.AFTER_ALL)
        oldest_first = sorted(stored.items(), key=lambda item: item[1])
        self._latest = {job: version for (job, kind), version in oldest_first if kind != VersionKind.RETIRED}

    def is_latest(self, event: ParsedEvent) -> bool:
        return self._latest.get(event.job.key, (0, ""))[1].partition("+")[0] == event.version

    def add(self, event: ParsedEvent, version: str) -> None:
        time = times.now() if event.time is None else event.time
        if event.job.key not in self._latest or time >= self._latest[event.job.key][0]:
            self._latest[event.job.key] = time, version
