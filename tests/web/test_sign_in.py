"""The page on a hub that needs tokens."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.access import serving
from tests.support.events import run, send
from tests.support.pages import axe_findings, button, node, panel, saved, settle, visit

ASSET = "?asset=bigquery:shop.dw.b"
EDITS = re.compile("^(Edit the|Add a|Remove this|Hide this|Link columns|Merge|Delete|Mend|Restore|Unmerge)")


@pytest.fixture
def site(tmp_path, page, tolerated):
    tolerated.append("status of 401")
    with serving(str(tmp_path / "hub.db")) as opened:
        send(opened.hub, run("load", 1, "a", "b"))
        yield opened
        page.close()


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    button(page, "Sign in").click()


def edits_offered(page):
    offered = []
    for tab in ("About", "Links"):
        panel(page).get_by_text(tab, exact=True).click()
        settle(page)
        offered.append(button(page, EDITS).count())
    panel(page).locator(".asset-link").click()
    expect(panel(page)).to_contain_text("Observed")
    settle(page)
    return [*offered, button(page, EDITS).count()]


def test_a_viewer_signs_in_reads_and_downloads(site, page):
    token, addresses = site.token("ana", "viewer"), []
    page.on("request", lambda request: addresses.append(request.url))
    visit(page, f"{site.url}/{ASSET}")
    for wrong, said in [("hw_0", "not one of this hub's"), ("ключ", "not a token"), (site.token("ci"), "only publish")]:
        sign_in(page, wrong)
        expect(page.get_by_role("alert")).to_contain_text(said)
    assert axe_findings(page) == []
    sign_in(page, f" {token} ")
    node(page, "b").locator(".node-head").click()
    assert edits_offered(page) == [0, 0, 0]
    page.reload()
    button(page, "Receipt").click()
    assert json.loads(saved(page, button(page, re.compile("as JSON"))))["asset"] == "bigquery:shop.dw.b"
    assert not any(token in each for each in addresses)
    assert page.evaluate("localStorage.length") == 0
    site.hub.alias("custom:twin", "a")
    for view, text in {"gaps": "No owner", "gaps&tab=corrections": "Merged"}.items():
        visit(page, f"{site.url}/?page={view}")
        expect(page.locator("main")).to_contain_text(text)
        expect(button(page, EDITS)).to_have_count(0)

    button(page, "Viewer").click()
    button(page, "Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_an_editor_edits_until_the_token_is_revoked(site, page):
    token = site.token("ben", "editor")
    visit(page, f"{site.url}/{ASSET}")
    page.get_by_label("Remember it in this browser").check()
    sign_in(page, token)
    node(page, "b").locator(".node-head").click()
    button(page, "Edit the description").click()
    page.get_by_role("textbox", name="description").fill("Orders.")
    button(panel(page), "Save").click()
    expect(panel(page)).to_contain_text("by ben")
    assert edits_offered(page) == [5, 2, 2]
    with page.context.new_page() as other:
        visit(other, site.url)
        expect(button(other, "Editor")).to_be_visible()

    site.hub.token_revoke("ben")
    page.get_by_role("link", name="Gaps").click()
    expect(page.get_by_role("alert")).to_contain_text("revoked")
    expect(page.get_by_label("Token")).to_be_visible()
