"""Runs a workload on real servers, pulls its history with the least privilege, and compares with the tables."""

import re
from contextlib import closing, suppress

import psycopg
import pymysql
import pytest
from chdb.session import Session

import headwater
from headwater.sources.history.systems import postgres as postgres_history
from tests.support import leaks
from tests.support.database import location_of
from tests.support.mariadb import connected, own_mariadb
from tests.support.postgres import execute, free_port, own_cluster
from tests.support.query_history import assets, edges, origins, reads, states, tables
from tests.support.stand_ins import standing_in
from tests.support.waiting import eventually

pytestmark = pytest.mark.service

TARGETS = ["kept", "undone", "failed", "partly", "staged", "swapped", "late"]
SETUP = [*(f"CREATE TABLE {name} (n int)" for name in ["s", *TARGETS]), "INSERT INTO s VALUES (7654321), (2)"]


def load(target, source="s"):
    return f"INSERT INTO {target} (n) SELECT n FROM {source} WHERE n <> 7654320"


WORK = [
    *("BEGIN", load("kept"), "SAVEPOINT a", load("partly"), "ROLLBACK TO SAVEPOINT a", "COMMIT"),
    *("BEGIN", load("undone"), "ROLLBACK"),
    "INSERT INTO failed (n) SELECT (SELECT n FROM s) FROM s",
    "CREATE TEMPORARY TABLE stage AS SELECT n FROM s",
    load("staged", "stage"),
    "CREATE TABLE fresh AS SELECT n FROM s",
    *("ALTER TABLE swapped RENAME TO aside", "ALTER TABLE fresh RENAME TO swapped", "DROP TABLE aside"),
    *["SELECT n FROM kept WHERE n = 7654321"] * 3,
]


def filled(cursor):
    """The edges that the tables' rows bear out."""
    counts = " UNION ALL ".join(f"SELECT '{name}' FROM {name}" for name in TARGETS)
    cursor.execute(counts)
    return sorted({f"s>{name}" for (name,) in cursor.fetchall()})


def run(cursor, statements, errors):
    for sql in statements:
        with suppress(errors):
            cursor.execute(sql)


@pytest.fixture(scope="module")
def logging_postgres():
    with own_cluster() as cluster:
        settings = "logging_collector=on log_statement='all' shared_preload_libraries=pg_stat_statements"
        for setting in [*settings.split(), "log_line_prefix='%m %d %u %p '", "log_timezone='America/Chicago'"]:
            execute(cluster.url, f"ALTER SYSTEM SET {setting}")
        execute(cluster.url, "CREATE USER lineage IN ROLE pg_monitor; CREATE USER outsider")
        cluster.crash()
        cluster.start()
        yield cluster.url


@pytest.mark.parametrize("format", ["stderr", "csvlog", "jsonlog"])
def test_postgres_log(local_hub, logging_postgres, format, monkeypatch):
    for sql in (f"ALTER SYSTEM SET log_destination = {format}", "SELECT pg_reload_conf()", f"CREATE DATABASE {format}"):
        execute(logging_postgres, sql)
    url = logging_postgres.removesuffix("postgres") + format
    eventually(lambda: execute(url, f"SELECT pg_current_logfile('{format}')")[0][0])
    execute(url, "GRANT EXECUTE ON FUNCTION pg_read_binary_file(text, bigint, bigint) TO lineage")

    def pull(marker):
        """Once the collector has written all that came before."""
        execute(url, f"SELECT '{marker}'")
        eventually(lambda: marker in execute(url, f"SELECT pg_read_file(pg_current_logfile('{format}'))")[0][0])
        return local_hub.pull("postgres", url.replace("tester", "lineage"))

    with psycopg.connect(url, autocommit=True) as connection:
        run(cursor := connection.cursor(), [*SETUP, *WORK, "BEGIN", load("late", "stage")], psycopg.Error)
        pull("first mark")
        assert "s>late" not in edges(local_hub)
        monkeypatch.setattr(postgres_history, "_LAG", 0)  # so that the session must be carried over
        assert pull("second mark").rejected == 0
        cursor.execute("COMMIT")
        monkeypatch.undo()
        assert pull("third mark").problems == []
        assert edges(local_hub) == filled(cursor) == ["s>kept", "s>late", "s>staged", "s>swapped"]
    assert (tables(local_hub), reads(local_hub, "kept")) == ({"s", *TARGETS}, {"tester": 3})
    assert [states(local_hub, name) for name in ("kept", "undone", "failed")] == [["COMPLETE"], ["FAIL"], ["FAIL"]]
    assert leaks.leaks(leaks.stored(location_of(local_hub)), ["765432"]) == {}
    before = assets(local_hub)
    local_hub.scan(url)
    assert assets(local_hub) - before <= {each for each in assets(local_hub) if each.endswith((format, ".public"))}


def test_postgres_lines_and_blocks_that_roll_back(local_hub, logging_postgres):
    execute(logging_postgres, "CREATE DATABASE lines")
    url = logging_postgres.removesuffix("postgres") + "lines"
    [(began,)] = execute(url, "SELECT now()")
    work = [
        f"{load('undone')}; BEGIN; {load('undone')}; ROLLBACK",
        f"{load('kept')}; BEGIN; COMMIT; {load('partly')}; ROLLBACK; {load('late')}",
        *(f"{load('staged')}; BEGIN", "ROLLBACK"),
        *(f"{load('swapped')}; BEGIN", "COMMIT"),
        f"DO $$ BEGIN {load('failed')}; ROLLBACK; END $$",
    ]
    with psycopg.connect(url, autocommit=True) as connection:
        run(cursor := connection.cursor(), [*SETUP, *work], ())
        expected = filled(cursor)
    eventually(lambda: "'failed' FROM" in execute(url, "SELECT pg_read_file(pg_current_logfile())")[0][0])
    [warning] = local_hub.pull("postgres", url, since=began.isoformat()).problems
    assert "has a ROLLBACK" in warning.cause
    assert edges(local_hub) == expected == ["s>kept", "s>late", "s>swapped"]


def test_postgres_counters_and_refusals(local_hub, logging_postgres):
    execute(logging_postgres, "CREATE DATABASE counted")
    url = logging_postgres.removesuffix("postgres") + "counted"
    with pytest.raises(headwater.UsageError, match="Neither"):
        local_hub.pull("postgres", url.replace("tester", "outsider"))
    with pytest.raises(headwater.UnavailableError):
        local_hub.pull("postgres", f"postgresql://x@127.0.0.1:{free_port()}/x")
    for sql in ["CREATE EXTENSION pg_stat_statements", "SELECT pg_stat_statements_reset()", *SETUP, load("kept")]:
        execute(url, sql)
    hidden = local_hub.pull("postgres", url.replace("tester", "outsider"))
    assert any("pg_read_all_stats" in each.cause for each in hidden.problems)
    for count in (1, 2):
        execute(url, "SELECT n FROM kept")
        local_hub.pull("postgres", url.replace("tester", "lineage"))
        assert (edges(local_hub), reads(local_hub, "kept")) == (["s>kept"], {"tester": count})


@pytest.fixture(scope="module")
def mariadb_port(tmp_path_factory):
    options = "--performance-schema", "--log-output=TABLE", "--default-time-zone=+05:00"
    with own_mariadb(tmp_path_factory.mktemp("mariadb"), *options) as port:
        yield port


@pytest.mark.parametrize("has_log", [True, False])
def test_mariadb(local_hub, mariadb_port, has_log, monkeypatch):
    monkeypatch.setenv("MYSQL_PWD", "open sesame")
    history = "performance_schema.events_statements_history_long"
    with connected(mariadb_port) as connection:
        switches = [
            *("SET GLOBAL general_log = 0", "DROP DATABASE test", "CREATE DATABASE test", "USE test"),
            "CREATE OR REPLACE USER lineage@localhost IDENTIFIED BY 'open sesame'",
            *(f"GRANT SELECT ON {table} TO lineage@localhost" for table in (history, "mysql.general_log")),
            f"CREATE PROCEDURE fill() {load('late')}",
            "UPDATE performance_schema.setup_consumers SET enabled = 'YES' WHERE name LIKE 'events_statements%'",
            *(f"TRUNCATE {history}", "TRUNCATE mysql.general_log", f"SET GLOBAL general_log = {has_log}"),
        ]
        run(connection.cursor(), switches, ())
    with connected(mariadb_port, autocommit=True) as connection:
        run(cursor := connection.cursor(), [*SETUP, *WORK, "CALL fill()", "UPDATE kept SET n = 0"], pymysql.Error)
        url = f"mysql://lineage@127.0.0.1:{mariadb_port}"
        assert [local_hub.pull("mysql", url).problems for _ in range(2)] == [[], []]
        assert edges(local_hub) == filled(cursor) == ["s>kept", "s>late", "s>staged", "s>swapped"]
    assert (tables(local_hub), reads(local_hub, "kept")) == ({"s", *TARGETS}, {"root" if has_log else None: 3})
    [suspect] = [each for each in local_hub.why("kept").suspects if each.fqn.endswith("kept")]
    assert re.search(f"{'root' if has_log else 'Someone'} ran an UPDATE.* 2 rows", suspect.detail)
    monkeypatch.setenv("MYSQL_PWD", "wrong")
    with pytest.raises(headwater.UsageError, match="Access denied"):
        local_hub.pull("mysql", url)


def test_clickhouse(local_hub, tmp_path):
    logs = "".join(
        f"<{log}><database>system</database><table>{log}</table></{log}>" for log in ("query_log", "query_views_log")
    )
    (tmp_path / "c.xml").write_text(f"<clickhouse>{logs}</clickhouse>")
    work = [
        *("CREATE DATABASE web", "USE web"),
        *(f"CREATE TABLE {name} (n Int32) ENGINE = MergeTree ORDER BY tuple()" for name in ["s", *TARGETS]),
        "CREATE MATERIALIZED VIEW feeds TO late AS SELECT n FROM kept",
        *("INSERT INTO s VALUES (7654321), (2)", load("kept"), "INSERT INTO failed SELECT intDiv(n, n - 2) FROM s"),
        *("CREATE TEMPORARY TABLE a AS SELECT n FROM s", "CREATE TEMPORARY TABLE b AS SELECT n FROM late"),
        "INSERT INTO staged (n) SELECT a.n FROM a JOIN b ON a.n = b.n LIMIT 5 SETTINGS max_threads = 1",
        "CREATE TABLE fresh ENGINE = MergeTree ORDER BY tuple() AS SELECT n FROM s",
        *("EXCHANGE TABLES swapped AND fresh", "DROP TABLE fresh", "ALTER TABLE swapped DELETE WHERE n = 2"),
        *("SELECT n FROM kept", "SYSTEM FLUSH LOGS"),
    ]

    def answer(path, query):
        sql, _, format = server.body.decode().partition("\n FORMAT ")
        try:
            return 200, engine.query(sql, format or "TabSeparated").bytes()
        except RuntimeError as error:
            return 400, str(error).encode()

    with closing(Session(f"{tmp_path}/data?config-file={tmp_path}/c.xml")) as engine, standing_in(answer) as server:
        for sql in work:
            with suppress(RuntimeError):
                engine.query(sql)
        first, second = (local_hub.pull("clickhouse", server.url) for _ in range(2))
    assert (first.problems, second.accepted) == ([], 0)
    assert edges(local_hub) == ["kept>late", "late>staged", "s>kept", "s>staged", "s>swapped"]
    assert (tables(local_hub), origins(local_hub, "staged", "n")) == ({"s", *TARGETS}, {"s.n"})
    assert (states(local_hub, "failed"), reads(local_hub, "kept")["default"]) == (["FAIL"], 1)
    assert "default ran a DELETE" in " ".join(each.detail for each in local_hub.why("swapped").suspects)
