"""Each system's exports and logs, as people save them."""

import csv
import json
import os
from datetime import datetime

import pyarrow
import pyarrow.parquet
import pytest

from headwater.sources.history.exports import sorting
from tests.support.events import day
from tests.support.query_history import SNOWFLAKE, assets, edges, origins, read, reads, snowflake_rows, states, tables

STEPS = ["CREATE TEMP TABLE a AS\nSELECT n FROM s", "INSERT INTO t (n) SELECT n FROM a", "SELECT n FROM t"]
LOAD = "INSERT INTO t (n) SELECT n FROM s"


def save(path, rows):
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    elif path.suffix == ".json":
        path.write_text(json.dumps(rows, indent=2))
    else:
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, sorted(rows[0]), delimiter=";" if path.suffix == ".csv" else "\t")
            writer.writeheader()
            writer.writerows(rows)
    return path


@pytest.mark.parametrize(
    ("name", "column", "spelled"),
    [
        ("h.csv", str.upper, lambda time: f"{time:%F %T}.000 +0000"),
        ("h.csv", lambda name: name.replace("_", " ").title(), lambda time: f"{time:%d %b %Y %H:%M:%S}"),
        ("h.tsv", str.lower, lambda time: f"{time:%FT%T}Z"),
        ("h.json", str.upper, lambda time: int(time.timestamp() * 1e3)),
        ("h.json", str.lower, lambda time: f"{time.timestamp():.9f}"),
        ("h.parquet", str.upper, lambda time: time),
    ],
)
def test_any_format_case_order_and_spelling_of_times(local_hub, tmp_path, name, column, spelled):
    rows = [
        {column(key): spelled(datetime.fromisoformat(cell)) if "time" in key else cell for key, cell in row.items()}
        for row in snowflake_rows(*STEPS)[::-1]
    ]
    assert local_hub.ingest(save(tmp_path / name, rows), namespace=SNOWFLAKE).problems == []
    assert (edges(local_hub), reads(local_hub, "t")) == (["s>t"], {"ETL": 1})
    assert read(local_hub, snowflake_rows(*STEPS), snowflake_rows(*STEPS)).accepted == 0


def test_a_history_that_does_not_fit_in_memory(local_hub, monkeypatch):
    monkeypatch.setattr(sorting, "_HELD_BYTES", 2_000)
    read(local_hub, [row for night in range(9) for row in snowflake_rows(*STEPS, start=night)][::-1])
    assert (edges(local_hub), len(states(local_hub, "t"))) == (["s>t"], 9)


def test_what_is_wrong_is_said_and_not_kept(local_hub, tmp_path):
    path = save(tmp_path / "h.csv", snowflake_rows(LOAD, ("SELECT 'secret'", {"end_time": "soon"})))
    assert "Give --namespace" in local_hub.ingest(path).problems[0].cause
    [problem] = local_hub.ingest(path, namespace=SNOWFLAKE).problems
    assert (problem.where[-7:], problem.cause[:21]) == ("h.csv:3", "'soon' is not a time.")
    assert (edges(local_hub), {each.body for each in local_hub.rejected()}) == (["s>t"], {""})


def table(name, *columns, **more):
    return {"objectDomain": "Table", "objectName": f"SHOP.PUBLIC.{name}", "columns": list(columns)} | more


def test_snowflakes_own_lineage_comes_first(local_hub):
    made = {"columnName": "N", "directSources": [table("B", columnName="M"), table("$SYS_VIEW_1", columnName="M")]}
    access = {
        "query_id": "q0-0",
        "direct_objects_accessed": json.dumps([table("A"), table("B"), {"objectName": "TRUNCATED", "objectId": -1}]),
        "base_objects_accessed": [table("BEHIND", {"columnName": "X"})],
        "objects_modified": [table("T", made, {"columnId": -1, "columnName": "TRUNCATED"})],
    }
    assert "Give both" in read(local_hub, [access]).problems[0].cause
    read(local_hub, [access], snowflake_rows("INSERT INTO t SELECT m FROM a JOIN b ON a.id = b.id"))
    assert (edges(local_hub), origins(local_hub, "t", "n")) == (["a>t", "b>t"], {"b.m"})
    assert origins(local_hub, "t", "n", "INDIRECT") == {"a.id", "b.id"}
    assert reads(local_hub, "behind", "x") == {"ETL": 1}


@pytest.mark.parametrize("order", [[(0, 1, 2)], [(0,), (1,), (2,)], [(2,), (1,), (0,)]])
def test_databricks_tables_together_or_apart(local_hub, order):
    time, event = str(day(0)), {"statement_id": "s1", "event_time": str(day(0)), "created_by": "etl"}
    edge = event | {"source_table_full_name": "shop.raw.v", "target_table_full_name": "shop.mart.t"}
    behind = edge | {"source_table_full_name": "shop.raw.behind", "direct_access": False}
    query = {"statement_id": "s1", "execution_status": "FINISHED", "start_time": time, "end_time": time}
    query |= {"executed_by": "etl", "statement_text": "INSERT INTO shop.mart.t (n) SELECT m FROM Shop.raw.V"}
    files = [[edge, behind], [edge | {"source_column_name": "m", "target_column_name": "n"}], [query]]
    for together in order:
        read(local_hub, *(files[each] for each in together), namespace="databricks://acme")
    assert (edges(local_hub), origins(local_hub, "t", "n"), states(local_hub, "t")) == (["v>t"], {"v.m"}, ["COMPLETE"])
    assert reads(local_hub, "v") == reads(local_hub, "behind") == {"etl": 1}


@pytest.mark.parametrize("order", [[(0, 1, 2)], [(0,), (1,), (2,)], [(2,), (1,), (0,)], [(1,), (0,), (2,)]])
@pytest.mark.parametrize("seam", [3_999, 4_000])
def test_redshifts_views_together_or_apart(local_hub, tmp_path, seam, order):
    start = "INSERT INTO t (n) -- note\\nSELECT n FROM s WHERE m = '{}' UNION SELECT n FROM"
    long = start.format("x" * (seam - len(start) + 2)) + " later"
    shared = {"user_id": 100, "session_id": 1, "database_name": "shop  ", "status": "success ", "end_time": str(day(0))}
    texts = [long[:4_000].rstrip(), "SELECT n INTO #a FROM s", "INSERT INTO undone SELECT n FROM #a"]
    files = [
        [shared | {"query_id": id, "transaction_id": id, "query_text": sql} for id, sql in enumerate(texts, 1)],
        [{"query_id": 1, "sequence": n, "text": long[n * 4_000 :][:4_000].rstrip()} for n in (1, 0)],
        [{"transaction_id": 3, "status": "rolledback"}],
    ]
    for together in order:
        paths = [save(tmp_path / f"{each}.csv", files[each]) for each in together]
        assert not local_hub.ingest(paths, namespace="redshift://acme.us-east-1:5439").rejected
    assert (edges(local_hub), states(local_hub, "undone")) == (["later>t", "s>t"], ["FAIL"])
    assert len(states(local_hub, "t")) == 1


@pytest.mark.parametrize(
    ("prefix", "setting"),
    [
        ("{} UTC [{pid}]: [3-1] user=etl,db=shop,app=psql,client=10.0.0.1 ", None),
        ("{} UTC:10.0.0.1(5012):etl@shop:[{pid}]:", None),
        ("[{pid}] {}.120 CET etl@shop 3/17 ", None),
        ("{} +01 6b345200.{pid} db=shop user=etl ", None),
        ("{} UTC shop etl {pid} ", "%t %d %u %p "),
    ],
)
def test_postgres_prefixes(local_hub, prefix, setting):
    steps = [(1, "BEGIN"), (2, LOAD), (1, "INSERT INTO u SELECT n\n\tFROM s"), (1, "ROLLBACK")]
    log = "".join(f"{prefix.format('2025-03-01 10:00:00', pid=pid)}LOG:  statement: {sql}\n" for pid, sql in steps)
    assert read(local_hub, log, set={"log_line_prefix": setting} if setting else {}).problems == []
    assert (edges(local_hub), states(local_hub, "shop.public.u")) == (["s>t"], ["FAIL"])
    assert local_hub.show("t").operational.runs[0].actor == "etl"


def test_a_materialized_view_that_is_older_than_clickhouses_log(local_hub):
    row = {"type": "QueryFinish", "event_time": "2025-03-01 10:00:00", "query_id": "q", "current_database": "web"}
    row |= {"query_kind": "Insert", "query": LOAD, "tables": "['mart.daily','web.s','web.t']", "views": "['mart.mv']"}
    read(local_hub, [row], namespace="clickhouse://ch:8123")
    assert edges(local_hub) == ["s>t", "t>daily"]


def test_mysql_8s_log(local_hub):
    entries = [
        "Connect\tetl@localhost on  using Socket",
        "Init DB\tshop",
        "Query\tSET autocommit=0",
        "Prepare\tINSERT INTO t (n) SELECT n FROM s WHERE n = ?",
        'Execute\tINSERT INTO t (n) SELECT n\n\nFROM s WHERE n = "a"',
        "Query\tcommit",
        "Query\tINSERT INTO u SELECT n FROM s",
        "Quit\t",
    ]
    log = "".join(f"2025-03-01T10:00:0{n}.000001Z\t   12 {entry}\n" for n, entry in enumerate(entries))
    read(local_hub, log, namespace="mysql://db")
    assert (edges(local_hub), states(local_hub, "shop.t"), states(local_hub, "u")) == (["s>t"], ["COMPLETE"], ["FAIL"])


def test_counters_are_declared_and_a_later_export_adds_only_what_is_new(local_hub, tmp_path):
    for calls in (5, 3_000, 3_000, 4_000):
        rows = [
            {"queryid": n, "query": sql, "calls": calls}
            for n, sql in enumerate([LOAD + " WHERE n > $1", "DROP TABLE t"])
        ]
        os.utime(path := save(tmp_path / "s.csv", rows), (day(calls / 1_000).timestamp(),) * 2)
        local_hub.ingest(path, namespace="postgres://db", default_database="shop")
    [edge] = local_hub.upstream("t").edges
    assert (edge.evidence, local_hub.show("s").operational.usage.reads) == ("declared", 4_000)


def test_names_are_those_of_other_sources(local_hub, tmp_path):
    (tmp_path / "t.sql").write_text('CREATE TABLE "Mixed" AS SELECT n FROM "S"')
    local_hub.ingest(tmp_path / "t.sql", namespace=SNOWFLAKE, default_database="shop")
    before = assets(local_hub)
    read(local_hub, snowflake_rows('INSERT INTO shop.public."Mixed" SELECT n FROM s, snowflake.account_usage.tables'))
    assert (assets(local_hub), tables(local_hub)) == (before, {"mixed", "s"})


def clickhouse_row(number, sql, *names):
    row = {"type": "QueryFinish", "event_time": str(day(number / 100)), "query_id": f"q{number}", "query": sql}
    return row | {"current_database": "d", "tables": list(names)}


@pytest.mark.parametrize("layout", ["FORMAT JSON", "an editor's JSON", "Parquet"])
def test_clickhouses_temporary_table_that_is_created_empty(local_hub, tmp_path, layout):
    own, path = "_temporary_and_external_tables.`_tmp_1`", tmp_path / "log.json"
    rows = [
        clickhouse_row(0, "CREATE TEMPORARY TABLE a (n Int32)", "d.a"),
        clickhouse_row(1, "INSERT INTO a (n) SELECT n FROM s", own, "d.s"),
        clickhouse_row(2, "INSERT INTO t (n) SELECT n FROM a", own, "d.t"),
    ]
    if layout == "Parquet":  # which has enums as bytes
        path = save(tmp_path / "log.parquet", [row | {"type": b"QueryFinish"} for row in rows])
    elif layout == "FORMAT JSON":
        save(path, {"meta": [{"name": "type"}], "data": rows, "rows": 3, "statistics": {"elapsed": 1}})
    else:
        save(path, {"SELECT * FROM system.query_log": rows})
    assert local_hub.ingest(path, namespace="clickhouse://ch:8123").problems == []
    assert (tables(local_hub), edges(local_hub), origins(local_hub, "t", "n")) == ({"s", "t"}, ["s>t"], {"s.n"})


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([f"USE d; {LOAD} WHERE n <> ';'; SELECT 1", f"{LOAD} WHERE n <> ';'; SELECT 1", "SELECT 1"], ["s>t"]),
        ([f"PREPARE p FROM '{LOAD} WHERE n <> ''x'' '", "EXECUTE p", "PREPARE q FROM 'DELETE FROM t'"], ["s>t"]),
        (["CREATE TABLE x AS SELECT n FROM s", "ALTER TABLE t RENAME old", "ALTER TABLE x RENAME AS t"], ["s>t"]),
        (["BEGIN", "CREATE TEMPORARY TABLE s AS SELECT n FROM undone", "ROLLBACK", LOAD], []),
    ],
)
def test_the_performance_schemas_statements(local_hub, texts, expected):
    shared = {"thread_id": 1, "current_schema": "d"}
    rows = [shared | {"event_id": number, "sql_text": sql} for number, sql in enumerate(texts, 1)]
    read(local_hub, rows, namespace="mysql://db:3306")
    assert (edges(local_hub), states(local_hub, "t")) == (expected, ["COMPLETE"])


def test_databricks_lineage_of_a_statement_that_an_earlier_ingest_saw_fail(local_hub):
    history = {"statement_id": "1", "statement_text": LOAD, "execution_status": "FAILED", "end_time": str(day(0))}
    lineage = {"statement_id": "1", "source_table_full_name": "c.d.s", "target_table_full_name": "c.d.t"}
    for row in (history, lineage | {"event_time": str(day(0))}):
        read(local_hub, [row], namespace="databricks://acme", default_database="c", default_schema="d")
    assert (edges(local_hub), states(local_hub, "t")) == ([], ["FAIL"])


@pytest.mark.parametrize(("status", "kept"), [("FAILED", []), ("FINISHED", ["s>t"])])
def test_databricks_history_corrects_lineage_that_came_first(local_hub, status, kept):
    history = {"statement_id": "1", "statement_text": LOAD, "execution_status": status, "end_time": str(day(0))}
    lineage = {"statement_id": "1", "source_table_full_name": "c.d.s", "target_table_full_name": "c.d.t"}
    lineage |= {"event_time": str(day(0))}
    for files in ([[lineage]], [[history], [lineage]], [[lineage]]):
        read(local_hub, *files, namespace="databricks://acme", default_database="c", default_schema="d")
    assert edges(local_hub) == kept
