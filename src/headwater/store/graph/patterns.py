"""Connects wildcards to the files and shards that they match. This is done on read, so event order can't matter."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from headwater.model import times
from headwater.model.keys import name_key
from headwater.model.names import containers, fqn, patterns
from headwater.model.names.folders import folders_of
from headwater.model.names.patterns import Fit
from headwater.model.results.lineage import Edge
from headwater.store import schema
from headwater.store.db.database import Session
from headwater.store.emptiness import is_empty
from headwater.store.graph import assets, edits, folders, merges, names


def any_exist(session: Session) -> bool:
    return _has_wildcards(session) or folders.any_exist(session)


def _has_wildcards(session: Session) -> bool:
    return not is_empty(session, schema.PATTERNS)


class Patterns:
    """Caches what it reads, so make a new one for each query."""

    def __init__(self, session: Session, at: int = times.AFTER_ALL) -> None:
        self._session, self._at = session, at
        self._has_merges, self._has_wildcards = merges.any_exist(session), _has_wildcards(session)
        self._by_root: dict[int, list[str]] = {}
        self._behind: dict[str, dict[str, Fit]] = {}

    def matched_edges(self, edges: list[Edge], hidden: Collection[str] = ()) -> list[Edge]:
        """For some edges into one asset: a copy from each asset that a source stands for. Call `load` first."""
        matched = [(edge, behind) for edge in edges if (behind := self._behind.get(edge.source))]
        if not matched:
            return []
        least = Fit.IN_BIGQUERY if fqn.platform_of(edges[0].target) == "bigquery" else Fit.MAYBE
        stated = {(edge.source, edge.job) for edge in edges if edge.current}
        copies = {
            (source, edge.job, edge.source_column, edge.target_column, edge.type, edge.subtype): (edge, source, fit)
            for edge, behind in sorted(matched, key=lambda pair: (pair[0].current, pair[0].last_seen, pair[0].source))
            for source, fit in behind.items()
            if fit >= least and source != edge.target and source not in hidden and (source, edge.job) not in stated
        }
        return [
            replace(edge, source=source, via=edge.source, evidence="assumed" if fit is Fit.MAYBE else edge.evidence)
            for edge, source, fit in copies.values()
        ]

    def load(self, sources: Iterable[str]) -> None:
        new = set(sources) - self._behind.keys()
        self._behind |= {source: {} for source in new}
        met = [(asset, other, fit) for asset, other, fit in self._meetings(new, reading=True) if fit]
        absent = self._absent({other for _, other, _ in met})
        for asset, other, fit in sorted(met):
            if other not in absent:
                self._behind[asset][other] = fit

    def behind(self, source: str) -> list[str]:
        """The assets whose data a reader of the source may get."""
        self.load([source])
        return list(self._behind[source])

    def read_as(self, sources: Collection[str]) -> set[str]:
        """The other assets whose readers may get the data of these."""
        return {other for _, other, fit in self._meetings(sources, reading=False) if fit}

    def _meetings(self, wanted: Collection[str], *, reading: bool) -> Iterator[tuple[str, str, Fit]]:
        """Pairs each asset with those it may overlap. `reading` says that the first is the job's input."""
        members = merges.members(self._session, wanted) if self._has_merges else {}
        asset_of = {name: asset for asset in wanted for name in members.get(asset, (asset,))}
        near = {*folders.files_in(self._session, asset_of), *folders.holding(self._session, asset_of)}
        near.update(self._near_wildcards(asset_of) if self._has_wildcards else ())
        if not near:
            return
        others = {other for _, other in near} - asset_of.keys()
        shown = merges.shown_names(self._session, others) if self._has_merges else {}
        asset_of |= {other: shown.get(other, other) for other in others}
        ends = {asset_of[name] for pair in near for name in pair}
        keys = set(map(name_key, ends))
        fed = {asset for asset, row in assets.kept(self._session, keys).items() if row.feeders}
        flows = edits.flows(self._session, edits.links_at(self._session, "name", keys))
        linked = {flow.target for flow in flows if flow.is_linked}
        linked |= fed.intersection(merges.members(self._session, fed) if self._has_merges else ())
        for name, other in near:
            if asset_of[name] != asset_of[other]:
                read, given = (
                    _End(each, asset_of[each] in fed, asset_of[each] in linked)
                    for each in ((name, other) if reading else (other, name))
                )
                yield asset_of[name], asset_of[other], _fit(read, given)

    def _near_wildcards(self, wanted: Iterable[str]) -> list[tuple[str, str]]:
        roots = {name: name_key(patterns.root_of(name)) for name in wanted}
        self._load_roots(set(roots.values()))
        return [
            (name, other)
            for name, root in roots.items()
            if (known := self._by_root[root])
            for other in ({*known, *self._within(name)} if patterns.is_pattern(name) else known)
            if any(patterns.is_pattern(a) and patterns.fit(a, b) for a, b in ((name, other), (other, name)))
        ]

    def _load_roots(self, roots: set[int]) -> None:
        new, found = roots - self._by_root.keys(), defaultdict(list)
        rows = self._session.rows_in("SELECT fqn FROM hw_patterns WHERE root {keys}", new)
        for pattern in names.existing(self._session, [name.decode() for (name,) in rows], names.PAST):
            found[name_key(patterns.root_of(pattern))].append(pattern)
        self._by_root |= {root: found[root] for root in new}

    def _within(self, pattern: str) -> list[str]:
        container, begun = patterns.fixed_start(pattern)
        above = names.existing(self._session, [container, *containers.containers_of(container)], names.PAST)
        return above + names.beginning_with(self._session, container, begun)

    def _absent(self, found: set[str]) -> set[str]:
        """The names that nothing gives any more, or in a view of the past, the shards that were made since."""
        if self._at == times.AFTER_ALL:
            return found.difference(names.existing(self._session, found))
        kept = assets.kept(self._session, set(map(name_key, found)))
        return {
            asset
            for asset, row in kept.items()
            if row.feeders and all(write.earliest > self._at for write in row.summary.writes)
        }


class _End(NamedTuple):
    name: str
    is_fed: bool
    """A job writes to it."""
    is_linked: bool
    """A person links something to it, or it is written and has another name."""


def _fit(read: _End, given: _End) -> Fit:
    """A pattern holds data of its own only if a job writes to it, as an export does."""
    is_in_read, is_in_given = read.name in folders_of(given.name), given.name in folders_of(read.name)
    if patterns.is_pattern(given.name) and not given.is_fed:
        return Fit.NONE
    if patterns.is_pattern(read.name):
        # What people say of a folder holds for its patterns, which format 1 had no other name for.
        return max(patterns.fit(read.name, given.name), Fit.MAYBE if is_in_given and given.is_linked else Fit.NONE)
    if patterns.is_pattern(given.name):
        is_its_file = is_in_read or patterns.fit(given.name, read.name) is Fit.ALWAYS
        return Fit.ALWAYS if is_its_file and not read.is_fed else Fit.NONE
    is_written_with_folder = is_in_given and given.is_fed and not read.is_fed
    return Fit.MAYBE if is_in_read or is_written_with_folder else Fit.NONE
