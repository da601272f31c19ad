"""`unused`."""

from typing import Annotated

from headwater.hub.operation import Argument, Tool, UsesQuery
from headwater.hub.operations.base import HubBase
from headwater.model.access import Right
from headwater.model.errors import UsageError
from headwater.model.results.usage import UnusedReport
from headwater.store.db.database import Session

_MOST_DAYS = 36_500


class UnusedRequest(UsesQuery[UnusedReport]):
    """The tables and columns that nothing reads, by the query history."""

    route = "unused"
    right = Right.READ
    tool = Tool("""The tables and columns that nothing reads, by the warehouses' query history.

        `history` says how much history that rests on. The `uncertain` ones may be in use, so never call them unused.
        """)
    days: Annotated[int, Argument("How far back from now to look.", minimum=1)] | None = None

    def read(self, session: Session) -> UnusedReport:
        from headwater.answers.usage.unused import unused

        if self.days is not None and not 1 <= self.days <= _MOST_DAYS:
            raise UsageError(f"The number of days is {self.days}.", hint=f"Give 1 to {_MOST_DAYS:,}.")
        return unused(session, self.days)


class UsageMethods(HubBase):
    def unused(self, *, days: int | None = None) -> UnusedReport:
        """The tables and columns that nothing has read in the last `days`, or in the last 90 days of each history."""
        return self.backend.call(UnusedRequest(days))
