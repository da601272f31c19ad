"""One intercepted call to a library, with the lineage of its arguments."""

import inspect
import threading
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

from headwater.tracking import tags
from headwater.tracking.flows import NOTHING, Fitted, Flow, FlowGap, FrameLineage, opaque, union
from headwater.tracking.script import origins, sites
from headwater.tracking.script.found import Traced
from headwater.tracking.script.origins import Assigned

Rule = Callable[["Call"], Any]
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_DEEPEST = 3
_LONGEST_SEARCHED = 200


class _State(threading.local):
    busy = False
    """Inside a library, whose calls to itself are not followed."""
    fields: set[Hashable] | None = None
    """While a function is applied row by row: the fields that it has read."""


state = _State()


class LibraryOperation:
    """A library's function, with the rule for its lineage."""

    def __init__(self, name: str, original: Any, rule: Rule, prepare: Rule | None, fallback: Rule | None) -> None:
        self.name, self.original = name, original
        self.rule, self.prepare, self.fallback = rule, prepare, fallback

    @cached_property
    def positions(self) -> dict[str, int]:
        try:
            parameters = inspect.signature(self.original).parameters.values()
        except (TypeError, ValueError):
            return {}
        return {each.name: n for n, each in enumerate(parameters) if each.kind in _POSITIONAL}


class Call:
    __slots__ = ("args", "before", "has_raised", "held", "kwargs", "operation", "result")

    def __init__(self, operation: LibraryOperation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.operation, self.args, self.kwargs = operation, args, kwargs
        self.result: Any = None
        self.before: Any = None
        """Whatever the operation's `prepare` noted."""
        self.has_raised = False
        self.held: object = None
        """Something that must live as long as the call, and no longer."""

    @property
    def name(self) -> str:
        return self.operation.name

    def get(self, name: str, default: Any = None) -> Any:
        if name in self.kwargs:
            return self.kwargs[name]
        position = self.operation.positions.get(name)
        return self.args[position] if position is not None and position < len(self.args) else default

    def at(self, position: int, *names: str) -> Any:
        """For functions whose signature can't be read, or differs between versions."""
        if position < len(self.args):
            return self.args[position]
        return next((self.kwargs[name] for name in names if name in self.kwargs), None)

    @property
    def operands(self) -> tuple[Any, ...]:
        """The arguments after the first."""
        return (*self.args[1:], *self.kwargs.values()) if self.kwargs else self.args[1:]

    def flow(self, value: Any, *, is_data: bool = False) -> Flow:
        """All that an argument, or a part of one, is made from. `is_data` says that it fills a column."""
        if value is None or value is True or value is False:
            return NOTHING
        if (known := known_flow(value)) is not None:
            return known
        if type(value) in (list, tuple, dict) and len(value) <= _LONGEST_SEARCHED:
            parts = _flattened(value)
            if any(id(each) in tags.table for each in parts):
                return union(map(self.flow, parts))
        if not sites.escapes.count and not is_data:
            return NOTHING
        return origins.of(value, self._path_to(value), is_data)

    def part(self, holder: Any, *keys: Hashable) -> Flow:
        """The flow of the item under `keys` in an argument. A search by identity would confuse equal small numbers."""
        value = holder
        for key in keys:
            value = value.get(key) if type(value) is dict else value[key]
        if known_flow(value) is None and type(value) not in (list, tuple, dict) and (path := self._path_to(holder)):
            return origins.of(value, (*path, *keys), False) if sites.escapes.count else NOTHING
        return self.flow(value)

    def traced(self, value: object) -> Traced:
        """A plain argument, with its structure."""
        return origins.traced(self._path_to(value))

    def gap(self, flow: Flow, reason: str | None = None) -> Flow:
        return opaque(flow, FlowGap(sites.location(), reason or f"{self.name}() is not followed."))

    def everything(self) -> Flow:
        """What all the arguments are made from."""
        found = [known_flow(each) for value in (*self.args, *self.kwargs.values()) for each in _flattened(value)]
        return union(flow for flow in found if flow)

    def _path_to(self, value: object) -> tuple[Hashable, ...]:
        """A keyword, or a position counted from the end, and then keys and positions inside that argument."""
        if self.name == "__setitem__" and value is self.args[-1] and type(self.args[1]) is str:
            return (Assigned(self.args[1]),)
        for position, argument in enumerate(self.args, -len(self.args)):
            if argument is value:
                return (position,)
        places: list[tuple[Hashable, Any]] = [*self.kwargs.items(), *enumerate(self.args, -len(self.args))]
        for place, argument in places:
            if (path := _search(argument, value, _DEEPEST)) is not None:
                return (place, *path)
        return ()


def known_flow(value: object) -> Flow | None:
    tag = tags.get(value)
    if tag is None:
        return tags.get_number(value)
    if type(tag) in (FrameLineage, Fitted):
        return tag.whole  # type: ignore[no-any-return]
    columns = tags.columns_of(value)
    return None if columns is None else columns.whole


def _flattened(value: Any) -> list[Any]:
    if type(value) is dict:
        value = list(value.values())
    return list(value[:_LONGEST_SEARCHED]) if type(value) in (list, tuple) else [value]


def _search(holder: Any, value: object, depth: int) -> tuple[Hashable, ...] | None:
    if holder is value:
        return ()
    if depth and type(holder) in (dict, list, tuple) and len(holder) <= _LONGEST_SEARCHED:
        for key, item in holder.items() if type(holder) is dict else enumerate(holder):
            if (path := _search(item, value, depth - 1)) is not None:
                return (key, *path)
    return None
