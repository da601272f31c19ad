"""Lists the assets outside Google Cloud whose Dataplex entries are missing or out of date."""

from collections.abc import Iterable

from msgspec.structs import replace

from headwater.answers.assets.metadata import metadata_of
from headwater.model.keys import key_of, name_key, pack
from headwater.model.names.dataplex import is_outside_google
from headwater.model.results.publishing import Batch, Destination, Message
from headwater.publish.dataplex.entries import entry_message
from headwater.store.db.database import Session
from headwater.store.graph import names
from headwater.store.state import destinations

_ASSETS_AT_ONCE = 250


def page(session: Session, destination: Destination, after: int) -> Batch:
    assets = names.connected_assets(session, after, _ASSETS_AT_ONCE) if destination.catalog else {}
    return Batch(due(session, destination, assets.values()), max(assets, default=None))


def due(session: Session, destination: Destination, assets: Iterable[str]) -> list[Message]:
    if not destination.catalog:
        return []
    outside = sorted(filter(is_outside_google, assets))
    entries = {
        key_of(pack((destination.catalog, asset))): entry_message(
            asset, each.kind, each.description, each.owners, each.tags, each.title
        )
        for asset, each in metadata_of(session, outside).items()
    }
    sent = destinations.receipts(session, entries)
    return [
        replace(entry, receipt=(key, digest))
        for key, entry in entries.items()
        if sent.get(key) != (digest := name_key(entry.body))
    ]
