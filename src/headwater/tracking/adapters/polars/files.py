"""polars' readers and writers."""

import os
import sys
from contextlib import suppress
from typing import Any

from headwater.tracking import tags
from headwater.tracking.adapters.databases import connections
from headwater.tracking.adapters.pandas.headers import in_sheet, names_before
from headwater.tracking.adapters.polars import steps
from headwater.tracking.adapters.polars.steps import FrameStep, adopt, is_frame, rule_of
from headwater.tracking.capture import file_io, recording
from headwater.tracking.capture.calls import Call
from headwater.tracking.capture.wrappers import tagging
from headwater.tracking.flows import Columns
from headwater.tracking.silence import Silence

_PARTIAL = ("columns", "n_rows", "new_columns", "row_index_name", "include_file_paths", "with_column_names")
_LAYOUT = ("separator", "skip_rows", "skip_lines", "comment_prefix", "quote_char", "encoding", "columns")


def _schema(frame: Any) -> recording.Schema:
    return [(name, str(kind)) for name, kind in frame.collect_schema().items()]


def _in_workbook(call: Call, sheet: str | int, schema: recording.Schema) -> recording.Schema:
    """A sheet's columns under the names that they have among all the sheets. Those are numbered from 1."""
    if not (path := file_io.path_of(call.at(0, "source"))) or not os.path.isfile(path):
        return schema
    options = {"engine": call.kwargs["engine"]} if "engine" in call.kwargs else {}
    options |= {"read_options": {"n_rows": 1}} if call.name == "read_excel" else {}
    with Silence():
        frames = getattr(sys.modules["polars"], call.name)(path, sheet_id=0, raise_if_empty=False, **options)
    title = list(frames)[sheet - 1] if isinstance(sheet, int) else sheet
    taken = names_before({each: set(frame.columns) for each, frame in frames.items()}, title)
    return [(in_sheet(name, title, taken), kind) for name, kind in schema]


def _read(step: FrameStep) -> Columns:
    place = step.held or step.at(0, "source")
    added = (step.kwargs.get("row_index_name"), step.kwargs.get("include_file_paths"))
    schema = [pair for pair in _schema(step.result) if pair[0] not in added]
    in_file = schema
    if (step.kwargs.get("new_columns") or step.kwargs.get("with_column_names")) and step.get("has_header", True):
        layout = {key: value for key, value in step.kwargs.items() if key in _LAYOUT}
        with Silence():
            header = (
                sys.modules["polars"].read_csv(place, n_rows=0, **layout).columns if file_io.sources_of(place) else []
            )
        in_file = [(name, kind) for name, (_, kind) in zip(header, schema, strict=True)]
    elif (skipped := step.kwargs.get("skip_rows")) and not step.get("has_header", True) and file_io.sources_of(place):
        layout = {key: value for key, value in step.kwargs.items() if key in _LAYOUT} | {"skip_rows": skipped - 1}
        with Silence(), suppress(sys.modules["polars"].exceptions.PolarsError):
            header = sys.modules["polars"].read_csv(place, n_rows=0, infer_schema=False, **layout).columns
            if len(header) == len(schema) and file_io.is_header(header):
                in_file = [(name, kind) for name, (_, kind) in zip(header, schema, strict=True)]
    is_whole = all(step.kwargs.get(name) is None for name in _PARTIAL)
    if sheet := step.kwargs.get("sheet_name") or step.kwargs.get("sheet_id"):
        in_file, is_whole = _in_workbook(step, sheet, in_file), False
    found = file_io.read(step, place, in_file, getattr(step.result, "height", None), is_whole=is_whole)
    return step.by_name({name: flow for (name, _), (_, flow) in zip(schema, found.named, strict=True)}, found.rows)


def reader(call: Call) -> None:
    if type(call.result) is dict:  # a workbook's sheets
        for title, frame in call.result.items():
            in_file = _in_workbook(call, title, _schema(frame))
            found = file_io.read(call, call.at(0, "source"), in_file, None, is_whole=False)
            adopt(
                frame,
                found._replace(
                    named=[(name, flow) for name, (_, flow) in zip(frame.columns, found.named, strict=True)]
                ),
            )
    else:
        rule_of(_read)(call)


def write(call: Call) -> None:
    frame, place = call.args[0], call.at(1, "file", "path", "workbook", "target")
    place = getattr(place, "_pl_partition_by", place)
    place = getattr(place, "base_path", getattr(place, "filename", place))
    columns, rows = FrameStep(call).of(frame), getattr(frame, "height", None)
    if call.kwargs.get("lazy"):
        tags.put(call.result, steps.Deferred(step := FrameStep(call), lambda _: _sunk(step, place, columns), []))
        step.result = None
    else:
        file_io.write(place, columns, _schema(frame), rows, appends=call.kwargs.get("mode") == "append")


def _sunk(step: FrameStep, place: Any, columns: Columns) -> Columns:
    file_io.write(place, columns, _schema(step.args[0]), None, appends=False)
    return Columns([])


def note_query(call: Call) -> None:
    call.before = connections.FrameQuery(call, call.at(1, "connection", "uri"), call.at(0, "query"))


def read_database(call: Call) -> None:
    def tag(frame: Any) -> None:
        adopt(frame, call.before.columns(call, frame.columns))

    if is_frame(call.result):
        tag(call.result)
    else:
        call.result = tagging(call.result, tag)


def note_load(call: Call) -> None:
    frame, (schema, _, name) = call.args[0], call.get("table_name").replace('"', "").rpartition(".")
    columns, replaces = FrameStep(call).of(frame), call.kwargs.get("if_table_exists") != "append"

    def store(database: Any, table: Any) -> None:
        database.store(table, columns, _schema(frame), frame.height, replaces=replaces)

    call.before = connections.FrameLoad(call.get("connection"), schema or None, name, store)


def write_database(call: Call) -> None:
    call.before.finish(call, call.get("connection"))
