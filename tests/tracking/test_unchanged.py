"""A script does the same under `headwater run` as under `python`: its output, errors, warnings and exit status."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import headwater

QUIRKS = """
import cProfile, copy, gc, io, logging, pickle, sqlite3, sys, threading, traceback, warnings, weakref
import duckdb, numpy as np, pandas as pd, polars as pl, pyarrow as pa

logging.basicConfig(level=logging.DEBUG)
warnings.simplefilter("always")
print(sorted(globals()), __name__, __file__, __spec__, __package__, sys.argv, sys.path[0])
d = pd.read_csv("in.csv")

def chained():
    d["a"][0] = 5
    d["b"].fillna(0, inplace=True)
    d[d.a > 1]["b"] = 1
    d["a"].loc[0] = 7
    d["a"].iloc[1] = 8
    d["a"].update(d["a"] * 2)
    d["a"].replace(2, 3, inplace=True)
    d["a"].where(d.a > 1, 0, inplace=True)
    d[["a"]].clip(0, 1, inplace=True)
    part = d[d.a > 1]
    part["c"] = 1
    part.loc[:, "e"] = 2
    own = d.copy()
    mean = own.a.mean() * 2
    own["n"] = own.a * mean
    own = own[own.a > 0]
    own["c"] = 1
    own.fillna(0, inplace=True)
    limit = 1
    print(d, d.query("a > @limit"), duckdb.sql("select sum(a) from own").fetchall())
    print(duckdb.connect().execute("select count(*) from part").fetchall())
chained()

pd.to_datetime(pd.Series(["13/01/2030", "14/01/2030"]))
np.log(d["a"] - 100)
d[d.a > 1][d.a > 0]
d.groupby("k").apply(lambda g: warnings.warn("inner") or g.a.sum())
print(d.groupby("k")["a"].agg([lambda s: s.max(), lambda s: s.min(), np.sum, max]))
pl.DataFrame({"a": [1]}).lazy().columns
pl.DataFrame({"a": [1]}).select(pl.col("a").map_elements(lambda v: v + 1, return_dtype=pl.Int64))

connection = sqlite3.connect("notes.db")
def refuse(value):
    raise ValueError("no")
for attempt in (
    lambda: d["nope"], lambda: d.loc[99], lambda: d.apply(refuse, axis=1), lambda: d.groupby("k").apply(refuse),
    lambda: pd.concat(refuse(n) for n in [1]), lambda: d.assign(x=refuse), lambda: d.drop(columns="z", inplace=True),
    lambda: pd.read_csv("none.csv"), lambda: np.where(d.a, 1), lambda: pl.scan_csv("none.csv").collect(),
    lambda: connection.execute("select nope"), lambda: duckdb.sql("select * from nope"),
    lambda: pa.table({"a": [1]}).select(["z"]), lambda: d.merge(), lambda: d.a + "x",
):
    try:
        attempt()
    except Exception:
        traceback.print_exc()

print(pickle.dumps(d), vars(d).keys(), d.attrs, copy.deepcopy(d).equals(d), type(d), type(d.iterrows()))
for function in (pd.read_csv, pd.DataFrame.fillna, pd.Series.sum, np.where, pl.read_csv):
    print(pickle.loads(pickle.dumps(function)) is function, function.__name__, len(function.__doc__ or ""))
alive = weakref.ref(temporary := d.assign(z=d.a * 2).groupby("k").sum())
del temporary
print(alive() is None, threading.active_count(), type(pd.__loader__).__name__)

connection.set_trace_callback(print)
connection.execute("drop table if exists t")
connection.execute("create table t as select 1 as a")
print(type(connection), connection.execute("select * from t").fetchall(), connection.in_transaction)
connection.close()

events = []
sys.setprofile(lambda frame, event, _: events.append(event))
d["a"].abs()
sys.setprofile(None)
print(events.count("call") == events.count("return"))
d.to_csv("out.csv")
d["nope"]
"""
WORKERS = """
import multiprocessing, sys
from concurrent.futures import ThreadPoolExecutor
import pandas as pd

def double(name):
    frame = pd.read_csv("in.csv")
    frame.assign(twice=frame["a"] * 2)[["twice"]].to_csv(f"{name}.csv", index=False)
    return frame

if __name__ == "__main__":
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            (frame,) = pool.map(double, [method])
    frame.to_csv("returned.csv")
    with ThreadPoolExecutor(4) as threads:
        print(len(list(threads.map(double, ["t1", "t2", "t3", "t4"]))))
"""


@pytest.fixture(autouse=True)
def data():
    Path("in.csv").write_text("a,b,k\n1,,x\n2,3.5,y\n3,4.5,x\n")


def both(python, *arguments, stdin=""):
    results = []
    for prefix in ([], ["-m", "headwater", "run", "--quiet"]):
        done = subprocess.run([python, *prefix, *arguments], capture_output=True, text=True, input=stdin, check=False)
        results.append((done.returncode, done.stdout.splitlines(), re.sub("0x[0-9a-f]+", "", done.stderr).splitlines()))
    return results


def last_state():
    with headwater.connect() as hub:
        hub.export("export")
    return Path("export/runs.csv").read_text().splitlines()[-1]


def test_warnings_tracebacks_and_results_are_the_same(python):
    Path("job.py").write_text(QUIRKS)
    plain, tracked = both(python, "job.py", "--quiet", "-m", "x y")
    assert sum("job.py" in line and "Warning" in line for line in plain[2]) > 5
    assert plain[2][-1] == "KeyError: 'nope'"
    assert tracked[2] == plain[2]
    assert tracked[1] == plain[1]
    assert tracked[0] == plain[0] == 1


@pytest.mark.parametrize(
    ("script", "status", "state"),
    [
        ("import sys; print(sys.stdin.read()); sys.exit()", 0, "COMPLETE"),
        ("raise SystemExit(3)", 3, "FAIL"),
        ("import sys; sys.exit('gave up')", 1, "FAIL"),
        ("def broken(:", 1, "FAIL"),
        ("import os, signal, time; os.kill(os.getpid(), signal.SIGINT); time.sleep(9)", -signal.SIGINT, "ABORT"),
        ("import os, signal; os.kill(os.getpid(), signal.SIGTERM)", -signal.SIGTERM, None),
        ("import atexit, os; atexit.register(print, 'last'); os.chdir('/'); print('é')", 0, "COMPLETE"),
    ],
)
def test_every_way_of_ending(script, status, state):
    Path("job.py").write_text(script)
    plain, tracked = both(sys.executable, "job.py", stdin="typed")
    assert tracked == plain
    assert plain[0] == status
    assert state in last_state() if state else len(list(Path("spool").glob("*/*.json"))) == 1


def test_a_module_runs_as_with_python_m():
    Path("tool").mkdir()
    Path("tool/__init__.py").write_text("print('package')")
    Path("tool/__main__.py").write_text("import sys; print(sys.argv, sys.path[0], __spec__.name); 1 / 0")
    plain, tracked = both(sys.executable, "-m", "tool", "--flag")
    assert tracked == plain
    assert plain[2][-1].startswith("ZeroDivisionError")


def test_threads_and_worker_processes_are_followed():
    Path("job.py").write_text(WORKERS)
    plain, tracked = both(sys.executable, "job.py")
    assert tracked == plain == (0, ["4"], [])
    with headwater.connect() as hub:
        for name in ("fork", "spawn", "t1", "t4"):
            (edge,) = hub.upstream(f"{name}.csv", column="twice").edges
            assert (edge.source_column, edge.evidence) == ("a", "observed")
        assert [edge.evidence for edge in hub.upstream("returned.csv").edges] == ["assumed"]
