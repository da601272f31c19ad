"""Finds the files that the user named, and reads them as text whatever their compression and encoding."""

import codecs
import gzip
import io
import json
import os
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path

from headwater.model.errors import UsageError

READ_ERRORS = (OSError, EOFError, zlib.error)

_CHUNK_BYTES = 256 * 1024
_HEAD_CHARACTERS = 64 * 1024
_GZIP_MAGIC = b"\x1f\x8b"


class SourceFile:
    """A file, or standard input."""

    def __init__(self, path: Path | None, *, is_named: bool, on_read: Callable[[int], None]) -> None:
        self.path = path
        """None for standard input."""
        self.name = "<stdin>" if path is None else os.fsencode(path).decode(errors="replace")
        self.is_named = is_named
        """False if it was only found in a folder."""
        self._on_read = on_read
        self._pipe: Iterator[str] | None = None

    @property
    def suffix(self) -> str:
        """In lower case, and from before any `.gz`."""
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @cached_property
    def head(self) -> str:
        """The start of the text, to recognise the format by."""
        is_pipe = self.path is None or not self.path.is_file()
        chunks, read = self._decoded(counted=is_pipe), ""
        try:
            while len(read) < _HEAD_CHARACTERS and (chunk := next(chunks, None)) is not None:
                read += chunk
        except READ_ERRORS as error:
            if not read:
                raise
            chunks = _raising(error)  # the reader meets the damage in its turn, after the good records
        if is_pipe:
            self._pipe = chain([read], chunks)
        return read[:_HEAD_CHARACTERS]

    def forget_head(self) -> None:
        """A folder can hold a million files. A pipe's head can't be read again."""
        if not self._pipe:
            self.__dict__.pop("head", None)

    def chunks(self) -> Iterator[str]:
        """The text in pieces, unzipped, without a BOM, and with `\\n` for every line ending."""
        return self._pipe or self._decoded(counted=True)

    def text(self) -> str:
        return "".join(self.chunks())

    def _decoded(self, *, counted: bool) -> Iterator[str]:
        pieces, start = self._unzipped(counted), b""
        while len(start) < 4 and (piece := next(pieces, b"")):
            start += piece
        encoding = json.detect_encoding(start)
        # A byte that isn't UTF-8 is carried along, so that only its own record is refused.
        decoder = codecs.getincrementaldecoder(encoding)("surrogateescape" if "8" in encoding else "replace")
        lines = io.IncrementalNewlineDecoder(decoder, translate=True)
        for piece in chain([start], pieces):
            yield lines.decode(piece)
        yield lines.decode(b"", final=True)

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


def _raising(error: Exception) -> Iterator[str]:
    yield from ()
    raise error


def find_files(paths: Sequence[str | os.PathLike[str]], on_read: Callable[[int], None]) -> list[SourceFile]:
    """Folders are searched to any depth, in order of name, leaving out what is hidden."""
    files = []
    for given in paths:
        path = Path(os.path.expanduser(given))
        if given == "-" and sys.stdin:
            files.append(SourceFile(None, is_named=True, on_read=on_read))
        elif given != "" and os.path.isdir(path):
            files += [SourceFile(found, is_named=False, on_read=on_read) for found in _walk(path)]
        elif given != "" and os.path.exists(path):
            files.append(SourceFile(path, is_named=True, on_read=on_read))
        else:
            hint = "Check the path; nothing was read."
            raise UsageError("There is no such file or folder.", where=str(given) or "''", hint=hint)
    return files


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
