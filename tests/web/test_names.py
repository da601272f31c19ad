"""Things that are alike get names that tell them apart, in the graph, its panels and its picture."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.events import column_lineage, dataset, run, send
from tests.support.odd_estate import ago
from tests.support.pages import button, node, panel, picture_text, titles, visit

LONG = "customer_subscription_revenue_recognition_daily_snapshot_by_region_and_product"


def made_from(name, column, *sources):
    fields = {column: {"inputFields": [source | {"field": "amount"} for source in sources]}}
    return dataset(name, "bigquery", columnLineage={"fields": fields})


def test_namesakes_on_a_columns_path_each_keep_their_link(page, shared):
    hub, url = shared
    eu, us, staging, mart = (dataset(f"n.{each}.orders", "bigquery") for each in ("eu", "us", "staging", "mart"))
    send(
        hub,
        run("union", ago(1), [eu, us], [made_from("n.staging.orders", "amount", eu, us)])
        + run("clean", ago(1), [staging], [made_from("n.mart.orders", "amount", staging)])
        + run("sum", ago(1), [mart], [made_from("n.mart.summary", "total", mart)]),
    )
    visit(page, f"{url}/?asset=n.mart.summary&column=total")
    links = [f"{each}.orders.amount" for each in ("mart", "staging", "eu", "us")]
    expect(panel(page).get_by_role("region", name="Comes from").get_by_role("button")).to_have_text(links)
    assert sorted(titles(page).all_inner_texts()) == [
        *("eu.orders", "mart.orders", "staging.orders", "summary", "us.orders")
    ]


@pytest.mark.parametrize(
    "alike",
    [
        {"a.s.users": "postgres://one/a.s.users", "b.s.users": "postgres://one/b.s.users"},
        {"items (one:5432)": "postgres://one/a.s.items", "items (two:5432)": "postgres://two/a.s.items"},
        {"carts (PostgreSQL)": "postgres://one/a.s.carts", "CARTS (Snowflake)": "snowflake://org-acct/a.s.carts"},
        {"in/fx.csv": "s3://lake/in/fx.csv", "out/fx.csv": "s3://lake/out/fx.csv"},
    ],
    ids=["databases", "servers", "platforms", "folders"],
)
def test_a_name_grows_only_as_far_as_it_must(page, shared, alike):
    hub, url = shared
    target = "of_" + re.sub(r"\W", "_", min(alike)).lower()
    send(hub, run(target, ago(1), list(alike.values()), target))
    visit(page, f"{url}/?asset={target}")
    assert set(titles(page).all_inner_texts()) == {*alike, target}


def test_charts_have_their_titles_and_their_tools_icon(page, shared, tmp_path):
    hub, url = shared
    send(hub, run("plain", ago(1), "bi_raw", [dataset("bi_table", columnLineage=column_lineage(n="bi_raw.n"))]))
    for name in ("shop", "north"):
        folder = tmp_path / name
        folder.mkdir()
        model = 'connection: "dw"\ninclude: "*.view"\ninclude: "*.dashboard"\nexplore: sales {}'
        (folder / f"{name}.model.lkml").write_text(model)
        view = "view: sales { sql_table_name: shop.dw.bi_table ;; dimension: n { sql: ${TABLE}.n ;; } }"
        (folder / "sales.view.lkml").write_text(view)
        tile = f"{{name: t, title: Trend, model: {name}, explore: sales, fields: [sales.n]}}"
        (folder / "r.dashboard.lookml").write_text(f"- dashboard: r\n  title: Revenue\n  elements:\n  - {tile}\n")
        hub.ingest(folder, namespace="bigquery")
    visit(page, f"{url}/?asset=bi_table&column=n")
    steps = panel(page).get_by_role("region", name="Goes to")
    for name in ("shop", "north"):
        expect(steps).to_contain_text(f"Revenue ({name}::r)")
        expect(node(page, f"Revenue ({name}::r)").get_by_role("img", name="Looker")).to_be_attached()
    assert len(set(titles(page).all_inner_texts())) == titles(page).count()


def test_long_names_are_cut_where_they_are_alike(page, shared):
    hub, url = shared
    whole = "WWWW_MONTHLY_REVENUE_BY_REGION_1111111"
    names = [f"{LONG}_v1", f"{LONG}_v2", f"{LONG[:45]}_eu_{LONG}", f"{LONG[:45]}_us_{LONG}", whole]
    send(hub, run("long", ago(1), names, "long_names"))
    visit(page, f"{url}/?asset=long_names")
    shown = titles(page).all_inner_texts()
    assert (len(set(shown)), whole in shown) == (6, True)
    assert titles(page).evaluate_all("all => all.filter(each => each.scrollWidth > each.clientWidth).length") == 0
    assert set(shown) <= set(picture_text(page))

    page.set_viewport_size({"width": 390, "height": 800})
    button(page, "List").click()
    wrapped = page.locator(".asset-link strong")
    expect(wrapped).to_have_count(6)
    assert wrapped.evaluate_all("all => all.filter(each => each.scrollWidth > each.clientWidth).length") == 0


def test_two_jobs_with_one_name_are_told_apart(page, shared):
    hub, url = shared
    theirs = run("twin", ago(5), "twin_a twin_b", "twin_out")
    for each in theirs:
        each["job"]["namespace"] = "dev"
    send(hub, theirs + run("twin", ago(5), "twin_a twin_b", "twin_out") + run("twin", ago(1), "twin_a", "twin_out"))
    visit(page, f"{url}/?asset=twin_out&since={ago(3):%Y-%m-%dT%H:%MZ}")
    expect(panel(page)).to_contain_text("etl/twin stopped reading twin_b")
    visit(page, f"{url}/?asset=twin_out&tab=runs")
    expect(panel(page).get_by_role("listitem").filter(has_text="dev/twin")).to_have_count(1)
