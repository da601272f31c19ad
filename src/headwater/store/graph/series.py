"""Loads the data for the rules on jobs that get a new name for each run."""

from collections.abc import Collection

from headwater.model import times
from headwater.model.events import jobs as job_rules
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


def enrol(session: Session, changed: dict[int, StoredJob]) -> None:
    """For the jobs whose names hold a date or an id: records their series, and when a one-off job was last heard of."""
    rows, ends = [], []
    for key, job in sorted(changed.items()):
        if (series := rules.without_ids(label := _label(job))) != label:
            has_more = len(job.recent) == job_rules.RECENT_RUNS
            first = jobs.first_start(session, key) if has_more else job.recent[-1][0] if job.recent else None
            rows.append((name_key(series), key, first))
            ends.append((job.last_event if job.recent and job.stale_after is None else times.AFTER_ALL, key))
    session.put(schema.SERIES, rows)
    if ends:
        session.many("UPDATE hw_job_outputs SET until = ? WHERE job = ?", ends)


def _label(job: StoredJob) -> str:
    return job_rules.job_named(job.namespace, job.name).label or ""


def any_exist(session: Session) -> bool:
    return not is_empty(session, schema.SERIES)


class SeriesCadences:
    """When the edges of one-off jobs go stale, by the cadence of their series. Make one for each query."""

    def __init__(self, session: Session, at: int) -> None:
        self._session, self._at = session, at
        self._of_series: dict[str, int | None] = {}

    def stale_after(self, labels: Collection[str]) -> dict[str, int]:
        """For those of the jobs that have such a time."""
        found = {label: limit for label in labels if (limit := self._limit(label))}
        keys = {label: job.key for label, job in jobs.jobs_by_label(self._session, found).items()}
        one_off = _one_off(self._session, jobs.load(self._session, keys.values()), self._at)
        return {label: limit for label, limit in found.items() if keys.get(label) in one_off}

    def _limit(self, job: str) -> int | None:
        if (series := rules.without_ids(job)) == job:
            return None
        if series not in self._of_series:
            latest = self._starts(series, "DESC")
            starts = self._starts(series, "ASC")[:1] + latest[::-1] if len(latest) == rules.FEWEST else []
            self._of_series[series] = rules.stale_after(starts) if rules.is_established(starts) else None
        return self._of_series[series]

    def _starts(self, series: str, order: str) -> list[int]:
        """Of the first or the last few one-off jobs."""
        sql = f"SELECT job, started FROM hw_series WHERE series = ? AND started <= ? ORDER BY started {order} LIMIT ?"
        most = rules.FEWEST
        while True:
            first: dict[int, int] = dict(self._session.rows(sql, name_key(series), self._at, most))
            one_off = _one_off(self._session, jobs.load(self._session, first), self._at)
            if len(one_off) >= rules.FEWEST or len(first) < most:
                return [started for job, started in first.items() if job in one_off][: rules.FEWEST]
            most *= 8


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
