"""Finds the rows in which two projections of one log differ, leaving out what depends on how it was batched."""

import heapq
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace
from zstandard import FRAME_HEADER, ZstdError

from headwater.model.events.contents import LifecycleChange
from headwater.model.events.documents import canonical
from headwater.model.events.event import ParsedEvent
from headwater.model.keys import key_of, name_key
from headwater.model.lineage.runs import Run
from headwater.model.lineage.shapes import Shape
from headwater.model.lineage.writes import Claim
from headwater.store import schema
from headwater.store.db.database import Row, Session
from headwater.store.graph import assets, jobs, names, runs
from headwater.store.graph.facts import decode_write
from headwater.store.graph.graph import Graph
from headwater.store.log import compression, log
from headwater.store.schema import StoreTable

T = TypeVar("T")

UNREADABLE = (ValueError, TypeError, KeyError, IndexError, AttributeError, OverflowError, ZstdError)
"""What reading a damaged row can raise."""

_ASSETS_AT_ONCE = 250
_EXISTING = f"IN (SELECT key FROM hw_names WHERE {names.EXISTS})"
# Half a run, or an alias that was undone, can leave a name that no longer exists, and rows that follow from it.
_OF_EXISTING_NAMES = {
    "hw_names": f"WHERE {names.EXISTS}",
    "hw_patterns": f"WHERE key {_EXISTING}",
    "hw_files": f"WHERE key {_EXISTING}",
}
_decode_passing = msgspec.msgpack.Decoder(Shape).decode, msgspec.msgpack.Decoder(tuple[Claim, ...]).decode


class Mismatch(NamedTuple):
    table: str
    stored: Row | None
    replayed: Row | None

    @property
    def row(self) -> Row:
        return self.stored or self.replayed or ()


class ProjectionDiff:
    def __init__(self, stored: Session, replayed: Session) -> None:
        self._stored, self._replayed = stored, replayed
        self._passing_outputs: set[tuple[int, int]] = set()
        self._in_use: set[int] = set()
        self._same_runs: set[bytes] = set()
        self._crowds: dict[int, bool] = {}
        self._excuses: dict[str, Callable[[Mismatch], bool]] = {
            "hw_values": self._is_passing_value,
            "hw_job_outputs": lambda mismatch: mismatch.row[:2] in self._passing_outputs,
            "hw_milestones": self._is_same_declaration,
            "hw_older_writes": lambda mismatch: self._is_same_crowd(mismatch.row[0]),
            "hw_runs": self._is_same_run,
            "hw_heartbeats": self._is_same_run,
        }

    def watch(self, event: ParsedEvent) -> None:
        """Notes the outputs that a job is listed for only if its run was judged halfway."""
        content = event.content
        passing = [each.fqn for each in content.outputs if each.change == LifecycleChange.TRIM]
        passing += [each.previous for each in content.outputs if each.previous]
        passing += content.targets[len(content.outputs) :]
        self._passing_outputs.update((event.job.key, name_key(name)) for name in passing)

    def mismatches(self, table: StoreTable) -> Iterator[Mismatch]:
        if table is schema.ASSETS:
            return self._of_assets()
        if table is schema.VALUES:
            self._note_what_is_in_use()
        excuse = self._excuses.get(table.name, lambda _: False)
        return (each for each in self._differing(table) if not _holds(excuse, each))

    def _differing(self, table: StoreTable) -> Iterator[Mismatch]:
        condition = _OF_EXISTING_NAMES.get(table.name, "")
        sql, width = f"SELECT * FROM {table.name} {condition} ORDER BY {', '.join(table.key)}", len(table.key)

        def keyed(side: int, session: Session) -> Iterator[tuple[Row, int, Row]]:
            return ((row[:width], side, row) for rows in session.stream(sql) for row in rows)

        for _, alike in groupby(heapq.merge(keyed(0, self._stored), keyed(1, self._replayed)), lambda each: each[0]):
            sides = {side: row for _, side, row in alike}
            if sides.get(0) != sides.get(1):
                yield Mismatch(table.name, sides.get(0), sides.get(1))

    def _note_what_is_in_use(self) -> None:
        for rows in self._replayed.stream("SELECT body FROM hw_writes"):
            self._in_use.update(key for (body,) in rows for w in [decode_write(body)] for key in (w.shape, w.claims))

    def _is_passing_value(self, mismatch: Mismatch) -> bool:
        """Half a run can leave a shape or a claim that nothing refers to in the end."""
        key, body = mismatch.row
        packed = compression.decompress(body) if body.startswith(FRAME_HEADER) else body
        if mismatch.stored:
            return bool(key_of(packed) == key)
        return key not in self._in_use and any(_holds(decode, packed) for decode in _decode_passing)

    def _is_same_declaration(self, mismatch: Mismatch) -> bool:
        """Either of two spellings of one declaration may be the one that is pointed at."""
        if not (mismatch.stored and mismatch.replayed):
            return False
        positions = mismatch.stored[-1], mismatch.replayed[-1]
        records = list(log.records_at(self._stored, positions).values())
        said = {(each.occurred, canonical(each.body or b"", without="eventTime")) for each in records}
        return len(records) == 2 and len(said) == 1

    def _is_same_run(self, mismatch: Mismatch) -> bool:
        """Which heartbeats are stored apart depends on when they came."""
        key = mismatch.row[0]
        if mismatch.table == "hw_runs" and (mismatch.stored or ())[:-1] != (mismatch.replayed or ())[:-1]:
            return False
        if key not in self._same_runs and _whole_run(self._stored, key) == _whole_run(self._replayed, key):
            self._same_runs.add(key)
        return key in self._same_runs

    def _is_same_crowd(self, key: int) -> bool:
        """Which writes have left a crowded asset's row depends on when they came."""
        if key not in self._crowds:
            stored, replayed = (_answers(each, [key], is_crowded=True) for each in (self._stored, self._replayed))
            self._crowds[key] = bool(assets.own_rows(self._stored, [key])) and stored == replayed
        return self._crowds[key]

    def _is_crowded(self, mismatch: Mismatch) -> bool:
        sides = (assets.current_edges(each, [mismatch.row[0]]) for each in (self._stored, self._replayed))
        return any(each.edges is None for side in sides for each in side)

    def _of_assets(self) -> Iterator[Mismatch]:
        """Summaries differ by which writes are still fresh, so they are compared by all that they answer."""
        doubtful: list[Mismatch] = []
        for each in self._differing(schema.ASSETS):
            if each.stored and each.replayed and each.stored[1] == each.replayed[1]:
                doubtful.append(each)
            elif not (_holds(self._is_crowded, each) and _holds(self._is_same_crowd, each.row[0])):
                yield each
            if len(doubtful) == _ASSETS_AT_ONCE:
                yield from self._answering_otherwise(doubtful)
                doubtful = []
        yield from self._answering_otherwise(doubtful)

    def _answering_otherwise(self, doubtful: list[Mismatch]) -> Iterator[Mismatch]:
        if not _holds(self._answer_alike, doubtful):
            yield from (each for each in doubtful if not _holds(self._answer_alike, [each]))

    def _answer_alike(self, mismatches: list[Mismatch]) -> bool:
        keys = [each.row[0] for each in mismatches]
        return _answers(self._stored, keys) == _answers(self._replayed, keys)

    def subject(self, mismatch: Mismatch) -> str | None:
        """What a row is about, for a person."""
        for session in (self._replayed, self._stored):
            try:
                if found := _subjects(session, mismatch.row[0]):
                    return found[0]
            except UNREADABLE:
                continue
        return None


def _subjects(session: Session, key: object) -> list[str]:
    if isinstance(key, bytes):
        return [f"run {run.run_id} of {run.job_label}" for run in runs.load(session, [key]).values()]
    keys = [key] if isinstance(key, int) else []
    return names.named(session, keys) + [f"job {job.namespace}/{job.name}" for job in jobs.load(session, keys).values()]


def _holds(test: Callable[[T], object], value: T) -> bool:
    try:
        return bool(test(value))
    except UNREADABLE:
        return False


def _whole_run(session: Session, key: bytes) -> Run:
    run = runs.load(session, [key])[key]
    runs.restore_heartbeats(session, key, run)
    # Its writes carry the claims, and a run that has none does not keep them up.
    return replace(run, marks=sorted(run.marks, key=lambda mark: (mark.time, mark.position)), thinned=False, claims=0)


def _answers(session: Session, keys: list[int], *, is_crowded: bool = False) -> object:
    kept = assets.kept(session, keys)
    wanted = sorted(kept)
    tables, columns = Graph(session, ever=True), Graph(session, ever=True, columns=True)
    current = [Graph(session), Graph(session, columns=True)] if is_crowded else []
    edges = [replace(edge, stale=False) for graph in (tables, columns, *current) for edge in graph.edges_into(wanted)]
    return {asset: row.feeders for asset, row in kept.items()}, edges, tables.schemas(wanted), tables.dropped
