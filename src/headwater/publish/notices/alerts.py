"""The messages that incidents call for: one for each owner when it begins, and one when it is resolved."""

from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote

from headwater.model import times
from headwater.model.catalog.metadata import contact_of, owner_identity
from headwater.model.messages import INCIDENT_VERBS
from headwater.model.results.findings import Notice
from headwater.model.results.status import NOBODY, Incident, ReachedReport, Status
from headwater.publish.notices.messages import plain

_LISTED = 5
_DETAIL_CHARACTERS = 800


class Alert(NamedTuple):
    incident: Incident
    notice: Notice
    spellings: list[str]


def unsent(status: Status, public_url: str | None) -> Iterator[Alert]:
    """An incident that is acknowledged or muted calls for no more messages, until it is resolved."""
    for incident in status.resolved:
        cleared = set(map(owner_identity, incident.cleared))
        for owner in (each for each in incident.told if owner_identity(each) not in cleared):
            subject = f"Resolved: {plain(incident.cause)}"
            lines = [incident.resolution or "", f"It was: {plain(incident.detail, _DETAIL_CHARACTERS)}"]
            yield Alert(incident, _notice(incident, owner, [], subject, lines, public_url), [owner])
    muted = {each.fqn for each in status.mutes}
    for incident in (each for each in status.incidents if not each.acknowledged):
        reports = [each for each in incident.reports if each.fqn not in muted]
        owners: dict[str, list[str]] = {}
        for owner in [*(incident.owners or [NOBODY]), *(owner for each in reports for owner in each.owners)]:
            owners.setdefault(owner_identity(owner), []).append(owner)
        told = set(map(owner_identity, incident.told))
        for spellings in (own for identity, own in owners.items() if identity not in told):
            yield Alert(incident, _opening(incident, reports, spellings, public_url), spellings)


def _opening(incident: Incident, reports: list[ReachedReport], spellings: list[str], public_url: str | None) -> Notice:
    cause = f"{plain(incident.cause)} {INCIDENT_VERBS[incident.reason]}"
    own = [each.detail for each in incident.symptoms if each.fqn == incident.cause] or [incident.detail]
    lines = [f"- {plain(each, _DETAIL_CHARACTERS)}" for each in own[:_LISTED]]
    if set(spellings) & set(incident.owners or [NOBODY]):
        subject, title = cause, "Reports that it reaches, the most used first:"
    else:
        reports = [each for each in reports if set(spellings) & set(each.owners)]
        subject, title = f"{len(reports):,} of your reports may be wrong, because {cause}", "Your reports:"
        lines.append(f"Its owner: {plain(', '.join(incident.owners))}." if incident.owners else "It has no owner.")
    if echoes := len({each.fqn for each in incident.symptoms} - {incident.cause}):
        lines.append(f"It explains what is wrong with {echoes:,} more asset{'s' * (echoes != 1)}.")
    if reports:
        lines += ["", title]
        lines += [f"- {plain(each.name or each.fqn)} {plain(each.url or '')}".rstrip() for each in reports[:_LISTED]]
        lines += [f"…and {len(reports) - _LISTED:,} more."] * (len(reports) > _LISTED)
    return _notice(incident, max(spellings, key=len), reports, subject, lines, public_url)


def _notice(
    incident: Incident, owner: str, reports: list[ReachedReport], subject: str, body: list[str], public_url: str | None
) -> Notice:
    greeting = "This has no owner:" if owner == NOBODY else f"For {plain(contact_of(owner).name or owner)}:"
    lines = [greeting, f"{subject}.", *body, "", f"Incident {incident.id}, since {times.in_words(incident.since)}."]
    if not public_url:
        lines.append("`headwater status` has the details.")
    else:
        lines.append(f"The incident: {public_url}/?incident={quote(incident.id)}")
        if not incident.reason.endswith("_sync"):
            lines.append(f"Its lineage: {public_url}/?asset={quote(incident.cause, safe=':')}")
    return Notice(owner, [incident.cause, *(each.fqn for each in reports)], subject, "\n".join(lines))
