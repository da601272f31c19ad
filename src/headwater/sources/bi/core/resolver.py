"""Follows fields through other fields, and queries through joins, to the columns of datasets and tables."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from headwater.sources import shortened
from headwater.sources.bi.core.joins import Joins
from headwater.sources.bi.core.lineage import Lineage, column_of, merged, unknown, whole
from headwater.sources.bi.core.model import BiNode, BiQuery, Field, Ref
from headwater.sources.bi.core.ordering import inputs_first
from headwater.sources.bi.core.snapshot import Snapshot, asset
from headwater.sources.events import EVERY_COLUMN
from headwater.sources.names import fqn


class Resolved(NamedTuple):
    node: BiNode
    columns: dict[str, Lineage]
    rows: Lineage


class _ResolvedField(NamedTuple):
    lineage: Lineage
    is_apart: bool = False
    datasets: frozenset[str] = frozenset()
    """All that a query must join to compute it."""


class Resolver:
    """A field that reaches into another dataset, or that has a gap, becomes an asset of its own.

    As a column of its dataset, it would make every chart of that dataset depend on the other one, or on the gap.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._nodes = snapshot, snapshot.nodes
        self._fields: dict[Ref, _ResolvedField] = {}
        self._names: dict[str, dict[str, str]] = {}
        self._started: set[Ref] = set()
        self._joins: dict[str, Joins] = {}
        self._inputs: dict[str, frozenset[str]] = {}

    def resolve(self, node: BiNode) -> Iterator[Resolved]:
        """The node, and then its fields that are assets."""
        columns, rows, apart = {}, [node.relation.rows], []
        for name in node.fields:
            found = self._field(Ref(node.fqn, name))
            if found.is_apart:
                own = BiNode(_field_fqn(node.fqn, name), "field", name, node.scope, node.where, owners=node.owners)
                apart.append(Resolved(own, {name: found.lineage}, Lineage()))
            else:
                columns[name] = found.lineage
        for query in node.queries:
            made, influence = self._query(query)
            columns |= {name: each | columns.get(name, Lineage()) for name, each in made.items()}
            rows.append(influence)
        passed = [*map(asset, node.parts), *(node.relation.stars if node.passes_all else ())]
        if passed:
            columns[EVERY_COLUMN] = merged(column_of(each, EVERY_COLUMN) for each in passed)
        yield Resolved(node, columns, merged(rows))
        yield from apart

    def _spelled(self, ref: Ref) -> str | None:
        """A field's name as its dataset spells it, if it has one so. The hub knows the datasets that were not read."""
        if ref.table not in self._names:
            node, dataset = self._nodes.get(ref.table), asset(ref.table)
            names = list(node.fields if node else self._snapshot.context.schemas([dataset.fqn]).get(dataset.fqn, ()))
            self._names[ref.table] = {name.lower(): name for name in names} | {name: name for name in names}
        known, name = self._names[ref.table], ref.name or ""
        is_known_apart = ref.table not in self._nodes and _field_fqn(ref.table, name) in self._snapshot.known
        return known.get(name) or known.get(name.lower()) or (name if is_known_apart else None)

    def _field(self, ref: Ref) -> _ResolvedField:
        for each in inputs_first([ref], lambda own: filter(self._is_read, self._refs(own)), self._started):
            # One that has been started and not finished is part of a cycle.
            known = [used for used in self._refs(each) if used in self._fields or not self._is_read(used)]
            self._fields[each] = self._computed(each, self._nodes[each.table].fields[each.name or ""], known)
        return self._fields[ref]

    def _refs(self, own: Ref) -> list[Ref]:
        refs = self._nodes[own.table].fields[own.name or ""].refs
        return [each._replace(name=self._spelled(each) or each.name) if each.name else each for each in refs]

    def _is_read(self, ref: Ref) -> bool:
        return ref.table in self._nodes and ref.name in self._nodes[ref.table].fields

    def _computed(self, own: Ref, field: Field, refs: list[Ref]) -> _ResolvedField:
        uses = [self._use(each) for each in refs]
        is_open = any(gap.candidates is None and not gap.table for gap in field.lineage.gaps)
        is_elsewhere = any(each.table != own.table for each in refs)
        is_apart = is_open or is_elsewhere or any(each.is_apart or each.lineage.gaps for each in uses)
        datasets = frozenset(name for each in uses for name in each.datasets)
        if not is_apart or field.lineage != Lineage():
            datasets |= {own.table}
        if is_apart:
            parts = [*(each.lineage for each in uses), whole(map(asset, datasets & {own.table}))]
            parts += self._behind(datasets) if is_open else []
        else:
            parts = [self._fields[each].lineage for each in refs if each.name]
        lineage = merged([field.lineage, *parts]).used(field.how, own.name or "", field.formula)
        return _ResolvedField(lineage, is_apart, datasets)

    def _behind(self, datasets: Iterable[str]) -> list[Lineage]:
        """What is not followed may use a column of their tables that no field has."""
        return [whole(self._nodes[name].relation.rows.tables) for name in datasets if name in self._nodes]

    def _use(self, ref: Ref) -> _ResolvedField:
        """The field as another asset sees it."""
        dataset, only = asset(ref.table), frozenset([ref.table])
        if ref.name is None:
            return _ResolvedField(whole([dataset]), False, only)
        name = self._spelled(ref) or ref.name
        apart = _field_fqn(ref.table, name)
        if self._is_read(ref := Ref(ref.table, name)):
            found = self._field(ref)
            lineage = column_of(asset(apart) if found.is_apart else dataset, name)
            return _ResolvedField(lineage, found.is_apart, found.datasets)
        # The edge stays even if the field is gone, which is how `check` sees that it is still used.
        is_apart = apart in self._snapshot.known
        lineage = column_of(asset(apart) if is_apart else dataset, name)
        if not self._spelled(ref):
            lineage |= unknown(f"It uses {shortened(name)}, which is no known field of {ref.table}.")
        return _ResolvedField(lineage, is_apart, self._known_inputs(apart) if is_apart else only)

    def _known_inputs(self, name: str) -> frozenset[str]:
        """The datasets under a field that was read earlier."""
        if name not in self._inputs:
            self._inputs[name] = frozenset()
            job = self._snapshot.known.get(name) if name.startswith(f"{self._snapshot.tool}:field.") else None
            self._inputs[name] = frozenset().union(*map(self._known_inputs, job.inputs)) if job else frozenset([name])
        return self._inputs[name]

    def _query(self, query: BiQuery) -> tuple[dict[str, Lineage], Lineage]:
        joins, aliases = None, dict[str, None]()
        if query.model:
            if not (model := self._snapshot.model(query.model)):
                cause = f"Its model, {query.model}, has not been read. Ingest that, and then this again."
                return {}, unknown(cause, is_unread=True) | whole([asset(query.model)])
            joins = self._joins[query.model] = self._joins.get(query.model) or Joins(model)
            aliases |= {model.root: None} if model.root else {}
        columns = {name: self._asked(name, field, joins, aliases) for name, field in query.fields.items()}
        rows = [self._asked("", field, joins, aliases) for field in query.filters]
        if joins is None:
            return columns, merged(rows)
        self._asked("", Field(query.related), joins, aliases)
        done: set[int] = set()
        while due := [join for join in joins.needed(aliases) if id(join) not in done]:  # a join can need others
            done.update(map(id, due))
            for join in due:
                how = "FILTER" if join.left == join.right else "JOIN"
                rows.append(self._asked("", Field(join.refs, how=how), joins, aliases))
        datasets = [] if query.related else [joins.tables[each] for each in aliases]
        if any(each.gaps for each in (*columns.values(), *rows)):
            rows += self._behind(datasets)
        return columns, merged([*rows, whole(map(asset, datasets))])

    def _asked(self, name: str, field: Field, joins: Joins | None, aliases: dict[str, None]) -> Lineage:
        """Adds the aliases that it needs to `aliases`."""
        parts = [field.lineage]
        for ref in field.refs:
            if joins is None:
                parts += [self._use(ref).lineage, *(self._behind([ref.table]) if field.lineage.gaps else [])]
            elif (alias := self._alias(joins, ref)) is None:
                parts.append(unknown(f"It uses {shortened('.'.join(filter(None, ref)))}, which its model lacks."))
                parts.append(whole(map(asset, () if ref.table else joins.tables.values())))
            else:
                found = self._use(Ref(own := joins.tables[alias], ref.name))
                parts.append(found.lineage)
                needed = (alias if each == own else joins.first_aliases.get(each) for each in sorted(found.datasets))
                aliases.update(dict.fromkeys(filter(None, needed)))
        return merged(parts).used(field.how, name, field.formula)

    def _alias(self, joins: Joins, ref: Ref) -> str | None:
        if ref.table:
            return ref.table if ref.table in joins.tables else joins.spellings.get(ref.table.lower())
        fitting = (alias for alias, dataset in joins.tables.items() if self._spelled(Ref(dataset, ref.name)))
        return next(fitting, None) or (next(iter(joins.tables)) if len(joins.tables) == 1 else None)


def _field_fqn(dataset: str, name: str) -> str:
    tool, parts = fqn.split(dataset)
    return fqn.join(tool, ["field", *parts[1:], name])
