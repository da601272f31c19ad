"""Sums the reads in a query history by day, and makes the events that carry the sums."""

import re
from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple

import msgspec

from headwater.model import times
from headwater.model.events.usage import HASH_DIGITS, QUERY, SAMPLE, USAGE_FACET, ReadSum, SummedReads, UsageFacet
from headwater.model.lineage.query_history import HISTORY_NAMESPACE
from headwater.sources.events.facets import envelope, facet
from headwater.sources.items import Event
from headwater.sources.names.datasets import Dataset

_MOST_HELD = 1_000_000
_SUM_WEIGHT = 10
_EVENT_CHARACTERS = 500_000


class Reads(NamedTuple):
    """What one statement read."""

    tables: tuple[tuple[Dataset, tuple[str, ...]], ...] = ()
    """Each with its columns, in lower case. `*` is all of them, and `UNKNOWN_COLUMNS` any."""
    only_reads: bool = False
    unseen: str | None = None
    """Why it may have read any other table."""
    words: tuple[str, ...] = ()
    """If it was not understood: the words in it, in lower case."""


class _Sum:
    __slots__ = ("count", "first", "hashes", "last")

    def __init__(self, time: int) -> None:
        self.first = self.last = time
        self.count, self.hashes = 0, list[bytes]()


def _hash(id: str) -> bytes:
    return sha256(id.encode("utf-8", "replace")).digest()[: HASH_DIGITS // 2]


class UsageCounter:
    """Call `events` when it `is_full`, and at the end."""

    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        self.server = re.sub(r"^.*://(?:.*@)?|[/?].*", "", namespace)
        self._sums: dict[tuple[int, bool, str, str | None, str | None, tuple[str, ...]], _Sum] = {}
        self._held = 0

    @property
    def is_full(self) -> bool:
        return self._held > _MOST_HELD

    def add(
        self,
        id: str,
        time: int,
        database: str | None,
        user: str | None,
        via: str | None,
        reads: Reads,
        calls: tuple[int, int] | None = None,
    ) -> None:
        """`id` is the statement's. With `calls`, it stands for those of a counter, from one count to another."""
        if calls:
            count, hashes = calls[1] - calls[0], [_hash(f"{id.rpartition('-')[0]} {n}") for n in range(*calls)[:SAMPLE]]
        else:
            count, hashes = 1, [_hash(id)]
        day, place = time // times.DAY, f"{database}._._" if database else "_"
        kind = reads.unseen or ("It was not understood." if reads.words else QUERY if reads.only_reads else None)
        keys = [(day, True, table.name, user, via, columns) for table, columns in reads.tables]
        for key in (*keys, (day, False, place, None, kind, () if reads.unseen else reads.words)) if count else ():
            if (found := self._sums.get(key)) is None:
                found = self._sums[key] = _Sum(time)
                self._held += _SUM_WEIGHT
            found.count += count
            found.hashes += hashes
            self._held += len(hashes)
            if time > found.last:
                found.last = time
            elif time < found.first:
                found.first = time
            if len(found.hashes) > 2 * SAMPLE:
                self._held -= len(found.hashes) - SAMPLE
                found.hashes = sorted(found.hashes)[:SAMPLE]

    def events(self) -> Iterator[Event]:
        """Each has the sums of one day. The counter is empty afterwards."""
        sums, self._sums, self._held = self._sums, {}, 0
        held: dict[tuple[bool, str], list[ReadSum]] = {}
        size = last_day = 0
        for key in sorted(sums, key=str):
            (day, is_table, name, user, via, columns), found = key, sums.pop(key)
            if held and (day != last_day or size > _EVENT_CHARACTERS):
                yield self._event(held)
                held, size = {}, 0
            sample = b"".join(sorted(set(found.hashes))[:SAMPLE]).hex()
            count = found.count if found.count > len(found.hashes) else len(set(found.hashes))
            held.setdefault((is_table, name), []).append(
                ReadSum(found.first, found.last, count, sample, user, via, columns)
            )
            size, last_day = size + 200 + len(sample) + 20 * len(columns), day
        if held:
            yield self._event(held)

    def _event(self, held: dict[tuple[bool, str], list[ReadSum]]) -> Event:
        usage = UsageFacet()
        for (is_table, name), sums in held.items():
            (usage.tables if is_table else usage.statements).append(SummedReads(self._namespace, name, sums))
        time = times.to_text(max(each.last for sums in held.values() for each in sums))
        job = {
            "namespace": HISTORY_NAMESPACE,
            "name": f"{self.server}/usage",
            "facets": {USAGE_FACET: facet(**msgspec.to_builtins(usage))},
        }
        return Event(f"the reads of {time[:10]}", envelope("JobEvent", eventTime=time, job=job))
