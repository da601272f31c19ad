"""Making frames and series, and setting their values."""

from collections.abc import Iterator, Mapping, Set, ValuesView
from typing import Any

from headwater.tracking import tags
from headwater.tracking.adapters.pandas import callbacks, shortcuts
from headwater.tracking.adapters.pandas.selection import row_condition, split_key
from headwater.tracking.adapters.pandas.values import operand_flows
from headwater.tracking.adapters.pandas.views import View, adopt, is_label, outcome, settle, subject, types, view, width
from headwater.tracking.capture.calls import Call, known_flow
from headwater.tracking.capture.wrappers import Drained
from headwater.tracking.flows import (
    NOTHING,
    Flow,
    FrameLineage,
    chosen,
    derived,
    through,
    union,
)
from headwater.tracking.script import origins, rows
from headwater.tracking.script.found import any_value, holding

_MOST_SEARCHED = 200


def _is_data(value: Any) -> bool:
    return isinstance(value, types.array | list | tuple)


def _given(call: Call, target: View, value: Any, names: list[Any], *, by_name: bool) -> list[Flow]:
    """What a value gives to each of the columns that it is assigned to."""
    if isinstance(value, types.frame) and not by_name:
        other = view(call, value)
        flows = other.flows if len(other.flows) == len(names) else (other.values,) * len(names)
        return [flow | other.rows - target.rows for flow in flows]
    if isinstance(value, types.data) or tags.get(value):
        return operand_flows(call, target, value, names)
    if len(names) == 1 or not isinstance(value, types.array | list | tuple | dict):
        return [call.flow(value, is_data=_is_data(value)) or _chosen_flag(call, value)] * len(names)
    first = next(iter(value), None)
    is_table = isinstance(first, types.array | list | tuple) and not isinstance(value, dict)
    return rows.columns_of(call.traced(value) if is_table else holding(item=call.traced(value)), names)[0]


def _chosen_flag(call: Call, value: Any) -> Flow:
    """True, False and None are shared, and may have been computed all the same."""
    return origins.of_operand(value) if call.name == "__setitem__" and type(value) in (bool, type(None)) else NOTHING


def _store(call: Call, thing: Any, source: View, changed: dict[Any, Flow], value: Any) -> None:
    if thing is None:  # a temporary of a chained assignment
        return
    if source.is_frame:
        names = thing.columns.tolist()
        old = source.flows if len(names) == len(source.flows) else source.by_label(thing)
        flows = tuple(changed.get(name, flow) for name, flow in zip(names, old, strict=True))
    else:
        flows = (changed[None],)
    lineage = FrameLineage(flows, source.rows, source.lineage.index, source.lineage.header)
    if not source.flows and isinstance(value, types.data):
        lineage.index = view(call, value).lineage.index
    if flows != source.flows or lineage.index != source.lineage.index or source.lineage.cells:
        settle(thing, lineage)
        pass_to_parent(thing)


def pass_to_parent(series: Any) -> None:
    """In pandas 2, changing a frame's column in place changes the frame."""
    cacher = vars(series).get("_cacher")
    parent: Any = cacher[1]() if cacher else None
    known, changed = tags.get(parent), tags.get(series)
    if type(known) is FrameLineage and changed and len(known.flows) == width(parent) and len(parent) == len(series):
        names = parent.columns.tolist()
        flows = tuple(changed.flows[0] if name == cacher[0] else f for name, f in zip(names, known.flows, strict=True))
        settle(parent, FrameLineage(flows, known.rows, known.index, known.header))


def _partly(source: View, names: list[Any], given: list[Flow], condition: Flow) -> dict[Any, Flow]:
    """Some rows get new values, and the others keep theirs."""
    condition = frozenset(origin for origin in condition if origin not in source.rows)
    old = [(source.column(name) or NOTHING) if source.is_frame else source.values for name in names]
    return {name: chosen(before | flow, condition) for name, before, flow in zip(names, old, given, strict=True)}


def _condition(call: Call, source: View, key: Any, *, by_position: bool) -> Flow:
    """A mask's own columns stay direct here, since `chosen` decides what they are."""
    known = tags.get(key)
    is_mask = type(known) is FrameLineage and getattr(getattr(key, "dtype", None), "kind", "") == "b"
    own = known.whole if is_mask else row_condition(call, source, key, by_position=by_position)
    return own | origins.of_conditions()


def item_set(call: Call) -> None:
    thing, key, value = call.args
    source, key = subject(call), callbacks.value_of(key)
    if thing is None:
        return None
    if not source.is_frame:
        flow = call.flow(value) - source.rows
        if source.lineage.cells is not None and is_label(key):
            cells = source.lineage.cells | {key: flow}
            return settle(thing, FrameLineage((union(cells.values()),), source.rows, cells=cells))
        changed = _partly(source, [None], [flow], _condition(call, source, key, by_position=False))
    elif is_label(key):
        names = [name for name in thing.columns if name == key or (type(name) is tuple and name[0] == key)] if (
            thing.columns.nlevels > 1
        ) else [key]  # fmt: skip
        if isinstance(value, types.series):
            changed = dict.fromkeys(names, _aligned(call, source, value))
        else:
            changed = dict(zip(names, _given(call, source, value, names, by_name=False), strict=True))
    elif isinstance(key, types.frame):
        names = source.names
        conditions, given = operand_flows(call, source, key, names), _given(call, source, value, names, by_name=True)
        changed = {n: chosen(f | g, c) for n, f, g, c in zip(names, source.flows, given, conditions, strict=True)}
    elif isinstance(key, slice) or getattr(getattr(key, "dtype", None), "kind", "") == "b":
        names = source.names
        given = _given(call, source, value, names, by_name=True)
        changed = _partly(source, names, given, _condition(call, source, key, by_position=True))
    else:
        names = list(key)
        changed = dict(zip(names, _given(call, source, value, names, by_name=False), strict=True))
    return _store(call, thing, source, changed, value)


def _aligned(call: Call, target: View, series: Any) -> Flow:
    other = view(call, series)
    flow = other.values if other.rows is target.rows else other.values | other.rows - target.rows
    if other.lineage.index and target.lineage.index and other.lineage.index != target.lineage.index:
        flow |= through(union((*other.index, *target.index)), "JOIN")
    return flow


def note_located(call: Call) -> None:
    if not shortcuts.cell_set(call.args):
        call.before = view(call, call.args[0].obj)
        keys = Call(call.operation, call.args[:2], {})
        callbacks.note_callables(keys)
        call.args = (*keys.args, call.args[2])


def located_set(call: Call) -> None:
    indexer, key, value = call.args
    if call.before is None:
        return
    source, thing, by_position = subject(call), indexer.obj, indexer.name in ("iloc", "iat")
    row_key, column_key = split_key(indexer, source, key)
    if not source.is_frame:
        names: list[Any] = [None]
    elif by_position:
        picked = thing.columns[column_key]
        names = picked.tolist() if isinstance(picked, types.index) else [picked]
    elif isinstance(column_key, slice):
        names = thing.columns[thing.columns.slice_indexer(column_key.start, column_key.stop)].tolist()
    elif is_label(column_key):
        names = [column_key]
    else:
        names = list(column_key)
        names = thing.columns[column_key].tolist() if names and type(names[0]).__name__.startswith("bool") else names
    given = _given(call, source, value, names, by_name=not by_position and len(names) > 1)
    if isinstance(row_key, slice) and row_key == slice(None):
        changed = dict(zip(names, given, strict=True))
    else:
        changed = _partly(source, names, given, _condition(call, source, row_key, by_position=by_position))
    _store(call, thing, source, changed, value)


def inserted(call: Call) -> None:
    source, thing, position = subject(call), call.args[0], call.get("loc")
    flows = list(source.flows)
    given = _given(call, source, call.get("value"), [None], by_name=False)
    flows[position : position + (call.name == "isetitem")] = given
    source.pass_on(thing, flows)


def deleted(call: Call) -> None:
    source, thing = subject(call), call.args[0]
    source.pass_on(thing, source.by_label(thing))


def popped(call: Call) -> None:
    source, label = subject(call), call.get("item")
    deleted(call)
    flow = source.column(label)
    source.pass_on(call.result, [source.values if flow is None else flow] * width(call.result))


def updated(call: Call) -> None:
    source, thing = subject(call), call.args[0]
    if thing is not None:
        names = source.names if source.is_frame else [None]
        other = call.get("other")
        if source.is_frame and isinstance(other, types.series):
            other = other.to_frame()
            tags.put(other, view(call, call.get("other")).lineage)
        given = operand_flows(call, source, other, names)
        has = [not isinstance(other, types.frame) or name in other.columns for name in names]
        changed = {n: derived(f, g) for n, f, g, is_in in zip(names, source.flows, given, has, strict=True) if is_in}
        _store(call, thing, source, changed, None)


def note_data(call: Call) -> None:
    """A generator's frames are made while the library is at work, and must be seen all the same."""
    position = 1 if call.name in ("__init__", "from_records") else 0
    if len(call.args) > position and type(call.args[position]).__name__ in _LAZY:
        call.args = (*call.args[:position], Drained(call.args[position]), *call.args[position + 1 :])


_LAZY = ("generator", "map", "filter", "chain", "TextFileReader", "JsonReader")


def made(call: Call) -> None:
    """The constructors."""
    result, data = outcome(call), call.get("data", call.at(1) if call.name == "from_arrow" else None)
    index = _labels(call.get("index"))
    if isinstance(data, types.data):
        source = view(call, data)
        lineage = source.shaped(result, source.by_label(result))
        lineage.index = index or lineage.index
        return settle(result, lineage)
    if (columns := tags.columns_of(data)) is not None:
        return adopt(result, columns)
    if isinstance(data, Mapping) and len(data) <= _MOST_SEARCHED * 10 and call.get("orient", "columns") == "columns":
        return _from_mapping(call, result, data, index)
    items = data.seen if isinstance(data, Drained) else data
    known = tags.get(data)
    if type(known) is FrameLineage and len(known.flows) == width(result):
        return settle(result, FrameLineage(known.flows, known.rows, index))
    if type(items) in (list, tuple) and 0 < len(items) <= _MOST_SEARCHED and _from_items(call, result, data, index):
        return None
    if not (_is_data(data) or isinstance(data, Iterator | Mapping | Set | ValuesView)):
        return settle(result, FrameLineage((call.flow(data),) * width(result), NOTHING, index))
    found = call.traced(data)
    if isinstance(result, types.series):
        flows, kept = [origins.flow_of(any_value(found), is_data=True)], found.rows
    else:
        flows, kept = rows.columns_of(found, result.columns.tolist(), data)
    labels = (origins.flow_of(found.keys),) if found.keys else ()
    return settle(result, FrameLineage(tuple(flows), kept, index or labels))


def recast(call: Call) -> None:
    """`pd.Categorical(column)`, `pd.DatetimeIndex(column)` and their like."""
    known = tags.get(call.at(1, "data", "values"))
    if type(known) is FrameLineage and len(known.flows) == 1:
        flow = known.flows[0] if call.args[0] is types.index else derived(known.flows[0])
        settle(outcome(call), FrameLineage((flow,), known.rows))


def _labels(labels: Any) -> tuple[Flow, ...]:
    known = tags.get(labels)
    if type(known) is not FrameLineage:
        return ()
    return known.index if isinstance(labels, types.index) and known.index else known.flows


def _from_mapping(call: Call, result: Any, data: Mapping[Any, Any], index: tuple[Flow, ...]) -> None:
    if isinstance(result, types.series):
        if (found := call.traced(data)).item:  # its keys are data
            keys = origins.flow_of(found.keys or found)
            return settle(result, FrameLineage((origins.flow_of(any_value(found)),), found.rows, (keys,)))
        cells = {label: call.part(data, label) for label in data}
        return settle(result, FrameLineage((union(cells.values()),), cells=cells))
    parts = {label: view(call, value) for label, value in data.items() if isinstance(value, types.series)}
    indexed = [part.index for part in parts.values() if part.lineage.index]
    if indexed and not index and len({len(each) for each in indexed}) == 1:
        index = tuple(map(union, zip(*indexed, strict=True)))
    flows = [parts[label].values if label in parts else _entry(call, data, label) for label in result.columns]
    return settle(result, FrameLineage(tuple(flows), union(part.rows for part in parts.values()), index))


def _entry(call: Call, data: Mapping[Any, Any], label: Any) -> Flow:
    value = data.get(label)
    if known_flow(value) is None and type(value) not in (list, tuple, dict) and not _is_data(value):
        return call.part(data, label)
    return call.flow(value, is_data=_is_data(value))


def _from_items(call: Call, result: Any, data: Any, index: tuple[Flow, ...]) -> bool:
    """A short list of a series' values, or of rows that hold followed objects or numbers."""
    items = data.seen if isinstance(data, Drained) else data
    if isinstance(result, types.series):
        if len(items) != len(result) or not result.index.is_unique or call.traced(data).item:
            return False
        cells = {label: call.part(items, position) for position, label in enumerate(result.index)}
        if not any(cells.values()):
            return False
        settle(result, FrameLineage((union(cells.values()),), NOTHING, index, cells=cells))
        return True
    row = any_value(call.traced(data))
    if row.kind == "record" or (row.members and row.is_exact and not isinstance(items[0], types.series)):
        return False
    names = result.columns.tolist()
    flows, kept = [NOTHING] * len(names), row.rows
    for number, row in enumerate(items):
        if isinstance(row, types.series):
            seen = view(call, row)
            found = [(seen.column(name) or seen.values) | seen.rows for name in names]
        elif type(row) is dict:
            found = [call.part(items, number, name) for name in names]
        elif type(row) in (list, tuple) and len(row) == len(names):
            found = [call.part(items, number, position) for position in range(len(row))]
        else:
            return False
        flows = [old | new for old, new in zip(flows, found, strict=True)]
    if any(flows):
        settle(result, FrameLineage(tuple(flows), kept, index))
    return any(flows)
