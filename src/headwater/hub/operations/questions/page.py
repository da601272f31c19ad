"""The questions that have no command, which the page asks over HTTP."""

import msgspec

from headwater.answers.assets.metadata import labels
from headwater.answers.catalog.job_search import search_jobs
from headwater.answers.catalog.neighbourhood import Explorer, Extent, Filters
from headwater.answers.catalog.overview import overview
from headwater.answers.catalog.raw_events import events_of_job, events_of_run
from headwater.answers.lineage.paths import connection
from headwater.hub.operation import Query
from headwater.hub.operations.arguments import moment
from headwater.model import limits
from headwater.model.access import Right
from headwater.model.errors import UsageError
from headwater.model.results.lineage import Direction
from headwater.model.results.views import Connection, JobHits, Neighbourhood, Overview, RawEvents
from headwater.store.db.database import Session
from headwater.store.log import log


class GraphRequest(Query[Neighbourhood]):
    """A bounded part of the graph around an asset, with each node's health and its counts of hidden neighbours."""

    route = "graph"
    right = Right.READ
    asset: str
    depth: int | None = None
    upstream: list[str] = []
    downstream: list[str] = []
    include: list[str] = []
    columns: list[str] = []
    platform: str | None = None
    owner: str | None = None
    tag: str | None = None
    at: str | None = None
    ever: bool = False
    join: list[str] = []
    since: str | None = None

    def read(self, session: Session) -> Neighbourhood:
        if self.depth is not None and self.depth < 0:
            raise UsageError(f"The depth is {self.depth}.", hint="Give 0 or more, or leave it out.")
        if max(map(len, (self.upstream, self.downstream, self.include, self.join, self.columns))) > limits.GRAPH_NODES:
            hint = "`upstream` and `downstream` give any number."
            raise UsageError(f"A list names more than {limits.GRAPH_NODES} assets.", hint=hint)
        explorer = Explorer(session, Filters(self.platform, self.owner, self.tag), moment(self.at), ever=self.ever)
        opened: dict[Direction, list[str]] = {"upstream": self.upstream, "downstream": self.downstream}
        extent = Extent(self.depth, opened, self.include, self.columns, self.join, moment(self.since))
        return explorer.around(self.asset, extent)


class PathRequest(Query[Connection]):
    """The shortest route between two assets, whichever of them feeds the other."""

    route = "path"
    right = Right.READ
    asset: str
    to: str
    at: str | None = None
    ever: bool = False

    def read(self, session: Session) -> Connection:
        return connection(session, self.asset, self.to, moment(self.at), ever=self.ever)


class TitlesRequest(Query[dict[str, str]]):
    """The title of each of these assets whose FQN is an id, as a BI tool's are."""

    route = "titles"
    right = Right.READ
    assets: list[str] = []

    def read(self, session: Session) -> dict[str, str]:
        return {asset: label.title for asset, label in labels(session, self.assets).items() if label.title}


class JobSearchRequest(Query[JobHits]):
    """The jobs whose namespace and name hold every word of the text, the best first."""

    route = "job-search"
    right = Right.READ
    text: str = ""
    limit: int = limits.HITS_SHOWN

    def read(self, session: Session) -> JobHits:
        return search_jobs(session, self.text, self.limit)


class OverviewRequest(Query[Overview]):
    """How many assets each platform has, and which have failed, are late, or were changed by hand this week."""

    route = "overview"
    right = Right.READ

    def read(self, session: Session) -> Overview:
        return overview(session)


class LogPositionRequest(Query[int]):
    """The position of the log's last record, or 0. It is cheap, so a client can ask often whether there is news."""

    route = "log-position"
    right = Right.READ

    def read(self, session: Session) -> int:
        return log.head(session)


class RawEventsRequest(Query[RawEvents]):
    """The latest events of a run or a job, as the log holds them."""

    route = "raw-events"
    right = Right.READ
    job: str | None = None
    run_id: str | None = msgspec.field(default=None, name="run")

    def read(self, session: Session) -> RawEvents:
        if self.run_id is not None:
            return events_of_run(session, self.run_id, self.job)
        if self.job is None:
            raise UsageError("Neither a job nor a run is named.", hint="Give `job`, `run` or both.")
        return events_of_job(session, self.job)
