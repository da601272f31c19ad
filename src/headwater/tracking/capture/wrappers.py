"""The wrappers that replace a library's functions. Each calls the original once, and never raises a rule's error."""

import keyword
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any
from weakref import ref

from headwater.tracking.capture import recording
from headwater.tracking.capture.calls import Call, LibraryOperation, state
from headwater.tracking.capture.hidden import SHOWN, hidden

Function = Callable[..., Any]


def _prepare(call: Call) -> None:
    try:
        if call.operation.prepare:
            call.operation.prepare(call)
    except Exception as error:
        recording.fault(call.name, error)


def _conclude(call: Call) -> None:
    try:
        call.operation.rule(call)
    except Exception as error:
        fall_back(call, error)


def fall_back(call: Call, error: Exception) -> None:
    with suppress(Exception):
        recording.fault(call.name, error)
        if call.operation.fallback:
            call.operation.fallback(call)


def wrapper_of(operation: LibraryOperation) -> Function:
    original, rule, is_prepared = operation.original, operation.rule, operation.prepare is not None

    @hidden
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        call = None
        try:
            if not state.busy:
                call = Call(operation, args, kwargs)
                state.busy = True
                if is_prepared:
                    _prepare(call)
                    args = call.args
            result = original(*args, **kwargs)
            if call is not None:
                call.result = result
                try:
                    rule(call)
                except Exception as error:
                    fall_back(call, error)
                result = call.result
        finally:
            _ = SHOWN
            if call is not None:
                state.busy = False
        return result

    return wrapper


def observer_of(operation: LibraryOperation) -> Function:
    """For a call that matters even inside a library, and even if it fails, such as a commit."""
    original = operation.original

    @hidden
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        call, was_busy = Call(operation, args, kwargs), state.busy
        call.has_raised = True
        try:
            state.busy = True
            _prepare(call)
            call.result = original(*args, **kwargs)
            call.has_raised = False
        finally:
            _ = SHOWN
            _conclude(call)
            state.busy = was_busy
        return call.result

    return wrapper


class StandIn:
    """Wraps a compiled function. Like the original, it doesn't bind as a method. It also equals the original, since os,
    dask and numba keep tables that are keyed by functions."""

    def __init__(self, operation: LibraryOperation) -> None:
        self.__wrapped__, self._wrapper = operation.original, wrapper_of(operation)
        self.__doc__, self.__module__ = operation.original.__doc__, operation.original.__module__

    @hidden
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            result = self._wrapper(*args, **kwargs)
        finally:
            _ = SHOWN
        return result

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self.__wrapped__

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce__(self) -> str:
        return str(self.__wrapped__.__name__)


def quick_wrapper_of(operation: LibraryOperation, shortcut: Callable[[tuple[Any, ...], Any], bool]) -> Function:
    """For tiny operations, where building a `Call` would slow a loop down. `shortcut(args, result)` handles the simple
    cases, and returns whether it did."""
    original = operation.original

    @hidden
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        is_outer = not state.busy
        try:
            if is_outer:
                state.busy = True
            result = original(*args, **kwargs)
            if is_outer:
                try:
                    is_done = not kwargs and shortcut(args, result)
                except Exception:
                    is_done = False
                if not is_done:
                    call = Call(operation, args, kwargs)
                    call.result = result
                    _conclude(call)
        finally:
            _ = SHOWN
            if is_outer:
                state.busy = False
        return result

    return wrapper


def getter_of(operation: LibraryOperation, shortcut: Callable[[Any, Any, Any], bool]) -> Function:
    """For subscripts, which loops call most. `shortcut` handles the simple cases, and returns whether it did."""
    original = operation.original

    @hidden
    def wrapper(self: Any, key: Any) -> Any:
        call = None
        is_outer = not state.busy
        try:
            if is_outer:
                state.busy = True
                if type(key) is not str and type(key) is not int and operation.prepare:
                    call = Call(operation, (self, key), {})
                    _prepare(call)
                    key = call.args[1]
            elif state.fields is not None and type(key) in (str, int):
                state.fields.add(key)
            result = original(self, key)
            if is_outer:
                try:
                    if not shortcut(self, key, result):
                        call = call or Call(operation, (self, key), {})
                        call.result = result
                        operation.rule(call)
                except Exception as error:
                    call = Call(operation, (self, key), {})
                    call.result = result
                    fall_back(call, error)
        finally:
            _ = SHOWN
            if is_outer:
                state.busy = False
        return result

    return wrapper


def mutator_of(operation: LibraryOperation) -> Function:
    """For a method that can change its object. pandas tells a chained assignment by counting the references to that
    object, so the wrapper hands its own over, and keeps only a weak one."""
    original = operation.original

    @hidden
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        call = subject = None
        try:
            if not state.busy and args:
                call = Call(operation, args, kwargs)
                state.busy = True
                _prepare(call)
                args = call.args
                if "inplace" in kwargs or operation.name in ("__setitem__", "update"):
                    subject, call.args = _weakly(args[0]), args[1:]
            if args and (subject or call is None) and (relay := _relay(len(args), *kwargs)):
                box = [*reversed(args)]
                del args
                result = relay(original, box, kwargs)
            else:
                result = original(*args, **kwargs)
            if call is not None:
                call.result = result
                if subject:
                    call.args = (subject(), *call.args)
                _conclude(call)
        finally:
            _ = SHOWN
            if call is not None:
                state.busy = False
        return result

    return wrapper


def _weakly(thing: object) -> Callable[[], object]:
    try:
        return ref(thing)
    except TypeError:
        return lambda: thing


@lru_cache(512)
def _relay(count: int, *names: str) -> Function | None:
    """A call written out in full, since one made with `*args` keeps its arguments in a tuple meanwhile."""
    if not all(name.isascii() and name.isidentifier() and not keyword.iskeyword(name) for name in names):
        return None
    arguments = ", ".join(["box.pop()"] * count + [f"{name}=named[{name!r}]" for name in names])
    scope: dict[str, Any] = {"SHOWN": SHOWN, "__name__": __name__}
    body = f" try:\n  result = function({arguments})\n finally:\n  _ = SHOWN\n return result"
    exec(compile(f"def relay(function, box, named):\n{body}", __file__, "exec"), scope)
    relay: Function = hidden(scope["relay"])
    return relay


def followed(function: Function, enter: Function, leave: Function) -> Function:
    """The script's own function, as a library calls it back. If `enter(args)` is true, what it does is followed,
    and `leave(result)` hears of the outcome."""

    @hidden
    def callback(*args: Any, **kwargs: Any) -> Any:
        was_busy, is_followed = state.busy, False
        try:
            try:
                is_followed = enter(args)
            except Exception as error:
                recording.fault("a callback", error)
            if is_followed:
                state.busy = False
            result = function(*args, **kwargs)
            if is_followed:
                state.busy = True
                try:
                    leave(result)
                except Exception as error:
                    recording.fault("a callback", error)
        finally:
            _ = SHOWN
            state.busy = was_busy
        return result

    return callback


class Drained:
    """Wraps an iterator that a library is about to consume, and keeps its items for the rule."""

    def __init__(self, items: Iterator[Any]) -> None:
        self._items = items
        self.seen: list[Any] = []

    def __iter__(self) -> "Drained":
        return self

    @hidden
    def __next__(self) -> Any:
        was_busy, state.busy = state.busy, False
        try:
            item = next(self._items)
            self.seen.append(item)
        finally:
            _ = SHOWN
            state.busy = was_busy
        return item


def tagging(items: Generator[Any, None, None], tag: Callable[[Any], None]) -> Generator[Any, None, None]:
    """A library's generator, with each item tagged on its way out."""

    def tagged() -> Generator[Any, None, None]:
        try:
            while box := _next_of(items, tag):
                yield box.pop()
        except BaseException as error:
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        finally:
            items.close()

    wrapped: Any = tagged()
    wrapped.__name__, wrapped.__qualname__ = getattr(items, "__name__", ""), getattr(items, "__qualname__", "")
    return wrapped  # type: ignore[no-any-return]


@hidden
def _next_of(items: Iterator[Any], tag: Callable[[Any], None]) -> list[Any]:
    was_busy, state.busy = state.busy, True
    box = []
    try:
        for item in items:
            box.append(item)
            try:
                tag(item)
            except Exception as error:
                recording.fault("an iterator", error)
            break
    finally:
        _ = SHOWN
        state.busy = was_busy
    return box
