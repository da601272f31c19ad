"""Runs the followers beside the server, in the intake's quiet moments."""

import logging
import threading
import time
from collections.abc import Callable

from headwater.model.errors import HeadwaterError

_POLL_SECONDS = 0.5
_MOST_DEFERRED_SECONDS = 10

_logger = logging.getLogger(__name__)


class Background(threading.Thread):
    def __init__(self, work: Callable[[], None], is_busy: Callable[[], bool]) -> None:
        super().__init__(name="headwater-followers", daemon=True)
        self._work, self._is_busy = work, is_busy
        self.stopping = threading.Event()

    def run(self) -> None:
        last_done, pause = time.monotonic(), _POLL_SECONDS
        while not self.stopping.wait(pause):
            if self._is_busy() and time.monotonic() - last_done < _MOST_DEFERRED_SECONDS:
                continue
            try:
                self._work()
                pause = _POLL_SECONDS
            except Exception as error:  # the work is still there, and is tried again
                pause = _MOST_DEFERRED_SECONDS
                if not self.stopping.is_set():
                    _logger.warning("Background work failed: %s", error, exc_info=not isinstance(error, HeadwaterError))
            last_done = time.monotonic()
