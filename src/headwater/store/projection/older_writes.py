"""Keeps a crowded asset's row small, by moving the older part of its summary to hw_older_writes and back."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from headwater.model import times
from headwater.model.keys import name_key, pack
from headwater.model.lineage.crowding import Crowding, one_per_schema
from headwater.model.lineage.shapes import Effect
from headwater.model.lineage.writes import Summary, Write, essential, kind_of
from headwater.store import schema
from headwater.store.db.database import Row, Session
from headwater.store.graph import assets
from headwater.store.graph.assets import StoredSummary
from headwater.store.graph.facts import StoredFacts
from headwater.store.graph.values import Values


def feeders_of(asset: str, writes: Iterable[Write], facts: StoredFacts) -> set[int]:
    sources = {name for shape in {write.shape for write in writes} for name, _ in facts.shape(shape).sources}
    return set(map(name_key, {facts.shown.get(name, name) for name in sources} - {asset}))


class OlderWrites:
    def __init__(self, session: Session, values: Values, facts: StoredFacts, row: StoredSummary) -> None:
        self._session, self._facts, self._row, self._key = session, facts, row, name_key(row.asset)
        self._crowding = Crowding(row.asset, facts, values.mappings.__getitem__)

    @property
    def _moved_until(self) -> int:
        return times.BEFORE_ALL if self._row.moved_until is None else self._row.moved_until

    def move_out(self) -> None:
        row, summary = self._row, self._row.summary
        if not self._crowding.is_due(summary.settled):
            return
        if row.is_crowded:
            self._bring_back({write.shape for write in summary.settled})
        writes = essential(summary.settled, row.asset, self._facts, {write.family for write in summary.fresh})
        leaving, by_shape = self._crowding.leaving(writes), defaultdict(list)
        for write in writes:
            by_shape[write.shape].append(write)
        gone = [write for write in writes if write.shape in leaving]
        summary.settled = [write for write in writes if write.shape not in leaving]
        row.moved_until = max([self._moved_until, *(write.seen for write in gone)])
        row.until_review -= sum(until == times.AFTER_ALL for until in leaving.values())
        row.feeders = sorted(feeders_of(row.asset, summary.writes, self._facts))
        rows = [self._stored(shape, until, by_shape[shape]) for shape, until in leaving.items()]
        rows += self._first_writes([w for w in writes if leaving.get(w.shape, times.AFTER_ALL) < times.AFTER_ALL])
        rows += self._naming([w for w in writes if leaving.get(w.shape) == times.AFTER_ALL])
        lives = one_per_schema(self._read([assets.SCHEMAS_KEY]).get(assets.SCHEMAS_KEY, []) + gone, self._facts)
        self._session.put(schema.OLDER_WRITES, [*rows, self._stored(assets.SCHEMAS_KEY, None, lives)])

    def _read(self, keys: Collection[int]) -> dict[int, list[Write]]:
        found = {key: each.summary.settled for key, each in assets.older(self._session, self._key, keys).items()}
        self._facts.load([write for writes in found.values() for write in writes])
        return found

    def _first_writes(self, ended: list[Write]) -> list[Row]:
        new = self._crowding.first_writes(ended)
        keys = {assets.first_writes_key(*pair): pair for pair in new}
        old = self._read(keys)
        return [
            self._stored(key, None, self._crowding.earliest(old.get(key, []) + new[job, source], source))
            for key, (job, source) in keys.items()
        ]

    def _naming(self, current: list[Write]) -> list[Row]:
        new = self._crowding.naming(current)
        keys = {assets.naming_key(name): name for name in new}
        old = self._read(keys)
        return [
            self._stored(key, None, self._crowding.naming(old[key] + new[name])[name] if key in old else new[name])
            for key, name in keys.items()
        ]

    def _stored(self, key: int, until: int | None, writes: list[Write]) -> Row:
        asset = self._row.asset
        feeders = [] if until is None else sorted(feeders_of(asset, writes, self._facts))
        return self._key, key, until, pack(StoredSummary(asset, Summary(writes, []), feeders))

    def can_lose(self, removed: Collection[Write], added: Collection[Write]) -> bool:
        """Whether what was moved out still holds: each write is recent, or gives way to one of its kind and time."""
        asset, facts, summary = self._row.asset, self._facts, self._row.summary
        seen = {(kind_of(write, asset, facts), write.since): write.seen for write in added}
        lost = [w for w in removed if seen.get((kind_of(w, asset, facts), w.since), times.BEFORE_ALL) < w.seen]
        left = {replace(write, first=None) for write in (*summary.writes, *added)}.difference(lost)
        if not lost:
            return True
        # The row alone must go on telling the schema.
        newer = [facts.shape(write.shape) for write in left if write.seen > self._moved_until]
        had_schema = any(facts.shape(write.shape).schema is not None for write in lost)
        return (
            all(write.since > self._moved_until for write in lost)
            and any(shape.effect is Effect.WRITE for shape in newer)
            and (not had_schema or any(shape.schema is not None for shape in newer))
            and feeders_of(asset, lost, facts) <= feeders_of(asset, left, facts)
        )

    def bring_back_for(self, removed: Collection[Write]) -> None:
        """The writes of the same shapes, and those that the removed ones may have ended."""
        sql = "SELECT key FROM hw_older_writes WHERE asset = ? AND until >= ? AND until <= ?"
        ended = {key for w in removed for (key,) in self._session.rows(sql, self._key, w.since, w.seen)}
        self._bring_back(ended.union(write.shape for write in removed))

    def _bring_back(self, shapes: Collection[int]) -> None:
        found = self._read(shapes)
        self._session.rows_in("DELETE FROM hw_older_writes WHERE key {keys} AND asset = ?", found, self._key)
        self._row.summary.settled += [write for writes in found.values() for write in writes]

    def forget(self) -> None:
        """Before the summary is made again from the whole history."""
        self._row.feeders = assets.kept(self._session, [self._key])[self._row.asset].feeders
        if self._row.skipped:
            self._session.rows("DELETE FROM hw_skips WHERE asset = ?", self._key)
        self._row.moved_until, self._row.skipped, self._row.until_review = None, [], 0
        self._session.rows("DELETE FROM hw_older_writes WHERE asset = ?", self._key)
