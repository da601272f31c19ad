"""Builds the web page into the package. Without Node.js the package is made all the same, and its page says so.

HEADWATER_PAGE=require makes that an error, and HEADWATER_PAGE=skip leaves the page as it is.
`python hatch_build.py` builds the page alone.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).parent
WEB = ROOT / "web"
STATIC = ROOT / "src" / "headwater" / "server" / "static"


def digest(paths: list[Path]) -> str:
    files = sorted(path for path in paths if path.is_file() and not path.name.endswith(".d.ts"))
    return hashlib.sha256(b"".join(path.name.encode() + path.read_bytes() for path in files)).hexdigest()


def run_if_changed(stamp: Path, sources: list[Path], *arguments: str) -> None:
    wanted = digest(sources)
    if not stamp.exists() or stamp.read_text() != wanted:
        if (npm := shutil.which("npm")) is None:
            raise FileNotFoundError("npm is not on the PATH")
        subprocess.run([npm, *arguments], cwd=WEB, check=True, stdout=sys.stderr)
        stamp.write_text(wanted)


def install_packages() -> None:
    flags = "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"
    run_if_changed(WEB / "node_modules" / ".installed", [WEB / "package-lock.json"], "ci", *flags)


def build_page() -> None:
    """An sdist holds the page that its sources make, so a wheel is built from it with no Node.js."""
    wanted, stamp = os.environ.get("HEADWATER_PAGE"), STATIC / "sources.sha256"
    sources = [*(WEB / name for name in ("index.html", "package-lock.json", "vite.config.ts")), *WEB.glob("src/**/*")]
    if wanted == "skip" or (stamp.exists() and stamp.read_text() == digest(sources)):
        return
    try:
        install_packages()
        run_if_changed(stamp, sources, "run", "--silent", "build")
    except (OSError, subprocess.CalledProcessError) as error:
        problem = f"The web page was not built: {error}. It needs Node.js 20.19 or later."
        if wanted == "require":
            raise SystemExit(problem) from None
        print(f"warning: {problem} All else works without it.", file=sys.stderr)


class PageHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build_page()
        build_data["artifacts"].append("/src/headwater/server/static")


if __name__ == "__main__":
    build_page()
