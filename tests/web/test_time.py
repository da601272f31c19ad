"""The time being viewed: it survives every click, and holds for the panel, an edge's evidence and Impact."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.events import column_lineage, dataset, day, run, schema, send
from tests.support.pages import axe_findings, button, click_line, lines, link, node, panel, settle, visit

THEN, LATER = "2025-03-04T00:00Z", "2025-03-09T00:00Z"


def table(name, owner, *columns, **facets):
    return dataset(name, schema=schema(*columns), ownership={"owners": [{"name": owner}]}, **facets)


def totals(expression, owner, *columns):
    lineage = column_lineage(total="orders.amount")
    lineage["fields"]["total"]["inputFields"][0]["transformations"] = [{"type": "DIRECT", "description": expression}]
    return [table("totals", owner, "total", *columns, columnLineage=lineage)]


@pytest.fixture(scope="module")
def url(shared, tmp_path_factory):
    """All that changes does so between THEN and LATER."""
    hub, url = shared
    events = [
        run("load", 1, "legacy", [table("orders", "ana", "amount")], run_id="load-1", sql={"query": "-- from legacy"}),
        run("load", 6, "landing", [table("orders", "ana", "amount")], run_id="load-6", sql={"query": "-- anew"}),
        run("sum", 2, "orders rates", totals("SUM(amount)", "bob", "old_note"), run_id="sum-2"),
        run("sum", 7, "orders rates", totals("AVG(amount)", "cy", "new_note"), run_id="sum-7"),
        run("patch", 2, "orders rates", "totals"),
        run("patch", 6, "orders", "totals"),
        run("audit", 6, "orders", "totals"),
        run("late", 7, "totals", "latecomer"),
        run("spread", 1, "wide", [f"reader_{number:02}" for number in range(12)]),
        run("far", 1, "reader_03", [table("quarterly_customer_revenue", "finance")]),
    ]
    send(hub, [event for each in events for event in each])
    file = tmp_path_factory.mktemp("sql") / "people.sql"
    for source, when in (("old_crm", 1), ("new_crm", 6)):
        file.write_text(f"CREATE VIEW people AS SELECT id FROM {source} JOIN teams USING (id)")
        hub.ingest(file, set={"declared_at": day(when).isoformat()})
    return url


def time_of(page):
    settle(page)
    return {key: value for key, [value, *_] in parse_qs(urlsplit(page.url).query).items() if key in TIME_KEYS}


TIME_KEYS = ("at", "since", "ever")


def test_a_past_time_survives_a_group_a_job_and_a_search(page, url):
    visit(page, f"{url}/?asset=wide&at={THEN}&node=bigquery:shop.dw.wide&fold=downstream")
    link(panel(page), "reader_11").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("reader_11")
    link(panel(page), "spread").click()
    expect(page.locator(".notice")).to_contain_text("This page is today's")
    page.get_by_role("combobox", name="Search").fill("landing")
    page.get_by_role("option").first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("landing")
    assert time_of(page) == {"at": THEN}
    link(page, "Headwater").click()
    assert time_of(page) == {}


@pytest.mark.parametrize("view", ["", "why"])
def test_a_period_survives_focus_and_a_column(page, url, view):
    visit(page, f"{url}/?asset=totals&view={view}&since={THEN}&at={LATER}&node=bigquery:shop.dw.orders")
    link(panel(page), "Focus").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("orders")
    page.get_by_label("Column", exact=True).select_option("amount")
    expect(page.locator(".time-notice")).to_contain_text("Causes from" if view else "Changes from")
    assert time_of(page) == {"since": THEN, "at": LATER}
    button(page, "Back to now").click()
    assert time_of(page) == {}


def test_the_panel_and_impact_are_of_that_time(page, url):
    visit(page, f"{url}/?asset=totals&at={THEN}")
    expect(panel(page).get_by_role("region", name="Business")).to_contain_text("bob")
    expect(panel(page)).to_contain_text("Today it belongs to cy")
    expect(button(panel(page), re.compile("Edit the"))).to_have_count(0)
    for tab, then, today in (
        ("Columns", "old_note", "new_note"),
        ("Runs", "3 Mar", "8 Mar"),
        ("Links", "rates", "late"),
    ):
        button(panel(page), tab).click()
        expect(panel(page)).to_contain_text(then)
        expect(panel(page)).not_to_contain_text(today)
    visit(page, f"{url}/?asset=legacy&at={THEN}")
    link(page, "Impact").click()
    rows = page.get_by_role("table", name="Affected assets").locator("tbody tr")
    expect(rows).to_contain_text([re.compile("orders.*ana"), re.compile("totals.*bob")])
    expect(rows).to_have_count(2)
    visit(page, f"{url}/?asset=totals&view=impact&ever=1")
    expect(page.locator(".time-notice")).to_contain_text("As it is now. Impact can't be shown for all time.")


@pytest.mark.parametrize("time", [f"at={THEN}", "ever=1", f"since={THEN}"])
def test_a_past_edge_has_the_evidence_of_its_time(page, url, time):
    visit(page, f"{url}/?asset=people&{time}&from=custom:old_crm&node=custom:people")
    expect(panel(page).locator("pre")).to_contain_text("FROM old_crm")
    expect(panel(page)).not_to_contain_text("new_crm")
    visit(page, f"{url}/?asset=orders&{time}&from=bigquery:shop.dw.legacy&node=bigquery:shop.dw.orders")
    expect(panel(page).locator("pre")).to_have_text("-- from legacy")
    expect(link(panel(page), "load-1")).to_be_visible()


def test_a_table_that_is_no_more_opens_in_the_past(page, url):
    visit(page, f"{url}/?asset=people&since={THEN}")
    click_line(page, "removed")
    expect(panel(page)).to_contain_text("This link is no longer there")
    node(page, "old_crm").locator(".node-head").click()
    expect(panel(page)).to_contain_text("Full name")
    link(panel(page), "Focus").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("old_crm")
    expect(node(page, "people")).to_be_visible()


def test_a_difference_names_jobs_and_shows_both_expressions(page, url):
    visit(page, f"{url}/?asset=totals&since={THEN}&at={LATER}")
    changes = panel(page).locator(".change")
    expect(changes.filter(has_text="rates")).to_have_text("changedpatch stopped reading rates. The link stands.")
    expect(changes.filter(has_text="audit")).to_have_text(
        "changedaudit began reading orders. The link was there already."
    )
    expression = panel(page).get_by_role("listitem").filter(has_text="orders.amount → total")
    expect(expression.locator(".diff-line")).to_contain_text(["SUM(amount)", "AVG(amount)"])
    expect(lines(page, "added")).to_have_count(2)  # from landing, and to the latecomer
    assert axe_findings(page) == []
    page.get_by_label("Column", exact=True).select_option("total")
    expect(panel(page).get_by_role("region", name="On the path of total")).to_contain_text("AVG(amount)")
    expect(panel(page).get_by_role("region", name="Other changes")).to_contain_text("new_note")
    button(panel(page), "Evidence of the link from rates").click()
    expect(panel(page).get_by_role("region", name="Evidence from patch")).to_contain_text("no longer makes this link")
    visit(page, f"{url}/?asset=people&since={THEN}&from=custom:teams&node=custom:people")
    expect(panel(page).locator("del, ins")).to_have_text(["old_crm", "new_crm"])


def test_nothing_old_stays_under_a_new_time(page, url):
    visit(page, f"{url}/?asset=orders")
    held = []
    page.route("**/api/v1/diff", lambda route: held.append(route))
    button(page, "Now").click()
    with page.expect_request("**/api/v1/diff"):
        button(page, "A week before").click()
    expect(page.locator(".stage")).to_contain_text("Comparing the two times")
    expect(page.locator(".node")).to_have_count(0)
    expect(panel(page)).to_be_empty()
    held[0].continue_()
    expect(panel(page)).to_contain_text("0 changes")


def test_seconds_are_kept(page, url):
    visit(page, f"{url}/?asset=orders&at=2025-03-04T01:02:03.5%2B01:00")
    button(page, "4 Mar 2025, 00:02:03 UTC").click()
    button(page, "Show").click()
    assert time_of(page) == {"at": "2025-03-04T00:02:03.5Z"}
    button(page, "A day later").click()
    expect(page.locator(".time-notice")).to_contain_text("5 Mar 2025, 00:02:03 UTC")


def test_a_bad_time_is_explained_with_a_way_out(page, url):
    for time, words, way in (
        ("since=garbage", "“garbage” is not a time", "Back to now"),
        (f"at=2025-02-31&since={THEN}", "“2025-02-31” is not a time", "Leave that time out"),
        ("view=why&since=2999-01-01", "is in the future", "Back to now"),
        (f"since={LATER}&at={THEN}", "ends before it begins", "Swap the two times"),
    ):
        visit(page, f"{url}/?asset=orders&{time}")
        expect(page.get_by_role("alert")).to_contain_text(words)
        button(page, way).click()
        expect(node(page, "orders")).to_be_visible()
    button(page, "4 Mar 2025 to 9 Mar 2025").click()
    page.get_by_label("Compare with").fill("2025-04-01T00:00")
    button(page, "Show").click()
    expect(page.get_by_role("alert")).to_contain_text("ends before it begins")
    assert time_of(page) == {"since": THEN, "at": LATER}


def test_impact_is_filtered_by_text(page, url):
    visit(page, f"{url}/?asset=wide&view=impact")
    rows = page.get_by_role("table", name="Affected assets").locator("tbody tr")
    page.get_by_label("Find among them").press_sequentially("Revenue fin")
    expect(rows).to_contain_text(["quarterly_customer_revenue"])
    expect(button(page, "Download 1 row as CSV")).to_be_visible()
    expect(page).to_have_url(re.compile(r"text=Revenue\+fin"))
    page.get_by_label("Find among them").fill("nothing")
    expect(page.get_by_role("status")).to_contain_text("0 of 13 assets")
    button(page, "Show all").click()
    expect(rows).to_have_count(13)
    expect(page.get_by_label("Find among them")).to_be_empty()


def test_impact_cuts_no_name_on_a_narrow_screen(page, url):
    visit(page, f"{url}/?asset=wide&view=impact&at={THEN}")
    for width in (820, 390):
        page.set_viewport_size({"width": width, "height": 800})
        settle(page)
        too_wide = "all => all.filter(each => each.scrollWidth > each.clientWidth + 1).map(each => each.outerHTML)"
        assert page.locator("html, .scroller, .table, .impact .clipped > span").evaluate_all(too_wide) == []
    assert axe_findings(page) == []


def test_the_demo_had_its_mission_tables_a_day_ago(page, demo):
    visit(page, f"{demo}/?asset=daily_mission_summary")
    button(page, "Now").click()
    button(page, "A day ago").click()
    expect(page.locator(".time-notice")).to_be_visible()
    for name in ("missions_clean", "logs", "weekly_performance", "team_analytics", "mission_report"):
        expect(node(page, name)).to_be_visible()
        expect(node(page, name)).not_to_contain_text("No owner")
    visit(page, page.url.replace("daily_mission_summary", "daily_performance"))
    expect(node(page, "app_speed_report")).to_contain_text("Mobile apps")
    expect(node(page, "daily_performance")).to_contain_text("Product analytics")
