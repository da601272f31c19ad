"""Walks upstream through the versions that actually fed an asset, and collects the findings for each."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from headwater.answers.health.assets import AssetHistory, Histories
from headwater.answers.health.modes import Modes
from headwater.answers.health.writers import AssetWriter
from headwater.answers.why import appends, changes, counts, delays, hand_changes, reports
from headwater.answers.why.signals import AssetVersion, Case, Finding
from headwater.model import times
from headwater.model.health.cadence import usual_interval
from headwater.model.lineage.writes import Write
from headwater.model.results.explanations import Mode
from headwater.store.db.database import Session
from headwater.store.graph import edits
from headwater.store.graph.graph import Graph

_USUAL_WINDOW = times.WEEK
_RECENT = 4 * times.DAY
"""Long enough for a change on Friday to be asked about on Monday."""


class _Visit(NamedTuple):
    asset: str
    read_at: int
    last_read_at: int | None
    reader: list[Write] | None = None
    """The versions that the reading job wrote, up to the one in question."""
    is_awaited: bool = False
    """A reader had not run when it should have, so all that matters is whether this held it up."""
    is_old: bool = False
    """It fed an earlier load, which is still in a table that has been written since."""


class Inquiry:
    def __init__(self, session: Session, root: str, at: int, since: int | None, within: set[str] | None) -> None:
        """`within` limits the walk to some assets."""
        self._root, self._at, self._since, self._within = root, at, since, within
        self.histories = Histories(session, at, since)
        self._has_links, self._graph = edits.any_links(session), Graph(session, at=at)
        self._seen: set[tuple[object, ...]] = set()
        self.findings: dict[str, list[Finding]] = defaultdict(list)
        self.feeds: dict[str, dict[str, str | None]] = {root: {}}
        """Each asset's readers on the way to the root, the nearest first, with their jobs."""
        self.versions: dict[str, AssetVersion] = {}
        """Of each asset, the one that fed the root most directly."""
        self.doubtful: set[str] = set()
        """Assets with an earlier bad load, of which it is not known whether they are appended to."""
        self.histories.load([root])
        history = self.histories[root]
        self.made = history.moments[-1] if history.versions and not history.versions[-1].streams else None
        made = at if self.made is None else self.made
        recent = made - _RECENT if since is None else since
        self.case = Case(self.histories, Modes(self.histories), made, since, recent, within is not None)

    def run(self) -> None:
        visits, old = [_Visit(self._root, self._at, None)], list[_Visit]()
        while visits:
            self.histories.load({visit.asset for visit in visits})
            following = [each for visit in visits for each in self._visit(visit)]
            # The versions that fed the latest one go first, so that none of them is taken for old.
            old += [visit for visit in following if visit.is_old]
            visits = [visit for visit in following if not visit.is_old]
            if not visits:
                visits, old = old, []

    def _note(self, visit: _Visit, found: Iterable[Finding]) -> bool:
        """Says whether there was anything."""
        news = [each.aged() if visit.is_old and not each.is_old else each for each in found]
        self.add(visit.asset, news)
        return bool(news)

    def add(self, asset: str, found: Iterable[Finding]) -> None:
        for each in found:
            if not any(_is_same(each, other) for other in self.findings[asset]):
                self.findings[asset].append(each)

    def _is_new(self, *key: object) -> bool:
        size = len(self._seen)
        self._seen.add(key)
        return len(self._seen) > size

    def _visit(self, visit: _Visit) -> list[_Visit]:
        history = self.histories[visit.asset]
        number = history.latest(visit.read_at)
        expected = history.expected(visit.read_at, times.AFTER_ALL if self._since is None else self._since)
        writers = [each for each in history.writers if not hand_changes.is_stray(self.case, history, each)]
        following = [each for w in writers for each in self._delays(history, w, visit, w in expected)]
        if history.is_declared:  # as it is after any DROP
            drops = changes.of_drops(self.case, history, visit.read_at)
            self._note(visit, map(Finding.unnamed, drops) if visit.read_at > self.case.made else drops)
        if visit.is_awaited:
            if number >= 0 and history.moments[number] > self.case.made and history.notable:
                version = AssetVersion(history, number, visit.read_at, visit.read_at)
                gates = reports.failed_assertions(self.case, version, history.versions[number : number + 1])
                self._note(visit, map(Finding.unnamed, gates))
            if number < 0 and self._is_new(visit.asset, "awaited"):
                following += [visit._replace(asset=source) for source in self._sources(history, [])]
        else:
            if visit.reader and not history.versions and visit.reader[-1].tells_of_inputs:
                self._note(visit, counts.reported_by_reader(self.case, history, visit.reader))
            if self._is_new(visit.asset, number, number < 0 and visit.is_old and visit.read_at):
                following += self._examine(history, number, visit)
        return [each._replace(is_old=True) for each in following] if visit.is_old else following

    def _delays(self, history: AssetHistory, writer: AssetWriter, visit: _Visit, is_expected: bool) -> list[_Visit]:
        """Notes whether one writer had failed, hung or fallen silent, and leads on to what may have held it up."""
        read_at, reader, number = visit.read_at, visit.reader, writer.latest(visit.read_at)
        job = history.shape(reader[-1].shape).job_label if reader else None
        if reader and is_expected and self._since is not None:
            self._note(visit, delays.earlier_staleness(writer, reader, job, self._since))
        has_tried = history.notable or (number >= 0 and max(writer.latest_starts.values()) > writer.versions[-1].began)
        if reader and len(reader) > 1 and not has_tried and writer.is_punctual(number, read_at, reader[-2].began):
            return []
        late: list[Finding] = []
        if reader and (is_expected or history.latest(read_at) < 0):
            late += delays.staleness(writer, reader, job)
        elif is_expected:
            late += delays.lateness(writer, read_at)
        is_due = bool(late) or (is_expected and not reader and delays.is_due(writer, read_at))
        unfinished = list(delays.unfinished(self.case, history, writer, read_at, is_late=is_due))
        is_late = self._note(visit, unfinished + late) or is_due
        if not is_late or not self._is_new(history.asset, min(writer.jobs), number):
            return []
        writes = writer.versions[number : number + 1] if number >= 0 else []
        sources = self._sources(history, writes)
        following = [_Visit(source, read_at, None, None, True) for source in sources]
        if unfinished and (failed_at := unfinished[0].signal.at):  # what the run read may be what made it fail
            since = writes[0].began if writes else None
            following += [_Visit(source, times.from_datetime(failed_at), since) for source in sources]
        return following

    def _examine(self, history: AssetHistory, number: int, visit: _Visit) -> list[_Visit]:
        case, writers = self.case, self._contributing(history, visit.read_at)
        last_read_at = _previous(history, number, visit.read_at) if visit.last_read_at is None else visit.last_read_at
        if self._since is not None:
            last_read_at = min(last_read_at, self._since)
        version = AssetVersion(history, number, visit.read_at, last_read_at, visit.is_old)
        self.versions.setdefault(history.asset, version)
        latest = [writer.versions[writer.latest(visit.read_at)] for writer in writers]
        found: list[Finding] = []
        if history.manual_changes:
            found += reports.manual_changes(case, version, latest)
        if history.notable:
            found += reports.failed_assertions(case, version, latest)
        if history.is_declared:
            found += changes.of_declarations(case, version)
        by_hand = hand_changes.by_hand(case, history)
        found += hand_changes.findings(case, version, latest, by_hand) if by_hand else ()
        following, explained = [], {each.write for each in by_hand}
        for writer in writers:
            own = writer.versions[: writer.latest(visit.read_at) + 1]
            audit = appends.audit(case, history, writer, visit.read_at)
            explained |= audit.explained
            self.doubtful.update([history.asset] * audit.is_doubtful)
            found += audit.findings
            found += counts.rows_written(case, history, own, audit.explained)
            found += changes.of_runs(case, version, own)
            following += self._upstream(history, own, version)
            following += [each for hole in audit.findings if hole.is_old for each in self._behind(history, own, hole)]
        if len(history.writers) > 1 and number >= 0:
            found += changes.new_writers(case, version, explained)
        if history.has_metrics:
            found += counts.measured_rows(case, version)
        is_later = number >= 0 and self.made is not None and history.moments[number] > self.made
        self._note(visit, map(Finding.unnamed, found) if is_later else found)
        if number < 0:  # a view passes its reader's time on
            return [_Visit(s, visit.read_at, last_read_at, visit.reader) for s in self._sources(history, [])]
        return following

    def _upstream(self, history: AssetHistory, own: list[Write], version: AssetVersion) -> list[_Visit]:
        sources = self._sources(history, own[-1:])
        if own[-1].streams:
            return [_Visit(source, version.read_at, version.last_read_at) for source in sources]
        # Of the runs before this one, the last that the root's previous version could have come from.
        before = next((write for write in reversed(own[:-1]) if write.since <= version.last_read_at), own[-2:][0])
        previous = before.began if before is not own[-1] else None
        if own[-1].since <= version.last_read_at and own[-1] != history.versions[version.number]:
            return [_Visit(source, own[-1].began, own[-1].began, own, is_old=True) for source in sources]
        return [_Visit(source, own[-1].began, previous, own) for source in sources]

    def _behind(self, history: AssetHistory, own: list[Write], hole: Finding) -> list[_Visit]:
        """What an earlier load read, or waited for, may be why it went wrong."""
        if hole.signal.reason == "doubled_load" or hole.signal.at is None:
            return []
        at = times.from_datetime(hole.signal.at)
        earlier = [write for write in own if write.since <= at] or own[:1]
        if hole.signal.reason == "row_count" and len(earlier) > 1:
            visit = _Visit("", earlier[-1].began, earlier[-2].began, earlier, is_old=True)
        else:
            visit = _Visit("", at, earlier[-1].began, is_old=True)
        return [visit._replace(asset=source) for source in self._sources(history, earlier[-1:])]

    def _contributing(self, history: AssetHistory, read_at: int) -> list[AssetWriter]:
        """The writers whose work may be in the version that was read, the most frequent first."""
        begun = [(writer, number) for writer in history.writers if (number := writer.latest(read_at)) >= 0]
        if len(begun) < 2:
            return [writer for writer, _ in begun]
        written, found = history.moments[history.latest(read_at)], []
        expected = history.expected(read_at)
        for writer, number in sorted(begun, key=lambda each: -each[1]):
            usual = usual_interval(writer.occasions(number), 1) or times.DAY
            last = writer.moments[number]
            is_kept = last > self.case.recent and (
                self._since is not None or self.case.modes.of(history, writer.versions[number]) is Mode.APPENDS
            )
            if writer in expected or written - last <= 3 * usual or is_kept:
                found.append(writer)
        return found

    def _sources(self, history: AssetHistory, writes: list[Write]) -> list[str]:
        """What the run named. What is only declared, in SQL or by hand, comes from the graph."""
        shown, asset = self.histories.facts.shown, history.asset
        shapes = [history.shape(write.shape) for write in writes]
        sources = {shown.get(name, name): shape.job_label for shape in shapes for name, _ in shape.sources}
        if self._has_links or history.is_declared or not sources:
            edges = self._graph.edges_into([asset]) if self._has_links or history.writes else []
            job = shapes[0].job_label if shapes else None
            declared = {e.source: e.job and (job or e.job) for e in edges if not (e.run and sources)}
            sources = {s: job for s, job in (declared | sources).items() if s not in self._graph.hidden.get(asset, ())}
        found = [source for source in sources if source != asset and source not in self._graph.deleted]
        found = [source for source in found if self._within is None or source in self._within]
        for source in found:
            self.feeds.setdefault(source, {}).setdefault(asset, sources[source])
        return found


def _previous(history: AssetHistory, number: int, read_at: int) -> int:
    """When the version before was written, not counting reruns, which would hide what the first run saw."""
    if number <= 0:
        return read_at - _USUAL_WINDOW
    writer = max(history.writers, key=lambda each: each.latest(read_at))
    usual = usual_interval(writer.occasions(writer.latest(read_at))[:-1], 1) or 0
    before = history.latest(history.moments[number] - int(0.85 * usual))
    return history.moments[min(before, number - 1)] if before >= 0 else history.moments[0]


def _is_same(first: Finding, second: Finding) -> bool:
    """Whether two findings are the same fact, found by two checks or for two readers."""
    one, other = first.signal, second.signal
    if (one.reason, one.job, one.at, first.columns) != (other.reason, other.job, other.at, second.columns):
        return False
    return one.reason in ("failed_run", "hung_run", "row_count", "late") or one.detail[:60] == other.detail[:60]
