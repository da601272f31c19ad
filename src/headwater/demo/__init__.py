"""An invented company, written as the files that its tools would produce."""

import json
from datetime import UTC, datetime
from pathlib import Path

from headwater.demo import sales

_SQL = Path(__file__).with_name("missions")

SETTINGS = {
    "dialect": "bigquery",
    "default_database": "larkspur",
    "job_namespace": "larkspur",
    "root": str(_SQL.parent),
}
TRACED_TABLE = "gold_region_category_summary"
TRACED_COLUMN = "revenue"


def write_files(folder: Path) -> list[Path]:
    """The two weeks end yesterday. A day's events are always the same, so loading them again adds nothing."""
    events = sales.events(today=datetime.now(UTC).date())
    (folder / "sales.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    return [folder, _SQL]
