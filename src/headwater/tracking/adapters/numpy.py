"""NumPy's functions that choose by a condition, and `vectorize`. The others reach a series through its own methods."""

from typing import Any

from headwater.tracking import melting, tags
from headwater.tracking.adapters.pandas import callbacks, labels
from headwater.tracking.capture import patching
from headwater.tracking.capture.calls import Call, known_flow
from headwater.tracking.capture.wrappers import StandIn
from headwater.tracking.flows import Flow, FrameLineage, chosen, derived, union
from headwater.tracking.script import sites


def _choice(call: Call) -> None:
    if not tags.table or not sites.is_script(patching.caller_file()):
        return
    if call.name == "select":
        conditions = list(call.at(0, "condlist"))
        values = [*call.at(1, "choicelist"), call.at(2, "default")]
    else:
        conditions, values = list(call.args[:1]), list(call.args[1:])

    def flow(parts: list[Any]) -> Flow:
        return union(map(call.flow, parts))

    if call.name == "where" and len(values) == 2:
        found = labels.either(flow(conditions), flow(values[:1]), flow(values[1:]))
    else:
        found = chosen(flow(values), flow(conditions))
    if not found:
        return
    is_wide = any(getattr(each, "ndim", 1) > 1 and known_flow(each) for each in values)
    sites.escape(found, is_exact=not is_wide, is_result=True)
    if type(call.result).__module__ == "numpy" and hasattr(call.result, "flags"):
        tags.put(call.result, FrameLineage((call.gap(found) if is_wide else found,)))
        if melting.labels_in(found):
            labels.recode(call.result, conditions)


def _vectorised(call: Call) -> None:
    """As with `map`, the function is credited with the columns that it is given."""
    if any(id(each) in tags.table for each in call.operands) and type(call.result).__name__ == "ndarray":
        flow = derived(*map(call.flow, call.operands), callbacks.plain_values(call.args[0].pyfunc))
        sites.escape(flow, is_result=True)
        tags.put(call.result, FrameLineage((flow if call.result.ndim == 1 else call.gap(flow),)))
    elif flow := call.everything():
        sites.escape(flow, is_exact=False)


def install(numpy: Any) -> None:
    patching.patch(numpy, "where select", _choice, make=StandIn)
    patching.patch(numpy.vectorize, "__call__", _vectorised)
