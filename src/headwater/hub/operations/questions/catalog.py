"""`show`, `search` and `entries`."""

from contextlib import suppress
from typing import Annotated

import msgspec

from headwater.answers.assets.columns import check_column, find_subject
from headwater.answers.assets.lookup import current
from headwater.hub.operation import Argument, AssetField, ColumnField, CountField, EverField, Query, TimeField, Tool
from headwater.hub.operations.arguments import StrPath, Time, moment, time_text
from headwater.hub.operations.base import HubBase
from headwater.model import limits, times
from headwater.model.access import Right
from headwater.model.errors import NotFoundError, UnavailableError, UsageError
from headwater.model.results.descriptions import Description, Registry, SearchResult
from headwater.model.results.views import SearchFilters
from headwater.store.db.database import Session
from headwater.store.store import Store

_INDEX_WAIT_SECONDS = 2


class ShowRequest(Query[Description]):
    """The technical, business and operational metadata of an asset, a column, a job or a run."""

    route = "show"
    right = Right.READ
    tool = Tool(
        "An asset's columns, size, description, owners, tags and latest runs. Or give a job's name or a run's id."
    )
    asset: AssetField | None = None
    column: ColumnField = None
    job: str | None = None
    run_id: str | None = msgspec.field(default=None, name="run")
    runs: CountField = limits.RUNS_SHOWN
    at: TimeField = None
    ever: Annotated[bool, Argument("Also find an asset that is no more.")] = False

    def read(self, session: Session) -> Description:
        at = moment(self.at)
        found = self._described(session, at)
        found.at = None if at is None else times.to_datetime(at)
        return found

    def _described(self, session: Session, at: int | None) -> Description:
        from headwater.answers.catalog.show import show_asset
        from headwater.answers.health.jobs import show_job, show_run

        check_column(self.column)
        if not 0 <= self.runs <= limits.MOST_RUNS_SHOWN:
            raise UsageError(f"--runs is {self.runs}.", hint=f"Give 0 to {limits.MOST_RUNS_SHOWN:,}, or use `export`.")
        names_a_job = (self.job, self.run_id) != (None, None)
        if (self.asset is None) != names_a_job or (names_a_job and self.column):
            raise UsageError(
                "Exactly one asset, job or run must be named.", hint="Name an asset, or give --job or --run."
            )
        if self.run_id is not None:
            if at is not None:
                raise UsageError("A run is shown whole, and not as it was at a time.", hint="Leave out --at.")
            return show_run(session, self.run_id, self.job)
        if self.asset is None:
            return show_job(session, self.job or "", self.runs, at)
        past = self.ever or at is not None
        try:
            asset, column = find_subject(session, self.asset, self.column, past=past)
        except NotFoundError as error:
            if self.column:
                raise
            if at is None:
                with suppress(NotFoundError):
                    return show_run(session, self.asset, None)
            try:
                return show_job(session, self.asset, self.runs, at)
            except NotFoundError as no_job:
                raise (no_job if no_job.candidates and not error.candidates else error) from None
        return show_asset(session, asset if past else current(session, asset), column, self.runs, at)


class SearchRequest(Query[SearchResult]):
    """The assets whose names, columns, descriptions, owners or tags hold every word of the text, the best first."""

    route = "search"
    right = Right.READ
    tool = Tool(
        """Find assets by words in their names, columns, descriptions, owners and tags, the best first.

        With a tag such as pii, it finds every column that inherits the tag too.
        """,
        defaults={"limit": limits.HITS_SHOWN},
    )
    text: str = ""
    platform: str | None = None
    owner: str | None = None
    tag: str | None = None
    kind: str | None = None
    group: str | None = None
    limit: CountField | None = None
    offset: CountField = 0
    at: TimeField = None
    ever: EverField = False

    def run(self, store: Store, sender: str | None) -> SearchResult:
        if self.offset < 0 or (self.limit or 0) < 0:
            raise UsageError("The limit or the offset is negative.", hint="Give 0 or more.")
        if self.at is not None and not self.tag:
            raise UsageError("--at applies only to a search by tag.", hint="Give --tag too.")
        _update_index(store)
        return super().run(store, sender)

    def read(self, session: Session) -> SearchResult:
        from headwater.answers.catalog.search import search

        filters = {name: getattr(self, name) for name in ("platform", "owner", "tag", "kind", "group")}
        page = slice(self.offset, None if self.limit is None else self.offset + self.limit)
        return search(session, self.text, filters, page, at=moment(self.at), ever=self.ever)


class SearchFiltersRequest(Query[SearchFilters]):
    """The platforms, kinds, owners and tags that a search can be narrowed by."""

    route = "search-filters"
    right = Right.READ

    def run(self, store: Store, sender: str | None) -> SearchFilters:
        _update_index(store)
        return super().run(store, sender)

    def read(self, session: Session) -> SearchFilters:
        from headwater.answers.catalog.search_filters import search_filters

        return search_filters(session)


def _update_index(store: Store) -> None:
    from headwater.ingest.followers.search import update_index

    with suppress(UnavailableError):  # a question doesn't wait out a long write
        update_index(store, _INDEX_WAIT_SECONDS)


class EntriesRequest(Query[Registry]):
    """The entry groups, entry types and entries."""

    route = "entries"
    right = Right.READ
    group: str | None = None

    def read(self, session: Session) -> Registry:
        from headwater.answers.catalog.entries import registry

        return registry(session, self.group)


class CatalogMethods(HubBase):
    def show(
        self,
        asset: StrPath | None = None,
        *,
        column: str | None = None,
        job: str | None = None,
        run: str | None = None,
        runs: int = limits.RUNS_SHOWN,
        at: Time | None = None,
        ever: bool = False,
    ) -> Description:
        """What an asset, a column, a job or a run is, whose it is, and how it has been running."""
        return self.backend.call(
            ShowRequest(None if asset is None else self._asset_name(asset), column, job, run, runs, time_text(at), ever)
        )

    def search(
        self,
        text: str = "",
        *,
        platform: str | None = None,
        owner: str | None = None,
        tag: str | None = None,
        kind: str | None = None,
        group: str | None = None,
        limit: int | None = None,
        offset: int = 0,
        at: Time | None = None,
        ever: bool = False,
    ) -> SearchResult:
        """Find assets by any part of their names, columns, descriptions, owners and tags."""
        return self.backend.call(
            SearchRequest(text, platform, owner, tag, kind, group, limit, offset, time_text(at), ever)
        )

    def entries(self, *, group: str | None = None) -> Registry:
        """The entry groups, entry types and entries."""
        return self.backend.call(EntriesRequest(group))
