import pytest

from headwater import UsageError
from tests.support.database import log_records
from tests.support.events import column_pairs, exported, pairs

BIGQUERY = {"dialect": "bigquery", "default_database": "shop", "default_schema": "dw"}


@pytest.fixture
def write(tmp_path):
    def write_files(files):
        for name, text in files.items():
            (tmp_path / "sql" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "sql" / name).write_text(text)
        return tmp_path / "sql"

    return write_files


@pytest.mark.parametrize(
    ("dialect", "table"),
    [
        ("hive", "${hivevar:zone}.orders"),
        ("spark", "$zone.orders"),
        ("snowflake", "&zone.orders"),
        ("snowflake", "IDENTIFIER('&{zone}.orders')"),
        ("snowflake", "IDENTIFIER($zone || '.orders')"),
        ("snowflake", "<% ctx.env.zone %>.orders"),
        ("databricks", "IDENTIFIER(CONCAT(:zone, '.orders'))"),
        ("tsql", "[$(zone)].orders"),
        ("oracle", "&zone..orders"),
        ("postgres", ":zone.orders"),
        ("postgres", ':"zone".orders'),
        ("trino", "{zone}.orders"),
        ("trino", "{{ zone | sqlsafe }}.orders"),
        ("bigquery", "`@zone`.orders"),
        ("redshift", "@zone.orders"),
        ("bigquery", "p.@zone.orders"),
        ("bigquery", "`p.@zone.orders`"),
        ("bigquery", "`{{ params.zone }}.orders`"),
    ],
)
def test_a_placeholder_is_a_gap_until_it_has_a_value(local_hub, write, dialect, table):
    folder = write({"job.sql": f"\nINSERT INTO totals (amount) SELECT amount FROM {table}"})
    (problem,) = local_hub.ingest(folder, dialect=dialect).problems
    assert (problem.where[-9:], problem.cause) == ("job.sql:2", "zone has no value. Give it with --var zone=VALUE.")
    assert [row["name"].lower() for row in exported(local_hub)["assets"]] == ["totals"]
    assert local_hub.gaps().counts["unparsed_sql"] == 1
    assert local_hub.ingest(folder, dialect=dialect, var={"zone": "raw"}).problems == []
    assert [edge.source.lower()[-10:] for edge in local_hub.upstream("totals").edges] == ["raw.orders"]


@pytest.mark.parametrize(
    ("source", "values", "tables"),
    [
        ("{% if first_run() %} a {% else %} b {% endif %}", {}, "a b"),
        ("{% if first_run() %} a {% else %} b {% endif %}", {"first_run": "false"}, "b"),
        (
            "{% if e|upper == 'A' %} a {% elif x > 1 %} b {% elif y is defined %} c {% else %} d {% endif %}",
            {},
            "a b c d",
        ),
        ("{% if e == 'a' %}a{% endif %}{% if e == 'b' %}b{% endif %}", {}, "a b"),
        ("{% set live = e != 'dev' %}{{ '' if live else 'dev_' }}a", {}, "a dev_a"),
        ("{% if false and x %} a {% else %} b {% endif %}", {}, "b"),
        (
            "({% for t in ts %} SELECT id FROM {{ t }} {{ 'UNION ALL' if not loop.last }} {% endfor %})",
            {"ts": "a,bc"},
            "a bc",
        ),
        ("{% include 'part.j2' %}", {}, "a"),
    ],
)
def test_every_branch_that_may_be_taken_counts(local_hub, write, source, values, tables):
    folder = write({"job.sql": f"CREATE TABLE x AS SELECT id FROM {source}", "part.j2": "a"})
    assert local_hub.ingest(folder / "job.sql", var=values, **BIGQUERY).problems == []
    assert pairs(local_hub.upstream("x")) == {f"{table}>x" for table in tables.split()}


def test_a_template_includes_nothing_from_outside_its_folder(local_hub, write):
    folder = write({"in/job.sql": "SELECT {% include '../other.sql' %}", "other.sql": "1"})
    (problem,) = local_hub.ingest(folder / "in").problems
    assert "../other.sql is not found" in problem.cause


def test_definitions_that_double_are_cut_off(local_hub, write):
    text = "SET a=xx;\n" + "SET a=${a}${a};\n" * 60 + "INSERT INTO x (id) SELECT id FROM t"
    local_hub.ingest(write({"job.sql": text}), dialect="hive")
    assert pairs(local_hub.upstream("x")) == {"custom:t>custom:x"}


def test_rows_and_logins_are_not_stored(local_hub, write):
    local_hub.ingest(write({"job.sql": "\\connect secretdb\nCOPY t (a) FROM stdin;\nAda\n\\.\n"}), dialect="postgres")
    stored = repr([record.body for record in log_records(local_hub)])
    assert ("COPY t" in stored, "Ada" in stored, "secretdb" in stored) == (True, False, False)


def test_a_path_names_the_table_that_a_select_fills(hub, write):
    files = {
        "mart/totals/query.sql": "CREATE TEMP TABLE t AS SELECT amount FROM raw.orders; SELECT amount FROM t",
        "mart/report/query.sql": "SELECT amount FROM mart.totals",
        "mart/script/query.sql": "INSERT INTO mart.log (id) SELECT id FROM raw.ids; SELECT id FROM mart.log",
    }
    (warning,) = hub.ingest(folder := write(files), **BIGQUERY).problems
    assert "only a SELECT, like 1 more" in warning.cause
    assert "--target" in warning.cause

    flags = BIGQUERY | {"target": "{schema}/{table}/query.sql"}
    assert hub.ingest(folder, **flags).problems == []
    assert column_pairs(hub.upstream("report", column="amount")) == {
        "bigquery:shop.raw.orders.amount>bigquery:shop.mart.totals.amount",
        "bigquery:shop.mart.totals.amount>bigquery:shop.mart.report.amount",
    }
    assert pairs(hub.downstream("ids")) == {"bigquery:shop.raw.ids>bigquery:shop.mart.log"}
    assert hub.check(folder, **flags).verdict == "safe"
    write({"mart/totals/query.sql": "SELECT amount * 2 AS amount FROM raw.orders"})
    assert [each.change for each in hub.check(folder, **flags).changes] == ["redefined"]
    write({"mart/totals/query.sql": "SELECT amount AS total FROM raw.orders"})
    assert hub.check(folder / "mart/totals/query.sql", **flags).verdict == "breaking"


@pytest.mark.parametrize("pattern", ["{schema}/query.sql", "{tabel}.sql", "{table"])
def test_a_wrong_pattern_is_refused(local_hub, write, pattern):
    with pytest.raises(UsageError, match="--target"):
        local_hub.ingest(write({"a.sql": "SELECT 1"}), target=pattern)


def test_warnings_are_grouped_by_cause(local_hub, write):
    files = {f"{name}.sql": f"CREATE TABLE x_{name} AS SELECT * FROM {name};\nCALL do{name}()" for name in "abc"}
    report = local_hub.ingest(write(files | {"d.sql": "INSERT INTO y (id) SELECT id FROM ${t}"}), **BIGQUERY)
    groups = [(each.count, each.where.rpartition("/")[2], each.cause[:10]) for each in report.warning_groups]
    assert groups == [(3, "a.sql:1", "A star can"), (3, "a.sql:2", "The call o"), (1, "d.sql:1", "t has no v")]
    assert len(report.problems) == report.warnings == 7


@pytest.mark.parametrize(
    ("dialect", "include", "definition", "placeholder"),
    [
        ("tsql", ':r "..\\env\\names.sql"', ":setvar zone raw", "$(zone)"),
        ("oracle", "@@../env/names", "DEFINE zone = raw", "&zone."),
        ("postgres", "\\i env/names.sql", "\\ir zone.sql", ":zone"),
        ("snowflake", "!source env/names.sql", "!define zone=raw\n!source env/names.sql", "&zone"),
        ("hive", "source env/names.sql;", "SET hivevar:zone=raw;", "${zone}"),
    ],
)
def test_an_included_file_defines_placeholders(local_hub, write, dialect, include, definition, placeholder):
    script = f"{include}\nINSERT INTO mart.totals (x) SELECT x FROM {placeholder}.orders;"
    files = {"jobs/a.sql": script, "env/names.sql": definition, "env/zone.sql": "\\set zone raw", ".git/HEAD": ""}
    assert local_hub.ingest(write(files) / "jobs", dialect=dialect).problems == []
    assert [each.source for each in local_hub.upstream("totals").edges] == ["custom:raw.orders"]


def test_a_file_outside_the_repository_is_not_included(local_hub, write):
    script = "\\i ../names.sql\nINSERT INTO totals (x) SELECT x FROM :zone.orders;"
    folder = write({"repo/a.sql": script, "repo/.git/HEAD": "", "names.sql": "\\set zone raw"})
    [problem] = local_hub.ingest(folder / "repo", dialect="postgres").problems
    assert "--var zone=" in problem.cause


def test_a_query_reads_from_the_database_that_its_path_names(local_hub, write):
    folder = write({"shop/dw/paid.sql": "SELECT x FROM raw.orders", "shop/dw/totals.sql": "SELECT x FROM dw.paid"})
    assert local_hub.ingest(folder, dialect="bigquery", target="{database}/{schema}/{table}.sql").problems == []
    sources = {each.source for each in local_hub.upstream("totals").edges}
    assert sources == {"bigquery:shop.dw.paid", "bigquery:shop.raw.orders"}
