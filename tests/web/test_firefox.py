"""The main path in Firefox."""

from contextlib import suppress
from io import BytesIO
from xml.etree import ElementTree

from PIL import Image

from tests.support.firefox import ENTER, firefox
from tests.support.waiting import eventually


def content(folder, kind):
    """Firefox downloads under other names, and then replaces an empty file that has the right one."""
    with suppress(FileNotFoundError):
        return b"".join(each.read_bytes() for each in folder.glob(f"*-lineage.{kind}"))


def saved(browser, folder, kind):
    browser.click("//button[normalize-space() = 'Save' or @aria-label = 'Save']")
    browser.click(f"//button[normalize-space() = 'Save the graph as {kind.upper()}']")
    return BytesIO(eventually(lambda: content(folder, kind)))


def test_an_incident_is_followed_from_search_to_its_cause_and_the_picture_is_saved(demo, tmp_path):
    with firefox(tmp_path) as browser:
        browser.ask("/url", url=demo)
        browser.find("//section[contains(., 'Open incidents') and contains(., '403')]")
        browser.type("//input[@role = 'combobox']", f"mission_report{ENTER}")
        browser.find("//h1[. = 'mission_report']")
        browser.click("//option[. = 'completion_rate']")
        browser.click("//a[normalize-space() = 'Why']")
        browser.find("//*[contains(@class, 'suspects')]/li[1][contains(., 'missions_clean')]")
        browser.find("//*[contains(@class, 'react-flow__node') and contains(., 'Suspect 1')]")
        browser.find("(//*[contains(@class, 'line') and contains(@class, 'suspect')])[3]")
        titles = browser.evaluate("[...document.querySelectorAll('.node-head strong')].map(each => each.textContent)")

        svg = ElementTree.parse(saved(browser, tmp_path, "svg")).getroot()
        assert {"missions_clean", "mission_report"} <= set(titles) < set(svg.itertext())
        with Image.open(saved(browser, tmp_path, "png")) as png:
            assert png.size == (2 * int(svg.get("width")), 2 * int(svg.get("height")))
            assert len(png.getcolors(2**24)) > 100  # and so it is not blank

        browser.ask("/url", url=f"{demo}/?asset=missions_clean&view=impact")
        browser.find("//tbody//a[contains(., 'mission_report')]")
        assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
