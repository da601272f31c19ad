"""Notes the stored columns that a script's statements need, whether or not they reach a result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from headwater.model.events.contents import EVERY_COLUMN
from headwater.model.lineage.uses import Altered, PositionalMatch, TableUse, Uses
from headwater.sql.flows.graph import Flow, FlowOrigin, Unresolved, stored_columns
from headwater.sql.flows.relations import Item, Relation, Starred, Unlisted, starred_tables
from headwater.sql.results import StatementKind, Table

_DEFINING = (StatementKind.CREATE_TABLE, StatementKind.CREATE_VIEW, StatementKind.CLONE, StatementKind.RENAME)

_Note = tuple[str, Table, str]
"""A field of `TableUse`, a table and a column."""


@dataclass
class _Noted:
    columns: set[_Note] = field(default_factory=set)
    matches: list[PositionalMatch[Table]] = field(default_factory=list)


class UseLog:
    """What a statement notes goes to the targets that it writes.

    A statement that fills only a temporary table or a variable has none. Its notes go to the later statements that
    have the same tables as inputs, or else to the script as a whole.
    """

    def __init__(self, *, renames_duplicates: bool) -> None:
        self._renames_duplicates = renames_duplicates
        self.calls: set[str] = set()
        self.fields: set[str] = set()
        self._current, self._carried = _Noted(), _Noted()
        self._targets: list[Table | None] = []
        self._placed: set[object] = set()
        self._uses: dict[tuple[Table, Table | None], dict[str, set[object]]] = {}
        self._matches: list[PositionalMatch[Table]] = []
        self.altered: list[Altered[Table]] = []
        self._defined: dict[Table, StatementKind] = {}

    def named(self, flow: Flow) -> Flow:
        """The SQL names this value, so it fails if the stored column behind the name goes."""
        if type(origin := flow.origin) is FlowOrigin:
            self._current.columns.add(("needs", origin.table, origin.column or ""))
        elif type(origin) is Unresolved:
            self._current.columns.update(_left_open(origin))
        elif origins := flow.stands_for:
            kind = "needs" if len(origins) == 1 else "needs_one"
            self._current.columns.update((kind, table, column or "") for table, column in origins)
        return flow

    def opened(self, struct: Flow, name: str) -> Flow:
        """The SQL names this field."""
        self.fields.add(name.lower())
        return self.named(struct.field(name))

    def needs(self, table: Table, columns: Iterable[str]) -> None:
        self._current.columns.update(("needs", table, column) for column in columns)

    def attached(self, table: Table, columns: Iterable[str]) -> None:
        self._add(table, (("attached", table, column) for column in columns), ())

    def generated(self, table: Table, column: str, origins: Iterable[str]) -> None:
        for origin in origins:
            self._add(table, [("needs", table, origin)], ())
            self._uses[table, table].setdefault("flows", set()).add((origin, column))

    def clashes(self, tables: Iterable[Table], column: str) -> None:
        self._current.columns.update([("clashes", table, column) for table in tables])

    def by_position(self, items: Sequence[Item]) -> None:
        """The SQL counts on the places of these columns."""
        for item in items:
            self.named(item.gap() if isinstance(item, Unlisted) else item.flow)

    def renamed(self, relation: Relation, names: Sequence[str]) -> Relation:
        self.by_position(relation.items[: len(names)])
        return relation.renamed(names)

    def matched(self, lists: Sequence[Sequence[Item]], *, may_grow: bool = False) -> None:
        sides = [list(starred_tables(items)) for items in lists]
        if any(sides):
            is_known = not any(isinstance(item, Unlisted) for items in lists for item in items)
            self._current.matches.append(
                PositionalMatch(None, sides, list(map(len, lists)) if is_known else [], may_grow)
            )

    def begin_statement(self) -> None:
        for target in self._targets:
            self._add(target, self._current.columns, self._current.matches)
        if not self._targets:
            self._carried.columns |= self._current.columns
            self._carried.matches += self._current.matches
        self._current, self._targets = _Noted(), []

    def record(
        self,
        kind: StatementKind,
        target: Table | None,
        written: Relation,
        inputs: Iterable[Table],
        flows: Iterable[tuple[FlowOrigin, str | None]],
        gaps: Iterable[Unresolved],
    ) -> None:
        self._targets.append(target)
        read = set(inputs)
        carried = {note for note in self._carried.columns if note[1] in read}
        matches = [each for each in self._carried.matches if any(read.intersection(side) for side in each.sides)]
        self._placed.update(carried, map(id, matches))
        notes = [*carried, *(note for gap in gaps for note in _left_open(gap))]
        if target and kind in _DEFINING:
            self._defined[target] = kind
            notes += _passed(written)
            notes += () if self._renames_duplicates else _beside_stars(written)
        for table in read:
            self._uses.setdefault((table, target), {})
        self._add(target, notes, matches)
        for (table, column), changed in flows:
            self._uses.setdefault((table, target), {}).setdefault("flows", set()).add((column, changed))

    def _add(self, target: Table | None, notes: Iterable[_Note], matches: Iterable[PositionalMatch[Table]]) -> None:
        for kind, table, column in notes:
            self._uses.setdefault((table, target), {}).setdefault(kind, set()).add(column)
        for match in matches:
            if (placed := PositionalMatch(target, match.sides, match.widths, match.may_grow)) not in self._matches:
                self._matches.append(placed)
                for table in (table for side in match.sides for table in side):
                    self._uses.setdefault((table, target), {})

    def result(self) -> Uses[Table]:
        self.begin_statement()
        left = self._carried
        self._add(None, left.columns - self._placed, [each for each in left.matches if id(each) not in self._placed])
        reads = [
            TableUse(source, target, **{kind: sorted(columns, key=str) for kind, columns in noted.items()})  # type: ignore[arg-type]
            for (source, target), noted in self._uses.items()
        ]
        views = [table for table, kind in self._defined.items() if kind is StatementKind.CREATE_VIEW]
        return Uses(
            reads, self._matches, views, altered=self.altered, fields=sorted(self.fields), calls=sorted(self.calls)
        )


def _left_open(gap: Unresolved) -> list[_Note]:
    kind = "needs" if gap.is_missing else "maybe"
    return [(kind, table, gap.column or EVERY_COLUMN) for table in (*gap.tables, *gap.others)]


def _passed(written: Relation) -> list[_Note]:
    notes = [("passes", table, EVERY_COLUMN) for each in written.unlisted for table in each.tables]
    starred = (origin for item in written.items if isinstance(item, Starred) for origin in stored_columns(item.flow))
    return [*notes, *(("passes", table, column or "") for table, column in starred)]


def _beside_stars(written: Relation) -> list[_Note]:
    """A table can't have two columns of one name, so a star must not bring in one that it has from elsewhere."""
    origins = [item.flow.origin if isinstance(item, Starred) else None for item in written.columns]
    tables = [origin.table if type(origin) is FlowOrigin else None for origin in origins]
    return [
        ("clashes", table, column.name.lower())
        for table in filter(None, set(tables))
        for column, own in zip(written.columns, tables, strict=True)
        if own != table
    ]
