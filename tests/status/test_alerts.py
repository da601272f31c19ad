"""Who is told of an incident, and how often."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

import headwater
from headwater.hub.operations.status.deliveries import DeliveryRequest
from headwater.model.errors import NotFoundError, UsageError
from tests.support.events import day, run, send
from tests.support.postgres import execute
from tests.support.servers import command
from tests.support.waiting import eventually


def broken(hub, owner="ana"):
    """`orders` has failed, and feeds a report of its own owner's and two of Bo's."""
    send(hub, run("load", 1, [], "orders"), run("draw", 1.1, "orders", "one two three"))
    send(hub, run("load", 2, [], "orders", end="FAIL"))
    if owner:
        hub.annotate("orders", owner=owner)
    for report, its_owner in {"one": "ana", "two": "bo", "three": "bo"}.items():
        hub.annotate(report, kind="report", owner=its_owner)


def told(hub, webhook):
    before = len(webhook.posts)
    hub.status(notify=True, webhook={name: f"{webhook.url}/{name}" for name in ("ana", "bo", "*")})
    return dict(webhook.posts[before:])


def test_each_owner_is_told_once_and_again_when_it_is_resolved(any_hub, webhook, monkeypatch):
    hub = any_hub
    if hub.backend.store:
        monkeypatch.setenv("HEADWATER_PUBLIC_URL", "https://lineage.example.com/")
    broken(hub)
    first = told(hub, webhook)
    assert [path for path, _ in webhook.posts] == ["/ana", "/bo"]
    assert "bigquery:shop.dw.orders failed to be written" in first["/ana"]
    assert "2 of your reports may be wrong" in first["/bo"]
    assert "dw.one" not in first["/bo"]
    page = "https://lineage.example.com" if hub.backend.store else hub.backend.address
    assert f"{page}/?incident={hub.status().incidents[0].id}\n" in first["/bo"]
    assert first["/bo"].endswith(f"{page}/?asset=bigquery:shop.dw.orders")
    send(hub, run("load", 2.001, [], "orders", end="FAIL"))
    assert told(hub, webhook) == {}
    send(hub, run("load", 2.1, [], "orders"))
    assert [("Resolved" in text) for text in told(hub, webhook).values()] == [True, True]
    assert told(hub, webhook) == {}
    send(hub, run("load", 2.2, [], "orders", end="FAIL"))
    assert list(told(hub, webhook)) == ["/ana", "/bo"]


def test_concurrent_callers_send_each_message_once(hub, location, webhook):
    broken(hub, owner=None)

    def call(_):
        with headwater.connect(location) as own:
            told(own, webhook)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(call, range(4)))
    assert sorted(path for path, _ in webhook.posts) == ["/*", "/ana", "/bo"]


def test_a_message_that_failed_or_whose_sender_died_is_sent_later(local_hub, webhook, clock):
    clock(3)
    broken(local_hub)
    [incident] = local_hub.status(notify=True, dry_run=True).incidents
    assert local_hub.backend.run(DeliveryRequest(incident.id, "bo", False, "claim"))
    webhook.fail_next((500, "down"))
    assert told(local_hub, webhook) == {}
    assert list(told(local_hub, webhook)) == ["/ana"]
    clock(3.01)
    assert list(told(local_hub, webhook)) == ["/bo"]


def test_an_owner_who_may_have_been_told_hears_that_it_is_resolved(local_hub, webhook):
    broken(local_hub)
    assert local_hub.backend.run(DeliveryRequest(local_hub.status().incidents[0].id, "bo", False, "claim"))
    send(local_hub, run("load", 2.1, [], "orders"))
    assert [(path, "Resolved" in text) for path, text in told(local_hub, webhook).items()] == [("/bo", True)]


def test_acknowledging_and_muting_stop_alerts_and_outlast_a_rebuild(hub, webhook, clock):
    clock(3)
    broken(hub)
    hub.mute("orders", until=day(4))
    status = hub.status()
    assert (status.incidents, len(status.muted), told(hub, webhook)) == ([], 1, {})
    clock(4.1)
    hub.mute("two")
    hub.mute("three")
    assert list(told(hub, webhook)) == ["/ana"]
    hub.unmute("two")
    hub.acknowledge(status.muted[0].id, note="On it.")
    hub.rebuild()
    status = hub.status()
    assert (status.incidents[0].acknowledged.note, len(status.mutes), told(hub, webhook)) == ("On it.", 1, {})
    with pytest.raises(NotFoundError):
        hub.acknowledge("0123456789")
    with pytest.raises(UsageError, match="past"):
        hub.mute("orders", until=day(1))


def test_a_redacted_error_is_gone_from_what_the_hub_remembers(hub):
    failure = run("load", 2, [], "orders", end="FAIL")
    failure[1]["run"]["facets"] = {"errorMessage": {"message": "No such customer: Edward Hyde"}}
    send(hub, failure)
    assert "Edward Hyde" in hub.status().incidents[0].detail
    send(hub, run("load", 3, [], "orders"))
    hub.redact("Edward Hyde")
    assert "Hyde" not in repr(hub.status())


def test_the_command_the_route_and_the_gauges_agree(server):
    with headwater.connect(server) as hub:
        send(hub, run("load", 1, [], "orders"))
        quiet = command("--hub", server, "status")
        assert (quiet.returncode, "Not checked:" in quiet.stdout) == (0, True)
        broken(hub)
    done = command("--hub", server, "status", "--json")
    assert done.returncode == 1
    assert json.loads(done.stdout)["incidents"] == httpx.get(f"{server}/api/v1/status").json()["incidents"]
    gauges = 'headwater_incidents{reason="failed_run"} 1.0', "headwater_reports_affected 3.0"
    eventually(lambda: set(gauges) <= set(httpx.get(f"{server}/metrics").text.splitlines()))


def test_a_source_that_fails_is_an_incident_with_no_owner(local_hub, webhook, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "headwater.toml").write_text('project = "shop"\n[sources.sql]\ningest = "a.sql"\n')
    local_hub.sync()
    assert "shop/sql fails to sync" in told(local_hub, webhook)["/*"]
    local_hub.sync()
    assert told(local_hub, webhook) == {}
    (tmp_path / "a.sql").write_text("CREATE TABLE a AS SELECT 1 AS one")
    local_hub.sync()
    assert "Resolved: shop/sql" in told(local_hub, webhook)["/*"]


SHOP = """
CREATE TABLE orders AS SELECT n AS id, (10 + n % 17)::float8 AS amount FROM generate_series(1, 2000) n;
CREATE VIEW clean AS SELECT id, amount FROM orders;
CREATE VIEW board AS SELECT id, amount * 2 AS doubled FROM clean
"""
SOURCES = """
[sources.tables]
scan = "${SHOP}"

[sources.values]
profile = "${SHOP}"
every = "1s"
"""


def test_a_follower_tells_the_origins_owner_once_across_a_kill(postgres_database, webhook, tmp_path):
    execute(postgres_database, SHOP)
    (tmp_path / "headwater.toml").write_text(SOURCES)
    location, log = tmp_path / "hub.db", tmp_path / "log"
    line = [sys.executable, "-m", "headwater", "--hub", location, "sync", "--follow"]
    line += [f"--webhook={name}={webhook.url}/{name}" for name in ("ana", "bo", "*")]

    @contextmanager
    def following():
        with log.open("a") as output:
            process = subprocess.Popen(line, cwd=tmp_path, env=os.environ | {"SHOP": postgres_database}, stderr=output)
        try:
            yield
        finally:
            process.kill()
            process.wait()

    def wait_for_profiles(count):
        goal = log.read_text().count("values: done") + count
        eventually(lambda: log.read_text().count("values: done") >= goal)

    with headwater.connect(location) as hub, following():
        wait_for_profiles(5)
        hub.annotate("public.orders", owner="ana")
        hub.annotate("public.clean", owner="bo")
        hub.annotate("public.board", owner="ana", kind="report")
        execute(postgres_database, "UPDATE orders SET amount = amount * 100")
        eventually(lambda: "Told ana" in log.read_text())
        [incident] = hub.status().incidents
        assert incident.cause == hub.why("public.board").suspects[0].fqn
        assert (incident.cause.endswith(".orders"), len(incident.symptoms)) == (True, 3)
    with following():
        wait_for_profiles(10)
        [(path, text)] = webhook.posts
        assert (path, f"{incident.cause} has odd values" in text, "100 times" in text) == ("/ana", True, True)
        execute(postgres_database, "UPDATE orders SET amount = amount / 100")
        wait_for_profiles(5)
    assert [(path, f"Resolved: {incident.cause}" in text) for path, text in webhook.posts[1:]] == [("/ana", True)]
