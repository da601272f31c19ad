"""An ingest long enough for a second process to help."""

import os

import pytest

import headwater
from headwater.hub import preparing
from tests.support.events import column_lineage, dataset, exported, lines, reference, run, schema, symlinks


@pytest.fixture
def long_file(tmp_path, monkeypatch):
    monkeypatch.setattr(preparing, "_ITEMS_BEFORE_HELP", 5)
    monkeypatch.setattr(preparing, "_BATCH_BYTES", 20_000)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    facets = {"schema": schema("id"), "columnLineage": column_lineage(id="a.id"), "symlinks": symlinks("s3://b/x")}
    runs = [
        run(f"j{n % 7}", n, ["a", f"gs://b/dt={n}"], [dataset("x", **facets)], parent=reference("p", "1"))
        for n in range(99)
    ]
    (tmp_path / "long.jsonl").write_text(lines(*runs) + "broken\n" + lines(runs[0]))
    return tmp_path / "long.jsonl"


def test_it_gives_what_one_process_gives(long_file, tmp_path, monkeypatch):
    results = []
    for cores in ({0, 1}, {0}):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, cores=cores: cores)
        with headwater.connect(tmp_path / f"{len(cores)}.db") as hub:
            results.append((hub.ingest(long_file), exported(hub)))
    report = results[0][0]
    assert results[0] == results[1]
    assert (report.accepted, report.duplicates, report.problems[0].where) == (198, 2, f"{long_file}:199")


def test_if_the_second_process_is_killed_the_ingest_says_so_and_can_be_repeated(local_hub, long_file, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(headwater.HeadwaterError, match="same command again"):
        patch.setattr(preparing.Worker, "submit", lambda worker, _: worker.kill())
        local_hub.ingest(long_file)
    assert local_hub.ingest(long_file).accepted == 198 - 5
