"""Recognises jobs that get a new name for each run, as Spark's do, so that later ones replace earlier ones.

A number in a name may be a run id or a region. The less the name tells, the more evidence the runs must give.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from headwater.model import times
from headwater.model.lineage.edge_resolver import EdgeResolver
from headwater.model.lineage.observations import JobFlow

FEWEST = 5
"""The number of one-off jobs from which they count as a series."""

_NIGHT = times.DAY // 4
_OVER_A_MONTH = 35 * times.DAY

_DATE = re.compile(
    r"(?<!\d)(?:19|20)\d\d"
    r"(?:([-_./]?)(?:0[1-9]|1[0-2])\1(?:0[1-9]|[12]\d|3[01])"
    r"(?:(?:[Tt_ -]?(?:[01]\d|2[0-3])(?:[-_:]?[0-5]\d){1,2}(?:\.?\d{3,6})?|[Tt]\d\d)(?:[Zz]|[+_]00[:_]?00)?)?"
    r"|[-_](?:0[1-9]|1[0-2]))(?!\d)"
)
_ID = re.compile(
    r"(?<![a-z])(?:app|application|attempt|batch|driver|exec|execution|run|session|te?mp)[-_ .=]?"
    r"((?:#[-_]|\d{10,}[-_])?\d+)(?![a-z\d])"
    r"|(?<![a-z\d])(?:(?=[a-f]*\d)[0-9a-f]{8,}|(?=[a-z\d]{5})[a-z]*\d+[a-z]+\d[a-z\d]*)(?![a-z\d])"
    r"|\d{6,}",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d+")
_TEMPORARY = re.compile(r"(?<![a-z])(?:te?mp|temporary|stg|stage|staging|scratch)(?![a-z])", re.IGNORECASE)
_UUID = re.compile(r"[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}", re.IGNORECASE)


def without_dates(name: str) -> str:
    return _DATE.sub("#", name)


@lru_cache(maxsize=32_768)
def without_ids(name: str) -> str:
    """Removes ids and dates. A number is an id if it is long, or follows a word such as `app` or `run`."""
    return _ID.sub(lambda id: f"{id[0].removesuffix(id[1]) if id[1] else ''}#", without_dates(_UUID.sub("#", name)))


@lru_cache(maxsize=32_768)
def stem(name: str) -> str:
    """Without dates, ids or any other number. Jobs of one series have one stem, but so do some distinct jobs."""
    return _NUMBER.sub("#", without_ids(name))


def numbers_in(name: str) -> set[str]:
    return set(_NUMBER.findall(name))


def names_of(job: str) -> list[str]:
    """Its own, and then that of its series under each rule that goes by names."""
    return [job, without_dates(job), without_ids(job), stem(job)]


def looks_temporary(asset: str) -> bool:
    table = asset.rpartition(".")[2]
    return bool(_TEMPORARY.search(table)) and stem(table) != table


def may_hold_series(jobs: Collection[str]) -> bool:
    return len(jobs) >= FEWEST or len(set(map(stem, jobs))) < len(jobs)


def read_by(*flows: JobFlow) -> set[str]:
    return {source for flow in flows for observation in flow.current for source in observation.sources}


def is_temporary(table: EdgeResolver) -> bool:
    return table.dropped or (looks_temporary(table.asset) and bool(read_by(*table.flows)))


class TemporaryTables:
    """Those among some sources, and among theirs in turn. `read` gives the tables that anything has written."""

    def __init__(self, read: Callable[[Collection[str]], dict[str, EdgeResolver]], sources: set[str]) -> None:
        self.read: dict[str, EdgeResolver] = {}
        self.found: dict[str, EdgeResolver] = {}
        asked = set[str]()
        while sources := sources - asked:
            asked |= sources
            self.read |= (level := read(sources))
            self.found |= (level := {asset: table for asset, table in level.items() if is_temporary(table)})
            sources = read_by(*(flow for table in level.values() for flow in table.flows))

    def behind(self, sources: Collection[str], up_to: Collection[str] = ()) -> set[str]:
        """The sources, and all that the temporary ones were made from."""
        waiting, seen = list(sources), set(sources)
        while waiting:
            if (table := self.found.get(waiting.pop())) and table.asset not in up_to:
                waiting += (above := read_by(*table.flows) - seen)
                seen |= above
        return seen

    def origins(self, tables: Iterable[str]) -> frozenset[str]:
        """If nothing tells what a temporary one was made from, its name must do."""
        ends = (table for table in tables if table not in self.found or not read_by(*self.found[table].flows))
        return frozenset(stem(table) if table in self.found and looks_temporary(table) else table for table in ends)

    def any_dropped(self, tables: Iterable[str]) -> bool:
        return any(self.found[table].dropped for table in tables if table in self.found)


class SeriesWriter(NamedTuple):
    """A job whose batch runs give an asset current edges."""

    first: int
    last: int
    job: str
    namespace: str
    is_one_off: bool
    origins: frozenset[str]
    """Its sources, with each temporary table replaced by what that was made from."""
    reads_dropped: bool
    sources: frozenset[str]


@dataclass
class SeriesVerdict:
    """Which of an asset's writers have been replaced, and when the edges of the others go stale."""

    replaced: set[str] = field(default_factory=set)
    stale_after: dict[str, int] = field(default_factory=dict)
    """For the jobs that have the cadence of their series in place of their own."""
    witnesses: set[str] = field(default_factory=set)
    """Those without which a series would be judged otherwise: its first, its last few, and those that replace."""
    series: list[tuple[int, str, list[SeriesWriter]]] = field(default_factory=list)
    """Each with the number of its rule, and its name."""


def judged(writers: Iterable[SeriesWriter]) -> SeriesVerdict:
    verdict, left = SeriesVerdict(), sorted(writers)
    for number, rule in enumerate(RULES):
        for series in (each for each in _groups(left, rule.name_of) if len(each) > 1):
            verdict.series.append((number, rule.name_of(series[0]), series))
            if replaced := rule.replaced(series, verdict):
                verdict.replaced.update(each.job for each in replaced)
                verdict.witnesses.update(each.job for each in (series[0], *series[1 - FEWEST :]))
                verdict.witnesses.update(each.job for each in series if each.job not in verdict.replaced)
        left = [each for each in left if each.job not in verdict.replaced and each.is_one_off]
    return verdict


def _dated(series: list[SeriesWriter], verdict: SeriesVerdict) -> list[SeriesWriter]:
    """Names that differ only in a date are runs of one job."""
    _set_cadence(series, verdict)
    return _outrun(series, lambda each: None)


def _with_ids(series: list[SeriesWriter], verdict: SeriesVerdict) -> list[SeriesWriter]:
    """Two pipelines may share such a name, so a job with other sources ends only once it is overdue."""
    if not is_established(_starts(series)):
        return _outrun([each for each in series if each.reads_dropped], _dateless_origins)
    _set_cadence(series, verdict)
    overdue = _overdue(series)
    return _outrun(series, _origins_without_own_id) + [each for each in series if each.last <= overdue]


def _overdue(series: list[SeriesWriter]) -> int:
    return series[-1].first - max(stale_after(_starts(series)), _OVER_A_MONTH)


def _numbered(series: list[SeriesWriter], verdict: SeriesVerdict) -> list[SeriesWriter]:
    """The numbers may be regions or shards, so a job ends only if a later one reads the same sources."""
    if not is_established(_starts(series)):
        return []
    _set_cadence(series, verdict)
    return _outrun(series, _dateless_origins)


def _through_dropped_tables(series: list[SeriesWriter], verdict: SeriesVerdict) -> list[SeriesWriter]:
    """Jobs that load through dropped temporary tables are a series, whatever their names."""
    return _outrun(series, _dateless_origins) if is_established(_starts(series), _NIGHT) else []


def _groups(writers: list[SeriesWriter], key: Callable[[SeriesWriter], Hashable]) -> Iterable[list[SeriesWriter]]:
    groups = defaultdict(list)
    for writer in writers:
        groups[key(writer)].append(writer)
    return groups.values()


def _outrun(series: list[SeriesWriter], work: Callable[[SeriesWriter], Hashable]) -> list[SeriesWriter]:
    """The jobs that have not run since a later one began the same work."""
    return [each for alike in _groups(series, work) for each in alike if each.last < alike[-1].first]


def is_established(starts: list[int], span: int = times.DAY) -> bool:
    """Whether new names are the series' normal behaviour. On their first night, distinct jobs look one-off too."""
    return len(starts) >= FEWEST and starts[-1] - starts[0] >= span


def stale_after(starts: list[int]) -> int:
    gaps = sorted(new - old for old, new in pairwise(starts[1 - FEWEST :]))
    return max(3 * gaps[len(gaps) // 2], times.WEEK)


def _starts(series: list[SeriesWriter]) -> list[int]:
    return [each.first for each in series]


def _set_cadence(series: list[SeriesWriter], verdict: SeriesVerdict) -> None:
    interval = stale_after(_starts(series))
    verdict.stale_after = {each.job: interval for each in series if each.is_one_off} | verdict.stale_after


def _dateless_origins(writer: SeriesWriter) -> frozenset[str]:
    return frozenset(map(without_dates, writer.origins))


def _origins_without_own_id(writer: SeriesWriter) -> frozenset[str]:
    """`app_17` may read `input_17`."""
    own = numbers_in(writer.job)
    return frozenset(_NUMBER.sub(lambda n: "#" if n[0] in own else n[0], without_ids(each)) for each in writer.origins)


class SeriesRule(NamedTuple):
    name_of: Callable[[SeriesWriter], str]
    replaced: Callable[[list[SeriesWriter], SeriesVerdict], list[SeriesWriter]]
    span: int
    """Five jobs over this long settle how a series is judged. Then the next two say which jobs it replaces."""
    work: Callable[[SeriesWriter], frozenset[str]] = _dateless_origins
    """Those whose work a later one does."""
    overdue: Callable[[list[SeriesWriter]], int] = lambda series: times.BEFORE_ALL
    """Those that were last seen by this time, whatever their work."""

    def is_settled(self, series: list[SeriesWriter]) -> bool:
        return is_established(_starts(series), self.span)


RULES = [
    SeriesRule(lambda each: without_dates(each.job), _dated, 0, lambda each: frozenset(), lambda s: s[-1].first - 1),
    SeriesRule(lambda each: without_ids(each.job), _with_ids, times.DAY, _origins_without_own_id, _overdue),
    SeriesRule(lambda each: stem(each.job), _numbered, times.DAY),
    SeriesRule(
        lambda each: f"in {each.namespace}" if each.reads_dropped and each.origins else f"job {each.job}",
        _through_dropped_tables,
        _NIGHT,
    ),
]
