"""Gives column lineage to the events that have SQL and none of their own."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import msgspec

from headwater.answers.assets.schemas import DatedSchema, schemas_at, schemas_of
from headwater.answers.impact import routines
from headwater.ingest.followers.scripts import join_scripts
from headwater.ingest.followers.sql_findings import Findings, Matching, derived_event, findings
from headwater.ingest.followers.sql_subjects import Known, Subject, deleted_meanwhile, subjects
from headwater.model import limits, times
from headwater.model.cache import Cache
from headwater.model.errors import InvalidEventError
from headwater.model.events.event import ParsedEvent
from headwater.model.events.routines import RoutineCode
from headwater.model.keys import key_of
from headwater.model.log.records import Record
from headwater.sources.analysis.tasks import Analyser, Outcome, Task
from headwater.sql import VERSION
from headwater.sql.results import Analysis, Table
from headwater.store.db.database import Session
from headwater.store.following import Saving, catch_up
from headwater.store.log import compression, cursors, derivations, log, originals, rederivations
from headwater.store.log.derivations import Derivation
from headwater.store.store import Store
from headwater.workers import WorkerStoppedError

_NAME = "sql"
_TURN = "sql turn"
_TURN_POLL_SECONDS = 0.05
_REDONE_AT_ONCE = 500
_MOST_ROUNDS = 12
_MOST_EXPECTED = 5_000  # more would push each other out of the memo

_logger = logging.getLogger(__name__)


class _Parse:
    """One subject's analysis, as its schemas are gathered: the event's own, else the hub's as of its time."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.task = Task(subject.query, subject.dialect, fills_result=True)
        self.outcome = Outcome(Analysis(), frozenset(), 0)
        self.has_failed = False
        self.from_hub: dict[str, DatedSchema] = {}
        self._own = {each.names[0]: each.schema for each in subject.datasets if each.schema}
        self._asked: dict[Table, str] = {}
        self._incomplete: set[Table] = set()
        self._routines: dict[Table, RoutineCode] = {}
        self._awaited_routines: frozenset[str] = frozenset()

    def take(self, outcome: Outcome | None) -> None:
        if outcome is None:
            self.has_failed = True
            return
        self.outcome, matching = outcome, Matching(self.subject, outcome.analysis, self.task)
        self._asked |= {table: dataset.fqn for table in outcome.asked if (dataset := matching.dataset(table))}
        # The SQL ran, so a schema that lacks one of its columns is partial.
        given = {table for table, _ in self.task.schemas}
        self._incomplete |= given.intersection(problem.table for problem in outcome.analysis.problems)

    @property
    def wanted(self) -> set[tuple[str, int]]:
        names = set(self._asked.values()) - self._own.keys() - self.from_hub.keys()
        return {(name, self.subject.origin.occurred) for name in names}

    @property
    def awaited(self) -> frozenset[str]:
        return self._awaited_routines.union(name for name, schema in self.from_hub.items() if not schema.columns)

    def find_routines(self, session: Session) -> None:
        datasets = [each.names[0] for each in self.subject.datasets]
        self._routines |= routines.called_by_event(session, self.outcome.called - self._routines.keys(), datasets)
        lacks_body = any(problem.anywhere for problem in self.outcome.analysis.problems)
        calls = self.outcome.called - self._routines.keys() if lacks_body else ()
        self._awaited_routines = frozenset(routines.awaited_name(session, call.parts[-1].lower()) for call in calls)

    def learn(self, known: dict[tuple[str, int], DatedSchema]) -> bool:
        """Say whether it must be analysed again."""
        self.from_hub |= {wanted[0]: known[wanted] for wanted in self.wanted}
        usable = {table: name for table, name in self._asked.items() if table not in self._incomplete}
        schemas = ((table, self._own.get(name) or self.from_hub[name].columns) for table, name in usable.items())
        old, self.task = self.task, self.task._replace(schemas=frozenset(pair for pair in schemas if pair[1]))
        self.task = self.task.knowing(self._routines)
        return self.task != old


def _unparsed(session: Session, position: int, limit: int) -> list[Record]:
    found = log.records_at(session, derivations.unparsed_after(session, position, limit))
    return [found[each] for each in sorted(found)]


def _weight(task: Task, outcome: Outcome) -> int:
    return 500 + len(task.text) + 200 * sum(len(statement.columns) for statement in outcome.analysis.statements)


class SqlFollower:
    """The parser runs in a process of its own, so that no SQL can hold up, or bring down, the one that takes events."""

    def __init__(self, store: Store, *, takes_turns: bool = False) -> None:
        """With `takes_turns`, it waits for another process that is catching up, and so repeats none of its work."""
        self._store, self._takes_turns = store, takes_turns
        self._lock = threading.Lock()
        self._analyser = Analyser(is_background=True)
        self._outcomes: Cache[Task, Outcome] = Cache(48 * limits.MIB)
        self._found: Cache[tuple[Task, tuple[Known, ...]], Findings] = Cache(48 * limits.MIB)
        self._ahead = ThreadPoolExecutor(1, "headwater-parse")
        self._expected: set[str] = set()
        self._checked_at = -1
        self._is_closed = False

    def catch_up(self) -> None:
        with self._lock, self._turn() if self._takes_turns else nullcontext():
            began = times.now()
            join_scripts(self._store)  # which leaves SQL to be parsed
            self._note_version()
            catch_up(self._store, _NAME, self._handle, _unparsed)
            while self._redo_some():
                pass
            # A server comes back for the rest, so that new events don't wait behind a long history.
            while self._derive_again(began) and not self._takes_turns:
                pass

    def _note_version(self) -> None:
        with self._store.read() as session:
            if not rederivations.is_outdated(session, VERSION):
                return
        with self._store.write() as session:
            if rederivations.is_outdated(session, VERSION):
                rederivations.queue_all(session, VERSION, cursors.position_of(session, _NAME))

    def _derive_again(self, before: int) -> bool:
        """Some of those that an earlier analyser read, or that failed before this pass began."""
        with self._store.read() as session:
            due = rederivations.due_before(session, before, _REDONE_AT_ONCE)
            records, redaction = list(log.records_at(session, due).values()), originals.latest(session)
        if due:
            save = self._handle(records, due)
            with self._store.write() as session:
                if originals.latest(session) == redaction:
                    rederivations.remove(session, due)
                    save(session)
        return bool(due)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """It only saves work, so a process that is suspended in its turn is not waited for without end."""
        deadline = time.monotonic() + limits.PARSING_SECONDS
        while not self._store.leases.take(_TURN) and time.monotonic() < deadline:
            if self._is_closed:
                raise WorkerStoppedError
            time.sleep(_TURN_POLL_SECONDS)
        try:
            yield
        finally:
            self._store.leases.give_up(_TURN)

    def expect(self, entries: list[log.LogEntry]) -> None:
        """Begin to parse the SQL of recurring work while a long ingest goes on, so that `catch_up` finds it done."""
        self._analyser.is_background = False  # at a low priority, a busy machine would keep the command waiting
        new = {
            entry.fact.sql_hash: entry.compressed
            for entry in entries
            if isinstance(entry.fact, ParsedEvent)
            and entry.fact.has_sql
            and entry.fact.sql_hash
            and entry.fact.sql_hash not in self._expected
        }
        if new and len(self._expected) < _MOST_EXPECTED:
            self._expected.update(new)
            self._ahead.submit(self._parse_ahead, list(new.values()))

    def _parse_ahead(self, bodies: list[bytes]) -> None:
        """A fault here is met again, and reported, by `catch_up`."""
        facets = (msgspec.json.decode(compression.decompress(body))["job"]["facets"].get("sql") for body in bodies)
        tasks = [Task(sql["query"], sql["dialect"], fills_result=True) for sql in facets if sql]
        with self._lock:
            for start in range(0, len(tasks), _REDONE_AT_ONCE):
                self._analysed(tasks[start : start + _REDONE_AT_ONCE])

    def close(self) -> None:
        self._is_closed = True
        self._analyser.close()
        self._ahead.shutdown(cancel_futures=True)
        with self._lock:  # waits for a pass that is under way, which now ends
            pass

    def _redo_some(self) -> bool:
        """Those that lacked a schema or a routine which the hub now has."""
        with self._store.read() as session:
            head = log.head(session)
            awaited = derivations.awaited(session) if head != self._checked_at else []
            arrived = [*schemas_of(session, awaited), *routines.arrived(session, awaited)] if awaited else []
            waiting = derivations.waiting_for(session, arrived, _REDONE_AT_ONCE) if arrived else {}
            records, redaction = list(log.records_at(session, waiting.values()).values()), originals.latest(session)
        if not waiting:
            self._checked_at = head
            return False
        save = self._handle(records)
        with self._store.write() as session:
            if originals.latest(session) == redaction:
                derivations.stop_waiting(session, waiting)
                save(session)
        return True

    def _handle(self, records: list[Record], failures: Mapping[int, int] = {}) -> Saving:
        """`failures` says how often the analyser's process has failed on each position before."""
        with self._store.read() as session:
            parses = [_Parse(subject) for subject in subjects(session, records, self._store.reader)]
        # Each round shows which tables' columns are wanted, and knowing those can call for more.
        unsettled = parses
        for _ in range(_MOST_ROUNDS):
            for parse, outcome in zip(unsettled, self._analysed([each.task for each in unsettled]), strict=True):
                parse.take(outcome)
            with self._store.read() as session:
                known = schemas_at(session, {wanted for parse in unsettled for wanted in parse.wanted})
                for parse in unsettled:
                    parse.find_routines(session)
            unsettled = [parse for parse in unsettled if not parse.has_failed and parse.learn(known)]
            if not unsettled:
                break
        done = [parse for parse in parses if not parse.has_failed]
        failed = [parse.subject.origin.position for parse in parses if parse.has_failed]
        if failed:
            _logger.warning("The SQL analyser's process failed on %d of the events. They are tried again.", len(failed))
        results = list(map(self._findings, done))  # here, since saving holds the write lock

        def save(session: Session) -> None:
            self._save(done, results, session)
            rederivations.retry_later(session, {position: failures.get(position, 0) + 1 for position in failed})

        return save

    def _findings(self, parse: _Parse) -> Findings:
        key = parse.task, tuple(parse.subject.datasets)
        if known := self._found.get(key):
            return known
        found = findings(parse.subject, parse.task, parse.outcome)
        return self._found.put(key, found, 4 * _weight(parse.task, parse.outcome))

    def _analysed(self, tasks: list[Task]) -> list[Outcome | None]:
        known = {task: outcome for task in set(tasks) if (outcome := self._outcomes.get(task))}
        new = list(set(tasks) - known.keys())
        for task, outcome in zip(new, self._analyser.attempt(new), strict=True):
            if outcome:
                known[task] = self._outcomes.put(task, outcome, _weight(task, outcome))
        return [known.get(task) for task in tasks]

    def _save(self, parses: list[_Parse], results: list[Findings], session: Session) -> None:
        before = derivations.load(session, [parse.subject.key for parse in parses])
        deleted = deleted_meanwhile(session, [parse.subject for parse in parses])
        events, states = [], []
        for parse, found in zip(parses, results, strict=True):
            subject, version = parse.subject, parse.outcome.version
            if subject.key in deleted:
                continue
            columns, problems, parents = found
            old = before.get(subject.key, Derivation(subject.key, 0, 0, 0))
            # One for each version, so that a new analyser that finds the same adds nothing to the log.
            digests = [
                key_of(msgspec.json.encode((subject.query, each, [*columns.items(), *parents.items()], problems)))
                for each in range(1 if old.result else version, version + 1)
            ]
            revision = max(old.revision, subject.revision)
            is_lost = bool(old.revision) and not (subject.revision or subject.version)  # its run was deleted and resent
            has_columns = any(each and (each["fields"] or each["dataset"]) for each in columns.values())
            if (old.result not in digests or is_lost) and (revision or problems or parents or has_columns):
                revision += 1
                body = msgspec.json.encode(derived_event(subject, version, found, revision))
                try:
                    events.append(log.derived_entry(body, self._store.reader, subject.origin.occurred))
                except InvalidEventError as error:
                    _logger.warning("The lineage parsed from record %d is not kept. %s", subject.origin.position, error)
            used = frozenset(
                (name, each.until) for each in parse.from_hub.values() if each.columns for name in each.names
            )
            states.append(Derivation(subject.key, subject.origin.position, revision, digests[-1], parse.awaited, used))
        self._store.append(session, events)
        derivations.save(session, states)
