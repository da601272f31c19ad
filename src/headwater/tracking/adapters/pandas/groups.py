"""`groupby`, `resample`, and rolling, expanding and weighted windows."""

from dataclasses import dataclass, replace
from typing import Any

from headwater.tracking import melting, tags
from headwater.tracking.adapters.pandas import callbacks
from headwater.tracking.adapters.pandas.reshaping import key_flow
from headwater.tracking.adapters.pandas.views import (
    View,
    fitted,
    is_label,
    labels_of,
    listed,
    settle,
    subject,
    types,
    view,
    width,
)
from headwater.tracking.capture import file_io
from headwater.tracking.capture.calls import Call, known_flow
from headwater.tracking.capture.wrappers import tagging
from headwater.tracking.flows import NOTHING, Flow, FrameLineage, aggregated, chosen, derived, through, union
from headwater.tracking.script import sites
from headwater.tracking.script.found import FRAME, Traced, holding, tuple_of

_ROW_COUNTS = ("size", "cumcount", "ngroup")


@dataclass(frozen=True)
class Grouped:
    source: View
    keys: tuple[Flow, ...] = ()
    names: tuple[Any, ...] = ()
    """Of the keys, as the result's columns would have them."""
    selected: Flow | None = None
    """The one column that was taken from the groups."""
    order: Flow = NOTHING
    """What a window is measured along."""
    as_index: bool = True

    @property
    def rows(self) -> Flow:
        return self.source.rows | through(union(self.keys), "GROUP_BY")

    @property
    def window(self) -> Flow:
        return through(union(self.keys) | self.order, "WINDOW")

    def across_rows(self, flow: Flow) -> Flow:
        return melting.unmarked(flow, union(self.keys))

    def column(self, label: Any) -> Flow | None:
        if self.selected is not None or not self.source.is_frame:
            return self.source.values if self.selected is None else self.selected
        found = self.source.column(label)
        return self.column(label[:-1] if len(label) > 2 else label[0]) if found is None and _is_deep(label) else found


def _is_deep(label: Any) -> bool:
    return type(label) is tuple and len(label) > 1


def _grouped(call: Call) -> Grouped:
    """The frame may have gained columns since it was grouped."""
    holder = call.args[0]
    known, data = tags.get(holder), vars(holder).get("obj")
    if type(known) is not Grouped:
        return Grouped(view(call, data), (file_io.unknown(call),))
    is_current = known.selected is None and isinstance(data, types.frame) and type(tags.get(data)) is FrameLineage
    return replace(known, source=view(call, data)) if is_current else known


def _key_name(key: Any) -> Any:
    if type(key).__name__ in ("Grouper", "TimeGrouper"):
        return key.key
    return key if is_label(key) else getattr(key, "name", None)


def grouped(call: Call) -> None:
    source, by, level = subject(call), call.get("by"), call.get("level")
    keys = by if type(by) is list and len(by) and (len(by) != len(source.axis) or _are_keys(source, by)) else [by]
    if by is None:
        levels = list(level) if isinstance(level, list | tuple) else [level]
        flows, names = tuple(source.level(each) or NOTHING for each in levels), tuple(levels)
    else:
        flows, names = tuple(key_flow(call, source, key) for key in keys), tuple(map(_key_name, keys))
    tags.put(call.result, Grouped(source, flows, names, as_index=call.get("as_index", True)))


def _are_keys(source: View, by: list[Any]) -> bool:
    return all(not is_label(key) or source.field(key) is not None or not isinstance(key, str | int) for key in by)


def _base(call: Call) -> Grouped:
    return Grouped(subject(call)) if isinstance(call.args[0], types.data) else _grouped(call)


def resampled(call: Call) -> None:
    base, on = _base(call), call.get("on")
    time = base.source.field(on) if on is not None else base.source.level(call.get("level") or 0)
    tags.put(call.result, replace(base, keys=(*base.keys, derived(time or NOTHING)), names=(*base.names, on)))


def windowed(call: Call) -> None:
    base, on = _base(call), call.get("on", call.get("times"))
    order = base.source.key(call, on) if on is not None else NOTHING
    is_timed = on is None and not isinstance(call.at(1, "window"), int | float | None)
    tags.put(call.result, replace(base, order=union(base.source.index) if is_timed else order))


def narrowed(call: Call) -> None:
    groups, key = _grouped(call), call.args[1]
    flow = groups.source.column(key) if groups.source.is_frame else None
    tags.put(call.result, groups if flow is None else replace(groups, selected=flow))


def note_functions(call: Call) -> None:
    groups = _grouped(call)
    source = groups.source

    def tag(part: Any) -> None:
        if groups.selected is not None and isinstance(part, types.series):
            source.pass_on(part, [groups.selected])
        else:
            callbacks.part_tagger(source)(part)

    if not call.kwargs.get("engine"):
        is_applied = call.name in ("apply", "filter") and groups.selected is None and source.is_frame
        callbacks.replace_functions(
            call, lambda f: callbacks.watched(call, f, tag) if is_applied or callbacks.uses_frames(f) else f
        )


def _index(groups: Grouped, result: Any, inner: tuple[Flow, ...] = ()) -> tuple[Flow, ...]:
    """The keys come first, and then any levels of each group's own result."""
    count = result.index.nlevels
    keys = groups.keys if groups.as_index else ()
    return (*keys, *inner, *(NOTHING,) * count)[:count]


def _with_keys(groups: Grouped, result: Any, flow_of: Any) -> tuple[Flow, ...]:
    if isinstance(result, types.series):
        return (flow_of(result.name),)
    labels = result.columns.tolist()
    front = () if groups.as_index else groups.keys
    plain = [label[0] if _is_deep(label) and label[-1] == "" else label for label in labels]
    named = tuple(flow for flow, name in zip(front, groups.names, strict=False) if name is None or name in plain)
    return named + tuple(map(flow_of, labels[len(named) :]))


def _passed(call: Call) -> Flow:
    """The plain values that pandas is given to pass on to a function."""
    function = call.at(1, "func")
    given = call.operands if callable(function) else ()
    return union(call.flow(each) for each in given if each is not function and not tags.get(each))


def _looked_up(groups: Grouped, function: Any) -> Flow:
    """What a function read beside the column that it was given."""
    watch = callbacks.watch_of(function)
    return callbacks.plain_values(function) | (watch.values | watch.rows - groups.source.rows if watch else NOTHING)


def _named(name: Any, functions: list[Any]) -> Any:
    """The function that a column of `agg` is named after, or else that name. pandas numbers the lambdas."""
    lambdas = [each for each in functions if getattr(each, "__name__", "") == "<lambda>"]
    known = {getattr(each, "__name__", None): each for each in functions}
    return (known | {f"<lambda_{number}>": each for number, each in enumerate(lambdas)}).get(name, name)


def reduced(call: Call) -> None:
    groups, result = _grouped(call), call.result
    function = call.at(1, "func", "arg") if call.name in ("agg", "aggregate") else call.name
    named = call.kwargs if function is None else {}

    def flow_of(label: Any) -> Flow:
        column, how = label, function
        if is_label(label) and label in named:
            spec = named[label]
            column, how = (spec.column, spec.aggfunc) if hasattr(spec, "aggfunc") else (None, spec)
            column, how = spec[:2] if type(spec) is tuple else (column, how)
        elif isinstance(function, dict) and not _is_deep(label):
            how = function.get(label)
        elif isinstance(function, list | dict):
            given = listed(function.get(label[0])) if isinstance(function, dict) else function
            how = _named(label[-1] if _is_deep(label) else label, given)
        if isinstance(how, str) and how in _ROW_COUNTS:
            return NOTHING
        flow = groups.column(column)
        if flow is None:
            return call.gap(groups.source.values)
        if isinstance(how, str) and how in ("idxmax", "idxmin"):
            return chosen(union(groups.source.index), flow)
        return groups.across_rows(aggregated(flow | _looked_up(groups, how) | _passed(call)))

    if isinstance(result, types.data):
        settle(result, FrameLineage(_with_keys(groups, result, flow_of), groups.rows, _index(groups, result)))


def paired(call: Call) -> None:
    groups, result = _grouped(call), call.result
    flow = union(groups.column(name) or NOTHING for name in labels_of(result))
    flow = aggregated(flow | union(known_flow(each) or NOTHING for each in call.operands))
    is_window = not hasattr(type(call.args[0]), "ngroups")
    index = _index(groups, result, groups.source.index if is_window else ())
    settle(result, FrameLineage((flow | groups.window,) * width(result), groups.source.rows, index))


def counted(call: Call) -> None:
    """`value_counts`."""
    groups, result = _grouped(call), call.result
    source = groups.source
    if groups.selected is not None or not source.is_frame:
        inner: tuple[Flow, ...] = (groups.column(None) or NOTHING,)
    else:
        names = list(result.index.names) if groups.as_index else result.columns.tolist()[:-1]
        inner = tuple(source.column(name) or NOTHING for name in names[len(groups.keys) :])
    keys = groups.keys + inner
    rows = source.rows | through(union(keys), "GROUP_BY")
    settle(result, FrameLineage((NOTHING,), rows, keys) if groups.as_index else FrameLineage((*keys, NOTHING), rows))


def transformed(call: Call) -> None:
    """A value for each row, from the rows of its group or window."""
    groups, result = _grouped(call), call.result
    function = call.at(1, "func") if call.name == "transform" else call.name
    is_count = isinstance(function, str) and function in _ROW_COUNTS
    extra = _looked_up(groups, call.at(1, "func")) | _passed(call) | groups.window
    extra |= union(known_flow(each) or NOTHING for each in call.operands)

    def flow_of(label: Any) -> Flow:
        if is_count:
            return derived(*groups.keys) if function == "ngroup" else extra
        flow = groups.column(label)
        return call.gap(groups.source.values) if flow is None else groups.across_rows(derived(flow, extra))

    own = groups.source.index
    index = _index(groups, result, own) if result.index.nlevels > len(own) else groups.source.lineage.index
    if (on := vars(call.args[0]).get("on")) is not None and result.index.names[-1] == on:
        index = (*fitted(index, result.index.nlevels)[:-1], groups.source.field(on) or NOTHING)
    if hasattr(type(call.args[0]), "interpolate"):  # a resampler
        index = _index(groups, result)
    settle(result, FrameLineage(tuple(map(flow_of, labels_of(result))), groups.source.rows, index))


def picked(call: Call) -> None:
    """Some of each group's rows."""
    groups, result = _grouped(call), call.result
    source = groups.source
    flows = source.by_label(result) if groups.selected is None else (groups.selected,)
    by = union(groups.keys) | _looked_up(groups, call.at(1, "func"))
    if call.name in ("nlargest", "nsmallest") or (call.name == "filter" and isinstance(result, types.series)):
        by |= union(flows)
    if call.name == "get_group" and len(groups.keys) == 1:
        by = melting.keeping(by, [call.get("name")])
    lineage = source.shaped(
        result, flows, through(by if call.name == "get_group" else melting.without_labels(by), "FILTER")
    )
    if result.index.nlevels > len(source.index):
        lineage.index = _index(groups, result, source.index)
    settle(result, lineage)


def selector_made(call: Call) -> None:
    """`nth` is an object that can be called or subscripted."""
    tags.put(call.result, _grouped(call))


def applied(call: Call) -> None:
    groups, result, function = _grouped(call), call.result, call.at(1, "func")
    watch = callbacks.watch_of(function)
    around = NOTHING if watch and watch.by_label else callbacks.plain_values(function) | _passed(call)
    is_aligned = len(result) == len(groups.source.axis) and result.index.nlevels == len(groups.source.index)
    is_aligned = is_aligned and list(result.index.names) == list(groups.source.axis.names)

    def flow_of(label: Any) -> Flow:
        if watch is None or (groups.selected is not None and not watch.by_label):
            found = groups.column(label)
            flow = call.gap(groups.source.values) if found is None else found | _looked_up(groups, function)
        else:
            flow = watch.by_label.get(label, watch.values) if isinstance(result, types.frame) else watch.values
        flow |= around
        return flow if watch and watch.by_label else derived(flow) if is_aligned else aggregated(flow)

    rows = groups.rows | (watch.rows if watch else NOTHING)
    inner = watch.index if watch else groups.source.index
    if is_aligned or (result.index.nlevels < len(groups.keys) and groups.as_index):
        return settle(result, FrameLineage(tuple(map(flow_of, labels_of(result))), rows, inner))
    is_whole = watch is not None and all(name in watch.by_label for name in getattr(result, "columns", [None]))
    flows = _with_keys(replace(groups, as_index=True) if is_whole else groups, result, flow_of)
    return settle(result, FrameLineage(flows, rows, _index(groups, result, inner)))


def iterated(call: Call) -> None:
    groups = _grouped(call)
    keys = union(groups.keys)

    def tag(item: Any) -> None:
        part = item[1] if type(item) is tuple else item
        flows = groups.source.by_label(part) if groups.selected is None else (groups.selected,)
        is_keyed = type(item) is tuple and len(groups.keys) == 1
        groups.source.pass_on(part, flows, through(melting.keeping(keys, item[:1]) if is_keyed else keys, "FILTER"))

    # One key comes bare or in a tuple, and either way all of it is that key.
    named = tuple_of(map(Traced, groups.keys)) if len(groups.keys) > 1 else Traced(keys)
    _leave_pairs(named, FRAME, groups.source.rows)
    if hasattr(call.result, "close"):
        call.result = tagging(call.result, tag)


def keys_left(call: Call) -> None:
    groups, is_count = _grouped(call), call.name in ("ngroups", "__len__")
    keys = union(groups.keys)
    sites.escape(aggregated(keys) | groups.source.rows if is_count else keys, is_exact=is_count)


def _leave_pairs(label: Traced, value: Traced, rows: Flow) -> None:
    pairs = holding(item=tuple_of([label, value]), rows=rows)
    sites.escape(pairs.flow, shape=pairs)


def rows_iterated(call: Call) -> None:
    """`iterrows`, and a frame's `items`."""
    source = subject(call)
    index = Traced(union(source.index))
    if call.name == "items" and not source.is_frame:
        is_mixed = len(set((source.lineage.cells or {}).values())) > 1
        return _leave_pairs(index, Traced(source.values, is_mixed=is_mixed), source.rows)
    tag = callbacks.row_tagger(source) if call.name == "iterrows" else callbacks.part_tagger(source)
    if call.name == "iterrows":
        _leave_pairs(index, callbacks.row_of(source), source.rows)
    call.result = tagging(call.result, lambda item: tag(item[1]))
    return None
