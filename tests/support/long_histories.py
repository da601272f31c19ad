"""Kinds of history of the table `target`, of any length, most with a run every five minutes up to END."""

import random
import uuid
from datetime import datetime, timedelta

from tests.support import events as ev

END = ev.day(400)
STEP = timedelta(minutes=5)
AN_HOUR_AGO = END - timedelta(hours=1)


def _copy(source="source", columns="x", **facets):
    lineage = ev.column_lineage(**{name: f"{source}.{name}" for name in columns})
    return ev.dataset("target", schema=ev.schema(*columns), columnLineage=lineage, **facets)


def _load(ago, job="load", source="source", output=None, kind="COMPLETE", **options):
    output = output or _copy(source)
    return ev.event(kind, job, END - ago * STEP, [source], [output], run_id=f"r{ago}", **options)


def _told_more(ago):
    """Owners, metrics and SQL with each run."""
    output = _copy(ownership={"owners": [{"name": "ana"}]}, dataQualityMetrics={"rowCount": 100})
    return [_load(ago, output=output, sql={"query": "INSERT INTO shop.dw.target SELECT x FROM shop.dw.source"})]


def _sql_alone(ago):
    """The follower must find the columns, of a source whose schema changed a day before the end."""
    source = ev.dataset("source", schema=ev.schema("x", *["y"] * (ago < 288)))
    sql = {"query": f"INSERT INTO shop.dw.target SELECT * FROM shop.dw.source WHERE x > {ago}"}
    fill = ev.event("COMPLETE", "fill", END - (ago + 0.5) * STEP, "raw", [source], run_id=f"r{ago}")
    return [fill, _load(ago, output="target", sql=sql)]


def _through_temporary_table(ago, *, has_columns=False, name=None):
    name, time = name or f"tmp_{ago + 1_000}", END - ago * timedelta(hours=1)

    def copied(source, target):
        facets = {"columnLineage": ev.column_lineage(x=f"{source}.x")} if has_columns else {}
        return source, [ev.dataset(target, **facets)]

    steps = {
        "stage": copied("source", name),
        "insert": copied(name, "target"),
        "drop": ([], [ev.lifecycle(name, "DROP")]),
    }
    return [
        ev.event("COMPLETE", f"app_{ago + 1_000}.{step}", time + timedelta(seconds=number), *ends)
        for number, (step, ends) in enumerate(steps.items())
    ]


def _named(job, source="source"):
    """A run every half hour, so that sixty of them are a series."""

    def load(ago):
        run_id = uuid.UUID(int=random.Random(ago + 1_000).getrandbits(128))
        parts = {"n": ago + 1_000, "time": END - 6 * ago * STEP, "id": run_id}
        return [_load(6 * ago, job.format_map(parts), source.format_map(parts))]

    return load


SAME_NAMES = {
    "one job": lambda ago: [_load(ago)],
    "several jobs": lambda ago: [_load(ago, f"load_{'abc'[ago % 3]}")],
    "failures": lambda ago: [_load(ago, kind="FAIL" if ago % 3 == 1 else "COMPLETE")],
    "changing lineage": lambda ago: [_load(ago, source=f"source{ago % 4 or ''}")],
    "a new column": lambda ago: [_load(ago, output=_copy(columns="xy" if ago < 30 else "x"))],
    "parents": lambda ago: [_load(ago, source=f"source{ago % 2 or ''}", parent=ev.reference("dag", str(ago // 2)))],
    "streams": lambda ago: [
        _load(ago, kind="RUNNING", streaming=True),
        _load(ago - 0.5) | {"run": {"runId": f"r{ago}"}},
    ],
    "drops": lambda ago: [_load(ago + 0.5, "tidy", output=ev.lifecycle("target", "DROP")), _load(ago)],
    "declarations": lambda ago: [ev.declaration("load", END - ago * STEP, "source", [_copy()])],
    "owners and metrics": _told_more,
    "SQL alone": _sql_alone,
}
NEW_SOURCES = {"new sources": lambda ago: [_load(ago, source=f"batch_{ago + 1_000}")]}
NEW_JOBS = {
    "new jobs": _named("app_{n}"),
    "dated jobs": _named("load_{time:%Y%m%dT%H%M}"),
    "random jobs": _named("spark_{id}"),
    "numbered jobs": _named("nightly_{n}"),
    "new jobs and sources": _named("app_{n}", "input_{n}"),
    "new jobs and drops": lambda ago: [
        _load(6 * ago + 1, f"app_{ago + 1_000}.drop", output=ev.lifecycle("target", "DROP")),
        *_named("app_{n}.create")(ago),
    ],
    "new jobs and one table": lambda ago: _through_temporary_table(ago, has_columns=True, name="staged"),
    "new jobs and tables": _through_temporary_table,
    "new jobs and columns": lambda ago: _through_temporary_table(ago, has_columns=True),
}
KINDS = SAME_NAMES | NEW_SOURCES | NEW_JOBS
"""Each gives the events of the run that many steps before the end."""


def events(kind, runs):
    return [event for ago in reversed(range(runs)) for event in KINDS[kind](ago)]


def late_start(kind, ago):
    """The START of a run whose end is stored already."""
    [*_, end] = (each for each in KINDS[kind](ago) if each["outputs"][0]["name"].endswith("target"))
    began = datetime.fromisoformat(end["eventTime"]) - timedelta(seconds=20)
    return end | {"eventTime": began.isoformat()} | ({"eventType": "START"} if "run" in end else {})
