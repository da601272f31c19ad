"""An invented company, written as the files that its tools would produce."""

import json
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from headwater.demo import cloud, incident, sales, sensors

__all__ = ["SETTINGS", "TRACED_COLUMN", "TRACED_TABLE", "first_day", "incident", "next_night", "sensors", "write_files"]

_DAYS = 14
_NIGHT = timedelta(hours=3, minutes=23)

SETTINGS = {"job_namespace": "larkspur", **cloud.SETTINGS}
TRACED_TABLE = "gold_region_category_summary"
TRACED_COLUMN = "revenue"


def next_night() -> date:
    """The two weeks end with the last night whose runs are all over, so that nothing is late."""
    return (datetime.now(UTC) - _NIGHT).date() + timedelta(days=1)


def first_day() -> date:
    """The SQL and the catalog files count from then, so that views of the past have them."""
    return next_night() - timedelta(days=_DAYS)


def write_files(folder: Path) -> list[Path]:
    """A day's events are always the same, so loading them again adds nothing."""
    for name, records in {"sales": sales.events, "cloud": cloud.payloads}.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records(next_night())))
    return [folder, Path(__file__).with_name("catalog.yml")]
