"""Gaps, and mending the graph in place. Each mend is undone, at once and from the list."""

import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

import headwater
from tests.support.events import column_lineage, column_pairs, dataset, pairs, run, schema, send, short
from tests.support.pages import axe_findings, button, link, panel, settle, too_wide, visit

OLD, NEW = "postgres://10.0.0.7/crm.public", "postgres://db.internal/crm.public"
CONTROLS = re.compile("^(Edit the|Add a|Remove |Hide this|Link columns|Merge|Delete|Mend|Restore|Unmerge)")


@pytest.fixture(scope="module")
def site(shared):
    hub, url = shared
    events = [
        run("old", 1, f"{OLD}.people {OLD}.firms {OLD}.notes", "copy"),
        run("new", 1, f"{NEW}.people {NEW}.firms", "report"),
        run("try", 1, "source", [dataset("junk", columnLineage=column_lineage(id="source.id"))]),
        run("sum", 1, "wrong", [dataset("sums", columnLineage=column_lineage(n="wrong.n", m="wrong.m"))]),
        run("opaque", 1, [dataset("plain", schema=schema("a"))], [dataset("bare", schema=schema("b"))]),
        run("garbled", 1, "source", "mess", sql={"query": "INSERT INTO mess SELEKT ((( FROM"}),
    ]
    send(hub, [event for each in events for event in each])
    return hub, url


def gap(page, *texts):
    rows = page.get_by_role("row")
    for text in texts:
        rows = rows.filter(has_text=text)
    return rows.first


def said(page):
    return page.locator(".undo-bar").get_by_role("status")


def press(page, scope, name, outcome):
    button(scope, name).click()
    expect(said(page)).to_contain_text(outcome)


def undo(page):
    press(page, page, "Undo", "Undone")


def restore(page, url, text, name="Restore"):
    visit(page, f"{url}/?page=gaps")
    link(page, "Corrections").click()
    row = page.get_by_role("listitem").filter(has_text=text)
    press(page, row, name, name)
    expect(row).to_have_count(0)


def lineage(hub, asset, *columns):
    return [hub.upstream(asset, column=column).edges for column in (None, *columns)]


def check_looks(page):
    page.set_viewport_size({"width": 390, "height": 800})
    wide = too_wide(page)
    page.set_viewport_size({"width": 1366, "height": 768})
    assert (wide, axe_findings(page)) == ([], [])


def test_a_filter_that_matches_nothing_stays_in_sight(page, site):
    for kind in ("assumed_edges", "nonsense"):
        visit(page, f"{site[1]}/?page=gaps&kind={kind}")
        expect(page.get_by_label("Kind of gap")).to_have_value(kind)
        expect(page.locator("main")).not_to_contain_text("No gap is known")
    link(page, re.compile("of other kinds")).click()
    expect(gap(page, "No owner")).to_be_visible()


def test_a_gap_names_its_job_and_leads_to_the_sql(page, site):
    visit(page, f"{site[1]}/?page=gaps")
    assert "`" not in page.locator("main").inner_text()
    check_looks(page)
    row = gap(page, "SQL not understood")
    expect(link(row, "garbled")).to_be_visible()
    link(row, "See its SQL").click()
    expect(page.locator("pre", has_text="SELEKT")).to_be_in_viewport()


@pytest.mark.parametrize("scope", ["Only", "Everything in"])
def test_twins_are_merged_and_parted(page, site, scope):
    hub, url = site

    def servers():
        return sorted("old" if "10.0.0.7" in edge.source else "new" for edge in hub.upstream("copy").edges)

    def merge():
        button(gap(page, "Possible duplicate"), "Merge…").click()
        page.get_by_role("radio", name=re.compile(f"^{scope}")).first.check()
        plan = "become one asset" if scope == "Only" else "merges 2 pairs, and renames 1 other asset"
        expect(page.get_by_role("region", name="What it will do")).to_contain_text(plan)
        check_looks(page)
        assert lineage(hub, "copy") == before
        press(page, page, "Merge them", "Merged")
        assert servers() == (["new", "old", "old"] if scope == "Only" else ["new"] * 3)

    before = lineage(hub, "copy")
    visit(page, f"{url}/?page=gaps")
    merge()
    undo(page)
    assert lineage(hub, "copy") == before
    merge()
    restore(page, url, "10.0.0.7", "Unmerge")
    assert lineage(hub, "copy") == before


def test_any_two_assets_are_merged_from_the_panel(page, site):
    hub, url = site
    before = lineage(hub, "sums", "n")
    visit(page, f"{url}/?asset=plain")
    button(page, "Merge…").click()
    page.get_by_role("combobox", name="The same asset").fill("wrong")
    page.keyboard.press("Enter")
    button(page, "Keep the other name instead").click()
    press(page, page, "Merge them", "dw.wrong into bigquery:shop.dw.plain")
    assert column_pairs(hub.upstream("sums", column="n")) == {"plain.n>sums.n"}
    undo(page)
    assert lineage(hub, "sums", "n") == before


def test_junk_is_deleted_and_restored(page, site):
    hub, url = site
    before = lineage(hub, "junk", "id")
    visit(page, f"{url}/?page=gaps")
    button(gap(page, "junk"), "Delete…").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("1 link will go with it.*source"))
    check_looks(page)
    press(page, page, "Delete it", "Deleted junk")
    expect(gap(page, "junk")).to_have_count(0)
    with pytest.raises(headwater.NotFoundError):
        hub.show("junk")
    undo(page)
    assert lineage(hub, "junk", "id") == before

    visit(page, f"{url}/?asset=junk")
    button(page, "Delete…").click()
    press(page, page, "Delete it", "Deleted junk")
    expect(page.get_by_role("list", name="Corrections")).to_contain_text("junk")
    check_looks(page)
    restore(page, url, "junk")
    assert lineage(hub, "junk", "id") == before


def test_a_command_in_a_message_keeps_the_quotes_of_its_name(page, site, tolerated):
    tolerated.append("status of 404")
    hub, url = site
    hub.link("copy", to="postgres://db.gone/crm.public.left")
    name = hub.delete("left").fqn
    page.goto(f"{url}/?asset={quote(name)}")
    expect(page.locator("code", has_text="--undo")).to_have_text(f"headwater delete '{name}' --undo")


def test_an_edge_is_hidden_and_restored(page, site):
    hub, url = site

    def hide():
        visit(page, f"{url}/?asset=sums&tab=links")
        panel(page).locator("button.asset-link").click()
        button(page, "Hide this link").click()
        expect(panel(page)).to_contain_text("1 column link will go with it")
        page.get_by_label("Why is it wrong?").fill("A test run")
        press(page, page, "Yes, hide it", "Hid the link wrong → sums")
        assert [each.reason for each in hub.show("sums").hidden] == ["A test run"]

    hub.link("wrong", to="sums", column="m", hide=True)
    before = lineage(hub, "sums", "n", "m")
    hide()
    undo(page)
    assert lineage(hub, "sums", "n", "m") == before
    hide()
    restore(page, url, "A test run")
    assert lineage(hub, "sums", "n", "m") == before

    link(page, "Open gaps").click()
    button(gap(page, "Hidden link"), "Mend links…").click()
    press(page, page, "Restore", "Restored wrong.m → sums.m")
    assert column_pairs(hub.upstream("sums", column="m")) == {"wrong.m>sums.m"}
    undo(page)
    assert lineage(hub, "sums", "n", "m") == before


def test_columns_are_linked_from_a_gap(page, site, problems):
    hub, url = site

    def join(column):
        page.get_by_label("From a column of plain").fill("a")
        page.get_by_label("To a column of bare").fill(column)
        button(page, "Link them").click()

    before = lineage(hub, "bare", "b")
    visit(page, f"{url}/?page=gaps")
    button(gap(page, "bare", "No column lineage"), "Mend links…").click()
    button(page, "Link columns").click()
    join("c")
    expect(page.get_by_role("alert")).to_contain_text("'c'")
    assert "404" in problems.pop()
    check_looks(page)
    join("b")
    expect(said(page)).to_have_text("Linked plain.a → bare.b.")
    assert column_pairs(hub.upstream("bare", column="b")) == {"plain.a>bare.b"}
    assert "bare" not in {short(each.fqn) for each in hub.gaps(kind="no_column_lineage").gaps}
    undo(page)
    assert lineage(hub, "bare", "b") == before
    button(page, "Close").click()
    expect(gap(page, "bare", "No column lineage")).to_be_visible()


def test_a_removed_link_returns_with_its_column_links(page, site, problems):
    hub, url = site
    hub.link("report", to="custom:deck", column="x", to_column="y", description="Pasted")
    visit(page, f"{url}/?asset=report&tab=links")
    panel(page).locator("button.asset-link", has_text="deck").click()
    expect(page.get_by_role("region", name="Column links")).to_contain_text("x → y")
    button(page, "Remove this link").click()
    hub.link("report", to="deck", column="v", to_column="w")
    before = lineage(hub, "deck", "y", "w")
    button(page, "Yes, remove it").click()
    expect(page.get_by_role("alert")).to_contain_text("Someone has changed this link")
    assert "409" in problems.pop() and lineage(hub, "deck", "y", "w") == before
    expect(panel(page)).to_contain_text("2 column links will go with it")
    press(page, page, "Yes, remove it", "Removed")
    assert pairs(hub.downstream("report")) == set()
    expect(page.get_by_role("region", name="Corrections")).to_contain_text("report → deck")
    button(page, "Add a reader").click()
    page.keyboard.type("deck")
    page.get_by_role("option", name=re.compile("as typed")).click()
    expect(said(page)).to_contain_text("Restored")
    assert lineage(hub, "deck", "y", "w") == before


def test_undoing_a_restoring_spares_a_colleagues_column_link(page, site):
    hub, url = site
    hub.link("copy", to="custom:sheet", column="x")
    hub.link("copy", to="sheet", remove=True)
    restore(page, url, "copy → sheet")
    hub.link("copy", to="sheet", column="y")
    undo(page)
    assert [(edge.source_column, edge.target_column) for edge in hub.upstream("sheet", column="y").edges[:1]] == [
        ("y", "y")
    ]
    expect(page.get_by_role("listitem").filter(has_text="copy → sheet")).to_be_visible()


def test_nothing_is_edited_from_a_view_of_the_past(page, site):
    edge = "asset=mess&node=bigquery:shop.dw.mess&from=bigquery:shop.dw.source"
    for view in ("asset=mess", "asset=mess&tab=links", edge, "page=gaps"):
        visit(page, f"{site[1]}/?{view}&at=2025-06-01")
        expect(button(page, "Edit today's")).to_be_visible()
        settle(page)
        expect(button(page, CONTROLS)).to_have_count(0)
    button(page, "Edit today's").click()
    expect(button(page, CONTROLS).first).to_be_visible()
