"""The hub's record of each source's last sync."""

from headwater.hub.operation import Operation, Query
from headwater.model import limits
from headwater.model.access import Right
from headwater.model.errors import UsageError
from headwater.model.masking import mask_text
from headwater.model.results.sync import SourceState
from headwater.store.db.database import Session
from headwater.store.state import sources
from headwater.store.store import Store


class SourcesRequest(Query[list[SourceState]]):
    """Each configured source's last sync."""

    route = "sources"
    right = Right.READ

    def read(self, session: Session) -> list[SourceState]:
        return sources.every_source(session)


class RecordSyncRequest(Operation[None]):
    """Record a source's sync, and forget the sources that are named as PROJECT/NAME."""

    route = "sources/record"
    right = Right.EDIT
    source: SourceState | None = None
    forget: list[str] = []

    def run(self, store: Store, sender: str | None) -> None:
        with store.write() as session:
            known = {label_of(each): each for each in sources.every_source(session)}
            if source := self.source:
                earlier = known.get(label_of(source), source)
                source.synced_at = earlier.synced_at if source.error else source.tried_at
                source.error = source.error and mask_text(source.error)[:1_000]
                known[label_of(source)] = source
            kept = [each for label, each in known.items() if label not in self.forget]
            if len(kept) > limits.SYNCED_SOURCES:
                hint = "Remove those that are gone with `sync --forget`."
                raise UsageError(f"The hub has {limits.SYNCED_SOURCES:,} sources already.", hint=hint)
            sources.save(session, kept)


def label_of(source: SourceState) -> str:
    return f"{source.project}/{source.name}"
