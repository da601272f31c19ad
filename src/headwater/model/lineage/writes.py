"""An asset's history of writes, and a summary that caches the writes which determine its current lineage."""

from collections.abc import Callable, Collection, Iterable
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from headwater.model import times
from headwater.model.events.contents import Value
from headwater.model.lineage.shapes import Effect, Shape

Moment = tuple[int, int, str]
WriteKind = tuple[int, bool, bool]
"""A shape, whether the write only adds, and whether it is superseded. Later writes of a kind hide earlier ones."""

DROPS: WriteKind = (0, False, False)

_WRITE = Effect.WRITE


class Write(Value, frozen=True):
    """The effect of one successful attempt, or of one declaration, on one output."""

    shape: int
    started: int
    run: str
    since: int
    """When it began to count."""
    seen: int
    family: int = 0
    """Shared by one job's writes under one parent run. 0 for a drop, and for a run with no parent."""
    adds_only: bool = False
    claims: int = 0
    """The key of a tuple of Claim, or 0."""
    first: int | None = None
    """In a summary that has forgotten writes of its kind: the earliest `since` among them all."""
    wait: int = 0
    """How long before `since` its attempt had begun. This and the rest let `why` judge a run without reading it."""
    rows: int | None = None
    code: int = 0
    streams: bool = False
    tells_of_inputs: bool = False

    @property
    def began(self) -> int:
        return self.since - self.wait

    @property
    def earliest(self) -> int:
        return self.since if self.first is None else self.first

    @property
    def order(self) -> tuple[int, str]:
        """Runs are ordered by their earliest event."""
        return self.started, self.run

    @property
    def moment(self) -> Moment:
        """When it was last seen writing, which decides whether it came after a drop."""
        return self.seen, self.started, self.run


class Claim(Value, frozen=True):
    """Records that a child run reported the inputs of an output, which overrides its parent's edges."""

    target: str
    sources: tuple[str, ...]
    time: int


class Endings(Value, frozen=True):
    """The latest declaration of a job, and the latest time that it was retired."""

    declared: tuple[int, str] = (times.BEFORE_ALL, "")
    retired: int = times.BEFORE_ALL


class Facts(Protocol):
    """The shapes, jobs and merges that the rules need to look up while they resolve writes."""

    @property
    def shape(self) -> Callable[[int], Shape]: ...
    @property
    def claims(self) -> Callable[[int], tuple[Claim, ...]]: ...
    @property
    def shown(self) -> dict[str, str]:
        """The asset of each name that is merged with another."""

    @property
    def partitions(self) -> set[str]:
        """Those of the merged names that name a partition."""

    @property
    def endings(self) -> dict[int, Endings]: ...

    def last_dbt_run(self, table: str) -> int:
        """When the latest successful run of a dbt model into the table began, of those that name inputs."""


def is_superseded(write: Write, asset: str, facts: Facts, at: int = times.AFTER_ALL) -> bool:
    shown = facts.shown.get
    return any(
        claim.time <= at
        and shown(claim.target, claim.target) == asset
        and any(shown(source, source) != asset for source in claim.sources)
        for claim in facts.claims(write.claims)
    )


def is_drop(shape: Shape, asset: str, facts: Facts) -> bool:
    """Renaming an asset to another of its own names drops nothing, and neither does dropping a partition."""
    if shape.effect is not Effect.DROP or shape.target in facts.partitions:
        return False
    return shape.renamed is None or facts.shown.get(shape.renamed, shape.renamed) != asset


def kind_of(write: Write, asset: str, facts: Facts) -> WriteKind:
    shape = facts.shape(write.shape)
    if is_drop(shape, asset, facts) and shape.evidence != "parsed":  # which can lapse, so hides no other
        return DROPS
    return write.shape, write.adds_only, bool(write.claims) and is_superseded(write, asset, facts)


class Summary(Struct, array_like=True, gc=False):
    """The subset of an asset's writes that gives the same current lineage as all of them, whatever is added later.

    Writes under one parent run form a family. A summary keeps either none of a family or all of it that matters.
    """

    settled: list[Write] = []
    fresh: list[Write] = []
    """The newest arrivals, as they came, so that a late event can still take them back."""

    @property
    def writes(self) -> list[Write]:
        return self.settled + self.fresh


def is_steady(writes: list[Write], facts: Facts) -> bool:
    """Whether all the writes report the same lineage, as the runs of most jobs do."""
    if not writes:
        return False
    shape = writes[0].shape
    for write in writes:
        if write.shape != shape or write.claims or write.adds_only:
            return False
    return facts.shape(shape).effect is _WRITE


def _simply_follows(later: Write, earlier: Write) -> bool:
    return later.started > earlier.started and later.seen >= earlier.seen


def essential(writes: list[Write], asset: str, facts: Facts, families: Collection[int] = ()) -> list[Write]:
    """Keeps only the latest writes of each kind, and those of the `families` or of a family which may still win."""
    if not families and is_steady(writes, facts):
        if len(writes) == 1:
            return writes
        if len(writes) == 2 and _simply_follows(last := writes[1], writes[0]):
            return [replace(last, first=min(writes[0].earliest, last.earliest))]
    alike: dict[WriteKind, list[Write]] = {}
    for write in writes:
        alike.setdefault(kind_of(write, asset, facts), []).append(write)
    kept = _essential_drops(alike.pop(DROPS), writes, facts) if DROPS in alike else []
    leaders = {kind: undominated(group) for kind, group in alike.items()}
    families = {*families, *(write.family for group in leaders.values() for write in group)} - {0}
    for kind, group in alike.items():
        chosen = leaders[kind]
        if families:
            by_family: dict[int, list[Write]] = {}
            for write in group:
                if write.family in families:
                    by_family.setdefault(write.family, []).append(write)
            chosen = list(dict.fromkeys(chosen + [w for family in by_family.values() for w in undominated(family)]))
        kept += chosen if len(group) == 1 else _standing_for(chosen, group)
    return kept


def _essential_drops(drops: list[Write], writes: list[Write], facts: Facts) -> list[Write]:
    """The one that the asset was last brought back from, and any since."""
    drops.sort(key=lambda drop: drop.moment)
    written = max((write.moment for write in writes if facts.shape(write.shape).effect is _WRITE), default=None)
    undone = sum(written is not None and drop.moment <= written for drop in drops)
    return _standing_for(drops[undone - 1 : undone], drops[:undone]) + drops[undone:] if undone > 1 else drops


def _standing_for(chosen: list[Write], every: list[Write]) -> list[Write]:
    first = min([write.earliest for write in every])
    return [write if write.first == first else replace(write, first=first) for write in chosen]


def undominated(writes: Iterable[Write]) -> list[Write]:
    """Those that no other write beats both in the order of runs and in when it was seen."""
    kept: list[Write] = []
    for write in sorted(writes, key=lambda write: (write.started, write.run, write.seen), reverse=True):
        if not kept or write.seen > kept[-1].seen:
            kept.append(write)
    return kept
