"""Checks whether each writer of an asset had finished by the time that the asset was read."""

from bisect import bisect_right
from collections.abc import Iterator
from statistics import median

from headwater.answers.health import attempts
from headwater.answers.health.assets import AssetHistory
from headwater.answers.health.attempts import Attempt
from headwater.answers.health.writers import AssetWriter
from headwater.answers.why.signals import MOST_OF_A_KIND, Case, Finding, finding
from headwater.model import times
from headwater.model.events.run_errors import error_line
from headwater.model.health.cadence import AT_ONCE, is_overdue, occasions, usual_interval
from headwater.model.lineage.writes import Write
from headwater.model.times import in_words as when

_READS_COMPARED = 30
_NEARLY_ALWAYS = 0.85


def unfinished(
    case: Case, history: AssetHistory, writer: AssetWriter, until: int, *, is_late: bool
) -> Iterator[Finding]:
    """The runs that should have replaced the writer's version by some time: they failed, or hang."""
    number, at = writer.latest(until), case.histories.at
    replaced = writer.moments[number + 1] if number + 1 < len(writer.moments) else times.AFTER_ALL
    unresolved = attempts.unresolved(case.histories, history, writer, until)
    failed = [
        each
        for each in unresolved
        if each.ended is not None and (each.ended <= until or (each.ended <= case.made < replaced))
    ]
    if failed:
        yield failure(case, failed, writer.moments[number] if number >= 0 else None)
    running = [each for each in unresolved if each.ended is None]
    if running and attempts.is_hung(writer, running[-1], at, is_awaited=is_late):
        run, detail = running[-1].run, attempts.hang_in_words(writer, running[-1], at)
        yield finding("hung_run", 0.88, detail, run.job_label, run.run_id, running[-1].began)


def failure(case: Case, failed: list[Attempt], written: int | None = None) -> Finding:
    """Only a run that had ended before the root was made is named."""
    last = max(failed, key=lambda each: each.ended or 0)
    job, ended, error = last.run.job_label, last.ended or 0, attempts.error_of(case.histories, last)
    again = f" ({len(failed)} runs in a row)" * (len(failed) > 1)
    detail = f"{job} {'failed' if last.state == 'FAIL' else 'was aborted'} at {when(ended)}{again}"
    detail += f": {error_line(error).removesuffix('.')}." if error else "."
    if ended <= case.made:
        return finding("failed_run", 0.9, detail, job, last.run.run_id, ended)
    since = f"since {when(written)}" if written else "yet"
    detail = f"It has not been refreshed {since}, because {detail}"
    return finding("failed_run", 0.9, detail, job, last.run.run_id, ended).unnamed()


def is_due(writer: AssetWriter, at: int) -> bool:
    """Whether the time for its next version had come, without any grace."""
    return bool(is_overdue(writer.occasions(writer.latest(at)), at, is_strict=True))


def lateness(writer: AssetWriter, at: int, *, is_known: bool = False) -> Iterator[Finding]:
    moments = writer.occasions(writer.latest(at))
    if is_known or is_overdue(moments, at):
        usual = usual_interval(moments, 1)
        cadence = f" It usually does so {times.every(usual / times.SECOND)}." if usual else ""
        detail = f"By {when(at)}, {writer.label} had not written it since {when(moments[-1])}.{cadence}"
        yield finding("late", 0.7, detail, writer.label, None, moments[-1])


def staleness(writer: AssetWriter, reader: list[Write], job: str | None) -> Iterator[Finding]:
    """`reader` is the versions that the job wrote from the writer's asset, up to the one in question."""
    latest, number = reader[-1], writer.latest(reader[-1].began)
    following = writer.versions[number + 1] if number + 1 < len(writer.versions) else None
    if number < 0:
        is_stale = following is not None and len(reader) == 1
    else:
        written = writer.occasions(number)
        is_stale = bool(is_overdue(written, latest.began))
        if not (is_stale or writer.versions[number].streams or latest.began - written[-1] < AT_ONCE):
            is_stale = _missed(written, occasions(sorted(write.began for write in reader)), following)
    if not is_stale:
        return
    if following is None:
        yield from lateness(writer, latest.began, is_known=True)
        return
    had = f"the version of {when(writer.moments[number])}" if number >= 0 else "no known version"
    read = f"{job} had already started at {when(latest.began)}, and read {had}"
    detail = f"{writer.label} refreshed it too late, at {when(following.since)}: {read}."
    yield finding("late_input", 0.75, detail, job, latest.run, following.since)


def earlier_staleness(writer: AssetWriter, reader: list[Write], job: str | None, since: int) -> list[Finding]:
    """Of the reader's runs between a time and its latest."""
    found: list[Finding] = []
    usual = usual_interval(writer.occasions(len(writer.versions) - 1), 1) or 0
    for end in range(1, len(reader) - 1):
        read_at = reader[end].began
        number = writer.latest(read_at)
        if reader[end].since <= since or writer.is_punctual(number, read_at, reader[end - 1].began):
            continue
        # A longer pause is a missing load, and is reported as that.
        if 0 <= number < len(writer.moments) - 1 and writer.moments[number + 1] - writer.moments[number] < 1.75 * usual:
            found += staleness(writer, reader[: end + 1], job)
        if len(found) == MOST_OF_A_KIND:
            break
    return [each.aged() for each in found]


def _missed(written: list[int], reads: list[int], following: Write | None) -> bool:
    """Whether the last read found nothing new, where reads like it always have."""
    if len(reads) < 2:  # with no cadence to go by, a refresh that came just too late is all that tells
        return len(written) < 4 and following is not None and following.since - reads[-1] < reads[-1] - written[-1]
    # What a rerun of the source wrote yesterday is new to the reader, and may still not be today's.
    is_new = written[-1] > reads[-2]
    if is_new and (reads[-1] - written[-1]) * 2 < reads[-1] - reads[-2]:
        return False
    reads = [read for read in reads if read >= written[0]]
    found = [bisect_right(written, read) - 1 for read in reads]
    fresh = [number == 0 or found[number] != found[number - 1] for number in range(len(reads))]
    usual_reads = [number for number in range(len(reads) - 1) if number <= found.index(found[-1])][-_READS_COMPARED:]
    if not usual_reads:
        return False
    # A reader that is run twice in a day finds nothing new either.
    age = median(
        reads[number] - written[found[number]] for number in usual_reads if fresh[number] or number == usual_reads[0]
    )
    interval = usual_interval(written, 1) or usual_interval(reads, 1) or 0
    if reads[-1] - written[-1] <= age + interval * (0.5 if is_new else 0.75):
        return False
    if not is_new and reads[-1] - written[-1] < 0.95 * interval:
        return False
    slack = (usual_interval(reads, 1) or 0) // 2
    weeks = [
        fresh[number]
        for number, read in enumerate(reads[:-1])
        if number and reads[-1] - read > times.DAY and abs((reads[-1] - read + slack) % times.WEEK - slack) < slack
    ]
    if sum(fresh[number] for number in usual_reads) >= _NEARLY_ALWAYS * len(usual_reads):
        return len(weeks) < 2 or any(weeks)
    return len(weeks) >= 2 and all(weeks)
