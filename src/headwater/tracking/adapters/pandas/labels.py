"""Follows a melted frame's column of labels, by looking at its values."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

from headwater.tracking import melting, tags
from headwater.tracking.flows import DIRECT, Flow, FlowGap, FrameLineage, chosen, opaque, union
from headwater.tracking.script import sites


def _columns(thing: Any, flows: Iterable[Flow]) -> Iterator[tuple[Any, Flow]]:
    """Only those that are made from labels."""
    for position, flow in enumerate(flows):
        if melting.labels_in(flow, *DIRECT):
            yield thing.iloc[:, position] if getattr(thing, "ndim", 1) > 1 else thing, flow


def _hashable(values: Any) -> Any:
    series = sys.modules["pandas"].Series(getattr(values, "array", values))
    is_listed = series.dtype.kind == "O" and len(series) and isinstance(series.iloc[0], list)
    return series.map(tuple, na_action="ignore") if is_listed else series


def selected(result: Any, lineage: FrameLineage) -> FrameLineage:
    """After rows have been chosen by their labels."""
    rows, unknown = lineage.rows, melting.labels_in(lineage.rows, "FILTER")
    if melting.labels_in(rows, "FILTER", "JOIN") and hasattr(result, "iloc"):
        levels = lineage.index if len(lineage.index) == result.index.nlevels else ()
        held = [(result.index.get_level_values(n), flow) for n, flow in enumerate(levels) if melting.labels_in(flow)]
        for values, flow in [*_columns(result, lineage.flows), *held]:
            rows |= melting.keeping(flow, set(_hashable(values).unique()))
    kept = {each.melt for each in melting.labels_in(rows, melting.KEPT)}
    unknown = tuple(each for each in unknown if each.melt not in kept)

    def narrowed(flow: Flow) -> Flow:
        flow = melting.narrowed(flow, rows)
        return opaque(flow, FlowGap(sites.location(), melting.MIXED)) if melting.is_ambiguous(flow, unknown) else flow

    flows, index = tuple(map(narrowed, lineage.flows)), tuple(melting.narrowed(f, rows) for f in lineage.index)
    return FrameLineage(flows, melting.without_labels(lineage.rows), index, lineage.header, lineage.cells)


def either(mask: Flow, if_true: Flow, if_false: Flow) -> Flow:
    """Values that a mask chooses between."""
    sides = ((True, if_true), (False, if_false))
    return chosen(union(melting.narrowed(flow, melting.keeping(mask, [side])) for side, flow in sides), mask)


def recode(result: Any, operands: Iterable[Any]) -> None:
    """Notes what each label has become, after an operation on each of the rows."""
    lineage = tags.get(result)
    if type(lineage) is not FrameLineage or not any(map(melting.labels_in, lineage.flows)):
        return
    given = [(each, tags.get(each)) for each in operands if each is not result]
    given = [(each, known) for each, known in given if type(known) is FrameLineage and len(each) == len(result)]
    sources = [pair for each, known in given for pair in _columns(each, known.flows)]
    flows = list(lineage.flows)
    for position, flow in enumerate(flows):
        for values, _ in _columns(result.iloc[:, position] if len(flows) > 1 else result, [flow]):
            # What is computed from other data too has many values, and is no label, unless it is a mask.
            if values.dtype.kind == "b" or all(how not in DIRECT for _, _, how in melting.without_labels(flow)):
                flows[position] = _recoded(flow, values, sources)
    tags.put(result, FrameLineage(tuple(flows), lineage.rows, lineage.index, lineage.header, lineage.cells))


def _recoded(flow: Flow, values: Any, sources: list[tuple[Any, Flow]]) -> Flow:
    changed = melting.labels_in(flow, *DIRECT[:-1])
    found: dict[Any, set[Any]] = {}
    for before, known in sources:
        if not (old := set(melting.labels_in(known, "IDENTITY")).intersection(changed)):
            continue
        both = sys.modules["pandas"].DataFrame({0: _hashable(before), 1: _hashable(values)}).dropna()
        became = both.drop_duplicates().groupby(0, observed=True, sort=False)[1].agg(list).to_dict()
        for melt, pairs in melting.pairs_of(known).items():
            new = {(each, label) for value, label in pairs for each in became.get(value, ())}
            found[melt] = found.get(melt, new) & new  # each operand can only rule more labels out
        flow = frozenset(origin for origin in flow if origin[0] not in old)
    return flow.union(*(melting.labelled(melt, pairs) for melt, pairs in found.items()))


def of_parts(parts: list[Any], flows: list[list[tuple[Any, Flow]]]) -> list[list[tuple[Any, Flow]]]:
    """For frames that are put below one another, each with a constant in some column that says which it is."""
    if flows[1:] == flows[:-1]:
        return flows
    found = []
    for part, named in zip(parts, flows, strict=True):
        columns = [
            (n, part.iloc[:, at]) for at, (n, flow) in enumerate(named) if not flow and part.ndim > 1 and len(part)
        ]
        constants = {n: v.iloc[0] for n, v in columns if isinstance(v.iloc[0], str | int) and (v == v.iloc[0]).all()}
        for name, value in constants.items():
            key = melting.labelled(name, [(value, value)])
            named = [(n, key if n == name else melting.marked(flow, name, value)) for n, flow in named]
        found.append(named)
    return found
