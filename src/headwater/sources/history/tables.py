"""Follows what each temporary table holds, and gives each step's flows between the tables that last."""

import re
from collections import ChainMap
from collections.abc import Collection, Iterator, MutableMapping
from functools import lru_cache

from msgspec import Struct

from headwater.sources import times
from headwater.sources.analysis import ProblemKind, StatementKind
from headwater.sources.history.fetching import HistoryInput
from headwater.sources.history.sql import flows
from headwater.sources.history.sql.flows import TableFlow
from headwater.sources.history.sql.names import TEMPORARY, built_by, is_scratch, table_named
from headwater.sources.history.sql.resolver import CREATING, FlowResolver, Setup
from headwater.sources.history.sql.shapes import SqlShape
from headwater.sources.history.transactions import RanStatement
from headwater.sources.history.views import BoundViews
from headwater.sources.names import Dataset

_SHARED = ""
"""The owner of the scratch tables, which every session sees."""
_NONE = frozenset[Dataset]()
_EMPTYING = (StatementKind.TRUNCATE, StatementKind.OVERWRITE)
_NO_DATABASE = (
    "The history does not say which database or schema a table is in. Give --default-database, or --default-schema."
)


class Filling(Struct, gc=False):
    """What a table that is never shown holds, and how it came to."""

    flow: TableFlow
    started: int
    tag: str | None = None
    rows: int | None = None
    is_undone: bool = False
    on_commit: str | None = None


class Followed(Struct, gc=False):
    reads: list[TableFlow]
    writes: list[Filling]
    hidden: tuple[Dataset, ...] = ()
    """Of the tables that it reads."""


class HiddenTables:
    def __init__(self, resolver: FlowResolver, reading: HistoryInput, owned: dict[str, dict[Dataset, Filling]]) -> None:
        self._resolver, self._reading = resolver, reading
        self.owned = owned
        """By session."""
        self._scratch = owned.setdefault(_SHARED, {})
        self._index()
        self._views = BoundViews()
        self.shown: set[Dataset] = set()
        """Tables that an earlier pull stored before it could know that they are scratch."""
        self.standing: set[Dataset] = set()
        """Tables that the history created and that surely still exist, so that IF NOT EXISTS does nothing."""

    def forget(self, before: int, sessions: Collection[str]) -> None:
        for owner in [key for key in self.owned if key != _SHARED and key.removeprefix("of ") not in sessions]:
            if all(each.started < before for each in self.owned[owner].values()):
                del self.owned[owner]
        for table in [table for table, each in self._scratch.items() if each.started < before - times.WEEK]:
            del self._scratch[table]
        self._index()

    def follow(self, step: RanStatement, shape: SqlShape, scratch: list[Dataset]) -> Followed:
        execution, is_kept = step.execution, step.outcome == "committed"
        owners = [f"of {each}" for each in execution.scopes] if execution.scopes else [f"of {execution.session}"]
        if shape.control:
            if shape.control == "commit":
                _commit(self.owned.get(owners[0], {}))
            elif is_kept or shape.control == "disconnect":
                self.owned.pop(owners[0], None)
            return Followed([], [])
        if shape.drops_others:
            self.standing.clear()
            return Followed([], list(self._dropped_with(shape, step)) if is_kept else [])
        if shape.routine and is_kept and not execution.logs_calls:
            self._resolver.define(shape, step.database, step.schema)
        visible = self._visible(shape, owners, is_kept) if self._by_word else {}
        temporaries = frozenset([table for table in visible if table.namespace == TEMPORARY]) if visible else _NONE
        if execution.temporaries:
            temporaries |= {Dataset(TEMPORARY, name.lower()) for name in execution.temporaries}
        setup = Setup(shape, step.database, step.schema, execution.reported, temporaries, execution.logs_calls)
        resolved, followed = self._resolver.resolve(setup, visible), Followed([], [], tuple(visible))
        if resolved.lacks_database:
            self._reading.warn(execution.where, _NO_DATABASE)
        for flow in resolved.flows:
            if shape.may_exist and flow.target in self.standing and not execution.reported:
                continue
            if is_kept and flow.target:
                self._note_standing(flow, flow.target, scratch)
                self._views.follow(flow, flow.target, shape)
            hidden = _scratch_sources(flow).union(flow.sources.intersection(visible))
            contents = {table: visible.get(table) or flows.unknown(table) for table in hidden} if hidden else {}
            if step.outcome != "failed" and not flow.renamed_from:
                followed.reads.append(flow)
            joined = flows.through(flow, contents) if contents and not flow.renamed_from else flow
            if step.outcome == "undone" and shape.outlives_rollback:
                joined, is_kept = flows.emptied(joined), True
            if flow.target:
                started = execution.started or step.time
                filling = Filling(joined, started, step.tag, execution.rows, not is_kept, shape.on_commit)
                for table in contents:  # dbt tags only some of a model's statements
                    filling.tag = filling.tag or self._tag_of(table, owners)
                followed.writes.extend(self._written(filling, shape, scratch, self._tables(owners), owners))
            for problem in joined.problems if step.outcome != "failed" else ():
                if problem.kind is not ProblemKind.UNRESOLVED:
                    self._reading.warn(execution.where, problem.message)
        if is_kept and shape.cascades:
            dropped = self._views.dropped_with(flow.target for flow in resolved.flows if flow.target)
            followed.writes.extend(self._dropped(dropped, step))
        for name in shape.inner_temporaries if is_kept else ():
            table = self._resolver.names.temporary(table_named(name), step.database, step.schema)
            self._home(table, owners)[table] = Filling(flows.unknown(table, "inside a DO block"), step.time)
        return followed

    def _dropped_with(self, shape: SqlShape, step: RanStatement) -> Iterator[Filling]:
        """A schema or a database takes its tables with it."""
        names = self._resolver.names
        if prefix := shape.dropped_place and names.prefix(*shape.dropped_place, step.database):
            inside = {each for each in self._resolver.existing if each.name.startswith(prefix)}
            inside = {each for each in inside if each.namespace == names.namespace}
            yield from self._dropped(inside | self._views.dropped_with(inside), step)

    def _dropped(self, tables: set[Dataset], step: RanStatement) -> Iterator[Filling]:
        for table in sorted(tables & self._resolver.existing):
            yield self._noted(Filling(TableFlow(StatementKind.DROP, table), step.time), table)

    def _note_standing(self, flow: TableFlow, target: Dataset, scratch: list[Dataset]) -> None:
        if flow.kind is StatementKind.DROP or flow.renamed_from:
            self.standing -= {target, flow.renamed_from}
        elif flow.kind is StatementKind.CREATE_TABLE and not (target in scratch or is_scratch(target)):
            self.standing.add(target)

    def _visible(self, shape: SqlShape, owners: list[str], is_kept: bool) -> dict[Dataset, TableFlow]:
        """Only those that it may name, so that a session's other temporary tables don't make a statement new."""
        words = self._by_word.keys() & shape.words if shape.text else self._by_word
        known = self._tables(owners) if words else {}
        found = ((table, known.get(table)) for word in words for table in self._by_word[word])
        return {table: each.flow for table, each in found if each and not (is_kept and each.is_undone)}

    def _index(self) -> None:
        self._by_word: dict[str, set[Dataset]] = {}
        for table in (table for tables in self.owned.values() for table in tables):
            self._by_word.setdefault(_word_of(table), set()).add(table)

    def _tables(self, owners: list[str]) -> ChainMap[Dataset, Filling]:
        return ChainMap(self._scratch, *(self.owned[owner] for owner in owners if owner in self.owned))

    def _tag_of(self, table: Dataset, owners: list[str]) -> str | None:
        filling = self._tables(owners).get(table)
        return filling.tag if filling and (table.namespace == TEMPORARY or is_scratch(table)) else None

    def _home(self, table: Dataset, owners: list[str]) -> MutableMapping[Dataset, Filling]:
        self._by_word.setdefault(_word_of(table), set()).add(table)
        if table.namespace != TEMPORARY:
            return self._scratch
        holding = (owner for owner in owners if table in self.owned.get(owner, ()))
        unused = (owner for owner in owners if owner not in self.owned)
        return self.owned.setdefault(next(holding, None) or next(unused, owners[0]), {})

    def _written(
        self,
        new: Filling,
        shape: SqlShape,
        scratch: list[Dataset],
        known: ChainMap[Dataset, Filling],
        owners: list[str],
    ) -> Iterator[Filling]:
        flow, target = new.flow, new.flow.target
        assert target
        is_made = flow.kind in CREATING or (flow.renamed_from and not shape.is_swap)
        is_hidden = target in scratch or is_scratch(target) or (target in self._scratch and not is_made)
        if new.is_undone:
            if target.namespace == TEMPORARY and flow.kind in CREATING:
                self._home(target, owners).setdefault(target, new)
            if lasting := built_by(target) if is_hidden and flow.kind is not StatementKind.DROP else None:
                yield Filling(flows.retargeted(flow, lasting), new.started, new.tag)
            elif not is_hidden:
                yield new
        elif flow.renamed_from:
            yield from self._renamed(new, flow.renamed_from, target, is_hidden, shape.is_swap, scratch, owners)
        elif is_hidden:
            home, old = self._home(target, owners), known.get(target)
            if flow.kind is StatementKind.DROP:
                home.pop(target, None)
            elif old is None or old.is_undone or (flow.kind in CREATING and not shape.may_exist):
                home[target] = new
            elif flow.kind not in CREATING:
                kept = flows.emptied(old.flow) if flow.kind in _EMPTYING else old.flow
                started, rows = (
                    (new.started, new.rows) if flow.kind in _EMPTYING else (old.started, None if old.rows else new.rows)
                )
                home[target] = Filling(flows.added(kept, flow), started, old.tag or new.tag, rows, False, old.on_commit)
        else:
            self._scratch.pop(target, None)
            if flow.sources or flow.schema or not shape.may_exist:
                yield self._noted(new, target)

    def _renamed(
        self,
        new: Filling,
        old: Dataset,
        target: Dataset,
        is_hidden: bool,
        is_swap: bool,
        scratch: list[Dataset],
        owners: list[str],
    ) -> Iterator[Filling]:
        was_hidden = old in scratch or is_scratch(old) or old in self._scratch
        if is_swap and is_hidden and not was_hidden:
            old, target, is_hidden, was_hidden = target, old, False, True
        if not (was_hidden or is_hidden):
            if is_swap:  # neither is known to be the one that was built
                yield from (
                    Filling(flows.copy_of(*pair), new.started, new.tag) for pair in ((old, target), (target, old))
                )
            else:
                yield self._noted(new, target)
            return
        content = self._home(old, owners).pop(old, None) if was_hidden else None
        content = content or Filling(flows.unknown(old) if was_hidden else flows.copy_of(old, target), new.started)
        if old in self.shown:
            yield Filling(TableFlow(StatementKind.DROP, old), new.started)
        if is_swap:
            self._home(old, owners)[old] = Filling(flows.copy_of(target, old), new.started)
        if is_hidden:
            self._home(target, owners)[target] = content
        else:
            self._scratch.pop(target, None)
            moved = Filling(
                flows.retargeted(content.flow, target), content.started, content.tag or new.tag, content.rows
            )
            yield self._noted(moved, target)

    def _noted(self, filling: Filling, target: Dataset) -> Filling:
        flow, resolver = filling.flow, self._resolver
        if flow.schema or flow.kind in (*CREATING, StatementKind.DROP):
            resolver.schemas[target] = flow.columns
        (resolver.existing.discard if flow.kind is StatementKind.DROP else resolver.existing.add)(target)
        return filling


def _commit(temporaries: dict[Dataset, Filling]) -> None:
    for table, filling in list(temporaries.items()):
        if filling.on_commit == "DROP":
            del temporaries[table]
        elif filling.on_commit == "DELETE":
            filling.flow = flows.emptied(filling.flow)


@lru_cache(maxsize=8_192)
def _scratch_sources(flow: TableFlow) -> frozenset[Dataset]:
    return frozenset(filter(is_scratch, flow.sources))


def _word_of(table: Dataset) -> str:
    """One that is in any statement which names it."""
    return "".join(re.findall(r"[\w$]+", table.name.lower())[-1:])
