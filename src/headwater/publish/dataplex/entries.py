"""Builds the Dataplex catalog entry for an asset outside Google Cloud."""

import re
from collections.abc import Sequence
from hashlib import sha256

import msgspec
from msgspec import Struct

from headwater.model.catalog.metadata import kind_by_name
from headwater.model.errors import shortened
from headwater.model.names import fqn, typed
from headwater.model.names.dataplex import google_fqn
from headwater.model.results.publishing import Message
from headwater.publish.dataplex.events import stable_id


class CatalogEntry(Struct):
    id: str
    fqn: str
    """The one that its lineage has at Google."""
    type: str
    display_name: str
    description: str
    platform: str
    aspect: dict[str, str]


def entry_message(
    asset: str,
    kind: str | None = None,
    description: str | None = None,
    owners: Sequence[str] = (),
    tags: Sequence[str] = (),
    display_name: str | None = None,
) -> Message:
    name, title = google_fqn(asset), typed.title(asset)
    readable = re.sub(r"[^a-z0-9]+", "-", title.lower())[:40].strip("-")
    fields = {"asset": asset, "kind": kind or kind_by_name(asset), "owners": ", ".join(owners), "tags": ", ".join(tags)}
    entry = CatalogEntry(
        f"{readable or 'asset'}-{sha256(name.encode()).hexdigest()[:16]}",
        name,
        kind_by_name(asset),  # an entry's type is fixed for good, and a kind can be edited
        shortened(display_name or title, 500),
        shortened(description or "", 2_000),
        fqn.platform_of(asset)[:64],
        {field: shortened(value, 4_000) for field, value in fields.items() if value},
    )
    body = msgspec.json.encode(entry).decode()
    return Message(stable_id("entry", name), "entry", f"the entry of {shortened(asset)}", body)
