"""Walks upstream through the versions that really fed an asset, and gathers what is odd about each."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from headwater.answers.why import delays, signals
from headwater.answers.why.history import Histories, History
from headwater.answers.why.signals import Finding, Version
from headwater.model import times
from headwater.model.rhythm import usual_interval
from headwater.model.writes import Write
from headwater.store import notes
from headwater.store.database import Session
from headwater.store.graph import Graph

_USUAL_WINDOW = times.WEEK


class _Visit(NamedTuple):
    asset: str
    read_at: int
    last_read_at: int | None
    reader: tuple[History, list[Write]] | None = None
    is_awaited: bool = False
    """A reader had not run when it should have, so all that matters is whether this held it up."""


class Inquiry:
    def __init__(self, session: Session, root: str, at: int, since: int | None, within: set[str] | None) -> None:
        """`within` limits the walk to some assets."""
        self._session, self._root, self._at, self._since, self._within = session, root, at, since, within
        self.histories = Histories(session, at)
        self._has_links, self._graph = notes.any_links(session), Graph(session, at=at)
        self._seen: set[tuple[str, int, bool]] = set()
        self.findings: dict[str, list[Finding]] = defaultdict(list)
        self.feeds: dict[str, dict[str, str | None]] = {root: {}}
        """Each asset's readers on the way to the root, the nearest first, with their jobs."""
        self.histories.load([root])
        moments = self.histories[root].moments
        self.made = moments[-1] if moments and not self.histories[root].versions[-1].streams else None

    def run(self) -> None:
        visits = [_Visit(self._root, self._at, None)]
        while visits:
            self.histories.load({visit.asset for visit in visits})
            visits = [following for visit in visits for following in self._visit(visit)]

    def _note(self, asset: str, found: Iterable[Finding]) -> bool:
        """Says whether there was anything."""
        news = list(found)
        if news:
            self.findings[asset] += [each for each in news if each not in self.findings[asset]]
        return bool(news)

    def _visit(self, visit: _Visit) -> list[_Visit]:
        asset, read_at, _, reader, is_awaited = visit
        history = self.histories[asset]
        number, made = history.latest(read_at), self._at if self.made is None else self.made
        if reader and len(reader[1]) > 1 and history.is_punctual(number, read_at, reader[1][-2].began):
            return self._examine(history, number, visit) if self._is_new(asset, number, False) else []
        failures = list(delays.failures(self.histories, history, number, read_at, made))
        is_late = self._note(asset, failures)
        if is_awaited:
            gates = signals.failed_assertions(self.histories, Version(history, number, read_at, read_at))
            self._note(asset, (_unnamed(each) for each in gates if number >= 0 and history.moments[number] > made))
            is_late = is_late or delays.is_due(history, number, read_at)
            self._note(asset, delays.lateness(history, number, read_at))
        elif reader:
            is_late |= self._note(asset, delays.staleness(history, number, reader[1], reader[0]))
            if not history.versions and reader[1][-1].tells_of_inputs:
                self._note(asset, signals.reported_by_reader(self.histories, history, reader[1]))
        else:
            is_late |= self._note(asset, delays.lateness(history, number, read_at))
            is_late = is_late or delays.is_due(history, number, read_at)

        following = []
        if (is_late or (is_awaited and number < 0)) and self._is_new(asset, number, True):
            writes = history.versions[number : number + 1] if number >= 0 else []
            sources = self._sources(history, writes)
            following += [_Visit(source, read_at, None, None, True) for source in sources]
            if failures and (failed_at := failures[0].signal.at):  # what the run read may be what made it fail
                since = writes[0].began if writes else None
                following += [_Visit(source, times.from_datetime(failed_at), since) for source in sources]
        if not is_awaited and self._is_new(asset, number, False):
            following += self._examine(history, number, visit)
        return following

    def _is_new(self, asset: str, number: int, is_awaited: bool) -> bool:
        size = len(self._seen)
        self._seen.add((asset, number, is_awaited))
        return len(self._seen) > size

    def _examine(self, history: History, number: int, visit: _Visit) -> list[_Visit]:
        last_read_at = visit.last_read_at
        if last_read_at is None:
            last_read_at = history.moments[number - 1] if number > 0 else visit.read_at - _USUAL_WINDOW
        if self._since is not None:
            last_read_at = min(last_read_at, self._since)
        found = signals.oddities(self.histories, Version(history, number, visit.read_at, last_read_at))
        is_later = number >= 0 and self.made is not None and history.moments[number] > self.made
        self._note(history.asset, map(_unnamed, found) if is_later else found)
        if number < 0:  # a view passes its reader's time on
            return [_Visit(s, visit.read_at, last_read_at, visit.reader) for s in self._sources(history, [])]
        following = []
        for index in _contributing(history, number):
            own = history.of_job(index)
            if own[-1].streams:
                following += [_Visit(s, visit.read_at, last_read_at) for s in self._sources(history, own[-1:])]
                continue
            # Of the runs before this one, the last that the root's previous version could have come from.
            before = next((write for write in reversed(own[:-1]) if write.since <= last_read_at), own[-2:][0])
            previous = before.began if before is not own[-1] else None
            following += [_Visit(s, own[-1].began, previous, (history, own)) for s in self._sources(history, own[-1:])]
        return following

    def _sources(self, history: History, writes: list[Write]) -> list[str]:
        """What the run named. What is only declared, in SQL or by hand, comes from the graph."""
        shown, asset = self.histories.facts.shown, history.asset
        shapes = [history.shape(write.shape) for write in writes]
        sources = {shown.get(name, name): shape.job_label for shape in shapes for name, _ in shape.sources}
        if self._has_links or history.is_declared or not sources:
            edges = self._graph.edges_into([asset]) if self._has_links or history.writes else []
            job = shapes[0].job_label if shapes else None
            declared = {e.source: e.job and (job or e.job) for e in edges if not (e.run and sources)}
            sources = {s: job for s, job in (declared | sources).items() if s not in self._graph.hidden.get(asset, ())}
        found = [source for source in sources if source != asset and (self._within is None or source in self._within)]
        for source in found:
            self.feeds.setdefault(source, {}).setdefault(asset, sources[source])
        return found


def _unnamed(found: Finding) -> Finding:
    """A run that ended after the root was made can explain a delay, and is not to be blamed for the number."""
    return found._replace(signal=replace(found.signal, run=None))


def _contributing(history: History, number: int) -> list[int]:
    """The version, and the latest before it of each other job that still writes here."""
    if len(history.jobs) == 1:
        return [number]
    latest = {history.shape(write.shape).job: index for index, write in enumerate(history.versions[: number + 1])}
    found = []
    for index in latest.values():
        usual = usual_interval([write.since for write in history.of_job(index)], 1) or times.DAY
        if history.moments[number] - history.moments[index] <= 3 * usual:
            found.append(index)
    return found
