"""Traces an expression of the script back to the places where its data was taken out of a frame."""

import ast
from collections.abc import Hashable, Iterable
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from headwater.tracking import tags
from headwater.tracking.flows import NOTHING, Flow, FrameLineage, chosen, derived, through
from headwater.tracking.script import opened, sites
from headwater.tracking.script.found import Traced, computed, is_single, joined
from headwater.tracking.script.syntax import QUERIES, Binding, Function, ScriptSource, parameters

_PURE_MODULES = frozenset(["numpy", "math", "statistics", "datetime", "decimal", "pandas", "polars", "pyarrow", "re"])
_KEEPING = frozenset(["list", "tuple", "set", "frozenset", "sorted", "reversed", "dict", "tolist", "item", "copy"])
_PURE_BUILTINS = _KEEPING | {"abs", "bool", "float", "int", "max", "min", "pow", "range", "round", "str", "sum", "len"}
_OUTSIDE = frozenset(["open", "read_text", "read_bytes", "load", "loadtxt", "genfromtxt", "json", "urlopen"])
MOST_STEPS = 5_000


class Assigned(NamedTuple):
    """In a path: the value given to a column, by a subscript or by a keyword of `assign`."""

    column: str


_CONSTANT, _FRAME = Traced(), Traced(is_frame=True)


class ValueTracer:
    def __init__(self, source: ScriptSource, frame: FrameType) -> None:
        self._source, self._frame = source, frame
        self._open: set[ast.AST] = set()
        self._passed: dict[ast.AST, dict[str, Traced]] = {}
        self._callers: dict[ast.AST, sites.Site | None] = {}
        self._steps = 0
        self._is_stale = False
        """Inside a function that may have run again since it gave the value."""
        self._through_name = self._is_looping = False
        self._asked_caller = False
        self.used_values = False

    def operand(self, node: ast.AST, path: tuple[Hashable, ...]) -> Traced:
        """The argument at the path, or failing that all the operands that are not frames."""
        parent = self._source.parents.get(node)
        operands: list[Any] = list(ast.iter_child_nodes(node))
        if path and isinstance(path[0], Assigned):
            path = (path[0].column if isinstance(node, ast.Call) else -1,)
        if isinstance(node, ast.Call):
            operands = [*node.args, *(each.value for each in node.keywords)]
            named = {each.arg: each.value for each in node.keywords}
            has_stars = any(isinstance(each, ast.Starred) for each in node.args)
            if path and isinstance(path[0], str) and path[0] in named:
                return self._inside(named[path[0]], path[1:])
            if path and isinstance(path[0], int) and -path[0] <= len(node.args) and not has_stars:
                return self._inside(node.args[path[0]], path[1:])
            if path and isinstance(path[0], int) and isinstance(node.func, ast.Attribute) and not has_stars:
                return self.value(node.func.value)
            found = joined(map(self.value, operands))
            return found._replace(is_exact=found.is_exact and is_single(found.flow))
        if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store):
            if path[:1] == (-1,) and isinstance(parent, ast.Assign | ast.AugAssign | ast.AnnAssign) and parent.value:
                own = [self._escaped(node) or _CONSTANT] if isinstance(parent, ast.AugAssign) else []
                return computed([*own, self.value(parent.value)]) if own else self._inside(parent.value, path[1:])
            if path[:1] == (-1,):
                return self._loosely([self._source.parents.get(parent or node, node)])
            return self._inside(node.slice, path[1:]) if isinstance(node, ast.Subscript) else _CONSTANT
        if isinstance(node, ast.Subscript) and path[:1] == (-1,):
            return self._inside(node.slice, path[1:])
        parts = [self.value(each) for each in operands if isinstance(each, ast.expr)]
        plain = [each for each in parts if not each.is_frame]
        return joined(plain) if plain or not parts else _FRAME

    def _inside(self, node: ast.AST, path: tuple[Hashable, ...]) -> Traced:
        if not path:
            return self.value(node)
        key, rest = path[0], path[1:]
        if isinstance(node, ast.Name) and [each.kind for each in self._source.reaching(node)] == ["is"]:
            return self._inside(self._source.reaching(node)[0].values[0], path)
        if isinstance(node, ast.Name) and rest and (rows := self._source.appended(node)):
            return self._appended(rows, rest)
        items: dict[Any, ast.expr] = {}
        if isinstance(node, ast.Dict):
            items = {k.value: v for k, v in zip(node.keys, node.values, strict=True) if isinstance(k, ast.Constant)}
        elif isinstance(node, ast.List | ast.Tuple) and not any(isinstance(each, ast.Starred) for each in node.elts):
            items = dict(enumerate(node.elts))
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "dict":
            items = {each.arg: each.value for each in node.keywords}
        if key in items:
            return self._inside(items[key], rest)
        whole = self.value(node)
        return whole._replace(is_exact=whole.is_exact and is_single(whole.flow))

    def _appended(self, rows: list[ast.expr], path: tuple[Hashable, ...]) -> Traced:
        """One field of the rows that a loop has collected. It is exact only if every round read the same columns."""
        self._is_stale = self._is_looping = True
        tests = joined(self.value(test) for row in rows for test in self._source.guards(row))
        values = joined(self._inside(row, path) for row in rows)
        return joined([values, tests._replace(flow=through(tests.flow, "FILTER"))])

    def value(self, node: ast.AST) -> Traced:
        self._steps += 1
        if self._steps > MOST_STEPS:
            return Traced(sites.escapes.everything, is_exact=False)
        if node in self._open:
            return _CONSTANT
        self._open.add(node)
        try:
            return self._value(node)
        finally:
            self._open.discard(node)

    def _escaped(self, node: ast.AST) -> Traced | None:
        site = sites.escapes.at(node)
        if site is None:
            return None
        if not site.is_exact or (self._is_stale and site.latest | site.keys != site.ever):
            return Traced(self._ever(site, node), is_exact=False)
        return Traced(site.latest | through(site.keys, "JOIN"))

    def _ever(self, site: sites.Site, node: ast.AST) -> Flow:
        """Of all that has left a frame in a helper, only what did so for the caller in hand."""
        caller = self._callers.get(self._source.scope(node))
        return (site.ever & caller.ever if caller else NOTHING) or site.ever

    def _value(self, node: ast.AST) -> Traced:
        if isinstance(node, ast.Call):
            return self._call(node)
        children = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
        escaped = self._escaped(node)
        match node:
            case ast.Constant():
                return _CONSTANT
            case ast.Name():
                return escaped or self._name(node)
            case ast.Attribute(base) | ast.Subscript(base):
                found = self.value(base)
                if escaped or found.is_frame:
                    return escaped or _FRAME
                keys = self.value(node.slice) if isinstance(node, ast.Subscript) else _CONSTANT
                # Which part of several columns is taken isn't known.
                return joined([found, computed([keys])], is_exact=is_single(found.flow))
            case ast.IfExp(test, body, otherwise):
                values, condition = joined([self.value(body), self.value(otherwise)]), self.value(test)
                return joined([values, condition])._replace(flow=chosen(values.flow, condition.flow))
            case ast.BinOp() | ast.UnaryOp() | ast.Compare() | ast.BoolOp() | ast.JoinedStr() | ast.FormattedValue():
                parts = [self.value(each) for each in children]
                return _FRAME if any(each.is_frame for each in parts) else computed([*parts, escaped or _CONSTANT])
            case ast.List() | ast.Tuple() | ast.Set() | ast.Dict() | ast.Slice() | ast.Starred() | ast.NamedExpr():
                if isinstance(getattr(node, "ctx", None), ast.Store):
                    return escaped or _CONSTANT
                return joined([*map(self.value, children), escaped or _CONSTANT])
            case ast.Lambda() | ast.FunctionDef():
                return self._returned(node)
        return self._loosely([node])

    def _loosely(self, nodes: Iterable[ast.AST]) -> Traced:
        found = []
        for node in nodes:
            if site := sites.escapes.at(node):
                found.append(Traced(self._ever(site, node)))
            for child in ast.iter_child_nodes(node):
                is_read = isinstance(child, ast.expr) and not isinstance(getattr(child, "ctx", None), ast.Store)
                found.append(self.value(child) if is_read else self._loosely([child]))
        return joined(found, is_exact=False)

    def _call(self, node: ast.Call) -> Traced:
        function, site = node.func, sites.escapes.at(node)
        name = function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")
        module = self._module(function)
        arguments = [*node.args, *(each.value for each in node.keywords)]
        if name == "dict" and len(node.args) == 1 and (pairs := self._zipped(node.args[0])):
            return pairs
        bindings = self._source.reaching(function) if isinstance(function, ast.Name) else []
        if [each.kind for each in bindings] == ["def"]:
            return self._own_call(bindings[0].statement, node, site)
        if name in QUERIES and (result := self._escaped(node)):  # whatever else the connection has run
            return result
        receiver = self.value(function.value) if isinstance(function, ast.Attribute) and not module else _CONSTANT
        escaped = self._escaped(node)
        if receiver.is_frame:
            return escaped or _FRAME
        parts = [receiver, *map(self.value, arguments)]
        if name == "len" and not bindings:
            counted = (escaped or _CONSTANT) if parts[-1].is_frame else parts[-1]
            return counted._replace(flow=through(counted.flow, "FILTER"))
        if name in _OUTSIDE:
            files = Traced(opened.named_in(node, self._source, None if self._passed else self._frame))
            return joined([*parts, escaped or files], is_exact=False)._replace(is_outside=True)
        has_frames = any(each.is_frame for each in parts)
        if not escaped and module in ("pandas", "polars", "pyarrow", "numpy", "duckdb"):
            is_reader = name.startswith(("read_", "scan_")) or name in ("DataFrame", "Series", "LazyFrame")
            if has_frames or is_reader:
                return _FRAME
        is_method = isinstance(function, ast.Attribute) and not module
        is_pure = module in _PURE_MODULES or (name in _PURE_BUILTINS and not bindings) or is_method
        if site and escaped and not site.is_literal and not is_method:  # each argument left its frame in turn
            escaped = escaped._replace(flow=site.ever if sum(each.is_frame for each in parts) > 1 else escaped.flow)
        if is_method and name in ("predict", "transform", "predict_proba", "fit_transform", "fit_predict", *QUERIES):
            is_pure = False
        found = joined([*parts, escaped or _CONSTANT], is_exact=is_pure)
        return found if name in _KEEPING else found._replace(flow=derived(found.flow))

    def _zipped(self, node: ast.AST) -> Traced | None:
        """`dict(zip(keys, values))`, the usual way to make a look-up table."""
        if not (isinstance(node, ast.Call) and getattr(node.func, "id", "") == "zip" and len(node.args) == 2):
            return None
        keys, values = map(self.value, node.args)
        if site := sites.escapes.at(node):
            keys = Traced(site.previous if values.is_frame else site.latest) if keys.is_frame else keys
            values = Traced(site.latest, not self._is_stale or site.ever == site.latest | keys.flow)
        return joined([keys._replace(flow=through(keys.flow, "JOIN")), values])

    def _own_call(self, function: Any, call: ast.Call, site: sites.Site | None) -> Traced:
        passed = dict(zip(parameters(function), map(self.value, call.args), strict=False))
        passed |= {each.arg or "": self.value(each.value) for each in call.keywords}
        is_spread = function.args.vararg or "" in passed or any(isinstance(each, ast.Starred) for each in call.args)
        was_stale, self._is_stale = self._is_stale, self._is_stale or self._through_name
        outer = self._callers.get(self._source.scope(call))
        self._passed[function], self._callers[function] = passed, outer or site
        try:
            returned = self.value(function)
        finally:
            self._is_stale = was_stale
            self._passed.pop(function, None)
            self._callers.pop(function, None)
        if is_spread:
            return joined([returned, *map(self.value, call.args), *passed.values()], is_exact=False)
        is_unexplained = site and not returned.flow and not returned.is_frame
        return joined([returned, Traced(site.ever, is_exact=False)]) if site and is_unexplained else returned

    def _returned(self, function: Function) -> Traced:
        if isinstance(function, ast.Lambda):
            return self.value(function.body)
        ends = [each for each in ast.walk(function) if isinstance(each, ast.Return | ast.Yield | ast.YieldFrom)]
        found = [self.value(each.value) for each in ends if each.value and self._source.scope(each) is function]
        if found and all(each.is_frame for each in found):
            return _FRAME
        guards = joined(self.value(test) for each in ends for test in self._source.guards(each))
        values = joined(found, is_exact=all(isinstance(each, ast.Return) for each in ends))
        return joined([values, guards])._replace(flow=chosen(values.flow, guards.flow))

    def _module(self, function: ast.AST) -> str:
        """The package of an imported function, or nothing."""
        while isinstance(function, ast.Attribute):
            function = function.value
        value = self._frame.f_globals.get(function.id) if isinstance(function, ast.Name) else None
        if isinstance(value, ModuleType):
            return value.__name__.partition(".")[0]
        is_imported = isinstance(function, ast.Name) and any(
            each.kind == "import" for each in self._source.reaching(function)
        )
        home = getattr(value if callable(value) else None, "__module__", None)
        return str(home).partition(".")[0] if is_imported and home else ""

    def _live(self, scope: ast.AST) -> FrameType | None:
        frame: FrameType | None = self._frame
        while frame:
            if sites.is_script(frame.f_code.co_filename):
                site = sites.site_of(frame)
                if site.source and site.node and site.source.scope(site.node) is scope:
                    return frame
            frame = frame.f_back
        return self._frame if isinstance(scope, ast.Module) else None

    def _name(self, node: ast.Name) -> Traced:
        home, bindings = self._source.home(node), self._source.reaching(node)
        frame = self._live(home)
        if frame and not any(each.kind == "in" and not isinstance(each.statement, ast.stmt) for each in bindings):
            value = sites.variables(frame, [node.id]).get(node.id)
            tag = tags.get(value)
            if isinstance(value, ModuleType):
                return _CONSTANT
            if tag is not None and not (isinstance(tag, FrameLineage) and type(value).__module__ == "numpy"):
                return _FRAME
            if (flow := tag.whole if tag else tags.get_number(value)) is not None and not self._is_looping:
                self.used_values = True
                changes = [self._bound(each) for each in bindings if tag and each.kind == "changed"]
                return joined([Traced(flow), *changes])
        was_through, self._through_name = self._through_name, True
        try:
            found = [self._bound(each) for each in bindings]
            if isinstance(home, Function) and node.id in parameters(home) and not any(b.kind == "is" for b in bindings):
                found.append(self._argument(home, node.id, frame))
        finally:
            self._through_name = was_through
        if not found and frame and node.id in frame.f_globals and isinstance(frame.f_globals[node.id], list | dict):
            return Traced(sites.escapes.everything, is_exact=False)  # from another cell of a notebook
        if any(each.is_frame for each in found):
            return _FRAME
        return found[0] if len(found) == 1 else joined(found, is_exact=False)

    def _bound(self, binding: Binding) -> Traced:
        parts = [self.value(each) for each in binding.values]
        if binding.kind in ("is", "def"):
            return parts[0]
        if binding.kind == "in":
            holder = binding.statement
            holder = self._source.parents[holder] if isinstance(holder, ast.comprehension) else holder
            found = joined([*parts, self._escaped(holder) or _CONSTANT])
            return found._replace(is_exact=found.is_exact and is_single(found.flow))
        guards = [self.value(test) for test in self._source.guards(binding.statement)]
        return joined([*parts, *guards], is_exact=False) if parts else _CONSTANT

    def _argument(self, function: Function, name: str, frame: FrameType | None) -> Traced:
        if function in self._passed:
            return self._passed[function].get(name, _CONSTANT)
        caller = frame.f_back if frame else None
        if caller is None or not sites.is_script(caller.f_code.co_filename):
            return _CONSTANT
        site = sites.site_of(caller)
        if not (site.source and isinstance(site.node, ast.Call)):
            return _CONSTANT
        reader = ValueTracer(site.source, caller)
        reader._steps = self._steps + MOST_STEPS // 20
        names = parameters(function)
        position = names.index(name) - (names[0] in ("self", "cls"))
        given = [each.value for each in site.node.keywords if each.arg == name] or site.node.args[position:][:1]
        found = reader.value(given[0]) if given and position >= 0 else _CONSTANT
        # An answer is remembered by the site and its caller, so it must not depend on a caller further up.
        self.used_values |= reader.used_values or reader._asked_caller or frame is not self._frame
        self._asked_caller = True
        return found
