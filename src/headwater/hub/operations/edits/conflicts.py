"""Detects conflicting edits: a list that is saved whole and would erase another's, or an edit of what has changed."""

from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from headwater.model import limits
from headwater.model.catalog.edits import LoggedEdit, ManualEdges
from headwater.model.catalog.metadata import AssetMetadata, owner_spellings
from headwater.model.errors import ConflictError
from headwater.model.keys import name_key
from headwater.model.log.changes import Acknowledge, Annotate, FieldValue, PutEntry, PutEntryType, is_same_file
from headwater.model.messages import in_words, with_column
from headwater.store.db.database import Session
from headwater.store.graph import edits


class Author(Struct, frozen=True):
    sender: str | None
    from_file: bool = False
    """A file can't confirm a removal, so what others added is kept."""
    replaces: bool = False
    """Whether --replace was given."""


def changed_owners(owners: list[str], add: Collection[str], remove: Collection[str]) -> list[str]:
    """An owner to remove may be given by name or address alone, unless another is spelled just so."""
    whole = {owner.casefold() for owner in owners}
    unwanted = {text.strip().casefold() for text in remove}
    kept = [
        owner
        for owner in owners
        if owner.casefold() not in unwanted and (unwanted - whole).isdisjoint(map(str.casefold, owner_spellings(owner)))
    ]
    return [*kept, *add]


def with_others_owners(session: Session, edit: Annotate, profile: AssetMetadata, author: Author) -> Annotate:
    """Raises ConflictError if a command's owners leave out one that somebody else added."""
    if edit.owners is None or author.replaces:
        return edit
    described, added_by = profile.of(edit.column), dict[str, LoggedEdit]()
    for _, note in edits.about(session, list(map(name_key, profile.names))):
        if isinstance(old := note.edit, Annotate) and old.owners is not None and profile.of(old.column) is described:
            added_by = {owner.casefold(): added_by.get(owner.casefold(), note) for owner in old.owners}

    def is_own(note: LoggedEdit) -> bool:
        assert isinstance(note.edit, Annotate)
        if edit.origin and note.edit.origin:  # one sender, such as a CI job, may ingest several teams' files
            return is_same_file(edit.origin, note.edit.origin)
        return note.sender == author.sender

    given = {owner.casefold() for owner in edit.owners}
    lost = {
        owner: note
        for owner in described.written.owners
        if owner.casefold() not in given and not is_own(note := added_by[owner.casefold()])
    }
    if lost and not author.from_file:
        hint = "Use --add-owner or --remove-owner, or add --replace to remove these:"
        raise _conflict("owners", lost, with_column(edit.asset, edit.column), hint)
    return replace(edit, owners=[*edit.owners, *lost])


def with_others_fields(
    session: Session, edit: PutEntry, old: PutEntry, declared: PutEntryType, author: Author
) -> PutEntry:
    """Raises ConflictError if a command leaves out a field that somebody else set. `FIELD=` clears one."""
    given = {name.casefold() for name in edit.fields}
    left_out = {field.name.casefold() for field in declared.fields} - given
    if author.replaces or left_out.isdisjoint(map(str.casefold, old.fields)):
        return edit
    set_by, before = dict[str, LoggedEdit](), dict[str, FieldValue]()
    for _, note in edits.about(session, [name_key(old.asset)]):
        if isinstance(each := note.edit, PutEntry) and (each.group, each.id) == (old.group, old.id):
            set_by |= {name: note for name, value in each.fields.items() if before.get(name) != value}
            before = each.fields
    lost = {n: set_by[n] for n in old.fields if n.casefold() in left_out and set_by[n].sender != author.sender}
    if lost and not author.from_file:
        hint = "Give them too, or add --replace to remove these:"
        raise _conflict("fields", lost, f"entry {edit.group}/{edit.id}", hint)
    return replace(edit, fields={name: old.fields[name] for name in lost} | edit.fields)


def check_description(shown: str | None, seen: str, wanted: str, where: str) -> None:
    if (shown or "") not in (seen, wanted.strip()):
        hint = "Read it again, and then say whether to replace it."
        raise ConflictError("The description has changed since you read it.", where=where, hint=hint)


def check_owners(owners: list[str], changed: list[str], seen: list[str], where: str) -> None:
    """A name alone removes an owner, so it may hit one that its author never saw."""
    if unseen := [owner for owner in owners if owner not in changed and owner not in seen]:
        what, hint = "The owners have changed since you read them.", "This would remove:"
        raise ConflictError(what, where=where, hint=hint, candidates=unseen)


def check_link(flow: ManualEdges, seen_edits: int) -> None:
    if len(flow.edits) != seen_edits:
        later = [in_words(each.edit) + f" (by {each.sender})" * bool(each.sender) for each in flow.edits[seen_edits:]]
        hint = "Look at it again first. Since then:" if later else "Look at it again first."
        what = "Someone has changed this link since you read it."
        raise ConflictError(what, hint=hint, candidates=later[-limits.CANDIDATES :])


def check_unacknowledged(session: Session, wanted: Acknowledge) -> None:
    for each in edits.every_edit(session):
        if isinstance(each.edit, Acknowledge) and each.edit.incident == wanted.incident:
            raise ConflictError("Someone has acknowledged it since you read it.", hint="`status` says who.")


def _conflict(items: str, lost: dict[str, LoggedEdit], where: str, hint: str) -> ConflictError:
    listed = [f"{item} (from {note.sender or 'an unknown sender'})" for item, note in lost.items()]
    return ConflictError(
        f"This would remove {items} that someone else gave.", where=where, hint=hint, candidates=listed
    )
