"""What the analyser could not make of each job's latest SQL."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from headwater.answers.jobs import job_facets
from headwater.model import facets, times
from headwater.model.jobs import Job, job_named
from headwater.model.writes import Endings
from headwater.store import jobs, milestones, runs
from headwater.store.database import Session


class _Problem(msgspec.Struct):
    line: int
    kind: str
    message: str


class _Analysed(facets.Own):
    problems: list[_Problem] = []


class CodeGap(NamedTuple):
    job: Job
    is_unparsed: bool
    detail: str
    positions: list[int]


def code_gaps(session: Session) -> Iterator[CodeGap]:
    for stored in list(jobs.every_job(session)):
        job = job_named(stored.namespace, stored.name)
        dated = list(filter(None, [milestones.latest_position(session, job.key)]))
        recent = runs.load(session, [key for _, key, _ in stored.recent[:2]]).values()
        marks = [mark for run in recent for mark in run.marks]
        dated += [(mark.time, mark.position) for mark in marks if mark.revision or mark.code]
        positions = [position for _, position in sorted(dated)]
        if (
            not dated
            or milestones.endings(session, [job.key], times.AFTER_ALL).get(job.key, Endings()).retired
            >= stored.last_event
        ):
            continue
        analyses = filter(None, (given.get("headwater", _Analysed) for given in job_facets(session, positions)))
        problems = [*(each.problems for each in analyses)][-1:]
        for is_unparsed in (True, False):
            if own := [p for each in problems for p in each if (p.kind != "unresolved") == is_unparsed]:
                more = f" There are {len(own) - 1} more." * (len(own) > 1)
                yield CodeGap(job, is_unparsed, f"Line {own[0].line}: {own[0].message}{more}", positions)
