"""Finds who reads a table and which of its columns, by combining the graph's edges with the jobs' uses."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from headwater.answers.assets.column_index import ColumnIndex, column_names
from headwater.answers.assets.dropped import DroppedAssets
from headwater.answers.impact.blind_spots import BlindSpots
from headwater.answers.impact.blind_spots.code import code_spot, may_name
from headwater.answers.impact.uses.index import UseIndex
from headwater.answers.lineage.hidden import hidden_edges
from headwater.model.events.contents import EVERY_COLUMN, overlap
from headwater.model.lineage.exclusions import leaves_out
from headwater.model.lineage.uses import JobUses, TableUse
from headwater.model.results.findings import Weakness
from headwater.model.results.lineage import Edge
from headwater.store.db.database import Session
from headwater.store.graph.graph import Graph

_Key = tuple[str, str | None, str | None]


def is_among(column: str, names: Iterable[str]) -> bool:
    """As SQL names columns: in any case, and a nested field by its top-level column."""
    column = column.lower()
    return any(name.lower() == column or overlap(name.lower(), column) for name in names)


@dataclass
class TableRead:
    """How one job reads one table to make one target, if it has a target.

    Its edges and its use are indexed when they are first asked about, so they must be whole by then.
    """

    source: str
    target: str | None
    job: str | None
    edges: list[Edge] = field(default_factory=list)
    """The column edges that nothing casts doubt on."""
    use: TableUse[str] | None = None
    code: JobUses | None = None
    hole: Weakness | None = None
    """Why the edges may be too few."""
    is_run: bool = False
    is_fed: bool = False
    """Whether the graph has an edge between the two tables."""
    _listed: dict[str, ColumnIndex[str]] = field(default_factory=dict, repr=False, compare=False)

    @cached_property
    def _edges(self) -> ColumnIndex[Edge]:
        return ColumnIndex(((edge.source_column or "", edge) for edge in self.edges), self.source)

    @cached_property
    def _flows(self) -> ColumnIndex[str | None]:
        return ColumnIndex(self.use.flows if self.use else ())

    def lists(self, listed: str, column: str) -> bool:
        """Whether one of its use's lists, such as `needs`, has the column."""
        if listed not in self._listed:
            self._listed[listed] = column_names(getattr(self.use, listed) if self.use else ())
        return column in self._listed[listed]

    def edges_from(self, column: str) -> list[Edge]:
        return [edge for edge in self._edges.of(column) if not leaves_out(edge, column)]

    def flows_from(self, column: str) -> list[tuple[str | None, bool]]:
        """The target's columns that it changes, with None for the rows, and whether it only influences them."""
        is_all = column == EVERY_COLUMN
        found = [
            (column if edge.target_column == EVERY_COLUMN else edge.target_column, edge.type == "INDIRECT")
            for edge in (self.edges if is_all else self.edges_from(column))
        ]
        found += [(changed, not changed) for changed in self._flows.touching(column)]
        # Other rows in a table give other rows in all that is made from it, even by a count.
        found += [(None, True)] if is_all and not self.hole and (self.is_fed or not self.target) else []
        return [(None if changed == EVERY_COLUMN else changed, influences) for changed, influences in found]

    def needs(self, column: str) -> bool:
        """Whether the job fails without it. Where its SQL doesn't tell, an edge from the column says so."""
        if self.lists("needs", column) or self.lists("attached", column):
            return True
        if self.use and self.code and not (self.code.is_opaque or self.lists("maybe", EVERY_COLUMN)):
            return False
        return bool(self.edges_from(column)) and not self.passes(column)

    def is_only_attached(self, column: str) -> bool:
        """Whether no more than an index, a constraint or the like names it."""
        return self.lists("attached", column) and not self.lists("needs", column)

    def passes(self, column: str) -> bool:
        """Whether the target has it only because it takes every column."""
        edges = self.edges_from(column)
        if any(edge.target_column == EVERY_COLUMN for edge in edges):
            return True
        return self.lists("passes", column) or (self.lists("passes", EVERY_COLUMN) and bool(edges))

    def doubt(self, column: str) -> Weakness | None:
        """The blind spot that may hide a use of the column."""
        use, code = self.use, self.code
        if not (use and code):
            return self.hole
        is_open = self.hole is not None or self.target in (None, self.source)
        if self.lists("maybe", column) or (is_open and self.lists("maybe", EVERY_COLUMN)):
            return code_spot(code, self.target or self.source)
        if is_open and code.is_opaque and may_name(code, column):
            return self.hole or code_spot(code, self.target or self.source)
        return None

    def may_use(self, column: str | None) -> bool:
        return column is None or bool(self.needs(column) or self.flows_from(column) or self.doubt(column))

    def how(self, column: str | None) -> str:
        if column is None:
            return "reads the table"
        alike = (edge for edge in self.edges if (edge.source_column or "").lower() == column.lower())
        ways = list(map(_in_words, self.edges_from(column) or alike))
        if not ways and self.use and self.target:
            flows = filter(None, self._flows.of(column))
            ways = [f"{'sets' if self.target == self.source else 'makes'} {changed}" for changed in flows]
        if not ways and self.target is None:
            return "reads it, and writes nothing"
        return ", ".join(dict.fromkeys(ways)) or "its SQL names it"


def _in_words(edge: Edge) -> str:
    if edge.type == "INDIRECT":
        return f"in a {(edge.subtype or 'filter').lower().replace('_', ' ')}"
    return "passed on with every column" if edge.target_column == EVERY_COLUMN else f"makes {edge.target_column}"


class Readers:
    """Caches what it reads, so make a new one for each query."""

    def __init__(
        self,
        session: Session,
        spots: BlindSpots | None = None,
        *,
        proposed: Iterable[TableRead] = (),
        is_replaced: Callable[[TableRead], bool] = lambda reading: False,
    ) -> None:
        """`proposed` readings are laid over the hub's, of which those that `is_replaced` are left out."""
        self.session, self.spots = session, spots or BlindSpots(session)
        self._graph, self._is_replaced = self.spots.graph, is_replaced
        self._dropped_assets = DroppedAssets(self._graph, ever=False)
        self._proposed: dict[str, list[TableRead]] = {}
        for reading in proposed:
            self._proposed.setdefault(reading.source, []).append(reading)
        self._known: dict[str, list[TableRead]] = {}

    def of(self, asset: str) -> list[TableRead]:
        self.load([asset])
        return self._known[asset]

    def load(self, assets: Iterable[str]) -> None:
        new = {asset for asset in assets if asset not in self._known}
        self._known |= {asset: [] for asset in new}
        if new:
            for reading in sorted(self._stored(new), key=lambda each: (each.target or "\uffff", each.job or "")):
                if not self._is_replaced(reading):
                    self._known[reading.source].append(reading)
        for asset in new:
            self._known[asset] += self._proposed.get(asset, ())

    def of_twins(self, points: Collection[tuple[str, str | None]]) -> list[Weakness]:
        """The blind spots of the likely twins in which some assets or columns are used."""
        columns: dict[str, list[str | None]] = {}
        for asset, column in points:
            columns.setdefault(asset, []).append(column)
        return [
            spot
            for other, spot in self.spots.twins(columns)
            if other not in columns
            and any(each.may_use(column) for each in self.of(other) for column in columns[spot.fqn or ""])
        ]

    def _stored(self, assets: set[str]) -> Iterable[TableRead]:
        found: dict[_Key, TableRead] = {}
        edges = self._dropped_assets.apply(self._graph.edges_out_of(assets))
        self.spots.lineage.load({edge.target for edge in edges})
        for edge in edges:
            ends = edge.source, edge.target, edge.job
            if ends not in found:
                found[ends] = TableRead(*ends, hole=self.spots.lineage.hole(*ends), is_run=bool(edge.run), is_fed=True)
            if edge.source_column and not self.spots.lineage.doubts(edge):
                found[ends].edges.append(edge)
        hidden: dict[tuple[str, str | None], set[str | None]] = {}
        for each in hidden_edges(self.session, out_of=assets, at=self._graph.at):
            hidden.setdefault((each.source, each.target), set()).add(each.source_column)
        matched = {(edge.via, edge.target, edge.job): set[str]() for edge in edges if edge.via}
        for edge in edges:
            matched.get((edge.via or "", edge.target, edge.job), set()).add(edge.source)
        uses = current(self._graph, self.spots.index, assets.union(pattern for pattern, *_ in matched))
        for code, use in uses:
            for source in assets.intersection([use.source, *matched.get((use.source, use.target or "", code.job), ())]):
                if None in (columns := hidden.get((source, use.target), set())):
                    continue
                key = source, use.target, code.job
                reading = found.setdefault(key, TableRead(*key, is_run=code.is_inferred))
                gone = [column for column in columns if column and not reading.edges_from(column)]
                reading.code, reading.use = code, _without(use, gone)
        return found.values()


def current(graph: Graph, index: UseIndex, assets: Collection[str]) -> Iterator[tuple[JobUses, TableUse[str]]]:
    """The uses of the assets, without those for a target that is dropped, or that the job's runs no longer feed."""
    uses = [(code, use) for code in index.reading(assets) for use in code.uses.reads if use.source in assets]
    graph.load({use.target for _, use in uses if use.target})
    dropped_assets = DroppedAssets(graph, ever=False)
    for code, use in uses:
        if use.target in graph.deleted or (use.target in graph.dropped and not dropped_assets.stays(use.target)):
            continue
        if (use.source, use.target) in graph.passed:
            continue
        is_fed = code.is_inferred and use.target not in (None, use.source) and use.target in code.outputs
        if not is_fed or any(edge.job == code.job for edge in graph.edges_into([use.target or ""])):
            yield code, use


def _without(use: TableUse[str], columns: list[str]) -> TableUse[str]:
    if not columns:
        return use
    return replace(
        use,
        needs=[name for name in use.needs if not is_among(name, columns)],
        attached=[name for name in use.attached if not is_among(name, columns)],
        passes=[name for name in use.passes if not is_among(name, columns)],
        flows=[flow for flow in use.flows if not is_among(flow[0], columns)],
    )
