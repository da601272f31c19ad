"""Chromium, and real servers. Every test also fails on a console error or a request to another host."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import headwater
from headwater.server.routes.page import STATIC
from tests.support import odd_estate
from tests.support.locations import locations
from tests.support.pages import AXE
from tests.support.servers import command, served

expect.set_options(timeout=20_000)


# Not for the whole session: while Playwright runs, its event loop is this thread's.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (chromium and AXE.exists() and (STATIC / "index.html").exists()):
        pytest.skip("These need chromium on the PATH, and the page: `make page`.")
    flags = ["--disable-background-networking", "--disable-gpu"]  # emulating one is slow
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def problems():
    """A test that means to cause one takes it out."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def page(browser, problems):
    # A zone far from UTC, which the page must not mix in.
    options = {"viewport": {"width": 1366, "height": 768}, "reduced_motion": "reduce", "timezone_id": "Asia/Tokyo"}
    with browser.new_context(**options) as context:
        page = context.new_page()
        own = ("http://127.0.0.1:", "blob:")
        page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
        yield page


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    location = tmp_path_factory.mktemp("demo") / "hub.db"
    command("--hub", location, "demo", "--no-serve", cwd=location.parent, check=True)
    with served(str(location)) as url:
        yield url


@pytest.fixture(scope="session")
def odd(tmp_path_factory):
    """Not to be edited."""
    with served(str(tmp_path_factory.mktemp("odd") / "hub.db")) as url:
        with headwater.connect(url) as hub:
            odd_estate.fill(hub)
        yield url


@pytest.fixture
def fresh(tmp_path, page):
    """An empty hub and its address."""
    with served(str(tmp_path / "hub.db")) as url, headwater.connect(url) as hub:
        yield hub, url
        page.close()


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def shared(request, tmp_path_factory):
    """A hub and its address, for all of a file's tests. Each test uses names of its own."""
    folder = tmp_path_factory.mktemp("shared")
    with locations(request, folder) as new, served(new()) as url, headwater.connect(url) as hub:
        yield hub, url
