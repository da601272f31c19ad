"""Where the checkout is."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[2]
TOOLS = Path(os.environ.get("HEADWATER_TEST_TOOLS") or ROOT / ".tools")
"""Where the programs in deploy/tools.txt are."""
