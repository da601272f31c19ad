"""`annotate`, `link`, and the registry of entries."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import msgspec

from headwater.hub.operation import Operation
from headwater.hub.operations.arguments import StrPath, Time, flat, time_text
from headwater.hub.operations.base import HubBase
from headwater.model.access import Right
from headwater.model.errors import UsageError, shortened
from headwater.model.log.changes import (
    Annotate,
    CatalogEdit,
    EntryField,
    FieldValue,
    Link,
    LinkAction,
    ManualChange,
    PutEntry,
    PutEntryGroup,
    PutEntryType,
)
from headwater.model.results.descriptions import ChangeReport
from headwater.store.store import Store

if TYPE_CHECKING:
    from headwater.hub.operations.edits.editor import Editor

T = TypeVar("T")

Texts = str | Iterable[str] | None


class CatalogOperation(Operation[ChangeReport]):
    """All of its edits are recorded, or none."""

    def edits(self) -> list[CatalogEdit]:
        raise NotImplementedError

    def run(self, store: Store, sender: str | None) -> ChangeReport:
        from headwater.hub.operations.edits.conflicts import Author
        from headwater.hub.operations.edits.editor import Editor

        with store.write() as session:
            editor = Editor(store, session, Author(sender, replaces=getattr(self, "replace", False)))
            self.apply(editor)
        return editor.report

    def apply(self, editor: "Editor") -> None:
        for edit in self.edits():
            editor.apply(edit)


class AnnotateRequest(CatalogOperation):
    """Describe an asset or a column, or record that its data was changed by hand."""

    route = "annotate"
    right = Right.EDIT
    asset: str
    column: str | None = None
    description: str | None = None
    notes: str | None = None
    owner: list[str] | None = None
    tag: list[str] | None = None
    untag: list[str] | None = None
    kind: str | None = None
    url: str | None = None
    manual_change: str | None = None
    at: str | None = None
    add_owner: list[str] | None = None
    remove_owner: list[str] | None = None
    replace: bool = False
    respell_tag: list[str] | None = None
    seen_description: str | None = None
    seen_owners: list[str] | None = None

    def apply(self, editor: "Editor") -> None:
        from headwater.hub.operations.edits.conflicts import check_description

        shown = partial(editor.shown, self.asset, self.column)
        if self.description is not None and self.seen_description is not None:
            before = shown()
            check_description(before.description, self.seen_description, self.description, before.where)
        super().apply(editor)
        if self.add_owner or self.remove_owner:
            editor.change_owners(shown(), self.add_owner or [], self.remove_owner or [], self.seen_owners)
        if self.description is not None and not self.description.strip():
            editor.report.notes += shown().why_described()
        if self.remove_owner or (self.owner is not None and not any(self.owner)):
            editor.report.notes += shown().why_owned()

    def edits(self) -> list[CatalogEdit]:
        # A tag keeps its first spelling for as long as it is there, so it is removed and added again.
        respelled = self.respell_tag or []
        tags = [*(self.tag or ()), *respelled]
        said = self.description, self.notes, self.owner, tags or None, self.untag or [], self.kind, self.url
        annotations = Annotate(self.asset, self.column, untag=respelled), Annotate(self.asset, self.column, *said)
        edits: list[CatalogEdit] = [each for each in annotations if each != Annotate(self.asset, self.column)]
        if self.manual_change is not None:
            edits.append(ManualChange(self.asset, self.manual_change, self.column, self.at))
        elif self.at is not None:
            raise UsageError("--at is the time of a manual change.", hint="Give --manual-change too, or leave it out.")
        if not (edits or self.add_owner or self.remove_owner):
            hint = "Give --description, --notes, --owner, --tag, --untag, --kind, --url or --manual-change."
            raise UsageError("There is nothing to record.", hint=hint)
        return edits


class LinkRequest(CatalogOperation):
    """Say that sources feed a target, take that back, or hide or unhide a producer's edge."""

    route = "link"
    right = Right.EDIT
    sources: list[str]
    to: str
    column: list[str] | None = None
    to_column: str | None = None
    description: str | None = None
    remove: bool = False
    hide: bool = False
    unhide: bool = False
    restore: bool = False
    seen_edits: int | None = None
    unrestore: bool = False

    def apply(self, editor: "Editor") -> None:
        if self.seen_edits is not None:
            for source in self.sources:
                editor.check_link(source, self.to, self.seen_edits)
        super().apply(editor)

    def edits(self) -> list[CatalogEdit]:
        if self.restore and (self.hide or self.remove):
            raise UsageError("`restore` goes with neither `hide` nor `remove`.", hint="Give one of them.")
        if self.unrestore and (self.restore or self.remove or self.unhide):
            raise UsageError("`unrestore` goes only with `hide`.", hint="Leave out the others.")
        if self.unhide and (self.hide or self.remove):
            raise UsageError("--unhide goes with neither --hide nor --remove.", hint="Give one of them.")
        action: LinkAction | None = "hide" if self.hide else "unhide" if self.unhide else None
        actions: list[LinkAction | None] = ["restore"] if self.restore else ["unrestore"] if self.unrestore else []
        actions += [action] if action or not actions else []
        sources, columns = self.sources, [*(self.column or ())] or [None]
        if not sources:
            raise UsageError("There is no source.", hint="Name what feeds the target.")
        if len(sources) == 1 or len(columns) == 1:
            pairs = [(source, column) for source in sources for column in columns]
        elif len(sources) == len(columns):
            pairs = list(zip(sources, columns, strict=True))
        else:
            raise UsageError(
                "The sources and their columns don't pair up.", hint="Give one column, or one for each source."
            )
        return [
            Link(source, self.to, column, self.to_column, self.description, self.remove, each)
            for source, column in pairs
            for each in actions
        ]


class EntryGroupRequest(CatalogOperation):
    """Make, replace or remove an entry group."""

    route = "entry-group"
    right = Right.EDIT
    id: str
    description: str | None = None
    remove: bool = False

    def edits(self) -> list[CatalogEdit]:
        return [PutEntryGroup(self.id, self.description, self.remove)]


class EntryTypeRequest(CatalogOperation):
    """Make, replace or remove an entry type. A field is `NAME[:TYPE][:required]`, and a type may be `a|b|c`."""

    route = "entry-type"
    right = Right.EDIT
    id: str
    field: list[str] | None = None
    description: str | None = None
    kind: str | None = None
    remove: bool = False

    def edits(self) -> list[CatalogEdit]:
        return [PutEntryType(self.id, list(map(_field, self.field or ())), self.description, self.kind, self.remove)]


class EntryRequest(CatalogOperation):
    """Make, replace or remove an entry, which is checked against its type and bound to an asset."""

    route = "entry"
    right = Right.EDIT
    id: str
    group: str
    type: str = ""
    asset: str = ""
    set: dict[str, FieldValue] = {}
    description: str | None = None
    remove: bool = False
    replace: bool = False

    def edits(self) -> list[CatalogEdit]:
        return [PutEntry(self.id, self.group, self.type, self.asset, self.set, self.description, self.remove)]


def _field(text: str) -> EntryField:
    name, _, kind = text.removesuffix(":required").partition(":")
    values = kind.split("|") if "|" in kind else []
    field = {"name": name, "type": "enum" if values else kind or "string", "values": values}
    try:
        return msgspec.convert(field | {"required": text.endswith(":required")}, EntryField)
    except msgspec.ValidationError:
        hint = "Write NAME[:TYPE][:required], where TYPE is string, int, double, bool, datetime or a|b|c."
        raise UsageError(f"The field {shortened(text)!r} has an unknown type.", hint=hint) from None


def _listed(texts: Texts) -> list[str] | None:
    return None if texts is None else [texts] if isinstance(texts, str) else list(texts)


class CatalogEditMethods(HubBase):
    def annotate(
        self,
        asset: StrPath,
        *,
        column: str | None = None,
        description: str | None = None,
        notes: str | None = None,
        owner: Texts = None,
        tag: Texts = None,
        untag: Texts = None,
        kind: str | None = None,
        url: str | None = None,
        manual_change: str | None = None,
        at: Time | None = None,
        add_owner: Texts = None,
        remove_owner: Texts = None,
        replace: bool = False,
        seen_description: str | None = None,
    ) -> ChangeReport:
        """Describe an asset or a column. An empty text takes back what people wrote, and a producer's shows again.

        An `owner` list that leaves out one whom somebody else added raises ConflictError, unless `replace` is set.
        So does a `description`, if the one that is shown is no longer `seen_description`.
        """
        lists = _listed(owner), _listed(tag), _listed(untag)
        said = description, notes, *lists, kind, url, manual_change, time_text(at)
        owners = _listed(add_owner), _listed(remove_owner), replace
        request = AnnotateRequest(self._asset_name(asset), column, *said, *owners, seen_description=seen_description)
        return self.backend.call(request)

    def link(
        self,
        *sources: StrPath | Iterable[StrPath],
        to: StrPath,
        column: Texts = None,
        to_column: str | None = None,
        description: str | None = None,
        remove: bool = False,
        hide: bool = False,
        unhide: bool = False,
        undo: bool = False,
    ) -> ChangeReport:
        """Say that sources feed a target. `remove` takes that back, and `hide` hides a producer's edge.

        `undo` reverses the same call without it: it removes a link, unhides with `hide`, and restores with `remove`.
        """
        restore = undo and remove
        if undo:
            remove, hide, unhide = not (remove or hide or unhide), unhide, hide
        ends = list(map(self._asset_name, flat(sources))), self._asset_name(to)
        actions = remove, hide, unhide, restore
        return self.backend.call(LinkRequest(*ends, _listed(column), to_column, description, *actions))

    def entry_group(self, id: str, *, description: str | None = None, remove: bool = False) -> ChangeReport:
        """Make, replace or remove a group of entries."""
        return self.backend.call(EntryGroupRequest(id, description, remove))

    def entry_type(
        self,
        id: str,
        *,
        field: Texts = None,
        description: str | None = None,
        kind: str | None = None,
        remove: bool = False,
    ) -> ChangeReport:
        """Declare the fields of a type of entry, each as `NAME[:TYPE][:required]`."""
        return self.backend.call(EntryTypeRequest(id, _listed(field), description, kind, remove))

    def entry(
        self,
        id: str,
        *,
        group: str,
        type: str = "",
        asset: StrPath = "",
        set: Mapping[str, FieldValue] | None = None,
        description: str | None = None,
        remove: bool = False,
        replace: bool = False,
    ) -> ChangeReport:
        """Register an asset, even before any event names it.

        Leaving out a field that somebody else set raises ConflictError, unless `replace` is set.
        """
        said = type, self._asset_name(asset), dict(set or {}), description
        return self.backend.call(EntryRequest(id, group, *said, remove, replace))
