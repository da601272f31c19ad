"""What `sync` reports, and what the hub remembers of each source."""

from datetime import datetime, timedelta
from typing import Annotated, Literal

from msgspec import Meta, Struct

from headwater.model.results.findings import Weakness
from headwater.model.results.lineage import IngestReport

SourceCommand = Literal["ingest", "scan", "profile", "pull"]

_Name = Annotated[str, Meta(max_length=200)]
_MISSED_ROUNDS = 3


class SourceState(Struct, kw_only=True):
    """The last sync of one source of a `headwater.toml`. `error` is null if it succeeded."""

    project: _Name
    name: _Name
    command: SourceCommand
    every: Annotated[float, Meta(ge=1, le=1e8)] | None = None
    """In seconds."""
    owners: Annotated[list[_Name], Meta(max_length=20)] = []
    tried_at: Annotated[datetime, Meta(tz=True)]
    synced_at: Annotated[datetime, Meta(tz=True)] | None = None
    seconds: Annotated[float, Meta(ge=0, le=1e8)] = 0
    error: Annotated[str, Meta(max_length=1_000)] | None = None
    is_behind: bool = False


def has_fallen_behind(source: SourceState, now: datetime, round_seconds: float) -> bool:
    """Sources take turns, so one may wait for as long as all of them take, `round_seconds`."""
    allowed = _MISSED_ROUNDS * ((source.every or 0) + round_seconds)
    return bool(source.every) and now - source.tried_at > timedelta(seconds=allowed)


class SourceResult(Struct):
    """`report` is null if the source failed before it gave one."""

    name: str
    command: SourceCommand
    status: Literal["ok", "failed"]
    seconds: float
    error: str | None
    report: IngestReport | None


class SyncReport(Struct):
    """`gaps` are those most worth mending, and `next` has commands to try."""

    sources: list[SourceResult]
    assets: int = 0
    new_assets: int = 0
    gaps: list[Weakness] = []
    next: list[str] = []


class StartingPoints(Struct):
    assets: int
    most_read: str | None
    most_derived: str | None
