"""The results of `graph`, `path`, `overview` and `raw-events`. Their size is bounded, however large the hub is."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from headwater.model.results.descriptions import ColumnType
from headwater.model.results.lineage import Direction, Edge


class Health(Struct):
    """`failed` and `test_failed` name the run. `late` names the job, and the run if one hangs.

    `ok` means that each of the asset's writers succeeded at its last try, and is on time.
    """

    state: Literal["failed", "test_failed", "late", "ok", "unknown"]
    written_at: datetime | None = None
    detail: str | None = None
    at: datetime | None = None
    job: str | None = None
    run: str | None = None


class GraphNode(Struct):
    """The hidden counts are direct neighbours that are not shown. `matches` says that it passes the filters."""

    fqn: str
    kind: str
    owners: list[str]
    tags: list[str]
    health: Health
    dropped: bool
    contained: bool
    matches: bool
    hidden_upstream: int
    hidden_downstream: int
    columns: list[ColumnType] | None
    name: str | None = None
    """Its title, if its FQN is an id."""
    step: int = 0
    """It is 0 in the first drawing, and counts up with each side that is opened and each asset that is joined."""


class Fold(Struct):
    """The upstream or downstream side of a node that has too many neighbours to show them all."""

    fqn: str
    direction: Direction
    step: int = 0


class Neighbourhood(Struct):
    """`edges` are all those between the nodes. `truncated` says that the limit on nodes left some out."""

    root: str
    nodes: list[GraphNode]
    edges: list[Edge]
    folds: list[Fold]
    truncated: bool
    pruned_before: datetime | None = None


class Route(Struct):
    """`assets` are in the order of the data's flow. A step with no edge is between a container and what it holds."""

    direction: Direction
    assets: list[str]
    edges: list[Edge]
    others: list[str]
    """The assets on other routes between the same ends, if they are few."""
    other_count: int


class Connection(Struct):
    """The shortest route in each direction that has one. Its direction says where `to` lies from `root`."""

    root: str
    to: str
    routes: list[Route]


class Concern(Struct):
    fqn: str
    state: Literal["failed", "test_failed", "late", "changed"]
    detail: str | None
    at: datetime | None
    job: str | None
    run: str | None
    owners: list[str]


class Overview(Struct):
    """`platforms` counts assets. `truncated` says that more assets may need attention than are listed."""

    assets: int
    jobs: int
    platforms: dict[str, int]
    attention: list[Concern]
    truncated: bool


class SearchFilters(Struct):
    """The values in use. `truncated` says that rare ones may be missing."""

    platforms: list[str]
    kinds: list[str]
    owners: list[str]
    tags: list[str]
    truncated: bool


class JobHit(Struct):
    job: str
    namespace: str
    name: str


class JobHits(Struct):
    """The best first. `truncated` says that more jobs may fit."""

    jobs: list[JobHit]
    truncated: bool


class RawEvent(Struct):
    """A record of the log. `body` is its JSON, with credentials masked, or None once it is pruned."""

    position: int
    at: datetime
    received: datetime
    sender: str | None
    type: str
    derived: bool
    body: str | None
    truncated: bool


class RawEvents(Struct):
    """Newest first. `truncated` says that there are older ones."""

    events: list[RawEvent]
    truncated: bool
    pruned_before: datetime | None = None
