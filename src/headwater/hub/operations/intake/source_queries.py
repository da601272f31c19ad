"""What a source asks of the hub while it reads."""

from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from headwater.answers.assets.schemas import schemas_of
from headwater.answers.impact import routines
from headwater.answers.impact.uses.index import UseIndex
from headwater.answers.impact.uses.jobs import latest_declaration
from headwater.answers.lineage import declared_jobs as answers
from headwater.hub.backend import Backend
from headwater.hub.operation import ProducerQuery, Query
from headwater.model.access import Right
from headwater.model.events.declared_jobs import DeclaredJobs
from headwater.model.events.permits import Permit
from headwater.model.events.routines import RoutineCode
from headwater.model.keys import name_key
from headwater.model.results.lineage import EndedEdge
from headwater.store.db.database import Session
from headwater.store.graph import jobs
from headwater.store.log import cursors, retention
from headwater.store.store import folds_paths

Schema = dict[str, str | None]


class SchemasRequest(ProducerQuery[dict[str, Schema]]):
    """The columns, in order and with their types, of those of the FQNs whose columns are known."""

    route = "schemas"
    right = Right.SIGN_IN
    assets: list[str]

    def read_permitted(self, session: Session, permit: Permit | None) -> dict[str, Schema]:
        if not permit:
            return schemas_of(session, self.assets)

        def is_written(asset: str) -> bool:
            writers = jobs.load(session, jobs.writers(session, [name_key(asset)]))
            return any(permit.owns(job.namespace, job.name) for job in writers.values())

        # A producer with no asset patterns sees the assets that the jobs in its namespaces write.
        known = schemas_of(session, [asset for asset in self.assets if permit.covers(asset)])
        return {asset: schema for asset, schema in known.items() if permit.assets or is_written(asset)}


class HubSettings(Struct):
    fold_paths: bool
    pruned_before: datetime | None = None


class SettingsRequest(Query[HubSettings]):
    """The hub's settings that bear on names, and how far its history is pruned."""

    route = "settings"
    right = Right.SIGN_IN

    def read(self, session: Session) -> HubSettings:
        return HubSettings(folds_paths(session), retention.pruned_before(session))


class PositionRequest(Query[str | None]):
    """The position that a source last saved under the key, or null."""

    route = "position"
    right = Right.SIGN_IN
    key: str

    def read(self, session: Session) -> str | None:
        return cursors.source_position(session, self.key)


class DeclaredJobsRequest(ProducerQuery[DeclaredJobs]):
    """The jobs of a namespace that job events declare, and the assets that some FQNs stand for."""

    route = "declared-jobs"
    right = Right.SIGN_IN
    namespace: str
    names: list[str] = []

    def read_permitted(self, session: Session, permit: Permit | None) -> DeclaredJobs:
        return answers.declared_jobs(session, self.namespace, self.names, _owns(permit))


class FullerNamesRequest(ProducerQuery[dict[str, list[str]]]):
    """For each FQN, the assets whose names only add a server, database or schema to it."""

    route = "fuller-names"
    right = Right.SIGN_IN
    names: list[str]

    def read_permitted(self, session: Session, permit: Permit | None) -> dict[str, list[str]]:
        found = answers.fuller_names(session, self.names)
        if permit:
            return {name: [*filter(permit.covers, fuller)] for name, fuller in found.items() if permit.assets}
        return found


class RoutinesRequest(ProducerQuery[dict[str, RoutineCode]]):
    """The code of those of the FQNs that are procedures or functions."""

    route = "routines"
    right = Right.SIGN_IN
    names: list[str]

    def read_permitted(self, session: Session, permit: Permit | None) -> dict[str, RoutineCode]:
        allowed = [name for name in self.names if not permit or (permit.assets and permit.covers(name))]
        return routines.named(session, allowed)


class CallersRequest(ProducerQuery[list[dict[str, Any]]]):
    """The latest job event of each job whose SQL calls a routine with one of these names."""

    route = "callers"
    right = Right.SIGN_IN
    titles: list[str]

    def read_permitted(self, session: Session, permit: Permit | None) -> list[dict[str, Any]]:
        index, owns = UseIndex(session), _owns(permit)
        keys = sorted({key for title in self.titles for key in index.calling(title)})
        reports = filter(None, (latest_declaration(session, key) for key in keys))
        events = (msgspec.json.decode(each.events[0]) for each in reports)
        return [each for each in events if owns(each["job"]["namespace"], each["job"]["name"])]


class JobEdgesRequest(ProducerQuery[list[EndedEdge]]):
    """The current edges into all that some jobs wrote. Each is a namespace, a name, and an output's FQN or ""."""

    route = "job-edges"
    right = Right.SIGN_IN
    jobs: list[tuple[str, str, str]]

    def read_permitted(self, session: Session, permit: Permit | None) -> list[EndedEdge]:
        edges = answers.edges_at_stake(session, self.jobs, _owns(permit))
        return [edge for edge in edges if not permit or permit.owns(*(edge.job or "").split("/", 1))]


def _owns(permit: Permit | None) -> Callable[[str, str], bool]:
    return permit.owns if permit else lambda namespace, name: True


class SourceContext:
    def __init__(self, backend: Backend, settings: Mapping[str, str]) -> None:
        self._backend, self.settings = backend, settings

    def schemas(self, assets: Collection[str]) -> dict[str, Schema]:
        return self._backend.run(SchemasRequest(sorted(assets))) if assets else {}

    def position(self, key: str) -> str | None:
        return self._backend.run(PositionRequest(key))

    def declared_jobs(self, namespace: str, names: Collection[str]) -> DeclaredJobs:
        return self._backend.run(DeclaredJobsRequest(namespace, sorted(names)))

    def fuller_names(self, names: Collection[str]) -> dict[str, list[str]]:
        return self._backend.run(FullerNamesRequest(sorted(names))) if names else {}

    def routines(self, names: Collection[str]) -> dict[str, RoutineCode]:
        return self._backend.run(RoutinesRequest(sorted(names))) if names else {}

    def callers(self, titles: Collection[str]) -> list[dict[str, Any]]:
        return self._backend.run(CallersRequest(sorted(titles))) if titles else []
