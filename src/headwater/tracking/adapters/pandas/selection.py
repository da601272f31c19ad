"""Operations that keep the values as they are: choosing rows and columns, and moving labels."""

from typing import Any

from headwater.tracking import melting, tags
from headwater.tracking.adapters.pandas import callbacks
from headwater.tracking.adapters.pandas.views import (
    View,
    across,
    index_like,
    is_label,
    leave,
    listed,
    number_of,
    on_columns,
    outcome,
    settle,
    subject,
    types,
    view,
)
from headwater.tracking.capture.calls import Call, known_flow
from headwater.tracking.flows import NOTHING, Flow, FrameLineage, derived, through, union
from headwater.tracking.script import origins, sites
from headwater.tracking.script.found import Traced, holding, table_of


def _keep(call: Call, rows: Flow = NOTHING) -> None:
    source, result = subject(call), outcome(call)
    lineage = source.shaped(result, source.by_label(result), rows)
    if call.kwargs.get("ignore_index"):
        lineage.index = ()
    settle(result, lineage)


def kept(call: Call) -> None:
    """Any argument that is data can only be choosing rows."""
    _keep(call, through(union(known_flow(each) or NOTHING for each in call.operands), "FILTER"))


def by_index(call: Call) -> None:
    source = subject(call)
    given = union(map(call.flow, call.operands)) | origins.of_conditions()
    chooses_rows = not on_columns(call) and call.get("columns") is None
    kind = "SORT" if call.name == "sort_index" else "FILTER"
    _keep(call, through(union(source.index) | given, kind) if chooses_rows else NOTHING)


def reindexed(call: Call) -> None:
    source, result = subject(call), outcome(call)
    labels = call.get("index", None if on_columns(call) else call.at(1, "labels", "other"))
    labels = labels.index if call.name == "reindex_like" else labels
    wanted = call.flow(labels)
    rows = through(union(source.index) | wanted, "JOIN") if labels is not None else NOTHING
    lineage = source.shaped(result, source.by_label(result), rows)
    if labels is not None and call.get("level") is None:
        is_melted = melting.labels_in(union(source.index))  # the same labels, in another order
        lineage.index = lineage.index if is_melted else _index_flows(call, labels)
    settle(result, lineage)


def sorted_by(call: Call) -> None:
    source = subject(call)
    keys = call.get("by", call.get("columns"))
    flow = source.keys(call, keys) if source.is_frame and not on_columns(call) else source.values
    _keep(call, through(flow | callbacks.plain_values(call.get("key")), "SORT"))


def filtered_by(call: Call) -> None:
    source = subject(call)
    subset = call.get("subset", call.get("weights"))
    if call.name == "sample" and subset is None:
        return _keep(call)
    flow = source.values if subset is None else source.keys(call, list(subset) if type(subset) is tuple else subset)
    return _keep(call, NOTHING if on_columns(call) else through(flow, "FILTER"))


def relabelled(call: Call) -> None:
    source, result = subject(call), outcome(call)
    lineage = FrameLineage(source.flows, source.rows, source.lineage.index, source.lineage.header)
    if call.name == "set_axis" and not on_columns(call):
        lineage.index = _index_flows(call, call.get("labels"))
    if source.lineage.cells and isinstance(result, types.series):
        old = [source.lineage.cells.get(label, NOTHING) for label in source.axis]
        lineage.cells = dict(zip(result.index, old, strict=True))
    settle(result, lineage)


def _index_flows(call: Call, labels: Any) -> tuple[Flow, ...]:
    known = tags.get(labels)
    if type(known) is FrameLineage:
        return known.index if isinstance(labels, types.index) and len(known.index) > 1 else known.flows
    return (call.flow(labels),)


def axis_set(call: Call) -> None:
    """`frame.index = …`. New column labels change no values."""
    thing, axis, labels = call.args
    known = tags.get(thing)
    if type(known) is FrameLineage and axis == (1 if isinstance(thing, types.frame) else 0):
        settle(thing, FrameLineage(known.flows, known.rows, _index_flows(call, labels), known.header))


def levels_moved(call: Call) -> None:
    source, result = subject(call), outcome(call)
    if on_columns(call):
        header = source.shaped(result, ()).header
        if call.name == "droplevel" and source.is_frame:
            left = {number_of(each, list(source.labels.names)) for each in listed(call.get("level"))}
            header = tuple(flow for number, flow in enumerate(source.header) if number not in left)
        return settle(result, FrameLineage(source.flows, source.rows, source.lineage.index, header))
    index = index_like(source, result)
    if call.name == "droplevel":
        gone = {source.level_number(each) for each in listed(call.get("level"))}
        index = tuple(flow for number, flow in enumerate(source.index) if number not in gone)
    return settle(result, FrameLineage(source.flows, source.rows, index, source.lineage.header))


def index_set(call: Call) -> None:
    source, result = subject(call), outcome(call)
    keys = call.get("keys")
    index = source.index if call.get("append") else ()
    for key in keys if isinstance(keys, list) else [keys]:
        found = source.column(key)
        index += _index_flows(call, key) if found is None else (found,)
    settle(result, FrameLineage(source.by_label(result), source.rows, index, source.lineage.header))


def index_reset(call: Call) -> None:
    source, result = subject(call), outcome(call)
    level = call.get("level")
    levels = list(level) if isinstance(level, tuple | list) else [level]
    moved = range(len(source.index)) if level is None else {source.level_number(each) for each in levels}
    stays = tuple(flow for number, flow in enumerate(source.index) if number not in moved)
    front = () if call.get("drop") else tuple(flow for number, flow in enumerate(source.index) if number in moved)
    values = source.flows
    if (cells := source.lineage.cells) and len(set(cells.values())) > 1:
        marked, (key,) = melting.melted([((label,), flow) for label, flow in cells.items()])
        is_labelled = len(front) == len(source.index) == 1
        values, front = (derived(*marked),), (front[0] | key,) if is_labelled else front
    settle(result, FrameLineage(front + values, source.rows, stays, source.lineage.header))


def cross_section(call: Call) -> None:
    source, result, key = subject(call), call.result, call.get("key")
    if not on_columns(call):
        keys, level = key if type(key) is tuple else (key,), call.get("level")
        levels = range(len(keys)) if level is None else level if type(level) in (list, tuple) else [level]
        by = _by_levels(source, dict(zip(map(source.level_number, levels), keys, strict=False)))
        return _selected(call, source, through(by, "FILTER"), None, is_row=True)
    return source.pass_on(result, _under(source, key, call.get("level")))


def _under(source: View, key: Any, level: Any = None) -> tuple[Flow, ...]:
    """The columns below one label of columns that have several levels."""
    if level is None:
        return source.at(source.labels.get_loc(key))
    number = number_of(level, list(source.labels.names))
    return tuple(flow for name, flow in source.items() if name[number] == key)


def row_condition(call: Call, source: View, key: Any, *, by_position: bool) -> Flow:
    """What a key makes the choice of rows depend on."""
    if isinstance(key, slice) and key.start is None and key.stop is None:
        return NOTHING
    is_mask = getattr(getattr(key, "dtype", None), "kind", "") == "b" or (
        type(key) is list and bool(key) and type(key[0]) is bool
    )
    flow = NOTHING if type(key) in (int, slice) else callbacks.flow_of(call, key)
    if is_mask:
        flow = melting.keeping(flow, [True])
    elif not by_position and source.lineage.index:
        flow |= _by_levels(source, dict(enumerate(key if type(key) is tuple else [key])))
    return through(flow, "FILTER") if flow else NOTHING


def _by_levels(source: View, keys: dict[Any, Any]) -> Flow:
    """The index's flow, where some of its levels are given labels to keep."""
    found = []
    for number, flow in enumerate(source.index):
        key = keys.get(number, slice(None))
        if isinstance(key, slice):
            found.append(melting.without_labels(flow) if key == slice(None) else flow)
        else:
            found.append(melting.keeping(flow, key if type(key) is list else [key] if is_label(key) else []))
    return union(found)


def _selected(call: Call, source: View, rows: Flow, flows: tuple[Flow, ...] | None, *, is_row: bool) -> None:
    result = call.result
    if isinstance(result, types.frame):
        is_fitting = flows is not None and len(flows) == len(result.columns)
        source.pass_on(result, flows if flows and is_fitting else source.by_label(result), rows)
    elif isinstance(result, types.series) and is_row and (source.is_frame or source.lineage.cells):
        kept = source.rows | melting.without_labels(rows)
        lineage = across(result, lambda label: melting.narrowed(source.column(label) or NOTHING, rows), kept)
        lineage.index = source.lineage.header if source.is_frame else ()
        settle(result, lineage)
    else:
        source.pass_on(result, [union(source.flows if flows is None else flows)], rows)


def item(call: Call) -> None:
    """`frame[key]` and `series[key]`."""
    source, key, result = subject(call), callbacks.value_of(call.args[1]), call.result
    if not source.is_frame:
        if (cell := source.column(key)) is not None:
            return settle(result, FrameLineage((cell,), source.rows))
        rows = row_condition(call, source, key, by_position=False)
        return _selected(call, source, rows, None, is_row=True)
    if is_label(key) and key in source.labels:
        return source.pass_on(result, _under(source, key))
    if isinstance(key, types.frame):
        mask = view(call, key)
        flows = [flow | through(mask.column(name) or NOTHING, "CONDITIONAL") for name, flow in source.items()]
        return source.pass_on(result, flows)
    is_columns = type(key) is list and not (key and type(key[0]) is bool)
    is_columns = is_columns or (isinstance(key, types.index) and key.dtype.kind != "b")
    rows = NOTHING if is_columns else row_condition(call, source, key, by_position=True)
    return source.pass_on(result, source.by_label(result), rows)


def split_key(indexer: Any, source: View, key: Any) -> tuple[Any, Any]:
    """The row key and the column key of `loc`, `iloc`, `at` or `iat`."""
    everything = slice(None)
    if getattr(indexer, "axis", None) == 1:
        return everything, key
    if not (source.is_frame and type(key) is tuple and len(key) == 2):
        return callbacks.value_of(key), everything
    rows, columns = key[0], callbacks.value_of(key[1])
    is_row_label = indexer.name == "loc" and source.axis.nlevels > 1 and is_label(rows) and is_label(columns)
    if is_row_label and not isinstance(rows, tuple) and columns not in source.labels:
        return key, everything
    return callbacks.value_of(rows), columns


def located(call: Call) -> None:
    indexer, result = call.args[0], call.result
    source, by_position = view(call, indexer.obj), indexer.name in ("iloc", "iat")
    row_key, column_key = split_key(indexer, source, call.args[1])
    rows = row_condition(call, source, row_key, by_position=by_position)
    flows, is_one_column = None, False
    if not source.is_frame:
        label = source.axis[row_key] if by_position and type(row_key) is int else row_key
        if (cell := source.column(label)) is not None:
            return settle(result, FrameLineage((cell,), source.rows))
    elif by_position:
        flows, is_one_column = source.at(column_key), is_label(column_key)
    elif is_label(column_key) and not (type(column_key) is tuple and any(type(k) is slice for k in column_key)):
        flows, is_one_column = _under(source, column_key), True
    return _selected(call, source, rows, flows, is_row=not is_one_column)


def squeezed(call: Call) -> None:
    source = subject(call)
    _selected(call, source, NOTHING, None, is_row=len(source.flows) > 1)


def to_frame(call: Call) -> None:
    source, result = subject(call), call.result
    if isinstance(call.args[0], types.index):
        levels = source.index if source.lineage.index else source.flows * source.axis.nlevels
        flows = levels if isinstance(result, types.frame) else source.flows
        return settle(result, FrameLineage(flows, source.rows, levels))
    return settle(result, FrameLineage(source.flows, source.rows, source.lineage.index, cells=source.lineage.cells))


def level_values(call: Call) -> None:
    source = subject(call)
    flow = source.level(call.get("level")) if source.lineage.index else source.values
    settle(call.result, FrameLineage((flow or NOTHING,), source.rows))


def aligned(call: Call) -> None:
    sides = subject(call), view(call, call.get("other"))
    keys = union(flow for side in sides for flow in side.index)
    rows = sides[0].rows | sides[1].rows | through(keys, "JOIN")
    for side, result in zip(sides, call.result, strict=True):
        settle(result, FrameLineage(side.by_label(result), rows, (keys,)))


def to_plain(call: Call) -> None:
    """The values themselves, as a list, a dict or an array."""
    if type(tags.get(call.args[0])) is not FrameLineage:
        # Labels that are no data still take their turn among the arguments of `zip`.
        return sites.escape(NOTHING) if isinstance(call.args[0], types.index) else None
    source = subject(call)
    is_array = isinstance(call.result, types.array) and call.name != "to_records"
    if source.is_frame and is_array:
        tags.put(call.result, FrameLineage(source.flows, source.rows))
    elif not (source.is_frame or source.lineage.cells or call.name == "to_dict"):
        return leave(call.result, source.lineage.whole, source.rows)
    shape = _frame_as_plain(call, source) if source.is_frame else series_as_plain(source, call.name == "to_dict")
    return sites.escape(shape.flow, is_exact=shape.is_exact, shape=shape)


def series_as_plain(source: View, is_mapping: bool) -> Traced:
    keys = Traced(union(source.index)) if is_mapping else None
    if not (cells := source.lineage.cells):
        return holding(item=Traced(source.values), keys=keys, rows=source.rows)
    parts = {label if is_mapping else n: Traced(cells.get(label, source.values)) for n, label in enumerate(source.axis)}
    return holding(parts, keys=keys, rows=source.rows)


def _frame_as_plain(call: Call, source: View) -> Traced:
    index, rows, named = Traced(union(source.index)), source.rows, source.items()
    if call.name in ("itertuples", "to_records"):
        return table_of([("Index", index.flow), *named] if call.get("index", True) else named, rows)
    match call.get("orient", "dict") if call.name == "to_dict" else None:
        case None:
            return table_of(named, rows, "array")
        case "records":
            return table_of(named, rows, "dicts")
        case "index":
            return holding(item=table_of(named, rows, "dicts").item, keys=index, rows=rows)
        case "dict" | "list" as orient:
            keys = index if orient == "dict" else None
            return holding({n: holding(item=Traced(f), keys=keys, rows=rows) for n, f in named}, keys=Traced())
    return Traced(source.lineage.whole | index.flow, is_exact=False)
