"""The scanner API's result. It has no visuals, so a report or a tile may use anything in its model."""

from headwater.sources.bi.core.lineage import unknown, whole
from headwater.sources.bi.core.model import BiNode, BiQuery, Field, NodeKind, Ref
from headwater.sources.bi.core.snapshot import Snapshot, asset
from headwater.sources.bi.powerbi.models import ModelReader
from headwater.sources.events import Json

_NO_VISUALS = "A scan does not say which fields it uses. Ingest the report's PBIP files for that."
_NO_TABLES = "Switch on the tenant settings for detailed metadata and for DAX and mashup expressions, and refresh it."


def scope_of(workspace: str) -> str:
    return f"workspace {workspace.lower()}"


def add_scans(snapshot: Snapshot, scans: list[tuple[str, Json]]) -> None:
    """Models come first, since a report's may be in another workspace."""
    workspaces = [(where, each) for where, scan in scans for each in scan["workspaces"]]
    for add in (_add_models, _add_reports):
        for where, each in workspaces:
            with snapshot.reading(where, scope := scope_of(each["id"])):
                add(snapshot, each if each.get("state") != "Deleted" else {}, scope, where)
                snapshot.whole.add(scope)


def _node(snapshot: Snapshot, word: str, kind: NodeKind, given: Json, scope: str, where: str) -> BiNode:
    title = given.get("name") or given.get("displayName") or given.get("title") or given["id"]
    node = BiNode(snapshot.name(word, given["id"].lower()), kind, title, scope, where, url=given.get("webUrl"))
    rights = (
        (str(each.get("reportUserAccessRight") or each.get("dashboardUserAccessRight")), each)
        for each in given.get("users") or ()
    )
    owners = [each.get("emailAddress") for right, each in rights if right == "Owner"]
    node.owners = [given.get("configuredBy") or given.get("createdBy") or next(iter(owners), None)]
    node.updated, node.description = given.get("modifiedDateTime"), given.get("description")
    return node


def _add_models(snapshot: Snapshot, workspace: Json, scope: str, where: str) -> None:
    for each in workspace.get("datasets") or ():
        node = _node(snapshot, "model", "dataset", each, scope, where)
        if each.get("schemaRetrievalError") or not each.get("tables"):
            snapshot.incomplete(where, f"The scan has no tables of {node.title}. {_NO_TABLES}")
        else:
            ModelReader(snapshot, each, each["id"].lower(), node).add()


def _add_reports(snapshot: Snapshot, workspace: Json, scope: str, where: str) -> None:
    for each in workspace.get("reports") or ():
        snapshot.add(_node(snapshot, "report", "dashboard", each, scope, where)).queries = [_query(snapshot, each)]
    for each in workspace.get("dashboards") or ():
        dashboard = snapshot.add(_node(snapshot, "dashboard", "dashboard", each, scope, where))
        for tile in (tile for tile in each.get("tiles") or () if tile.get("datasetId")):
            chart = snapshot.add(_node(snapshot, "tile", "chart", tile, scope, where))
            chart.queries, chart.owners = [_query(snapshot, tile)], dashboard.owners
            dashboard.parts.append(chart.fqn)


def _query(snapshot: Snapshot, given: Json) -> BiQuery:
    if not given.get("datasetId"):
        return BiQuery(filters=[Field(lineage=unknown("The scan does not say what it reads."))])
    name = snapshot.name("model", given["datasetId"].lower())
    refs = [Ref(each) for each in model.tables.values()] if (model := snapshot.model(name)) else []
    return BiQuery(filters=[Field(refs, unknown(_NO_VISUALS, is_unread=not model) | whole([asset(name)]))])
