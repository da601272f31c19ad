"""`headwater sql`, run as a user runs it."""

import json
import subprocess
import sys

import pytest


def run(folder, *arguments, stdin=b""):
    command = [sys.executable, "-m", "headwater", "sql", *arguments]
    return subprocess.run(command, cwd=folder, input=stdin, capture_output=True, check=False)


def test_json_has_a_line_for_each_file_and_no_hub_is_made(tmp_path):
    (tmp_path / "a.sql").write_bytes(
        'CREATE TABLE o AS SELECT *, b AS "é" FROM d.t;\r\nnot sql at all'.encode("utf-16")
    )
    (tmp_path / "s.json").write_text('{"d.t": {"b": "int"}}')
    done = run(tmp_path, ".", "-", "--dialect", "postgres", "--schema", "s.json", "--json", stdin=b"SELECT a FROM u")
    first, second = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, first["inputs"], first["outputs"], second["inputs"]) == (0, ["d.t"], ["o"], ["u"])
    assert [edge["target"]["column"] for edge in first["columns"]] == ["b", "é"]
    assert [problem["line"] for problem in first["problems"]] == [2]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.sql", "s.json"]


@pytest.mark.parametrize(
    "arguments", ["a.sql --dialect x", "b.sql --dialect ansi", "a.sql --dialect ansi --schema a.sql"]
)
def test_wrong_use_is_explained(tmp_path, arguments):
    (tmp_path / "a.sql").write_text("SELECT 1")
    done = run(tmp_path, *arguments.split())
    assert (done.returncode, done.stderr[:6]) == (2, b"error:")


def test_a_model_needs_no_dialect(tmp_path):
    (tmp_path / "o.sqlx").write_text('config { schema: "d", type: "table" } SELECT a FROM `p.d.t`')
    (tmp_path / "m.sql").write_text("MODEL (name d.m, dialect tsql); SELECT TOP 1 a FROM [d].[t]")
    answers = map(json.loads, run(tmp_path, "o.sqlx", "m.sql", "--json").stdout.splitlines())
    found = {(*each["inputs"], *each["outputs"], *each["problems"]) for each in answers}
    assert found == {("p.d.t", "d.o"), ("d.t", "d.m")}
