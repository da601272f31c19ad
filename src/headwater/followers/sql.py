"""Gives column lineage to the events that have SQL and none of their own."""

import logging
import threading
from functools import partial
from typing import NamedTuple

import msgspec

from headwater.answers.lookup import schemas_of
from headwater.followers.cursor import Saving, catch_up
from headwater.followers.sql_findings import Matching, derived_event, findings
from headwater.followers.sql_subjects import Json, Subject, subjects
from headwater.model import limits
from headwater.model.errors import InvalidEventError
from headwater.model.keys import key_of
from headwater.model.memo import Memo
from headwater.model.records import Record
from headwater.sources.sql.naming import Dataset
from headwater.sources.sql.tasks import Outcome, Task, analyse_each
from headwater.sql.results import Analysis, Problem, ProblemKind, Table
from headwater.store import derivations, log
from headwater.store.database import Session
from headwater.store.derivations import Derivation
from headwater.store.store import Store
from headwater.workers import Worker, WorkerStoppedError

_NAME = "sql"
_REDONE_AT_ONCE = 500
_MOST_ROUNDS = 4

_logger = logging.getLogger(__name__)


class _Result(NamedTuple):
    subject: Subject
    version: int
    found: dict[Dataset, Json | None]
    problems: list[Problem]
    awaited: frozenset[str]


def _unparsed(session: Session, position: int, limit: int) -> list[Record]:
    found = log.records_at(session, derivations.unparsed_after(session, position, limit))
    return [found[each] for each in sorted(found)]


class SqlFollower:
    """The parser runs in a process of its own, so that no SQL can hold up, or bring down, the one that takes events."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._worker: Worker[Task, list[Outcome]] | None = None
        self._outcomes: Memo[Task, Outcome] = Memo(16 * limits.MIB)
        self._checked_at = -1
        self._is_closed = False

    def catch_up(self) -> None:
        with self._lock:
            catch_up(self._store, _NAME, self._handle, _unparsed)
            while self._redo_some():
                pass

    def close(self) -> None:
        self._is_closed = True
        if self._worker:
            self._worker.kill()
        with self._lock:
            if self._worker:
                self._worker.close()

    def _redo_some(self) -> bool:
        """Those that lacked a schema which the hub now has."""
        with self._store.read() as session:
            head = log.head(session)
            awaited = derivations.awaited(session) if head != self._checked_at else []
            waiting = derivations.waiting_for(session, schemas_of(session, awaited), _REDONE_AT_ONCE) if awaited else {}
            records = list(log.records_at(session, waiting.values()).values())
        if not waiting:
            self._checked_at = head
            return False
        save = self._handle(records)
        with self._store.write() as session:
            derivations.stop_waiting(session, waiting)
            save(session)
        return True

    def _handle(self, records: list[Record]) -> Saving:
        with self._store.read() as session:
            found = list(subjects(session, records, self._store.reader))
        tasks = [Task(subject.query, subject.dialect, fills_result=True) for subject in found]
        schemas: dict[str, tuple[str, ...]] = {}
        # Each round shows which tables' columns are wanted, and knowing those can call for more.
        for _ in range(_MOST_ROUNDS):
            outcomes = self._analysed(tasks)
            asked = [_asked(subject, outcome) for subject, outcome in zip(found, outcomes, strict=True)]
            unknown = {name for each in asked for name in each.values()} - schemas.keys()
            with self._store.read() as session:
                known = schemas_of(session, unknown)
            schemas |= {name: tuple(known.get(name, ())) for name in unknown}
            if not known:
                break
            tasks = [
                task._replace(schemas=task.schemas | {(t, schemas[name]) for t, name in each.items() if schemas[name]})
                for task, each in zip(tasks, asked, strict=True)
            ]
        results = [
            _Result(
                subject,
                outcome.version,
                *findings(subject, outcome),
                frozenset(n for n in each.values() if not schemas[n]),
            )
            for subject, outcome, each in zip(found, outcomes, asked, strict=True)
        ]
        return partial(self._save, results)

    def _analysed(self, tasks: list[Task]) -> list[Outcome]:
        known = {task: outcome for task in set(tasks) if (outcome := self._outcomes.get(task))}
        new = list(set(tasks) - known.keys())
        for task, outcome in zip(new, self._in_worker(new) if new else (), strict=True):
            edges = sum(len(statement.columns) for statement in outcome.analysis.statements)
            known[task] = self._outcomes.put(task, outcome, 500 + len(task.text) + 200 * edges)
        return [known[task] for task in tasks]

    def _in_worker(self, tasks: list[Task]) -> list[Outcome]:
        if self._is_closed:
            raise WorkerStoppedError
        self._worker = self._worker or Worker(analyse_each, is_background=True)
        try:
            self._worker.submit(tasks)
            return self._worker.result(limits.PARSING_SECONDS)
        except WorkerStoppedError:
            self._worker.close()
            self._worker = None
            if self._is_closed:
                raise
        if len(tasks) > 1:  # halving finds the one at fault
            return self._in_worker(tasks[: len(tasks) // 2]) + self._in_worker(tasks[len(tasks) // 2 :])
        problem = Problem(1, ProblemKind.LIMIT, "The SQL took too much time or memory to analyse.")
        return [Outcome(Analysis(problems=(problem,)), frozenset(), 0)]

    def _save(self, results: list[_Result], session: Session) -> None:
        before = derivations.load(session, [result.subject.key for result in results])
        events, states = [], []
        for subject, version, found, problems, awaited in results:
            digest = key_of(msgspec.json.encode((subject.query, version, list(found.items()), problems)))
            old = before.get(subject.key, Derivation(subject.key, 0, 0, 0))
            revision = max(old.revision, subject.revision)
            if digest != old.result and (revision or problems or any(found.values())):
                revision += 1
                body = msgspec.json.encode(derived_event(subject, version, found, problems, revision))
                try:
                    events.append(log.derived_entry(body, self._store.reader, subject.origin.occurred))
                except InvalidEventError as error:
                    _logger.warning("The lineage parsed from record %d is not kept. %s", subject.origin.position, error)
            states.append(Derivation(subject.key, subject.origin.position, revision, digest, awaited))
        self._store.append(session, events)
        derivations.save(session, states)


def _asked(subject: Subject, outcome: Outcome) -> dict[Table, str]:
    matching = Matching(subject, outcome.analysis)
    return {table: dataset.fqn for table in outcome.asked if (dataset := matching.dataset(table))}
