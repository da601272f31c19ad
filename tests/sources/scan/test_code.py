"""A database's procedures, functions and triggers, and calls of them from files and events."""

import psycopg
import pytest
from sqlalchemy import make_url

from tests.support import events as ev
from tests.support.scans import run

LIBRARY = """
CREATE TABLE fines (id int, member int, fee numeric, waived bool, note text, stamp date, spare int)
    PARTITION BY LIST (id);
CREATE TABLE fines_new PARTITION OF fines DEFAULT;
CREATE TABLE members (id int);
CREATE TABLE takings (total numeric);
CREATE SCHEMA audit;
CREATE TABLE audit.remarks (said text);
CREATE FUNCTION due(who int) RETURNS numeric LANGUAGE sql AS 'SELECT sum(fee) FROM fines WHERE member = who';
CREATE VIEW debts AS SELECT id, due(id) AS debt FROM members;
CREATE PROCEDURE count_takings() LANGUAGE plpgsql AS $$
BEGIN
    DROP TABLE IF EXISTS members;
    INSERT INTO takings SELECT sum(fee) FROM fines WHERE NOT waived;
END $$;
CREATE PROCEDURE close_day() LANGUAGE plpgsql AS $$ BEGIN CALL count_takings(); END $$;
CREATE FUNCTION audit.keep() RETURNS trigger LANGUAGE plpgsql SET search_path = audit AS $$
BEGIN INSERT INTO remarks VALUES (NEW.note); NEW.stamp = now(); RETURN NEW; END $$;
CREATE TRIGGER kept AFTER INSERT ON fines FOR EACH ROW EXECUTE FUNCTION audit.keep();
"""


@pytest.fixture
def library(postgres_database):
    run(postgres_database, LIBRARY)
    return postgres_database


def flags(database):
    url = make_url(database)
    return {"namespace": f"postgres://{url.host}:{url.port}", "default_database": url.database}


def flows(hub, asset, column):
    edges = hub.upstream(asset, column=column, depth=1).edges
    return {
        (f"{edge.source.rpartition('.')[2]}.{edge.source_column}", edge.job.rpartition(".")[2].rpartition("/")[2])
        for edge in edges
        if edge.type == "DIRECT"
    }


def test_bodies_are_lineage_and_drop_nothing(local_hub, library):
    assert local_hub.scan(library).problems == []
    assert flows(local_hub, "debts", "debt") == {("fines.fee", "debts")}
    assert flows(local_hub, "takings", "total") == {("fines.fee", "count_takings"), ("fines.fee", "close_day")}
    assert flows(local_hub, "remarks", "said") == {("fines.note", "kept")}
    assert not local_hub.show("members").dropped
    assert local_hub.scan(library).accepted == 0


@pytest.mark.parametrize("column", ["fee", "waived", "member", "note", "stamp", "spare"])
def test_check_agrees_with_the_database(local_hub, library, tmp_path, column):
    local_hub.scan(library)
    change = f"ALTER TABLE fines DROP COLUMN {column}"
    (tmp_path / "change.sql").write_text(change)
    verdict = local_hub.check(tmp_path / "change.sql", **flags(library)).verdict
    try:
        run(library, f"{change}; INSERT INTO members VALUES (1); SELECT * FROM debts; DROP VIEW debts")
        run(library, "INSERT INTO fines (id) VALUES (1); CALL close_day()")
    except psycopg.errors.UndefinedColumn:
        assert verdict == "breaking"
    else:
        assert (verdict, column) == ("safe", "spare")


def test_code_that_has_gone_ends_its_edges(local_hub, library):
    local_hub.scan(library)
    run(library, "DROP TRIGGER kept ON fines; DROP PROCEDURE close_day")
    local_hub.scan(library, schema="audit")
    assert local_hub.upstream("remarks").edges
    local_hub.scan(library)
    assert local_hub.upstream("remarks").edges == []
    assert flows(local_hub, "takings", "total") == {("fines.fee", "count_takings")}


def test_a_scan_under_another_spelling_of_the_server_continues_the_last(local_hub, library):
    local_hub.scan(library)
    run(library, "DROP VIEW debts; CREATE VIEW debts AS SELECT id FROM members; DROP TABLE takings, fines")
    run(library, "DROP PROCEDURE close_day, count_takings")
    local_hub.scan(library.replace("127.0.0.1", "localhost"))
    assert [edge.source.rpartition(".")[2] for edge in local_hub.upstream("debts").edges] == ["members"]
    assert local_hub.show("takings").dropped
    assert local_hub.upstream("remarks").edges == []


def test_a_file_calls_what_was_scanned(any_hub, library, tmp_path):
    any_hub.scan(library)
    (tmp_path / "owing.sql").write_text("CREATE TABLE owing AS SELECT due(id) AS debt FROM members")
    assert any_hub.ingest(tmp_path / "owing.sql", **flags(library)).problems == []
    assert flows(any_hub, "owing", "debt") == {("fines.fee", "sql")}


@pytest.mark.parametrize("together", [True, False])
def test_a_file_calls_what_another_defines(local_hub, tmp_path, together):
    (tmp_path / "z.sql").write_text("CREATE PROCEDURE fill() AS $$ INSERT INTO b (y) SELECT x FROM a $$ LANGUAGE sql")
    (tmp_path / "nightly.sql").write_text("CALL fill()")
    for paths in [tmp_path] if together else [tmp_path / "z.sql", tmp_path / "nightly.sql"]:
        assert local_hub.ingest(paths, namespace="postgres://db/shop").problems == []
    assert {edge.job.rpartition("/")[2] for edge in local_hub.upstream("b", column="y").edges} == {
        "z.sql",
        "nightly.sql",
    }


@pytest.mark.parametrize("scan_first", [True, False])
def test_an_events_call_is_followed_whichever_comes_first(local_hub, library, scan_first):
    if scan_first:
        local_hub.scan(library)
    ev.send(local_hub, ev.run("closing", 1, [], [], sql={"query": "CALL close_day()"}))
    assert bool(local_hub.gaps(kind="unparsed_sql").gaps) != scan_first
    local_hub.scan(library)
    assert ("fines.fee", "closing") in flows(local_hub, "takings", "total")
    assert local_hub.gaps(kind="unparsed_sql").gaps == []
    assert local_hub.verify().faults == []


def test_sqlites_triggers_and_duckdbs_macros(local_hub, tmp_path):
    tables = "CREATE TABLE fines (member int, fee int); CREATE TABLE copies (fee int);"
    trigger = "CREATE TRIGGER kept AFTER INSERT ON fines BEGIN INSERT INTO copies VALUES (new.fee); END"
    macro = "CREATE MACRO due(who) AS (SELECT sum(fee) FROM fines WHERE member = who);"
    run(str(tmp_path / "a.db"), tables + trigger)
    run(str(tmp_path / "b.duckdb"), f"{tables}{macro} CREATE VIEW debts AS SELECT due(1) AS debt")
    assert local_hub.scan(tmp_path).problems == []
    assert flows(local_hub, "a.db.copies", "fee") == {("fines.fee", "kept")}
    assert flows(local_hub, "debts", "debt") == {("fines.fee", "debts")}


def test_mariadbs_code(local_hub, mariadb):
    cursor, url = mariadb
    for statement in [
        "CREATE TABLE fines (member int, fee int)",
        "CREATE TABLE takings (total int)",
        "CREATE FUNCTION due(who int) RETURNS int RETURN (SELECT sum(fee) FROM fines WHERE member = who)",
        "CREATE VIEW debts AS SELECT due(1) AS debt",
        "CREATE PROCEDURE add_up() BEGIN DECLARE t int; SET t = due(2); INSERT INTO takings VALUES (t); END",
        "CREATE TRIGGER kept AFTER INSERT ON fines FOR EACH ROW INSERT INTO takings VALUES (NEW.member)",
    ]:
        cursor.execute(statement)
    assert local_hub.scan(url).problems == []
    assert flows(local_hub, "debts", "debt") == {("fines.fee", "debts")}
    assert flows(local_hub, "takings", "total") == {("fines.fee", "add_up"), ("fines.member", "kept")}
