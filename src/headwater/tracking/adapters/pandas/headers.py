"""The names that columns have in their file, where the script sees others, or where several sheets share one."""

import os
import sys
from contextlib import suppress
from functools import lru_cache
from typing import Any

from headwater.tracking import tags
from headwater.tracking.capture import file_io, recording
from headwater.tracking.capture.calls import Call
from headwater.tracking.flows import READ, Columns
from headwater.tracking.silence import Silence

_LAYOUT = ("sep", "delimiter", "encoding", "comment", "quotechar", "compression", "engine")
_MOST_SKIPPED = 20


def own_names(call: Call, place: Any, sheet: Any) -> dict[str, str]:
    """The file's names for columns that the script has named or numbered itself."""
    names, skipped, path = call.kwargs.get("names"), call.kwargs.get("skiprows"), file_io.path_of(place)
    header = call.kwargs.get("header", "infer" if sheet is None else 0)
    if (names is None and header is not None) or not (path and os.path.isfile(path)):
        return {}
    layout = {key: value for key, value in call.kwargs.items() if key in _LAYOUT}
    layout |= {} if sheet is None else {"sheet_name": sheet}
    read = call.operation.original if sheet is None else sys.modules["pandas"].read_excel
    if type(header) is int:
        lines = [{"skiprows": skipped, "header": header}]
    else:  # the header is among the lines that were skipped, if there is one
        numbers = range(skipped) if type(skipped) is int else skipped if isinstance(skipped, list | range) else []
        lines = [{"skiprows": number, "header": 0} for number in reversed(numbers[:_MOST_SKIPPED])]
    found: dict[str, str] = {}
    for line in lines:
        with Silence(), suppress(ValueError, TypeError):
            own = list(read(path, nrows=0, **layout, **line).columns)
            given = list(range(len(own)) if names is None else names)
            if len(given) < len(own) and isinstance(wanted := call.kwargs.get("usecols"), list | tuple | range):
                own = [name for number, name in enumerate(own) if number in wanted or name in wanted]
            is_named = file_io.is_header(own) and not any(str(name).startswith("Unnamed: ") for name in own[1:])
            # The first line that fits is the header, except that a title above one column fits too.
            if len(given) == len(own) and (len(own) > 1 or not found) and (is_named or type(header) is int):
                found = dict(zip(map(str, given), map(str, own), strict=True))
    return found


def in_sheet(name: str, sheet: str, taken: set[str]) -> str:
    """A workbook is one dataset. So a name that an earlier sheet has too is preceded by its own sheet's."""
    return f"{sheet}.{name}" if name in taken else name


@lru_cache(16)
def _sheets(path: str, version: object, line: int, is_growing: bool) -> dict[str, set[str]]:
    with Silence(), sys.modules["pandas"].ExcelFile(path) as book:
        found, is_shared = {}, is_growing or len(book.sheet_names) > 1
        for title in book.sheet_names:
            first = book.parse(title, skiprows=line, nrows=1, header=None) if is_shared else None
            found[title] = set() if first is None or first.empty else set(map(str, first.iloc[0]))
        return found


def _saved_sheets(place: Any, line: int, *, is_growing: bool = False) -> dict[str, set[str]]:
    """The names on one line of each of a workbook's sheets."""
    path = file_io.path_of(place)
    if not (path and os.path.isfile(path) and os.path.getsize(path)):
        return {}
    return _sheets(os.path.abspath(path), (os.stat(path).st_mtime_ns, os.path.getsize(path)), line, is_growing)


def names_before(sheets: dict[str, set[str]], title: str) -> set[str]:
    return set().union(*list(sheets.values())[: [*sheets, title].index(title)])


def sheet_read(call: Call, place: Any, sheet: Any) -> tuple[str, set[str], int]:
    """The sheet's title, the names that earlier sheets have, and the number of sheets."""
    line = sum(each for each in (call.kwargs.get("skiprows"), call.kwargs.get("header")) if type(each) is int)
    sheets = _saved_sheets(place, line)
    title = list(sheets)[sheet] if sheets and type(sheet) is int else str(sheet)
    return title, names_before(sheets, title), len(sheets) or 1


def sheet_written(
    call: Call, book: Any, columns: Columns, schema: recording.Schema
) -> tuple[Columns, recording.Schema, bool]:
    """The sheet's columns as the workbook's, the schema of all its sheets so far, and whether it is the only one."""
    title, line = call.get("sheet_name", "Sheet1"), call.get("startrow", 0)
    earlier: Any = tags.get(book) or ({}, {})
    written, known = earlier
    is_added = "+" in book._mode  # noqa: SLF001 - a writer doesn't publish its mode or its file
    sheets = dict(_saved_sheets(book._handles.handle, line, is_growing=True)) if is_added else {}  # noqa: SLF001
    written[title, line] = {name for name, _ in columns.named}
    sheets |= {each: names for (each, at), names in written.items() if at == line}
    taken = names_before(sheets, title)
    known |= {in_sheet(name, title, taken): kind for name, kind in schema}
    tags.put(book, (written, known))
    # What chose this sheet's rows has no bearing on the other sheets.
    rows = frozenset(origin for origin in columns.rows if origin[2] == READ)
    named = [(in_sheet(name, title, taken), flow | columns.rows) for name, flow in columns.named]
    return Columns(named, rows), list(known.items()), len(written) == 1 and not is_added
