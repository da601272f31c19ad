"""`profile` on real databases and files. Python's own arithmetic is the oracle."""

import csv
import gzip
import json
import re
import sqlite3
import statistics
from contextlib import closing

import duckdb
import psycopg
import pytest
import sqlglot

import headwater
from headwater.sources.scan.profiles import queries
from headwater.store.log import log
from headwater.store.store import Store
from tests.support.postgres import execute
from tests.support.stand_ins import standing_in

COLUMNS = 'id int, amount double precision, status varchar(20), "Order %s Day" date'
DAY = "Order %s Day"
ROWS = [
    (n, None if n % 10 == 0 else n % 23 * 1.5 - 3, ["shipped", "refunded", ""][n % 7 % 3], f"2026-03-0{n // 40 + 1}")
    for n in range(200)
]


def fill(engine, request, tmp_path, rows=ROWS, columns=COLUMNS):
    """Makes the table `orders`, and returns what to profile."""
    if engine == "postgres":
        target, mark = request.getfixturevalue("postgres_database"), "%s"
        connection = psycopg.connect(target)
    else:
        target, mark = str(tmp_path / f"shop.{engine}"), "?"
        connection = (duckdb if engine == "duckdb" else sqlite3).connect(target)
    with closing(connection):
        connection.execute(f"CREATE TABLE orders ({columns})")
        values = ", ".join([f"({', '.join([mark] * len(rows[0]))})"] * len(rows))
        connection.execute(f"INSERT INTO orders VALUES {values}", [cell for row in rows for cell in row])
        connection.commit()
    return target


def sent(location):
    """The metrics of each event in the log."""
    with closing(Store(location)) as store, store.read() as session:
        events = [json.loads(record.body) for record in log.every_record(session)]
    return [each["dataset"]["facets"]["dataQualityMetrics"] for each in events if "dataset" in each]


def measured(hub, *targets, **options):
    report = hub.profile(*targets, **options)
    assert [each.cause for each in report.problems] == []
    return sent(hub.backend.address)[-1]


def check_amounts(found, rows=ROWS):
    amounts = [row[1] for row in rows if row[1] is not None]
    assert found["rowCount"] == len(rows)
    assert found["columnMetrics"]["amount"] == pytest.approx(
        {
            "nullCount": len(rows) - len(amounts),
            "distinctCount": len(set(amounts)),
            "zeroCount": amounts.count(0),
            "negativeCount": sum(each < 0 for each in amounts),
            "sum": sum(amounts),
            "mean": statistics.mean(amounts),
            "stddev": statistics.pstdev(amounts),
        },
        rel=1e-5,
    )


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres"])
def test_each_column_is_measured_with_its_past_days(engine, request, tmp_path, local_hub):
    found = measured(local_hub, fill(engine, request, tmp_path), by=DAY.lower(), at="2026-03-04T23:00:00Z")
    check_amounts(found)
    statuses, status = [row[2] for row in ROWS], found["columnMetrics"]["status"]
    assert sorted(status["categories"].values()) == sorted(map(statuses.count, set(statuses)))
    assert status["blankCount"] == statuses.count("")
    assert status["meanLength"] == pytest.approx(statistics.mean(map(len, statuses)))
    assert found["columnMetrics"][DAY]["newest"] == "2026-03-05"
    assert [each["day"] for each in found["days"]] == ["2026-03-01", "2026-03-02", "2026-03-03", "2026-03-04"]
    check_amounts(found["days"][1], ROWS[40:80])
    assert found["days"][1]["columnMetrics"]["status"]["categories"].keys() == status["categories"].keys()


def write_csv(path, delimiter=",", title="", comma=".", encoding="utf-8"):
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt", newline="", encoding=encoding) as file:
        file.write(title)
        cells = [(n, "NA" if a is None else str(a).replace(".", comma), s, d) for n, a, s, d in ROWS]
        csv.writer(file, delimiter=delimiter).writerows([("id", "amount", "status", "day"), *cells, ()])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("o[1].csv", {}),
        ("o.csv.gz", {}),
        ("o.tsv", {"delimiter": "\t", "encoding": "utf-16"}),
        ("o.csv", {"delimiter": ";", "comma": ",", "title": "Orders\r\n\r\n", "encoding": "utf-8-sig"}),
    ],
)
def test_delimited_files_are_read_as_people_save_them(name, options, tmp_path, local_hub):
    write_csv(tmp_path / name, **options)
    check_amounts(measured(local_hub, tmp_path / name))


@pytest.mark.parametrize("how", ["o.jsonl'", "o.parquet'", "o' (FORMAT parquet, PARTITION_BY day)"])
def test_other_files_are_measured_under_the_names_that_a_scan_gives(how, tmp_path, local_hub):
    write_csv(tmp_path / "o.csv")
    (folder := tmp_path / "lake").mkdir()
    duckdb.sql(f"COPY (FROM read_csv('{tmp_path}/o.csv', nullstr = 'NA')) TO '{folder}/{how}")
    check_amounts(found := measured(local_hub, folder, by="day"))
    assert len(found["days"]) == 5
    local_hub.scan(folder)
    assert len(local_hub.search("lake").hits) == 1


@pytest.mark.parametrize(
    ("values", "kept"),
    [
        ([7_654.25] * 9, set()),
        ([7_654.25] * 30, {"zeroCount", "negativeCount", "categories"}),
        ([7_654.25] + [0] * 30, {"zeroCount", "negativeCount", "categories"}),
        ([7_654.25, 5] + [None] * 30, set()),
    ],
)
def test_a_sum_that_would_be_a_cell_is_left_out(values, kept, request, tmp_path, local_hub):
    found = measured(local_hub, fill("duckdb", request, tmp_path, [(each,) for each in values], "pay double"))
    assert found["columnMetrics"]["pay"].keys() == {"nullCount", "distinctCount"} | kept


def test_the_days_cannot_be_taken_from_the_whole_to_leave_a_cell(request, tmp_path, local_hub):
    rows = [*ROWS, (200, 7_654.25, "", "2026-03-06")]
    found = measured(local_hub, fill("sqlite", request, tmp_path, rows), by=DAY)
    assert ["sum" in each["columnMetrics"]["amount"] for each in found["days"]] == [False, *[True] * 4, False]


def test_a_sensitive_column_gives_only_counts_and_so_does_its_copy(request, tmp_path, local_hub):
    target = fill("sqlite", request, tmp_path)
    with closing(sqlite3.connect(target)) as connection:
        connection.execute("CREATE VIEW copy AS SELECT id, amount AS paid FROM orders")
    local_hub.scan(target)
    local_hub.annotate("orders", column="amount", tag=["PII"])
    local_hub.annotate("orders", column="id", tag=["non-pii"])
    for table, column in [("orders", "amount"), ("copy", "paid")]:
        columns = measured(local_hub, target, table=table)["columnMetrics"]
        assert columns[column] == {"nullCount": 20, "distinctCount": 23}
        assert "sum" in columns["id"]


def test_hashes_are_the_same_for_every_caller_of_one_hub(request, tmp_path, location, server, local_hub):
    target = fill("sqlite", request, tmp_path)
    for address in (server, location):
        with headwater.connect(address) as hub:
            assert hub.profile(target).accepted == 1
    remote, embedded = (each["columnMetrics"]["status"]["categories"] for each in sent(location))
    assert remote == embedded
    assert remote.keys().isdisjoint(measured(local_hub, target)["columnMetrics"]["status"]["categories"])
    assert "refunded" not in json.dumps(sent(location))


def test_only_what_is_asked_for_is_measured(request, tmp_path, local_hub):
    target = fill("sqlite", request, tmp_path)
    with closing(sqlite3.connect(target)) as connection:
        connection.executescript("CREATE VIEW report AS SELECT id FROM orders; CREATE TABLE other (id int)")
    local_hub.scan(target)
    assert local_hub.profile(target, upstream_of="report").accepted == 2
    assert local_hub.profile(target, table=["OTHER"]).accepted == 1
    with pytest.raises(headwater.UsageError, match="no such table"):
        local_hub.profile(target, table="order")
    [warning] = local_hub.profile(target, table="other", by="day").problems
    assert "no column day" in warning.cause


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres"])
def test_a_slow_table_is_given_up_and_the_rest_are_measured(engine, request, tmp_path, local_hub):
    target = fill(engine, request, tmp_path)
    endless = "WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT 1 FROM c) SELECT n FROM c"
    if engine == "postgres":
        execute(target, "CREATE VIEW endless AS SELECT 1 AS n FROM pg_sleep(600)")
    else:
        with closing((duckdb if engine == "duckdb" else sqlite3).connect(target)) as connection:
            connection.execute(f"CREATE VIEW endless AS {endless}")
    report = local_hub.profile(target, timeout=2)
    assert (report.accepted, [each.cause[:31] for each in report.problems]) == (1, ["It was not measured within 2 s."])


def test_a_view_can_neither_write_nor_put_a_cell_in_an_error(request, tmp_path, local_hub):
    target = fill("postgres", request, tmp_path)
    execute(target, "CREATE SEQUENCE s; CREATE VIEW writes AS SELECT nextval('s') AS n")
    execute(target, "CREATE VIEW fails AS SELECT status::int AS n FROM orders")
    report = local_hub.profile(target)
    assert (report.accepted, report.rejected) == (1, 2)
    assert execute(target, "SELECT is_called FROM s") == [(False,)]
    assert "shipped" not in str(local_hub.rejected())


def test_duplicates_are_found_in_a_table_too_large_to_count_exactly(tmp_path, local_hub):
    with duckdb.connect(path := tmp_path / "big.duckdb") as connection:
        connection.execute("CREATE TABLE t AS SELECT range AS id, range % 190000 AS twice FROM range(200000)")
        connection.execute("ALTER TABLE t ADD kind text DEFAULT 'same'")
    columns = measured(local_hub, path)["columnMetrics"]
    assert columns["id"]["distinctCount"] == 200_000
    assert list(columns["kind"]["categories"].values()) == [200_000]
    assert columns["twice"]["distinctCount"] == pytest.approx(190_000, rel=0.01)


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_a_huge_table_is_sampled(engine, request, tmp_path, local_hub, monkeypatch):
    monkeypatch.setattr(queries, "_MOST_ROWS_ELSEWHERE", 5_000)
    rows = [(n, "x" * 500) for n in range(10_000)]
    found = measured(local_hub, fill(engine, request, tmp_path, rows, "id int, note text"))
    assert found["rowCount"] == pytest.approx(10_000, rel=0.2)
    assert found["columnMetrics"]["id"]["distinctCount"] == found["rowCount"]
    assert local_hub.show("orders").technical.rows_basis == "estimated"


def test_a_wide_table_takes_several_queries(request, tmp_path, local_hub):
    columns = ", ".join(f"c{n} int" for n in range(120))
    found = measured(local_hub, fill("sqlite", request, tmp_path, [[n] * 120 for n in range(12)], columns))
    assert [each["sum"] for each in found["columnMetrics"].values()] == [66] * 120


def test_postgresqls_own_types_do_not_stop_a_profile(request, tmp_path, local_hub):
    execute(request.getfixturevalue("postgres_database"), "CREATE TYPE mood AS ENUM ('up', 'down')")
    rows = [("up" if n % 4 else "down", "{}", "(1,2)", "{1}", "NaN" if n < 2 else n, n % 3 == 0) for n in range(20)]
    target = fill("postgres", request, tmp_path, rows, "m mood, j json, p point, a int[], n numeric, b bool")
    columns = measured(local_hub, target)["columnMetrics"]
    assert sorted(columns["m"]["categories"].values()) == [5, 15]
    assert columns["j"] == columns["a"] == {"nullCount": 0}
    assert (columns["n"]["nullCount"], columns["n"]["sum"], columns["b"]["zeroCount"]) == (2, 189, 13)


def test_another_dialect_gets_its_own_sql(mariadb, local_hub):
    cursor, url = mariadb
    cursor.execute("CREATE TABLE orders (id int, amount double, status varchar(20), day date)")
    cursor.executemany("INSERT INTO orders VALUES (%s, %s, %s, %s)", ROWS)
    cursor.execute("COMMIT")
    check_amounts(found := measured(local_hub, url, by="day"))
    check_amounts(found["days"][1], ROWS[40:80])
    assert len(found["columnMetrics"]["status"]["categories"]) == 3


class BigQuery:
    """Answers the official client, and has DuckDB run its SQL."""

    def __init__(self, size):
        self.size, self.queries, self.duck = size, [], duckdb.connect()
        self.duck.execute("CREATE TABLE orders (id int, amount double, status text, day date)")
        self.duck.execute(f"INSERT INTO orders VALUES {', '.join(map(str, ROWS)).replace('None', 'NULL')}")
        self.duck.execute("CREATE MACRO commonest(x, n) AS map_entries(histogram(x))")

    def answer(self, path, body):
        table = {"tableReference": {"projectId": "shop", "datasetId": "dw", "tableId": "orders"}, "type": "TABLE"}
        if path.endswith("/tables"):
            return {"tables": [table]}
        if path.endswith("/orders"):
            types = {"id": "INTEGER", "amount": "FLOAT", "status": "STRING", "day": "DATE"}
            fields = [{"name": name, "type": type} for name, type in types.items()]
            return table | {"schema": {"fields": fields}, "numRows": "200", "numBytes": str(self.size)}
        self.queries.append(request := json.loads(body))
        sql = re.sub(r"`shop`.`dw`.`orders`( TABLESAMPLE SYSTEM \(.*?\))?", "orders", request["query"])
        result = self.duck.sql(sqlglot.transpile(sql.replace("APPROX_TOP_COUNT", "commonest"), "bigquery", "duckdb")[0])
        top = [{"name": "value", "type": "STRING"}, {"name": "count", "type": "INTEGER"}]
        kinds = {"list": {"type": "RECORD", "mode": "REPEATED", "fields": top}, "double": {"type": "FLOAT"}}
        kinds["varchar"] = {"type": "STRING"}
        described = zip(result.columns, result.types, strict=True)
        fields = [{"name": name} | kinds.get(type.id, {"type": "INTEGER"}) for name, type in described]
        job = {"projectId": "shop", "jobId": "1"}
        rows = [self.encoded(row) for row in result.fetchall()]
        return {"jobComplete": True, "jobReference": job, "schema": {"fields": fields}, "rows": rows}

    def encoded(self, value):
        if isinstance(value, list):
            return [{"v": self.encoded(tuple(each.values()))} for each in value]
        if isinstance(value, tuple):
            return {"f": [{"v": self.encoded(each)} for each in value]}
        return None if value is None else str(value)


@pytest.mark.parametrize(("size", "sample"), [(1_000, []), (80_000, ["10.000000"])])
def test_bigquery_is_profiled_within_a_cap_on_bytes(size, sample, local_hub):
    service = BigQuery(size)
    with standing_in(lambda path, _: service.answer(path, server.body)) as server:
        found = measured(local_hub, f"bigquery://shop/dw?endpoint={server.url}", max_bytes=10_000)
    [query] = service.queries
    assert (query["maximumBytesBilled"], re.findall(r"\(([\d.]+) PERCENT", query["query"])) == ("10000", sample)
    assert len(found["columnMetrics"]["status"]["categories"]) == 3
    assert local_hub.show("orders").fqn == "bigquery:shop.dw.orders"
    if not sample:
        check_amounts(found)


def test_a_redacted_name_leaves_the_metrics_whole(request, tmp_path, local_hub):
    measured(local_hub, fill("sqlite", request, tmp_path), by=DAY)
    local_hub.redact("status")
    assert "status" not in json.dumps(sent(local_hub.backend.address))
    history = local_hub.show("orders", column="amount").operational.values.history
    assert [len(each.points) for each in history if each.metric == "mean"] == [1, 5]
