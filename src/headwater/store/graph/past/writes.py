"""Reads only as much of an asset's history as its summary lacks, in windows of time that grow."""

from collections.abc import Callable, Collection, Iterator

from headwater.model import times
from headwater.model.keys import name_key
from headwater.model.lineage import skipping
from headwater.model.lineage.crowding import ANY_SOURCE
from headwater.model.lineage.edge_resolver import EdgeResolver
from headwater.model.lineage.lookback import Lookback
from headwater.model.lineage.shapes import Effect
from headwater.model.lineage.writes import Summary, Write, essential
from headwater.store.db.database import Session
from headwater.store.graph import assets
from headwater.store.graph.assets import StoredSummary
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


Sufficiency = Callable[[StoredSummary, EdgeResolver, int], bool]
"""Whether some writes will do, if they lack only the jobs that could be skipped by a time."""


def tells_schema(row: StoredSummary, resolver: EdgeResolver, floor: int) -> bool:
    """And whether the asset is dropped."""
    skipped = [each for each in row.skipped if each.reason in (skipping.WRITTEN, skipping.DESCRIBED)]
    return skipping.holds(skipped, skipping.WriteLimits(resolver).limit, floor)


class WriteHistory:
    def __init__(self, session: Session, facts: StoredFacts) -> None:
        self._session, self._facts = session, facts

    def as_of(
        self, keys: Collection[int], at: int, *, ever: bool = False, is_enough: Sufficiency | None = None
    ) -> dict[str, list[Write]]:
        """For each written asset, writes that give the same edges at that time as all of them do.

        With `is_enough`, replaced jobs are left out as far as it allows.
        """
        rows, found = {}, {}
        for asset, row in assets.own_rows(self._session, keys).items():
            if row.skipped and is_enough and not ever:
                found[asset] = self._without_skipped(row, at, is_enough)
            else:
                rows[asset] = assets.with_older(self._session, row, times.BEFORE_ALL if ever or row.skipped else at)
        return self._completed(rows, at, ever) | found

    def _without_skipped(self, row: StoredSummary, at: int, is_enough: Sufficiency) -> list[Write]:
        for floor in assets.floors(self._session, name_key(row.asset), at):
            writes = self._completed({row.asset: assets.with_older(self._session, row, floor)}, at, False)[row.asset]
            if floor == times.BEFORE_ALL or is_enough(row, EdgeResolver(row.asset, writes, self._facts, at), floor):
                break
        return writes

    def _completed(self, rows: dict[str, StoredSummary], at: int, ever: bool) -> dict[str, list[Write]]:
        found = {asset: row.summary.writes for asset, row in rows.items()}
        self._facts.load([write for writes in found.values() for write in writes])
        crowded = {asset for asset, row in rows.items() if row.is_crowded}
        if at == times.AFTER_ALL and not crowded:
            return found
        changed = {
            asset
            for asset, writes in found.items()
            if any(write.seen > at or write.claims or (write.family and asset in crowded) for write in writes)
            and (asset in crowded or at != times.AFTER_ALL)
        }
        with_ended = {asset for asset in crowded if assets.has_ended_writes(self._session, name_key(asset))}
        lookbacks = {asset: Lookback(asset, rows[asset].summary, self._facts, at) for asset in changed | with_ended}
        # A child run that began later had not yet superseded its parent.
        claimed = [asset for asset in lookbacks if asset in crowded or any(write.claims for write in found[asset])]
        for asset, writes in self._read(_LASTING, self._names(claimed), at + 1, times.AFTER_ALL, at + 1).items():
            lookbacks[asset].add(writes)
        self._look_back(lookbacks, at)
        self._add_families(lookbacks, crowded)
        found |= {asset: each.settled + each.fresh for asset, each in lookbacks.items()}
        for asset in () if ever else with_ended:
            found[asset] += self._dating(asset, found[asset], at)
        return found

    def _dating(self, asset: str, writes: list[Write], at: int) -> list[Write]:
        """Those of a crowded asset's ended writes that say when its current edges were first and last seen."""
        key, flows = name_key(asset), EdgeResolver(asset, writes, self._facts, at).flows
        by_key = {assets.first_writes_key(flow.job, ANY_SOURCE): flow for flow in flows}
        found, wanted, between = assets.older(self._session, key, by_key), set[int](), list[Write]()
        for flow in map(by_key.__getitem__, found):
            wanted.update(assets.first_writes_key(flow.job, source) for each in flow.current for source in each.sources)
            # Between the runs that count together, another may have had one of their edges.
            if len(seen := {each.seen for each in flow.current + flow.current_columns if each.write.family}) > 1:
                between += self._seen_between(self._names([asset]), min(seen), max(seen)).get(asset, [])
        found |= assets.older(self._session, key, wanted)
        self._facts.load(first := [write for each in found.values() for write in each.summary.settled])
        return first + between

    def deciding_schemas(self, keys: Collection[int], at: int) -> dict[str, list[Write]]:
        """Writes that tell each asset's columns, and whether it is dropped."""
        if at != times.AFTER_ALL:
            return self.as_of(keys, at, is_enough=tells_schema)
        rows = assets.own_rows(self._session, keys)
        found = {asset: row.summary.writes for asset, row in rows.items()}
        self._facts.load([write for writes in found.values() for write in writes])
        # Whether a drop in code holds depends on every other job.
        doubtful = {
            name_key(asset)
            for asset, row in rows.items()
            for write in (found[asset] if row.is_crowded else ())
            if (shape := self._facts.shape(write.shape)).effect is Effect.DROP and shape.evidence == "parsed"
        }
        return found | self.as_of(doubtful, at)

    def naming(self, keys: Collection[int], named: Collection[str]) -> dict[str, list[Write]]:
        """Writes that name the columns of `named`. A crowded asset's may name some that its jobs no longer use."""
        found, wanted = {}, list(map(assets.naming_key, named))
        for asset, row in assets.own_rows(self._session, keys).items():
            older = assets.older(self._session, name_key(asset), wanted).values() if row.is_crowded else ()
            found[asset] = row.summary.writes + [write for each in older for write in each.summary.settled]
        self._facts.load([write for writes in found.values() for write in writes])
        return found

    def last_naming(self, keys: Collection[int], named: Collection[str], at: int) -> dict[str, list[Write]]:
        """Each job's latest writes. Of the skipped jobs, only those that first named each column of `named`."""
        wanted, stand_ins = list(map(assets.naming_key, named)), dict[str, list[Write]]()

        def is_enough(row: StoredSummary, resolver: EdgeResolver, floor: int) -> bool:
            older = assets.older(self._session, name_key(row.asset), wanted).values()
            self._facts.load(first := [w for each in older for w in each.summary.settled if w.since <= at])
            shapes, read = ({write.shape for write in writes} for writes in (first, resolver.writes))
            jobs = {self._facts.shape(shape).job for shape in shapes}
            stand_ins[row.asset] = [write for write in first if write.shape not in read]
            return jobs.isdisjoint(self._facts.shape(shape).job for shape in read - shapes)

        found = self.as_of(keys, at, is_enough=is_enough)
        return {asset: writes + stand_ins.get(asset, []) for asset, writes in found.items()}

    def without(self, row: StoredSummary, removed: Collection[Write]) -> Summary:
        """Its summary, once hw_writes has lost some writes."""
        asset, lookback = row.asset, Lookback(row.asset, row.summary, self._facts, removed=removed)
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
            for asset, writes in self._seen_between(owner, floor, ceiling, is_first=ceiling == start).items():
                lookbacks[asset].add(writes)
            owner = {key: asset for key, asset in owner.items() if not lookbacks[asset].has_enough(floor)}

    def _seen_between(
        self, owner: dict[int, str], floor: int, ceiling: int, *, is_first: bool = True
    ) -> dict[str, list[Write]]:
        """Those that lasted past the ceiling are left to the first window."""
        found, until = self._read(_BEGUN, owner, floor, ceiling), times.AFTER_ALL if is_first else ceiling
        for asset, writes in self._read(_LASTING, owner, floor, until, floor).items():
            found.setdefault(asset, []).extend(writes)
        return found

    def _add_families(self, lookbacks: dict[str, Lookback], crowded: Collection[str] = ()) -> None:
        wanted = {
            asset: own for asset, each in lookbacks.items() if (own := each.families(is_partial=asset in crowded))
        }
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
