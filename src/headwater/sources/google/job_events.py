"""From a BigQuery job to its run event."""

import re
from collections.abc import Mapping

from headwater.model import limits
from headwater.model.masking.payloads import without_values
from headwater.model.memo import Memo
from headwater.sources import Event, Gap, Ignored, Item, runs
from headwater.sources.google.job_plans import Plan, Planner
from headwater.sources.google.jobs import Job, Work
from headwater.sources.google.names import UnreadableError
from headwater.sources.google.statements import Sql, Texts
from headwater.sources.sql.openlineage import facet

_STEP_NUMBER = re.compile(r"script_job_.*_(\d{1,9})")


class JobEvents:
    def __init__(self, settings: Mapping[str, str]) -> None:
        self._settings = settings
        self._texts = Texts()
        self._plans: Memo[tuple[Work, Sql | None], Plan] = Memo(32 * limits.MIB)

    def items(self, where: str, job: Job | None, *, is_whole_script: bool = False) -> list[Item]:
        """A script's statements are jobs of their own, so it is read whole only where they aren't reported."""
        if job is None or job.work.statement_type == "SCRIPT" or _is_only_a_look(job.work):
            return [Ignored(where)]
        work, sql = job.work, self._texts.of(job.sql) if job.sql else None
        if sql and sql.verb == "SCRIPT" and not (is_whole_script or work.statement_type):
            return [Ignored(where)]
        plan = self._plans.get((work, sql))
        if plan is None:
            weight = 2_000 + 500 * (len(work.tables) + len(work.uris)) + 2 * len(sql.text if sql else "")
            plan = self._plans.put((work, sql), Planner(work, sql, self._settings).plan(), weight)
        item = Event(where, _event(job, plan)) if plan.rest else Ignored(where)
        return [item, *(Gap(where, gap) for gap in plan.gaps)] if plan.gaps else [item]


def _is_only_a_look(work: Work) -> bool:
    """Most queries are, and their SQL needs no reading."""
    is_unsaved = work.destination is None or work.destination.is_anonymous
    return work.statement_type == "SELECT" and is_unsaved and work.report is None


def _event(job: Job, plan: Plan) -> bytes:
    time = (job.started or job.ended) if job.state == "START" else (job.ended or job.started)
    if time is None:
        raise UnreadableError("Its job has no time. Export creation_time and end_time too.")
    outputs, own = plan.outputs, plan.own
    if len(outputs) == 1 and job.state == "COMPLETE" and (job.rows is not None or job.size is not None):
        counts = facet(rowCount=job.rows) if job.rows is not None else facet()
        if job.size is not None:
            counts["size"] = job.size
        if job.work.report is None:  # what a chart fetches is not written anywhere
            outputs = [{**outputs[0], "outputFacets": {"outputStatistics": counts}}]
    if plan.script and job.state == "COMPLETE":
        number = _STEP_NUMBER.fullmatch(job.id)
        scopes = sorted({*plan.script["scopes"], *([f"{plan.project}:{job.parent}"] if job.parent else [])})
        own = own | {"script": plan.script | {"scopes": scopes, "step": number and int(number[1])}}
    rest, run_id = plan.rest | {"outputs": outputs}, f"{plan.project}:{job.id}"
    error = job.error and without_values(job.error, [job.sql])
    return runs.run_event(job.state, time, run_id, rest, started=job.started, error=error, actor=job.user, **own)
