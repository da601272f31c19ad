"""The Metadata API's answers. Any of them may say something of any object, so all is merged by id."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from headwater.sources import shortened
from headwater.sources.bi.core.connections import Address
from headwater.sources.bi.core.lineage import BiRelation, Lineage, merged, opaque, outside, unknown
from headwater.sources.bi.core.model import BiNode, BiQuery, Field, Ref, shown
from headwater.sources.bi.core.snapshot import Snapshot
from headwater.sources.bi.tableau.datasources import how_of
from headwater.sources.bi.tableau.tables import FILES, parts_of, plain_sql
from headwater.sources.events import Json

_KINDS = {
    "dashboards": "dashboard",
    "sheets": "sheet",
    **dict.fromkeys(["datasource", "datasources", "embeddedDatasources", "publishedDatasources"], "datasource"),
    **dict.fromkeys(["fields", "datasourceFields", "sheetFieldInstances", "upstreamFields"], "field"),
}
_SHOWN = ("datasourceFields", "sheetFieldInstances", "worksheetFields")
_NO_JOINS = "The Metadata API does not say how its tables are joined. Ingest the workbook's file for that."


def _source_of(field: Json) -> str | None:
    return (field.get("datasource") or {}).get("id")


class TableauMetadata:
    def __init__(self, snapshot: Snapshot, scope: str = "", views: str | None = None) -> None:
        """`views` is the URL that a sheet's path is below."""
        self._snapshot, self._scope, self._views = snapshot, scope, views
        self._objects: dict[str, Json] = defaultdict(dict)
        self._places: dict[str, dict[str, str]] = defaultdict(dict)
        self._refs: dict[str, Ref] = {}
        self._fields: dict[str | None, dict[str, Json]] = defaultdict(dict)
        """By their data source's id, and their own."""
        self._named: dict[tuple[str | None, str | None], Json] = {}

    def add(self, where: str, answer: Json) -> None:
        for error in answer.get("errors") or ():
            said = (error.get("extensions") or {}).get("code") or error.get("message")
            self._snapshot.incomplete(where, f"Tableau's answer is partial ({shortened(str(said))}).")
            self._snapshot.damaged.add(self._scope)
        self._merge(where, "", answer.get("data"))

    def _merge(self, where: str, key: str, value: Any) -> None:
        if isinstance(value, list):
            for each in value:
                self._merge(where, key, each)
        elif isinstance(value, dict):
            if id := value.get("id"):
                self._objects[id] |= {
                    name: each for name, each in value.items() if each or name not in self._objects[id]
                }
                self._places[_KINDS.get(key.removesuffix("Connection"), "")].setdefault(id, where)
            for name, each in value.items():
                self._merge(where, key if name == "nodes" else name, each)

    def _all(self, owner: Json, *keys: str) -> list[Json]:
        """What it has under the keys, each of which holds one object or a list."""
        lists = ([value] if isinstance(value, dict) else value or () for value in map(owner.get, keys))
        return [self._objects.get(each.get("id", ""), each) for listed in lists for each in listed if each]

    def add_nodes(self) -> None:
        for id in self._places["datasource"]:
            self._fields[id] |= {each["id"]: each for each in self._all(self._objects[id], "fields")}
        for id in self._places["field"]:
            self._fields[_source_of(self._objects[id])][id] = self._objects[id]
        self._named = {(id, each.get("name")): each for id, own in self._fields.items() for each in own.values()}
        for kind in ("datasource", "sheet", "dashboard"):
            for id, where in self._places[kind].items():
                with self._snapshot.reading(where, self._scope):
                    given, node = self._objects[id], self._node(kind, id, where)
                    if kind == "datasource":
                        self._fill_dataset(node, given)
                    elif kind == "sheet":
                        node.queries = [self._query(given)]
                    else:
                        node.parts = [self._snapshot.name("chart", each["id"]) for each in self._all(given, "sheets")]
                    self._snapshot.add(node)

    def _node(self, kind: str, id: str, where: str) -> BiNode:
        given = self._objects[id]
        node = BiNode(self._snapshot.name(kind.replace("sheet", "chart"), id), "dataset", given.get("name") or id)
        node.kind = "chart" if kind == "sheet" else "dashboard" if kind == "dashboard" else "dataset"
        workbook = self._objects.get((given.get("workbook") or {}).get("id", ""), given.get("workbook") or {})
        owner = given.get("owner") or workbook.get("owner") or {}
        node.scope, node.where, node.owners = self._scope, where, [owner.get("email") or owner.get("username")]
        node.url = f"{self._views}/{given['path']}" if self._views and given.get("path") else None
        node.updated = given.get("extractLastUpdateTime") or given.get("updatedAt")
        return node

    def _fill_dataset(self, node: BiNode, given: Json) -> None:
        used: dict[str, BiRelation] = {}
        for field in self._fields[given["id"]].values():
            name = field.get("name") or field["id"]
            node.fields[name], self._refs[field["id"]] = self._field(field, given, used), Ref(node.fqn, name)
        if not any("query" in self._objects.get(id, ()) for id in used):  # whose tables are among the upstream ones
            used |= {
                each["id"]: self._table(each, given) for each in self._all(given, "upstreamTables") if "id" in each
            }
        known = [each for each in used.values() if each.rows.tables]
        rows = [each.rows for each in used.values()] + [unknown(_NO_JOINS)] * (len(known) > 1)
        rows += [] if used else [unknown("The answers do not say which tables it reads.", is_unread=True)]
        for each in given.get("datasourceFilters") or ():
            rows += [self._field(field, given, used).lineage.used("FILTER") for field in self._all(each, "field")]
        node.relation = BiRelation(rows=merged(rows), named=frozenset(name for each in known for name in each.named))

    def _field(self, given: Json, source: Json, used: dict[str, BiRelation]) -> Field:
        """Tableau follows a calculation to its columns itself."""
        parts, waiting, seen = list[Lineage](), [given], set[int]()
        while waiting:
            field = waiting.pop()
            for column in field.get("upstreamColumns") or field.get("columns") or ():
                table = self._objects.get((column.get("table") or {}).get("id", ""), column.get("table") or {})
                used[table.get("id") or str(table.get("name"))] = relation = self._table(table, source)
                parts.append(
                    relation.column(column["name"]) if column.get("name") else unknown("A column has no name.")
                )
            if not field.keys() & {"upstreamColumns", "upstreamFields", "columns", "remoteField"}:
                parts.append(unknown("The answers do not give the columns of one of its fields."))
            seen.add(id(field))
            under = map(self._in_full, self._all(field, "upstreamFields", "remoteField"))
            waiting += [each for each in under if id(each) not in seen]
        formula = given.get("formula")
        return Field((), merged(parts), formula, how_of(formula) if formula else "IDENTITY")

    def _in_full(self, field: Json) -> Json:
        """An answer may give a field only by its name and its data source."""
        is_named = "id" not in field and _source_of(field)
        return self._named.get((_source_of(field), field.get("name")), field) if is_named else field

    def _table(self, given: Json, source: Json) -> BiRelation:
        if not (given.get("query") or given.get("name") or given.get("fullName")):
            return opaque("One of its tables is not in the answers.", is_unread=True)
        beside = [*self._all(given, "tables"), *self._all(source, "upstreamTables"), {}][0]
        database = given.get("database") or beside.get("database") or {}
        database = self._objects.get(database.get("id", ""), database)
        platform = given.get("connectionType") or database.get("connectionType") or beside.get("connectionType") or ""
        if FILES.search(platform):
            return BiRelation(rows=outside("a file or an extract"), is_opaque=True)
        name, port = database.get("name"), database.get("port")
        address = Address(name or platform, platform, database.get("hostName"), port if port != -1 else None, name)
        if given.get("query"):
            return self._snapshot.connection(address).query(
                plain_sql(given["query"], is_escaped="<<" in given["query"])
            )
        full = given.get("fullName") or given["name"]
        parts = parts_of(full) if "[" in full else full.split(".")
        parts = [piece for part in parts for piece in part.split(".")] if "bigquery" in platform else parts
        connection = self._snapshot.connection(replace(address, schema=given.get("schema") or None))
        return connection.table(*parts)

    def _query(self, sheet: Json) -> BiQuery:
        query = BiQuery()
        if not sheet.keys() & set(_SHOWN):
            query.filters.append(Field(lineage=unknown("The answers do not give its fields.", is_unread=True)))
        for field in self._all(sheet, *_SHOWN):
            if ref := self._refs.get(field.get("id", "")):
                query.fields[ref.name or ""] = shown(ref)
            else:
                used: dict[str, BiRelation] = {}
                query.fields[field.get("name") or field["id"]] = self._field(field, {}, used)
                query.filters += [Field(lineage=each.rows) for each in used.values()]
        return query
