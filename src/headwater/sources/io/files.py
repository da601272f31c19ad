"""Finds the files that the user named, and reads them as text, gzipped or not."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

import webencodings

from headwater.model.errors import UsageError
from headwater.model.text import UTF8, Encoding, encoding_named

_CHUNK_BYTES = 256 * 1024
_HEAD_CHARACTERS = 64 * 1024
_GZIP_MAGIC = b"\x1f\x8b"


class EncodingError(UsageError):
    """A file is not in the encoding that it is read with."""


READ_ERRORS = (OSError, EOFError, zlib.error, EncodingError)


def read_failure(error: Exception) -> str:
    """One of `READ_ERRORS`, as the cause of a rejection."""
    if isinstance(error, EncodingError):
        return f"{error.what} {error.hint}"
    if reason := getattr(error, "strerror", None):
        return f"It can't be read: {reason}."
    return f"The rest can't be read: {error}. Copy the file again."


class SourceFile:
    """A file, or standard input."""

    def __init__(
        self, path: Path | None, *, is_named: bool, on_read: Callable[[int], None], encoding: Encoding = UTF8
    ) -> None:
        self.path = path
        """None for standard input."""
        self.name = "<stdin>" if path is None else os.fsencode(path).decode(errors="replace")
        self.is_named = is_named
        """False if it was only found in a folder."""
        self._on_read, self._encoding = on_read, encoding
        self._pipe: Iterator[bytes] | None = None

    @property
    def suffix(self) -> str:
        """In lower case, and from before any `.gz`."""
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @cached_property
    def head(self) -> str:
        """The start of the text, only to recognise the format by. A byte that `chunks` will refuse is U+FFFD here."""
        is_pipe = self.path is None or not self.path.is_file()
        pieces, start = self._unzipped(counted=is_pipe), b""
        try:
            while len(start) < _CHUNK_BYTES and (piece := next(pieces, b"")):
                start += piece
        except READ_ERRORS as error:
            if not start:
                raise
            pieces = _raising(error)  # the reader meets the damage in its turn, after the good records
        if is_pipe:
            self._pipe = chain([start], pieces)
        return next(self._decoded(iter([start]), "replace"))[:_HEAD_CHARACTERS]

    def forget_head(self) -> None:
        """A folder can hold a million files. A pipe's head can't be read again."""
        if not self._pipe:
            self.__dict__.pop("head", None)

    def chunks(self) -> Iterator[str]:
        """The text in pieces, unzipped, and with `\\n` for every line ending. Raises one of `READ_ERRORS`."""
        for number, chunk in enumerate(self._decoded(self._pipe or self._unzipped(counted=True), "strict")):
            if number == 0:
                self.require_text(chunk)
            yield chunk

    def text(self, most: int = sys.maxsize) -> str:
        """It stops reading once it has over `most` characters, so its length shows whether the file is too long."""
        chunks, size = [], 0
        for chunk in self.chunks():
            chunks.append(chunk)
            if (size := size + len(chunk)) > most:
                break
        return "".join(chunks)

    def require_text(self, start: str) -> None:
        """UTF-16 without its mark passes for UTF-8 that is full of NULs. A log may start with some, and an
        export may pad its later lines with them."""
        if "\0" in start.lstrip("\0\r\n").partition("\n")[0]:
            hint = "If it is UTF-16 or UTF-32, give --encoding, such as --encoding utf-16-le, or save it as UTF-8."
            raise EncodingError("It is not text: its first line holds NUL bytes.", where=self.name, hint=hint)

    def _decoded(self, pieces: Iterator[bytes], errors: str) -> Iterator[str]:
        decoder = webencodings.IncrementalDecoder(self._encoding, errors)
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        line, last, failure = 1, "", None
        for piece in chain(pieces, [None]):
            try:
                text = decoder.decode(piece or b"", final=piece is None)
            except UnicodeError as error:
                failure, text = error, _lines_before(error, decoder.encoding)
            text = newlines.decode(text, final=piece is None or failure is not None)
            if "\ufeff" in text:  # files that were joined end to end each begin with their mark
                text = (last + text).replace("\n\ufeff", "\n")[len(last) :]
            line, last = line + text.count("\n"), text[-1:] or last
            if text or piece is None:
                yield text
            if failure:
                what = f"Line {line:,} is not {decoder.encoding.name.upper()} text."
                hint = "Give the file's encoding with --encoding, such as --encoding cp1252, or save it as UTF-8."
                raise EncodingError(what, where=self.name, hint=hint)

    def _open(self) -> io.BufferedReader:
        return open(self.path or sys.stdin.fileno(), "rb", closefd=bool(self.path))

    def _unzipped(self, counted: bool) -> Iterator[bytes]:
        with self._open() as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP_MAGIC) else raw
            done = 0
            while piece := stream.read1(_CHUNK_BYTES):
                reached = raw.tell() if raw.seekable() else done + len(piece)
                if counted:
                    self._on_read(reached - done)
                done = reached
                yield piece


def _lines_before(error: UnicodeError, encoding: Encoding) -> str:
    """The whole lines ahead of a bad byte, so that the error can name its line."""
    ahead = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
    text: str = encoding.codec_info.decode(ahead, "replace")[0]
    return text[: max(text.rfind("\n"), text.rfind("\r")) + 1]


def _raising(error: Exception) -> Iterator[bytes]:
    yield from ()
    raise error


def find_files(
    paths: Sequence[str | os.PathLike[str]], on_read: Callable[[int], None], encoding: str | None = None
) -> list[SourceFile]:
    """Folders are searched to any depth, in order of name, leaving out what is hidden."""
    files, file_at = [], partial(SourceFile, on_read=on_read, encoding=encoding_named(encoding))
    for given in paths:
        path = Path(os.path.expanduser(given))
        if given == "-" and sys.stdin:
            files.append(file_at(None, is_named=True))
        elif given != "" and os.path.isdir(path):
            files += [file_at(found, is_named=False) for found in _walk(path)]
        elif given != "" and os.path.exists(path):
            files.append(file_at(path, is_named=True))
        else:
            hint = "Check the path; nothing was read."
            raise UsageError("There is no such file or folder.", where=str(given) or "''", hint=hint)
    return files


def absolute(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))


def is_absent(path: str | os.PathLike[str]) -> bool:
    return path not in ("", "-") and not os.path.lexists(absolute(path))


def without_holders(folders: Sequence[Path], file: SourceFile) -> list[Path]:
    """A file that can't be read may be a renamed one, so nothing counts as deleted from the folders that hold it."""
    return [folder for folder in folders if not (file.path and absolute(file.path).is_relative_to(folder))]


def _walk(top: Path) -> Iterator[Path]:
    unreadable: list[OSError] = []
    for folder, folders, names in os.walk(top, onerror=unreadable.append):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        # Closing any handle on a SQLite file that this process has open, such as the hub, would drop its locks.
        in_use = {name[:-4] + end for name in names if name.endswith("-shm") for end in ("", "-shm", "-wal")}
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith(".") and name not in in_use)
        yield from (path for path in paths if path.is_file() or not path.exists())
    # Opening these fails in the same way, which reports them.
    yield from (Path(error.filename) for error in unreadable)
