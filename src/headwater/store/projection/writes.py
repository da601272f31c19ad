"""Turns runs and declarations into writes, and collects the writes that a batch adds and removes."""

from collections import defaultdict

from msgspec import Struct

from headwater.model.events.contents import Content
from headwater.model.events.event import ParsedEvent
from headwater.model.events.jobs import JobIdentity
from headwater.model.keys import key_of, name_key, pack
from headwater.model.lineage import runs as rules
from headwater.model.lineage.runs import Mark, Run
from headwater.model.lineage.shapes import Effect, Shape, shapes_of
from headwater.model.lineage.writes import Write
from headwater.store.graph.values import Values

Shapes = list[tuple[int, Shape]]


class _Routine(Struct, gc=False):
    """The cached shapes that all runs of a job with the same contents share."""

    shapes: Shapes
    streams: bool
    reads_schemas: bool


def _told(marks: list[Mark], since: int, seen: int) -> tuple[int, dict[str, int], int, bool]:
    """For the attempt between those times: how long it waited, its row counts, its code, and whether it has inputs."""
    began, code, of_inputs = None, 0, False
    counts: dict[tuple[str, str | None], int] = {}
    has_ended = False
    for mark in marks:
        if mark.lineage_event:
            continue
        if has_ended and mark.type is rules.START:
            if mark.time > seen:
                break
            began, counts, has_ended = None, {}, False
        if began is None:
            began = mark.time
        if mark.began and mark.began < began:
            began = mark.began
        code = mark.code or code
        has_ended = has_ended or mark.type >= rules.COMPLETE
        for access in mark.accesses:
            if access.is_input:
                of_inputs = True
            elif access.rows is not None:
                counts[access.fqn, access.exact] = access.rows
    rows: dict[str, int] = {}
    for (name, _), count in counts.items():
        rows[name] = min(rows[name] + count, 2**63 - 1) if name in rows else count
    return 0 if began is None or began > since else since - began, rows, code, of_inputs


class WriteChanges:
    def __init__(self, values: Values) -> None:
        self._values = values
        self.added: dict[str, list[Write]] = defaultdict(list)
        self.removed: dict[str, list[Write]] = defaultdict(list)
        self.names: set[str] = set()
        self.job_outputs: set[tuple[int, int]] = set()
        self.dbt_tables: set[int] = set()
        """Those that dbt's runs have written. Each stands as a job for the reports that such runs declared."""

    def declare(self, event: ParsedEvent, time: int, version: str) -> None:
        for key, shape in self._keep(event.job, event.content, event.evidence):
            self.added[shape.target].append(Write(key, time, version, time, time + shape.after_write))

    def of_run(self, run: Run) -> list[tuple[str, Write]]:
        """The run's writes as it now stands, each with the name that it writes to."""
        found = []
        family = key_of(pack((run.job, run.parent.key))) if run.parent else 0
        for earlier, contents, since, seen, completed, adds_only, stands_alone in rules.showings(
            run, self._values.contents.__getitem__
        ):
            wait, rows, code, of_inputs = _told([] if stands_alone else run.marks, since, seen)
            routine = self._routine(run, earlier, contents)
            for key, shape in routine.shapes:
                self._values.shapes[key] = shape
                if shape.model:
                    self.dbt_tables.add(name_key(shape.model.table))
                if shape.effect is not Effect.DROP:
                    claims = run.claims if shape.sources else 0
                    write = Write(
                        key,
                        run.started,
                        run.run_id,
                        since,
                        seen,
                        family,
                        adds_only,
                        claims,
                        None,
                        wait,
                        rows.get(shape.target),
                        code,
                        routine.streams,
                        of_inputs or routine.reads_schemas,
                    )
                    found.append((shape.target, write))
                elif completed is not None:
                    found.append(
                        (shape.target, Write(key, run.started, run.run_id, completed, seen + shape.after_write))
                    )
        return found

    def replace(self, old: list[tuple[str, Write]], new: list[tuple[str, Write]]) -> None:
        if old:
            for name, write in set(old).difference(new):
                self.removed[name].append(write)
            new = list(set(new).difference(old))
        for name, write in new:
            self.added[name].append(write)

    def with_schemas(self) -> dict[str, int]:
        shapes, earliest = self._values.shapes, dict[str, int]()
        for name, writes in self.added.items():
            for write in writes:
                if shapes[write.shape].schema and write.since <= earliest.get(name, write.since):
                    earliest[name] = write.since
        return earliest

    def _routine(self, run: Run, earlier: tuple[int, ...], own: tuple[int, ...]) -> _Routine:
        """Most runs repeat a known shape, and skip the rules."""
        stored, known_by = self._values.stored, (run.job, earlier, own)
        routine: _Routine | None = stored.get(known_by)
        if routine is None:
            before, contents = ([self._values.contents[key] for key in keys] for keys in (earlier, own))
            content = rules.attempt_content(before, contents)
            shapes = self._keep(
                JobIdentity(run.job, run.job_label), content, "declared" if content.is_declared else "observed"
            )
            streams = [False, *[each.streaming for each in contents if each.streaming is not None]][-1]
            routine = _Routine(shapes, streams, any(mention.schema for each in contents for mention in each.inputs))
            stored.put(known_by, routine, 400)
        return routine

    def _keep(self, job: JobIdentity, content: Content, evidence: str) -> Shapes:
        shapes = shapes_of(job, content, evidence)
        for shape in shapes:
            self.names.update([shape.target, *[source for source, _ in shape.sources]])
            self.job_outputs.add((job.key, name_key(shape.target)))
            if shape.model and shape.evidence != "parsed":  # so that the project's next manifest finds it
                self.job_outputs.add((shape.model.project, name_key(shape.target)))
                if shape.model.is_exposure:  # and the model's next run
                    self.job_outputs.add((name_key(shape.model.table), name_key(shape.target)))
        return [(self._values.add(self._values.shapes, shape), shape) for shape in shapes]
