"""Operations that turn values into labels, or labels into values."""

from collections.abc import Sequence
from typing import Any

from headwater.tracking import melting, tags
from headwater.tracking.adapters.pandas import callbacks
from headwater.tracking.adapters.pandas.views import View, listed, number_of, settle, subject, types, view, width
from headwater.tracking.capture.calls import Call, known_flow
from headwater.tracking.flows import NOTHING, Flow, FrameLineage, aggregated, derived, direct_sources, through, union
from headwater.tracking.script import rows


def _labels(value: Any) -> list[Any]:
    return list(value) if isinstance(value, tuple | types.index) else listed(value)


def key_flow(call: Call, source: View, key: Any) -> Flow:
    """Anything that can be grouped by."""
    if type(key).__name__ in ("Grouper", "TimeGrouper"):
        flow = source.field(key.key) if key.key is not None else source.level(key.level or 0)
        return derived(flow or NOTHING) if key.freq else flow or NOTHING
    if callable(key) or isinstance(key, dict):
        return derived(*source.index)
    known = tags.get(key)
    return known.flows[0] | known.rows - source.rows if type(known) is FrameLineage else source.key(call, key)


def _plain(header: tuple[Flow, ...]) -> tuple[Flow, ...]:
    return tuple(map(melting.without_labels, header))


def _parts(label: Any) -> tuple[Any, ...]:
    return label if type(label) is tuple else (label,)


def _spread(call: Call, flow: Flow, header: tuple[Flow, ...], label: Any, index: Flow) -> Flow:
    """The values under one of the column labels that have been made from the header's values."""
    values = _parts(label)[-len(header) :]
    is_margin = call.get("margins") and call.get("margins_name", "All") in values
    found = flow if is_margin else melting.spread(flow, header, values)
    found = call.gap(flow, melting.MIXED) if found is None else melting.unmarked(found, index)
    return found | through(union(_plain(header)), "CONDITIONAL")


def _melt(source: View, levels: Sequence[int], names: Any = None) -> tuple[list[tuple[Any, Flow]], tuple[Flow, ...]]:
    """The columns whose labels become values, and the flows of those levels of the labels."""
    moved = [(name, flow) for name, flow in source.items() if names is None or name in names]
    parts = [tuple(_parts(name)[n] for n in levels) if len(source.header) > 1 else (name,) for name, _ in moved]
    flows, keys = melting.melted([(part, flow) for part, (_, flow) in zip(parts, moved, strict=True)], len(levels))
    header = tuple(source.header[number] | key for number, key in zip(levels, keys, strict=True))
    return [(name, flow) for (name, _), flow in zip(moved, flows, strict=True)], header


def pivoted(call: Call) -> None:
    source, result = view(call, call.at(0, "data")), call.result
    is_table = call.name == "pivot_table"
    row_keys, column_keys = _labels(call.get("index")), _labels(call.get("columns"))
    index = tuple(key_flow(call, source, key) for key in row_keys) or (() if is_table else source.index)
    header = tuple(key_flow(call, source, key) for key in column_keys)
    function = call.get("aggfunc")
    used = [key for key in row_keys + column_keys if source.column(key) is not None]
    values = _labels(call.get("values")) or (list(function) if isinstance(function, dict) else [])
    values = values or [name for name in source.names if name not in used]
    depth = result.columns.nlevels - len(header) if isinstance(result, types.frame) else 0

    def flow_of(label: Any) -> Flow:
        parts = _parts(label)[:depth]
        named = [part for part in parts if part in values][-1:] or values
        flow = NOTHING if isinstance(function, str) and function == "size" else source.keys(call, named)
        given = [function.get(name) for name in named] if isinstance(function, dict) else listed(function)
        given = [each for each in given if len(given) == 1 or getattr(each, "__name__", None) in parts]
        flow = flow.union(*map(callbacks.plain_values, given))
        return _spread(call, aggregated(flow) if is_table else flow, header, label, union(index))

    flows = tuple(map(flow_of, result.columns if isinstance(result, types.frame) else [None]))
    kept = source.rows | through(union(index + header), "GROUP_BY")
    settle(result, FrameLineage(flows, kept, index, (NOTHING,) * depth + _plain(header)))


def crossed(call: Call) -> None:
    def flows_of(given: Any) -> tuple[Flow, ...]:
        is_several = type(given) in (list, tuple) and all(hasattr(each, "__len__") for each in given)
        return tuple(map(call.flow, given if is_several and not isinstance(given[0], str) else [given]))

    index, header = flows_of(call.get("index")), flows_of(call.get("columns"))
    values, result = (
        aggregated(call.flow(call.get("values")) | callbacks.plain_values(call.get("aggfunc"))),
        call.result,
    )
    flows = tuple(_spread(call, values, header, label, union(index)) for label in result.columns)
    settle(result, FrameLineage(flows, through(union(index + header), "GROUP_BY"), index, _plain(header)))


def melted(call: Call) -> None:
    source, result = view(call, call.at(0, "frame")), call.result
    kept = _labels(call.get("id_vars"))
    moved = _labels(call.get("value_vars")) or [name for name in source.names if name not in kept]
    front = tuple(source.column(name) or NOTHING for name in kept)
    if width(result) - len(front) - 1 == len(source.header) and all(name in source.names for name in moved):
        columns, labels = _melt(source, range(len(source.header)), set(moved) - set(kept))
        values = union(flow for _, flow in columns)
    else:
        labels = (union(source.header),) * (width(result) - len(front) - 1)
        values = union(source.column(name) or NOTHING for name in moved if name not in kept)
    index = () if call.get("ignore_index", True) else source.lineage.index
    settle(result, FrameLineage((*front, *labels, values), source.rows, index))


def lengthened(call: Call) -> None:
    """`wide_to_long` and `lreshape`."""
    source, result = view(call, call.at(0, "df", "data")), call.result
    groups = call.get("groups") or {
        stub: [name for name in source.names if str(name).startswith(f"{stub}{call.get('sep', '')}")]
        for stub in _labels(call.get("stubnames"))
    }
    flows = [source.keys(call, list(groups.get(name, [name]))) for name in result.columns]
    index = tuple(source.column(name) or NOTHING for name in result.index.names)
    if call.name == "wide_to_long":
        endings = result.index.unique(-1).tolist()
        for position, stub in enumerate(result.columns):
            parts = {each: source.column(f"{stub}{call.get('sep', '')}{each}") for each in endings if stub in groups}
            marked = [melting.marked(flow, result.index.names[-1], each) for each, flow in parts.items() if flow]
            flows[position] = union(marked) or flows[position]
        index = (*index[:-1], melting.labelled(result.index.names[-1], zip(endings, endings, strict=True)))
    settle(result, FrameLineage(tuple(flows), source.rows, index))


def _rest(label: Any, gone: list[int | None]) -> Any:
    parts = tuple(part for number, part in enumerate(_parts(label)) if number not in gone)
    return parts[0] if len(parts) == 1 else parts


def stacked(call: Call) -> None:
    source, result = subject(call), call.result
    moved = [number_of(level, list(source.labels.names)) for level in _labels(call.get("level", -1))]
    columns, labels = _melt(source, [number or 0 for number in moved])
    index, flows = source.index + labels, [union(flow for _, flow in columns)]
    if isinstance(result, types.frame):
        flows = [union(f for name, f in columns if _rest(name, moved) == label) for label in result.columns]
    header = tuple(flow for number, flow in enumerate(source.header) if number not in moved)
    settle(result, FrameLineage(tuple(flows), source.rows, index, header))


def unstacked(call: Call) -> None:
    source, result = subject(call), call.result
    if isinstance(result, types.series):
        columns, labels = _melt(source, range(len(source.header)))
        return settle(result, FrameLineage((union(flow for _, flow in columns),), source.rows, labels + source.index))
    moved = [source.level_number(level) for level in _labels(call.get("level", -1))]
    header = tuple(source.index[number or 0] for number in moved)
    index = tuple(flow for number, flow in enumerate(source.index) if number not in moved)
    last = list(range(result.columns.nlevels))[-len(moved) :]

    def flow_of(label: Any) -> Flow:
        flow = (source.column(_rest(label, [*last])) or NOTHING) if source.is_frame else source.values
        return _spread(call, flow, header, label, union(index))

    kept = source.rows | through(union(source.index), "GROUP_BY")
    return settle(
        result, FrameLineage(tuple(map(flow_of, result.columns)), kept, index, source.header + _plain(header))
    )


def transposed(call: Call) -> None:
    source, result = subject(call), call.result
    if not source.is_frame:
        return settle(result, source.lineage)
    columns, labels = _melt(source, range(len(source.header)))
    cells, mixed = source.lineage.cells or {}, union(flow for _, flow in columns)

    def flow_of(label: Any) -> Flow:
        found = melting.spread(mixed, source.index, _parts(label))
        return call.gap(mixed, melting.MIXED) if found is None else melting.unmarked(found, union(labels))

    is_labelled = melting.labels_in(union(source.index))
    flows = tuple(cells.get(label, flow_of(label) if is_labelled else mixed) for label in result.columns)
    return settle(result, FrameLineage(flows, source.rows, labels, _plain(source.index)))


def exploded(call: Call) -> None:
    source, result = subject(call), call.result
    names = listed(call.get("column")) if source.is_frame else source.names
    flows = [derived(flow) if name in names else flow for name, flow in source.items()]
    lineage = source.shaped(result, flows, through(source.keys(call, names) if source.is_frame else NOTHING, "FILTER"))
    lineage.index = () if call.get("ignore_index") else lineage.index
    settle(result, lineage)


def dummies(call: Call) -> None:
    data, result = call.get("data"), call.result
    if not isinstance(data, types.data):
        return settle(result, FrameLineage((derived(call.flow(data, is_data=True)),) * width(result)))
    source = view(call, data)
    if not source.is_frame or call.name == "from_dummies":
        sep = call.get("sep")
        parts = [[f for n, f in source.items() if not sep or str(n).startswith(f"{name}{sep}")] for name in result]
        return source.pass_on(result, (derived(*flows) for flows in parts))
    encoded = listed(call.get("columns")) or [name for name in source.names if name not in result.columns]
    prefix = call.get("prefix")
    prefixes = prefix if isinstance(prefix, dict) else dict(zip(encoded, listed(prefix) or encoded, strict=False))

    def flow_of(label: Any, own: Flow) -> Flow:
        fitting = [name for name in encoded if str(label).startswith(str(prefixes.get(name, prefix)))]
        longest = max((len(str(prefixes.get(name, prefix))) for name in fitting), default=0)
        best = [name for name in fitting if len(str(prefixes.get(name, prefix))) == longest]
        flow = derived(source.keys(call, best))
        return own if label in source.labels else flow if len(best) == 1 else call.gap(source.values)

    return source.pass_on(result, map(flow_of, result.columns, source.by_label(result)))


def value_counts(call: Call) -> None:
    source = subject(call)
    subset = _labels(call.get("subset"))
    index = tuple(source.key(call, name) for name in subset) or source.flows
    settle(call.result, FrameLineage((NOTHING,), source.rows | through(union(index), "GROUP_BY"), index))


def index_made(call: Call) -> None:
    """`MultiIndex.from_arrays`, `from_product` and `from_frame`."""
    given = call.at(1, "arrays", "iterables", "df")
    if isinstance(given, types.frame):
        levels = view(call, given).flows
    else:
        levels = tuple(known_flow(each) or NOTHING for each in given) if type(given) in (list, tuple) else ()
    if any(levels):
        tags.put(call.result, FrameLineage((union(levels),), NOTHING, levels))


def normalised(call: Call) -> None:
    """`json_normalize` spreads one column of records, or else plain Python's."""
    data, result = call.get("data"), call.result
    if known_flow(data) is not None or call.get("record_path") is not None:
        flow = derived(call.flow(data, is_data=True))
        flows, kept = [flow if direct_sources(flow) < 2 else call.gap(flow)] * width(result), NOTHING
    else:
        fields = [str(name).partition(call.get("sep", "."))[0] for name in result.columns]
        flows, kept = rows.columns_of(call.traced(data), fields, data)
    settle(result, FrameLineage(tuple(flows), kept))
