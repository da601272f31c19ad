"""A styled frame is written as its data is."""

from typing import Any

from headwater.tracking.adapters.pandas import files
from headwater.tracking.capture import patching
from headwater.tracking.capture.calls import Call


def _written(call: Call) -> None:
    files.write(Call(call.operation, (call.args[0].data, *call.args[1:]), call.kwargs))


def install(style: Any) -> None:
    patching.patch(style.Styler, "to_excel to_html to_latex to_string to_typst", _written)
