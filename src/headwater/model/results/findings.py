"""The results of `impact`, `why`, `check`, `diff` and `gaps`."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from headwater.model.results.descriptions import MetricHistory
from headwater.model.results.usage import Usage

WeaknessKind = Literal[
    "stale_source",
    "unparsed_sql",
    "untracked_run",
    "no_column_lineage",
    "partial_column_lineage",
    "unresolved_columns",
    "doubtful_columns",
    "hidden_edge",
    "assumed_edges",
    "possible_duplicate",
    "no_owner",
]
Effect = Literal["fails", "changes", "possibly"]


class Notice(Struct):
    """`to` is a mail address or a webhook's host, never its URL. `status` is `planned` in a dry run."""

    owner: str
    assets: list[str]
    subject: str
    text: str
    status: Literal["sent", "planned", "failed", "unreachable"] = "planned"
    channel: Literal["webhook", "email"] | None = None
    to: str | None = None
    problem: str | None = None


class Weakness(Struct):
    """A blind spot or a missing owner. `fqn` is None for a job with no known asset.

    In `gaps`, `used_by` counts the assets downstream.
    """

    kind: WeaknessKind
    fqn: str | None
    job: str | None
    detail: str
    hint: str
    used_by: int = 0


class LastRun(Struct, gc=False):
    """The latest run that succeeded."""

    job: str | None
    run: str
    at: datetime


class Affected(Struct, gc=False):
    """`path` leads from the root to it.

    In a column's impact, `columns` are those whose values are made from it, and `indirect` says that it also
    decides rows or order. `possibly` says that the way there has a blind spot. `effect` is "fails" if its job
    would fail without the root, and "changes" if the job would run and give other values.
    """

    fqn: str
    depth: int
    kind: str
    owners: list[str]
    path: list[str]
    job: str | None
    last_run: LastRun | None
    url: str | None = None
    columns: list[str] = []
    indirect: bool = False
    possibly: bool = False
    effect: Effect = "changes"
    usage: Usage | None = None
    name: str | None = None
    """Its title, if its FQN is an id."""
    charts: list[str] = []
    """Of a dashboard: the FQNs of its charts that are affected."""


class AffectedJob(Struct):
    """A job that would fail, or one that writes nothing and would give another result. `fqn` is what it reads."""

    job: str
    effect: Effect
    fqn: str
    how: str
    outputs: list[str]
    owners: list[str]


class Impact(Struct):
    """The order is reports, charts, models and the rest, each by distance. `notify` fills `notices` and `unowned`.

    `stale` assets don't depend on the column, but would not be refreshed while a job before them fails.
    """

    root: str
    column: str | None
    assets: list[Affected]
    owners: list[str]
    notices: list[Notice] | None = None
    unowned: list[str] | None = None
    jobs: list[AffectedJob] = []
    stale: list[str] = []
    blind_spots: list[Weakness] = []
    usage: Usage | None = None
    """The reads of the root or its column, if there is a query history of its server."""
    at: datetime | None = None
    """The past time that it is of. Then a job that wrote nothing is found only if it still reads the asset."""


Reason = Literal[
    "manual_change",
    "failed_run",
    "new_writer",
    "schema_change",
    "code_change",
    "inputs_change",
    "late_input",
    "late",
    "row_count",
    "failed_assertion",
    "hung_run",
    "missing_load",
    "doubled_load",
    "value_change",
    "unrecorded_change",
]


class SignalEvidence(Struct, frozen=True):
    """What shows a signal. `run` is named even if it ended after the root was written, and may be a test's.

    `before` and `after` are the whole SQL or code. A statement that was run by hand has only `after`.
    """

    job: str | None = None
    run: str | None = None
    before: str | None = None
    after: str | None = None
    history: MetricHistory | None = None


class Signal(Struct):
    reason: Reason
    detail: str
    job: str | None
    run: str | None
    at: datetime | None
    column: str | None = None
    evidence: SignalEvidence | None = None
    """Only if it was asked for."""


class Suspect(Struct):
    """An asset that may be the cause. The strongest of its `signals` gives `reason`, `column`, `job`, `run` and `at`.

    `path` leads from it to the root. `echo_of` names the suspect upstream that would explain it.
    """

    fqn: str
    reason: Reason
    detail: str
    run: str | None
    job: str | None
    at: datetime | None
    path: list[str]
    owners: list[str]
    echo_of: str | None
    signals: list[Signal]
    column: str | None = None


class Unchecked(Struct):
    what: str
    assets: list[str]


class Diagnosis(Struct):
    """`made_at` is when the root's latest version was written. `rerun` lists jobs in the order to run them.

    `unchecked` says what was not looked at, such as the values of assets with no profile.
    """

    root: str
    column: str | None
    at: datetime
    made_at: datetime | None
    suspects: list[Suspect]
    rerun: list[str]
    examined: int
    unchecked: list[Unchecked]
    pruned_before: datetime | None = None
    blind_spots: list[Weakness] = []


class Reader(Struct):
    """An asset that is made from a changed column, and `how`. `fqn` is None for SQL of which no output is known."""

    fqn: str | None
    job: str | None
    how: str
    owners: list[str]


class ColumnChange(Struct):
    """`column` is None for the whole table. `unknown` readers may use it, and `affected` lie beyond the `users`.

    A "redefined" column is computed in another way. That breaks no reader, and `affected` is all that it reaches.
    """

    fqn: str
    column: str | None
    change: Literal["added", "removed", "renamed", "retyped", "redefined"]
    detail: str | None
    where: str
    users: list[Reader] = []
    unknown: list[Reader] = []
    affected: list[Affected] = []


class CheckReport(Struct):
    """`unchecked` says what could not be compared. With any of that, or a blind spot, it is not "safe"."""

    verdict: Literal["safe", "unknown", "breaking"]
    changes: list[ColumnChange]
    unchecked: list[str]
    compared: list[str]
    blind_spots: list[Weakness] = []
    dashboards: list[Affected] = []
    """Those that would or may break, and then the charts that would or may."""


class Difference(Struct):
    """`fqn` is the asset that changed: for an edge its target, and for code an asset that the job writes."""

    kind: Literal["asset", "edge", "column_edge", "column", "code", "owner"]
    change: Literal["added", "removed", "changed"]
    fqn: str
    column: str | None = None
    source: str | None = None
    source_column: str | None = None
    job: str | None = None
    before: str | None = None
    after: str | None = None
    link_stands: bool = False
    """Only `job` came or went: the two ends are linked at both times."""


class Diff(Struct):
    start: datetime
    end: datetime
    root: str | None
    changes: list[Difference]
    pruned_before: datetime | None = None


class GapReport(Struct):
    gaps: list[Weakness]
    counts: dict[str, int]
    truncated: bool
