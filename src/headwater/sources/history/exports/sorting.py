"""Sorts executions in bounded memory, through a temporary file."""

import heapq
import tempfile
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

import msgspec

from headwater.sources import UnavailableError, limits
from headwater.sources.history.executions import Execution

_HELD_BYTES = 48 * limits.MIB
_BLOCKS = 200

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(list[Execution]).decode


def sorted_executions(executions: Iterable[Execution], key: Callable[[Execution], Any]) -> Iterator[Execution]:
    held: list[Execution] = []
    size, runs = 0, []
    with tempfile.TemporaryFile() as file:
        for execution in executions:
            held.append(execution)
            size += 500 + len(execution.text or "") + 300 * len(execution.reported)
            if size > _HELD_BYTES:
                runs.append(_read(file, _write(file, sorted(held, key=key))))
                held, size = [], 0
        held.sort(key=key)
        if runs:
            runs.append(_read(file, _write(file, held)))
            held = []
        yield from heapq.merge(*runs, key=key) if runs else held


def _write(file: IO[bytes], executions: list[Execution]) -> list[tuple[int, int]]:
    """Returns each block's offset and size."""
    step = len(executions) // _BLOCKS + 1
    try:
        return [
            (file.tell(), file.write(_encode(executions[at : at + step]))) for at in range(0, len(executions), step)
        ]
    except OSError as error:
        hint = "Give the temporary folder (TMPDIR) more room."
        raise UnavailableError(f"The history can't be sorted: {error.strerror}.", hint=hint) from error


def _read(file: IO[bytes], blocks: list[tuple[int, int]]) -> Iterator[Execution]:
    for offset, size in blocks:
        file.seek(offset)
        yield from _decode(file.read(size))
