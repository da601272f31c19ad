"""Chromium, and real servers. Every test also fails on a console error or a request to another host."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

import headwater
from headwater.server.routes.page import STATIC
from tests.support import odd_estate
from tests.support.locations import locations
from tests.support.pages import AXE, COUNT_REQUESTS
from tests.support.servers import command, served

expect.set_options(timeout=20_000)


# Not for the whole session: while Playwright runs, its event loop is this thread's.
@pytest.fixture(scope="module")
def window():
    """Its first tab. A window costs much more than a tab, so a file's tests share one."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (chromium and AXE.exists() and (STATIC / "index.html").exists()):
        pytest.skip("These need chromium on the PATH, and the page: `make page`.")
    flags = ["--disable-background-networking", "--disable-gpu"]  # emulating one is slow
    # A zone far from UTC, which the page must not mix in.
    options = {"viewport": {"width": 1366, "height": 768}, "reduced_motion": "reduce", "timezone_id": "Asia/Tokyo"}
    with sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=chromium, args=flags).new_context(**options)
        context.add_init_script(COUNT_REQUESTS)
        yield context.new_page()


@pytest.fixture
def tolerated():
    """Parts of messages that a test may cause any number of times, until its page is closed."""
    return []


@pytest.fixture
def problems(tolerated):
    """A test that means to cause just one takes it out."""
    found = []
    yield found
    assert [each for each in found if not any(part in each for part in tolerated)] == []


@pytest.fixture
def page(window, problems):
    """A new tab. What it stores is cleared after it."""
    own, origins = ("http://127.0.0.1:", "blob:"), set()
    with window.context.new_page() as page:
        page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
        page.on("framenavigated", lambda frame: origins.add(f"http://{urlsplit(frame.url).netloc}"))
        yield page
    tools = window.context.new_cdp_session(window)
    for origin in origins:
        tools.send("Storage.clearDataForOrigin", {"origin": origin, "storageTypes": "local_storage"})
    tools.detach()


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
