"""From a BigQuery job, or a change of a table, to its events."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from headwater.sources import Cache, Event, Gap, Ignored, Item, limits, times
from headwater.sources.events import Reads, UsageCounter, envelope, facet, lifecycle_facets, runs
from headwater.sources.google.bigquery.audit import TableChange
from headwater.sources.google.bigquery.job_plans import Plan, Planner
from headwater.sources.google.bigquery.jobs import TRANSFERS, Job, Work
from headwater.sources.google.bigquery.reads import reads_of
from headwater.sources.google.bigquery.statements import Sql, Texts
from headwater.sources.google.names import BIGQUERY, UnreadableError, project_id
from headwater.sources.masking import mask_error

_STEP_NUMBER = re.compile(r"script_job_.*_(\d{1,9})")
_PART_OF_A_TRANSFER = "This load is part of a transfer, whose own runs give its lineage: use `pull transfers`."


class JobEvents:
    def __init__(self, settings: Mapping[str, str]) -> None:
        self._settings = settings
        self._texts = Texts()
        self._plans: Cache[tuple[Work, Sql | None], Plan] = Cache(32 * limits.MIB)
        self._reads: Cache[tuple[Work, Sql | None], Reads] = Cache(20_000)
        self.usage, self.counts_reads = UsageCounter(BIGQUERY), True

    def items(self, where: str, job: Job | None, *, is_whole_script: bool = False) -> list[Item]:
        """A script's statements are jobs of their own, so it is read whole only where they aren't reported."""
        if job and self.counts_reads and job.state == "COMPLETE" and (_is_only_a_look(job.work) or job.work.report):
            self._count_reads(job)
        items = self._run_items(where, job, is_whole_script)
        return [*items, *self.usage.events()] if self.usage.is_full else items

    def _count_reads(self, job: Job) -> None:
        work, sql = job.work, self._texts.of(job.sql) if job.sql else None
        key = replace(work, destination=None), sql  # each result has a table of its own
        reads = self._reads.get(key) or self._reads.put(key, reads_of(work, sql, self._settings))
        if time := job.ended or job.started:
            project, via = (
                project_id(work.project, self._settings),
                work.report and f"looker studio report {work.report}",
            )
            self.usage.add(f"{project}:{job.id}", time, project, job.user, via or None, reads)

    def _run_items(self, where: str, job: Job | None, is_whole_script: bool) -> list[Item]:
        if job is None or job.work.statement_type == "SCRIPT" or _is_only_a_look(job.work):
            return [Ignored(where)]
        is_transfers_load = job.work.kind == "LOAD" and (job.started_by or job.id.startswith("bqts_"))
        if is_transfers_load and not (job := _as_its_transfer(job)):
            return [Ignored(where, _PART_OF_A_TRANSFER)]
        work, sql = job.work, self._texts.of(job.sql) if job.sql else None
        if sql and sql.verb == "SCRIPT" and is_whole_script and job.started_by:
            job.work = work = replace(work, transfer=job.started_by.config)
        if sql and sql.verb == "SCRIPT" and not (is_whole_script or work.statement_type):
            return [Ignored(where)]
        plan = self._plans.get((work, sql))
        if plan is None:
            weight = 2_000 + 500 * (len(work.tables) + len(work.uris)) + 2 * len(sql.text if sql else "")
            plan = self._plans.put((work, sql), Planner(work, sql, self._settings).plan(), weight)
        items: list[Item] = [Event(where, _event(job, plan)) if plan.rest else Ignored(where)]
        if plan.rest and work.is_continuous and (job.state != "FAIL" or work.tables):
            # A stream counts from when it ran, and most end by being cancelled.
            running = Event(where, _event(replace(job, state="RUNNING", error=None), plan))
            items = [running] if job.state == "START" else [running, *items]
        return [*items, *(Gap(where, gap) for gap in plan.gaps)] if plan.gaps else items

    def table_items(self, where: str, change: TableChange) -> list[Item]:
        """A table that is made or deleted with no job: through the API, the console or `bq`, or by expiring."""
        table, time = change.table._replace(project=project_id(change.table.project, self._settings)), change.time
        if table.is_anonymous or table.temporary or table.is_partition:
            return [Ignored(where)]
        name = table.whole.name
        if change.view_sql:
            work, sql = Work("QUERY", table.project, table), f"CREATE OR REPLACE VIEW `{name}` AS {change.view_sql}"
            return self.items(where, Job(f"view_{time}", work, "COMPLETE", None, time, sql, user=change.user))
        dataset = table.whole.json | {"facets": lifecycle_facets("DROP" if change.is_deletion else "CREATE")}
        if not change.is_deletion:  # which brings back one that was deleted, even if no job ever writes to it
            return [Event(where, envelope("DatasetEvent", eventTime=times.to_text(time), dataset=dataset))]
        rest = {"job": runs.job(BIGQUERY, f"{name}:drop", "BIGQUERY", "QUERY"), "outputs": [dataset]}
        event = runs.run_event("COMPLETE", time, f"{table.project}:delete_{time}", rest, actor=change.user)
        return [Event(where, event)]


def _as_its_transfer(load: Job) -> Job | None:
    """The load as an event of its transfer's run. None where it can't be one, or would mislead.

    A Redshift run's tables can't be paired with their loads, and a load that BigQuery says to retry is retried.
    """
    run = load.started_by
    if not (run and run.config and run.id) or run.data_source == "redshift" or "Retrying" in (load.error or ""):
        return None
    # Every other source's files are first copied to a staging bucket.
    uris = load.work.uris if run.data_source == "google_cloud_storage" else ()
    return replace(load, work=replace(load.work, uris=uris, is_cut=False, transfer=run.config))


def _is_only_a_look(work: Work) -> bool:
    """Most queries are. They count as use, and make no run."""
    is_unsaved = work.destination is None or work.destination.is_anonymous
    return work.statement_type == "SELECT" and is_unsaved and work.report is None


def _event(job: Job, plan: Plan) -> bytes:
    time = (job.started or job.ended) if job.state in ("START", "RUNNING") else (job.ended or job.started)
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
    parent = None
    if (run := job.started_by) and job.work.transfer:
        run_id = run.id
    elif run and run.config and run.id and job.parent:  # so its edges take the place of those of the whole script
        parent = {"job": {"namespace": TRANSFERS, "name": f"{plan.project}/{run.config}"}, "run": {"runId": run.id}}
    error = job.error and mask_error(job.error, [job.sql])
    return runs.run_event(
        job.state, time, run_id, rest, started=job.started, error=error, actor=job.user, parent=parent, **own
    )
