"""The tracking on other people's scripts, and its events against the spec's schemas."""

import json
import os
import queue
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from referencing import Registry, Resource

import headwater

SHARED = Path(os.environ.get("HEADWATER_SHARED", "../shared")).absolute()
PYTHONS = [sys.executable, str(Path(__file__).parents[1] / ".venv-pandas2/bin/python")]


@pytest.fixture(autouse=True)
def own_spool(tmp_path, monkeypatch):
    monkeypatch.setenv("HEADWATER_SPOOL", str(tmp_path / "spool"))


@pytest.mark.parametrize("python", PYTHONS, ids=["pandas3", "pandas2"])
def test_every_edge_is_found_and_none_invented(python):
    done = subprocess.run([python, SHARED / "frames/score.py"], capture_output=True, text=True, check=False)
    assert done.stdout == "0 wrong table edges; direct edges: recall 100%, precision 100%\n"


def test_events_are_valid(tmp_path):
    (tmp_path / "file").touch()
    no_hub = tmp_path / "file" / "hub.db"  # so that the events stay in the spool
    for case in sorted(SHARED.glob("frames/*/pipeline.py")):
        folder = shutil.copytree(case.parent, tmp_path / case.parent.name)
        folder.chmod(0o755)
        with (folder / "failing.py").open("w") as script:
            script.write(case.read_text() + "\nraise ValueError('late')")
        command = [sys.executable, "-m", "headwater", "--hub", no_hub, "run", "failing.py"]
        subprocess.run(command, cwd=folder, capture_output=True, check=False)
    with headwater.track("outer", hub=no_hub), headwater.step("inner", inputs="a", outputs="b", streaming=True) as step:
        import pandas as pd

        step.read(1)
        step.wrote(1)
        with headwater.step("innermost"):
            waiting = queue.SimpleQueue()  # which is not followed, so the event has a gap
            waiting.put(list(pd.read_csv(next(folder.glob("*.csv"))).count()))
            values = waiting.get()
            pd.DataFrame({"x": values}).to_csv(tmp_path / "x.csv")

    schemas = [json.loads(path.read_text()) for path in SHARED.glob("openlineage/spec/**/*.json")]
    registry = Registry().with_resources((each["$id"], Resource.from_contents(each)) for each in schemas)
    by_facet = {name: each for each in schemas for name in each.get("properties", ())}
    (spec,) = (each for each in schemas if each["$id"].endswith("/OpenLineage.json"))

    def check(value, schema):
        jsonschema.validate(value, schema, registry=registry, format_checker=jsonschema.FormatChecker())

    events, seen = [json.loads(path.read_text()) for path in tmp_path.glob("spool/*/*.json")], set()
    for event in events:
        check(event, spec)
        for holder in (event["run"], event["job"], *event.get("inputs", ()), *event.get("outputs", ())):
            for name, facet in (
                pair for key in ("facets", "inputFacets", "outputFacets") for pair in holder.get(key, {}).items()
            ):
                seen.add(name)
                if not name.startswith("headwater_"):
                    check({name: facet}, by_facet[name])
    assert {"columnLineage", "lineage", "parent", "errorMessage", "inputStatistics", "headwater_gaps"} <= seen
