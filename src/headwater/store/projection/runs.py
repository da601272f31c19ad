"""Adds a batch's events to their runs, and recomputes those runs and their ancestors."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from operator import attrgetter

from headwater.model.events.contents import is_misaligned
from headwater.model.events.event import EventType, ParsedEvent
from headwater.model.events.jobs import Start
from headwater.model.keys import name_key, run_key
from headwater.model.lineage import runs as rules
from headwater.model.lineage.runs import Run
from headwater.model.lineage.writes import Write
from headwater.store import schema
from headwater.store.catalog import processes
from headwater.store.db.database import Session
from headwater.store.graph import runs
from headwater.store.graph.values import Values
from headwater.store.projection.writes import WriteChanges

_FEW_MARKS = 8
_has_sql, _claims = attrgetter("has_sql"), attrgetter("claims")


def _ancestors_named(run: Run) -> list[bytes]:
    return [key for key in (run.parent.key, run.parent.root) if key] if run.parent else []


class RunUpdate:
    def __init__(self, session: Session, values: Values, writes: WriteChanges) -> None:
        self._session, self._values, self._writes = session, values, writes
        self._events: dict[bytes, list[tuple[int, int, ParsedEvent]]] = defaultdict(list)
        self._keys: dict[tuple[int, str], bytes] = {}
        self._notable: set[tuple[int, int, bytes]] = set()
        self._focus: dict[bytes, set[int]] = {}
        """For runs of many lineage events: the only contents among those whose writes can change."""
        self.unparsed: list[tuple[int, int, ParsedEvent]] = []
        """The events that leave a run with SQL, and an output without column lineage."""

    def add(self, position: int, time: int, event: ParsedEvent) -> None:
        run = event.job.key, event.run_id or ""
        key = self._keys.get(run) or self._keys.setdefault(run, run_key(*run))
        self._events[key].append((time, position, event))
        for access in event.accesses:
            if access.verdicts:
                self._notable.add((name_key(access.fqn), time, key))

    def save(self) -> dict[int, list[Start]]:
        """Returns the starts of each job's runs that are new or have moved."""
        touched = runs.load(self._session, self._events)
        above = {key for run in touched.values() for key in _ancestors_named(run)}
        self._focus = {} if above else self._focus_of(touched)
        judged = {key: self._in_focus(key, run) for key, run in touched.items()}
        self._values.contents.load(mark.content for run in judged.values() for mark in run.marks)
        before = {key: self._writes.of_run(run) for key, run in judged.items()}
        starts: dict[int, list[Start]] = defaultdict(list)
        for key, events in self._events.items():
            run = touched.get(key)
            old_start = run and _start(key, run)
            touched[key] = run = self._with_events(key, run, events)
            if (start := _start(key, run)) != old_start:
                starts[run.job].append(start)
            if run.parent:
                above.update(_ancestors_named(run))
        self._save_and_judge(touched, before, above)
        self._focus = {}
        return starts

    def _focus_of(self, touched: dict[bytes, Run]) -> dict[bytes, set[int]]:
        """For long runs, the only contents to recompute. An earlier start, a failure or a parent affects all."""
        if not touched or any(event.parent for events in self._events.values() for *_, event in events):
            return {}
        return {
            key: {run.marks[0].content, *(event.content_key for *_, event in self._events[key])}
            for key, run in touched.items()
            if len(run.marks) > _FEW_MARKS
            and all(time >= run.started and event.type <= EventType.COMPLETE for time, _, event in self._events[key])
        }

    def _in_focus(self, key: bytes, run: Run) -> Run:
        return rules.narrowed(run, self._focus[key]) if key in self._focus else run

    def take_back(self, keys: Collection[bytes], positions: Collection[int] | None) -> None:
        """Some of the runs' events, or all. A run that has none left is gone."""
        touched = self._load(keys)
        before = {key: self._writes.of_run(run) for key, run in touched.items()}
        above = {key for run in touched.values() for key in _ancestors_named(run)}
        for key, run in touched.items():
            runs.restore_heartbeats(self._session, key, run)
            names = {name for mark in run.marks for name in self._values.contents[mark.content].targets}
            names.update(access.fqn for mark in run.marks for access in mark.accesses)
            processes.forget_notable(self._session, key, names)
            run.marks = [mark for mark in run.marks if positions is not None and mark.position not in positions]
            tested = ((access.fqn, mark.time) for mark in run.marks for access in mark.accesses if access.verdicts)
            self._notable.update((name_key(name), time, key) for name, time in tested)
            self._note_outputs(key, run)
        gone = {key for key, run in touched.items() if not run.marks}
        for key in gone:
            self._writes.replace(before.pop(key), [])
            del touched[key]
        processes.delete_runs(self._session, keys, gone)
        self._save_and_judge(touched, before, above)

    def _save_and_judge(
        self, touched: dict[bytes, Run], before: dict[bytes, list[tuple[str, Write]]], above: set[bytes]
    ) -> None:
        has_families = bool(above) or any(map(_claims, touched.values())) or runs.any_has_parent(self._session)
        runs.save(self._session, touched)
        ancestors = self._ancestors(above, touched)
        before |= {key: self._writes.of_run(run) for key, run in ancestors.items()}
        judged = touched | ancestors
        after = {key: self._writes.of_run(self._in_focus(key, run)) for key, run in touched.items()}
        after |= {key: before[key] for key in ancestors}
        if has_families:
            with_edges = {key: judged[key] for key, writes in after.items() if self._has_edges(writes)}
            for key in self._update_claims(with_edges):
                after[key] = self._writes.of_run(self._in_focus(key, judged[key]))
        for key, writes in after.items():
            self._writes.replace(before.get(key, []), writes)
        for key, run in touched.items():
            if (after[key] or run.marks[-1].type is rules.COMPLETE) and any(map(_has_sql, run.marks)):
                self._note_unparsed(key, after[key])
            if not after[key] or len(run.marks) > 2 or run.marks[-1].type is not rules.COMPLETE:
                self._note_outputs(key, self._in_focus(key, run))
        self._session.put(schema.NOTABLE_RUNS, sorted(self._notable))

    def _note_outputs(self, key: bytes, run: Run) -> None:
        """Indexes a failed or unfinished run by its outputs, since it has no writes to be found by."""
        failures = [mark.time for mark in run.marks if mark.type > EventType.COMPLETE]
        for content in {mark.content for mark in run.marks}:
            for name in map(name_key, self._values.contents[content].targets):
                self._writes.job_outputs.add((run.job, name))
                self._notable.update([(name, time, key) for time in failures])

    def _load(self, keys: Collection[bytes], column: str = "key") -> dict[bytes, Run]:
        found = runs.load(self._session, keys, column)
        self._values.contents.load(mark.content for run in found.values() for mark in run.marks)
        return found

    def _with_events(self, key: bytes, run: Run | None, events: list[tuple[int, int, ParsedEvent]]) -> Run:
        if run is None:
            event = events[0][2]
            run = Run(event.job.key, event.job.label, event.run_id or "", [])
        elif any(event.type not in (EventType.RUNNING, EventType.OTHER) for _, _, event in events):
            runs.restore_heartbeats(self._session, key, run)
        rules.add_events(run, events)
        return run

    def _note_unparsed(self, key: bytes, writes: list[tuple[str, Write]]) -> None:
        shapes = [self._values.shapes[write.shape] for _, write in writes]
        lacking = (shape.columns is None or shape.columns_parsed or is_misaligned(shape.columns) for shape in shapes)
        if not shapes or any(lacking):  # a run that names no output may call a procedure that writes one
            self.unparsed += [each for each in self._events[key] if not each[2].revision][-1:]

    def _has_edges(self, writes: list[tuple[str, Write]]) -> bool:
        return any(self._values.shapes[write.shape].sources for _, write in writes)

    def _ancestors(self, keys: set[bytes], touched: dict[bytes, Run]) -> dict[bytes, Run]:
        found: dict[bytes, Run] = {}
        asked = set(touched)
        while keys := keys - asked:
            asked |= keys
            level = self._load(keys)
            found |= level
            keys = {key for run in level.values() for key in _ancestors_named(run)}
        return found

    def _update_claims(self, with_edges: dict[bytes, Run]) -> Iterable[bytes]:
        """Stores each run's claims from its descendants. Returns the runs whose claims changed."""
        children: dict[bytes, dict[bytes, Run]] = defaultdict(dict)
        asked: set[bytes] = set()
        keys = set(with_edges)
        while keys := keys - asked:
            asked |= keys
            level = self._load(keys, "parent") | self._load(keys, "root")
            for key, run in level.items():
                for ancestor in _ancestors_named(run):
                    children[ancestor][key] = run
            keys = set(level)

        changed = {}
        for key, run in with_edges.items():
            if key in children or run.claims:
                claims = rules.claims_of(_descendants(key, children), self._values.contents.__getitem__)
                claims_key = self._values.add(self._values.claims, claims) if claims else 0
                if claims_key != run.claims:
                    run.claims, changed[key] = claims_key, run
        runs.save(self._session, changed)
        return changed


def _start(key: bytes, run: Run) -> Start:
    return run.marks[0].time, key, run.parent.key if run.parent else b""


def _descendants(key: bytes, children: dict[bytes, dict[bytes, Run]]) -> Iterable[Run]:
    found: dict[bytes, Run] = {}
    waiting = [key]
    while waiting:
        for child, run in children.get(waiting.pop(), {}).items():
            if child != key and child not in found:
                found[child] = run
                waiting.append(child)
    return found.values()
