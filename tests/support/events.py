"""Builds OpenLineage events, and reads answers back in short."""

import csv
import json
import tempfile
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

ORIGIN = datetime(2025, 3, 1, tzinfo=UTC)


def day(number):
    return ORIGIN + timedelta(days=number)


def dataset(name, namespace=None, **facets):
    """A bare name is a BigQuery table, and a URI is cut after its host."""
    if isinstance(name, dict):
        return name
    if namespace is None and "://" in name:
        scheme, _, rest = name.partition("://")
        host, _, name = rest.partition("/")
        namespace = f"{scheme}://{host}"
    elif namespace is None:
        namespace, name = "bigquery", f"shop.dw.{name}"
    return {"namespace": namespace, "name": name} | ({"facets": facets} if facets else {})


def lifecycle(name, change, previous=None, **facets):
    facet = {"lifecycleStateChange": change} | ({"previousIdentifier": dataset(previous)} if previous else {})
    return dataset(name, lifecycleStateChange=facet, **facets)


def symlinks(*names, type="TABLE"):
    return {"identifiers": [dataset(name) | {"type": type} for name in names]}


def schema(*names):
    return {"fields": [{"name": name, "type": "STRING"} for name in names]}


def origin(text):
    name, _, field = text.rpartition(".")
    return dataset(name) | {"field": field}


def column_lineage(filters=(), **columns):
    """Each keyword is an output column, given as `table.column`s separated by spaces."""
    fields = {column: {"inputFields": [origin(each) for each in text.split()]} for column, text in columns.items()}
    how = {"transformations": [{"type": "INDIRECT", "subtype": "FILTER"}]}
    return {"fields": fields, "dataset": [origin(each) | how for each in filters]}


def reference(job, run_id):
    return {"job": {"namespace": "etl", "name": job}, "run": {"runId": run_id}}


def event(kind, job, when, inputs=None, outputs=None, *, run_id="r", parent=None, streaming=False, **job_facets):
    """`when` is a day's number or a time. `parent` is a `reference`."""
    built = reference(job, run_id) | {"eventType": kind, "producer": "urn:test"}
    built["eventTime"] = (when if isinstance(when, datetime) else day(when)).isoformat()
    if streaming:
        job_facets["jobType"] = {"processingType": "STREAMING", "integration": "TEST"}
    if job_facets:
        built["job"]["facets"] = job_facets
    if parent:
        built["run"]["facets"] = {"parent": parent}
    for side, names in (("inputs", inputs), ("outputs", outputs)):
        if names is not None:
            built[side] = [dataset(name) for name in (names.split() if isinstance(names, str) else names)]
    return built


def run(job, when, inputs, outputs, *, end="COMPLETE", lasts=0.01, run_id=None, **options):
    """A START and its end."""
    options["run_id"] = run_id or str(uuid.uuid4())
    ended = when + (timedelta(days=lasts) if isinstance(when, datetime) else lasts)
    return [event("START", job, when, inputs, outputs, **options), event(end, job, ended, inputs, outputs, **options)]


def declaration(job, when, inputs, outputs, **job_facets):
    built = event(None, job, when or 0, inputs, outputs, **job_facets)
    del built["run"], built["eventType"]
    if when is None:
        del built["eventTime"]
    return built


def dataset_event(when, described):
    return {"eventTime": day(when).isoformat(), "dataset": described}


def lines(*groups):
    return "".join(
        json.dumps(each) + "\n" for group in groups for each in (group if isinstance(group, list) else [group])
    )


def ingest(hub, *groups):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "events.jsonl").write_text(lines(*groups))
        return hub.ingest(Path(folder, "events.jsonl"))


def send(hub, *groups):
    """Each group in a commit of its own."""
    for group in groups:
        report = ingest(hub, group)
        assert not report.rejected, report.problems


def short(fqn):
    return fqn.removeprefix("bigquery:shop.dw.")


def pairs(trace):
    return {f"{short(edge.source)}>{short(edge.target)}" for edge in trace.edges}


def evidence(trace):
    return {f"{short(edge.source)}>{short(edge.target)}": edge.evidence for edge in trace.edges}


def column_pairs(trace):
    return {f"{short(e.source)}.{e.source_column}>{short(e.target)}.{e.target_column or ''}" for e in trace.edges}


def exported(hub):
    with tempfile.TemporaryDirectory() as folder:
        hub.export(folder)
        return {path.stem: read_csv(path) for path in Path(folder).glob("*.csv")}


def read_csv(path):
    csv.field_size_limit(2**24)
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
