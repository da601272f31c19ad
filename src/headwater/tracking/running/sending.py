"""Spools events to disk and then sends them, so that none is lost and no script fails when the hub is down."""

import concurrent.futures.process  # the hub needs these, and they can't be imported once Python is shutting down
import concurrent.futures.thread  # noqa: F401
import itertools
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from headwater.hub import connect, is_remote, location_of
from headwater.hub.spool import folder_name, spool_folder
from headwater.model.errors import AmbiguousNameError, HeadwaterError, InvalidEventError, NotFoundError, UsageError
from headwater.model.events import documents
from headwater.model.masking import mask_text
from headwater.model.names.credentials import without_credentials
from headwater.outputs import PRIVATE
from headwater.sources.names.datasets import Dataset
from headwater.tracking.capture.calls import state

WAIT_SECONDS = 5.0
_FILE_TIMEOUT_FACTOR = 3
"""With a file the wait is for our own work, and not for a server that may be gone."""
_RETRY_SECONDS = 30.0
_BATCH = 500
_MOST_IN_MEMORY = 100_000
_NOISY_LOGGERS = ("httpx", "httpcore.connection", "httpcore.http11", "httpcore.proxy", "psycopg")
_THREAD_NAME = "headwater-sender"
_numbers = itertools.count()


@dataclass(frozen=True)
class Receiver:
    location: str = field(repr=False)
    is_hub: bool = True
    """Otherwise it is the full URL of an OpenLineage endpoint."""

    @property
    def is_file(self) -> bool:
        return "://" not in self.location

    @property
    def label(self) -> str:
        return without_credentials(self.location)


def receiver_of(hub: str | os.PathLike[str] | None, endpoint: str | None) -> Receiver:
    """An argument outranks the environment, where HEADWATER_HUB outranks OPENLINEAGE_URL."""
    if hub and endpoint:
        raise UsageError("Both a hub and an endpoint are given.", hint="Give one of them.")
    if not (hub or endpoint or os.environ.get("HEADWATER_HUB")) and (base := os.environ.get("OPENLINEAGE_URL")):
        endpoint = f"{base.rstrip('/')}/{os.environ.get('OPENLINEAGE_ENDPOINT', 'api/v1/lineage').lstrip('/')}"
    if endpoint and not is_remote(endpoint):
        hint = "Write it like http://localhost:5000/api/v1/lineage."
        raise UsageError("The endpoint is not an http(s) URL.", where=without_credentials(endpoint), hint=hint)
    location = endpoint or location_of(hub)
    # The script may change its folder.
    return Receiver(location if "://" in location else os.path.abspath(os.path.expanduser(location)), not endpoint)


class EventQueue:
    """The events waiting for one receiver. Two processes may both send an event, and a hub stores it once."""

    def __init__(self, receiver: Receiver, root: Path) -> None:
        self.receiver = receiver
        self.folder = root / folder_name(receiver.label)
        self.problem: str | None = None
        self.refused = 0
        self._reset()

    def _reset(self) -> None:
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._unspooled: dict[Path, bytes] = {}
        """Events for which the disk had no place."""
        self._has_more = False
        self._retry_at = 0.0

    def put(self, event: bytes) -> None:
        if self._process != os.getpid():
            self._reset()
        with suppress(InvalidEventError):  # the hub will refuse it, and say why
            event = documents.screened(event)
        path = self.folder / f"{time.time_ns():020}-{os.getpid()}-{next(_numbers):06}.json"
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.with_suffix(".part").touch(PRIVATE)
            path.with_suffix(".part").write_bytes(event)
            path.with_suffix(".part").replace(path)
        except OSError:
            if len(self._unspooled) < _MOST_IN_MEMORY:
                self._unspooled[path] = event

    def complaints(self, *, is_sent: bool) -> Iterator[str]:
        """The summary's lines about the sending."""
        if not is_sent:
            kept = f"The events are saved in {self.folder}, and will be sent with the next run."
            fate = f"The events are lost, since {self.folder} can't be written." if self._unspooled else kept
            yield f"{self.receiver.label}: {self.problem} {fate}"
        if self.refused:
            yield f"{self.receiver.label}: {self.refused} of the events were refused as invalid."

    def send(self, wait: float = 0) -> bool:
        """Sends in the background, and says whether all had gone within that many seconds."""
        wait *= _FILE_TIMEOUT_FACTOR if self.receiver.is_file else 1
        with self._lock:
            if time.monotonic() < self._retry_at and (self._thread or self.problem):
                return False
            self._has_more = True
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, name=_THREAD_NAME, daemon=True)
                try:
                    self._thread.start()
                except RuntimeError:  # Python 3.12 starts no thread once it is shutting down
                    self._thread = None
            thread = self._thread
        if thread is None:
            return self._send_from_a_process(wait)
        thread.join(wait)
        if wait and thread.is_alive():
            self.problem, self._retry_at = f"No answer in {wait:g} seconds.", time.monotonic() + _RETRY_SECONDS
        return not thread.is_alive() and self.problem is None

    def _send_from_a_process(self, wait: float) -> bool:
        import subprocess
        import sys

        where = self.receiver
        given = {"HEADWATER_SPOOL": str(self.folder.parent), _TARGET: f"{where.is_hub:d}{where.location}"}
        command = [sys.executable, "-P", "-m", __name__]
        try:
            done = subprocess.run(command, env=os.environ | given, capture_output=True, timeout=wait, check=True)
            self.problem = done.stdout.decode(errors="replace").strip() or None
        except (OSError, subprocess.SubprocessError):
            self.problem = f"No answer in {wait:g} seconds."
        return self.problem is None

    def _work(self) -> None:
        state.busy = True  # the hub's own SQL is not the script's
        while True:
            with self._lock:
                if not self._has_more:
                    self._thread = None
                    return
                self._has_more = False
            self.drain()

    def drain(self) -> None:
        try:
            if waiting := sorted([*self.folder.glob("*.json"), *self._unspooled]):
                self._deliver(waiting)
            self.problem, self._retry_at = None, 0.0
        except Exception as error:
            self.problem = mask_text(error.what if isinstance(error, HeadwaterError) else type(error).__name__)
            self._retry_at, self._has_more = time.monotonic() + _RETRY_SECONDS, False

    def _deliver(self, waiting: list[Path]) -> None:
        opened, size = (_hub, _BATCH) if self.receiver.is_hub else (_endpoint, 1)
        with _unlogged(), opened(self.receiver) as deliver:
            for start in range(0, len(waiting), size):
                batch = waiting[start : start + size]
                self.refused += deliver([event for path in batch if (event := self._read(path))])
                for path in batch:
                    self._remove(path)

    def _read(self, path: Path) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._unspooled.get(path) or path.read_bytes()
        return None

    def _remove(self, path: Path) -> None:
        if self._unspooled.pop(path, None) is None:
            path.unlink(missing_ok=True)


class HubColumns:
    """Asks the hub for a table's columns, once each. After it has failed to answer, it is not asked again."""

    def __init__(self, receiver: Receiver) -> None:
        self._receiver = receiver
        self._known: dict[Dataset, list[str] | None] = {}
        self._can_answer = receiver.is_hub and (not receiver.is_file or os.path.isfile(receiver.location))

    def of(self, dataset: Dataset) -> list[str] | None:
        if self._can_answer and dataset not in self._known:
            thread = threading.Thread(target=self._ask, args=[dataset], name=_THREAD_NAME, daemon=True)
            thread.start()
            thread.join(WAIT_SECONDS * (_FILE_TIMEOUT_FACTOR if self._receiver.is_file else 1))
            self._can_answer = dataset in self._known
        return self._known.get(dataset)

    def _ask(self, dataset: Dataset) -> None:
        state.busy = True
        with suppress(Exception), _unlogged(), connect(self._receiver.location) as hub:
            try:
                shown = hub.show(dataset.fqn, runs=0)
                self._known[dataset] = [each.name for each in shown.technical.columns] or None
            except (NotFoundError, AmbiguousNameError):
                self._known[dataset] = None


Deliver = Callable[[list[bytes]], int]
"""Gives the number that were refused for good."""


@contextmanager
def _hub(receiver: Receiver) -> Iterator[Deliver]:
    from headwater.ingest.tally import Tally
    from headwater.sources import Event

    with connect(receiver.location) as hub:

        def deliver(events: list[bytes]) -> int:
            hub.backend.ingest(iter([Event("tracking", event) for event in events]), tally := Tally())
            return tally.report.rejected

        yield deliver


@contextmanager
def _endpoint(receiver: Receiver) -> Iterator[Deliver]:
    import httpx

    key = os.environ.get("OPENLINEAGE_API_KEY")
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key.strip()}"} if key else {})
    with httpx.Client(headers=headers, timeout=30) as client:

        def deliver(events: list[bytes]) -> int:
            replies = [client.post(receiver.location, content=documents.clean(event)) for event in events]
            for reply in replies:
                # An event that is outside its token's limits must not hold up those behind it. The hub has kept it.
                is_for_good = reply.status_code in (400, 413, 422) or b'"NotPermittedError"' in reply.content
                if not (reply.is_success or is_for_good):
                    raise HeadwaterError(f"The endpoint answered {reply.status_code} {reply.reason_phrase}.")
            return sum(not reply.is_success for reply in replies)

        yield deliver


@contextmanager
def _unlogged() -> Iterator[None]:
    """The script's log must not gain lines about our requests."""

    def is_the_scripts(record: logging.LogRecord) -> bool:
        return record.threadName != _THREAD_NAME

    loggers = [logging.getLogger(name) for name in _NOISY_LOGGERS]
    for logger in loggers:
        logger.addFilter(is_the_scripts)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_the_scripts)


_TARGET = "HEADWATER_SPOOL_TARGET"
_queues: dict[tuple[Receiver, Path], EventQueue] = {}


def queue_of(receiver: Receiver) -> EventQueue:
    key = receiver, spool_folder()
    return _queues.get(key) or _queues.setdefault(key, EventQueue(*key))


if __name__ == "__main__":
    _queue = queue_of(Receiver(os.environ[_TARGET][1:], os.environ[_TARGET][0] == "1"))
    _queue.drain()
    print(_queue.problem or "")
