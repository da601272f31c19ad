"""A source that was found, and the file that lists them."""

import json
from dataclasses import dataclass, field

_HEADING = """\
# The sources that `headwater sync` reads. Paths start from this file's folder.
# A source takes the flags of its command, and `every` says how often `sync --follow` runs it.
# Write a secret as ${NAME}, and set that variable in the environment.
# Commit this file. Keep the hub and its signing key out of git, with the line headwater.db* in .gitignore.
"""
_EXAMPLE = """
# [sources.warehouse]
# scan = "${DATABASE_URL}"
# every = "1d"
"""


@dataclass
class FoundSource:
    name: str
    about: str
    keys: dict[str, str | list[str]]
    is_on: bool = True
    notes: list[str] = field(default_factory=list)


def as_toml(project: str, sources: list[FoundSource]) -> str:
    tables = "".join(map(_table, sources)) or _EXAMPLE
    return f"{_HEADING}\nproject = {_value(project)}\n{tables}"


def _table(source: FoundSource) -> str:
    comments = [f"# {''.join(c if c.isprintable() else ' ' for c in line)}" for line in (source.about, *source.notes)]
    lines = [f"[sources.{source.name}]", *(f"{key} = {_value(value)}" for key, value in source.keys.items())]
    return "\n".join(["", *comments, *(line if source.is_on else f"# {line}" for line in lines), ""])


def _value(value: str | list[str]) -> str:
    """TOML reads JSON's strings and lists, but has no use for half a character."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace").decode().replace("\x7f", "\\u007f")
