"""Follows a change downstream: the values that would change, the jobs that would fail, and the blind spots."""

from collections.abc import Iterable
from functools import cache

from headwater.answers.assets.dropped import DroppedAssets
from headwater.answers.assets.metadata import labels
from headwater.answers.impact.blind_spots.kinds import distinct
from headwater.answers.impact.breakage import ColumnEdit, breakages
from headwater.answers.impact.readers import Readers, TableRead, current
from headwater.answers.lineage.trace import Question, traced
from headwater.answers.lineage.walk import walk
from headwater.model.events.contents import EVERY_COLUMN
from headwater.model.names.traits import column_identity
from headwater.model.results.findings import Affected, AffectedJob, Effect, Weakness
from headwater.model.results.lineage import Edge
from headwater.store.graph.graph import Graph

_Point = tuple[str, str]
"""An asset, and a column's identity or EVERY_COLUMN for its rows."""
_STRENGTH: tuple[Effect, ...] = ("possibly", "changes", "fails")


class Reach:
    """The root is in `assets`, but counts as affected only if its entry has `columns` or is `indirect`."""

    def __init__(self, readers: Readers, root: str, column: str | None) -> None:
        self._readers, self._session, self._root = readers, readers.session, root
        self._tables = Graph(self._session, at=readers.spots.graph.at)
        self._dropped_assets = DroppedAssets(self._tables, ever=False)
        self._paths: dict[_Point, list[str]] = {}
        self._spelled: dict[_Point, str] = {}
        self._unseen: list[TableRead] = []
        self.assets = {root: Affected(root, 0, "", [], [root], None, None)}
        self.jobs: dict[str, AffectedJob] = {}
        self.blind_spots: list[Weakness] = []
        self.stale: list[str] = []
        if column is None:
            self._of_table()
        else:
            self._of_column(column)
        self.blind_spots = distinct(self.blind_spots)
        for each in self.assets.values():
            each.columns = each.columns and sorted(set(each.columns))

    def _of_table(self) -> None:
        root, spots = self._root, self._readers.spots
        trace = traced(self._session, self._tables, root, Question(root, "downstream", at=self._tables.at))
        gone = {root, *(node.fqn for node in trace.nodes if node.contained)}
        self.assets |= {asset: Affected(asset, 1, "", [], [root, asset], None, None) for asset in gone - {root}}
        for edge in trace.edges:
            if not ((known := self.assets.get(edge.target)) and known.job):
                self._add(edge.target, self.assets[edge.source].path, edge.job, "changes")
        beside = self._beside_the_graph(set(self.assets))
        self._fail(beside, gone)
        for reading in beside:
            self._note(reading, "changes", self.assets[reading.source].path, reading.how(None))
        self.blind_spots += spots.downstream([(asset, None) for asset in self.assets])
        twins = [(other, spot) for other, spot in spots.twins(self.assets) if other not in self.assets]
        self.blind_spots += [spot for other, spot in twins if self._readers.of(other)]

    def _beside_the_graph(self, assets: set[str]) -> list[TableRead]:
        """The readers that have no edge: they write nothing, or nothing of the table reaches what they write."""
        graph, found = self._tables, []

        @cache
        def fed(target: str) -> set[str]:
            return {edge.source for edge in graph.edges_into([target])}.union(graph.hidden.get(target, ()))

        for code, use in current(graph, self._readers.spots.index, assets):
            if use.source != use.target and not (use.target and use.source in fed(use.target)):
                found.append(TableRead(use.source, use.target, code.job, use=use, code=code))
        return found

    def _fail(self, beside: list[TableRead], gone: set[str]) -> None:
        """Marks as failing each job that reads what was removed, or that reads a failing view."""
        by_source: dict[str, list[TableRead]] = {}
        for reading in beside:
            by_source.setdefault(reading.source, []).append(reading)
        broken, seen = gone, set(gone)
        while broken:
            edges = self._dropped_assets.apply(self._tables.edges_out_of(broken))
            failing = [*map(_reading_of, edges), *(each for asset in broken for each in by_source.get(asset, ()))]
            failing.sort(key=lambda reading: reading.source)
            for reading in failing:
                self._note(reading, "fails", self.assets[reading.source].path, reading.how(None))
            broken = self._views(failing) - seen
            seen |= broken

    def _views(self, readings: Iterable[TableRead]) -> set[str]:
        targets = {reading.target for reading in readings if reading.target}
        declared = {view for code in self._readers.spots.index.writing(targets) for view in code.uses.views}
        return {
            asset for asset, each in labels(self._session, targets).items() if each.kind == "view" or asset in declared
        }

    def _of_column(self, column: str) -> None:
        [breakage] = breakages(self._readers, [ColumnEdit(self._root, column)])
        start = self._point(self._root, column, [self._root])
        walk(start, self._step, None)
        for reading in breakage.shifted:
            if reading.target:
                path = breakage.paths[reading.source]
                self._note(reading, "changes", path, "takes every column by position")
                self.assets[reading.target].indirect = True
                walk(self._point(reading.target, EVERY_COLUMN, [*path, reading.target]), self._step, None)
        for asset, path in breakage.paths.items():
            self._add(asset, path[:-1], None, "changes")
        for reading, how in breakage.failures:
            self._note(reading, "fails", breakage.paths[reading.source], how)
        self._fail_behind_views([failure.reading for failure in breakage.failures])
        points = [(asset, None if name == EVERY_COLUMN else self._spelled[asset, name]) for asset, name in self._paths]
        self.blind_spots += self._readers.spots.downstream(points) + self._readers.of_twins(points)
        self._reach_possibly()
        outputs = {output for job in self.jobs.values() if job.effect == "fails" for output in job.outputs}
        self.stale = sorted({*outputs, *(edge.target for edge in self._beyond(outputs))} - self.assets.keys())

    def _point(self, asset: str, column: str, path: list[str]) -> _Point:
        point = asset, column_identity(asset, column)
        self._paths.setdefault(point, path)
        self._spelled.setdefault(point, column)
        return point

    def _step(self, points: list[_Point]) -> tuple[list[Edge], list[_Point]]:
        self._readers.load(asset for asset, _ in points)
        return [], [
            reached for point in points for each in self._readers.of(point[0]) for reached in self._flow(point, each)
        ]

    def _flow(self, point: _Point, reading: TableRead) -> list[_Point]:
        column, path, target = self._spelled[point], self._paths[point], reading.target
        is_rows, is_own = column == EVERY_COLUMN, target == reading.source
        if is_rows and is_own:
            return []
        flows = [
            each for each in reading.flows_from(column) if not (is_own and (each[0] or "").lower() == column.lower())
        ]
        if doubt := (None if flows else reading.hole) if is_rows else reading.doubt(column):
            self.blind_spots.append(doubt)
            self._note(reading, "possibly", path, "may read it")
            self._unseen.append(reading)
        if not flows:
            return []
        self._note(reading, "changes", path, reading.how(None if is_rows else column))
        if target is None:
            return []
        affected = self.assets[target]
        affected.indirect |= (
            is_rows or any(influences for _, influences in flows) or self.assets[reading.source].indirect
        )
        # Once rows are filtered by it, every column downstream is touched, and none is made from it.
        changed = {EVERY_COLUMN} if is_rows else {name or EVERY_COLUMN for name, _ in flows}
        affected.columns += changed - {EVERY_COLUMN}
        return [self._point(target, name, path if is_own else [*path, target]) for name in sorted(changed)]

    def _fail_behind_views(self, failing: list[TableRead]) -> None:
        seen: set[str] = set()
        while broken := self._views(failing) - seen:
            seen |= broken
            self._readers.load(broken)
            failing = [reading for view in sorted(broken) for reading in self._readers.of(view)]
            for reading in failing:
                self._note(reading, "fails", self.assets[reading.source].path, "reads a view that fails")

    def _reach_possibly(self) -> None:
        """Beyond a blind spot, anything may be affected."""
        targets = {reading.target for reading in self._unseen if reading.target}
        for edge in self._beyond(targets):
            self._add(edge.target, self.assets[edge.source].path, edge.job, "possibly")
            targets.add(edge.target)
        for reading in self._beside_the_graph(targets):
            self._note(reading, "possibly", self.assets[reading.source].path, "may read it")

    def _beyond(self, assets: set[str]) -> list[Edge]:
        def step(sources: list[str]) -> tuple[list[Edge], list[str]]:
            edges = self._dropped_assets.apply(self._tables.edges_out_of(sources))
            return edges, [edge.target for edge in edges]

        return walk("", step, None, sorted(assets)).edges

    def _note(self, reading: TableRead, effect: Effect, path: list[str], how: str) -> None:
        """A job is listed if it fails, or if it has no asset to stand for it."""
        if reading.target and (reading.target != reading.source or effect != "fails"):
            self._add(reading.target, path, reading.job, effect)
        if reading.job and (effect == "fails" or reading.target is None):
            job = self.jobs.get(reading.job)
            if job is None or _is_stronger(effect, job.effect):
                outputs = job.outputs if job else []
                job = self.jobs[reading.job] = AffectedJob(reading.job, effect, reading.source, how, outputs, [])
            known = reading.code.outputs if reading.code else []
            job.outputs = sorted({*job.outputs, *known, *filter(None, [reading.target])})

    def _add(self, asset: str, before: list[str], job: str | None, effect: Effect) -> None:
        """Paths are found shortest first, so the first one without a blind spot is kept."""
        affected = self.assets.get(asset)
        if affected is None or (affected.possibly and effect != "possibly"):
            path = before if before[-1:] == [asset] else [*before, asset]
            affected = self.assets[asset] = Affected(asset, len(path) - 1, "", [], path, job, None, effect=effect)
            affected.possibly = effect == "possibly"
        elif _is_stronger(effect, affected.effect):
            affected.effect, affected.job = effect, job
        affected.job = affected.job or job


def _is_stronger(effect: Effect, other: Effect) -> bool:
    return _STRENGTH.index(effect) > _STRENGTH.index(other)


def _reading_of(edge: Edge) -> TableRead:
    return TableRead(edge.source, edge.target, edge.job)
