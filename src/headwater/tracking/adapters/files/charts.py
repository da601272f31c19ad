"""matplotlib, on which pandas and seaborn draw. A figure holds what went into the calls that added to it."""

import os
import sys
from typing import Any
from weakref import WeakKeyDictionary

from headwater.tracking import tags
from headwater.tracking.adapters.files import writing
from headwater.tracking.capture import file_io, patching
from headwater.tracking.capture.calls import Call
from headwater.tracking.flows import NOTHING, Columns, Flow
from headwater.tracking.script import contents, sites

_CHART = "Which columns a chart shows is not followed."
_SEARCHED_ARTISTS = 4

_drawn: WeakKeyDictionary[Any, tuple[Flow, object, int]] = WeakKeyDictionary()
"""By figure: its flow, the latest call that added to it, and how many artists that has added."""


def _added(call: Call) -> None:
    figure, frame = call.args[0].figure.figure, sites.script_frame()
    if frame is None:
        return
    flow, latest, count = _drawn.get(figure, (NOTHING, None, 0))
    here = sites.site_of(frame), sites.escapes.count
    count = count + 1 if here == latest else 0
    if count < _SEARCHED_ARTISTS:  # one call may add thousands of bars
        flow |= contents.of_call(frame) or NOTHING
    _drawn[figure] = flow, here, count


def _cleared(call: Call) -> None:
    figure = call.args[0].figure.figure
    if call.args[0] is figure or figure.axes == [call.args[0]]:
        _drawn.pop(figure, None)


def _saved(call: Call) -> None:
    flow, place = _drawn.get(call.args[0], (NOTHING,))[0], call.at(1, "fname")
    pages = getattr(place, "_filename", None) if type(place).__name__ == "PdfPages" else None
    if (path := file_io.path_of(pages or place)) is None:
        return tags.put(place, Columns([], flow))
    if isinstance(place, str) and not (call.kwargs.get("format") or os.path.splitext(path)[1][1:]):
        path = f"{path.rstrip('.')}.{sys.modules['matplotlib'].rcParams['savefig.format']}"
    return writing.record(file_io.dataset_of(path), flow, replaces=pages is None, reason=_CHART)


def install(module: Any) -> None:
    patching.on_removal(_drawn.clear)
    patching.patch(module.Axes, "add_line add_patch add_collection add_image add_table add_artist text", _added)
    patching.patch(module.Axes, "clear", _cleared)
    patching.patch(module.Figure, "clear", _cleared)
    patching.patch(module.Figure, "savefig", _saved)
