"""The columns of a file that the script writes with `csv.writer` or `csv.DictWriter`."""

import ast
import csv
from types import FrameType
from typing import Any

from headwater.sources.names.datasets import Dataset
from headwater.tracking.capture import file_io
from headwater.tracking.flows import GAP, Columns, Flow, through
from headwater.tracking.script import origins, rows, sites
from headwater.tracking.script.containers import list_of


def _call(frame: FrameType) -> tuple[Any, str]:
    """The writer that the script is calling, and the method."""
    match sites.site_of(frame).node:
        case ast.Call(ast.Attribute(ast.Name(name), "writerow" | "writerows" as method), [_]):
            return sites.variables(frame, [name]).get(name), method
    return None, ""


def header_in(line: object, frame: FrameType) -> list[str]:
    """The names on a file's first line. A row that holds any data is no header, since values must not be sent."""
    writer, method = _call(frame)
    if method != "writerow" or not hasattr(writer, "dialect") or not isinstance(line, str):
        return []
    row, names = origins.traced([-1]), next(csv.reader([line], writer.dialect), [])
    is_data = row.flow or row.is_outside or not row.is_exact or sites.site_of(frame).ever
    return names if not is_data and file_io.is_header(names) else []


def columns_written(header: list[str], frame: FrameType, reaching: Flow) -> Columns | None:
    """None unless every column is resolved, and together they account for all the datasets that reach the call."""
    writer, method = _call(frame)
    names = list(map(str, writer.fieldnames)) if isinstance(writer, csv.DictWriter) else header
    if not (method and names):
        return None
    given = origins.traced([-1])
    flows, kept = rows.columns_of(given if method == "writerows" else list_of(given), names)
    found = Columns(list(zip(names, flows, strict=True)), kept | through(origins.of_conditions(), "FILTER"))
    is_resolved = any(flows) and all(how != GAP for _, _, how in found.whole)
    datasets = {at for at, _, _ in reaching if isinstance(at, Dataset)}
    return found if is_resolved and datasets <= {at for at, _, _ in found.whole} else None
