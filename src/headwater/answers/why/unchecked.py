"""Lists what `why` could not check, so that "no suspects" is not mistaken for an all-clear."""

from collections.abc import Iterator

from headwater.answers.health.assets import AssetHistory
from headwater.answers.health.writers import AssetWriter
from headwater.answers.why.inquiry import Inquiry
from headwater.answers.why.values import ValueInquiry
from headwater.model import times
from headwater.model.health.volumes import FEWEST_COUNTS
from headwater.model.results.findings import Unchecked

_OF_VALUES = {
    "has no profile": "The values were not looked at, since they have no profile. Run `headwater profile` each night.",
    "has not been profiled since it was written": "The values have not been profiled since they were last written.",
    "has too few profiles": "There are too few profiles to tell what is usual. `profile --by` can work out past days.",
}
_ONLY_COUNTS = "Some columns are sensitive or have few values, so only their nulls and distinct values were checked."
_DOUBTFUL = (
    "A load failed, was unusual or ran twice, and later ones may not have replaced it. If the job appends,"
    " that may be the cause. Use --since to check a failed or unusual one."
)


def unchecked(inquiry: Inquiry, values: ValueInquiry) -> Iterator[Unchecked]:
    case = inquiry.case
    histories = [inquiry.histories[asset] for asset in sorted(inquiry.feeds)]
    written = [history for history in histories if history.versions]
    writers = [
        (history, writer) for history in written for writer in history.expected(case.made) or history.writers[:1]
    ]
    writers = [(history, writer) for history, writer in writers if writer.versions]
    gaps = {each.asset: values.gap(each.asset) for each in histories}
    lacking: dict[str, list[AssetHistory]] = {
        **{what: [each for each in histories if gaps[each.asset] == gap] for gap, what in _OF_VALUES.items()},
        _ONLY_COUNTS: [each for each in histories if values.has_only_counts(each.asset)],
        "No successful run is known, so delays and counts can't be judged.": [
            each for each in histories if not each.versions and not each.has_metrics
        ],
        "No successful run is known, so only what profiles, scans and readers report was checked.": [
            each for each in histories if not each.versions and each.has_metrics
        ],
        "A writer has too few runs to tell whether it is late.": [
            *(each for each, writer in writers if len(writer.occasions(len(writer.versions) - 1)) < 4),
            *(each for each in written if any(_may_be_silent(each, w, case.made) for w in each.writers)),
        ],
        "A writer reports too few row counts.": [
            each
            for each, writer in writers
            if gaps[each.asset] and (writer.versions[-1].rows is None or len(writer.versions) <= FEWEST_COUNTS)
        ],
        "A writer has less than a week of row counts, so only a large change would show.": [
            each for each, w in writers if w.versions[-1].rows and 0 < w.moments[-1] - w.moments[0] < times.WEEK
        ],
        "No schema is reported.": [each for each in written if not each.has_schema],
        "A writer reports no SQL or code, so a change of code would not show.": [
            each for each, writer in writers if not (writer.versions[-1].code or _has_declared_job(each))
        ],
        "A writer's SQL is kept without its literals, so a changed constant would not show.": [
            each for each, writer in writers if case.modes.hides_literals(writer.versions[-1])
        ],
        _DOUBTFUL: [each for each in written if each.asset in inquiry.doubtful],
        "A writer stopped over 30 days ago, so it is no longer expected to run.": [
            each
            for each in written
            if len(each.writers) > 1
            and any(
                w.has_cadence(case.made) and w.retired < w.moments[-1] and each.is_forgotten(w, case.made)
                for w in each.writers
            )
        ],
        "There are too many runs in the period, so only the latest were checked.": [
            each for each in written if each.read_from > case.recent
        ],
    }
    for what, group in lacking.items():
        if group:
            yield Unchecked(what, list(dict.fromkeys(each.asset for each in group)))
    if case.since is None:
        what = (
            f"Changes before {times.in_words(case.recent)} were mostly not checked. Use --since to look further back."
        )
        yield Unchecked(what, [each.asset for each in histories])


def _may_be_silent(history: AssetHistory, writer: AssetWriter, at: int) -> bool:
    """It has written more than once, though not often enough to be expected."""
    return len(writer.occasions(writer.latest(at))) > 1 and not (
        writer.has_cadence(at) or history.has_ended(writer, at)
    )


def _has_declared_job(history: AssetHistory) -> bool:
    """A scan or a profile declares an asset too, but has no job and so no code."""
    return history.is_declared and any(shape.job_label for _, shape in history.descriptions)
