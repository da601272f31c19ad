"""Reads a cell's value, whether it came as text, as JSON or from a client."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from headwater.sources import times
from headwater.sources.history.exports.rows import Row
from headwater.sources.io.dates import Dates

_ISO = re.compile(r"(\d{4}-\d\d-\d\d[ T]\d\d:\d\d[\d:.]*) ?([+-][\d:]+)? ?([A-Za-z]{1,5}|\w+/[\w/-]+)?")
_EPOCH = re.compile(r"\d{10,19}(?:\.\d*)?")
# CST and IST are left out, since each names several zones.
_ZONES = {
    0: "Z UTC GMT WET",
    1: "BST WEST CET",
    2: "CEST EET SAST",
    3: "EEST MSK",
    8: "HKT SGT AWST",
    9: "JST KST",
    9.5: "ACST",
    10: "AEST",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
    -4: "EDT",
    -5: "EST CDT",
    -6: "MDT",
    -7: "MST PDT",
    -8: "PST",
    -10: "HST",
}
_HOURS = {name: hours for hours, names in _ZONES.items() for name in names.split()}


class Clock:
    """Reads times. `every_time` gives those of the whole file, if one of them must settle how a date is meant."""

    def __init__(self, settings: Mapping[str, str], every_time: Callable[[], Iterable[str]] = tuple) -> None:
        self._order, self._zone_name = settings.get("date_order"), settings.get("timezone")
        self._dates, self._every_time = Dates((), self._order, self._zone_name), every_time
        self._zone = ZoneInfo(self._zone_name) if self._zone_name else UTC

    def __call__(self, value: object) -> int | None:
        """In microseconds. Raises ValueError."""
        if value is None:
            return None
        if isinstance(value, datetime):
            return self._of(value)
        text = str(value).strip()
        if text[4:5] == text[7:8] == "-" and text[13:14] == ":":  # the usual case, which is quick
            try:
                return self._of(datetime.fromisoformat(text.replace(" UTC", "Z").replace(" +", "+").replace(" -", "-")))
            except ValueError:
                pass
        if found := _ISO.fullmatch(text):
            return self._of_iso(*found.groups())
        if _EPOCH.fullmatch(text) and len(whole := text.partition(".")[0]) % 3 == 1:  # from seconds to nanoseconds
            return times.from_datetime(times.to_datetime(int((whole + text[len(whole) + 1 :]).ljust(16, "0")[:16])))
        try:
            return self._of(self._dates.read(text))
        except ValueError:
            if self._every_time is tuple:
                raise
        self._dates, self._every_time = Dates(self._every_time(), self._order, self._zone_name), tuple
        return self._of(self._dates.read(text))

    def _of(self, moment: datetime) -> int:
        return times.from_datetime(moment if moment.tzinfo or self._zone is UTC else moment.replace(tzinfo=self._zone))

    def _of_iso(self, local: str, offset: str | None, zone: str | None) -> int:
        moment = datetime.fromisoformat(local + (offset or ""))
        if zone and not offset:
            if (hours := _HOURS.get(zone.upper())) is not None:
                return times.from_datetime(moment) - int(hours * 60) * times.MINUTE
            if "/" in zone:
                return self._of(Dates((), None, zone).read(local))
            if not self._zone_name:
                raise ValueError(f"The time zone {zone} is not known. Give --set timezone=Europe/Paris, or the like.")
        return self._of(moment)


def text_in(row: Row, name: str) -> str | None:
    value = row.get(name)
    if value is None or type(value) is str:
        return (value and value.strip()) or None
    # A column of ids with a gap in it is saved as decimals by some tools.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip() or None


def sql_in(row: Row, name: str) -> str:
    return str(row.get(name, ""))


def needed(row: Row, *names: str) -> Any:
    """The first of these cells that is filled."""
    for name in names:
        if name in row:
            return row[name]
    raise ValueError(f"This row has no {names[0]}. Export that column too.")


def number_in(row: Row, name: str) -> int | None:
    if (value := row.get(name)) is None:
        return None
    try:
        return int(value.partition(".")[0] if isinstance(value, str) else value)
    except (ValueError, OverflowError):
        raise ValueError(f"Its {name} is not a number.") from None


def is_false(row: Row, name: str) -> bool:
    return str(row.get(name)).strip().lower() in ("false", "f", "0", "0.0", "no")


def json_in(row: Row, name: str) -> Any:
    """Arrays and structs arrive as JSON text from most clients and in delimited files."""
    value = row.get(name)
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return None
