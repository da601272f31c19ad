"""A new user's first minutes."""

import csv
import io
import json
import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

import headwater
from tests.support.pages import axe_findings, button, lines, link, node, panel, saved, settle, titles, visit
from tests.support.servers import command


def test_search_leads_to_the_graph_and_back(page, demo):
    visit(page, demo)
    page.keyboard.press("/")
    page.keyboard.type("silver_ord")
    page.keyboard.press("Enter")  # without waiting for the hits
    expect(panel(page).get_by_role("heading", name="silver_orders_enriched")).to_be_visible()
    settle(page)
    order = ["raw_orders", "silver_orders_enriched", "gold_sales_daily"]
    lefts = [node(page, title).bounding_box()["x"] for title in order]
    assert lefts == sorted(set(lefts))
    expect(node(page, "raw_orders")).to_contain_text(re.compile("BigQuery.*Sales data"))

    page.keyboard.press("Control+k")
    page.keyboard.type("raw_orders.quantity")
    expect(page.get_by_role("listbox").get_by_role("option").first).to_contain_text("quantity")
    page.keyboard.press("Enter")
    expect(page.locator(".column[aria-current=true]")).to_have_text("quantity")
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text("silver_orders_enriched")
    page.go_back()
    expect(page.get_by_role("region", name="Open incidents")).to_contain_text("403")


def test_browsing_by_platform_and_by_entry_group(page, demo):
    visit(page, demo)
    link(page.get_by_role("region", name="Platforms"), re.compile("^Kafka")).click()
    expect(page.locator("tbody tr")).to_have_text([re.compile("Kafka")])
    page.go_back()
    link(page.get_by_role("region", name="Entry groups"), re.compile("^aws")).click()
    expect(page.locator("tbody tr")).to_have_text([re.compile("S3")])


def test_a_column_is_followed_from_s3_to_a_report(page, demo):
    visit(page, f"{demo}/?asset=app_tracking.csv")
    expect(node(page, "app_tracking.csv")).to_contain_text("S3")
    button(page, "Columns of app_tracking.csv").click()
    button(node(page, "app_tracking.csv"), re.compile("^load_ms")).click()
    expect(node(page, "app_speed_report").locator(".lit")).to_have_text("mean_load_ms")
    expect(lines(page, "direct")).to_have_count(3)
    expect(panel(page)).to_contain_text("AVG(load_ms)")


def test_direct_and_indirect_columns_are_told_apart(page, demo):
    visit(page, f"{demo}/?asset=silver_orders_enriched&column=amount")
    expect(node(page, "raw_orders").locator(".lit:not(.indirect)")).to_have_text(["quantity"])
    expect(node(page, "raw_orders").locator(".indirect")).to_contain_text(["status"])
    expect(page.get_by_role("list", name="Lines in this graph")).to_contain_text("Indirect")
    page.get_by_label("Include columns that filter").click()
    expect(lines(page, "indirect")).to_have_count(0)
    expect(node(page, "raw_customers")).to_have_count(0)
    expect(node(page, "raw_products").locator(".lit")).to_have_text(["unit_price"])


def test_why_finds_the_incident(page, demo):
    visit(page, demo)
    link(page.get_by_role("region", name="Reports"), re.compile("mission_report")).click()
    page.get_by_role("combobox", name="Column").select_option("completion_rate")
    link(page, "Why").click()
    first = panel(page).locator(".suspects > li").first
    expect(first).to_contain_text(re.compile("missions_clean.*3 steps upstream.*status changed, though"))
    expect(node(page, "missions_clean")).to_contain_text("Suspect 1")
    expect(lines(page, "suspect")).to_have_count(3)
    button(first, "missions_clean").click()
    expect(panel(page).get_by_role("figure").first).to_contain_text("Rows written")


def test_impact_sorts_and_downloads_what_it_shows(page, demo):
    with headwater.connect(demo) as hub:
        affected = hub.impact("missions_clean").assets
    visit(page, f"{demo}/?asset=missions_clean&view=impact")
    for _ in range(2):
        button(page, "Steps").click()
    page.reload()
    depths = sorted((str(each.depth) for each in affected), reverse=True)
    expect(page.locator("tbody td:last-child")).to_have_text(depths)
    rows = list(csv.DictReader(io.StringIO(saved(page, button(page, re.compile("as CSV"))).decode("utf-8-sig"))))
    assert [row["depth"] for row in rows] == depths
    assert {row["fqn"]: row["owners"] for row in rows} == {each.fqn: "; ".join(each.owners) for each in affected}


def test_the_graph_and_the_receipt_are_saved(page, demo, tmp_path):
    visit(page, f"{demo}/?asset=missions_clean")
    button(page, "Save").click()
    picture = ElementTree.fromstring(saved(page, button(page, "Save the graph as SVG")))
    assert set(titles(page).all_inner_texts()) < set(picture.itertext())
    button(page, "Save").click()
    png = saved(page, button(page, "Save the graph as PNG"))
    assert (png[:4], int.from_bytes(png[16:20])) == (b"\x89PNG", 2 * int(picture.get("width")))

    button(page, "Receipt").click()
    receipt = tmp_path / "receipt.json"
    receipt.write_bytes(saved(page, button(page, re.compile("as JSON"))))
    assert "missions_clean" in json.dumps(json.loads(receipt.read_bytes()))
    assert command("verify", receipt, cwd=tmp_path).returncode == 0


def test_the_theme_is_remembered(page, demo):
    visit(page, demo)
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    button(page, "Switch between light and dark").click()
    visit(page, demo)
    expect(page.locator("body")).not_to_have_css("background-color", light)


VIEWS = [
    "",
    "page=browse&text=tot",
    "page=gaps",
    "asset=orders&open=bigquery:shop.dw.orders&tag=gold",
    "asset=orders&view=list&tab=runs",
    "asset=orders&column=total",
    "asset=orders&view=impact",
    "asset=budget&view=why",
    "asset=orders&since=2020-01-01",
    "asset=ledger&node=bigquery:shop.dw.ledger&fold=downstream",
    "asset=orders&from=bigquery:shop.dw.landing&node=bigquery:shop.dw.orders",
    "job=bill",
    "run=broken",
]


@pytest.mark.parametrize("view", VIEWS)
def test_axe_finds_nothing_in_either_theme(page, odd, view):
    visit(page, f"{odd}/?{view}")
    assert axe_findings(page) == []
    page.emulate_media(color_scheme="dark")
    assert axe_findings(page, "color-contrast", "link-in-text-block") == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_page_that_is_all_an_error_has_a_heading(page, odd, tolerated):
    tolerated.append("status of 404")
    for view in ("asset=invoicse", "job=nobody", "run=never", "since=garbage&asset=orders"):
        visit(page, f"{odd}/?{view}")
        expect(page.get_by_role("alert").get_by_role("heading", level=1)).to_be_visible()
    assert axe_findings(page) == []
