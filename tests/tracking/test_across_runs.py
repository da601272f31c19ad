"""What one script saves and another reads: models, and the sheets of a workbook."""

from pathlib import Path

import pytest

import headwater
from tests.support.servers import command

TRAIN = """
import pickle, joblib, pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
past = pd.read_csv("past.csv")
steps = make_pipeline(make_column_transformer((StandardScaler(), ["x"])), Ridge())
search = GridSearchCV(steps, {"ridge__alpha": [1, 2]}, cv=2, scoring="r2").fit(past[["x", "unused"]], past["y"])
joblib.dump(search, "whole.joblib", compress=3)
with open("bundle.sav", "wb") as file:
    pickle.dump({"model": Ridge().fit(past[["unused"]], past["y"]), "version": 2}, file)
"""
PREDICT = """
import pickle, joblib, pandas as pd
new = pd.read_csv("new.csv")
other = pickle.load(open("bundle.sav", "rb"))["model"].predict(new[["unused"]])
pd.DataFrame({"guess": joblib.load("whole.joblib").predict(new), "other": other}).to_csv("out.csv", index=False)
"""
SHEETS = """
import functools, json, pandas as pd
from tqdm import tqdm
tqdm.pandas(disable=True)
past = pd.read_csv("past.csv")
with open("new.jsonl") as file:
    new = pd.DataFrame([json.loads(line) for line in file if line.strip()])
new["x"] = new.progress_apply(functools.partial(lambda n, row: row["a"] * n, 2), axis=1)
with pd.ExcelWriter("book.xlsx") as book:
    past[past["y"] > 1][["x"]].to_excel(book, sheet_name="past", index=False)
    new[["x"]].to_excel(book, sheet_name="new", index=False)
"""


@pytest.fixture(autouse=True)
def data():
    Path("past.csv").write_text("x,unused,y\n1,5,1\n2,3,3\n3,9,4\n4,1,8\n")
    Path("new.csv").write_text("x,unused\n7,2\n")
    Path("new.jsonl").write_text('{"a": 1, "b": 2}\n\n')


def run(name, script):
    Path(name).write_text(script)
    done = command("run", name)
    assert (done.returncode, done.stderr) == (0, "")


def sources(hub, asset, column):
    edges = hub.upstream(asset, column=column).edges
    return {f"{Path(edge.source.strip('`')).name}:{edge.source_column}" for edge in edges}


def test_a_saved_model_links_its_columns_to_another_scripts_predictions():
    run("train.py", TRAIN)
    run("predict.py", PREDICT)
    with headwater.connect() as hub:
        assert sources(hub, "out.csv", "guess") == {"new.csv:x", "whole.joblib:model", "past.csv:x", "past.csv:y"}
        assert sources(hub, "bundle.sav", "model") == {"past.csv:unused", "past.csv:y"}
        assert "bundle.sav:model" in sources(hub, "out.csv", "other")
    broken = command("impact", "past.csv", "--column", "x").stdout
    assert "whole.joblib" in broken and "bundle.sav" not in broken
    assert "guess" in broken and "other" not in broken
    assert '"kind":"model"' in command("show", "whole.joblib", "--json").stdout.replace(" ", "")


def test_sheets_that_share_a_name_stay_apart():
    run("write.py", SHEETS)
    run("read.py", "import pandas as pd\npd.read_excel('book.xlsx', sheet_name=1).to_csv('out.csv', index=False)")
    with headwater.connect() as hub:
        assert sources(hub, "out.csv", "x") == {"book.xlsx:new.x", "new.jsonl:a"}
        assert sources(hub, "book.xlsx", "x") == {"past.csv:x", "past.csv:y"}


def test_a_sheet_that_a_later_script_adds_stays_apart_in_polars_too():
    start = "import pandas as pd, polars as pl\n"
    run("write.py", start + "pd.read_csv('past.csv')[['x']].to_excel('book.xlsx', index=False)")
    adding = "with pd.ExcelWriter('book.xlsx', mode='a') as book:\n"
    run("add.py", start + adding + "  pd.read_csv('new.csv')[['x']].to_excel(book, sheet_name='new', index=False)")
    run("read.py", start + "pl.read_excel('book.xlsx', sheet_name='new', engine='openpyxl').write_csv('out.csv')")
    with headwater.connect() as hub:
        assert sources(hub, "out.csv", "x") == {"book.xlsx:new.x", "new.csv:x"}
        assert sources(hub, "book.xlsx", "x") == {"past.csv:x"}


def test_a_library_that_a_function_imports_is_known_by_its_package():
    script = """
def main():
    import pandas as pd
    counts = [each + 1 for each in pd.read_csv("past.csv")[["x"]].sum()]
    pd.DataFrame({"n": counts}).to_csv("out.csv", index=False)
main()
"""
    run("local.py", script)
    with headwater.connect() as hub:
        assert sources(hub, "out.csv", "n") == {"past.csv:x"}
