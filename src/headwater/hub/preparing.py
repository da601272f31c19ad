"""Cuts an ingest into deliveries. In a long one, a second process prepares each while the last is committed."""

from collections.abc import Generator, Iterable, Iterator
from functools import cache
from itertools import chain, islice, repeat

import msgspec

from headwater.hub.delivery import Delivery, json_of
from headwater.model import limits
from headwater.model.events import Event as ReadEvent
from headwater.model.events import EventReader
from headwater.model.results import IngestReport, RejectedEvent
from headwater.sources import Event, Item, Rejected
from headwater.store.log import Entry
from headwater.workers import Worker, usable_cores

# Fewer than this are done before another process would have started.
_ITEMS_BEFORE_HELP = 2_000
_BATCH_BYTES = 32 * limits.MIB

Portable = tuple[str, bytes] | Item
"""An event travels as a tuple, which pickles several times as fast."""


class _EventEntry(Entry):
    fact: ReadEvent


_Prepared = tuple[list[_EventEntry], list[RejectedEvent], dict[str, str], IngestReport]


def deliveries(items: Iterator[Item], reader: EventReader, sender: str | None) -> Generator[Delivery, None, None]:
    first = _prepared(_batch(items, _ITEMS_BEFORE_HELP), reader, sender)
    # Small at first, so that neither process waits long for the other to start.
    sizes = chain([_ITEMS_BEFORE_HELP * factor for factor in (1, 1, 2, 3)], repeat(limits.BATCH_EVENTS))
    batches = (_batch(chain([item], items), size) for item, size in zip(items, sizes, strict=False))
    batch = next(batches, None)
    if batch is None or usable_cores() < 2:
        yield first
        yield from (_prepared(each, reader, sender) for each in chain([batch] if batch else [], batches))
        return
    with Worker[Portable, bytes](_prepared_and_packed, reader.fold_paths, sender) as worker:
        yield first
        worker.submit(batch)
        for batch in batches:
            delivery = _unpacked(worker.result(), reader, sender)
            worker.submit(batch)
            yield delivery
        yield _unpacked(worker.result(), reader, sender)


def _batch(items: Iterator[Item], most: int) -> Iterator[Portable]:
    size = 0
    for item in islice(items, most):
        if isinstance(item, Event):
            body = json_of(item)
            size += len(body)
            yield item.where, body
        else:
            size += len(item.body) if isinstance(item, Rejected) else 0
            yield item
        if size >= _BATCH_BYTES:
            return


def _prepared(batch: Iterable[Portable], reader: EventReader, sender: str | None) -> Delivery:
    delivery = Delivery(reader, sender)
    for item in batch:
        if isinstance(item, tuple):
            delivery.add_event(*item)
        else:
            delivery.add(item)
    return delivery


@cache
def _workers_reader(fold_paths: bool) -> EventReader:
    return EventReader(fold_paths=fold_paths)


def _prepared_and_packed(batch: Iterator[Portable], fold_paths: bool, sender: str | None) -> bytes:
    ready = _prepared(batch, _workers_reader(fold_paths), sender)
    return msgspec.msgpack.encode((ready.entries, ready.refused, ready.positions, ready.report))


def _unpacked(packed: bytes, reader: EventReader, sender: str | None) -> Delivery:
    delivery = Delivery(reader, sender)
    entries, delivery.refused, delivery.positions, delivery.report = msgspec.msgpack.decode(packed, type=_Prepared)
    delivery.entries += entries
    return delivery
