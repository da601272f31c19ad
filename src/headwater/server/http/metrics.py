"""What a server counts, for Prometheus. No label takes its value from a request, so each has a bounded set."""

from collections.abc import Callable, Iterable, Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from headwater.model.results.lineage import IngestReport
from headwater.server.http.incident_gauges import IncidentCollector
from headwater.store.following import backlogs
from headwater.store.log import log
from headwater.store.store import Store

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class _HubCollector(Collector):
    """What it reads is the hub's, so every replica gives the same."""

    def __init__(self, store: Store, publishers: Mapping[str, str]) -> None:
        self._store, self._publishers = store, dict(publishers)

    def collect(self) -> Iterable[Metric]:
        with self._store.read() as session:
            head, behind = log.head(session), backlogs(session, self._publishers)
        lag = GaugeMetricFamily("headwater_follower_lag", "What a follower has yet to handle.", labels=["follower"])
        for follower, count in behind.items():
            lag.add_metric([follower], count)
        return [lag, GaugeMetricFamily("headwater_log_position", "Of the log's latest record.", head)]


class Metrics:
    def __init__(self, store: Store, publishers: Mapping[str, str]) -> None:
        """`publishers` gives each one's cursor by its label."""
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(_HubCollector(store, publishers))
        registry.register(IncidentCollector(store))
        events = Counter("headwater_events", "Events, by what became of them.", ["outcome"], registry=registry)
        self._outcomes = [events.labels(outcome) for outcome in ("accepted", "duplicate", "rejected", "ignored")]
        self._requests = Histogram(
            "headwater_request_seconds",
            "From a request's headers to the end of its reply.",
            ["method", "route", "status"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._observers: dict[tuple[str, str, int], Callable[[float], None]] = {}
        self._queues = Gauge("headwater_queue_depth", "What waits or is under way.", ["queue"], registry=registry)

    def watch(self, queue: str, depth: Callable[[], float]) -> None:
        self._queues.labels(queue).set_function(depth)

    def count_events(self, report: IngestReport) -> None:
        counts = report.accepted, report.duplicates, report.rejected, report.ignored
        for counter, count in zip(self._outcomes, counts, strict=True):
            if count:
                counter.inc(count)

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        labels = method, route, status
        if labels not in self._observers:  # `labels` takes longer than `observe` does
            self._observers[labels] = self._requests.labels(*labels).observe
        self._observers[labels](seconds)

    def rendered(self) -> bytes:
        return generate_latest(self._registry)
