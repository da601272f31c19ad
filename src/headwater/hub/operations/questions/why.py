"""`why` and `diff`."""

from typing import Annotated

import msgspec

from headwater.answers.assets.columns import find_subject
from headwater.answers.assets.lookup import find_asset
from headwater.hub.operation import Argument, AssetField, ColumnField, Query, TimeField, Tool, UsesQuery
from headwater.hub.operations.arguments import StrPath, Time, moment, time_text
from headwater.hub.operations.base import HubBase
from headwater.model import times
from headwater.model.access import Right
from headwater.model.errors import UsageError
from headwater.model.results.findings import Diagnosis, Diff
from headwater.store.db.database import Session


class WhyRequest(UsesQuery[Diagnosis]):
    """The likeliest causes upstream of a wrong number."""

    route = "why"
    right = Right.READ
    tool = Tool("""Why an asset's numbers may be wrong: suspects upstream, the likeliest first, and the jobs to rerun.

        It is judged as of `at`, by default now. `since` is when it was last known to be right.
        No suspects does not mean that the values are right: `unchecked` and `blind_spots` say what was not seen.
        """)
    asset: AssetField
    column: ColumnField = None
    at: TimeField = None
    since: TimeField = None
    evidence: Annotated[bool, Argument("Also give each signal's run, whole SQL and history. That is long.")] = False

    def read(self, session: Session) -> Diagnosis:
        from headwater.answers.why.verdict import why

        at = times.now() if self.at is None else times.asked(self.at)
        if (moment(self.since) or at) > at:
            raise UsageError("--since is later than --at, which by default is now.", hint="Give an earlier time.")
        subject = find_subject(session, self.asset, self.column, past=self.at is not None)
        return why(session, *subject, at, moment(self.since), evidence=self.evidence)


class DiffRequest(Query[Diff], kw_only=True):
    """The edges, columns, code and owners that came, went or changed between two times."""

    route = "diff"
    right = Right.READ
    tool = Tool("The edges, columns, code and owners that changed between two times, everywhere or around an asset.")
    start: Annotated[str, Argument("The earlier time, in ISO 8601.")] = msgspec.field(name="from")
    to: TimeField = None
    asset: AssetField | None = None

    def read(self, session: Session) -> Diff:
        from headwater.answers.why.diff import diff

        start, end = times.asked(self.start), times.now() if self.to is None else times.asked(self.to)
        if start > end:
            raise UsageError("--from is later than --to, which by default is now.", hint="Give the earlier time first.")
        root = None if self.asset is None else find_asset(session, self.asset, past=True).asset
        return diff(session, start, end, root)


class WhyMethods(HubBase):
    def why(
        self,
        asset: StrPath,
        *,
        column: str | None = None,
        at: Time | None = None,
        since: Time | None = None,
        evidence: bool = False,
    ) -> Diagnosis:
        """Why an asset's latest version may be wrong. `since` is when it was last known to be right."""
        return self.backend.call(WhyRequest(self._asset_name(asset), column, time_text(at), time_text(since), evidence))

    def diff(self, asset: StrPath | None = None, *, from_: Time, to: Time | None = None) -> Diff:
        """What changed between two times, in the whole graph or upstream and downstream of an asset."""
        located = None if asset is None else self._asset_name(asset)
        return self.backend.call(DiffRequest(start=time_text(from_) or "", to=time_text(to), asset=located))
