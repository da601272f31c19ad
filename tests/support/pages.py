"""Finds things on the web page as a reader would."""

from xml.etree import ElementTree

from playwright.sync_api import expect

from tests.support.checkout import ROOT

AXE = ROOT / "web" / "node_modules" / "axe-core" / "axe.min.js"


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=isinstance(name, str))


def link(scope, name):
    return scope.get_by_role("link", name=name, exact=isinstance(name, str))


def node(page, title):
    return page.locator(".node").filter(has=page.locator(".node-head").get_by_text(title, exact=True))


def titles(page):
    return page.locator(".node-head strong")


def lines(page, look):
    return page.locator(f".react-flow__edge path.line.{look}")


def panel(page):
    return page.get_by_role("complementary", name="Details")


def settle(page):
    expect(page.locator("main > *").first).to_be_visible()
    expect(page.locator(".loading, [aria-busy=true]")).to_have_count(0)


def visit(page, url):
    page.goto(url)
    settle(page)


def places(page):
    """Each node's rectangle on the screen, once the graph is at rest."""
    settle(page)
    return page.evaluate("""async () => {
        for (let frame = 0; frame < 4; frame++) await new Promise(requestAnimationFrame);
        return Object.fromEntries([...document.querySelectorAll(".react-flow__node")].map((each) => {
            const { x, y, width, height } = each.getBoundingClientRect();
            return [each.dataset.id, [x, y, width, height].map(Math.round)];
        }));
    }""")


def click_line(page, look):
    """At its middle, since the middle of its bounding box may be off a curve."""
    places(page)
    point = lines(page, look).first.evaluate("""path => {
        const { x, y } = path.getPointAtLength(path.getTotalLength() / 2).matrixTransform(path.getScreenCTM());
        return { x, y };
    }""")
    page.mouse.click(point["x"], point["y"])


def saved(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.path().read_bytes()


def axe_findings(page):
    settle(page)
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    found = page.evaluate("axe.run({ preload: false, resultTypes: ['violations'] }).then(each => each.violations)")
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    return [(each["id"], where["html"], where["failureSummary"]) for each in serious for where in each["nodes"]]


def too_wide(page):
    """What reaches past the side of the screen, or scrolls sideways. The graph pans, and code may scroll."""
    settle(page)
    return page.evaluate("""() => [...document.querySelectorAll("body *:not(.react-flow *, pre *, svg *)")]
        .filter((each) => {
            const { left, right, width } = each.getBoundingClientRect();
            const scrolls = /auto|scroll/.test(getComputedStyle(each).overflowX) && !each.matches("pre, textarea");
            const isOutside = width > 0 && each.checkVisibility() && (left < -1 || right > innerWidth + 1);
            return isOutside || (scrolls && each.scrollWidth > each.clientWidth + 1);
        })
        .map((each) => each.outerHTML.slice(0, 120))""")


def picture_text(page):
    """Each text in the saved SVG."""
    button(page, "Save").click()
    picture = ElementTree.fromstring(saved(page, button(page, "Save the graph as SVG")))
    return [each.text for each in picture.iter("{http://www.w3.org/2000/svg}text")]
