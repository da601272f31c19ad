"""What a source yields, and the JSON records that it is handed."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from headwater.model.log.changes import CatalogEdit


class Event(Struct, frozen=True, gc=False):
    """An OpenLineage event, as JSON or as a mapping. `where` names its origin in messages, as in `file:line`."""

    where: str
    body: bytes | Mapping[str, Any]


class Rejected(Struct, frozen=True, gc=False):
    """A record that should have been read and can't be. `body` is kept, masked, for `headwater rejected`."""

    where: str
    cause: str
    body: bytes = b""


class Ignored(Struct, frozen=True, gc=False):
    """A record that holds no lineage. Without a cause it is only counted."""

    where: str
    cause: str | None = None


class Gap(Struct, frozen=True, gc=False):
    """Something that could not be worked out, though the rest of the record could. It is shown as a warning."""

    where: str
    cause: str


class Checkpoint(Struct, frozen=True, gc=False):
    """A position to resume from. It is never saved before the events that were yielded ahead of it."""

    key: str
    value: str


class Change(Struct, frozen=True, gc=False):
    """An edit of the catalog, such as `{"edit": "annotate", "asset": …}`. Changes are applied after the events."""

    where: str
    change: CatalogEdit | Mapping[str, Any]
    at: str | None = None
    """The time from which it counts, if not now."""


Item = Event | Change | Rejected | Ignored | Gap | Checkpoint


class JsonRecord(Struct, frozen=True, gc=False):
    """One JSON value from a file. `keys` holds its top-level keys, to recognise it by without decoding it."""

    where: str
    text: bytes
    keys: Collection[str]
    path: Path | None = None
    """Of the file, if it is in one."""

    def value(self) -> Any:
        return json.loads(self.text)
