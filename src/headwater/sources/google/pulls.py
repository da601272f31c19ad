"""Asks BigQuery for its jobs, and the Data Transfer Service for its runs."""

import json
import re
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any

from headwater.sources import (
    Checkpoint,
    Context,
    Gap,
    HeadwaterError,
    Item,
    JsonRecord,
    UnavailableError,
    UsageError,
    shortened,
    since_of,
    times,
)
from headwater.sources.google import clients
from headwater.sources.google.payloads import Payloads

if TYPE_CHECKING:
    from google.cloud.bigquery import Client
    from google.cloud.bigquery_datatransfer_v1 import DataTransferServiceClient

_KEPT_BY_BIGQUERY = 183 * times.DAY
_WINDOW = times.WEEK
_LATE = 10 * times.MINUTE  # how long a listing may lag. Each pass looks back so far
_PAGE = 1_000
_TRANSFER_SERVICE, _TRANSFER_ROLE = "The Data Transfer Service", "roles/bigquery.user"
_ID = re.compile(r"[\w.:-]+", re.ASCII)


def _checked(flag: str, value: str) -> str:
    if not _ID.fullmatch(value) or not value.strip("."):
        raise UsageError(f"{shortened(value)!r} is not an id.", where=flag, hint="Copy it from Google's console.")
    return value


def _project(context: Context) -> str:
    project = _checked("--project", context.settings["project"])
    project = context.settings.get(f"project_number.{project}", project)
    if project.isdecimal():
        raise UsageError(f"{project} is a project's number.", where="--project", hint="Give its id.")
    return project


def _record(where: str, value: dict[str, Any]) -> JsonRecord:
    return JsonRecord(where, json.dumps(value).encode(), value.keys())


def jobs(context: Context) -> Iterator[Item]:
    """BigQuery lists the newest first, so it is asked a week at a time, and the position moves after each."""
    with clients.importing("`pull bigquery`"):
        from google.cloud.bigquery import Client
    project = _project(context)
    with (
        clients.calling("BigQuery", where=project, role="roles/bigquery.resourceViewer"),
        closing(Client(project, **clients.client_arguments(context.settings.get("endpoint")))) as client,
    ):
        yield from _JobsPass(client, project, context).items(since_of(context))


class _JobsPass:
    def __init__(self, client: "Client", project: str, context: Context) -> None:
        self._client, self._project, self._context = client, project, context
        self._payloads, self._now = Payloads(context.settings), times.now()
        self._resume = self._now - _LATE
        self._streams: set[int] = set()
        """When each continuous query that is running was created. One can run for months, so it holds no position."""
        self._skipped: list[str] = []

    def items(self, since: int | None) -> Iterator[Item]:
        key = f"pull bigquery {self._project}"
        saved, streams_key = self._context.position(key), f"{key} streams"
        start = since if since is not None else int(saved) if saved else None
        streams = json.loads(self._context.position(streams_key) or "[]")
        for created in streams:
            if not (yield from self._window(created, created + times.SECOND)):
                self._streams.add(created)
        while start is None or start <= self._now:
            end = max(start or 0, self._now - _KEPT_BY_BIGQUERY) + _WINDOW
            if not (yield from self._window(start, end if end <= self._now else None)):
                self._resume = min(self._resume, start or 0)
            yield from self._payloads.usage()
            if sorted(self._streams) != streams:
                yield Checkpoint(streams_key, json.dumps(streams := sorted(self._streams)))
            yield Checkpoint(key, str(min(end, self._resume)))
            start = end
        if self._skipped:
            locations = shortened(", ".join(sorted(set(self._skipped))), 200)
            yield Gap(self._project, f"BigQuery could not reach {locations}. The next pull asks again for its jobs.")

    def _window(self, start: int | None, end: int | None) -> Generator[Item, None, bool]:
        """Returns whether every location answered."""
        skipped = len(self._skipped)
        for job in _listed(self._client, self._skipped, start, end):
            if (job.get("state") or job.get("status", {}).get("state")) != "DONE":  # so come back to it
                created = int(job.get("statistics", {}).get("creationTime", self._resume // 1000)) * 1000
                if job.get("configuration", {}).get("query", {}).get("continuous"):
                    self._streams.add(created)
                else:
                    self._resume = min(self._resume, created)
            where = f"{self._project} job {job.get('jobReference', {}).get('jobId')}"
            yield from self._payloads.items(_record(where, {"jobReference": {}} | job))
        return len(self._skipped) == skipped


def _listed(
    client: "Client", skipped: list[str], start: int | None, end: int | None, parent: str | None = None
) -> Iterator[dict[str, Any]]:
    """With the statements of scripts, which are listed only under their parents. It adds to `skipped` locations."""
    listing = client.list_jobs(
        parent_job=parent,
        all_users=True,
        min_creation_time=None if start is None else times.to_datetime(start),
        max_creation_time=None if end is None else times.to_datetime(end - 1000),
        page_size=_PAGE,
        **clients.patiently(),
    )
    for page in listing.pages:
        skipped += page.raw_page.get("unreachable", ())
        for job in page.raw_page.get("jobs", ()):
            yield job
            if int(job.get("statistics", {}).get("numChildJobs", 0)) and not parent:
                yield from _listed(client, skipped, None, None, job["jobReference"]["jobId"])


def transfer_runs(context: Context) -> Iterator[Item]:
    """Each location is asked by itself, since a listing with none is of the US alone."""
    with clients.importing("`pull transfers`"):
        from google.cloud.bigquery_datatransfer_v1 import DataTransferServiceClient
    project, endpoint = _project(context), context.settings.get("endpoint")
    chosen = [_checked("--location", location)] if (location := context.settings.get("location")) else None
    faults: list[HeadwaterError] = []
    with (
        clients.calling(_TRANSFER_SERVICE, where=f"projects/{project}", role=_TRANSFER_ROLE),
        DataTransferServiceClient(transport="rest", **clients.client_arguments(endpoint)) as client,
    ):
        parents = [f"projects/{project}/locations/{each}" for each in chosen or _locations(client, project)]
        for parent in parents or [f"projects/{project}"]:
            try:
                with clients.calling(_TRANSFER_SERVICE, where=parent, role=_TRANSFER_ROLE):
                    yield from _runs_in(client, parent, context, since_of(context))
            except HeadwaterError as error:  # which must not keep the other locations' runs out
                faults.append(error)
    # A project can be barred from some locations for good, so a refusal is an error only if it is everywhere.
    passing = [fault for fault in faults if isinstance(fault, UnavailableError)]
    if faults and (passing or len(faults) >= len(parents)):
        raise (passing or faults)[0]
    yield from (Gap(fault.where or project, f"Its transfers are left out. {fault.what}") for fault in faults)


def _locations(client: "DataTransferServiceClient", project: str) -> list[str]:
    pages = clients.pages(client.list_locations, name=f"projects/{project}")
    return [each.location_id or each.name.rpartition("/")[2] for page in pages for each in page.locations]


def _runs_in(client: "DataTransferServiceClient", parent: str, context: Context, since: int | None) -> Iterator[Item]:
    """Runs can't be listed by time, so all are, and those not updated since the last pass are passed over."""
    from google.cloud.bigquery_datatransfer_v1 import TransferRun

    settings, began = dict(context.settings), times.now()
    payloads = Payloads(settings)
    for config in client.list_transfer_configs({"parent": parent, "page_size": _PAGE}, **clients.patiently()):
        # What is listed under a project's id shows its number.
        settings.setdefault(f"project_number.{config.name.split('/')[1]}", parent.split("/")[1])
        key = f"pull transfers {config.name}"
        start = since if since is not None else int(context.position(key) or 0)
        for run in client.list_transfer_runs({"parent": config.name, "page_size": _PAGE}, **clients.patiently()):
            value = json.loads(TransferRun.to_json(run, use_integers_for_enums=False))
            if "updateTime" not in value or times.parse(value["updateTime"]) >= start:
                yield from payloads.items(_record(run.name, value))
        yield Checkpoint(key, str(began - _LATE))
