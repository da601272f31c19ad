"""Turns runs and declarations into writes, and collects what a batch adds and takes back."""

from collections import defaultdict
from typing import NamedTuple

from headwater.model import runs as rules
from headwater.model.contents import Content
from headwater.model.events import Event, EventType
from headwater.model.jobs import Job
from headwater.model.keys import key_of, name_key, pack
from headwater.model.runs import Mark, Run
from headwater.model.shapes import Effect, Shape, shapes_of
from headwater.model.writes import Write
from headwater.store.values import Values

Shapes = list[tuple[int, Shape]]


class _Told(NamedTuple):
    wait: int
    rows: dict[str, int]
    code: int
    streams: bool
    tells_of_inputs: bool


def _told(marks: list[Mark], since: int, seen: int, contents: list[Content]) -> _Told:
    """What the attempt that was seen between those times said of itself."""
    began, code, of_inputs = None, 0, False
    counts: dict[tuple[str, str | None], int] = {}
    has_ended = False
    for mark in marks:
        if has_ended and mark.type is EventType.START:
            if mark.time > seen:
                break
            began, counts, has_ended = None, {}, False
        if began is None:
            began = mark.time
        began, code = min(began, mark.began or began), mark.code or code
        has_ended = has_ended or mark.type >= EventType.COMPLETE
        for access in mark.accesses:
            if access.is_input:
                of_inputs = True
            elif access.rows is not None:
                counts[access.fqn, access.exact] = access.rows
    rows: dict[str, int] = {}
    for (name, _), count in counts.items():
        rows[name] = min(rows.get(name, 0) + count, 2**63 - 1)
    streams = False
    for content in contents:
        streams = streams if content.streaming is None else content.streaming
        for mention in content.inputs:
            of_inputs = of_inputs or bool(mention.schema)
    return _Told(max(0, since - (since if began is None else began)), rows, code, streams, of_inputs)


class WriteChanges:
    def __init__(self, values: Values) -> None:
        self._values = values
        self.added: dict[str, list[Write]] = defaultdict(list)
        self.removed: dict[str, list[Write]] = defaultdict(list)
        self.names: set[str] = set()
        self.job_outputs: set[tuple[int, int]] = set()

    def declare(self, event: Event, time: int, version: str) -> None:
        for key, shape in self._keep(event.job, event.content, event.evidence):
            self.added[shape.target].append(Write(key, time, version, time, time + shape.after_write))

    def of_run(self, run: Run) -> list[tuple[str, Write]]:
        """The run's writes as it now stands, each with the name that it writes to."""
        found = []
        family = key_of(pack((run.job, run.parent.key))) if run.parent else 0
        for earlier, contents, since, seen, completed, adds_only, stands_alone in rules.showings(
            run, self._values.contents.__getitem__
        ):
            marks = [] if stands_alone else [mark for mark in run.marks if not mark.lineage_event]
            told = _told(marks, since, seen, [self._values.contents[key] for key in contents])
            for key, shape in self._shapes(run, earlier, contents):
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
                        told.wait,
                        told.rows.get(shape.target),
                        *told[2:],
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
        shapes = self._values.shapes
        dated = ((name, [w.since for w in writes if shapes[w.shape].schema]) for name, writes in self.added.items())
        return {name: min(times) for name, times in dated if times}

    def _shapes(self, run: Run, earlier: tuple[int, ...], own: tuple[int, ...]) -> Shapes:
        """Most runs repeat a known shape, and skip the rules."""
        stored, known_by = self._values.stored, (run.job, earlier, own)
        shapes: Shapes | None = stored.get(known_by)
        if shapes is None:
            contents = self._values.contents
            content = rules.attempt_content([contents[key] for key in earlier], [contents[key] for key in own])
            shapes = self._keep(Job(run.job, run.job_label), content, "declared" if content.is_declared else "observed")
            stored.put(known_by, shapes, 400)
        for key, shape in shapes:
            self._values.shapes[key] = shape
        return shapes

    def _keep(self, job: Job, content: Content, evidence: str) -> Shapes:
        shapes = shapes_of(job, content, evidence)
        for shape in shapes:
            self.names.update([source for source, _ in shape.sources])
            self.job_outputs.add((job.key, name_key(shape.target)))
        return [(self._values.add(self._values.shapes, shape), shape) for shape in shapes]
