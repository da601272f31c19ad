import json

import pytest

from tests.support.events import column_pairs, exported, pairs

CONFIG = """
gateways:
  cloud:
    connection: {type: bigquery, project: shop, token: "{{ env_var('NO_SUCH_TOKEN') }}"}
model_defaults: {dialect: bigquery, owner: data}
variables: {zone: dw, methods: [cash, card]}
"""
PROJECT = {
    "config.yaml": CONFIG,
    "external_models.yaml": "- name: dw.orders\n  columns: {id: int, day: date, amount: int, method: text}",
    "models/totals.sql": """
        -- By day.
        MODEL (
          name @{zone}.totals, kind INCREMENTAL_BY_TIME_RANGE (time_column day), owner finance, tags (daily),
          audits (not_null(columns := (day)), above(column := net)),
        );
        SELECT day, SUM(amount) AS net, -- Without tax.
          MAX(method) AS note
        FROM @zone.orders WHERE day BETWEEN @start_ds AND @end_ds GROUP BY 1
    """,
    "models/report.sql": "MODEL (name dw.report); SELECT * EXCEPT (note) FROM dw.totals",
    "audits/above.sql": "AUDIT (name above, defaults (least := 0)); SELECT * FROM @this_model WHERE @column < @least",
    "tests/test_totals.yaml": "test_totals:\n  model: dw.totals",
}


def test_a_project_gives_column_lineage_and_metadata(any_hub, write):
    assert any_hub.ingest(write(PROJECT)).problems == []
    trace = any_hub.upstream("report", column="net")
    assert column_pairs(trace) == {"totals.net>report.net", "orders.amount>totals.net", "orders.day>totals."}
    totals = any_hub.show("totals").business
    assert (totals.description, totals.owners, totals.tags) == ("By day.", ["finance"], ["daily"])
    assert any_hub.show("report").business.owners == ["data"]
    assert any_hub.show("totals", column="net").business.description == "Without tax."
    assert "dw.totals.above" in str(any_hub.impact("totals", column="net"))
    assert "dw.totals.above" not in str(any_hub.impact("totals", column="note"))
    assert any_hub.ingest(write({})).accepted == 0


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "SELECT @EACH(@methods, m -> IF(method = m, amount, 0) AS by_@m) FROM dw.orders",
            "amount>by_cash amount>by_card",
        ),
        ("SELECT @EACH([id, day], c -> c AS @{c}_2) FROM dw.orders", "id>id_2 day>day_2"),
        ("@DEF(twice, v -> v * 2); @DEF(c, amount); SELECT @twice(@c) AS a FROM dw.orders", "amount>a"),
        ("SELECT @IF(@gateway = 'cloud', id, day) AS a FROM dw.orders", "id>a"),
        ("SELECT @IF(@start_ds > '2020-01-01', id, day) AS a FROM dw.orders", "id>a day>a"),
        ("SELECT @STAR(dw.orders, o, exclude := [id, day, method]) FROM dw.orders AS o", "amount>amount"),
        (
            "SELECT @GENERATE_SURROGATE_KEY(id, day) AS a, @SAFE_DIV(amount, 2) AS b FROM dw.orders",
            "id>a day>a amount>b",
        ),
        ("SELECT @PIVOT(method, ['cash'], then_value := amount) FROM dw.orders", "amount>cash"),
        ("SELECT @REDUCE([id, amount], (p, q) -> p + q) AS a FROM dw.orders @WHERE(TRUE) 1 = 1", "id>a amount>a"),
        ("SELECT id, 'a@b.c' AS mail FROM @{zone}.orders WHERE 1 < @VAR('least', 2)", "id>id"),
        ("SELECT id FROM (@DEDUPLICATE(dw.orders, [id], ['day DESC']))", "id>id"),
        ("JINJA_QUERY_BEGIN; SELECT {{ net('amount') }} AS a FROM {{ var('zone') }}.orders; JINJA_END;", "amount>a"),
        (
            "SELECT id FROM dw.orders;ON_VIRTUAL_UPDATE_BEGIN; GRANT ALL ON @this_model TO a; ON_VIRTUAL_UPDATE_END;",
            "id>id",
        ),
    ],
)
def test_macros(hub, write, body, expected):
    files = {"models/x.sql": f"MODEL (name dw.x);\n{body}", "macros/m.sql": "{% macro net(c) %}{{c}}/2{% endmacro %}"}
    assert hub.ingest(write(PROJECT | files)).problems == []
    edges = [edge for column in hub.show("x").technical.columns for edge in hub.upstream("x", column=column.name).edges]
    found = {f"{edge.source_column}>{edge.target_column}" for edge in edges if edge.type == "DIRECT"}
    assert found == set(expected.split())


def test_blueprints_seeds_and_python_models(hub, write):
    files = {
        "models/each.sql": """MODEL (name dw.@{kind}_sales, blueprints ((kind := cash), (kind := card)));
            SELECT * FROM dw.rates""",
        "models/rates.sql": "MODEL (name dw.rates, kind SEED (path '../seeds/rates.csv'))",
        "seeds/rates.csv": "Currency;Rate\nEUR;1\n",
        "models/score.py": """
SALES = "dw.cash_sales"
@model("dw.score", columns={"score": "int"}, depends_on=["dw.card_sales"], owner="science")
def execute(context):
    return context.fetchdf(f"SELECT 1 FROM {context.resolve_table(SALES)}")
""",
        "models/off.sql": "MODEL (name dw.off, enabled false); SELECT * FROM dw.rates",
    }
    [problem] = hub.ingest(write(PROJECT | files)).problems
    assert "in Python" in str(problem)
    expected = {"rates>cash_sales", "rates>card_sales", "cash_sales>score", "card_sales>score"}
    assert pairs(hub.downstream("rates")) == expected
    assert "rates.Rate>cash_sales.Rate" in column_pairs(hub.upstream("cash_sales", column="Rate"))
    assert "score" in str(hub.impact("rates", column="Rate"))


def test_a_macro_in_python_and_a_variable_with_no_value_are_gaps(hub, write):
    files = {
        "models/x.sql": "MODEL (name dw.x); SELECT @clean(method) AS a FROM dw.orders",
        "models/y.sql": "MODEL (name dw.y); SELECT a FROM @area.rates",
    }
    problems = str(hub.ingest(write(PROJECT | files)).problems)
    assert "@clean builds SQL at run time" in problems
    assert "--var area=" in problems
    assert column_pairs(hub.upstream("x", column="a")) == {"orders.method>x.a"}
    assert "rates" not in str(exported(hub)["assets"])


def test_a_slowly_changing_dimension_has_its_validity_columns(hub, write):
    model = (
        "MODEL (name dw.x, kind SCD_TYPE_2 (unique_key id, valid_to_name ended)); {# old #} SELECT id FROM dw.orders"
    )
    assert hub.ingest(write(PROJECT | {"models/x.sql": model})).problems == []
    assert [column.name for column in hub.show("x").technical.columns] == ["id", "valid_from", "ended"]


def test_the_gateway_says_where_the_tables_are(hub, write):
    config = """
from sqlmesh.core.config import *
shared = {"dialect": "postgres"}
config = Config(
    gateways={
        "live": GatewayConfig(connection=PostgresConnectionConfig(host="db", database="shop", password=secret())),
        "test": GatewayConfig(connection=PostgresConnectionConfig(host="trial", database="shop")),
    },
    model_defaults=ModelDefaultsConfig(**shared),
)
"""
    folder = write({"config.py": config, "models/x.sql": "MODEL (name dw.x); SELECT id FROM dw.orders"})
    hub.ingest(folder)
    hub.ingest(folder, set={"gateway": "test"})
    assert {row["fqn"] for row in exported(hub)["assets"] if row["name"] == "x"} == {
        "postgresql:`db:5432`.shop.dw.x",
        "postgresql:`trial:5432`.shop.dw.x",
    }
    assert hub.ingest(folder, set={"gateway": "other"}).rejected == 1


def test_check_sees_a_column_that_another_model_needs(hub, write):
    folder = write(PROJECT | {"models/x.sql": "MODEL (name dw.x); SELECT note FROM dw.totals"})
    hub.ingest(folder)
    assert hub.check(folder).verdict == "safe"
    write({"models/totals.sql": PROJECT["models/totals.sql"].replace("MAX(method) AS note", "1 AS one")})
    assert hub.check(folder / "models/totals.sql").verdict == "breaking"


def test_an_exported_state_gives_the_versions_in_production(hub, write):
    def snapshot(version, table):
        node = {
            "name": "dw.x",
            "dialect": "bigquery",
            "default_catalog": "shop",
            "kind": {"name": "FULL"},
            "source_type": "sql",
            "query": {"sql": f"SELECT id FROM @zone.{table}"},
            "python_env": {"__sqlmesh__vars__": {"payload": "{'zone': 'dw'}", "kind": "value"}},
            "jinja_macros": {"root_macros": {}},
        }
        return {"name": "x", "fingerprint": {"data_hash": version}, "updated_ts": version, "node": node}

    state = {
        "metadata": {"file_version": 1},
        "versions": {"sqlmesh_version": "0.236.4"},
        "snapshots": [snapshot(1, "orders"), snapshot(2, "trial")],
        "environments": {"prod": {"environment": {"snapshots": [snapshot(1, "")]}}},
    }
    assert hub.ingest(write({"state.json": json.dumps(state)})).problems == []
    assert pairs(hub.upstream("x")) == {"orders>x"}
