"""Reads TMDL into the shape that model.bim has."""

import re

from headwater.sources import InvalidEventError
from headwater.sources.events import Json

_NAME = r"'(?:[^']|'')*'"
_LINE = re.compile(rf"(\w+)(?:\s*:\s*(.*)|(?:\s+({_NAME}|[^=]*?))?\s*(?:(=)\s*(.*))?)")
_LISTS = {"hierarchy": "hierarchies", "dataSource": "dataSources"}


def _unquoted(name: str) -> str:
    quote = name[:1]
    return name[1:-1].replace(quote * 2, quote) if quote in ("'", '"') and name.endswith(quote) else name


def _depth(line: str, spaces: int) -> int:
    return len(line) - len(line.lstrip("\t")) or (len(line) - len(line.lstrip(" "))) // spaces


def add_to(model: Json, text: str) -> None:
    """An object goes in a list named for its kind, such as `tables`. What follows its `=` is its `expression`."""
    lines, opened, position = text.split("\n"), [(-1, model)], 0
    indent = re.search(r"(?m)^( +)\S", text)
    spaces = min(len(indent[1]), 4) if indent and "\n\t" not in text else 4
    while position < len(lines):
        line, position = lines[position], position + 1
        if not line.strip() or line.lstrip().startswith("//"):
            continue
        if not (found := _LINE.fullmatch(line.strip())):
            raise InvalidEventError(f"Line {position} is not TMDL.", hint="Check how it is indented.")
        depth, (key, value, name, equals, expression) = _depth(line, spaces), found.groups()
        if equals:
            # An object's properties are one level deeper, and its expression two.
            expression, position = _expression(expression, lines, position, depth + (2 if name else 1), spaces)
        while opened[-1][0] >= depth:
            opened.pop()
        owner, own = opened[-1][1], dict[str, object]()
        if key in ("model", "createOrReplace", "database"):
            own = model
        elif name:
            own = {"name": _unquoted(name), "expression": expression}
            owner.setdefault(_LISTS.get(key, f"{key}s"), []).append(own)
        elif key.endswith("Column") and key.startswith(("from", "to")) and value:
            table, column = re.findall(rf"{_NAME}|[^.]+", value)
            owner |= {key: _unquoted(column), key.replace("Column", "Table"): _unquoted(table)}
        else:
            owner[key] = _unquoted(value) if value is not None else expression if equals else own
        opened.append((depth, own))


def _expression(first: str, lines: list[str], position: int, depth: int, spaces: int) -> tuple[str, int]:
    end = position
    if first.startswith("```"):
        while lines[end].strip() != "```":
            end += 1
        return "\n".join(line.lstrip("\t") for line in lines[position:end]), end + 1
    while end < len(lines) and (not lines[end].strip() or _depth(lines[end], spaces) >= depth):
        end += 1
    return "\n".join([first, *(line.lstrip("\t") for line in lines[position:end])]).strip(), end
