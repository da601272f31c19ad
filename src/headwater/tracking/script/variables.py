"""Traces a variable, or a call of the script's own function, to the statements that give it its value."""

import ast
import builtins
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from headwater.tracking import tags
from headwater.tracking.flows import Flow, FrameLineage, through, union
from headwater.tracking.script import arrays, containers, control, sites
from headwater.tracking.script.containers import ANY, Key
from headwater.tracking.script.found import (
    CONSTANT,
    FRAME,
    Traced,
    among,
    at,
    computed,
    either,
    element,
    picked,
    unsure,
)
from headwater.tracking.script.syntax import Binding, Function, parameters
from headwater.tracking.script.tracer import SourceTracer

_DEEPEST_CALL = 8


class VariableTracer(SourceTracer):
    def key(self, node: ast.AST | None) -> Key:
        """The value of a key, if the text or the running statement shows it."""
        if node is None:
            return ANY, CONSTANT
        sources = self.value(node)
        if isinstance(node, ast.Slice):
            ends = [each and self.key(each)[0] for each in (node.lower, node.upper, node.step)]
            return ANY if ANY in ends else slice(*ends), sources
        if isinstance(node, ast.Name) and not sources.flow:
            bindings = self._reaching(node)
            if named := [r.names[r.number] for r in self._rounds if [r.loop] == [each.statement for each in bindings]]:
                return named[0], sources
            if len(bindings) == 1 and bindings[0].kind == "is" and not bindings[0].unpacked:
                node = bindings[0].values[0]
            elif type(live := self._live(node)) in (str, int):
                self.used_values = True
                return live, sources
        try:
            return ast.literal_eval(node), sources
        except (ValueError, TypeError):
            return ANY, sources

    def module(self, function: ast.AST) -> str:
        """The package of an imported or built-in function, or nothing."""
        while isinstance(function, ast.Attribute):
            function = function.value
        if not isinstance(function, ast.Name):
            return ""
        value, bindings = self._globals.get(function.id), self.source.reaching(function)
        if isinstance(value, ModuleType):
            return value.__name__.partition(".")[0]
        home = self.source.home(function)
        if not bindings and isinstance(home, ast.Module) and value is None and hasattr(builtins, function.id):
            return "builtins"
        imports = [each.statement for each in bindings if each.kind == "import"]
        found = getattr(value, "__module__", None) or type(value).__module__ if callable(value) else None
        if not imports or not (found or value is None):
            return ""
        return (found or _imported_from(imports[0], function.id)).partition(".")[0]

    def fields_of(self, function: ast.AST) -> Sequence[str]:
        """Those of a named tuple or a data class."""
        kind = self._globals.get(getattr(function, "id", ""))
        members = vars(kind) if isinstance(kind, type) and not hasattr(kind, "__post_init__") else {}
        return list(members.get("_fields") or members.get("__dataclass_fields__") or ())

    def member(self, node: ast.Attribute) -> Traced:
        """An attribute of `self`, as any method of the class sets it."""
        owner = next((each for each in self.source.ancestors(node) if isinstance(each, ast.ClassDef)), None)
        found = [
            each for method in (owner.body if owner else ()) for each in self.source.bindings.get((method, "self"), ())
        ]
        own = [e._replace(path=e.path[1:]) for e in found if e.path and getattr(e.path[0], "value", 0) == node.attr]
        given = [each for each in own if each.method == "=" and not each.path]
        value = either(self.value(each.values[0]) for each in given)
        return FRAME if value.is_frame else self._changed(value, [each for each in own if each not in given], node)

    def definition(self, function: ast.AST) -> Function | None:
        """The script's own function that an expression names."""
        if isinstance(function, ast.Name) and len(bindings := self._reaching(function)) == 1 and bindings[0].values:
            function = bindings[0].values[0] if bindings[0].kind in ("def", "is") else function
        return function if isinstance(function, Function) else None

    def called(self, function: Function, call: ast.AST, passed: dict[str, Traced]) -> Traced:
        if function in self._passed or len(self._calls) > _DEEPEST_CALL:
            return unsure(*passed.values())
        outer, self._calls, self._passed[function] = self._calls, (*self._calls, call), passed
        try:
            return self.value(function)
        finally:
            self._calls = outer
            del self._passed[function]

    def applied(self, function: Function, row: Traced, is_bound: bool) -> Traced:
        """What a function gives for a row that a library passes it."""
        self._passed[function] = dict.fromkeys(parameters(function)[is_bound:][:1], row)
        return self.trace(function)

    def returned(self, function: Function) -> Traced:
        if isinstance(function, ast.Lambda):
            return self.value(function.body)
        ends = [each for each in ast.walk(function) if isinstance(each, ast.Return | ast.Yield | ast.YieldFrom)]
        ends = [each for each in ends if self.source.scope(each) is function]
        found = either(self._given_by(each) for each in ends if each.value)
        tests = [self.value(test) for each in ends for test in control.guards(self.source, each)]
        return found if found.is_frame else picked(found, tests)

    def _given_by(self, end: Any) -> Traced:
        found = self.value(end.value)
        return containers.list_of(found) if isinstance(end, ast.Yield) else found

    def _reaching(self, name: ast.Name) -> list[Binding]:
        """A function sees an outer variable as it is where the function is called."""
        home = self.source.home(name)
        place = next((each for each in reversed(self._calls) if self.source.scope(each) is home), None)
        place = place or (self._running[home][1] if home in self._running else None)
        return self.source.reaching(name, None if home is self.source.scope(name) else place)

    def _live(self, name: ast.Name) -> object:
        """The variable's value, if it is still the one that it had at that place."""
        frame, place = self._running.get(self.source.home(name), (None, None))
        if frame is None or place is None or self._is_repeated(name):
            return None
        if self._reaching(name) != self.source.reaching(name, place):
            return None
        return sites.variables(frame, [name.id]).get(name.id)

    def variable(self, name: ast.Name) -> Traced:
        home, bindings = self.source.home(name), self._reaching(name)
        changes = [each for each in bindings if each.kind == "changed"]
        given = [each for each in bindings if each.kind != "changed"]
        live = self._live(name) if bindings or not isinstance(home, ast.Module) else self._globals.get(name.id)
        tag, is_item = tags.get(live), any(each.kind == "in" for each in given)
        if tag is not None and tags.is_frame(live) and not is_item:
            return FRAME
        if tag is not None and not tags.is_frame(live):
            self.used_values = True
            if type(tag) is not FrameLineage:
                return Traced(tag.whole)
            found = arrays.of_tag(tag)
            is_distinct = not found.members and any(self._bound(each).kind == "distinct" for each in given)
            return self._changed(found._replace(kind="distinct") if is_distinct else found, changes, name)
        if (flow := tags.get_number(live)) is not None:
            self.used_values = True
            return Traced(flow)
        values = [self._bound(each) for each in given]
        if isinstance(home, Function) and name.id in parameters(home) and not self.source.last_certain(name, given):
            values.append(self._argument(home, name.id))
        elif not bindings and isinstance(live, list | dict) and name.id not in vars(builtins):
            return unsure(Traced(sites.escapes.everything))  # from code that was not seen
        found = either(values)
        if found.is_frame or (tag is not None and not found.parts):
            return FRAME
        if len(values) > 1:
            found = picked(found, [test for each in given for test in self._tests(each, name)])
        return self._changed(found, changes, name)

    def _tests(self, binding: Binding, name: ast.AST) -> list[Traced]:
        shared = control.guards(self.source, name)
        return [self.value(test) for test in control.guards(self.source, binding.statement) if test not in shared]

    def _bound(self, binding: Binding) -> Traced:
        if not binding.values:
            return CONSTANT
        is_loop = binding.kind == "in"
        found = element(self.looped_over(binding.statement)) if is_loop else self.value(binding.values[0])
        for target, position in binding.unpacked:
            if found.is_frame:
                found = self.escaped(target) or FRAME
            if not found.is_frame:
                found = at(found, position) if position is not None else containers.list_of(element(found))
        return found

    def _changed(self, found: Traced, changes: Sequence[Binding], name: ast.AST) -> Traced:
        appends = [each for each in changes if each.method == "append"]
        for change in changes:
            tests, given = self._tests(change, name), [self.value(each) for each in change.values]
            if len(appends) > 1 and change in appends:  # the tests choose which of them gives the item
                given = [picked(each, tests) for each in given]
            if any(each.is_frame for each in given) and change.method == "extend":
                given = [self.escaped(getattr(change.statement, "value", change.statement)) or FRAME]
            if change.method == "append":
                given = [among(each, self._rounds_of(change.statement)) for each in given]
            path = [self.key(each) for each in change.path]
            found = containers.stored(found, path, _Change(change.method, given, tests))
        return found

    def _rounds_of(self, statement: ast.AST) -> Flow:
        """What decides how often a statement runs. An inner loop over a value, such as its words, repeats a row."""
        found = [self.looped_over(each) for each in control.loops(self.source, statement) if isinstance(each, ast.For)]
        inner = [through(each.flow, "FILTER") for each in found[:-1] if not each.members and not each.is_unsure]
        return union([*(each.rows for each in found), *inner])

    def _argument(self, function: Function, name: str) -> Traced:
        if function in self._passed:
            return self._passed[function].get(name, CONSTANT)
        caller = self._running[function][0].f_back if function in self._running else None
        if caller is None or not sites.is_script(caller.f_code.co_filename):
            return CONSTANT
        site = sites.site_of(caller)
        if not (site.source and isinstance(site.node, ast.Call)):
            return CONSTANT
        names = parameters(function)
        position = names.index(name) - (names[0] in ("self", "cls"))
        given = [each.value for each in site.node.keywords if each.arg == name] or site.node.args[position:][:1]
        reader = type(self)(site.source, caller)
        found = reader.trace(given[0]) if given and position >= 0 else CONSTANT
        # An answer is remembered by the site and its caller, so it must not depend on a caller further up.
        is_further = self._running[function][0] is not self._frame or reader.asked_caller
        self.used_values |= reader.used_values or is_further
        self.asked_caller = True
        return found


class _Change:
    """One statement's change to a value: `=`, `+=`, or a method."""

    def __init__(self, method: str, given: list[Traced], tests: list[Traced]) -> None:
        self._method, self._given, self._tests = method, given, tests

    def __call__(self, old: Traced) -> Traced:
        if self._method == "=":
            return picked(either([old, *self._given]), self._tests) if self._tests else self._given[0]
        if self._method != "+=":
            return containers.after_call(self._method, old, self._given, self._tests)
        if old.kind == "array" and arrays.columns_of(old):
            return arrays.cell_by_cell([old, *self._given])
        if old.members or any(each.members for each in self._given):
            return containers.after_call("extend", old, self._given, self._tests)
        return picked(computed([old, *self._given]), self._tests)


def _imported_from(statement: ast.AST, name: str) -> str:
    """What a function imports is not among the globals, so only the statement says what `pd` is."""
    if isinstance(statement, ast.ImportFrom):
        return statement.module or name
    aliases = statement.names if isinstance(statement, ast.Import) else ()
    return next((each.name for each in aliases if each.asname == name), name)
