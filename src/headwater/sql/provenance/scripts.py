"""Follows a script's statements, to find the one relation that a table holds when the script ends."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

from sqlglot import exp

from headwater.model.errors import shortened
from headwater.model.health.code import run_values
from headwater.model.results.explanations import Mode
from headwater.sql.provenance import clauses
from headwater.sql.provenance.queries import combined, read_query, selecting
from headwater.sql.provenance.relations import Relations, SqlRelation, UnfollowedError, identifier
from headwater.sql.provenance.statements import (
    Name,
    empties,
    for_every_load,
    has_data,
    listed_columns,
    may_be_same,
    merged_rows,
    name_of,
    script_statements,
    updated_otherwise,
)

INCREMENTAL = "It is loaded incrementally, so its inputs may no longer hold what it was made from."

_CASTS = exp.DataType.NUMERIC_TYPES | exp.DataType.TEMPORAL_TYPES | {exp.DataType.Type.BOOLEAN}


@dataclass
class TableContents:
    """What a table holds. With no relation it is empty, or if it `is_partial` has only its earlier rows."""

    relation: SqlRelation | None = None
    is_partial: bool = True
    shape: SqlRelation | None = None
    """The columns and types that it was created with."""
    may_have_more: bool = False
    """Nothing says whether the rows replace those that it had."""


class ScriptReader:
    def __init__(
        self, text: str, dialect: str, relations: Relations, stored: Callable[[exp.Table, bool], SqlRelation | None]
    ) -> None:
        """`stored` gives the table of that name. Told that the script writes it, it may give None."""
        self._dialect, self._relations, self._stored = dialect, relations, stored
        self._statements = list(script_statements(text, dialect))
        self._contents = cache(self._work_out)
        self._own: Name = ()
        self._target: SqlRelation | None = None
        self._is_incremental = False

    def contents(self, target: SqlRelation, names: list[Name], mode: Mode) -> TableContents:
        """`target` gives the table's columns. A last bare SELECT fills it in that mode, unless a statement names it."""
        is_incremental = mode in (Mode.APPENDS, Mode.MERGES)
        written = [name_of(table) for each in self._statements for table in each.targets]
        own = sorted((each for each in written if any(may_be_same(each, name) for name in names)), key=len)
        self._target, self._own, self._is_incremental = target, own[-1] if own else names[0], is_incremental
        queries = [each.tree for each in self._statements if isinstance(each.tree, exp.Query) and not each.targets]
        if own or not queries:
            found = self._contents(self._own, len(self._statements))
            if not own:
                raise UnfollowedError("No statement of its SQL could be followed to it.")
            return TableContents(found.relation, found.is_partial or is_incremental, found.shape)
        place = max(place for place, each in enumerate(self._statements) if each.tree is queries[-1])
        is_for_one_day = mode is Mode.UNKNOWN and bool(run_values(queries[-1].sql()))
        reads_itself = any(
            len(name := name_of(each)) > 1 and name == self._own[-len(name) :] and not self._stored(each, True)
            for each in queries[-1].find_all(exp.Table)
        )
        is_partial = is_incremental or is_for_one_day or reads_itself
        made = self._read(queries[-1], target.label, place, is_partial=is_partial)
        return TableContents(made, is_partial, may_have_more=mode is Mode.UNKNOWN)

    def _writes(self, name: Name) -> list[int]:
        return [
            place
            for place, each in enumerate(self._statements)
            if name[-1] in each.words or any(self._is_same(name_of(table), name) for table in each.targets)
        ]

    def _is_same(self, one: Name, other: Name) -> bool:
        """`orders` and `raw.orders` are two tables, if the job has an input of the longer name."""
        longer = exp.Table(this=exp.to_identifier(".".join(one if len(one) >= len(other) else other)))
        if one == other or not may_be_same(one, other):
            return one == other
        return self._own not in (one, other) or not self._stored(longer, True)

    def _resolve(self, place: int, table: exp.Table) -> SqlRelation:
        if not isinstance(table.this, exp.Identifier | exp.Dot):
            raise UnfollowedError(f"Its SQL reads {shortened(table.this.sql(comments=False))}, which is no table.")
        name = name_of(table)
        writes = self._writes(name)
        is_final = not writes or (writes[-1] < place and not self._is_temporary(writes))
        if is_final and not self._is_same(name, self._own) and (stored := self._stored(table, bool(writes))):
            return stored
        before = self._contents(name, place)
        if before.relation and not before.is_partial:
            return before.relation
        shape = before.shape or (self._target if self._is_same(name, self._own) else self._stored(table, False))
        assert shape
        reason = f"Its SQL reads the rows that {'.'.join(name)} had before the script changed them."
        return self._relations.add(SqlRelation(name[-1], self._dialect, dict(shape.columns), doubt=reason))

    def _is_temporary(self, writes: list[int]) -> bool:
        trees = filter(None, (self._statements[place].tree for place in writes))
        return any(tree.find(exp.TemporaryProperty) for tree in trees)

    def _work_out(self, name: Name, end: int) -> TableContents:
        """Before the statement at `end`. Only the statements since it was last replaced are read."""
        place = max((each for each in self._writes(name) if each < end), default=None)
        if place is None:
            return TableContents()
        tree, targets, _ = self._statements[place]
        before = partial(self._contents, name, place)
        match tree:
            case exp.Create() if not tree.args.get("clone"):
                return self._created(tree, name, place)
            case exp.Query():
                query = tree.copy()
                for into in list(query.find_all(exp.Into)):
                    into.pop()
                return TableContents(self._read(query, name[-1], place), False)
            case exp.Drop():
                return TableContents(None, False)
            case exp.TruncateTable() | exp.Delete() if empties(tree):
                return TableContents(None, False, self._shape(name, place))
            case exp.Alter() if len(targets) == 2:
                is_old = self._is_same(name_of(targets[0]), name)
                return TableContents(None, False) if is_old else self._contents(name_of(targets[0]), place)
            case exp.Insert() | exp.Merge():
                return self._inserted(tree, name, place)
            case exp.Update() | exp.Delete() if before().is_partial or not before().relation:
                return TableContents(
                    None if isinstance(tree, exp.Update) else before().relation, before().is_partial, before().shape
                )
            case exp.Update() | exp.Delete() if not any(map(tree.args.get, ["from_", "using", "limit", "tables"])):
                return self._edited(tree, before(), name, place)
        raise UnfollowedError(f"A statement that changes {'.'.join(name)} is not followed.")

    def _shape(self, name: Name, place: int) -> SqlRelation | None:
        if self._is_same(name, self._own) and self._target and self._target.types:
            return self._target
        trees = [self._statements[each].tree for each in self._writes(name) if each < place]
        if any(isinstance(tree, exp.Create) for tree in trees):
            made = self._contents(name, place)
            return made.shape or made.relation
        return (
            self._target if self._is_same(name, self._own) else self._stored(self._statements[place].targets[0], False)
        )

    def _created(self, tree: exp.Create, name: Name, place: int) -> TableContents:
        listed = tree.this.expressions if isinstance(tree.this, exp.Schema) else []
        listed = [each for each in listed if isinstance(each, exp.ColumnDef | exp.Identifier)]
        shape = SqlRelation(
            name[-1], self._dialect, {e.name.lower(): identifier(e.name.lower(), self._dialect) for e in listed}
        )
        shape.types = {each.name.lower(): each.args["kind"] for each in listed if each.args.get("kind")}
        if (tree.expression and not tree.find(exp.WithDataProperty, exp.LikeProperty)) or has_data(tree):
            made = self._read(tree.expression, name[-1], place)
            return TableContents(self._into(made, list(shape.columns), shape) if listed else made, False)
        if like := tree.find(exp.LikeProperty):
            shape = self._resolve(place, like.this)
        if tree.args.get("exists") and not tree.find(exp.TemporaryProperty):
            before = self._contents(name, place)
            return TableContents(before.relation, before.is_partial, shape)
        return TableContents(None, False, shape)

    def _inserted(self, tree: exp.Expr, name: Name, place: int) -> TableContents:
        replaces = tree.args.get("overwrite") and not tree.find(exp.Partition)
        before = TableContents(None, False) if replaces else self._contents(name, place)
        is_upsert = isinstance(tree, exp.Merge) or any(
            map(tree.args.get, ["conflict", "alternative", "ignore", "where"])
        )
        is_partial = before.is_partial or is_upsert
        query, listed = merged_rows(tree) if isinstance(tree, exp.Merge) else (tree.expression, listed_columns(tree))
        if isinstance(query, exp.Query) and tree.args.get("with_"):
            query = exp.select("*").from_(query.subquery("given")) if query.args.get("with_") else query.copy()
            query.set("with_", tree.args["with_"].copy())
        made = self._read(query, name[-1], place, is_partial=is_partial)
        shape = self._shape(name, place) or SqlRelation(name[-1], self._dialect, {})
        by_place = [] if tree.args.get("by_name") else list(shape.columns)
        made = self._into(made, listed or by_place or list(made.columns), shape)
        made.unknown |= dict.fromkeys(updated_otherwise(tree) & made.columns.keys(), INCREMENTAL)
        if before.relation:
            sides = self._aligned(before.relation, made), self._aligned(made, before.relation)
            made = combined(exp.Union(distinct=False), *sides, self._relations)
        return TableContents(made, is_partial, shape)

    def _aligned(self, relation: SqlRelation, other: SqlRelation) -> SqlRelation:
        """A column that one INSERT leaves out has a default, which is not known."""
        if list(relation.columns) == list(other.columns):
            return relation
        columns = dict(sorted((other.columns | relation.columns).items()))
        values = {
            each: relation.column(name, relation.label) if name in relation.columns else exp.null()
            for name, each in columns.items()
        }
        made = selecting(values, relation, relation.label, self._relations)
        made.unknown |= dict.fromkeys(
            columns.keys() - relation.columns.keys(), "An INSERT leaves a column to its default."
        )
        return made

    def _into(self, relation: SqlRelation, names: list[str], shape: SqlRelation) -> SqlRelation:
        if len(names) < len(relation.columns):
            raise UnfollowedError(f"It is given more columns than {shape.label} is known to have. Scan the database.")
        return converted(relation, dict(zip(names, relation.columns, strict=False)), shape, self._relations)

    def _edited(self, tree: exp.Expr, before: TableContents, name: Name, place: int) -> TableContents:
        assert before.relation
        condition = clauses.all_of(clauses.conjuncts(tree.args.get("where")))
        values: dict[str, exp.Expr] = {each: exp.column(each) for each in before.relation.columns}
        for each in tree.expressions if isinstance(tree, exp.Update) else ():
            if (column := each.this.name.lower()) not in values:
                raise UnfollowedError(f"An UPDATE of {'.'.join(name)} is not followed.")
            values[column] = exp.case().when(condition, each.expression).else_(values[column])
        query = exp.select(*(exp.alias_(value, column) for column, value in values.items())).from_(tree.this.copy())
        if isinstance(tree, exp.Delete):
            query = query.where(exp.case().when(condition, "1").else_("0").eq(0))
        query.set("with_", tree.args["with_"].copy() if tree.args.get("with_") else None)
        made = self._read(query, name[-1], place)
        return TableContents(self._into(made, list(values), before.shape or before.relation), False, before.shape)

    def _read(self, query: exp.Expr, label: str, place: int, *, is_partial: bool = False) -> SqlRelation:
        if is_partial or self._is_incremental:
            query = for_every_load(query)
        return read_query(query, label, self._dialect, partial(self._resolve, place), self._relations)


def converted(relation: SqlRelation, columns: dict[str, str], shape: SqlRelation, relations: Relations) -> SqlRelation:
    """As a table of that shape stores it. `columns` has the relation's column for each of the table's."""
    values: dict[exp.Identifier, exp.Expr] = {}
    for name, given in columns.items():
        value: exp.Expr = relation.column(given, relation.label)
        kind = shape.types.get(name)
        if kind and kind.this in _CASTS and kind != relation.types.get(given) and relation.dialect != "sqlite":
            value = exp.Cast(this=value, to=kind.copy())
            value.meta["is_implicit"] = True
        values[shape.columns.get(name) or identifier(name, relation.dialect)] = value
    is_same = list(values) == list(relation.columns.values()) and list(columns) == list(columns.values())
    if is_same and all(isinstance(each, exp.Column) for each in values.values()):
        return relation
    return selecting(values, relation, relation.label, relations)
