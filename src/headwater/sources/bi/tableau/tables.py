"""A data source's connections and physical tables, with the joins and unions between those."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from headwater.sources.bi.core.branches import UNSET
from headwater.sources.bi.core.connections import Address, BiConnection
from headwater.sources.bi.core.lineage import BiRelation, merged, opaque, outside, union
from headwater.sources.bi.core.snapshot import Snapshot

_TOKEN = re.compile(r"""(?s)//[^\n]*|/\*.*?\*/|"[^"]*"|'[^']*'|((?:\[(?:[^]]|\]\])*\]\.?)+)""")
_PART = re.compile(r"\[((?:[^]]|\]\])*)\]")
_PARAMETER = re.compile(r"(?i)(\b(?:from|join)\s+)?<\[?Parameters\]?\.[^<>]+>")
FILES = re.compile(r"excel|textscan|hyper|dataengine|csv|json|pdf|spatial|ogr|cloudfile|google-sheets|webdata|stat-")


def parts_of(name: str) -> list[str]:
    """Of `[a].[b]`."""
    return [part.replace("]]", "]") for part in _PART.findall(name)] or [name]


def references(formula: str) -> Iterator[list[str]]:
    """The names in a formula, but for those in comments and strings."""
    return (parts_of(found[1]) for found in _TOKEN.finditer(formula) if found[1])


def renamed(formula: str, captions: dict[str, str]) -> str:
    """As its author saw it."""
    return _PART.sub(lambda found: f"[{captions.get(found[1], found[1])}]", formula).replace("\r", "")


def plain_sql(text: str, *, is_escaped: bool = True) -> str:
    """A file doubles `<` and `>`, since a single one opens a parameter."""
    text = _PARAMETER.sub(lambda found: f"{found[1]}{UNSET}" if found[1] else "1", text)
    return text.replace("<<", "<").replace(">>", ">") if is_escaped else text


class Tables:
    def __init__(self, snapshot: Snapshot, connection: Element, label: str) -> None:
        self._snapshot, self._own, self._label = snapshot, connection, label
        self._named = {each.get("name"): each for each in connection.iterfind("named-connections/named-connection")}

    def physical(self, relation: Element) -> tuple[dict[str, BiRelation], BiRelation]:
        """The tables under a logical one by alias, and the rows that their joins make."""
        tables: dict[str, BiRelation] = {}
        conditions: list[list[str]] = []
        waiting = [relation]
        while waiting:
            each = waiting.pop()
            if each.get("type") in ("join", "collection"):
                waiting += reversed(each.findall("relation"))
                operands = (part.get("op", "") for part in each.iterfind("clause//expression"))
                conditions += [name for operand in operands for name in references(operand)]
            else:
                tables[each.get("name", "")] = self._table(each)
        keys = merged(tables[name[-2]].column(name[-1]) for name in conditions if len(name) > 1 and name[-2] in tables)
        rows = merged([keys.used("JOIN"), *(each.rows for each in tables.values())])
        return tables, BiRelation(rows=rows, named=frozenset(name for each in tables.values() for name in each.named))

    def _table(self, relation: Element) -> BiRelation:
        kind, inner = relation.get("type"), [self._table(each) for each in relation.findall("relation")]
        if kind == "union":
            return union(inner)
        named = self._named.get(relation.get("connection"), next(iter(self._named.values()), None))
        given = self._own if named is None else named.find("connection")
        if given is None or FILES.search(given.get("class", "")):
            return BiRelation(rows=outside("a file or an extract"), is_opaque=True)
        connection = self._connection(given, self._label if named is None else named.get("caption") or self._label)
        first = plain_sql(given.get("one-time-sql") or "", is_escaped=False).strip()
        if kind == "text":
            text = plain_sql(relation.text or "")
            return connection.query(f"{first}\n;\n{text}" if re.search(r"(?i)\b(?:create|into|use)\b", first) else text)
        if kind != "table":
            return opaque(f"Its table of the type {kind} is not followed.", inner)
        parts = parts_of(relation.get("table") or relation.get("name", ""))
        if re.search(rf"(?i)\b(?:table|view|into)\s+\S*{re.escape(parts[-1])}\b", first):
            return connection.query(f"{first}\n;\nSELECT * FROM {parts[-1]}")  # which the initial SQL makes
        if connection.dialect == "bigquery":
            parts = [piece for part in parts for piece in re.split("[.:]", part)]
        return connection.table(*parts)

    def _connection(self, given: Element, name: str) -> BiConnection:
        database = given.get("dbname") or given.get("project") or given.get("CATALOG") or given.get("service")
        platform = given.get("class", "").replace("genericodbc", "").replace("genericjdbc", "")
        server, port = given.get("server") or None, given.get("port") or None
        return self._snapshot.connection(Address(name, platform, server, port, database, given.get("schema") or None))
