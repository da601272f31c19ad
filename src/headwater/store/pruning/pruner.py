"""Plans a prune without the write lock, deletes in short transactions, and reclaims the space."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from time import monotonic, sleep

from headwater.model import limits, times
from headwater.model.errors import StoreError, UnavailableError
from headwater.model.events.reader import EventReader
from headwater.model.log.records import Prune
from headwater.model.results.lineage import PruneReport
from headwater.store.db.database import Session
from headwater.store.log import log, retention
from headwater.store.pruning import needs
from headwater.store.pruning.removal import Removal
from headwater.store.pruning.spent import ReplacedJobs, RunGroup, forget
from headwater.store.pruning.survey import Survey
from headwater.store.store import Store, folds_paths

_RUNS_A_COMMIT = 500
_GROUPS_A_COMMIT = 150
_HEARTBEATS_A_COMMIT = 4_000
_LONGEST_PAUSE = 0.11
"""Seconds. A process that waits for SQLite's lock tries again every tenth of one."""
_TOTALS = "SELECT count(*), coalesce(sum(bytes), 0) FROM old WHERE position IN ({})"
_LARGEST_REWRITTEN = 256 * limits.MIB
"""Rewriting a SQLite file shuts producers out for as long as it takes."""
_EMPTIED = "hw_log, hw_runs, hw_heartbeats, hw_writes, hw_notable_runs, hw_past_statements, hw_usage"
_REUSED = "The space that was freed is reused for new events."


def prune(store: Store, before: int, sender: str | None, *, dry_run: bool, force: bool) -> PruneReport:
    report = PruneReport(times.to_datetime(before), dry_run)
    try:
        with closing(sqlite3.connect("")) as scratch:  # a temporary file, which has no name
            with store.read() as session:
                session.lift_deadline()
                reader = EventReader(fold_paths=folds_paths(session))
                survey = Survey(scratch, before, reader, ReplacedJobs(session, before, reader))
                survey.take(session)
                unsent = needs.choose(session, survey, force=force)
            if dry_run:
                [(report.events, report.bytes)] = scratch.execute(_TOTALS.format("SELECT position FROM doomed"))
                [(report.runs,)] = scratch.execute("SELECT count(*) FROM runs WHERE NOT kept")
                [(report.heartbeats,)] = scratch.execute("SELECT count(*) FROM doomed WHERE is_idle")
            else:
                _Pruner(store, survey, sender, report).run()
            [(report.kept,)] = scratch.execute("SELECT count(*) - ? FROM old", [report.events])
    except sqlite3.Error as error:
        hint = "Give the temporary folder (TMPDIR) more room, and run it again."
        raise UnavailableError(f"The prune can't write its temporary file: {error}.", hint=hint) from error
    report.notes += [
        f"Old events that `{follower}` has not yet sent are kept: {count:,}. Publish them, or add --force."
        for follower, count in unsent.items()
    ]
    if report.events and not dry_run:
        report.notes += reclaim(store)
    return report


class _Pruner:
    def __init__(self, store: Store, survey: Survey, sender: str | None, report: PruneReport) -> None:
        self._store, self._survey, self._sender, self._report = store, survey, sender, report
        self._pause = 0.0

    def run(self) -> None:
        removal, scratch = Removal(self._survey), self._survey.scratch
        idle = scratch.execute("SELECT run, position FROM doomed WHERE is_idle ORDER BY position")
        while heartbeats := idle.fetchmany(_HEARTBEATS_A_COMMIT):
            with self._turn() as session:
                gone = removal.of_heartbeats(session, heartbeats)
                self._record(session, gone)
            self._report.heartbeats += len(gone)
        sums = scratch.execute("SELECT position FROM doomed WHERE run IS NULL ORDER BY position")
        while gone := [position for (position,) in sums.fetchmany(_RUNS_A_COMMIT)]:
            with self._turn() as session:
                removal.of_usage(session, gone)
                self._record(session, gone)
        # A run whose descendants went before it would show, for a while, the edges that they hid.
        old = scratch.execute("SELECT key FROM runs WHERE NOT kept ORDER BY has_claims DESC, started, key")
        groups, group_of = dict[RunGroup, None](), dict(self._survey.spent.group_of)
        while chosen := [key for (key,) in old.fetchmany(_RUNS_A_COMMIT)]:
            groups |= {group_of[key]: None for key in chosen if key in group_of}
            keys = [key for key in chosen if key not in group_of]
            with self._turn() as session:
                count, gone = removal.of_runs(session, keys)
                self._record(session, gone)
            self._report.runs += count
        self._remove_groups(removal, list(groups))
        listed = scratch.execute(
            "SELECT position, job, time, version, name FROM descriptions JOIN doomed USING (position)"
        )
        while profiles := listed.fetchmany(_RUNS_A_COMMIT):
            with self._turn() as session:
                self._record(session, removal.of_profiles(session, profiles))
        if not self._report.events and scratch.execute("SELECT 1 FROM old").fetchone():
            with self._turn() as session:  # it is on record even if all had to stay
                if retention.time_of(session) < self._survey.before:
                    self._store.edit(session, Prune.of(self._survey.before, []), self._sender)

    def _remove_groups(self, removal: Removal, groups: list[RunGroup]) -> None:
        spent = self._survey.spent
        for start in range(0, len(groups), _GROUPS_A_COMMIT):
            with self._turn() as session:
                spent.read_on(session)
                going = [
                    group
                    for group in groups[start : start + _GROUPS_A_COMMIT]
                    if group.runs[0] in spent.group_of and self._survey.pinned.isdisjoint([*group.runs, *group.parents])
                ]
                count, gone = removal.of_runs(session, [key for group in going for key in group.runs])
                forget(session, going)
                self._record(session, gone)
            self._report.runs += count

    @contextmanager
    def _turn(self) -> Iterator[Session]:
        sleep(self._pause)  # for the producers
        with self._store.read() as session:
            session.lift_deadline()
            self._survey.read_on(session)  # which leaves little to read under the lock
        with self._store.write() as session:
            began = monotonic()
            self._survey.read_on(session)
            yield session
            # Other processes remember what they know to be stored until this changes.
            session.rows("UPDATE hw_meta SET value = value + 1 WHERE name = 'generation'")
            self._survey.read_until = log.head(session)
        self._pause = min(monotonic() - began, _LONGEST_PAUSE)

    def _record(self, session: Session, positions: list[int]) -> None:
        if positions:
            self._store.edit(session, Prune.of(self._survey.before, positions), self._sender)
            [(events, size)] = self._survey.scratch.execute(_TOTALS.format(",".join(map(str, positions))))
            self._report.events += events
            self._report.bytes += size


def reclaim(store: Store) -> list[str]:
    """Returns what to tell the user. The prune has succeeded whatever happens here."""
    try:
        with store.autocommit() as session:
            session.lift_deadline()
            if not store.is_file:
                session.rows(f"VACUUM {_EMPTIED}")
            elif not _shrink(session):
                return [f"{_REUSED} To shrink the file, run SQLite's VACUUM on it at a quiet time."]
    except StoreError as error:
        return [f"{_REUSED} The database could not be vacuumed now: {error.what}"]
    return []


def _shrink(session: Session) -> bool:
    pages, free, size = (session.rows(f"PRAGMA {name}")[0][0] for name in ("page_count", "freelist_count", "page_size"))
    if (pages - free) * size > _LARGEST_REWRITTEN:
        return False
    for statement in ("PRAGMA busy_timeout = 2000", "VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"):
        session.rows(statement)
    return True
