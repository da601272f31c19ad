"""Every public method has a rule, and the manual lists them."""

import json
import re
import subprocess
from pathlib import Path

from tests.tracking.surface import TABLES, public

HERE = Path(__file__).parent
MANUAL = HERE.parents[1] / "docs" / "tracking-operations.md"


def listed(rules, owners):
    # Another library that this process has run, such as tqdm, may have added methods.
    names = sorted({name for owner in owners for name in public(owner) if name in rules})
    opaque = [name for name in names if re.search("unfollowed|unnamed|by_hand", getattr(rules[name], "__name__", ""))]
    return [name for name in names if name not in opaque and rules[name] != "no data"], opaque


def test_every_public_method_is_classified(python):
    done = subprocess.run([python, HERE / "surface.py"], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == []


def test_the_manual_lists_what_is_followed_and_what_is_not():
    sections = dict(re.findall(r"(?s)\n## (.*?)\n(.*?)(?=\n## |\Z)", MANUAL.read_text()))
    for title, table in TABLES.items():
        followed, _, opaque = sections[title].partition("Not followed:")
        assert tuple(re.findall(r"`(\w+)`", part) for part in (followed, opaque)) == listed(*table), title
