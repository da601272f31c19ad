"""Finds one-off jobs that a later one has replaced. They are pruned whole, with their dropped temporary tables."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import msgspec

from headwater.model.components import components
from headwater.model.events.contents import Content
from headwater.model.events.jobs import job_named
from headwater.model.events.reader import EventReader
from headwater.model.keys import name_key, run_key
from headwater.model.lineage import runs as run_rules
from headwater.model.lineage.runs import Run
from headwater.model.log.records import DeleteLineage, PutProcess, PutRun, RecordKind, Retire, decode_edit
from headwater.store import schema
from headwater.store.catalog import search
from headwater.store.db.database import Session
from headwater.store.graph import jobs, merges, names, runs
from headwater.store.graph.graph import Graph
from headwater.store.graph.values import Values
from headwater.store.log import log
from headwater.store.projection.names import column_sources_in, names_in

Part = bytes | int | str
"""A run's key, a job's key, or a table's name."""

_RECORDS_AT_ONCE = 2_000


@dataclass(eq=False)
class RunGroup:
    """Runs that are pruned or kept together, with the jobs and tables that only they name."""

    runs: list[bytes] = field(default_factory=list)
    jobs: list[int] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    parents: set[bytes] = field(default_factory=set)

    @property
    def parts(self) -> list[Part]:
        return [*self.runs, *self.jobs, *self.tables]


class ReplacedJobs:
    def __init__(self, session: Session, before: int, reader: EventReader) -> None:
        self._reader, self._read_until = reader, 0
        self.group_of: dict[Part, RunGroup] = {}
        self.positions: set[int] = set()
        """Of the events of the groups' runs."""
        self.named_elsewhere: set[str] = set()
        """By other runs, so that none of these is needed to keep the name."""
        replaced, tables = _replaced(session, before)
        if replaced:
            self._form_groups(session, before, replaced, tables)
            self.read_on(session)

    @property
    def groups(self) -> list[RunGroup]:
        return list(dict.fromkeys(self.group_of.values()))

    def read_on(self, session: Session) -> None:
        """Keeps a group after all if any other record mentions it."""
        while self.group_of and (records := log.records_after(session, self._read_until, _RECORDS_AT_ONCE)):
            self._read_until = records[-1].position
            for record in records:
                if record.body and record.position not in self.positions:
                    for group in {self.group_of.get(part) for part in self._parts_in(record.kind, record.body)}:
                        for part in group.parts if group else ():
                            del self.group_of[part]

    def _parts_in(self, kind: RecordKind, body: bytes) -> Iterator[Part]:
        if kind is RecordKind.EDIT:
            yield from _texts_in(msgspec.json.decode(body))
            match decode_edit(body):
                case Retire(namespace, name):
                    yield job_named(namespace, name).key
                case PutProcess() | PutRun() | DeleteLineage() as call:
                    yield call.job_key
        else:
            event = self._reader.read_derived(body) if kind is RecordKind.DERIVED else self._reader.read(body)
            self.named_elsewhere.update(names_in(event.content) if event.run_id else ())
            yield event.job.key
            yield run_key(event.job.key, event.run_id or "")
            yield from _named(event.content)
            yield from (each.name for each in event.usage)

    def _form_groups(
        self, session: Session, before: int, replaced: dict[int, set[str]], tables: dict[str, list[str]]
    ) -> None:
        contents, ties = Values(session).contents, list[list[Part]]()
        found = runs.load(session, jobs.writers(session, list(map(name_key, tables))) | set(replaced), "job")
        parents = runs.load(session, {run.parent.key for run in found.values() if run.parent} - found.keys())
        every = found | parents
        contents.load(mark.content for run in every.values() for mark in run.marks)
        stored = jobs.load(session, {run.job for run in every.values()})
        going: dict[bytes, Run] = {}
        for key, run in every.items():
            said = [contents[content] for content in {mark.content for mark in run.marks}]
            named, targets = set[str]().union(*map(_named, said)), {name for each in said for name in each.targets}
            goes_whole = run.job in replaced or stored[run.job].stale_after is None
            is_spent = targets - tables.keys() <= replaced.get(run.job, set()) if targets else goes_whole and not named
            state = run_rules.outcome(run).state
            if (
                is_spent
                and run.marks[-1].time < before
                and (state == "COMPLETE" or (goes_whole and state != "RUNNING"))
            ):
                going[key] = run
                ties.append([key, *[run.job] * goes_whole, *(n for name in named for n in tables.get(name, ()))])
        ties += [[key, run.parent.key] for key, run in going.items() if run.parent and run.parent.key in going]
        for parts in components(ties):
            group = RunGroup(
                [part for part in parts if isinstance(part, bytes)],
                [part for part in parts if isinstance(part, int)],
                [part for part in parts if isinstance(part, str)],
            )
            self.group_of |= dict.fromkeys(parts, group)
            for key in group.runs:
                runs.restore_heartbeats(session, key, run := going[key])
                self.positions.update(mark.position for mark in run.marks)
                group.parents.update(filter(None, [run.parent.key, run.parent.root] if run.parent else []))


def forget(session: Session, groups: Collection[RunGroup]) -> None:
    """Deletes what is left of the jobs and tables once their runs are removed."""
    gone_jobs, tables = [job for each in groups for job in each.jobs], [name for each in groups for name in each.tables]
    session.rows_in("DELETE FROM hw_jobs WHERE key {keys}", gone_jobs)
    for table in (schema.JOB_OUTPUTS, schema.SERIES):
        session.rows_in(f"DELETE FROM {table.name} WHERE job {{keys}}", gone_jobs)
    search.replace(session, dict.fromkeys(tables))
    for table in (each for each in schema.TABLES if each.pruned_by):
        session.rows_in(f"DELETE FROM {table.name} WHERE {table.pruned_by} {{keys}}", list(map(name_key, tables)))


def _replaced(session: Session, before: int) -> tuple[dict[int, set[str]], dict[str, list[str]]]:
    """The names whose edges from each job had ended by then, and each name of their dropped sources with its others."""
    shared = session.rows("SELECT name FROM hw_job_outputs GROUP BY name HAVING count(*) > 1")
    written = names.named(session, [key for (key,) in shared])
    shown = merges.shown_names(session, written)
    assets = {shown.get(name, name) for name in written}
    now, then = (Graph(session, at=at, ever=True, links=False) for at in (None, before - 1))
    now.load(assets)
    then.load(now.series)
    labels = {
        asset: (new.replaced & old.replaced) - new.witnesses - old.witnesses
        for asset, new in now.series.items()
        if (old := then.series.get(asset))
    }
    by_label = jobs.jobs_by_label(session, set[str]().union(*labels.values()))
    replaced, members = defaultdict[int, set[str]](set), merges.members(session, labels)
    for asset, own in labels.items():
        for label in own:
            replaced[by_label[label].key].update(members.get(asset, [asset]))
    dropped = set[str]()
    sources = {edge.source for edge in now.edges_into(labels) if edge.job in labels[edge.target]}
    while sources:
        now.load(sources)
        level = (sources & now.dropped) - dropped
        dropped |= level
        sources = {edge.source for edge in now.edges_into(level)}
    tables = {asset: [asset] for asset in dropped}
    for kin in components([link.name, link.other or link.name] for link in merges.links_around(session, dropped)):
        tables |= dict.fromkeys(kin, kin)
    return replaced, tables


def _named(content: Content) -> set[str]:
    spellings = (name for each in content.inputs + content.outputs for name in each.spellings)
    return {*names_in(content), *column_sources_in(content), *spellings}


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        yield from (text for each in (value.values() if isinstance(value, dict) else value) for text in _texts_in(each))
    elif isinstance(value, str):
        yield value
