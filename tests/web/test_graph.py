import re
from itertools import combinations

from playwright.sync_api import expect

from tests.support.odd_estate import FAN, SQL, ago, table
from tests.support.pages import button, click_line, lines, link, node, panel, places, titles, visit


def overlaps(rectangles):
    return [
        (a, b)
        for (a, (x, y, width, height)), (b, (left, top, across, down)) in combinations(rectangles.items(), 2)
        if x < left + across and left < x + width and y < top + down and top < y + height
    ]


def test_trouble_and_weak_evidence_look_different(page, odd):
    visit(page, f"{odd}/?asset=orders&downstream={table('budget')}")
    for title, flag in {"invoices": "Failed", "forecast": "Late", "rates": "Test failed", "staging": "Dropped"}.items():
        expect(node(page, title).locator(".node-flags")).to_have_text(flag)
    style = "path => getComputedStyle(path).strokeDasharray"
    assert len({lines(page, look).first.evaluate(style) for look in ("plain", "stale", "assumed", "declared")}) == 4
    expect(page.get_by_role("list", name="Lines in this graph")).to_contain_text(re.compile("Declared.*Assumed.*Stale"))
    assert overlaps(places(page)) == []
    assert titles(page).evaluate_all("all => all.filter(each => each.scrollWidth > each.clientWidth).length") == 0


def test_expanding_moves_nothing_and_back_undoes_it(page, odd):
    visit(page, f"{odd}/?asset=board_deck")
    before = places(page)
    button(page, "Show 1 more downstream of invoices").click()
    expect(node(page, "ledger")).to_be_visible()
    after = places(page)
    assert ({name: after[name] for name in before}, overlaps(after)) == (before, [])
    button(page, "Columns of orders").click()
    expect(node(page, "orders")).to_contain_text("total")
    opened = places(page)
    assert (opened[table("orders")][:2], overlaps(opened)) == (before[table("orders")][:2], [])
    page.go_back()
    page.go_back()
    expect(titles(page)).to_have_count(len(before))


def test_a_wide_fan_out_folds_and_any_of_it_can_be_brought_out(page, odd):
    visit(page, f"{odd}/?asset=ledger")
    button(page, f"{FAN - 6} more downstream").click()
    page.get_by_label("Find among them").fill("copy19")
    button(page, f"Add {table('copy19')} to the graph").click()
    expect(node(page, "copy19")).to_be_in_viewport()
    expect(button(page, f"{FAN - 7} more downstream")).to_be_attached()
    assert overlaps(places(page)) == []


def test_a_filter_says_so_and_reaches_into_a_fold(page, odd):
    visit(page, f"{odd}/?asset=ledger")
    button(page, "Filter").click()
    page.get_by_role("combobox", name="Tag").select_option("gold")
    expect(page.locator(".node:not(.faded) .node-head strong")).to_have_text(["orders", "copy27"])
    page.keyboard.press("Escape")
    button(page, "Clear the filter").click()
    expect(page.locator(".node.faded")).to_have_count(0)


def test_an_edge_opens_its_evidence_and_leads_to_the_run(page, odd):
    visit(page, f"{odd}/?asset=orders&column=id&direct=1")
    click_line(page, "direct")
    expect(panel(page)).to_contain_text(re.compile("landing → orders.*Observed.*load.*Succeeded"))
    expect(panel(page)).to_contain_text(SQL)
    link(panel(page), "load").click()
    expect(page.get_by_role("region", name="Reads")).to_contain_text("rates")


def test_a_failure_leads_to_its_error_and_raw_events(page, odd):
    visit(page, odd)
    link(page.get_by_role("listitem").filter(has_text="Quota exceeded"), "See the run").click()
    expect(page.get_by_role("region", name="Error")).to_contain_text("Quota exceeded")
    page.locator("summary", has_text="FAIL").click()
    expect(page.get_by_role("region", name="Raw events")).to_contain_text('"eventType": "FAIL"')


def test_time_travel_and_the_difference(page, odd):
    visit(page, f"{odd}/?asset=orders")
    then = ago(2.2).strftime("%Y-%m-%dT%H:%M")  # five hours before the change, so a wrong zone would show
    button(page, "Now").click()
    page.get_by_label("Show it as it was at").fill(then)
    button(page, "Show").click()
    expect(node(page, "legacy")).to_be_visible()
    expect(node(page, "landing")).to_have_count(0)
    expect(node(page, "invoices").locator(".node-flags")).to_be_empty()
    expect(page.locator(".notice")).to_contain_text(f"{then[-5:]} UTC")
    button(page, "A day later").click()
    expect(node(page, "landing")).to_be_visible()

    button(page, "Back to now").click()
    button(page, "Now").click()
    page.get_by_label("Compare with").fill(then)
    button(page, "Show").click()
    expect(lines(page, "removed")).to_have_count(1)
    expect(panel(page).locator(".change")).to_contain_text(["removedColumn amount", "removedInput legacy"])
    page.go_back()
    expect(node(page, "legacy")).to_have_count(0)


def test_the_panel_shows_schema_changes(page, odd):
    visit(page, f"{odd}/?asset=orders&tab=columns")
    expect(panel(page).get_by_role("region", name="Schema changes")).to_contain_text("addedtotalremovedamount")


def test_the_keyboard_alone_reaches_nodes_and_edges(page, odd):
    def tab_to(text):
        for _ in range(80):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent").strip().startswith(text):
                return page.keyboard.press("Enter")
        raise AssertionError(f"Tab never reaches {text}")

    visit(page, f"{odd}/?asset=orders")
    drawn = titles(page).count()
    tab_to("landing")
    expect(panel(page).get_by_role("heading", name="landing")).to_be_visible()
    tab_to("List")
    expect(page.locator("tbody tr")).to_have_count(drawn)
    tab_to("landing")
    tab_to("staging")
    expect(panel(page).get_by_role("heading", name="staging → landing")).to_be_visible()


def test_a_wrong_name_offers_the_nearest(page, odd, tolerated):
    tolerated.append("status of 404")
    visit(page, f"{odd}/?asset=invoicse")
    link(page.get_by_role("alert"), table("invoices")).click()
    expect(node(page, "invoices")).to_be_visible()
    visit(page, f"{odd}/?asset=orders&at=someday")
    expect(page.get_by_role("alert")).to_contain_text("“someday” is not a time")
    button(page, "Back to now").click()
    expect(node(page, "orders")).to_be_visible()


def test_a_hub_out_of_reach_can_be_tried_again(page, odd, tolerated):
    tolerated.append("ERR_FAILED")
    page.route("**/api/**", lambda route: route.abort())
    visit(page, odd)
    expect(page.get_by_role("alert")).to_contain_text("can't be reached.Opening the hub failed.")
    page.unroute("**/api/**")
    button(page, "Try again").click()
    expect(page.get_by_role("region", name="Open incidents")).to_contain_text("invoices")
