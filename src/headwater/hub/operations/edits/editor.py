"""Checks an edit of the catalog against the hub, and records it if it changes anything."""

from copy import deepcopy
from difflib import SequenceMatcher
from itertools import islice
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from headwater.answers.assets.columns import KnownColumns, find_asset_or_column
from headwater.answers.assets.lookup import find_asset, nearest, not_found
from headwater.answers.assets.metadata import metadata_of
from headwater.hub.operations.edits import conflicts
from headwater.hub.operations.edits.conflicts import Author, changed_owners, with_others_fields, with_others_owners
from headwater.hub.operations.edits.links import LinkCheck
from headwater.hub.operations.edits.shown import Shown
from headwater.model import limits, times
from headwater.model.catalog import entries as entry_rules
from headwater.model.catalog.metadata import AssetMetadata, kind_named
from headwater.model.errors import InvalidEventError, NotFoundError, UsageError, shortened
from headwater.model.events.event import check_not_future
from headwater.model.events.properties import is_web_address
from headwater.model.keys import name_key
from headwater.model.log.changes import (
    Acknowledge,
    Annotate,
    CatalogEdit,
    Link,
    LinkAction,
    ManualChange,
    Mute,
    PutEntry,
    PutEntryGroup,
    PutEntryType,
)
from headwater.model.masking import mask_edit
from headwater.model.messages import in_words, with_column
from headwater.model.names import typed
from headwater.model.names.openlineage import to_fqn
from headwater.model.names.traits import column_identity
from headwater.model.results.descriptions import ChangeReport
from headwater.store.catalog import entries
from headwater.store.db.database import Session
from headwater.store.graph import edits as notes
from headwater.store.graph import names
from headwater.store.state import incidents
from headwater.store.store import Store, folds_paths

E = TypeVar("E", bound=CatalogEdit)

_TYPO_SIMILARITY = 0.88


class Editor:
    """Works inside one `write`. An edit that raises has recorded nothing."""

    def __init__(self, store: Store, session: Session, author: Author) -> None:
        self._store, self._session, self._author = store, session, author
        self._last_table: tuple[AssetMetadata, KnownColumns] | None = None
        self.report = ChangeReport()

    def shown(self, text: str, column: str | None) -> Shown:
        return Shown(self._session, *self._asset(text, column))

    def check_link(self, source: str, target: str, seen_edits: int) -> None:
        ends = (self._asset(end, None, any_name=True, past=True)[0] for end in (source, target))
        conflicts.check_link(notes.flow_between(self._session, *ends), seen_edits)

    def check_unacknowledged(self, incident: str) -> None:
        conflicts.check_unacknowledged(self._session, self._acknowledgement(Acknowledge(incident)))

    def change_owners(self, shown: Shown, add: list[str], remove: list[str], seen: list[str] | None) -> None:
        """Starts from the owners that are shown, whoever gave them."""
        changed = changed_owners(shown.owners, add, remove)
        if seen is not None:
            conflicts.check_owners(shown.owners, changed, seen, shown.where)
        if changed != shown.owners:
            edit = _checked_and_masked(Annotate(shown.asset, shown.column, owners=changed))
            self._record(self._annotation(edit, is_merged=True))

    def apply(self, given: CatalogEdit, at: str | None = None) -> bool:
        """Says whether it changed anything. It counts from `at`, or from now."""
        edit = _checked_and_masked(given)
        match edit:
            case Annotate():
                edits = self._annotation(edit)
            case ManualChange():
                edits = self._manual_change(edit)
            case Link():
                edits = self._link(edit)
            case PutEntry():
                edits = self._entry(edit)
            case Mute():
                edits = [self._mute(edit)]
            case Acknowledge():
                edits = [self._acknowledgement(edit)]
            case _:
                edits = self._declaration(edit)
        self._record(edits, None if at is None else _past_time(at, "from which it counts"))
        return bool(edits)

    def _record(self, edits: list[CatalogEdit], at: int | None = None) -> None:
        for each in edits:
            named = [getattr(each, end) for end in ("asset", "source", "target") if hasattr(each, end)]
            is_undoing = isinstance(each, Link) and each.action
            known = names.existing(self._session, named, names.PAST if is_undoing else names.CURRENT)
            self.report.created += [name for name in named if name not in known]
            self._store.edit(self._session, each, self._author.sender, at)
            self.report.changes.append(in_words(each))
            if not (isinstance(each, Annotate) and each.column):  # `_annotation` has added that to the metadata
                self._last_table = None

    def _asset(
        self, text: str, column: str | None, *, any_name: bool = False, past: bool = False
    ) -> tuple[str, str | None]:
        """A full name may be new to the hub. So may `any_name`, unless it looks like a typo."""
        if not text.strip() or column == "":
            raise UsageError("A name is empty.", hint="Name the asset, and the column if there is one.")
        try:
            if column is None:
                return find_asset_or_column(self._session, text, past=past)
            asset = find_asset(self._session, text, past=past).asset
        except NotFoundError as error:
            if error.where:  # the asset is deleted, or it is known and its column is not
                raise
            if spellings := typed.spellings(text, fold_paths=folds_paths(self._session)):
                return spellings[0], column
            if not any_name or any(_is_typo(text, name) for name in error.candidates):
                new = f"For a new asset, give an FQN or a URI, such as custom:{shortened(text)}."
                error.hint = f"{new} The nearest are:" if error.candidates else new
                raise
            return to_fqn("custom", text).fqn, column
        metadata, columns = self._table(asset)
        identity = column_identity(asset, column)
        found = columns.in_schema.get(identity) or ((meaning := metadata.columns.get(identity)) and meaning.name)
        return asset, found or columns.beyond_schema(column, (each.name for each in metadata.columns.values()))

    def _table(self, asset: str) -> tuple[AssetMetadata, KnownColumns]:
        """It is kept while its columns are annotated in turn, so that a wide table is not read for each."""
        if not self._last_table or self._last_table[0].fqn != asset:
            self._last_table = metadata_of(self._session, [asset])[asset], KnownColumns(self._session, asset)
        return self._last_table

    def _annotation(self, edit: Annotate, *, is_merged: bool = False) -> list[CatalogEdit]:
        asset, column = self._asset(edit.asset, edit.column)
        edit = _tidied(replace(edit, asset=asset, column=column))
        metadata = self._table(asset)[0] if column else metadata_of(self._session, [asset])[asset]
        edit = _edited_cells(edit, metadata) if edit.is_export else edit
        edit = edit if is_merged else with_others_owners(self._session, edit, metadata, self._author)
        words = metadata.of(column).written
        before = deepcopy(words)
        words.add(edit)
        if words == before and names.existing(self._session, [asset]):
            return []
        # The log keeps only what changed, so that a file read again doesn't claim the rest.
        same = [
            name
            for name in ("description", "notes", "owners", "kind", "url", "tags")
            if getattr(words, name) == getattr(before, name)
        ]
        untag = [tag for tag in edit.untag if tag.casefold() not in before.untagged]
        return [replace(edit, untag=untag, **dict.fromkeys(same)) if words != before else edit]

    def _manual_change(self, edit: ManualChange) -> list[CatalogEdit]:
        if not edit.text.strip():
            raise UsageError("The manual change has no text.", hint="Say what was changed.")
        asset, column = self._asset(edit.asset, edit.column)
        at = times.now() if edit.at is None else _past_time(edit.at, "at which the data was changed")
        edit = ManualChange(asset, edit.text.strip(), column, times.to_text(at))
        return [] if edit in [note.edit for _, note in notes.about(self._session, [name_key(asset)])] else [edit]

    def _mute(self, edit: Mute) -> Mute:
        until = None if edit.until is None else times.asked(edit.until)
        if until is not None and until <= times.now():
            raise UsageError("--until is in the past.", hint="Give the time at which the mute should end.")
        asset = find_asset(self._session, edit.asset).asset
        return Mute(asset, None if until is None else times.to_text(until), edit.remove)

    def _acknowledgement(self, edit: Acknowledge) -> Acknowledge:
        for each in incidents.ledger(self._session).incidents:
            if edit.incident in (each.id, *each.absorbed) and not each.resolved_at:
                return Acknowledge(each.id, each.cause, edit.note)
        raise NotFoundError(f"No open incident has the id {shortened(edit.incident)!r}.", hint="`status` lists them.")

    def _link(self, edit: Link) -> list[CatalogEdit]:
        actions: list[LinkAction | None] = ["remove"] if edit.remove else []
        actions += [edit.action] if edit.action not in (None, *actions) else []
        source, source_column = self._asset(edit.source, edit.source_column, any_name=not actions, past=bool(actions))
        target, target_column = self._asset(edit.target, edit.target_column, any_name=not actions, past=bool(actions))
        if source == target:
            raise UsageError("An asset can't feed itself.", where=source, hint="Link two different assets.")
        if source_column and not target_column:
            target_column = self._asset(target, source_column)[1]
        elif target_column and not source_column:
            source_column = self._asset(source, target_column)[1]
        edits: list[CatalogEdit] = []
        for action in actions or [None]:
            description = (edit.description or "").strip() if action in (None, "hide") else None
            link = Link(source, target, source_column, target_column, description or None, action=action)
            check = LinkCheck(self._session, link)
            is_change = check.is_change(from_file=self._author.from_file, both=len(actions) > 1)
            edits += check.as_made() if is_change else []
            if len(actions) == 1 or not edits:
                self.report.notes += check.notes
        return edits

    def _declaration(self, edit: PutEntryGroup | PutEntryType) -> list[CatalogEdit]:
        is_group = isinstance(edit, PutEntryGroup)
        entry_rules.check_id("entry group" if is_group else "entry type", edit.id)
        if isinstance(edit, PutEntryType):
            edit = replace(edit, kind=kind_named(edit.kind) if edit.kind else None)
            entry_rules.check_type(edit)
        stored = self._registered(edit) if edit.remove else entries.stored(self._session, edit)
        if edit == stored:
            return []
        users = (
            [e for e in entries.every_entry(self._session) if (e.group if is_group else e.type) == edit.id]
            if stored
            else []
        )
        if edit.remove and users:
            listed = [f"{entry.group}/{entry.id}" for entry in islice(users, limits.CANDIDATES)]
            raise UsageError(f"{edit.id} still has entries.", hint="Remove them first:", candidates=listed)
        if isinstance(edit, PutEntryType):
            for entry in users:
                entry_rules.conformed(entry, edit)
        return [edit]

    def _entry(self, edit: PutEntry) -> list[CatalogEdit]:
        entry_rules.check_id("entry", edit.id)
        self._registered(PutEntryGroup(edit.group))
        stored = self._registered(edit) if edit.remove else entries.stored(self._session, edit)
        old = stored if isinstance(stored, PutEntry) else None
        if old and edit.remove:
            return [PutEntry(old.id, old.group, asset=old.asset, remove=True)]
        if not (edit.type and edit.asset):
            where = f"entry {edit.group}/{shortened(edit.id)}"
            raise UsageError(
                "An entry needs a type and an asset.", where=where, hint="Give an FQN or a URI as its asset."
            )
        declared = self._registered(PutEntryType(edit.type))
        assert isinstance(declared, PutEntryType)
        try:
            asset = find_asset(self._session, edit.asset, suggest=False).name
        except NotFoundError:
            asset = self._asset(edit.asset, "*")[0]
        edit = with_others_fields(self._session, edit, old, declared, self._author) if old else edit
        edit = entry_rules.conformed(replace(edit, asset=asset, description=edit.description or None), declared)
        if old and old.asset != asset:  # the asset that it leaves is told too
            return [PutEntry(old.id, old.group, asset=old.asset, remove=True), edit]
        return [] if edit == old else [edit]

    def _registered(self, like: entries.Registered) -> entries.Registered:
        if stored := entries.stored(self._session, like):
            return stored
        sort = str(like.__struct_config__.tag)
        others = (
            entries.every_entry(self._session)
            if isinstance(like, PutEntry)
            else entries.groups_and_types(self._session)
        )
        known = {each.id: each.id for each in others if type(each) is type(like)}
        raise not_found(sort.replace("-", " "), like.id, nearest(like.id, known), hint=f"`headwater {sort}` makes one.")


def _checked_and_masked(edit: E) -> E:
    """Within the limit, and without credentials."""
    if len(msgspec.json.encode(edit)) > limits.EDIT_BYTES:
        raise UsageError(f"The edit is larger than {limits.EDIT_BYTES // limits.MIB} MiB.", hint="Link to long texts.")
    plain = msgspec.to_builtins(edit)
    return edit if (masked := mask_edit(plain)) == plain else msgspec.convert(masked, type(edit))


def _tidied(edit: Annotate) -> Annotate:
    def each_once(texts: list[str]) -> list[str]:
        return list({text.strip().casefold(): text.strip() for text in texts if text.strip()}.values())

    where = with_column(edit.asset, edit.column)
    if edit.column and (edit.kind or edit.url):
        raise UsageError("A column has no kind and no URL.", where=where, hint="Give them to the asset.")
    if edit.url and not is_web_address(edit.url.strip()):
        raise UsageError(f"{shortened(edit.url)!r} is not a web address.", where=where, hint="Begin it with https://.")
    tags, untag = edit.tags and each_once(edit.tags), each_once(edit.untag)
    if both := {tag.casefold() for tag in tags or ()} & {tag.casefold() for tag in untag}:
        raise UsageError(f"{min(both)!r} is both added and removed.", where=where, hint="Do one or the other.")
    return replace(
        edit,
        description=edit.description and edit.description.strip(),
        notes=edit.notes and edit.notes.strip(),
        url=edit.url and edit.url.strip(),
        kind=edit.kind and kind_named(edit.kind),
        owners=edit.owners and each_once(edit.owners),
        tags=tags,
        untag=untag,
    )


def _edited_cells(row: Annotate, metadata: AssetMetadata) -> Annotate:
    """Keeps only the cells that were edited, so that ingesting an export doesn't override the producers' values."""
    meaning = metadata.of(row.column)
    shown = {"description": meaning.description, "owners": metadata.owners, "kind": metadata.kind}
    unedited = [name for name, value in shown.items() if getattr(row, name) == value]
    reported = meaning.reported.tags.keys() - meaning.written.tags.keys() - meaning.written.untagged
    tags = row.tags and [tag for tag in row.tags if tag.casefold() not in reported]
    return replace(row, is_export=False, tags=tags, **dict.fromkeys(unedited))


def _is_typo(text: str, known: str) -> bool:
    """Numbered names, such as report_2025 and report_2026, are alike on purpose."""
    end = typed.plain(known).lower()[-len(text) - 1 :].lstrip("./")
    if [c for c in text if c.isdigit()] != [c for c in end if c.isdigit()]:
        return False
    return (
        max(SequenceMatcher(None, text.lower(), each).ratio() for each in (end, typed.title(known).lower()))
        >= _TYPO_SIMILARITY
    )


def _past_time(text: str, meaning: str) -> int:
    at = times.asked(text)
    try:
        check_not_future(at, times.now())
    except InvalidEventError as error:
        raise UsageError(error.what, hint=f"Give the time {meaning}.") from None
    return at
