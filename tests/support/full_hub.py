"""A small hub with a row in every table, and a record of every kind."""

import json
import tempfile
from contextlib import chdir, closing
from pathlib import Path

import httpx

from headwater import Hub
from headwater.hub.embedded import EmbeddedBackend
from headwater.hub.operations.publishing.outbox import SettleRequest
from headwater.ingest.batch import IngestBatch
from headwater.ingest.committer import Committer
from headwater.model.events.permits import Permit
from headwater.model.results.publishing import Destination, Message, Refusal, Settlement
from headwater.store.log import rederivations
from headwater.store.store import Store
from tests.support import cloud
from tests.support import events as ev
from tests.support.servers import served

OUTLET = Destination("openlineage", "https://lineage.example")
PRUNED_BEFORE = ev.day(12)
_LOCATION = "/v1/projects/shop/locations/eu"


def _nights():
    orders = ev.dataset(
        "orders",
        schema=ev.schema("id", "amount"),
        columnLineage=ev.column_lineage(id="raw.id", amount="raw.cents", filters=["raw.state"]),
        ownership={"owners": [{"name": "sales@shop.example"}]},
        documentation={"description": "One row an order."},
    ) | {"outputFacets": {"outputStatistics": {"rowCount": 120}}}
    raw = ev.dataset("raw", schema=ev.schema("id", "cents", "state"))
    for night in range(20):
        parent = ev.reference("nightly", f"n{night}")
        yield ev.run("nightly", night, "raw", "orders", run_id=f"n{night}", lasts=0.1)
        end = "FAIL" if night in (5, 17) else "COMPLETE"
        yield ev.run("clean", night + 0.01, [raw], [orders], run_id=f"c{night}", parent=parent, end=end)


def _other_work():
    tested = ev.dataset("orders", dataQualityAssertions={"assertions": [{"assertion": "unique", "success": False}]})
    query = "INSERT INTO shop.dw.revenue SELECT sum(amount) AS total, rate FROM shop.dw.orders, shop.dw.rates"
    beats = [2 + beat / 4 for beat in range(70)]
    return [
        *ev.run("test", 19.5, [tested], [], run_id="t"),
        *ev.run("total", 19.6, "orders rates", "revenue", run_id="s", sql={"query": query}),
        *ev.run("stage", 3, "raw", "scratch", run_id="a"),
        *ev.run("swap", 4, [], [ev.lifecycle("archive", "RENAME", "scratch")], run_id="b"),
        *(ev.event("RUNNING", "tail", day, "kafka://broker:9092/clicks", "clicks", streaming=True) for day in beats),
        *(ev.event("COMPLETE", "sweep", 13 + n / 10, f"batch_{n}", "swept", run_id=str(n)) for n in range(50)),
        *(ev.event("COMPLETE", f"app_{n}", 13 + n / 10, "raw", "copied") for n in range(50)),
        ev.declaration("report", 1, "revenue", "board"),
        ev.declaration("old", 1, "raw", "legacy"),
        *(
            ev.dataset_event(1, ev.dataset(f"s3://lake/{each}", symlinks=ev.symlinks(each)))
            for each in ("raw", "rates")
        ),
    ]


def _define_a_procedure(hub):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        body = "INSERT shop.ops.b SELECT n FROM shop.ops.a"
        Path("keep.sql").write_text(f"CREATE PROCEDURE shop.ops.keep() BEGIN {body}; END")
        assert hub.ingest("keep.sql", dialect="bigquery", set={"root": "."}).accepted


def read_a_history(hub):
    lines = (f"{ev.day(day):%F %T} UTC [{day}] ada@till LOG:  statement: SELECT n FROM sums\n" for day in (2, 3, 19))
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("till.log").write_text("".join(lines))
        assert hub.ingest("till.log", namespace="postgres://till").accepted == 3


def _edit(hub):
    hub.alias("custom:ledger", "revenue")
    hub.alias("custom:mistake", "board")
    hub.alias("custom:mistake", "board", remove=True)
    hub.alias("s3://lake/rates", "bigquery:shop.dw.rates", remove=True)
    hub.alias("gs://old-lake", "gs://lake")
    hub.link("s3://drop/in/*.csv", to="board")
    hub.retire("old")
    hub.annotate("orders", column="amount", description="In euros.", tag=["money"])
    ev.send(hub, ev.run("restock", 19, "orders", "stock", end="FAIL"))
    hub.acknowledge(next(each.id for each in hub.status().incidents if each.cause.endswith("stock")))
    hub.mute("orders")
    hub.annotate("orders", manual_change="Removed the test orders of Mr Hyde.", at=ev.day(19.4))
    hub.link("dw.clicks", to="board", description="By hand, monthly.")
    hub.entry_group("finance")
    hub.entry_type("report", field=["audience"])
    hub.entry("board", group="finance", type="report", asset="board", set={"audience": "directors"})
    hub.rebuild(fold_paths=False)
    hub.rebuild(fold_paths=True)


def _slip(hub):
    """Another project's drop is withdrawn once the table's writer is heard of, and the table is then deleted."""
    drop = ev.event("COMPLETE", "tidy", 19.8, [], [ev.lifecycle("junk", "DROP")])
    drop["job"]["namespace"] = "other"
    early = IngestBatch(hub.backend.store.reader, "token:other", Permit(["other"], []))
    early.add_event("a request", json.dumps(drop).encode())
    Committer(hub.backend.store).commit([early], 10)
    ev.send(hub, ev.run("try", 19.7, "raw", "junk", run_id="j"))
    hub.delete("junk")


def _call_the_lineage_api(url):
    with httpx.Client(base_url=url) as client:

        def post(path, body, **query):
            return client.post(path, json=body, params=query).raise_for_status().json()["name"]

        began, process = ev.day(15).isoformat(), post(f"{_LOCATION}/processes", {"displayName": "copy"})
        link = {end: {"fullyQualifiedName": f"bigquery:shop.dw.{name}"} for end, name in _ENDS.items()}
        for _ in range(2):
            run = post(f"/v1/{process}/runs", {"startTime": began, "state": "COMPLETED"})
            post(f"/v1/{run}/lineageEvents", {"startTime": began, "links": [link]})
        client.delete(f"/v1/{run}").raise_for_status()


_ENDS = {"source": "orders", "target": "mirror"}


def _publish(hub):
    refusal = Refusal(Message("1", "event", "record 1 of the log", "{}"), "It was too large.", ev.day(20))
    hub.backend.run(SettleRequest(OUTLET, Settlement(2**40, receipts=[(1, 2)], refused=[refusal], processes=["copy"])))


def fill(location):
    """Returns an admin's token."""
    with Hub(EmbeddedBackend(location, "local:keeper")) as hub:
        ev.send(hub, [event for run in _nights() for event in run], _other_work())
        temporary = f"{cloud.SCRIPT}.one"
        steps = [
            ("CREATE TEMP TABLE one AS SELECT n FROM a.s", temporary, "a.s"),
            ("INSERT b.t (n) SELECT n FROM one", "b.t", temporary),
        ]
        jobs = [
            cloud.Job(sql, into, [read], id=f"script_job_s_{number}", parent="s")
            for number, (sql, into, read) in enumerate(steps)
        ]
        cloud.ingest(hub, *(job.audit() for job in jobs))
        _define_a_procedure(hub)
        read_a_history(hub)
        _edit(hub)
        _slip(hub)
        with served(location) as url:
            httpx.post(f"{url}/api/v1/lineage", json={"eventTime": "soon", "job": {"namespace": "etl", "name": "x"}})
            _call_the_lineage_api(url)
        _publish(hub)
        assert hub.prune(before=PRUNED_BEFORE).heartbeats
        assert hub.redact("Mr Hyde").records == 1
        hub.token_create("gone", role="producer", namespace=["etl"])
        hub.token_revoke("gone")
        token = hub.token_create("keeper", role="admin").token
        hub.gaps()  # which saves the jobs' uses
        ev.send(hub, ev.run("peek", 20, "orders", []))  # and this leaves them behind
        assert hub.verify().ok
        hub.annotate("board", owner=["finance@shop.example"])  # which leaves the search index behind
        with hub.backend.store.write() as session:
            rederivations.retry_later(session, {1: 20})
    return token


def rows_of(location, tables=None):
    with closing(Store(location)) as store, store.read() as session:
        own = tables or [name for name in session.table_names() if not name.startswith("hw_terms")]
        return {name: sorted(session.rows(f"SELECT * FROM {name}"), key=repr) for name in own}
