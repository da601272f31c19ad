"""Which of a crowded asset's jobs need not be read, because later writes have taken their place.

A job is skipped for *reasons*, such as that a later one of its series does its work. The writes that are read give each
reason a time limit. They answer as all the writes would if every skipped job had ended before its reasons' limits.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from headwater.model import times
from headwater.model.keys import key_of, pack
from headwater.model.lineage import series
from headwater.model.lineage.edge_resolver import EdgeResolver
from headwater.model.lineage.query_history import rank_of
from headwater.model.lineage.series import SeriesVerdict, SeriesWriter, TemporaryTables
from headwater.model.lineage.shapes import Effect, Shape
from headwater.model.lineage.writes import Endings, Write

Reason = tuple[str, ...]

WRITTEN: Reason = ("written",)
DESCRIBED: Reason = ("described",)
"""A later run gave the asset a schema."""
_REBORN = ("reborn",)
_NO_RIVAL = ("no rival",)
"""No job of a query history gives way to it."""
_OF_SERIES = 2
"""The other reasons begin with a rule's number and a series' name. Alone, these say that the job is overdue.

They may be followed by a checksum of its work, which a later job does, and by the tables that both read.
"""


class Skipped(Struct, array_like=True, gc=False):
    """Stands for all the jobs that are skipped for one reason."""

    reason: Reason
    since: int
    """From when the first of them can be skipped."""
    last_seen: int


class Skip(NamedTuple):
    """The one shape of a job."""

    shape: int
    since: int
    last_seen: int
    reasons: list[Reason]
    names: list[str]
    """A write to the asset by a job with one of these names makes it count again."""
    tables: set[str]
    """So does a change in one of these."""


def holds(skipped: Iterable[Skipped], limit: Callable[[Reason], int], floor: int) -> bool:
    """Given that the jobs which could be skipped only after `floor` were read."""
    return all(each.since > floor or min(each.last_seen, floor) < limit(each.reason) for each in skipped)


class WriteLimits:
    """Those that take no verdict on series."""

    def __init__(self, resolver: EdgeResolver) -> None:
        latest = (flow.observations[-1] for flow in resolver.flows)
        rivals = [each.write.began - times.DAY for each in latest if rank_of(each.shape.job_label)]
        self._limits: dict[Reason, int] = {_NO_RIVAL: min(rivals, default=times.AFTER_ALL)}
        self._reborn = resolver.reborn[0]
        for write in (each for each in resolver.writes if each.since <= resolver.at):
            for reason in _of_shape(shape) if (shape := resolver.facts.shape(write.shape)).evidence != "parsed" else ():
                self._limits[reason] = max(self.limit(reason), min(write.seen, resolver.at))

    def limit(self, reason: Reason) -> int:
        """A drop ends every edge from before it."""
        own = self._limits.get(reason, times.BEFORE_ALL)
        return own if reason in (WRITTEN, DESCRIBED) else max(own, self._reborn)


def _of_shape(shape: Shape) -> list[Reason]:
    has_schema = shape.schema is not None and shape.effect is not Effect.DROP
    return [WRITTEN] * (shape.effect is Effect.WRITE) + [DESCRIBED] * has_schema


class Skipping(WriteLimits):
    def __init__(self, resolver: EdgeResolver, verdict: SeriesVerdict, temporary: TemporaryTables) -> None:
        super().__init__(resolver)
        self._resolver, self._verdict, self._temporary = resolver, verdict, temporary
        self._series: dict[Reason, list[SeriesWriter]] = {}
        self._compared: set[Reason] = set()
        for number, name, members in verdict.series:
            if (rule := series.RULES[number]).is_settled(members):
                self._series[str(number), name] = members
                self._limits[str(number), name] = min(_cadence_from(members), rule.overdue(members) + 1)

    def limit(self, reason: Reason) -> int:
        group, fixed = reason[:_OF_SERIES], reason[_OF_SERIES + 1 :]
        if len(reason) > _OF_SERIES and group + fixed not in self._compared:
            self._compared.add(group + fixed)
            for member in (members := self._series.get(group, [])):
                self._limits[self._work(group, member, fixed)] = min(_cadence_from(members), member.first)
        return super().limit(reason)

    def _work(self, group: Reason, job: SeriesWriter, fixed: Collection[str]) -> Reason:
        """Jobs that are equal in this do the same work, whatever becomes of the tables with fixed names."""
        temporary, rule = self._temporary, series.RULES[int(group[0])]
        tables = temporary.behind(job.sources, up_to=fixed)
        own = rule.work(job._replace(origins=temporary.origins(tables.difference(fixed))))
        # A number in their origins may be a job's id.
        numbers = series.numbers_in(" ".join(map(series.without_ids, temporary.origins(temporary.behind(fixed)))))
        parts = own, tables.intersection(fixed), job.sources.intersection(fixed), numbers
        reads_dropped = temporary.any_dropped(job.sources.difference(fixed))
        work = [sorted(each) for each in (*parts, numbers & series.numbers_in(job.job))], reads_dropped
        return *group, str(key_of(pack(work))), *fixed

    def with_skips(self, skipped: Iterable[Skipped], skips: Iterable[Skip]) -> list[Skipped]:
        """Work that no job has done for long needs no reason of its own, since its jobs are overdue."""
        new = (Skipped(reason, skip.since, skip.last_seen) for skip in skips for reason in skip.reasons)
        return _merged(
            replace(each, reason=group) if each.last_seen < self.limit(group := each.reason[:_OF_SERIES]) else each
            for each in _merged([*skipped, *new])
        )

    def skips(self) -> Iterator[Skip]:
        resolver, by_shape = self._resolver, defaultdict(list)
        for write in resolver.writes:
            by_shape[write.shape].append(write)
        shapes = {key: resolver.facts.shape(key) for key in by_shape}
        having = {flow.job: {each.shape_key for each in flow.observations} for flow in resolver.flows}
        replaced = self._replaced({shape.job_label or "" for shape in shapes.values()})
        for key, writes in by_shape.items():
            shape, seen = shapes[key], max(write.seen for write in writes)
            label, with_edges = shape.job_label or "", having.get(shape.job, set())
            if not _is_plain(shape, writes) or (key in with_edges and len(with_edges) > 1):
                continue
            skip = Skip(key, seen, seen, _of_shape(shape), [label], set())
            if key in with_edges and (seen < self._reborn or label not in replaced):
                skip.reasons.append(_REBORN)
            elif key in with_edges:
                skip = self._in_series(skip, *replaced[label])
            if skip.since < times.AFTER_ALL and all(seen < self.limit(reason) for reason in skip.reasons):
                yield skip

    def _replaced(self, labels: set[str]) -> dict[str, tuple[Reason, SeriesWriter, SeriesWriter]]:
        """Each with its series, and the latest job that does its work. None of them counts under an earlier rule."""
        namesakes = Counter(each for label in labels for each in enumerate(series.names_of(label)))
        spare, found = self._verdict.replaced - self._verdict.witnesses, {}
        last_rule = {member.job: str(number) for number, _, members in self._verdict.series for member in members}
        for group, members in self._series.items():
            work = series.RULES[number := int(group[0])].work
            latest = {work(member): member for member in members}
            for job in (each for each in members if each.job in spare and last_rule[each.job] == group[0]):
                if all(namesakes[each] == 1 for each in enumerate(series.names_of(job.job)[: number + 1])):
                    found[job.job] = group, job, latest[work(job)]
        return found

    def _in_series(self, skip: Skip, group: Reason, job: SeriesWriter, latest: SeriesWriter) -> Skip:
        temporary, number = self._temporary, int(group[0])
        skip = skip._replace(reasons=[*skip.reasons, _NO_RIVAL], names=series.names_of(job.job)[: number + 1])
        if not number or latest.first <= job.last:  # what it reads makes no difference
            return skip._replace(reasons=[*skip.reasons, group])
        common = set(filter(_has_fixed_name, temporary.behind(latest.sources)))
        tables = temporary.behind(job.sources, up_to=common)
        work, own = self._work(group, job, sorted(tables & common)), tables - common
        since = max([skip.since, *(_last_change(temporary.read[table]) for table in own if table in temporary.read)])
        return skip._replace(since=since, reasons=[*skip.reasons, work], tables=own)


def _merged(skipped: Iterable[Skipped]) -> list[Skipped]:
    found: dict[Reason, Skipped] = {}
    for new in skipped:
        old = found.get(new.reason, new)
        found[new.reason] = Skipped(new.reason, min(old.since, new.since), max(old.last_seen, new.last_seen))
    return list(found.values())


def _cadence_from(members: list[SeriesWriter]) -> int:
    """The jobs from then on give their series its cadence."""
    return members[1 - series.FEWEST].first


def _is_plain(shape: Shape, writes: list[Write]) -> bool:
    """Whether no other rule reads it."""
    is_special = shape.model or shape.columns is False or rank_of(shape.job_label) or any(w.claims for w in writes)
    return shape.evidence == "observed" and shape.effect is Effect.WRITE and not is_special


def _has_fixed_name(table: str) -> bool:
    return series.without_ids(leaf := table.rpartition(".")[2]) == leaf


def _last_change(resolver: EdgeResolver) -> int:
    latest = times.BEFORE_ALL
    for write in resolver.writes:
        if (shape := resolver.facts.shape(write.shape)).model:
            return times.AFTER_ALL
        ends = resolver.facts.endings.get(shape.job, Endings())
        claims = resolver.facts.claims(write.claims) if write.claims else ()
        latest = max(latest, write.seen, ends.declared[0], ends.retired, *(claim.time for claim in claims))
    return latest
