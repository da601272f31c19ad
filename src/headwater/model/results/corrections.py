"""The results of `corrections`, `link-details`, `twins` and `alias-plan`, with which the page mends the graph."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from headwater.model.results.lineage import Edge


class Correction(Struct, kw_only=True):
    """A merge of `name` into `other`, a deletion of `name`, or a change to the edge from `name` to `other`.

    Of an edge, a person's link was `removed`, or the producers' edges were `hidden`, or both at once.
    """

    kind: Literal["merge", "deletion", "edge"]
    name: str
    other: str | None = None
    source_column: str | None = None
    target_column: str | None = None
    removed: bool = False
    hidden: bool = False
    reason: str | None = None
    by: str | None
    at: datetime


class Corrections(Struct):
    """Those that still hold, newest first. `truncated` says that there are older ones."""

    corrections: list[Correction]
    truncated: bool


class LinkDetails(Struct):
    """All that joins two assets now. `edits` counts people's edits of it, and is what `link` takes as `seen_edits`."""

    source: str
    target: str
    linked: list[Edge]
    """People's column links, or else their link between the tables."""
    reported: list[Edge]
    """The producers' column edges that are not hidden, or their edges that have no columns."""
    is_reported: bool
    """A producer's edge is shown, even if all its columns are hidden."""
    corrections: list[Correction]
    edits: int


class TwinGroup(Struct):
    """The alias of `name` to `shown` merges every pair, and `command` makes it. The second of a pair is shown."""

    name: str
    shown: str
    command: str
    cause: str
    pairs: list[tuple[str, str]]


class Move(Struct):
    """An asset that would be shown as `shown`. With `merged`, another asset would be shown so too."""

    fqn: str
    shown: str
    merged: bool


class AliasPlan(Struct):
    """What an alias would do. `moves` has the merges first, and stops at a limit. The counts are complete."""

    name: str
    shown: str
    of_containers: bool
    merged: int
    renamed: int
    moves: list[Move]
