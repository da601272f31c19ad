"""Which writes leave the summary of an asset that ever new jobs write, or a job with ever new sources."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable

from headwater.model import times
from headwater.model.events.contents import OutputLineage
from headwater.model.lineage.edge_resolver import EdgeResolver, Mappings, has_columns
from headwater.model.lineage.shapes import Effect
from headwater.model.lineage.writes import Facts, Write, is_superseded

MOST_SHAPES = 48
"""In one summary. A third as many stay in it, and up to half as many more that may be current."""

ANY_SOURCE = ""


def first_write(shape: int, since: int) -> Write:
    """Stands for a write that has ended. It dates the shape's edges, and comes before every run, so it wins nothing."""
    return Write(shape, times.BEFORE_ALL, "", since, since)


def one_per_schema(writes: Iterable[Write], facts: Facts) -> list[Write]:
    """Stand-ins that last from when each schema was first written until it was last seen. Oldest first."""
    lives: dict[int, Write] = {}
    for write in writes:
        if schema := facts.shape(write.shape).schema:
            old = lives.get(schema, write)
            since, seen = min(old.earliest, write.earliest), max(old.seen, write.seen)
            lives[schema] = Write(old.shape, times.BEFORE_ALL, "", since, seen)
    return [lives[schema] for schema in sorted(lives, key=lambda schema: (lives[schema].since, schema))]


class Crowding:
    def __init__(self, asset: str, facts: Facts, mappings: Mappings) -> None:
        self._asset, self._facts, self._mappings = asset, facts, mappings
        self._resolver = EdgeResolver(asset, [], facts)

    def is_due(self, writes: list[Write]) -> bool:
        return len(writes) > MOST_SHAPES and len({write.shape for write in self._movable(writes)}) > MOST_SHAPES

    def leaving(self, writes: list[Write]) -> dict[int, int]:
        """The shapes to move out, each with the time from which it makes no edge current, or AFTER_ALL."""
        writes = sorted(self._movable(writes), key=lambda write: write.moment, reverse=True)
        until = self._endings(writes)
        older = list(dict.fromkeys(write.shape for write in writes))[MOST_SHAPES // 3 :]
        ended = [shape for shape in older if until[shape] < times.AFTER_ALL]
        staying = self._deciding_schema(writes)
        leaving = older if len(older) - len(ended) > MOST_SHAPES // 2 else ended
        return {shape: until[shape] for shape in leaving if shape not in staying}

    def _movable(self, writes: list[Write]) -> list[Write]:
        return [write for write in writes if self._facts.shape(write.shape).effect is not Effect.DROP]

    def _deciding_schema(self, newest_first: list[Write]) -> set[int]:
        """With the drops, these tell the asset's columns, and whether it is dropped."""
        shape = self._facts.shape
        staying: dict[object, int] = {}
        for role, own in enumerate(
            (
                [write for write in newest_first if shape(write.shape).schema is not None],
                [write for write in newest_first if shape(write.shape).effect is Effect.WRITE],
            )
        ):
            staying |= {(role, shape(w.shape).schema): w.shape for w in reversed(own) if w.seen == own[0].seen}
        return set(staying.values())

    def _endings(self, writes: list[Write]) -> dict[int, int]:
        """A write has ended once a run that began after it has taken its place in every rule."""
        by_role, until = defaultdict(list), defaultdict[int, int](lambda: times.BEFORE_ALL)
        for write in writes:
            by_role[self._role(write)].append(write)
        for alike in by_role.values():
            replacing = sorted((write.started, write.seen) for write in alike if not write.adds_only)
            replacing.append((times.AFTER_ALL, times.AFTER_ALL))
            for write in alike:
                _, seen = replacing[bisect_right(replacing, (write.seen, times.AFTER_ALL))]
                until[write.shape] = max(until[write.shape], seen)
        return until

    def _role(self, write: Write) -> Hashable:
        shape = self._facts.shape(write.shape)
        observation = self._resolver.observation(write, shape)
        columns = shape.columns.is_partial if isinstance(shape.columns, OutputLineage) else str(shape.columns)
        of_edges = bool(observation.sources), has_columns(observation), columns, self._is_superseded(write)
        of_job = shape.job, shape.model, shape.evidence, shape.is_run
        return *of_job, *of_edges, shape.effect, shape.columns_parsed, shape.schema is None

    def _is_superseded(self, write: Write) -> bool:
        return bool(write.claims) and is_superseded(write, self._asset, self._facts)

    def first_writes(self, ended: Iterable[Write]) -> dict[tuple[int, str], list[Write]]:
        """By job and source, and by job for ANY_SOURCE."""
        found = defaultdict(list)
        for write in ended:
            shape = self._facts.shape(write.shape)
            if (sources := self._resolver.observation(write, shape).sources) and not self._is_superseded(write):
                for source in (ANY_SOURCE, *sources):
                    found[shape.job, source].append(first_write(write.shape, write.earliest))
        return found

    def earliest(self, writes: list[Write], source: str) -> list[Write]:
        """Those that were the first to have the edge from the source, or one of its column edges."""
        first: dict[Hashable, Write] = {}
        for write in sorted(writes, key=lambda write: (write.since, write.shape)):
            first.setdefault(None, write)
            observation = self._resolver.observation(write, self._facts.shape(write.shape))
            for column in self._resolver.columns_of(observation, self._mappings) if source else ():
                if column.source == source:
                    first.setdefault(self._resolver.identity(column), write)
        return list(dict.fromkeys(first.values()))

    def naming(self, writes: Iterable[Write]) -> dict[str, list[Write]]:
        """For the asset and each source: enough of the writes to name every column of it that any of them names."""
        found: dict[str, dict[str | None, Write]] = defaultdict(dict)
        for write in sorted(writes, key=lambda write: (write.earliest, write.shape)):
            stand_in, shape = first_write(write.shape, write.earliest), self._facts.shape(write.shape)
            for column in self._resolver.columns_of(self._resolver.observation(write, shape), self._mappings):
                found[self._asset].setdefault(column.column, stand_in)
                found[column.source].setdefault(column.source_column, stand_in)
        return {name: list(dict.fromkeys(own.values())) for name, own in found.items()}
