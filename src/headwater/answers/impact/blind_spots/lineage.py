"""Blind spots in column lineage that is missing, partial or inconsistent with the schemas."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from headwater.answers.assets.columns import columns_in_lineage
from headwater.answers.impact.blind_spots.code import code_spot
from headwater.answers.impact.blind_spots.kinds import LISTED, listed, weakness
from headwater.answers.impact.uses.index import UseIndex
from headwater.model.errors import shortened
from headwater.model.events.contents import EVERY_COLUMN, PSEUDO_COLUMNS, OutputLineage
from headwater.model.lineage.shapes import Shape
from headwater.model.lineage.uses import JobUses, TableUse
from headwater.model.messages import with_column
from headwater.model.names import typed
from headwater.model.results.findings import Weakness
from headwater.model.results.lineage import Edge
from headwater.store.db.database import Session
from headwater.store.graph.graph import Graph

_Writer = tuple[str, str | None]
"""An asset, and a job that writes it."""
_MENDED_BY_LINKS = ("no_column_lineage", "partial_column_lineage")


class LineageGaps:
    """Caches what it reads, so make a new one for each query."""

    def __init__(self, session: Session, graph: Graph, index: UseIndex) -> None:
        self._session, self._graph, self._index = session, graph, index
        self._loaded: set[str] = set()
        self._doubted: set[int] = set()
        self.by_writer: dict[_Writer, list[Weakness]] = defaultdict(list)
        """Those that the job's SQL doesn't make up for."""
        self.holes: dict[tuple[str, str, str | None], Weakness] = {}
        """By source, target and job."""

    def hole(self, source: str, target: str, job: str | None) -> Weakness | None:
        """Why the job's column edges from the source may be too few. The target must have been loaded."""
        return self.holes.get((source, target, job))

    def unmended(self) -> Iterator[Weakness]:
        """Without those that people's column links make up for. Those stay holes, since a link tells of no filter."""
        for key, spots in self.by_writer.items():
            is_mended = bool(spots) and self._is_linked_in_full(*key)
            yield from (each for each in spots if not (is_mended and each.kind in _MENDED_BY_LINKS))

    def _is_linked_in_full(self, target: str, job: str | None) -> bool:
        """Whether, with people's links, each of the job's sources gives a column and each column has a source."""
        edges = self._graph.edges_into([target])
        by_hand = [edge for edge in edges if edge.job is None and edge.evidence == "declared" and edge.source_column]
        if not (job and by_hand and (schema := self._graph.schemas([target]).get(target))):
            return False
        edges = by_hand + [edge for edge in edges if edge.job == job]
        unexplained = {edge.source for edge in edges} - {edge.source for edge in edges if edge.source_column}
        shapes = self._graph.lineages.get((target, job), [])
        return not (unexplained or _uncovered([column.name for column in schema], edges, shapes, None))

    def doubts(self, edge: Edge) -> bool:
        return id(edge) in self._doubted

    def load(self, targets: Iterable[str]) -> None:
        """Judges the column lineage into the targets."""
        new = set(targets) - self._loaded
        self._loaded |= new
        by_writer: dict[_Writer, list[Edge]] = defaultdict(list)
        for edge in self._graph.edges_into(new):
            by_writer[edge.target, edge.job].append(edge)
        if not by_writer:
            return
        code = {each.job: each for each in self._index.writing(new)}
        reported = [key for key in by_writer if any(map(_is_reported, self._graph.lineages.get(key, ())))]
        ends = {name for key in reported for edge in by_writer[key] for name in (edge.source, edge.target)}
        schemas = {name: [column.name for column in schema] for name, schema in self._graph.schemas(ends).items()}
        named = columns_in_lineage(
            self._session, {target for target, _ in reported} - schemas.keys(), at=self._graph.at
        )
        for key, edges in by_writer.items():
            self._judge(key, edges, code.get(key[1] or ""), schemas, schemas.get(key[0]) or named.get(key[0], []))

    def _judge(
        self, key: _Writer, edges: list[Edge], code: JobUses | None, schemas: dict[str, list[str]], columns: list[str]
    ) -> None:
        target = key[0]
        shapes, spots = self._graph.lineages.get(key, []), self.by_writer[key]
        uses = {use.source: use for use in code.uses.reads if use.target == target} if code else {}
        matched = (edge for edge in edges if (edge.via, target) not in self._graph.passed)
        uses |= {edge.source: uses[edge.via] for edge in matched if edge.via and edge.via in uses}
        whole = None
        if unresolved := [each for shape in shapes for each in shape.unresolved]:
            reasons = shortened("; ".join(f"{name or 'any column'} ({why})" for name, why in unresolved), LISTED)
            spots.append(whole := weakness("unresolved_columns", *key, f"The source is not known for {reasons}."))
        lacking = None
        if any(map(_is_reported, shapes)):
            if doubted := self._doubted_columns(edges, uses, schemas):
                detail = f"Its column lineage names {listed(doubted)}, which the known schema lacks."
                spots.append(lacking := weakness("doubtful_columns", *key, detail))
            if missing := _uncovered(columns, edges, shapes, uses.get(target)):
                detail = f"Its column lineage leaves out {listed(missing)}."
                lacking = weakness("partial_column_lineage", *key, detail)
        elif any(isinstance(shape.columns, OutputLineage) and shape.columns.is_partial for shape in shapes):
            if any(shape.columns_parsed or shape.evidence == "parsed" for shape in shapes):
                lacking = weakness("unresolved_columns", *key, "Its SQL could not be analysed in full.")
            else:
                lacking = weakness("partial_column_lineage", *key, "Its column lineage leaves out some input fields.")
        explained = {edge.source for edge in edges if edge.source_column}
        evidence = {edge.source: edge.evidence for edge in edges}
        is_whole = any(isinstance(shape.columns, OutputLineage) and shape.columns.is_whole for shape in shapes)
        unread = []
        for source in evidence:
            is_known = source in explained or (is_whole and evidence[source] != "assumed" and not uses)
            if whole:
                self.holes[source, *key] = whole
            elif lacking or not is_known:
                # SQL that writes the target and doesn't read the source shows that the edge is only nominal.
                is_in_sql = source in uses or (uses and evidence[source] in ("parsed", "assumed"))
                if code and code.has_sql and (is_in_sql or code.is_opaque):
                    if spot := code_spot(code, target):
                        self.holes[source, *key] = spot
                elif lacking:
                    self.holes[source, *key] = lacking
                    spots += [] if lacking in spots else [lacking]
                else:
                    unread.append(source)
        if unread:
            detail = f"There is no usable column lineage from {listed(unread)}."
            spots.append(spot := weakness("partial_column_lineage" if explained else "no_column_lineage", *key, detail))
            self.holes |= {(source, *key): spot for source in unread}

    def _doubted_columns(
        self, edges: list[Edge], uses: dict[str, TableUse[str]], schemas: dict[str, list[str]]
    ) -> set[str]:
        """Some producers give each output of a task the lineage of all its statements. The SQL can clear an edge."""
        doubted: set[str] = set()
        known = {name: {*map(str.lower, schemas[name]), *PSEUDO_COLUMNS} for name in {*_ends(edges)} & schemas.keys()}
        for edge in edges:
            ends = ((edge.source, edge.source_column), (edge.target, edge.target_column))
            unknown = [(name, column) for name, column in ends if column and not _fits(column, known.get(name))]
            if unknown and not _confirms(uses.get(edge.source), edge):
                self._doubted.add(id(edge))
                doubted.update(with_column(typed.title(name), column) for name, column in unknown)
        return doubted


def _ends(edges: list[Edge]) -> Iterator[str]:
    return (name for edge in edges for name in (edge.source, edge.target))


def _fits(column: str, known: set[str] | None) -> bool:
    return not known or column == EVERY_COLUMN or not known.isdisjoint([column.lower(), column.lower().split(".")[0]])


def _confirms(use: TableUse[str] | None, edge: Edge) -> bool:
    pair = (edge.source_column or "").lower(), edge.target_column and edge.target_column.lower()
    if use is None:
        return False
    is_passed = EVERY_COLUMN in use.passes and pair[0] == pair[1]
    return is_passed or any((name.lower(), changed and changed.lower()) == pair for name, changed in use.flows)


def _is_reported(shape: Shape) -> bool:
    """A producer's own column lineage, which doesn't say whether it is whole."""
    columns = shape.columns
    is_parsed = shape.columns_parsed or shape.evidence == "parsed"
    return isinstance(columns, OutputLineage) and not (is_parsed or columns.is_whole or columns.is_partial)


def _uncovered(columns: list[str], edges: list[Edge], shapes: list[Shape], own: TableUse[str] | None) -> list[str]:
    covered = [edge.target_column for edge in edges] + [changed for _, changed in (own.flows if own else ())]
    covered += [
        name for shape in shapes if isinstance(shape.columns, OutputLineage) for name in shape.columns.constants
    ]
    known = {part for name in covered if name for part in (name.lower(), name.lower().split(".")[0])}
    return [] if EVERY_COLUMN in known else [name for name in columns if not _fits(name, known or {""})]
