"""Finds the routine that a name means: in the enclosing block or package, in the script, or among those given."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from sqlglot import exp

from headwater.sql.dialects import dialect_or_generic, traits_of
from headwater.sql.flows.session import SqlSession
from headwater.sql.parsing.blocks import read_script
from headwater.sql.parsing.steps import Branches, CursorQuery, Package, Routine, Step
from headwater.sql.results import Definition, Table
from headwater.sql.text.client import plain_sql

DefinitionLookup = Callable[[Table], Sequence[Definition]]

_SPECIFICATION = "$spec"
"""Follows a package's name, since its specification and its body are often in two files."""


@dataclass
class Declared:
    """What a block or a package declares, besides its variables."""

    routines: dict[str, list[Routine]] = field(default_factory=dict)
    cursors: dict[str, CursorQuery] = field(default_factory=dict)
    shapes: dict[str, Sequence[str] | None] = field(default_factory=dict)
    """The fields of each record type and variable."""

    def copy(self) -> "Declared":
        return Declared(dict(self.routines), dict(self.cursors), dict(self.shapes))


class Callee(NamedTuple):
    name: Table | None
    """Its own or its package's. None for one of the enclosing block."""
    routine: Routine
    package: Package | None = None


class RoutineIndex:
    def __init__(self, session: SqlSession, lookup: DefinitionLookup) -> None:
        self._session, self._lookup = session, lookup
        self.defined: dict[Table, list[Routine | Package]] = {}
        """By the script itself."""

    def define(self, step: Routine | Package) -> None:
        overloads = self.defined.setdefault(self._session.table(_filed_under(step)), [])
        overloads += [] if step in overloads else [step]

    def callees(self, name: exp.Table, declared: Declared) -> list[Callee]:
        title = name.name.lower()
        if not name.db and title in declared.routines:
            return [Callee(None, each) for each in declared.routines[title]]
        if (
            self._session.traits.family == "oracle"
            and name.db
            and (found := self.package(package_of(name), is_body=True))
        ):
            return [Callee(found[0], each, found[1]) for each in found[1].routines if each.name.name.lower() == title]
        return [Callee(table, each) for table, each in self._named(name) if isinstance(each, Routine)]

    def package(self, name: exp.Table, *, is_body: bool) -> tuple[Table, Package] | None:
        found = self._named(name if is_body else _specification(name))
        return next(((table, each) for table, each in reversed(found) if isinstance(each, Package)), None)

    def _named(self, name: exp.Table) -> list[tuple[Table, Routine | Package]]:
        session = self._session
        names = [name]
        if not name.db and session.traits.default_schema:  # a bare name is looked for along the search path
            others = [*session.search_path, *([] if session.schema else [session.traits.default_schema])]
            names += [exp.Table(this=name.this.copy(), db=exp.to_identifier(each, quoted=False)) for each in others]
        elif name.db.lower() == (session.traits.default_schema or "").lower() != "" and not (
            name.catalog or session.schema
        ):
            names.append(exp.Table(this=name.this.copy()))
        for table in map(session.table, names):
            known = [(table, each) for each in self.defined.get(table, ())]
            if known := known or [(each.name, step) for each in self._lookup(table) for step in _defined_in(each)]:
                return known
        return []


def package_of(member: exp.Table) -> exp.Table:
    *schema, package = (part.copy() for part in member.parts[:-1])
    return exp.Table(this=package, db=schema[0] if schema else None)


def _specification(package: exp.Table) -> exp.Table:
    name = package.copy()
    name.this.set("this", package.name + _SPECIFICATION)
    return name


def _filed_under(step: Routine | Package) -> exp.Table:
    return _specification(step.name) if isinstance(step, Package) and not step.is_body else step.name


@lru_cache(maxsize=256)
def _defined_in(definition: Definition) -> list[Routine | Package]:
    """The text may define others too."""
    steps = _steps(definition.text, definition.dialect)
    wanted = [part.lower() for part in definition.name.parts]
    return [
        step
        for step in _flattened(steps)
        if isinstance(step, Routine | Package)
        and (written := [piece.lower() for part in _filed_under(step).parts for piece in part.name.split(".")])
        and written[-len(wanted) :] == wanted[-len(written) :]
    ]


@lru_cache(maxsize=64)
def _steps(text: str, dialect: str) -> list[Step]:
    traits = traits_of(dialect_or_generic(dialect))
    return read_script(plain_sql(text, traits, {}), traits)


def _flattened(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        for branch in step.branches if isinstance(step, Branches) else ():
            yield from _flattened(branch)
