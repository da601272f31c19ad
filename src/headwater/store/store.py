"""Opens a hub's database, and commits records to its log and projection."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import compress
from pathlib import Path
from time import monotonic
from typing import Any, TypeVar

from headwater import deadlines
from headwater.model import limits
from headwater.model.cache import Cache
from headwater.model.errors import UnavailableError, UsageError, missing_extra
from headwater.model.events.event import ParsedEvent
from headwater.model.events.reader import EventReader
from headwater.model.log.records import Edit, FoldPaths, Record, RecordKind, decode_edit
from headwater.model.names.credentials import without_credentials
from headwater.model.results.lineage import RebuildReport, RejectedEvent
from headwater.store import migrations
from headwater.store.db.database import HubDatabase, Session
from headwater.store.db.sqlite import Sqlite
from headwater.store.graph.job_versions import Versions
from headwater.store.graph.values import Values
from headwater.store.log import compression, cursors, derivations, log, rejected
from headwater.store.log.log import Committed, LogEntry
from headwater.store.log.redacted_repeats import redact_repeats
from headwater.store.ownership import guard
from headwater.store.projection.batch import Projected, clear_projection, project

A = TypeVar("A")

WRITE_TIMEOUT_SECONDS = 600


def database_at(location: str) -> HubDatabase[Any]:
    if location.startswith(("postgresql://", "postgres://")):
        try:
            from headwater.store.db.postgres import Postgres
        except ImportError:
            raise missing_extra("postgres", "A PostgreSQL hub") from None
        return Postgres(location)
    if "://" in location:
        raise UsageError(
            "This is not a hub's address.",
            where=without_credentials(location),
            hint="Give a file's path, a postgresql:// URL or a server's http(s):// URL.",
        )
    return Sqlite(Path(location).expanduser())


def folds_paths(session: Session) -> bool:
    return bool(session.rows("SELECT value FROM hw_meta WHERE name = 'fold_paths'")[0][0])


class Store:
    """Safe to share between threads."""

    def __init__(self, location: str) -> None:
        self._database = database_at(location)
        self.is_file = not self._database.is_shared
        self.address = str(Path(self._database.label).resolve()) if self.is_file else self._database.label
        """Without credentials."""
        self.location = self.address if self.is_file else location
        """Where another process finds it. Never shown."""
        self.leases = self._database.leases
        self.is_new = False
        """Whether opening it made it."""
        self._write_lock = threading.Lock()
        self._stored: Cache[Any, Any] = Cache(48 * limits.MIB)
        self._generation = -1
        self.lock_seconds = 0.0
        """How long the latest write waited for another process to finish its own."""
        self.reader = EventReader()
        """Reads events by this hub's settings."""
        try:
            self._upgrade()
        except BaseException:
            self.close()
            raise

    def _upgrade(self) -> None:
        database = self._database

        def stored_format(session: Session) -> int:
            return migrations.stored_format(session, database.label, is_shared=database.is_shared)

        with database.read() as session:
            if stored_format(session) == len(migrations.MIGRATIONS):
                self._use_fold_setting(folds_paths(session))
                return
        with database.write(WRITE_TIMEOUT_SECONDS) as session:
            session.lift_deadline()
            # Read again: another process may have done it while this one waited.
            self.is_new = (version := stored_format(session)) == 0
            if migrations.migrate(session, version, database.types):
                self.replay(session, session)

    def close(self) -> None:
        self._database.close()

    def read(self) -> AbstractContextManager[Session]:
        return self._database.read()

    def within_deadline(self, question: Callable[[], A]) -> A:
        """One deadline covers all its transactions, and its work in Python."""
        return deadlines.within(self._database.query_seconds, question, self._database.label)

    def autocommit(self) -> AbstractContextManager[Session]:
        return self._database.autocommit()

    @contextmanager
    def turn_to_write(self, wait_seconds: float) -> Iterator[None]:
        """Takes the write lock that this process's threads share."""
        if not self._write_lock.acquire(timeout=wait_seconds):
            raise UnavailableError("The hub is busy writing.", hint="Try again.")
        try:
            yield
        finally:
            self._write_lock.release()

    @contextmanager
    def write(self, wait_seconds: float = WRITE_TIMEOUT_SECONDS) -> Iterator[Session]:
        with self.turn_to_write(wait_seconds):
            asked = monotonic()
            try:
                with self._database.write(wait_seconds) as session:
                    self.lock_seconds = monotonic() - asked
                    meta: dict[str, int] = dict(session.rows("SELECT name, value FROM hw_meta"))
                    migrations.refuse_newer(meta["format"], self._database.label)
                    self._use_fold_setting(bool(meta["fold_paths"]))
                    if meta["generation"] != self._generation:
                        self._stored.clear()
                        self._generation = meta["generation"]
                    yield session
            except BaseException:
                self._stored.clear()  # it may remember values that were rolled back
                raise

    def _use_fold_setting(self, fold_paths: bool) -> None:
        if self.reader.fold_paths != fold_paths:
            self.reader = EventReader(fold_paths=fold_paths)

    def commit(
        self, entries: list[LogEntry], refused: list[RejectedEvent], positions: dict[str, str], wait_seconds: float
    ) -> Committed:
        """Append and project in one transaction."""
        with self.write(wait_seconds) as session:
            if redact_repeats(session, entries, self.reader):
                positions = cursors.without_redacted(session, positions)
            committed = self.admit(session, entries)
            rejected.keep(session, refused)
            cursors.save_source_positions(session, positions)
        return committed

    def admit(self, session: Session, entries: list[LogEntry]) -> Committed:
        """Append the events that are new, without what their senders may not do to other projects' assets."""
        if guard.is_needed(session, entries):
            appending = partial(self.are_new, session), partial(self.append, session)
            return guard.Guard(session, self.reader, Values(session, self._stored), *appending).admit(entries)
        are_new = self.are_new(session, entries)
        self.append(session, list(compress(entries, are_new)))
        return Committed(are_new, {})

    def are_new(self, session: Session, entries: list[LogEntry]) -> list[bool]:
        redact_repeats(session, entries, self.reader)  # as they are stored, which the guard may have changed
        for entry in entries:
            if entry.fold_paths != self.reader.fold_paths:  # the setting changed after it was prepared
                entry.fact = self.reader.read(compression.decompress(entry.compressed))
        events = [entry.fact for entry in entries if isinstance(entry.fact, ParsedEvent)]
        repeats, versions = log.Repeats(session, entries), Versions(session, events)
        are_new = []
        for entry, event in zip(entries, events, strict=True):
            is_new = not versions.is_latest(event) if event.time is None else repeats.is_new(entry)
            if is_new and event.version:
                versions.add(event, event.version)
            are_new.append(is_new)
        return are_new

    def edit(self, session: Session, edit: Edit, sender: str | None, occurred: int | None = None) -> None:
        """Record an edit, inside the `write` that checked it."""
        entries = [log.edit_entry(edit, sender, occurred)]
        redact_repeats(session, entries, self.reader)
        self.append(session, entries)

    def append(self, session: Session, entries: list[LogEntry]) -> list[int]:
        """Returns their positions."""
        if not entries:
            return []
        stamps = log.append(session, entries)
        batch = [Projected(*stamp, entry.fact, entry.sender) for stamp, entry in zip(stamps, entries, strict=True)]
        derivations.note_schemas(session, project(session, batch, self._stored))
        return [position for position, _ in stamps]

    def rebuild(self, fold_paths: bool | None, sender: str | None) -> RebuildReport:
        """One transaction, so readers see the old projection until the new one is whole."""
        with self.write() as session:
            if fold_paths not in (None, self.reader.fold_paths):
                log.append(session, [log.edit_entry(FoldPaths(bool(fold_paths)), sender)])
            return self.replay(session, session)

    def replay(
        self, session: Session, source: Session, watch: Callable[[Record, ParsedEvent | Edit], None] | None = None
    ) -> RebuildReport:
        """Make the projection from the log of `source`, which may be another hub's."""
        session.lift_deadline()
        source.lift_deadline()
        edits = [decode_edit(record.body) for record in log.edits(source) if record.body]
        fold_paths = [True, *(edit.enabled for edit in edits if isinstance(edit, FoldPaths))][-1]
        session.rows("UPDATE hw_meta SET value = ? WHERE name = 'fold_paths'", int(fold_paths))
        session.rows("UPDATE hw_meta SET value = value + 1 WHERE name = 'generation'")
        self._use_fold_setting(fold_paths)
        self._stored.clear()
        clear_projection(session)
        readers: dict[RecordKind, Callable[[bytes], ParsedEvent | Edit]] = {
            RecordKind.OPENLINEAGE: self.reader.read,
            RecordKind.DERIVED: self.reader.read_derived,
            RecordKind.EDIT: decode_edit,
        }
        batch, count = [], 0
        for count, record in enumerate(log.every_record(source), 1):
            if record.body:
                fact = readers[record.kind](record.body)
                if watch:
                    watch(record, fact)
                batch.append(Projected(record.position, record.occurred, fact, record.sender))
            if count % limits.BATCH_EVENTS == 0:
                project(session, batch, self._stored)
                batch = []
        project(session, batch, self._stored)
        return RebuildReport(count, fold_paths)
