"""Runs M without data. Texts, lists and records keep their values, and any other value is just its lineage."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from headwater.sources import limits, shortened
from headwater.sources.bi.core.branches import UNSET
from headwater.sources.bi.core.lineage import BiRelation, Lineage, opaque, outside, union, unknown
from headwater.sources.bi.core.snapshot import Snapshot
from headwater.sources.bi.powerbi.power_query.connectors import ConnectedServer, connected
from headwater.sources.bi.powerbi.power_query.parser import Syntax, parse
from headwater.sources.bi.powerbi.power_query.steps import Function, Nested, PowerQueryRow, lineage_of, step, table_of
from headwater.sources.names import Dataset

_COMPUTING = re.compile(
    r"#|(?:Binary\w*|Byte|Character|Combiner|Comparer|Csv|Currency|Date\w*|Decimal|Double|Duration|Error|Function|Guid"
    r"|Int\d+|Json|Lines|List|Logical|Number|Percentage|Record|Replacer|Single|Splitter|Text|Time|Type|Uri|Value|Xml)\."
)
_FILES = re.compile(r"(?:File|Folder|Web|Excel|SharePoint|AzureStorage|Pdf|Html|GoogleSheets|OData)\.")
_KEEPING = ("Text.From", "List.Buffer", "Value.ReplaceType", "Value.ReplaceMetadata")


@dataclass
class _Scope:
    syntax: Mapping[str, Syntax | str]
    """A query is kept as text until it is needed."""
    outer: "_Scope | None" = None
    values: dict[str, Any] = field(default_factory=dict)


class Queries:
    """A model's queries, parameters and data sources, which refer to each other by name."""

    def __init__(self, snapshot: Snapshot, texts: Mapping[str, str], servers: Mapping[str, ConnectedServer]) -> None:
        self._snapshot, self._scope, self._work = snapshot, _Scope(texts, None, dict(servers)), 0
        self._servers: dict[Dataset, ConnectedServer] = {}
        """Where each table was found, with its schema."""

    def value(self, text: str) -> Any:
        self._work = 0
        return self._query(text, self._scope)

    def named(self, name: str) -> Any:
        self._work = 0
        return self._named(name, self._scope)

    def table(self, value: Any) -> BiRelation:
        return (
            opaque("Its query ends before it names a table.") if isinstance(value, ConnectedServer) else table_of(value)
        )

    def _query(self, text: str, scope: _Scope) -> Any:
        try:
            return self._value(parse(text), scope)
        except (ValueError, OverflowError, RecursionError):
            return opaque("Its Power Query can't be read, or is too long to follow.", is_unread=True)

    def _named(self, name: str, scope: _Scope | None) -> Any:
        while scope and name not in scope.values and name not in scope.syntax:
            scope = scope.outer
        if scope is None:
            return Lineage() if "." in name or name[0] == "#" else unknown(f"The query {shortened(name)} is not known.")
        if name not in scope.values:
            # In `let A = Table.Buffer(A)`, the second is the outer one.
            outer = scope.outer and self._has(name, scope.outer)
            scope.values[name] = (
                self._named(name, scope.outer) if outer else unknown(f"{shortened(name)} reads itself.")
            )
            syntax = scope.syntax[name]
            scope.values[name] = self._query(syntax, scope) if isinstance(syntax, str) else self._value(syntax, scope)
        return scope.values[name]

    def _has(self, name: str, scope: _Scope | None) -> bool:
        return bool(scope and (name in scope.values or name in scope.syntax or self._has(name, scope.outer)))

    def _value(self, syntax: Syntax, scope: _Scope) -> Any:
        self._work += 1
        if self._work > limits.BI_POWER_QUERY_STEPS:
            raise OverflowError
        match syntax:
            case "value", value:
                return value
            case "name", name:
                return self._named(name, scope)
            case "list", items:
                return [self._value(each, scope) for each in items]
            case "record", fields:
                return {name: self._value(each, scope) for name, each in fields.items()}
            case "let", steps, result:
                inner = _Scope(steps, scope)
                for name in steps:  # in order, so that a long chain of steps needs no deep recursion
                    self._named(name, inner)
                return self._value(result, inner)
            case "function", names, body, text:
                return Function(lambda *given: self._value(body, _arguments(names, given, scope)), text)
            case "if", condition, first, second:
                return self._choice(self._value(condition, scope), first, second, scope)
            case "operator", operator, left, right:
                return _operated(operator, self._value(left, scope), self._value(right, scope))
            case "field", owner, name:
                return _field(self._value(owner, scope), name)
            case "item", owner, which:
                return self._item(self._value(owner, scope), self._value(which, scope))
            case "call", function, arguments:
                return self._call(function, [self._value(each, scope) for each in arguments], scope)
        return Lineage()

    def _choice(self, condition: Any, first: Syntax, second: Syntax, scope: _Scope) -> Any:
        if isinstance(condition, bool):
            return self._value(first if condition else second, scope)
        values, decides = [self._value(first, scope), self._value(second, scope)], lineage_of(condition)
        if tables := [each for each in values if isinstance(each, BiRelation)]:
            return union(tables).influenced(decides)
        return lineage_of(values) | decides.used("CONDITIONAL")

    def _item(self, owner: Any, which: Any) -> Any:
        if isinstance(owner, ConnectedServer) and isinstance(which, dict):
            return {"Data": self._below(owner, which)}
        if isinstance(owner, BiRelation):
            names = which if isinstance(which, dict) else ()
            return owner.influenced(lineage_of([which, *map(owner.column, names)]))  # the table of that one row
        return lineage_of([owner, which]) if not isinstance(owner, ConnectedServer) else self.table(owner).rows

    def _below(self, server: ConnectedServer, which: dict[str, Any]) -> ConnectedServer | BiRelation:
        found = server.item(self._snapshot, which)
        if isinstance(found, BiRelation):
            self._servers |= dict.fromkeys(found.stars, server.in_schema(which.get("Schema")))
        return found

    def _with_related(self, table: BiRelation, name: str) -> BiRelation:
        """A database's table has a column for each foreign key, which is named after the table that it leads to."""
        origins = list(table.column(name).origins)
        if len(origins) != 1 or origins[0].how != "IDENTITY":
            return table
        server, column = self._servers.get(origins[0].dataset), origins[0].column
        if not (server and (which := server.related(column))):
            return table.with_columns({name: unknown(f"It expands {shortened(name)}, which may be another table.")})
        keys = unknown(f"It joins {shortened(column)} by a foreign key, whose columns are not known.")
        other = table_of(self._below(server, which))
        return table.with_columns({name: Nested(table=other)}).influenced(other.rows | keys)

    def _call(self, function: Syntax, arguments: list[Any], scope: _Scope) -> Any:
        if function[0] != "name" or self._has(function[1], scope):
            called = self._value(function, scope)
            return called.call(*arguments) if isinstance(called, Function) else lineage_of([called, *arguments])
        name, first = function[1], next(iter(arguments), None)
        match name, arguments:
            case "Table.ExpandRecordColumn" | "Table.ExpandTableColumn", [BiRelation() as table, str(column), *rest]:
                arguments = [self._with_related(table, column), column, *rest]
        if name.startswith("Table."):
            return step(
                name.removeprefix("Table."), [self.table(a) if isinstance(a, ConnectedServer) else a for a in arguments]
            )
        if name == "Value.NativeQuery":
            return (
                first.query(self._snapshot, arguments[1]) if isinstance(first, ConnectedServer) else self.table(first)
            )
        if (found := connected(self._snapshot, name, arguments)) is not None:
            return found
        if name in _KEEPING and not isinstance(first, Lineage):
            return first
        if (text := _text_function(name, arguments)) is not None:
            return text
        given = lineage_of(arguments)
        given |= lineage_of([each.call(given, given) for each in arguments if isinstance(each, Function)])
        if _COMPUTING.match(name):
            return given
        return given | (
            outside("a file or a web service") if _FILES.match(name) else unknown(f"{name} is not followed.")
        )


def _arguments(names: list[str], given: tuple[Any, ...], scope: _Scope) -> _Scope:
    return _Scope({}, scope, dict.fromkeys(names) | dict(zip(names, given, strict=False)))


def _field(owner: Any, name: str) -> Any:
    match owner:
        case dict():
            return owner.get(name)
        case PowerQueryRow(table) | Nested(table=BiRelation() as table):
            return table.column(name)
        case BiRelation():
            return owner.column(name) | owner.rows
    return lineage_of(owner)


def _operated(operator: str, left: Any, right: Any) -> Any:
    is_known = isinstance(left, str | bool) and isinstance(right, str | bool)
    if operator in ("=", "<>") and is_known and UNSET not in f"{left}{right}":
        return (left == right) == (operator == "=")
    if operator != "&":
        return lineage_of([left, right]).used("TRANSFORMATION")
    if isinstance(left, BiRelation) or isinstance(right, BiRelation):
        return union(map(table_of, (left, right)))
    if isinstance(left, str) or isinstance(right, str):
        # A date or a number in a query's text changes no name in it.
        left, right = (UNSET if each == Lineage() else each for each in (left, right))
    if type(left) is type(right) and isinstance(left, str | list):
        if len(left) + len(right) > limits.BI_FORMULA_CHARACTERS:
            raise OverflowError
        return left + right
    return left | right if isinstance(left, dict) and isinstance(right, dict) else lineage_of([left, right])


def _text_function(name: str, arguments: list[Any]) -> str | None:
    """Those that build a query's text."""
    match name, arguments:
        case "Text.Combine", [list(parts), *rest] if all(isinstance(each, str) for each in [*parts, *rest]):
            is_short = sum(len(each) + len("".join(rest)) for each in parts) <= limits.BI_FORMULA_CHARACTERS
            return "".join(rest).join(parts) if is_short else None
        case "Text.Replace", [str(text), str(old), str(new)]:
            return text.replace(old, new) if text.count(old) * len(new) <= limits.BI_FORMULA_CHARACTERS else None
        case "Text.Upper" | "Text.Lower" | "Text.Trim", [str(text)]:
            return {"Text.Upper": text.upper, "Text.Lower": text.lower, "Text.Trim": text.strip}[name]()
    return None
