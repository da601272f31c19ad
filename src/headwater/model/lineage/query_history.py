"""Jobs that are known only from a query history. They give way to a producer that reports the same work."""

import re
from collections.abc import Callable

from headwater.model import times
from headwater.model.lineage.observations import JobFlow
from headwater.model.lineage.shapes import Shape
from headwater.model.lineage.writes import Write

HISTORY_NAMESPACE = "query-history"
SKEW = times.SECOND
"""How far a warehouse's clock may be from a producer's."""

_CHANGE = re.compile(
    rf"(?:{HISTORY_NAMESPACE}|bigquery)/.+:(insert|update|delete|merge|truncate|overwrite):(?:[0-9a-f]{{12}}|cut)"
)


def rank_of(job: str | None) -> int:
    """0 for a producer's job, 1 for one from a statement's text, and 2 for one whose text is missing or cut."""
    return 0 if not job or not job.startswith(f"{HISTORY_NAMESPACE}/") else 2 if job.endswith((":write", ":cut")) else 1


def change_by(job: str | None) -> str | None:
    """The verb of a job that is one statement with no tag, and that changes rows."""
    found = _CHANGE.fullmatch(job or "")
    return found[1].upper() if found else None


def without_echoes(writes: list[Write], shape: Callable[[int], Shape]) -> list[Write]:
    """Leaves out each statement that ended while a better source's run was writing the same asset."""
    ranks = {key: rank_of(shape(key).job_label) for key in {write.shape for write in writes}}
    if len(set(ranks.values())) < 2:
        return writes
    better = [write for write in writes if ranks[write.shape] < max(ranks.values()) and not write.streams]
    return [
        write
        for write in writes
        if not any(
            ranks[other.shape] < ranks[write.shape] and other.began - SKEW <= write.since <= other.since + SKEW
            for other in (better if ranks[write.shape] else ())
        )
    ]


def rivals_among(flows: list[JobFlow]) -> list[JobFlow]:
    """None, unless they are of different ranks. An asset can have thousands of jobs, which are then never compared."""
    return flows if len({rank_of(each.observations[0].shape.job_label) for each in flows}) > 1 else []


def reported_elsewhere(flow: JobFlow, flows: list[JobFlow], *, columns: bool = False) -> set[str]:
    """The sources of a history's job that a better source's runs still report, or report the columns of."""
    if not (rank := rank_of(flow.observations[0].shape.job_label)):
        return set()
    recent = flow.observations[-1].write.began - times.DAY
    found = set[str]()
    for other in (each for each in flows if rank_of(each.observations[0].shape.job_label) < rank):
        sources = {
            source for each in other.current if each.shape.is_run and each.seen >= recent for source in each.sources
        }
        found |= sources & _with_columns(other) if columns else sources
    return found


def explained_by_history(flow: JobFlow, flows: list[JobFlow]) -> set[str]:
    """The sources of a job whose columns a query history follows."""
    rank = rank_of(flow.observations[0].shape.job_label)
    worse = [each for each in flows if rank_of(each.observations[0].shape.job_label) > rank]
    return {source for other in worse for source in _with_columns(other) & reported_elsewhere(other, [flow])}


def _with_columns(flow: JobFlow) -> set[str]:
    current = {source for each in flow.current for source in each.sources}
    return {source for each in flow.current_columns for source in each.column_sources & current}
