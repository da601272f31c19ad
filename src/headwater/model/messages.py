"""Messages that several interfaces share: the description of an edit, and the note on pruned history."""

from datetime import datetime

from headwater.model import times
from headwater.model.errors import shortened
from headwater.model.log.changes import (
    Acknowledge,
    Annotate,
    CatalogEdit,
    Link,
    ManualChange,
    Mute,
    PutEntry,
    PutEntryGroup,
    PutEntryType,
)

_LINK_VERBS = {
    None: "linked",
    "remove": "unlinked",
    "restore": "restored",
    "unrestore": "unlinked",
    "hide": "hid",
    "unhide": "unhid",
}
INCIDENT_VERBS = {
    "failed_run": "failed to be written",
    "hung_run": "has a run that hangs",
    "late": "is late",
    "failed_assertion": "fails a test",
    "value_change": "has odd values",
    "row_count": "has an odd number of rows",
    "failed_sync": "fails to sync",
    "late_sync": "is behind with its sync",
}


def with_column(asset: str, column: str | None) -> str:
    return f"{asset} [{column}]" if column else asset


def pruned_in_words(before: datetime) -> str:
    return f"History before {times.in_words(before)} was pruned, so runs from then may be missing."


def in_words(edit: CatalogEdit) -> str:
    match edit:
        case Annotate():
            return f"{with_column(edit.asset, edit.column)}: {'; '.join(_annotations(edit))}"
        case ManualChange():
            return f"{with_column(edit.asset, edit.column)}: changed by hand at {edit.at}: {shortened(edit.text)}"
        case Link():
            ends = f"{with_column(edit.source, edit.source_column)} → {with_column(edit.target, edit.target_column)}"
            return f"{'unlinked' if edit.remove else _LINK_VERBS[edit.action]} {ends}"
        case PutEntryGroup() | PutEntryType():
            sort = "group" if isinstance(edit, PutEntryGroup) else "type"
            return f"{'removed' if edit.remove else 'saved'} entry {sort} {edit.id}"
        case Mute():
            return f"{edit.asset}: {'unmuted' if edit.remove else 'muted'}" + f" until {edit.until}" * bool(edit.until)
        case Acknowledge():
            note = f": {shortened(edit.note)}" if edit.note else ""
            return f"{edit.cause}: incident {edit.incident} acknowledged{note}"
        case PutEntry():
            return f"{'removed' if edit.remove else 'saved'} entry {edit.group}/{edit.id} for {edit.asset}"


def _annotations(edit: Annotate) -> list[str]:
    texts = {"description": edit.description, "notes": edit.notes, "kind": edit.kind, "url": edit.url}
    texts["owners"] = None if edit.owners is None else ", ".join(edit.owners)
    parts = [
        f'{name} set to "{shortened(text)}"' if text else f"{name} cleared"
        for name, text in texts.items()
        if text is not None
    ]
    if edit.tags is not None:
        listed = ", ".join(edit.tags) or "none"
        parts.append(f"tags from {edit.origin}: {listed}" if edit.origin else f"tagged {listed}")
    return parts + [f"untagged {', '.join(edit.untag)}"] * bool(edit.untag)
