"""Runs a case under tracking, and again with each input column changed, to see what really depends on what.

python experiment.py CASE.py      prints the findings as JSON; it runs in whichever pandas is installed
"""

import json
import os
import runpy
import sqlite3
import sys
import tempfile
import warnings
from contextlib import chdir, closing
from pathlib import Path

import numpy as np
import pandas as pd

import headwater
from headwater.tracking.running import events


def inputs():
    random = np.random.default_rng(7)
    count = 24
    loans = {
        "loan": np.arange(100, 100 + count),
        "member": random.permutation(np.arange(count) % 6 + 1),
        "book": random.permutation(np.arange(count) % 5 + 11),
        "taken": pd.date_range("2031-01-27", periods=count, freq="31h").astype(str),
        "days": random.permutation(count) + 2,
        "fee": np.where(np.arange(count) % 7 == 3, np.nan, random.uniform(1, 9, count).round(2)),
        "desk": random.permutation(["north", "south", "east"] * (count // 3)),
    }
    members = {
        "member": np.arange(1, 7),
        "name": ["Ab Cd", "Ef Gh", "Ij Kl", "Mn Op", "Qr St", "Uv Wx"],
        "town": ["ash", "elm", "ash", "oak", "elm", "oak"],
        "age": [31, 17, 64, 45, 23, 70],
        "fee": [1.5, 0.5, 2.25, 3.0, 0.75, 4.5],
    }
    books = {"book": np.arange(11, 16), "tags": ["a|b", "b", "c|a", "d", "a|d"], "price": [9.5, 4.0, 12.25, 7.0, 20.0]}
    return {"loans": pd.DataFrame(loans), "members": pd.DataFrame(members), "books": pd.DataFrame(books)}


def changes(column):
    if column.name == "taken":
        yield (pd.to_datetime(column) + pd.Timedelta(days=45, hours=5)).astype(str)
    elif column.dtype.kind in "if":
        yield column * 2 + 1
    else:  # one value only, since the cases name others as the columns of pivots
        yield column.mask(column == column.max(), "z" + column + "z")
    yield pd.Series(np.roll(column.to_numpy(), 1))
    yield column.where(column.index > len(column) // 2, column.iloc[-1])


def written(folder):
    found = {path.stem: pd.read_csv(path) for path in folder.glob("out_*.csv")}
    found |= {path.stem: pd.read_parquet(path).reset_index() for path in folder.glob("out_*.parquet")}
    for path in folder.glob("*.sqlite"):
        with closing(sqlite3.connect(path)) as connection:
            for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE name LIKE 'out%'").fetchall():
                found[name] = pd.read_sql(f"SELECT * FROM {name}", connection)
    # Order is left aside, since some engines don't keep it.
    return {
        (name, column): sorted(f"{value:.6g}" if isinstance(value, float) else str(value) for value in frame[column])
        for name, frame in found.items()
        for column in frame.columns
        if column != "index"
    }


def run(case, data, tracked=None):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), warnings.catch_warnings(action="ignore"):
        for name, frame in data.items():
            frame.to_csv(f"{name}.csv", index=False)
        if tracked is None:
            runpy.run_path(case)
        else:
            os.environ["HEADWATER_SPOOL"] = os.path.join(scratch, "spool")
            with headwater.track("case", hub="hub.db") as block:
                runpy.run_path(case)
            tracked += [events.datasets(reported(block._recording)), block.gaps]
        return written(Path(scratch))


def reported(recording):
    """What the block sent, which leaves scratch files out."""
    for each in (*recording.inputs.values(), *recording.outputs.values()):
        each.is_reported = False
    return recording.news()


def short(dataset):
    name = dataset["name"].rpartition("/")[2].removesuffix(".csv").removesuffix(".parquet")
    return name.rpartition(".")[2]


def claims(datasets):
    """For each output column: its direct sources, and all that may influence it."""
    found = {}
    for output in datasets["outputs"]:
        facets = output["facets"]
        lineage = facets.get("columnLineage", {"fields": {}, "dataset": []})
        gaps = {each["column"] for each in facets.get("headwater_gaps", {}).get("unresolvedColumns", [])}
        for column in {each["name"] for each in facets.get("schema", {"fields": []})["fields"]} | {*lineage["fields"]}:
            fields = lineage["fields"].get(column, {"inputFields": []})["inputFields"]
            direct = [each for each in fields if each["transformations"][0]["type"] == "DIRECT"]
            found[f"{short(output)}.{column}"] = {
                "direct": sorted(f"{short(each)}.{each['field']}" for each in direct),
                "any": sorted({f"{short(each)}.{each['field']}" for each in fields + lineage["dataset"]}),
                "unresolved": bool(gaps & {column, "*"}),
                "tables": sorted(map(short, facets["lineage"]["inputs"])),
            }
    return found


def findings(case, perturb):
    data, tracked = inputs(), []
    same = run(case, data, tracked)
    clean = run(case, data)
    moved = {f"{name}.{column}": [] for name, column in clean}
    for table, frame in data.items() if perturb else ():
        for column in frame.columns:
            for variant in changes(frame[column]):
                try:
                    after = run(case, data | {table: frame.assign(**{column: variant})})
                except Exception:  # a case may refuse repeated keys
                    continue
                for key in (key for key in clean if after.get(key) != clean[key]):
                    moved[".".join(key)].append(f"{table}.{column}")
    return {"claims": claims(tracked[0]), "gaps": tracked[1], "moved": moved, "same": same == clean}


if __name__ == "__main__":
    print(json.dumps({Path(case).stem: findings(os.path.abspath(case), sys.argv[1] == "1") for case in sys.argv[2:]}))
