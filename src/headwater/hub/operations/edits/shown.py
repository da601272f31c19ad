"""What `show` gives of an asset or a column, which is what its editor has seen and expects to change."""

from headwater.answers.assets.columns import known_schemas
from headwater.answers.assets.metadata import metadata_of
from headwater.model.events.contents import flattened
from headwater.model.messages import with_column
from headwater.model.names.traits import column_identity
from headwater.store.db.database import Session
from headwater.store.graph.graph import Graph


class Shown:
    def __init__(self, session: Session, asset: str, column: str | None) -> None:
        self._session, self._metadata = session, metadata_of(session, [asset])[asset]
        self._meaning = self._metadata.of(column)
        self.asset, self.column, self.where = asset, column, with_column(asset, column)
        self.owners = self._meaning.owners or self._metadata.owners

    @property
    def description(self) -> str | None:
        if self._meaning.description or not self.column:
            return self._meaning.description
        schema = known_schemas(self._session, Graph(self._session, ever=True), [self.asset])[self.asset]
        comments = {column_identity(self.asset, path): each.description for path, each in flattened(schema)}
        return comments.get(column_identity(self.asset, self.column))

    def why_described(self) -> list[str]:
        """After people's description was cleared."""
        note = "The description that is left comes from a producer or an entry. It can be replaced, but not cleared."
        return [note] if self.description else []

    def why_owned(self) -> list[str]:
        """After owners were removed. If people's list is now empty, other owners show through."""
        if self._meaning.written.owners or not self.owners:
            return []
        if self._meaning.owners:
            return ["The owners that are left come from a producer or an entry. They can be replaced, but not cleared."]
        holder = (self._metadata.inherited or self._metadata).fqn
        return [f"The owners that are left are inherited from {holder}. Name others here, or change them there."]
