"""The shared cases and files of SQL as real code bases keep it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SHARED = Path(os.environ["HEADWATER_SHARED"])
FOLDER = SHARED / "faults" / "sql"
VALUES = {"target": "mart.totals", "zone": "raw", "year": "2024", "db": "shop"}


def test_every_case_is_exactly_right():
    score = [sys.executable, SHARED / "sql" / "score.py", FOLDER / "cases.jsonl", "-v", "--min", "1"]
    done = subprocess.run([*score, "--", Path(sys.executable).with_name("headwater")], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("path", "flags", "source", "target"),
    [
        ("variables/snowflake.sql", {"dialect": "snowflake", "var": VALUES}, "shop.raw.orders", "shop.mart.totals"),
        ("variables/spark.sql", {"dialect": "spark", "var": VALUES}, "raw.orders", "mart.totals"),
        ("variables/databricks.sql", {"dialect": "databricks", "var": VALUES}, "raw.orders", "raw.totals"),
        ("variables/tsql.sql", {"dialect": "tsql", "var": VALUES}, "shop.dbo.orders", "mart.totals"),
        ("by_path", {"target": "{schema}/{table}/query.sql"}, "raw.orders", "mart.totals"),
        ("first_run", {}, "raw.orders", "mart.totals"),
        ("federated", {}, "sales.orders", "mart.totals"),
        ("dataform", {}, "raw.orders", "mart.totals"),
    ],
)
def test_each_file_gives_its_edge(local_hub, path, flags, source, target):
    report = local_hub.ingest(FOLDER / "files" / path, **{"dialect": "bigquery"} | flags)
    assert [each for each in report.problems if "--var" in each.cause or each.kind != "warning"] == []
    (edge,) = local_hub.upstream("totals", column="amount", values_only=True).edges
    assert edge.source.lower().endswith(source)
    assert edge.target.lower().endswith(target)


def test_a_select_without_a_target_is_reported(local_hub):
    (warning,) = local_hub.ingest(FOLDER / "files" / "by_path", dialect="bigquery").problems
    assert "--target" in warning.cause


def test_both_branches_of_a_first_run_count(local_hub):
    local_hub.ingest(FOLDER / "files" / "first_run", dialect="bigquery")
    assert all(local_hub.downstream("orders", column=column).edges for column in ("sold_on", "loaded_on"))
