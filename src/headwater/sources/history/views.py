"""Follows what each view reads, to know which of them a DROP ... CASCADE takes with it."""

from collections.abc import Iterable

from headwater.sources.analysis import StatementKind
from headwater.sources.history.sql.flows import TableFlow
from headwater.sources.history.sql.shapes import SqlShape
from headwater.sources.names import Dataset


class BoundViews:
    """In PostgreSQL and Redshift, a view holds on to its tables, whatever they are renamed to."""

    def __init__(self) -> None:
        self._sources: dict[Dataset, frozenset[Dataset]] = {}

    def follow(self, flow: TableFlow, target: Dataset, shape: SqlShape) -> None:
        if old := flow.renamed_from:
            self._sources = {
                target if view == old else view: sources - {old} | {target} if old in sources else sources
                for view, sources in self._sources.items()
            }
        elif flow.kind is StatementKind.CREATE_VIEW and shape.binds_view:
            self._sources[target] = flow.sources
        elif flow.kind in (StatementKind.DROP, StatementKind.CREATE_TABLE, StatementKind.CREATE_VIEW):
            self._sources.pop(target, None)

    def dropped_with(self, tables: Iterable[Dataset]) -> set[Dataset]:
        gone, last = set[Dataset](), set(tables)
        while last := {view for view, sources in self._sources.items() if sources & last}:
            gone |= last
            for view in last:
                del self._sources[view]
        return gone
