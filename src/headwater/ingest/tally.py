"""Counts what became of the records of one `ingest`."""

import re
from collections.abc import Callable

from headwater.ingest.causes import cause_of
from headwater.model import limits
from headwater.model.results.lineage import IngestReport, Problem, WarningGroup


def add_counts(total: IngestReport, part: IngestReport) -> None:
    total.accepted += part.accepted
    total.duplicates += part.duplicates
    total.rejected += part.rejected
    total.ignored += part.ignored
    total.warnings += part.warnings


class Tally:
    def __init__(self, on_problem: Callable[[Problem], None] | None = None) -> None:
        self.report = IngestReport()
        self._on_problem = on_problem
        self._warned: set[tuple[str, str]] = set()
        self._groups: dict[str, WarningGroup] = {}

    def add(self, batch: IngestReport) -> None:
        report = self.report
        add_counts(report, batch)
        report.changes += batch.changes[: limits.PROBLEMS_LISTED - len(report.changes)]
        for problem in batch.problems:
            if problem.kind == "warning":
                self._group(problem)
                # A producer makes the same mistake in every event of a file.
                warning = re.sub(r"(:|, offset )\d+$", "", problem.where), problem.cause
                if warning in self._warned or len(self._warned) >= limits.PROBLEMS_LISTED:
                    continue
                self._warned.add(warning)
            if len(report.problems) < limits.PROBLEMS_LISTED:
                report.problems.append(problem)
            if self._on_problem:
                self._on_problem(problem)

    def _group(self, warning: Problem) -> None:
        if group := self._groups.get(cause := cause_of(warning.cause)):
            group.count += 1
        elif len(self._groups) < limits.PROBLEMS_LISTED:
            self._groups[cause] = group = WarningGroup(1, warning.where, warning.cause)
            self.report.warning_groups.append(group)
