"""The graph, its list and its picture show the same facts, and an address always draws the same."""

import re

from playwright.sync_api import expect

from tests.support.events import column_lineage, dataset, lifecycle, run, schema, send
from tests.support.odd_estate import FAN, ago, table
from tests.support.pages import button, lines, node, panel, picture_text, places, titles, visit


def when(days):
    return ago(days).strftime("%Y-%m-%dT%H:%MZ")


def row(page, title):
    return page.get_by_role("row").filter(has=page.locator(".asset-link").get_by_text(title, exact=True))


def layout(page):
    places(page)
    return page.locator(".react-flow__node").evaluate_all("all => all.map(n => [n.dataset.id, n.style.transform])")


def test_a_picture_has_the_counts_the_period_and_the_filter(page, odd):
    visit(page, f"{odd}/?asset=ledger&tag=gold")
    counts = set(page.locator(".expander").all_inner_texts())
    said = set(picture_text(page))
    assert counts and counts | {f"{FAN - 6} more downstream", "Failed"} <= said
    assert any(re.fullmatch(r"2 of \d+ assets here match gold", each) for each in said)

    visit(page, f"{odd}/?asset=orders&since={when(2.2)}")
    said = picture_text(page)
    assert {"Added", "Removed", "Changed", "No longer linked"} <= set(said)
    assert any(each.startswith(f"Changes from {ago(2.2):%Y-%m-%d %H:%M} UTC to ") for each in said)

    visit(page, f"{odd}/?asset=orders&ever=1")
    assert re.search("All time.*No longer there", " ".join(picture_text(page)))


def test_a_view_that_is_loading_or_failed_saves_no_picture(page, odd, tolerated):
    tolerated.append("status of 500")
    visit(page, f"{odd}/?asset=orders&at={when(1)}")
    held = []
    page.route("**/api/v1/graph", lambda route: held.append(route))
    with page.expect_request("**/api/v1/graph"):
        button(page, "A day earlier").click()
    button(page, "Save").click()
    expect(page.get_by_text("There is no picture to save")).to_be_visible()
    held[0].fulfill(status=500)
    expect(page.get_by_role("alert")).to_contain_text("status 500")
    expect(button(page, re.compile("Save the graph"))).to_have_count(0)


def test_the_list_marks_what_the_graph_marks(page, odd):
    visit(page, f"{odd}/?asset=orders&since={when(2.2)}&view=list")
    expect(row(page, "orders").get_by_role("listitem")).to_contain_text(["landingAdded", "ratesAdded", "legacyRemoved"])
    expect(row(page, "legacy")).to_contain_text("Was 1 step upstreamNo longer linked")
    expect(row(page, "legacy")).not_to_contain_text("Up to date")

    visit(page, f"{odd}/?asset=orders&ever=1&view=list&tag=gold&downstream={table('budget')}")
    expect(row(page, "orders")).to_contain_text("legacyNo longer there")
    expect(row(page, "archive")).to_contain_text(re.compile("Outside the filter.*ordersStale"))
    expect(row(page, "ledger")).to_contain_text(re.compile(rf"invoicesAssumed.*\+{FAN} downstream"))


def test_leaving_out_filters_tells_a_structs_fields_apart(page, shared):
    hub, url = shared
    people = dataset("people", columnLineage=column_lineage(**{"addr.city": "crm.city", "addr.zip": "crm.zip"}))
    towns = column_lineage(["people.zip"], town="people.city")
    for field in (towns["dataset"][0], towns["fields"]["town"]["inputFields"][0]):
        field["field"] = f"addr.{field['field']}"
    send(
        hub,
        run("nest", ago(1), "crm", [people]) + run("pick", ago(1), "people", [dataset("towns", columnLineage=towns)]),
    )
    visit(page, f"{url}/?asset=towns&column=town")
    expect(node(page, "crm").locator(".column")).to_have_count(2)
    page.get_by_label("Include columns that filter").uncheck()
    expect(page.locator(".column.lit")).to_have_text(["city", "addr.city", "town"])
    expect(panel(page).get_by_role("region", name="Comes from")).not_to_contain_text("zip")


def test_a_path_says_where_sql_is_followed_by_a_whole_struct(page, shared, tmp_path):
    hub, url = shared
    (tmp_path / "sites.sql").write_text(
        "CREATE TABLE dw.sites AS SELECT STRUCT(city, zip) AS addr FROM dw.leads;"
        "CREATE TABLE dw.cities AS SELECT s.addr.city AS town FROM dw.sites s WHERE s.addr.zip = '1'"
    )
    hub.ingest(tmp_path / "sites.sql", dialect="bigquery")
    visit(page, f"{url}/?asset=cities&column=town&direct=1")
    expect(panel(page)).to_contain_text("Only some fields of sites.addr are read")
    expect(panel(page).locator(".expression").first).to_have_text("s.addr.city")
    visit(page, f"{url}/?asset=sites&column=addr")
    expect(panel(page).get_by_role("region", name="Comes from")).to_contain_text("leads.zip")
    expect(panel(page)).not_to_contain_text("Only some fields")


def test_a_step_of_many_columns_says_what_it_leaves_out(page, shared):
    hub, url = shared
    lineage = column_lineage(score=" ".join(f"wide.c{number}" for number in range(16)))
    send(hub, run("score", ago(1), "wide", [dataset("scores", columnLineage=lineage)]))
    visit(page, f"{url}/?asset=scores&column=score")
    expect(page.locator(".notice")).to_contain_text("leaves out 4 columns")
    expect(button(node(page, "wide"), "+4 more columns")).to_be_visible()
    expect(panel(page).get_by_role("region", name="Comes from").get_by_role("button")).to_have_count(16)
    assert "+4 more columns" in picture_text(page)
    button(page, "List").click()
    expect(row(page, "scores")).to_contain_text("4 more columns of wide → score")


def test_a_pasted_address_draws_the_same_with_the_selection_in_sight(page, odd):
    page.set_viewport_size({"width": 900, "height": 600})
    visit(page, f"{odd}/?asset=orders")
    for control in ("Columns of orders", f"Show {FAN} more downstream of ledger", "Show 1 more upstream of staging"):
        button(page, control).press("Enter")
        places(page)
    node(page, "copy05").locator(".node-head").press("Enter")
    explored = layout(page)
    visit(page, page.url)
    assert layout(page) == explored
    expect(node(page, "copy05")).to_be_in_viewport(ratio=0.99)


def test_a_distant_change_is_joined_to_the_asset_in_view(page, shared):
    hub, url = shared
    events = [each for step in range(8) for each in run(f"far{step}", ago(5), f"far{step}", f"far{step + 1}")]
    for days, columns in ((6, ["a"]), (1, ["a", "b"])):
        events += run("far", ago(days), [], [dataset("far0", schema=schema(*columns))])
    send(hub, events)
    visit(page, f"{url}/?asset=far8&since={when(3)}")
    expect(node(page, "far0").locator(".node-flags")).to_contain_text("Changed")
    expect(titles(page)).to_have_text([f"far{step}" for step in range(9)])
    expect(lines(page, "plain")).to_have_count(8)


def test_an_asset_added_from_a_group_can_be_taken_off(page, odd):
    visit(page, f"{odd}/?asset=ledger")
    before = layout(page)
    button(page, f"{FAN - 6} more downstream").click()
    page.get_by_label("Find among them").fill("copy19")
    button(page, f"Add {table('copy19')} to the graph").click()
    button(page, "Take copy19 off the graph").click()
    expect(node(page, "copy19")).to_have_count(0)
    assert (layout(page), "show=" in page.url) == (before, False)


def test_a_group_marks_its_links_and_shows_those_that_stand_first(page, shared):
    hub, url = shared
    events = [each for number in range(12) for each in run(f"fan{number}", ago(5), "fan", f"fan_{number:02}")]
    send(hub, events + [each for number in range(2) for each in run(f"fan{number}", ago(1), "vent", f"fan_0{number}")])
    visit(page, f"{url}/?asset=fan&ever=1")
    expect(lines(page, "past")).to_have_count(0)
    button(page, "6 more downstream").click()
    gone = panel(page).get_by_role("listitem").filter(has_text="No longer there")
    expect(gone).to_contain_text(["fan_00", "fan_01"])
    expect(gone).to_have_count(2)


def test_a_difference_shows_a_drop_and_that_a_new_link_is_assumed(page, shared):
    hub, url = shared
    events = run("keep", ago(5), "doomed", "kept") + run("doom", ago(1), [], [lifecycle("doomed", "DROP")])
    send(hub, events + run("mix", ago(1), "kept other", "mixed blended"))
    visit(page, f"{url}/?asset=kept&since={when(3)}")
    expect(panel(page)).to_contain_text("It was dropped, though it is still read.")
    expect(lines(page, "added.assumed")).to_have_count(2)
    assert {"Added", "Assumed"} <= set(picture_text(page))
    button(page, "List").click()
    expect(row(page, "mixed")).to_contain_text("keptAddedAssumed")
