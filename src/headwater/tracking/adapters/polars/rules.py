"""Maps each public name of polars to its lineage rule. The rules for series and in-place changes are here too."""

import re
import sys
from collections.abc import Callable, Mapping
from functools import partial
from types import GeneratorType
from typing import Any

from headwater.tracking import tags
from headwater.tracking.adapters.polars import expressions, files, frames, shortcuts, steps
from headwater.tracking.adapters.polars.steps import FrameStep, adopt, is_frame, is_lazy, names_of, rule_of
from headwater.tracking.capture import conversions
from headwater.tracking.capture.calls import Call, known_flow
from headwater.tracking.capture.patching import by_name, patch
from headwater.tracking.capture.wrappers import Drained, quick_wrapper_of, tagging, wrapper_of
from headwater.tracking.flows import NOTHING, Columns, FrameLineage, aggregated, chosen, derived, through, union
from headwater.tracking.script import arrays, rows, sites
from headwater.tracking.script.found import Traced, any_value, holding, table_of, transposed

COMPOSED, NO_DATA = "composed", "no data"
_LAZY = (GeneratorType, map)


def _collected_together(call: Call) -> None:
    for plan, frame in zip(call.at(0, "lazy_frames"), call.result, strict=True):
        adopt(frame, FrameStep(call).of(plan))


def _made(call: Call) -> None:
    is_method = call.name == "__init__"
    result, data = (call.args[0], call.at(1, "data")) if is_method else (call.result, call.at(0, "data", "df"))
    if isinstance(result, sys.modules["polars"].Series):
        data = call.at(2, "values") if data is None or isinstance(data, str) else data
        return tags.put(result, FrameLineage((call.flow(data, is_data=True),)))
    call.result, given = result, call.result
    try:
        names = names_of(result) or ()
        is_columns = type(data) is list and all(map(is_frame, data)) and len(data) == len(names)
        if isinstance(data, Mapping) or is_columns:
            parts = data.values() if isinstance(data, Mapping) else data
            flows = [call.flow(each, is_data=not isinstance(each, str | int | float)) for each in parts]
            return tags.put(result, FrameLineage(tuple(flows)))
        if data is None:
            return tags.put(result, FrameLineage((NOTHING,) * len(names)))
        if type(data) in (list, tuple, zip, GeneratorType) or type(data).__name__ == "ndarray":
            table = arrays.of_tag(known) if (known := tags.get(data)) else call.traced(data)
            table = transposed(table) if _is_by_column(call, data, result) else table
            flows, kept = rows.columns_of(table, names, data)
            return tags.put(result, FrameLineage(tuple(flows), kept))
        return conversions.converted(call, data)
    finally:
        call.result = given


def _is_by_column(call: Call, data: Any, result: Any) -> bool:
    """polars takes a list of lists as columns, unless it is told otherwise or they don't fit."""
    is_nested = type(data) in (list, tuple) and len(data) == len(names_of(result) or ()) and type(data[0]) is not dict
    return (call.kwargs.get("orient") or ("col" if is_nested else "row")) == "col"


def _note_first(call: Call) -> None:
    """A frame that is about to change in place."""
    call.before = FrameStep(call).of(call.args[0])


def _changed(call: Call) -> None:
    frame, before = call.args[0], call.before
    known, rows = dict(before.named), before.rows
    step = FrameStep(call)
    for value in call.operands:
        for each in value if type(value) is list else [value]:
            if is_frame(each) or expressions.is_expression(each):
                added = step.of(each) if is_frame(each) else Columns(step.outputs(frame, before, each))
                is_below = call.name in ("vstack", "extend")
                known |= {name: flow | known.get(name, NOTHING) if is_below else flow for name, flow in added.named}
                rows |= added.rows
    if call.name == "__setitem__":
        key = call.args[1]
        names = [key[1]] if type(key) is tuple and isinstance(key[1], str) else frame.columns
        flow = call.flow(call.args[2], is_data=True)
        known |= {name: known.get(name, NOTHING) | (flow if len(names) == 1 else call.gap(flow)) for name in names}
    is_copy = call.name in ("hstack", "vstack") and not call.kwargs.get("in_place")
    for each in [call.result] if is_copy else [frame, call.result]:
        if is_frame(each):
            tags.put(each, FrameLineage(tuple(known.get(name, NOTHING) for name in names_of(each) or ()), rows))


def _item(call: Call) -> None:
    """A part of a frame: a frame, a series, or one value."""
    frame, result = call.args[0], call.result
    source = FrameStep(call).of(frame)
    known = dict(source.named)
    if is_frame(result):
        keys = expressions.flattened(call.args[1:])
        kept = source.rows | through(union(known_flow(each) or NOTHING for each in keys), "FILTER")
        return tags.put(result, FrameLineage(tuple(known[name] for name in names_of(result) or ()), kept))
    key = call.args[1][-1] if len(call.args) == 2 and type(call.args[1]) is tuple else call.get("column")
    if call.name in ("item", "__getitem__"):
        flow = known[key] if isinstance(key, str) else source.named[key or 0][1]
        return sites.escape(flow | source.rows)
    if call.name == "rows_by_key":
        return sites.escape(source.whole, is_exact=False)
    is_named = call.name == "to_dicts" or call.kwargs.get("named")
    table = table_of(source.named, source.rows, "array" if call.name == "to_numpy" else "dicts" if is_named else "")
    if call.name == "to_numpy":
        tags.put(result, FrameLineage(tuple(known.values()), source.rows))
    return sites.escape(source.whole, shape=any_value(table) if call.name == "row" else table)


def _distinct_rows(call: Call) -> None:
    step = FrameStep(call)
    source, subset = step.of(call.args[0]), call.get("subset")
    values = source.whole if subset is None else step.reads(call.args[0], source, subset)
    sites.escape(aggregated(values) | source.rows)


def _columns_given(call: Call) -> None:
    source = FrameStep(call).of(call.args[0])
    parts: Any = call.result.values() if type(call.result) is dict else call.result
    if type(parts) is not list and hasattr(parts, "close"):
        call.result = tagging(parts, lambda part: steps.adopt_part(part, source))
    elif all(map(is_frame, parts)):
        for part in parts:
            steps.adopt_part(part, source)
    else:
        lists = holding({name: Traced(flow) for name, flow in source.named}, keys=Traced(), rows=source.rows)
        sites.escape(source.whole, shape=lists)


def _series(call: Call) -> None:
    """Any method of a series, or of one of its namespaces."""
    known, result = tags.get(call.args[0]), call.result
    if type(known) is not FrameLineage or result is None or result is NotImplemented:
        return None
    others = union(call.flow(each) for each in call.operands) - known.rows
    own, rows = known.flows[0], known.rows
    if call.name in ("filter", "gather", "__getitem__"):
        rows |= through(others, "FILTER")
    elif call.name == "zip_with":
        own = chosen(own | call.flow(call.get("other")), call.flow(call.get("mask")))
    elif call.name not in _SAME_VALUES:
        own = derived(own, others)
    if type(result).__name__.endswith("NameSpace"):
        return tags.put(result, known)
    if call.name == "value_counts":
        return tags.put(result, FrameLineage((known.flows[0], NOTHING), rows | through(own, "GROUP_BY")))
    if (names := conversions.names_of(result)) is not None:
        return conversions.deliver(call, lambda _: Columns([(name, own) for name in names], rows), own)
    flow = (own if call.name in _SAME_VALUES or call.name == "__getitem__" else aggregated(own)) | rows
    if type(result).__name__ == "ndarray":
        tags.put(result, FrameLineage((flow,)))
    return sites.escape(flow)


_SAME_VALUES = frozenset(
    """alias rename clone head tail slice sort unique to_frame to_list to_numpy to_arrow to_pandas drop_nulls reverse
    rechunk item __iter__ __array__""".split()  # noqa: SIM905
)


def _literal(call: Call) -> None:
    """A series used inside an expression can't be followed by identity, so it is recorded as an escape."""
    if is_frame(value := call.at(0, "value")) and (flow := known_flow(value)):
        sites.escape(flow, is_literal=True)


def _sql(call: Call) -> None:
    frame = sites.script_frame()
    found = sites.variables(frame, set(re.findall(r"\w+", call.at(0, "query")))) if frame else {}
    call.held = {name: value for name, value in found.items() if is_frame(value)}
    rule_of(frames.queried)(call)


def _registered(call: Call) -> None:
    known = tags.get(call.args[0]) or {}
    if call.name == "register":
        known[call.get("name")] = call.get("frame")
    else:
        frame = sites.script_frame()
        is_global = frame and (call.name == "register_globals" or call.kwargs.get("register_globals"))
        around = sites.variables(frame, [*frame.f_globals, *frame.f_code.co_varnames]) if frame and is_global else {}
        given = around | dict(call.get("frames") or {}) | call.kwargs
        known |= {name: value for name, value in given.items() if is_frame(value)}
    tags.put(call.args[0], known)


def _executed(call: Call) -> None:
    call.held = dict(tags.get(call.args[0]))
    rule_of(frames.queried)(call)


def _note_generators(call: Call) -> None:
    if any(map(_LAZY.__contains__, map(type, call.args))):
        call.args = tuple(Drained(each) if type(each) in _LAZY else each for each in call.args)


_WRITERS = "csv parquet ipc ipc_stream json ndjson avro excel delta"
FRAMES = by_name(
    {
        frames.kept: "lazy collect clone cache drop head tail limit slice first last reverse sample gather_every clear "
        "rechunk shrink_to_fit set_sorted inspect with_row_index with_row_count upsample match_to_schema "
        "get_column to_series",
        frames.renamed: "rename",
        frames.selected: "select select_seq with_columns with_columns_seq",
        frames.filtered: "filter remove unique drop_nulls drop_nans gather explode",
        frames.sorted_by: "sort top_k bottom_k",
        frames.computed: "cast fill_null fill_nan interpolate shift __add__ __sub__ __mul__ __truediv__",
        frames.reduced: "count max mean median min null_count product quantile std sum var describe",
        frames.across: "max_horizontal mean_horizontal min_horizontal sum_horizontal fold hash_rows is_duplicated "
        "is_unique to_struct corr transpose",
        frames.unnested: "unnest",
        frames.dummies: "to_dummies",
        frames.joined: "join join_asof join_where",
        frames.updated: "update",
        frames.concatenated: "merge_sorted",
        frames.unpivoted: "unpivot melt",
        frames.pivoted: "pivot",
        frames.queried: "sql",
        steps.unfollowed: "map_batches map_rows map_columns unstack pipe_with_schema collect_async collect_batches "
        "execute remote sink_batches sink_iceberg write_iceberg write_clipboard serialize to_init_repr to_jax to_torch",
        frames.grouping: "group_by group_by_dynamic rolling",
        frames.group_parts: "partition_by",
        _made: "__init__",
        _changed: "hstack vstack extend insert_column replace_column drop_in_place __setitem__",
        _item: "__getitem__ item row rows iter_rows rows_by_key to_dicts to_numpy",
        _distinct_rows: "n_unique",
        _columns_given: "get_columns iter_columns iter_slices to_dict",
        conversions.converted: "to_pandas to_arrow",
        files.write: " ".join(f"{verb}_{name}" for verb in ("write", "sink") for name in _WRITERS.split()),
        files.write_database: "write_database",
        COMPOSED: "pipe",
        NO_DATA: "collect_schema columns dtypes equals estimated_size explain flags get_column_index glimpse height "
        "is_empty is_sorted n_chunks plot schema shape show show_graph style width deserialize "
        "from_lazyframe_resolver",
    }
)
GROUPS = by_name(
    {
        frames.aggregated_by: "agg all count first head last len map_groups max mean median min n_unique quantile sum "
        "tail",
        frames.grouping: "having",
    }
)
FUNCTIONS = by_name(
    {
        files.reader: " ".join(
            f"{verb}_{name}" for verb in ("read", "scan") for name in [*_WRITERS.split(), "ods", "lines"]
        ),
        files.read_database: "read_database read_database_uri",
        _made: "from_pandas from_arrow from_dict from_dicts from_records from_numpy from_dataframe json_normalize",
        frames.concatenated: "concat union merge_sorted",
        _collected_together: "collect_all",
        _sql: "sql",
    }
)
_NOTED_FIRST: dict[Any, Callable[[Call], None]] = {
    _changed: _note_first,
    files.read_database: files.note_query,
    files.write_database: files.note_load,
}
_TAKE_A_CALL = (frames.grouping, frames.group_parts, conversions.converted)


def _patch_all(owner: Any, rules: dict[str, Any]) -> None:
    for name, work in rules.items():
        if isinstance(work, str):
            continue
        is_call = work in _TAKE_A_CALL or work.__module__ in (__name__, files.__name__)
        prepare = _NOTED_FIRST.get(work)
        is_variadic = work in (frames.selected, frames.concatenated, frames.aggregated_by, frames.filtered)
        rule = work if is_call else rule_of(work)
        polars = sys.modules["polars"]
        if owner is polars.DataFrame and work in (frames.selected, frames.filtered):
            rule = shortcuts.remembering(rule, polars.Expr)
        make = _quick(shortcuts.column) if owner is polars.DataFrame and name == "__getitem__" else wrapper_of
        patch(owner, name, rule, prepare=_note_generators if is_variadic else prepare, fallback=_unfollowed, make=make)


def _quick(shortcut: Any) -> Any:
    return partial(quick_wrapper_of, shortcut=shortcut)


def _unfollowed(call: Call) -> None:
    if not is_lazy(call.result):
        rule_of(steps.unfollowed)(call)


def install(polars: Any) -> None:
    tags.readers["polars"] = steps.columns_of
    conversions.libraries["polars"] = conversions.Library(names_of, adopt)
    for owner in (polars.DataFrame, polars.LazyFrame):
        _patch_all(owner, FRAMES)
    for owner in (polars.DataFrame, polars.Series):
        patch(owner, "__len__ len shape height", lambda _: None, make=_quick(rows.counted))
    _patch_all(polars, FUNCTIONS)
    eager = sys.modules["polars.dataframe.group_by"]
    for owner in (eager.GroupBy, eager.RollingGroupBy, eager.DynamicGroupBy):
        _patch_all(owner, GROUPS)
        patch(owner, "__next__", frames.group_parts)
    _patch_all(sys.modules["polars.lazyframe.group_by"].LazyGroupBy, GROUPS)
    patch(polars.SQLContext, "__init__ register register_many register_globals", _registered)
    patch(polars.SQLContext, "execute", _executed, fallback=_unfollowed)
    for owner in (polars, polars.functions):
        patch(owner, "lit", _literal, make=_quick(lambda args, _: type(args[0]) in (int, str)))
    patch(polars.Series, "__init__", _made)
    sample = polars.Series()
    spaces = [type(getattr(sample, name)) for name in ("str", "dt", "list", "arr", "struct", "cat", "bin")]
    for owner in (polars.Series, *spaces):
        for name in dir(owner):
            if (not name.startswith("_") and name not in _ABOUT_A_SERIES) or re.fullmatch(_OPERATOR, name):
                shortcut = _SHORTCUTS.get(name) if owner is polars.Series else None
                patch(owner, name, _series, make=_quick(shortcut) if shortcut else wrapper_of)


_SHORTCUTS = by_name(
    {
        shortcuts.operator: "__add__ __sub__ __mul__ __truediv__ __gt__ __lt__ __ge__ __le__ __eq__ __ne__",
        shortcuts.reduction: "sum mean min max median std",
    }
)
_ABOUT_A_SERIES = ("dtype", "name", "shape", "len", "flags", "plot", "is_empty", "n_chunks", "estimated_size", "pipe")
_OPERATOR = (
    r"__(r?(add|sub|mul|truediv|floordiv|mod|pow|and|or|xor)|eq|ne|[lg][te]|neg|abs|invert|getitem|iter|array\w*)__"
)
