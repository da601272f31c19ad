import pytest

from headwater import UsageError
from headwater.sources.analysis import tasks
from tests.support.database import log_records
from tests.support.events import column_pairs, dataset, dataset_event, evidence, exported, pairs, run, schema, send

BIGQUERY = {"dialect": "bigquery", "default_database": "shop", "default_schema": "dw"}


@pytest.fixture
def write(tmp_path):
    folder = tmp_path / "sql"
    folder.mkdir()

    def write_files(**files):
        for name, text in files.items():
            (folder / f"{name}.sql").write_bytes(text if isinstance(text, bytes) else text.encode())
        return folder

    return write_files


def test_files_are_analysed_in_the_order_of_their_dependencies(any_hub, write):
    send(any_hub, dataset_event(0, dataset("raw", schema=schema("id", "price"))))
    folder = write(
        a_last="CREATE VIEW report AS SELECT * FROM dw.middle",
        b_middle="CREATE TABLE middle AS SELECT * EXCEPT (price), price * 2 AS total FROM shop.dw.first",
        c_first="CREATE TABLE first AS SELECT * FROM raw",
    )
    assert any_hub.ingest(folder, **BIGQUERY).problems == []
    trace = any_hub.upstream("report", column="total")
    assert column_pairs(trace) == {"middle.total>report.total", "first.price>middle.total", "raw.price>first.price"}
    assert [(edge.evidence, edge.expression) for edge in trace.edges][1] == ("parsed", "price * 2")


def test_each_output_gets_only_its_own_statements_inputs(hub, write):
    text = """CREATE TEMP TABLE t AS SELECT id FROM a; INSERT INTO x (id) SELECT id FROM t;
              INSERT INTO y (id) SELECT id FROM b; INSERT INTO y (id) SELECT id FROM c; SELECT 1 FROM d"""
    hub.ingest(write(job=text), **BIGQUERY)
    assert evidence(hub.upstream("x")) | evidence(hub.upstream("y")) == dict.fromkeys(["a>x", "b>y", "c>y"], "parsed")
    assert [row["name"] for row in exported(hub)["assets"]] == ["a", "b", "c", "d", "x", "y"]


def test_an_edit_replaces_the_lineage_and_no_edit_adds_nothing(any_hub, write, monkeypatch):
    first = "CREATE TABLE x AS SELECT id FROM a; CREATE TABLE y AS SELECT * FROM x"
    folder = write(job=first, grows="CREATE OR REPLACE TABLE z AS SELECT *, 1 AS more FROM z")
    any_hub.ingest(folder, **BIGQUERY)
    monkeypatch.chdir(folder)
    again = any_hub.ingest("job.sql", "./grows.sql", **BIGQUERY)
    assert (again.accepted, again.duplicates) == (0, 2)

    any_hub.ingest(write(job="CREATE TABLE x AS SELECT key AS id FROM b"), **BIGQUERY)
    assert (column_pairs(any_hub.upstream("x", column="id")), any_hub.upstream("y").edges) == ({"b.key>x.id"}, [])
    any_hub.ingest(write(job=first), **BIGQUERY)
    assert pairs(any_hub.upstream("y")) == {"a>x", "x>y"}
    any_hub.ingest(write(job="-- retired"), **BIGQUERY)
    assert any_hub.upstream("x").edges == []


def test_an_edit_that_reads_no_column_ends_the_column_edges(hub, write):
    for select in ("id", "COUNT(*) AS n"):
        hub.ingest(write(job=f"CREATE TABLE x AS SELECT {select} FROM a"), **BIGQUERY)
    assert (hub.downstream("a", column="id").edges, pairs(hub.downstream("a"))) == ([], {"a>x"})


def test_a_statement_that_breaks_keeps_its_edges_and_one_that_is_removed_does_not(hub, write):
    first, second = "CREATE TABLE x AS SELECT id FROM {};", "CREATE TABLE y AS SELECT id FROM a;"
    steps = [("a", second), ("b", second.replace("id", "(id")), ("a", second), ("a", "SELECT (;")]
    found = []
    for source, rest in steps:
        hub.ingest(write(job=first.format(source) + rest), **BIGQUERY)
        found.append(pairs(hub.upstream("x")) | pairs(hub.upstream("y")))
    assert found == [{"a>x", "a>y"}, {"b>x", "a>y"}, {"a>x", "a>y"}, {"a>x"}]


def test_a_drop_holds_only_while_its_file_says_so(hub, write):
    send(hub, run("j", 1, "a", "x"))
    hub.ingest(write(teardown="DROP TABLE x"), **BIGQUERY)
    assert pairs(hub.downstream("a")) == set()
    hub.ingest(write(teardown="-- nothing"), **BIGQUERY)
    assert pairs(hub.downstream("a")) == {"a>x"}


def test_a_clone_of_a_repository_has_the_same_jobs(local_hub, tmp_path):
    for clone in ("here", "there"):
        (tmp_path / clone / "etl" / ".git").mkdir(parents=True)
        (tmp_path / clone / "etl" / "x.sql").write_text(f"INSERT INTO x SELECT id FROM {clone}")
        local_hub.ingest(tmp_path / clone)
    assert [(edge.source, edge.job) for edge in local_hub.upstream("x").edges] == [("custom:there", "sql/etl/x.sql")]


def test_a_broken_statement_is_a_gap_and_a_broken_file_erases_nothing(local_hub, write):
    folder = write(job="INSERT INTO x (id) SELECT id FROM a;\n\nINSERT INTO y SELECT (1 FROM;")
    report = local_hub.ingest(folder, **BIGQUERY)
    assert (report.rejected, [(p.kind, p.where) for p in report.problems]) == (0, [("warning", f"{folder}/job.sql:3")])
    report = local_hub.ingest(write(job="INSERT INTO x (id) SELECT (id FROM"), **BIGQUERY)
    assert (report.accepted, report.ignored, pairs(local_hub.upstream("x"))) == (1, 1, {"a>x"})
    assert local_hub.gaps().counts["unparsed_sql"] == 1  # which is all that was accepted


@pytest.mark.parametrize(
    ("options", "table", "fqn"),
    [
        ({}, "Sales.Orders", "custom:sales.orders"),
        ({"dialect": "bigquery"}, "`p.Sales.Orders`", "bigquery:p.Sales.Orders"),
        ({"dialect": "bigquery", "default_database": "p"}, "sales.orders", "bigquery:p.sales.orders"),
        (
            {"namespace": "postgres://db", "default_database": "shop"},
            "Orders",
            "postgresql:`db:5432`.shop.public.orders",
        ),
        ({"namespace": "postgres://db"}, 'shop.s."Big.One"', "postgresql:`db:5432`.shop.s.`Big.One`"),
        ({"namespace": "snowflake://o-a", "default_schema": "s"}, "db.t2.t", "snowflake:o-a.DB.T2.T"),
        ({"namespace": "mysql://db", "default_database": "shop"}, "`Orders`", "mysql:`db:3306`.shop.Orders"),
        ({"namespace": "mssql://db", "default_database": "shop"}, "[Orders]", "sqlserver:db.shop.dbo.orders"),
    ],
)
def test_tables_get_the_names_that_producers_give_them(local_hub, write, options, table, fqn):
    local_hub.ingest(write(job=f"INSERT INTO sink (id) SELECT id FROM {table}"), **options)
    assert [edge.source for edge in local_hub.upstream("sink").edges] == [fqn]


def test_files_in_sql_are_assets(local_hub, write, tmp_path):
    folder = write(
        job="COPY t FROM 'here.csv'; COPY t FROM 'elsewhere.csv'; COPY t TO 's3://b/out/dt=2025-03-01/t.csv'"
    )
    (folder / "here.csv").touch()
    local_hub.ingest(folder / "job.sql", dialect="duckdb")
    assert pairs(local_hub.upstream("s3://b/out/dt=2025-04-09/t.csv")) == {
        f"filesystem:localhost.`{str(folder)[1:]}/here.csv`>custom:t",
        "custom:elsewhere.csv>custom:t",
        "custom:t>s3:b.`out/dt={date}/t.csv`",
    }


def test_a_swap_through_a_staging_table(hub, write):
    text = """CREATE TABLE fresh AS SELECT id FROM a; CREATE TABLE scrap AS SELECT id FROM a;
              DROP TABLE IF EXISTS x; ALTER TABLE fresh RENAME TO x; DROP TABLE scrap"""
    hub.ingest(write(job=text), **BIGQUERY)
    trace = hub.downstream("a", column="id")
    assert column_pairs(trace) == {"a.id>fresh.id", "fresh.id>x.id"}
    assert [node.dropped for node in trace.nodes] == [False, True, False]


def test_a_clone_passes_on_columns_that_are_not_known_yet(hub, write):
    hub.ingest(write(job="CREATE TABLE x CLONE a"), **BIGQUERY)
    assert column_pairs(hub.upstream("x", column="id")) == {"a.id>x.id"}


def test_a_teardown_script_hides_nothing_that_its_neighbours_make(hub, write):
    send(hub, run("j", 1, "a", "obsolete"))
    hub.ingest(
        write(make="CREATE TABLE x AS SELECT id FROM a", teardown="DROP TABLE x; DROP TABLE obsolete"), **BIGQUERY
    )
    assert pairs(hub.downstream("a")) == {"a>x"}


def test_placeholders_are_filled_in_or_reported(local_hub, write):
    folder = write(
        job="""{##}INSERT INTO {{ params.target }} (id) SELECT id FROM {{ var('source') }} WHERE d = '{{ ds }}';
               INSERT INTO y (id) SELECT id FROM `shop.dw.events_{{ suffix }}`;
               INSERT INTO {{ unknown }} (id) SELECT id FROM a""",
        branch="INSERT INTO z (id) SELECT id FROM {% if env == 'prod' %} live {% else %} test {% endif %}",
    )
    report = local_hub.ingest(folder, var={"target": "x", "source": "a"}, **BIGQUERY)
    unset = [(p.where.rpartition("/")[2], p.cause.split()[0]) for p in report.problems if "--var" in p.cause]
    assert unset == [("job.sql:2", "suffix"), ("job.sql:3", "unknown")]
    assert [row["name"] for row in exported(local_hub)["assets"]] == ["a", "live", "test", "x", "y", "z"]
    local_hub.ingest(folder / "branch.sql", var={"env": "prod"}, **BIGQUERY)
    assert pairs(local_hub.upstream("z")) == {"live>z"}


def test_an_array_literal_is_no_template(local_hub, write):
    report = local_hub.ingest(write(job="INSERT INTO x (a, b) SELECT a, '{{1,2},{3,4}}' FROM t"), dialect="postgres")
    assert (report.problems, pairs(local_hub.upstream("x"))) == ([], {"custom:t>custom:x"})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(local_hub, write, encoding):
    local_hub.ingest(write(job="-- café\r\nINSERT INTO x (`é`) SELECT id FROM a;\r\n".encode(encoding)), **BIGQUERY)
    assert column_pairs(local_hub.upstream("x", column="é")) == {"a.id>x.é"}


def test_credentials_are_gone_before_the_sql_is_stored(local_hub, write):
    text = """COPY t FROM 's3://b/in' CREDENTIALS 'aws_access_key_id=plantedid;aws_secret_access_key=hunter2';
              COPY u FROM 's3://b/in' ACCESS_KEY_ID 'plantedid' SECRET_ACCESS_KEY 'hunter2' SESSION_TOKEN 'hunter2';
              CREATE USER bob PASSWORD 'hunter2'; COPY v FROM 's3://plantedid:hunter2@b/in';
              CREATE SECRET s (TYPE s3, KEY_ID 'plantedid', SECRET 'hunter2'); ALTER USER bob PASSWORD $$hunter2$$;
              COPY INTO w FROM 's3://b/in' CREDENTIALS = (AWS_KEY_ID = 'plantedid' AWS_SECRET_KEY = 'hunter2')"""
    report = local_hub.ingest(write(job=text), dialect="redshift")
    stored = repr([record.body for record in log_records(local_hub)])
    assert "COPY t FROM" in stored
    assert "hunter2" not in stored + repr(report)
    assert "s3:b.in>custom:t" in pairs(local_hub.downstream("s3://b/in"))


def test_a_large_folder_is_shared_among_processes_with_the_same_result(local_hub, write, monkeypatch):
    chain = {f"t{n:02}": f"CREATE TABLE t{n} AS SELECT * FROM t{n // 2}" for n in range(1, 40)}
    folder = write(t0="CREATE TABLE t0 AS SELECT id FROM raw", **chain)
    started = []
    with monkeypatch.context() as patch:
        patch.setattr(tasks, "_CHARACTERS_WORTH_WORKERS", 100)
        patch.setattr(tasks, "usable_cores", lambda: 2)
        patch.setattr(tasks, "Worker", lambda real=tasks.Worker, **options: started.append(1) or real(**options))
        local_hub.ingest(folder, **BIGQUERY)
    assert (len(started), len(local_hub.downstream("raw", column="id").edges)) == (2, 40)
    assert local_hub.ingest(folder, **BIGQUERY).duplicates == 40


def test_an_unknown_dialect_lists_the_choices(local_hub, write):
    with pytest.raises(UsageError, match="snowflake"):
        local_hub.ingest(write(job="SELECT 1"), dialect="snowflak")
