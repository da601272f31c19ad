"""The editors of descriptions, owners, tags and links: no work is lost, and no save is silent."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.access import serving
from tests.support.events import column_lineage, dataset, pairs, run, schema, send
from tests.support.pages import axe_findings, button, node, panel, visit


@pytest.fixture(scope="module")
def site(shared):
    hub, url = shared
    users = dataset("users", schema=schema("email"))
    contacts = dataset("contacts", schema=schema("mail"), columnLineage=column_lineage(mail="users.email"))
    letters = dataset("letters", schema=schema("to"), columnLineage=column_lineage(to="contacts.mail"))
    given = dataset("given", documentation={"description": "From the loader."})
    tables = [given, "raced", "listed", "drafted", "picked", "budget", "budget_old", "s3://lake/inside.csv"]
    send(hub, run("a", 1, [users], [contacts]) + run("b", 1, "contacts", [letters]) + run("c", 1, "raw", tables))
    return hub, url


def draft(page, what, text):
    button(page, f"Edit the {what}").click()
    page.get_by_role("textbox", name=what).fill(text)


def save(page, what, text):
    draft(page, what, text)
    button(panel(page), "Save").click()
    expect(button(page, f"Edit the {what}")).to_be_visible()


def test_a_colleagues_edit_is_kept_or_shown_as_a_conflict(page, site, problems):
    hub, url = site
    hub.annotate("raced", owner="Ops", tag="old", description="First.")
    visit(page, f"{url}/?asset=raced")
    for what, text in {"description": "Mine.", "owners": "Ana", "tags": "gold"}.items():
        draft(page, what, text)
    hub.annotate("raced", add_owner="Bob", tag="new", description="Bob's.")
    for left in (2, 1):
        button(panel(page), "Save").last.click()
        expect(button(panel(page), "Save")).to_have_count(left)
    button(panel(page), "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Bob's.")
    expect(page.get_by_role("textbox", name="description")).to_have_value("Mine.")
    business = hub.show("raced").business
    assert (business.description, business.owners, business.tags) == ("Bob's.", ["Bob", "Ana"], ["gold", "new"])
    button(page, "Replace theirs").click()
    expect(panel(page).locator("p.prose")).to_have_text("Mine.")
    assert "409" in problems.pop()


def test_a_list_may_be_typed_on_one_line(page, site):
    hub, url = site
    hub.annotate("listed", owner="Lee, Kim")
    visit(page, f"{url}/?asset=listed")
    save(page, "owners", 'Lee, Kim, ana@example.com, bob@example.com; "Roe, Jo" <jo@example.com>\nc@x.org d@x.org')
    save(page, "tags", "pci, gdpr,, PCI; top tier")
    business = hub.show("listed").business
    typed = ["Lee, Kim", "ana@example.com", "bob@example.com", "Roe, Jo <jo@example.com>", "c@x.org", "d@x.org"]
    assert (business.owners, business.tags) == (typed, ["gdpr", "pci", "top tier"])


def test_a_save_changes_what_is_shown_or_says_why_not(page, site):
    hub, url = site
    hub.annotate("given", tag=["a", "gold"])
    hub.annotate("s3://lake", owner="Lake team")
    said = panel(page).get_by_role("status")
    visit(page, f"{url}/?asset=given")
    save(page, "tags", "gold\na")
    expect(said).to_contain_text("Order, spacing and repeats are not kept")
    save(page, "tags", "a\nGold")
    assert hub.show("given").business.tags == ["a", "Gold"]
    save(page, "description", "")
    expect(said).to_contain_text("comes from a producer")
    visit(page, f"{url}/?asset=inside.csv")
    save(page, "owners", "")
    expect(said).to_contain_text("inherited from s3:lake")


def test_an_inherited_tag_is_marked_and_its_clearing_warned_of(page, site):
    hub, url = site
    hub.annotate("users", column="email", tag="pii")
    visit(page, f"{url}/?asset=contacts&tab=columns")
    expect(panel(page).locator(".chip.inherited")).to_have_text("pii")
    visit(page, f"{url}/?asset=contacts&column=mail")
    expect(panel(page)).to_contain_text("Inherited from users.email")
    draft(page, "tags", "")
    expect(page.get_by_role("alert")).to_contain_text(re.compile(r"columns downstream.*reaches letters\.to"))
    assert axe_findings(page) == []
    assert hub.show("letters", column="to").business.tags == ["pii"]
    button(panel(page), "Save").click()
    expect(panel(page)).to_contain_text("No tags")
    assert hub.show("letters", column="to").business.tags == []


def test_a_columns_owners_are_seen_and_set(page, site):
    hub, url = site
    hub.annotate("letters", owner="Post room")
    visit(page, f"{url}/?asset=letters&column=to")
    expect(panel(page)).to_contain_text("Post roomInherited from letters")
    save(page, "owners", "Privacy <dpo@example.com>")
    expect(panel(page).get_by_role("link", name="dpo@example.com")).to_be_visible()
    assert hub.show("letters", column="to").business.owners == ["Privacy <dpo@example.com>"]
    assert hub.show("letters").business.owners == ["Post room"]


def test_drafts_outlive_tabs_selections_and_reloads(page, site):
    hub, url = site
    visit(page, f"{url}/?asset=drafted")
    draft(page, "description", "Half a thought")
    button(panel(page), "Links").click()
    button(page, "Add a reader").click()
    page.keyboard.type("half a name")
    node(page, "raw").locator(".node-head").click()
    expect(button(page, "Add a reader")).to_be_visible()
    page.reload()
    node(page, "drafted").locator(".node-head").click()
    expect(page.get_by_role("combobox", name="Add a reader")).to_have_value("half a name")
    button(panel(page), "About").click()
    button(panel(page), "Save").click()
    expect(button(page, "Edit the description")).to_be_visible()
    assert hub.show("drafted").business.description == "Half a thought"


def test_a_draft_outlives_its_token_but_not_signing_out(page, tmp_path, tolerated):
    tolerated.append("status of 401")

    def sign_in(name):
        page.get_by_label("Token").fill(tokens[name])
        button(page, "Sign in").click()

    with serving(str(tmp_path / "hub.db")) as site:
        send(site.hub, run("load", 1, "a", "b"))
        tokens = {name: site.token(name, "editor") for name in ("old", "new")}
        visit(page, f"{site.url}/?asset=b")
        sign_in("old")
        draft(page, "tags", "gold")
        site.hub.token_revoke("old")
        button(panel(page), "Save").click()
        sign_in("new")
        button(panel(page), "Save").click()
        expect(button(page, "Edit the tags")).to_be_visible()
        assert site.hub.show("b").business.tags == ["gold"]
        draft(page, "description", "Private")
        button(page, "Editor").click()
        button(page, "Sign out").click()
        assert page.evaluate("Object.keys(sessionStorage)") == []
        sign_in("new")
        expect(button(page, "Edit the description")).to_be_visible()
        page.close()


def test_enter_links_only_the_asset_that_is_named(page, site, problems):
    hub, url = site
    hub.annotate("budget_old", tag="finance")
    visit(page, f"{url}/?asset=picked&tab=links")
    picker = page.get_by_role("combobox", name="Add a reader")
    button(page, "Add a reader").click()
    for loose in ("finance", "budg"):
        picker.fill(loose)
        picker.press("Enter")
        expect(panel(page)).to_contain_text("No one asset has that name")
    picker.fill("picked")
    picker.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("can't feed itself")
    assert "400" in problems.pop()
    button(page, "Cancel").click()
    button(page, "Add a reader").click()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert pairs(hub.downstream("picked")) == set()
    picker.fill("budget")
    picker.press("Enter")
    expect(node(page, "budget")).to_be_visible()
    assert pairs(hub.downstream("picked")) == {"picked>budget"}
