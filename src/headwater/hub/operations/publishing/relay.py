"""A payload's lineage straight to Dataplex, with no hub between."""

import logging
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any

from headwater.hub.operations.intake.source_queries import Schema
from headwater.model import times
from headwater.model.events.contents import Content
from headwater.model.events.declared_jobs import DeclaredJobs
from headwater.model.events.event import ParsedEvent
from headwater.model.events.jobs import JobIdentity
from headwater.model.events.reader import EventReader
from headwater.model.events.routines import RoutineCode
from headwater.model.lineage import runs as run_rules
from headwater.model.lineage.runs import Run
from headwater.model.results.publishing import Message, PublishReport, SetAside
from headwater.sources import Change

_logger = logging.getLogger(__name__)


class _NoHub:
    def __init__(self, settings: Mapping[str, str]) -> None:
        self.settings = settings

    def schemas(self, assets: Collection[str]) -> dict[str, Schema]:
        return {}

    def position(self, key: str) -> str | None:
        return None

    def declared_jobs(self, namespace: str, names: Collection[str]) -> DeclaredJobs:
        return DeclaredJobs()

    def fuller_names(self, names: Collection[str]) -> dict[str, list[str]]:
        return {}

    def routines(self, names: Collection[str]) -> dict[str, RoutineCode]:
        return {}

    def callers(self, titles: Collection[str]) -> list[dict[str, Any]]:
        return []


def relay(
    payload: bytes | str,
    *,
    project: str,
    location: str,
    endpoint: str | None = None,
    catalog_endpoint: str | None = None,
    project_number: Mapping[str, str] | Iterable[str] | None = None,
) -> PublishReport:
    """Send Dataplex the successful runs in one pushed message, as `ingest` and then `publish` would. Nothing is stored.

    What can't be read, or is refused, is in `set_aside`. If it raises, deliver the message again: nothing goes twice.
    """
    from headwater import settings
    from headwater.ingest.batch import IngestBatch
    from headwater.publish.destinations import PublishOptions
    from headwater.publish.publisher import open_sink
    from headwater.publish.sending import RefusedError
    from headwater.sources.registry import load_sources
    from headwater.sources.selection import SourceSelector

    target = PublishOptions("dataplex", None, project, location, endpoint, catalog_endpoint)
    context = _NoHub(settings.load(project_number=project_number).for_sources())
    batch, body = IngestBatch(EventReader(), None), payload.encode() if isinstance(payload, str) else payload
    for item in SourceSelector(load_sources(None), context, forced=False).pushed_items("the message", body):
        if not isinstance(item, Change):
            batch.add(item)
    for problem in batch.report.problems:
        if problem.kind == "warning":
            _logger.warning("%s: %s", problem.where, problem.cause)
    unread = [SetAside("", each.where, each.cause, each.received) for each in batch.refused]
    report = PublishReport(target.destination().address, refused=len(unread), set_aside=unread)
    events = [entry.fact for entry in batch.entries if isinstance(entry.fact, ParsedEvent)]
    if due := list(_messages(events, registering=bool(target.destination().catalog))):
        with closing(open_sink(target, threading.Event())) as sink:
            for message in due:
                try:
                    sink.send(message)
                    report.sent += message.kind == "event"
                    report.registered += message.kind == "entry"
                except RefusedError as error:
                    report.refused += 1
                    now = times.to_datetime(times.now())
                    report.set_aside.append(SetAside(message.id, message.subject, error.what, now))
    return report


def _messages(events: list[ParsedEvent], *, registering: bool) -> Iterator[Message]:
    from headwater.model.lineage.feeds import Feeds, parent_of_run
    from headwater.model.names.dataplex import is_outside_google
    from headwater.publish.dataplex.entries import entry_message
    from headwater.publish.dataplex.events import OutputEdges, messages

    runs: dict[tuple[JobIdentity, str], Run] = {}
    contents: dict[int, Content] = {event.content_key: event.content for event in events}
    for position, event in enumerate(events):
        if event.run_id and event.time is not None:
            run = runs.setdefault((event.job, event.run_id), Run(event.job.key, event.job.label, event.run_id, []))
            run_rules.add_events(run, [(event.time, position, event)])
    observations = [
        OutputEdges(job, run_id, feed.time, feed.target, list(feed.sources), parent_of_run(run), feed.adds)
        for (job, run_id), run in runs.items()
        for feed in sorted(Feeds(contents.__getitem__).of(run))
    ]
    assets = {asset for each in observations for asset in (each.target, *each.sources)} if registering else ()
    yield from map(entry_message, sorted(filter(is_outside_google, assets)))
    yield from (message for each in observations for message in messages(each, each.time))
