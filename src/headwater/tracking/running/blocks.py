"""`headwater.track`: follows the frames of one block of code."""

import linecache
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from types import TracebackType
from typing import Any, Self

from headwater.model.errors import UsageError
from headwater.tracking.adapters.files import unseen
from headwater.tracking.capture import hidden, patching, recording, transactions
from headwater.tracking.capture.recording import Recording
from headwater.tracking.capture.unfollowed import LoadedLibraries
from headwater.tracking.running import events, runs, subprocesses
from headwater.tracking.running.runs import TrackedRun
from headwater.tracking.running.sending import WAIT_SECONDS, HubColumns
from headwater.tracking.script import sites

_lock = threading.RLock()


def begin(run: TrackedRun, variables: dict[str, Any]) -> Recording:
    """`variables` are the script's, and show which libraries it imported beforehand."""
    found = Recording()
    found.columns_in_hub = HubColumns(run.receiver).of
    found.unfollowed_libraries = LoadedLibraries(variables).unfollowed
    with _lock:
        subprocesses.expect(run, found)
        recording.active.append(found)
        if len(recording.active) == 1:
            patching.install()
    return found


def stop(found: Recording) -> None:
    with _lock:
        recording.active.remove(found)
        if not recording.active:
            patching.remove()


def finish(run: TrackedRun, found: Recording, error: BaseException | None) -> Recording:
    """Gives what was reported."""
    if recording.active == [found]:
        transactions.settle(is_exiting=error is not None or run in runs.whole_process)
    stop(found)
    if found.process != os.getpid():  # a forked child leaves the run to its parent
        return found
    subprocesses.collect(found)
    unseen.note_changed_files(found, run.code[0] if run.code else "")
    news = found.news()
    run.end(events.datasets(news), error)
    return news


def guarded(action: Callable[[], object]) -> None:
    """A fault in the tracking never breaks the script."""
    try:
        action()
    except Exception as error:
        with suppress(Exception):
            recording.fault("the run's report", error)


class Tracked:
    """What `headwater.track` gives."""

    def __init__(self, run: TrackedRun) -> None:
        self._run = run
        self._recording: Recording | None = None
        self.run_id = run.id
        self.gaps: list[str] = []
        """Once the block has ended: a line for each place where the lineage falls short."""

    def __enter__(self) -> Self:
        if self._recording:
            raise UsageError("This block has been entered already.", hint="Call headwater.track() again.")
        self._outer = runs.enclosing.get(), recording.in_context.get()
        if not hidden.IS_SUPPORTED:
            self.gaps = [hidden.UNSUPPORTED]
            # Not `warnings.warn`, which a script may have turned into an error.
            guarded(lambda: print(f"headwater: warning: {hidden.UNSUPPORTED}", file=sys.stderr))
            return self
        caller = sys._getframe(1).f_globals
        guarded(lambda: sites.adopt_package(caller.get("__name__", "")))
        guarded(lambda: self._start(caller))
        return self

    def _start(self, variables: dict[str, Any]) -> None:
        if frame := sites.script_frame(sys._getframe()):
            name = frame.f_code.co_filename
            text = "".join(linecache.getlines(name)).encode(errors="replace") or frame.f_code.co_code
            self._run.code = os.path.abspath(name) if os.path.isfile(name) else "", runs.hash_of(text)
        self._run.emit("START")
        # It waits here, so that no thread of ours is at work when the block forks.
        self._run.queue.send(WAIT_SECONDS)
        self._recording = begin(self._run, variables)
        runs.enclosing.set(self._run)
        recording.in_context.set(self._recording)

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        runs.enclosing.set(self._outer[0])
        recording.in_context.set(self._outer[1])
        guarded(lambda: self._stop(error))

    def _stop(self, error: BaseException | None) -> None:
        if self._recording:
            self.gaps = list(events.summary(finish(self._run, self._recording, error)))
            self._run.queue.send(WAIT_SECONDS)
