"""Ranks what an inquiry found, so that the origin of a fault stands above its echoes."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from headwater.answers.columns import find_column
from headwater.answers.profiles import profiles
from headwater.answers.trace import Question, trace
from headwater.answers.why.inquiry import Inquiry
from headwater.answers.why.signals import Finding
from headwater.model import times
from headwater.model.contents import EVERY_COLUMN
from headwater.model.findings import Diagnosis, Suspect, Unchecked
from headwater.model.volumes import FEWEST_COUNTS
from headwater.store.database import Session
from headwater.store.graph import Graph

_DELAYS = {"failed_run", "late", "late_input"}
_SYMPTOMS = {"row_count", "failed_assertion"}
_CAN_EXPLAIN = 0.5
_ECHO = 0.3
_FOR_EACH_ECHO, _MOST_FOR_ECHOES = 0.05, 0.15

Scope = dict[str, set[str] | None]
"""The assets that can reach a column, each with its columns that do, or None if any may."""


def why(session: Session, root: str, column: str | None, at: int, since: int | None) -> Diagnosis:
    column = column and find_column(session, root, column)
    scope = _scope(session, root, column, at) if column else None
    inquiry = Inquiry(session, root, at, since, set(scope) if scope else None)
    inquiry.run()
    found = {
        asset: sorted(relevant, key=lambda each: -each.weight)
        for asset, findings in inquiry.findings.items()
        if (relevant := [each for each in findings if _concerns(each, scope.get(asset) if scope else None)])
    }
    reached = {asset: _downstream(inquiry, asset) for asset in found}
    causes = {asset: _cause(asset, found, reached) for asset in found}

    def score(asset: str) -> tuple[float, int, str]:
        own = [each.weight for each in found[asset]]
        weight = own[0] + 0.02 * len(own[1:3])
        echoes = sum(cause == asset for cause in causes.values())
        weight = weight * _ECHO if causes[asset] else weight + min(_MOST_FOR_ECHOES, _FOR_EACH_ECHO * echoes)
        explained = sum(other in reached[asset] for other in found)
        return -round(weight + 0.01 * min(explained, 5), 3), -len(reached[asset]), asset

    ranked, owners = sorted(found, key=score), profiles(session, found)
    suspects = []
    for asset in ranked:
        signals = [each.signal for each in found[asset]]
        first, detail = signals[0], " ".join(_sentence(signal.detail) for signal in signals)
        about = _path(reached[asset], root), owners[asset].owners, causes[asset], signals
        suspects.append(Suspect(asset, first.reason, detail, first.run, first.job, first.at, *about))
    made = None if inquiry.made is None else times.to_datetime(inquiry.made)
    rerun = _rerun(inquiry, suspects, reached)
    return Diagnosis(
        root, column, times.to_datetime(at), made, suspects, rerun, len(inquiry.feeds), list(_unchecked(inquiry))
    )


def _sentence(text: str) -> str:
    return text if text.endswith((".", "…", "!", "?")) else f"{text}."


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


def _concerns(finding: Finding, columns: set[str] | None) -> bool:
    if not finding.columns or not columns:
        return True
    return not {name.partition(".")[0] for name in finding.columns}.isdisjoint(
        name.partition(".")[0] for name in columns
    )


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


def _explains(cause: Finding, effect: Finding) -> bool:
    """A person's act explains itself. Bad data explains bad data and failures, and a delay explains delays too."""
    reason = effect.signal.reason
    if cause.weight < _CAN_EXPLAIN and not (reason == cause.signal.reason and effect.weight < _CAN_EXPLAIN + 0.2):
        return False
    if reason == "schema_change":
        return cause.signal.reason == reason and bool(cause.columns & effect.columns)
    if reason in ("late", "late_input"):
        return cause.signal.reason in _DELAYS
    return reason in _SYMPTOMS or reason == "failed_run"


def _cause(asset: str, found: dict[str, list[Finding]], reached: dict[str, dict[str, str | None]]) -> str | None:
    """The furthest suspect upstream that explains all that matters about this one."""
    own = [each for each in found[asset] if each.weight >= min(_CAN_EXPLAIN, found[asset][0].weight)]
    above = [other for other in found if asset in reached[other] and other not in reached[asset]]
    if not all(any(_explains(cause, effect) for other in above for cause in found[other]) for effect in own):
        return None
    able = [other for other in above if any(_explains(cause, own[0]) for cause in found[other])]
    furthest = [other for other in able if not any(other in reached[each] for each in able if each != other)]
    return max(furthest or able, key=lambda other: (found[other][0].weight, other))


def _rerun(inquiry: Inquiry, suspects: list[Suspect], reached: dict[str, dict[str, str | None]]) -> list[str]:
    """The jobs from each likely origin down to the root, each after those that feed it."""
    origins = [s for s in suspects if not s.echo_of and max(f.weight for f in inquiry.findings[s.fqn]) >= _CAN_EXPLAIN]
    jobs: dict[str, list[str | None]] = {}
    feeders: dict[str, set[str]] = {}
    for origin in origins or suspects[:1]:
        # Data that was changed by hand, or has come in since, needs no run of its own.
        is_own = [s for s in origin.signals if s.reason not in ("manual_change", "late_input", "new_writer")]
        history = inquiry.histories[origin.fqn]
        usual = [
            history.shape(w.shape).job_label for w in history.versions if history.shape(w.shape).job_label != origin.job
        ]
        own = [s.job for s in is_own if s.job not in inquiry.feeds[origin.fqn].values() or history.versions]
        jobs.setdefault(origin.fqn, []).extend(usual[-1:] if origin.reason == "new_writer" else own)
        feeders.setdefault(origin.fqn, set())
        for asset in reached[origin.fqn]:
            for reader, job in inquiry.feeds[asset].items():
                jobs.setdefault(reader, []).append(job)
                feeders.setdefault(reader, set()).add(asset)
    try:
        order = list(TopologicalSorter({asset: sorted(feeders[asset]) for asset in sorted(feeders)}).static_order())
    except CycleError:
        order = [asset for asset in reversed(inquiry.feeds) if asset in feeders]
    listed = [job for asset in order for job in jobs.get(asset, ()) if job]
    return list(dict.fromkeys(reversed(listed)))[::-1]


def _unchecked(inquiry: Inquiry) -> Iterator[Unchecked]:
    lacking: dict[str, list[str]] = {}
    for asset in sorted(inquiry.feeds):
        history = inquiry.histories[asset]
        versions = history.versions
        if not versions:
            checks = {"No run is known to write them, so failures, delays and counts can't be seen.": True}
        else:
            checks = {
                "They have too few runs to tell whether they are late.": len(versions) < 4,
                "Their runs report too few row counts.": sum(w.rows is not None for w in versions[-9:])
                <= FEWEST_COUNTS,
                "No schema is reported.": not any(
                    history.shape(write.shape).schema for write in reversed(history.writes)
                ),
                "Their runs report no SQL or code.": not (versions[-1].code or history.is_declared),
            }
        for what, is_lacking in checks.items():
            if is_lacking:
                lacking.setdefault(what, []).append(asset)
    return (Unchecked(what, assets) for what, assets in lacking.items())
