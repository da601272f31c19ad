"""Why's evidence, Explain, a column's profile and readers, and dashboards."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.checkout import ROOT
from tests.support.events import dataset, run, schema, send
from tests.support.nights import load, night, nightly
from tests.support.pages import axe_findings, button, link, panel, visit

PAID = "SELECT customer_id, region, sum(amount) AS total FROM shop.dw.paid GROUP BY customer_id, region"


def at(number, hour=23):
    return f"{night(number, hour):%Y-%m-%dT%H:%MZ}"


def check_looks(page):
    assert axe_findings(page) == []
    page.set_viewport_size({"width": 390, "height": 800})
    wide = "[...document.querySelectorAll('html, .scroller, .panel-body')].filter(e => e.scrollWidth > e.clientWidth)"
    page.wait_for_function(f"() => {wide}.length === 0")


def test_why_marks_the_changed_words_of_sql_on_one_line(page, shared):
    hub, url = shared
    columns = ", ".join(f"a_rather_long_column_name_{number}" for number in range(30))
    before = f"CREATE OR REPLACE TABLE shop.dw.edited AS SELECT {columns} FROM shop.dw.raw WHERE status = 'paid'"
    after = before.replace("'paid'", "'refunded'")
    options = {"job": "edit", "reads": "raw", "writes": "edited", "sql": before}
    send(hub, nightly(nights=range(4), instead={3: {"sql": after}}, **options))
    visit(page, f"{url}/?asset=edited&view=why&at={at(3)}")
    diff = panel(page).locator(".diff")
    expect(diff.locator("del")).to_have_text(["'paid'"])
    expect(diff.locator("ins")).to_have_text(["'refunded'"])
    expect(diff.locator(".removed")).to_have_text("\N{MINUS SIGN}WHERE status = 'paid'")
    expect(diff).not_to_contain_text("name_0,")
    button(diff, re.compile("unchanged lines")).click()
    expect(diff).to_contain_text("a_rather_long_column_name_0,")
    check_looks(page)


def test_why_links_to_the_failed_run_that_holds_a_report_up(page, shared):
    hub, url = shared
    loads = {"job": "fill", "reads": "source", "writes": "filled", "sql": None}
    report = nightly(22, nights=range(5), job="draw", reads="filled", writes="held", sql=None)
    send(hub, nightly(nights=range(5), **loads) + report + load(5, end="FAIL", **loads))
    visit(page, f"{url}/?asset=held&view=why&at={at(6, 12)}")
    link(panel(page).locator(".signal", has_text="A run failed"), "See the run").click()
    expect(page).to_have_url(re.compile("run=fill-5"))
    expect(page.locator("main")).to_contain_text("Failed")


def test_why_charts_a_count_of_rows_as_of_the_time_being_viewed(page, shared):
    hub, url = shared
    send(hub, nightly(nights=range(9), instead={6: {"rows": 40}}, job="count", writes="counted", sql=None))
    visit(page, f"{url}/?asset=counted&view=why&at={at(6)}")
    words = r"Rows written: 7 measurements, 1 unusual\. 11 Mar 2025, 20:02 UTC: 40, unusual \(usually \d+ to 1,\d+\)\."
    chart = panel(page).get_by_role("img", name=re.compile(words))
    expect(chart.locator(".odd")).to_have_count(1)
    assert chart.locator(".usual").bounding_box()["y"] < chart.locator(".odd").bounding_box()["y"]
    panel(page).get_by_text("Values", exact=True).click()
    expect(panel(page).locator(".history li")).to_have_count(7)


def profiled(number, mean):
    amount = {"nullCount": 0, "distinctCount": 500, "sum": 1_000 * mean, "stddev": 2}
    metrics = {"dataQualityMetrics": {"rowCount": 1_000, "columnMetrics": {"amount": amount}}}
    table = dataset("prices", schema=schema("amount", "note"))
    return run("price", night(number), [], [table | {"outputFacets": metrics}], lasts=0.002)


def test_an_odd_column_has_its_history_in_why_and_in_its_panel(page, shared):
    hub, url = shared
    send(hub, [each for number in range(8) for each in profiled(number, 1_200 if number == 7 else 12)])
    visit(page, f"{url}/?asset=prices&view=why&at={at(7)}")
    odd = re.compile(r"Mean( of amount)?: 8 measurements, 1 unusual\. .*: 1,200, unusual \(usually \S+ to 1\d\b")
    expect(panel(page).get_by_role("img", name=odd)).to_be_visible()
    link(panel(page), "See its profile").click()
    expect(panel(page)).to_contain_text("a change of units?")
    expect(panel(page).get_by_role("img").first).to_have_accessible_name(odd)
    check_looks(page)
    visit(page, f"{url}/?asset=prices&column=amount&tab=profile&at={at(5)}")
    expect(panel(page).get_by_role("img", name=re.compile("Mean: 6 measurements, none unusual"))).to_be_visible()
    visit(page, f"{url}/?asset=prices&column=note&tab=profile")
    expect(panel(page)).to_contain_text("This column has no profile.Run headwater profile")
    button(panel(page), "Readers").click()
    expect(panel(page)).to_contain_text("no query history for this asset, so it can't tell who queries it")


@pytest.fixture(scope="module")
def takings(shared):
    hub, url = shared
    orders = dataset("orders", schema=schema("customer_id", "region", "amount", "status"))
    paid = (
        "CREATE OR REPLACE TABLE shop.dw.paid AS SELECT customer_id, region, amount FROM shop.dw.orders WHERE status = "
    )
    send(
        hub,
        run("import", 1, "orders_file", [orders])
        + run("pay", 1, "orders", "paid", sql={"query": paid + "'open'"})
        + run("pay", 3, "orders", "paid", sql={"query": paid + "'paid'"})
        + run("sum", 1, "paid", "takings", sql={"query": f"CREATE OR REPLACE TABLE shop.dw.takings AS {PAID}"}),
    )
    return f"{url}/?asset=takings"


def test_explain_gives_each_step_and_a_query_to_copy_over_plain_http(page, shared, takings):
    page.add_init_script("delete Navigator.prototype.clipboard")
    visit(page, takings)
    link(page, "Explain").click()
    page.get_by_role("combobox", name="Column").select_option("total")
    condition = page.get_by_label("Condition")
    condition.fill("region = 'EU'")
    condition.press("Enter")
    visit(page, page.url)
    steps = page.locator(".formula > li")
    expect(steps).to_contain_text(["total = sum(amount)", "status = 'paid'", "no SQL that the hub holds", "Not exact"])
    expect(steps.last).to_contain_text("Which of its columns feed the number is not known")
    button(page, "Copy the query of step 3").click()
    condition.fill("")
    condition.press("Control+v")
    query = shared[0].explain("takings", column="total", where="region = 'EU'").steps[2].query
    assert "'EU'" in query
    expect(condition).not_to_be_empty()
    assert condition.input_value().split() == query.split()
    visit(page, f"{page.url}&at=2025-03-03")
    expect(steps.nth(1)).to_contain_text("status = 'open'")
    check_looks(page)


@pytest.mark.parametrize(("condition", "words"), [("region = ", "is not one condition"), ("regoin = 1", "region")])
def test_a_bad_condition_is_refused_beside_its_field(page, takings, problems, condition, words):
    visit(page, f"{takings}&column=total")
    link(panel(page), "Explain a value").click()
    page.get_by_label("Condition").fill(condition)
    button(page, "Explain").click()
    expect(page.get_by_label("Condition")).to_have_accessible_description(re.compile(words))
    expect(page.locator(".formula")).to_have_count(0)
    assert "status of 40" in problems.pop()
    page.go_back()
    expect(page.get_by_label("Condition")).to_have_value("")
    expect(page.locator(".formula")).to_be_visible()


def test_a_column_has_its_readers_and_a_dashboard_its_charts(page, shared):
    hub, url = shared
    hub.ingest(ROOT / "examples" / "history" / "postgresql.log", namespace="postgres://db:5432")
    hub.ingest(ROOT / "examples" / "looker", namespace="postgres://db:5432/shop")
    visit(page, f"{url}/?asset=mart.revenue&column=total&tab=readers")
    readers = hub.show("mart.revenue", column="total").operational.usage.readers
    assert readers
    expect(page.get_by_role("region", name="People and services").locator("li")).to_contain_text(
        [e.user for e in readers]
    )
    visit(page, f"{url}/?asset=sales.orders&column=discount&tab=readers")
    expect(page.get_by_role("region", name="Charts").locator("li")).to_contain_text(["Revenue by week"])
    check_looks(page)
    link(panel(page), re.compile("Weekly revenue")).click()
    charts = page.get_by_role("region", name="Charts")
    expect(charts.locator("li")).to_contain_text(["Orders by country", "Revenue by week"])
    link(charts, re.compile("Revenue by week")).click()
    expect(page.get_by_role("region", name="Dashboards")).to_contain_text("Weekly revenue")


def test_only_an_address_on_the_web_is_a_link_out(page, shared):
    hub, url = shared
    send(hub, run("board", 1, "boarded", [dataset("board", datasetType={"datasetType": "REPORT"})]))
    hub.annotate("board", url="https://bi.example.com/7")
    visit(page, f"{url}/?asset=board")
    expect(link(panel(page), "Open the report")).to_have_attribute("href", "https://bi.example.com/7")
    # `annotate` refuses any other kind of address.
    page.route("**/show", lambda route: route.fulfill(body=route.fetch().text().replace("https://bi", "ftp://bi")))
    visit(page, page.url)
    expect(panel(page)).to_contain_text("ftp://bi.example.com/7")
    expect(panel(page).locator("a[target]")).to_have_count(0)
