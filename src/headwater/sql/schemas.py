"""Finds a table's columns among those that the user listed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from headwater.sql.results import Table


class SchemaFile:
    """Names match whatever their case. One that is more or less qualified matches if it is the only such."""

    def __init__(self, tables: Mapping[str, Sequence[str]]) -> None:
        self._as_written = tables
        self._by_last_part: dict[str, list[tuple[list[str], Sequence[str]]]] = defaultdict(list)
        for name, columns in tables.items():
            parts = [part.strip('"`[]') for part in name.lower().split(".")]
            self._by_last_part[parts[-1]].append((parts, columns))

    def columns(self, table: Table) -> Sequence[str] | None:
        if exact := self._as_written.get(str(table)):
            return exact
        wanted = str(table).lower().split(".")
        namesakes = self._by_last_part.get(wanted[-1], [])
        fitting = [columns for parts, columns in namesakes if parts == wanted] or [
            columns for parts, columns in namesakes if parts[-len(wanted) :] == wanted[-len(parts) :]
        ]
        return (fitting[0] or None) if len(fitting) == 1 else None
