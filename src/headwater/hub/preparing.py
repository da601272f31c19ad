"""Cuts an ingest into deliveries. In a long one, a second process prepares each while the last is committed."""

import gc
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO

import msgspec

from headwater.hub.delivery import Delivery, json_of
from headwater.model import limits
from headwater.model.errors import StoreError
from headwater.model.events import Event as ReadEvent
from headwater.model.events import EventReader
from headwater.model.results import IngestReport, RejectedEvent
from headwater.sources import Event, Item, Rejected
from headwater.store.log import Entry

# Fewer than this are done before another process would have started.
_ITEMS_BEFORE_HELP = 2_000
_BATCH_BYTES = 32 * limits.MIB
_ITEMS_PER_MESSAGE = 100

Portable = tuple[str, bytes] | Item
"""An event travels as a tuple, which pickles several times as fast."""


class _EventEntry(Entry):
    fact: ReadEvent


_Prepared = tuple[list[_EventEntry], list[RejectedEvent], dict[str, str], IngestReport]


def deliveries(items: Iterator[Item], reader: EventReader, sender: str | None) -> Generator[Delivery, None, None]:
    first = _prepared(_batch(items, _ITEMS_BEFORE_HELP), reader, sender)
    following = next(items, None)
    if following is None:
        yield first
        return
    items = chain([following], items)
    helper = _start_helper(reader, sender)
    if helper is None:
        yield first
        for item in items:
            yield _prepared(_batch(chain([item], items)), reader, sender)
        return
    try:
        yield first
        yield from _with_helper(helper, items, reader, sender)
    finally:
        helper.kill()
        with suppress(BrokenPipeError):
            helper.__exit__(None, None, None)


def _batch(items: Iterator[Item], most: int = limits.BATCH_EVENTS) -> Iterator[Portable]:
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


def _start_helper(reader: EventReader, sender: str | None) -> subprocess.Popen[bytes] | None:
    """Not multiprocessing, which would run the caller's script again."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if cores < 2 or not os.path.basename(sys.executable or "").lower().startswith("python"):
        return None
    command = [sys.executable, "-P", "-m", __name__, str(int(reader.fold_paths)), sender or ""]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    try:
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
    except OSError:
        return None


def _with_helper(
    helper: subprocess.Popen[bytes], items: Iterator[Item], reader: EventReader, sender: str | None
) -> Iterator[Delivery]:
    assert helper.stdin and helper.stdout
    decode = msgspec.msgpack.Decoder(_Prepared).decode
    try:
        is_busy = _send(helper.stdin, _batch(items))
        while is_busy:
            delivery = Delivery(reader, sender)
            entries, delivery.refused, delivery.positions, delivery.report = decode(pickle.load(helper.stdout))
            delivery.entries += entries
            del entries
            is_busy = _send(helper.stdin, _batch(items))
            yield delivery
    except (BrokenPipeError, EOFError, pickle.UnpicklingError):
        hint = "Run the same command again: what was stored is kept, and counts as duplicates."
        raise StoreError("The process that prepares events was stopped, perhaps for memory.", hint=hint) from None


def _send(pipe: IO[bytes], batch: Iterator[Portable]) -> bool:
    """Say whether there was anything to send. An empty message ends the batch."""
    any_sent = False
    while message := list(islice(batch, _ITEMS_PER_MESSAGE)):
        pickle.dump(message, pipe)
        any_sent = True
    if any_sent:
        pickle.dump([], pipe)
        pipe.flush()
    return any_sent


def _help(fold_paths: str, sender: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, whose end closes the pipes
    gc.set_threshold(200_000)
    reader = EventReader(fold_paths=fold_paths == "1")
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            # All of it first, so that the parent is free to commit meanwhile.
            messages = list(iter(lambda: pickle.load(sys.stdin.buffer), []))[::-1]
            batch = chain.from_iterable(messages.pop() for _ in range(len(messages)))
            ready = _prepared(batch, reader, sender or None)
            pickle.dump(
                msgspec.msgpack.encode((ready.entries, ready.refused, ready.positions, ready.report)), sys.stdout.buffer
            )
            sys.stdout.buffer.flush()
            del ready


if __name__ == "__main__":
    _help(*sys.argv[1:])
