"""`impact` and `gaps`."""

from collections.abc import Mapping, Sequence

from headwater import settings
from headwater.answers.assets.columns import find_subject
from headwater.hub.operation import AssetField, ColumnField, CountField, TimeField, Tool, UsesQuery
from headwater.hub.operations.arguments import StrPath, Time, moment, time_text
from headwater.hub.operations.base import HubBase
from headwater.model.access import Right
from headwater.model.errors import UsageError
from headwater.model.results.findings import GapReport, Impact, WeaknessKind
from headwater.store.db.database import Session


class ImpactRequest(UsesQuery[Impact]):
    """All that is affected downstream of an asset or a column, with its owners."""

    route = "impact"
    right = Right.READ
    tool = Tool("""What breaks if an asset or column changes: all it affects, reports first, with paths and owners.

        `effect` says whether a job would fail or values would change. `jobs` has those that write nothing too.
        The answer is complete only if `blind_spots` is empty.
        """)
    asset: AssetField
    column: ColumnField = None
    at: TimeField = None

    def read(self, session: Session) -> Impact:
        from headwater.answers.impact.affected import impact
        from headwater.answers.usage.reads import usage_of

        found = impact(
            session, *find_subject(session, self.asset, self.column, past=self.at is not None), moment(self.at)
        )
        found.usage = usage_of(session, [found.root], found.column).get(found.root)
        read = usage_of(session, [each.fqn for each in found.assets])
        for each in found.assets:
            each.usage = read.get(each.fqn)
        return found


class GapsRequest(UsesQuery[GapReport]):
    """Where the graph is not to be trusted, the most used first."""

    route = "gaps"
    right = Right.READ
    tool = Tool(
        "Where the lineage is not to be trusted, the most used first and missing owners last.", defaults={"limit": 50}
    )
    kind: WeaknessKind | None = None
    limit: CountField | None = None

    def read(self, session: Session) -> GapReport:
        from headwater.answers.impact.gaps import gaps

        if (self.limit or 0) < 0:
            raise UsageError(f"The limit is {self.limit}.", hint="Give 0 or more.")
        return gaps(session, self.kind, self.limit)


class ImpactMethods(HubBase):
    def impact(
        self,
        asset: StrPath,
        *,
        column: str | None = None,
        at: Time | None = None,
        notify: bool = False,
        dry_run: bool = False,
        webhook: str | Sequence[str] | Mapping[str, str] | None = None,
        smtp: str | None = None,
        mail_from: str | None = None,
    ) -> Impact:
        """What breaks if an asset, or one of its columns, changes. `notify` tells the owners, from this process."""
        if not notify and (dry_run or webhook or smtp or mail_from):
            raise UsageError("--dry-run, --webhook, --smtp and --mail-from are for notices.", hint="Add --notify.")
        if notify and at is not None:
            raise UsageError("Notices go to today's owners, about today's graph.", hint="Leave out --at or --notify.")
        found = self.backend.call(ImpactRequest(self._asset_name(asset), column, time_text(at)))
        if notify:
            from headwater.publish.notices.messages import drafts
            from headwater.publish.notices.sending import Notifier

            given = settings.load(webhook=webhook, smtp=smtp, mail_from=mail_from)
            found.notices = Notifier(given, dry_run=dry_run).notify(drafts(found))
            found.unowned = [each.fqn for each in found.assets if not each.owners]
        return found

    def gaps(self, *, kind: WeaknessKind | None = None, limit: int | None = None) -> GapReport:
        """Where the graph is not to be trusted, the most used first."""
        return self.backend.call(GapsRequest(kind, limit))
