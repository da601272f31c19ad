"""Traces an expression of the script back to the places where its data was taken out of a frame."""

import ast
import sys
from functools import partial
from typing import Any

from headwater.tracking.script import arrays, containers, control, csv_rows, sites
from headwater.tracking.script.containers import ANY, MAPPING, list_of
from headwater.tracking.script.found import (
    CONSTANT,
    FRAME,
    Traced,
    any_value,
    at,
    computed,
    either,
    element,
    filtered,
    holding,
    innermost,
    looked_up,
    mapped,
    picked,
    record_of,
    transposed,
    tuple_of,
    unsure,
)
from headwater.tracking.script.syntax import QUERIES, parameters
from headwater.tracking.script.tracer import Round
from headwater.tracking.script.variables import VariableTracer

_FRAME_LIBRARIES = ("pandas", "polars", "pyarrow", "duckdb")
_OUTSIDE = frozenset(["open", "read_text", "read_bytes", "load", "loadtxt", "genfromtxt", "json", "urlopen"])
_USING_ALL = frozenset(["builtins", "numpy", "math", "statistics", "json", "scipy", "sklearn"])
"""Their functions use all of a row that they are given. Another's may pick from it."""
_OF_TEXT = frozenset(dir(str)) | {"str", "int", "float", "round", "abs", "bool"}


class ValueTracer(VariableTracer):
    def evaluate(self, node: ast.AST) -> Traced:
        if isinstance(node, ast.ListComp | ast.DictComp) and (written_out := self._unrolled(node)):
            return written_out
        match node:
            case ast.Constant():
                return CONSTANT
            case ast.Name():
                return self.variable(node)
            case ast.Call():
                return self._call(node)
            case ast.Attribute():
                return self._attribute(node)
            case ast.Subscript():
                return self._subscript(node)
            case ast.IfExp(test, body, otherwise):
                return picked(either([self.value(body), self.value(otherwise)]), [self.value(test)])
            case ast.BinOp() | ast.UnaryOp() | ast.Compare() | ast.BoolOp() | ast.JoinedStr() | ast.FormattedValue():
                return self._operation(node)
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                if any(isinstance(each, ast.Starred) for each in items):
                    spread = [self.value(e) if isinstance(e, ast.Starred) else tuple_of([self.value(e)]) for e in items]
                    return containers.concatenated(spread)
                return tuple_of(map(self.value, items))
            case ast.Dict():
                return self._dict(node)
            case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops) | ast.SetComp(item, loops):
                return self._repeated(list_of(self.value(item), "distinct" * isinstance(node, ast.SetComp)), loops)
            case ast.DictComp(key, item, loops):
                return self._repeated(holding(item=self.value(item), keys=self.value(key)), loops)
            case ast.Starred(inner) | ast.NamedExpr(value=inner) | ast.Await(inner):
                return self.value(inner)
            case ast.Slice():
                return computed(map(self.value, ast.iter_child_nodes(node)))
            case ast.Lambda() | ast.FunctionDef():
                return self.returned(node)
        inner_values = (self.value(each) for each in ast.walk(node) if isinstance(each, ast.expr) and each is not node)
        return unsure(self.escaped(node) or CONSTANT, *inner_values)

    def _unrolled(self, node: ast.ListComp | ast.DictComp) -> Traced | None:
        """A comprehension over a list of names is traced once for each of them."""
        loop, *others = node.generators
        names = self.key(loop.iter)[0] if isinstance(loop.target, ast.Name) and not (others or loop.ifs) else None
        if not (isinstance(names, list | tuple) and names and all(type(each) is str for each in names)):
            return None
        parts = {}
        for number in range(len(names)):
            with self.in_round(Round(loop, tuple(names), number)):
                key = number if isinstance(node, ast.ListComp) else self.key(node.key)[0]
                parts[key] = self.value(node.elt if isinstance(node, ast.ListComp) else node.value)
        return None if ANY in parts else holding(parts, keys=None if isinstance(node, ast.ListComp) else CONSTANT)

    def _repeated(self, made: Traced, loops: list[ast.comprehension]) -> Traced:
        rows = [Traced(self.looped_over(loop).rows) for loop in loops]
        return filtered(made, [*rows, *(self.value(test) for loop in loops for test in loop.ifs)])

    def _dict(self, node: ast.Dict) -> Traced:
        found = MAPPING
        for key, value in zip(node.keys, map(self.value, node.values), strict=True):
            if key is None:
                found = containers.overlaid(found, value)
            elif (known := self.key(key))[0] is ANY:
                found = either([found, holding(item=value._replace(is_mixed=len(node.keys) > 1), keys=known[1])])
            else:
                found = containers.overlaid(found, holding({known[0]: value}, keys=CONSTANT))
        return found

    def _operation(self, node: ast.AST) -> Traced:
        given = [self.value(each) for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
        escaped, operator = self.escaped(node), getattr(node, "op", None)
        if isinstance(node, ast.BoolOp | ast.JoinedStr | ast.FormattedValue):  # a part may not have run
            is_default = isinstance(operator, ast.Or) and any(each.members for each in given)
            return either(given) if is_default else computed([*given, escaped or CONSTANT])
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn):
            return computed([given[0], element(given[1]), escaped or CONSTANT])
        if any(each.is_frame for each in given):
            return FRAME
        if any(each.kind == "array" and arrays.columns_of(each) for each in given):
            is_product = isinstance(operator, ast.MatMult)
            return containers.of_unknown_function(given) if is_product else arrays.cell_by_cell(given)
        if any(each.members or each.keys for each in given) and not any(each.kind == "array" for each in given):
            if isinstance(operator, ast.BitOr) and given[0].keys:
                return containers.overlaid(*given)
            if isinstance(operator, ast.Add | ast.BitOr):
                return containers.concatenated(given)
            if isinstance(operator, ast.Mult | ast.Sub | ast.BitAnd):
                first, other = given if given[0].members or given[0].keys else reversed(given)
                return filtered(list_of(element(first), first.kind), [other])
        return computed([*given, escaped or CONSTANT])

    def _attribute(self, node: ast.Attribute) -> Traced:
        if getattr(node.value, "id", "") == "self":
            return self.escaped(node) or self.member(node)
        holder, name = self.value(node.value), node.attr
        if holder.is_frame and getattr(node.value, "attr", "") in ("columns", "dtypes") and name == "values":
            return CONSTANT
        if holder.is_frame or (self.escaped(node) and not holder.flow):
            return self.escaped(node) or FRAME
        if holder.parts and name in holder.parts and not holder.keys:
            # A row's own name is its label, whatever its columns are called.
            return at(holder, name) if name != "name" or holder.kind != "row" else unsure(holder)
        if name in ("description", "fieldnames") and holder.item and not holder.parts:  # the names of a table's columns
            return CONSTANT
        if name in ("size", "shape"):
            return containers.result_of("len", [holder], {}) or holder
        if name == "T":
            return transposed(holder)
        if name in ("loc", "iloc", "at", "values", "_mapping") or (name == "get" and holder.keys):
            return holder
        return self.escaped(node) or (unsure(holder) if holder.is_wide and holder.members else computed([holder]))

    def _subscript(self, node: ast.Subscript) -> Traced:
        if getattr(node.value, "attr", "") == "c_":
            return self._known("c_", [self.value(node.slice)], node) or unsure(self.value(node.slice))
        holder = self.value(node.value)
        if holder.is_frame or (self.escaped(node) and not holder.flow):
            escaped = self.escaped(node)
            key = self.value(node.slice) if escaped else CONSTANT
            return filtered(escaped, [] if key.is_unsure else [key], "JOIN") if escaped else FRAME
        if isinstance(node.slice, ast.Tuple) and len(node.slice.elts) == 2 and not holder.keys:
            rows, columns = node.slice.elts
            found = filtered(self._part(any_value(holder), columns), [self.value(rows)])
            is_table = found.parts and (isinstance(rows, ast.Slice) or self.value(rows).is_frame)
            found = list_of(found, "array") if is_table else found
        else:
            found = self._part(holder, node.slice)
        return (self.escaped(node) or found) if found.is_unsure else found

    def _part(self, holder: Traced, node: ast.expr) -> Traced:
        key, sources = self.key(node)
        parts = list(holder.parts or ()) if not holder.item else []
        if isinstance(key, slice) and parts and all(type(end) is not str for end in (key.start, key.stop)):
            key = parts[key]
        if type(key) is list and parts:
            return tuple_of((at(holder, each) for each in key), holder.kind)
        if isinstance(node, ast.Slice | ast.List) or type(key) is list:
            return unsure(holder) if holder.parts else filtered(holder, [sources])
        if key is not ANY:
            return at(holder, key)
        is_mask = holder.kind == "array" and holder.item and (sources.is_frame or isinstance(node, ast.Compare))
        return filtered(holder, [sources]) if is_mask else looked_up(holder, sources)

    def _call(self, node: ast.Call) -> Traced:
        function = node.func
        name = function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")
        if own := self.definition(function):
            return self._own_call(own, node)
        module = self.module(function)
        if name == "ExcelFile":  # its sheets are followed as they are read
            return FRAME
        if name in QUERIES and (result := self.escaped(node)):  # whatever else the connection has run
            return result
        receiver = [self.value(function.value)] if isinstance(function, ast.Attribute) and not module else []
        site, escaped = self.site_at(node), self.escaped(node)
        if receiver and receiver[0].is_frame:
            return escaped._replace(kind="distinct") if escaped and name == "unique" else escaped or FRAME
        if site and escaped and site.is_result:
            return escaped
        given = [*receiver, *map(self.value, node.args)]
        named = {each.arg or "": self.value(each.value) for each in node.keywords}
        if name == "len" and given and given[0].is_frame:
            return escaped or CONSTANT
        if name in _OUTSIDE:
            found = unsure(*given, *named.values(), self.opened(node))._replace(is_outside=True)
            return list_of(record_of(found), "document") if name == "load" and module == "json" else found
        if name in ("loads", "DictReader") and len(given) == 1 and given[0].is_outside and "fieldnames" not in named:
            record = record_of(given[0]) if module in ("json", "orjson", "ujson", "csv") else given[0]
            kind = "document" if name == "loads" else ""
            return record if name == "loads" and control.loops(self.source, node) else list_of(record, kind)
        is_csv = (module, name) == ("csv", "reader") and given and given[0].is_outside
        if is_csv and (rows := csv_rows.rows_below_header(self.source, node, given[0])):
            return rows
        if site and not receiver and module == "builtins" and site.is_exact and not any(e.kind == "row" for e in given):
            # Data has left a frame here, so an argument that seems to hold none is one, such as an item of a dict.
            is_known = any(each.is_frame for each in given)
            given = [FRAME if not is_known and _is_blank(a, e) else e for a, e in zip(node.args, given, strict=True)]
        arguments = holding(dict(enumerate(given)) | named)
        frames = sum(each.is_frame for each in (innermost(arguments) if escaped else arguments.members))
        if not escaped and (frames or (module in _FRAME_LIBRARIES and _makes_frame(name))):
            return FRAME
        has_row = any(each.kind == "row" for each in given)
        if site and escaped and site.is_exact and not (frames or has_row or site.is_literal or module == "builtins"):
            return escaped
        if escaped and frames:  # each of them was read in turn
            if (taken := self.escaped_in_turn(node, frames)) is None:
                return unsure(escaped, arguments)
            given = [mapped(each, partial(_next_if_frame, taken)) for each in given]
            named, escaped = {key: mapped(each, partial(_next_if_frame, taken)) for key, each in named.items()}, None
        if fields := self.fields_of(function):
            return holding(
                {field: (dict(zip(fields, given, strict=False)) | named).get(field, CONSTANT) for field in fields}
            )
        if known := self._known(name, given, node, named):
            return known
        # A built-in only passes on what has left a frame in the generators and functions that it is given.
        is_text = name in _OF_TEXT or module == "math"
        everything = [*given, *named.values(), *([escaped] if escaped and not is_text else [])]
        if not (receiver or module) or sites.is_script(
            getattr(sys.modules.get(module), "__file__", None) or sites.NO_FILE
        ):
            return unsure(*everything, self.value(function))
        uses_all = module in (*_USING_ALL, *_FRAME_LIBRARIES) or name == "join" or everything == receiver
        if "" in named or (not uses_all and any(each.is_wide and each.members for each in everything)):
            return unsure(*everything)
        if is_text or module in _FRAME_LIBRARIES:
            return computed(everything)._replace(is_mixed=False)
        return containers.of_unknown_function(everything)

    def _known(
        self, name: str, given: list[Traced], node: Any, named: dict[str, Traced] | None = None
    ) -> Traced | None:
        """The functions that keep or change the structure of what they are given."""
        arguments = getattr(node, "args", [])
        if name in ("get", "setdefault", "pop") and arguments and len(given) > len(arguments):
            return either([self._part(given[0], arguments[0]), *given[2:]])
        if name == "zip" and len(arguments) == 1 and isinstance(arguments[0], ast.Starred):
            return transposed(given[0])
        if name in ("map", "filter") and len(arguments) == len(given) > 1:
            made = self._applied(arguments[0], [element(each) for each in given[1:]])
            return list_of(made) if name == "map" else filtered(given[1], [made])
        if any(isinstance(each, ast.Starred) for each in arguments):
            return None
        keywords = {each.arg: each.value for each in getattr(node, "keywords", [])}
        if named and "key" in keywords and given:
            named = named | {"key": self._applied(keywords["key"], [element(given[0])])}
            if name in ("max", "min") and len(given) == 1:
                return filtered(element(given[0]), [named["key"]], "SORT")
        if name == "defaultdict" and arguments and getattr(arguments[0], "id", "") in ("dict", "Counter"):
            given = [MAPPING]
        axis = self.key(keywords["axis"])[0] if "axis" in keywords else None
        is_numpy = self.module(getattr(node, "func", node)) == "numpy" or name == "c_"
        found = arrays.result_of(name, given, axis) if is_numpy or (given and given[0].kind == "array") else None
        return found or containers.result_of(name, given, named or {})

    def _applied(self, function: ast.expr, given: list[Traced]) -> Traced:
        if own := self.definition(function):
            return self.called(own, function, dict(zip(parameters(own), given, strict=False)))
        if getattr(function, "attr", "") == "loads" and given[0].is_outside:
            return record_of(given[0])
        if known := containers.result_of(getattr(function, "id", ""), given, {}):
            return known
        everything = [*given, self.value(function)]
        return unsure(*everything) if any(each.is_wide for each in given) else computed(everything)

    def _own_call(self, function: Any, call: ast.Call) -> Traced:
        names = parameters(function)
        passed = dict(zip(names, map(self.value, call.args), strict=False))
        passed |= {each.arg or "": self.value(each.value) for each in call.keywords}
        returned = self.called(function, call, passed)
        if function.args.vararg or "" in passed or any(isinstance(each, ast.Starred) for each in call.args):
            return unsure(returned, *map(self.value, call.args), *passed.values())
        site = self.site_at(call)
        is_unexplained = site and not returned.flow and not returned.is_frame
        return unsure(returned, Traced(site.ever)) if site and is_unexplained else returned


def _is_blank(node: ast.AST, value: Traced) -> bool:
    return value == CONSTANT and isinstance(node, ast.Attribute | ast.Subscript | ast.Name)


def _next_if_frame(taken: list[Traced], value: Traced) -> Traced:
    return taken.pop(0) if value.is_frame else value


def _makes_frame(name: str) -> bool:
    return name.startswith(("read_", "scan_")) or name in ("DataFrame", "Series", "LazyFrame", "concat", "merge")
