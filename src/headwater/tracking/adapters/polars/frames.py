"""The lineage of each operation on frames, eager or lazy."""

import sys
from typing import Any

from headwater.tracking import melting, tags
from headwater.tracking.adapters.databases.plans import SqlPlan
from headwater.tracking.adapters.databases.tables import TrackedDatabase
from headwater.tracking.adapters.polars import expressions, labels
from headwater.tracking.adapters.polars.steps import FrameStep, adopt_part, is_frame
from headwater.tracking.capture.calls import Call
from headwater.tracking.flows import (
    NOTHING,
    Columns,
    Flow,
    aggregated,
    derived,
    direct_sources,
    stacked,
    through,
    union,
)
from headwater.tracking.script import sites


def _source(step: FrameStep) -> tuple[Any, Columns]:
    return step.args[0], step.of(step.args[0])


def kept(step: FrameStep) -> Columns:
    _, source = _source(step)
    return step.by_name(dict(source.named), source.rows)


def renamed(step: FrameStep) -> Columns:
    _, source = _source(step)
    return Columns([(name, flow) for name, (_, flow) in zip(step.names, source.named, strict=True)], source.rows)


def selected(step: FrameStep) -> Columns:
    frame, source = _source(step)
    known = dict(source.named) if step.name.startswith("with_") else {}
    made = dict(step.made(frame, source, step.args[1:], step.kwargs))
    return step.by_name(known | labels.recoded(step, source, made), source.rows)


def filtered(step: FrameStep) -> Columns:
    frame, source = _source(step)
    if step.name in ("filter", "remove"):
        by = step.reads(frame, source, step.args[1:], list(step.kwargs))
        by |= union(map(step.flow, step.kwargs.values()))
    elif step.name == "explode":
        by = step.reads(frame, source, step.args[1:], step.kwargs.get("columns"))
    elif step.name == "gather":
        by = step.flow(step.at(1, "indices"))
    else:
        subset = step.get("subset")
        by = union(flow for _, flow in source.named) if subset is None else step.reads(frame, source, subset)
    return step.by_name(labels.filtered(step, source, by), source.rows | through(melting.without_labels(by), "FILTER"))


def sorted_by(step: FrameStep) -> Columns:
    frame, source = _source(step)
    by = step.reads(frame, source, step.args[1:] if step.name == "sort" else None, step.kwargs.get("by"))
    return step.by_name(dict(source.named), source.rows | through(by, "SORT"))


def computed(step: FrameStep) -> Columns:
    """Each column from itself, and from any other data among the arguments."""
    frame, source = _source(step)
    extra = [each for each in step.operands if expressions.is_expression(each) and step.name != "cast"]
    flow = step.reads(frame, source, extra) | union(step.flow(each) for each in step.operands)
    return step.by_name({name: derived(own, flow) for name, own in source.named}, source.rows)


def reduced(step: FrameStep) -> Columns:
    _, source = _source(step)
    return step.by_name({name: aggregated(flow) for name, flow in source.named}, source.rows)


def across(step: FrameStep) -> Columns:
    """Each result from all the columns."""
    _, source = _source(step)
    return step.by_name(dict.fromkeys(step.names, derived(*(flow for _, flow in source.named))), source.rows)


def unnested(step: FrameStep) -> Columns:
    _, source = _source(step)
    known = dict(source.named)
    gone = union(flow for name, flow in source.named if name not in step.names)
    fields = (
        derived(gone)
        if direct_sources(gone) < 2
        else step.gap(gone, "Unnesting structs of several columns is not followed.")
    )
    return step.by_name(dict.fromkeys(step.names, fields) | known, source.rows)


def dummies(step: FrameStep) -> Columns:
    _, source = _source(step)
    known = dict(source.named)
    separator = step.kwargs.get("separator", "_")
    for name in step.names:
        if name not in known:
            known[name] = derived(known[max((n for n, _ in source.named if name.startswith(n + separator)), key=len)])
    return step.by_name(known, source.rows)


def joined(step: FrameStep) -> Columns:
    (frame, left), other = _source(step), step.get("other")
    right, how = step.of(other), step.get("how", "inner")
    suffix = step.kwargs.get("suffix", "_right")
    known = dict(left.named)
    known |= {name + suffix if name in known else name: flow for name, flow in right.named}
    if step.name == "join_where":
        whole = Columns(list(known.items()))
        return step.by_name(known, left.rows | right.rows | through(step.reads(frame, whole, step.args[2:]), "JOIN"))
    left_keys = step.keys(frame, left, *map(step.get, ("on", "left_on", "by", "by_left")))
    right_keys = step.keys(other, right, *map(step.get, ("on", "right_on", "by", "by_right")))
    for (left_name, left_flow), (right_name, right_flow) in zip(left_keys, right_keys, strict=True):
        is_merged = right_name + suffix not in step.names and (right_name == left_name or right_name not in step.names)
        if how == "right" and right_name + suffix not in step.names:
            known[right_name] = right_flow
        elif how in ("full", "outer") and is_merged:
            known[left_name] = left_flow | right_flow
    keys = union(flow for _, flow in left_keys + right_keys)
    return step.by_name(known, left.rows | right.rows | through(keys, "JOIN"))


def updated(step: FrameStep) -> Columns:
    (frame, left), other = _source(step), step.get("other")
    right = step.of(other)
    on = step.get("on")
    keys = step.keys(frame, left, on, step.get("left_on")) + step.keys(other, right, on, step.get("right_on"))
    taken = Columns([pair for pair in right.named if pair[0] not in dict(keys)], right.rows)
    both = stacked([left, taken])
    return step.by_name(dict(both.named), both.rows | through(union(flow for _, flow in keys), "JOIN"))


def concatenated(step: FrameStep) -> Columns:
    parts = [each for each in expressions.flattened([*step.args, *step.kwargs.values()]) if is_frame(each)]
    both = stacked(map(step.of, parts))
    if isinstance(step.result, sys.modules["polars"].Series):
        return Columns([(step.names[0], union(flow for _, flow in both.named))], both.rows)
    return step.by_name(dict(both.named), both.rows)


def unpivoted(step: FrameStep) -> Columns:
    frame, source = _source(step)
    index = dict(step.keys(frame, source, step.get("index"), step.get("id_vars")))
    on = step.get("on", step.kwargs.get("value_vars"))
    moved = [pair for pair in source.named if pair[0] not in index] if on is None else step.keys(frame, source, on)
    flows, (key,) = melting.melted([((name,), flow) for name, flow in moved])
    return step.by_name(index | {step.names[-2]: key, step.names[-1]: union(flows)}, source.rows)


def pivoted(step: FrameStep) -> Columns:
    frame, source = _source(step)
    on, index, values = (dict(step.keys(frame, source, step.get(name))) for name in ("on", "index", "values"))
    rest = {name: flow for name, flow in source.named if name not in on and name not in index and name not in values}
    index, values = index or rest, values or rest
    function = step.kwargs.get("aggregate_function")
    keys = union(on.values())
    picks = through(melting.without_labels(keys), "CONDITIONAL")
    known = {}
    for name in step.names:
        own = (
            max((each for each in values if name.startswith(each)), key=len, default=None) if len(values) > 1 else None
        )
        flow = values[own] if own else union(values.values())
        flow = labels.pivoted(step, flow, keys, name[len(own) + 1 :] if own else name, union(index.values()))
        is_count = isinstance(function, str) and function == "len"
        known[name] = (NOTHING if is_count else flow if function is None else aggregated(flow)) | picks
    return step.by_name(
        known | index, source.rows | melting.unmarked(through(union(index.values()) | keys, "GROUP_BY"))
    )


def grouping(call: Call) -> None:
    """`group_by` and its like give an object that remembers the call."""
    if call.name == "having":
        tags.put(call.result, earlier := tags.get(call.args[0]))
        earlier.held = (*(earlier.held or ()), call.args[1:])
        return
    step = FrameStep(call)
    step.result, step.before = None, step.note()
    tags.put(call.result, step)


def _keys(groups: FrameStep) -> tuple[Any, Columns, dict[str, Flow]]:
    frame, source = _source(groups)
    if groups.name == "group_by":
        named = {name: value for name, value in groups.kwargs.items() if name != "maintain_order"}
        return frame, source, dict(groups.made(frame, source, groups.args[1:], named))
    ((name, time),) = groups.made(frame, source, [groups.get("index_column")], {})
    bounds = dict.fromkeys([name, "_lower_boundary", "_upper_boundary"], derived(time))
    return frame, source, dict(groups.keys(frame, source, groups.kwargs.get("group_by"))) | bounds


def aggregated_by(step: FrameStep) -> Columns:
    groups: FrameStep = step.held  # type: ignore[assignment]
    frame, source, keys = _keys(groups)
    rows = source.rows | through(melting.without_labels(union(keys.values())), "GROUP_BY")
    rows |= through(groups.reads(frame, source, groups.held), "FILTER")
    if step.name == "agg":
        try:
            known = dict(step.made(frame, source, step.args[1:], step.kwargs))
        except sys.modules["polars"].exceptions.PolarsError:  # a selector leaves out the keys, which may not fit it
            known = dict(step.made(frame.lazy().drop(keys, strict=False), source, step.args[1:], step.kwargs))
    elif step.name == "map_groups":
        known, keys = dict.fromkeys(step.names, step.gap(source.whole)), {}
    else:
        is_picked = step.name in ("head", "tail")
        known = {} if step.name == "len" else {n: f if is_picked else aggregated(f) for n, f in source.named}
    known = {name: melting.unmarked(flow, union(keys.values())) for name, flow in known.items()}
    return step.by_name(known | keys, rows)


def group_parts(call: Call) -> None:
    """Iterating over groups, and `partition_by`."""
    groups = tags.get(call.args[0])
    if type(groups) is FrameStep:
        frame, source, keys = _keys(groups)
        by = union(keys.values())
    else:
        frame, source = _source(step := FrameStep(call))
        by = step.reads(frame, source, call.args[1:], call.kwargs.get("by")) if call.name == "partition_by" else NOTHING
    result = call.result
    parts = result.values() if type(result) is dict else result if type(result) is list else [result]
    for part in parts:
        part = part[1] if type(part) is tuple else part
        named = list(labels.left_in(call, part, source, melting.labels_in(by)).items())
        adopt_part(part, Columns(named, source.rows | through(melting.without_labels(by), "FILTER")))
    if by:
        sites.escape(by)


def queried(step: FrameStep) -> Columns:
    """SQL over frames. `step.held` has them by name."""
    frames: dict[str, Any] = step.held or {step.kwargs.get("table_name", "self"): step.args[0]}  # type: ignore[assignment]
    sql = step.at(0 if step.name == "sql" and not is_frame(step.args[0]) else 1, "query")
    plan = SqlPlan.of(
        TrackedDatabase("duckdb", None), sql, lambda name: step.of(frames[name]) if name in frames else None
    )
    return plan.fitted(step, plan.apply(step) or Columns([]), step.names)
