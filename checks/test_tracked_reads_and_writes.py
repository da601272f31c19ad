"""The shared scripts that use notebooks, databases and other writers than a frame's own."""

import json

import pytest

import headwater
from checks.frame_faults import FAULTS
from checks.frame_faults import copied as copied
from tests.support.postgres import cluster, execute
from tests.support.servers import command
from tests.tracking.lineage import lineage, short

DUE = "branches.levy loans.days"
EXPECTED = {
    "duckdb_partly.py": {"out": {"due": DUE}, "kept": {"title": "loans.title"}},
    "duckdb_files.py": {"out": {"title": "loans.title", "due": DUE}},
    "duckdb_view.py": {"out": {"branch": "loans.branch", "total": "loans.days"}},
    "renamed_file.py": {"out": {"loan": "loans.loan", "days": "loans.days"}},
    "notebook.ipynb": {"out": {"days": "loans.days"}},
    "postgres_names.py": {"dues": {"reader": "readers.reader", "due": "bands.factor readers.owed"}},
    "postgres_cursor.py": {
        "out": {"reader": "readers.reader", "owed": "readers.owed"},
        "copied": {"reader": "readers.reader", "owed": "readers.owed"},
        "loaded": {"loan": "loans.loan", "days": "loans.days"},
    },
}


@pytest.fixture(scope="module")
def url():
    with cluster() as url:
        execute(url, (FAULTS / "postgres.sql").read_text())
        yield url


def summary(*arguments):
    done = command("run", "--json", "--job", "job", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stderr.splitlines()[-1])


@pytest.mark.parametrize("script", EXPECTED)
def test_every_column_is_resolved(script, url):
    found = summary(script, url)
    assert (lineage(), found["gaps"]) == (EXPECTED[script], [])
    if script == "postgres_names.py":
        assert found["outputs"][0].endswith(".mart.dues")
    if script == "duckdb_partly.py":
        with headwater.connect() as hub:
            assert "desks" in {edge.source_column for edge in hub.upstream("kept.csv", column="title").edges}


def test_other_writers():
    outputs = summary("other_writers.py")["outputs"]
    with headwater.connect() as hub:
        assert [[short(edge.source, 1) for edge in hub.upstream(each).edges] for each in outputs] == [["loans"]] * 7
