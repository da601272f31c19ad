"""BigQuery's official client against a stand-in, and a driver that is asked nothing."""

import json
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import ModuleType

import pandas as pd
import pandas_gbq
import pytest
from google.api_core.exceptions import BadRequest
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery

import headwater
from tests.tracking.lineage import lineage

pytestmark = pytest.mark.filterwarnings("ignore:.*(BigQuery Storage|google-cloud-bigquery)")

TABLES = {"orders": ["id", "amount"], "rates": ["id", "rate"], "copied": ["id", "rate"]}
DUES = "SELECT id, amount * rate AS due FROM shop.orders JOIN shop.rates USING (id)"
DUE = {"id": "orders.id", "due": "orders.amount rates.rate"}


def schema(names):
    return {"fields": [{"name": name, "type": "INTEGER"} for name in names]}


class BigQueryStandIn(BaseHTTPRequestHandler):
    """Every query gives one row of `id` and `due`, and a job that names the table `broken` fails."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path, jobs = self.path.partition("?")[0], self.server.jobs
        result = {"schema": schema(["id", "due"]), "rows": [{"f": [{"v": "1"}, {"v": "2"}]}], "totalRows": "1"}
        reference = {"projectId": "acme", "jobId": path.rpartition("/")[2]}
        if table := re.search(r"/tables/(\w+)$", path):
            named = {"projectId": "acme", "datasetId": "shop", "tableId": table[1]}
            return self.reply({"tableReference": named, "schema": schema(TABLES.get(table[1], ["id", "due"]))})
        if "/queries" in path or path.endswith("/data"):
            return self.reply(result | {"jobComplete": True, "jobReference": reference})
        if self.command == "POST" and path.endswith("/jobs"):
            job = json.JSONDecoder().raw_decode(body[body.index(b"{") :].decode(errors="replace"))[0]
            failure = {"errorResult": {"reason": "invalid", "message": "no"}} if "broken" in json.dumps(job) else {}
            jobs[job["jobReference"]["jobId"]] = job | {"status": {"state": "DONE", **failure}}
            return self.reply(job | {"status": {"state": "RUNNING"}})
        return self.reply(jobs.get(reference["jobId"], {}))

    do_POST = do_GET

    def reply(self, document):
        body = json.dumps(document).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def client():
    Path("in.csv").write_text("id,due\n1,2\n")
    with ThreadingHTTPServer(("127.0.0.1", 0), BigQueryStandIn) as server:
        server.jobs = {}
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        options = {"api_endpoint": f"http://127.0.0.1:{server.server_port}"}
        with bigquery.Client("acme", AnonymousCredentials(), client_options=options) as made:
            yield made
        server.shutdown()


def test_queries_and_loads(client):
    with headwater.track("job") as block:
        client.query(DUES).to_dataframe(create_bqstorage_client=False).to_csv("job.csv", index=False)
        rows = client.query_and_wait(DUES)
        client.load_table_from_dataframe(rows.to_dataframe(create_bqstorage_client=False), "shop.loaded").result()
        pd.DataFrame([{"owed": row.due} for row in client.query(DUES).result()]).to_csv("rows.csv", index=False)
        client.query(DUES, bigquery.QueryJobConfig(destination="acme.shop.placed")).result()
        client.query(f"CREATE TABLE shop.unwaited AS {DUES}")
        client.query(f"CREATE TABLE shop.tried AS {DUES}", bigquery.QueryJobConfig(dry_run=True))
        with pytest.raises(BadRequest):
            client.query(f"CREATE TABLE shop.broken AS {DUES}").result()
        client.copy_table("shop.rates", "shop.copied").result()
    others = {"rows": {"owed": DUE["due"]}, "copied": {"id": "rates.id", "rate": "rates.rate"}}
    assert lineage() == dict.fromkeys(["job", "loaded", "placed", "unwaited"], DUE) | others
    assert block.gaps == []
    with headwater.connect() as hub:
        assert hub.show("loaded").fqn == "bigquery:acme.shop.loaded"


def test_pandas_gbq(client):
    with headwater.track("job") as block:
        frame = pandas_gbq.read_gbq(DUES, bigquery_client=client, progress_bar_type=None)
        frame.to_csv("out.csv", index=False)
        pandas_gbq.to_gbq(pd.read_csv("in.csv"), "shop.sent", if_exists="append", bigquery_client=client)
    assert (lineage(), block.gaps) == ({"out": DUE, "sent": {"id": "in.id", "due": "in.due"}}, [])


class AnyCursor:
    description, rowcount = None, 1

    def __init__(self, owner):
        self._owner = owner

    def execute(self, sql):
        self.description = None if "INTO" in sql else [("due",)]

    def fetchall(self):
        return [(1,)]


class AnyConnection:
    __module__ = "pymssql"

    def cursor(self):
        return AnyCursor(self)

    def commit(self):
        pass

    def rollback(self):
        pass


def test_another_driver_gets_its_columns_from_the_hub_or_has_a_gap(monkeypatch):
    module = ModuleType("pymssql")
    module.connect = lambda **_: AnyConnection()
    monkeypatch.setitem(sys.modules, "pymssql", module)

    def read():
        with headwater.track("job") as block:
            cursor = module.connect(server="db", database="shop").cursor()
            cursor.execute("SELECT o.amount * rate AS due FROM orders o JOIN rates r ON o.id = r.id")
            pd.DataFrame(cursor.fetchall(), columns=["due"]).to_csv("out.csv", index=False)
        return block.gaps

    assert "rate could be from more than one source" in read()[0]
    with headwater.track("fill"):
        connection = module.connect(server="db", database="shop")
        connection.cursor().execute("SELECT a AS id, b AS amount INTO orders FROM raw")
        connection.cursor().execute("SELECT a AS id, c AS rate INTO rates FROM raw")
        connection.commit()
    assert (read(), lineage()) == ([], {"out": {"due": DUE["due"]}})
