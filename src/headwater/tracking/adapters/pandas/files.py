"""pandas' readers and writers."""

# ruff: noqa: SLF001 - pandas doesn't publish a writer's file

from contextlib import suppress
from typing import Any

from headwater.tracking import tags
from headwater.tracking.adapters.databases import connections
from headwater.tracking.adapters.pandas import headers
from headwater.tracking.adapters.pandas.views import adopt, listed, settle, subject, types, unfollowed
from headwater.tracking.capture import file_io, recording
from headwater.tracking.capture.calls import Call
from headwater.tracking.capture.wrappers import tagging
from headwater.tracking.flows import NOTHING, Columns, Flow, FrameLineage
from headwater.tracking.melting import without_labels

_PARTIAL = ("usecols", "columns", "nrows", "filters", "skipfooter", "where", "start", "stop")
_WITHOUT_INDEX = ("to_feather", "to_orc")


def _schema(frame: Any, *, with_index: bool) -> recording.Schema:
    frame = frame.to_frame() if isinstance(frame, types.series) else frame
    levels = frame.index.dtypes.tolist() if frame.index.nlevels > 1 else [frame.index.dtype]
    named = [*zip(frame.index.names, levels, strict=True)] if with_index else []
    return [(str(name), str(kind)) for name, kind in [*named, *frame.dtypes.items()] if name is not None]


def _tag_read(call: Call, frame: Any, place: Any, *, is_whole: bool, sheet: Any = None) -> None:
    schema = _schema(frame, with_index=True)
    header = headers.own_names(call, place, sheet)
    in_file = [(header.get(name, name), kind) for name, kind in schema]
    if sheet is not None:
        title, taken, count = headers.sheet_read(call, place, sheet)
        in_file = [(headers.in_sheet(name, title, taken), kind) for name, kind in in_file]
        is_whole = is_whole and count == 1
    columns = file_io.read(call, place, in_file, len(frame), is_whole=is_whole)
    named = [(name, flow) for (name, _), (_, flow) in zip(schema, columns.named, strict=True)]
    adopt(frame, Columns(named, columns.rows))


def read(call: Call) -> None:
    place, result = call.at(0, *list(call.operation.positions)[:1]), call.result
    place = vars(place).get("_io", vars(place).get("io")) if type(place).__name__ == "ExcelFile" else place
    is_whole = all(call.kwargs.get(name) is None for name in _PARTIAL)
    is_workbook = call.name in ("read_excel", "parse")
    frames = result if type(result) is dict else dict(enumerate(result if type(result) is list else [result]))
    for key, frame in frames.items():
        if isinstance(frame, types.data):
            sheet = None if not is_workbook else key if frames is result else call.get("sheet_name", 0)
            _tag_read(call, frame, place, is_whole=is_whole and len(frames) == 1, sheet=sheet)
        elif type(frame).__name__.endswith("Reader"):
            tags.put(frame, (file_io.path_of(place),))


def chunk_read(call: Call) -> None:
    known = tags.get(call.args[0])
    if known and isinstance(call.result, types.data):
        _tag_read(call, call.result, known[0], is_whole=False)


def _written(call: Call, *, with_index: bool, keeps_unnamed: str | None) -> tuple[Columns, recording.Schema]:
    thing, source = call.args[0], subject(call)
    kinds = dict(_schema(thing, with_index=True))
    items = source.items()
    if (wanted := call.kwargs.get("columns")) is not None:
        items = [(name, source.column(name) or NOTHING) for name in wanted]
    labels = [_flat(name if name is not None else 0, call) for name, _ in items]
    header = call.kwargs.get("header")
    names = [str(name) for name in header] if isinstance(header, list | tuple) else labels
    found = [(new, flow, kinds.get(str(old))) for new, (old, flow) in zip(names, items, strict=True)]
    if with_index:
        given = listed(call.kwargs.get("index_label")) or list(source.axis.names)
        front: list[tuple[str, Flow, str | None]] = []
        for number, (name, flow) in enumerate(zip(given, source.index, strict=False)):
            if name is not None and name is not False:
                front.append((str(name), flow, kinds.get(str(name))))
            elif keeps_unnamed and (without_labels(flow) or call.name == "to_sql"):
                front.append((keeps_unnamed.format(number), flow, None))
        found = front + found
    return Columns([(name, flow) for name, flow, _ in found], source.rows), [(name, kind) for name, _, kind in found]


def _flat(label: Any, call: Call) -> str:
    """A file with several header rows has no one name for a column."""
    is_joined = type(label) is tuple and call.name in ("to_csv", "to_excel")
    return ".".join(str(part) for part in label if part != "") if is_joined else str(label)


def write(call: Call) -> None:
    place = call.at(1, *list(call.operation.positions)[1:2], "path_or_buf", "path", "excel_writer", "buf")
    with_index = call.kwargs.get("index") is not False and call.name not in _WITHOUT_INDEX
    if call.name == "to_json":
        with_index = with_index and call.kwargs.get("orient") not in ("records", "values")
    unnamed = "__index_level_{}__" if call.name == "to_parquet" else "Unnamed: {}"
    columns, schema = _written(call, with_index=with_index, keeps_unnamed=unnamed)
    is_sheet = type(place).__module__.startswith("pandas.io.excel")
    count: int | None = len(call.args[0])
    if is_sheet:
        columns, schema, is_only = headers.sheet_written(call, place, columns, schema)
        place, count = place._handles.handle, count if is_only else None
    appends = str(call.kwargs.get("mode", "w")).startswith("a") or is_sheet or "partition_cols" in call.kwargs
    output = file_io.write(place, columns, schema, count, appends=appends)
    if output and is_sheet:
        output.schema, output.rows = schema, output.rows if count is not None else None
    if call.name == "to_csv" and type(call.result) is str:
        file_io.note_text(call.result, columns)


def note_query(call: Call) -> None:
    """A query is analysed before it runs, while the connection can still be asked for columns."""
    query, connection = call.at(0, "sql", "table_name"), call.at(1, "con")
    call.before = connections.FrameQuery(call, connection, query, call.get("schema"))


def read_sql(call: Call) -> None:
    if call.before is None:
        return unfollowed(call)

    def tag(frame: Any) -> None:
        front = [str(name) for name in frame.index.names if name is not None]
        adopt(frame, call.before.columns(call, front + [str(name) for name in frame.columns], is_ordered=not front))

    if isinstance(call.result, types.frame):
        return tag(call.result)
    call.result = tagging(call.result, tag)
    return None


def note_load(call: Call) -> None:
    def store(database: Any, table: Any) -> None:
        database.store(table, columns, schema, count, replaces=replaces)

    with suppress(TypeError, AttributeError):  # the script's own call is about to fail
        columns, schema = _written(call, with_index=call.get("index", True), keeps_unnamed="index")
        count, replaces = len(call.args[0]), call.get("if_exists") != "append"
        call.before = connections.FrameLoad(call.get("con"), call.get("schema"), call.get("name"), store)


def to_sql(call: Call) -> None:
    call.before.finish(call, call.get("con"))


def unnamed(call: Call) -> None:
    """The clipboard, or a service whose tables have no name here."""
    if isinstance(call.result, types.frame):
        flow = call.gap(NOTHING, f"What {call.name}() reads has no name.")
        settle(call.result, FrameLineage((flow,) * len(call.result.columns)))
    else:
        unfollowed(call)
