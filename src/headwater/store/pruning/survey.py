"""Copies what decides a prune into a scratch database, so that a hub of any size is planned in little memory."""

import sqlite3
from collections.abc import Container, Iterator
from hashlib import sha256

import msgspec
from zstandard import ZstdError

from headwater.model.errors import StoreError, UnavailableError
from headwater.model.events.event import ParsedEvent
from headwater.model.events.jobs import job_named
from headwater.model.events.metrics import TableMetrics
from headwater.model.events.properties import WITH_HISTORY, Aspect
from headwater.model.events.reader import EventReader
from headwater.model.keys import key_of, name_key, pack, run_key
from headwater.model.lineage import runs as run_rules
from headwater.model.lineage.dbt_models import is_from_manifest
from headwater.model.lineage.runs import Mark, Run
from headwater.model.lineage.shapes import Effect
from headwater.model.lineage.writes import Write, is_drop, is_superseded
from headwater.model.log.records import DeleteLineage, FoldPaths, Prune, RecordKind, Withdraw, decode_edit
from headwater.model.log.redactions import Redact
from headwater.store.db.database import Row, Session
from headwater.store.graph import runs
from headwater.store.graph.facts import StoredFacts, decode_write
from headwater.store.graph.values import Values
from headwater.store.log import compression, log
from headwater.store.projection.names import column_sources_in, names_in
from headwater.store.pruning.spent import Part, ReplacedJobs

_TABLES = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA cache_size = -32768;
CREATE TABLE old (position INTEGER PRIMARY KEY, bytes);
CREATE TABLE latest (subject INTEGER PRIMARY KEY, time, tie, position);
CREATE TABLE said (
    position, name, aspect, time, value, PRIMARY KEY (name, aspect, time, value, position)) WITHOUT ROWID;
CREATE INDEX said_position ON said (position);
CREATE TABLE runs (key, job, started, last, completed, parent, root, contents, kind, has_claims, is_open, kept);
CREATE TABLE marks (position INTEGER PRIMARY KEY, run, is_idle);
CREATE TABLE writes (asset, kind, run, id, started, since, seen, family, is_write, is_drop, schema);
CREATE TABLE usage (position INTEGER PRIMARY KEY);
CREATE TABLE descriptions (position INTEGER PRIMARY KEY, job, time, version, name, content, is_profile);
CREATE TABLE derivations (position, key);
CREATE TABLE needed (position INTEGER PRIMARY KEY);
"""
_INDEXES = """
CREATE UNIQUE INDEX runs_key ON runs (key);
CREATE INDEX runs_job ON runs (job, started, key);
CREATE INDEX runs_parent ON runs (parent) WHERE parent IS NOT NULL;
CREATE INDEX runs_root ON runs (root) WHERE root IS NOT NULL;
CREATE INDEX marks_run ON marks (run);
CREATE INDEX derivations_position ON derivations (position);
"""
_KEEP_LATEST = (
    "INSERT INTO latest VALUES (?, ?, ?, ?) ON CONFLICT (subject) DO UPDATE"
    " SET (time, tie, position) = (excluded.time, excluded.tie, excluded.position)"
    " WHERE (excluded.time, excluded.tie) > (time, tie)"
)
_decode_mark = msgspec.msgpack.Decoder(Mark).decode


class Survey:
    """An event is old if it is before the cut-off. `latest` holds the last old event to report each fact."""

    def __init__(self, scratch: sqlite3.Connection, before: int, reader: EventReader, spent: ReplacedJobs) -> None:
        self.scratch, self.before, self._reader, self.spent = scratch, before, reader, spent
        self._withdrawn: set[int] = set()
        self.head = 0
        """The last position of the snapshot."""
        self.read_until = 0
        self.pinned: set[bytes] = set()
        """Runs that must stay whole, whatever the plan says."""
        scratch.executescript(_TABLES)

    def take(self, session: Session) -> None:
        self.head = log.head(session)
        edits = (decode_edit(record.body) for record in log.edits(session) if record.body)
        self._withdrawn = {edit.position for edit in edits if isinstance(edit, Withdraw)}
        self.read_on(session)
        for rows in session.stream("SELECT key FROM hw_runs"):
            self._add_runs(session, runs.load(session, [key for (key,) in rows]))
        for rows in session.stream("SELECT run, body FROM hw_heartbeats"):
            self._add_heartbeats(session, rows)
        for rows in session.stream("SELECT body FROM hw_writes"):
            self._add_writes(session, [decode_write(body) for (body,) in rows])
        for rows in session.stream("SELECT position, key FROM hw_derivations"):
            self.scratch.executemany("INSERT INTO derivations VALUES (?, ?)", rows)
        self.scratch.executescript(_INDEXES)

    def read_on(self, session: Session) -> None:
        """The log's edits and old events, from where it was last read."""
        head = log.head(session)
        for rows in session.stream(
            "SELECT position, kind, occurred, content_hash, body FROM hw_log"
            f" WHERE position > {self.read_until} AND body IS NOT NULL"
            f" AND (occurred < {self.before} OR kind = {RecordKind.EDIT.value}) ORDER BY position"
        ):
            self._add_records(rows)
        self.read_until = head

    def _add_records(self, rows: list[Row]) -> None:
        latest: dict[tuple[object, ...], tuple[int, bytes, int]] = {}
        old, said, described = [], [], []
        for position, kind, time, content_hash, stored in rows:
            body = _sound_body(position, content_hash, stored)
            if kind == RecordKind.EDIT:
                self._add_edit(position, body)
                continue
            event = self._reader.read_derived(body) if kind == RecordKind.DERIVED else self._reader.read(body)
            old.append((position, len(stored)))
            if event.usage and self.read_until == 0:
                self.scratch.execute("INSERT INTO usage VALUES (?)", [position])
            if position in self._withdrawn:
                continue
            if event.version and event.job.label is None:
                name = event.content.outputs[0].fqn
                described.append(
                    (position, event.job.key, time, event.version, name, event.content_key, _is_profile(event))
                )
            for subject, tie in _subjects(event, self.spent.group_of, self.spent.named_elsewhere):
                if subject not in latest or (time, tie) > latest[subject][:2]:
                    latest[subject] = time, tie, position
            said += [(position, name_key(n), a, time, key_of(v)) for n, a, v in event.properties if a in WITH_HISTORY]
        self.scratch.executemany("INSERT OR IGNORE INTO said VALUES (?, ?, ?, ?, ?)", said)
        if self.read_until == 0:
            self.scratch.executemany("INSERT INTO descriptions VALUES (?, ?, ?, ?, ?, ?, ?)", described)
            self.scratch.executemany("INSERT INTO old VALUES (?, ?)", old)
            self.scratch.executemany(_KEEP_LATEST, sorted((key_of(pack(key)), *last) for key, last in latest.items()))

    def _add_edit(self, position: int, body: bytes) -> None:
        match decode_edit(body):
            case DeleteLineage(run_id=str(run_id)) as deletion:  # a replay must find what it took back from
                self.pinned.add(run_key(deletion.job_key, run_id))
            case Withdraw(job=(namespace, name), run_id=str(run_id)):
                self.pinned.add(run_key(job_named(namespace, name).key, run_id))
            case Prune() | FoldPaths() | Redact() if position > self.head:
                hint = "Run it again once that is done. What was pruned so far stays pruned."
                raise UnavailableError("A prune, rebuild or redaction has changed the hub meanwhile.", hint=hint)

    def _add_runs(self, session: Session, found: dict[bytes, Run]) -> None:
        rows, marks, stored = [], [], Values(session).contents
        stored.load(mark.content for run in found.values() for mark in run.marks)
        for key, run in found.items():
            parent, root = (run.parent.key, run.parent.root) if run.parent else (None, None)
            contents = key_of(pack(tuple(dict.fromkeys(mark.content for mark in reversed(run.marks)))))
            last, outcome = run.marks[-1].time, run_rules.outcome(run)
            when = run.started, last, outcome.ended if outcome.state == "COMPLETE" else None
            is_open = outcome.state == "RUNNING"  # its end may yet come, and say nothing of its datasets
            is_kept = last >= self.before or is_open or key in self.pinned
            job = None if run.job in self.spent.group_of else run.job
            may_read = any(mark.code or stored[mark.content].inputs for mark in run.marks)
            kind = may_read and key_of(pack((contents, sorted({mark.code for mark in run.marks}), outcome.state)))
            rows.append((key, job, *when, parent, root, contents, kind, bool(run.claims), is_open, is_kept))
            marks += [(mark.position, key) for mark in run.marks if mark.time < self.before or mark.has_sql]
        self.scratch.executemany("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self.scratch.executemany("INSERT INTO marks VALUES (?, ?, 0)", marks)

    def _add_heartbeats(self, session: Session, rows: list[Row]) -> None:
        """Adds the heartbeats that are stored apart because they lie between two identical ones."""
        owners = runs.load(session, {key for key, _ in rows})
        dated = ((key, _decode_mark(body)) for key, body in rows)
        old = [(mark.position, key, _is_idle(mark, owners[key])) for key, mark in dated if mark.time < self.before]
        self.scratch.executemany("INSERT OR IGNORE INTO marks VALUES (?, ?, ?)", old)

    def _add_writes(self, session: Session, writes: list[Write]) -> None:
        facts, rows = StoredFacts(session, Values(session)), []
        facts.load(writes)
        for write in writes:
            shape = facts.shape(write.shape)
            asset = facts.shown.get(shape.target, shape.target)
            # Of the writes of one kind, only the first and the latest decide anything.
            is_hidden = bool(write.claims) and is_superseded(write, asset, facts)
            kind = key_of(pack((write.shape, write.adds_only, bool(write.claims), is_hidden)))
            is_of_exposure = shape.model and shape.model.is_exposure and not is_from_manifest(shape)
            run = run_key(shape.job, write.run) if shape.is_run or is_of_exposure else None
            if shape.target in self.spent.group_of:
                continue
            if run in self.spent.group_of and shape.columns is not False:
                kind = name_key(asset)  # the replaced writes of an asset are all one kind
            when = write.run, write.started, write.since, write.seen, write.family
            effects = shape.effect is Effect.WRITE, is_drop(shape, asset, facts) and shape.evidence != "parsed"
            rows.append((name_key(asset), kind, run, *when, *effects, shape.schema or None))
        self.scratch.executemany("INSERT INTO writes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)


def _subjects(
    event: ParsedEvent, spent: Container[Part], named: Container[str]
) -> Iterator[tuple[tuple[object, ...], bytes]]:
    """What the event has a say in, each with what settles a tie in time.

    A content stands for its names, symlinks and read schemas, and with the type, for a job's last failure.
    A spent run's content is its own, so those are taken one by one.
    """
    content = event.content
    if event.run_id and run_key(event.job.key, event.run_id) in spent and not content.model:
        yield from ((("name", name), b"") for name in names_in(content) if name not in spent and name not in named)
        yield from ((("column source", name), b"") for name in column_sources_in(content) if name not in spent)
        for each, schema in [
            *((each, each.schema) for each in content.inputs),
            *((each, 0) for each in content.outputs),
        ]:
            if each.fqn not in spent and (schema or each.links is not None or each.spellings):
                yield ("dataset", each.fqn, schema, each.links, each.parent, each.spellings), b""
    else:
        yield ("content", event.job.key, event.content_key, int(event.type)), b""
    yield from ((("last read", each.name), b"") for each in event.usage if each.is_table)
    for name, aspect, value in event.properties:
        if name not in spent:
            yield ("statement", name, aspect), value
    for access in event.accesses:
        for verdict in access.verdicts if access.fqn not in spent else ():
            yield ("test", access.fqn, verdict.name, verdict.column), bytes([not verdict.success])


def _is_profile(event: ParsedEvent) -> bool:
    """A dataset event that has column metrics, and says nothing of lineage or of a write."""
    return not (event.declares or event.origin or event.content.outputs[0].change) and any(
        aspect == Aspect.METRICS and msgspec.msgpack.decode(value, type=TableMetrics).columns
        for _, aspect, value in event.properties
    )


def _is_idle(mark: Mark, run: Run) -> bool:
    tells = mark.revision or mark.error or mark.began or any(access.verdicts for access in mark.accesses)
    return not (tells or (run.parent and mark.time == run.parent_time))


def _sound_body(position: int, content_hash: bytes, stored: bytes) -> bytes:
    """Removing an altered body would remove the evidence."""
    try:
        if sha256(body := compression.decompress(stored)).digest() == content_hash:
            return body
    except (ZstdError, TypeError):
        pass
    raise damaged(position)


def damaged(position: int) -> StoreError:
    what = "The record has been altered since it was stored, so the hub is not pruned."
    return StoreError(what, where=f"record {position}", hint="`headwater verify` tells more.")
