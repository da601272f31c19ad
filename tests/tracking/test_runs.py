"""What `headwater run` and `headwater.track` record."""

import json
import sqlite3
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy
from pandas import read_csv

import headwater
from headwater.tracking import flows
from headwater.tracking.adapters.pandas import views


@pytest.fixture(autouse=True)
def data():
    Path("in.csv").write_text("a,b,secret\n1,2,swordfish\n3,4,swordfish\n")


def run(*arguments):
    command = [sys.executable, "-m", "headwater", "run", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def edges(asset, **options):
    with headwater.connect() as hub:
        return hub.upstream(asset, **options).edges


def spooled():
    return [json.loads(path.read_text()) for path in sorted(Path("spool").glob("*/*.json"))]


def test_a_block_gives_direct_and_indirect_edges_and_leaves_pandas_as_it_was():
    before = dict(vars(pd.DataFrame)), pd.read_csv, read_csv, sqlite3.Connection.execute, list(sys.meta_path)
    with headwater.track("tidy") as block:
        frame = read_csv("in.csv")
        frame[frame["b"] > 2].assign(c=frame["a"] * 2)[["c"]].to_parquet("mid.parquet", index=False)
        pd.read_parquet("mid.parquet").to_csv("out.csv", index=False)
    assert (dict(vars(pd.DataFrame)), pd.read_csv, read_csv, sqlite3.Connection.execute, sys.meta_path) == before
    found = {
        (edge.source_column, edge.target_column, edge.type, edge.evidence) for edge in edges("out.csv", column="c")
    }
    assert found == {
        ("c", "c", "DIRECT", "observed"),
        ("a", "c", "DIRECT", "observed"),
        ("b", None, "INDIRECT", "observed"),
    }
    assert block.gaps == []


def test_schemas_counts_and_the_codes_hash_are_recorded_and_no_values(monkeypatch, tmp_path):
    monkeypatch.setenv("HEADWATER_HUB", str(tmp_path / "in.csv" / "no-hub.db"))
    Path("job.py").write_text(
        "import pandas\npandas.read_csv('in.csv').query('secret == \"swordfish\"').head(1).to_csv('o.csv')"
    )
    assert run("job.py").returncode == 0
    _, end = spooled()
    assert "swordfish" not in json.dumps(end)
    assert end["inputs"][0]["inputFacets"]["inputStatistics"]["rowCount"] == 2
    assert end["outputs"][0]["outputFacets"]["outputStatistics"]["rowCount"] == 1
    assert end["outputs"][0]["facets"]["schema"]["fields"][0] == {"name": "a", "type": "int64"}
    assert end["job"]["facets"]["sourceCodeLocation"]["version"].startswith("sha256:")


def test_an_opaque_step_is_assumed_and_its_line_is_named():
    Path("job.py").write_text(
        "import operator, pandas as pd\nvalues = list(map(operator.itemgetter(0), pd.read_csv('in.csv').values))\n"
        "pd.DataFrame({'x': values}).to_csv('o.csv', index=False)"
    )
    done = run("job.py")
    assert done.stderr == "headwater: job.py:3: Its values pass through plain Python. Unresolved: o.csv (x)\n"
    assert [edge.evidence for edge in edges("o.csv")] == ["assumed"]
    assert edges("o.csv", column="x") == []
    summary = json.loads(run("--json", "--job", "nightly", "job.py").stderr)
    assert (summary["job"], len(summary["inputs"]), len(summary["gaps"]), summary["sent"]) == ("nightly", 1, 1, True)


def test_a_frame_from_before_the_block_is_unresolved():
    frame = pd.read_csv("in.csv")
    with headwater.track("late") as block:
        frame[["a"]].to_csv("o.csv", index=False)
    assert "Unresolved: o.csv (a)" in block.gaps[0]


def test_an_error_is_recorded_and_raised(tmp_path):
    with pytest.raises(KeyError), headwater.track("broken", hub=tmp_path / "in.csv" / "no-hub.db"):
        pd.read_csv("in.csv")["nope"]
    end = spooled()[-1]
    assert (end["eventType"], end["run"]["facets"]["errorMessage"]["message"]) == ("FAIL", "KeyError: 'nope'")


def test_a_fault_in_a_rule_costs_only_lineage(monkeypatch):
    with headwater.track("faulty") as block:
        frame = pd.read_csv("in.csv")
        with monkeypatch.context() as broken:
            broken.setattr(views, "index_like", lambda *_: 1 / 0)
            top = frame.head(1)
        top.to_csv("o.csv", index=False)
    assert pd.read_csv("o.csv").equals(frame.head(1))
    assert "Tracking failed at head (ZeroDivisionError)" in block.gaps[-1]
    assert [edge.evidence for edge in edges("o.csv")] == ["assumed"]


def test_a_loop_leaves_nothing_behind():
    from headwater.tracking import tags

    with headwater.track("loop"):
        frame = pd.read_csv("in.csv")
        for number in range(500):
            frame["a"] = frame["a"] + frame[frame["b"] > 0]["b"] * number
        assert len(tags.table) < 10
        assert flows.direct_sources(tags.get(frame).flows[0]) == 2


def test_assets_are_those_that_scan_names():
    with headwater.track("load"), sqlite3.connect("shop.db") as connection:
        pd.read_csv("in.csv").to_sql("Things", connection, index=False)
    connection.close()
    with headwater.connect() as hub:
        before = {node.fqn for node in hub.upstream("things").nodes}
        hub.scan("in.csv")
        hub.scan("sqlite:///shop.db")
        assert {node.fqn for node in hub.upstream("things").nodes} == before
        assert hub.show("in.csv").technical.rows == 2
    assert any(name.replace("`", "").endswith("shop.db.things") for name in before)


def test_statements_on_postgresql(postgres):
    engine = sqlalchemy.create_engine(postgres.replace("postgresql://", "postgresql+psycopg://"))
    with headwater.track("warehouse") as block:
        pd.read_csv("in.csv").to_sql("tracked_raw", engine, index=False, if_exists="replace")
        with engine.begin() as connection:
            query = "CREATE TABLE tracked_sum AS SELECT a + b AS total FROM tracked_raw WHERE b > :least"
            connection.execute(sqlalchemy.text(query.replace(":least", "0")))
            pd.read_sql("SELECT * FROM tracked_sum WHERE total > %(n)s", connection, params={"n": 1}).to_csv("o.csv")
            connection.execute(sqlalchemy.text("DROP TABLE tracked_sum, tracked_raw"))
    engine.dispose()
    found = edges("o.csv", column="total")
    assert block.gaps == []
    assert {edge.source_column for edge in found if edge.source.endswith("in.csv`")} == {"a", "b"}
    assert any(edge.source.startswith("postgresql:") and edge.source.endswith(".public.tracked_sum") for edge in found)


def test_wrong_use():
    done = run("none.py")
    assert (done.returncode, "There is no such script" in done.stderr) == (2, True)
    with pytest.raises(headwater.UsageError, match="not an http"):
        headwater.track("job", endpoint="localhost:5000")


def test_importing_headwater_loads_no_tracking():
    code = "import headwater, sys; print([m for m in sys.modules if 'pandas' in m or 'tracking.' in m])"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == "['headwater.tracking.api']\n"


def test_a_file_that_plain_python_reads_is_a_source_only_where_its_values_go():
    for name in ("one", "two", "three"):
        Path(f"{name}.json").write_text('{"a": {"b": 1}}')
    Path("query.sql").write_text("SELECT a FROM 'in.csv'")
    Path("job.py").write_text("""
import csv, duckdb, json, pathlib, pandas as pd
def load(name):
    with open(f"{name}.json") as file:
        return json.load(file)
one, two = load("one"), load("two")
pd.json_normalize(one).to_csv("1.csv")
pd.json_normalize(two).to_csv("2.csv")
LINES = pathlib.Path("three.json")
pd.DataFrame([json.loads(line) for line in open(LINES)]).to_csv("3.csv")
pd.DataFrame(list(csv.reader(open("in" + ".csv")))).to_csv("4.csv")
duckdb.sql(pathlib.Path("query.sql").read_text()).write_csv("5.csv")
""")
    assert "5.csv" not in run("job.py").stderr
    found = [[(edge.source.rpartition("/")[2].strip("`"), edge.evidence) for edge in edges(f"{n}.csv")] for n in "1234"]
    assert found == [*([(f"{name}.json", "observed")] for name in ("one", "two", "three")), [("in.csv", "assumed")]]
