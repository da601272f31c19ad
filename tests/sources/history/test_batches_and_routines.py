"""What drivers and migration tools send: batches, routines, partitions, and tables that last for one transaction."""

import json

import pytest

from tests.support.query_history import edges, origins, postgres_log, read, reads, states, tables

LOAD = "INSERT INTO t (n) SELECT n FROM s"
OTHER = "INSERT INTO u (n) SELECT n FROM s"
PROCEDURE = f"CREATE PROCEDURE p() LANGUAGE plpgsql AS $b$ BEGIN {LOAD} WHERE k = 'hush'; END $b$"


def jsonlog(*entries):
    """Each is a transaction's number and a message, or those of an error and its statement."""
    lines = []
    for number, (transaction, message, *failed) in enumerate(entries):
        row = {"timestamp": f"2026-03-02 02:00:{number:02}.000 UTC", "user": "etl", "dbname": "shop", "pid": 7}
        row |= {"session_id": "6b35dfe1.7", "line_num": number, "vxid": f"4/{transaction}", "message": message}
        row |= {"error_severity": "ERROR", "statement": failed[0]} if failed else {"error_severity": "LOG"}
        lines.append(json.dumps(row) + "\n")
    return "".join(lines)


@pytest.mark.parametrize("logged", ["execute <unnamed>: ", "duration: 0.2 ms  execute <unnamed>: "])
@pytest.mark.parametrize(("transaction", "kept"), [(5, []), (6, ["s>t"])])
def test_an_error_undoes_a_drivers_batch(local_hub, logged, transaction, kept):
    read(local_hub, jsonlog((5, logged + LOAD), (transaction, "division by zero", OTHER)))
    assert edges(local_hub) == kept


def test_a_deferred_constraint_fails_a_statement_that_was_logged_as_finished(local_hub):
    read(local_hub, jsonlog((5, f"duration: 0.2 ms  execute <unnamed>: {LOAD}"), (5, "violates a constraint", "")))
    assert (edges(local_hub), states(local_hub, "t")) == ([], ["FAIL"])


@pytest.mark.parametrize(("transaction", "kept"), [(5, []), (6, ["s>t"])])
def test_a_failing_line_keeps_what_it_had_committed(local_hub, transaction, kept):
    line = f"BEGIN; {LOAD}; COMMIT; {OTHER}"
    report = read(local_hub, jsonlog((5, f"statement: {line}"), (transaction, "division by zero", line)))
    assert (edges(local_hub), report.problems) == (kept, [])


def test_a_failing_line_is_a_warning_if_the_log_has_no_transaction_ids(local_hub):
    line = f"BEGIN; {LOAD}; COMMIT; {OTHER}"
    [warning] = read(local_hub, postgres_log(line, "ERROR:  division by zero", f"STATEMENT:  {line}")).problems
    assert "before its COMMIT may be missing" in warning.cause
    assert edges(local_hub) == []


@pytest.mark.parametrize(
    "statements",
    [
        [f"CREATE FUNCTION f() RETURNS int LANGUAGE sql AS $$ SELECT 1; $$; {LOAD}"],
        [f"SELECT 1; CREATE PROCEDURE p() BEGIN ATOMIC SELECT 1; {OTHER}; END; {LOAD}"],
        [f"SELECT 1; CREATE RULE r AS ON DELETE TO s DO ALSO (SELECT 1; {OTHER}); {LOAD}"],
        [PROCEDURE, "CALL p()"],
        [PROCEDURE.replace(LOAD, OTHER), PROCEDURE.replace("CREATE", "CREATE OR REPLACE"), "CALL public.p()"],
        [PROCEDURE, "CREATE FUNCTION f() RETURNS void AS 'BEGIN CALL p(); END' LANGUAGE plpgsql", "SELECT f()"],
        ["CREATE TEMP TABLE t (LIKE s) ON COMMIT DROP", "DISCARD TEMP", LOAD],
        ["BEGIN", "CREATE TEMP TABLE t ON COMMIT DROP AS SELECT n FROM s", "COMMIT", LOAD],
        ['SELECT n INTO TEMP "A b" FROM s', 'INSERT INTO t (n) SELECT n FROM "A b"'],
        [LOAD, "BEGIN", "CREATE TABLE u AS SELECT n FROM s", OTHER, "ROLLBACK"],
        ["CREATE TABLE t AS SELECT n FROM s", "CREATE TABLE IF NOT EXISTS t AS SELECT n FROM u"],
        ["CREATE TABLE t (n int)", "DROP SCHEMA public CASCADE", "CREATE TABLE IF NOT EXISTS t AS SELECT n FROM s"],
        ["CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1)", LOAD.replace(" t ", " t1 ")],
        ["CREATE TABLE t1 AS SELECT n FROM s", "ALTER TABLE t ATTACH PARTITION t1 FOR VALUES FROM (1) TO (2)"],
        [LOAD, "CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1)", "DROP TABLE t1"],
    ],
)
def test_only_the_lasting_work_shows(local_hub, statements):
    assert read(local_hub, postgres_log(*statements)).problems == []
    assert (tables(local_hub), edges(local_hub), origins(local_hub, "t", "n")) == ({"s", "t"}, ["s>t"], {"s.n"})
    assert not local_hub.show("t").dropped
    assert "hush" not in repr(local_hub.upstream("t", column="n"))


@pytest.mark.parametrize(
    "statements",
    [
        [f"DO $$ BEGIN {LOAD}; CREATE TABLE u AS SELECT n FROM s; ROLLBACK; END $$"],
        [PROCEDURE.replace("END", "IF random() > 0.5 THEN ROLLBACK AND CHAIN; END IF; END"), "CALL p()"],
        [PROCEDURE.replace("END", "ROLLBACK; END"), "DO $$ BEGIN CALL p(); END $$"],
    ],
)
def test_a_rollback_inside_a_block_is_a_gap(local_hub, statements):
    [warning] = read(local_hub, postgres_log(OTHER.replace(" u ", " v "), *statements)).problems
    assert "has a ROLLBACK" in warning.cause
    assert "has a ROLLBACK" in repr(local_hub.gaps().gaps)
    assert (edges(local_hub), tables(local_hub), reads(local_hub, "s")) == (["s>v"], {"s", "t", "v"}, {"etl": 2})


def test_a_rollback_before_an_error_did_not_run_in_a_call_that_succeeded(local_hub):
    read(local_hub, postgres_log(f"DO $$ BEGIN {LOAD}; EXCEPTION WHEN others THEN ROLLBACK; RAISE; END $$"))
    assert edges(local_hub) == ["s>t"]


def test_a_call_is_undone_with_its_transaction(local_hub):
    read(local_hub, postgres_log(PROCEDURE, "BEGIN", "CALL p()", "ROLLBACK"))
    assert (edges(local_hub), states(local_hub, "t")) == ([], ["FAIL"])


@pytest.mark.parametrize(
    "statements",
    [[PROCEDURE, "DROP PROCEDURE p"], ["BEGIN", PROCEDURE, "ROLLBACK"], [PROCEDURE.replace("plpgsql", "plperl")]],
)
def test_a_call_whose_body_is_not_known_is_a_warning(local_hub, statements):
    [warning] = read(local_hub, postgres_log(*statements, "CALL p()")).problems
    assert "is not followed" in warning.cause
    assert edges(local_hub) == []


def test_a_rebuild_that_is_rolled_back_is_its_tables_failed_run(local_hub):
    read(local_hub, postgres_log("BEGIN", "DROP TABLE t", "CREATE TABLE t AS SELECT n FROM s", "ROLLBACK"))
    assert states(local_hub, "t") == ["FAIL"]


def test_a_commit_empties_a_table_that_asks_for_it(local_hub):
    made, fill = "CREATE TEMP TABLE a (n int) ON COMMIT DELETE ROWS", "INSERT INTO a SELECT n FROM {}"
    steps = ["BEGIN", fill.format("u"), "COMMIT", "BEGIN", fill.format("s"), LOAD.replace(" s", " a"), "COMMIT"]
    read(local_hub, postgres_log(made, *steps))
    assert edges(local_hub) == ["s>t"]


def test_a_temporary_table_that_outlives_its_block_is_a_gap(local_hub):
    block = "DO $$ BEGIN CREATE TEMP TABLE a AS SELECT n FROM s; END $$"
    [warning] = read(local_hub, postgres_log(block, LOAD.replace(" s", " a"))).problems
    assert "inside a DO block" in warning.cause
    assert "a" not in tables(local_hub)


@pytest.mark.parametrize(
    "statements",
    [
        ["SET AUTOCOMMIT = 0", "LOCK TABLES t WRITE, s READ", LOAD, "UNLOCK TABLES", "ROLLBACK"],
        [f"CREATE DEFINER=`etl`@`%` PROCEDURE p() BEGIN {LOAD}; SELECT 1; END", "CALL p()"],
    ],
)
def test_mysqls_locks_and_procedures(local_hub, statements):
    lines = [f"260302  2:00:0{n}\t     4 Query\t{sql}\n" for n, sql in enumerate(["USE shop", *statements])]
    header = "mariadbd, Version: 10.11.6-MariaDB (Debian). started with:\nTime\t\t    Id Command\tArgument\n"
    read(local_hub, header + "".join(lines), namespace="mysql://db:3306")
    assert edges(local_hub) == ["s>t"]


@pytest.mark.parametrize(
    ("ending", "dropped"),
    [
        (["DROP SCHEMA IF EXISTS Trial CASCADE"], {"a", "b"}),
        (["BEGIN", "DROP SCHEMA trial CASCADE", "ROLLBACK"], set()),
        (["DROP DATABASE trial"], set()),
        (["DROP DATABASE shop"], {"a", "b", "c"}),
    ],
)
def test_tables_are_dropped_with_their_schema(local_hub, ending, dropped):
    builds = (f"CREATE TABLE {name} AS SELECT n FROM s" for name in ("trial.a", "trial.b", "trial2.c"))
    read(local_hub, postgres_log(*builds, *ending))
    assert {name for name in "abc" if local_hub.show(name).dropped} == dropped
