"""A parsed OpenLineage event, and the checks that it must pass to be accepted."""

from enum import IntEnum

from msgspec import Struct

from headwater.model import limits, times
from headwater.model.errors import InvalidEventError
from headwater.model.events.contents import Content, Value
from headwater.model.events.declared_jobs import CodeOrigin
from headwater.model.events.jobs import JobIdentity
from headwater.model.events.properties import Property
from headwater.model.events.usage import UsageOf

PARSED_FACET = "headwater_columnLineage"
LINEAGE_EVENT_FACET = "headwater_lineageEvent"

CODE_FACETS = ("sql", "sourceCode", "sourceCodeLocation")


class EventType(IntEnum):
    """The order of the members breaks ties between events with the same time."""

    START = 0
    RUNNING = 1
    OTHER = 2
    COMPLETE = 3
    ABORT = 4
    FAIL = 5


class Parent(Value, frozen=True):
    key: bytes
    job: str | None
    run_id: str
    root: bytes | None


class AssertionResult(Value, frozen=True):
    """The outcome of one quality assertion."""

    name: str
    column: str | None
    success: bool
    severity: str | None


class StandaloneEdges(Value, frozen=True):
    """Marks an event whose edges count whatever its run's outcome, and don't replace other edges."""

    id: str
    until: int


class Access(Value, frozen=True):
    """What one run reports of its own read or write of a dataset."""

    is_input: bool
    fqn: str
    exact: str | None
    rows: int | None = None
    size: int | None = None
    files: int | None = None
    verdicts: tuple[AssertionResult, ...] = ()


class ParsedEvent(Struct, array_like=True, gc=False):
    """A run event has a `run_id`. Job and dataset events have a `version` in its place."""

    time: int | None
    job: JobIdentity
    content: Content
    content_key: int
    values: dict[int, bytes]
    """The content, and all that it refers to by key, packed."""
    warnings: list[str]
    run_id: str | None = None
    type: EventType = EventType.OTHER
    parent: Parent | None = None
    accesses: tuple[Access, ...] = ()
    error: str | None = None
    version: str | None = None
    """A hash of all but the time."""
    declares: bool = False
    """Whether it replaces its job's edges. One that is silent about lineage doesn't."""
    evidence: str = "observed"
    has_sql: bool = False
    """Whether it has SQL that nothing has analysed yet."""
    revision: int = 0
    """For a derived event: how many times its origin has been analysed."""
    began: int | None = None
    adds: bool | None = None
    sql_hash: str | None = None
    scopes: tuple[str, ...] = ()
    """These four are from the `headwater_run` facet."""
    properties: tuple[Property, ...] = ()
    code: int = 0
    """A checksum of the facets that tell of the job's code, or 0."""
    actor: str | None = None
    lineage_event: StandaloneEdges | None = None
    ancestor_namespaces: tuple[str, ...] = ()
    """Of the jobs of its parent and its root."""
    routines: tuple[str, ...] = ()
    """The titles of the procedures and functions that a declaration defines."""
    origin: CodeOrigin | None = None
    tells_of_uses: bool = False
    """Whether it may say more of its job than edges can: its code, its owners, or reads that make no edge."""
    usage: tuple[UsageOf, ...] = ()
    """An event that has these says nothing else."""


def check_not_future(time: int, now: int) -> None:
    if time > now + limits.DAYS_AHEAD * times.DAY:
        raise InvalidEventError(
            f"The time {times.to_text(time)} is more than {limits.DAYS_AHEAD} days in the future.",
            hint="Check the producer's clock and time zone.",
        )


def check_acceptable(event: ParsedEvent, now: int) -> None:
    """Checks made only on arrival. They are not repeated for records that are already in the log."""
    check_not_future(event.lineage_event.until if event.lineage_event else event.time or 0, now)
    inputs, outputs = len(event.content.inputs), len(event.content.outputs)
    if inputs * outputs > limits.PAIRS and not isinstance(event.content.stated, tuple):
        raise InvalidEventError(
            f"{inputs:,} inputs and {outputs:,} outputs would make more than {limits.PAIRS:,} edges.",
            hint="List each output's inputs in the lineage facet, or report smaller runs.",
        )
