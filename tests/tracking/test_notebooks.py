"""Notebooks under `headwater run`, and in a real kernel."""

import json
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from jupyter_client.manager import run_kernel

import headwater
from tests.support.servers import command


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / ".ipython"))
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(tmp_path / ".jupyter"))
    Path("in.csv").write_text("a,b,c\n1,2,5\n3,4,6\n")


def save(name, *cells):
    made = [nbformat.v4.new_markdown_cell("# Title"), *map(nbformat.v4.new_code_cell, cells)]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(nbformat.v4.new_notebook(cells=made, metadata={"kernelspec": kernel}), name)


def sources(asset, column):
    with headwater.connect() as hub:
        return {edge.source_column for edge in hub.upstream(asset, column=column).edges if edge.type == "DIRECT"}


def states(job):
    with headwater.connect() as hub:
        return [run.state for run in hub.show(job=f"{Path.cwd().name}/{job}").operational.runs]


def test_a_notebook_runs_with_its_magics_and_its_cells_are_one_script():
    save(
        "study.ipynb",
        "%load_ext headwater\n%matplotlib inline\nimport asyncio, io, pandas as pd\n!echo shell",
        "frame = pd.read_csv('in.csv')\nvalues = frame['c'].tolist()\nawait asyncio.sleep(0)\ndisplay('shown')",
        "%%time\nvalues = frame['a'].tolist()",
        "def doubled(x):\n    return frame[x].tolist()\n6 * 7",
        "out = pd.DataFrame({'x': values, 'y': doubled('b'), 'z': pd.read_csv(io.StringIO('z\\n1\\n2')).z})\n"
        "out.to_csv('out.csv', index=False)",
    )
    before = Path("study.ipynb").read_bytes()
    done = command("run", "study.ipynb")
    assert done.returncode == 0, done.stderr
    assert {"shell", "'shown'", "42"} <= set(done.stdout.splitlines())
    assert done.stderr.startswith("headwater: study.ipynb, cell 6, line 1: ") and done.stderr.endswith("out.csv (z)\n")
    assert (sources("out.csv", "x"), sources("out.csv", "y")) == ({"a"}, {"b"})
    assert (Path("study.ipynb").read_bytes(), states("study.ipynb")) == (before, ["COMPLETE"])


@pytest.mark.parametrize(
    ("cell", "status", "state"), [("1 / 0", 1, "FAIL"), ("def (", 1, "FAIL"), ("raise SystemExit(0)", 0, "COMPLETE")]
)
def test_a_cell_that_fails_or_exits_ends_the_run(cell, status, state):
    save("study.ipynb", cell, "print('later')")
    done = command("run", "study.ipynb")
    assert (done.returncode, done.stdout, states("study.ipynb")) == (status, "", [state])
    assert ("study.ipynb, cell 2 failed" in done.stderr) == bool(status)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[1]", "can't be read as a notebook"),
        (json.dumps({"cells": [], "metadata": {"kernelspec": {"language": "R"}}}), "language is R"),
    ],
)
def test_what_is_no_python_notebook_is_refused(text, message):
    Path("study.ipynb").write_text(text)
    done = command("run", "study.ipynb")
    assert (done.returncode, message in done.stderr) == (2, True)


def test_a_live_kernel_reports_each_cell_in_whatever_order_they_run(monkeypatch):
    load = "%load_ext headwater\nimport pandas as pd\nframe = pd.read_csv('in.csv')"
    first, second = "values = frame['a'].tolist()", "values = frame['b'].tolist()"
    write = "pd.DataFrame({'x': values}).to_csv('out.csv', index=False)"
    save("live.ipynb", load, first, second, write)
    monkeypatch.setenv("JPY_SESSION_NAME", str(Path("live.ipynb").absolute()))
    with run_kernel() as kernel:

        def execute(*cells):
            return [kernel.execute_interactive(cell, timeout=120)["content"]["status"] for cell in cells]

        assert execute(load, first, second, write) == ["ok"] * 4
        assert sources("out.csv", "x") == {"b"}
        assert execute(first, "values = frame['nope'].tolist()", write) == ["ok", "error", "ok"]
        assert sources("out.csv", "x") == {"a"}
        assert states("live.ipynb")[:3] == ["COMPLETE", "FAIL", "COMPLETE"]
        appending = "frame[['{}']].set_axis(['y'], axis=1).to_csv('more.csv', index=False, mode='a')"
        assert execute(appending.format("b"), appending.format("c"), "pd.read_csv('out.csv')") == ["ok"] * 3
        assert (sources("out.csv", "x"), sources("more.csv", "y")) == ({"a"}, {"b", "c"})
        assert execute("%unload_ext headwater", second, write) == ["ok"] * 3
        assert sources("out.csv", "x") == {"a"}


def test_under_papermill_the_job_is_the_input_notebook_and_a_gap_names_its_cell():
    write = "frame.assign(z=pd.read_csv(io.StringIO('z\\n1\\n2')).z).to_csv('out.csv', index=False)"
    save("study.ipynb", "%load_ext headwater", "import io, pandas as pd\nframe = pd.read_csv('in.csv')", write)
    papermill = [sys.executable, "-m", "papermill", "study.ipynb", "ran.ipynb", "-p", "day", "1"]
    subprocess.run(papermill, check=True, capture_output=True)
    assert (sources("out.csv", "a"), set(states("study.ipynb"))) == ({"a"}, {"COMPLETE"})
    assert "study.ipynb, cell 4, line 1" in Path("ran.ipynb").read_text()
