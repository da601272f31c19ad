"""Runs one configured source. Whatever goes wrong is its result, so that the others still run."""

import os
import subprocess
import time
from collections.abc import Callable

from headwater.hub.operations.intake.configured import group_of
from headwater.hub.operations.intake.ingest import IntakeMethods
from headwater.hub.operations.intake.profile import ProfileMethods
from headwater.hub.operations.intake.pull import PullMethods
from headwater.hub.operations.sync.states import RecordSyncRequest
from headwater.ingest.tally import Tally
from headwater.model import limits, times
from headwater.model.errors import HeadwaterError, UsageError, shortened
from headwater.model.masking import mask_text
from headwater.model.results.lineage import IngestReport
from headwater.model.results.sync import SourceResult, SourceState
from headwater.settings import load
from headwater.settings.sources import ConfiguredSource
from headwater.sources import SQL_NAMING

OnSource = Callable[[str, SourceResult | None], None]
"""Hears a source's name when it starts, and again with its result."""


class SourceRunner(IntakeMethods, ProfileMethods, PullMethods):
    def _sync_one(self, source: ConfiguredSource, on_source: OnSource | None) -> SourceResult:
        if on_source:
            on_source(source.name, None)
        began, clock, report = times.to_datetime(times.now()), time.monotonic(), None
        try:
            _run_first(source)
            report = self._read(source)
            error = _rejections(report)
        except HeadwaterError as fault:
            where = source.where if fault.where == "--set" else fault.where
            error = " ".join(filter(None, [where and f"{where}:", fault.what, fault.hint, *fault.candidates]))
        except Exception as fault:  # a plug-in or a driver can raise anything
            error = f"{type(fault).__name__}: {fault}"
        error = error and shortened(mask_text(source.with_references(error)), 600)
        seconds = round(time.monotonic() - clock, 3)
        state = SourceState(
            project=source.project,
            name=source.name,
            command=source.command,
            every=source.every,
            owners=source.owners,
            tried_at=began,
            seconds=seconds,
            error=error,
        )
        self.backend.call(RecordSyncRequest(state))
        result = SourceResult(source.name, source.command, "failed" if error else "ok", seconds, error, report)
        if on_source:
            on_source(source.name, result)
        return result

    def _read(self, source: ConfiguredSource) -> IngestReport:
        targets, flags = source.targets, source.flags
        if source.command == "pull":
            return self.pull(targets[0], set=flags)
        if source.command == "ingest":
            keys = flags.keys() - {"format", "encoding", *(each.name for each in SQL_NAMING)}
            return self._ingest([group_of(source)], load().for_sources(), Tally(None), keys=keys)
        return self.scan(targets, **flags) if source.command == "scan" else self.profile(targets, **flags)


def _run_first(source: ConfiguredSource) -> None:
    if not source.before:
        return
    where = f"`{shortened(' '.join(source.before))}`"
    if not source.before_in.is_dir():
        raise UsageError("There is no such folder.", where=str(source.before_in), hint="Correct `before_in`.")
    try:
        done = subprocess.run(
            source.before,
            cwd=source.before_in,
            env={"DO_NOT_TRACK": "1"} | os.environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=limits.BEFORE_SECONDS,
        )
    except OSError as error:
        raise UsageError(
            f"It can't be run: {error.strerror}.", where=where, hint="Install it, or put it on PATH."
        ) from None
    except subprocess.TimeoutExpired:
        raise UsageError(f"It ran for over {limits.BEFORE_SECONDS:,} seconds.", where=where) from None
    if done.returncode:  # its output may hold secrets, so it is not kept
        raise UsageError(f"It ended with status {done.returncode}.", where=where, hint="Run it yourself to see why.")


def _rejections(report: IngestReport) -> str | None:
    if not report.rejected:
        return None
    first = next((f" {each.where}: {each.cause}" for each in report.problems if each.kind == "rejected"), "")
    return f"{report.rejected:,} rejected.{first}"
