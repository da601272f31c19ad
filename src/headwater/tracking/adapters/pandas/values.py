"""Operations that compute values: cell by cell, down a column, or along a row."""

from typing import Any

from headwater.tracking import melting, tags
from headwater.tracking.adapters.pandas import callbacks, labels
from headwater.tracking.adapters.pandas.views import (
    View,
    across,
    fitted,
    index_like,
    labels_of,
    leave,
    note_subject,
    on_columns,
    outcome,
    settle,
    subject,
    types,
    view,
    width,
)
from headwater.tracking.capture.calls import Call, known_flow, state
from headwater.tracking.flows import (
    NOTHING,
    Flow,
    FrameLineage,
    aggregated,
    both,
    chosen,
    columns_in,
    derived,
    direct_sources,
    through,
    union,
)
from headwater.tracking.script import origins, rows
from headwater.tracking.script.found import holding


def operand_flows(call: Call, source: View, operand: Any, names: list[Any]) -> list[Flow]:
    """What an operand gives to each of the result's columns."""
    operand = callbacks.value_of(operand)
    if isinstance(operand, types.data):
        other = view(call, operand)
        extra = other.rows - source.rows
        if other.lineage.index and other.lineage.index != source.lineage.index and call.name != "isin":
            extra |= through(union((*other.index, *source.index)), "JOIN")
        is_by_column = other.is_frame or (other.lineage.cells and call.get("axis") not in (0, "index"))
        if source.is_frame and is_by_column:
            return [(other.column(name) or NOTHING) | extra for name in names]
        return [other.values | extra] * len(names)
    if source.is_frame and type(operand) is dict:
        return [call.flow(operand.get(name)) for name in names]
    known = tags.get(operand)
    if type(known) is FrameLineage and len(known.flows) == len(names):
        return [flow | known.rows for flow in known.flows]
    return [call.flow(operand, is_data=isinstance(operand, types.array))] * len(names)


def computed(call: Call) -> None:
    """Each column from the one of its name, and from the arguments."""
    source, result = subject(call), outcome(call)
    for each in result if type(result) is tuple else [result]:
        flows = list(source.by_label(each))
        if source.is_frame and on_columns(call) and call.name in _ALONG_ROWS:
            flows = [union(source.flows)] * len(flows)
        touched = [True] * len(flows)
        for operand in call.operands:
            if operand is None or type(operand) is bool:
                continue
            names = labels_of(each)
            flows = [a | b for a, b in zip(flows, operand_flows(call, source, operand, names), strict=True)]
            if source.is_frame and type(operand) is dict and call.name in ("astype", "fillna", "round"):
                touched = [name in operand for name in names]
        flows = [derived(flow) if is_touched else flow for flow, is_touched in zip(flows, touched, strict=True)]
        if call.name in (*_ALONG_ROWS, "shift", "interpolate") and not on_columns(call):
            flows = [melting.unmarked(flow) for flow in flows]
        lineage = source.shaped(each, flows)
        if lineage.cells:
            lineage.cells = _cells_after(call, lineage.cells)
        if isinstance(each, types.index):
            lineage.index = ()
        elif isinstance(other := call.at(1, "other"), types.data) and _joins_labels(call, source, each):
            lineage.index = tuple(map(both, source.index, fitted(view(call, other).index, len(source.index))))
        settle(each, lineage)
        labels.recode(each, call.args)


def _joins_labels(call: Call, source: View, result: Any) -> bool:
    """The result has the rows of both operands."""
    is_outer = call.name == "combine_first" or call.kwargs.get("fill_value") is not None
    return isinstance(result, types.data) and (is_outer or len(result) > len(source.axis))


_ALONG_ROWS = frozenset(["rank", "cumsum", "cumprod", "cummax", "cummin", "ffill", "bfill", "diff", "pct_change"])


def _cells_after(call: Call, cells: dict[Any, Flow]) -> dict[Any, Flow]:
    others = [tags.get(each) for each in call.operands]
    plain = union(call.flow(each) for each, other in zip(call.operands, others, strict=True) if not other)
    return {
        label: derived(flow, plain, *(o.cells.get(label, NOTHING) if o.cells else o.whole for o in others if o))
        for label, flow in cells.items()
    }


def operator(call: Call) -> None:
    if call.result is not NotImplemented:
        computed(call)


def universal(call: Call) -> None:
    """A NumPy ufunc, whose inputs follow the function and its method."""
    _, _, method, *inputs = call.args
    if call.result is NotImplemented:
        return
    source = subject(call)
    for result in call.result if type(call.result) is tuple else [call.result]:
        if method == "reduce" or not isinstance(result, types.data | types.index):
            settle(result, FrameLineage((aggregated(union(map(call.flow, inputs))),) * width(result)))
            continue
        given = [operand_flows(call, source, each, labels_of(result)) for each in inputs]
        source.pass_on(result, (derived(*flows) for flows in zip(*given, strict=True)))


def converted(call: Call) -> None:
    """A function such as `pd.to_datetime` or `pd.cut`, whose first argument is the data."""
    given = [*call.args, *call.kwargs.values()]
    results = call.result if type(call.result) is tuple else [call.result]
    data = next((each for each in given if isinstance(each, types.data | types.index)), None)
    if data is None and not any(isinstance(each, types.data | types.index) for each in results):
        if flow := union(known_flow(each) or NOTHING for each in given):
            leave(results[0], derived(flow))
        return
    extra = union(call.flow(each) for each in given if each is not data)
    for result in results:
        if data is None:
            settle(result, FrameLineage((derived(extra),) * width(result)))
        else:
            source = view(call, data)
            source.pass_on(result, (derived(flow, extra) for flow in source.by_label(result)))
            labels.recode(result, [data])


def masked(call: Call) -> None:
    """`where` and `mask`."""
    source, result = subject(call), outcome(call)
    names = labels_of(result)
    conditions = operand_flows(call, source, call.get("cond"), names)
    others = operand_flows(call, source, call.get("other"), names)
    sides = (source.by_label(result), others) if call.name == "where" else (others, source.by_label(result))
    source.pass_on(result, map(labels.either, conditions, *sides))


def cases(call: Call) -> None:
    source, pairs = subject(call), call.get("caselist")
    values = source.values | union(callbacks.flow_of(call, value) for _, value in pairs)
    conditions = union(callbacks.flow_of(call, condition) for condition, _ in pairs)
    source.pass_on(call.result, [chosen(values, conditions)])


def _counted(call: Call, source: View) -> Flow:
    """The columns that take part in something done along a row."""
    if call.get("numeric_only") is True:
        kinds = [dtype.kind for dtype in call.args[0].dtypes]
        return union(flow for flow, kind in zip(source.flows, kinds, strict=True) if kind in "biufc")
    return source.values


def reduced(call: Call) -> None:
    source, result = subject(call), call.result
    extra = union(known_flow(each) or NOTHING for each in call.operands)
    if source.is_frame and on_columns(call):
        flow = derived(_counted(call, source), extra)
        source.pass_on(result, [flow] * width(result))
    elif source.is_frame and isinstance(result, types.series):
        lineage = across(result, lambda label: aggregated(source.column(label) or NOTHING), source.rows)
        lineage.index = source.lineage.header
        settle(result, lineage)
    else:
        settle(result, FrameLineage(tuple(aggregated(flow | extra) for flow in source.by_label(result)), source.rows))


def position_of(call: Call) -> None:
    """`idxmax` and its like give a label, which the values pick."""
    source, result = subject(call), call.result
    flow = chosen(melting.without_labels(union(source.header if on_columns(call) else source.index)), source.values)
    settle(result, source.shaped(result, [flow]) if on_columns(call) else FrameLineage((flow,), source.rows))


def duplicated(call: Call) -> None:
    source, subset = subject(call), call.get("subset")
    flow = source.values if subset is None else source.keys(call, list(subset) if type(subset) is tuple else subset)
    source.pass_on(call.result, [derived(flow)])


def distinct(call: Call) -> None:
    source = subject(call)
    settle(call.result, FrameLineage(source.flows, source.rows))


def pairwise(call: Call) -> None:
    """Correlations and products, in which each column meets every other."""
    source, result = subject(call), call.result
    others = union(known_flow(each) or NOTHING for each in call.operands)
    own = union(source.by_label(result)) if call.name in ("corr", "cov") else source.values
    index = source.lineage.index if call.name in ("dot", "__matmul__") else ()
    settle(result, FrameLineage((aggregated(own | others),) * width(result), source.rows, index))


def note_applied(call: Call) -> None:
    """Readies `apply`, `map`, `agg` and `transform`."""
    note_subject(call)
    source: View = call.before
    is_by_value = call.name in ("map", "applymap", "combine") or (call.name == "apply" and not source.is_frame)
    is_by_row = source.is_frame and on_columns(call)

    def make(function: Any) -> Any:
        looks_up = callbacks.uses_frames(function) or any(id(each) in tags.table for each in _passed_on(call))
        if is_by_value:
            return callbacks.watched(call, function, None) if looks_up else function
        if not is_by_row:
            return callbacks.watched(call, function, callbacks.part_tagger(source))
        callback = callbacks.watched(call, function, callbacks.row_tagger(source), is_sampled=not looks_up)
        callback.headwater_watch.is_by_row = True
        return callback

    if not (call.kwargs.get("engine") or call.get("raw")):
        callbacks.replace_functions(call, make)


def _passed_on(call: Call) -> list[Any]:
    return [*(call.get("args") or ()), *call.kwargs.values()]


def _enclosed(call: Call, function: Any) -> Flow:
    """What a function takes from around it, such as a dict that was made from a frame."""
    watch = callbacks.watch_of(function)
    is_followed = watch and callbacks.uses_frames(watch.function)
    return (callbacks.plain_values(function) if is_followed else call.flow(function)) | _passed(call, function)


def _passed(call: Call, function: Any) -> Flow:
    return union(call.flow(each) for each in _passed_on(call) if each is not function and not tags.get(each))


def mapped(call: Call) -> None:
    """`map`, and `apply` on a series."""
    source, result, mapper = subject(call), call.result, call.at(1, "arg", "func", "mapper")
    if isinstance(mapper, types.series):
        table = view(call, mapper)
        keys = source.values | union(table.index)
        flow = table.values | through(keys, "JOIN") | table.rows if table.values else derived(keys)
        return source.pass_on(result, [flow])
    watch = callbacks.watch_of(mapper)
    found = _enclosed(call, mapper) | (watch.values | watch.rows if watch else NOTHING)
    if isinstance(mapper, dict) and direct_sources(found) and any(how == "JOIN" for _, _, how in found):
        return source.pass_on(result, [found | through(source.values, "JOIN")] * width(result))
    source.pass_on(result, (derived(flow, found) for flow in source.by_label(result)))
    return labels.recode(result, call.args[:1])


def applied(call: Call) -> None:
    state.fields = None
    source, result, function = subject(call), call.result, call.at(1, "func")
    watch = callbacks.watch_of(function)
    if not source.is_frame:
        return mapped(call)
    if not on_columns(call):
        return summarised(call)
    if watch is None:
        # These use all of a row, and another library's function may pick from it.
        home = getattr(function, "__module__", None) or type(function).__module__
        uses_all = home.partition(".")[0] in ("builtins", "numpy", "pandas", "scipy", "statistics")
        flow = derived(source.values) if uses_all else call.gap(source.values)
        return source.pass_on(result, [flow] * width(result))
    names, seen = labels_of(result), callbacks.fields_read(source, watch, by_position=isinstance(result, types.series))
    found = origins.of_result(watch.function, callbacks.row_of(source))
    around = _passed(call, function) | (NOTHING if found else _outside(source, call.flow(function)))
    if found and not (found.is_unsure or found.is_frame) and columns_in(seen) <= columns_in(found.flow):
        flows = rows.columns_of(holding(item=found), names)[0] if isinstance(result, types.frame) else [found.flow]
        return source.pass_on(result, (derived(flow, around) for flow in flows))
    flow = seen | around | (_outside(source, origins.flow_of(found)) if found and not watch.by_label else NOTHING)
    if not isinstance(result, types.frame):
        return source.pass_on(result, [flow])
    if direct_sources(flow) > 1:
        flow = call.gap(flow, "The function gives several values at once, which can't be told apart.")
    return source.pass_on(result, (watch.by_label.get(name, flow) for name in names))


def _outside(source: View, flow: Flow) -> Flow:
    """What a function takes from other tables than its row's."""
    own = {at for at, _, _ in source.lineage.whole}
    foreign = frozenset(origin for origin in flow if origin[0] not in own)
    return foreign if any(how != "GAP" for _, _, how in foreign) else NOTHING


def summarised(call: Call) -> None:
    """`agg`, `transform`, and `apply` column by column."""
    source, result, function = subject(call), call.result, call.at(1, "func")
    if source.is_frame and on_columns(call):
        return applied(call) if call.name != "apply" and callbacks.watch_of(function) else reduced(call)
    kind = "TRANSFORMATION" if len(getattr(result, "index", "")) == len(source.axis) else "AGGREGATION"
    watch = callbacks.watch_of(function)
    own = {origin[:2] for origin in source.lineage.whole}
    other = frozenset(origin for origin in watch.values if origin[:2] not in own) if watch else NOTHING
    other |= callbacks.plain_values(function)

    def flow_of(label: Any) -> Flow:
        found = source.column(label[0] if type(label) is tuple and source.column(label) is None else label)
        named = call.kwargs.get(label) if isinstance(label, str) else None
        if found is None and isinstance(named, tuple):
            found = source.column(named[0])
        return through((source.values if found is None else found) | other, kind)

    if source.is_frame and isinstance(result, types.series):
        return settle(result, across(result, flow_of, source.rows))
    index = index_like(source, result) if kind == "TRANSFORMATION" else ()
    return settle(result, FrameLineage(tuple(map(flow_of, labels_of(result))), source.rows, index))


def accessor_made(call: Call) -> None:
    """`.str`, `.dt` and their like carry the lineage of their series."""
    known = tags.get(call.args[1])
    if type(known) is FrameLineage and type(call.result).__module__.startswith("pandas."):
        tags.put(call.result, known)


def accessed(call: Call) -> None:
    accessor, result = call.args[0], call.result
    members = vars(accessor)
    known = tags.get(members.get("_orig", members.get("_parent"))) or tags.get(accessor)
    if type(known) is FrameLineage and result is not None:
        flow = derived(known.flows[0], *(call.flow(each) - known.rows for each in call.operands))
        index = known.index if isinstance(result, types.data) else ()
        settle(result, FrameLineage((flow,) * width(result), known.rows, index))
        labels.recode(result, [members.get("_orig", members.get("_parent"))])
