"""Removes a few runs, heartbeats or profiles from the log and the projection, which stays equal to a rebuild."""

from collections import defaultdict
from typing import Any

from headwater.model import limits
from headwater.model.cache import Cache
from headwater.model.lineage.runs import Run
from headwater.store import schema
from headwater.store.catalog import processes, search
from headwater.store.db.database import HubTable, Session
from headwater.store.graph import jobs, runs, series
from headwater.store.graph.values import Values
from headwater.store.log import derivations
from headwater.store.projection.assets import update_assets
from headwater.store.projection.deletions import take_back_declaration
from headwater.store.projection.jobs import reload_starts
from headwater.store.projection.runs import RunUpdate
from headwater.store.projection.writes import WriteChanges
from headwater.store.pruning.survey import Survey

_HEADERS = HubTable(schema.LOG.name, {name: kind for name, kind in schema.LOG.columns.items() if name != "body"})


class Removal:
    """A run that has had new events since the survey is kept, with its children."""

    def __init__(self, survey: Survey) -> None:
        self._survey, self._scratch = survey, survey.scratch
        self._stored: Cache[Any, Any] = Cache(16 * limits.MIB)

    def of_heartbeats(self, session: Session, chosen: list[tuple[bytes, int]]) -> list[int]:
        """Returns the positions that went. A late START or end can have made a heartbeat count again."""
        by_run: dict[bytes, set[int]] = defaultdict(set)
        for key, position in chosen:
            by_run[key].add(position)
        gone: list[int] = []
        for key, run in runs.load(session, by_run.keys() - self._survey.pinned).items():
            idle = by_run[key] - {mark.position for mark in run.marks}
            session.rows_in("DELETE FROM hw_heartbeats WHERE position {keys} AND run = ?", idle, key)
            gone += idle
        self._empty(session, gone)
        return gone

    def of_usage(self, session: Session, positions: list[int]) -> None:
        session.rows_in("DELETE FROM hw_usage WHERE position {keys}", positions)
        self._empty(session, positions)

    def of_runs(self, session: Session, chosen: list[bytes]) -> tuple[int, list[int]]:
        """Returns how many went, and the positions of their events."""
        found, pinned = runs.load(session, chosen), self._survey.pinned
        for key, run in found.items():
            runs.restore_heartbeats(session, key, run)
            if any(mark.position > self._survey.head for mark in run.marks):
                pinned.add(key)
        while held := {k for k, r in found.items() if r.parent and {r.parent.key, r.parent.root} & pinned} - pinned:
            pinned |= held
        found = {key: run for key, run in found.items() if key not in pinned}
        self._take_back(session, found)
        gone = [mark.position for run in found.values() for mark in run.marks]
        self._empty(session, gone)
        return len(found), gone

    def of_profiles(self, session: Session, chosen: list[tuple[int, int, int, str, str]]) -> list[int]:
        """Each is a position, a job, a time, a version and a name. Returns the positions."""
        writes = WriteChanges(values := Values(session, self._stored))
        for _, job, time, version, name in chosen:
            take_back_declaration(session, job, time, version, [name], values, writes)
        search.note_changed(session, update_assets(session, values, writes, set(), set(), {}))
        self._empty(session, gone := [position for position, *_ in chosen])
        return gone

    def _take_back(self, session: Session, gone: dict[bytes, Run]) -> None:
        values = Values(session, self._stored)
        writes, details = WriteChanges(values), processes.run_details(session, gone)
        RunUpdate(session, values, writes).take_back(list(gone), None)
        for edit in details.values():  # these are edits, which stay in the log
            processes.save(session, 0, edit)
        values.save()
        stored = jobs.load(session, {run.job for run in gone.values()})
        changed = {key: job for key, job in stored.items() if any(run in gone for _, run, _ in job.recent)}
        series.enrol(session, {key: stored[key] for key in stored.keys() - changed.keys()})
        rejudged = jobs.outputs(session, reload_starts(session, changed))
        search.note_changed(session, update_assets(session, values, writes, rejudged, set(), {}))

    def _empty(self, session: Session, positions: list[int]) -> None:
        # SQLite gives a page back when its rows are deleted, but not when they shrink.
        sql = f"DELETE FROM hw_log WHERE position {{keys}} RETURNING {', '.join(_HEADERS.columns)}"
        session.put(_HEADERS, sorted(session.rows_in(sql, positions)))
        for table in ("hw_unparsed", "hw_script_steps"):
            session.rows_in(f"DELETE FROM {table} WHERE position {{keys}}", positions)
        listed, execute = f"({','.join(map(str, positions))})", self._scratch.execute
        derived = [key for (key,) in execute(f"SELECT key FROM derivations WHERE position IN {listed}")]
        derivations.stop_waiting(session, derived)
        session.rows_in("DELETE FROM hw_derivations WHERE key {keys}", derived)
        said = execute(f"DELETE FROM said WHERE position IN {listed} RETURNING name, aspect, time, value").fetchall()
        others = "SELECT 1 FROM said WHERE (name, aspect, time, value) = (?, ?, ?, ?)"
        session.many(
            "DELETE FROM hw_past_statements WHERE name = ? AND aspect = ? AND occurred = ? AND value = ?",
            [row for row in set(said) if not execute(others, row).fetchone()],
        )
