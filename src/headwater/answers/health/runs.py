"""Lists and summarises the runs of an asset or a job."""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from functools import cached_property

from headwater.model import times
from headwater.model.events.contents import Content, accumulate
from headwater.model.keys import name_key, run_key
from headwater.model.lineage import runs as rules
from headwater.model.lineage.query_history import rank_of
from headwater.model.lineage.runs import Run
from headwater.model.lineage.shapes import Effect
from headwater.model.lineage.writes import Write, is_superseded
from headwater.model.results.descriptions import Assertion, Operational, RunAsset, RunSummary
from headwater.model.results.findings import LastRun
from headwater.store.db.database import Session
from headwater.store.graph import assets, deleted_assets, jobs, merges, runs
from headwater.store.graph.facts import StoredFacts
from headwater.store.graph.values import Values
from headwater.store.log import retention

CADENCE_RUNS = 400
"""Two weeks of an hourly job."""
_TESTS_READ = 200
_WRITES_READ = 10


class Runs:
    def __init__(self, session: Session, at: int = times.AFTER_ALL) -> None:
        self._session, self._values, self._at = session, Values(session), at
        self._facts = StoredFacts(session, self._values, at)

    @cached_property
    def _deleted(self) -> set[str]:
        return deleted_assets.every_name(self._session)

    def writes(self, names: list[str], most: int) -> list[Write]:
        """By runs that succeeded, oldest first."""
        writes = self._facts.latest_writes(names, most)
        self._facts.load(writes)
        return [w for w in writes if (shape := self._facts.shape(w.shape)).is_run and shape.effect is Effect.WRITE]

    def key_of(self, write: Write) -> bytes:
        return run_key(self._facts.shape(write.shape).job, write.run)

    def load(self, keys: Collection[bytes]) -> list[Run]:
        """The latest first."""
        loaded = runs.load_at(self._session, keys, self._at)
        found = sorted(loaded.values(), key=lambda run: (run.started, run.run_id), reverse=True)
        self._values.contents.load(mark.content for run in found for mark in run.marks)
        return found

    def children(self, run: Run) -> list[Run]:
        """Those that failed first, then in the order in which they started."""
        key = run_key(run.job, run.run_id)
        found = runs.load(self._session, [key], "parent") | runs.load(self._session, [key], "root")
        order = {"FAIL": 0, "ABORT": 1, "RUNNING": 2}
        return sorted(found.values(), key=lambda r: (order.get(rules.outcome(r).state, 3), r.started, r.run_id))

    def of_asset(self, names: list[str], writes: list[Write], most: int) -> list[Run]:
        """Those that wrote it or tried to. A run that names no output at all is taken for a try by its job."""
        keys, candidates = list(map(name_key, names)), {self.key_of(write) for write in writes[-2 * most :]}
        candidates.update(key for name in keys for key in runs.notable(self._session, name, self._at, _TESTS_READ))
        latest = self.writes(names, 6 * most)[-3 * most :]  # a run that began before all of these is not listed
        since = min(write.started for write in latest) if len(latest) == 3 * most > 0 else times.BEFORE_ALL
        for job in jobs.load_at(self._session, jobs.writers(self._session, keys, since), self._at).values():
            candidates.update(key for _, key, _ in job.recent)
        found = [run for run in self.load(candidates) if aims_at(run, names, self._values.contents.__getitem__)]
        return self._once_each(found[: 3 * most])[:most]  # an execution has at most three reports

    def _once_each(self, found: list[Run]) -> list[Run]:
        """`run_results.json` tells of an execution that `dbt-ol` has reported too, and names none of its inputs."""
        contents = [accumulate([self._values.contents[mark.content] for mark in run.marks]) for run in found]
        of_models = [
            (run, each.model.id, bool(each.inputs)) for run, each in zip(found, contents, strict=True) if each.model
        ]
        repeats = {
            id(run)
            for run, model, has_inputs in of_models
            for other, others_model, other_has_inputs in of_models
            if model == others_model and other_has_inputs and not has_inputs and _coincide(run, other)
        }
        # A query history gives a run in one event, and a producer in several.
        models = {id(run): model for run, model, _ in of_models}
        repeats.update(
            id(run)
            for run in found
            if run.marks[0].began or rank_of(run.job_label)
            for other in found
            if id(other) not in repeats
            and (
                rank_of(other.job_label) < rank_of(run.job_label)
                or (models.get(id(run), 0) == models.get(id(other)) and not other.marks[0].began)
            )
            and other is not run
            and _coincide(run, other)
        )
        return [run for run in found if id(run) not in repeats]

    def assertions_on(self, asset: str, names: list[str]) -> list[Assertion]:
        """The latest outcome of each, failures first."""
        keys = {key for name in names for key in runs.notable(self._session, name_key(name), self._at, _TESTS_READ)}
        found = [each for run in self.load(keys) for each in _assertions(run, dict.fromkeys(names, asset))]
        latest = {
            (each.name, each.column): each for each in sorted(found, key=lambda each: each.at) if each.fqn == asset
        }
        return sorted(latest.values(), key=lambda each: (each.success, each.name, each.column or ""))

    def summary(self, run: Run, asset: str | None = None) -> RunSummary:
        state, attempts, started, ended, error = rules.outcome(run)
        accesses = rules.accesses(run, self._values.contents.__getitem__)
        shown = merges.shown_names(self._session, {access.fqn for access in accesses})
        touched = [
            RunAsset("input" if a.is_input else "output", shown.get(a.fqn, a.fqn), a.exact or a.fqn, a.rows, a.size)
            for a in accesses
            if a.fqn not in self._deleted
        ]
        written = [each for each in touched if each.role == "output" and asset in (None, each.fqn)]
        return RunSummary(
            run.run_id,
            run.job_label,
            state,
            None if started is None else times.to_datetime(started),
            None if ended is None else times.to_datetime(ended),
            None if started is None or ended is None else (ended - started) / times.SECOND,
            total(each.rows for each in written),
            total(each.bytes for each in written),
            error,
            attempts,
            next((mark.actor for mark in reversed(run.marks) if mark.actor), None),
            run.parent.job if run.parent else None,
            run.parent.run_id if run.parent else None,
            [each for each in _assertions(run, shown) if asset in (None, each.fqn)],
            touched,
        )


def last_runs(session: Session, wanted: Collection[str], at: int = times.AFTER_ALL) -> dict[str, LastRun]:
    """The run that last wrote each asset, whichever job's it was. An asset that no run has written is left out."""
    facts, found = StoredFacts(session, Values(session), at), {}
    kept = {asset: row.summary.writes for asset, row in assets.kept(session, set(map(name_key, wanted)), at).items()}
    written_since = [asset for asset, writes in kept.items() if any(write.seen > at for write in writes)]
    kept |= {asset: facts.latest_writes(names, _WRITES_READ) for asset, names in facts.members(written_since).items()}
    facts.load([write for writes in kept.values() for write in writes])
    for asset, writes in kept.items():
        for write in sorted(writes, key=lambda write: write.moment):
            shape = facts.shape(write.shape)
            if (
                shape.is_run
                and shape.effect is Effect.WRITE
                and not (write.claims and is_superseded(write, asset, facts))
            ):
                found[asset] = LastRun(shape.job_label, write.run, times.to_datetime(min(write.seen, at)))
    return found


def _coincide(run: Run, other: Run) -> bool:
    first, second = (each.marks[0].began or each.started for each in (run, other))
    overlap = first <= other.marks[-1].time and second <= run.marks[-1].time
    return overlap and rules.outcome(run).state == rules.outcome(other).state


def aims_at(run: Run, names: list[str], content: Callable[[int], Content]) -> bool:
    if targets := {name for mark in run.marks for name in content(mark.content).targets}:
        return not targets.isdisjoint(names)
    is_test = any(access.verdicts for mark in run.marks for access in mark.accesses)
    return not is_test and rules.outcome(run).state != "COMPLETE"


def pruned_among(session: Session, listed: Operational) -> datetime | None:
    """Unless the list is cut off before it reaches the runs that were pruned."""
    oldest = (listed.runs[-1].started_at or listed.runs[-1].ended_at) if listed.more_runs and listed.runs else None
    return retention.pruned_before(session, times.from_datetime(oldest) if oldest else times.BEFORE_ALL)


def total(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def _assertions(run: Run, shown: dict[str, str]) -> list[Assertion]:
    latest = {
        (access.fqn, verdict.name, verdict.column): Assertion(
            shown.get(access.fqn, access.fqn),
            verdict.name,
            verdict.column,
            verdict.success,
            verdict.severity,
            times.to_datetime(mark.time),
            run.run_id,
        )
        for mark in run.marks
        for access in mark.accesses
        for verdict in access.verdicts
    }
    return list(latest.values())
