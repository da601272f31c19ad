"""Tracks the script's own functions when pandas calls them, by tagging their arguments and reading their results."""

# ruff: noqa: SLF001 - pandas has no public way to evaluate an expression

import functools
from collections.abc import Callable, Hashable
from contextlib import suppress
from types import CodeType, FunctionType, MethodType
from typing import Any

from headwater.tracking import tags
from headwater.tracking.adapters.pandas.views import View, across, types, view
from headwater.tracking.capture.calls import Call, known_flow, state
from headwater.tracking.capture.wrappers import followed
from headwater.tracking.flows import NOTHING, Flow, FrameLineage, derived
from headwater.tracking.script import origins, sites
from headwater.tracking.script.found import Traced, holding

_DEEPEST = 3


class Watch:
    """Collects the lineage from all the calls of one callback."""

    def __init__(self, call: Call, function: Any, tag: Callable[[Any], None] | None, *, is_sampled: bool) -> None:
        self.function, self._call, self._tag, self._is_sampled = (
            unwrapped(function),
            Call(call.operation, (), {}),
            tag,
            is_sampled,
        )
        self._outer: set[Flow] | None = None
        self._taken: set[Flow] = set()
        self._is_resting = False
        self.values = NOTHING
        """What the results are made from."""
        self.rows = NOTHING
        self.by_label: dict[Hashable, Flow] = {}
        """Where the results are frames, or series with a label for each column to be."""
        self.index: tuple[Flow, ...] = ()
        self.last: Any = None
        self.keeps_last = False
        self.fields: set[Hashable] = set()
        self.is_by_row = False

    def enter(self, args: tuple[Any, ...]) -> bool:
        if self._is_resting:
            return False
        state.fields = None
        if self._tag and args:
            self._tag(args[0])
        self._outer, sites.collected.flows = sites.collected.flows, self._taken
        return True

    def leave(self, result: Any) -> None:
        sites.collected.flows = self._outer
        self.last = result if self.keeps_last else None
        if isinstance(result, types.data):
            seen = view(self._call, result)
            self.values, self.rows = self.values | seen.values, self.rows | seen.rows
            self.index = seen.lineage.index or self.index
            for label, flow in seen.items() if seen.is_frame else (seen.lineage.cells or {}).items():
                self.by_label[label] = self.by_label.get(label, NOTHING) | flow
        elif isinstance(result, types.array) and (known := known_flow(result)):
            self.values |= known
        else:
            self.values |= derived(*self._taken)
            # One call shows the function's ways. From then on it runs at full speed, and only fields are noted.
            self._is_resting = self._is_sampled
            state.fields = self.fields if self._is_resting and self.is_by_row else None
        self._taken.clear()


def is_own(function: Any) -> bool:
    """A function of the script's. pandas knows others, such as `np.sum`, by their identity."""
    return _is_in_script(unwrapped(_unbound(function)))


def _unbound(function: Any) -> Any:
    while isinstance(function, functools.partial | MethodType):
        function = function.func if isinstance(function, functools.partial) else function.__func__
    return function


def _is_in_script(function: Any) -> bool:
    function = _unbound(function)
    return type(function) is FunctionType and sites.is_script(function.__code__.co_filename)


def unwrapped(function: Any) -> Any:
    """The script's function inside a library's wrapper, such as a progress bar's."""
    if type(function) is not FunctionType or _is_in_script(function) or watch_of(function):
        return function
    own = list(filter(_is_in_script, _enclosed(function)))
    return own[0] if len(own) == 1 else function


def watched(call: Call, function: Any, tag: Callable[[Any], None] | None, *, is_sampled: bool = False) -> Any:
    watch = Watch(call, function, tag, is_sampled=is_sampled)
    callback: Any = functools.update_wrapper(followed(function, watch.enter, watch.leave), function)
    if isinstance(function, functools.partial):
        callback.__name__ = getattr(function.func, "__name__", "")
    callback.headwater_watch = watch
    return callback


def watch_of(value: Any) -> Watch | None:
    return vars(value).get("headwater_watch") if type(value) is FunctionType else None


def replace_functions(call: Call, make: Callable[[Any], Any]) -> None:
    """Swaps the script's functions among the arguments, in lists, tuples and dicts too."""
    call.args = (*call.args[:1], *(_swapped(each, make) for each in call.args[1:]))
    for name, value in call.kwargs.items():
        call.kwargs[name] = _swapped(value, make)


def _swapped(value: Any, make: Callable[[Any], Any], depth: int = _DEEPEST) -> Any:
    if is_own(value):
        return make(value)
    if not depth or not isinstance(value, list | tuple | dict) or len(value) > 1000:
        if type(value).__name__ == "NamedAgg" and is_own(value.aggfunc) and not getattr(value, "args", ()):
            return type(value)(value.column, make(value.aggfunc), **getattr(value, "kwargs", {}))
        return value
    old = list(value.values() if isinstance(value, dict) else value)
    new = [_swapped(each, make, depth - 1) for each in old]
    if all(before is after for before, after in zip(old, new, strict=True)):
        return value
    if isinstance(value, dict):
        return dict(zip(value, new, strict=True))
    return type(value)(*new) if hasattr(value, "_fields") else type(value)(new)


def part_tagger(source: View) -> Callable[[Any], None]:
    """For the pieces of a frame that pandas hands out: its groups, its columns or a copy."""

    def tag(part: Any) -> None:
        if isinstance(part, types.frame):
            source.pass_on(part, source.by_label(part))
        elif isinstance(part, types.series):
            flow = source.column(part.name) if source.is_frame else None
            source.pass_on(part, [source.values if flow is None else flow])

    return tag


def row_tagger(source: View) -> Callable[[Any], None]:
    made: list[FrameLineage] = []

    def tag(row: Any) -> None:
        if isinstance(row, types.series):
            made[:] = made or [across(row, lambda label: source.column(label) or NOTHING, source.rows)]
            tags.put(row, made[0])

    return tag


def note_callables(call: Call) -> None:
    """For `frame[lambda d: …]` and its like, whose function is called once, on the frame itself."""

    def make(function: Any) -> Any:
        callback = watched(call, function, None)
        callback.headwater_watch.keeps_last = True
        return callback

    keys = call.args[1] if len(call.args) > 1 and type(call.args[1]) is tuple else ()
    if any(type(each) is FunctionType for each in (*call.operands, *keys)):
        replace_functions(call, make)
    elif any(type(each).__name__ == "Expression" for each in (*call.operands, *keys)):
        call.args = (call.args[0], *(_evaluated(each, make) for each in call.args[1:]))


def _evaluated(value: Any, make: Callable[[Any], Any]) -> Any:
    """`pd.col` expressions are evaluated as functions are."""
    if type(value) is tuple:
        return tuple(_evaluated(each, make) for each in value)
    return make(value._eval_expression) if type(value).__name__ == "Expression" else value


def value_of(argument: Any) -> Any:
    """The argument, or what it gave if it is a function."""
    watch = watch_of(argument)
    return watch.last if watch else argument


def flow_of(call: Call, argument: Any) -> Flow:
    watch = watch_of(argument)
    return watch.values | watch.rows if watch else call.flow(argument)


def plain_values(function: Any) -> Flow:
    """What a function takes from the numbers and dicts around it. Only its text shows that, even if it was watched."""
    watch = watch_of(function)
    if not sites.escapes.count or (watch and watch.by_label):  # a frame that it makes has traced them already
        return NOTHING
    own = watch.function if watch else unwrapped(function)
    return origins.of_surroundings(_unbound(own)) if is_own(own) else NOTHING


def uses_frames(function: Any, depth: int = 2) -> bool:
    """Whether it names a frame or a series of the script's, as a look-up would."""
    if isinstance(function := unwrapped(function), functools.partial):
        held = [*function.args, *function.keywords.values(), function.func]
    elif isinstance(function, MethodType):
        held = [*getattr(function.__self__, "__dict__", {}).values(), function.__func__]
    elif is_own(function):
        held = [function.__globals__.get(name) for name in _names(function.__code__)]
        held += [*(function.__defaults__ or ()), *_enclosed(function)]
    else:
        return False
    return any(id(each) in tags.table or (depth and uses_frames(each, depth - 1)) for each in held)


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(each) for each in code.co_consts if isinstance(each, CodeType)))


def _enclosed(function: FunctionType) -> list[Any]:
    found = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            found.append(cell.cell_contents)
    return found


def row_of(source: View) -> Traced:
    return holding({label: Traced(flow) for label, flow in source.items()}, kind="row")


def fields_read(source: View, watch: Watch, *, by_position: bool) -> Flow:
    """What a function that was applied to each row was seen to read."""
    read = {label: source.column(label) for label in watch.fields}
    if by_position:
        read |= {label: source.flows[label] for label in watch.fields if read[label] is None and type(label) is int}
    return watch.values | derived(*filter(None, read.values()))
