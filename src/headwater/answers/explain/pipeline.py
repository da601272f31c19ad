"""Turns the hub's recipes into relations, with the columns of the caller's database if there is one."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from sqlglot import exp
from sqlglot.errors import SqlglotError

from headwater.answers.explain.tables import LiveTable, name_in_sql, platform_dialect, written_name
from headwater.model.health.code import tokens
from headwater.model.names import typed
from headwater.model.results.explanations import JobSql, Recipe
from headwater.sql.dialects import dialect_or_generic, traits_of
from headwater.sql.provenance.purity import UNSAFE
from headwater.sql.provenance.queries import combined
from headwater.sql.provenance.relations import Relations, ReportedSource, SqlRelation, UnfollowedError, identifier
from headwater.sql.provenance.scripts import INCREMENTAL, ScriptReader, TableContents, converted
from headwater.sql.provenance.statements import may_be_same, name_of

_SOURCE = "It is a source: nothing that the hub knows of makes it."

_NO_SQL = "Its job has no SQL that the hub holds."
_IN_BI_TOOL = "A BI tool works it out, so it has no query of its own."
_SEVERAL = "Several jobs write it."
_PLAIN_MEASURES = frozenset(
    ["sum", "count", "avg", "average", "min", "max", "countd", "distinctcount", "round", "divide"]
)


@dataclass
class Making:
    """How a stored table is made."""

    fqn: str
    job: str | None = None
    is_report: bool = False
    obstacle: str | None = None
    """Why it can't be worked out again from its inputs."""
    may_have_more: bool = False
    """It may hold the rows of earlier runs too."""


class Pipeline:
    def __init__(
        self,
        recipes: list[Recipe],
        relations: Relations,
        dialect: str | None = None,
        live: dict[str, LiveTable] | None = None,
    ) -> None:
        """`dialect` and `live` are those of the caller's database. `live` is by FQN."""
        self.relations = relations
        self.makings: dict[SqlRelation, Making] = {}
        self._recipes, self._dialect, self._live = {each.fqn: each for each in recipes}, dialect, live
        self._tables: dict[str, SqlRelation] = {}
        self._open: set[str] = set()
        self._readers = {s: w.dialect for each in recipes for w in each.writers if w.sql for s in w.sources}
        for recipe in () if _has_cycle(recipes) else reversed(recipes):  # the deepest first, to recurse less
            self.table(recipe.fqn)
        self.root = self.table(recipes[0].fqn)

    def table(self, name: str) -> SqlRelation:
        if name in self._tables:
            return self._tables[name]
        recipe = self._recipes.get(name) or Recipe(name, [name], False, {}, False, [], [])
        table = self._stored(recipe)
        if name in self._open:  # it is made from itself, by way of others
            doubt = f"It reads an earlier state of {table.label}."
            return self.relations.add(SqlRelation(table.label, table.dialect, table.columns, doubt=doubt))
        self._open.add(name)
        making = Making(name, next((each.job for each in recipe.writers), None), recipe.is_report)
        try:
            self._define(table, recipe, making)
        except UnfollowedError as error:
            making.obstacle = str(error) if name in self._recipes else "It is further upstream than is followed."
            self._add_origins(table, recipe)
        self._open.remove(name)
        self._tables[name], self.makings[table] = self.relations.add(table), making
        return table

    def _dialect_for(self, recipe: Recipe, stated: str | None) -> str:
        options = map(dialect_or_generic, filter(None, [stated, self._dialect, platform_dialect(recipe.fqn)]))
        return next((each for each in options if each != "ansi"), "ansi")

    def _stored(self, recipe: Recipe) -> SqlRelation:
        live = self._live.get(recipe.fqn) if self._live is not None else None
        own = next((each.dialect for each in recipe.writers if each.sql), None)
        stated = own or self._readers.get(recipe.fqn)
        dialect = self._dialect if live and self._dialect else self._dialect_for(recipe, stated)
        typed_columns = live.columns if live else recipe.columns
        table = SqlRelation(typed.title(recipe.fqn).lower(), dialect, {}, is_view=bool(live and live.is_view))
        table.title = (recipe.title or typed.title(recipe.fqn)) if recipe.is_report else None
        table.has_more_columns = not (live or recipe.has_schema)
        table.columns = {name.lower(): identifier(name, dialect) for name in typed_columns}
        for name, kind in typed_columns.items():
            with suppress(SqlglotError, ValueError):
                table.types |= {name.lower(): exp.DataType.build(kind, traits_of(dialect).grammar)} if kind else {}
        *levels, last = (
            identifier(part, dialect) for part in (live.name if live else written_name(recipe.fqn, dialect))
        )
        table.table = exp.Table(this=last, **dict(zip(["db", "catalog"], reversed(levels), strict=False)))
        if len(table.columns) < len(typed_columns):
            table.doubt = "Two of its columns have names that differ only in case."
        elif self._live is not None and not live:
            table.doubt = f"{table.label} is not a table of this database."
        return table

    def _define(self, table: SqlRelation, recipe: Recipe, making: Making) -> None:
        with_sql = [each for each in recipe.writers if each.sql]
        if not with_sql or not any(each.sources for each in recipe.writers):
            reason = _IN_BI_TOOL if recipe.is_report else _NO_SQL
            raise UnfollowedError(reason if any(each.sources for each in recipe.writers) else _SOURCE)
        parts: list[SqlRelation] = []
        followed: list[JobSql] = []
        is_partial = False
        for writer in with_sql:
            if followed and not is_partial and all(each.is_run for each in [*followed, writer]):
                break  # a later run has replaced what this one wrote
            found = self._contents(table, recipe, writer)
            if found.relation and (found.is_partial or not parts or is_partial):
                parts.append(self._fitted(found.relation, table, recipe))
            if found.is_partial or not followed or is_partial:
                followed.append(writer)
            is_partial |= found.is_partial
            making.may_have_more |= found.may_have_more and not table.is_view
        read = {source for each in followed for source in each.sources}
        if not parts or any(not (each.sql or read.issuperset(each.sources)) for each in recipe.writers):
            raise UnfollowedError(_SEVERAL if parts else "Its SQL changes rows that it already has.")
        if any(list(each.columns) != list(parts[0].columns) for each in parts):
            raise UnfollowedError(_SEVERAL)
        made = parts[0]
        for other in parts[1:]:
            made = combined(exp.Union(distinct=False), made, other, self.relations)
        making.job = next((each.job for each in followed if each.sources), making.job)
        table.has_more_columns = False
        table.definition, table.unstable, table.may_gain_rows = made, made.unstable, made.may_gain_rows
        table.columns = (
            made.columns | table.columns if not table.columns or not self._is_live(recipe) else table.columns
        )
        if is_partial:
            making.obstacle = _SEVERAL if len({each.job for each in followed}) > 1 else INCREMENTAL
            table.caveats = {f"{table.label} is loaded in parts, so the rows of every load are given."}
        else:
            table.unique_key = made.unique_key
        if table.is_view and made.doubt and UNSAFE in made.doubt:  # to read a view is to run it
            table.doubt = made.doubt

    def _is_live(self, recipe: Recipe) -> bool:
        return recipe.fqn in (self._live or {})

    def _contents(self, table: SqlRelation, recipe: Recipe, writer: JobSql) -> TableContents:
        dialect = self._dialect_for(recipe, writer.dialect)
        reader = ScriptReader(writer.sql or "", dialect, self.relations, partial(self._read_by, recipe, writer))
        # Without a schema, the order of its columns is not known.
        shape = table if recipe.has_schema or self._is_live(recipe) else replace(table, columns={})
        return reader.contents(shape, list(map(name_in_sql, recipe.names)), writer.mode)

    def _fitted(self, made: SqlRelation, table: SqlRelation, recipe: Recipe) -> SqlRelation:
        """Each database has its own way to name a column that the query leaves unnamed."""
        if not (recipe.has_schema or self._is_live(recipe)):
            return made
        columns = {name: name for name in table.columns if name in made.columns}
        if len(table.columns) == len(made.columns):
            pairs = zip(table.columns, made.columns, strict=True)
            columns |= {name: given for name, given in pairs if name not in columns and given not in columns}
        if not self._is_live(recipe):
            columns |= {name: name for name in made.columns if name not in columns.values()}
        if not columns:
            raise UnfollowedError("The stored table has none of the columns that its SQL gives.")
        return converted(made, columns, table if self._is_live(recipe) else replace(table, types={}), self.relations)

    def _read_by(self, recipe: Recipe, writer: JobSql, table: exp.Table, must_be_input: bool) -> SqlRelation | None:
        others = [] if must_be_input else [name for name in self._recipes if name != recipe.fqn]
        found = self.named(table, writer.sources) or self.named(table, others)
        if found or must_be_input:
            return self.table(found) if found else None
        raise UnfollowedError(f"Its SQL reads {'.'.join(name_of(table))}, which is not among its known inputs.")

    def named(self, table: exp.Table, among: Sequence[str]) -> str | None:
        """The one of those assets that a name in SQL stands for."""
        names = {each: self._recipes[each].names if each in self._recipes else [each] for each in among}
        fitting = [
            each for each in names if any(may_be_same(name_of(table), name_in_sql(name)) for name in names[each])
        ]
        exact = [each for each in fitting if name_in_sql(each)[-len(name_of(table)) :] == name_of(table)]
        usual = [each for each in exact if name_in_sql(each)[-2:-1] in (("main",), ("public",), ("dbo",), ())]
        return next((found[0] for found in (fitting, exact, usual) if len(found) == 1), None)

    def _add_origins(self, table: SqlRelation, recipe: Recipe) -> None:
        sources = dict.fromkeys(source for each in recipe.writers for source in each.sources)
        table.origins = [
            ReportedSource(
                self.table(e.source),
                e.column and e.column.lower(),
                (e.source_column or "").lower(),
                e.expression,
                e.is_copy,
            )
            for e in recipe.lineage
            if e.source in sources
        ]
        described = {each.source for each in recipe.lineage}
        table.origins += [ReportedSource(self.table(source)) for source in sources if source not in described]
        table.keeps_rows = recipe.is_report and all(_is_plain_measure(each.expression) for each in table.origins)
        for each in table.origins:
            if each.column and not self._is_live(recipe):
                table.columns.setdefault(each.column, identifier(each.column, table.dialect))


def _is_plain_measure(formula: str | None) -> bool:
    """Other functions, such as a share of the total, may read rows outside the chart's own filters."""
    words = tokens((formula or "").lower())
    calls = {word for word, after in pairwise(words) if after == "(" and word.isidentifier()}
    return calls <= _PLAIN_MEASURES and not {"over", "fixed", "exclude", "include"}.intersection(words)


def _has_cycle(recipes: list[Recipe]) -> bool:
    try:
        TopologicalSorter({each.fqn: {s for w in each.writers for s in w.sources} for each in recipes}).prepare()
    except CycleError:
        return True
    return False
