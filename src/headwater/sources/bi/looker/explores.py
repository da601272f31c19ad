"""The API's explores and connections, put in the shape of LookML, for models whose files have not been read."""

from collections.abc import Mapping

from headwater.sources.bi.core.connections import Address
from headwater.sources.bi.core.snapshot import Snapshot
from headwater.sources.bi.looker.project import FIELD_KINDS, LookmlModel
from headwater.sources.bi.looker.views import Views
from headwater.sources.events import Json

_NO_SQL = "The API did not give its SQL, which needs the permission see_lookml."
_JOIN_KEYS = ("name", "sql_on", "sql_foreign_key", "foreign_key", "required_joins")


def address_of(given: Json) -> Address:
    platform, host, database = given.get("dialect_name") or "", given.get("host"), given.get("database")
    if "bigquery" in platform:  # whose host is the project, and whose database the dataset
        return Address(given["name"], platform, database=host, schema=database)
    return Address(given["name"], platform, host, given.get("port"), database, given.get("schema"))


def is_from_files(snapshot: Snapshot, model: str, explore: str) -> bool:
    name = snapshot.name("explore", model, explore)
    job = snapshot.known.get(name)
    return name in snapshot.models or bool(job and job.origin and job.origin.project == model)


def views_of(explore: Json, where: str) -> dict[str, Json]:
    """By alias. The API names the table of the base view, and only seldom that of a joined one."""
    base = explore.get("view_name") or explore["name"]
    tables = {base: explore.get("sql_table_name")} | {
        e["name"]: e.get("sql_table_name") for e in explore.get("joins") or ()
    }
    views: dict[str, Json] = {
        alias: {"name": alias, "where": where} | ({"sql_table_name": table} if table else {"is_missing": True})
        for alias, table in tables.items()
    }
    for kind in FIELD_KINDS:
        for each in (explore.get("fields") or {}).get(kind) or ():
            alias, _, name = each["name"].rpartition(".")
            field = {
                "name": name,
                "type": each.get("type"),
                "sql": each.get("sql"),
                "filters": each.get("filters") or [],
            }
            field |= {"primary_key": "yes"} if each.get("primary_key") else {}
            field |= (
                {"gap": _NO_SQL} if not field["sql"] and kind in FIELD_KINDS[:3] and field["type"] != "count" else {}
            )
            views.get(alias, views[base]).setdefault(kind, []).append({k: v for k, v in field.items() if v})
    return views


def add_explore(snapshot: Snapshot, given: Json, addresses: Mapping[str, Address], scope: str, where: str) -> None:
    if is_from_files(snapshot, given["model_name"], given["name"]):
        return
    connection, views = given.get("connection_name") or given["model_name"], views_of(given, where)
    joins = [{key: each[key] for key in _JOIN_KEYS if each.get(key)} for each in given.get("joins") or ()]
    explore = {"name": given["name"], "view_name": next(iter(views)), "where": where, "joins": joins}
    explore["always_filter"] = {"filters": [{"field": each["name"]} for each in given.get("always_filter") or ()]}
    explore["access_filters"] = given.get("access_filters") or []
    model = LookmlModel(given["model_name"], where, connection, views, {given["name"]: explore})
    # An alias may stand for another view in each explore.
    Views(snapshot, model, scope, addresses.get(connection), within=given["name"]).add_explores()
