"""Loads the data for the rules on jobs that get a new name for each run."""

from collections.abc import Collection

from headwater.model.events import jobs as job_rules
from headwater.model.events.jobs import JobIdentity
from headwater.model.keys import name_key
from headwater.model.lineage import series as rules
from headwater.model.lineage.edge_resolver import EdgeResolver
from headwater.model.lineage.observations import JobFlow
from headwater.model.lineage.series import SeriesVerdict, SeriesWriter, TemporaryTables
from headwater.model.lineage.skipping import Skipping, WriteLimits, holds
from headwater.store import schema
from headwater.store.db.database import Session
from headwater.store.emptiness import is_empty
from headwater.store.graph import jobs
from headwater.store.graph.assets import StoredSummary
from headwater.store.graph.facts import StoredFacts
from headwater.store.graph.jobs import StoredJob
from headwater.store.graph.past.writes import WriteHistory, tells_schema


def enrol(session: Session, new: Collection[JobIdentity]) -> None:
    """Records the series of each new job whose name holds a date or an id."""
    named = ((rules.without_ids(job.label or ""), job) for job in new)
    session.put(schema.SERIES, sorted((name_key(series), job.key) for series, job in named if series != job.label))


def any_exist(session: Session) -> bool:
    return not is_empty(session, schema.SERIES)


class SeriesCadences:
    """When the edges of one-off jobs go stale, by the cadence of their series. Make one for each query."""

    def __init__(self, session: Session, at: int) -> None:
        self._session, self._at = session, at
        self._known: dict[str, dict[str | None, int]] = {}

    def stale_after(self, job: str) -> int | None:
        if (series := rules.without_ids(job)) == job:
            return None
        if series not in self._known:
            self._known[series] = self._load(series)
        return self._known[series].get(job)

    def _load(self, series: str) -> dict[str | None, int]:
        sql = "SELECT job, min(started) FROM hw_series JOIN hw_runs USING (job) WHERE series = ? AND started <= ?"
        first: dict[int, int] = dict(self._session.rows(f"{sql} GROUP BY job", name_key(series), self._at))
        stored = jobs.load(self._session, first)
        one_off = _one_off(self._session, stored, self._at)
        if not rules.is_established(starts := sorted(first[job] for job in one_off)):
            return {}
        labels = (job_rules.job_named(stored[job].namespace, stored[job].name).label for job in one_off)
        return dict.fromkeys(labels, rules.stale_after(starts))


def _one_off(session: Session, stored: dict[int, StoredJob], at: int) -> set[int]:
    def timeout(key: int, job: StoredJob) -> int | None:
        is_as_now = job.stale_after is None or job.last_event <= at
        return job.stale_after if is_as_now else job_rules.stale_after(jobs.recent_starts(session, key, at))

    return {key for key, job in stored.items() if timeout(key, job) is None}


class SeriesJudge:
    def __init__(self, session: Session, facts: StoredFacts, at: int) -> None:
        self._session, self._facts, self._at = session, facts, at

    def verdicts(self, written: Collection[EdgeResolver]) -> dict[str, SeriesVerdict]:
        return self._judged(written)[0]

    def skipping(self, resolver: EdgeResolver) -> Skipping:
        verdicts, temporary = self._judged([resolver])
        return Skipping(resolver, verdicts[resolver.asset], temporary)

    def is_enough(self, row: StoredSummary, resolver: EdgeResolver, floor: int) -> bool:
        """Whether the writes that were read give the asset's current edges."""
        return holds(row.skipped, self.skipping(resolver).limit, floor)

    def _judged(self, written: Collection[EdgeResolver]) -> tuple[dict[str, SeriesVerdict], TemporaryTables]:
        flows = {resolver.asset: list(filter(_is_batch, resolver.flows)) for resolver in written}
        stored = jobs.load(self._session, {flow.job for own in flows.values() for flow in own})
        one_off = _one_off(self._session, stored, self._at)
        read = rules.read_by(*(flow for own in flows.values() for flow in own if flow.job in one_off))
        temporary = TemporaryTables(self._sources, read)

        def writer(flow: JobFlow) -> SeriesWriter:
            sources = frozenset(rules.read_by(flow))
            first = min(each.write.earliest for each in flow.observations)
            seen = first, max(each.seen for each in flow.observations)
            reads_dropped = temporary.any_dropped(sources)
            job, namespace = flow.current[-1].shape.job_label or "", stored[flow.job].namespace
            origins = temporary.origins(temporary.behind(sources))
            return SeriesWriter(*seen, job, namespace, flow.job in one_off, origins, reads_dropped, sources)

        return {asset: rules.judged(map(writer, own)) for asset, own in flows.items()}, temporary

    def _sources(self, wanted: Collection[str]) -> dict[str, EdgeResolver]:
        history = WriteHistory(self._session, self._facts)
        writes = history.as_of(set(map(name_key, wanted)), self._at, is_enough=_tells_origins)
        return {asset: EdgeResolver(asset, own, self._facts, self._at) for asset, own in writes.items()}


def _tells_origins(row: StoredSummary, resolver: EdgeResolver, floor: int) -> bool:
    """A temporary table was made from the sources of all its jobs, even of those that are replaced."""
    if resolver.dropped or rules.looks_temporary(row.asset):
        return holds(row.skipped, WriteLimits(resolver).limit, floor)
    return tells_schema(row, resolver, floor)


def _is_batch(flow: JobFlow) -> bool:
    """Only finished batch runs that overwrite count: declarations, streams and appends replace nothing."""
    return bool(flow.current) and all(
        each.shape.is_run and not (each.write.streams or each.write.adds_only) for each in flow.current
    )
