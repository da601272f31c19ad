"""Takes back the edges that an ingest got wrong because it lacked the history before it, or the statements' texts."""

from collections.abc import Iterator

from msgspec import Struct

from headwater.sources import Event
from headwater.sources.events import Json, facet, lifecycle_facets, runs
from headwater.sources.history.sql.flows import TableFlow
from headwater.sources.history.transactions import RanStatement
from headwater.sources.names import Dataset

_MOST_RECALLED = 1_000
"""Of each ingest's runs, the first. Those of a session that began earlier are among them."""
_MOST_KEPT = 5_000
_NO_COLUMNS = {"columnLineage": facet(fields={}, complete=True)}

_Key = tuple[tuple[str, str], str, Dataset | None]


class StoredRun(Struct, array_like=True, gc=False):
    """A run that made edges, and how much the ingest that stored it knew."""

    job: tuple[str, str]
    run_id: str
    target: Dataset
    sources: frozenset[Dataset]
    renamed_from: Dataset | None
    ended: int
    statement: str
    read_from: int
    had_text: bool
    had_lineage: bool

    @property
    def key(self) -> _Key:
        return self.job, self.run_id, self.target


class Corrections:
    """The log only grows, so a correction is a later event of the same run, whose facets replace the first ones."""

    def __init__(self, earlier: list[StoredRun], read_from: int) -> None:
        self._earlier, self._read_from = {each.key: each for each in earlier}, read_from
        self._statements = {each.statement for each in earlier}
        self._steps: dict[str, RanStatement] = {}
        self._now: dict[_Key, tuple[TableFlow, Json, int]] = {}
        self._new: dict[_Key, StoredRun] = {}

    @property
    def kept(self) -> list[StoredRun]:
        return list((self._earlier | self._new).values())[-_MOST_KEPT:]

    def see(self, step: RanStatement) -> None:
        if step.id in self._statements and step.outcome != "open":
            self._steps[step.id] = step

    def note(self, job: tuple[str, str], run_id: str, flow: TableFlow, columns: Json, ended: int) -> None:
        """Of each run that this ingest works out, even one that it does not store."""
        if (key := (job, run_id, flow.target)) in self._earlier:
            self._now[key] = flow, columns, ended

    def recall(self, job: tuple[str, str], run_id: str, flow: TableFlow, step: RanStatement, ended: int) -> None:
        """Of each run that this ingest stores."""
        old = flow.renamed_from
        if len(self._new) < _MOST_RECALLED and flow.target and (flow.sources or old) and not step.error:
            knowledge = self._read_from, bool(step.text), bool(step.execution.reported)
            run = StoredRun(job, run_id, flow.target, flow.sources, old, ended, step.id, *knowledge)
            known = self._earlier.get(run.key)
            if not known or self._knows_more(step, known):
                self._new[run.key] = run

    def events(self) -> Iterator[Event]:
        for key, run in list(self._earlier.items()):
            step = self._steps.get(run.statement)
            if step and self._knows_more(step, run):
                del self._earlier[key]
                if body := self._correction(run, step):
                    yield Event(step.execution.where, body)

    def _knows_more(self, step: RanStatement, run: StoredRun) -> bool:
        lacks_nothing = step.text and (step.execution.reported or not run.had_lineage)
        return bool(step.error or (lacks_nothing and (self._read_from < run.read_from or not run.had_text)))

    def _correction(self, run: StoredRun, step: RanStatement) -> bytes | None:
        flow, columns, ended = self._now.get(run.key, (None, {}, 0))
        if flow and (step.error or run.sources <= flow.sources):
            return None
        sources = [each.json | {"type": "DATASET"} for each in sorted(flow.sources - {run.target})] if flow else []
        facets = {"lineage": facet(inputs=sources)} | (columns or _NO_COLUMNS)
        outputs = [run.target.json | {"facets": facets}]
        if run.renamed_from:  # which turns out to have been built only to be renamed
            facets |= lifecycle_facets("OVERWRITE")
            outputs.append(run.renamed_from.json | {"facets": lifecycle_facets("DROP")})
        rest = {"job": {"namespace": run.job[0], "name": run.job[1]}, "inputs": [], "outputs": outputs}
        state = "FAIL" if step.error else "COMPLETE"
        return runs.run_event(state, max(run.ended, ended) + 1, run.run_id, rest, error=step.error)
