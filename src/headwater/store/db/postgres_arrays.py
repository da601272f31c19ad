"""Lists in PostgreSQL's binary array format. psycopg's own packing of them takes a fifth of a commit's time."""

import struct
from collections.abc import Sequence
from typing import Any

from psycopg.adapt import Dumper
from psycopg.pq import Format

_ELEMENT_OIDS = {"int": 20, "bytes": 17, "text": 25}
_head, _length, _bigint = (struct.Struct(layout).pack for layout in (">iiiii", ">i", ">iq"))
_NULL = _length(-1)


class PackedArray:
    """A statement gives it its type, with a cast."""

    def __init__(self, kind: str, values: Sequence[Any]) -> None:
        if kind == "int":
            parts = [_NULL if value is None else _bigint(8, value) for value in values]
        else:
            encoded = values if kind == "bytes" else [None if value is None else value.encode() for value in values]
            parts = [_NULL if value is None else _length(len(value)) + value for value in encoded]
        # One dimension, perhaps with nulls, counted from 1.
        self.packed = b"".join([_head(1, 1, _ELEMENT_OIDS[kind], len(values), 1), *parts])


class ArrayDumper(Dumper):
    format = Format.BINARY

    def dump(self, obj: PackedArray) -> bytes:
        return obj.packed
