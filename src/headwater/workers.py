"""Runs functions in other processes, and kills one that is stopped or past its deadline.

loky starts them, since it neither forks nor runs the caller's script again. Each has a connection of its own: an
executor's shared queue hangs for good if a worker dies halfway through a reply.
"""

import gc
import math
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any, Self

from headwater import deadlines
from headwater.model import limits
from headwater.model.errors import UnavailableError

_LONGEST_POLL_SECONDS = 86_400
_WATCH_SECONDS = 0.2

_starting = threading.Lock()


class WorkerStoppedError(UnavailableError):
    def __init__(self, *, is_overdue: bool = False) -> None:
        what = "took too long" if is_overdue else "was stopped, perhaps for memory"
        hint = "Run the same command again: what was stored is kept, and counts as duplicates."
        super().__init__(f"A worker process {what}.", hint=hint)
        self.is_overdue = is_overdue


def can_start_workers() -> bool:
    """Not in a frozen program, in a worker of `multiprocessing.Pool`, or while Python shuts down."""
    is_python = os.path.basename(sys.executable or "").lower().startswith("python")
    return is_python and not multiprocessing.current_process().daemon and threading.main_thread().is_alive()


def usable_cores() -> int:
    """Within the process's affinity and its container's CPU quota."""
    import loky

    return int(loky.cpu_count()) if can_start_workers() else 1


class Worker:
    """A process that runs one call at a time. Once it has raised `WorkerStoppedError`, close it and start another."""

    def __init__(self, *, is_background: bool = False) -> None:
        from loky.backend import get_context

        context = get_context("loky")
        self._deadline: float | None = None
        self._is_overdue = False
        self._closed = threading.Event()
        self._in_use = threading.Lock()
        self.is_stopped = False
        """Whether it owes an answer and is suspended, as by SIGSTOP."""
        try:
            self._connection, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=(theirs, os.getpid(), is_background), daemon=True)
            with theirs, _safe_path():
                self._process.start()
        except OSError as error:
            raise WorkerStoppedError from error
        self.pid: int = self._process.pid
        threading.Thread(target=self._watch, name="headwater-watch", daemon=True).start()

    def submit(self, function: Callable[..., object], *arguments: object, seconds: float) -> None:
        """The function must be importable. The worker is killed if `result` has not come in that many seconds."""
        self._deadline = time.monotonic() + seconds
        with self._talking():
            self._connection.send((function, arguments))

    def result(self) -> Any:
        with self._talking():
            left = deadlines.deadline() - time.monotonic()
            if left < math.inf and not self._connection.poll(min(max(0, left), _LONGEST_POLL_SECONDS)):
                raise deadlines.OverdueError
            result = self._connection.recv()
        self._deadline = None
        return result

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            with self._in_use:
                yield
        except (EOFError, OSError):
            raise WorkerStoppedError(is_overdue=self._is_overdue) from None

    def _watch(self) -> None:
        """Killing it closes its end of the connection, which frees whoever waits there, and its database locks."""
        running_at = time.monotonic()
        while not self._closed.wait(_WATCH_SECONDS):
            deadline, now = self._deadline, time.monotonic()
            self.is_stopped = deadline is not None and _is_suspended(self.pid)
            running_at = running_at if self.is_stopped else now
            if deadline is not None and (now > deadline or now - running_at > limits.STOPPED_WORKER_SECONDS):
                self._is_overdue = not self.is_stopped
                self.kill()
                return

    def kill(self) -> None:
        with suppress(OSError):
            if self._process.exitcode is None:
                os.kill(self.pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    def close(self) -> None:
        """Any thread may call it: one that waits for a result gets `WorkerStoppedError`."""
        self._closed.set()
        self.kill()
        with self._in_use:
            self._process.join()
            self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def _safe_path() -> Iterator[None]:
    """Otherwise a new Python imports from the current folder, where the user's `random.py` would break it."""
    with _starting:
        is_ours = not os.environ.get("PYTHONSAFEPATH")
        if is_ours:
            os.environ["PYTHONSAFEPATH"] = "1"
        try:
            yield
        finally:
            if is_ours:
                del os.environ["PYTHONSAFEPATH"]


def _is_suspended(pid: int) -> bool:
    """Where the system can't tell, the deadline does."""
    with suppress(AttributeError, ChildProcessError):
        return os.waitid(os.P_PID, pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT) is not None
    return False


def _end_with(parent: int) -> None:
    """A closed connection tells only an idle worker. One that waits for a lock would write after its parent's end."""
    while os.getppid() == parent:
        time.sleep(_WATCH_SECONDS)
    os._exit(0)


def _serve(connection: Connection, parent: int, is_background: bool) -> None:
    threading.Thread(target=_end_with, args=[parent if os.name == "posix" else os.getppid()], daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    with suppress(OSError):
        os.dup2(2, 1)  # the parent's stdout may be JSON
    if is_background and hasattr(os, "nice"):
        os.nice(10)
    gc.set_threshold(200_000, 20, 100)
    with suppress(EOFError, ConnectionError):
        while True:
            function, arguments = connection.recv()
            connection.send(function(*arguments))
