"""What a scan has stored."""

import json
import sqlite3
from contextlib import closing

import duckdb

from headwater.model.events.declared_jobs import DeclaredJobs
from headwater.model.text import UTF8
from headwater.sources.scan.files.formats import TextOptions
from headwater.sources.scan.targets import Scan
from tests.support.database import log_records
from tests.support.postgres import execute


class _EmptyHub:
    settings = None

    def schemas(self, assets):
        return {}

    fuller_names = routines = schemas

    def callers(self, titles):
        return []

    def declared_jobs(self, namespace, names):
        return DeclaredJobs()

    def position(self, key):
        return None


def scanned(*targets, header=None):
    """The facets of each dataset by its name's last part, and every other item."""
    items = list(Scan(list(map(str, targets)), set(), TextOptions(header, UTF8)).items(_EmptyHub(), fold_dates=True))
    datasets = [
        item.body.get("dataset") or item.body["outputs"][0] for item in items if hasattr(item, "body") and item.body
    ]
    problems = [item for item in items if hasattr(item, "cause")]
    return {dataset["name"].rpartition("/")[2]: dataset["facets"] for dataset in datasets}, problems


def columns(facets):
    def flattened(fields, prefix):
        for field in fields:
            yield prefix + field["name"], field.get("type")
            yield from flattened(field.get("fields", ()), f"{prefix}{field['name']}.")

    return dict(flattened(facets.get("schema", {}).get("fields", ()), ""))


def rows(facets):
    return facets.get("dataQualityMetrics", {}).get("rowCount")


def everything_stored(hub):
    bodies = [json.loads(record.body) for record in log_records(hub)]
    return f"{bodies} {hub.rejected()}"


def run(target, sql):
    if target.startswith("postgresql:"):
        execute(target, sql)
    elif target.endswith(".duckdb"):
        with duckdb.connect(target) as connection:
            connection.execute(sql)
    else:
        with closing(sqlite3.connect(target)) as connection:
            connection.executescript(sql)
