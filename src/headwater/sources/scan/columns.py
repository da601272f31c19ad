"""What a scan learns of a dataset's columns, and how the findings of several files add up."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from headwater.model.events.contents import SchemaColumn
from headwater.sources.events import Json, facet

LIKE_A_VALUE = re.compile(r"\S@\S|://|[0-9]{5}|^[\W0-9_]*[0-9][\W0-9_TZ]*$|[0-9a-f]{8}-|.{150}")
"""Text that is hardly a column's name: an address, a number, a date, an id or a paragraph."""

MISSING = frozenset(["", "NA", "N/A", "n/a", "NULL", "null", "None", "NaN", "nan", r"\N"]).union(
    ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"]
)
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_DAY = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    rf"|\d\d?[ -]{_MONTH}[ -]\d\d(?:\d\d)?|{_MONTH} \d\d?, \d{{4}})"
)
_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[AP]M|Z|UTC|[+-][\d:]{2,5})?"
_GROUPED = r"[+-]?[1-9]\d{0,2}(?:(?:,\d{3})+(?:\.\d+)?|(?:[. \xa0\u202f]\d{3})+,\d+)"
_WHOLE = r"[+-]?(?:0|[1-9][0-9]{0,17})"  # a code with a leading zero is text
# From the narrowest. Each matches many cells at once, a line to each.
_TYPES = {
    name: re.compile(rf"(?:(?:{pattern}) *\n)*+")
    for name, pattern in {
        "int64": _WHOLE,
        "double": rf"(?:{_WHOLE}(?:[.,][0-9]+)?|[+-]?\.[0-9]+)(?:[eE][+-]?[0-9]+)?|{_GROUPED}|-?(?i:inf|infinity)",
        "bool": "(?i:true|false)",
        "date": _DAY,
        "timestamp": f"{_DAY}(?:[T ]{_TIME})?",
    }.items()
}
_WIDER = {frozenset(["int64", "double"]): "double", frozenset(["date", "timestamp"]): "timestamp"}


class Contents(NamedTuple):
    """Of one file."""

    format: str
    columns: tuple[SchemaColumn, ...]
    rows: int
    doubt: str | None = None
    """What the user should know of how it was read."""


class UnreadableFileError(Exception):
    """Its message quotes nothing from the file."""


def type_of(cells: Iterable[str]) -> str | None:
    """None if every cell is missing."""
    present = set(cells) - MISSING
    text = "\n".join(present) + "\n"
    return next((name for name, form in _TYPES.items() if form.fullmatch(text)), "string") if present else None


def widened(one: str | None, other: str | None) -> str | None:
    if one is None or other is None or one == other:
        return one or other
    return _WIDER.get(frozenset([one, other]), "string")


def merged(earlier: Sequence[SchemaColumn], later: Sequence[SchemaColumn], *, widen: bool) -> tuple[SchemaColumn, ...]:
    """Every column of both. Types that were inferred are widened; of those that files state, the later holds."""
    columns = {column.name: column for column in earlier}
    for new in later:
        old = columns.get(new.name, new)
        type = widened(old.type, new.type) if widen else new.type or old.type
        fields = merged(old.fields, new.fields, widen=widen) if old.fields and old is not new else new.fields
        columns[new.name] = SchemaColumn(new.name, type, new.description or old.description, fields)
    return tuple(columns.values())


def schema_facets(columns: Sequence[SchemaColumn]) -> Json:
    return {"schema": facet(fields=_fields(columns))} if columns else {}


def _fields(columns: Sequence[SchemaColumn]) -> list[Json]:
    known = ({"type": c.type, "description": c.description, "fields": _fields(c.fields)} for c in columns)
    return [
        {"name": column.name} | {key: value for key, value in more.items() if value}
        for column, more in zip(columns, known, strict=True)
    ]


def metric_facets(rows: int | None, size: int | None, **more: object) -> Json:
    known = {key: value for key, value in {"rowCount": rows, "bytes": size, **more}.items() if value is not None}
    return {"dataQualityMetrics": facet(**known, columnMetrics={})} if known else {}
