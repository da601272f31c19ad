"""The datasets, charts and dashboards of an export, which refer to each other by uuid."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from headwater.sources import shortened
from headwater.sources.bi.core.branches import branches
from headwater.sources.bi.core.connections import Address, BiConnection, address_in
from headwater.sources.bi.core.lineage import Lineage, unknown, whole
from headwater.sources.bi.core.model import BiNode, BiQuery, Field, Ref, filtered_by, shown
from headwater.sources.bi.core.snapshot import Snapshot, asset
from headwater.sources.bi.superset.params import uses_in
from headwater.sources.events import Json

_KINDS = {"slice_name": "chart", "dashboard_title": "dashboard", "table_name": "dataset", "database_name": "database"}
_VALUES = re.compile(r"\b(?:filter_values|url_param|current_user\w*|(?:from|to)_dttm|cache_key_wrapper|time_filter)")


class Export:
    def __init__(self, snapshot: Snapshot, scope: str = "") -> None:
        self.snapshot, self._scope = snapshot, scope
        self._found: dict[str, dict[str, tuple[str, Json]]] = defaultdict(dict)
        self._connections: dict[str, BiConnection] = {}

    def add(self, where: str, body: Any) -> None:
        if kind := next((kind for key, kind in _KINDS.items() if key in body), None):
            self._found[kind][str(body["uuid"])] = where, body

    def add_nodes(self) -> None:
        for kind, fill in (("dataset", self._dataset), ("chart", self._chart), ("dashboard", self._dashboard)):
            key = next(key for key, each in _KINDS.items() if each == kind)
            for uuid, (where, body) in self._found[kind].items():
                with self.snapshot.reading(where):
                    name = self.snapshot.name(kind, uuid)
                    node = BiNode(name, kind, body[key] or uuid, self._scope, where)  # type: ignore[arg-type]
                    node.description = body.get("description")
                    fill(node, body)
                    self.snapshot.add(node)

    def _address(self, where: str, dataset: Json) -> Address:
        if found := self._found["database"].get(str(dataset.get("database_uuid"))):
            return address_in(found[1]["database_name"], found[1].get("sqlalchemy_uri") or "")
        # An export that is kept in git may lack its databases, but a dataset's folder is named after its own.
        folder = re.search(r"datasets[/\\]([^/\\]+)[/\\]", where)
        return Address(folder[1] if folder else str(dataset.get("database_uuid")))

    def _dataset(self, node: BiNode, body: Json) -> None:
        address = self._address(node.where, body)
        if address.scheme in ("mysql", "clickhouse", "hive"):  # whose schema is the database
            address = replace(address, database=body.get("schema") or address.database)
        else:
            database, schema = body.get("catalog") or address.database, body.get("schema") or address.schema
            address = replace(address, database=database, schema=schema)
        connection = self._connections[node.fqn] = self.snapshot.connection(address)
        columns = body.get("columns") or []
        if (body.get("sql") or "").strip():
            node.relation = connection.query(*branches(body["sql"], _jinja))
        else:
            node.relation = connection.table(body.get("schema"), body["table_name"])
        for column in columns:
            name, formula = str(column["column_name"]), column.get("expression")
            node.fields[name] = self._sql(node, formula) if formula else Field(lineage=node.relation.column(name))
        for metric in body.get("metrics") or []:
            name = str(metric["metric_name"])
            node.fields[_metric_name(name, columns)] = replace(self._sql(node, metric["expression"]), how="AGGREGATION")

    def _sql(self, dataset: BiNode, text: str, *, is_outside: bool = False) -> Field:
        """SQL names the columns of the table, and never a calculated one."""
        refs, lineage = [Ref(dataset.fqn)], Lineage()
        for branch in branches(str(text), _jinja):
            columns, rest = self._connections[dataset.fqn].expression(branch)
            lineage |= rest
            for name, how in columns:
                if is_outside and name in dataset.fields:
                    refs.append(Ref(dataset.fqn, name))
                else:
                    lineage |= dataset.relation.column(name).used(how)
        return Field(refs, lineage, str(text), "TRANSFORMATION")

    def _chart(self, node: BiNode, body: Json) -> None:
        name = self.snapshot.name("dataset", body.get("dataset_uuid"))
        if not (dataset := self.snapshot.nodes.get(name)):
            cause = unknown("Its dataset is not in the export.", is_unread=True)
            node.queries = [BiQuery(filters=[Field(lineage=cause | whole([asset(name)]))])]
            return
        params, source = _mapping(body.get("params")), self._found["dataset"][str(body["dataset_uuid"])][1]
        query = BiQuery(filters=[filtered_by([Ref(name)])])
        for use in uses_in(body.get("viz_type") or params.get("viz_type") or "", params, source):
            if use.sql:
                field = self._sql(dataset, use.sql, is_outside=True)
            elif use.name is None:
                field = Field([Ref(name)], unknown(f"Its setting {shortened(use.label)} is not followed."))
            else:
                own = _metric_name(use.name, source.get("columns") or []) if use.is_metric else use.name
                field = replace(shown(Ref(name, own if own in dataset.fields else use.name)), formula=use.formula)
            if use.how in ("FILTER", "SORT"):
                query.filters.append(replace(field, how=use.how))
            else:
                query.fields[use.label] = field if use.how == "IDENTITY" else replace(field, how=use.how)
        node.queries = [query]

    def _dashboard(self, node: BiNode, body: Json) -> None:
        places = [each for each in _mapping(body.get("position")).values() if isinstance(each, dict)]
        uuids = [(each.get("meta") or {}).get("uuid") for each in places if each.get("type") == "CHART"]
        node.parts = sorted({self.snapshot.name("chart", uuid) for uuid in uuids if uuid})
        filters = list(self._filters(_mapping(body.get("metadata"))))
        if not all(uuids) or any(name not in self.snapshot.nodes for name in node.parts):
            filters.append(Field(lineage=unknown("One of its charts is not in the export.", is_unread=True)))
        node.queries = [BiQuery(filters=filters)]

    def _filters(self, metadata: Json) -> Iterator[Field]:
        for each in metadata.get("native_filter_configuration") or []:
            for target in each.get("targets") or []:
                name, column = self.snapshot.name("dataset", target.get("datasetUuid")), target.get("column") or {}
                if column.get("name") and target.get("datasetUuid"):
                    yield filtered_by([Ref(name, column["name"])])


def _metric_name(name: str, columns: Sequence[Json]) -> str:
    """A metric may be named like a column."""
    return f"{name} (metric)" if any(each["column_name"] == name for each in columns) else name


def _mapping(value: Any) -> Json:
    """Some versions keep JSON in a string."""
    found: Json = (json.loads(value or "{}") if isinstance(value, str) else value) or {}
    return found


def _jinja(word: str, text: str) -> list[str] | None:
    if word or not _VALUES.search(text):
        return None
    return ["(NULL)" if "where_in" in text else "NULL"]
