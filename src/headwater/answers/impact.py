"""`impact`."""

from collections.abc import Iterable

from headwater.answers.presence import Presence
from headwater.answers.profiles import labels
from headwater.answers.runs import Runs
from headwater.answers.trace import Question, traced
from headwater.model import times
from headwater.model.contents import EVERY_COLUMN
from headwater.model.findings import Affected, Impact, LastRun
from headwater.model.results import Edge
from headwater.store import merges
from headwater.store.database import Session
from headwater.store.graph import Graph

_FIRST = {"report": 0, "model": 1}


def impact(session: Session, root: str, column: str | None) -> Impact:
    graph = Graph(session, columns=column is not None)
    trace = traced(session, graph, root, Question(root, "downstream", column))
    found = {root: Affected(root, 0, "", [], [root], None, None)}
    found |= {n.fqn: Affected(n.fqn, 1, "", [], [root, n.fqn], None, None) for n in trace.nodes if n.contained}
    if column is None:
        _reach(found, trace.edges)
    else:
        _reach_by_columns(found, trace.edges, column)
        doubtful = [edge for asset in found for edge in graph.partly_followed.get(asset, ())]
        _reach_possibly(session, found, [*trace.gaps, *doubtful])
    del found[root]
    for asset, (kind, owners, url) in labels(session, found).items():
        affected = found[asset]
        affected.kind, affected.owners, affected.url = kind, owners, url
    _add_runs_without_inputs(session, [each for each in found.values() if each.last_run is None])
    assets = sorted(found.values(), key=lambda each: (_FIRST.get(each.kind, 2), each.depth, each.fqn))
    return Impact(root, column, assets, sorted({owner for each in assets for owner in each.owners}))


def _reach(found: dict[str, Affected], edges: Iterable[Edge]) -> None:
    """The edges come a level at a time, so the first into an asset ends a shortest path."""
    for edge in edges:
        affected = found.get(edge.target)
        if affected is None:
            path = [*found[edge.source].path, edge.target]
            last = LastRun(edge.job, edge.run, edge.last_seen) if edge.run else None
            found[edge.target] = Affected(edge.target, len(path) - 1, "", [], path, edge.job, last)
        elif edge.run and (affected.last_run is None or edge.last_seen > affected.last_run.at):
            affected.last_run = LastRun(edge.job, edge.run, edge.last_seen)


def _reach_by_columns(found: dict[str, Affected], edges: list[Edge], column: str) -> None:
    [root] = found
    paths = {(root, column.lower()): [root]}
    made_from_it = {(root, column.lower())}
    for edge in edges:
        source = edge.source, (edge.source_column or "").lower()
        path = paths.get(source) or paths.get((edge.source, EVERY_COLUMN)) or found[edge.source].path
        paths.setdefault((edge.target, (edge.target_column or EVERY_COLUMN).lower()), [*path, edge.target])
        is_new = edge.target not in found
        _reach(found, [edge])
        affected = found[edge.target]
        if is_new:
            affected.path, affected.depth = [*path, edge.target], len(path)
        # Once rows are filtered by it, every column downstream is touched, and none is made from it.
        is_filtered = (edge.source, EVERY_COLUMN) in paths and source not in made_from_it
        affected.indirect |= edge.type == "INDIRECT" or is_filtered or found[edge.source].indirect
        if edge.target_column and not is_filtered:
            made_from_it.add((edge.target, edge.target_column.lower()))
            if edge.target_column not in affected.columns:
                affected.columns = sorted([*affected.columns, edge.target_column])


def _reach_possibly(session: Session, found: dict[str, Affected], unfollowed: list[Edge]) -> None:
    """Beyond a step with no column lineage, anything may be affected."""
    graph, known = Graph(session), set(found)
    presence, expanded = Presence(graph, ever=False), set[str]()
    edges = sorted(unfollowed, key=lambda edge: found[edge.source].depth)
    while edges:
        _reach(found, edges)
        frontier = [asset for asset in dict.fromkeys(edge.target for edge in edges) if asset not in expanded]
        expanded.update(frontier)
        edges = presence.apply(graph.edges_out_of(frontier))
    for asset in found.keys() - known:
        found[asset].possibly = True


def _add_runs_without_inputs(session: Session, assets: list[Affected]) -> None:
    """dbt's results, for one, tell of runs that are on no edge."""
    runs, members = Runs(session), merges.members(session, [each.fqn for each in assets])
    for affected in assets:
        if writes := runs.writes(members.get(affected.fqn, [affected.fqn]), 5):
            affected.last_run = LastRun(runs.job_of(writes[-1]), writes[-1].run, times.to_datetime(writes[-1].seen))
