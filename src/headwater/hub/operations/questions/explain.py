"""`explain`."""

import os
from typing import Annotated

from headwater.answers.assets.columns import find_subject
from headwater.hub.operation import Argument, AssetField, Query, TimeField, Tool
from headwater.hub.operations.arguments import StrPath, Time, moment, time_text
from headwater.hub.operations.base import HubBase
from headwater.model import limits
from headwater.model.access import Right
from headwater.model.results.explanations import Explanation, Recipes
from headwater.store.db.database import Session


class RecipesRequest(Query[Recipes]):
    """The SQL, columns and column lineage of an asset and of those upstream, for a caller that runs the checks."""

    route = "recipes"
    right = Right.READ
    asset: str
    column: str | None = None
    at: TimeField = None

    def read(self, session: Session) -> Recipes:
        from headwater.answers.explain.recipes import recipes_for

        subject = find_subject(session, self.asset, self.column, past=self.at is not None)
        return recipes_for(session, *subject, moment(self.at))


class ExplainRequest(Query[Explanation]):
    """How one number is made, with a query for the rows behind it in each table upstream."""

    route = "explain"
    right = Right.READ
    tool = Tool("""How one number is made: each step's formula, filters, joins and groupings, down to the sources.

        Each step's `query` selects that table's rows behind the number. Nothing is run, so `value`, `rows`
        and `agrees` are null. Where `exact` is false it may give more rows, and `caveats` says why.
        """)
    asset: AssetField
    column: Annotated[str | None, Argument("The column that holds the number.")] = None
    where: Annotated[str | None, Argument("A SQL condition that chooses its row, such as region = 'EU'.")] = None
    at: TimeField = None

    def read(self, session: Session) -> Explanation:
        from headwater.answers.explain.steps import explain

        return explain(RecipesRequest(self.asset, self.column, self.at).read(session), self.where)


class ExplainMethods(HubBase):
    def explain(
        self,
        asset: StrPath,
        *,
        column: str | None = None,
        where: str | None = None,
        at: Time | None = None,
        connect: StrPath | None = None,
        timeout: float = limits.EXPLAIN_SECONDS,
    ) -> Explanation:
        """How one number is made. With `connect`, a database's URL or file, this process runs the queries on it."""
        if connect is None:
            return self.backend.call(ExplainRequest(self._asset_name(asset), column, where, time_text(at)))
        from headwater.answers.explain.checks import checked

        recipes = self.backend.call(RecipesRequest(self._asset_name(asset), column, time_text(at)))
        return checked(recipes, where, os.fspath(connect), timeout)
