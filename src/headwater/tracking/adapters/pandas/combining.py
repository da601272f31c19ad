"""Joining and stacking frames."""

from collections.abc import Mapping
from typing import Any

from headwater.tracking import melting
from headwater.tracking.adapters.pandas import labels
from headwater.tracking.adapters.pandas.views import (
    View,
    fitted,
    is_label,
    listed,
    on_columns,
    settle,
    types,
    view,
    width,
)
from headwater.tracking.capture.calls import Call
from headwater.tracking.capture.wrappers import Drained
from headwater.tracking.flows import NOTHING, Columns, Flow, FrameLineage, derived, stacked, through, union
from headwater.tracking.script import origins, sites


def _keys(value: Any) -> list[Any]:
    return list(value) if isinstance(value, tuple) else listed(value)


def _paired(left: Flow, right: Flow, how: Any) -> Flow:
    """As in SQL's USING, a shared key comes from the side that is preserved."""
    return right if how in ("right", "right_anti") else left | right if how == "outer" else left


def merged(call: Call) -> None:
    left, right = view(call, call.at(0, "left")), view(call, call.at(1, "right"))
    result, how = call.result, call.get("how", "outer" if call.name == "merge_ordered" else "inner")
    on, by = _keys(call.get("on")), _keys(call.get("by"))
    sides = []
    for side, name in ((left, "left"), (right, "right")):
        keys = on or _keys(call.get(f"{name}_on"))
        if not (keys or call.get(f"{name}_index") or how == "cross"):
            keys = [label for label in left.names if label in right.names]
        keys = keys + (by or _keys(call.get(f"{name}_by")))
        sides.append((keys, side.keys(call, keys) | (union(side.index) if call.get(f"{name}_index") else NOTHING)))
    (left_keys, left_flow), (right_keys, right_flow) = sides
    shared = {key for key in left_keys if is_label(key) and any(is_label(k) and k == key for k in right_keys)}
    if melting.labels_in(left.values):  # the right side's rows are now beside those of other labels
        own = {each.melt for each in melting.labels_in(left.values)}
        apart = right_flow | frozenset(
            each for each in right.values if getattr(each[0], "melt", own) not in (own, *own)
        )
        right.flows = tuple(melting.unmarked(flow, apart) for flow in right.flows)
    columns = _side_by_side(left, right, call.get("suffixes", ("_x", "_y")), shared)
    columns |= {key: _paired(left.field(key) or NOTHING, right.field(key) or NOTHING, how) for key in shared}
    keys_flow = left_flow | right_flow
    flows = tuple(columns.get(name, derived(keys_flow)) for name in result.columns)  # the indicator is left
    if call.get("left_index") and call.get("right_index"):
        index = _paired_index(left, right, how)
    elif call.get("right_index") or call.get("left_index"):
        index = (left if call.get("right_index") else right).lineage.index
    else:
        index = tuple(columns.get(name, NOTHING) if name in shared else NOTHING for name in result.index.names)
    settle(result, FrameLineage(flows, left.rows | right.rows | through(keys_flow, "JOIN"), index))


def _paired_index(left: View, right: View, how: Any) -> tuple[Flow, ...]:
    if len(left.index) != len(right.index):
        return max(left.index, right.index, key=len)
    return tuple(_paired(one, other, how) for one, other in zip(left.index, right.index, strict=True))


def _side_by_side(left: View, right: View, suffixes: Any, shared: set[Any]) -> dict[Any, Flow]:
    overlap = set(left.names) & set(right.names) - shared
    columns: dict[Any, Flow] = {}
    for side, suffix in zip((left, right), suffixes, strict=True):
        for name, flow in side.items():
            label = f"{name}{suffix}" if name in overlap and suffix else name
            columns[label] = columns.get(label, NOTHING) | flow
    return columns


def joined(call: Call) -> None:
    left, other, result = view(call, call.args[0]), call.get("other"), call.result
    others = [view(call, each) for each in ([other] if isinstance(other, types.data) else other)]
    on, how = _keys(call.get("on")), call.get("how", "left")
    keys = (left.keys(call, on) if on else union(left.index)) | union(flow for each in others for flow in each.index)
    flows = left.flows + tuple(flow for each in others for flow in each.flows)
    flows = (derived(keys),) * (width(result) - len(flows)) + flows
    index = left.lineage.index
    for each in [] if on else others:
        index = _paired_index(left, each, how)
    rows = left.rows | union(each.rows for each in others) | (NOTHING if how == "cross" else through(keys, "JOIN"))
    settle(result, FrameLineage(flows, rows, index))


def _chosen_by(call: Call) -> Flow:
    """The conditions under which a loop has collected the frames."""
    if not sites.escapes.count:
        return NOTHING
    return call.traced(call.at(0, "objs")).rows | through(origins.of_conditions(), "FILTER")


def concatenated(call: Call) -> None:
    given, result = call.at(0, "objs"), call.result
    if isinstance(given, Mapping):
        given = [given[key] for key in call.get("keys") or given]
    given = [each for each in (given.seen if isinstance(given, Drained) else given) if each is not None]
    parts = [view(call, each) for each in given]
    rows = union(part.rows for part in parts) | _chosen_by(call)
    depth = max(len(part.index) for part in parts)
    index = tuple(map(union, zip(*(fitted(part.index, depth) for part in parts), strict=True)))
    index = (NOTHING,) * (result.index.nlevels - depth) + index
    if on_columns(call):
        flows = tuple(flow for part in parts for flow in part.flows)
        is_same = len({part.lineage.index for part in parts}) == 1
        return settle(result, FrameLineage(flows, rows if is_same else rows | through(union(index), "JOIN"), index))
    if isinstance(result, types.series):
        flows = (union(part.values for part in parts),)
    else:
        named = labels.of_parts(given, [part.items() for part in parts])
        known: dict[Any, Flow] = dict(stacked(map(Columns, named)).named)
        flows = tuple(known.get(name, known.get(None, NOTHING)) for name in result.columns)
    return settle(result, FrameLineage(flows, rows, () if call.get("ignore_index") else index))


def compared(call: Call) -> None:
    sides = view(call, call.args[0]), view(call, call.get("other"))
    names = call.result.columns if isinstance(call.result, types.frame) else [None]

    def flow_of(name: Any) -> Flow:
        label = name[0] if type(name) is tuple else name
        return derived(*((side.column(label) or NOTHING) if side.is_frame else side.values for side in sides))

    rows = union(side.rows | through(side.values, "FILTER") for side in sides)
    settle(call.result, FrameLineage(tuple(map(flow_of, names)), rows, sides[0].lineage.index))
