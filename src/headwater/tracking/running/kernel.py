"""`%load_ext headwater`: tracks a live kernel.

A kernel may live for days, and a run's edges appear only when it completes. So each cell that reads, writes or fails is
a run of the notebook's job.
"""

import sys
import time
import uuid
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from headwater.model import times
from headwater.model.errors import UsageError
from headwater.tracking.adapters.files import unseen
from headwater.tracking.capture import hidden
from headwater.tracking.notebooks import discovery, documents
from headwater.tracking.notebooks.cells import CellWatcher
from headwater.tracking.running import blocks, events, runs, subprocesses
from headwater.tracking.running.sending import WAIT_SECONDS

_UNNAMED = "notebook"
_tracked: list["TrackedKernel"] = []


class TrackedKernel:
    def __init__(self, shell: Any) -> None:
        self._shell, self._folder = shell, Path.cwd()
        self._path: Path | None = None
        self._ran: set[str] = set()
        self._said: set[str] = set()
        self._started = times.now()
        self._run = runs.new_run(_UNNAMED, "NOTEBOOK", None, None, None)
        self._recording = blocks.begin(self._run, shell.user_ns)
        self._watcher = CellWatcher(shell, self._starting)
        shell.events.register("post_run_cell", self._ended)

    def stop(self) -> None:
        self._shell.events.unregister("post_run_cell", self._ended)
        self._report(None)
        blocks.stop(self._recording)

    def _starting(self, info: Any) -> str:
        """Gives the cell's label. One that has not been saved is known only by its prompt."""
        self._started, text = times.now(), info.raw_cell.strip()
        self._ran.add(text)
        self._recording.started = time.time()  # what changed between two cells is someone else's work
        with suppress(OSError, UsageError):
            self._path = self._path or discovery.notebook_of(self._shell.user_ns, self._folder, self._ran)
            cells = documents.read(self._path).cells if self._path else []
            same = [cell for cell in cells if cell.id and cell.id == getattr(info, "cell_id", None)]
            for cell in same or [cell for cell in cells if cell.text.strip() == text]:
                return f"{self._file.name}, cell {cell.number}"
        return f"{self._file.name}, cell In[{self._shell.execution_count}]"

    @property
    def _file(self) -> Path:
        return self._path or self._folder / _UNNAMED

    def _ended(self, result: Any) -> None:
        if result and not self._watcher.depth:
            blocks.guarded(lambda: self._report(result.error_before_exec or result.error_in_exec))

    def _report(self, error: BaseException | None) -> None:
        subprocesses.collect(self._recording)
        unseen.note_changed_files(self._recording, str(self._file))
        news = self._recording.news(is_final=error is None)
        lines = list(events.shortfalls(news))
        if news.inputs or news.outputs or error:
            run = replace(self._run, name=runs.job_name(self._file), id=str(uuid.uuid4()))
            if self._file.is_file():
                run.code = str(self._file.resolve()), runs.hash_of(self._file.read_bytes())
            else:
                lines.append(f"This kernel's notebook was not found, so the job is named {run.name}.")
            run.emit("START", at=self._started)
            run.end(events.datasets(news), error)
            lines += run.queue.complaints(is_sent=run.queue.send(WAIT_SECONDS))
        for line in lines:
            if line not in self._said:
                print(events.printable(line), file=sys.stderr)
        self._said.update(lines)


def load(shell: Any) -> None:
    if not hidden.IS_SUPPORTED:
        print(f"headwater: warning: {hidden.UNSUPPORTED}", file=sys.stderr)
    elif not (runs.whole_process or _tracked):  # `headwater run` is tracking it already
        _tracked.append(TrackedKernel(shell))


def unload() -> None:
    while _tracked:
        _tracked.pop().stop()
