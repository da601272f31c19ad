"""`show` for a job or a run."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from headwater.answers.assets.lookup import ambiguous, distinct_job_name, find_job, not_found
from headwater.answers.health.assets import SPAN
from headwater.answers.health.freshness import freshness_of
from headwater.answers.health.runs import CADENCE_RUNS, Runs, pruned_among
from headwater.model import limits, times
from headwater.model.catalog.metadata import contact_of
from headwater.model.events import facets, producers, properties
from headwater.model.events import jobs as job_rules
from headwater.model.events.facets import Facets
from headwater.model.events.jobs import JobIdentity
from headwater.model.events.run_errors import shortened_error
from headwater.model.health import cadence
from headwater.model.lineage import runs as run_rules
from headwater.model.messages import pruned_in_words
from headwater.model.results.descriptions import Business, Description, Operational, RunSummary, Technical
from headwater.store.db.database import Session
from headwater.store.graph import job_versions, jobs, merges, runs
from headwater.store.graph.graph import Graph
from headwater.store.log import log, retention

_CHILDREN_LISTED = 100
_FEWEST_RUNS = 45


class _Part(msgspec.Struct):
    facets: msgspec.Raw = msgspec.Raw()


class _Event(msgspec.Struct):
    job: _Part | None = None


class _RunEvent(msgspec.Struct):
    run: _Part | None = None


class JobFacts(NamedTuple):
    description: str | None = None
    owners: list[str] | None = None
    tags: list[str] | None = None
    sql: str | None = None
    dialect: str | None = None
    source: str | None = None
    location: str | None = None
    version: str | None = None


def job_facets(session: Session, positions: list[int]) -> Iterator[Facets]:
    """These are seldom asked for, so they stay in the log."""
    records = log.records_at(session, positions)
    return (facets_of_job(records[position].body or b"{}") for position in positions)


def facets_of_job(event: bytes) -> Facets:
    job = msgspec.json.decode(event, type=_Event).job
    return Facets(job.facets if job else msgspec.Raw(), "", [])


def job_facts(session: Session, positions: list[int]) -> JobFacts:
    """What the events say of their job, given oldest first."""
    known = JobFacts()
    for given in job_facets(session, positions):
        sql, source = given.get("sql", facets.SqlQuery), given.get("sourceCode", facets.SourceCode)
        location = given.get("sourceCodeLocation", facets.SourceCodeLocation)
        said = JobFacts(
            properties.description_in(given),
            properties.owners_in(given),
            [tag for _, tag in properties.tags_in(given)],
            sql.query if sql else None,
            sql.dialect if sql else None,
            source.source_code if source else None,
            (location.url or location.path) if location else None,
            location.version if location else None,
        )
        known = known._replace(**{name: value for name, value in said._asdict().items() if value})
    return known


def show_job(session: Session, text: str, most_runs: int, at: int | None = None) -> Description:
    until = times.AFTER_ALL if at is None else at
    job, reader = find_job(session, text), Runs(session, until)
    starts = jobs.recent_starts(session, job.key, until, max(_FEWEST_RUNS, most_runs + 1))
    if len(starts) >= _FEWEST_RUNS and starts[0][0] - starts[-1][0] < SPAN:  # too few to show a weekly pattern
        starts = jobs.recent_starts(session, job.key, until, max(CADENCE_RUNS, most_runs + 1))
    recent = reader.load([key for _, key, _ in starts])
    dated = [(mark.time, mark.position) for run in recent[:2] for mark in run.marks]
    dated += filter(None, [job_versions.latest_position(session, job.key, until)])
    description = _described(
        session, _job_names(session, [job.key])[0], job.name, [position for _, position in sorted(dated)]
    )
    summaries = [reader.summary(run) for run in recent[:most_runs]]
    fresh = freshness_of(retention.unbroken(_successes(recent), retention.time_of(session)), at or times.now())
    description.operational = Operational(summaries, len(recent) > most_runs, fresh)
    description.operational.stack_trace = _stack_trace(session, recent[0]) if recent else None
    description.pruned_before = pruned_among(session, description.operational)
    inputs, outputs = _current_ends(session, job, at)
    last_inputs, last_outputs = _ends(reader.summary(recent[0])) if recent else ([], [])
    description.technical.inputs, description.technical.outputs = inputs or last_inputs, outputs or last_outputs
    description.technical.updated_at = fresh.last_written_at
    return description


def _successes(recent: list[run_rules.Run]) -> list[int]:
    outcomes = ((run_rules.outcome(run), run.parent) for run in recent)
    ends = sorted(
        (o.ended, parent.key if parent else b"") for o, parent in outcomes if o.state == "COMPLETE" and o.ended
    )
    return cadence.occasions([time for time, _ in ends], [parent for _, parent in ends])


def _job_names(session: Session, keys: list[int]) -> list[str]:
    stored = jobs.load(session, keys)
    return [distinct_job_name(session, job_rules.job_named(stored[key].namespace, stored[key].name)) for key in keys]


def find_run(session: Session, text: str, job: str | None) -> run_rules.Run:
    found = runs.with_id(session, job_rules.run_id(text))
    if job is not None:
        key = find_job(session, job).key
        found = [run for run in found if run.job == key]
    if not found:
        pruned = retention.pruned_before(session)
        hint = f"{pruned_in_words(pruned)} " if pruned else ""
        raise not_found("run", text, [], hint=f"{hint}`headwater show` lists the runs of an asset or a job.")
    if len(found) > 1:
        raise ambiguous(
            text, "runs", sorted(_job_names(session, [run.job for run in found])), "Name the job with --job"
        )
    return found[0]


def show_run(session: Session, text: str, job: str | None) -> Description:
    run = find_run(session, text, job)
    description = _described(session, _job_names(session, [run.job])[0], run.run_id, [m.position for m in run.marks])
    reader = Runs(session)
    summary, technical, children = reader.summary(run), description.technical, reader.children(run)
    description.subject = description.kind = "run"
    description.operational = Operational(
        [summary], assertions=summary.assertions, stack_trace=_stack_trace(session, run)
    )
    description.operational.children = [reader.summary(child) for child in children[:_CHILDREN_LISTED]]
    description.operational.more_children = len(children) > _CHILDREN_LISTED
    technical.inputs, technical.outputs = _ends(summary)
    technical.rows, technical.bytes, technical.updated_at = summary.rows, summary.bytes, summary.ended_at
    description.pruned_before = retention.pruned_before(session, run.started)
    return description


def _stack_trace(session: Session, run: run_rules.Run) -> str | None:
    """The last that its last attempt reported. It is long, so it stays in the log."""
    marks = run_rules.attempts(run.marks)[-1]
    positions = [mark.position for mark in reversed(marks) if mark.error or mark.type.name in ("FAIL", "ABORT")]
    records = log.records_at(session, positions)
    for position in positions:
        part = msgspec.json.decode(records[position].body or b"{}", type=_RunEvent).run
        error = Facets(part.facets, "", []).first(producers.ERROR_FACETS, facets.ErrorMessage) if part else None
        if error and isinstance(error.stack_trace, str) and error.stack_trace.strip():
            return shortened_error(error.stack_trace, limits.STACK_TRACE_CHARACTERS)
    return None


def _described(session: Session, label: str, name: str, positions: list[int]) -> Description:
    facts = job_facts(session, positions)
    code = " at ".join(filter(None, [facts.location, facts.version])) or None
    owners = facts.owners or []
    return Description(
        fqn=label,
        subject="job",
        name=name,
        kind="job",
        technical=Technical(sql=facts.sql, code=code),
        business=Business(facts.description, None, owners, list(map(contact_of, owners)), tags=facts.tags or []),
        operational=Operational(),
    )


def _current_ends(session: Session, job: JobIdentity, at: int | None) -> tuple[list[str], list[str]]:
    written = jobs.outputs(session, [job.key])
    shown = merges.shown_names(session, written)
    into = Graph(session, at=at).edges_into({shown.get(name, name) for name in written})
    edges = [edge for edge in into if edge.job == job.label]
    return sorted({edge.source for edge in edges}), sorted({edge.target for edge in edges})


def _ends(run: RunSummary) -> tuple[list[str], list[str]]:
    inputs, outputs = (sorted({each.fqn for each in run.assets if each.role == role}) for role in ("input", "output"))
    return inputs, outputs


def code_at(session: Session, job: int, at: int) -> JobFacts:
    """Of its last declaration or successful run by then, whichever is later."""
    recent = runs.load(session, [key for _, key, _ in jobs.recent_starts(session, job, at)]).values()
    good = [run for run in recent if run_rules.outcome(run).state not in ("FAIL", "ABORT")]
    # The run that began last has the newest code, even if an earlier one outlasts it.
    said = [(run.started, m.time, m.position) for run in good for m in run.marks if m.code and m.time <= at]
    dated = [(time, position) for _, time, position in sorted(said)[-1:]]
    dated += filter(None, [job_versions.latest_position(session, job, at)])
    return job_facts(session, [position for _, position in sorted(dated)])
