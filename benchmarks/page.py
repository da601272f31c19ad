"""How long the page takes to draw a much-read table of a large estate, beside a table of the demo.

python benchmarks/page.py [--events FILE --asset NAME] [--rounds 9]

Without a file it uses hub.py's estate of 5,000 jobs, all of which lie downstream of its first table.
It needs chromium on the PATH, and the page: `make page`.
"""

import argparse
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

from hub import night, table
from playwright.sync_api import Browser, sync_playwright

import headwater

JOBS, NIGHTS = 5_000, 5
DEMO_TABLE = "silver_orders_enriched"
_DRAWN = '() => document.querySelector(".react-flow__edge") && document.querySelector(".panel .facts")'
_SELECTED = '() => document.querySelector(".node.selected") && document.querySelector(".panel .facts")'


@contextmanager
def serving(location: Path, command: str) -> Iterator[str]:
    line = [sys.executable, "-m", "headwater", "--hub", str(location), command, "--port", "0"]
    server = subprocess.Popen(line, cwd=location.parent, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    with server:
        try:
            yield next(found[0] for text in server.stderr or () if (found := re.search(r"http://\S+", text)))
        finally:
            server.terminate()


def visit(browser: Browser, url: str, asset: str) -> tuple[float, float]:
    """With nothing cached: seconds until the graph and its panel are drawn, and until a click on a node is answered."""
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        page = context.new_page()
        start = time.perf_counter()
        page.goto(f"{url}/?{urlencode({'asset': asset})}", wait_until="commit")
        page.wait_for_function(_DRAWN)
        drawn = time.perf_counter() - start
        page.locator(".node:not(.root) .node-head").first.click()
        page.wait_for_function(_SELECTED)
        return drawn, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--events", type=Path)
    parser.add_argument("--asset", default=table(0)["name"])
    parser.add_argument("--rounds", type=int, default=9)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        events, estate = given.events or Path(folder, "events.jsonl"), Path(folder, "estate.db")
        if not given.events:
            events.write_text("".join(line for day in range(NIGHTS) for line in night(day, JOBS)))
        with headwater.connect(estate) as hub:
            hub.ingest(events)
            depths = [node.depth for node in hub.downstream(given.asset).nodes]
        print(f"{given.asset} has {depths.count(1):,} readers, and {len(depths) - 1:,} assets downstream.")
        with (
            serving(estate, "serve") as large,
            serving(Path(folder, "demo.db"), "demo") as small,
            sync_playwright() as playwright,
        ):
            flags = ["--disable-background-networking"]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
            rounds = [
                (visit(browser, small, DEMO_TABLE), visit(browser, large, given.asset)) for _ in range(given.rounds)
            ]
    for moment, label in enumerate(["drawn", "a click answered"]):
        demo, hub_table = (statistics.median(each[side][moment] for each in rounds) for side in (0, 1))
        print(f"{label}: the demo's {demo:.2f} s, the estate's {hub_table:.2f} s, {hub_table / demo:.2f}×")


if __name__ == "__main__":
    main()
