"""Matches the hub's assets with the names in SQL, and with the tables of the caller's database."""

from typing import NamedTuple

from headwater.model.names import fqn, typed
from headwater.model.names.openlineage import from_fallback
from headwater.model.names.systems import BY_PREFIX
from headwater.model.names.traits import Kind, traits
from headwater.model.results.explanations import Recipe
from headwater.sources.names.datasets import dialect_of, levels_of
from headwater.sql.provenance.statements import Name, may_be_same


class LiveTable(NamedTuple):
    """A table of the caller's database. `name` has its schema, where there are any."""

    name: tuple[str, ...]
    columns: dict[str, str | None]
    is_view: bool


def _levels(name: str) -> list[str]:
    """Without the server."""
    if name.startswith(f"{fqn.CUSTOM}:"):
        return fqn.segments_of(from_fallback(name)[1])
    return [*levels_of(name), fqn.split(name)[1][-1]]


def platform_dialect(name: str) -> str:
    """A guess, which the analyser may not know."""
    if name.startswith(f"{fqn.CUSTOM}:"):
        return dialect_of(from_fallback(name)[0])
    system = BY_PREFIX.get(fqn.platform_of(name))
    return dialect_of(f"{system.schemes[0]}://") if system else "ansi"


def name_in_sql(name: str) -> Name:
    """For comparing with the names that SQL uses."""
    return tuple(part.strip('"').lower() for part in _levels(name))


def written_name(name: str, dialect: str) -> list[str]:
    if traits(name).kind is Kind.PATH:
        return [typed.plain(name)]
    # These can't read another database, or name it after a file that may have been moved.
    return [part.strip('"') for part in _levels(name)][-2 if dialect in ("postgres", "duckdb", "sqlite") else -3 :]


def located(recipes: list[Recipe], tables: list[LiveTable], server: str) -> dict[str, LiveTable]:
    """The database holds the assets of one server: the one that it is, or else the nearest one with tables in it.

    `server` is the FQN of any table of the database. A table's names may be those of the original, if it is a copy.
    """
    found: dict[tuple[str, ...], dict[str, LiveTable]] = {}
    for recipe in recipes:
        for name in recipe.names if not recipe.is_report else ():
            fitting = [
                each for each in tables if may_be_same(tuple(part.lower() for part in each.name), name_in_sql(name))
            ]
            fitting = [each for each in fitting if each.name[-1] == _levels(name)[-1]] or fitting
            usual = [each for each in fitting if each.name[0] in ("main", "public")]
            if traits(name).kind is not Kind.PATH and (fitting := fitting if len(fitting) == 1 else usual[:1]):
                found.setdefault(traits(name).namespace, {}).setdefault(recipe.fqn, fitting[0])
    own = traits(server).namespace
    best = min(found, key=lambda each: (each != own, each[0] != own[0]), default=own)
    chosen: dict[str, LiveTable] = {}
    for name, table in (found.get(best, {}) | found.get((fqn.CUSTOM, fqn.CUSTOM), {})).items():
        rivals = [other for other, each in chosen.items() if each is table]
        if not rivals or name_in_sql(name)[:1] == name_in_sql(server)[:1] != name_in_sql(rivals[0])[:1]:
            chosen = {other: each for other, each in chosen.items() if each is not table} | {name: table}
    return chosen
