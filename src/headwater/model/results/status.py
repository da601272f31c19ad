"""The result of `status`."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from headwater.model.results.findings import Notice, Unchecked, Weakness

SymptomReason = Literal[
    "failed_run", "hung_run", "late", "failed_assertion", "value_change", "row_count", "failed_sync", "late_sync"
]
NOBODY = "*"
"""Stands for the owner of an incident that has none."""


class Symptom(Struct):
    """`fqn` is an asset, or for a sync `PROJECT/NAME`. The reasons are those of `why`, and two for syncs."""

    fqn: str
    reason: SymptomReason
    detail: str
    since: datetime
    job: str | None = None
    run: str | None = None
    column: str | None = None


class ReachedReport(Struct):
    """`reads` are its own of the last 30 days, or else those of the tables that it is made from, if any are known."""

    fqn: str
    name: str | None
    owners: list[str]
    url: str | None
    reads: int | None


class Acknowledgement(Struct):
    by: str | None
    at: datetime
    note: str | None


class Incident(Struct):
    """A cause with all that it explains. `reason`, `detail` and `owners` are the cause's, whose symptoms come first.

    `told` has the owners who have had a message, and `cleared` those who were then told that it is over.
    """

    id: str
    cause: str
    reason: SymptomReason
    detail: str
    since: datetime
    opened_at: datetime
    symptoms: list[Symptom]
    owners: list[str] = []
    reports: list[ReachedReport] = []
    acknowledged: Acknowledgement | None = None
    told: list[str] = []
    cleared: list[str] = []
    resolved_at: datetime | None = None
    resolution: str | None = None
    absorbed: list[str] = []
    """The ids of incidents that proved to have this cause too."""


class MutedAsset(Struct):
    fqn: str
    until: datetime | None
    by: str | None


class Status(Struct):
    """`incidents` has the most used first. Those whose cause is muted are in `muted` instead.

    `resolved` has those of the last week. `unchecked` and `blind_spots` say what could not be seen.
    """

    at: datetime
    examined: int
    incidents: list[Incident]
    muted: list[Incident]
    resolved: list[Incident]
    mutes: list[MutedAsset]
    unchecked: list[Unchecked]
    blind_spots: list[Weakness]
    notices: list[Notice] | None = None
