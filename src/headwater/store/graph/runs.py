"""Stores runs, each with a summary of its events."""

from collections.abc import Collection, Iterator

import msgspec

from headwater.model.keys import pack, run_key_start
from headwater.model.lineage import runs as rules
from headwater.model.lineage.runs import Mark, Run
from headwater.store import schema
from headwater.store.db.database import Session

_decode_run = msgspec.msgpack.Decoder(Run).decode
_decode_mark = msgspec.msgpack.Decoder(Mark).decode


def load(session: Session, keys: Collection[bytes] | Collection[int], column: str = "key") -> dict[bytes, Run]:
    """By their own keys, or by their `job`, `parent` or `root`."""
    rows = session.rows_in(f"SELECT key, body FROM hw_runs WHERE {column} {{keys}}", keys)
    return {key: _decode_run(body) for key, body in rows}


def load_at(session: Session, keys: Collection[bytes], at: int) -> dict[bytes, Run]:
    """Those that had begun by then, without their later events."""
    found = load(session, keys)
    for run in found.values():
        run.marks = [mark for mark in run.marks if mark.time <= at]
    return {key: run for key, run in found.items() if run.marks}


def any_has_parent(session: Session) -> bool:
    return bool(session.rows("SELECT parent FROM hw_runs WHERE parent IS NOT NULL ORDER BY parent LIMIT 1"))


def with_id(session: Session, run_id: str) -> list[Run]:
    start = run_key_start(run_id)
    rows = session.rows("SELECT body FROM hw_runs WHERE key >= ? AND key <= ?", start, start + b"\xff" * 8)
    return [run for (body,) in rows if (run := _decode_run(body)).run_id == run_id]


def with_notable(session: Session, names: Collection[int]) -> list[int]:
    exists = "EXISTS (SELECT 1 FROM hw_notable_runs WHERE name = hw_names.key)"
    return [key for (key,) in session.rows_in(f"SELECT key FROM hw_names WHERE key {{keys}} AND {exists}", names)]


def notable(session: Session, name: int, at: int, most: int) -> list[bytes]:
    """The runs that failed to write a name, or that tested it, the latest first."""
    sql = "SELECT run FROM hw_notable_runs WHERE name = ? AND occurred <= ? ORDER BY occurred DESC LIMIT ?"
    return [run for (run,) in session.rows(sql, name, at, most)]


def save(session: Session, runs: dict[bytes, Run]) -> None:
    heartbeats = [(key, mark.position, pack(mark)) for key, run in runs.items() for mark in rules.thin(run)]
    session.put(schema.HEARTBEATS, heartbeats)
    rows = [
        (key, run.job, run.marks[0].time, run.parent and run.parent.key, run.parent and run.parent.root, pack(run))
        for key, run in runs.items()
    ]
    session.put(schema.RUNS, rows)


def restore_heartbeats(session: Session, key: bytes, run: Run) -> None:
    if run.thinned:
        rows = session.rows("SELECT body FROM hw_heartbeats WHERE run = ?", key)
        rules.add_marks(run, [_decode_mark(body) for (body,) in rows])


def every_run(session: Session) -> Iterator[list[Run]]:
    """Whole, and oldest first, a chunk at a time."""
    for rows in session.stream("SELECT key, body FROM hw_runs ORDER BY started, key"):
        runs = {key: _decode_run(body) for key, body in rows}
        for key, run in runs.items():
            restore_heartbeats(session, key, run)
        yield list(runs.values())
