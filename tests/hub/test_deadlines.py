"""Every question is stopped at its deadline, even in the middle of work in Python."""

import asyncio
import gc
import math
import sys
import threading
import time
from contextlib import contextmanager

import httpx
import pytest
from mcp.server.mcpserver.exceptions import ToolError

from benchmarks.scaling.cases import QUESTIONS, unasked
from benchmarks.scaling.estate import Estate, Size
from headwater import deadlines
from headwater.hub.operation import Query
from headwater.hub.operations import by_route
from headwater.mcp_server.tools import create_server
from headwater.model.access import Right
from headwater.model.errors import DeadlineError
from headwater.sql.parsing import parser
from headwater.store.db.postgres import PostgresSession
from headwater.store.db.sqlite import SqliteSession
from tests.support.servers import served

_GIVE_UP_SECONDS = 30


@pytest.fixture
def endless(monkeypatch):
    """Work that moves the watchdog's clock past the deadline, and then ends only if it is stopped."""

    def work(*_, **__):
        give_up = time.monotonic() + _GIVE_UP_SECONDS
        with monkeypatch.context() as patch:
            patch.setattr(deadlines, "monotonic", lambda: math.inf)
            while time.monotonic() < give_up:
                pass
        pytest.fail("It was not stopped.")

    return work


@contextmanager
def in_place_of_statements(work):
    """Those of a question, and not those of a server's own work."""
    with pytest.MonkeyPatch.context() as patch:
        for kind in (SqliteSession, PostgresSession):
            for name in ("rows", "rows_in", "values_in", "stream"):
                usual = getattr(kind, name)
                patch.setattr(
                    kind, name, lambda *a, usual=usual: (work if deadlines.deadline() < math.inf else usual)(*a)
                )
        yield


def test_every_question_is_stopped_and_the_hub_is_none_the_worse(any_hub, tmp_path, endless):
    (estate := Estate(any_hub, Size(history=1), tmp_path)).fill()
    before = any_hub.impact(estate.first)
    estate.fqn = lambda name: f"snowflake:bench.{name}"  # so that no look-up is stopped in the question's place
    for name, case in QUESTIONS.items():
        if name not in ("verify", "check"):
            with in_place_of_statements(endless), pytest.raises(DeadlineError, match="query_seconds"):
                case.work(estate)
    with in_place_of_statements(endless), pytest.raises(DeadlineError, match="query_seconds"):
        estate.ask("check", records=[])
    assert any_hub.impact(estate.first) == before
    assert any_hub.verify().ok


def _arguments(schema):
    """Enough to get as far as the database."""
    kinds = {name: schema["properties"][name].get("type") for name in schema.get("required", ())}
    given = {name: ["a"] if kind == "array" else "SELECT 1" for name, kind in kinds.items()}
    usual = {"asset": "orders", "from": "2026-01-01", "text": "orders", "where": "id = 1"}
    usual |= {} if "asset" in schema["properties"] else {"job": "load"}
    return given | {name: usual[name] for name in usual.keys() & schema["properties"].keys()}


def test_every_tool_tells_an_agent_of_the_deadline(local_hub, endless):
    server = create_server(local_hub)
    for tool in asyncio.run(server.list_tools()):
        with in_place_of_statements(endless), pytest.raises(ToolError, match="query_seconds"):
            asyncio.run(server.call_tool(tool.name, _arguments(tool.input_schema)))


def test_only_verify_reads_with_no_deadline():
    reading = {route: kind for route, kind in by_route().items() if issubclass(kind, Query) or kind.right is Right.READ}
    assert [route for route, kind in reading.items() if not kind.has_deadline] == ["verify"]
    assert unasked() == []


def test_every_question_that_is_a_get_answers_504(tmp_path, endless):
    routes = ["receipt", *(route for route, kind in by_route().items() if issubclass(kind, Query))]
    routes.remove("job-edges")  # its pairs don't fit in a query string
    with served(str(tmp_path / "hub.db")) as url, httpx.Client(base_url=url, trust_env=False) as client:
        paths, found = client.get("/openapi.json").json()["paths"], {}
        for route in routes:
            listed = paths[f"/api/v1/{route}"]["get"].get("parameters", [])
            schema = {"properties": {each["name"]: each["schema"] for each in listed}}
            given = _arguments(schema | {"required": [each["name"] for each in listed if each.get("required")]})
            with in_place_of_statements(endless):
                found[route] = client.get(f"/api/v1/{route}", params=given).status_code
    assert found == dict.fromkeys(routes, 504)


@pytest.mark.parametrize("name", ["check", "explain"])
def test_parsing_is_stopped_and_is_not_taken_for_a_fault_in_the_sql(local_hub, tmp_path, endless, name):
    (estate := Estate(local_hub, Size(history=1, width=7), tmp_path)).fill()  # SQL that no other test has had parsed
    with pytest.MonkeyPatch.context() as patch, pytest.raises(DeadlineError, match="query_seconds"):
        patch.setattr(parser, "_check_limits", endless)
        QUESTIONS[name].work(estate)
    assert local_hub.gaps().counts["unparsed_sql"] == 0


def test_a_questions_transactions_share_its_deadline(hub, monkeypatch):
    monkeypatch.setattr(deadlines, "monotonic", lambda: time.monotonic() - 61)  # it began that long ago
    with pytest.raises(DeadlineError, match="60 s"):
        hub.entries()


def test_cleaning_up_is_not_cut_short(endless, monkeypatch):
    looks, cleaned, interrupt = threading.Semaphore(0), [], deadlines._interrupt

    @contextmanager
    def cleaning():
        yield
        monkeypatch.setattr(deadlines, "_interrupt", lambda *given: (interrupt(*given), looks.release()))
        monkeypatch.setattr(deadlines, "monotonic", lambda: math.inf)
        while not looks._value:
            pass
        cleaned.append(True)

    def work():
        with cleaning():
            pass
        endless()

    with pytest.raises(DeadlineError):
        deadlines.within(60, work)
    assert cleaned


def test_no_garbage_is_collected_while_the_threads_are_listed(endless, monkeypatch):
    collecting, frames = set(), sys._current_frames
    monkeypatch.setattr(sys, "_current_frames", lambda: collecting.add(gc.isenabled()) or frames())
    with pytest.raises(DeadlineError):
        deadlines.within(60, endless)
    assert (collecting, gc.isenabled()) == ({False}, True)


def test_zero_means_no_deadline():
    assert deadlines.within(0, deadlines.deadline) == math.inf
    assert deadlines.within(60, deadlines.deadline) < deadlines.deadline() == math.inf
