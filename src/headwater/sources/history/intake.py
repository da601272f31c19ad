"""Feeds the core from files or from a service, through a system's adapter."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import chain, islice
from typing import Protocol, TypeVar

import msgspec
from msgspec import Struct

from headwater.sources import Checkpoint, Context, Item, Rejected, SourceFile, limits, since_of, times
from headwater.sources.history.corrections import Corrections, StoredRun
from headwater.sources.history.executions import Execution, Warehouse
from headwater.sources.history.fetching import Fetch, HistoryInput, Service
from headwater.sources.history.reader import HistoryReader, Position, Sessions, in_order
from headwater.sources.io import READ_ERRORS, read_failure

_Saved = TypeVar("_Saved", bound=Struct)
_LONGEST_GAP = 60 * times.MINUTE
_STRETCHES_KEPT = 8
_LARGEST_SESSIONS = limits.MIB


class Stretch(Struct):
    """The time that one ingest covered, and the sessions that were open at its end."""

    first: int
    last: int
    sessions: msgspec.Raw
    known_from: int = 0
    """When the first of the stretches began whose sessions it went on from."""


class Ingested(Struct):
    """What the ingests of one server's history leave for those after them."""

    stretches: list[Stretch] = []
    rows: dict[str, list[Execution]] = {}
    runs: list[StoredRun] = []

    def before(self, time: int) -> tuple[Sessions, int]:
        """The sessions, and since when they are known. After a longer gap, a ROLLBACK may be missing."""
        earlier = [each for each in self.stretches if each.first < time and 0 <= time - each.last < _LONGEST_GAP]
        latest = max(earlier, key=lambda each: each.last, default=None)
        return (_decoded(latest.sessions, Sessions), latest.known_from) if latest else (Sessions(), time)

    def keep(self, first: int, last: int, sessions: Sessions, known_from: int) -> None:
        others = [each for each in self.stretches if (each.first, each.last) != (first, last)]
        sessions.episodes = {key: each for key, each in sessions.episodes.items() if last - each.ended < _LONGEST_GAP}
        encoded = msgspec.json.encode(sessions)
        if len(encoded) < _LARGEST_SESSIONS:
            self.stretches = [*others, Stretch(first, last, msgspec.Raw(encoded), known_from)][-_STRETCHES_KEPT:]


class Adapter(Protocol):
    """What each module of `systems` has."""

    WAREHOUSE: Warehouse

    def read_file(self, file: SourceFile, reading: HistoryInput) -> Iterable[Execution]: ...

    def connect(self, settings: Mapping[str, str]) -> AbstractContextManager[Service]: ...


def file_items(adapter: Adapter, files: Sequence[SourceFile], context: Context) -> Iterator[Item]:
    if not (namespace := context.settings.get("namespace")):
        cause = f"A query history does not name its server. Give --namespace, such as {adapter.WAREHOUSE.example}."
        yield from (Rejected(file.name, cause) for file in files)
        return
    reading = HistoryInput(context.settings)

    def executions() -> Iterator[Execution]:
        for file in files:
            try:
                yield from adapter.read_file(file, reading)
            except READ_ERRORS as error:
                reading.reject(file.name, read_failure(error))
            file.forget_head()

    warehouse, key = _for_files(adapter.WAREHOUSE, files), f"ingest history {namespace}"
    ingested = _decoded(context.position(key), Ingested)
    rows = warehouse.with_earlier(executions(), ingested.rows) if warehouse.with_earlier else executions()
    ordered = in_order(rows, warehouse, reading)
    opening = list(islice(ordered, 1))
    first = (opening[0].ended or 0) if opening else 0
    sessions, known_from = ingested.before(first)
    corrections = Corrections(ingested.runs, known_from)
    reader = HistoryReader(warehouse, namespace, context, reading, Position(sessions=sessions), corrections)
    yield from reader.items(chain(opening, ordered))
    ingested.runs = corrections.kept
    if (end := reader.next_position) and end.start:
        ingested.keep(first, end.start, end.sessions, known_from)
    yield Checkpoint(key, msgspec.json.encode(ingested).decode())


def pulled_items(adapter: Adapter, context: Context) -> Iterator[Item]:
    """Nothing is stored, and the position stays, unless the whole history could be fetched."""
    with adapter.connect(context.settings) as service:
        namespace = context.settings.get("namespace") or service.namespace
        key, now, since = f"pull history {service.namespace} {namespace}", times.now(), since_of(context)
        position = _decoded(context.position(key), Position)
        if since is not None:
            position = Position(since, counters=position.counters)
        fetch = Fetch(context.settings, position.start, position.counters)
        warehouse = _for_files(adapter.WAREHOUSE, [])
        reader = HistoryReader(warehouse, namespace, context, fetch, position)
        resume_at = max(now - service.lag, min(position.start or 0, now))
        yield from reader.items(in_order(service.executions(fetch), warehouse, fetch, position.start), resume_at)
    if following := reader.next_position:
        following.counters = fetch.counters
        yield Checkpoint(key, msgspec.json.encode(following).decode())


def _for_files(warehouse: Warehouse, files: Sequence[SourceFile]) -> Warehouse:
    is_needless = warehouse.needs_combining and not any(map(warehouse.needs_combining, files))
    return replace(warehouse, sort_key=None) if is_needless else warehouse


def _decoded(saved: str | msgspec.Raw | None, kind: type[_Saved]) -> _Saved:
    """A redaction may have changed it past reading, and then the history is read afresh."""
    try:
        return msgspec.json.decode(saved or "{}", type=kind)
    except msgspec.DecodeError:
        return kind()
