"""Turns a table's aggregates into column metrics, leaving out any that would give away a cell."""

import hmac
import math
import re
from collections.abc import Mapping
from datetime import date

from headwater.model.events.metrics import COUNTS, FEWEST_VALUES
from headwater.sources.events import Json
from headwater.sources.scan.profiles.queries import MOST_CATEGORIES, MOST_CODES, Aggregates, ProfiledTable, Row

_CATEGORIES_KEPT = 24
_ROWS_A_CATEGORY = 3
_FEWEST_PICKED = 100
_SIGN_COUNTS = {"zeroCount": "zeros", "negativeCount": "negatives"}
_CALENDAR = re.compile(r"\d{4}-\d\d($|-)")


def hash_id(key: bytes) -> str:
    """Tells which hashes can be compared."""
    return hmac.new(key, b"id", "sha256").hexdigest()[:8]


def day_in(text: object) -> date | None:
    try:
        return date.fromisoformat(text) if isinstance(text, str) and _CALENDAR.match(text) else None
    except ValueError:
        return None


def metrics_of(found: Aggregates, relation: ProfiledTable, key: bytes | None) -> Json:
    """The counts and sums of a sample are scaled up to the whole."""
    columns = {name: _column(each, found.rows, relation, key) for name, each in found.columns.items()}
    return {"rowCount": round(found.rows / relation.share), "columnMetrics": columns}


def days_of(
    days: Mapping[str, Aggregates], whole: Aggregates, relation: ProfiledTable, key: bytes | None
) -> list[Json]:
    """What the days leave of the whole must not be a few values either, or subtraction would give their sum."""
    found: list[Json] = [{"day": day, **metrics_of(days[day], relation, key)} for day in sorted(filter(day_in, days))]
    for name, total in whole.columns.items():
        summed = [(days[each["day"]].columns[name], each["columnMetrics"]) for each in found]
        summed = [(row, metrics) for row, metrics in summed if "sum" in metrics[name]]
        if summed and 0 < _nonzero(total) - sum(_nonzero(row) for row, _ in summed) < FEWEST_VALUES:
            oldest = summed[0][1]
            oldest[name] = {metric: value for metric, value in oldest[name].items() if metric in COUNTS}
    return found


def _column(found: Row, rows: int, relation: ProfiledTable, key: bytes | None) -> Json:
    values, scale = int(found["values"]), 1 / relation.share
    # In SQLite the commoner type decides. Elsewhere NaN and infinity count as missing.
    is_numeric = "numbers" in found and ("length" not in found or 2 * found["numbers"] > values)
    present = int(found["numbers"]) if is_numeric and "length" not in found else values
    metrics: Json = {"nullCount": round((rows - present) * scale)}
    counted = _categories(found)
    distinct = len(counted) or _distinct(found, relation.stride)
    if "distinct" in found:
        metrics["distinctCount"] = round(distinct * (scale if distinct > 0.9 * values else 1))
    if present < FEWEST_VALUES:
        return metrics
    is_calendar = False
    if is_numeric:
        metrics |= {name: round(int(found[own]) * scale) for name, own in _SIGN_COUNTS.items()}
        # The mean of one value, or of one value among zeros, is that value.
        others = distinct - bool(found["zeros"]) - (present < values)
        if not _nonzero(found) or (_nonzero(found) >= FEWEST_VALUES and others > 1):
            mean, spread = _moments(found["sum"], found["squares"], int(found["numbers"]))
            metrics |= {"sum": _rounded(float(found["sum"]) * scale), "mean": mean, "stddev": spread}
    elif found.get("length") is not None:
        mean, spread = _moments(found["length"], found["length_squares"], values)
        metrics |= {"blankCount": round(int(found["blanks"]) * scale), "meanLength": mean, "lengthStddev": spread}
        is_calendar = all(_CALENDAR.match(found[end] or "") for end in ("oldest", "newest"))
    elif "zeros" in found:
        metrics["zeroCount"] = round(int(found["zeros"]) * scale)
    if (is_calendar or "oldest" not in found) and (newest := day_in(found.get("newest"))):
        metrics["newest"] = newest.isoformat()
    most = min(MOST_CODES if is_numeric else MOST_CATEGORIES, values // _ROWS_A_CATEGORY)
    if key and 0 < len(counted) <= most and not is_calendar:
        hashed = [
            (-count, hmac.new(key, f"={value}".encode(), "sha256").hexdigest()) for value, count in counted.items()
        ]
        metrics["categories"] = {name[:12]: round(-n * scale) for n, name in sorted(hashed)[:_CATEGORIES_KEPT]}
    return metrics


def _nonzero(found: Row) -> int:
    return int(found.get("numbers", 0) - found.get("zeros", 0))


def _categories(found: Row) -> dict[str, int]:
    top = {each["value"]: each["count"] for each in found.get("top") or () if each["value"] is not None}
    return top if 0 < len(top) < MOST_CATEGORIES else found.get("categories", {})


def _distinct(found: Row, stride: int) -> int:
    """All the copies of a value are picked or none is, so a column with no duplicates is found to have none."""
    if found.get("picked_distinct", 0) < _FEWEST_PICKED:
        return min(int(found.get("distinct", 0)), int(found["values"]))
    picked, distinct = int(found["picked"]), int(found["picked_distinct"])
    return round(int(found["values"]) * distinct / picked) if 2 * distinct > picked else distinct * stride


def _moments(total: float, squares: float | None, count: int) -> tuple[float, float]:
    mean = float(total) / count
    return _rounded(mean), _rounded(math.sqrt(max(0.0, float(squares or 0) / count - mean**2)), 6)


def _rounded(value: float, digits: int = 12) -> float:
    """The last digits depend on the order in which the rows were added up."""
    return float(f"{value:.{digits}g}")
