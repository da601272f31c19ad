"""Any file object that is open for writing. Whoever calls its `write`, the script's call says what goes in."""

import os
import sys
from collections.abc import Callable
from functools import partial
from types import FrameType, MethodType
from typing import Any
from weakref import ref

from headwater.model.names.paths import is_data_file
from headwater.sources.names.datasets import Dataset
from headwater.tracking.adapters.files import csv_writers
from headwater.tracking.capture import file_io, patching, recording, scratch
from headwater.tracking.capture.calls import state
from headwater.tracking.capture.hidden import SHOWN, hidden
from headwater.tracking.flows import ASSUMED, NOTHING, Columns, Flow, FlowGap, opaque
from headwater.tracking.script import contents, sites

_PLAIN = "It is written by plain Python or by a library that is not followed."
_UNSEEN = "What is written to this file was not seen."
_STORED_OBJECTS = (".pkl", ".pickle", ".joblib", ".npy", ".npz", ".yaml", ".yml", ".dat", ".log", ".html")
_ALWAYS_SEARCHED = 4
_MOST_SEARCHES = 64


class WrittenFile:
    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self._is_described = dataset, False
        self._header: list[str] = []
        self._settled: object = None
        """The script's latest call that needed no search."""
        self._searched: dict[tuple[int, int, int], tuple[int, int, Flow]] = {}
        """By the place of the call and of its caller: how often, and how things stood the last time."""

    def note_write(self, data: object) -> None:
        """A loop's call is searched again only if other data has left a frame since."""
        frame: Any = sys._getframe(1)  # the wrapper is hidden
        place = frame.f_code, frame.f_lasti, frame.f_back and frame.f_back.f_lasti, sites.escapes.count
        if (place == self._settled and not _waiting) or (frame := sites.script_frame(frame)) is None:
            return
        while _waiting and (waiting := _waiting.pop(0)):
            if waiting[0] == (frame.f_code, frame.f_lineno):
                waiting[1](self.dataset, not self._is_described)
                self._is_described = True
        if self._is_described:
            return
        key = id(frame.f_code), frame.f_lasti, frame.f_back.f_lasti if frame.f_back else 0
        escapes = sites.escapes
        times, count, everything = self._searched.get(key, (0, 0, NOTHING))
        is_same = count == escapes.count or (times > _MOST_SEARCHES and everything is escapes.everything)
        if is_same and times >= _ALWAYS_SEARCHED:
            self._settled = place if place[0] is frame.f_code else None
            return
        is_first, self._searched[key] = not self._searched, (times + 1, escapes.count, escapes.everything)
        state.busy = True
        try:
            self._search(data, frame, is_first=is_first)
        finally:
            state.busy = False

    def _search(self, data: object, frame: FrameType, *, is_first: bool) -> None:
        if columns := file_io.columns_in(data):
            return record_columns(self.dataset, columns)
        if _has_columns(self.dataset) and not sites.is_script(patching.caller_file("csv", "json")):
            return None  # a frame's writer has said what is in the file, and its library is only saving that
        if is_first and (header := csv_writers.header_in(data, frame)):
            self._header = header
            return record(self.dataset, None)
        flow = contents.of_call(frame)
        if flow and (columns := csv_writers.columns_written(self._header, frame, flow)):
            return record_columns(self.dataset, columns)
        return record(self.dataset, flow)


_files: dict[int, tuple[WrittenFile, object]] = {}
"""By the id of the file object, with the weak reference that removes it."""
_waiting: list[tuple[object, Callable[[Dataset, bool], None]]] = []


def on_next_write(describe: Callable[[Dataset, bool], None]) -> None:
    """If the script's line in hand writes to a file, this says what is in it. It is told whether it is the first to."""
    if frame := sites.script_frame():
        line = frame.f_code, frame.f_lineno
        _waiting[:] = [*(each for each in _waiting if each[0] == line), (line, describe)]


def _has_columns(dataset: Dataset) -> bool:
    outputs = recording.current().outputs
    return dataset in outputs and bool(outputs[dataset].columns)


def record(dataset: Dataset, flow: Flow | None, *, replaces: bool = False, reason: str = _PLAIN) -> None:
    """Only the datasets are kept, as assumed. None stands for constants."""
    assumed = NOTHING if flow is None else opaque(flow, FlowGap(sites.location(), reason))
    output = recording.write(dataset, Columns([], assumed), None, None, replaces=replaces)
    output.is_scratch |= not output.columns and scratch.has_scratch_name(dataset)


def record_columns(dataset: Dataset, columns: Columns, *, replaces: bool = False) -> None:
    recording.write(dataset, columns, [(name, None) for name, _ in columns.named], None, replaces=replaces)


def opened(dataset: Dataset, file: object, mode: str) -> None:
    if not any(letter in mode for letter in "wax+"):
        if dataset.namespace != "file" and file is not None:
            file_io.name_file(file, dataset)
        return _read(dataset)
    found = recording.current()
    if mode.strip("bt+") in ("w", "x") and (old := found.outputs.get(dataset)) and not old.was_read:
        recording.withdraw(dataset)
    if "r" in mode:
        _read(dataset)
    elif not scratch.has_scratch_name(dataset):
        found.opened[dataset] = opaque(contents.here(), FlowGap(sites.location(), _UNSEEN))
    return watch(file, dataset) if file is not None else None


def _read(dataset: Dataset) -> None:
    own = recording.current().outputs.get(dataset)
    name = os.path.basename(dataset.name)
    is_data = (is_data_file(name) or name.endswith(_STORED_OBJECTS)) and sites.is_script(dataset.name)
    if own:
        own.was_read = True
    if own or (is_data and (name.endswith(".log") or not scratch.has_scratch_name(dataset))):
        sites.escape(frozenset([(dataset, None, ASSUMED)]), is_exact=False)


def watch(file: object, dataset: Dataset) -> None:
    file_io.name_file(file, dataset)
    _files[id(file)] = WrittenFile(dataset), ref(file, partial(_files.pop, id(file)))
    for name in ("write", "writelines"):
        owner = next((each for each in type(file).__mro__ if name in vars(each)), None)
        if owner and not isinstance(vars(owner)[name], _WatchedMethod):
            patching.replace(owner, name, _WatchedMethod(vars(owner)[name]))


class _WatchedMethod:
    """Gives the original method for every file but the watched ones, so a library's own writing loses no speed."""

    def __init__(self, original: Any) -> None:
        self._original, self._watching = original, _watching(original)

    def __get__(self, file: object, owner: type | None = None) -> Any:
        if id(file) in _files and not state.busy:
            return MethodType(self._watching, file)
        return self._original.__get__(file, owner)


def _watching(original: Any) -> Callable[..., Any]:
    @hidden
    def write(file: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            result = original(file, *args, **kwargs)
            if not state.busy and (known := _files.get(id(file))):
                try:
                    known[0].note_write(args[0] if args else None)
                except Exception as error:
                    recording.fault("a write to a file", error)
        finally:
            _ = SHOWN
        return result

    return write


def clear() -> None:
    _files.clear()
    contents.clear()
    _waiting.clear()
