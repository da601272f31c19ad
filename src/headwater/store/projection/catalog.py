"""Projects producers' properties and people's edits."""

from headwater.model.catalog.edits import LoggedEdit
from headwater.model.events.properties import Property
from headwater.model.log.changes import (
    Acknowledge,
    Annotate,
    Link,
    ManualChange,
    Mute,
    PutEntry,
    PutEntryGroup,
    PutEntryType,
)
from headwater.store.catalog import entries, properties
from headwater.store.catalog.entries import Registered
from headwater.store.db.database import Session
from headwater.store.graph import edits
from headwater.store.projection.names import NameUpdate


class CatalogUpdate:
    def __init__(self, names: NameUpdate) -> None:
        self._linked = names
        self.properties: set[tuple[int, Property]] = set()
        self.names: set[str] = set()
        """Those that the edits bring into being."""
        self._edits: list[tuple[str, LoggedEdit]] = []
        self._registered: list[Registered] = []

    def add(self, logged: LoggedEdit) -> None:
        edit = logged.edit
        if isinstance(edit, PutEntryGroup | PutEntryType | PutEntry):
            self._registered.append(edit)
        if isinstance(edit, Link):
            self._edits.append((edit.target, logged))
            self._linked.add_link(edit)
        elif isinstance(edit, Mute | Acknowledge):
            self._edits.append((edit.asset if isinstance(edit, Mute) else edit.cause, logged))
        elif isinstance(edit, Annotate | ManualChange | PutEntry):
            self._edits.append((edit.asset, logged))
            self.names.add(edit.asset)

    def save(self, session: Session) -> set[str]:
        """Returns the names whose description may have changed."""
        changed = properties.save(session, self.properties) if self.properties else set()
        edits.save(session, self._edits)
        if self._registered:
            changed |= self._rebound(session)
            entries.save(session, self._registered)
        return changed | self.names

    def _rebound(self, session: Session) -> set[str]:
        """The assets that entries are leaving, or whose entries' types change."""
        before = [entries.stored(session, edit) for edit in self._registered if isinstance(edit, PutEntry)]
        types = {edit.id for edit in self._registered if isinstance(edit, PutEntryType)}
        before += [entry for entry in (entries.every_entry(session) if types else ()) if entry.type in types]
        return {entry.asset for entry in before if isinstance(entry, PutEntry)}
