"""Loads an asset's recent versions, as they were known at a given time."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from operator import attrgetter

from msgspec.structs import replace

from headwater.answers.health.writers import AssetWriter, pooled
from headwater.model import times
from headwater.model.catalog.edits import LoggedEdit
from headwater.model.events.jobs import job_named
from headwater.model.health.cadence import usual_interval
from headwater.model.keys import name_key, run_key
from headwater.model.lineage import series
from headwater.model.lineage.dbt_models import once_each
from headwater.model.lineage.query_history import without_echoes
from headwater.model.lineage.runs import Run
from headwater.model.lineage.shapes import Effect, Shape
from headwater.model.lineage.writes import Write, is_superseded
from headwater.model.log.changes import ManualChange
from headwater.store.catalog import properties
from headwater.store.db.database import Session
from headwater.store.graph import assets, edits, job_versions, jobs, runs
from headwater.store.graph.facts import StoredFacts
from headwater.store.graph.values import Values
from headwater.store.log import retention
from headwater.store.projection.writes import WriteChanges

_WRITES_READ = 45
_WRITES_READ_IF_FREQUENT = 1_100
SPAN = 29 * times.DAY
_RUNS_READ, _RUNS_READ_SINCE = 50, 500
_LONGEST_SILENCE = 30 * times.DAY


class AssetHistory:
    def __init__(self, asset: str, names: list[str], writes: list[Write], facts: StoredFacts) -> None:
        self.asset, self.names, self.shape = asset, names, facts.shape
        self.writes = writes
        """Declarations and descriptions too. Oldest first."""
        shapes = {key: facts.shape(key) for key in {write.shape for write in writes}}
        of_runs = {key for key, shape in shapes.items() if shape.is_run and shape.effect is Effect.WRITE}
        self.superseded = {w for w in writes if w.claims and w.shape in of_runs and is_superseded(w, asset, facts)}
        self.versions = [w for w in writes if w.shape in of_runs and not (w.claims and w in self.superseded)]
        """What runs wrote, whichever job's they were."""
        if any(shape.model for shape in shapes.values()):
            self.versions = sorted(once_each(self.versions, facts.shape), key=attrgetter("since"))
        reported, self.versions = self.versions, without_echoes(self.versions, facts.shape)
        self.echoing = {shapes[write.shape].job for write in set(reported).difference(self.versions)}
        """The jobs of a query history whose work a producer reports."""
        self.moments = [write.since for write in self.versions]
        self.is_declared = len(of_runs) < len(shapes)
        self.has_schema = any(map(attrgetter("schema"), shapes.values()))
        self.writers: list[AssetWriter] = []
        self.manual_changes: list[LoggedEdit] = []
        self.notable: list[bytes] = []
        """The runs that failed to write it, or that tested it."""
        self.has_metrics = False
        self.read_from = times.BEFORE_ALL
        """If there are older writes than those that were read, when these begin."""

    def latest(self, until: int) -> int:
        """The index of the version that was current then, or -1."""
        return bisect_right(self.moments, until) - 1

    def expected(self, at: int, since: int = times.AFTER_ALL) -> list[AssetWriter]:
        """The writers that were still expected to write at that time."""
        begun = [each for each in self.writers if each.latest(at) >= 0]
        going = [each for each in begun if not self.has_ended(each, at, since)]
        if len(begun) == 1:
            return going
        regular = [each for each in going if each.has_cadence(at)]
        if regular or any(each.has_cadence(at) for each in begun):
            return regular
        last = max((each.moments[each.latest(at)] for each in going), default=0)
        return [
            each
            for each in going
            if (own := each.occasions(each.latest(at)))[-1] >= last or own[-1] - own[0] >= (last - own[-1]) / 2
        ]

    def has_ended(self, writer: AssetWriter, at: int, since: int = times.AFTER_ALL) -> bool:
        """It was retired, or another job took its place, or others have long gone on without it."""
        moments = writer.occasions(writer.latest(at))
        last = moments[-1]
        if last <= writer.retired <= at or any(last < time <= at for time in writer.handed_over[-1:]):
            return True
        if len(self.writers) == 1:
            return False
        usual = usual_interval(moments, 1) or times.DAY
        for other in self.writers:
            if other is not writer and (number := other.latest(at)) >= 0 and other.first > last - usual / 2:
                does_its_work = not (writer.sources and other.sources) or writer.sources & other.sources
                is_going = len(other.occasions(number)) > 1 or at - other.moments[number] < usual
                if does_its_work and is_going and other.moments[number] > last + usual / 2:
                    return True
        return self.is_forgotten(writer, min(at, since + _LONGEST_SILENCE - usual))

    def is_forgotten(self, writer: AssetWriter, at: int) -> bool:
        moments = writer.occasions(writer.latest(at))
        timeout = max(_LONGEST_SILENCE, 3 * (usual_interval(moments, 1) or 0))
        return bool(moments) and self.moments[self.latest(at)] - moments[-1] > timeout

    @cached_property
    def descriptions(self) -> list[tuple[Write, Shape]]:
        """What is said without a run: by SQL files, manifests and scans."""
        return [(write, shape) for write in self.writes if not (shape := self.shape(write.shape)).is_run]


class Histories(dict[str, AssetHistory]):
    def __init__(self, session: Session, at: int, since: int | None = None) -> None:
        """With `since`, the histories reach back to then, as far as the limit on writes allows."""
        self.session, self.at, self.since, self.stored = session, at, since, Values(session)
        self.facts = StoredFacts(session, self.stored, at)
        self._runs: dict[bytes, Run] = {}
        self._pruned_until = retention.time_of(session)

    def load(self, wanted: Collection[str]) -> None:
        members = self.facts.members([asset for asset in wanted if asset not in self])
        owner = {name_key(name): asset for asset, names in members.items() for name in names}
        recent = {asset: self._recent(names) for asset, names in members.items()}
        self.facts.load([write for writes, _ in recent.values() for write in writes])
        notable: dict[str, list[bytes]] = defaultdict(list)
        most = _RUNS_READ if self.since is None else _RUNS_READ_SINCE
        for key in runs.with_notable(self.session, owner):
            notable[owner[key]] += runs.notable(self.session, key, self.at, most)
        tried = self._tried(owner, {asset: writes[0] for asset, (writes, is_cut) in recent.items() if is_cut}, notable)
        starts = jobs.latest_starts(self.session, set[int]().union(*tried.values()))
        for asset, (writes, is_cut) in recent.items():
            own = {job: start for job in tried[asset] if (start := starts.get(job)) is not None}
            older = self._older(members[asset], writes, own) if is_cut else []
            self[asset] = history = AssetHistory(asset, members[asset], self._as_seen(older + writes), self.facts)
            history.read_from, history.notable = writes[0].since if is_cut else times.BEFORE_ALL, notable[asset]
            history.writers = self._writers(history, {job: own[job] for job in own.keys() - history.echoing})

        for key, note in edits.about(self.session, owner):
            if isinstance(note.edit, ManualChange):
                self[owner[key]].manual_changes.append(note)
        for key in properties.with_metrics(self.session, owner):
            self[owner[key]].has_metrics = True

    def _tried(
        self, owner: dict[int, str], oldest: dict[str, Write], notable: dict[str, list[bytes]]
    ) -> dict[str, set[int]]:
        """The jobs of each asset. Of a long series, only the first and those as recent as the `oldest` write read."""
        rows = assets.own_rows(self.session, set(map(name_key, oldest)))
        tried: dict[str, set[int]] = defaultdict(set)
        long = {asset: row for asset, row in rows.items() if row.skipped}
        for key, job in jobs.writers_by_name(self.session, [key for key in owner if owner[key] not in long]):
            tried[owner[key]].add(job)
        for asset, row in long.items():
            since = oldest[asset].since
            failures = (run.started for run in self.runs(notable[asset]))  # which can stand for a week
            since = min([since, *(started for started in failures if started > since - times.WEEK)])
            self.facts.load(writes := assets.with_older(self.session, row, since).summary.writes)
            tried[asset] = jobs.writers(self.session, [key for key in owner if owner[key] == asset], since)
            tried[asset].update(self.facts.shape(write.shape).job for write in writes)
        return tried

    def _recent(self, names: list[str]) -> tuple[list[Write], bool]:
        """Enough to see a weekly pattern. Also says whether there may be more."""
        for most in (_WRITES_READ, 3 * _WRITES_READ, _WRITES_READ_IF_FREQUENT):
            writes = self.facts.latest_writes(names, most)
            if len(writes) < most:
                return writes, False
            if writes[0].since <= min(writes[-1].since - SPAN, (self.since or self.at) - 2 * times.WEEK):
                break
        return writes, True

    def _older(self, names: list[str], writes: list[Write], tried: Collection[int]) -> list[Write]:
        """A frequent writer crowds the others out of the latest writes, so theirs are worked out from their runs."""
        counts = dict.fromkeys(tried, 0)
        for write in writes:
            if (job := self.facts.shape(write.shape).job) in counts:
                counts[job] += 1
        rare = jobs.load(self.session, [job for job, count in counts.items() if count < _WRITES_READ / 2])
        keys = [
            key
            for job, stored in rare.items()
            if len(stored.recent) > 1
            for _, key, _ in jobs.recent_starts(self.session, job, writes[0].since, _WRITES_READ)
        ]
        of_run = WriteChanges(self.stored).of_run
        older = [w for run in self.runs(keys) for name, w in of_run(run) if name in names and w.since < writes[0].since]
        self.facts.load(older)
        return sorted(older, key=attrgetter("since", "started", "run"))

    def _as_seen(self, writes: list[Write]) -> list[Write]:
        return [write if write.seen <= self.at else replace(write, seen=self.at) for write in writes]

    def _writers(self, history: AssetHistory, starts: dict[int, int]) -> list[AssetWriter]:
        """`starts` has the latest start of each job that has written the asset, or tried to."""
        job_of = [history.shape(write.shape).job for write in history.versions]
        groups = self._groups(history, job_of, starts)
        place = {job: index for index, group in enumerate(groups) for job in group}
        versions: list[list[Write]] = [[] for _ in groups]
        for write, job in zip(history.versions, job_of, strict=True):
            versions[place[job]].append(write)
        writers = [AssetWriter(group, own, self._pruned_until) for group, own in zip(groups, versions, strict=True)]
        endings = self.facts.endings | job_versions.endings(self.session, place.keys() - self.facts.jobs, self.at)
        for writer in writers:
            writer.latest_starts = {job: starts.get(job, times.BEFORE_ALL) for job in writer.jobs}
            writer.retired = max(endings[job].retired if job in endings else times.BEFORE_ALL for job in writer.jobs)
            if writer.versions:
                shape = history.shape(writer.versions[-1].shape)
                writer.label, writer.sources = shape.job_label, self.sources_of(name for name, _ in shape.sources)
        for write in sorted(history.superseded, key=attrgetter("since")):
            if (index := place.get(history.shape(write.shape).job)) is not None:
                writers[index].handed_over.append(write.since)
        if len(writers) > 1:
            self._date_first_writes(history, {job: writers[index] for job, index in place.items()})
        return sorted(writers, key=lambda each: (each.moments[-1:], min(each.jobs)), reverse=True)

    def _groups(self, history: AssetHistory, job_of: list[int], starts: dict[int, int]) -> list[set[int]]:
        every = starts.keys() | job_of
        if len(every) < 2:
            return [every] * len(every)
        moments: dict[int, list[int]] = defaultdict(list)
        for write, job in zip(history.versions, job_of, strict=True):
            moments[job].append(write.since)
        shapes = map(history.shape, dict.fromkeys(write.shape for write in history.versions))
        sources = {shape.job: self.sources_of(name for name, _ in shape.sources) for shape in shapes}
        labels, same = {}, defaultdict(set)
        for job, writer in jobs.writer_keys(self.session, every).items():
            same[writer].add(job)
        for job, stored in jobs.load(self.session, [job for job in every if same.get(job) == {job}]).items():
            labels[job] = job_named(stored.namespace, stored.name).label or ""
            moments[job] += [start for start, *_ in stored.recent]
        return pooled(labels, moments, sources) + [group for writer, group in same.items() if writer not in labels]

    def _date_first_writes(self, history: AssetHistory, writers: dict[int, AssetWriter]) -> None:
        """Takes first-write times from the summary, which reaches further back than the latest writes."""
        rows = [
            assets.with_older(self.session, row, history.read_from if row.skipped else times.BEFORE_ALL)
            for row in assets.own_rows(self.session, [name_key(history.asset)]).values()
        ]
        self.facts.load(summary := [write for row in rows for write in row.summary.writes])
        for write in summary:
            shape = history.shape(write.shape)
            if shape.is_run and shape.effect is Effect.WRITE and (writer := writers.get(shape.job)):
                writer.first = min(writer.first, write.earliest)

    def sources_of(self, names: Iterable[str]) -> frozenset[str]:
        """In a form in which two jobs' inputs can be compared."""
        return frozenset(series.without_dates(self.facts.shown.get(name, name)) for name in names)

    def runs(self, keys: Collection[bytes]) -> list[Run]:
        """Oldest first, each without the events that came after the time."""
        for key, run in runs.load(self.session, [key for key in keys if key not in self._runs]).items():
            run.marks = [mark for mark in run.marks if mark.time <= self.at] or run.marks
            self._runs[key] = run
        return sorted(
            (self._runs[key] for key in set(keys) if key in self._runs), key=lambda run: (run.started, run.run_id)
        )

    def run_of(self, write: Write) -> Run:
        return self.runs([run_key(self.facts.shape(write.shape).job, write.run)])[0]
