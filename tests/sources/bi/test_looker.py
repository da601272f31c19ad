"""LookML, and through it what all the tools share: names, reading again, `impact` and `check`."""

import shutil

import pytest

from headwater import NotFoundError, UsageError
from headwater.cli.render.sheet import sheet
from headwater.model.catalog.metadata import kind_by_name
from headwater.publish.dataplex.entries import entry_message
from tests.support.bi import SHOP, column_edges, columns, effect, no_pauses, warnings, write  # noqa: F401
from tests.support.checkout import ROOT
from tests.support.stand_ins import standing_in

REVENUE = "orders.amount orders.discount orders.placed_at"
BY_COUNTRY = "customers.country customers.id orders.customer_id"


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(ROOT / "examples/looker", tmp_path / "looker")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_chart_depends_on_its_fields_and_on_the_joins_that_it_needs(hub, project):
    assert warnings(hub.ingest(project, namespace=SHOP)) == []
    assert (columns(hub, "Revenue by week"), columns(hub, "orders by COUNTRY")) == (REVENUE, BY_COUNTRY)
    found = hub.impact("orders", column="amount")
    assert found.root == "postgresql:`db:5432`.shop.sales.orders"
    assert [(each.kind, each.name) for each in found.assets[:2]] == [
        ("report", "Weekly revenue"),
        ("chart", "Revenue by week"),
    ]
    assert (found.assets[0].charts, found.blind_spots) == ([found.assets[1].fqn], [])
    formulas = {edge.expression for edge in hub.upstream("Revenue by week", column="orders.revenue").edges}
    assert "sum(${net}) where net = ${TABLE}.amount - ${TABLE}.discount" in formulas
    assert hub.why("Weekly revenue").root == "looker:dashboard.`shop::revenue`"
    assert hub.ingest(project, namespace=SHOP).accepted == 0


CASES = {
    "the table is named like the view": ("view: v { dimension: x {} }", "v.x"),
    "a refinement gives the table": ("view: v { dimension: x {} } view: +v { sql_table_name: t ;; }", "t.x"),
    "extends merges field by field": (
        "view: b { extension: required sql_table_name: t ;; dimension: x { sql: ${TABLE}.a ;; } }"
        'view: v { extends: [b] dimension: x { label: "X" } }',
        "t.a",
    ),
    "a measure's filters and a case": (
        'view: v { dimension: s { case: { when: { sql: ${TABLE}.b > 1 ;; label: "x" } } } dimension: u {}'
        'measure: x { type: sum sql: a -- ${u}\n ;; filters: [s: "x"] } }',
        "v.a v.b",
    ),
    "comments on one line choose the environment": (
        "view: v { sql_table_name: -- if dev -- u -- if prod -- t ;; dimension: x {} }",
        "t.x",
    ),
    "a join's table unnests a column": (
        "view: v { dimension: items {} dimension: x { sql: 1 ;; } } view: i { dimension: price {} }"
        "explore: +v { always_join: [i] join: i { sql_table_name: UNNEST(${v.items}) ;; } }",
        "v.items",
    ),
    "a view's table unnests a column": (
        "view: v { dimension: x { sql: ${i.price} ;; } dimension: y {} } explore: +v { join: i {} }"
        "view: i { sql_table_name: UNNEST(${v.SQL_TABLE_NAME}.items) ;; dimension: price {} }",
        "v.items",
    ),
    "a subquery reads an array": ("view: v { dimension: x { sql: (SELECT MAX(1) FROM ${TABLE}.a) ;; } }", "v.a"),
    "every branch of Liquid": (
        "view: v { sql_table_name: {% if x._in_query %} t {% else %} u {% endif %} ;; dimension: x {} }",
        "t.x u.x",
    ),
    "a parameter chooses the column": (
        'view: v { parameter: p { type: unquoted allowed_value: { value: "a" } allowed_value: { value: "b" } }'
        "dimension: x { sql: ${TABLE}.{% parameter p %} ;; } }",
        "v.a v.b",
    ),
    "production's table": ("view: v { sql_table_name: -- if prod -- t\n -- if dev -- u\n ;; dimension: x {} }", "t.x"),
    "a derived table on another": (
        "view: w { derived_table: { sql: SELECT a AS b, z FROM t WHERE {% condition f %} c {% endcondition %} ;; } }"
        "view: v { derived_table: { sql: SELECT b + 1 AS x, z FROM ${w.SQL_TABLE_NAME} ;; } dimension: x {} }",
        "t.a t.c",
    ),
    "a native derived table": (
        "explore: w {} view: w { dimension: a {} dimension: b {} dimension: c {} }"
        'view: v { derived_table: { explore_source: w { column: x { field: w.a } filters: [w.b: "1"] } }'
        "dimension: x {} }",
        "w.a w.b",
    ),
    "a field of a joined view brings in its join": (
        "explore: +v { join: w { sql_on: v.k = ${w.id} ;; } join: u { sql_on: ${u.id} = ${v.other} ;; } }"
        "view: w { dimension: id {} dimension: a {} } view: u { dimension: id {} }"
        "view: v { dimension: other {} dimension: x { sql: ${w.a} ;; } }",
        "v.k w.a w.id",
    ),
    "an unnested column is no table": (
        "explore: +v { join: w { sql: LEFT JOIN UNNEST(${v.items}) AS w ;; } } view: w { dimension: a {} }"
        "view: v { dimension: items {} dimension: x { sql: ${w.a} ;; } }",
        "v.items",
    ),
    "a join gives its view another table": (
        "explore: +v { join: w { sql_table_name: t ;; } } view: w { dimension: a {} }"
        "explore: +v { sql_always_where: ${w.a} ;; } view: v { dimension: x {} }",
        "t.a v.x",
    ),
    "a long chain of derived tables": (
        "".join(f"view: v{n or ''} {{ sql_table_name: ${{v{n + 1}.SQL_TABLE_NAME}} ;; }}" for n in range(150))
        + "view: v150 { derived_table: { sql: SELECT x FROM t ;; } } view: +v { dimension: x {} }",
        "t.x",
    ),
    "an explore's own filter": (
        "explore: +v { sql_always_where: ${v.a} > 0 ;; } view: v { dimension: a {} dimension: x {} }",
        "v.a v.x",
    ),
}


def one_chart(folder, lookml):
    chart = "- {dashboard: d, elements: [{name: Chart, explore: v, fields: [v.x]}]}"
    return write(
        folder, {"m.model.lkml": f'include: "*.dashboard" explore: v {{}} {lookml}', "d.dashboard.lookml": chart}
    )


@pytest.mark.parametrize(("lookml", "expected"), CASES.values(), ids=CASES)
def test_lookml(local_hub, tmp_path, lookml, expected):
    assert warnings(local_hub.ingest(one_chart(tmp_path, lookml), namespace=SHOP)) == []
    assert columns(local_hub, "Chart") == expected


def test_a_gap_makes_only_its_own_charts_possibly_affected(local_hub, project):
    edit(project / "shop.view.lkml", "${TABLE}.discount", "${TABLE}.{{ _user_attributes['column'] }}")
    assert warnings(local_hub.ingest(project, namespace=SHOP))
    assert effect(local_hub, "Revenue by week", "sales.orders", "anything") == "possibly"
    assert effect(local_hub, "Orders by country", "sales.orders", "anything") is None


def test_an_unmapped_connection_is_a_gap_that_gives_the_line_to_add(local_hub, project, tmp_path, monkeypatch):
    write(tmp_path, {"t.sql": "CREATE TABLE sales.orders (amount int)"})
    local_hub.ingest(tmp_path / "t.sql", namespace=SHOP)
    [warning] = set(warnings(local_hub.ingest(project)))
    assert 'connection."warehouse" = "postgres://HOST:PORT/DATABASE/SCHEMA"' in warning
    found = local_hub.impact("shop.sales.orders")
    assert found.blind_spots and not found.assets
    write(tmp_path, {"headwater.toml": f'connection."warehouse" = "{SHOP}"'})
    monkeypatch.chdir(tmp_path)
    assert warnings(local_hub.ingest(project)) == []
    assert effect(local_hub, "Weekly revenue", "shop.sales.orders", "amount") == "surely"
    assert local_hub.check(project).verdict == "safe"


def test_reading_again_ends_what_was_removed(hub, project):
    hub.ingest(project, namespace=SHOP)
    path = project / "revenue.dashboard.lookml"
    path.write_text(path.read_text().partition("  - name: by_country")[0])
    hub.ingest(path, namespace=SHOP)
    assert columns(hub, "Weekly revenue") == REVENUE
    with pytest.raises(NotFoundError):
        hub.upstream("Orders by country")


@pytest.mark.parametrize("damage", ["view: orders { dimension", "", None])
def test_a_partial_read_ends_nothing(local_hub, project, damage):
    local_hub.ingest(project, namespace=SHOP)
    before = column_edges(local_hub)
    if damage is not None:
        (project / "shop.view.lkml").write_text(damage)
    report = local_hub.ingest(project, namespace=None if damage is None else SHOP)
    assert (bool(report.problems), report.ended, column_edges(local_hub)) == (True, [], before)


def test_check_names_the_dashboard_of_a_dropped_column_or_a_removed_field(local_hub, project, tmp_path):
    local_hub.ingest(project, namespace=SHOP)

    def checked(path):
        report = local_hub.check(path, namespace=SHOP)
        return report.verdict, [each.name for each in report.dashboards]

    write(tmp_path, {f"{name}.sql": f"ALTER TABLE sales.orders DROP COLUMN {name}" for name in ("note", "discount")})
    assert checked(tmp_path / "note.sql") == ("safe", [])
    assert checked(tmp_path / "discount.sql") == ("breaking", ["Weekly revenue", "Revenue by week"])
    edit(project / "shop.view.lkml", "dimension: note {}", "")
    assert checked(project / "shop.view.lkml") == ("safe", [])
    edit(project / "shop.view.lkml", "type: sum", "type: average")
    [change] = [each for each in local_hub.check(project, namespace=SHOP).changes if each.change == "redefined"]
    assert (change.column, change.affected[0].name) == ("revenue", "Weekly revenue")
    edit(project / "shop.view.lkml", "dimension: country", "dimension: nation")
    assert checked(project / "shop.view.lkml") == ("breaking", ["Weekly revenue", "Orders by country"])
    edit(project / "revenue.dashboard.lookml", "buyers.country", "buyers.nation")
    assert checked(project)[1] == []


QUERY = {"id": "q", "model": "shop", "view": "orders", "fields": ["orders.revenue"]}
ANSWERS = {
    "login": {"access_token": "token", "token_type": "Bearer", "expires_in": 3600},
    "dashboards": [],
    "dashboards/1": {
        "id": "1",
        "title": "Takings",
        "user_name": "Ada",
        "dashboard_elements": [
            {"id": "1", "title": "Plain", "result_maker": {"query": QUERY}},
            {"id": "2", "title": "Merged", "merge_result_id": "m"},
            {"id": "3", "type": "text"},
        ],
    },
    "dashboards/2": {"id": "2", "title": "Empty", "dashboard_elements": []},
    "merge_queries/m": {"source_queries": [{"query_id": "c"}]},
    "queries/c": QUERY | {"id": "c", "fields": ["buyers.country"]},
    "queries/q/run/sql": "SELECT SUM(o.amount) AS revenue FROM sales.orders o",
    "lookml_models/shop/explores/orders": {
        "connection_name": "warehouse",
        "view_name": "orders",
        "sql_table_name": "sales.orders",
        "fields": {"measures": [{"name": "orders.revenue", "type": "sum", "sql": None}]},
        "joins": [{"name": "buyers"}],
    },
    "connections/warehouse": {"dialect_name": "postgres", "host": "db", "port": "5432", "database": "shop"},
}


@pytest.fixture
def looker(monkeypatch):
    monkeypatch.setenv("LOOKERSDK_CLIENT_ID", "id")
    monkeypatch.setenv("LOOKERSDK_CLIENT_SECRET", "secret")

    def answer(path, query):
        if path.endswith("/search"):
            return service.listed[int(query["offset"]) :][:1] * ("dashboards" in path)
        return ANSWERS[path.removeprefix("/api/4.0/")]

    with standing_in(answer) as service:
        service.listed = [{"id": "2"}, {"id": "1"}]
        yield service


def test_a_pull_uses_the_lookml_that_was_read_before(local_hub, project, looker):
    local_hub.ingest(project, namespace=SHOP)
    looker.fail_next((503, "busy"))
    assert warnings(local_hub.pull("looker", looker.url)) == []
    assert (columns(local_hub, "Plain"), columns(local_hub, "Merged")) == ("orders.amount orders.discount", BY_COUNTRY)
    about = local_hub.show("Takings").business
    assert (about.owners, about.url) == (["Ada"], f"{looker.url}/dashboards/1")
    looker.fault = lambda path, query: (404, "gone") if path.endswith("dashboards/1") else None
    local_hub.pull("looker", looker.url)
    assert columns(local_hub, "Plain")
    looker.listed.pop()
    local_hub.pull("looker", looker.url)
    assert effect(local_hub, "Weekly revenue", "orders", "amount") == "surely"
    assert "Takings" not in [each.name for each in local_hub.impact("orders").assets]


def test_without_lookml_a_pull_reads_the_sql_of_each_query(local_hub, looker):
    local_hub.pull("looker", looker.url)
    assert columns(local_hub, "Plain") == "orders.amount"
    assert effect(local_hub, "Merged", "sales.orders", "customer_id") == "possibly"
    looker.fault = lambda path, query: (404, "no")
    with pytest.raises(UsageError, match="refused the login"):
        local_hub.pull("looker", looker.url)


def test_an_unmapped_connection_gives_its_line_whatever_the_dialect(local_hub, project):
    edit(project / "shop.view.lkml", "sales.orders", "`acme-data.sales.orders`")
    edit(project / "shop.view.lkml", "sales.customers", "acme-data.sales.customers")
    assert any(each.startswith("customers: ") and "connection." in each for each in warnings(local_hub.ingest(project)))
    assert columns(local_hub, "Revenue by week") == REVENUE


def test_what_only_its_name_says_is_in_looker_is_a_report(local_hub):
    names = ["custom:looker_studio.sales", "looker:acme.dashboard.7", "looker:view.shop.orders"]
    assert list(map(kind_by_name, names)) == ["report", "report", "table"]
    local_hub.link("bigquery:p.d.t", to=names[0])
    assert local_hub.show(names[0]).kind == "report"


def test_a_view_that_no_query_names_is_not_taken_for_a_table(local_hub, tmp_path):
    local_hub.ingest(
        one_chart(tmp_path, "view: v { dimension: x {} } view: v__items { dimension: y {} }"), namespace=SHOP
    )
    assert [each.name for each in local_hub.search(kind="table").hits] == ["v"]


def test_a_title_is_shown_and_published(local_hub, project):
    local_hub.ingest(project, namespace=SHOP)
    assert "  title         Weekly revenue" in sheet(local_hub.show("Weekly revenue"))
    assert '"Weekly revenue"' in entry_message("looker:dashboard.7", display_name="Weekly revenue").body
