"""Cursors, transactions and COPY on real databases."""

import csv
import io
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import duckdb
import pandas as pd
import psycopg
import psycopg2
import psycopg2.extras
import pytest
import sqlalchemy

import headwater
from tests.support.postgres import execute
from tests.tracking.lineage import lineage

TABLES = """
CREATE TABLE readers (reader int, band text, owed float); INSERT INTO readers VALUES (1, 'adult', 2.5);
CREATE TABLE bands (band text, factor float); INSERT INTO bands VALUES ('adult', 2);
CREATE TABLE one (x int, y int); CREATE TABLE two (x int, y int); CREATE TABLE three (x int, y int);
CREATE TABLE four (x int, y int); CREATE TABLE five (x int, y int);
"""
IN_ORDER = {"x": "in.a", "y": "in.b"}
SWAPPED = {"x": "in.b", "y": "in.a"}


@pytest.fixture(autouse=True)
def data():
    Path("in.csv").write_text("a,b\n1,2\n3,4\n")


@pytest.fixture
def url(postgres_database):
    execute(postgres_database, TABLES + "CREATE SCHEMA mart")
    return postgres_database


@pytest.fixture(params=["sqlite3", "psycopg", "psycopg2"])
def driver(request):
    """A way to connect, and the driver's placeholder."""
    if request.param == "sqlite3":
        with closing(sqlite3.connect("shop.db")) as connection:
            connection.executescript(TABLES)
        return lambda: sqlite3.connect("shop.db"), "?"
    url = request.getfixturevalue("url")
    return lambda: {"psycopg": psycopg, "psycopg2": psycopg2}[request.param].connect(url), "%s"


def test_statements_fetched_rows_and_parameters(driver):
    connect, mark = driver
    with headwater.track("job") as block, closing(connect()) as connection:
        frame, cursor = pd.read_csv("in.csv"), connection.cursor()
        cursor.execute("SELECT reader, owed * factor FROM readers JOIN bands USING (band)")
        pd.DataFrame(cursor.fetchall(), columns=["who", "due"]).to_csv("out.csv", index=False)
        cursor.executemany(f"INSERT INTO one VALUES ({mark}, {mark})", frame[["b", "a"]].values.tolist())
        for _, row in frame.iterrows():
            cursor.execute(f"INSERT INTO two (y, x) VALUES ({mark}, {mark} + 1)", (int(row["b"]), int(row["a"])))
        cursor.executemany(f"UPDATE three SET y = {mark} WHERE x = {mark}", frame.values.tolist())
        cursor.execute("INSERT INTO four SELECT reader, owed FROM readers")
        names = "%(a)s, %(b)s" if mark == "%s" else ":a, :b"
        cursor.executemany(f"INSERT INTO five VALUES ({names})", frame.to_dict("records"))
        connection.commit()
    assert block.gaps == []
    assert lineage() == {
        "out": {"who": "readers.reader", "due": "bands.factor readers.owed"},
        "one": SWAPPED,
        "two": IN_ORDER,
        "three": {"y": "in.a"},
        "four": {"x": "readers.reader", "y": "readers.owed"},
        "five": IN_ORDER,
    }


def test_rows_go_from_a_csv_reader_to_a_table_and_from_a_cursor_to_a_csv_writer():
    with headwater.track("job"), closing(sqlite3.connect("shop.db")) as connection, connection:
        connection.executescript(TABLES)
        with open("in.csv") as file:
            reader = csv.reader(file)
            next(reader)
            connection.executemany("INSERT INTO one (y, x) VALUES (?, ?)", reader)
        cursor = connection.cursor()
        cursor.execute("SELECT * FROM readers")
        cursor.execute("SELECT * FROM one")
        with open("out.csv", "w") as file:
            csv.writer(file).writerows(cursor)
    assert lineage() == {"one": SWAPPED, "out": {}}
    with headwater.connect() as hub:
        assert [edge.source.rpartition(".")[2] for edge in hub.upstream("out.csv", depth=1).edges] == ["one"]


def test_work_that_is_rolled_back_makes_no_edge(driver):
    fill = "INSERT INTO {} (x) SELECT reader FROM readers".format
    with headwater.track("job"), closing(driver[0]()) as connection:
        cursor = connection.cursor()
        cursor.execute(fill("one"))
        connection.rollback()
        cursor.execute(fill("two"))
        cursor.execute("SAVEPOINT half")
        cursor.execute(fill("three"))
        cursor.execute("ROLLBACK TO SAVEPOINT half")
        cursor.execute("COMMIT")
        connection.commit()
        cursor.execute(fill("four"))
        with suppress(ZeroDivisionError), connection:
            raise ZeroDivisionError
        with closing(driver[0]()) as other:
            other.cursor().execute(fill("five"))
    with closing(driver[0]()) as connection:
        cursor, filled = connection.cursor(), []
        for name in ("one", "two", "three", "four", "five"):
            cursor.execute(f"SELECT * FROM {name}")
            filled += [name] * len(cursor.fetchall())
    assert list(lineage()) == filled == ["two"]


@pytest.mark.parametrize("module", [psycopg, psycopg2])
def test_asking_postgresql_leaves_the_transaction_as_it_was(url, module):
    with headwater.track("job"), closing(module.connect(url)) as connection:
        cursor = connection.cursor()
        cursor.execute("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE")
        cursor.execute("SET search_path = mart, public")
        cursor.execute("CREATE TABLE bands AS SELECT * FROM bands")
        connection.commit()
        cursor.execute("INSERT INTO one (x) SELECT factor FROM bands")
        with pytest.raises(module.errors.UndefinedTable):
            cursor.execute("SELECT * FROM nowhere.none")
        connection.commit()  # which can only roll back
        assert connection.info.transaction_status == 0
    assert lineage(levels=2) == {"mart.bands": {"band": "public.bands.band", "factor": "public.bands.factor"}}


def test_psycopg_copies_and_transaction_blocks_on_postgresql(url):
    with headwater.track("job") as block, psycopg.connect(url, autocommit=True) as connection:
        frame, cursor = pd.read_csv("in.csv"), connection.cursor()
        with open("in.csv") as file, cursor.copy("COPY one (y, x) FROM STDIN (FORMAT csv, HEADER)") as copy:
            while chunk := file.read(5):
                copy.write(chunk)
        with connection.transaction():
            with cursor.copy("COPY two FROM STDIN") as copy:
                for row in frame.itertuples(index=False):
                    copy.write_row(row)
            with connection.transaction(force_rollback=True):
                connection.execute("INSERT INTO three SELECT * FROM one")
        with cursor.copy("COPY four FROM STDIN CSV") as copy:
            copy.write(frame.to_csv(index=False, header=False))
    assert (lineage(), block.gaps) == ({"one": SWAPPED, "two": IN_ORDER, "four": IN_ORDER}, [])


def test_psycopg2_batches_and_copies_on_postgresql(url):
    with headwater.track("job") as block, closing(psycopg2.connect(url)) as connection, connection:
        frame, cursor, buffer = pd.read_csv("in.csv"), connection.cursor(), io.StringIO()
        psycopg2.extras.execute_values(cursor, "INSERT INTO one (y, x) VALUES %s", frame.values.tolist())
        psycopg2.extras.execute_batch(cursor, "INSERT INTO two VALUES (%s, %s)", frame.values.tolist())
        with open("in.csv") as file:
            cursor.copy_expert("COPY three FROM STDIN WITH CSV HEADER", file)
        frame.to_csv(buffer, index=False, header=False)
        buffer.seek(0)
        cursor.copy_from(buffer, "four", sep=",", columns=["y", "x"])
        with open("out.csv", "w") as file:
            cursor.copy_expert("COPY (SELECT owed AS due FROM readers) TO STDOUT WITH CSV HEADER", file)
        named = connection.cursor(cursor_factory=psycopg2.extras.RealDictCursor)
        named.execute("SELECT * FROM bands")
        pd.DataFrame(named.fetchall())[["factor"]].to_csv("named.csv", index=False)
    files = {"out": {"due": "readers.owed"}, "named": {"factor": "bands.factor"}}
    assert lineage() == {"one": SWAPPED, "two": IN_ORDER, "three": IN_ORDER, "four": SWAPPED, **files}
    assert block.gaps == []


def test_an_engines_search_path_and_transactions_on_postgresql(url):
    options = {"options": "-csearch_path=mart,public"}
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), connect_args=options)
    with headwater.track("job") as block:
        owed = pd.read_sql("SELECT r.owed * factor AS due FROM readers r JOIN bands USING (band)", engine)
        owed.to_sql("dues", engine, index=False)
        with suppress(ZeroDivisionError), engine.begin() as connection:
            owed.to_sql("undone", connection, index=False)
            raise ZeroDivisionError
        with engine.connect() as connection:
            connection.execute(sqlalchemy.text("INSERT INTO one SELECT * FROM two"))
    engine.dispose()
    assert (lineage(levels=2), block.gaps) == ({"mart.dues": {"due": "public.bands.factor public.readers.owed"}}, [])


def test_duckdbs_default_connection_and_quoted_paths():
    Path("rates.csv").write_text("a,rate\n1,5\n")
    with headwater.track("job") as block:
        duckdb.execute("CREATE TEMP VIEW dues AS SELECT i.b * rate AS due FROM 'in.csv' i JOIN 'rates.csv' USING (a)")
        duckdb.sql("SELECT due FROM dues").write_csv("out.csv")
        duckdb.execute("DROP VIEW dues")
        with duckdb.connect("shop.duckdb") as connection:
            connection.execute("BEGIN; CREATE TABLE undone AS FROM 'in.csv'; ROLLBACK")
            connection.execute("CREATE TABLE one (x int, y int)")
            connection.executemany("INSERT INTO one VALUES ($2, $1)", pd.read_csv("in.csv").values.tolist())
    assert (lineage(), block.gaps) == ({"out": {"due": "in.b rates.rate"}, "one": SWAPPED}, [])


def test_rows_from_a_connections_own_execute(url):
    with headwater.track("job") as block, psycopg.connect(url) as connection:
        (factor,) = connection.execute("SELECT max(factor) FROM bands").fetchone()
        dues = [owed * factor for _, owed in connection.execute("SELECT reader, owed FROM readers")]
        pd.DataFrame({"due": dues}).to_csv("out.csv", index=False)
    assert (lineage(), block.gaps) == ({"out": {"due": "bands.factor readers.owed"}}, [])
