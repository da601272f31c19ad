"""Through the SDK's own client."""

import asyncio
import json
import sys

import msgspec
import pytest
from mcp import Client, StdioServerParameters

from headwater.mcp_server.bounds import ANSWER_BYTES, bounded
from headwater.mcp_server.tools import create_server
from tests.support import events as ev
from tests.support.database import location_of
from tests.support.servers import command
from tests.support.tampering import sql

DROPS_EMAIL = "CREATE OR REPLACE TABLE shop.dw.clean AS SELECT id FROM shop.dw.raw"
CALLS = {
    "search": {"tag": "pii"},
    "show": {"asset": "clean"},
    "upstream": {"asset": "mails", "column": "email"},
    "downstream": {"asset": "raw", "depth": 1},
    "impact": {"asset": "raw", "column": "email"},
    "why": {"asset": "mails", "at": "2025-03-04"},
    "explain": {"asset": "mails", "column": "email", "where": "id = 1"},
    "check": {"sql": DROPS_EMAIL, "dialect": "bigquery"},
    "diff": {"from": "2025-03-01", "to": "2025-03-09"},
    "gaps": {"kind": "no_owner"},
    "unused": {"days": 30},
    "status": {"at": "2026-03-05T00:00:00Z"},
}


def fill(hub):
    lineage = ev.column_lineage(id="raw.id", email="raw.email")
    clean = ev.dataset("clean", schema=ev.schema("id", "email"), columnLineage=lineage)
    ev.send(hub, ev.run("load", 1, [ev.dataset("raw", schema=ev.schema("id", "email"))], [clean]))
    ev.send(
        hub, ev.run("mail", 2, "clean", [ev.dataset("mails", columnLineage=ev.column_lineage(email="clean.email"))])
    )
    hub.annotate("raw", column="email", tag="pii")
    hub.annotate("clean", manual_change="pasted rows", at=ev.day(1.5))


def ask(server, *calls):
    async def session():
        async with Client(server) as client:
            return (await client.list_tools()).tools, [await client.call_tool(*call) for call in calls]

    return asyncio.run(session())


def answer(result):
    assert not result.is_error, result.content
    return json.loads(result.content[0].text)


def test_every_tool_answers_over_stdio_and_writes_nothing(local_hub):
    fill(local_hub)
    location = location_of(local_hub)
    before = sql(location, "SELECT * FROM hw_log")
    process = StdioServerParameters(command=sys.executable, args=["-m", "headwater", "--hub", location, "mcp"])
    tools, results = ask(process, *CALLS.items())
    assert sorted(tool.name for tool in tools) == sorted(CALLS)
    assert all(tool.annotations.read_only_hint and tool.description for tool in tools)
    got = dict(zip(CALLS, map(answer, results), strict=True))
    for name in CALLS.keys() - {"check", "show"}:
        arguments = {key.replace("from", "from_"): value for key, value in CALLS[name].items()}
        assert got[name] == json.loads(msgspec.json.encode(getattr(local_hub, name)(**arguments))), name
    assert len(got["search"]["hits"]) == 3 and got["why"]["suspects"][0]["reason"] == "manual_change"
    assert [column["name"] for column in got["show"]["technical"]["columns"]] == ["id", "email"]
    [change] = got["check"]["changes"]
    assert (got["check"]["verdict"], change["users"][0]["fqn"]) == ("breaking", "bigquery:shop.dw.mails")
    assert change["where"].startswith("query.sql")
    assert sql(location, "SELECT * FROM hw_log") == before


def test_errors_help_and_the_session_goes_on(any_hub):
    fill(any_hub)
    wrong = [
        ("impact", {"asset": "claen"}, "bigquery:shop.dw.clean"),
        ("why", {"asset": "clean", "at": "noon"}, "is not a time"),
        ("upstream", {"asset": "clean", "depth": -1}, "depth"),
        ("check", {"sql": DROPS_EMAIL, "dialect": "klingon"}, "klingon"),
        ("annotate", {"asset": "clean"}, "annotate"),
    ]
    _, results = ask(create_server(any_hub), *[each[:2] for each in wrong], ("check", CALLS["check"]))
    for (_, _, expected), result in zip(wrong, results, strict=False):
        assert result.is_error and expected in result.content[0].text and "/tmp" not in result.content[0].text
    assert answer(results[-1])["verdict"] == "breaking"


def test_sql_that_names_no_table_is_not_called_safe(local_hub):
    fill(local_hub)
    texts = ["", "SELECT id FROM shop.dw.raw", "CREATE TABLE (", DROPS_EMAIL.replace(" id ", " id, email, 1 AS n ")]
    _, results = ask(create_server(local_hub), *[("check", {"sql": text, "dialect": "bigquery"}) for text in texts])
    assert [answer(result)["verdict"] for result in results] == ["unknown", "unknown", "unknown", "safe"]


def test_large_answers_are_cut_and_say_so(local_hub):
    ev.send(local_hub, ev.run("fan", 1, "raw", [f"table_{n}" for n in range(900)]))
    local_hub.annotate("raw", description="é" * 200_000)
    calls = [(name, {"asset": "raw"}) for name in ("impact", "downstream", "show")]
    _, results = ask(create_server(local_hub), *calls)
    assert all(len(result.content[0].text.encode()) <= ANSWER_BYTES for result in results)
    impact, trace, shown = map(answer, results)
    assert impact["truncated"] and trace["truncated"] and shown["truncated"]
    assert len(impact["assets"]) > 50 and impact["cut"]["assets"] == f"the first {len(impact['assets'])} of 900"
    assert "business.description" in shown["cut"]


@pytest.mark.parametrize("value", [[["x" * 5_000] * 300] * 3, {str(n) * 999: n for n in range(999)}])
def test_nothing_passes_the_bound(value):
    assert len(bounded({"value": value})) <= ANSWER_BYTES


def test_it_makes_no_hub(tmp_path):
    done = command("mcp", cwd=tmp_path, input="")
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (2, "", [])
