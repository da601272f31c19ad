"""What the log holds. These shapes are the stored format: they may gain fields and kinds, and lose none."""

from enum import IntEnum

import msgspec
from msgspec import Struct

from headwater.model.changes import CatalogEdit, Tagged


class RecordKind(IntEnum):
    OPENLINEAGE = 1
    EDIT = 2
    DERIVED = 3
    """An OpenLineage event that Headwater worked out from other records."""


class Record(Struct, gc=False):
    position: int
    kind: RecordKind
    received: int
    occurred: int
    """The event's time, or `received` if it has none."""
    sender: str | None
    evidence: str
    content_hash: bytes
    """SHA-256 of the body."""
    body: bytes | None
    """JSON. None once it is pruned."""


class Alias(Tagged, tag="alias", frozen=True):
    name: str
    shown: str


class RemoveAlias(Tagged, tag="remove-alias", frozen=True):
    name: str
    other: str


class RemoveSymlink(Tagged, tag="remove-symlink", frozen=True):
    name: str
    other: str


class Retire(Tagged, tag="retire", frozen=True):
    namespace: str
    name: str


class FoldPaths(Tagged, tag="fold-paths", frozen=True):
    enabled: bool


Edit = Alias | RemoveAlias | RemoveSymlink | Retire | FoldPaths | CatalogEdit

decode_edit = msgspec.json.Decoder[Edit](Edit).decode
