"""`--target`: the table that a file's path names."""

import re
from pathlib import Path

from headwater.sources import UsageError
from headwater.sources.analysis import Table

_LEVELS = {
    "database": "database",
    "project": "database",
    "catalog": "database",
    "schema": "schema",
    "dataset": "schema",
}
_PIECE = re.compile(r"\{[^{}]*\}|\*\*/|.")
_WILDCARDS = {"**/": "(?:[^/]+/)*", "*": "[^/]*"}
_HINT = "Write it like '{database}/{schema}/{table}/query.sql' or '{schema}/{table}.sql'."


class TargetPattern:
    """It must match the end of a path."""

    def __init__(self, pattern: str) -> None:
        pieces, levels = [], []
        for piece in _PIECE.findall(pattern.removeprefix("./")):
            if piece == "{table}" or (piece[0] == "{" and piece[1:-1] in _LEVELS):
                level = _LEVELS.get(piece[1:-1], "table")
                pieces.append(f"(?P={level})" if level in levels else f"(?P<{level}>[^/]+?)")
                levels.append(level)
            elif piece[0] in "{}":
                raise UsageError(f"--target has the unknown part {piece}.", hint=_HINT)
            else:
                pieces.append(_WILDCARDS.get(piece) or re.escape(piece))
        if "table" not in levels:
            raise UsageError("--target lacks {table}.", hint=_HINT)
        self._pattern = re.compile(rf"(?:^|/){''.join(pieces)}(?i:\.(?:sql|hql|ddl))?$")

    def table_of(self, path: Path) -> Table | None:
        if not (found := self._pattern.search(path.as_posix())):
            return None
        parts = tuple(filter(None, map(found.groupdict().get, ("database", "schema", "table"))))
        return Table(parts, (False,) * len(parts))
