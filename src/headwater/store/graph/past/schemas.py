"""Finds when assets' schemas changed. History is read only where the lives of two schemas overlap."""

from collections.abc import Collection, Iterator

from headwater.model import times
from headwater.model.keys import name_key
from headwater.model.lineage.crowding import one_per_schema
from headwater.model.lineage.writes import Write
from headwater.store.db.database import Session
from headwater.store.graph import assets
from headwater.store.graph.facts import StoredFacts
from headwater.store.graph.past.writes import WriteHistory, windows


class SchemaLives:
    def __init__(self, session: Session, facts: StoredFacts, wanted: Collection[str]) -> None:
        self._facts, self._history = facts, WriteHistory(session, facts)
        rows = assets.own_rows(session, set(map(name_key, wanted)))
        writes = {asset: row.summary.writes for asset, row in rows.items()}
        for asset in (asset for asset, row in rows.items() if row.is_crowded):
            for each in assets.older(session, name_key(asset), [assets.SCHEMAS_KEY]).values():
                writes[asset] += each.summary.settled
        facts.load([write for own in writes.values() for write in own])
        self._lives = {asset: lives for asset, own in writes.items() if (lives := one_per_schema(own, facts))}

    def __contains__(self, asset: str) -> bool:
        return asset in self._lives

    def at(self, asset: str, time: int) -> tuple[int, int]:
        """The schema last written by then, or else the first. Returns its key, and the time or that first one's."""
        lives = self._lives[asset]
        *earlier, latest = [life for life in lives if life.earliest <= max(time, lives[0].earliest)]
        time = max(time, latest.earliest)
        if any(life.seen >= latest.earliest for life in earlier):
            found = self._nearest(asset, time, latest.earliest)
            latest = max(found, key=lambda write: (write.since, self._schema(write)), default=latest)
        return self._schema(latest), time

    def changes(self, asset: str) -> list[Write]:
        """Oldest first: every write that changed the schema, among some that didn't."""
        return sorted(set(self._changes(asset)), key=lambda write: (write.since, write.moment))

    def _changes(self, asset: str) -> Iterator[Write]:
        alive_until = read_until = times.BEFORE_ALL
        for life in self._lives.get(asset, ()):
            shared_until = max(life.earliest, min(life.seen, alive_until))
            if shared_until > read_until:
                yield from self._begun(asset, max(life.earliest, read_until + 1), read_until := shared_until)
            if life.earliest <= alive_until:  # the schema that outlives the other may take its place again
                yield from self._nearest(asset, read_until + 1, max(life.seen, alive_until, read_until + 1))
            alive_until = max(alive_until, life.seen)

    def _nearest(self, asset: str, start: int, end: int) -> list[Write]:
        return next(filter(None, (self._begun(asset, *window) for window in windows(start, end))), [])

    def _begun(self, asset: str, earliest: int, latest: int) -> list[Write]:
        return list(filter(self._schema, self._history.begun([asset], earliest, latest).get(asset, ())))

    def _schema(self, write: Write) -> int:
        return int(self._facts.shape(write.shape).schema or 0)
