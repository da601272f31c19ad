"""Finds things on the web page as a reader would."""

from xml.etree import ElementTree

from tests.support.checkout import ROOT

AXE = ROOT / "web" / "node_modules" / "axe-core" / "axe.min.js"

COUNT_REQUESTS = """{
    const send = fetch;
    window.openRequests = 0;
    window.fetch = async (...given) => {
        window.openRequests++;
        try {
            const response = await send(...given);
            await response.clone().arrayBuffer();
            return response;
        } finally {
            window.openRequests--;
        }
    };
}"""
_AT_REST = """wait => {
    const busy = ".loading, [aria-busy=true], .react-flow__node[style*='visibility: hidden']";
    const isCalm = document.querySelector("main > *") && !document.querySelector(busy) && !window.openRequests;
    wait.calmFrames = isCalm ? wait.calmFrames + 1 : 0;
    return wait.calmFrames > 3;
}"""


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
    """Until every answer has come and is drawn, so that what is then read from the page needs no waiting."""
    page.wait_for_function(_AT_REST, arg={"calmFrames": 0})


def visit(page, url):
    page.goto(url)
    settle(page)


def places(page):
    """Each node's rectangle on the screen, once the graph is at rest."""
    settle(page)
    return page.evaluate("""() => Object.fromEntries([...document.querySelectorAll(".react-flow__node")].map((each) => {
        const { x, y, width, height } = each.getBoundingClientRect();
        return [each.dataset.id, [x, y, width, height].map(Math.round)];
    }))""")


def click_line(page, look):
    """At its middle, since the middle of its bounding box may be off a curve."""
    settle(page)
    point = lines(page, look).first.evaluate("""path => {
        const { x, y } = path.getPointAtLength(path.getTotalLength() / 2).matrixTransform(path.getScreenCTM());
        return { x, y };
    }""")
    page.mouse.click(point["x"], point["y"])


def saved(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.path().read_bytes()


def axe_findings(page, *rules):
    """Of all its rules, unless some are named."""
    settle(page)
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    options = {"preload": False, "resultTypes": ["violations"]} | ({"runOnly": list(rules)} if rules else {})
    found = page.evaluate("options => axe.run(options).then(each => each.violations)", options)
    return [(each["id"], where["html"], where["failureSummary"]) for each in found for where in each["nodes"]]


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
