"""The kinds of catalog edit.

A source or a caller gives assets as they were typed. The log keeps the same shapes with FQNs in their place.
In an optional field, None changes nothing and an empty value takes back what people had written.
"""

from typing import Literal

from msgspec import Struct

FieldType = Literal["string", "int", "double", "bool", "datetime", "enum"]
FieldValue = str | int | float | bool
LinkAction = Literal["remove", "restore", "unrestore", "hide", "unhide"]


class Tagged(Struct, tag_field="edit", frozen=True, omit_defaults=True):
    """The base of every edit in the log. The field `edit` names its kind."""


class Annotate(Tagged, tag="annotate", frozen=True, forbid_unknown_fields=True):
    asset: str
    column: str | None = None
    description: str | None = None
    notes: str | None = None
    owners: list[str] | None = None
    tags: list[str] | None = None
    untag: list[str] = []
    kind: str | None = None
    url: str | None = None
    origin: str | None = None
    """The file that says this, as `PATH` or `PATH in REPOSITORY`. Its `tags` replace those that it gave before."""
    is_export: bool = False
    """It is a row of an export, so only what differs from the catalog is a person's word. Never set in the log."""


def is_same_file(first: str | None, second: str | None) -> bool:
    """An origin with no repository may be that of any."""
    return bool(first and second) and (first == second or _is_in(first, second) or _is_in(second, first))


def _is_in(path: str | None, origin: str | None) -> bool:
    return (origin or "").startswith(f"{path} in ")


class ManualChange(Tagged, tag="manual-change", frozen=True, forbid_unknown_fields=True):
    asset: str
    text: str
    column: str | None = None
    at: str | None = None


class Link(Tagged, tag="link", frozen=True, forbid_unknown_fields=True):
    source: str
    target: str
    source_column: str | None = None
    target_column: str | None = None
    description: str | None = None
    remove: bool = False
    """A source or a caller means the action "remove". In the log it is format 1's, which also hid the edge."""
    action: LinkAction | None = None
    """None makes the link. "remove" takes it back until "restore", and "unrestore" takes back only what that restored.

    "hide" and "unhide" are for a producer's edge.
    """


class PutEntryGroup(Tagged, tag="entry-group", frozen=True, forbid_unknown_fields=True):
    id: str
    description: str | None = None
    remove: bool = False


class EntryField(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    type: FieldType = "string"
    required: bool = False
    values: list[str] = []
    """Those that an enum allows."""


class PutEntryType(Tagged, tag="entry-type", frozen=True, forbid_unknown_fields=True):
    id: str
    fields: list[EntryField] = []
    description: str | None = None
    kind: str | None = None
    """The kind of the assets that its entries are bound to."""
    remove: bool = False


class PutEntry(Tagged, tag="entry", frozen=True, forbid_unknown_fields=True):
    id: str
    group: str
    type: str = ""
    asset: str = ""
    fields: dict[str, FieldValue] = {}
    """Text is converted to each field's type."""
    description: str | None = None
    remove: bool = False


class Mute(Tagged, tag="mute", frozen=True, forbid_unknown_fields=True):
    asset: str
    until: str | None = None
    remove: bool = False


class Acknowledge(Tagged, tag="acknowledge", frozen=True, forbid_unknown_fields=True):
    incident: str
    cause: str = ""
    """The hub fills it in."""
    note: str | None = None


CatalogEdit = Annotate | ManualChange | Link | PutEntryGroup | PutEntryType | PutEntry | Mute | Acknowledge
