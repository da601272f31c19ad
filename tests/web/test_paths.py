"""Any asset can be found from the one in view, and the path between them is drawn."""

import re
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tests.support.events import run, send
from tests.support.odd_estate import ago
from tests.support.pages import axe_findings, button, node, panel, picture_text, settle, titles, visit

CHAIN = ["hub", *(f"link{step}" for step in range(6)), "distant_reader"]


@pytest.fixture(scope="module")
def url(shared):
    hub, url = shared
    events = run("fan", ago(3), "hub", [f"a{number:02}" for number in range(20)]) + run(
        "aside", ago(3), "x", "stranger"
    )
    for source, target in pairwise(CHAIN):
        events += run(f"make_{target}", ago(1 if target == CHAIN[-1] else 3), source, target)
    send(hub, events)
    return url


def find(page, text):
    page.get_by_role("combobox", name="Find a path to").fill(text)
    page.get_by_role("option").filter(has_text=text).first.click()


def test_a_distant_reader_is_found_and_its_path_drawn(page, url):
    visit(page, f"{url}/?asset=hub")
    find(page, "distant_reader")
    expect(titles(page)).to_have_text(CHAIN)
    visit(page, page.url)
    expect(page.locator(".notice")).to_contain_text("distant_reader is 7 steps downstream of hub.")
    expect(node(page, "distant_reader")).to_be_in_viewport()
    expect(page.locator(".react-flow__edge .halo")).to_have_count(7)
    assert {*CHAIN, "On the shortest path", "+20"} <= set(picture_text(page))
    assert axe_findings(page) == []

    page.set_viewport_size({"width": 390, "height": 800})
    expect(node(page, "distant_reader")).to_be_in_viewport()
    for view in ("List", "Graph"):
        button(page, view).click()
        settle(page)
        assert page.evaluate("[...document.querySelectorAll('html, .asset-page')].every(n => n.scrollWidth <= 390)")
    expect(node(page, "distant_reader")).to_be_in_viewport()
    button(panel(page), "make_link3").click()
    expect(panel(page).get_by_role("heading", name="link2 → link3")).to_be_visible()
    button(page, "Clear the path").click()
    expect(button(page, "15 more downstream")).to_be_attached()


def test_a_path_is_found_upstream_too_and_its_absence_is_said(page, url):
    visit(page, f"{url}/?asset=distant_reader&to=hub")
    expect(page.locator(".notice")).to_contain_text("hub is 7 steps upstream of distant_reader.")
    find(page, "stranger")
    expect(page.locator(".notice")).to_contain_text("No path is known between distant_reader and stranger")
    visit(page, f"{url}/?asset=hub&to=distant_reader&at={ago(2):%Y-%m-%dT%H:%MZ}")
    expect(page.locator(".notice").last).to_contain_text("No path is known")


def test_a_path_without_its_middle_still_counts_every_step(page, shared):
    hub, url = shared
    send(hub, [each for step in range(64) for each in run(f"long{step}", ago(1), f"long{step}", f"long{step + 1}")])
    visit(page, f"{url}/?asset=long0&to=long64&view=list")
    rows = page.get_by_role("table").locator("tbody tr")
    expect(rows.nth(30)).to_contain_text(re.compile("long35.*35 steps downstream.*long29Through 5 assets left out"))
    expect(rows.last).to_contain_text("64 steps downstream")
