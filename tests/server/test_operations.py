"""Metrics, logs, overload and stopping."""

import gzip
import json
import logging
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx
import pytest

import headwater
from headwater import settings
from headwater.cli import logs
from headwater.hub.embedded import EmbeddedBackend
from headwater.hub.operations.questions.lineage import UpstreamRequest
from headwater.model import limits
from headwater.server.running import bound, listen, server_of
from headwater.store.store import Store
from tests.support.events import event, pairs
from tests.support.replicas import http, samples
from tests.support.servers import in_thread, served
from tests.support.waiting import eventually

EVENT = event("COMPLETE", "j", 1, "a", "b")
SECRET = "zq7Planted9xk"


def serving(tmp_path):
    """With the server that `serve` runs, in this process, so that its limits can be lowered."""
    return in_thread(server_of(EmbeddedBackend(str(tmp_path / "hub.db"), "http")))


@pytest.fixture
def url(tmp_path):
    with serving(tmp_path) as address:
        http.post(f"{address}/api/v1/lineage", json=EVENT).raise_for_status()
        yield address


def connected(url, sent=b""):
    connection = socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=60)
    connection.sendall(sent)
    return connection


def head(route, length):
    lines = [f"POST /api/v1/{route} HTTP/1.1", "Host: localhost", "Content-Type: application/json"]
    return "\r\n".join([*lines, f"Content-Length: {length}", "", ""]).encode()


def depth(url, queue):
    return samples(url, "headwater_queue_depth")[queue]


def is_shed(reply):
    kind = reply.json()["error"]["kind"]
    return (reply.status_code, reply.headers["Retry-After"], kind) == (503, "1", "UnavailableError")


def test_metrics_count_events_and_requests_under_bounded_labels(server):
    with httpx.Client(base_url=server, timeout=60) as client:
        client.post("/api/v1/lineage", json=EVENT)
        client.post("/api/v1/lineage/batch", json=[EVENT, EVENT, {}, event("START", "k", 1, "a", "c")])
        for number in range(3):
            client.get(f"/nowhere/{number}")
            client.get(f"/v1/projects/p{number}/locations/us/processes")
        client.request("PROPFIND", "/healthz")
        client.get("/api/v1/upstream", params={"asset": "unknown"})
    assert samples(server, "headwater_events_total") == {"accepted": 2, "duplicate": 2, "rejected": 1, "ignored": 0}
    requests = samples(server, "headwater_request_seconds_count")
    [patterned] = [labels for labels in requests if "/processes" in labels]
    assert ("{" in patterned, requests.pop(patterned)) == (True, 3)
    assert requests == {
        "POST /api/v1/lineage 200": 1,
        "POST /api/v1/lineage/batch 200": 1,
        "GET other 404": 3,
        "other /healthz 405": 1,
        "GET /api/v1/upstream 404": 1,
        "GET /metrics 200": 1,
    }


def test_metrics_show_what_the_followers_have_yet_to_do(location):
    with closing(Store(location)) as other:
        assert all(map(other.leases.take, ("seals", "sql", "search")))
        with served(location) as url:
            sent = event("COMPLETE", "j", 1, "a", "b", sql={"query": "INSERT INTO b SELECT n FROM a"})
            http.post(f"{url}/api/v1/lineage", json=sent)
            time.sleep(0.7)
            assert samples(url, "headwater_follower_lag") == {"seals": 1, "sql": 1, "search": 2}
            assert samples(url, "headwater_log_position") == {"": 1}
            other.close()
            eventually(lambda: set(samples(url, "headwater_follower_lag").values()) == {0})


def test_a_server_is_not_ready_once_a_newer_one_has_migrated_its_hub(server, location):
    assert http.get(f"{server}/readyz").json() == {"status": "ready"}
    with closing(Store(location)) as store, store.write() as session:
        session.rows("UPDATE hw_meta SET value = value + 1 WHERE name = 'format'")
    assert is_shed(http.get(f"{server}/readyz"))


def test_a_late_question_gets_504_and_is_not_tried_again(tmp_path, monkeypatch):
    endless = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
    monkeypatch.setenv("HEADWATER_QUERY_SECONDS", "0.2")
    monkeypatch.setattr(UpstreamRequest, "read", lambda _, session: session.rows(endless))
    with serving(tmp_path) as url, headwater.connect(url) as hub:
        with pytest.raises(headwater.StoreError, match="query_seconds"):
            hub.upstream("a")
        assert samples(url, "headwater_request_seconds_count") == {"POST /api/v1/upstream 504": 1}


def test_too_many_questions_are_shed_and_hold_up_neither_events_nor_edits(url, monkeypatch):
    def ask():
        return http.get(f"{url}/api/v1/upstream?asset=b")

    answering, read = threading.Event(), UpstreamRequest.read
    monkeypatch.setattr(UpstreamRequest, "read", lambda *given: answering.wait(60) and read(*given))
    monkeypatch.setattr(limits, "QUEUED_REQUESTS", 2)
    monkeypatch.setattr(limits, "QUEUED_SECONDS", 60)
    with ThreadPoolExecutor(10) as pool, ExitStack() as stack:
        stack.callback(answering.set)
        asked = [pool.submit(ask) for _ in range(9)]
        eventually(lambda: depth(url, "questions") == 9)
        monkeypatch.setattr(limits, "QUEUED_SECONDS", 0.1)
        assert is_shed(ask())
        monkeypatch.setattr(limits, "QUEUED_SECONDS", 60)
        asked.append(pool.submit(ask))
        eventually(lambda: depth(url, "questions") == 10)
        assert is_shed(ask()) and is_shed(http.post(f"{url}/api/v1/upstream", json={"asset": "b"}))
        others = {"lineage": event("START", "k", 1, "a", "c"), "annotate": {"asset": "b", "notes": "n"}}
        assert all(http.post(f"{url}/api/v1/{route}", json=body).is_success for route, body in others.items())
        assert http.get(f"{url}/readyz").is_success
    assert ([each.result().status_code for each in asked], depth(url, "questions")) == ([200] * 10, 0)


def test_bodies_share_a_budget_that_counts_them_unzipped(url, monkeypatch):
    def post(body):
        return http.post(f"{url}/api/v1/lineage", content=body)

    monkeypatch.setattr(limits, "HELD_BYTES", 100_000)
    padded = json.dumps(EVENT).encode() + b" " * 50_000
    with connected(url, head("lineage", 1_000_000) + b" " * 60_000):
        eventually(lambda: depth(url, "body_bytes") == 60_000)
        assert is_shed(post(padded)) and is_shed(post(gzip.compress(padded)))
    eventually(lambda: depth(url, "body_bytes") == 0)
    with headwater.connect(url) as hub:
        assert (post(padded).status_code, hub.rejected()) == (200, [])


def test_slow_senders_take_no_questions_place_and_are_dropped(url, monkeypatch):
    with ExitStack() as stack:
        beginnings = [b"", b"GET /hea", *[head("upstream", 100) + b"{"] * 10]
        slow = [stack.enter_context(connected(url, each)) for each in beginnings]
        eventually(lambda: depth(url, "body_bytes") == 10)
        assert http.get(f"{url}/api/v1/upstream?asset=b", timeout=5).is_success
        monkeypatch.setattr(limits, "CONNECTIONS", len(slow))
        refused = http.post(f"{url}/api/v1/lineage", json=EVENT)
        assert (is_shed(refused), refused.headers["Connection"]) == (True, "close")
        assert http.get(f"{url}/healthz").is_success
        monkeypatch.setattr(limits, "STALLED_SECONDS", 0)
        assert [each.recv(1) for each in slow] == [b""] * len(slow)
    assert http.post(f"{url}/api/v1/lineage", json=EVENT).is_success


def test_an_export_that_nobody_reads_gives_its_connection_back(url, monkeypatch):
    def endless(session):
        try:
            while True:
                yield "assets", [["x" * 100_000]]
        finally:
            ended.append(session)

    ended = []
    monkeypatch.setattr("headwater.answers.catalog.tables.chunks", endless)
    with connected(url, b"GET /api/v1/export HTTP/1.1\r\nHost: localhost\r\n\r\n") as leaving:
        assert leaving.recv(12) == b"HTTP/1.1 200"
    eventually(lambda: len(ended) == 1, 10)
    monkeypatch.setattr(limits, "STALLED_SECONDS", 0)
    with connected(url, b"GET /api/v1/export HTTP/1.1\r\nHost: localhost\r\n\r\n"):
        eventually(lambda: len(ended) == 2, 30)
    assert depth(url, "tasks") == 0


@pytest.fixture
def log_in(capsys):
    root, own = logging.getLogger(), logging.getLogger("headwater")
    handlers, level = root.handlers[:], root.level
    yield lambda form: logs.set_up(settings.load(log_format=form))
    root.handlers, root.level, logging.raiseExceptions = handlers, level, True
    own.setLevel(logging.NOTSET)
    logging.captureWarnings(False)


def test_an_unexpected_fault_gets_the_usual_error_and_one_line_in_the_log(url, monkeypatch, capsys, log_in):
    log_in("json")
    monkeypatch.setattr(UpstreamRequest, "read", lambda request, _: {}[request.asset])
    replies = [http.get(f"{url}/api/v1/upstream?asset={SECRET}") for _ in range(3)]
    assert {(each.status_code, each.json()["error"]["kind"]) for each in replies} == {(500, "HeadwaterError")}
    assert samples(url, "headwater_request_seconds_count")["GET /api/v1/upstream 500"] == 3
    written = capsys.readouterr().err
    [entry] = map(json.loads, written.splitlines())
    assert (entry["severity"], entry["route"], entry["exception"]) == ("ERROR", "/api/v1/upstream", "KeyError")
    assert (__file__ in entry["stack"][-1], SECRET in written + replies[0].text) == (True, False)


def test_a_line_of_text_is_masked_and_stays_one_line(capsys, log_in):
    log_in("text")
    logging.getLogger("library").warning("No postgresql://u:%s@db/x\nforged", SECRET, extra={"fields": {"n": 1}})
    logging.getLogger("library").info("GET https://example.com/hook")
    [line] = capsys.readouterr().err.splitlines()
    assert (" warning: No postgresql://" in line, line.endswith("forged n=1"), SECRET in line) == (True, True, False)


@pytest.mark.parametrize("new_location", ["postgres"], indirect=True)
def test_the_fullest_log_is_json_and_holds_no_secret(replica, location):
    with headwater.connect(location) as hub:
        token = hub.token_create("airflow", role="admin").token
    server = replica(location.replace("@", f":{SECRET}@", 1), "--log-level", "debug").ready()
    for secret in (token, SECRET):
        headers = {"Authorization": f"Bearer {secret}", "Cookie": SECRET}
        server.post(EVENT | {"eventTime": SECRET}, headers=headers, params={"key": SECRET})
        server.post({"asset": SECRET}, "upstream", headers=headers)
        server.post({}, SECRET, headers=headers)
    assert (server.stop(), SECRET in server.log, token in server.log) == (0, False, False)
    posts = [(each["route"], each["status"], each["sender"]) for each in server.entries if each.get("method") == "POST"]
    assert posts[::3] == [("/api/v1/lineage", 400, "token:airflow"), ("/api/v1/lineage", 401, None)]


def test_sigterm_turns_readyz_off_finishes_requests_and_seals(replica, tmp_path):
    server, body = replica(tmp_path / "hub.db", HEADWATER_DRAIN_SECONDS="2").ready(), json.dumps(EVENT).encode()
    with connected(server.url, head("lineage", len(body)) + body[:10]) as under_way:
        server.process.terminate()
        eventually(lambda: http.get(f"{server.url}/readyz").status_code == 503)
        late = server.post(event("COMPLETE", "late", 1, "a", "c"))
        assert (late.status_code, late.headers["Connection"]) == (200, "close")
        eventually(lambda: "Stopping" in server.log)
        time.sleep(0.3)
        under_way.sendall(body[10:])
        assert (under_way.recv(12), server.process.wait(60)) == (b"HTTP/1.1 200", 0)
    with headwater.connect(tmp_path / "hub.db") as hub:
        assert (pairs(hub.downstream("a")), hub.verify().notes) == ({"a>b", "a>c"}, [])
    assert {each["severity"] for each in server.entries} == {"INFO"}


def test_sigterm_while_it_starts_is_no_failure(replica, tmp_path):
    server = replica(tmp_path / "hub.db")
    eventually(lambda: "Serving" in server.log)
    assert (server.stop(), "Traceback" in server.log) == (0, False)


def test_a_request_that_would_never_end_does_not_keep_the_process(replica, tmp_path):
    server = replica(tmp_path / "hub.db", HEADWATER_SHUTDOWN_SECONDS="2").ready()
    with closing(Store(str(tmp_path / "hub.db"))) as other, other.write(), ThreadPoolExecutor() as pool:
        waiting = pool.submit(server.post, {}, "rebuild")
        eventually(lambda: depth(server.url, "tasks") == 1)
        assert (server.stop(), is_shed(waiting.result()), "shutdown_seconds" in server.log) == (0, True, True)


def test_a_port_refuses_connections_until_its_server_is_ready_and_is_not_shared():
    with bound("127.0.0.1", 0) as first, bound(*(address := first.getsockname())) as second:
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address)
        listen(first)
        socket.create_connection(address).close()
        with pytest.raises(headwater.UsageError, match="can't listen there"):
            listen(second)
        with pytest.raises(headwater.UsageError, match="--port"), bound(*address):
            pass
