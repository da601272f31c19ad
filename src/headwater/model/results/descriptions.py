"""The results of `show`, `search` and catalog edits. None always means that a value is unknown."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from headwater.model.log.changes import EntryField, FieldValue
from headwater.model.results.lineage import Edge, HiddenEdge
from headwater.model.results.usage import Usage


class ColumnType(Struct):
    name: str
    type: str | None
    fields: "list[ColumnType]" = []


class SchemaChange(Struct):
    """`retyped` holds `name: OLD → NEW`."""

    at: datetime
    job: str | None
    run: str | None
    added: list[str]
    removed: list[str]
    retyped: list[str]


class Technical(Struct):
    """`rows_basis` says what `rows` and `bytes` are: "counted", "estimated", "last write", or "part" of the asset.

    `inputs`, `outputs`, `sql` and `code` are those of a job or a run.
    """

    rows: int | None = None
    bytes: int | None = None
    files: int | None = None
    rows_basis: str | None = None
    measured_at: datetime | None = None
    format: str | None = None
    columns: list[ColumnType] = []
    partition_keys: list[str] | None = None
    updated_at: datetime | None = None
    schema_history: list[SchemaChange] = []
    inputs: list[str] = []
    outputs: list[str] = []
    sql: str | None = None
    code: str | None = None


class Contact(Struct):
    """An owner, with any name, email or other address found in its text."""

    owner: str
    name: str | None
    email: str | None
    address: str | None


class Place(Struct):
    fqn: str
    column: str


class InheritedTag(Struct):
    """`path` leads from the column that was given the tag to this one."""

    tag: str
    column: str
    path: list[Place]


class ColumnMeaning(Struct):
    """`tags` include those that are `inherited`."""

    name: str
    description: str | None = None
    notes: str | None = None
    owners: list[str] = []
    tags: list[str] = []
    inherited: list[InheritedTag] = []


class Entry(Struct):
    id: str
    group: str
    type: str
    fqn: str
    fields: dict[str, FieldValue]
    description: str | None


class Edit(Struct):
    at: datetime
    by: str | None
    what: str


class Business(Struct):
    """`owners_from` names the container whose owners are inherited. `history` is people's edits, newest first."""

    description: str | None = None
    notes: str | None = None
    owners: list[str] = []
    contacts: list[Contact] = []
    owners_from: str | None = None
    tags: list[str] = []
    url: str | None = None
    columns: list[ColumnMeaning] = []
    entries: list[Entry] = []
    history: list[Edit] = []


class Assertion(Struct):
    fqn: str
    name: str
    column: str | None
    success: bool
    severity: str | None
    at: datetime
    run: str


class RunAsset(Struct):
    role: Literal["input", "output"]
    fqn: str
    exact_fqn: str
    rows: int | None
    bytes: int | None


class RunSummary(Struct):
    """`rows` and `bytes` are what it wrote: to the asset that is shown, or else in all."""

    run_id: str
    job: str | None
    state: str
    started_at: datetime | None
    ended_at: datetime | None
    duration_seconds: float | None
    rows: int | None
    bytes: int | None
    error: str | None
    attempts: int
    actor: str | None
    parent_job: str | None
    parent_run_id: str | None
    assertions: list[Assertion]
    assets: list[RunAsset]


class WriterFreshness(Struct):
    """`ended` says that the job is no longer expected to write: it was retired or replaced, or stopped long ago."""

    job: str | None
    last_written_at: datetime
    age_seconds: float
    usual_interval_seconds: float | None
    late: bool | None
    ended: bool


class Freshness(Struct):
    """An asset is late if any of its `writers` is. The interval is that of the most frequent."""

    last_written_at: datetime | None = None
    age_seconds: float | None = None
    usual_interval_seconds: float | None = None
    late: bool | None = None
    writers: list[WriterFreshness] = []


class HandChange(Struct):
    """A manual change to the data itself."""

    at: datetime
    text: str
    column: str | None
    by: str | None
    recorded_at: datetime


class OddValues(Struct):
    """`column` is None for the count of rows. `since` is when it first showed."""

    column: str | None
    detail: str
    since: datetime


class MetricPoint(Struct):
    """`low` and `high` bound what was usual then, if that could be told."""

    at: datetime
    value: float
    low: float | None = None
    high: float | None = None
    odd: bool = False


class MetricHistory(Struct):
    """Oldest first. `basis` says which rows each point is of. `job` is None for a profile."""

    metric: str
    basis: Literal["table", "new rows", "day"]
    job: str | None
    points: list[MetricPoint]


class ValueReport(Struct):
    """`odd` is None if there are too few measurements to tell. Only a column has a `history`."""

    measured_at: datetime
    measurements: int
    odd: list[OddValues] | None
    history: list[MetricHistory] = []


class Operational(Struct):
    """Newest first. `more_runs` says that there are older ones. `children` are a run's own, failures first."""

    runs: list[RunSummary] = []
    more_runs: bool = False
    freshness: Freshness | None = None
    assertions: list[Assertion] = []
    manual_changes: list[HandChange] = []
    children: list[RunSummary] = []
    more_children: bool = False
    stack_trace: str | None = None
    """Of the run that is shown, or of the job's last run."""
    values: ValueReport | None = None
    usage: Usage | None = None
    """None if there is no query history of its server."""


class Description(Struct, kw_only=True):
    """The result of `show`. For a job or a run, `fqn` is the job's `namespace/name`."""

    fqn: str
    subject: Literal["asset", "column", "job", "run"]
    name: str
    kind: str
    platform: str | None = None
    column: str | None = None
    names: list[str] = []
    dropped: bool = False
    container: str | None = None
    contents: list[str] = []
    charts: list[str] = []
    """Those on a dashboard."""
    dashboards: list[str] = []
    """Those that a chart is on."""
    technical: Technical
    business: Business
    operational: Operational
    pruned_before: datetime | None = None
    hidden: list[HiddenEdge] = []
    """The producers' edges into it and out of it that people have hidden."""
    at: datetime | None = None
    """The past time that it is of. Producers' descriptions, merged names and reads are today's even so."""


class SearchHit(Struct):
    """One search result. `columns` are the columns that match the text or the tag."""

    fqn: str
    name: str
    platform: str
    kind: str
    description: str | None
    owners: list[str]
    tags: list[str]
    columns: list[str]
    dropped: bool
    inherited: list[InheritedTag] = []
    column: str | None = None
    """The one that the text names, if it names one."""


class SearchResult(Struct):
    """`truncated` says that there are more hits after these.

    In a search for a tag, `gaps` are the edges that the tag reached and could not follow, for lack of column lineage.
    """

    hits: list[SearchHit]
    total: int
    offset: int
    truncated: bool
    gaps: list[Edge] = []
    pruned_before: datetime | None = None
    index_behind: bool = False
    """A writer kept the index from catching up, so the latest changes may be missing."""


class ChangeReport(Struct):
    """`changes` says in words what changed, and `created` lists the assets that were not known before."""

    changes: list[str] = []
    created: list[str] = []
    notes: list[str] = []


class EntryGroup(Struct):
    id: str
    description: str | None
    entries: int


class EntryType(Struct):
    id: str
    description: str | None
    kind: str | None
    fields: list[EntryField]


class Registry(Struct):
    groups: list[EntryGroup]
    types: list[EntryType]
    entries: list[Entry]
