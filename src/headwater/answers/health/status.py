"""Whether a writer of an asset has failed, hangs or is late, or a test of the asset fails."""

from collections.abc import Iterator
from typing import NamedTuple

from headwater.answers.health import attempts
from headwater.answers.health.assets import AssetHistory, Histories
from headwater.answers.health.freshness import freshness
from headwater.model import times
from headwater.model.catalog.metadata import AssetMetadata
from headwater.model.events.run_errors import error_line
from headwater.model.results.findings import Reason
from headwater.model.results.views import Health
from headwater.store.db.database import Session


class Trouble(NamedTuple):
    reason: Reason
    health: Health
    began: int
    """The first of the failures in a row, or when the write fell due."""
    column: str | None = None
    is_warning: bool = False


class HealthChecker:
    """Checks the health of assets as of one moment."""

    def __init__(self, session: Session, at: int | None = None) -> None:
        self._now = times.now() if at is None else at
        self.histories = Histories(session, times.AFTER_ALL if at is None else at)

    def health(self, metadata: AssetMetadata) -> Health:
        self.histories.load([metadata.fqn])
        history = self.histories[metadata.fqn]
        worst = next(self.troubles(history), None)
        health = worst.health if worst else Health("ok" if history.versions else "unknown")
        health.written_at = freshness(history, self._now).last_written_at
        return health

    def troubles(self, history: AssetHistory) -> Iterator[Trouble]:
        """The worst first. An asset whose job failed or hangs is not called late as well."""
        fresh, until = freshness(history, self._now), self.histories.at
        unresolved = [
            (w, each) for w in history.writers for each in attempts.unresolved(self.histories, history, w, until)
        ]
        late = next((each for each in fresh.writers if each.late), None)
        if failed := [each for _, each in unresolved if each.ended is not None]:
            last = max(failed, key=lambda each: each.began)
            yield Trouble("failed_run", self._failure(last), min(each.began for each in failed))
        yield from self._failed_tests(history)
        if failed:
            return
        if hung := [
            (writer, each)
            for writer, each in unresolved
            if attempts.is_hung(writer, each, self._now, is_awaited=bool(late))
        ]:
            writer, attempt = hung[-1]
            detail = attempts.hang_in_words(writer, attempt, self._now)
            health = Health("late", None, detail, fresh.last_written_at, attempt.run.job_label, attempt.run.run_id)
            yield Trouble("hung_run", health, attempt.began)
        elif late:
            usual = late.usual_interval_seconds or 0
            health = Health(
                "late", None, f"{late.job} usually writes it {times.every(usual)}.", late.last_written_at, late.job
            )
            yield Trouble("late", health, times.from_datetime(late.last_written_at) + round(usual * times.SECOND))

    def _failure(self, attempt: attempts.Attempt) -> Health:
        error, ended = attempts.error_of(self.histories, attempt), times.to_datetime(attempt.ended or attempt.began)
        return Health("failed", None, error and error_line(error), ended, attempt.run.job_label, attempt.run.run_id)

    def _failed_tests(self, history: AssetHistory) -> list[Trouble]:
        marks = [(mark, run) for run in self.histories.runs(history.notable) for mark in run.marks]
        failing: dict[tuple[str, str | None], Trouble | None] = {}
        for mark, run in sorted(marks, key=lambda each: each[0].time):
            for verdict in (
                each for access in mark.accesses if access.fqn in history.names for each in access.verdicts
            ):
                name, column = test = verdict.name, verdict.column
                detail, at = f"{name} on {column}" if column else name, times.to_datetime(mark.time)
                health = Health("test_failed", None, detail, at, run.job_label, run.run_id)
                began = earlier.began if (earlier := failing.get(test)) else mark.time
                is_warning = (verdict.severity or "").lower().startswith("warn")
                failing[test] = (
                    None if verdict.success else Trouble("failed_assertion", health, began, column, is_warning)
                )
        return [each for each in failing.values() if each]
