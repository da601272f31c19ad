"""Updates the search index for the assets that have changed."""

from headwater.answers.catalog.search import documents
from headwater.model.catalog.search import Document
from headwater.store.catalog import search
from headwater.store.db.database import Session
from headwater.store.graph import merges, names
from headwater.store.store import WRITE_TIMEOUT_SECONDS, Store

_AT_ONCE = 2_000


def update_index(store: Store, wait_seconds: float = WRITE_TIMEOUT_SECONDS) -> None:
    """A chunk at a time, so that other writers get their turns."""
    with store.read() as session:
        has_more = search.has_unindexed(session)
    is_first = True
    while has_more:
        with store.write(wait_seconds) as session:
            changed = search.take_unindexed(session, _AT_ONCE)
            _index(session, changed, is_all=is_first and not search.has_unindexed(session))
            is_first, has_more = False, search.has_unindexed(session)


def _index(session: Session, changed: list[str], *, is_all: bool) -> None:
    shown = merges.shown_names(session, changed)
    new = documents(session, {shown.get(name, name) for name in changed}, is_all=is_all)
    absorbed: dict[str, Document | None] = {name: None for name, asset in shown.items() if name != asset}
    old = search.replace(session, absorbed | new)
    # Owners are among the labels, and what an asset contains inherits them.
    relabelled = [asset for asset, each in new.items() if each.labels != (old[asset].labels if asset in old else "| ")]
    members = merges.members(session, relabelled)
    inside = {
        name for asset in relabelled for each in members.get(asset, [asset]) for name in names.within(session, each)
    }
    search.note_changed(session, inside - new.keys())
