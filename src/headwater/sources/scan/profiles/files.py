"""Presents the files of one asset to DuckDB as a table, laid out as a scan would find them."""

import glob
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from gzip import BadGzipFile
from tempfile import TemporaryDirectory

from sqlglot import exp

from headwater.model.events.contents import SchemaColumn
from headwater.sources.io import read_failure
from headwater.sources.io.files import EncodingError
from headwater.sources.scan.columns import MISSING, UnreadableFileError
from headwater.sources.scan.files import delimited, formats, json_lines
from headwater.sources.scan.files.folders import partitions
from headwater.sources.scan.files.formats import TextOptions, TextStream
from headwater.sources.scan.files.storage import Bucket, ListedPath, Storage
from headwater.sources.scan.profiles.databases import duckdb_connection, run_query
from headwater.sources.scan.profiles.queries import ProfiledTable

_BYTES_A_ROW = 50
_DECIMAL_COMMA = re.compile(r"[-+\d. ]+,(\d\d?|\d{4,})|[-+\d]+\.[\d.]+,\d+")


class UnknownFormatError(UnreadableFileError):
    pass


@contextmanager
def file_relation(
    storage: Storage, files: list[ListedPath], options: TextOptions, seconds: float
) -> Iterator[ProfiledTable]:
    with duckdb_connection(None) as duck, TemporaryDirectory() as copies:
        if isinstance(storage, Bucket):
            duck.register_filesystem(storage.filesystem)
        alike: dict[str, list[str]] = defaultdict(list)
        for number, file in enumerate(each for each in files if each.size):
            select, path = _reader(storage, file, options, os.path.join(copies, str(number)))
            keys = (f", {_text(value or None)} AS {_name(key)}" for key, value in partitions(file.path).items())
            if select:
                alike[select.replace("\0keys", "".join(keys))].append(_text(glob.escape(path)))
        run = partial(run_query, duck, duck, seconds)
        selects = [select.replace("\0files", f"[{', '.join(paths)}]") for select, paths in alike.items()]
        run(f"CREATE VIEW files AS {' UNION ALL BY NAME '.join(selects) or 'SELECT NULL AS hw_none WHERE false'}")
        columns = [SchemaColumn(name, type, None, ()) for name, type, *_ in run("DESCRIBE files") if selects]
        is_counted_quickly = all("read_parquet" in select for select in selects)
        rows = run("FROM files SELECT count(*)")[0][0] if is_counted_quickly else None
        yield ProfiledTable("duckdb", "files", columns, rows or sum(file.size for file in files) // _BYTES_A_ROW, run)


def _reader(storage: Storage, file: ListedPath, options: TextOptions, copy: str) -> tuple[str, str]:
    """A SELECT with marks for the partition keys and the files, and the path to read. Text not in UTF-8 is copied."""
    path = storage.label(file.path) if isinstance(storage, Bucket) else file.path
    try:
        if formats.is_parquet(storage, file):
            return "SELECT *\0keys FROM read_parquet(\0files, union_by_name = true, hive_partitioning = false)", path
        with storage.open(file, whole=False) as stream:
            start = stream.read(2)
        with storage.open(file, whole=True) as stream:
            head = TextStream(stream, options.encoding).head
        if not (format := formats.text_format(head, file.path)):
            raise UnknownFormatError(formats.UNKNOWN)
        compression = "gzip" if start == b"\x1f\x8b" else "uncompressed"
        if options.encoding.name != "utf-8" or start in (b"\xff\xfe", b"\xfe\xff", b"\xef\xbb"):
            with storage.open(file, whole=True) as stream, open(copy, "w", encoding="utf-8") as plain:
                plain.writelines(TextStream(stream, options.encoding).chunks())
            path, compression = copy, "uncompressed"
    except EncodingError as error:
        raise UnreadableFileError(read_failure(error)) from None
    except (EOFError, zlib.error, BadGzipFile):
        raise UnreadableFileError("It is a gzip file that is damaged or cut short.") from None
    except UnreadableFileError:
        raise
    except storage.errors as error:
        raise UnreadableFileError(storage.cause(error)) from None
    head = head.rpartition("\n")[0] + "\n" if head.count("\n") > 1 else head  # its last line may be cut off
    select = _json_select if format == "json" else _csv_select
    return select(head, options.has_header, f"\0files, compression = '{compression}', hive_partitioning = false"), path


def _json_select(head: str, has_header: bool | None, arguments: str) -> str:
    columns = json_lines.read([head], has_header).columns
    types = {"int64": "DOUBLE", "double": "DOUBLE", "bool": "BOOLEAN", "string": "TEXT", "date": "TEXT"}
    values = ", ".join(
        f"TRY_CAST({_name(each.name)} AS {types.get(each.type or '', 'TEXT')}) AS {_name(each.name)}"
        for each in columns
    )
    names = ", ".join(f"{_text(each.name)}: 'TEXT'" for each in columns)
    reader = f"read_json({arguments}, format = 'newline_delimited', columns = {{{names}}})"
    return f"SELECT {values}\0keys FROM {reader}" if columns else ""


def _csv_select(head: str, has_header: bool | None, arguments: str) -> str:
    """Cells are read as text, so that one that is no number counts as missing and doesn't stop the query."""
    delimiter, sample, top = delimited.opening(head, has_header)
    if not (columns := delimited.read(head, [head], has_header, is_tsv=False).columns):
        return ""
    values = []
    for number, column in enumerate(columns):
        value = f"c{number}"
        if column.type in ("int64", "double"):
            if any(_DECIMAL_COMMA.fullmatch(cell.strip()) for row in sample for cell in row.cells[number : number + 1]):
                value = f"translate({value}, ',. \xa0\u202f', '.')"
            value = f"TRY_CAST(replace({value}, ',', '') AS DOUBLE)"
        elif column.type == "bool":
            value = f"TRY_CAST({value} AS BOOLEAN)"
        values.append(f"{value} AS {_name(column.name)}")
    cells = [f"c{number}" for number in range(len(columns))]
    reader = (
        f"read_csv({arguments}, auto_detect = false, header = false, strict_mode = false, null_padding = true,"
        f" delim = {_text(delimiter)}, quote = '\"', escape = '\"', skip = {0 if top is None else sample[top].line},"
        f" nullstr = [{', '.join(map(_text, sorted(MISSING)))}],"
        f" columns = {dict.fromkeys(cells, 'TEXT')}, parallel = false)"
    )
    return f"SELECT {', '.join(values)}\0keys FROM {reader} WHERE coalesce({', '.join(cells)}) IS NOT NULL"


def _text(value: str | None) -> str:
    return exp.convert(value).sql("duckdb")


def _name(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql("duckdb")
