"""Ranks the findings, so that a root cause comes before its downstream effects."""

from collections import Counter
from datetime import timedelta
from graphlib import CycleError, TopologicalSorter

from msgspec.structs import replace

from headwater.answers.assets.columns import find_column
from headwater.answers.assets.metadata import labels
from headwater.answers.health.assets import SPAN, AssetHistory
from headwater.answers.impact.blind_spots import BlindSpots
from headwater.answers.lineage.trace import Question, trace
from headwater.answers.why.inquiry import Inquiry
from headwater.answers.why.signals import Finding, Scope, concerns, reaches
from headwater.answers.why.unchecked import unchecked
from headwater.answers.why.values import ValueInquiry
from headwater.model import limits, times
from headwater.model.catalog.metadata import KINDS_OF_BI
from headwater.model.events.contents import EVERY_COLUMN
from headwater.model.lineage.shapes import Effect, Shape
from headwater.model.results.findings import Diagnosis, Suspect
from headwater.model.values.evidence import sentence
from headwater.store.db.database import Session
from headwater.store.graph.graph import Graph
from headwater.store.log import retention

_STOPPAGES = {"failed_run", "hung_run"}
_LATENESS = {"late", "late_input", "missing_load"}
_SYMPTOMS = {"row_count", "failed_assertion", "value_change"}
_BY_HAND = {"manual_change", "unrecorded_change"}
_SAME_NIGHT = timedelta(hours=20)
_CAN_EXPLAIN = 0.5
_ECHO = 0.3
_FOR_EACH_ECHO, _MOST_FOR_ECHOES = 0.05, 0.15


def why(
    session: Session, root: str, column: str | None, at: int, since: int | None, *, evidence: bool = False
) -> Diagnosis:
    column = column and find_column(session, root, column)
    scope = _scope(session, root, column, at) if column else None
    inquiry = Inquiry(session, root, at, since, set(scope) if scope else None)
    inquiry.run()
    values = ValueInquiry(inquiry.case, inquiry.versions, inquiry.feeds)
    for asset, findings in values.findings(inquiry.findings).items():
        inquiry.add(asset, findings)
    found = {
        asset: sorted(relevant, key=lambda each: -each.weight)
        for asset, findings in inquiry.findings.items()
        if (relevant := [each for each in findings if concerns(each, scope.get(asset) if scope else None)])
    }
    reached = {asset: _downstream(inquiry, asset) for asset in found}
    above: dict[str, list[str]] = {asset: [] for asset in found}
    for asset, below in reached.items():
        for other in below.keys() & found.keys():
            if asset not in reached[other]:
                above[other].append(asset)
    causes: dict[str, str | None] = {}
    for asset in sorted(found, key=lambda asset: len(above[asset])):
        causes[asset] = cause_of(found[asset], {other: found[other] for other in above[asset]}, causes)
    for asset in [asset for asset in found if not causes[asset]]:
        is_below = any(
            not each.is_old and each.weight >= _CAN_EXPLAIN for other in above[asset] for each in found[other]
        )
        found[asset] = values.as_origin(asset, found[asset], is_below_another=is_below)
    echoes = Counter(causes.values())

    def score(asset: str) -> tuple[float, int, str]:
        own = [each.weight for each in found[asset]]
        weight = own[0] + 0.02 * len(own[1:3])
        weight = weight * _ECHO if causes[asset] else weight + min(_MOST_FOR_ECHOES, _FOR_EACH_ECHO * echoes[asset])
        explained = len(reached[asset].keys() & found.keys())
        return -round(weight + 0.01 * min(explained, 5), 3), -len(reached[asset]), asset

    ranked, owners = sorted(found, key=score), labels(session, found)
    if evidence:
        _add_evidence([each for asset in ranked for each in found[asset]])
    suspects = []
    for asset in ranked:
        signals = [each.signal for each in found[asset]]
        first, detail = signals[0], " ".join(sentence(signal.detail) for signal in signals)
        about = _path(reached[asset], root), owners[asset].owners, causes[asset], signals, first.column
        suspects.append(Suspect(asset, first.reason, detail, first.run, first.job, first.at, *about))
    made = None if inquiry.made is None else times.to_datetime(inquiry.made)
    rerun = _rerun(session, inquiry, suspects, reached)
    pruned = retention.pruned_before(session, min(at if inquiry.made is None else inquiry.made, since or at) - SPAN)
    spots = BlindSpots(session).upstream(list(inquiry.feeds), columns=column is not None)
    examined = len(inquiry.feeds), list(unchecked(inquiry, values))
    return Diagnosis(root, column, times.to_datetime(at), made, suspects, rerun, *examined, pruned, spots)


def _add_evidence(ranked: list[Finding]) -> None:
    charts = 0
    for each in ranked:
        history = each.chart() if each.chart and charts < limits.CHARTED_SIGNALS else None
        each.signal.evidence = replace(each.evidence, history=history)
        charts += history is not None


def _scope(session: Session, root: str, column: str, at: int) -> Scope:
    """Past edges count, since the fault may be that one has gone."""
    traced = trace(session, Question(root, "upstream", column, at=at, ever=True))
    scope: Scope = {root: {column.lower()}}
    for edge in traced.edges:
        columns = scope.setdefault(edge.source, set())
        if edge.source_column in (None, EVERY_COLUMN):
            scope[edge.source] = None
        elif columns is not None:
            columns.add(str(edge.source_column).lower())
    graph, beyond = Graph(session, at=at, ever=True), set[str]()
    frontier = {gap.source for gap in traced.gaps}
    while frontier:
        beyond |= frontier
        frontier = {edge.source for edge in graph.edges_into(frontier)} - beyond
    return scope | dict.fromkeys(beyond)


def _downstream(inquiry: Inquiry, asset: str) -> dict[str, str | None]:
    """All that it feeds on the way to the root, each with the asset before it on a shortest path."""
    reached: dict[str, str | None] = {asset: None}
    frontier = [asset]
    for each in frontier:
        news = [reader for reader in inquiry.feeds.get(each, ()) if reader not in reached]
        reached |= dict.fromkeys(news, each)
        frontier += news
    return reached


def _path(reached: dict[str, str | None], root: str) -> list[str]:
    path = [root]
    while (before := reached.get(path[-1])) is not None:
        path.append(before)
    return path[::-1]


def _explains(asset: str, cause: Finding, effect: Finding) -> bool:
    """Nothing explains a manual change. Bad data explains bad data and failures; a delay also explains delays."""
    reason = effect.signal.reason
    if ((cause.is_old or effect.is_old) and not _coincide(cause, effect)) or not reaches(asset, cause, effect):
        return False
    if reason == "unrecorded_change":  # the job that passed a change on may not report its runs
        return cause.signal.reason in _BY_HAND and _coincide(cause, effect)
    if cause.weight < _CAN_EXPLAIN and not (reason == cause.signal.reason and effect.weight < _CAN_EXPLAIN + 0.2):
        return False
    if reason == "schema_change":
        return cause.signal.reason == reason and bool(cause.columns & effect.columns)
    if reason in _LATENESS:
        return cause.signal.reason in (*_STOPPAGES, *_LATENESS, "failed_assertion")  # a failed test can hold a job back
    if reason == "hung_run":  # it may be waiting for its input
        return cause.signal.reason in (*_STOPPAGES, *_LATENESS)
    return reason in _SYMPTOMS or reason == "failed_run"


def _coincide(cause: Finding, effect: Finding) -> bool:
    """Whether they are close in time. An event days ago doesn't explain a fault that began today."""
    if not (cause.signal.at and effect.signal.at):
        return True
    if cause.signal.reason == "late":  # it is dated from the last write, and has lasted since
        return effect.signal.at > cause.signal.at
    return abs(effect.signal.at - cause.signal.at) < _SAME_NIGHT


def _continues(later: Finding, earlier: Finding) -> bool:
    """Bad loads on successive nights are one fault."""
    first, second = earlier.signal, later.signal
    is_alike = earlier.is_old and first.reason == second.reason
    return bool(is_alike and first.at and second.at and timedelta() < second.at - first.at < 4 * _SAME_NIGHT)


def cause_of(findings: list[Finding], above: dict[str, list[Finding]], causes: dict[str, str | None]) -> str | None:
    """The suspect upstream that explains all that matters about this one. `causes` has those of the suspects above."""
    own = [each for each in findings if each.weight >= min(_CAN_EXPLAIN, findings[0].weight)]
    own = [each for each in own if not any(_continues(each, other) for other in own)]
    if any(each.signal.reason in _STOPPAGES for each in own):  # which is why it is late
        own = [each for each in own if each.signal.reason not in _LATENESS]
    if not all(any(_explains(other, cause, effect) for other in above for cause in above[other]) for effect in own):
        return None
    origins = (
        causes.get(other) or other for other in above if any(_explains(other, cause, own[0]) for cause in above[other])
    )
    return max(origins, key=lambda other: (above[other][0].weight, other))


def _rerun(
    session: Session, inquiry: Inquiry, suspects: list[Suspect], reached: dict[str, dict[str, str | None]]
) -> list[str]:
    """The jobs from each likely origin down to the root, each after those that feed it."""
    origins = [s for s in suspects if not s.echo_of and max(f.weight for f in inquiry.findings[s.fqn]) >= _CAN_EXPLAIN]
    origins = origins or suspects[:1]
    jobs = {origin.fqn: _own_jobs(inquiry.histories[origin.fqn], origin) for origin in origins}
    feeders: dict[str, list[str]] = {
        asset: [] for asset in sorted(set().union(*(reached[each.fqn] for each in origins)))
    }
    for asset in feeders:
        for reader, job in inquiry.feeds[asset].items():
            jobs.setdefault(reader, []).append(job if _can_run(inquiry.histories[reader], job) else None)
            feeders[reader].append(asset)
    try:
        order = list(TopologicalSorter(feeders).static_order())
    except CycleError:
        order = [asset for asset in reversed(inquiry.feeds) if asset in feeders]
    # A BI tool works a chart out when it is opened, so its definition is no job to run.
    never_written = labels(session, [asset for asset in order if not inquiry.histories[asset].versions])
    live = {asset for asset, each in never_written.items() if each.kind in KINDS_OF_BI}
    listed = [job for asset in order if asset not in live for job in jobs.get(asset, ()) if job]
    return list(dict.fromkeys(reversed(listed)))[::-1]


def _shapes(history: AssetHistory) -> list[Shape]:
    return [history.shape(key) for key in {write.shape for write in history.writes}]


def _can_run(history: AssetHistory, job: str | None) -> bool:
    """An exposure only declares what a report reads."""
    return not any(shape.job_label == job and shape.model and shape.model.is_exposure for shape in _shapes(history))


def _own_jobs(history: AssetHistory, origin: Suspect) -> list[str | None]:
    """Data that was changed by hand, or has come in since, needs no run of its own. Nor do duplicates."""
    if origin.reason == "new_writer":
        return [job for write in history.versions if (job := history.shape(write.shape).job_label) != origin.job][-1:]
    is_written = bool(history.versions)  # or else the job of a signal may be the reader that reported it
    droppers = {shape.job_label for shape in _shapes(history) if shape.effect is Effect.DROP}
    writers = [each.label for each in history.writers if each.versions]
    if origin.reason == "schema_change" and origin.job in droppers.difference(writers):
        return [*writers]  # to make it again
    return [
        signal.job
        for signal in origin.signals
        if signal.reason not in (*_BY_HAND, "late_input", "new_writer", "doubled_load")
        and (is_written or signal.run is None or signal.reason in _STOPPAGES)
    ]
