"""Decides which edges into an asset are current, past or stale, from the writes to any of its names."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from headwater.model import times
from headwater.model.events.contents import EVERY_COLUMN, ColumnMapping, OutputLineage
from headwater.model.lineage.dbt_models import ModelReports, is_from_manifest
from headwater.model.lineage.observations import JobFlow, Observation
from headwater.model.lineage.query_history import explained_by_history, reported_elsewhere, rivals_among
from headwater.model.lineage.shapes import EVIDENCE, Effect, Shape
from headwater.model.lineage.writes import Endings, Facts, Moment, Write, is_drop, is_steady, is_superseded
from headwater.model.names.traits import column_identity
from headwater.model.results.lineage import Edge

_NEVER: Moment = (times.BEFORE_ALL, 0, "")
_NO_ENDINGS = Endings()

Mappings = Callable[[int], tuple[ColumnMapping, ...]]
PresentEdge = tuple[str, str | None, str, str | None, datetime, datetime, int]
"""Source, job, evidence, run, first seen, last seen, and the time from which it is stale."""


class ResolvedEdge(NamedTuple):
    edge: Edge
    cadence_of: int | None
    """The job whose cadence says when the edge is stale. None if it never is."""


def _by_source(observations: list[Observation]) -> dict[str, list[Observation]]:
    found: dict[str, list[Observation]] = {}
    for observation in observations:
        for source in observation.sources:
            found.setdefault(source, []).append(observation)
    return found


class EdgeResolver:
    """Resolves one asset's edges and schema as of a given time."""

    def __init__(self, asset: str, writes: list[Write], facts: Facts, at: int = times.AFTER_ALL) -> None:
        self.asset, self.writes, self.facts, self.at = asset, writes, facts, at
        by_job: dict[int, list[Observation]] = {}
        drops: list[tuple[Moment, Shape]] = []
        makers: set[int] = set()
        of_models: list[Observation] = []
        written = still_written = columns_deleted = _NEVER
        self._schemas: list[tuple[Moment, int]] = []
        for write in writes:
            if write.seen > at:
                if write.since > at:
                    continue
                write = replace(write, seen=at)
            shape, moment = facts.shape(write.shape), write.moment
            if shape.effect is Effect.DROP:
                if is_drop(shape, asset, facts) and not self._has_lapsed(write, shape):
                    drops.append((moment, shape))
                continue
            if shape.effect is Effect.WRITE and not self._has_lapsed(write, shape):
                still_written = max(still_written, moment)
                if shape.evidence == "parsed":
                    makers.add(shape.job)
            if shape.model:
                of_models.append(self.observation(write, shape))
            if shape.effect is Effect.WRITE and moment > written:
                written = moment
            if shape.columns is False and moment > columns_deleted:
                columns_deleted = moment
            if shape.schema is not None:
                self._schemas.append((moment, int(shape.schema)))
            superseded = write.claims and is_superseded(write, asset, facts, at)
            if shape.sources and not superseded and (observation := self.observation(write, shape)).sources:
                by_job.setdefault(shape.job, []).append(observation)
        # A set-up or teardown script drops what other files make, and no time says which of them runs last.
        is_made = bool(makers.difference(shape.job for _, shape in drops))
        dropped = [moment for moment, shape in drops if not (is_made and shape.evidence == "parsed")]
        self.dropped = any(
            moment > written if shape.evidence != "parsed" else moment > still_written and not is_made
            for moment, shape in drops
        )
        # A dropped asset keeps its last edges, so that a chain can pass through it.
        self.reborn = max([drop for drop in dropped if drop <= written], default=_NEVER)
        self._models = ModelReports(of_models, facts) if of_models else None
        self.flows = [self._flow(job, observations, columns_deleted) for job, observations in sorted(by_job.items())]
        self._rivals = rivals_among(self.flows)

    @property
    def schema(self) -> int | None:
        """The key of the latest schema written, 0 if it was deleted, or None if there was none."""
        moment, key = max(self._schemas, default=(_NEVER, None))
        return key if moment >= self.reborn else None

    def _has_lapsed(self, write: Write, shape: Shape) -> bool:
        """Lineage that was parsed from code ends when the job is declared again without it, or is retired."""
        endings = self.facts.endings.get(shape.job, _NO_ENDINGS)
        return shape.evidence == "parsed" and (write.order < endings.declared or write.seen <= endings.retired)

    def observation(self, write: Write, shape: Shape) -> Observation:
        shown, sources = self.facts.shown, dict(shape.sources)
        named = set(shape.columns.sources) if isinstance(shape.columns, OutputLineage) else set()
        if shape.respelled:
            respelled = dict(shape.respelled)
            named = {respelled.get(name, name) for name in named}
        if shape.columns_parsed:  # parsing adds no table that the lineage facet leaves out
            named &= sources.keys()
        if shape.renamed:
            named.add(shape.renamed)
        if shown:
            named = {shown.get(name, name) for name in named}
            weakest_first = sorted(shape.sources, key=lambda source: EVIDENCE.index(source[1]))
            sources = {shown.get(name, name): evidence for name, evidence in weakest_first}
        sources.pop(self.asset, None)
        named.discard(self.asset)
        return Observation(write.order, write.seen, write.shape, write, shape, sources, named)

    def _flow(self, job: int, observations: list[Observation], columns_deleted: Moment) -> JobFlow:
        observations.sort(key=lambda observation: observation[:3])
        endings = self.facts.endings.get(job, _NO_ENDINGS)
        if not (self._models and any(each.shape.model for each in observations)):
            return self._judged(job, observations, endings, columns_deleted)
        # One job name serves the runs of every dbt target, so only a manifest of their own target ends them.
        # Their exposures all lead to one report, so those are told apart by the table that was built.
        runs: dict[str, list[Observation]] = {}
        for each in observations:
            if (model := each.shape.model) and not is_from_manifest(each.shape):
                table = self.facts.shown.get(model.table, model.table) if model.is_exposure else ""
                runs.setdefault(table, []).append(each)
        declarations = [each for each in observations if not each.shape.model or is_from_manifest(each.shape)]
        declared = self._models.corrected(self._judged(job, declarations, endings, columns_deleted))
        retired = Endings(retired=endings.retired)
        ran = [self._models.corrected(self._judged(job, group, retired, columns_deleted)) for group in runs.values()]
        current = declared.current + [each for run in ran for each in run.current]
        columns = [each for run in ran for each in run.current_columns] + declared.current_columns
        return JobFlow(job, observations, current, columns)

    def _judged(self, job: int, observations: list[Observation], endings: Endings, columns_deleted: Moment) -> JobFlow:
        live = [each for each in observations if each.seen > endings.retired and each.write.moment >= self.reborn]
        current = _latest([each for each in live if each.order >= endings.declared])
        # Column lineage outlives a run or a declaration that has none.
        with_columns = [each for each in live if has_columns(each) and each.write.moment > columns_deleted]
        current_columns = _latest(with_columns)
        if any(_is_partly_parsed(each.shape) for each in current_columns):
            observed = _latest([each for each in with_columns if not each.shape.columns_parsed])
            current_columns = [each for each in observed if each not in current_columns] + current_columns
        return JobFlow(job, observations, current, current_columns)

    def edges(self, *, ever: bool = False) -> Iterator[ResolvedEdge]:
        for flow in self.flows:
            yield from self._table_edges(flow, ever, reported_elsewhere(flow, self._rivals))

    def _table_edges(self, flow: JobFlow, ever: bool, left_out: set[str]) -> Iterator[ResolvedEdge]:
        every, now = _by_source(flow.observations), _by_source(flow.current)
        for source in sorted((every if ever else now).keys() - left_out):
            showing, current = every[source], now.get(source, [])
            deciding = current or showing[-1:]
            evidence = deciding[0].sources[source]
            if len(deciding) > 1:
                evidence = max((each.sources[source] for each in deciding), key=EVIDENCE.index)
            if evidence == "assumed" and (known := [c for c in flow.current_columns if source in c.column_sources]):
                evidence = "parsed" if known[-1].shape.columns_parsed else deciding[-1].shape.evidence
            latest = deciding[-1]
            has_cadence = current and not latest.shape.is_declared
            yield ResolvedEdge(
                self._edge(source, evidence, latest, showing, bool(current)), flow.job if has_cadence else None
            )

    def _edge(self, source: str, evidence: str, latest: Observation, showing: list[Observation], current: bool) -> Edge:
        first = min([each.write.earliest for each in showing])
        last = max([each.seen for each in showing])
        run = latest.write.run if latest.shape.is_run else None
        label = latest.shape.job_label
        return Edge(
            source, self.asset, label, evidence, run, times.to_datetime(first), times.to_datetime(last), current
        )

    def column_edges(self, mappings: Mappings, *, ever: bool = False) -> Iterator[ResolvedEdge]:
        """A table edge that has no column lineage comes with no `source_column`."""
        for flow in self.flows:
            left_out = reported_elsewhere(flow, self._rivals, columns=True)
            tables = {found.edge.source: found for found in self._table_edges(flow, ever, left_out)}
            showing: dict[tuple[str, ...], list[tuple[Observation, ColumnMapping]]] = {}
            for observation in flow.observations:
                for column in self.columns_of(observation, mappings):
                    if column.source in tables and column.source in observation.sources:
                        showing.setdefault(self.identity(column), []).append((observation, column))
            explained = reported_elsewhere(flow, self._rivals) | explained_by_history(flow, self._rivals)
            for _, shown in sorted(showing.items()):
                table = tables[shown[0][1].source]
                current = [each for each in shown if table.edge.current and each[0] in flow.current_columns]
                if current or ever:
                    observation, column = (current or shown)[-1]
                    evidence = "parsed" if observation.shape.columns_parsed else observation.sources[column.source]
                    edge = self._edge(column.source, evidence, observation, [each[0] for each in shown], bool(current))
                    edge.source_column, edge.target_column = column.source_column, column.column
                    edge.type, edge.subtype = column.type, column.subtype
                    edge.expression, edge.masking = column.expression, column.masking
                    explained.add(column.source)
                    yield ResolvedEdge(edge, table.cadence_of if current else None)
            if self._models:
                explained |= self._explained_for_model(flow)
            yield from (found for source, found in tables.items() if source not in explained)

    def _explained_for_model(self, flow: JobFlow) -> set[str]:
        """The sources whose columns another job of the same dbt model follows."""
        writers = {each.shape.writer for each in flow.observations}
        others = [other for other in self.flows if other is not flow]
        return {
            source
            for other in others
            for each in other.current_columns
            if each.shape.writer in writers
            for source in each.column_sources & _by_source(other.current).keys()
        }

    def columns_of(self, observation: Observation, mappings: Mappings) -> Iterator[ColumnMapping]:
        shape, shown = observation.shape, self.facts.shown
        respelled = dict(shape.respelled)
        reported = (
            [e for key in shape.columns.keys for e in mappings(key)] if isinstance(shape.columns, OutputLineage) else []
        )
        if shape.renamed and not any(edge.source == shape.renamed for edge in reported):
            reported.append(ColumnMapping(shape.renamed, EVERY_COLUMN, EVERY_COLUMN, "DIRECT", "IDENTITY", None, None))
        for edge in reported:
            name = respelled.get(edge.source, edge.source)
            source = shown.get(name, name)
            yield edge if source == edge.source else replace(edge, source=source)

    def identity(self, edge: ColumnMapping) -> tuple[str, ...]:
        column = column_identity(self.asset, edge.column or "")
        return column, edge.source, column_identity(edge.source, edge.source_column), edge.type, edge.subtype or ""


def present(
    asset: str, writes: list[Write], facts: Facts, stale_after: dict[int, int | None]
) -> tuple[bool, list[PresentEdge]]:
    """Whether the asset is dropped, and its current edges. It has a fast path for the usual case."""
    shape = facts.shape(writes[0].shape)
    names = [shape.target, *[source for source, _ in shape.sources]] if facts.shown else ()
    has_endings = shape.job in facts.endings or (shape.model and shape.model.project in facts.endings)
    is_plain = not (shape.is_declared or has_endings) and facts.shown.keys().isdisjoint(names)
    if not (is_plain and is_steady(writes, facts)):
        resolver = EdgeResolver(asset, writes, facts)
        return resolver.dropped, [_present_edge(found, stale_after) for found in resolver.edges()]
    latest, first, last = writes[0], times.AFTER_ALL, times.BEFORE_ALL
    for write in writes:
        if (write.started, write.run) > (latest.started, latest.run):
            latest = write
        if (earliest := write.earliest) < first:
            first = earliest
        if write.seen > last:
            last = write.seen
    job, run, stale_from = shape.job_label, latest.run, _stale_from(last, stale_after.get(shape.job))
    first_seen, last_seen = times.to_datetime(first), times.to_datetime(last)
    return False, [(source, job, how, run, first_seen, last_seen, stale_from) for source, how in shape.sources]


def _present_edge(found: ResolvedEdge, stale_after: dict[int, int | None]) -> PresentEdge:
    edge, job = found
    stale_from = _stale_from(times.from_datetime(edge.last_seen), None if job is None else stale_after.get(job))
    return edge.source, edge.job, edge.evidence, edge.run, edge.first_seen, edge.last_seen, stale_from


def _stale_from(last_seen: int, stale_after: int | None) -> int:
    return times.AFTER_ALL if stale_after is None else last_seen + stale_after


def has_columns(observation: Observation) -> bool:
    columns = observation.shape.columns
    return bool(observation.column_sources) or (isinstance(columns, OutputLineage) and not columns.sources)


def _is_partly_parsed(shape: Shape) -> bool:
    return shape.columns_parsed and isinstance(shape.columns, OutputLineage) and shape.columns.is_partial


def _latest(observations: list[Observation]) -> list[Observation]:
    """The latest run, those that count together with it, and any later ones that only add."""
    for latest in reversed(observations):
        if not latest.write.adds_only:
            family = latest.write.family
            return [
                each for each in observations if each.order >= latest.order or (family and each.write.family == family)
            ]
    return observations
