"""A semantic model: a dataset for each table, with its columns and measures, and the relationships between them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from headwater.sources import shortened
from headwater.sources.bi.core.connections import Address
from headwater.sources.bi.core.lineage import BiRelation, Lineage, opaque, union, unknown
from headwater.sources.bi.core.model import BiNode, BiQuery, Field, Join, Ref, SemanticModel
from headwater.sources.bi.core.snapshot import Snapshot
from headwater.sources.bi.powerbi import dax
from headwater.sources.bi.powerbi.power_query.connectors import ConnectedServer, address_in
from headwater.sources.bi.powerbi.power_query.evaluator import Queries
from headwater.sources.events import Json

_AUTOMATIC = ("LocalDateTable_", "DateTableTemplate_")
_MADE_BY_DAX = re.compile(r"(?i)value\d*|date")


def text_of(value: Any) -> str:
    """An expression is a text or a list of lines."""
    return "\n".join(value) if isinstance(value, list) else str(value or "")


def _sources(table: Json) -> Iterator[Json]:
    """Its partitions' sources. TMDL gives their type after the `=`, and a scan lists only their M."""
    for each in table.get("partitions") or ():
        source = each.get("source") or {}
        yield {"type": each.get("expression")} | (source if isinstance(source, dict) else {"expression": source})
    for each in table.get("source") or ():
        yield each
    if policy := (table.get("refreshPolicy") or {}).get("sourceExpression"):
        yield {"expression": policy}


def _is_imported(table: Json) -> bool:
    return any(str(each.get("mode", "import")).lower() in ("import", "dual") for each in table.get("partitions") or ())


def _server(given: Json) -> ConnectedServer:
    details = given.get("connectionDetails") or {}
    if not (address := details.get("address")):
        return ConnectedServer(address_in(given.get("connectionString") or given["name"]), True)
    host, database = address.get("server"), address.get("database")
    return ConnectedServer(
        Address(host or given["name"], details.get("protocol", ""), host, None, database), bool(database)
    )


class ModelReader:
    def __init__(self, snapshot: Snapshot, given: Json, id: str, node: BiNode) -> None:
        self._snapshot, self._given, self._node = snapshot, given, node
        self._tables = {e["name"]: e for e in given.get("tables") or () if not e["name"].startswith(_AUTOMATIC)}
        self._fqns = {name.lower(): snapshot.name("table", id, name) for name in self._tables}
        self._measures: dict[str, str] = {}
        self._columns: dict[str, list[str]] = {}
        texts = {each["name"]: text_of(each.get("expression")) for each in given.get("expressions") or ()}
        for name, table in self._tables.items():
            self._measures |= {each["name"].lower(): self._fqns[name.lower()] for each in table.get("measures") or ()}
            for each in table.get("columns") or ():
                self._columns.setdefault(each["name"].lower(), []).append(self._fqns[name.lower()])
            for each in _sources(table):
                if "expression" in each and each.get("type") != "calculated":
                    texts.setdefault(name, text_of(each["expression"]))
        self._functions = {
            each["name"].lower(): text_of(each.get("expression")) for each in given.get("functions") or ()
        }
        self._queries = Queries(
            snapshot, texts, {each["name"]: _server(each) for each in given.get("dataSources") or ()}
        )

    def add(self) -> None:
        for name, table in self._tables.items():
            node = replace(self._node, fqn=self._fqns[name.lower()], title=name, url=None, description=None)
            formulas = [text_of(each.get("expression")) for each in _sources(table) if each.get("type") == "calculated"]
            node.relation = self._relation(table)
            node.queries = [
                BiQuery(filters=[replace(self._formula(each, node.fqn), how="FILTER") for each in formulas])
            ]
            node.fields = dict(self._fields(table, node, "".join(formulas)))
            if _is_imported(table):  # its refresh fails without any of its columns
                stored = frozenset(origin for each in node.fields.values() for origin in each.lineage.origins)
                node.relation = replace(node.relation, named=node.relation.named | stored)
            if not table.get("columns"):  # a scan may leave them out
                node.passes_all = True
                node.fields |= {column: Field(lineage=each) for column, each in node.relation.columns.items()}
            self._snapshot.add(node)
        tables = {name: self._fqns[name.lower()] for name in self._tables}
        self._snapshot.add_model(self._node, SemanticModel(tables, list(self._joins(tables))))

    def _relation(self, table: Json) -> BiRelation:
        found = [self._partition(each) for each in _sources(table) if each.get("type") != "policyRange"]
        is_stored = any(not each.get("expression") for each in table.get("columns") or ())
        if not found and is_stored and "calculationGroup" not in table:
            return opaque("It does not say where its rows come from.", is_unread=True)
        return union(found) if found else BiRelation(is_opaque=True)

    def _partition(self, source: Json) -> BiRelation:
        if source.get("type") in ("calculated", "calculationGroup"):
            return BiRelation(is_opaque=True)
        if "query" not in source and "entityName" not in source:
            return self._queries.table(self._queries.value(text_of(source.get("expression"))))
        server = self._queries.named(source.get("dataSource") or source.get("expressionSource") or "#")
        if not isinstance(server, ConnectedServer):
            return opaque("It reads a lakehouse or another model, which is not followed.")
        if "query" in source:
            return server.query(self._snapshot, text_of(source["query"]))
        return self._snapshot.connection(server.address).table(source.get("schemaName"), source["entityName"])

    def _fields(self, table: Json, node: BiNode, calculation: str) -> Iterator[tuple[str, Field]]:
        items = (table.get("calculationGroup") or {}).get("calculationItems") or ()
        for each in table.get("columns") or ():
            source = each.get("sourceColumn") or each["name"]
            if each.get("type") == "rowNumber":
                continue
            if formula := text_of(each.get("expression")):
                field = self._formula(formula, node.fqn, is_column=True)
                field.refs = [*field.refs, Ref(node.fqn)]
            elif items:  # any of them may be applied to the measures beside it
                field = self._formula("\n".join(text_of(item.get("expression")) for item in items), node.fqn)
            elif calculation:
                field = self._copied(source, node.fqn)
            else:
                field = Field(lineage=node.relation.column(source))
            field.refs = [*field.refs, *([Ref(node.fqn, each["sortByColumn"])] if each.get("sortByColumn") else [])]
            yield each["name"], field
        for each in table.get("measures") or ():
            formats = each.get("formatStringDefinition") or ""
            field = self._formula(text_of(each.get("expression")), node.fqn)
            also = self._formula(text_of(formats.get("expression") if isinstance(formats, dict) else formats), node.fqn)
            yield each["name"], replace(field, refs=[*field.refs, *also.refs])
        for hierarchy in table.get("hierarchies") or ():
            for level in hierarchy.get("levels") or ():
                yield f"{hierarchy['name']}.{level['name']}", Field([Ref(node.fqn, level["column"])])

    def _copied(self, source: str, own: str) -> Field:
        """A calculated table's column, whose `sourceColumn` names the one that it copies, if it does."""
        table, _, name = source.removesuffix("]").rpartition("[")
        other = self._fqns.get(table.strip("'").lower(), own)
        return Field([Ref(other, name)] if other != own else [])

    def _formula(self, formula: str, own: str, *, is_column: bool = False) -> Field:
        names, called = dax.names_in(formula), set[str]()
        while due := {each.lower() for each in names.calls}.intersection(self._functions) - called:
            called |= due
            names = dax.names_in("\n".join([formula, *(self._functions[each] for each in sorted(called))]))
        tables = [self._fqns[word.lower()] for word in names.words if word.lower() in self._fqns]
        nearby = [*tables, *(self._fqns.get((table or "").lower(), "") for table, _ in names.fields)]
        refs, gaps = [Ref(table) for table in tables], Lineage()
        for table, name in names.fields:
            holders, measure = self._columns.get(name.lower(), []), self._measures.get(name.lower())
            if table and table.lower() in self._fqns:
                refs.append(Ref(measure if measure and not holders else self._fqns[table.lower()], name))
            elif (table or "").startswith(_AUTOMATIC):
                continue
            elif measure and not (is_column and own in holders):
                refs.append(Ref(measure, name))
            elif fitting := [each for each in holders if each in nearby or (is_column and each == own)]:
                refs += [Ref(each, name) for each in fitting]
            elif name.lower() in names.texts:
                continue
            elif own in holders or len(holders) == 1:
                refs.append(Ref(own if own in holders else holders[0], name))
            elif not _MADE_BY_DAX.fullmatch(name):
                gaps |= unknown(f"Its formula names [{shortened(name)}], which the model lacks.")
        return Field(refs, gaps, formula, dax.how_of(formula))

    def _joins(self, tables: dict[str, str]) -> Iterator[Join]:
        """A filter flows from the one side to the many. A formula that uses an inactive one names its columns."""
        for each in self._given.get("relationships") or ():
            many, one = each.get("fromTable"), each.get("toTable")
            if many in tables and one in tables and each.get("isActive") not in (False, "false"):
                refs = [Ref(many, each["fromColumn"]), Ref(one, each["toColumn"])]
                yield Join(one, many, refs)
                if str(each.get("crossFilteringBehavior")).lower() == "bothdirections":
                    yield Join(many, one, refs)
        aliases = {name: alias for alias, name in tables.items()}
        for each in (each for role in self._given.get("roles") or () for each in role.get("tablePermissions") or ()):
            if own := tables.get(each["name"]):
                field = self._formula(
                    text_of(each.get("filterExpression") or each.get("expression")), own, is_column=True
                )
                yield Join(each["name"], each["name"], [Ref(aliases[table], name) for table, name in field.refs])
