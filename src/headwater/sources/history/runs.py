"""From what statements wrote to run events. Repeats are one job, named by its tag or by its table and shape."""

import re
from collections.abc import Iterator
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

import msgspec
from msgspec import Struct

from headwater.sources import Event, times
from headwater.sources.analysis import (
    PARTITION_OF,
    ColumnEdge,
    ProblemKind,
    StatementKind,
    Table,
    TableUse,
    Uses,
    column_lineage,
    headwater_facet,
)
from headwater.sources.events import HISTORY_NAMESPACE, Json, envelope, facet, lifecycle_facets, runs, sql_facets
from headwater.sources.history.corrections import Corrections
from headwater.sources.history.sql import flows
from headwater.sources.history.sql.flows import TableFlow
from headwater.sources.history.sql.resolver import CREATING, CUT, DEFINING
from headwater.sources.history.sql.tags import is_dbt_node, names_a_job
from headwater.sources.history.tables import Filling
from headwater.sources.history.transactions import RanStatement
from headwater.sources.names import Dataset, paths

_HOUR = 60 * times.MINUTE
_MOST_RUNS_A_DAY = 50
_MOST_HELD = 60_000
_LONGEST_PAUSE = _HOUR // 2
_NEW_TABLE = re.compile(r"(?i)CREATE\s+(?:UNLOGGED\s+|MATERIALIZED\s+)?(?:TABLE|VIEW)\s++(?!IF\s)")
_MISSING = re.compile(r"(?i)does(?: not|n't) exist|not.found|unknown.table|cannot be found")


class Episode(Struct, gc=False):
    """The statements with which a tagged job has written a table so far. They make one run."""

    run_id: str
    started: int
    ended: int
    flow: TableFlow


class _RunPlan(NamedTuple):
    """All that the runs of one flow share."""

    job: tuple[str, str]
    flow: TableFlow
    columns: Json
    rest: Json
    output: Json | None
    own: Json


class _HeldRun(NamedTuple):
    plan: _RunPlan
    step: RanStatement
    id: str
    started: int | None
    ended: int
    rows: int | None


class RunEvents:
    def __init__(
        self, namespace: str, server: str, dialect: str, episodes: dict[str, Episode], corrections: Corrections
    ) -> None:
        self._namespace, self._dialect, self.episodes = namespace, dialect, episodes
        self._server, self._corrections = server, corrections
        self._plan = lru_cache(maxsize=8_192)(self._new_plan)
        self._described: dict[Dataset, TableFlow] = {}
        self._last: dict[Dataset, int] = {}
        self._never_made: set[Dataset] = set()
        """Tables whose creation was undone, and of which nothing else is known."""
        self._held: dict[tuple[object, ...], dict[str, _HeldRun]] = {}
        self._frequent: dict[tuple[object, ...], tuple[int, _HeldRun]] = {}
        """For a job with too many runs in a day: the last hour from which one was kept, and the latest run."""
        self._count = 0
        self._ready: list[Event] = []

    def add(self, step: RanStatement, filling: Filling, *, is_new: bool) -> None:
        flow, execution, run_id, started = filling.flow, step.execution, step.id, filling.started
        target, tag = flow.target, filling.tag if names_a_job(filling.tag) else None
        assert target
        if not step.error:
            self._never_made.discard(target)
        elif flow.renamed_from:
            self._last.setdefault(flow.renamed_from, 0)
        elif step.outcome == "undone" and target not in self._last and not tag and _NEW_TABLE.match(step.text):
            self._never_made.add(target)
        # Some logs have whole seconds, in which a DROP must still come before the CREATE that followed it.
        last = self._last.get(target, 0)
        ended = self._last[target] = last + 1 if 0 <= last - step.time < 1_000 else step.time
        # The warehouse's column lineage may come in a later pull, and must then replace what was parsed.
        ended += any(edge.column for edge in execution.reported)
        if step.error and flow.kind in (StatementKind.DROP, StatementKind.ALTER, StatementKind.RENAME):
            return
        described = self._described.pop(target, None) if flow.kind in DEFINING else None
        if not (step.error or flow.sources) and flow.kind in (StatementKind.ALTER, *CREATING) and not flow.problems:
            self._described[target] = flow
            if is_new and flow is not described and (flow.schema or flow.partition_of or flow.kind in CREATING):
                self._ready.append(Event(execution.where, _description(flow, ended)))
            return
        if tag and not step.error and flow.kind is not StatementKind.DROP:
            episode = self._episode(
                f"{tag} {target.name} {execution.session * is_dbt_node(tag)}", filling, run_id, ended
            )
            flow, run_id, started = episode.flow, episode.run_id, episode.started
        if is_new:
            is_missing = bool(step.error and _MISSING.search(step.error) and _leaf(target) in step.error.lower())
            is_missing |= target in self._never_made
            plan = self._plan(flow, tag, bool(step.error), is_missing, execution.calls is not None)
            run_id = f"{run_id}:{target.name}" if tag else run_id
            self._corrections.note(plan.job, run_id, flow, plan.columns, ended)
            self._hold(_HeldRun(plan, step, run_id, started, ended, filling.rows))

    def events(self, before: int | None = None) -> Iterator[Event]:
        """Those that are ready, with the runs of the days before a time."""
        if before is not None or self._count > _MOST_HELD:
            is_all = before is None or self._count > _MOST_HELD
            for key in [key for key in self._held if is_all or key[0] < before // times.DAY]:  # type: ignore[operator]
                held = self._held.pop(key)
                self._count -= len(held)
                if key in self._frequent:
                    latest = self._frequent.pop(key)[1]
                    held[latest.id] = latest
                for run in held.values():
                    self._corrections.recall(run.plan.job, run.id, run.plan.flow, run.step, run.ended)
                    yield _event(run)
        ready, self._ready = self._ready, []
        yield from ready

    def _episode(self, key: str, filling: Filling, run_id: str, ended: int) -> Episode:
        flow, known = filling.flow, self.episodes.get(key)
        is_repeat = known and flow.keys <= known.flow.keys and flow.sources <= known.flow.sources
        if known and not is_repeat and flow.kind not in CREATING and filling.started - known.ended < _LONGEST_PAUSE:
            self.episodes[key] = Episode(known.run_id, known.started, ended, flows.added(known.flow, flow))
        else:
            self.episodes[key] = Episode(run_id, filling.started, ended, flow)
        return self.episodes[key]

    def _hold(self, run: _HeldRun) -> None:
        """An application can repeat a statement millions of times. Its first run in each hour then stands for all."""
        key = run.ended // times.DAY, run.plan.job[1], run.step.execution.user, bool(run.step.error)
        held, hour = self._held.setdefault(key, {}), run.ended // _HOUR
        size = len(held)
        if key not in self._frequent or self._frequent[key][0] != hour or run.id in held:
            held[run.id] = run
        if key not in self._frequent and len(held) > _MOST_RUNS_A_DAY:
            firsts = {each.ended // _HOUR: each for each in reversed(held.values())}
            held = self._held[key] = {each.id: each for each in firsts.values()}
            self._frequent[key] = hour, run
        elif key in self._frequent:
            self._frequent[key] = hour, run
        self._count += len(held) - size

    def _job_name(self, flow: TableFlow, target: Dataset, tag: str | None) -> tuple[str, str]:
        if tag and is_dbt_node(tag) and flow.kind is not StatementKind.DROP:
            return "dbt", tag  # as its manifest has it
        is_table = target.namespace == self._namespace
        name = target.name if is_table else f"{target.namespace}/{paths.fold(paths.tidy(target.name))}"
        if tag and flow.kind is not StatementKind.DROP:
            name = tag
        elif not flow.texts and not flow.keys:
            name += ":write" if flow.kind is StatementKind.INSERT else f":{flow.kind.lower()}"
        elif flow.kind in (StatementKind.DROP, StatementKind.RENAME, StatementKind.ALTER):
            name += f":{flow.kind.lower()}"
        elif flow.kind not in CREATING:
            shape = sha256(" ".join(sorted(flow.keys)).encode()).hexdigest()[:12]
            name += f":{flow.kind.lower()}:{'cut' if CUT in flow.problems else shape}"
        return HISTORY_NAMESPACE, f"{self._server}/{name}"

    def _new_plan(
        self, flow: TableFlow, tag: str | None, has_failed: bool, is_missing: bool, is_counter: bool
    ) -> _RunPlan:
        target = flow.target
        assert target
        namespace, name = self._job_name(flow, target, tag)
        is_partial = any(each.kind is not ProblemKind.UNRESOLVED for each in flow.problems)
        facets = sql_facets(";\n".join(flow.texts), self._dialect)
        if flow.texts or flow.problems:
            uses = Uses[str]() if has_failed else _uses(flow, target)
            problems = () if has_failed else flow.problems
            facets["headwater"] = headwater_facet(problems, uses=uses, server=Dataset(self._namespace, "_").fqn)
        if is_counter:  # which can't tell whether the work was committed
            facets["headwater_declared"] = facet()
        if is_partial and namespace != HISTORY_NAMESPACE:  # so that it ends no edge of the model's other jobs
            namespace, name, facets["headwater_separateJob"] = HISTORY_NAMESPACE, f"{self._server}/{name}", facet()
        job = runs.job(namespace, name, self._dialect.upper(), "QUERY", **facets)
        inputs = [] if has_failed or flow.renamed_from else [each.json for each in sorted(flow.sources - {target})]
        told = {} if has_failed else _output_facets(flow, is_partial)
        output, columns = (
            target.json | {"facets": _raw(told)},
            {k: _raw(v) for k, v in told.items() if k == "columnLineage"},
        )
        own = {"sqlHash": sha256("".join(flow.texts).encode()).hexdigest()[:16]} if flow.texts else {}
        adds = is_partial or not flow.texts or flow.kind in (StatementKind.LOAD, StatementKind.UNLOAD)
        rest = {"job": _raw(job), "inputs": _raw(inputs)}
        return _RunPlan(
            (namespace, name),
            flow,
            columns,
            rest,
            None if is_missing else output,
            own | ({"adds": True} if adds else {}),
        )


def _output_facets(flow: TableFlow, is_partial: bool) -> Json:
    facets: Json = {}
    if flow.kind is StatementKind.DROP:
        return lifecycle_facets("DROP")
    if flow.renamed_from:
        facets |= lifecycle_facets("RENAME", previousIdentifier=flow.renamed_from.json)
    elif flow.kind in CREATING:
        facets |= lifecycle_facets("OVERWRITE")
    edges = [ColumnEdge(Table(link.source), *link[1:]) for link in flow.links if link.source != flow.target]  # type: ignore[arg-type]
    if columns := column_lineage(
        edges, lambda table: Dataset(*table.parts), complete=bool(flow.texts) and not flow.problems
    ):
        facets["columnLineage"] = columns
    if is_partial:
        reasons = [each.message for each in flow.problems if each.kind is not ProblemKind.UNRESOLVED]
        facets["headwater_gaps"] = facet(unresolvedColumns=[{"reason": reason} for reason in reasons])
    return facets | _described(flow)


def _described(flow: TableFlow) -> Json:
    if flow.partition_of:  # whose columns it has
        return {"symlinks": facet(identifiers=[flow.partition_of.json | {"type": PARTITION_OF}])}
    fields = [{"name": name} | ({"type": type} if type else {}) for name, type in flow.schema or ()]
    facets = {"schema": facet(fields=fields)} if fields else {}
    return facets | ({"datasetType": facet(datasetType="VIEW")} if flow.kind is StatementKind.CREATE_VIEW else {})


def _description(flow: TableFlow, time: int) -> Json:
    """A table that is made empty, or altered, is described and not written."""
    assert flow.target
    facets = _described(flow) | (lifecycle_facets("CREATE") if flow.kind in CREATING else {})
    return envelope("DatasetEvent", eventTime=times.to_text(time), dataset=flow.target.json | {"facets": facets})


def _uses(flow: TableFlow, target: Dataset) -> Uses[str]:
    reads = {
        source: TableUse(source.fqn, target.fqn) for source in sorted({*flow.sources, *(e.source for e in flow.uses)})
    }
    for source, how, column in sorted(flow.uses):
        getattr(reads[source], how).append(column)
    if target in reads:
        own = {(link.source_column, link.column) for link in flow.links if link.source == target}
        reads[target].flows = sorted(own, key=str)
    return Uses(list(reads.values()), views=[target.fqn] * (flow.kind is StatementKind.CREATE_VIEW))


def _event(run: _HeldRun) -> Event:
    plan, output, execution, error = run.plan, run.plan.output, run.step.execution, run.step.error
    if output and run.rows is not None and not error:
        output = output | {"outputFacets": {"outputStatistics": facet(rowCount=run.rows)}}
    rest, state = plan.rest | {"outputs": [output] if output else []}, "FAIL" if error else "COMPLETE"
    body = runs.run_event(
        state, run.ended, run.id, rest, started=run.started, error=error, actor=execution.user, **plan.own
    )
    return Event(execution.where, body)


def _leaf(table: Dataset) -> str:
    return table.name.rpartition(".")[2].strip('"').lower()


def _raw(value: object) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(value))
