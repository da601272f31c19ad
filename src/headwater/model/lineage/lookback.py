"""Works out which forgotten writes a summary needs back, for a view of the past or after writes were taken back."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from headwater.model import times
from headwater.model.lineage.shapes import Effect
from headwater.model.lineage.writes import DROPS, Facts, Moment, Summary, Write, WriteKind, kind_of, undominated


@dataclass
class _Alike:
    """The known writes of one kind."""

    writes: set[Write] = field(default_factory=set)
    first: int | None = None
    """The earliest `since`, if the summary has forgotten some."""
    until: int = times.BEFORE_ALL
    """No forgotten write was seen later than this, or comes later in the order of runs than `top`."""
    top: tuple[int, str] = (times.BEFORE_ALL, "")


class Lookback:
    """It is given an asset's writes from `start` backwards, until `has_enough`, and then the `families`."""

    def __init__(
        self, asset: str, summary: Summary, facts: Facts, at: int = times.AFTER_ALL, removed: Collection[Write] = ()
    ) -> None:
        self._asset, self._facts, self._at = asset, facts, at
        self.fresh = [write for write in summary.fresh if write.since <= at and write not in removed]
        self._kinds: dict[WriteKind, _Alike] = defaultdict(_Alike)
        self._short: set[WriteKind] = set()
        self._oldest_drop: Moment = (times.BEFORE_ALL, 0, "")
        """The summary has every drop from this one on."""
        self.has_lost = False
        """Whether the summary itself had one of the removed writes."""
        for kind, writes in self._by_kind(summary.settled).items():
            alike, own = self._kinds[kind], {replace(write, first=None) for write in writes}
            is_hit = not own.isdisjoint(removed)
            self.has_lost |= is_hit
            if standing_in := [write for write in writes if write.first is not None]:
                alike.first, alike.top = min(w.earliest for w in writes), max(w.order for w in writes)
                alike.until = max(write.seen for write in standing_in)
                if kind == DROPS:
                    self._oldest_drop = max(write.moment for write in standing_in)
                    own = {write for write in own if write.moment >= self._oldest_drop}
                if alike.first <= at and (is_hit or alike.until > at or kind == DROPS):
                    self._short.add(kind)
            alike.writes = {write for write in own if write.since <= at and write not in removed}
        self._short = {kind for kind in self._short if not self._is_enough(kind, times.AFTER_ALL)}
        self.start = min(at, max((self._kinds[kind].until for kind in self._short), default=at))

    def _by_kind(self, writes: Iterable[Write]) -> dict[WriteKind, list[Write]]:
        found = defaultdict(list)
        for write in writes:
            found[kind_of(write, self._asset, self._facts)].append(write)
        return found

    def add(self, writes: Iterable[Write]) -> None:
        for kind, own in self._by_kind(w for w in writes if w.since <= self._at and w not in self.fresh).items():
            if kind != DROPS or kind in self._short:
                self._kinds[kind].writes.update(own)

    def has_enough(self, floor: int) -> bool:
        """Given that every write which was seen between `floor` and `start` has been added."""
        return all(self._is_enough(kind, floor) for kind in self._short)

    def _is_enough(self, kind: WriteKind, floor: int) -> bool:
        alike = self._kinds[kind]
        if alike.first is None or alike.first >= floor:
            return True
        if kind != DROPS:
            return any(w.seen >= floor and (w.started >= floor or w.order >= alike.top) for w in alike.writes)
        # It takes the drop that the asset was last brought back from.
        written = [self._moment(w) for w in self._known if self._facts.shape(w.shape).effect is Effect.WRITE]
        return bool(written) and any(
            self._moment(drop) <= max(written)
            and (drop.seen >= floor or (alike.until <= self._at and drop.moment >= self._oldest_drop))
            for drop in alike.writes
        )

    def _moment(self, write: Write) -> Moment:
        return min(write.seen, self._at), write.started, write.run

    @property
    def _known(self) -> list[Write]:
        return [write for alike in self._kinds.values() for write in alike.writes]

    def families(self, *, is_partial: bool) -> set[int]:
        """Those that may win, and may have forgotten members. `is_partial` says that whole kinds may be missing."""
        if not any(write.family for write in self._known + self.fresh):
            return set()
        leading: dict[int, set[int]] = defaultdict(set)
        hiding: dict[int, set[int]] = defaultdict(set)
        for write in self.fresh:
            leading[self._facts.shape(write.shape).job].add(write.family)
        for alike in self._kinds.values():
            # A write that its children had not yet superseded then leads a kind of its own.
            leaders = undominated(replace(w, seen=min(w.seen, self._at)) for w in alike.writes)
            for write in leaders + [write for write in alike.writes if write.claims]:
                job = self._facts.shape(write.shape).job
                leading[job].add(write.family)
                if alike.first is not None:
                    hiding[job].add(write.family)
        return {each for job, own in leading.items() for each in own if each and (is_partial or hiding[job] - {each})}

    def undated(self, removed: Iterable[Write]) -> dict[WriteKind, tuple[int, int]]:
        """The kinds that have lost their first write, each with the times between which the next one lies."""
        return {
            kind: (alike.first, min(write.since for write in alike.writes))
            for kind, writes in self._by_kind(removed).items()
            if (alike := self._kinds[kind]).writes and alike.first is not None
            if any(write.since == alike.first for write in writes)
        }

    def date(self, kind: WriteKind, writes: Iterable[Write]) -> bool:
        """Takes the kind's first time from the writes, and says whether they had one."""
        if own := self._by_kind(write for write in writes if write not in self.fresh).get(kind):
            self._kinds[kind].first = min(write.since for write in own)
        return bool(own)

    @property
    def settled(self) -> list[Write]:
        found = []
        for (_, _, is_superseded), alike in self._kinds.items():
            writes = sorted(alike.writes, key=lambda write: write.moment)
            if alike.first is not None and not (is_superseded and self._at != times.AFTER_ALL):
                stand_ins = 1 if alike is self._kinds.get(DROPS) else len(writes)
                writes[:stand_ins] = [replace(write, first=alike.first) for write in writes[:stand_ins]]
            found += writes
        return found
