"""Loads the data for the rules on jobs that get a new name for each run."""

from collections.abc import Callable, Collection, Iterator

from headwater.model.events import jobs as job_rules
from headwater.model.events.jobs import JobIdentity
from headwater.model.keys import name_key
from headwater.model.lineage import series as rules
from headwater.model.lineage.edge_resolver import EdgeResolver
from headwater.model.lineage.observations import JobFlow
from headwater.model.lineage.series import SeriesVerdict, SeriesWriter
from headwater.store import schema
from headwater.store.db.database import Session
from headwater.store.emptiness import is_empty
from headwater.store.graph import jobs
from headwater.store.graph.jobs import StoredJob

Reader = Callable[[Collection[str]], dict[str, EdgeResolver]]
"""Gives those of some assets that anything has written."""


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


def verdicts(session: Session, assets: Collection[str], read: Reader, at: int) -> dict[str, SeriesVerdict]:
    flows = {asset: list(filter(_is_batch, resolver.flows)) for asset, resolver in read(assets).items()}
    stored = jobs.load(session, {flow.job for own in flows.values() for flow in own})
    one_off = _one_off(session, stored, at)
    temporary = _temporary_tables(
        read, {s for own in flows.values() for f in own if f.job in one_off for s in _read_by(f)}
    )

    def writer(flow: JobFlow) -> SeriesWriter:
        sources = _read_by(flow)
        first = min(each.write.earliest for each in flow.observations)
        seen = first, max(each.seen for each in flow.observations)
        reads_dropped = any(temporary[source].dropped for source in sources & temporary.keys())
        job, namespace = flow.current[-1].shape.job_label or "", stored[flow.job].namespace
        return SeriesWriter(
            *seen, job, namespace, flow.job in one_off, frozenset(_origins(sources, temporary)), reads_dropped
        )

    return {asset: rules.judged(map(writer, own)) for asset, own in flows.items()}


def _is_batch(flow: JobFlow) -> bool:
    """Only finished batch runs that overwrite count: declarations, streams and appends replace nothing."""
    return bool(flow.current) and all(
        each.shape.is_run and not (each.write.streams or each.write.adds_only) for each in flow.current
    )


def _read_by(*flows: JobFlow) -> set[str]:
    return {source for flow in flows for observation in flow.current for source in observation.sources}


def _temporary_tables(read: Reader, sources: set[str]) -> dict[str, EdgeResolver]:
    """Those among the sources, and among theirs in turn."""
    found: dict[str, EdgeResolver] = {}
    asked = set[str]()
    while sources := sources - asked:
        asked |= sources
        level = {
            asset: resolver
            for asset, resolver in read(sources).items()
            if resolver.dropped or (rules.looks_temporary(asset) and _read_by(*resolver.flows))
        }
        found |= level
        sources = _read_by(*(flow for resolver in level.values() for flow in resolver.flows))
    return found


def _origins(sources: set[str], temporary: dict[str, EdgeResolver]) -> Iterator[str]:
    waiting, seen = list(sources), set(sources)
    while waiting:
        source = waiting.pop()
        above = _read_by(*temporary[source].flows) if source in temporary else None
        if above is None:
            yield source
        elif not above:  # nothing tells what it was made from, so its name must do
            yield rules.stem(source) if rules.looks_temporary(source) else source
        else:
            waiting += above - seen
            seen |= above
