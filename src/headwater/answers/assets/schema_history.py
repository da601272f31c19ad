"""How an asset's columns have changed."""

from collections.abc import Iterator
from typing import NamedTuple

from headwater.model import times
from headwater.model.events.contents import SchemaColumn, flattened
from headwater.model.names.traits import column_identity
from headwater.model.results.descriptions import SchemaChange
from headwater.store.db.database import Session
from headwater.store.graph.facts import StoredFacts
from headwater.store.graph.past.schemas import SchemaLives
from headwater.store.graph.values import Values

Types = dict[str, str | None]


class SchemaDifference(NamedTuple):
    added: list[str]
    removed: list[str]
    retyped: dict[str, tuple[str, str]]

    def __bool__(self) -> bool:
        return any(self)

    @property
    def retyped_in_words(self) -> list[str]:
        return [f"{name}: {old} → {new}" for name, (old, new) in self.retyped.items()]

    def __str__(self) -> str:
        parts = {"added": self.added, "removed": self.removed, "retyped": self.retyped_in_words}
        return "; ".join(f"{verb} {', '.join(columns)}" for verb, columns in parts.items() if columns)


def types_of(schema: tuple[SchemaColumn, ...]) -> Types:
    return {path: column.type for path, column in flattened(schema)}


def difference(asset: str, before: Types, after: Types) -> SchemaDifference:
    """A type that one side doesn't give has not changed."""
    old = {column_identity(asset, name): kind for name, kind in before.items()}
    new = {column_identity(asset, name) for name in after}
    retyped = {
        name: (was, kind)
        for name, kind in after.items()
        if kind and (was := old.get(column_identity(asset, name))) and was.lower() != kind.lower()
    }
    added = [name for name in after if column_identity(asset, name) not in old]
    return SchemaDifference(added, [name for name in before if column_identity(asset, name) not in new], retyped)


def schema_history(session: Session, asset: str, at: int = times.AFTER_ALL) -> tuple[list[SchemaChange], Types]:
    """The changes, newest first, and the last type that was given for each column."""
    values, changes = Values(session), []
    facts = StoredFacts(session, values)
    known: Types = {}
    last = None
    for write in SchemaLives(session, facts, [asset]).changes(asset):
        shape = facts.shape(write.shape)
        if shape.schema and shape.schema != last and write.since <= at:
            last, types = shape.schema, types_of(values.schemas[shape.schema])
            if change := difference(asset, known, types):
                run = write.run if shape.is_run else None
                how = change.added, change.removed, change.retyped_in_words
                changes.append(SchemaChange(times.to_datetime(write.since), shape.job_label, run, *how))
            known = {name: kind or known.get(name) for name, kind in types.items()}
    return changes[::-1], known


def touching(changes: list[SchemaChange], column: str) -> Iterator[SchemaChange]:
    for change in changes:
        added, removed = ([name for name in names if name == column] for names in (change.added, change.removed))
        retyped = [text for text in change.retyped if text.startswith(f"{column}: ")]
        if added or removed or retyped:
            yield SchemaChange(change.at, change.job, change.run, added, removed, retyped)
