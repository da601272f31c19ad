"""What a session's statements leave behind: transactions, temporary tables, renames and swaps."""

import pytest

from headwater.sql import analyser
from tests.support import events as ev
from tests.support.query_history import (
    POSTGRES,
    edges,
    origins,
    postgres_log,
    read,
    reads,
    snowflake_rows,
    states,
    tables,
)

LOAD = "INSERT INTO t (n) SELECT n FROM s"
FAILED = {"execution_status": "FAIL", "error_message": "Division by zero"}


def failing(sql):
    return [sql, "ERROR:  division by zero", f"STATEMENT:  {sql}"]


@pytest.mark.parametrize(
    ("statements", "state"),
    [
        (["BEGIN", LOAD, "COMMIT"], "COMPLETE"),
        (["START TRANSACTION ISOLATION LEVEL SERIALIZABLE", LOAD, "ABORT"], "FAIL"),
        (failing(LOAD), "FAIL"),
        (["BEGIN", LOAD, *failing("SELECT 1/0"), "COMMIT"], "FAIL"),
        (["BEGIN", LOAD, "SAVEPOINT a", *failing("SELECT 1/0"), "ROLLBACK TO a", "COMMIT"], "COMPLETE"),
        (["BEGIN", "SAVEPOINT a", LOAD, "SAVEPOINT b", "RELEASE b", "ROLLBACK TO SAVEPOINT a", "END"], "FAIL"),
        (["BEGIN", LOAD, *failing("COMMIT")], "FAIL"),
        (["BEGIN", "COMMIT AND CHAIN", LOAD, "ROLLBACK"], "FAIL"),
        (failing(f"{LOAD}; SELECT 1/0"), "FAIL"),
        ([f"BEGIN; {LOAD}; ROLLBACK;"], "FAIL"),
        (["BEGIN", LOAD, "LOG:  disconnection: session time: 0:00:01"], "FAIL"),
        ([LOAD, "ROLLBACK"], "FAIL"),
        ([LOAD, "ROLLBACK", "WARNING:  there is no transaction in progress"], "COMPLETE"),
        ([LOAD, "WARNING:  there is no transaction in progress", "LOG:  duration: 1 ms  statement: ABORT"], "COMPLETE"),
        (["BEGIN", "COMMIT", LOAD, "ROLLBACK"], "COMPLETE"),
        (["BEGIN", LOAD, "PREPARE TRANSACTION 'a'", "BEGIN", "COMMIT", "ROLLBACK PREPARED 'a'"], "FAIL"),
        (["BEGIN", LOAD, "PREPARE TRANSACTION 'a'", "DISCARD ALL", "COMMIT PREPARED 'a'"], "COMPLETE"),
        ([LOAD, "ERROR:  syntax error", "STATEMENT:  SELEKT 1"], "COMPLETE"),
        ([f"LOG:  duration: 1.5 ms  {step} <unnamed>: {LOAD}" for step in ("parse", "bind", "execute")], "COMPLETE"),
        ([f"PREPARE p AS {LOAD}", "EXECUTE p", f"DETAIL:  prepare: PREPARE p AS {LOAD}"], "COMPLETE"),
        ([f"EXPLAIN {LOAD}", f"EXPLAIN (ANALYZE) {LOAD}"], "COMPLETE"),
        ([f"CREATE PROCEDURE p() AS $$ BEGIN {LOAD}; END $$", f"DO $x$ BEGIN {LOAD}; END $x$"], "COMPLETE"),
    ],
)
def test_only_committed_work_makes_edges(local_hub, statements, state):
    read(local_hub, postgres_log(*statements))
    assert (states(local_hub, "t"), edges(local_hub)) == ([state], ["s>t"] * (state == "COMPLETE"))


def test_statements_that_end_at_one_time_keep_the_logs_order(local_hub):
    steps = [(0.1, "BEGIN"), (9, LOAD), (0.2, "ROLLBACK")]
    log = (f"2026-03-02 02:00:00 UTC [7] etl@shop LOG:  duration: {ms} ms  statement: {sql}\n" for ms, sql in steps)
    read(local_hub, "".join(log))
    assert (states(local_hub, "t"), edges(local_hub)) == (["FAIL"], [])


@pytest.mark.parametrize("cut", range(1, 7))
def test_sessions_go_on_from_one_ingest_to_the_next(local_hub, cut):
    staged = ["CREATE TEMP TABLE a AS SELECT n FROM s", "BEGIN", "INSERT INTO t (n) SELECT n FROM a", "COMMIT"]
    lines = postgres_log(*staged, "BEGIN", "INSERT INTO u (n) SELECT n FROM s", "ROLLBACK").splitlines(keepends=True)
    for part in (lines[:cut], lines[cut:]) * 2:
        read(local_hub, "".join(part))
    assert (edges(local_hub), states(local_hub, "t"), states(local_hub, "u")) == (["s>t"], ["COMPLETE"], ["FAIL"])
    assert reads(local_hub, "s") == {"etl": 2}


def test_a_transaction_does_not_go_on_over_a_gap_in_the_history(local_hub):
    read(local_hub, snowflake_rows("BEGIN", LOAD, session_id=1))
    read(local_hub, snowflake_rows("COMMIT", start=0.2, session_id=1))
    assert edges(local_hub) == []


def test_an_open_transaction_is_a_warning_and_no_run(local_hub):
    [warning] = read(local_hub, postgres_log("BEGIN", LOAD)).problems
    assert "COMMIT" in warning.cause
    assert tables(local_hub) == {"s"}


@pytest.mark.parametrize(
    ("statements", "is_kept"),
    [
        (["BEGIN", LOAD, ("SELECT 1/0", FAILED), "COMMIT"], True),
        (["BEGIN", LOAD, "CREATE TABLE u (n int)", "ROLLBACK"], True),
        (["BEGIN", "TRUNCATE TABLE t", LOAD, "ROLLBACK"], False),
        ([f"BEGIN IF (false) THEN {LOAD}; END IF; END", f"CREATE TASK k AS {LOAD}"], False),
        (["ALTER SESSION SET AUTOCOMMIT = FALSE", LOAD, "ROLLBACK"], False),
        ([(LOAD, {"transaction_id": 5}), ("ROLLBACK", {"transaction_id": 5})], False),
        ([(LOAD, {"transaction_id": 5}), ("ROLLBACK", {"transaction_id": 0})], True),
    ],
)
def test_snowflakes_transactions(local_hub, statements, is_kept):
    read(local_hub, snowflake_rows(*statements))
    assert edges(local_hub) == ["s>t"] * is_kept


BUILD = "CREATE TABLE t_new AS SELECT n FROM s"


@pytest.mark.parametrize(
    "statements",
    [
        ["DROP TABLE IF EXISTS a", "CREATE TEMP TABLE a AS SELECT n FROM s", "INSERT INTO t (n) SELECT * FROM a"],
        ["CREATE TEMP TABLE a (m int)", "INSERT INTO a SELECT n FROM s", "INSERT INTO t (n) SELECT m FROM public.a"],
        ["CREATE TEMP TABLE a AS SELECT * FROM s", "CREATE TEMP VIEW b AS SELECT n FROM a", LOAD.replace(" s", " b")],
        ["CREATE TEMP TABLE a AS SELECT n FROM s", "ALTER TABLE a RENAME TO b", LOAD.replace(" s", " b")],
        [BUILD, "ALTER TABLE t RENAME TO t_old", "ALTER TABLE t_new RENAME TO t", "DROP TABLE t_old"],
        ["DROP TABLE IF EXISTS t_old", BUILD, "ALTER TABLE t RENAME TO t_old", "ALTER TABLE t_new RENAME TO t"],
        ["DROP TABLE IF EXISTS t_new", BUILD, "DROP TABLE t", "ALTER TABLE t_new RENAME TO t"],
        ["CREATE TABLE t (n int)", BUILD, "ALTER TABLE t SWAP WITH t_new", "DROP TABLE t_new"],
        ["TRUNCATE TABLE t_new", LOAD.replace(" t ", " t_new "), "ALTER TABLE t_new SWAP WITH t"],
        [BUILD, "ALTER TABLE t RENAME TO x", "ALTER TABLE t_new RENAME TO t", "ALTER TABLE x RENAME TO t_new"],
        ["CREATE TEMP TABLE a AS SELECT n FROM s", "CREATE TEMP TABLE IF NOT EXISTS a (n int)", LOAD[:-1] + "a"],
        ["CREATE TABLE t__dbt_tmp AS SELECT n FROM s", LOAD.replace(" s", " t__dbt_tmp"), "DROP TABLE t__dbt_tmp"],
        ["CREATE TABLE fivetran_x_staging.a AS SELECT n FROM s", LOAD.replace(" s", " fivetran_x_staging.a")],
    ],
)
def test_a_table_that_is_only_a_step_is_never_shown(local_hub, statements):
    read(local_hub, [row for night in range(3) for row in snowflake_rows(*statements, start=night / 4)])
    assert (tables(local_hub), edges(local_hub), origins(local_hub, "t", "n")) == ({"s", "t"}, ["s>t"], {"s.n"})
    assert not local_hub.show("t").dropped


def test_each_session_has_its_own_temporary_tables(local_hub):
    steps = [
        ("CREATE TEMP TABLE a AS SELECT n FROM one WHERE kept", {"session_id": 1}),
        ("CREATE TEMP TABLE a AS SELECT n FROM two", {"session_id": 2}),
        *((f"INSERT INTO t{id} (n) SELECT n FROM a", {"session_id": id}) for id in (1, 2, 3)),
    ]
    read(local_hub, snowflake_rows(*steps)[::-1])
    assert edges(local_hub) == ["a>t3", "one>t1", "two>t2"]
    assert origins(local_hub, "t1", "n", "INDIRECT") == {"one.kept"}


def test_a_table_may_be_named_like_a_keyword_and_created_again_if_absent(local_hub):
    steps = [
        "CREATE TABLE user_event AS SELECT n, d + interval '1 day' m FROM s; SELECT 1",
        "CREATE TABLE IF NOT EXISTS user_event (n int)",
    ]
    assert read(local_hub, postgres_log(*steps, "-- ping")).problems == []
    assert edges(local_hub) == ["s>user_event"]
    assert [each.name for each in local_hub.show("user_event").technical.columns] == ["n", "m"]


def test_any_other_rename_is_an_edge(local_hub):
    read(local_hub, postgres_log(LOAD, "ALTER TABLE t RENAME TO archive"))
    assert [edge.source[-1] for edge in local_hub.upstream("archive").edges] == ["t", "s"]


def test_the_search_path_names_bare_tables(local_hub):
    log = [
        "CREATE TABLE b.s (n int)",
        "SET search_path TO 'a', b",
        "BEGIN",
        "SET LOCAL search_path = c",
        "COMMIT",
        LOAD,
    ]
    read(local_hub, postgres_log(*log))
    [edge] = local_hub.upstream("t").edges
    assert (edge.source[-8:], edge.target[-8:]) == ("shop.b.s", "shop.a.t")


def test_each_shape_is_parsed_once(local_hub, monkeypatch):
    parsed, parse = [], analyser.parse
    monkeypatch.setattr(analyser, "parse", lambda text, dialect: parsed.append(text) or parse(text, dialect))
    steps = (
        f"CREATE OR REPLACE TABLE once{n % 70} AS SELECT * FROM once{n % 70 + 1} WHERE n = {n}" for n in range(210)
    )
    read(local_hub, snowflake_rows("CREATE TABLE once70 (n int)", *steps))
    local_hub.impact("once1", column="n")
    assert len(parsed) == len(set(parsed)) == 71


def test_repeats_are_one_job_and_a_frequent_one_is_thinned(local_hub):
    lists = (", ".join(map(str, range(count + 1))) for count in range(130))
    read(local_hub, snowflake_rows(*(f"{LOAD} WHERE n IN ({each}) -- {each}" for each in lists)))
    runs = local_hub.show("t").operational.runs
    assert [f"{run.started_at:%H:%M}" for run in runs] == ["02:09", "02:00", "01:00", "00:00"]
    assert edges(local_hub) == ["s>t"]


@pytest.mark.parametrize(
    ("comment", "tag", "job"),
    [
        ('/* {"app": "dbt", "node_id": "model.shop.t"} */', "", "dbt/model.shop.t"),
        ("/*dag_id='nightly',task_id='load'*/", "", "query-history/acme-prod/nightly.load"),
        ("", '{"dag_id": "nightly", "task_id": "load", "run_id": "r1"}', "query-history/acme-prod/nightly.load"),
        ("-- Metabase:: userID: 3 cardID: 8\n", "", "query-history/acme-prod/metabase card 8"),
    ],
)
def test_a_tagged_jobs_statements_are_one_run(local_hub, comment, tag, job):
    for night, source in enumerate(["old", "s"]):
        steps = ["DELETE FROM t WHERE n IN (SELECT n FROM gone)", f"INSERT INTO t (n) SELECT n FROM {source}"]
        read(local_hub, snowflake_rows(*(comment + step for step in steps), start=night, query_tag=tag))
    assert [run.job for run in local_hub.show("t").operational.runs] == [job, job]
    assert edges(local_hub) == ["gone>t", "s>t"]


@pytest.mark.parametrize("job", ["nightly.load", "model.shop.t"])
@pytest.mark.parametrize("history_first", [True, False])
def test_work_that_a_producer_reports_is_not_doubled(local_hub, job, history_first):
    comment = '/* {"app": "dbt", "node_id": "model.shop.t"} */' * job.startswith("model")
    source, target = (ev.dataset(f"shop.public.{name}", POSTGRES) for name in "st")
    kind = {"jobType": {"processingType": "BATCH", "integration": "DBT" if comment else "AIRFLOW"}}
    runs = [ev.run(job, night - 0.001, [source], [target], run_id=f"r{night}", **kind) for night in range(1, 7)]
    logs = [postgres_log(comment + LOAD, start=night) for night in range(1, 7)]
    for send in [lambda: read(local_hub, *logs), lambda: ev.send(local_hub, *runs)][:: 1 if history_first else -1]:
        send()
    assert (edges(local_hub), origins(local_hub, "t", "n")) == (["s>t"], {"s.n"})
    assert len(states(local_hub, "t")) == 6
    assert local_hub.why("t", at=ev.day(6.1)).suspects == []


def test_cut_text_is_a_gap_and_ends_no_edge(local_hub):
    whole = "CREATE OR REPLACE TABLE t AS SELECT n FROM s {} UNION SELECT n FROM later"
    read(local_hub, snowflake_rows(whole.format("")))
    cut = whole.format(f"WHERE n IN ({'1, ' * 40_000}1)")[:100_000]
    [warning] = read(local_hub, snowflake_rows(cut, start=1)).problems
    assert "cut this statement short" in warning.cause
    assert edges(local_hub) == ["later>t", "s>t"]
    assert any(
        "cut" in spot.detail for spot in local_hub.impact("later", column="other").blind_spots + local_hub.gaps().gaps
    )


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("CREATE TEMP TABLE a AS SELECT n FROM s", "INSERT INTO t (n) SELECT n FROM a"),
        ("CREATE TEMP TABLE a AS SELECT n FROM s", "CREATE TABLE t AS SELECT n FROM a"),
        ("CREATE TEMP TABLE a AS SELECT n FROM s", '/* {"dag_id": "d", "task_id": "k"} */ ' + LOAD[:-1] + "a"),
        ("CREATE TEMP TABLE a (n int)", "INSERT INTO a SELECT n FROM s; INSERT INTO t (n) SELECT n FROM a"),
        ("SET search_path = mart", "INSERT INTO public.t (n) SELECT n FROM s"),
        (BUILD, "ALTER TABLE t_new RENAME TO t"),
    ],
)
def test_a_whole_read_takes_back_what_the_newest_file_alone_got_wrong(local_hub, older, newer):
    first, second = postgres_log(older, newer).splitlines(keepends=True)
    read(local_hub, second)
    read(local_hub, first)
    for files in ([first, second], [second], [second, first]):
        read(local_hub, *files)
        assert (edges(local_hub), origins(local_hub, "t", "n")) == (["s>t"], {"s.n"})


@pytest.mark.parametrize(
    ("ending", "dropped"),
    [
        (["DROP TABLE x.t CASCADE"], {"v", "w"}),
        (["DROP VIEW v CASCADE"], {"v", "w"}),
        (["DROP SCHEMA x CASCADE"], {"v", "w"}),
        (["ALTER TABLE x.t RENAME TO t__dbt_backup", "DROP TABLE x.t__dbt_backup CASCADE"], {"v", "w"}),
        (["ALTER TABLE x.t RENAME TO old", "DROP TABLE IF EXISTS x.t CASCADE"], set()),
        (["CREATE OR REPLACE VIEW v AS SELECT n FROM s", "DROP TABLE x.t CASCADE"], set()),
        (["BEGIN", "DROP TABLE x.t CASCADE", "ROLLBACK"], set()),
        (["DROP TABLE x.t CASCADE", "CREATE VIEW v AS SELECT n FROM s"], {"w"}),
    ],
)
def test_cascade_drops_views(local_hub, ending, dropped):
    made = ["CREATE VIEW v AS SELECT n FROM x.t", "CREATE MATERIALIZED VIEW w AS SELECT n FROM v"]
    read(local_hub, postgres_log(LOAD.replace(" t ", " x.t "), *made, "CREATE TABLE c AS SELECT n FROM v", *ending))
    assert {name for name in "vwc" if local_hub.show(name).dropped} == dropped


def test_a_read_that_knows_less_takes_nothing_back(local_hub):
    steps = ["CREATE TEMP TABLE a AS SELECT n FROM s", "SELECT 1", "SELECT 2", LOAD[:-1] + "a"]
    lines = postgres_log(*steps).splitlines(keepends=True)
    for part in (lines[:3], lines[3:], lines[1:]):
        read(local_hub, "".join(part))
    assert "s>t" in edges(local_hub)
    read(local_hub, "".join(lines))
    assert edges(local_hub) == ["s>t"]
