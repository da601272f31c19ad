"""An invented company, written as the files that its tools would produce."""

import json
from datetime import UTC, datetime
from pathlib import Path

from headwater.demo import cloud, sales

_SQL = Path(__file__).with_name("missions")

SETTINGS = {
    "dialect": "bigquery",
    "default_database": "larkspur",
    "job_namespace": "larkspur",
    "root": str(_SQL.parent),
    **cloud.SETTINGS,
}
TRACED_TABLE = "gold_region_category_summary"
TRACED_COLUMN = "revenue"


def write_files(folder: Path) -> list[Path]:
    """The two weeks end yesterday. A day's events are always the same, so loading them again adds nothing."""
    today = datetime.now(UTC).date()
    for name, records in (("sales", sales.events(today=today)), ("cloud", cloud.payloads(today))):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    return [folder, _SQL]
