"""The columns and rows of an export: delimited text, JSON in any layout, or Parquet."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec

from headwater.sources import JsonRecord, Rejected, SourceFile
from headwater.sources.io import JsonRecords, tabular

Row = Mapping[str, Any]
"""By its column's name in lower case. An empty cell is left out."""
Fits = Callable[[Collection[str]], bool]

_NULLS = frozenset(["", "NULL", "null", "\\N"])
_OPENS_AS_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_WRAPPER = re.compile(r'(?s)\s*+\{\s*+(?:"meta"\s*+:\s*+\[.*?\]\s*+,\s*+)?"(?:[^"\\]|\\.)*+"\s*+:\s*+(?=\[\s*+\{)')
"""What ClickHouse's FORMAT JSON and some SQL editors put before the array of rows."""
_LIKELY_HEADER = re.compile(
    r"(?i)(?:query|statement|transaction|thread|user|db).?id|(?:source|view).?(?:table|query)|severity|digest"
)
_LIKELY_KEY = re.compile(r'(?i)"(?:query(?:_id|_text)?|statement_(?:id|text)|sql_text|argument|error_severity)"')
_ESCAPE = re.compile(r"\\([tnr0\\'])")
_ESCAPED = {"t": "\t", "n": "\n", "r": "\r", "0": ""}
_RECORDS_SAMPLED = 20

_key = lru_cache(maxsize=4096)(tabular.key)


def has_columns(file: SourceFile, fits: Fits) -> bool:
    if _is_parquet(file):
        import pyarrow.parquet

        try:
            return fits([*map(_key, pyarrow.parquet.read_schema(file.path).names)])
        except (pyarrow.ArrowException, OSError):
            return False
    if _OPENS_AS_JSON.match(file.head):
        return fits(_json_keys(file)) or bool(_wrapper_of(file, fits))
    is_likely = bool(_LIKELY_HEADER.search(file.head, 0, 8_000))  # which is far quicker than looking for a header
    return is_likely and tabular.header_of(file, fits) is not None


def rows_of(file: SourceFile, fits: Fits, *, escapes_tabs: bool) -> Iterator[tuple[str, Row] | Rejected]:
    """Each row with its place. With `escapes_tabs`, tab-separated text has backslash escapes."""
    if _is_parquet(file):
        return _parquet_rows(file)
    if _OPENS_AS_JSON.match(file.head):
        wrapper = _wrapper_of(file, fits)
        return json_rows(file.name, _after(wrapper, file.chunks()), is_wrapped=bool(wrapper))
    return _delimited_rows(file, fits, escapes_tabs)


def filled(cells: Any) -> Row:
    """From pairs of a column's name and a value."""
    return {
        _key(name): value.decode(errors="replace") if type(value) is bytes else value
        for name, value in cells
        if value is not None and (value not in _NULLS if type(value) is str else value == value)
    }


def _is_parquet(file: SourceFile) -> bool:
    return file.path is not None and file.head.startswith("PAR1") and "\0" in file.head


def _wrapper_of(file: SourceFile, fits: Fits) -> str:
    found = _WRAPPER.match(file.head)
    return found[0] if found and fits(_keys_in(iter([file.head[found.end() :]]))) else ""


def _after(start: str, chunks: Iterator[str]) -> Iterator[str]:
    """The lines keep their numbers."""
    left = len(start)
    for chunk in chunks:
        yield "\n" * chunk.count("\n", 0, left) + chunk[left:]
        left = max(0, left - len(chunk))


def _keys_in(chunks: Iterator[str]) -> set[str]:
    """Of several records, since some tools leave out a null."""
    records = islice(JsonRecords("", chunks), _RECORDS_SAMPLED)
    return {_key(key) for record in records if isinstance(record, JsonRecord) for key in record.keys}


@lru_cache(maxsize=1)
def _json_keys(file: SourceFile) -> set[str]:
    """The first record may be longer than the head."""
    keys = _keys_in(iter([file.head]))
    if not keys and file.path and file.path.is_file() and _LIKELY_KEY.search(file.head, 0, 2_000):
        return _keys_in(file.chunks())
    return keys


def _parquet_rows(file: SourceFile) -> Iterator[tuple[str, Row] | Rejected]:
    import pyarrow.parquet

    number = 0
    try:
        with pyarrow.parquet.ParquetFile(file.path) as parquet:
            for batch in parquet.iter_batches(2_000):
                columns = [_in_microseconds(column).to_pylist() for column in batch.columns]
                for values in zip(*columns, strict=True):
                    number += 1
                    yield f"{file.name}:{number}", filled(zip(batch.schema.names, values, strict=True))
    except pyarrow.ArrowException:
        yield Rejected(file.name, "The rest of this Parquet file can't be read. Export it again.")


def _in_microseconds(column: Any) -> Any:
    import pyarrow

    is_time = pyarrow.types.is_timestamp(column.type)
    return column.cast(pyarrow.timestamp("us", column.type.tz), safe=False) if is_time else column


def json_rows(name: str, chunks: Iterator[str], *, is_wrapped: bool = False) -> Iterator[tuple[str, Row] | Rejected]:
    records = JsonRecords(name, chunks)
    for record in records:
        if is_wrapped and not records.in_array:
            return
        if isinstance(record, Rejected):
            yield Rejected(record.where, record.cause)  # its body would hold literals
        elif isinstance(record, JsonRecord):
            try:
                value = msgspec.json.decode(record.text)
            except msgspec.DecodeError:  # Python writes NaN
                value = record.value()
            yield record.where, filled(value.items() if isinstance(value, dict) else ())


def _delimited_rows(file: SourceFile, fits: Fits, escapes_tabs: bool) -> Iterator[tuple[str, Row] | Rejected]:
    header = tabular.find_header(file.head, fits)
    if header is None:
        yield Rejected(file.name, "It has no header with the columns of a query history. Export it with one.")
        return
    is_escaped = escapes_tabs and header.delimiter == "\t"
    # A piece of a long statement may begin with the space that parts two words.
    keeps_spaces = "sequence" in header.keys and f"{header.delimiter} " not in file.head.split("\n")[header.line - 1]
    for row in tabular.rows(file.chunks(), header, keeps_spaces=keeps_spaces):
        where, cells = f"{file.name}:{row.line}", row.cells
        if len(cells) != len(header.keys) and (fault := header.fault(row)):
            yield Rejected(where, fault)
            continue
        if is_escaped:
            cells = [_ESCAPE.sub(lambda found: _ESCAPED.get(found[1], found[1]), cell) for cell in cells]
        yield where, {key: cell for key, cell in zip(header.keys, cells, strict=False) if cell not in _NULLS}
