"""One message for each owner, about their own assets alone."""

from headwater.model import times
from headwater.model.catalog.metadata import contact_of, owner_identity
from headwater.model.errors import shortened
from headwater.model.messages import with_column
from headwater.model.results.findings import Affected, AffectedJob, Impact, Notice

LISTED_CHARACTERS = 6_000
"""Slack cuts a text at 40,000, and escaping can make five of one."""
_NAME_CHARACTERS = 300


def drafts(impact: Impact) -> list[tuple[Notice, list[str]]]:
    """A notice for each owner, with the owner's spellings. Owners with the same mail address are merged."""
    owned: dict[str, dict[str, Affected | AffectedJob]] = {}
    spellings: dict[str, dict[str, None]] = {}
    listed = {asset.fqn for asset in impact.assets}
    for asset in impact.assets + [job for job in impact.jobs if listed.isdisjoint(job.outputs)]:
        for owner in asset.owners:
            identity = owner_identity(owner)
            owned.setdefault(identity, {})[_name(asset)] = asset
            spellings.setdefault(identity, {})[owner] = None
    return [
        (_notice(impact, max(spellings[identity], key=len), list(assets.values())), list(spellings[identity]))
        for identity, assets in sorted(owned.items())
    ]


def _name(affected: Affected | AffectedJob) -> str:
    return affected.job if isinstance(affected, AffectedJob) else affected.fqn


def plain(text: str, most: int = _NAME_CHARACTERS) -> str:
    """On one line, with nothing that a screen would not show."""
    return "".join(c if c.isprintable() else " " for c in shortened(text, most))


def _notice(impact: Impact, owner: str, assets: list[Affected | AffectedJob]) -> Notice:
    contact, root = contact_of(owner), plain(with_column(impact.root, impact.column))
    verb = "may affect" if all(asset.effect == "possibly" for asset in assets) else "affects"
    subject = f"A change to {root} {verb} {len(assets):,} of your assets"
    lines, size = [f"For {plain(contact.name or owner)}:", f"{subject}.", ""], 0
    for count, asset in enumerate(assets):
        entry = _job_entry(asset) if isinstance(asset, AffectedJob) else _entry(asset)
        if (size := size + len(entry)) > LISTED_CHARACTERS:
            lines.append(f"…and {len(assets) - count:,} more.")
            break
        lines.append(entry)
    if impact.blind_spots:
        lines += ["", "More may be affected, since the lineage has blind spots."]
    lines += ["", "`headwater impact` lists all that is affected, with the path to each."]
    return Notice(owner, list(map(_name, assets)), subject, "\n".join(lines))


def _job_entry(job: AffectedJob) -> str:
    return f"- {plain(job.job)} (job; {plain(job.how)}{'; it would fail' * (job.effect == 'fails')})"


def _entry(asset: Affected) -> str:
    facts = [asset.kind, f"{asset.depth} step{'s' * (asset.depth != 1)} away"]
    facts += [f"columns {', '.join(asset.columns)}"] * bool(asset.columns)
    facts += ["affects its rows, through a filter, join or grouping"] * asset.indirect
    facts += ["only possibly, since the path to it has a blind spot"] * asset.possibly
    facts += ["its job would fail without it"] * (asset.effect == "fails")
    facts += [f"last run {times.in_words(asset.last_run.at)}"] if asset.last_run else []
    return f"- {plain(asset.fqn)} ({'; '.join(map(plain, facts))})" + (f"\n  {plain(asset.url)}" if asset.url else "")
