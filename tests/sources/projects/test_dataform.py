import json

import pytest

from headwater.model import limits
from tests.support.events import column_pairs, exported, pairs

PROJECT = {
    "workflow_settings.yaml": "defaultProject: shop\ndefaultDataset: dw\nvars:\n  zone: dw\n",
    "includes/money.js": "module.exports = { net: (column) => `${column} / 1.2` };",
    "definitions/sources.js": 'for (const name of ["orders", "rates"]) declare({ name, description: "Raw." });',
    "definitions/totals.sqlx": """
        config {
          type: "table", schema: dataform.projectConfig.vars.zone, description: "By day.", tags: ["daily"],
          columns: { net: { description: "Without tax.", tags: ["money"] } },
          bigquery: { labels: { owner: "finance" } },
          assertions: { uniqueKey: ["day"], nonNull: ["net"] },
        }
        js { const key = "day"; }
        -- It's not ${ref("rates")}.
        SELECT ${key}, SUM(${money.net("amount")}) AS net, MAX(note) AS note FROM ${ref("orders")} GROUP BY 1
    """,
    "definitions/report.sqlx": 'config { type: "view" }\nSELECT * EXCEPT (note) FROM ${ref({ name: "totals" })}',
}


def test_a_project_gives_column_lineage_and_metadata(any_hub, write):
    assert any_hub.ingest(write(PROJECT)).problems == []
    trace = any_hub.upstream("report", column="net")
    assert column_pairs(trace) == {"totals.net>report.net", "orders.amount>totals.net", "orders.day>totals."}
    totals = any_hub.show("totals").business
    assert (totals.description, totals.owners, totals.tags) == ("By day.", ["finance"], ["daily"])
    assert any_hub.show("totals", column="net").business.description == "Without tax."
    assert any_hub.show("rates").business.description == "Raw."
    assert any_hub.ingest(write({})).accepted == 0


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        pytest.param(
            {
                "definitions/x.sqlx": """config { type: "incremental" }
                pre_operations {
                  DECLARE since DEFAULT (${when(incremental(), `SELECT MAX(day) FROM ${ref("rates")}`, "1")})
                }
                SELECT amount FROM ${ref("orders")} WHERE day > since
                post_operations { INSERT INTO dw.log (n) SELECT amount FROM ${self()} }"""
            },
            {"orders>x", "rates>x", "x>log"},
            id="both builds of an incremental table",
        ),
        pytest.param(
            {"definitions/x.js": 'publish("x").type("table").query(ctx => `SELECT 1 FROM ${ctx.ref("dw", "rates")}`)'},
            {"rates>x"},
            id="JavaScript",
        ),
        pytest.param(
            {
                "definitions/x.sqlx": """config { hasOutput: true }
                CREATE TABLE ${self()} AS SELECT * FROM ${ref("rates")}
                ---
                INSERT INTO ${self()} SELECT '}', "it's" FROM ${resolve("orders")}"""
            },
            {"rates>x", "orders>x"},
            id="operations",
        ),
        pytest.param(
            {
                "definitions/a/actions.yaml": "actions:\n- view: {filename: x.sql}\n- table: {name: y, disabled: true}",
                "definitions/a/x.sql": "SELECT 1 FROM dw.rates",
            },
            {"rates>x"},
            id="actions.yaml",
        ),
        pytest.param(
            {
                "package.json": '{"dependencies": {"kit": "1"}}',
                "node_modules/kit/package.json": '{"main": "lib/main.js"}',
                "node_modules/kit/lib/main.js": 'module.exports = () => publish("x", "SELECT 1 FROM dw.rates")',
                "definitions/x.js": 'require("kit")()',
            },
            {"rates>x"},
            id="a package",
        ),
    ],
)
def test_each_kind_of_action(hub, write, files, expected):
    hub.ingest(write(PROJECT | files))
    found = pairs(hub.upstream("x")) | pairs(hub.downstream("x"))
    assert found - {"x>x"} == expected


def test_loose_files_are_named_by_their_files(hub, write):
    folder = write(
        {
            "orders.sqlx": 'config { type: "declaration", schema: "raw" }',
            "totals.sqlx": 'config { type: "table", schema: "mart" }\nSELECT amount FROM ${ref("orders")}',
        }
    )
    assert hub.ingest(folder / "totals.sqlx", default_database="shop").problems == []
    assert pairs(hub.upstream("totals")) == {"bigquery:shop.raw.orders>bigquery:shop.mart.totals"}
    assert len(hub.ingest(write({"totals.sqlx": None}), default_database="shop").ended) == 1


def test_a_removed_model_ends_but_not_another_projects_or_environments(hub, write):
    hub.ingest(write(PROJECT))
    other = {"workflow_settings.yaml": PROJECT["workflow_settings.yaml"]}
    hub.ingest(write(other | {"definitions/z.sqlx": 'config { type: "view" } SELECT 1 FROM dw.report'}, "other"))
    hub.ingest(write({}), set={"schema_suffix": "dev"})
    assert pairs(hub.upstream("z")) == {"orders>totals", "totals>report", "report>z"}
    hub.ingest(write({path: text for path, text in PROJECT.items() if "report" not in path}, "clone"))
    assert pairs(hub.upstream("z")) == {"report>z"}
    assert len(hub.upstream("bigquery:shop.dw_dev.report").edges) == 2


@pytest.mark.parametrize(
    "broken",
    [
        {"includes/money.js": "module.exports = {"},
        {"definitions/totals.sqlx": "config { type: 'table'"},
        {"definitions/totals.sqlx": "config { type: 'table' } SELECT 1 FROM ${ref('nothing')}"},
        {"workflow_settings.yaml": "vars: ["},
    ],
)
def test_what_cannot_be_compiled_is_said_and_ends_nothing(hub, write, broken):
    hub.ingest(write(PROJECT))
    assert hub.check(write(broken)).verdict != "safe"
    report = hub.ingest(write({}))
    assert report.problems
    assert not report.ended
    assert pairs(hub.upstream("report")) == {"orders>totals", "totals>report"}


def test_a_variable_with_no_value_names_no_table(hub, write):
    model = 'config { type: "view" } SELECT a FROM `shop.${dataform.projectConfig.vars.area}.rates`'
    folder = write(PROJECT | {"definitions/x.sqlx": model})
    assert "--var area=" in str(hub.ingest(folder).problems)
    assert "undefined" not in str(exported(hub)["assets"])
    hub.ingest(folder, var={"area": "dw"})
    assert pairs(hub.upstream("x")) == {"rates>x"}


def test_its_javascript_has_no_files_and_a_time_limit(hub, write, tmp_path, monkeypatch):
    (tmp_path / "secret.json").write_text('"hunter2"')
    folder = write(PROJECT | {"definitions/x.js": 'publish("x", `SELECT ${require("includes/key.json")}`)'})
    (folder / "includes/key.json").symlink_to(tmp_path / "secret.json")
    assert "is not in the project" in str(hub.ingest(folder).problems)
    monkeypatch.setattr(limits, "DATAFORM_SECONDS", 0.2)
    report = hub.ingest(write({"definitions/x.js": "for (;;) {}"}))
    assert (report.rejected, report.ended) == (1, [])


def test_check_takes_any_changed_or_deleted_file(hub, write):
    folder = write(PROJECT | {"definitions/x.sqlx": 'config { type: "view" } SELECT note FROM ${ref("totals")}'})
    hub.ingest(folder)
    totals = folder / "definitions/totals.sqlx"
    assert hub.check(totals).verdict == "safe"
    write({"definitions/totals.sqlx": PROJECT["definitions/totals.sqlx"].replace("AS note", "AS remark")})
    report = hub.check(totals)
    assert (report.verdict, report.changes[0].column, report.changes[0].change) == ("breaking", "note", "renamed")
    write({"definitions/totals.sqlx": None})
    assert hub.check(totals).verdict == "breaking"


def test_an_assertion_counts_as_a_use_of_its_columns_alone(hub, write):
    test = 'config { type: "assertion" } SELECT * FROM ${ref("rates")} WHERE rate < 0'
    assert hub.ingest(write(PROJECT | {"definitions/positive.sqlx": test})).problems == []
    assert "positive" in str(hub.impact("rates", column="rate"))
    assert "positive" not in str(hub.impact("rates", column="other"))


def _target(name):
    return {"database": "shop", "schema": "dw", "name": name}


QUERY = "SELECT amount AS total FROM `shop.dw.orders`"
PRINTED = {
    "tables": [{"type": "table", "target": _target("x"), "canonicalTarget": _target("x"), "query": QUERY}],
    "projectConfig": {"warehouse": "bigquery", "defaultDatabase": "shop"},
}
LISTED = {
    "compilationResultActions": [
        {"target": _target("x"), "filePath": "x.sqlx", "relation": {"relationType": "VIEW", "selectQuery": QUERY}}
    ]
}


@pytest.mark.parametrize("graph", [PRINTED, LISTED])
def test_a_compiled_graph(hub, write, graph):
    assert hub.ingest(write({"graph.json": json.dumps(graph)})).problems == []
    assert column_pairs(hub.upstream("x", column="total")) == {"orders.amount>x.total"}
