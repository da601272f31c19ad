import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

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
