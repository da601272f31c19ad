"""Feeds the core from files or from a service, through a system's adapter."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Protocol

import msgspec

from headwater.sources import Checkpoint, Context, Item, Rejected, SourceFile, since_of, times
from headwater.sources.history.executions import Execution, Warehouse
from headwater.sources.history.fetching import Fetch, HistoryInput, Service
from headwater.sources.history.reader import HistoryReader, Position
from headwater.sources.io import READ_ERRORS, read_failure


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

    warehouse, key = adapter.WAREHOUSE, f"ingest history {namespace}"
    reader = HistoryReader(_for_files(warehouse, files), namespace, context, reading)
    if not warehouse.with_earlier:
        yield from reader.items(executions())
        return
    kept = msgspec.json.decode(context.position(key) or "{}", type=dict[str, list[Execution]])
    yield from reader.items(warehouse.with_earlier(executions(), kept))
    yield Checkpoint(key, msgspec.json.encode(kept).decode())


def pulled_items(adapter: Adapter, context: Context) -> Iterator[Item]:
    """Nothing is stored, and the position stays, unless the whole history could be fetched."""
    with adapter.connect(context.settings) as service:
        namespace = context.settings.get("namespace") or service.namespace
        key, now, since = f"pull history {service.namespace} {namespace}", times.now(), since_of(context)
        position = _decoded(context.position(key))
        if since is not None:
            position = Position(since, counters=position.counters)
        fetch = Fetch(context.settings, position.start, position.counters)
        reader = HistoryReader(_for_files(adapter.WAREHOUSE, []), namespace, context, fetch, position)
        resume_at = max(now - service.lag, min(position.start or 0, now))
        yield from reader.items(service.executions(fetch), resume_at)
    if following := reader.next_position:
        following.counters = fetch.counters
        yield Checkpoint(key, msgspec.json.encode(following).decode())


def _for_files(warehouse: Warehouse, files: Sequence[SourceFile]) -> Warehouse:
    is_needless = warehouse.needs_combining and not any(map(warehouse.needs_combining, files))
    return replace(warehouse, sort_key=None) if is_needless else warehouse


def _decoded(saved: str | None) -> Position:
    return msgspec.json.decode(saved, type=Position) if saved else Position()
