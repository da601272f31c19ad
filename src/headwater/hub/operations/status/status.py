"""`status`, `acknowledge`, `mute` and `unmute`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from headwater import settings
from headwater.hub.operation import TimeField, Tool, UsesQuery, save_uses
from headwater.hub.operations.arguments import StrPath, Time, moment, time_text
from headwater.hub.operations.base import HubBase
from headwater.hub.operations.edits.catalog import CatalogOperation
from headwater.hub.operations.status.deliveries import DeliveryRequest
from headwater.model.access import Right
from headwater.model.errors import StoreError, UsageError
from headwater.model.health.incidents import Ledger
from headwater.model.log.changes import Acknowledge, CatalogEdit, Mute
from headwater.model.results.descriptions import ChangeReport
from headwater.model.results.findings import Notice
from headwater.model.results.status import Status
from headwater.settings import Settings
from headwater.store.db.database import Session
from headwater.store.state import incidents
from headwater.store.store import Store

if TYPE_CHECKING:
    from headwater.hub.operations.edits.editor import Editor

Webhooks = str | Sequence[str] | Mapping[str, str] | None

_TRIES, _WAIT_SECONDS = 3, 5


class StatusRequest(UsesQuery[Status]):
    """What is wrong now, as incidents, the most used first."""

    route = "status"
    right = Right.READ
    tool = Tool("""What is wrong now: incidents, each with its cause, its symptoms and the reports that it reaches.

        The most used come first. No incidents does not mean that all is well: `unchecked` says what was not seen.
        """)
    at: TimeField = None

    def read(self, session: Session) -> Status:
        from headwater.answers.status.survey import survey

        return survey(session, incidents.ledger(session) if self.at is None else Ledger(), moment(self.at))[0]

    def run(self, store: Store, sender: str | None) -> Status:
        """A check of the present leaves its ledger for the next, and begins again if another did so meanwhile."""
        from headwater.answers.status.survey import survey

        if self.at is not None:
            return super().run(store, sender)
        save_uses(store)
        for _ in range(_TRIES):
            with store.read() as session:
                known = incidents.ledger(session)
                status, ledger = survey(session, known)
            if ledger == known or _replace_ledger(store, known, ledger):
                break
        return status


def _replace_ledger(store: Store, known: Ledger, new: Ledger) -> bool:
    """False if it is no longer the one that was read."""
    with suppress(StoreError), store.write(_WAIT_SECONDS) as session:  # a question need not write
        if incidents.ledger(session) != known:
            return False
        incidents.save_ledger(session, new)
    return True


class AcknowledgeRequest(CatalogOperation):
    """Say that an incident is being seen to. Nobody else is told of it."""

    route = "acknowledge"
    right = Right.EDIT
    incident: str
    note: str | None = None
    only_first: bool = False

    def apply(self, editor: "Editor") -> None:
        if self.only_first:
            editor.check_unacknowledged(self.incident)
        super().apply(editor)

    def edits(self) -> list[CatalogEdit]:
        return [Acknowledge(self.incident, note=self.note)]


class MuteRequest(CatalogOperation):
    """Set aside the incidents that an asset causes, for good or until a time."""

    route = "mute"
    right = Right.EDIT
    asset: str
    until: str | None = None

    def edits(self) -> list[CatalogEdit]:
        return [Mute(self.asset, self.until)]


class UnmuteRequest(CatalogOperation):
    """Take back `mute`."""

    route = "unmute"
    right = Right.EDIT
    asset: str

    def edits(self) -> list[CatalogEdit]:
        return [Mute(self.asset, remove=True)]


class StatusMethods(HubBase):
    def status(
        self,
        *,
        at: Time | None = None,
        notify: bool = False,
        dry_run: bool = False,
        webhook: Webhooks = None,
        smtp: str | None = None,
        mail_from: str | None = None,
    ) -> Status:
        """What is wrong now, as incidents. `notify` tells the owners who have not been told, from this process."""
        if not notify and (dry_run or webhook or smtp or mail_from):
            raise UsageError("--dry-run, --webhook, --smtp and --mail-from are for alerts.", hint="Add --notify.")
        if notify and at is not None:
            raise UsageError("Alerts are about the present.", hint="Leave out --at or --notify.")
        found = self.backend.call(StatusRequest(time_text(at)))
        if notify:
            found.notices = self._alert(found, settings.load(webhook=webhook, smtp=smtp, mail_from=mail_from), dry_run)
        return found

    def acknowledge(self, incident: str, *, note: str | None = None) -> ChangeReport:
        """Say that an incident, given by its id, is being seen to."""
        return self.backend.call(AcknowledgeRequest(incident, note))

    def mute(self, asset: StrPath, *, until: Time | None = None) -> ChangeReport:
        """Set aside the incidents that an asset causes, for good or until a time."""
        return self.backend.call(MuteRequest(self._asset_name(asset), time_text(until)))

    def unmute(self, asset: StrPath) -> ChangeReport:
        """Take back `mute`."""
        return self.backend.call(UnmuteRequest(self._asset_name(asset)))

    def _alert(self, status: Status, given: Settings, dry_run: bool = False) -> list[Notice]:
        from headwater.publish.notices.alerts import unsent
        from headwater.publish.notices.sending import Notifier

        notifier, notices = Notifier(given, dry_run=dry_run), []
        public_url = given.public_url or (None if self.backend.store else self.backend.address.rstrip("/"))
        for incident, notice, spellings in unsent(status, public_url):
            about = incident.id, notice.owner, bool(incident.resolved_at)
            if (channel := notifier.address(notice, spellings)) and not dry_run:
                if not self.backend.run(DeliveryRequest(*about, "claim")):
                    continue
                try:
                    notifier.send(channel, notice)
                finally:
                    self.backend.run(DeliveryRequest(*about, "sent" if notice.status == "sent" else "failed"))
            notices.append(notice)
        return notices
