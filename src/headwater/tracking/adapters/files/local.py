"""The standard library's ways to open, move and remove a file. Other libraries write through these."""

import builtins
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from types import ModuleType
from typing import Any

from headwater.sources.names.datasets import Dataset
from headwater.sources.names.locations import local_file
from headwater.tracking.adapters.files import moving, writing
from headwater.tracking.capture import file_io, patching, recording
from headwater.tracking.capture.calls import Call, LibraryOperation, Rule
from headwater.tracking.capture.wrappers import StandIn

_COPIES_OF_OPEN = {"bz2": "_builtin_open", "tarfile": "bltn_open", "IPython.core.interactiveshell": "io_open"}
_descriptors: dict[int, Dataset] = {}


def if_the_scripts(rule: Rule) -> Rule:
    return lambda call: rule(call) if recording.active and not patching.is_housekeeping() else None


def _dataset(place: Any) -> Dataset | None:
    """None for a pipe or a device."""
    if isinstance(place, int):
        known = _descriptors.get(place)  # the number may have been used again
        is_there = known and os.path.isfile(known.name)
        return known if known and is_there and os.path.samestat(os.fstat(place), os.stat(known.name)) else None
    path = None if isinstance(place, io.IOBase) else file_io.path_of(place)
    if not path or (os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))):
        return None
    return local_file(path)


def _opened(call: Call) -> None:
    place, mode = call.at(0, "file", "filename"), call.at(1, "mode") or "r"
    if (dataset := _dataset(place)) and not os.path.isdir(dataset.name):
        writing.opened(dataset, call.result, mode)


def _descriptor_opened(call: Call) -> None:
    flags = call.at(1, "flags")
    _descriptors.pop(call.result, None)
    is_written = flags & (os.O_WRONLY | os.O_RDWR) and call.kwargs.get("dir_fd") is None
    if is_written and (dataset := _dataset(call.at(0, "path"))) and os.path.isfile(dataset.name):
        _descriptors[call.result] = dataset
        writing.opened(dataset, None, "w" if flags & os.O_TRUNC else "a")


def _temporary(call: Call) -> None:
    made = call.result
    dataset = local_file(os.fsdecode(made[1] if call.name == "mkstemp" else getattr(made, "name", made)))
    recording.current().temporary.add(dataset)
    if call.name == "mkstemp":
        _descriptors[made[0]] = dataset
    elif call.name == "NamedTemporaryFile":
        file_io.name_file(made, dataset)
        writing.watch(made.file, dataset)


def _transfer(*, is_moved: bool) -> Callable[[Call], None]:
    def rule(call: Call) -> None:
        # shutil gives the name in the folder to which it has moved something.
        source, target = _dataset(call.at(0, "src")), _dataset(call.result or call.at(1, "dst"))
        if source and target and call.kwargs.get("src_dir_fd") is None:
            moving.copied(source, target, is_moved=is_moved)

    return rule


def _removed(call: Call) -> None:
    if call.kwargs.get("dir_fd") is None and (dataset := _dataset(call.at(0, "path"))):
        moving.removed(dataset)


def _install_open() -> None:
    original = builtins.open
    stand_in = StandIn(LibraryOperation("open", original, if_the_scripts(_opened), None, None))
    for module, name in {"builtins": "open", "io": "open", **_COPIES_OF_OPEN}.items():
        if getattr(sys.modules.get(module), name, None) == original:
            patching.replace(sys.modules[module], name, stand_in)


def install(module: ModuleType) -> None:
    if module is not io:  # gzip and the like
        return patching.patch(module, "open", if_the_scripts(_opened))
    patching.on_removal(writing.clear)
    patching.on_removal(_descriptors.clear)
    _install_open()
    patching.patch(os, "open", if_the_scripts(_descriptor_opened), make=StandIn)
    patching.patch(os, "rename replace", if_the_scripts(_transfer(is_moved=True)), make=StandIn)
    patching.patch(os, "remove unlink", if_the_scripts(_removed), make=StandIn)
    patching.patch(shutil, "move", if_the_scripts(_transfer(is_moved=True)))
    patching.patch(shutil, "copyfile", if_the_scripts(_transfer(is_moved=False)))
    patching.patch(shutil, "rmtree", if_the_scripts(_removed))
    return patching.patch(tempfile, "mkstemp mkdtemp mktemp NamedTemporaryFile", if_the_scripts(_temporary))
