"""The missions: a SQLite database whose nights are really run, and a change by hand that nobody records."""

import json
import random
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

from headwater.model.errors import UsageError
from headwater.outputs import replaceable, start_of
from headwater.sources.events.facets import Json, envelope, facet
from headwater.sources.names.locations import database_file

REPORT, COLUMN = "mission_report", "completion_rate"

_SQL = Path(__file__).with_name("missions")
_DATABASE = "headwater-demo-missions.db"
_OWN_MARK = int.from_bytes(b"HWdm")
"""The database's application_id, which is in its header."""
_DAYS, _MISSIONS_A_DAY = 14, 400
_STATUSES = {"Completed": 80, "Abandoned": 15, "Open": 5}
_TEAMS = ["north", " north", "south", "east ", "west"]
_BUILT = {"missions_clean": time(1), "daily_mission_summary": time(3)}
_LOADED_AT, _REFRESHED_AT, _PROFILED_AT = time(0, 30), time(3, 10), time(3, 20)
_WRONG_RATE = 0.874


class Missions:
    def __init__(self, today: date, spare_folder: Path) -> None:
        """The database is made in the current folder, unless that can't be written or has another of its name."""
        self._today = today
        self._events: list[Json] = []
        self.week = today - timedelta(days=today.weekday() + 7)
        """The Monday of the last whole week, which the report shows."""
        try:
            self.path = replaceable(Path(_DATABASE), "demo database", _is_own)
            self.path.unlink(missing_ok=True)
            self.path.touch()
        except (UsageError, OSError):
            self.path = spare_folder / _DATABASE
        self._database = database_file(self.path, "sqlite")
        self.settings = {
            "dialect": "sqlite",
            "namespace": self._database.namespace,
            "job_namespace": "larkspur",
            "root": str(_SQL.parent),
            "declared_at": str(today - timedelta(days=_DAYS)),
        }

    def nights(self) -> Iterator[datetime]:
        """Runs each night's jobs, and gives the time at which they are all over."""
        with closing(sqlite3.connect(self.path, isolation_level=None)) as database:
            database.executescript(f"PRAGMA application_id = {_OWN_MARK}; PRAGMA synchronous = OFF")
            for name in ("mission_import", "logs", *_BUILT, "weekly_performance", "team_analytics"):
                database.executescript((_SQL / f"{name}.sql").read_text())
            for day in (self._today - timedelta(days=ago) for ago in range(_DAYS, 0, -1)):
                _load(database, day)
                self._note_load(database, day)
                for table, clock in _BUILT.items():
                    database.executescript((_SQL / f"{table}.sql").read_text())
                    # Its run names no inputs: its SQL file says what those are.
                    self._note(f"missions/{table}.sql", day, clock, outputs=[self._written(database, table)])
                    if table == "missions_clean" and day == self._today - timedelta(days=1):
                        _clear_the_dispatch_queue(database, self.week)
                inputs = [self._table("weekly_performance")]
                self._note("refresh_mission_report", day, _REFRESHED_AT, inputs=inputs, outputs=[self._report()])
                yield datetime.combine(day, _PROFILED_AT, UTC)

    def write_files(self, folder: Path) -> list[Path]:
        """The events of the nights that have run, the SQL, and who owns what."""
        events = folder / "missions.jsonl"
        events.write_text("".join(json.dumps(each) + "\n" for each in self._events))
        return [events, _SQL, Path(__file__).with_name("missions.yml")]

    def _table(self, name: str) -> Json:
        return self._database.table(None, name).json

    def _written(self, database: sqlite3.Connection, table: str) -> Json:
        (rows,) = database.execute(f"SELECT count(*) FROM {table}").fetchone()
        return self._table(table) | {"outputFacets": {"outputStatistics": facet(rowCount=rows)}}

    def _note_load(self, database: sqlite3.Connection, day: date) -> None:
        file = {"namespace": "gs://larkspur-drop", "name": "mission_raw.csv"}
        copied = {"columnLineage": _copied(file, "mission_id", "team", "status", "started_at")}
        imported = self._written(database, "mission_import") | {"facets": copied}
        self._note("load_missions", day, _LOADED_AT, inputs=[file], outputs=[imported])
        self._note("load_logs", day, _LOADED_AT, outputs=[self._written(database, "logs")])

    def _report(self) -> Json:
        copied = _copied(self._table("weekly_performance"), "week", COLUMN)
        facets = {"datasetType": facet(datasetType="REPORT"), "columnLineage": copied}
        return {"namespace": "custom", "name": f"looker_studio.{REPORT}", "facets": facets}

    def _note(self, job: str, day: date, clock: time, **datasets: list[Json]) -> None:
        started = datetime.combine(day, clock, UTC)
        run = {"runId": str(uuid.uuid5(uuid.NAMESPACE_URL, f"larkspur:{job}:{started}"))}
        named = {"run": run, "job": {"namespace": "larkspur", "name": job}}
        for kind, at, told in (("START", started, {}), ("COMPLETE", started + timedelta(seconds=75), datasets)):
            self._events.append(envelope("RunEvent", eventType=kind, eventTime=at.isoformat(), **named, **told))


def _is_own(path: Path) -> bool:
    return start_of(path)[68:72] == _OWN_MARK.to_bytes(4)


def _copied(source: Json, *columns: str) -> Json:
    how = [{"type": "DIRECT", "subtype": "IDENTITY"}]
    return facet(fields={name: {"inputFields": [source | {"field": name, "transformations": how}]} for name in columns})


def _load(database: sqlite3.Connection, night: date) -> None:
    """Dispatch's file has the last two weeks. A day's missions are always the same."""
    database.executescript("BEGIN; DELETE FROM mission_import; DELETE FROM logs")
    for day in (night - timedelta(days=ago) for ago in range(_DAYS)):
        dice = random.Random(day.toordinal())
        count = round(_MISSIONS_A_DAY * dice.uniform(0.95, 1.05))
        ids = [day.toordinal() % 10_000 * 1_000 + number for number in range(count)]
        teams = dice.choices(_TEAMS, k=count)
        statuses = dice.choices(list(_STATUSES), list(_STATUSES.values()), k=count)
        missions = zip(ids, teams, statuses, [f"{day} 00:00"] * count, strict=True)
        database.executemany("INSERT INTO mission_import VALUES (?, ?, ?, ?)", missions)
        logs = [(each, "DEBUG" if dice.random() < 0.2 else "INFO", dice.randint(20, 90)) for each in ids]
        database.executemany("INSERT INTO logs VALUES (?, ?, ?)", logs)
    database.execute("COMMIT")


def _clear_the_dispatch_queue(database: sqlite3.Connection, shown: date) -> None:
    """Someone marks about half of each week's abandoned missions as completed."""
    week = "date(mission_date, 'weekday 0', '-6 days')"
    counts = f"SELECT {week}, count(*), sum(status = 'completed') FROM missions_clean GROUP BY 1"
    for monday, missions, completed in database.execute(counts).fetchall():
        chosen = f"SELECT mission_id FROM missions_clean WHERE status = 'abandoned' AND {week} = ? LIMIT ?"
        update = f"UPDATE missions_clean SET status = 'completed' WHERE mission_id IN ({chosen})"
        rate = _WRONG_RATE + 0.001 * (date.fromisoformat(monday) - shown).days
        database.execute(update, (monday, round(rate * missions) - completed))
