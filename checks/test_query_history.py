"""The sample histories give the same lineage when pandas has saved them again, shuffled and in other formats."""

import json
import os
from pathlib import Path

import pandas
import pytest

import headwater
from tests.support.query_history import edges, tables

FOLDER = Path(os.environ["HEADWATER_SHARED"], "warehouses")
CASES = {
    case["name"]: case
    for case in json.loads((FOLDER / "expected.json").read_text())
    if case["files"][0].endswith((".csv", ".json", ".jsonl")) and case["name"] != "postgres_csvlog"
}
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, sep=";", index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "parquet": lambda frame, path: frame.to_parquet(path),
}


def lineage(location, case, *groups):
    flags = zip(case["args"][::2], case["args"][1::2], strict=True)
    options = {flag[2:].replace("-", "_"): value for flag, value in flags}
    with headwater.connect(location) as hub:
        assert [hub.ingest(files, **options).rejected for files in groups] == [0] * len(groups)
        return sorted(set(edges(hub))), tables(hub)


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize("name", CASES)
def test_saved_again_and_given_apart(tmp_path, name, format):
    originals, copies = [FOLDER / each for each in CASES[name]["files"]], []
    for path in originals:
        is_csv = path.suffix == ".csv"
        frame = pandas.read_csv(path) if is_csv else pandas.DataFrame(map(json.loads, path.read_text().splitlines()))
        if format != "jsonl":
            frame = frame.map(lambda cell: json.dumps(cell) if isinstance(cell, list | dict) else cell)
        shuffled = frame.sample(frac=1, random_state=3).iloc[:, ::-1].rename(columns=str.swapcase)
        WRITERS[format](shuffled, copy := tmp_path / f"{path.stem}.{format}")
        copies.append(copy)
    expected = lineage(tmp_path / "original.db", CASES[name], originals)
    assert lineage(tmp_path / "copy.db", CASES[name], *copies[::-1], copies * 2) == expected
