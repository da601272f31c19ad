"""The edges that producers still report, and that people have hidden."""

from collections.abc import Collection

from headwater.answers.assets.dropped import DroppedAssets
from headwater.model import times
from headwater.model.catalog.edits import LoggedEdit, ManualEdges
from headwater.model.keys import name_key
from headwater.model.log.changes import Link
from headwater.model.results.lineage import HiddenEdge
from headwater.store.db.database import Session
from headwater.store.graph import edits
from headwater.store.graph.graph import Graph
from headwater.store.log import log


def hidden_edges(
    session: Session, *, out_of: Collection[str] = (), into: Collection[str] = (), at: int | None = None
) -> list[HiddenEdge]:
    """Those that leave any of some assets, or enter any of others."""
    if not edits.any_links(session):
        return []
    ends = (("source", out_of), ("name", into))
    links = {logged for end, assets in ends for logged in edits.links_at(session, end, set(map(name_key, assets)))}
    return _hidden_by(session, sorted(links, key=lambda logged: logged.position), at)


def every_hidden_edge(session: Session, *, at: int | None = None) -> list[HiddenEdge]:
    return _hidden_by(session, edits.every_link(session), at)


def _hidden_by(session: Session, links: list[LoggedEdit], at: int | None) -> list[HiddenEdge]:
    flows = edits.flows(session, [logged for logged in links if at is None or logged.time <= at])
    whole = [flow for flow in flows if None in flow.hidden]
    in_part = [flow for flow in flows if flow.hidden and None not in flow.hidden]
    found = _reported(session, whole, at, columns=False) + _reported(session, in_part, at, columns=True)
    return sorted(found, key=lambda e: (e.target, e.source, e.job or "", e.target_column or "", e.source_column or ""))


def _reported(session: Session, flows: list[ManualEdges], at: int | None, *, columns: bool) -> list[HiddenEdge]:
    if not flows:
        return []
    by_ends, graph = (
        {(each.source, each.target): each for each in flows},
        Graph(session, at=at, columns=columns, links=False),
    )
    received = log.received_at(session, [each.position for flow in flows for each in flow.hidden.values()])
    found = {}
    for edge in DroppedAssets(graph, ever=False).apply(graph.edges_into({flow.target for flow in flows})):
        if (flow := by_ends.get((edge.source, edge.target))) and (logged := flow.hidden.get(flow.pair(edge))):
            assert isinstance(logged.edit, Link)
            what = edge.source, edge.target, edge.job, edge.source_column, edge.target_column
            made = times.to_datetime(received[logged.position])
            found[what] = HiddenEdge(*what, logged.sender, made, logged.edit.description)
    return list(found.values())
