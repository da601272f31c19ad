"""Makes docs/page.png, the README's picture of the demo. It needs chromium on the PATH, and `make page`."""

import io
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

PICTURE = Path(__file__).parents[2] / "docs" / "page.png"
VIEW = "asset=gold_sales_daily&column=revenue"


def take(url: str) -> None:
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        page = browser.new_page(viewport={"width": 1440, "height": 760}, device_scale_factor=1.5)
        page.goto(f"{url}/?{VIEW}")
        page.locator(".react-flow__edge").first.wait_for(state="attached")
        page.locator(".panel .editable").first.wait_for()
        shot = Image.open(io.BytesIO(page.screenshot(animations="disabled")))
    # 256 colours make it far smaller, and this method keeps the rare ones true.
    shot.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1).save(PICTURE, optimize=True)


with tempfile.TemporaryDirectory() as folder:
    line = [sys.executable, "-m", "headwater", "demo", "--port", "0"]
    demo = subprocess.Popen(line, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    try:
        take(next(found[0] for text in demo.stderr or () if (found := re.search(r"http://\S+", text))))
    finally:
        demo.terminate()
        demo.wait()
print(f"Wrote {PICTURE}")
