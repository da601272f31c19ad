"""Finds the datasets that can reach what the script is writing or drawing, by following its names backwards."""

import ast
import io
from itertools import islice
from types import FrameType, ModuleType
from typing import Any

from headwater.tracking import tags
from headwater.tracking.flows import NOTHING, Columns, Fitted, Flow, FrameLineage, union
from headwater.tracking.script import control, sites
from headwater.tracking.script.syntax import Binding, Function, ScriptSource, parameters, start

_MOST_STEPS = 5_000
_MOST_ITEMS = 50
_WRITING_THEIR_ARGUMENTS = ("writerow", "writerows", "writeheader", "writelines", "write_text", "write_bytes")
_BUFFERS = (io.StringIO, io.BytesIO)

_gathered: dict[tuple[ast.AST, sites.Site], Flow] = {}
"""By a writing call and a site: all that had left a frame there when that call was last searched."""


def clear() -> None:
    _gathered.clear()


def of_call(frame: FrameType) -> Flow | None:
    """What goes into the call that this frame is making. None if that is nothing but constants."""
    site = sites.site_of(frame)
    if not (site.source and site.node):
        return NOTHING
    search, node = _Search(site.source, frame, site.node), site.node
    if isinstance(node, ast.Call):
        method = node.func if isinstance(node.func, ast.Attribute) else None
        is_file = method and (method.attr in _WRITING_THEIR_ARGUMENTS or _root(method.value) == "open")
        receiver = [method.value] if method and not is_file else []
        search.follow([*receiver, *node.args, *node.keywords])
    elif isinstance(node, ast.With):  # a writer that saves when it is closed
        search.follow(node.body)
    else:
        search.follow([node])
    return None if search.is_constant and not search.flow else search.flow


def here() -> Flow:
    frame = sites.script_frame()
    return (frame and of_call(frame)) or NOTHING


def _held_by(value: Any, depth: int = 2) -> Flow | None:
    """The flow of a followed object, or of a container that holds some."""
    tag = tags.get(value)
    if known := tag if isinstance(tag, FrameLineage | Columns | Fitted) else tags.columns_of(value):
        return known.whole
    if depth and type(value) in (list, tuple, dict):
        items = islice(value.values() if type(value) is dict else value, _MOST_ITEMS)
        return union(filter(None, (_held_by(each, depth - 1) for each in items))) or None
    return None


class _Search:
    def __init__(self, source: ScriptSource, frame: FrameType, here: ast.AST) -> None:
        self._source, self._frame, self._here = source, frame, here
        self._seen: set[tuple[ast.AST, bool]] = set()
        self._limit: Flow | None = None
        """Inside one of the script's functions: what has left a frame for the call in hand, and not for others."""
        self._is_cumulative = False
        self.flow, self.is_constant = NOTHING, True

    def follow(self, nodes: Any, *, gathers: bool = False, has_left: bool = False) -> None:
        """`gathers`: every round of a loop counts. `has_left`: what left the frames here is known already."""
        for node in nodes:
            if (node, gathers) in self._seen or len(self._seen) > _MOST_STEPS:
                continue
            self._seen.add((node, gathers))
            is_repeated = gathers or isinstance(node, ast.ListComp | ast.DictComp | ast.SetComp | ast.GeneratorExp)
            if site := sites.escapes.at(node):
                self._take(site, gathers=is_repeated)
            self.is_constant &= not isinstance(node, ast.Call | ast.Attribute)
            if isinstance(node, ast.Name):
                self._name(node, gathers, has_left)
            elif not (site and site.recent[-1].members):  # a query's rows owe nothing to what else its cursor has run
                self.follow(ast.iter_child_nodes(node), gathers=is_repeated, has_left=has_left or site is not None)

    def _take(self, site: sites.Site, *, gathers: bool) -> None:
        """Where a loop writes one file after another, what it gathered for the earlier ones is left out."""
        earlier = _gathered.get((self._here, site), NOTHING)
        _gathered[self._here, site] = site.ever
        flow = site.latest | (site.ever if self._is_cumulative else site.ever - earlier) if gathers else site.latest
        if self._limit is not None:
            allowed = {at for at, _, _ in self._limit}
            flow = frozenset(origin for origin in flow if origin[0] in allowed)
        self.flow |= flow

    def _is_made_anew(self, bindings: list[Binding]) -> bool:
        """Whether a container starts empty each time round the loop or the function that writes it."""
        repeated = [
            each for each in self._source.ancestors(self._here) if isinstance(each, ast.For | ast.While | Function)
        ]
        made = [each.statement for each in bindings if each.kind == "is"]
        return any(outer in self._source.ancestors(each) for each in made for outer in repeated)

    def _is_current(self, name: ast.Name) -> bool:
        """Whether the variable still holds what it held there."""
        home = self._source.home(name)
        if not (isinstance(home, ast.Module) or home in self._source.ancestors(self._here)):
            return False
        return not any(
            each.kind in ("is", "in")
            and (start(name) < start(each.statement) < start(self._here) or self._replaces(each, name))
            for each in self._source.bindings.get((home, name.id), [])
        )

    def _replaces(self, binding: Binding, name: ast.Name) -> bool:
        """As in `x = f(x)`."""
        statement, ancestors = binding.statement, self._source.ancestors
        return binding.kind == "is" and statement in ancestors(name) and statement not in ancestors(self._here)

    def _name(self, name: ast.Name, gathers: bool, has_left: bool) -> None:
        if not isinstance(name.ctx, ast.Load):
            return
        value = sites.variables(self._frame, [name.id]).get(name.id) if self._is_current(name) else None
        kind = type(value)
        if (held := _held_by(value)) is not None:
            self.flow |= NOTHING if has_left else held
            if isinstance(tags.get(value), FrameLineage) and kind.__module__ != "numpy":
                return
        is_destination = issubclass(kind, io.IOBase) and kind not in _BUFFERS and _is_for_writing(value)
        if is_destination or issubclass(kind, ModuleType) or kind.__name__ in ("writer", "DictWriter"):
            return
        bindings, home = self._source.reaching(name), self._source.home(name)
        is_parameter = isinstance(home, Function) and name.id in parameters(home)
        if not is_parameter and all(each.kind in ("import", "changed") for each in bindings):
            return  # a class or a function, such as `Path`, keeps nothing from its other calls
        for each in bindings:
            is_change = each.kind == "changed"
            if each.kind == "in" and (site := sites.escapes.at(each.statement)):
                self._take(site, gathers=gathers)
            outer = self._limit, self._is_cumulative
            if each.kind == "def" and isinstance(call := self._source.parents[name], ast.Call) and call.func is name:
                self._limit = site.ever if (site := sites.escapes.at(call)) else NOTHING
            self._is_cumulative |= is_change and not self._is_made_anew(bindings)
            tests = control.guards(self._source, each.statement) if is_change else []
            self.follow([*each.values, *tests], gathers=gathers or is_change, has_left=has_left and each.kind == "def")
            self._limit, self._is_cumulative = outer
        if kind in _BUFFERS or (kind.__module__ != "builtins" and self._here in self._source.ancestors(name)):
            self._parts(name, is_buffer=kind in _BUFFERS)
        if isinstance(home, Function) and is_parameter and home is self._source.scope(self._here):
            self._argument(home, name.id)

    def _parts(self, name: ast.Name, *, is_buffer: bool) -> None:
        """An object is also filled through its parts, as a workbook is through `sheet = book.active`."""
        own = self._source.reaching(name)
        made = max((start(each.statement) for each in own if each.kind == "is"), default=(0, 0, 0))
        for (scope, other), bindings in list(self._source.bindings.items()):
            if scope is not self._source.home(name) or other == name.id:
                continue
            is_part = False
            for each in sorted(bindings, key=lambda each: start(each.statement)):
                if not made < start(each.statement) < start(self._here):
                    continue
                if each.kind == "is":
                    names = [node.id for node in ast.walk(each.values[0]) if isinstance(node, ast.Name)]
                    is_part = name.id in names if is_buffer else _root(each.values[0]) == name.id
                elif is_part and each.kind == "changed":
                    self.follow(each.values, gathers=True)

    def _argument(self, function: Function, name: str) -> None:
        self.is_constant = False
        caller = self._frame.f_back and sites.script_frame(self._frame.f_back)
        site = caller and sites.site_of(caller)
        if not (caller and site and site.source and isinstance(site.node, ast.Call)):
            return
        names = parameters(function)
        position = names.index(name) - (names[0] in ("self", "cls"))
        given: list[Any] = [each for each in site.node.keywords if each.arg == name]
        search = _Search(site.source, caller, site.node)
        if len(self._seen) < _MOST_STEPS and caller.f_code is not self._frame.f_code:
            search.follow(given or ([site.node.func] if position < 0 else site.node.args[position:][:1]))
        self.flow |= search.flow


def _root(node: ast.AST) -> str | None:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return getattr(node, "id", None)


def _is_for_writing(file: Any) -> bool:
    return not file.closed and file.writable()
