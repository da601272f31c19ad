"""Chooses each owner's channel, and sends."""

from headwater.model.catalog.metadata import contact_of, owner_spellings
from headwater.model.errors import UsageError
from headwater.model.results.findings import Notice
from headwater.publish.notices.channels import ChannelDownError, DeliveryError, Mailer, Webhook
from headwater.settings import Settings

_ANYONE = "*"


class Notifier:
    """A URL in the catalog is never called, since any producer can write one there."""

    def __init__(self, settings: Settings, *, dry_run: bool) -> None:
        if not (settings.webhook or settings.smtp or dry_run):
            hint = "Give --webhook or --smtp, or their settings; --dry-run shows the messages without them."
            raise UsageError("There is no way to send notices.", hint=hint)
        by_url = {url: Webhook(url) for url in settings.webhook.values()}
        self._webhooks = {owner.casefold(): by_url[url] for owner, url in settings.webhook.items()}
        self._mailer = Mailer(settings.smtp, settings.mail_from) if settings.smtp else None
        self._dry_run = dry_run
        self._down: dict[Webhook | Mailer, str] = {}

    def notify(self, drafts: list[tuple[Notice, list[str]]]) -> list[Notice]:
        """Each draft comes with its owner's spellings."""
        for notice, spellings in drafts:
            if (channel := self.address(notice, spellings)) and not self._dry_run:
                self.send(channel, notice)
        return [notice for notice, _ in drafts]

    def send(self, channel: Webhook | Mailer, notice: Notice) -> None:
        notice.problem = self._down.get(channel) or self._try(channel, notice)
        notice.status = "failed" if notice.problem else "sent"

    def address(self, notice: Notice, spellings: list[str]) -> Webhook | Mailer | None:
        """The owner's own webhook, else their mail, else the webhook for anyone."""
        names = {name.casefold() for owner in spellings for name in owner_spellings(owner)}
        own = [self._webhooks[name] for name in sorted(names, key=lambda n: (-len(n), n)) if name in self._webhooks]
        email = contact_of(notice.owner).email
        if email and self._mailer and not own:
            notice.channel, notice.to = "email", email
            return self._mailer
        if webhook := own[0] if own else self._webhooks.get(_ANYONE):
            notice.channel, notice.to = "webhook", webhook.host
            return webhook
        notice.status = "unreachable"
        if email:
            notice.problem = "No mail server is set. Give --smtp, or --webhook OWNER=URL."
        else:
            notice.problem = "They have no mail address or webhook. Give --webhook OWNER=URL."
        return None

    def _try(self, channel: Webhook | Mailer, notice: Notice) -> str | None:
        try:
            channel.send(notice)
        except DeliveryError as error:
            if isinstance(error, ChannelDownError):
                self._down[channel] = str(error)
            return str(error)
        return None
