"""Reads only as much of an asset's history as its summary lacks, in windows of time that grow."""

from collections.abc import Collection, Iterator

from headwater.model import times
from headwater.model.keys import name_key
from headwater.model.lineage.lookback import Lookback
from headwater.model.lineage.writes import Summary, Write, essential
from headwater.store.db.database import Session
from headwater.store.graph import assets
from headwater.store.graph.facts import StoredFacts, decode_write

_FIRST_WINDOW, _GROWTH = 15 * times.MINUTE, 4
_BEGUN = "SELECT name, body FROM hw_writes WHERE name {keys} AND since >= ? AND since <= ?"
# The sum keeps the planner from reading the whole history by its primary key.
_LASTING = "SELECT name, body FROM hw_writes WHERE name {keys} AND until >= ? AND until <= ? AND since + 0 < ?"


def windows(start: int, end: int) -> Iterator[tuple[int, int]]:
    """From one time to the other, in either direction. Each is its earliest and its latest time."""
    step, width = (1 if end >= start else -1), _FIRST_WINDOW
    while (left := (end - start) * step) >= 0:
        far = start + step * min(width, left)
        yield min(start, far), max(start, far)
        start, width = far + step, width * _GROWTH


class WriteHistory:
    def __init__(self, session: Session, facts: StoredFacts) -> None:
        self._session, self._facts = session, facts

    def as_of(self, keys: Collection[int], at: int) -> dict[str, list[Write]]:
        """For each written asset, writes that give the same lineage at that time as all of them do."""
        rows = assets.kept(self._session, keys)
        found = {asset: row.summary.writes for asset, row in rows.items()}
        self._facts.load([write for writes in found.values() for write in writes])
        if at == times.AFTER_ALL:
            return found
        lookbacks = {
            asset: Lookback(asset, rows[asset].summary, self._facts, at)
            for asset, writes in found.items()
            if any(write.seen > at or write.claims for write in writes)
        }
        # A child run that began later had not yet superseded its parent.
        claimed = [asset for asset in lookbacks if any(write.claims for write in found[asset])]
        for asset, writes in self._read(_LASTING, self._names(claimed), at + 1, times.AFTER_ALL, at + 1).items():
            lookbacks[asset].add(writes)
        self._look_back(lookbacks, at)
        self._add_families(lookbacks)
        return found | {asset: each.settled + each.fresh for asset, each in lookbacks.items()}

    def without(self, asset: str, summary: Summary, removed: Collection[Write]) -> Summary:
        """The summary, once hw_writes has lost some writes."""
        lookback = Lookback(asset, summary, self._facts, removed=removed)
        self._look_back({asset: lookback}, lookback.start)
        if lookback.has_lost:
            self._add_families({asset: lookback})
        for kind, span in lookback.undated(removed).items():
            any(lookback.date(kind, self.begun([asset], *window).get(asset, ())) for window in windows(*span))
        families = {write.family for write in lookback.fresh}
        return Summary(essential(lookback.settled, asset, self._facts, families), lookback.fresh)

    def begun(self, wanted: Collection[str], earliest: int, latest: int) -> dict[str, list[Write]]:
        """The writes that began to count between two times."""
        return self._read(_BEGUN, self._names(wanted), earliest, latest)

    def of_families(self, wanted: dict[str, set[int]]) -> dict[str, list[Write]]:
        owner = {family ^ key: asset for key, asset in self._names(wanted).items() for family in wanted[asset]}
        return self._read("SELECT family, body FROM hw_writes WHERE family {keys}", owner)

    def _look_back(self, lookbacks: dict[str, Lookback], start: int) -> None:
        owner = self._names([asset for asset, each in lookbacks.items() if not each.has_enough(times.AFTER_ALL)])
        for floor, ceiling in windows(start, times.BEFORE_ALL):
            if not owner:
                return
            lasting = self._read(_LASTING, owner, floor, times.AFTER_ALL if ceiling == start else ceiling, floor)
            for asset, writes in [*self._read(_BEGUN, owner, floor, ceiling).items(), *lasting.items()]:
                lookbacks[asset].add(writes)
            owner = {key: asset for key, asset in owner.items() if not lookbacks[asset].has_enough(floor)}

    def _add_families(self, lookbacks: dict[str, Lookback]) -> None:
        wanted = {asset: own for asset, each in lookbacks.items() if (own := each.families(is_partial=False))}
        for asset, writes in self.of_families(wanted).items():
            lookbacks[asset].add(writes)

    def _names(self, wanted: Collection[str]) -> dict[int, str]:
        return {name_key(name): asset for asset, names in self._facts.members(wanted).items() for name in names}

    def _read(self, sql: str, owner: dict[int, str], *values: int) -> dict[str, list[Write]]:
        found: dict[str, list[Write]] = {}
        for key, body in self._session.rows_in(sql, owner, *values):
            found.setdefault(owner[key], []).append(decode_write(body))
        if found:
            self._facts.load([write for writes in found.values() for write in writes])
        return found
