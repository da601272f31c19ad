"""Search, Browse, Rejected events, and the pages of jobs and runs."""

import json
import re

import httpx
from playwright.sync_api import expect

from tests.support.events import column_lineage, dataset, dataset_event, run, send
from tests.support.pages import button, link, visit


def names(page):
    return page.locator("tbody .asset-link strong")


def test_search_finds_what_the_page_shows(page, demo):
    visit(page, demo)
    platforms = page.get_by_role("region", name="Platforms").get_by_role("link").all_inner_texts()
    for label, assets in (each.rsplit("\n", 1) for each in platforms):
        assert httpx.get(f"{demo}/api/v1/search", params={"text": label}).json()["total"] >= int(assets), label
    search = page.get_by_role("combobox", name="Search")
    search.fill("Report 7c41e0aa")
    expect(page.get_by_role("option").first).to_contain_text("Report 7c41e0aa")
    search.fill("gold_region_category_summary.region")
    search.press("Enter")
    expect(page).to_have_url(re.compile("gold_region_category_summary&column=region$"))
    visit(page, f"{demo}/?page=browse&text=pii")
    expect(page.locator("tbody tr")).to_have_count(3)
    expect(link(page, "pii (inherited)")).to_have_count(2)


def test_search_leads_to_a_job(page, shared):
    hub, url = shared
    send(hub, run("Nightly_Payroll", 1, "hours", "payroll"))
    visit(page, f"{url}/?page=browse&text=nightly+pay")
    expect(page.get_by_role("region", name="Jobs").get_by_role("link")).to_have_text(["Nightly_PayrollJob · etl"])
    search = page.get_by_role("combobox", name="Search")
    search.fill("payroll")
    expect(page.get_by_role("listbox").get_by_role("option")).to_contain_text(["payroll", "Nightly_Payroll", "See all"])
    search.fill("nightly_p")
    search.press("Enter")  # without waiting for the hits
    expect(page.get_by_role("heading", level=1)).to_have_text("Nightly_Payroll")


def test_browse_narrows_by_owner_tag_and_any_kind(page, shared):
    hub, url = shared
    send(hub, run("copy", 1, "people", [dataset("mailing", columnLineage=column_lineage(email="people.email"))]))
    hub.annotate("people", column="email", tag="private", owner="Legal")
    hub.annotate("mailing", kind="dataset", owner="Ana <ana@example.com>", tag="since removed")
    hub.annotate("mailing", untag="since removed")
    visit(page, f"{url}/?page=browse")
    for control, value, expected in [
        ("Tag", "private", ["people", "mailing"]),
        ("Owner", "Ana <ana@example.com>", ["mailing"]),
        ("Owner", "Legal", ["people"]),
        ("Kind", "Dataset", ["mailing"]),
    ]:
        choice = page.get_by_role("combobox", name=control, exact=True)
        choice.select_option(label=value)
        expect(names(page)).to_have_text(expected)
        choice.select_option("")
    expect(page.get_by_role("option", name="since removed")).to_have_count(0)


def test_each_page_of_browse_starts_at_its_top(page, shared):
    hub, url = shared
    send(hub, [dataset_event(1, dataset(f"paged{number:03}")) for number in range(110)])
    visit(page, f"{url}/?page=browse&text=paged")
    button(page, "Next").click()
    expect(names(page).first).to_have_text("paged050")
    expect(names(page).first).to_be_in_viewport()
    visit(page, f"{url}/?page=browse&text=paged&offset=500")
    expect(page.locator("main")).to_contain_text("101 to 110 of 110")


def test_a_rejected_event_names_its_job_and_producer(page, shared):
    _, url = shared
    good = run("late_load", 1, "a", "b")[0]
    long = {"run": {"runId": "r", "facets": {"plan": {"text": "x " * 40_000}}}, "job": good["job"] | {"name": "long"}}
    cut = json.dumps(good | {"producer": "urn:cut", "job": {"name": "cut_load"}})[:-9]
    for body in (json.dumps(good | {"eventTime": "soon"}), json.dumps(long | {"eventTime": "soon"}), cut, "{}"):
        assert httpx.post(f"{url}/api/v1/lineage", content=body).is_client_error
    httpx.post(f"{url}/api/v1/lineage", content=b"plain", headers={"Content-Encoding": "gzip"})
    visit(page, f"{url}/?page=rejected")
    rows = page.locator("summary")
    origins = ["Job cut_load · Producer urn:cut", "Job etl/long", "Job etl/late_load · Producer urn:test"]
    expect(rows).to_contain_text(["not valid gzip", *origins])
    expect(page.locator("main")).not_to_contain_text("`")
    rows.first.click()
    expect(page.locator("details[open]")).to_contain_text("Its body was not kept")
    expect(page.locator("pre")).to_have_count(0)


def test_a_job_that_has_only_failed_shows_its_stack_trace(page, shared):
    hub, url = shared
    failure = run("doomed", 1, "c", "d", end="FAIL", run_id="doomed-1")
    trace = 'Traceback:\n  File "load.py", line 7\nKeyError: 3'
    failure[-1]["run"]["facets"] = {"errorMessage": {"message": "It broke", "stackTrace": trace}}
    send(hub, failure)
    for view in ("run=doomed-1", "job=doomed"):
        visit(page, f"{url}/?{view}")
        expect(page.get_by_role("region", name="Stack trace").locator("pre")).to_have_text(trace)
    expect(page.locator("main")).to_contain_text("Last succeededNone of the runs on record")
    send(hub, run("doomed", 2, "c", "d"))
    assert hub.show(job="doomed").operational.stack_trace is None
