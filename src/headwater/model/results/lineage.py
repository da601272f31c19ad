"""The results of traces, ingests and maintenance commands."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

Direction = Literal["upstream", "downstream"]


class HiddenEdge(Struct):
    """With no columns the whole edge is hidden. `job` still reports it. `by`, `at` and `reason` describe the edit."""

    source: str
    target: str
    job: str | None
    source_column: str | None
    target_column: str | None
    by: str | None
    at: datetime
    reason: str | None


class Node(Struct, gc=False):
    """An asset that a trace reached, at its shortest distance from the root."""

    fqn: str
    depth: int
    dropped: bool = False
    contained: bool = False
    """It is inside the root, which is a bucket, a folder or a schema."""


class Edge(Struct, gc=False):
    """One job's flow of data from `source` to `target`, with its evidence."""

    source: str
    target: str
    job: str | None
    evidence: str
    run: str | None
    first_seen: datetime
    last_seen: datetime
    current: bool = True
    stale: bool = False
    source_column: str | None = None
    target_column: str | None = None
    type: str | None = None
    subtype: str | None = None
    expression: str | None = None
    masking: bool | None = None
    description: str | None = None
    """What the person who made the link said of it."""
    via: str | None = None
    """The name that the job read, where a wildcard, a folder or staging joins that to `source`."""


class Trace(Struct):
    """All that is upstream or downstream of `root`.

    `truncated` says that the depth limit hid something. In a column's trace, `gaps` holds the
    table edges that could not be followed because they have no column lineage.
    """

    root: str
    direction: Direction
    column: str | None
    nodes: list[Node]
    edges: list[Edge]
    truncated: bool
    gaps: list[Edge]
    pruned_before: datetime | None = None
    """Here and in other results: set if the answer looks back into history that was pruned."""


class Problem(Struct):
    """Something to tell the user about a record or a file."""

    kind: Literal["rejected", "ignored", "warning"]
    where: str
    cause: str


class WarningGroup(Struct):
    """The warnings that have one cause. `where` and `cause` are those of the first."""

    count: int
    where: str
    cause: str


class EndedEdge(Struct, frozen=True):
    """An edge that an ingest ended, and that no other job still reports."""

    source: str
    target: str
    job: str | None


class IngestReport(Struct):
    """The counts are complete; `problems` stops at a limit."""

    accepted: int = 0
    duplicates: int = 0
    rejected: int = 0
    ignored: int = 0
    warnings: int = 0
    problems: list[Problem] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    """What changed in the catalog, in words. It stops at the same limit."""
    ended: list[EndedEdge] = field(default_factory=list)
    warning_groups: list[WarningGroup] = field(default_factory=list)


class RejectedEvent(Struct):
    """A record that was refused, with credentials masked. `truncated` says that `body` is cut off.

    `job` and `producer` are those that the record names, if it can be read that far.
    """

    received: datetime
    sender: str | None
    where: str
    cause: str
    body: str
    truncated: bool
    job: str | None = None
    producer: str | None = None


class Asset(Struct):
    """An asset's shown name, and every name merged into it. `holds` counts the assets in a container."""

    fqn: str
    names: list[str]
    holds: int = 0


class RetireReport(Struct):
    job: str
    edges: int


class RebuildReport(Struct):
    records: int
    fold_paths: bool


class BackupReport(Struct):
    """Describes a backup that was written or restored. `public_key` is the key that signed its seals."""

    file: str
    taken: datetime
    records: int
    bytes: int
    public_key: str | None
    notes: list[str] = field(default_factory=list)


class PruneReport(Struct):
    """`events` and `bytes` measure the pruned events, of `runs` and `heartbeats`. `kept` counts old events left."""

    before: datetime
    dry_run: bool
    runs: int = 0
    heartbeats: int = 0
    events: int = 0
    bytes: int = 0
    kept: int = 0
    notes: list[str] = field(default_factory=list)


class ExportReport(Struct):
    """The rows written to each file in `folder`, or to each table if that is a BigQuery dataset."""

    folder: str
    rows: dict[str, int]
    views: list[str] = field(default_factory=list)
    pruned_before: datetime | None = None


class DeleteReport(Struct):
    """`sources` and `readers` are the assets that lose a current edge to or from the deleted asset."""

    fqn: str
    names: list[str]
    sources: list[str] = []
    readers: list[str] = []
    undo: bool = False
    dry_run: bool = False
