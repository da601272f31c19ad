"""Reads the number and the rows behind it, and works each step out again from its inputs."""

import math
from datetime import date, time
from decimal import Decimal

from sqlglot import exp

from headwater import deadlines, settings
from headwater.answers.explain.connections import GuardedReader, QueryFailedError, connected
from headwater.answers.explain.pipeline import Pipeline
from headwater.answers.explain.steps import ExplainPlan
from headwater.answers.explain.tables import located
from headwater.model import limits
from headwater.model.errors import UnavailableError, UsageError
from headwater.model.results.explanations import ExplainedStep, Explanation, Recipes
from headwater.sql.parsing.parser import quietly
from headwater.sql.provenance.differences import Comparison, DifferenceQueries
from headwater.sql.provenance.relations import Relations, SqlRelation
from headwater.sql.provenance.writing import rows_of, statement


def checked(recipes: Recipes, where: str | None, target: str, seconds: float) -> Explanation:
    if not 0 < seconds <= 86_400:
        raise UsageError("--timeout is not a number of seconds from above 0 to 86,400.", hint="Give one such as 60.")
    with quietly(), connected(target, seconds) as reader:
        try:
            live = located(recipes.tables, reader.tables, reader.database.table(None, "_").fqn)
        except QueryFailedError as error:
            raise UnavailableError(f"The database's tables can't be listed. {error}") from None
        if not live:
            hint = "Give --connect the database that holds them."
            raise UsageError(
                "Neither it nor any table upstream is in that database.", where=recipes.tables[0].fqn, hint=hint
            )
        plan = deadlines.within(
            settings.load(["query_seconds"]).query_seconds,
            lambda: ExplainPlan(Pipeline(recipes.tables, Relations(), reader.dialect, live), recipes, where),
        )
        for table, step in plan.steps.items():
            try:
                _check(plan, table, step, reader)
            except QueryFailedError as error:
                step.reason = str(error)
        plan.explanation.value = _value(plan, reader)
        return plan.explanation


def _read(plan: ExplainPlan, query: exp.Select, reader: GuardedReader) -> list[object]:
    return [row[0] for row in reader.select(statement(query, plan.pipeline.relations, reader.dialect))]


def _value(plan: ExplainPlan, reader: GuardedReader) -> object:
    """A report is in no database, but a column that it only copies is."""
    table, column = plan.pipeline.root, plan.column
    wanted = plan.asked
    while table.doubt:
        origins = [each for each in table.origins if each.column == column]
        if len(origins) != 1 or not origins[0].is_copy or origins[0].source not in plan.wanted:
            return None
        table, column = origins[0].source, origins[0].source_column or ""
        if column not in table.columns or len(plan.wanted[table].conditions) < len(wanted.conditions):
            return None
        wanted = plan.wanted[table]
    query = rows_of(table, wanted, table.column(column)).limit(limits.EXPLAINED_VALUES)
    try:
        values = list(map(_plain, _read(plan, query, reader)))
    except QueryFailedError as error:
        if plan.explanation.where and "could not run" in str(error):
            raise UsageError(str(error), hint="Check --where.") from None
        return None
    return values if len(values) > 1 else next(iter(values), None)


def _plain(value: object) -> object:
    """As JSON can hold it."""
    if isinstance(value, Decimal) and value.is_finite():
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, date | time):
        return value.isoformat()
    is_plain = isinstance(value, bool | int | str | None) or (isinstance(value, float) and math.isfinite(value))
    return value if is_plain else str(value)


def _check(plan: ExplainPlan, table: SqlRelation, step: ExplainedStep, reader: GuardedReader) -> None:
    if table.doubt:
        return
    (count,) = _read(plan, rows_of(table, plan.wanted[table], exp.Count(this=exp.Star())), reader)
    step.rows = int(str(count))
    if not table.definition or plan.obstacle(table):
        return
    comparison = Comparison(table, plan.wanted[table].conditions, plan.pipeline.relations, reader.dialect)
    step.reason = next(iter(table.definition.unknown.values()), None)
    if not comparison.columns:
        return

    def differing(query: DifferenceQueries | None) -> dict[str, int]:
        return {side: int(rows) for side, rows in reader.select(query.counts)} if query else {}

    # The cheaper query takes in more rows, and as a rule finds that they all agree.
    found = differing(query := comparison.with_stored(narrow=False))
    if found and comparison.is_narrowed:
        found = differing(query := comparison.with_stored(narrow=True))
    if not found:
        step.agrees = None if step.reason else True
        step.reason = step.reason and f"{step.reason} Its other columns agree."
    elif comparison.units and not differing(comparison.with_stored(narrow=True, units=comparison.units)):
        step.reason = "It differs only in the last digit of a rounded sum of floats, which may fall either way."
    elif differing(comparison.between_ties()):
        step.reason = "Its SQL chooses among rows that tie, so another run may choose others."
    elif plan.pipeline.makings[table].may_have_more and "expected" not in found:
        step.difference = query.rows
        step.reason = (
            f"It has {_rows(found['stored'])} more than its SQL gives. Its job may append, since it doesn't say that"
            " it replaces the table."
        )
    else:
        stored, expected = found.get("stored", 0), found.get("expected", 0)
        step.agrees, step.difference = False, query.rows
        step.reason = (
            f"Stored but not given by its SQL: {_rows(stored)}. Given by its SQL but not stored: {_rows(expected)}."
        )


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
