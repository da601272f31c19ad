"""The fields and rows of JSON lines."""

import json
import re
from collections.abc import Iterable
from typing import Any

import msgspec

from headwater.model.contents import Column
from headwater.sources import tabular
from headwater.sources.scan.columns import LIKE_A_VALUE, Contents, UnreadableError, widened

MOST_KEYS = 2_000
DEEPEST = 20

_SCALARS = {str: "string", int: "int64", float: "double", bool: "bool"}


class _Shape:
    """All the values that were seen at one place in the records."""

    def __init__(self) -> None:
        self.scalar: str | None = None
        self.items: _Shape | None = None
        self.fields: dict[str, _Shape] = {}
        self.objects = self.keys_seen = 0
        self.is_map = False
        """Whether its keys are data, such as ids, which must not become names of columns."""

    def add(self, value: Any, depth: int) -> None:
        if (scalar := _SCALARS.get(type(value))) or value is None:
            if scalar != self.scalar:
                self.scalar = widened(self.scalar, scalar)
        elif isinstance(value, list):
            self.items = self.items or _Shape()
            for item in value if depth < DEEPEST else ():
                self.items.add(item, depth + 1)
        else:
            self.objects += 1
            if depth < DEEPEST and not self.is_map:
                self._add_fields(value, depth)

    def _add_fields(self, value: dict[str, Any], depth: int) -> None:
        self.keys_seen += len(value)
        for key, inner in value.items():
            if (shape := self.fields.get(key)) is None:
                if len(self.fields) >= MOST_KEYS or (depth and LIKE_A_VALUE.search(key)):
                    self.is_map, self.fields = True, {}
                    return
                if LIKE_A_VALUE.search(key) and not re.fullmatch("[0-9]{1,4}", key):
                    continue
                shape = self.fields[key] = _Shape()
            shape.add(inner, depth + 1)

    def described(self) -> tuple[str | None, tuple[Column, ...]]:
        if bool(self.scalar) + bool(self.items) + bool(self.objects) > 1:
            return "json", ()
        if self.items:
            name, fields = self.items.described()
            return f"list<{name}>" if name else "list", fields
        if not self.objects:
            return self.scalar, ()
        # Fields come back record after record, and the keys of a map don't.
        if self.is_map or (self.objects > 2 and len(self.fields) > 2 and self.keys_seen < 1.2 * len(self.fields)):
            return "map", ()
        described = ((name, *shape.described()) for name, shape in self.fields.items())
        return "struct", tuple(Column(name, type, None, fields) for name, type, fields in described)


def opens_as_json_lines(head: str) -> bool:
    first, ended, _ = head.lstrip().partition("\n")
    return first.startswith("{") and (_record(first) is not None or not ended)


def read(chunks: Iterable[str]) -> Contents:
    shape, bad, first_bad = _Shape(), 0, 0
    for number, line in enumerate(tabular.lines_of(chunks), 1):
        if (record := _record(line)) is not None:
            shape.add(record, 0)
        elif not line.isspace():
            bad, first_bad = bad + 1, first_bad or number
            if bad > 100 and not shape.objects:
                break
    if bad > shape.objects:
        hint = "Write one on each line, with no brackets or commas around them."
        raise UnreadableError(f"It is not JSON lines: line {first_bad:,} is not one whole JSON object. {hint}")
    doubt = f"Lines that are not JSON objects were left out: {bad:,}, from line {first_bad:,}." if bad else None
    type, columns = shape.described()
    if type == "map":
        doubt = "Its keys seem to be data, so no columns are recorded."
    return Contents("jsonl", columns, shape.objects, doubt)


def _record(line: str) -> dict[str, Any] | None:
    try:
        try:
            value = msgspec.json.decode(line)
        except msgspec.DecodeError:
            # This takes the NaN that Python writes. Half of a surrogate pair could not be stored in a name.
            value = json.loads(re.sub(r"(?i)\\ud[89a-f]..", "?", line))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
