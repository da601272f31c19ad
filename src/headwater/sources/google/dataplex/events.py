"""The OpenLineage events that stand for a run and for its lineage events."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from headwater.model.events.event import LINEAGE_EVENT_FACET
from headwater.model.events.jobs import JobIdentity
from headwater.model.names.dataplex import OpenLineageName, from_google
from headwater.sources.events import Json, envelope, facet
from headwater.sources.google.dataplex.resources import EventLink, LineageEvent, Run, id_of

ENDINGS = {"COMPLETED": "COMPLETE", "FAILED": "FAIL", "ABORTED": "ABORT"}


def bare_event(job: JobIdentity, run_id: str, kind: str, time: str) -> Json:
    named = {"namespace": job.namespace, "name": job.name}
    return envelope("RunEvent", eventType=kind, eventTime=time, job=named, run={"runId": run_id})


def state_events(job: JobIdentity, run_id: str, run: Run) -> list[Json]:
    events = [bare_event(job, run_id, "OTHER" if run.state == "UNKNOWN" else "START", run.start_time)]
    if ending := ENDINGS.get(str(run.state)):
        events.append(bare_event(job, run_id, ending, run.end_time or run.start_time))
    return events


def lineage_event(job: JobIdentity, run_id: str, event: LineageEvent) -> Json:
    """One whose links count by themselves, and add to those of the job's other runs."""
    made = with_links(bare_event(job, run_id, "OTHER", event.start_time), event.links)
    own = facet(id=id_of(event.name), endTime=event.end_time, links=msgspec.to_builtins(event.links))
    made["run"]["facets"] = {LINEAGE_EVENT_FACET: own}
    return made


def with_links(event: Json, links: Iterable[EventLink]) -> Json:
    """The lineage facet says which input feeds which output, and which column which."""
    into: dict[OpenLineageName, dict[str | None, list[Json]]] = defaultdict(lambda: defaultdict(list))
    inputs = set()
    for link in links:
        source = from_google(link.source.fully_qualified_name)
        origin: Json = source.json | {"type": "DATASET"}
        if link.source.column:
            origin["field"] = link.source.column
            if link.target.column and link.dependency_info and link.dependency_info.dependency_type == "EXACT_COPY":
                origin["transformations"] = [{"type": "DIRECT", "subtype": "IDENTITY"}]
        inputs.add(source)
        into[from_google(link.target.fully_qualified_name)][link.target.column].append(origin)
    if not into:
        return event
    entries = []
    for target, origins in sorted(into.items()):
        whole = _distinct(origins.pop(None, []))
        fields = {column: {"inputs": _distinct(each)} for column, each in origins.items()}
        entries.append(target.json | {"type": "DATASET", "inputs": whole, "fields": fields})
    job = event["job"] | {"facets": event["job"].get("facets", {}) | {"lineage": facet(entries=entries)}}
    sides = {"inputs": [each.json for each in sorted(inputs)], "outputs": [each.json for each in sorted(into)]}
    return event | sides | {"job": job}


def _distinct(origins: list[Json]) -> list[Json]:
    """In a fixed order, since Google lists events in none."""
    return [origin for _, origin in sorted({str(origin): origin for origin in origins}.items())]
