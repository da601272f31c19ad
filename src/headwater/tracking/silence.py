"""Keeps the tracking's own work from showing in the script's warnings."""

import threading
import warnings
from typing import Any, cast


class Silence:
    """Silences this thread's warnings. `catch_warnings` would make the script's own show a second time."""

    def __enter__(self) -> None:
        self._thread = threading.get_ident()
        self._filter: Any = ("ignore", self, Warning, None, 0)
        self._filters = cast(list[Any], warnings.filters)
        self._filters.insert(0, self._filter)

    def match(self, _: str) -> bool:
        return threading.get_ident() == self._thread

    def __exit__(self, *_: object) -> None:
        if self._filter in self._filters:
            self._filters.remove(self._filter)
