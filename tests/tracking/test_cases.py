"""The scripts in cases/ state each output column's direct sources in comments, which are model-labelled.

`column=?` is an unresolved column, and a source that ends in `?` may be reported or not. The labels are checked by
experiment: each input column is changed in turn, and whatever moves must be in the lineage.
"""

import json
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CASES = {path.stem: path for path in sorted((HERE / "cases").glob("*.py"))}
FOR_BOTH = [case for case in CASES if case != "models"]  # pandas 2's environment has no scikit-learn


def labels(case):
    found = {}
    for output, line in re.findall(r"(?m)^# (out_\w+): (.*)", CASES[case].read_text()):
        for column, _, sources in (each.partition("=") for each in line.split()):
            found[f"{output}.{column}"] = set(sources.split(","))
    return found


@cache
def findings(python, perturb, *cases):
    command = [python, HERE / "experiment.py", str(int(perturb)), *(CASES[case] for case in cases)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    print(done.stderr)
    return json.loads(done.stdout)


@pytest.mark.parametrize("case", FOR_BOTH)
def test_direct_sources_are_exactly_those_labelled(python, case):
    check_labels(findings(python, False, *FOR_BOTH)[case], labels(case))


def test_direct_sources_of_models():
    check_labels(findings(sys.executable, True, "models")["models"], labels("models"))


def check_labels(found, expected):
    assert found["same"], "tracking changed what the script writes"
    assert [gap for gap in found["gaps"] if "Tracking failed" in gap] == []
    wrong = {}
    for column in {*expected, *found["claims"]}:
        claim, wanted = found["claims"].get(column), expected.get(column, set())
        got = {*claim["direct"], *["?"] * claim["unresolved"]} if claim else {"missing"}
        optional = {each[:-1] for each in wanted if each.endswith("?") and each != "?"}
        if got - optional != {each for each in wanted if each[:-1] not in optional}:
            wrong[column] = sorted(got)
    assert wrong == {}, found["gaps"]


@pytest.mark.parametrize("case", CASES)
def test_the_lineage_is_what_really_changes(case):
    found = findings(sys.executable, True, case)[case]
    unexplained, idle, tables = {}, {}, {}
    for column, moved in found["moved"].items():
        claim = found["claims"][column]
        tables.setdefault(column.partition(".")[0], (claim["tables"], set()))[1].update(
            each.partition(".")[0] for each in moved
        )
        if not claim["unresolved"] and (missed := set(moved) - set(claim["any"])):
            unexplained[column] = missed
        if invented := set(claim["direct"]) - set(moved):
            idle[column] = invented
    assert (unexplained, idle) == ({}, {})
    assert {name: pair for name, pair in tables.items() if set(pair[0]) != pair[1]} == {}
