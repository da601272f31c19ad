"""Home: incidents, sources, and keeping up with the hub."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from headwater.hub.operations.sync.states import RecordSyncRequest
from headwater.model.results.sync import SourceState
from tests.support.access import serving
from tests.support.events import event, run, send
from tests.support.pages import axe_findings, button, link, panel, too_wide, visit
from tests.support.servers import command


def hours_ago(hours):
    return datetime.now(UTC) - timedelta(hours=hours)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def incident(page, text):
    return page.locator(".incident", has_text=text)


def break_table(hub, name):
    """It feeds a report. Returns the incident's id."""
    failure = run(f"load_{name}", hours_ago(2), [], name, end="FAIL", run_id=f"{name}-failed")
    failure[-1]["run"]["facets"] = {"errorMessage": {"message": f"No room for {name}"}}
    drawn = run(f"draw_{name}", hours_ago(4), name, f"{name}_board")
    send(hub, [*run(f"load_{name}", hours_ago(5), [], name), *drawn, *failure])
    hub.annotate(name, owner="Ana <ana@example.com>")
    hub.annotate(f"{name}_board", kind="report", owner="Bo")
    return next(each.id for each in hub.status().incidents if each.cause.endswith(name))


def record_sync(hub, name, hours, **state):
    source = SourceState(project="shop", name=name, command="scan", tried_at=hours_ago(hours), **state)
    hub.backend.run(RecordSyncRequest(source))


def test_an_incident_leads_to_its_run_and_to_why(page, shared):
    hub, url = shared
    break_table(hub, "orders")
    visit(page, url)
    row = incident(page, "No room for orders")
    expect(row).to_contain_text("Owned by Ana")
    expect(row.locator(".held-up")).to_have_text(re.compile("Holds up 1 report.*orders_board.*Bo"))
    assert axe_findings(page) == []
    link(row, "See the run").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("orders-failed")
    page.go_back()
    link(row, "Why").click()
    expect(panel(page)).to_contain_text("No room for orders")


def test_an_alerts_link_follows_its_incident_until_it_is_resolved(page, shared):
    hub, url = shared
    wanted = break_table(hub, "stock")
    visit(page, f"{url}/?incident={wanted}")
    row = page.locator(".incident").first
    expect(row).to_contain_text("No room for stock")
    button(row, "Mute").click()
    button(row, "For a day").click()
    expect(row).to_contain_text(re.compile("Muted.*, until"))
    assert [each.id for each in hub.status().muted] == [wanted]
    button(row, "Unmute").click()
    expect(button(row, "Mute")).to_be_visible()
    send(hub, run("load_stock", hours_ago(1), [], "stock"))
    page.reload()
    expect(row).to_contain_text(re.compile("stock.*Resolved"))
    expect(row.get_by_role("button")).to_have_count(0)
    visit(page, f"{url}/?incident=gone")
    expect(region(page, "Open incidents")).to_contain_text("The incident gone is not open")


def test_each_source_shows_its_last_sync(page, shared):
    hub, url = shared
    record_sync(hub, "fine", 1, seconds=3)
    record_sync(hub, "stalled", 5, every=900)
    record_sync(hub, "broken", 3)
    record_sync(hub, "broken", 2, error="Password refused", owners=["Cy"])
    visit(page, url)
    expected = [
        "broken.*Failed.*Tried 2 hours ago. Last synced 3 hours ago.*Password refused",
        "stalled.*Overdue.*every 15 minutes.*Synced 5 hours ago",
        "fine.*Synced 1 hour ago, in 3 s",
    ]
    expect(region(page, "Sources").get_by_role("listitem")).to_have_text([re.compile(each) for each in expected])
    expect(incident(page, "shop/broken")).to_contain_text(re.compile("Sync failed.*Owned by Cy"))
    assert axe_findings(page) == []


def test_an_editor_acknowledges_and_a_viewer_sees_who_did(page, tmp_path, tolerated):
    tolerated.append("status of 401")
    with serving(str(tmp_path / "hub.db")) as site:
        break_table(site.hub, "orders")
        page.set_viewport_size({"width": 390, "height": 700})
        visit(page, site.url)
        for name, role in (("vi", "viewer"), ("ben", "editor"), ("val", "viewer")):
            assert too_wide(page) == []
            page.get_by_label("Token").fill(site.token(name, role))
            button(page, "Sign in").click()
            row = incident(page, "No room for orders")
            expect(row).to_be_visible()
            if role == "editor":
                button(row, "Acknowledge").click()
                row.get_by_label("Note").fill("Adding a disk")
                assert too_wide(page) == axe_findings(page) == []
                button(row, "Confirm").click()
            if name != "vi":
                expect(row).to_contain_text(re.compile("Acknowledged by ben (just now|.* ago): Adding a disk"))
            expect(button(row, "Acknowledge")).to_have_count(0)
            button(page, role.title()).click()
            expect(button(page, "Sign out")).to_be_in_viewport(ratio=1)
            assert too_wide(page) == []
            button(page, "Sign out").click()
        assert site.hub.status().incidents[0].acknowledged.by == "token:ben"
        page.close()


def test_a_colleagues_acknowledgement_is_not_replaced(page, fresh, problems):
    hub, url = fresh
    break_table(hub, "orders")
    page.route("**/log-position", lambda route: route.fulfill(json=1))  # or Home could hear of it first
    visit(page, url)
    row = incident(page, "No room for orders")
    button(row, "Acknowledge").click()
    hub.acknowledge(hub.status().incidents[0].id, note="Adding a disk")
    button(row, "Confirm").click()
    expect(row).to_contain_text(re.compile("Acknowledged .*: Adding a disk"))
    assert "409" in problems.pop()


@pytest.mark.parametrize("fault", ["fails", "hangs"])
def test_a_check_that_gives_no_answer_is_not_calm(page, odd, tolerated, fault):
    tolerated.append("ERR_FAILED")
    page.route("**/api/v1/status", lambda route: route.abort() if fault == "fails" else None)
    page.goto(odd)
    incidents = region(page, "Open incidents")
    expect(incidents).to_contain_text("is not known" if fault == "fails" else "Checking every asset")
    expect(region(page, "Platforms")).to_contain_text("BigQuery")
    expect(incidents).not_to_contain_text("No incident")


def test_an_open_home_follows_the_hub_from_its_first_event(page, fresh, tolerated):
    tolerated.append("ERR_FAILED")
    hub, url = fresh
    visit(page, url)
    expect(page.get_by_role("heading", level=1)).to_contain_text("waiting for its first event")
    send(hub, event("COMPLETE", "ping", 1))
    expect(page.locator("main")).to_contain_text("Events have arrived, but they name no dataset")
    send(hub, run("load", 1, "a", "b"))
    incidents = region(page, "Open incidents")
    expect(incidents).to_contain_text("No incident was found among 2 assets")
    expect(incidents.get_by_text("There is no profile")).to_be_visible()
    page.route("**/api/**", lambda route: route.abort())
    expect(incidents).to_contain_text("is not known")
    expect(incidents).not_to_contain_text("No incident")
    page.close()


def test_an_open_home_shows_the_whole_demo(page, fresh, tmp_path):
    hub, url = fresh
    visit(page, url)
    command("--hub", url, "demo", cwd=tmp_path, check=True)
    expect(page.locator(".hero")).to_contain_text(f"{hub.search(limit=0).total} assets")
    expect(region(page, "Entry groups").get_by_role("listitem")).to_have_count(len(hub.entries().groups))
    expect(page.locator("section > .incidents > li")).to_have_count(len(hub.status().incidents))
