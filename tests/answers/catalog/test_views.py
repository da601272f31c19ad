"""`graph`, `path`, `overview` and `raw-events`, on both databases."""

import json

import httpx
import pytest

import headwater
from headwater.model import limits
from tests.support import odd_estate
from tests.support.checkout import ROOT
from tests.support.events import declaration, run, send, short
from tests.support.odd_estate import FAN, ago, daily, table


@pytest.fixture
def remote(server):
    with headwater.connect(server) as hub:
        yield hub


@pytest.fixture
def ask(server):
    def get(route, status=200, **arguments):
        reply = httpx.get(f"{server}/api/v1/{route}", params=arguments, timeout=60)
        assert reply.status_code == status, reply.text
        return reply.json()

    return get


def nodes(graph):
    return {short(node["fqn"]): node for node in graph["nodes"]}


def states(graph):
    return {name: node["health"]["state"] for name, node in nodes(graph).items()}


def test_hidden_counts_are_exactly_the_neighbours_left_out(remote, ask):
    odd_estate.fill(remote)
    for asset in ("orders", "ledger", "board_deck", "s3://drop"):
        graph = ask("graph", asset=asset)
        shown = {node["fqn"] for node in graph["nodes"]}
        edges = set()
        for node in graph["nodes"]:
            for direction in ("upstream", "downstream"):
                trace = getattr(remote, direction)(node["fqn"], depth=1)
                assert node[f"hidden_{direction}"] == len({each.fqn for each in trace.nodes} - shown), node
                edges |= {(edge.source, edge.target) for edge in trace.edges if {edge.source, edge.target} <= shown}
        assert {(edge["source"], edge["target"]) for edge in graph["edges"]} == edges


def test_levels_openings_and_folds(remote, ask):
    send(remote, [each for n in range(8) for each in run(f"j{n}", 1, f"t{n}", f"t{n + 1}")])
    assert sorted(nodes(ask("graph", asset="t4"))) == ["t2", "t3", "t4", "t5", "t6"]
    assert sorted(nodes(ask("graph", asset="t8"))) == ["t4", "t5", "t6", "t7", "t8"]
    opened = ask("graph", asset="t4", depth=1, upstream=[table("t2"), table("t3"), table("t8")], include=["nonsense"])
    assert sorted(nodes(opened)) == ["t1", "t2", "t3", "t4", "t5"]

    send(remote, [each for n in range(FAN) for each in run(f"c{n}", 1, "t8", f"c{n:02}")])
    remote.annotate("c29", owner="Ana <ana@example.com>")
    folded = ask("graph", asset="t8", depth=1, owner="ana", include=[table("c20")])
    assert folded["folds"] == [{"fqn": table("t8"), "direction": "downstream", "step": 0}]
    assert nodes(folded)["t8"]["hidden_downstream"] == FAN - 7
    assert [name for name, node in nodes(folded).items() if node["matches"]] == ["c29"]


def test_the_graph_stops_at_its_limit_and_says_so(remote, ask, monkeypatch):
    send(remote, run("j", 1, "a b c d e", "f"))
    monkeypatch.setattr(limits, "GRAPH_NODES", 3)
    graph = ask("graph", asset="f")
    assert (len(graph["nodes"]), graph["truncated"], nodes(graph)["f"]["hidden_upstream"]) == (3, True, 3)
    assert "more than 3" in ask("graph", 400, asset="f", include=list("abcd"))["error"]["what"]
    assert "-1" in ask("graph", 400, asset="f", depth=-1)["error"]["what"]


def test_health_and_columns_are_as_they_were_then(remote, ask):
    odd_estate.fill(remote)
    now = ask("graph", asset="orders", columns=[table("orders")])
    expected = {"orders": "ok", "invoices": "failed", "forecast": "late", "rates": "test_failed", "staging": "unknown"}
    assert expected.items() <= states(now).items()
    then = ask("graph", asset="orders", columns=[table("orders")], at=ago(3.5).isoformat())
    assert states(then) == {"orders": "ok", "legacy": "unknown", "invoices": "ok", "forecast": "ok", "archive": "late"}
    columns = [[column["name"] for column in nodes(graph)["orders"]["columns"]] for graph in (now, then)]
    assert columns == [["id", "total"], ["id", "amount"]]


def test_a_failure_stands_until_a_run_succeeds_even_if_it_names_no_output(remote, ask):
    send(remote, run("j", ago(3), "a", "b"), run("j", ago(2), [], [], end="FAIL"))
    assert states(ask("graph", asset="b"))["b"] == "failed"
    send(remote, run("j", ago(1), "a", "b")[:1])
    assert states(ask("graph", asset="b"))["b"] == "failed"
    assert [each["state"] for each in ask("overview")["attention"]] == ["failed"]
    send(remote, run("j", ago(0.5), "a", "b"))
    assert states(ask("graph", asset="b"))["b"] == "ok"


def test_overview(remote, ask, monkeypatch):
    assert ask("overview") == {"assets": 0, "jobs": 0, "platforms": {}, "attention": [], "truncated": False}
    odd_estate.fill(remote)
    send(remote, daily("old", 9, 4, "orders", "retired"))
    remote.retire("old")
    remote.annotate("orders", manual_change="Fixed a total")
    remote.annotate("orders", manual_change="Long ago", at=ago(8))
    overview = ask("overview")
    assert [(short(each["fqn"]), each["state"]) for each in overview["attention"]] == [
        ("invoices", "failed"),
        ("rates", "test_failed"),
        ("forecast", "late"),
        ("archive", "late"),
        ("orders", "changed"),
    ]
    assert overview["platforms"] == {name: remote.search(platform=name).total for name in ("bigquery", "custom", "s3")}
    monkeypatch.setattr(limits, "ASSETS_EXAMINED", 2)
    cut = ask("overview")
    assert ([each["state"] for each in cut["attention"]], cut["truncated"]) == (
        ["failed", "test_failed", "changed"],
        True,
    )


def test_raw_events(remote, ask, monkeypatch):
    first = run("j", 1, "a", "b", run_id="one", sourceCodeLocation={"url": "https://bot:hunter2@git.example/x"})
    send(remote, first, run("j", 2, "a", "b"), declaration("j", 3, "a", "b"))
    events = ask("raw-events", run="one")["events"]
    assert [json.loads(each["body"])["eventTime"] for each in events] == [each["eventTime"] for each in first[::-1]]
    assert "hunter2" not in json.dumps(events)
    monkeypatch.setattr(limits, "RAW_EVENTS", 3)
    monkeypatch.setattr(limits, "RAW_EVENT_BYTES", 10)
    cut = ask("raw-events", job="j")
    assert ([each["type"] for each in cut["events"]], cut["truncated"]) == (["JOB", "COMPLETE", "START"], True)
    assert {(len(each["body"]), each["truncated"]) for each in cut["events"]} == {(10, True)}
    ask("raw-events", 400)
    ask("raw-events", 404, run="none")


def test_a_node_has_its_title(remote, ask):
    remote.ingest(ROOT / "examples/looker", namespace="postgres://db:5432/shop")
    names = {each["name"] for each in ask("graph", asset="Weekly revenue")["nodes"]}
    assert names >= {"Weekly revenue", "Revenue by week"}


def test_a_path_is_the_shortest_each_way_and_enters_containers(remote, ask):
    def routes(asset, to, **time):
        found = ask("path", asset=asset, to=to, **time)["routes"]
        return [(each["direction"], [*map(short, each["assets"])], [*map(short, each["others"])]) for each in found]

    odd_estate.fill(remote)
    assert routes("orders", "copy07") == [("downstream", ["orders", "forecast", "ledger", "copy07"], ["invoices"])]
    assert routes("orders", "rates") == [
        ("upstream", ["rates", "orders"], []),
        ("downstream", ["orders", "forecast", "rates"], []),
    ]
    assert routes("landing", "s3://drop") == [
        ("upstream", ["s3:drop", "s3:drop.`orders.csv`", "staging", "landing"], [])
    ]
    assert routes("s3://drop", "orders.csv") == [("downstream", ["s3:drop", "s3:drop.`orders.csv`"], [])]
    assert routes("orders.csv", "s3://drop") == [("upstream", ["s3:drop", "s3:drop.`orders.csv`"], [])]
    assert routes("copy01", "copy02") == routes("orders", "orders") == routes("orders", "legacy") == []
    assert routes("orders", "legacy", ever=True) == [("upstream", ["legacy", "orders"], [])]
    ask("path", 404, asset="orders", to="nothing")

    joined = nodes(ask("graph", asset="invoices", depth=0, include=table("legacy"), since=ago(5).isoformat()))
    assert {name: node["step"] for name, node in joined.items()} == {"invoices": 0, "orders": 0, "legacy": 0}
    joined = nodes(ask("graph", asset="invoices", depth=0, join=table("landing")))
    assert {name: node["step"] for name, node in joined.items()} == {"invoices": 0, "orders": 1, "landing": 1}
