"""Every view on a phone and on a tablet, with names, tags and owners that are far too long."""

from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.support.events import column_lineage, dataset, ingest, run, schema, send
from tests.support.odd_estate import ago
from tests.support.pages import axe_findings, link, too_wide, visit

LONG = "monthlyrecurringrevenuebycustomersegmentandregion" * 2
SOURCE, TARGET, JOB, COLUMN = f"{LONG}_in", f"{LONG}_out", f"load_{LONG}", f"sum_{LONG}"
UP, DOWN = f"bigquery:shop.dw.{SOURCE}", f"bigquery:shop.dw.{TARGET}"
VIEWS = [
    {},
    *({"page": page} for page in ("browse", "gaps", "rejected")),
    {"page": "browse", "tag": LONG, "owner": f"{LONG}@example.com"},
    {"job": JOB},
    {"run": LONG},
    {"asset": f"{LONG}_unknown"},
    *({"asset": DOWN, "tab": tab} for tab in ("about", "columns", "runs", "links")),
    *({"asset": DOWN, "view": view} for view in ("list", "why", "explain")),
    {"asset": DOWN, "column": COLUMN},
    {"asset": DOWN, "since": "2020-01-01"},
    {"asset": DOWN, "from": UP, "node": DOWN},
    {"asset": UP, "to": DOWN},
    {"asset": UP, "column": "amount", "view": "impact"},
]


def fill(hub):
    made = [dataset(TARGET, schema=schema(COLUMN), columnLineage=column_lineage(**{COLUMN: f"{SOURCE}.amount"}))]
    failure = run(JOB, ago(0), SOURCE, made, end="FAIL", run_id=LONG)
    failure[-1]["run"]["facets"] = {"errorMessage": {"message": LONG, "stackTrace": LONG * 2}}
    send(hub, [*run(JOB, ago(1), SOURCE, made), *run("draw", ago(0.9), TARGET, "board"), *failure])
    ingest(hub, failure[0] | {"eventTime": LONG})
    hub.annotate(DOWN, description=LONG, owner=f"{LONG}@example.com", tag=LONG)
    hub.annotate(DOWN, column=COLUMN, tag=LONG)
    hub.annotate("board", kind="report", owner=LONG)


def cut_names(page):
    """Those that lose their end, or have almost no room."""
    names = page.locator("h1, .page .asset-link strong, .column.lit > span, .entries .title > a")
    return names.evaluate_all("""names => names
        .filter((name) => name.checkVisibility() && (name.scrollWidth > name.clientWidth || name.offsetHeight > 140))
        .map((name) => name.textContent)""")


def test_no_view_is_wider_than_the_screen(page, fresh, tolerated):
    tolerated.append("status of 404")
    hub, url = fresh
    visit(page, f"{url}/?page=browse")
    expect(page.locator(".empty")).to_contain_text("no assets yet")
    fill(hub)
    faults = {}
    for number, view in enumerate(VIEWS):
        visit(page, f"{url}/?{urlencode(view)}")
        for width in (1366, 820, 390):
            page.set_viewport_size({"width": width, "height": 800})
            faults[number, width] = too_wide(page) + cut_names(page)
    assert {where: found for where, found in faults.items() if found} == {}

    visit(page, f"{url}/?asset={DOWN}")
    assert axe_findings(page) == []
    for opener in page.locator("[popovertarget]:visible").all():
        opener.click()
        expect(page.locator(":popover-open")).to_be_in_viewport(ratio=1)
        page.keyboard.press("Escape")
    link(page, "Why").click()
    for box in ("Find a path to", "Search"):
        page.get_by_role("combobox", name=box).fill(COLUMN)
        expect(page.get_by_role("listbox").get_by_role("option").first).to_be_visible()
        assert too_wide(page) == []
        page.keyboard.press("Escape")
