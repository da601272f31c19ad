"""Asks BigQuery for its jobs, and the Data Transfer Service for its runs."""

import json
import re
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any

from headwater.model import times
from headwater.model.errors import UsageError, shortened
from headwater.sources import Checkpoint, Context, Item, JsonRecord
from headwater.sources.google import clients
from headwater.sources.google.payloads import Payloads
from headwater.sources.pulls import PullOptions

if TYPE_CHECKING:
    from google.cloud.bigquery import Client

_KEPT_BY_BIGQUERY = 183 * times.DAY
_WINDOW = times.WEEK
_LATE = 10 * times.MINUTE  # how long a listing may lag. Each pass looks back so far
_PAGE = 1_000
_ID = re.compile(r"[\w.:-]+", re.ASCII)


def _checked(flag: str, value: str | None) -> str:
    if not _ID.fullmatch(value or "") or not (value or "").strip("."):
        raise UsageError(f"{shortened(value or '')!r} is not an id.", where=flag, hint="Copy it from Google's console.")
    return value or ""


def _project(context: Context, options: PullOptions) -> str:
    project = _checked("--project", options.project)
    project = context.settings.get(f"project_number.{project}", project)
    if project.isdecimal():
        raise UsageError(f"{project} is a project's number.", where="--project", hint="Give its id.")
    return project


def _record(where: str, value: dict[str, Any]) -> JsonRecord:
    return JsonRecord(where, json.dumps(value).encode(), value.keys())


def jobs(context: Context, options: PullOptions) -> Iterator[Item]:
    """BigQuery lists the newest first, so it is asked a week at a time, and the position moves after each."""
    with clients.importing("`pull bigquery`"):
        from google.cloud.bigquery import Client
    project = _project(context, options)
    key, payloads, now = f"pull bigquery {project}", Payloads(context.settings), times.now()
    saved = context.position(key)
    start = options.since if options.since is not None else int(saved) if saved else None
    resume = now - _LATE
    role = "roles/bigquery.resourceViewer"
    with (
        clients.calling("BigQuery", where=project, role=role),
        closing(Client(project, **clients.client_arguments(options.endpoint))) as client,
    ):
        while start is None or start <= now:
            end = max(start or 0, now - _KEPT_BY_BIGQUERY) + _WINDOW
            for job in _listed(client, start, end if end <= now else None):
                if (job.get("state") or job.get("status", {}).get("state")) != "DONE":  # so come back to it
                    resume = min(resume, int(job.get("statistics", {}).get("creationTime", resume // 1000)) * 1000)
                where = f"{project} job {job.get('jobReference', {}).get('jobId')}"
                yield from payloads.items(_record(where, {"jobReference": {}} | job))
            yield Checkpoint(key, str(min(end, resume)))
            start = end


def _listed(
    client: "Client", start: int | None, end: int | None, parent: str | None = None
) -> Iterator[dict[str, Any]]:
    """With the statements of scripts, which are listed only under their parents."""
    listing = client.list_jobs(
        parent_job=parent,
        all_users=True,
        min_creation_time=None if start is None else times.to_datetime(start),
        max_creation_time=None if end is None else times.to_datetime(end - 1000),
        page_size=_PAGE,
        retry=clients.backing_off(),
        timeout=clients.TIMEOUT_SECONDS,
    )
    for page in listing.pages:
        for job in page.raw_page.get("jobs", ()):
            yield job
            if int(job.get("statistics", {}).get("numChildJobs", 0)) and not parent:
                yield from _listed(client, None, None, job["jobReference"]["jobId"])


def transfer_runs(context: Context, options: PullOptions) -> Iterator[Item]:
    """Runs can't be listed by time, so all are, and those not updated since the last pass are passed over."""
    with clients.importing("`pull transfers`"):
        from google.cloud.bigquery_datatransfer_v1 import DataTransferServiceClient, TransferRun
    project, began = _project(context, options), times.now()
    parent = f"projects/{project}" + (
        f"/locations/{_checked('--location', options.location)}" if options.location else ""
    )
    call: dict[str, Any] = {"retry": clients.backing_off(), "timeout": clients.TIMEOUT_SECONDS}
    settings = dict(context.settings)
    payloads = Payloads(settings)
    with (
        clients.calling("The Data Transfer Service", where=parent, role="roles/bigquery.user"),
        DataTransferServiceClient(transport="rest", **clients.client_arguments(options.endpoint)) as client,
    ):
        for config in client.list_transfer_configs({"parent": parent, "page_size": _PAGE}, **call):
            # What is listed under a project's id shows its number.
            settings.setdefault(f"project_number.{config.name.split('/')[1]}", project)
            key = f"pull transfers {config.name}"
            start = options.since if options.since is not None else int(context.position(key) or 0)
            for run in client.list_transfer_runs({"parent": config.name, "page_size": _PAGE}, **call):
                value = json.loads(TransferRun.to_json(run, use_integers_for_enums=False))
                if "updateTime" not in value or times.parse(value["updateTime"]) >= start:
                    yield from payloads.items(_record(run.name, value))
            yield Checkpoint(key, str(began - _LATE))
