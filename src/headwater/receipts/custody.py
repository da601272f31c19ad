"""An asset's chain of custody: everything upstream of it, and the log records that show this."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import chain

from msgspec.structs import replace

from headwater.answers.assets.metadata import metadata_of
from headwater.answers.lineage.trace import Question, trace
from headwater.model import times
from headwater.model.events.event import ParsedEvent
from headwater.model.events.reader import EventReader
from headwater.model.keys import name_key, run_key
from headwater.model.lineage.edge_resolver import EdgeResolver
from headwater.model.lineage.merges import LinkKind, removable
from headwater.model.lineage.shapes import Effect
from headwater.model.lineage.writes import Write
from headwater.model.log.changes import Annotate, Link, ManualChange
from headwater.model.log.records import Alias, Record, RecordKind, RemoveAlias, RemoveSymlink, decode_edit
from headwater.model.names.aliases import are_containers, is_inside
from headwater.model.names.containers import containers_of
from headwater.model.names.paths import ID
from headwater.model.results.lineage import Edge
from headwater.model.results.receipts import CustodyAsset, CustodyChange, CustodyEdge
from headwater.store.db.database import Session
from headwater.store.graph import edits, merges, runs
from headwater.store.graph.facts import StoredFacts
from headwater.store.graph.past.writes import WriteHistory
from headwater.store.graph.staging import Staging
from headwater.store.graph.values import Values
from headwater.store.log import log, retention, seals
from headwater.store.store import folds_paths

EdgeKey = tuple[str, str, str | None]
"""A source, a target and a job."""


class Custody:
    def __init__(self, session: Session, asset: str, at: int | None) -> None:
        self._session, self._at = session, times.AFTER_ALL if at is None else at
        self._facts = StoredFacts(session, Values(session), self._at)
        self.reader = EventReader(fold_paths=folds_paths(session))
        upstream = trace(session, Question(asset, "upstream", at=at))
        self.root = upstream.root
        self._names = self._facts.members([node.fqn for node in upstream.nodes])
        self._staging = Staging(session, self._facts)
        self._asset_of = {name: asset for asset, names in self._names.items() for name in names}
        self._of_asset: dict[str, set[int]] = defaultdict(set)
        self._of_edge: dict[EdgeKey, set[int]] = {(e.source, e.target, e.job): set() for e in upstream.edges}
        self._matched: dict[str, set[str]] = defaultdict(set)
        for edge in (edge for edge in upstream.edges if edge.via):
            self._matched[edge.via or ""].add(edge.source)
        self._known: dict[Write, set[int]] = {}
        self._current: dict[str, list[Write]] = {}
        self._history = WriteHistory(session, self._facts)
        self._histories = self._writes(self._names, self._at)
        self._versions: dict[tuple[str, int], Write | None] = {}
        for each, history in self._histories.items():
            self._add_current(each, history)
        self._add_staged(upstream.edges)
        self._reach = self._at
        self._add_versions_read()
        self.pruned_before = retention.pruned_before(session, self._reach)
        self.manual_changes = sorted(self._add_edits(), key=lambda change: (change.at, change.record))
        self._add_backdated_owners()
        self._add_merges()

        self.edges = [
            CustodyEdge(*key, e.evidence, e.run, e.first_seen, e.last_seen, e.stale, e.description, records)
            for e in upstream.edges
            for key in [(e.source, e.target, e.job)]
            for records in [sorted(self._of_edge[key])]
        ]
        about = metadata_of(session, self._names, self._at)
        self.assets = [
            CustodyAsset(n.fqn, n.depth, each.kind, each.owners, each.names, n.dropped, sorted(self._of_asset[n.fqn]))
            for n in upstream.nodes
            for each in [about[n.fqn]]
        ]
        positions = {change.record for change in self.manual_changes}
        positions.update(*self._of_asset.values(), *self._of_edge.values())
        self.positions = sorted(positions)

    def fact_in(self, record: Record) -> ParsedEvent | None:
        return None if record.kind is RecordKind.EDIT or not record.body else self.reader.read(record.body)

    def _writes(self, wanted: Collection[str], at: int) -> dict[str, list[Write]]:
        """Enough for the edges at that time, and for the latest write of each kind. Stand-ins are left out."""
        found = self._history.as_of(set(map(name_key, wanted)), at)
        return {
            asset: [w for w in found.get(asset, ()) if w.since <= at and w.started > times.BEFORE_ALL]
            for asset in wanted
        }

    def _version(self, asset: str, at: int) -> Write | None:
        """What a run had last written by then."""
        if (asset, at) not in self._versions:
            latest = _latest(list(filter(self._is_written_by_run, self._histories[asset])))
            if latest and latest.since > at:
                latest = _latest(list(filter(self._is_written_by_run, self._writes([asset], at)[asset])))
            self._versions[asset, at] = latest
        return self._versions[asset, at]

    def _add_current(self, asset: str, history: list[Write]) -> None:
        """The runs and declarations that define its edges, and its latest write or drop."""
        self._current[asset] = []
        for flow in EdgeResolver(asset, self._with_repeats(asset, history), self._facts, self._at).flows:
            for observation in flow.current + flow.current_columns:
                self._add_write(asset, observation.write)
            self._current[asset] += [observation.write for observation in flow.current]
        changes = [write for write in history if self._facts.shape(write.shape).effect is not Effect.DESCRIBE]
        for writes in (changes, list(filter(self._is_written_by_run, history))):
            if latest := _latest(writes):
                self._add_write(asset, latest)
                self._current[asset].append(latest)

    def _with_repeats(self, asset: str, history: list[Write]) -> list[Write]:
        """A summary forgets a run that repeats another's lineage, though the two may count together."""
        since, families = self._at, set[int]()
        for flow in EdgeResolver(asset, history, self._facts, self._at).flows:
            for writes in ([each.write for each in own] for own in (flow.current, flow.current_columns) if own):
                since = min(since, min((w.started for w in writes if not w.adds_only), default=times.BEFORE_ALL))
                families.update(write.family for write in writes if write.family)
        more = self._history.begun([asset], since, self._at), self._history.of_families({asset: families})
        return list({replace(w, first=None) for w in chain(history, *(each.get(asset, ()) for each in more))})

    def _add_staged(self, edges: list[Edge]) -> None:
        """An edge that leads past a staging asset also rests on the runs that filled it."""
        for edge in edges:
            if edge.via and ID in edge.via:
                for write in self._staging.behind(replace(edge, source=edge.via), ever=False) or ():
                    self._of_edge[edge.source, edge.target, edge.job].update(self._positions(write))

    def _add_versions_read(self) -> None:
        """An input may have been written again since it was read, so the run that was read belongs here too."""
        waiting = [(self.root, write, self._at, {self.root}) for write in self._current.get(self.root, ())]
        visited = set()
        while waiting:
            asset, write, read_at, path = waiting.pop()
            # A run may read as it begins, or at any time until it ends. A view reads when it is read.
            is_run = self._facts.shape(write.shape).is_run
            moments = (write.started, min(write.seen, self._at)) if is_run else (read_at,)
            if (asset, write, moments) in visited:
                continue
            visited.add((asset, write, moments))
            self._add_write(asset, write)
            for source in sorted(self._sources(write) - path):
                written = self._version(source, self._at)
                self._reach = min(self._reach, *moments) if written else self._reach
                for moment in moments:
                    read = self._version(source, moment)
                    versions = [read] if read else [] if written else self._current[source]
                    waiting += [(source, each, moment, path | {source}) for each in versions]

    def _is_written_by_run(self, write: Write) -> bool:
        shape = self._facts.shape(write.shape)
        return shape.is_run and shape.effect is Effect.WRITE

    def _sources(self, write: Write) -> set[str]:
        read = {self._facts.shown.get(name, name) for name, _ in self._facts.shape(write.shape).sources}
        return (read & self._names.keys()).union(*(self._matched.get(source, ()) for source in read))

    def _add_write(self, asset: str, write: Write) -> None:
        if write not in self._known:
            self._known[write] = set(self._positions(write))
        self._of_asset[asset] |= self._known[write]
        for source in self._sources(write):
            self._of_edge.get((source, asset, self._facts.shape(write.shape).job_label), set()).update(
                self._known[write]
            )

    def _positions(self, write: Write) -> Iterator[int]:
        shape = self._facts.shape(write.shape)
        if not shape.is_run:
            yield from seals.declared_at(self._session, shape.job, write.started, write.run)
            return
        for run in runs.load(self._session, [run_key(shape.job, write.run)]).values():
            said = set()
            for mark in run.marks:
                # A stream counts whole, so what it first says later can be behind an earlier edge.
                if mark.time <= self._at or (write.seen > self._at and mark.content not in said):
                    yield mark.position
                said.add(mark.content)

    def _add_edits(self) -> Iterator[CustodyChange]:
        for _, logged in edits.about(self._session, list(map(name_key, self._asset_of))):
            edit = logged.edit
            if isinstance(edit, ManualChange) and (at := times.parse(edit.at or "")) <= self._at:
                asset = self._asset_of[edit.asset]
                yield CustodyChange(
                    asset, edit.column, times.to_datetime(at), edit.text, logged.sender, logged.position
                )
            elif isinstance(edit, Link) and logged.time <= self._at:
                target = self._asset_of[edit.target]
                linked = self._of_edge.get((self._asset_of.get(edit.source, ""), target, None))
                if linked is not None:
                    linked.add(logged.position)
                elif edit.remove or edit.action == "hide":  # it is why an edge that a run reports is not here
                    self._of_asset[target].add(logged.position)

    def _add_backdated_owners(self) -> None:
        """Owners that were given for that time only later. The record says when."""
        under = defaultdict(set)
        for name, asset in self._asset_of.items():
            for each in (name, *containers_of(name)):
                under[name_key(each)].add(asset)
        made = edits.about(self._session, under)
        received = log.received_at(self._session, [logged.position for _, logged in made])
        for key, logged in made:
            sets_owners = isinstance(edit := logged.edit, Annotate) and edit.owners is not None and not edit.column
            if sets_owners and logged.time <= self._at < received[logged.position]:
                for asset in under[key]:
                    self._of_asset[asset].add(logged.position)

    def _add_merges(self) -> None:
        """Merges hold in every view, whenever they were made."""
        merged = {name for names in self._names.values() if len(names) > 1 for name in names}
        if not merged:
            return
        for record in log.edits(self._session):
            match decode_edit(record.body) if record.body else None:
                case Alias(name, other) | RemoveAlias(name, other) | RemoveSymlink(name, other):
                    if {name, other} <= merged:
                        self._of_asset[self._asset_of[name]].add(record.position)
                    elif are_containers(name, other):
                        for inside in (each for each in merged if is_inside(each, name) or is_inside(each, other)):
                            self._of_asset[self._asset_of[inside]].add(record.position)
        links = merges.links_around(self._session, merged)
        in_force = removable(links)
        for link in links:
            pair = link.name, link.other
            if link.kind in (LinkKind.SYMLINK, LinkKind.PARTITION) and pair in in_force and set(pair) <= merged:
                own = self._of_asset[self._asset_of[link.name]]
                if not self._reporting(sorted(own), pair):
                    own.update(self._reporting(seals.positions_at(self._session, link.time), pair))

    def _reporting(self, positions: list[int], symlink: tuple[str, str]) -> list[int]:
        """The first of the records that reports it."""
        for position, record in sorted(log.records_at(self._session, positions).items()):
            event = self.fact_in(record)
            for mention in event.content.inputs + event.content.outputs if event else ():
                if mention.fqn == symlink[0] and isinstance(mention.links, tuple) and symlink[1] in mention.links:
                    return [position]
        return []


def _latest(writes: list[Write]) -> Write | None:
    return max(writes, key=lambda write: write.moment, default=None)
