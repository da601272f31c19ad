"""`sync`: runs the configured sources, once or on their schedules."""

import logging
import shlex
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from datetime import datetime

from headwater import settings
from headwater.hub.operation import Query
from headwater.hub.operations.publishing.leases import LocalLease, RemoteLease
from headwater.hub.operations.questions.impact import GapsRequest
from headwater.hub.operations.status.status import StatusMethods, StatusRequest, Webhooks
from headwater.hub.operations.sync.listing import SourceListing
from headwater.hub.operations.sync.runner import OnSource, SourceRunner
from headwater.hub.operations.sync.states import RecordSyncRequest, SourcesRequest, label_of
from headwater.model import times
from headwater.model.access import Right
from headwater.model.errors import StoreError, UnavailableError, UsageError, shortened
from headwater.model.results.findings import Notice
from headwater.model.results.sync import SourceResult, SourceState, StartingPoints, SyncReport
from headwater.settings import Settings
from headwater.settings.sources import ConfiguredSource, project_name
from headwater.store.db.database import Session

_GAPS_SHOWN = 3
_RETRY_SECONDS = 300
_LONGEST_PAUSE = 5
_CHECK_SECONDS, _RECHECK_SECONDS = 60, 5

OnNotice = Callable[[Notice], None]

_logger = logging.getLogger(__name__)


class StartingPointsRequest(Query[StartingPoints]):
    """How many assets there are, and the two that a first question is best asked of."""

    route = "starting-points"
    right = Right.READ

    def read(self, session: Session) -> StartingPoints:
        from headwater.answers.catalog.starting_points import starting_points

        return starting_points(session)


class SyncMethods(SourceRunner, StatusMethods):
    def sync(
        self,
        *names: str,
        follow: bool = False,
        forget: Iterable[str] = (),
        webhook: Webhooks = None,
        smtp: str | None = None,
        mail_from: str | None = None,
        on_source: OnSource | None = None,
        on_notice: OnNotice | None = None,
    ) -> SyncReport:
        """Run the sources of `headwater.toml`, or those that are named. One's failure doesn't stop the rest.

        With `follow`, keep to their schedules until Ctrl-C, and send alerts if a channel is set.
        With `forget`, only drop the hub's record of some sources.
        """
        if not follow and (webhook or smtp or mail_from):
            hint = "Add --follow, or run `status --notify` after the sync."
            raise UsageError("--webhook, --smtp and --mail-from are for alerts.", hint=hint)
        if forgotten := list(forget):
            self._forget(forgotten)
            return SyncReport([])
        listing = SourceListing(names)
        if follow:
            given = settings.load(webhook=webhook, smtp=smtp, mail_from=mail_from)
            return SyncReport(self._follow(listing, given, on_source, on_notice))
        before = self.backend.run(StartingPointsRequest())
        self._forget_removed(listing.listed)
        results = [self._sync_one(source, on_source) for source in listing.chosen]
        after, gaps = self.backend.run(StartingPointsRequest()), self.backend.run(GapsRequest(limit=100)).gaps
        worst = [gap for gap in gaps if gap.kind not in ("stale_source", "no_owner")][:_GAPS_SHOWN]
        return SyncReport(results, after.assets, max(0, after.assets - before.assets), worst, _to_try(after))

    def sources(self) -> list[SourceState]:
        """The last sync of each source that fills this hub."""
        return self.backend.run(SourcesRequest())

    def _forget(self, names: list[str]) -> None:
        known = list(map(label_of, self.sources()))
        labels = [name if "/" in name else f"{project_name()}/{name}" for name in names]
        if unknown := [label for label in labels if label not in known]:
            raise UsageError(f"The hub has no source {shortened(unknown[0])}.", hint="It has:", candidates=known)
        self.backend.call(RecordSyncRequest(forget=labels))

    def _forget_removed(self, listed: list[ConfiguredSource]) -> None:
        names, project = {each.name for each in listed}, listed[0].project
        if gone := [label_of(each) for each in self.sources() if each.project == project and each.name not in names]:
            self.backend.call(RecordSyncRequest(forget=gone))

    def _follow(
        self, listing: SourceListing, given: Settings, on_source: OnSource | None, on_notice: OnNotice | None
    ) -> list[SourceResult]:
        """Of several processes, the one that holds the lease works. The hub says what is due, so another can go on."""
        store, name = self.backend.store, f"sync {project_name()} {' '.join(sorted(listing.names))}"
        lease = LocalLease(store, name) if store else RemoteLease(self.backend, name)
        latest: dict[str, SourceResult] = {}
        if has_channel := bool(given.webhook or given.smtp):
            from headwater.publish.notices.sending import Notifier

            Notifier(given, dry_run=False)  # which refuses a bad channel now, and not at the first incident
        check_at, is_away = 0.0, False
        with suppress(KeyboardInterrupt):
            try:
                while True:
                    chosen = listing.again()
                    try:
                        for source in self._due(listing, latest) if lease.claim() and chosen else ():
                            latest[source.name] = self._sync_one(source, on_source)
                            listing.edited.discard(source.name)
                            check_at = 0
                            if not lease.claim():
                                break
                        if has_channel and time.monotonic() >= check_at and lease.claim():
                            check_at = self._watch(given, on_notice) + time.monotonic()
                        is_away = False
                    except (UnavailableError, StoreError) as error:
                        if not is_away:
                            _logger.warning("The hub is away, so the sources wait for it. %s", error)
                        is_away = True
                    time.sleep(min([_LONGEST_PAUSE, *(each.every / 4 for each in chosen if each.every)]))
            finally:
                lease.release()
        return list(latest.values())

    def _watch(self, given: Settings, on_notice: OnNotice | None) -> float:
        """Returns the seconds until the next check.

        A new incident waits for that, since a table that broke in the middle of a profile may not have shown it yet.
        """
        try:
            status = self.backend.run(StatusRequest())
        except StoreError as error:
            _logger.warning("The status could not be checked, so no alert was sent. %s", error)
            return _CHECK_SECONDS
        settled = [each for each in status.incidents if each.opened_at < status.at]
        is_waiting, status.incidents = len(settled) < len(status.incidents), settled
        for notice in self._alert(status, given):
            if on_notice:
                on_notice(notice)
        return _RECHECK_SECONDS if is_waiting else _CHECK_SECONDS

    def _due(self, listing: SourceListing, done: Collection[str]) -> list[ConfiguredSource]:
        self._forget_removed(listing.listed)
        now = times.to_datetime(times.now())
        states = {(each.project, each.name): each for each in self.sources()}
        return [
            each
            for each in listing.chosen
            if each.name in listing.edited
            or _is_due(each, states.get((each.project, each.name)), now, has_run=each.name in done)
        ]


def _is_due(source: ConfiguredSource, last: SourceState | None, now: datetime, *, has_run: bool) -> bool:
    """One with no schedule runs once for each start. One that failed is soon tried again."""
    if last is None or last.every != source.every or not (source.every or has_run):
        return True
    waits = [*filter(None, [source.every]), *[_RETRY_SECONDS] * bool(last.error)]
    return any((now - last.tried_at).total_seconds() >= wait for wait in waits)


def _to_try(points: StartingPoints) -> list[str]:
    asked = [("upstream", points.most_derived), ("impact", points.most_read)]
    commands = [f"headwater {command} {shlex.quote(asset)}" for command, asset in asked if asset]
    return [*commands, "headwater serve"] if points.assets else []
