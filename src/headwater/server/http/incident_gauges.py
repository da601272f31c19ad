"""The gauges of `status`. A check of a large hub is slow, so it runs beside the scrape, which gives the last one."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterable
from typing import get_args

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from headwater.hub.operations.status.status import StatusRequest
from headwater.model.errors import HeadwaterError
from headwater.model.results.status import Status, SymptomReason
from headwater.store.store import Store

_WAIT_SECONDS = 0.5
_LEAST_PAUSE, _PAUSE_FOR_EACH_SECOND = 60, 10

_logger = logging.getLogger(__name__)


class IncidentCollector(Collector):
    def __init__(self, store: Store) -> None:
        self._store, self._checking = store, threading.Lock()
        self._gauges: list[Metric] = []
        self._next, self._is_quick = 0.0, True

    def collect(self) -> Iterable[Metric]:
        if time.monotonic() >= self._next and self._checking.acquire(blocking=False):
            check = threading.Thread(target=self._check, name="status", daemon=True)
            check.start()
            check.join(_WAIT_SECONDS if self._is_quick else 0)
        return self._gauges

    def _check(self) -> None:
        began = time.monotonic()
        try:
            self._gauges = _gauges(StatusRequest().answer(self._store, None))
        except HeadwaterError as error:
            _logger.warning("The status could not be checked. %s", error)
        finally:
            took = time.monotonic() - began
            self._is_quick = took < _WAIT_SECONDS
            self._next = 0 if self._is_quick else time.monotonic() + max(_LEAST_PAUSE, _PAUSE_FOR_EACH_SECOND * took)
            self._checking.release()


def _gauges(status: Status) -> list[Metric]:
    found, counts = status.incidents, Counter(each.reason for each in status.incidents)
    by_reason = GaugeMetricFamily("headwater_incidents", "Open incidents that are not muted.", labels=["reason"])
    for reason in get_args(SymptomReason):
        by_reason.add_metric([reason], counts[reason])
    unacknowledged = sum(not each.acknowledged for each in found)
    reports = len({report.fqn for each in found for report in each.reports})
    return [
        by_reason,
        GaugeMetricFamily("headwater_incidents_unacknowledged", "Those that nobody has taken on.", unacknowledged),
        GaugeMetricFamily("headwater_reports_affected", "The reports that they reach.", reports),
        GaugeMetricFamily("headwater_status_timestamp_seconds", "When they were counted.", status.at.timestamp()),
    ]
