"""The official clients of Snowflake, Databricks and Redshift, against stand-ins that run the queries which they get."""

import gzip
import json
import os
import re
import socket
import threading
from datetime import UTC, datetime, timedelta
from select import select
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

import duckdb
import pytest
import sqlglot

import headwater
from tests.support.postgres import execute
from tests.support.query_history import edges, origins, reads, states, tables
from tests.support.stand_ins import standing_in

LOAD = "INSERT INTO t SELECT m FROM s"


def ago(hours):
    return datetime.now(UTC) - timedelta(hours=hours)


class Views:
    """A warehouse's system tables, in DuckDB."""

    def __init__(self, dialect, catalog, columns):
        self._dialect, self._database, self.forbidden = dialect, duckdb.connect(), []
        self._database.execute(f"ATTACH ':memory:' AS {catalog}")
        for table, names in columns.items():
            types = {name: "timestamptz" if name.endswith("_time") else "text" for name in names.split()}
            listed = ", ".join(f"{name} {'date' if name == 'event_date' else type}" for name, type in types.items())
            self._database.execute(
                f"CREATE SCHEMA IF NOT EXISTS {table.rpartition('.')[0]}; CREATE TABLE {table} ({listed})"
            )

    def add(self, table, **row):
        self._database.execute(
            f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", [*row.values()]
        )

    def query(self, sql):
        """The names and the rows, or None if it is forbidden."""
        if any(table in sql for table in self.forbidden):
            return None
        [sql] = sqlglot.transpile(sql.replace("system.", "sys."), self._dialect, "duckdb")
        found = self._database.cursor().sql(sql.replace(" +00:00'", "+00:00'")).to_arrow_table()
        return found.column_names, [list(row.values()) for row in found.to_pylist()]


@pytest.fixture
def snowflake(monkeypatch, tmp_path):
    monkeypatch.setenv("SNOWFLAKE_PASSWORD", "open sesame")
    monkeypatch.setenv("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "1")  # also off, but not as the pull sets it
    monkeypatch.setenv("SNOWFLAKE_HOME", str(tmp_path))
    queries = """query_id query_text query_type database_name schema_name session_id transaction_id user_name query_tag
        execution_status error_message start_time end_time rows_inserted rows_updated rows_deleted rows_unloaded"""
    access = "query_id query_start_time direct_objects_accessed base_objects_accessed objects_modified"
    usage = "snowflake.account_usage"
    views = Views("snowflake", "snowflake", {f"{usage}.query_history": queries, f"{usage}.access_history": access})

    def answer(path, query):
        sent = json.loads(gzip.decompress(service.body) if service.body[:1] == b"\x1f" else service.body or "{}")
        if path.endswith("login-request"):
            views.login = sent["data"]
            if sent["data"]["PASSWORD"] != "open sesame":
                return {"success": False, "code": "390100", "message": "Incorrect username or password."}
            tokens = {"token": "t", "masterToken": "m", "sessionId": 1, "validityInSeconds": 3600}
            return {
                "success": True,
                "data": tokens | {"masterValidityInSeconds": 3600, "parameters": [], "sessionInfo": {}},
            }
        if not path.endswith("query-request"):
            return {"success": True, "data": {}}
        found = views.query(sent["sqlText"]) if "account_usage" in sent["sqlText"] else (["status"], [])
        if found is None:
            return {
                "success": False,
                "code": "002003",
                "message": "Not authorized.",
                "data": {"sqlState": "42S02", "queryId": "e"},
            }
        names, rows = found
        types = [{"name": n.upper(), "type": "timestamp_ltz" if n.endswith("_time") else "text"} for n in names]
        cells = [[f"{each.timestamp():.9f}" if isinstance(each, datetime) else each for each in row] for row in rows]
        sizes = {"nullable": True, "scale": 9, "precision": 0, "length": 100_000, "byteLength": 100_000}
        result = {
            "rowtype": [each | sizes for each in types],
            "rowset": cells,
            "total": len(rows),
            "returned": len(rows),
        }
        return {
            "success": True,
            "data": result | {"queryId": "q", "queryResultFormat": "json", "statementTypeId": 4096},
        }

    def ran(id, hours, sql):
        when = {"start_time": ago(hours), "end_time": ago(hours), "execution_status": "SUCCESS", "session_id": 1}
        views.add(f"{usage}.query_history", query_id=id, query_text=sql, database_name="SHOP", user_name="ETL", **when)

    with standing_in(answer) as service:
        views.ran, views.service = ran, service
        views.flags = {"endpoint": service.url, "set": {"account": "acme-prod", "user": "lineage"}}
        yield views


def test_snowflake_resumes_and_looks_back(local_hub, snowflake):
    snowflake.ran("1", 9, "CREATE TEMP TABLE s AS SELECT m FROM raw")
    snowflake.ran("2", 1, LOAD)
    snowflake.ran("3", 0.5, "SELECT n FROM t")
    assert local_hub.pull("snowflake", **snowflake.flags).problems == []
    assert local_hub.pull("snowflake", **snowflake.flags).accepted == 0
    source = {"objectDomain": "Table", "objectName": "SHOP.PUBLIC.S", "columnName": "M"}
    written = [{"objectName": "SHOP.PUBLIC.T", "columns": [{"columnName": "N", "directSources": [source]}]}]
    late = {"query_id": "2", "query_start_time": ago(1), "objects_modified": json.dumps(written)}
    snowflake.add("snowflake.account_usage.access_history", **late)
    snowflake.ran("4", 2, "SELECT n FROM t")
    local_hub.pull("snowflake", **snowflake.flags)
    assert (edges(local_hub), origins(local_hub, "t", "n"), states(local_hub, "t")) == (
        ["raw>t"],
        {"raw.m"},
        ["COMPLETE"],
    )
    assert reads(local_hub, "snowflake:acme-prod.SHOP.PUBLIC.T") == {"ETL": 2}
    assert os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] == "true"
    assert str(snowflake.login["SESSION_PARAMETERS"]["CLIENT_TELEMETRY_ENABLED"]).lower() == "false"
    assert not [path for path, *_ in snowflake.service.requests if "telemetry" in path]


def test_snowflake_refusals(local_hub, snowflake, monkeypatch):
    snowflake.ran("1", 1, LOAD)
    snowflake.forbidden.append("access_history")
    [warning] = local_hub.pull("snowflake", **snowflake.flags).problems
    assert warning.where == "ACCESS_HISTORY"
    snowflake.forbidden.append("query_history")
    with pytest.raises(headwater.UsageError, match="GOVERNANCE_VIEWER"):
        local_hub.pull("snowflake", **snowflake.flags)
    monkeypatch.setenv("SNOWFLAKE_PASSWORD", "wrong")
    with pytest.raises(headwater.UsageError, match="Incorrect"):
        local_hub.pull("snowflake", **snowflake.flags)
    assert edges(local_hub) == ["s>t"]


def test_databricks(local_hub, monkeypatch, tmp_path):
    monkeypatch.setenv("DATABRICKS_TOKEN", "open-sesame")
    monkeypatch.setenv("DATABRICKS_CONFIG_FILE", str(tmp_path / "none"))
    history = """statement_id session_id executed_by execution_status statement_text statement_type error_message
        client_application query_source start_time end_time written_rows"""
    lineage = """entity_type entity_id entity_run_id source_table_full_name source_path target_table_full_name
        target_path created_by event_time event_date event_id statement_id direct_access
        source_column_name target_column_name"""
    columns = {"sys.query.history": history, "sys.access.table_lineage": lineage, "sys.access.column_lineage": lineage}
    views, results = Views("databricks", "sys", columns), []

    def chunk(number):
        return {"chunk_index": number, "external_links": [{"external_link": f"{service.url}/storage/{number}?sig=x"}]}

    def answer(path, query):
        """Each row is a chunk of its own."""
        if found := re.search(r"/(storage|chunks)/(\d+)$", path):
            return [results[int(found[2])]] if found[1] == "storage" else chunk(int(found[2]))
        if not service.body:
            return {}
        if (found := views.query(json.loads(service.body)["statement"])) is None:
            return {"status": {"state": "FAILED", "error": {"message": "[INSUFFICIENT_PERMISSIONS] No SELECT."}}}
        results[:] = [[each and str(each) for each in row] for row in found[1]]
        manifest = {"schema": {"columns": [{"name": each} for each in found[0]]}, "total_chunk_count": len(results)}
        return {"statement_id": "s", "status": {"state": "SUCCEEDED"}, "manifest": manifest, "result": chunk(0)}

    when = {"event_time": ago(1), "event_date": ago(1).date(), "target_table_full_name": "shop.mart.t"}
    views.add("sys.query.history", statement_id="1", execution_status="FINISHED", statement_text=LOAD, end_time=ago(1))
    views.add("sys.access.table_lineage", statement_id="1", source_table_full_name="shop.raw.s", **when)
    views.add(
        "sys.access.table_lineage", entity_type="JOB", entity_id="4", event_id="e", source_path="s3://b/in", **when
    )
    named = {"source_table_full_name": "shop.raw.s", "source_column_name": "m", "target_column_name": "n"}
    views.add("sys.access.column_lineage", statement_id="1", **named, **when)
    with standing_in(answer) as service:
        reports = [local_hub.pull("databricks", service.url, set={"warehouse": "w"}) for _ in range(2)]
        assert (reports[0].problems, reports[1].accepted) == ([], 0)
        views.forbidden.append("query.history")
        assert "can't be read" in local_hub.pull("databricks", service.url, set={"warehouse": "w"}).problems[0].cause
    assert (edges(local_hub), origins(local_hub, "shop.mart.t", "n")) == (["in>t", "s>t"], {"s.m"})
    assert {token for path, _, token in service.requests if "storage" in path} == {None}


@pytest.fixture
def redshift(postgres_database):
    """PostgreSQL, behind a relay that leaves out the client's start-up settings which only Redshift knows."""
    url = urlsplit(postgres_database)

    class Relay(BaseRequestHandler):
        def handle(self):
            self.request.recv(int.from_bytes(self.request.recv(4)) - 4, socket.MSG_WAITALL)
            start = f"\0\3\0\0user\0{url.username}\0database\0{url.path[1:]}\0\0".encode()
            with socket.create_connection((url.hostname, url.port)) as server:
                server.sendall((len(start) + 4).to_bytes(4) + start)
                other = {server: self.request, self.request: server}
                while data := (ready := select(list(other), [], [])[0][0]).recv(65_536):
                    # The client takes the server's version for a plain number.
                    other[ready].sendall(re.sub(rb" \(Debian[^\0]*", lambda found: b" " * len(found[0]), data))

    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, args=(0.01,)).start()
        yield f"redshift://{url.username}@127.0.0.1:{relay.server_address[1]}{url.path}?sslmode=disable"
        relay.shutdown()


def test_redshift(local_hub, postgres_database, redshift):
    long = f"{LOAD} WHERE m = '{'x' * 4_000}' UNION SELECT m FROM later"
    execute(
        postgres_database,
        f"""
        CREATE TABLE svv_user_info AS SELECT 'tester' AS user_name, false AS superuser, 'RESTRICTED' AS syslog_access;
        CREATE TABLE sys_query_history AS
        SELECT 10 AS user_id, id AS query_id, id AS transaction_id, 1 AS session_id, 'default' AS query_label,
            'shop'::char(9) AS database_name, 'success'::char(10) AS status, NULL AS error_message, 0 AS returned_rows,
            now() AT TIME ZONE 'UTC' AS start_time, now() AT TIME ZONE 'UTC' AS end_time, left(sql, 4000) AS query_text
        FROM (VALUES (1, $${long}$$), (2, 'INSERT INTO undone SELECT m FROM s')) AS v (id, sql);
        CREATE TABLE sys_query_text AS
        SELECT 1 AS query_id, n AS sequence, substr($${long}$$, n * 4000 + 1, 4000) AS text
        FROM generate_series(0, 1) n;
        CREATE TABLE sys_transaction_history AS SELECT 2 AS transaction_id, 'rolledback' AS status""",
    )
    [warning] = local_hub.pull("redshift", redshift).problems
    assert "only its own statements" in warning.cause
    assert (edges(local_hub), states(local_hub, "undone")) == (["later>t", "s>t"], ["FAIL"])
    execute(postgres_database, "UPDATE svv_user_info SET superuser = true; DROP TABLE sys_query_text")
    assert "SYS_QUERY_TEXT" in [each.where for each in local_hub.pull("redshift", redshift).problems]
    assert (edges(local_hub), tables(local_hub)) == (["later>t", "s>t"], {"later", "s", "t", "undone"})
