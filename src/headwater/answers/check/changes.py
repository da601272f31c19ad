"""The columns that a proposal removes, renames, retypes or adds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from headwater.answers.assets.columns import columns_in_lineage
from headwater.answers.assets.schema_history import Types, difference, schema_history, types_of
from headwater.answers.check.proposal import Proposal, Proposed
from headwater.answers.impact.readers import Readers
from headwater.answers.impact.uses.jobs import latest_declaration
from headwater.answers.lineage.twins import twins_of
from headwater.model.catalog.column_types import is_same_type
from headwater.model.events.contents import ColumnMapping
from headwater.model.events.jobs import job_named
from headwater.model.health import code
from headwater.model.keys import name_key
from headwater.model.names import fqn, typed
from headwater.model.names.systems import BY_PREFIX
from headwater.model.names.traits import column_identity
from headwater.model.results.findings import ColumnChange
from headwater.model.results.lineage import Edge
from headwater.sql.types import field_names, type_of
from headwater.store.db.database import Session
from headwater.store.graph import jobs, merges, names
from headwater.store.graph.graph import Graph

_MOST_COPIES_FOLLOWED = 20
_QUOTES_KEEP_CASE = ("postgresql", "snowflake", "oracle", "db2")

Origin = tuple[str, str]
_Derivation = Edge | ColumnMapping


class SchemaComparison:
    def __init__(self, session: Session, proposal: Proposal, stored: Readers) -> None:
        self._stored = stored
        self._session, self._proposal, self._graph = session, proposal, Graph(session, columns=True)
        self._known: dict[str, Types] = {}
        self._kinds: dict[tuple[str, bool], Types] = {}
        self._direct_edges: dict[tuple[str, bool], dict[str, list[_Derivation]]] = {}
        self.compared: list[str] = []
        self.unchecked: list[str] = []
        self.moved: list[tuple[ColumnChange, bool]] = []
        """For each table of the same width in another order: a column in a new place, and whether a type is too."""

    def changes(self) -> Iterator[ColumnChange]:
        known = set(names.existing(self._session, self._proposal.tables))
        for asset, table in sorted(self._proposal.tables.items()):
            if asset in known:
                found = list(self._of_table(asset, table))
                yield from found
                yield from self._altered(asset, table, found)
            else:
                self._note_namesakes(asset, table)
        yield from self._abandoned()

    def _note_namesakes(self, asset: str, table: Proposed) -> None:
        """A new table breaks nothing, but wrong flags make a known one look new."""
        last = typed.title(asset)
        alike = [name for name in names.ending_with(self._session, last) if typed.title(name).lower() == last.lower()]
        alike += [each.other for each in twins_of(self._session, [asset]).get(asset, ())]
        is_stranger = not names.existing(self._session, table.sources) or asset.startswith("custom:")
        if alike and (is_stranger or table.altered):
            self.unchecked.append(
                f"{table.where}: the hub has no {asset}, but has {min(alike)}. For that table, give the flags that "
                "`ingest` was given, such as --dialect, --namespace and --default-database."
            )

    def _altered(self, asset: str, table: Proposed, found: list[ColumnChange]) -> Iterator[ColumnChange]:
        """An ALTER says what it changes, also of a table whose columns the hub doesn't know."""
        listed = {(change.column or "").lower() for change in found} | {name.lower() for name in self._types(asset)}
        for each in table.altered if not table.is_dropped else ():
            if each.column.lower() not in listed:
                self.compared.append(asset)
                yield ColumnChange(asset, each.column, each.change, each.to and f"to {each.to}", table.where)

    def _of_table(self, asset: str, table: Proposed) -> Iterator[ColumnChange]:
        if table.is_dropped:
            self.compared.append(asset)
            yield ColumnChange(asset, None, "removed", "it is dropped", table.where)
            return
        if table.types is None:
            if table.is_partial:
                self.unchecked.append(f"{table.where}: the columns of {asset} can't be worked out from its definition.")
            return
        self.compared.append(asset)
        old = self._types(asset) or dict.fromkeys(self._columns_in_use(asset))
        # A schema that has no nested fields says nothing of them.
        if not any("." in name for name in table.types):
            old = {name: kind for name, kind in old.items() if name.partition(".")[0] not in old or "." not in name}
        added, removed, _ = difference(asset, old, table.types)
        places, successors = {name: place for place, name in enumerate(old)}, list(table.types)
        made_from = defaultdict(list)
        for name in added:
            made_from[_origins(self._direct(asset, name, table))].append(name)
        unclaimed = dict.fromkeys(added)
        for column in removed:
            origins = _origins(self._direct(asset, column, None))
            # Without lineage, as in DDL, a new name in the old one's place is taken for its successor.
            in_place = [] if table.edges else successors[places[column] : places[column] + 1]
            renamed = [name for name in (*(made_from[origins] if origins else ()), *in_place) if name in unclaimed][:1]
            for name in renamed:
                del unclaimed[name]
            yield ColumnChange(
                asset, column, "renamed" if renamed else "removed", f"to {renamed[0]}" if renamed else None, table.where
            )
        spelled = {column_identity(asset, name): name for name in old}
        for column in table.types:
            if before := spelled.get(column_identity(asset, column)):
                yield from self._retyping(asset, table, before, column)
        yield from (ColumnChange(asset, column, "added", None, table.where) for column in unclaimed)
        if self._types(asset) and len(old) == len(table.types):
            self._note_order(asset, table, old)

    def _columns_in_use(self, asset: str) -> list[str]:
        """Of a table with no schema: those that lineage names, and those that its readers need."""
        needed = (name for each in self._stored.of(asset) if each.use for name in each.use.needs)
        named = [*columns_in_lineage(self._session, [asset])[asset], *needed]
        return list({column_identity(asset, name): name for name in reversed(named)}.values())[::-1]

    def _note_order(self, asset: str, table: Proposed, old: Types) -> None:
        kept = {column_identity(asset, name) for name in old}
        pairs = [
            (before, after)
            for before, after in zip(old, table.types or (), strict=True)
            if column_identity(asset, before) != column_identity(asset, after) and column_identity(asset, after) in kept
        ]
        types = (
            (
                self._type(asset, before, table.dialect, proposed=False),
                self._type(asset, after, table.dialect, proposed=True),
            )
            for before, after in pairs
        )
        if pairs:
            before, after = pairs[0]
            change = ColumnChange(asset, after, "redefined", f"by taking the place of {before}", table.where)
            self.moved.append((change, any(was and now and not is_same_type(was, now) for was, now in types)))

    def columns_after(self, asset: str) -> Types:
        """Empty if they are not known."""
        table = self._proposal.tables.get(asset)
        if table and (table.types is not None or table.is_partial):
            return table.types or {}
        return self._types(asset)

    def _retyping(self, asset: str, table: Proposed, before: str, after: str) -> Iterator[ColumnChange]:
        system = BY_PREFIX.get(fqn.platform_of(asset))
        fold = system.fold if system and system.prefix in _QUOTES_KEEP_CASE else None
        if fold and after not in (before, fold(before)) and f'"{after}"' in table.sql:
            yield ColumnChange(asset, before, "renamed", f'to "{after}"', table.where)
        old, new = (_recipes(self._direct(asset, after, side)) for side in (None, table))
        # A copy of a column that is retyped upstream is reported there.
        if (table.types or {}).get(after) or old != new:
            was, now = (self._type(asset, before, table.dialect, proposed=side) for side in (False, True))
            if was and now and is_same_type(was, now):
                fields = [field_names(each, table.dialect) for each in (was, now)]
                for name in sorted(fields[0] - fields[1]) if fields[1] else ():
                    if name.rpartition(".")[0] in ("", *fields[1]):
                        yield ColumnChange(asset, f"{before}.{name}", "removed", None, table.where)
            elif was and now:
                yield ColumnChange(asset, before, "retyped", f"from {was} to {now}", table.where)
            elif now and not was and old and old != new:
                self.unchecked.append(f"{table.where}: {after} of {asset} is now {now}, and its old type is not known.")

    def _types(self, asset: str) -> Types:
        """A schema that gives no types has not changed those given before."""
        if asset not in self._known:
            types = types_of(self._graph.schemas([asset]).get(asset, ()))
            earlier = {} if all(types.values()) else schema_history(self._session, asset)[1]
            self._known[asset] = {name: kind or earlier.get(name) for name, kind in types.items()}
        return self._known[asset]

    def _type(self, asset: str, column: str, dialect: str, *, proposed: bool) -> str | None:
        """A column that is copied as it is has the type of its origin."""
        for _ in range(_MOST_COPIES_FOLLOWED):
            table = self._proposal.tables.get(asset) if proposed else None
            if (key := (asset, table is None)) not in self._kinds:
                types = table.types if table and table.types is not None else self._types(asset)
                self._kinds[key] = {column_identity(asset, name): kind for name, kind in types.items()}
            if kind := self._kinds[key].get(column_identity(asset, column)):
                return kind
            edges = self._direct(asset, column, table)
            if len(edges) != 1 or edges[0].subtype != "IDENTITY":
                return type_of(edges[0].expression, dialect) if edges and edges[0].expression else None
            asset, column = edges[0].source, edges[0].source_column or ""
        return None

    def _direct(self, asset: str, column: str, table: Proposed | None) -> list[_Derivation]:
        """What the column's values are made from: in a proposed table, or else in the hub."""
        if (key := (asset, table is None)) not in self._direct_edges:
            by_column = self._direct_edges[key] = defaultdict(list)
            edges: Sequence[_Derivation] = table.edges if table else self._graph.edges_into([asset])
            for edge in edges:
                if edge.type == "DIRECT":
                    made = edge.target_column if isinstance(edge, Edge) else edge.column
                    by_column[column_identity(asset, made or "")].append(edge)
        return self._direct_edges[key][column_identity(asset, column)]

    def _abandoned(self) -> Iterator[ColumnChange]:
        """The tables that only a changed job made, and that it no longer does."""
        proposal = self._proposal
        for asset, where in sorted(proposal.abandoned.items()):
            writers = {edge.job for edge in self._graph.edges_into([asset])}
            is_made = asset in proposal.created or bool(writers)
            if (
                is_made
                and writers <= proposal.labels
                and asset not in self._graph.dropped
                and not self._is_declared(asset)
            ):
                self.compared.append(asset)
                yield ColumnChange(asset, None, "removed", "no job creates it any more", where)

    def _is_declared(self, asset: str) -> bool:
        """Whether a job that stays gives it its columns."""
        members = merges.members(self._session, [asset]).get(asset, [asset])
        for key, job in jobs.load(self._session, jobs.writers(self._session, list(map(name_key, members)))).items():
            stays = job_named(job.namespace, job.name).label not in self._proposal.labels
            declared = latest_declaration(self._session, key) if stays else None
            if declared and declared.creates() & set(members):
                return True
        return False


def _origins(edges: list[_Derivation]) -> frozenset[Origin]:
    return frozenset((edge.source, (edge.source_column or "").lower()) for edge in edges)


def _how(edge: _Derivation) -> str:
    return "" if edge.subtype == "IDENTITY" else code.essence(edge.expression or "?")


def _recipes(edges: list[_Derivation]) -> set[tuple[object, ...]]:
    return {(e.source, (e.source_column or "").lower(), _how(e)) for e in edges}
