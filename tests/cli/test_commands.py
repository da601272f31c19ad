import gzip
import json
import os
import pty
import re
import subprocess
import sys

import httpx
import pytest

import headwater
from headwater.cli.render import diagrams
from headwater.cli.render.tree import tree
from headwater.model import limits
from tests.support.events import column_lineage, dataset, day, lifecycle, lines, read_csv, run, send
from tests.support.servers import HEADWATER, command, serving_process

DIAMOND = [run("one", 1, "raw", "clean"), run("two", 2, "clean", "left right"), run("end", 3, "left right", "report")]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "events.jsonl").write_text(lines(*DIAMOND))
    return tmp_path


def drawn(lines):
    return "\n".join(lines).translate({27: None}).replace("[0m", "").replace("[2m", "").replace("[22m", "")


def test_the_same_output_from_a_database_and_from_its_server(folder, location, server):
    ingested = command("ingest", "events.jsonl", "--json", env=os.environ | {"HEADWATER_HUB": server})
    assert json.loads(ingested.stdout).items() >= {"accepted": 6, "duplicates": 0, "rejected": 0, "ignored": 0}.items()
    for arguments, status in [(["upstream", "report", "--json"], 0), (["downstream", "repor"], 2)]:
        direct, remote = (command("--hub", hub, *arguments) for hub in (location, server))
        assert (direct.stdout, direct.stderr, direct.returncode) == (remote.stdout, remote.stderr, status)
    assert (direct.stdout, "bigquery:shop.dw.report" in direct.stderr) == ("", True)


def test_a_rejected_record_is_named_and_the_status_is_1(folder):
    piped = gzip.compress(("\n{broken\n" + lines(*DIAMOND)).encode())
    done = subprocess.run([*HEADWATER, "ingest", "-"], input=piped, capture_output=True)
    assert (done.returncode, done.stdout) == (1, b"6 accepted, 0 duplicates, 1 rejected, 0 ignored\n")
    assert done.stderr.startswith(b"<stdin>:2: rejected: The JSON is broken")
    [kept] = json.loads(command("rejected", "--json").stdout)
    assert (kept["where"], kept["body"]) == ("<stdin>:2", "")  # it is of no known format, so it may be data


def test_a_question_makes_no_hub(folder):
    done = command("upstream", "report")
    assert (done.returncode, "no hub here" in done.stderr, os.listdir()) == (2, True, ["events.jsonl"])


def test_a_terminal_gets_a_progress_bar(folder):
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run([*HEADWATER, "ingest", "events.jsonl"], stderr=terminal, stdout=subprocess.DEVNULL, env=environment)
    os.close(terminal)
    assert b"Ingesting" in os.read(screen, 65536)
    os.close(screen)


def test_a_question_does_not_import_the_server(folder):
    command("ingest", "events.jsonl")
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "headwater", "upstream", "report"], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in imports.stderr.splitlines()}
    assert "headwater.answers.lineage.trace" in loaded
    assert not loaded & {"fastapi", "uvicorn", "httpx", "psycopg", "sqlglot"}


def test_a_shared_branch_is_drawn_once(folder):
    command("ingest", "events.jsonl")
    assert command("upstream", "report").stdout.replace("bigquery:shop.dw.", "").splitlines() == [
        "report",
        "├── left  etl/end · observed",
        "│   └── clean  etl/two · observed",
        "│       └── raw  etl/one · observed",
        "└── right  etl/end · observed",
        "    └── clean  etl/two · observed (expanded elsewhere)",
    ]


def test_a_large_drawing_says_that_it_is_cut_off(local_hub):
    send(local_hub, run("fan", 1, "hub", [f"t{n}" for n in range(250)]))
    trace = local_hub.downstream("hub")
    assert len(list(tree(trace))) == limits.DRAWN_EDGES + 2
    for drawing in (tree, diagrams.mermaid):
        assert "Cut off at 200 of 250 edges" in drawn(drawing(trace))
    assert drawn(diagrams.dot(trace)).count("->") == 250


def test_drawings_mark_what_is_dropped_past_or_unknown(local_hub):
    output = dataset("x", columnLineage=column_lineage(["tmp.kept"], id="tmp.id"))
    send(
        local_hub,
        run("j", 0, "old", "x"),
        run("j", 1, "tmp other", [output]),
        run("d", 2, [], [lifecycle("tmp", "DROP")]),
    )
    for drawing in (tree, diagrams.mermaid, diagrams.dot):
        text = drawn(drawing(local_hub.upstream("x", ever=True, at=day(3))))
        assert (text.count("(dropped)"), text.count("past, last seen 2025-03-01")) == (1, 1)
    text = drawn(tree(local_hub.upstream("x", column="id")))
    assert ("indirect filter" in text, "lack of column lineage (1 edge)" in text) == (True, True)


def test_a_name_stays_text_in_every_drawing(local_hub):
    send(local_hub, run('j"|\\', 1, [dataset('a"]\n\x1b[2J<b>&\\', "custom")], "x"))
    trace = local_hub.upstream("x")
    assert 'a"]\\n\\x1b[2J<b>&\\' in list(tree(trace))[1]
    assert '  n1["custom:#96;a#34;#93;#92;n#92;x1b#91;2J#60;b#62;#38;#92;#96;"]' in diagrams.mermaid(trace)
    assert '  n1 [label="custom:`a\\"]\\\\n\\\\x1b[2J<b>&amp;\\\\`"];' in diagrams.dot(trace)


def test_the_demo_prints_a_trace_and_serves_it(folder):
    first = command("demo", "--no-serve")
    assert all(table in first.stdout for table in ("raw_products", "silver_orders_enriched", "gold_sales_daily"))
    with serving_process("demo") as (_, url):
        answer = httpx.get(f"{url}/api/v1/upstream?asset=gold_region_category_summary", timeout=60).json()
    assert [(node["fqn"].rpartition(".")[2], node["depth"]) for node in answer["nodes"]][:6] == [
        ("gold_region_category_summary", 0),
        ("gold_sales_daily", 1),
        ("silver_orders_enriched", 2),
        *((f"raw_{name}", 3) for name in ("customers", "orders", "products")),
    ]
    with headwater.connect("headwater-demo.db") as hub:
        edge, missions = hub.upstream("gold_sales_daily").edges[0], hub.downstream("mission_raw.csv")
    assert (edge.last_seen.date() - edge.first_seen.date()).days == 13
    assert {"weekly_performance", "team_analytics"} <= {node.fqn.rpartition(".")[2] for node in missions.nodes}
    assert not (folder / "headwater.db").exists()


def test_the_demos_incident_is_found_and_the_rest_is_healthy(folder):
    printed = command("demo", "--no-serve").stdout
    assert re.search(r"1\. \S+missions_clean \[status\]  unrecorded change", printed)
    assert " is 87.4\n" in printed
    assert re.findall(r"(\w+)  .*DISAGREES", printed) == ["missions_clean"]
    with headwater.connect("headwater-demo.db") as hub:
        assert hub.rejected() == []
        assert "87.4%" in hub.show("mission_report").business.description
        [suspect] = [each for each in hub.why("mission_report").suspects if not each.echo_of]
        assert (len(suspect.path) - 1, suspect.owners != hub.show("mission_report").business.owners) == (3, True)
        assert [hub.why(asset).suspects for asset in ("gold_region_category_summary", "app_speed_report")] == [[], []]
        reports = [each for each in hub.impact("app_tracking.csv", column="load_ms").assets if each.kind == "report"]
        assert [(each.columns, each.possibly) for each in reports] == [(["mean_load_ms"], False)]


def test_what_people_write_stays_text_on_a_screen_and_in_a_spreadsheet(folder):
    text = "=HYPERLINK(1)\x1b[2J"
    assert command("annotate", "custom:deck", "--description", text, "--owner", "@ops", "--tag", "+1").returncode == 0
    for line in (["show", "deck"], ["search", "deck"]):
        assert "=HYPERLINK(1)\\x1b[2J" in command(*line).stdout
    command("export", "--format", "csv", "out")
    [row] = read_csv(folder / "out" / "assets.csv")
    assert (row["description"], row["owners"], row["tags"]) == (f"'{text}", "'@ops", "'+1")
    assert [command(*line).returncode for line in (["show", "nope"], ["annotate", "nope", "--tag", "x"])] == [2, 2]
