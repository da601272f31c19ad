"""Assets' columns, now or at some time."""

from collections.abc import Collection
from typing import NamedTuple

from headwater.model import times
from headwater.store.db.database import Session
from headwater.store.graph import merges
from headwater.store.graph.facts import StoredFacts
from headwater.store.graph.graph import Graph
from headwater.store.graph.past.schemas import SchemaLives
from headwater.store.graph.values import Values


class DatedSchema(NamedTuple):
    columns: tuple[str, ...]
    """Empty if they are not known."""
    until: int
    """A write that is reported late can change the answer only if it is no later than this."""
    names: list[str]


def schemas_of(session: Session, fqns: Collection[str]) -> dict[str, dict[str, str | None]]:
    shown = merges.shown_names(session, fqns)
    known = Graph(session, ever=True).schemas({shown.get(fqn, fqn) for fqn in fqns})
    found = {fqn: known.get(shown.get(fqn, fqn)) for fqn in fqns}
    return {fqn: {column.name: column.type for column in schema} for fqn, schema in found.items() if schema}


def schemas_at(session: Session, asked: Collection[tuple[str, int]]) -> dict[tuple[str, int], DatedSchema]:
    """The schema last written by each time, else the first written after it, else what readers have reported."""
    values, fqns = Values(session), {fqn for fqn, _ in asked}
    facts = StoredFacts(session, values)
    facts.load_names(fqns)
    asset_of = {fqn: facts.shown.get(fqn, fqn) for fqn in fqns}
    lives = SchemaLives(session, facts, set(asset_of.values()))
    read = schemas_of(session, [fqn for fqn in fqns if asset_of[fqn] not in lives])
    members, found = facts.members(set(asset_of.values())), {}
    for fqn, time in asked:
        if asset_of[fqn] in lives:
            key, until = lives.at(asset_of[fqn], time)
            columns = tuple(column.name for column in values.schemas[key])
        else:
            columns, until = tuple(read.get(fqn, ())), times.AFTER_ALL
        found[fqn, time] = DatedSchema(columns, until, members[asset_of[fqn]])
    return found
