"""The shared scripts that reshape frames, pass through plain Python or fit a model.

Each input column is also changed in turn, to confirm that the expected sources are those that change the output.
"""

import json
import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest

import headwater
from checks.frame_faults import FAULTS
from checks.frame_faults import copied as copied

LOANS = {name: f"loans.{name}" for name in ("loan", "title", "days", "rate", "tags", "branch")}
FINE = "loans.days loans.rate"
EXPECTED = {
    "melt_and_back": {name: LOANS[name] for name in ("loan", "days", "rate")},
    "row_lookup": {"daily": "branches.levy loans.rate", "due": "branches.levy loans.days"},
    "loop_condition": {"loan": "loans.loan", "state": "loans.days"},
    "sheets": {"amount": "book.levies.amount"},
    "json_lines": {"branch": "visits.branch", "visits": "visits.visits"},
    "plain_python": {"shelf": "loans.tags", "copies": "loans.tags", "initial": "loans.title", "fine": FINE},
    "model": {"guess": "loans.days model.model", "code": "loans.title"},
    "skipped_header": {"charge": "branches.levy"},
    "progress_bar": {"fine": FINE},
    "unstack_order": dict.fromkeys(("mill", "park", "quay"), "loans.days"),
    "header_level": {"title": "loans.title", "1": "loans.days", "2": "loans.days"},
    "distinct_count": {"by_len": "loans.branch", "by_nunique": "loans.branch"},
}


def output(script):
    runpy.run_path(f"{script}.py")
    return pd.read_csv("out.csv").fillna(0).to_dict("list")


def changes(column):
    yield column[::-1].to_numpy()
    yield column.iloc[0]
    if column.name == "tags":
        yield json.dumps({"shelf": "Z", "copies": 99})
    else:
        yield column * 3 + 1 if column.dtype.kind in "if" else column.mask(column == column.min(), "zz")


def moved_by(script):
    """For each column of the output, the input columns that change it."""
    clean = output(script)
    found = {name: set() for name in clean}
    for path in map(Path, ("loans.csv", "branches.csv", "visits.jsonl")):
        is_csv = path.suffix == ".csv"
        frame = pd.read_csv(path) if is_csv else pd.read_json(path, lines=True)
        for name, values in [(each, values) for each in frame for values in changes(frame[each])]:
            new = frame.assign(**{name: values})
            path.write_text(new.to_csv(index=False) if is_csv else new.to_json(orient="records", lines=True))
            try:
                after = output(script)
            except (KeyError, ValueError):  # a script may refuse repeated or unknown keys
                continue
            for column in (column for column in clean if after.get(column) != clean[column]):
                found[column].add(f"{path.stem}.{name}")
        shutil.copyfile(FAULTS / path.name, path)
    return found


def sources(hub, column, kind=None, *, inputs_only=False, **options):
    edges = [each for each in hub.upstream("out.csv", column=column, **options).edges if kind in (None, each.type)]
    names = {f"{Path(each.source.strip('`')).stem}.{each.source_column}" for each in edges}
    return {name for name in names if not (inputs_only and name.startswith(("book.", "model.")))}


@pytest.mark.parametrize("script", EXPECTED)
def test_the_lineage_is_as_expected_and_is_what_really_changes(script):
    with headwater.track("job") as block:
        output(script)
    assert block.gaps == []
    with headwater.connect() as hub:
        for column, moved in moved_by(script).items():
            assert " ".join(sorted(sources(hub, column, "DIRECT", depth=1))) == EXPECTED[script][column]
            assert sources(hub, column, "DIRECT", inputs_only=True) <= moved <= sources(hub, column), column
