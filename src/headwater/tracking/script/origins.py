"""Traces a plain Python value that the script passes to a library back to its source columns.

The script's text is read backwards from the call, and the structure of lists, dicts and rows is followed. Where the
text doesn't show which columns a value has, only the datasets are kept, as assumed.
"""

import ast
from collections.abc import Callable, Hashable, Sequence
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from headwater.tracking import tags
from headwater.tracking.flows import NOTHING, Flow, FlowGap, direct_sources, opaque, through
from headwater.tracking.script import control, sites
from headwater.tracking.script.found import CONSTANT, FRAME, Traced, at, computed, joined, unsure
from headwater.tracking.script.reading import ValueTracer
from headwater.tracking.script.syntax import source_of
from headwater.tracking.script.tracer import MOST_STEPS

_THROUGH_PYTHON = "Its values pass through plain Python."
_UNSEEN = "Its values come from code that is not followed."


class Assigned(NamedTuple):
    """In a path: the value given to a column, by a subscript or by a keyword of `assign`."""

    column: str


def _asked(question: Hashable, answer: Callable[[ValueTracer, Any], Traced]) -> Traced | None:
    """About the node that the script is running. None if there is no text to read."""
    frame = sites.script_frame()
    site = frame and sites.site_of(frame)
    if not (frame and site and site.node and site.source):
        return None
    caller = frame.f_back
    key = (question, id(caller.f_code), caller.f_lasti) if caller else question
    known = site.answers.get(key)
    if known and known[0] == sites.escapes.count:
        return known[1]
    reader = ValueTracer(site.source, frame)
    found = answer(reader, site.node)
    if not reader.used_values and len(site.answers) < MOST_STEPS:
        site.answers[key] = sites.escapes.count, found
    return found


def _operand(reader: ValueTracer, node: ast.AST, place: Hashable) -> Traced:
    """The argument at a keyword, or at a position from the end. Failing that, all the operands that are no frames."""
    parent = reader.source.parents.get(node)
    if isinstance(place, Assigned):
        place = place.column if isinstance(node, ast.Call) else -1
    if isinstance(node, ast.Call):
        named = {each.arg: each.value for each in node.keywords}
        if isinstance(place, str) and place in named:
            return reader.trace(named[place])
        if isinstance(place, int) and not any(isinstance(each, ast.Starred) for each in node.args):
            if -place <= len(node.args):
                return reader.trace(node.args[place])
            if isinstance(node.func, ast.Attribute):
                return reader.trace(node.func.value)
        if isinstance(place, str) and None in named:
            return at(reader.trace(named[None]), place)
        found = joined(map(reader.trace, [*node.args, *named.values()]))
        return found if direct_sources(found.flow) < 2 else unsure(found)
    if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.ctx, ast.Store):
        if place != -1:
            return reader.trace(node.slice) if isinstance(node, ast.Subscript) else CONSTANT
        if isinstance(parent, ast.AugAssign):
            return computed([reader.escaped(node) or CONSTANT, reader.trace(parent.value)])
        if isinstance(parent, ast.Assign | ast.AnnAssign) and parent.value:
            return reader.trace(parent.value)
        statement = reader.source.parents.get(parent or node)
        if isinstance(parent, ast.Tuple | ast.List) and isinstance(statement, ast.Assign):
            return at(reader.trace(statement.value), parent.elts.index(node))
        return unsure(Traced(sites.escapes.everything))
    if isinstance(node, ast.Subscript) and place == -1:
        return reader.trace(node.slice)
    operands = [node.value] if isinstance(node, ast.AugAssign) else ast.iter_child_nodes(node)
    parts = [reader.trace(each) for each in operands if isinstance(each, ast.expr)]
    plain = [each for each in parts if not each.is_frame]
    return plain[0] if len(plain) == 1 else joined(plain) if plain or not parts else FRAME


def traced(path: Sequence[Hashable]) -> Traced:
    """The value at a path: an argument's place in the running call, and then keys inside it."""
    place = path[0] if path else None
    found = _asked(place, lambda reader, node: _operand(reader, node, place))
    if found is None:
        return unsure(Traced(sites.escapes.everything))
    for key in path[1:]:
        found = at(found, key)
    return found


def flow_of(found: Traced, *, is_data: bool = False) -> Flow:
    if found.is_unsure:
        return opaque(found.flow, FlowGap(sites.location(), _THROUGH_PYTHON))
    if is_data and found.is_frame:
        return opaque(sites.escapes.everything, FlowGap(sites.location(), _UNSEEN))
    return found.flow


def of(value: object, path: Sequence[Hashable], is_data: bool) -> Flow:
    frame = sites.script_frame()
    if frame is None:
        return flow_of(FRAME, is_data=is_data)
    site = sites.site_of(frame)
    # Small numbers are shared, and so is a constant that a condition has chosen.
    if id(value) in site.constants and (site.node is None or _is_written_at(site.node, value)):
        return NOTHING
    if type(value) is FunctionType:
        site.answers.clear()  # it may be another function each time
    return flow_of(traced(path), is_data=is_data)


def _is_written_at(node: ast.AST, value: object) -> bool:
    operands = ast.iter_child_nodes(node) if type(value) is not int else ()
    return any(isinstance(each, ast.Constant) and each.value == value for each in operands)


def of_operand(value: object) -> Flow:
    """For a plain value that is a call's last argument."""
    if not sites.escapes.count:
        return NOTHING
    return tags.get_number(value) or of(value, (-1,), False)


def of_variable(name: str) -> Flow:
    """For a name inside a string, as in `query("x > @limit")`."""

    def answer(reader: ValueTracer, place: ast.AST) -> Traced:
        node = ast.copy_location(ast.Name(name, ast.Load()), place)
        reader.source.parents[node] = place
        try:
            return reader.trace(node)
        finally:
            del reader.source.parents[node]

    return flow_of(_asked(("variable", name), answer) or CONSTANT)


def of_conditions() -> Flow:
    """What decides in which rounds of a loop the running statement runs."""

    def answer(reader: ValueTracer, node: ast.AST) -> Traced:
        loops = control.loops(reader.source, node)
        if not loops:
            return CONSTANT
        tests = set(control.guards(reader.source, node)) - set(control.guards(reader.source, loops[-1]))
        rounds = [reader.looped_over(loop).rows for loop in loops if isinstance(loop, ast.For)]
        return joined([*map(reader.trace, tests), *(Traced(through(rows, "FILTER")) for rows in rounds)])

    return flow_of(_asked("conditions", answer) or CONSTANT) if sites.escapes.count else NOTHING


class _SurroundingsTracer(ValueTracer):
    """Leaves out the frames inside the applied function. What left those may be from another call of it."""

    def _is_inside(self, node: ast.AST) -> bool:
        return all(any(each in self._passed for each in self.source.ancestors(at)) for at in (node, *self._calls))

    def site_at(self, node: ast.AST) -> sites.Site | None:
        return None if self._is_inside(node) else super().site_at(node)

    def value(self, node: ast.AST) -> Traced:
        found = super().value(node)
        return CONSTANT if found.is_frame and self._is_inside(node) else found


def of_surroundings(function: Any) -> Flow:
    """What a function of the script's takes from the plain values around it."""
    return flow_of(of_result(function, CONSTANT, _SurroundingsTracer) or CONSTANT)


def of_result(function: Any, row: Traced, tracer: type[ValueTracer] = ValueTracer) -> Traced | None:
    """What a function of the script's gives for a row. None if its text can't be found."""
    is_bound = type(function) is MethodType
    function = function.__func__ if is_bound else function
    code, frame = getattr(function, "__code__", None), sites.script_frame()
    source = source_of(code.co_filename) if code and type(function) is FunctionType else None
    candidates = source.functions.get(code.co_firstlineno, []) if source and code else []
    if code and len(candidates) > 1:  # several lambdas on one line
        places = {(line, column) for line, _, column, _ in code.co_positions()}
        candidates = [each for each in candidates if isinstance(each, ast.Lambda) and _starts_in(each.body, places)]
    if not (source and frame and len(candidates) == 1):
        return None
    return tracer(source, frame, function.__globals__).applied(candidates[0], row, is_bound)


def _starts_in(node: ast.expr, places: set[tuple[int | None, int | None]]) -> bool:
    return (node.lineno, node.col_offset) in places
