import re
import subprocess
from urllib.parse import urlencode
from xml.etree import ElementTree

from playwright.sync_api import expect

from tests.support.events import dataset, ingest, pairs, run, schema, send
from tests.support.pages import axe_findings, button, click_line, lines, link, node, panel, saved, titles, visit

MARKUP = "<img src=x onerror=alert(1)><b>&amp;\"'"


def edit(page, what, text):
    button(page, f"Edit the {what}").click()
    page.get_by_role("textbox", name=what).fill(text)
    button(panel(page), "Save").click()


def test_an_empty_hub_shows_a_command_that_works(page, fresh):
    _, url = fresh
    visit(page, url)
    assert axe_findings(page) == []
    line = page.get_by_role("region", name="Try one now").locator("pre").inner_text()
    subprocess.run(line, shell=True, check=True, capture_output=True)
    expect(page.get_by_role("region", name="Platforms")).to_contain_text("BigQuery")


def test_edits_survive_a_reload(page, fresh):
    hub, url = fresh
    send(hub, run("load", 1, "raw", "orders"))
    hub.annotate("orders", tag="old")
    visit(page, f"{url}/?asset=orders")
    edits = {"description": "One row an order.", "owners": "Ana <ana@example.com>\nOps", "tags": "gold\npii"}
    for what, text in edits.items():
        edit(page, what, text)
        expect(button(page, f"Edit the {what}")).to_be_focused()
    page.reload()
    expect(panel(page).get_by_role("region", name="Business")).to_contain_text("One row an order.")
    expect(node(page, "orders")).to_contain_text("Ana, Ops")
    business = hub.show("orders").business
    assert (business.owners, business.tags) == (["Ana <ana@example.com>", "Ops"], ["gold", "pii"])
    edit(page, "owners", "")
    expect(node(page, "orders")).to_contain_text("No owner")


def test_a_producers_edge_is_hidden_and_a_link_over_it_taken_back(page, fresh):
    hub, url = fresh
    send(hub, run("load", 1, "raw", "orders"))
    hub.link("raw", to="orders")
    visit(page, f"{url}/?asset=orders&tab=links")
    panel(page).locator("button.asset-link").click()
    button(page, "Remove this link").click()
    button(page, "Yes, remove it").click()
    expect(titles(page)).to_have_text(["orders"])
    assert [edge.job for edge in hub.show("orders").hidden] == ["etl/load"]


def test_a_refused_edit_says_why_and_keeps_the_text(page, fresh, problems):
    hub, url = fresh
    send(hub, run("load", 1, "raw", "orders"))
    visit(page, f"{url}/?asset=orders")
    error = {"error": {"what": "The hub is busy.", "hint": "Try again.", "candidates": []}}
    page.route("**/annotate", lambda route: route.fulfill(status=503, json=error), times=1)
    edit(page, "description", "Mine.")
    expect(page.get_by_role("alert")).to_have_text("The hub is busy. Try again.")
    assert axe_findings(page) == []
    button(panel(page), "Save").click()
    expect(panel(page).locator("p.prose")).to_have_text("Mine.")
    assert "503" in problems.pop()


def test_a_link_is_added_and_removed(page, fresh, problems):
    hub, url = fresh
    send(hub, run("load", 1, "raw", "orders"), run("other", 1, "x", "budget"))
    visit(page, f"{url}/?asset=orders&tab=links")
    button(page, "Add a reader").click()
    page.keyboard.type("budg")
    page.get_by_role("option", name=re.compile("^budget")).click()
    expect(lines(page, "declared")).to_have_count(1)
    assert pairs(hub.downstream("orders")) == {"orders>budget"}
    click_line(page, "declared")
    button(page, "Remove this link").click()
    button(page, "Yes, remove it").click()
    expect(titles(page)).to_have_text(["raw", "orders"])
    page.route("**/api/v1/link", lambda route: route.fulfill(status=500))
    button(page, "Undo").click()
    expect(page.get_by_role("alert")).to_contain_text("It could not be undone. The hub answered with status 500.")
    assert "500" in problems.pop()
    assert pairs(hub.downstream("orders")) == set()


def test_markup_stays_text_everywhere(page, fresh):
    hub, url = fresh
    written = dataset(MARKUP, "sheets", schema=schema(MARKUP))
    failed = run(MARKUP, 2, "raw", [written], end="FAIL", run_id="r")
    failed[-1]["run"]["facets"] = {"errorMessage": {"message": MARKUP}}
    send(hub, run(MARKUP, 1, "raw", [written], sql={"query": MARKUP}), failed)
    ingest(hub, failed[0] | {"eventTime": MARKUP})
    [fqn] = [each.fqn for each in hub.impact("raw").assets]
    hub.annotate(fqn, description=MARKUP, owner="=cmd|calc", tag=MARKUP)

    asset = urlencode({"asset": fqn, "open": fqn})
    for view in ["", "page=browse", "run=r", urlencode({"job": MARKUP}), "page=rejected", asset]:
        visit(page, f"{url}/?{view}")
        expect(page.locator("main")).to_contain_text("<img src=x onerror=alert(1)>")
        expect(page.locator("main img, main b")).to_have_count(0)
    button(page, "Save").click()
    picture = ElementTree.fromstring(saved(page, button(page, "Save the graph as SVG")))
    assert "<img src=x" in "".join(picture.itertext())
    visit(page, f"{url}/?asset=raw")
    link(page, "Impact").click()
    assert b",'=cmd|calc," in saved(page, button(page, re.compile("as CSV")))


def test_the_policy_stops_markup_that_got_in(page, fresh, tolerated):
    tolerated.append("TrustedHTML")
    visit(page, fresh[1])
    outcome = page.evaluate(
        "() => { try { document.body.innerHTML = '<b>x</b>' } catch (error) { return error.name } }"
    )
    assert outcome == "TypeError"


def test_rejected_events_show_their_causes(page, fresh):
    hub, url = fresh
    [problem] = ingest(hub, run("load", 1, "a", "b")[0] | {"eventTime": "yesterday"}).problems
    visit(page, url)
    link(page, "See why").click()
    page.locator("summary", has_text=problem.cause).click()
    expect(page.locator("pre")).to_contain_text('"eventTime": "yesterday"')
    assert axe_findings(page) == []
