"""`status`, `acknowledge`, `mute` and `unmute`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from headwater.cli.options import AsJson, AssetName, DryRun, MailFrom, Smtp, Webhooks, flags
from headwater.cli.render import notices
from headwater.cli.terminal import counted, existing_hub, first, show, show_result, tell
from headwater.model.messages import INCIDENT_VERBS
from headwater.model.results.status import Incident, Status
from headwater.model.times import in_words

_SHOWN = 5


def status(
    context: typer.Context,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="As it was then, in ISO 8601.")] = None,
    notify: Annotated[bool, typer.Option("--notify", help="Tell the owners who have not been told.")] = False,
    dry_run: DryRun = False,
    webhook: Webhooks = None,
    smtp: Smtp = None,
    mail_from: MailFrom = None,
    as_json: AsJson = False,
) -> None:
    """List what is wrong now, grouped by its cause.

    The exit status is 1 if there is any incident, or a message could not be sent.

    $ headwater status --notify --webhook https://chat.example.com/hooks/data
    """
    with existing_hub(context) as hub:
        found = hub.status(**flags(context))
    show_result(found, as_json, _text(found))
    if found.notices is not None:
        lines = list(notices.in_words(found.notices, with_text=dry_run and not as_json))
        for line in ["", *(lines or ["There is nothing new to tell."])]:
            (tell if as_json else show)(line)
    raise typer.Exit(int(bool(found.incidents) or any(each.status == "failed" for each in found.notices or ())))


def _text(found: Status) -> Iterator[str]:
    count = counted(len(found.incidents), "incident") if found.incidents else "No incident was found"
    yield f"{count} among {counted(found.examined, 'asset')}."
    for incident in found.incidents:
        yield from ("", *_incident(incident))
    if found.mutes:
        hidden = {each.cause: f", and it {INCIDENT_VERBS[each.reason]}" for each in found.muted}
        yield from ("", "Muted:")
        for each in found.mutes:
            end = f"until {in_words(each.until)}" if each.until else "for good"
            yield f"  {each.fqn}  {end}{hidden.get(each.fqn, '')}"
    if found.unchecked:
        yield from ("", "Not checked:")
        yield from (f"  {counted(len(each.assets), 'asset')}: {each.what}" for each in found.unchecked)


def _incident(incident: Incident) -> Iterator[str]:
    yield f"{incident.cause} {INCIDENT_VERBS[incident.reason]}  (incident {incident.id})"
    own = [each.detail for each in incident.symptoms if each.fqn == incident.cause]
    yield from (f"  {line}" for line in first(own, _SHOWN) if own)
    if not own:
        yield f"  It is mended, but not all that was made from it. It was: {incident.detail}"
    yield f"  Owner: {', '.join(incident.owners) or 'none'}"
    if seen := incident.acknowledged:
        yield f"  Acknowledged by {seen.by or 'someone'} at {in_words(seen.at)}. {seen.note or ''}".rstrip()
    echoes = [f"{e.fqn} {INCIDENT_VERBS[e.reason]}" for e in incident.symptoms if e.fqn != incident.cause]
    reports = [
        "  ".join(filter(None, [e.name or e.fqn, ", ".join(e.owners), (e.reads and counted(e.reads, "read")) or ""]))
        for e in incident.reports
    ]
    for title, lines in (("It explains:", list(dict.fromkeys(echoes))), ("It reaches:", reports)):
        if lines:
            yield from (f"  {title}", *(f"    {line}" for line in first(lines, _SHOWN)))


def acknowledge(
    context: typer.Context,
    incident: Annotated[str, typer.Argument(metavar="ID", help="As `status` gives it.")],
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="What is being done.")] = None,
    as_json: AsJson = False,
) -> None:
    """Say that an incident is being seen to.

    Nobody else is told of it. It stays in `status` until it is resolved.

    $ headwater acknowledge 3f9c2a71be --note "The supplier is sending the file again."
    """
    with existing_hub(context) as hub:
        report = hub.acknowledge(incident, note=note)
    show_result(report, as_json, report.changes)


def mute(
    context: typer.Context,
    asset: AssetName,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="When it ends, in ISO 8601.")] = None,
    as_json: AsJson = False,
) -> None:
    """Set aside the incidents that an asset causes.

    $ headwater mute sales.orders --until 2030-01-15
    """
    with existing_hub(context) as hub:
        report = hub.mute(asset, until=until)
    show_result(report, as_json, report.changes)


def unmute(context: typer.Context, asset: AssetName, as_json: AsJson = False) -> None:
    """Take back `mute`.

    $ headwater unmute sales.orders
    """
    with existing_hub(context) as hub:
        report = hub.unmute(asset)
    show_result(report, as_json, report.changes)
