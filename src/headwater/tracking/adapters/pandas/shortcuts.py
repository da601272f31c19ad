"""Fast paths for the operations that loops repeat. Each returns whether it handled the call."""

from typing import Any

from headwater.tracking import melting, tags
from headwater.tracking.adapters.pandas import labels
from headwater.tracking.adapters.pandas.views import leave, settle, types
from headwater.tracking.flows import Flow, FrameLineage, both, chosen, operated, total
from headwater.tracking.script import origins, sites

_PLAIN = (int, float, str)


def _column(frame: Any, lineage: Any, label: Any) -> FrameLineage | None:
    cache, names = lineage.cache, frame.columns
    if cache is None or cache[0] is not names:
        cache = lineage.cache = names, {}
    column: FrameLineage | None = cache[1].get(label)
    is_new = column is None and label in names and len(lineage.flows) == len(names)
    if is_new and type(position := names.get_loc(label)) is int:
        column = cache[1][label] = FrameLineage((lineage.flows[position],), lineage.rows, lineage.index)
    return column


def _cell_flow(indexer: Any, frame: Any, lineage: FrameLineage, key: Any) -> Flow | None:
    if indexer.name[0] == "i":
        is_known = type(key) is int and key < len(lineage.flows) == len(frame.columns)
        return lineage.flows[key] if is_known else None
    column = _column(frame, lineage, key) if type(key) is str else None
    return column.flows[0] if column else None


def item(thing: Any, key: Any, result: Any) -> bool:
    """One column of a frame, or one value of a series."""
    found = tags.table.get(id(thing))
    if found is None or (type(key) is not str and type(key) is not int):
        return False
    lineage = found[0]
    if type(result) is types.series and type(thing) is types.frame:
        if (column := _column(thing, lineage, key)) is None:
            return False
        known = tags.table.get(id(result))
        if known is None or known[0] is not column:
            if lineage.index:
                settle(result, column)
            else:
                tags.put(result, column)
        return True
    if type(thing) is types.series and not lineage.index and not isinstance(result, types.data):
        flow = lineage.cells.get(key) if lineage.cells else lineage.flows[0]
        if flow is not None:
            sites.escape(both(flow, lineage.rows))
            return True
    return False


def cell(indexer: Any, key: Any, result: Any) -> bool:
    """One value by position or by plain labels, as loops take them."""
    if isinstance(result, types.data) or (found := tags.table.get(id(thing := indexer.obj))) is None:
        return False
    lineage = found[0]
    if lineage.cells or (lineage.index and indexer.name in ("loc", "at")):
        return False
    if type(key) is int and type(thing) is types.series:
        flow = lineage.flows[0]
    elif type(key) is tuple and len(key) == 2 and type(key[0]) is int and type(thing) is types.frame:
        if (flow := _cell_flow(indexer, thing, lineage, key[1])) is None:
            return False
    else:
        return False
    sites.escape(both(flow, lineage.rows))
    return True


def operator(args: tuple[Any, ...], result: Any) -> bool:
    """Two series of one frame, or a series and a plain value."""
    found = tags.table.get(id(args[0]))
    if found is None or type(result) is not types.series or len(args) != 2 or (own := found[0]).cells:
        return False
    if type(args[1]) in _PLAIN:
        flow = origins.of_operand(args[1])
    elif type(args[1]) is types.series and (other := tags.get(args[1])) and other.rows == own.rows:
        if other.index != own.index:
            return False
        flow = other.flows[0]
    else:
        return False
    lineage = operated(own.flows[0], flow, own.rows, own.index)
    (settle if own.index else tags.put)(result, lineage)
    if melting.labels_in(lineage.flows[0]):
        labels.recode(result, args)
    return True


def reduction(args: tuple[Any, ...], result: Any) -> bool:
    found = tags.table.get(id(args[0]))
    if found is None or len(args) != 1 or type(args[0]) is not types.series or isinstance(result, types.data):
        return False
    leave(result, total(found[0].flows[0], found[0].rows))
    return True


def cell_set(args: tuple[Any, ...]) -> bool:
    """One plain value goes into a column that has all of its sources already."""
    indexer, key, value = args
    found = tags.table.get(id(thing := indexer.obj))
    if found is None or type(key) is not tuple or len(key) != 2 or type(key[0]) is not int or found[0].index:
        return False
    if type(thing) is not types.frame or not (type(value) in _PLAIN or isinstance(value, float)):
        return False
    old = _cell_flow(indexer, thing, found[0], key[1])
    if old is None:
        return False
    conditions = origins.of_conditions() - found[0].rows
    return origins.of_operand(value) <= old and (not conditions or chosen(old, conditions) == old)
