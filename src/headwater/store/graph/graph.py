"""Reads the graph a level at a time, in one of three views: current, as of a time, or all edges ever seen."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from headwater.model import times
from headwater.model.catalog.edits import ManualEdges, manual_edges, with_manual_edges
from headwater.model.events import jobs as job_rules
from headwater.model.events.contents import OutputLineage, SchemaColumn
from headwater.model.keys import name_key
from headwater.model.lineage.edge_resolver import EdgeResolver, ResolvedEdge
from headwater.model.lineage.series import SeriesVerdict, may_hold_series
from headwater.model.lineage.shapes import Shape
from headwater.model.lineage.writes import Write, is_steady
from headwater.model.log.changes import Link
from headwater.model.names.paths import ID
from headwater.model.names.patterns import is_pattern
from headwater.model.results.lineage import Edge
from headwater.store.db.database import Session
from headwater.store.graph import assets, deleted_assets, edits, jobs, patterns, series
from headwater.store.graph.facts import StoredFacts
from headwater.store.graph.past.writes import WriteHistory
from headwater.store.graph.staging import Staging
from headwater.store.graph.values import Values

_AT_ONCE = 100
"""Assets. So few are freed again before they can set off the garbage collector."""

Loaded = tuple[str, bool, list[Edge]]
"""An asset, whether it is dropped, and the edges into it."""


class Graph:
    """Caches what it reads, so make a new one for each query.

    With `columns`, its edges are column edges. Without `links`, manual edits are ignored, so hidden edges show.
    """

    def __init__(
        self, session: Session, *, at: int | None = None, ever: bool = False, columns: bool = False, links: bool = True
    ) -> None:
        self._session, self._ever, self._columns = session, ever, columns
        self.at = at
        self._at = times.AFTER_ALL if at is None else at
        self._now = times.now() if at is None else at
        self._is_plain = at is None and not ever and not columns
        self._values = Values(session)
        self._facts = StoredFacts(session, self._values, self._at)
        self._history = WriteHistory(session, self._facts)
        self._judge = series.SeriesJudge(session, self._facts, self._at)
        self._loaded: set[int] = set()
        self._into: dict[str, tuple[Edge, ...]] = {}
        self._out_of: dict[str, list[Edge]] = defaultdict(list)
        self._written_schemas: dict[str, int | None] = {}
        self._shared: dict[str, EdgeResolver] = {}
        self._stale_after: dict[int, int | None] = {}
        self._has_links = links and edits.any_links(session)
        self._patterns = patterns.Patterns(session, self._at) if patterns.any_exist(session) else None
        self._cadences = series.SeriesCadences(session, self._at) if series.any_exist(session) else None
        self._staging = Staging(session, self._facts)
        self._staged: dict[str, list[Edge]] = {}
        self._has_staging = False
        self.deleted = deleted_assets.every_name(session)
        """No edge leads to or from these."""
        self.dropped: set[str] = set()
        """Among the assets read so far, as are the next four."""
        self.passed: set[tuple[str, str]] = set()
        """Each staging asset that others' data is in too, with a reader whose edges therefore lead past it."""
        self.series: dict[str, SeriesVerdict] = {}
        """What became of the writers whose names change with each run."""
        self.hidden: dict[str, set[str]] = {}
        """The sources that people have said don't feed each asset."""
        self.lineages: dict[tuple[str, str | None], list[Shape]] = {}
        """With `columns`, by asset and job: the shapes that its column edges are from."""

    def load(self, wanted: Iterable[str]) -> None:
        self._load({name_key(asset) for asset in wanted if asset not in self._into})

    def edges_into(self, targets: Collection[str]) -> list[Edge]:
        self.load(targets)
        return [edge for asset in targets for edge in self._into.get(asset, ())]

    def edges_out_of(self, sources: Collection[str]) -> list[Edge]:
        reached, read = set(sources), sources
        while read:  # an edge may lead past a staging asset
            self._load_readers(read)
            if not self._has_staging:
                break
            read = {edge.target for asset in reached for edge in self._out_of.get(asset, ()) if ID in edge.target}
            read -= reached
            reached |= read
        return list(chain.from_iterable(filter(None, map(self._out_of.get, sources))))

    def _load_readers(self, sources: Collection[str]) -> None:
        read = {*sources, *self._patterns.read_as(sources)} if self._patterns else sources
        linked = self._manual_edges("source", set(map(name_key, read))) if self._has_links else {}
        self._load(assets.consumers(self._session, read).union(map(name_key, linked)))

    def _load(self, keys: set[int]) -> None:
        keys -= self._loaded
        self._loaded |= keys
        found = self._stored(keys) if self._is_plain else self._judged(keys)
        found = chain.from_iterable(map(self._with_series, _in_batches(found)))
        found = self._with_links(keys, found) if self._has_links else found
        found = self._with_matches(self._patterns, list(found)) if self._patterns else found
        for batch in _in_batches(self._without_deleted(found) if self.deleted else found):
            self.dropped.update([asset for asset, dropped, _ in batch if dropped])
            self._has_staging |= ID in " ".join([asset for asset, _, _ in batch])
            if ID in " ".join([edge.source for _, _, edges in batch for edge in edges]):
                self._staged |= {asset: edges for asset, _, edges in batch if any(ID in e.source for e in edges)}
            self._keep([(asset, edges) for asset, _, edges in batch if asset not in self._staged])
        while self._staged:
            self._past_staging(min(self._staged))

    def _keep(self, found: list[tuple[str, list[Edge]]]) -> None:
        into, out_of = self._into, self._out_of
        for asset, edges in found:
            into[asset] = tuple(edges)  # the garbage collector need not visit a tuple again
            for edge in edges:
                out_of[edge.source].append(edge)

    def _past_staging(self, asset: str) -> None:
        edges = self._staged.pop(asset)
        places = sorted({edge.source for edge in edges if ID in edge.source})
        for place in places:
            if place in self._staged:
                self._past_staging(place)
        kept = self._staging.without_crossings(edges, self.edges_into(places), self.hidden.get(asset, ()), self._ever)
        self.passed.update((place, asset) for place in {*places} - {edge.source for edge in kept})
        self._keep([(asset, kept)])

    def _with_matches(self, known: patterns.Patterns, found: list[Loaded]) -> Iterable[Loaded]:
        known.load(edge.source for *_, edges in found for edge in edges)
        for asset, dropped, edges in found:
            yield asset, dropped, edges + known.matched_edges(edges, self.hidden.get(asset, ()))

    def _resolvers(self, wanted: Collection[str]) -> dict[str, EdgeResolver]:
        found = {asset: self._shared[asset] for asset in wanted if asset in self._shared}
        writes = self._writes({name_key(asset) for asset in wanted if asset not in found})
        return found | {asset: EdgeResolver(asset, own, self._facts, self._at) for asset, own in writes.items()}

    def _with_series(self, found: list[Loaded]) -> list[Loaded]:
        """Whether a job is replaced depends on other assets and jobs, so it is judged as the edges are read."""
        shared = {
            asset: edges
            for asset, _, edges in found
            if len(edges) > 1
            and edges[0].job != edges[-1].job
            and may_hold_series({edge.job for edge in edges if edge.job and edge.run and edge.current})
        }
        verdicts = self._judge.verdicts(self._resolvers(shared).values()) if shared else {}
        self.series |= verdicts
        for asset, verdict in verdicts.items():
            edges = shared[asset]
            for edge in edges:
                if edge.job in verdict.replaced:
                    edge.current = edge.stale = False
                elif edge.current and edge.job in verdict.stale_after:
                    edge.stale = self._now - times.from_datetime(edge.last_seen) >= verdict.stale_after[edge.job]
            edges[:] = [edge for edge in edges if edge.current or self._ever]
        if self._cadences:
            self._mark_one_offs(self._cadences, found)
        return found

    def _mark_one_offs(self, cadences: series.SeriesCadences, found: list[Loaded]) -> None:
        a_week_ago = times.to_datetime(max(self._now - times.WEEK, 0))
        old = [
            (edge.job, edge)
            for *_, edges in found
            for edge in edges
            if edge.last_seen <= a_week_ago and edge.current and edge.job and edge.run and not edge.stale
            if not ((verdict := self.series.get(edge.target)) and edge.job in verdict.stale_after)
        ]
        limits = cadences.stale_after({job for job, _ in old})
        for job, edge in old:
            edge.stale = job in limits and self._now - times.from_datetime(edge.last_seen) >= limits[job]

    def _without_deleted(self, found: Iterable[Loaded]) -> Iterable[Loaded]:
        deleted = self.deleted
        for asset, dropped, edges in found:
            yield asset, dropped, [] if asset in deleted else [edge for edge in edges if edge.source not in deleted]

    def _manual_edges(self, end: str, keys: set[int]) -> dict[str, dict[str, ManualEdges]]:
        made = [logged for logged in edits.links_at(self._session, end, keys) if logged.time <= self._at]
        self._facts.load_names(
            name for logged in made if isinstance(link := logged.edit, Link) for name in (link.source, link.target)
        )
        return manual_edges(made, self._facts.shown)

    def _with_links(self, keys: set[int], found: Iterable[Loaded]) -> Iterable[Loaded]:
        """People's links are laid over the producers' edges as they are read, so no producer can undo them."""
        linked = {asset: made for asset, made in self._manual_edges("name", keys).items() if name_key(asset) in keys}
        loaded = {asset: (dropped, edges) for asset, dropped, edges in found}
        for asset, (dropped, edges) in ({asset: (False, []) for asset in linked} | loaded).items():
            if asset in linked:
                self.hidden[asset] = {
                    s for s, made in linked[asset].items() if None in made.hidden and not made.is_linked
                }
                edges = with_manual_edges(edges, linked[asset], ever=self._ever, columns=self._columns)
            yield asset, dropped, edges

    def _stored(self, keys: set[int]) -> Iterable[Loaded]:
        now, crowded = self._now, set()
        for present in assets.current_edges(self._session, keys):
            target = present.asset
            if present.edges is None:
                crowded.add(name_key(target))
                continue
            edges = [
                Edge(source, target, job, evidence, run, first_seen, last_seen, True, stale_from <= now)
                for source, job, evidence, run, first_seen, last_seen, stale_from in present.edges
            ]
            yield target, present.dropped, edges
        if crowded:
            yield from self._judged(crowded)

    def _judged(self, keys: set[int]) -> Iterable[Loaded]:
        writes = self._writes(keys)
        every_write = [write for group in writes.values() for write in group]
        if self._at == times.AFTER_ALL:
            unknown = self._facts.jobs - self._stale_after.keys()
            self._stale_after |= dict.fromkeys(unknown)
            self._stale_after |= {key: job.stale_after for key, job in jobs.load(self._session, unknown).items()}
        mappings = self._values.mappings
        if self._columns:
            shapes = map(self._facts.shape, {write.shape for write in every_write})
            mappings.load(
                key for shape in shapes if isinstance(shape.columns, OutputLineage) for key in shape.columns.keys
            )
        for asset, history in writes.items():
            resolver = EdgeResolver(asset, history, self._facts, self._at)
            self._written_schemas[asset] = resolver.schema
            if len(resolver.flows) > 1:  # its jobs may be a series
                self._shared[asset] = resolver
            if self._columns:
                found = resolver.column_edges(mappings.__getitem__, ever=self._ever)
                self._note_lineages(resolver)
            else:
                found = resolver.edges(ever=self._ever)
            yield asset, resolver.dropped, list(map(self._marked, found))

    def _note_lineages(self, resolver: EdgeResolver) -> None:
        for flow in resolver.flows:
            admitting = [each for each in flow.current if each.shape.unresolved and each not in flow.current_columns]
            for shape in (each.shape for each in flow.current_columns + admitting):
                self.lineages.setdefault((resolver.asset, shape.job_label), []).append(shape)

    def _writes(self, keys: set[int]) -> dict[str, list[Write]]:
        return self._history.as_of(keys, self._at, ever=self._ever, is_enough=self._judge.is_enough)

    def _marked(self, found: ResolvedEdge) -> Edge:
        edge, job = found
        if job is not None and (unseen := self._now - times.from_datetime(edge.last_seen)) >= times.WEEK:
            if job not in self._stale_after:
                self._stale_after[job] = job_rules.stale_after(jobs.recent_starts(self._session, job, self._at))
            stale_after = self._stale_after[job]
            edge.stale = stale_after is not None and unseen >= stale_after
        return edge

    def _load_schemas(self, wanted: list[str]) -> None:
        """Loads schemas without resolving edges."""
        for asset, writes in self._history.deciding_schemas(set(map(name_key, wanted)), self._at).items():
            if self._at == times.AFTER_ALL and is_steady(writes, self._facts):
                schema = self._facts.shape(writes[0].shape).schema
                self._written_schemas[asset] = None if schema is None else int(schema)
            else:
                resolver = EdgeResolver(asset, writes, self._facts, self._at)
                self._written_schemas[asset] = resolver.schema
                if resolver.dropped:
                    self.dropped.add(asset)

    def columns_named(self, wanted: Collection[str], readers: set[int] | None = None) -> Iterator[tuple[str, str]]:
        """The assets' columns that column lineage names: each job's latest, or in the `ever` view all.

        With `readers`, only those are asked, at a cost that doesn't depend on how many jobs have written them.
        """
        keys, mappings = set(map(name_key, wanted)), self._values.mappings
        lineages: dict[object, tuple[str, Shape, OutputLineage]] = {}
        if readers is None:
            users = keys | assets.consumers(self._session, wanted)
            found = self._writes(users) if self._ever else self._history.last_naming(users, wanted, self._at)
        else:
            found = self._history.naming(keys | readers, wanted)
        for asset, writes in found.items():
            for write in sorted(writes, key=_in_turn):
                if isinstance((shape := self._facts.shape(write.shape)).columns, OutputLineage):
                    is_kept = self._ever or (readers is not None and not write.run)
                    lineages[write.shape if is_kept else (asset, shape.job)] = asset, shape, shape.columns
        mappings.load(key for *_, columns in lineages.values() for key in columns.keys)
        for asset, shape, columns in lineages.values():
            respelled = dict(shape.respelled)
            sources = {name: self._facts.shown.get(each := respelled.get(name, name), each) for name in columns.sources}
            for edge in (edge for key in columns.keys for edge in mappings[key]):
                yield sources[edge.source], edge.source_column
                yield asset, edge.column or ""
        for end in ("source", "name") if self._has_links else ():
            for made in (each for by_source in self._manual_edges(end, keys).values() for each in by_source.values()):
                for link in made.edges(ever=self._ever, columns=True):
                    yield link.source, link.source_column or ""
                    yield link.target, link.target_column or ""

    def written_schemas(self, wanted: Collection[str]) -> dict[str, tuple[SchemaColumn, ...]]:
        self._load_schemas([asset for asset in wanted if asset not in self._written_schemas])
        keys = {asset: key for asset in wanted if (key := self._written_schemas.get(asset))}
        self._values.schemas.load(keys.values())
        return {asset: self._values.schemas[key] for asset, key in keys.items()}

    def schemas(self, wanted: Collection[str]) -> dict[str, tuple[SchemaColumn, ...]]:
        """The schema last written, or else one that a reader reported, which may list only the columns it used."""
        assert not self._is_plain
        self._load_schemas([asset for asset in wanted if asset not in self._written_schemas])
        keys = {asset: [key] for asset in wanted if (key := self._written_schemas.get(asset))}
        unwritten = [asset for asset in wanted if self._written_schemas.get(asset) is None]
        owner = {name_key(name): asset for asset, names in self._facts.members(unwritten).items() for name in names}
        sql = "SELECT seen, value, name FROM hw_read_schemas WHERE name {keys}"
        for _, key, name in sorted(self._session.rows_in(sql, owner)):
            keys.setdefault(owner[name], []).append(key)
        cache = self._values.schemas
        cache.load(key for group in keys.values() for key in group)
        found = {
            asset: tuple({column.name: column for key in group for column in cache[key]}.values())
            for asset, group in keys.items()
        }
        for wildcard in (asset for asset in wanted if asset not in found and is_pattern(asset)):
            # As in BigQuery, the last shard's.
            if self._patterns and (matched := self.written_schemas(self._patterns.behind(wildcard))):
                found[wildcard] = matched[max(matched)]
        return found


def _in_batches(found: Iterable[Loaded]) -> Iterator[list[Loaded]]:
    rest = iter(found)
    return iter(lambda: list(islice(rest, _AT_ONCE)), [])


def _in_turn(write: Write) -> tuple[tuple[int, str], int, int]:
    """A sort key. A run's attempts share one `order`, so the time and the shape break the tie."""
    return write.order, write.seen, write.shape
