"""Tells what a file is, and reads it as that."""

import io
import posixpath
import zlib
from gzip import BadGzipFile
from typing import BinaryIO, Literal, NamedTuple, cast

from headwater.model.text import Encoding
from headwater.sources import SourceFile
from headwater.sources.io import read_failure
from headwater.sources.io.files import EncodingError
from headwater.sources.names import paths
from headwater.sources.scan.columns import Contents, UnreadableFileError
from headwater.sources.scan.files import delimited, json_lines
from headwater.sources.scan.files.folders import partitions
from headwater.sources.scan.files.storage import ListedPath, Storage

_PARQUET = (".parquet", ".parq", ".pq")
_DELIMITED = (".csv", ".tsv", ".tab", ".psv")
_JSON_LINES = (".jsonl", ".ndjson")
_OTHER_TEXT = (".json", ".txt")
UNKNOWN = "It is not Parquet, CSV, TSV, JSON lines, SQLite or DuckDB, which are what can be scanned."


class TextOptions(NamedTuple):
    has_header: bool | None
    encoding: Encoding


class TextStream(SourceFile):
    def __init__(self, stream: BinaryIO, encoding: Encoding) -> None:
        super().__init__(None, is_named=True, on_read=lambda _: None, encoding=encoding)
        self._stream = stream

    def _open(self) -> io.BufferedReader:
        return io.BufferedReader(cast(io.RawIOBase, self._stream))


def suffix_of(name: str) -> str:
    return posixpath.splitext(name.lower().removesuffix(".gz").removesuffix(".gzip"))[1]


def may_be_data(name: str) -> bool:
    return suffix_of(name) in (*_PARQUET, *_DELIMITED, *_JSON_LINES, *_OTHER_TEXT)


def read(storage: Storage, file: ListedPath, options: TextOptions) -> Contents | None:
    """None if neither its name nor its start is that of a known format."""
    if is_parquet(storage, file):
        from headwater.sources.scan.files import parquet

        with storage.open(file, whole=False) as stream:
            return parquet.read(stream)
    try:
        with storage.open(file, whole=True) as stream:
            return _read_text(TextStream(stream, options.encoding), file.path, options.has_header)
    except EncodingError as error:
        raise UnreadableFileError(read_failure(error)) from None
    except (EOFError, zlib.error, BadGzipFile):
        raise UnreadableFileError("It is a gzip file that is damaged or cut short.") from None


def is_parquet(storage: Storage, file: ListedPath) -> bool:
    if may_be_data(file.name):
        return suffix_of(file.name) in _PARQUET
    with storage.open(file, whole=False) as stream:
        return stream.read(4) == b"PAR1"


def text_format(head: str, path: str) -> Literal["json", "delimited"] | None:
    suffix = suffix_of(path)
    if suffix in _JSON_LINES or (suffix not in _DELIMITED and json_lines.opens_as_json_lines(head)):
        return "json"
    is_part = bool(partitions(path)) or paths.whole(path) != path
    if suffix in _DELIMITED or (suffix != ".json" and delimited.opens_as_table(head, is_expected=is_part)):
        return "delimited"
    return None


def _read_text(text: SourceFile, path: str, has_header: bool | None) -> Contents | None:
    match text_format(text.head, path):
        case "json":
            return json_lines.read(text.chunks(), has_header)
        case "delimited":
            return delimited.read(text.head, text.chunks(), has_header, is_tsv=suffix_of(path) == ".tsv")
    return None
