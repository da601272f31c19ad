"""How much an asset is read, and by whom."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from headwater.answers.impact.readers import is_among
from headwater.model import times
from headwater.model.events.contents import EVERY_COLUMN
from headwater.model.events.usage import UNKNOWN_COLUMNS, ReadSum, scope_of, statements_of, total
from headwater.model.results.usage import Readership, Usage
from headwater.store.catalog import usage
from headwater.store.db.database import Session
from headwater.store.graph import merges
from headwater.store.log import retention

_LATELY_DAYS = 30


class Window(NamedTuple):
    """The stretch of one scope's history that an answer rests on."""

    scope: str
    since: int
    statements: list[ReadSum]

    @property
    def first(self) -> int:
        return max(self.since, min(each.first for each in self.statements))

    @property
    def last(self) -> int:
        return max(each.last for each in self.statements)

    @property
    def days(self) -> int:
        return len({each.last // times.DAY for each in self.statements})


class AssetReads(NamedTuple):
    window: Window
    sums: list[ReadSum]


def usage_of(session: Session, assets: Collection[str], column: str | None = None) -> dict[str, Usage]:
    """The reads of each asset, or of its column, in the last 30 days of its history. One with none is left out."""
    return {asset: _summed(*found, column) for asset, found in reads_of(session, assets, _LATELY_DAYS).items()}


def reads_of(session: Session, assets: Collection[str], days: int, until: int | None = None) -> dict[str, AssetReads]:
    """In the days before a time, or else before the end of each one's history."""
    if not usage.any_exist(session):
        return {}
    members = merges.members(session, assets)
    owner = {name: asset for asset in assets for name in members.get(asset, [asset])}
    scopes, pruned = {name: scope_of(name) for name in owner}, retention.time_of(session)
    ends, windows = usage.last_times(session, {*map(statements_of, scopes.values())}), {}
    for scope in set(scopes.values()):
        if (end := ends.get(subject := statements_of(scope))) is not None:
            since = max((until or end) - days * times.DAY, pruned)
            if statements := [each for _, each in usage.sums(session, [subject], since)]:
                windows[scope] = Window(scope, since, statements)
    found = {owner[name]: AssetReads(windows[scope], []) for name, scope in sorted(scopes.items()) if scope in windows}
    for name, each in usage.sums(
        session, owner, min((each.since for each in windows.values()), default=times.AFTER_ALL)
    ):
        if (own := found.get(owner[name])) and each.last >= own.window.since:
            own.sums.append(each)
    return found


def columns_read(session: Session, asset: str) -> set[str]:
    """A table that is only queried has no other known columns."""
    found = reads_of(session, [asset], _LATELY_DAYS).get(asset)
    return {name for each in (found.sums if found else ()) for name in each.columns} - {EVERY_COLUMN, UNKNOWN_COLUMNS}


def reads_column(reads: ReadSum, column: str) -> bool:
    return EVERY_COLUMN in reads.columns or is_among(column, reads.columns)


def _summed(window: Window, sums: list[ReadSum], column: str | None) -> Usage:
    sure = [each for each in sums if column is None or reads_column(each, column)]
    possible = [each for each in sums if column is not None and UNKNOWN_COLUMNS in each.columns]
    by_reader = defaultdict(list)
    for each in sure:
        by_reader[each.name, each.via].append(each)
    readers = [Readership(*key, total(own), times.to_datetime(_last(own))) for key, own in by_reader.items()]
    readers.sort(key=lambda each: (-each.reads, each.user or "", each.via or ""))
    count = readers[0].reads if len(readers) == 1 else total(sure)
    return Usage(
        count,
        readers,
        times.to_datetime(_last(sure)) if sure else None,
        times.to_datetime(window.first),
        times.to_datetime(window.last),
        window.days,
        max(0, total(sure + possible) - count) if possible else 0,
    )


def _last(sums: Iterable[ReadSum]) -> int:
    return max(each.last for each in sums)
