"""Every file that is written is an output, made from what reaches it and from nothing else."""

import json
from pathlib import Path

import pytest

from tests.support.servers import command

SCRIPT = """
import csv, gzip, io, json, logging, os, pickle, shutil, subprocess, tempfile, zipfile
from pathlib import Path
import fsspec, joblib, matplotlib.pyplot as plt, numpy as np, openpyxl, pandas as pd

logging.basicConfig(filename="job.txt")
logging.error("logged")
a, b = pd.read_csv("a.csv"), pd.read_csv("b.csv")
with open("a_rows.csv", "w", newline="") as file:
    writer = csv.writer(file)
    writer.writerows(a.values.tolist())
with open("b_rows.csv", "w", newline="") as file:
    writer = csv.DictWriter(file, ["y"])
    writer.writeheader()
    for _, row in b.iterrows():
        writer.writerow({"y": row["y"]})
with open("a.csv") as file:
    lines = [line.upper() for line in file]
with open("b.csv") as file, open("b_plain.txt", "w") as out:
    for row in csv.DictReader(file):
        print(row["y"], file=out)
open("a_lines.txt", "w").writelines(lines)

def save(thing, path):
    with open(path, "wb") as file:
        pickle.dump(thing, file)
save(a, "a_one.pickle")
save({"both": [a, b]}, "ab_two.pickle")
for name in "ab":
    frame = pd.read_csv(f"{name}.csv")
    totals = frame.sum().to_dict()
    with open(f"{name}_totals.json", "w") as file:
        json.dump(totals, file)
    values = []
    for _, row in frame.iterrows():
        values.append(row.iloc[1])
    Path(f"{name}_values.txt").write_text(str(values))
def report(frame):
    return " ".join(f"{each}" for each in frame.iloc[:, 1])
Path("a_report.md").write_text(report(a))
Path("b_report.md").write_text(report(b))
a.to_numpy().tofile("a_raw.bin")
with open("a_one.pickle", "rb") as file:
    pickle.load(file).to_csv("a_one_back.csv", index=False)
Path("a_text.csv").write_text(a.to_csv())
Path("b_text.txt").write_text(f"{b}")
Path("_done.txt").write_text("done")
np.savetxt("a_matrix.txt", a.to_numpy())
np.save("b_array", b.to_numpy())
joblib.dump(b, "b_frame.joblib")
with gzip.open("a_packed.json.gz", "wt") as file:
    json.dump(a.to_dict(), file)
buffer = io.StringIO()
into = csv.writer(buffer)
into.writerows(b.values)
with zipfile.ZipFile("b_archive.zip", "w") as archive:
    archive.writestr("b.csv", buffer.getvalue())
book = openpyxl.Workbook()
sheet = book.active
for row in a.itertuples():
    sheet.append(row)
book.save("a_book.xlsx")
b.style.to_excel("b_styled.xlsx", index=False)
with pd.ExcelWriter("a_sheet.xlsx") as excel:
    a.to_excel(excel, index=False)

a.plot(y="x").figure.savefig("a_chart.png", dpi=10)
plt.figure()
plt.bar(b["k"], b["y"])
plt.savefig("b_bars", dpi=10)
plt.clf()
plt.plot(a["x"])
plt.savefig("a_line.svg")

for name, frame in (("a", a), ("b", b)):
    frame.to_csv("out.part", index=False)
    os.replace("out.part", f"{name}_renamed.csv")
shutil.copy("a_renamed.csv", "a_copy.csv")
shutil.copy("b.csv", "b_backup.csv")
with tempfile.NamedTemporaryFile("w", dir=".", delete=False) as file:
    json.dump(b.to_dict(), file)
Path(file.name).rename("b_atomic.json")
number, path = tempfile.mkstemp()
with os.fdopen(number, "w") as file:
    a.to_csv(file, index=False)
os.mkdir("final")
shutil.move(path, "final/a_moved.csv")
with tempfile.TemporaryDirectory() as folder:
    a.to_csv(f"{folder}/step.csv", index=False)
    pd.read_csv(f"{folder}/step.csv").to_csv("a_through.csv", index=False)
b.to_csv("step.csv", index=False)
pd.read_csv("step.csv").to_csv("b_through.csv", index=False)
os.remove("step.csv")
os.mkdir(".cache")
save(a, ".cache/a.pickle")
Path("run.log").write_text(f"{a}")
with open("_unseen.txt", "w") as file:
    subprocess.run(["echo", "text"], stdout=file)

with fsspec.open("memory://bucket/a_remote.json", "w") as file:
    json.dump(a.to_dict(), file)
system = fsspec.filesystem("memory")
with system.open("/bucket/staged.csv", "wb") as file:
    b.to_csv(file, index=False)
system.mv("/bucket/staged.csv", "/bucket/b_remote.csv")
system.pipe("/bucket/a_piped.csv", a.to_csv().encode())
system.put("b_renamed.csv", "/bucket/b_put.csv")
"""
OUTPUTS = """a_values.txt b_values.txt a_report.md b_report.md a_raw.bin a_one_back.csv
a_rows.csv b_rows.csv b_plain.txt a_lines.txt a_one.pickle ab_two.pickle a_totals.json b_totals.json
a_text.csv b_text.txt _done.txt a_matrix.txt b_array.npy b_frame.joblib a_packed.json.gz b_archive.zip a_book.xlsx
b_styled.xlsx a_sheet.xlsx a_chart.png b_bars.png a_line.svg a_renamed.csv b_renamed.csv a_copy.csv b_backup.csv
b_atomic.json a_moved.csv a_through.csv b_through.csv _unseen.txt a_remote.json b_remote.csv a_piped.csv b_put.csv"""
WITH_COLUMNS = """a_text.csv a_one_back.csv
b_styled.xlsx a_sheet.xlsx a_renamed.csv b_renamed.csv a_copy.csv a_moved.csv a_through.csv
b_through.csv b_remote.csv b_put.csv"""


@pytest.fixture(autouse=True)
def data(monkeypatch):
    Path("a.csv").write_text("k,x\n1,2\n3,4\n")
    Path("b.csv").write_text("k,y\n1,5\n3,6\n")
    monkeypatch.setenv("HEADWATER_HUB", "a.csv/no-hub.db")  # so that the events stay in the spool


def tracked(script):
    """The summary, and each output's facets by its file's name."""
    Path("job.py").write_text(script)
    done = command("run", "job.py")
    assert done.returncode == 0 and "Tracking failed" not in done.stderr, done.stderr
    end = json.loads(max(Path("spool").glob("*/*.json")).read_text())
    return done.stderr, {Path(each["name"]).name: each["facets"] for each in end["outputs"]}


def test_each_file_is_made_from_the_inputs_that_its_name_starts_with():
    summary, outputs = tracked(SCRIPT)
    sources = {name: "".join(Path(e["name"]).stem for e in each["lineage"]["inputs"]) for name, each in outputs.items()}
    assert sources == {name: name.partition("_")[0] for name in OUTPUTS.split()} | {"a_one_back.csv": "a_one"}
    complete = {name: each for name in outputs if (each := outputs[name].get("columnLineage", {})).get("complete")}
    assert {name for name, each in complete.items() if len(each["fields"]) == 2} == set(WITH_COLUMNS.split())
    assert "was not seen. Unresolved: _unseen.txt" in summary and "_done.txt" not in summary


@pytest.mark.parametrize(("name", "text"), [("pyspark", ""), ("odd_driver", "apilevel, connect = '2.0', print")])
def test_a_library_that_is_not_followed_leaves_no_output_complete(name, text):
    Path(f"{name}.py").write_text(text)
    summary, outputs = tracked(f"import {name}\nopen('out.txt', 'w').write('text')")
    assert f"{name}: What this library reads and writes is not followed. Unresolved: out.txt" in summary
    assert outputs["out.txt"]["columnLineage"]["complete"] is False


def test_what_is_written_out_of_sight_is_in_the_summary():
    summary, _ = tracked(
        "import logging, os, sqlite3, subprocess, pyarrow\n"
        "subprocess.run(['true'])\n"
        "os.mkdir('out'); pyarrow.OSFile(f'out/{1}.bin', 'w').write(b'x')\n"
        "logging.basicConfig(filename='job.txt'); logging.error('x'); open('seen.bin', 'w').write('x')\n"
        "sqlite3.connect('shop.db').execute('CREATE TABLE t (x)'); open('a.csv').read()"
    )
    assert [line.split(": ")[1] for line in summary.splitlines()[:-1]] == ["job.py:2", "out/1.bin"]


def test_a_long_form_that_is_kept_and_read_back_is_in_the_summary():
    summary, _ = tracked("import pandas as pd\npd.read_csv('a.csv').melt().to_csv('long.csv')\npd.read_csv('long.csv')")
    assert "long.csv: The column value holds several melted columns." in summary


def test_a_first_row_of_data_is_not_taken_for_a_header():
    Path("a.csv").write_text("k,x\nAda,Byron\n")
    script = "import csv, pandas as pd\na, out = pd.read_csv('a.csv'), csv.writer(open('out.csv', 'w', 1))\n"
    _, outputs = tracked(script + "out.writerow(a.iloc[0])\nout.writerows(a.values)")
    assert "Ada" not in json.dumps(outputs) and outputs["out.csv"]["columnLineage"]["complete"] is False


def test_the_columns_inside_a_json_document():
    Path("a.json").write_text('{"page": 1, "items": [{"sku": "a"}], "rows": [[1]]}')
    Path("b.json").write_text("[[1, 2]]")
    _, outputs = tracked(
        "import json, pandas as pd\ndocument = json.load(open('a.json'))\n"
        "frame = pd.DataFrame(document['items']).assign(page=document.get('page'))\n"
        "frame.join(pd.DataFrame(document['rows'], columns=['n'])).to_csv('out.csv', index=False)\n"
        "pd.DataFrame(json.load(open('b.json')), columns=['x', 'y']).to_csv('unnamed.csv', index=False)"
    )
    fields = outputs["out.csv"]["columnLineage"]["fields"]
    found = {name: [source["field"] for source in each["inputFields"]] for name, each in fields.items()}
    assert found == {"sku": ["items.sku"], "page": ["page"], "n": ["rows"]}
    assert outputs["unnamed.csv"]["columnLineage"]["fields"] == {}
