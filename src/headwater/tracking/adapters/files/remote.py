"""fsspec's file systems."""

# ruff: noqa: SLF001 - fsspec's own way to normalise a path is private

import os
from typing import Any

from headwater.sources.names.datasets import Dataset
from headwater.sources.names.locations import local_file
from headwater.tracking.adapters.files import moving, writing
from headwater.tracking.adapters.files.local import if_the_scripts
from headwater.tracking.capture import file_io, patching, recording
from headwater.tracking.capture.calls import Call
from headwater.tracking.script import contents, sites

_OPERATIONS = "pipe pipe_file put put_file get get_file copy cp_file mv mv_file rm rm_file"


def _dataset(system: Any, path: Any) -> Dataset:
    return file_io.dataset_of(system.unstrip_protocol(system._strip_protocol(path)))


def _opened(call: Call) -> None:
    writing.opened(_dataset(call.args[0], call.get("path")), call.result, call.get("mode", "rb"))


def _entered(call: Call) -> None:
    file = call.args[0]
    writing.opened(_dataset(file.fs, file.path), call.result, file.mode)


def _operated(name: str, system: Any, arguments: list[Any]) -> None:
    first, second = [*arguments, None, None][:2]
    for path in first if isinstance(first, list | dict) and name in ("pipe", "rm") else [first]:
        if not isinstance(path, str | os.PathLike) or (name != "rm" and "*" in str(path)):
            recording.unfollowed(f"Which files {name}() writes is not followed.")
        elif name == "rm":
            moving.removed(_dataset(system, path))
        elif name == "pipe" and (frame := sites.script_frame()):
            writing.record(_dataset(system, path), contents.of_call(frame), replaces=True)
        else:
            source = local_file(path) if name == "put" else _dataset(system, path)
            target = local_file(str(second)) if name == "get" else _dataset(system, second)
            is_folder = os.path.isdir(target.name) if target.namespace == "file" else str(second).endswith("/")
            if is_folder and not (source.namespace == "file" and os.path.isdir(source.name)):
                target = target._replace(name=f"{target.name.rstrip('/')}/{os.path.basename(source.name)}")
            moving.copied(source, target, is_moved=name == "mv")


def _called(call: Call) -> None:
    _operated(call.name.removesuffix("_file"), call.args[0], list(call.operands))


def _awaited(call: Call) -> None:
    """An asynchronous file system, such as S3's, runs all its blocking methods through `sync`."""
    method, arguments = call.args[1], [*call.args[2:], *call.kwargs.values()]
    if (name := getattr(method, "__name__", "").lstrip("_")) in _OPERATIONS.split():
        system = getattr(method, "__self__", None) or arguments.pop(0)
        _operated(name.removesuffix("_file"), system, arguments)


def install(module: Any) -> None:
    if module.__name__ == "fsspec.asyn":
        return patching.patch(module, "sync", if_the_scripts(_awaited))
    patching.patch(module.AbstractFileSystem, "open", if_the_scripts(_opened))
    patching.patch(module.AbstractFileSystem, _OPERATIONS, if_the_scripts(_called))
    return patching.patch(module.core.OpenFile, "__enter__", if_the_scripts(_entered))
