"""Follows an unpivoted frame's column of labels. An expression of that column alone is tried on each label."""

import sys
from collections.abc import Sequence
from typing import Any

from headwater.tracking import melting
from headwater.tracking.adapters.polars import expressions
from headwater.tracking.adapters.polars.steps import FrameStep
from headwater.tracking.capture.calls import Call
from headwater.tracking.flows import DIRECT, NOTHING, Columns, Flow, Labels


def _tried(source: Columns, expression: Any) -> Flow | None:
    return expressions.tried(expression, lambda name: dict(source.named).get(name, NOTHING))


def recoded(step: FrameStep, source: Columns, made: dict[str, Flow]) -> dict[str, Flow]:
    """The columns that `select` or `with_columns` makes."""
    if not any(melting.labels_in(flow) for _, flow in source.named):
        return made
    given = [(None, each) for each in expressions.flattened(step.args[1:])] + list(step.kwargs.items())
    for name, expression in given:
        for own, flow in step.outputs(step.args[0], source, expression, name):
            if key := _tried(source, expression):
                made[own] = melting.without_labels(flow) | key
            elif expressions.NOT_BY_ROW.search(str(expression)) and not melting.labels_in(flow, "WINDOW"):
                made[own] = melting.unmarked(flow)
    return made


def filtered(step: FrameStep, source: Columns, by: Flow) -> dict[str, Flow]:
    if not melting.labels_in(by) or step.name not in ("filter", "remove"):
        return dict(source.named)
    tests = [
        *expressions.flattened(step.args[1:]),
        *(sys.modules["polars"].col(n) == v for n, v in step.kwargs.items()),
    ]
    kept, unknown = NOTHING, NOTHING
    for test in tests:
        mask = _tried(source, test) if step.name == "filter" or len(tests) == 1 else None
        kept |= melting.keeping(mask or NOTHING, [step.name == "filter"])
        unknown |= NOTHING if mask else step.reads(step.args[0], source, test)
    source = Columns([(name, melting.narrowed(flow, kept)) for name, flow in source.named])
    return left_in(step, step.result, source, melting.labels_in(unknown))


def left_in(call: Call, part: Any, source: Columns, keys: Sequence[Labels]) -> dict[str, Flow]:
    """Some rows were chosen by their labels. An eager frame shows which are left."""
    kept = NOTHING
    for name, flow in source.named if keys and hasattr(part, "height") else ():
        if melting.labels_in(flow, "IDENTITY") and name in part.columns and not part[name].dtype.is_nested():
            kept |= melting.keeping(flow, set(part[name].unique()))
    unknown = () if melting.labels_in(kept, melting.KEPT) else keys
    named = {name: melting.narrowed(flow, kept) for name, flow in source.named}
    return {n: call.gap(f, melting.MIXED) if melting.is_ambiguous(f, unknown) else f for n, f in named.items()}


def pivoted(step: FrameStep, flow: Flow, keys: Flow, name: str, index: Flow) -> Flow:
    """The values in the column of that name. With several keys, it is written as `{"a","b"}`."""
    parts = name[1:-1].replace('"', "").split(",") if name.startswith("{") else [name]
    values = {value for each in melting.labels_in(keys, *DIRECT) for value, _ in each.pairs}
    wanted = [value for value in values if (str(value).lower() if type(value) is bool else str(value)) in parts]
    kept = melting.keeping(keys, wanted)
    flow = melting.narrowed(flow, kept)
    is_unknown = melting.is_ambiguous(flow, melting.labels_in(kept, *DIRECT))
    return step.gap(flow, melting.MIXED) if is_unknown else melting.unmarked(flow, index)
