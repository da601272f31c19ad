"""Pairs a pandas object's lineage with its labels, and tags the results of rules."""

import sys
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from headwater.tracking import melting, tags
from headwater.tracking.adapters.pandas import labels as melted_labels
from headwater.tracking.capture import file_io
from headwater.tracking.capture.calls import Call
from headwater.tracking.flows import NOTHING, Columns, Flow, FrameLineage, union
from headwater.tracking.script import sites
from headwater.tracking.script.found import Traced


class _Types:
    """pandas' classes, once the script has imported it."""

    frame: Any = ()
    series: Any = ()
    index: Any = ()
    data: Any = ()
    array: Any = ()


types = _Types()


class View:
    """A pandas object's lineage and labels. It keeps no reference to the object itself."""

    __slots__ = ("axis", "flows", "labels", "lineage", "name", "rows")

    def __init__(self, thing: Any, lineage: FrameLineage) -> None:
        self.lineage, self.flows, self.rows = lineage, lineage.flows, lineage.rows
        is_frame = isinstance(thing, types.frame)
        self.labels: Any = thing.columns if is_frame else None
        self.name = None if is_frame else thing.name
        self.axis = thing if isinstance(thing, types.index) else thing.index

    @property
    def is_frame(self) -> bool:
        return self.labels is not None

    @property
    def names(self) -> list[Any]:
        return [self.name] if self.labels is None else self.labels.tolist()

    @property
    def values(self) -> Flow:
        return self.flows[0] if len(self.flows) == 1 else union(self.flows)

    @property
    def index(self) -> tuple[Flow, ...]:
        """One flow for each level."""
        return fitted(self.lineage.index, self.axis.nlevels)

    @property
    def header(self) -> tuple[Flow, ...]:
        return () if self.labels is None else fitted(self.lineage.header, self.labels.nlevels)

    def items(self) -> list[tuple[Any, Flow]]:
        return list(zip(self.names, self.flows, strict=True))

    def column(self, label: Any) -> Flow | None:
        if self.labels is None:
            cells = self.lineage.cells
            return cells.get(label) if cells and is_label(label) else None
        try:
            position = self.labels.get_loc(label) if is_label(label) and label in self.labels else None
        except (KeyError, TypeError):
            return None
        return None if position is None else union(self.at(position))

    def at(self, positions: Any) -> tuple[Flow, ...]:
        """The flows that a positional key selects."""
        if isinstance(positions, slice):
            return self.flows[positions]
        if hasattr(positions, "__len__"):
            return tuple(self.flows[each] for each in sys.modules["numpy"].arange(len(self.flows))[positions])
        return (self.flows[positions],)

    def level_number(self, level: Any) -> int | None:
        return number_of(level, list(self.axis.names))

    def level(self, level: Any) -> Flow | None:
        number = self.level_number(level)
        return None if number is None else self.index[number]

    def field(self, label: Any) -> Flow | None:
        """A column, or else a level of the index by its name."""
        found = self.column(label) if self.is_frame else None
        return self.level(label) if found is None and is_label(label) and label in self.axis.names else found

    def key(self, call: Call, key: Any) -> Flow:
        """Something to sort, group or join by: a label, or the values themselves."""
        found = self.field(key)
        return call.flow(key) if found is None else found

    def keys(self, call: Call, keys: Any) -> Flow:
        return union(self.key(call, each) for each in listed(keys))

    def by_label(self, result: Any) -> tuple[Flow, ...]:
        """The flows of those of its columns that the result has."""
        if not self.is_frame or not isinstance(result, types.frame):
            return (self.values,) * width(result)
        labels = result.columns
        if labels is self.labels or labels.is_(self.labels) or (new := labels.tolist()) == self.names:
            return self.flows
        known: dict[Any, Flow] = {}
        for name, flow in self.items():
            known[name] = known[name] | flow if name in known else flow
        return tuple(known.get(name, NOTHING) for name in new)

    def shaped(self, result: Any, flows: Iterable[Flow], rows: Flow = NOTHING) -> FrameLineage:
        """The lineage of a result that has its rows and index."""
        rows = self.rows | rows if rows else self.rows
        cells = self.lineage.cells if self.lineage.cells and isinstance(result, types.series) else None
        return FrameLineage(tuple(flows), rows, index_like(self, result), self._header_of(result), cells)

    def _header_of(self, result: Any) -> tuple[Flow, ...]:
        if not (self.lineage.header and self.is_frame and isinstance(result, types.frame)):
            return self.lineage.header
        return levels_like(self.header, list(self.labels.names), list(result.columns.names))

    def pass_on(self, result: Any, flows: Iterable[Flow], rows: Flow = NOTHING) -> None:
        """Tags such a result."""
        settle(result, self.shaped(result, flows, rows))


def number_of(level: Any, names: list[Any]) -> int | None:
    if level is not None and level in names:
        return names.index(level)
    return level % len(names) if isinstance(level, int) and -len(names) <= level < len(names) else None


def fitted(flows: tuple[Flow, ...], count: int) -> tuple[Flow, ...]:
    return flows if len(flows) == count else (union(flows),) * count


def is_label(value: object) -> bool:
    return isinstance(value, Hashable) and not isinstance(value, slice)


def listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | set | types.index) and not tags.get(value) else [value]


def on_columns(call: Call) -> bool:
    return call.get("axis") in (1, "columns")


def width(thing: Any) -> int:
    return len(thing.columns) if isinstance(thing, types.frame) else 1


def labels_of(thing: Any) -> list[Any]:
    return thing.columns.tolist() if isinstance(thing, types.frame) else [None]


def view(call: Call, thing: Any) -> View:
    """The object's lineage. If untracked code made or changed the object, its lineage is unresolved from here on."""
    lineage = tags.get(thing)
    if type(lineage) is not FrameLineage or len(lineage.flows) != width(thing):
        if isinstance(thing, types.index):
            return View(thing, FrameLineage((NOTHING,)))
        flow = file_io.unknown(call) if type(lineage) is not FrameLineage else call.gap(lineage.whole, _CHANGED)
        lineage = FrameLineage((flow,) * width(thing))
        tags.put(thing, lineage)
    return View(thing, lineage)


_CHANGED = "Its columns were changed by code that is not followed."


def subject(call: Call) -> View:
    """The first argument, as it was before the call."""
    return call.before if type(call.before) is View else view(call, call.args[0])


def note_subject(call: Call) -> None:
    call.before = view(call, call.args[0])


def outcome(call: Call) -> Any:
    return call.args[0] if call.kwargs.get("inplace") or call.name in _IN_PLACE else call.result


_IN_PLACE = frozenset(["__setitem__", "__delitem__", "__init__", "_set_axis", "insert", "isetitem", "update"])


def settle(result: Any, lineage: FrameLineage) -> None:
    """Tags a frame, a series, an index or an array. Anything else has left for plain Python."""
    if melting.labels_in(lineage.rows):
        lineage = melted_labels.selected(result, lineage)
    if isinstance(result, types.data):
        if len(lineage.flows) != width(result):
            raise ValueError("A rule gave the wrong number of columns.")
        tags.put(result, lineage)
        if lineage.index and id(result.index) not in tags.table and any(lineage.index):
            levels = fitted(lineage.index, result.index.nlevels)
            tags.put(result.index, FrameLineage((union(levels),), lineage.rows, levels))
    elif isinstance(result, types.index):
        tags.put(result, lineage)
    elif result is not None:
        leave(result, lineage.whole)


def leave(result: Any, flow: Flow, rows: Flow = NOTHING) -> None:
    if not flow:
        return sites.escape(flow) if sites.escapes.count else None
    if not hasattr(result, "__len__"):
        flow = melting.unmarked(flow)
    if isinstance(result, types.array):
        if result.ndim == 1:
            tags.put(result, FrameLineage((flow,)))
    elif type(result).__name__ in ("float", "float64", "int64", "Timestamp", "Timedelta") and result == result:
        tags.put_number(result, flow)  # NaN and small numbers are shared, so their identity says nothing
    return sites.escape(flow, shape=Traced(flow, rows=rows) if rows else None)


def index_like(source: View, result: Any) -> tuple[Flow, ...]:
    """The flows of the result's index, whose levels are some of the source's."""
    known = source.lineage.index
    axis = getattr(result, "index", None)
    if not known or not isinstance(axis, types.index):
        return ()
    if axis.nlevels == 1 == len(known):
        return () if type(axis).__name__ == "RangeIndex" and axis.name is None and source.axis.name else known
    return levels_like(source.index, list(source.axis.names), list(axis.names))


def levels_like(flows: tuple[Flow, ...], old: list[Any], new: list[Any]) -> tuple[Flow, ...]:
    """Levels are matched by name where they can be, and otherwise from the last."""
    if old != new and all(name in old and old.count(name) == 1 for name in new):
        return tuple(flows[old.index(name)] for name in new)
    return flows[-len(new) :] if len(new) <= len(old) else (NOTHING,) * (len(new) - len(old)) + flows


def across(result: Any, flow_of: Callable[[Any], Flow], rows: Flow) -> FrameLineage:
    """A series whose labels are a frame's columns."""
    cells = {label: flow_of(label) for label in result.index.tolist()}
    return FrameLineage((union(cells.values()),), rows, cells=cells)


def columns_of(thing: Any, *, with_index: bool = False) -> Columns | None:
    lineage = tags.get(thing)
    if type(lineage) is not FrameLineage or not isinstance(thing, types.data) or len(lineage.flows) != width(thing):
        return None
    seen = View(thing, lineage)
    named = [(str(name), flow) for name, flow in seen.items()]
    if with_index:
        named = [(name, flow) for name, flow in zip(seen.axis.names, seen.index, strict=True) if name] + named
    return Columns(named, lineage.rows)


def exported(call: Call, thing: Any) -> Columns | None:
    view(call, thing)
    return columns_of(thing, with_index=True)


def names_of(thing: Any) -> list[str] | None:
    if isinstance(thing, types.frame):
        return [str(name) for name in thing.columns]
    return [str(thing.name)] if isinstance(thing, types.series) else None


def adopt(result: Any, columns: Columns) -> None:
    """Tags a frame or a series that another library, or a reader, has made."""
    known = dict(columns.named)
    if isinstance(result, types.series):
        settle(result, FrameLineage((union(known.values()),), columns.rows))
        return
    names = [str(name) for name in result.columns]
    if len(names) == len(columns.named) and not set(names) <= known.keys() and not any(result.index.names):
        flows = tuple(flow for _, flow in columns.named)
    else:
        flows = tuple(known.get(name, NOTHING) for name in names)
    index = tuple(known.get(str(name), NOTHING) for name in result.index.names)
    settle(result, FrameLineage(flows, columns.rows, index))


def unfollowed(call: Call) -> None:
    """The fallback rule: every input is assumed to reach every output."""
    before = call.before.lineage.whole if type(call.before) is View else NOTHING
    flow, result = call.gap(call.everything() | before), outcome(call)
    for each in result if type(result) in (tuple, list) else [result]:
        if isinstance(each, types.data | types.index):
            settle(each, FrameLineage((flow,) * width(each)))
    if not isinstance(result, types.data):
        sites.escape(call.everything(), is_exact=False)
