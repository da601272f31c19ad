"""Works out the steps behind a number. Nothing here reads a row."""

from collections import defaultdict

from sqlglot import exp

from headwater.answers.assets.lookup import nearest, not_found
from headwater.answers.explain.pipeline import Pipeline
from headwater.model import limits
from headwater.model.errors import HeadwaterError, UsageError, shortened
from headwater.model.results.explanations import ExplainedStep, Explanation, Recipes
from headwater.sql.parsing.parser import quietly
from headwater.sql.provenance import clauses
from headwater.sql.provenance.formulas import formula_of
from headwater.sql.provenance.narrowing.stages import narrowed
from headwater.sql.provenance.narrowing.wanted import Wanted
from headwater.sql.provenance.parsing import statements_of
from headwater.sql.provenance.purity import impurity
from headwater.sql.provenance.queries import UnknownColumnError, read_query
from headwater.sql.provenance.relations import Relations, SqlRelation, UnfollowedError, identifier
from headwater.sql.provenance.writing import rows_of, statement

_WHERE_HINT = "Write it as it would follow WHERE in SQL, such as region = 'EU'."


def explain(recipes: Recipes, where: str | None) -> Explanation:
    with quietly():
        return ExplainPlan(Pipeline(recipes.tables, Relations()), recipes, where).explanation


class ExplainPlan:
    def __init__(self, pipeline: Pipeline, recipes: Recipes, where: str | None) -> None:
        self.pipeline, self._recipes, root = pipeline, recipes, pipeline.root
        self._fqn = recipes.tables[0].fqn
        if not recipes.column:
            raise UsageError("No column is named.", hint="Say which number to explain, with --column.")
        if root.title and root.columns:  # it has no query, in which a misspelt field would show
            root.has_more_columns = False
        self.column = recipes.column.lower()
        if self.column not in root.columns:
            if not root.has_more_columns:
                raise self._unknown(recipes.column)
            root.columns[self.column] = identifier(recipes.column, root.dialect)
        start, rows = self._asked(where)
        self.asked = rows if start is root else Wanted(clauses.conjuncts(start.query and start.query.args["where"]))
        """The asset's rows that hold the number. A subquery in the condition may need others of them too."""
        self.wanted = narrowed(start, rows, pipeline.relations)
        self.steps: dict[SqlRelation, ExplainedStep] = {}
        self._may_feed: set[SqlRelation] = set()
        feeding: dict[SqlRelation, set[str]] = defaultdict(set, {root: {self.column}})
        for table in sorted(self.wanted.keys() & pipeline.makings.keys(), key=lambda each: -each.number):
            self.steps[table] = self._step(table, feeding)
        column = root.columns[self.column].name
        self.explanation = Explanation(self._fqn, column, where, None, list(self.steps.values()), recipes.truncated)

    def _unknown(self, column: str) -> HeadwaterError:
        names = {each.name: each.name for each in self.pipeline.root.columns.values()}
        return not_found("known column", column, nearest(column, names) or list(names)[: limits.CANDIDATES], self._fqn)

    def _asked(self, where: str | None) -> tuple[SqlRelation, Wanted]:
        """The condition is read as that of a query on the asset, so it may have subqueries."""
        root = self.pipeline.root
        if where is None:
            return root, Wanted([], {self.column})
        try:
            ((_, query),) = statements_of(f"SELECT 1 FROM t WHERE {where}", root.dialect)
        except (UnfollowedError, ValueError):
            query = None
        if (
            not isinstance(query, exp.Select)
            or len(list(query.iter_expressions())) != 3
            or clauses.has_aggregate(query)
        ):
            raise UsageError(f"{shortened(where)!r} is not one condition.", hint=_WHERE_HINT)
        if reason := impurity(query):
            hint = "Give the values themselves, such as a date."
            raise UsageError(f"The condition can't be followed. {reason.replace('Its SQL', 'It')}", hint=hint)
        query.set("from_", exp.From(this=exp.Table(this=exp.to_identifier(root.label))))
        query.set("expressions", [exp.column(self.column, root.label)])
        try:
            asking = read_query(query, "asked", root.dialect, self._table_named, self.pipeline.relations)
        except UnknownColumnError as error:
            raise self._unknown(error.column) from None
        except UnfollowedError as error:
            raise UsageError(f"The condition can't be followed. {error}", hint=_WHERE_HINT) from None
        assert asking.query
        conditions = clauses.conjuncts(asking.query.args["where"])
        if any(each.find(exp.Select) for each in conditions):
            return asking, Wanted([], {self.column})
        return root, Wanted(list(map(clauses.without_aliases, conditions)), {self.column})

    def _table_named(self, table: exp.Table) -> SqlRelation:
        if not table.db and table.name.lower() == self.pipeline.root.label:
            return self.pipeline.root
        if found := self.pipeline.named(table, [each.fqn for each in self._recipes.tables]):
            return self.pipeline.table(found)
        raise UnfollowedError(f"It reads {shortened(table.sql())}, which is not upstream of the asset.")

    def _step(self, table: SqlRelation, feeding: dict[SqlRelation, set[str]]) -> ExplainedStep:
        relations, making, wanted = self.pipeline.relations, self.pipeline.makings[table], self.wanted[table]
        columns = [name for name in table.columns if name in feeding[table]]
        # A table that only chooses rows is described by the columns that choose them.
        formula = formula_of(table, columns or [name for name in table.columns if name in wanted.columns], relations)
        for source, names in formula.inputs.items() if columns else ():
            feeding[source] |= names
        parts = [
            text if len(columns) == 1 and [name] == columns else f"{name} = {text}"
            for name, text in formula.expressions
        ]
        inputs = relations.within_step(table.definition) if table.definition else relations.inputs(table)
        if table in self._may_feed:
            self._may_feed.update(inputs)
        elif columns:
            self._may_feed.update(each.source for each in table.origins if not each.source_column)
        obstacle = self.obstacle(table)
        return ExplainedStep(
            making.fqn,
            making.job,
            "; ".join(parts) or None,
            None if making.is_report else statement(rows_of(table, wanted), relations, table.dialect),
            reason=obstacle or "It was not checked, since no database was given.",
            columns=[table.columns[name].name for name in columns],
            inputs=sorted({self.pipeline.makings[each].fqn for each in inputs if each in self.pipeline.makings}),
            filters=list(dict.fromkeys(formula.filters)),
            joins=list(dict.fromkeys(formula.joins)),
            group_by=list(dict.fromkeys(formula.group_by)),
            exact=not wanted.caveats,
            caveats=sorted(wanted.caveats),
            obstacle=obstacle,
            name=table.title,
            may_feed=table in self._may_feed,
        )

    def obstacle(self, table: SqlRelation) -> str | None:
        """Why it can't be worked out again from its inputs."""
        reason = self.pipeline.makings[table].obstacle or table.doubt or (table.definition and table.definition.doubt)
        inputs = self.pipeline.relations.within_step(table.definition) if table.definition else []
        return reason or next(filter(None, (self._changing(each) for each in inputs if each.is_view)), None)

    def _changing(self, view: SqlRelation) -> str | None:
        """A view with `now()` in it gives its readers other rows than it did when they ran."""
        made = view.definition
        reason = made and (self.obstacle(view) or next(iter(made.unknown.values()), None))
        return (reason and f"It reads the view {view.label}. {reason}") or None
