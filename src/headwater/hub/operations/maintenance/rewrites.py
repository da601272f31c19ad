"""`prune`, `redact` and `rebuild`, which rewrite what the hub has stored."""

from headwater.hub.operation import Operation
from headwater.hub.operations.arguments import Time, time_text
from headwater.hub.operations.base import HubBase
from headwater.model import times
from headwater.model.access import Right
from headwater.model.log.redactions import RedactReport
from headwater.model.results.lineage import PruneReport, RebuildReport
from headwater.store.store import Store


class PruneRequest(Operation[PruneReport]):
    """Free old run history and heartbeats. It can't be undone."""

    route = "prune"
    right = Right.ADMINISTER
    before: str
    dry_run: bool = False
    force: bool = False

    def run(self, store: Store, sender: str | None) -> PruneReport:
        from headwater.store.pruning.pruner import prune

        return prune(store, min(times.asked(self.before), times.now()), sender, dry_run=self.dry_run, force=self.force)


class RedactRequest(Operation[RedactReport]):
    """Erase a text from all that the hub holds. It can't be undone."""

    route = "redact"
    right = Right.ADMINISTER
    text: str
    dry_run: bool = False

    def __repr__(self) -> str:
        return f"RedactRequest(text='***', dry_run={self.dry_run})"

    def run(self, store: Store, sender: str | None) -> RedactReport:
        from headwater.ingest.followers.search import update_index
        from headwater.receipts.sealing import Sealer
        from headwater.store.redaction import redactor, space

        if self.dry_run:
            return redactor.rehearse(store, self.text)
        sealer = Sealer(store)
        report = redactor.redact(store, self.text, sender, sealer.seal_within)
        sealer.seal()
        update_index(store)
        report.notes += space.overwrite(store)
        return report


class RebuildRequest(Operation[RebuildReport]):
    """Make the graph again from the log. Events get 503 meanwhile."""

    route = "rebuild"
    right = Right.ADMINISTER
    fold_paths: bool | None = None

    def run(self, store: Store, sender: str | None) -> RebuildReport:
        return store.rebuild(self.fold_paths, sender)


class RewriteMethods(HubBase):
    def prune(self, *, before: Time, dry_run: bool = False, force: bool = False) -> PruneReport:
        """Free the old runs and heartbeats that no answer about the present needs. Unlike the command, it doesn't ask.

        `force` also takes those that `publish` has not yet sent.
        """
        return self.backend.call(PruneRequest(time_text(before) or "", dry_run, force))

    def redact(self, text: str, *, dry_run: bool = False) -> RedactReport:
        """Erase a text, in any letter case, from all that the hub holds. Unlike the command, it doesn't ask.

        Events that wait for this hub in this machine's spool lose it too.
        """
        from headwater.hub import spool

        report = self.backend.call(RedactRequest(text, dry_run))
        report.spooled = spool.redact(self.backend.address, text, report.marker, dry_run=dry_run)
        return report

    def rebuild(self, *, fold_paths: bool | None = None) -> RebuildReport:
        """Make the graph again from the log. `fold_paths` changes that setting, for the past too."""
        return self.backend.call(RebuildRequest(fold_paths))
