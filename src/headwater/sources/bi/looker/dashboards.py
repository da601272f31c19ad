"""Dashboards and Looks. LookML and the API give a query in nearly the same shape."""

import json
import re
from collections.abc import Iterator
from typing import Any

from headwater.sources.bi.core.connections import Address
from headwater.sources.bi.core.lineage import unknown
from headwater.sources.bi.core.model import BiNode, BiQuery, Field, Ref, filtered_by, shown
from headwater.sources.bi.core.snapshot import Snapshot
from headwater.sources.events import Json

_REFERENCE = re.compile(r"\$\{\s*([\w.]+)\s*\}")


def query_of(snapshot: Snapshot, given: Json, filters: list[str], model: str | None = None) -> BiQuery:
    """In the API, `view` is the explore."""
    explore = snapshot.name("explore", given.get("model") or model, given.get("explore") or given["view"])
    custom = given.get("dynamic_fields") or []
    custom = json.loads(custom) if isinstance(custom, str) else custom
    by_name = {each.get("table_calculation") or each.get("measure") or each.get("dimension"): each for each in custom}

    def refs(name: str, seen: tuple[str, ...] = ()) -> Iterator[Ref]:
        if name not in by_name:
            alias, _, field = name.rpartition(".")
            yield Ref(alias, field)
        elif name not in seen:
            own = by_name[name]
            names = _REFERENCE.findall(f"{own.get('expression')} {own.get('filter_expression')}")
            names += [*filter(None, [own.get("based_on")]), *(own.get("filters") or ())]
            names += [each for each in (own.get("args") or [])[:1] if isinstance(each, str)]
            yield from (ref for each in names for ref in refs(each, (*seen, name)))

    query = BiQuery(explore)
    names = [*_listed(given, "fields", "pivots", "dimensions", "measures")]
    for name in names + [name for name, each in by_name.items() if "table_calculation" in each]:
        if own := by_name.get(name):
            formula = (
                own.get("expression") or f"{own.get('type') or own.get('calculation_type')}({own.get('based_on')})"
            )
            query.fields[name] = Field(list(refs(name)), formula=formula, how="TRANSFORMATION")
        else:
            query.fields[name] = shown(*refs(name))
    filtering = [*(given.get("filters") or ()), *filters, *_REFERENCE.findall(given.get("filter_expression") or "")]
    sorting = [each.split()[0] for each in _listed(given, "sorts") if not each.startswith("__")]
    for how, used in (("FILTER", filtering), ("SORT", sorting)):
        known = (name for name in used if "." in name or name in by_name)
        query.filters.append(filtered_by((ref for name in known for ref in refs(name)), how))
    return query


def _listed(given: Json, *keys: str) -> Iterator[str]:
    for key in keys:
        value = given.get(key) or []
        yield from filter(None, [value] if isinstance(value, str) else value)


def _filters(snapshot: Snapshot, given: list[Json], model: str | None) -> list[BiQuery]:
    """A dashboard's filter reads its field, for the values that it suggests."""
    found = []
    for each in given:
        field = each.get("dimension") or each.get("field")
        if isinstance(field, str) and each.get("explore") and (each.get("model") or model):
            found.append(query_of(snapshot, {"model": each.get("model"), "explore": each["explore"]}, [field], model))
    return found


def add_lookml_dashboard(snapshot: Snapshot, given: Json, every: dict[str, Json], model: str, where: str) -> None:
    id, given = f"{model}::{given['dashboard']}", _extended(given, every, ())
    node = BiNode(snapshot.name("dashboard", id), "dashboard", given.get("title") or given["dashboard"], model, where)
    node.description, node.queries = given.get("description"), _filters(snapshot, given.get("filters") or [], model)
    names: set[str] = set()
    for number, element in enumerate(given.get("elements") or []):
        queries = element.get("merged_queries") or [element] * bool(element.get("explore"))
        listens = element.get("listen") or {}
        name = snapshot.name("chart", id, element.get("name") or number)
        name = snapshot.name("chart", id, element.get("name"), number) if name in names else name
        names.add(name)
        chart = BiNode(name, "chart", element.get("title") or element.get("name") or "Untitled", model, where)
        for position, each in enumerate(queries):
            heard = (listens[position:] or [{}])[0] if isinstance(listens, list) else listens
            chart.queries.append(query_of(snapshot, each, list((heard or {}).values()), model))
        node.parts += [snapshot.add(chart).fqn] if queries else []
    snapshot.add(node)


def _extended(given: Json, every: dict[str, Json], seen: tuple[str, ...]) -> Json:
    for name in _listed(given, "extends"):
        if name in every and name not in seen:
            base = _extended(every[name], every, (*seen, name))
            merged = {key: _by_name(base.get(key), given.get(key)) for key in ("elements", "filters")}
            given = base | given | merged
    return given


def _by_name(base: list[Json] | None, over: list[Json] | None) -> list[Json]:
    found: dict[Any, Json] = {each.get("name", id(each)): each for each in base or ()}
    for each in over or ():
        found[each.get("name", id(each))] = found.get(each.get("name"), {}) | each
    return list(found.values())


class Answers:
    """The API's dashboards and Looks. `merges` and `sql` hold the queries that those name only by id."""

    def __init__(self, snapshot: Snapshot, instance: str | None, server: str | None = None) -> None:
        self._snapshot, self._instance, self._server = snapshot, instance, server
        self.merges: dict[str, list[Json]] = {}
        self.sql: dict[str, tuple[Address, str]] = {}

    def add_dashboard(self, given: Json, where: str) -> None:
        node = self._node("dashboard", given, where)
        node.url = self._server and f"{self._server}/dashboards/{given['id']}"
        node.queries = _filters(self._snapshot, given.get("dashboard_filters") or [], None)
        for element in given.get("dashboard_elements") or []:
            maker, look = element.get("result_maker") or {}, element.get("look") or {}
            chart = self._node("chart", element | {"title": element.get("title") or look.get("title")}, where)
            chart.owners, chart.url = node.owners, node.url
            heard = [each["field"] for group in maker.get("filterables") or () for each in group.get("listen") or ()]
            merge = element.get("merge_result_id") or maker.get("merge_result_id")
            query = element.get("query") or look.get("query") or maker.get("query")
            queries = self.merges.get(merge, []) if merge else [query] if query else []
            if maker.get("sql_query_id") in self.sql:
                self._fill_from_sql(chart, *self.sql[maker["sql_query_id"]])
            elif queries:
                self._fill(chart, queries, [] if merge else heard)
            elif merge or maker.get("sql_query_id") or element.get("look_id") or element.get("query_id"):
                chart.queries = [
                    BiQuery(filters=[Field(lineage=unknown("Its query has not been read.", is_unread=True))])
                ]
            else:
                continue
            node.parts.append(self._snapshot.add(chart).fqn)
        self._snapshot.add(node)

    def add_look(self, given: Json, where: str) -> None:
        node = self._node("look", given, where)
        node.url = self._server and f"{self._server}/looks/{given['id']}"
        self._fill(node, [given["query"]], [])
        self._snapshot.add(node)

    def _fill(self, chart: BiNode, queries: list[Json], filters: list[str]) -> None:
        if len(queries) == 1 and queries[0].get("id") in self.sql:
            self._fill_from_sql(chart, *self.sql[queries[0]["id"]])
        else:
            chart.queries = [query_of(self._snapshot, each, filters) for each in queries]

    def _fill_from_sql(self, chart: BiNode, address: Address, text: str) -> None:
        chart.relation, chart.passes_all = self._snapshot.connection(address).query(text), True
        chart.fields = {name: Field(lineage=each) for name, each in chart.relation.columns.items()}

    def _node(self, kind: str, given: Json, where: str) -> BiNode:
        # A LookML dashboard has the id that its file gives it, on any server.
        name = self._snapshot.name(kind, None if "::" in str(given["id"]) else self._instance, given["id"])
        node = BiNode(name, "dashboard" if kind == "dashboard" else "chart", given.get("title") or "Untitled")
        node.scope, node.where, node.description = self._server or "", where, given.get("description")
        node.owners, node.updated = [given.get("user_name")], given.get("updated_at")
        return node
