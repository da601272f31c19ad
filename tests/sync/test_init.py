import subprocess
import sys
import tomllib
from pathlib import Path

import duckdb
import pytest

import headwater
from headwater.discovery.dialects import likely_dialect
from headwater.discovery.finder import find_sources
from headwater.discovery.writing import as_toml
from headwater.sources.dbt.profiles import database_url

DBT = {
    "dbt/dbt_project.yml": "name: shop\nprofile: shop",
    "dbt/profiles.yml": """
shop:
  target: live
  outputs:
    live: {type: postgres, host: db, port: 5432, dbname: shop, schema: marts, user: me, password: "a/b"}
""",
    "dbt/models/orders.sql": "select 1",
}


def listed(top, ask=lambda _, usual: usual):
    return tomllib.loads(as_toml(top.name, find_sources(top, ask))).get("sources", {})


def test_the_sql_and_the_database_take_the_place_of_dbts_profile(repository):
    top = repository(DBT | {"loads/a/orders.sql": "INSERT INTO raw.orders SELECT * FROM staged", ".git/x.sql": ""})
    sources = listed(top)
    assert list(sources) == ["dbt", "shop_tables", "shop_values", "sql_loads"]
    assert (sources["dbt"]["before"], sources["shop_tables"]["scan"]) == (["dbt", "compile"], "dbt:dbt")
    place = {"dialect": "postgres", "namespace": "postgres://db:5432", "default_database": "shop"}
    assert place.items() <= sources["sql_loads"].items()
    assert "a/b" not in str(sources)
    assert database_url("dbt") == "postgresql://me:a%2Fb@db:5432/shop"


def test_sql_of_another_dialect_is_not_put_on_the_known_server(repository):
    top = repository(DBT | {"legacy/x.sql": "SET NOCOUNT ON\nGO\nSELECT * FROM dbo.orders"})
    legacy = listed(top)["sql_legacy"]
    assert (legacy["dialect"], "namespace" in legacy) == ("tsql", False)


def test_answers_are_used_and_a_refused_database_is_commented_out(repository):
    top = repository(DBT | {"legacy/x.sql": "SELECT * FROM dbo.orders"})
    answers = {"The database": "n", "Which dialect": "tsql", "Where are": "mssql://old:1433/erp"}
    sources = listed(
        top, lambda question, _: next(text for start, text in answers.items() if question.startswith(start))
    )
    assert list(sources) == ["dbt", "sql_legacy"]
    assert sources["sql_legacy"]["namespace"] == "mssql://old:1433/erp"


def test_projects_and_odd_names(repository):
    top = repository(
        {
            "a/workflow_settings.yaml": "defaultProject: shop",
            "a/definitions/x.sqlx": "SELECT 1",
            "b/config.yaml": "model_defaults: {dialect: bigquery}",
            "b/models/x.sql": "MODEL (name a.b); SELECT 1",
            'say "hi"\n[x]/one.sql': "SELECT 1",
            "say hi x/one.sql": "SELECT 1",
        }
    )
    assert [each["ingest"] for each in listed(top).values()] == ["a", "b", 'say "hi"\n[x]', "say hi x"]


def test_it_overwrites_nothing(repository):
    repository({"headwater.toml": "# mine"})
    assert subprocess.run([sys.executable, "-m", "headwater", "init", "--yes"]).returncode == 2
    assert Path("headwater.toml").read_text() == "# mine"


@pytest.mark.parametrize(
    ("text", "dialect"),
    [
        ("SELECT * FROM `a.b.c`", "bigquery"),
        ("x VARCHAR2(3)", "oracle"),
        ("SELECT IFF(a, 1, 2)", "snowflake"),
        ("", None),
    ],
)
def test_dialects(text, dialect):
    assert likely_dialect([text]) == dialect


def test_sql_beside_a_project_at_the_top_is_found_and_dbts_own_is_not(repository):
    files = {name.removeprefix("dbt/"): text for name, text in DBT.items()}
    files["dbt_project.yml"] += "\nmodel-paths: [marts]"
    files |= {"marts/a.sql": "select 1", "old/b.sql": "select * from {{ ref('a') }}", "loads/c.sql": "select 1"}
    del files["models/orders.sql"]
    assert [each["ingest"] for each in listed(repository(files)).values() if "dialect" in each] == ["loads"]


def test_no_source_of_plain_sql_covers_a_project_or_installed_packages(repository):
    loose = ["data/one.sql", "data/loads/two.sql", "app/three.sql", "app/node_modules/x/theirs.sql"]
    top = repository({f"data/{name}": text for name, text in DBT.items()} | dict.fromkeys(loose, "SELECT 1"))
    sources = listed(top)
    assert sources["sql_data"]["ingest"] == ["data/loads", "data/one.sql"]
    assert sources["sql_app"]["ingest"] == "app/three.sql"


def test_a_duckdb_file_outside_its_project_gets_the_name_that_a_scan_gives_it(hub, repository):
    profile = "shop: {target: a, outputs: {a: {type: duckdb, path: ../data/shop.duckdb}}}"
    script = "CREATE TABLE totals AS SELECT day::timestamptz FROM orders"
    top = repository(DBT | {"dbt/profiles.yml": profile, "data/totals.sql": script})
    with duckdb.connect("data/shop.duckdb") as connection:
        connection.execute("CREATE TABLE orders (day DATE)")
    found = find_sources(top, lambda _, usual: usual)
    assert found[0].keys["namespace"] == "duckdb://shop.duckdb"
    repository({"headwater.toml": as_toml("shop", found[1:])})
    assert hub.sync().assets == 2


def test_a_password_in_an_answer_or_a_variable_is_not_written(repository, monkeypatch):
    top, url = repository({"sql/a.sql": "SELECT 1"}), "postgresql+psycopg2://me:hunter2@db:5432/shop?sslmode=require"
    assert "hunter2" not in str(listed(top, lambda question, usual: url if "Where" in question else usual))
    monkeypatch.setenv("DATABASE_URL", url)
    assert {"namespace": "postgres://db:5432", "default_database": "shop"}.items() <= listed(top)["sql"].items()


def test_a_new_hub_that_is_in_use_is_not_a_source(repository):
    top = repository({"sql/a.sql": "CREATE TABLE a AS SELECT * FROM b"})
    with headwater.connect(str(top / "headwater.db")) as hub:
        hub.link("custom:a", to="custom:b")
        assert list(listed(top)) == ["sql"]
