"""Attaches lineage to the script's objects by id, without changing them or keeping them alive."""

from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import ref

from headwater.tracking.flows import Columns, Flow

_REMEMBERED_NUMBERS = 256

table: dict[int, tuple[Any, object]] = {}
"""By id: the tag, and the weak reference that removes it."""
_forget = table.pop
_numbers: dict[int, tuple[Flow, object]] = {}
readers: dict[str, Callable[[Any], Columns | None]] = {}
"""For each library, what gives the named columns of one of its tagged objects."""


def put(thing: object, tag: object) -> None:
    key = id(thing)
    # A callback written in Python could swallow a KeyboardInterrupt.
    table[key] = tag, ref(thing, partial(_forget, key))


def get(thing: object) -> Any:
    found = table.get(id(thing))
    return found and found[0]


def put_number(number: object, flow: Flow) -> None:
    """A number can't be referred to weakly, so the latest few are held."""
    if len(_numbers) >= _REMEMBERED_NUMBERS:
        _numbers.clear()
    _numbers[id(number)] = flow, number


def get_number(number: object) -> Flow | None:
    found = _numbers.get(id(number))
    return None if found is None else found[0]


def library_of(thing: object) -> str:
    """Of its class or the nearest base that is followed, without touching the object itself."""
    for kind in type(thing).__mro__:
        if (name := str(kind.__module__).partition(".")[0].lstrip("_")) in readers:
            return name
    return ""


def is_frame(thing: object) -> bool:
    """Of a tagged object: it is no array and no model, so it says when data leaves it."""
    kind = type(thing)
    return not (
        kind.__module__.startswith(("numpy", "scipy")) or hasattr(kind, "_from_sequence") or hasattr(kind, "fit")
    )


def columns_of(thing: object) -> Columns | None:
    """None for anything but a followed frame, series, table or relation."""
    if id(thing) not in table or not (library := library_of(thing)):
        return None
    return readers[library](thing)


def clear() -> None:
    table.clear()
    _numbers.clear()
