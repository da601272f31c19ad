"""Stops a question at its deadline, wherever in Python it is, so that no loop has to watch the clock.

One thread watches the questions in progress, and raises an exception in one that is late, as Ctrl-C would.
It waits while that one is in code that must not be cut short. The databases stop their own statements.
"""

import gc
import math
import os
import sys
import threading
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from time import monotonic, sleep
from types import FrameType
from typing import TypeVar

from headwater.model.errors import DeadlineError

A = TypeVar("A")

RAISE_THE_SETTING = "raise the setting query_seconds (HEADWATER_QUERY_SECONDS)."
_PAUSE_SECONDS = 0.02
# Modules that import, clean up, hold locks or connections, or write files.
_NOT_CUT_SHORT = (
    *("importlib", "contextlib", "threading", "concurrent", "logging", "httpx"),
    *("headwater.store.db", "headwater.store.state.keyring", "headwater.workers", "headwater.outputs"),
)

_deadline = ContextVar("deadline", default=math.inf)


class OverdueError(BaseException):
    """The time is up. It is no `Exception`, so that the analyser can't take it for a fault in the SQL."""


def deadline() -> float:
    """That of the question in progress, by `time.monotonic`. It is infinite if there is none."""
    return _deadline.get()


def too_late(seconds: float, where: str | None) -> DeadlineError:
    what = f"The question took longer than {seconds:g} s, and was stopped."
    return DeadlineError(what, where=where, hint=f"Ask for less, or {RAISE_THE_SETTING}")


def within(seconds: float, work: Callable[[], A], where: str | None = None) -> A:
    """Raises `DeadlineError` if the work takes longer. 0 means no deadline."""
    try:
        return copy_context().run(_watchdog.watch, work, monotonic() + seconds) if seconds else work()
    except OverdueError:
        raise too_late(seconds, where) from None


class _Watchdog:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock, self._is_running = threading.Lock(), False
        self._watched: dict[int, tuple[FrameType, float]] = {}
        """By thread: the frame of `watch`, and its deadline."""

    def watch(self, work: Callable[[], A], until: float) -> A:
        if deadline() < math.inf:  # it is part of another question
            return work()
        _deadline.set(until)
        thread = threading.get_ident()
        try:
            with self._lock:
                self._watched[thread] = sys._getframe(), until
                if not self._is_running:
                    threading.Thread(target=self._run, name="deadlines", daemon=True).start()
                    self._is_running = True
            return work()
        finally:
            with self._lock:  # so that nothing is raised once this has returned
                self._watched.pop(thread, None)

    def _run(self) -> None:
        while True:
            sleep(_PAUSE_SECONDS)
            with self._lock:
                if not self._watched:
                    self._is_running = False
                    return
                for thread, (start, until) in self._watched.items():
                    if monotonic() > until:
                        _interrupt(thread, start)


def _interrupt(thread: int, start: FrameType) -> None:
    """Does nothing unless the thread is in the work that `start` called, and that may be cut short."""
    import ctypes

    frame = _frame_of(thread)
    if frame is start:
        return
    while frame and frame is not start and not frame.f_globals.get("__name__", "").startswith(_NOT_CUT_SHORT):
        frame = frame.f_back
    if frame is start:
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(OverdueError))


def _frame_of(thread: int) -> FrameType | None:
    """In Python 3.11, a garbage collection during `_current_frames` can deadlock the process (CPython's gh-106883)."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return sys._current_frames().get(thread)
    finally:
        if was_collecting:
            gc.enable()


_watchdog = _Watchdog()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_watchdog.reset)
