"""Records file reads and writes, and resolves their path arguments to datasets."""

import glob
import io
import os
import re
from collections.abc import Sequence
from functools import partial
from typing import Any
from weakref import ref

from headwater.sources.names.datasets import Dataset, file_dataset
from headwater.sources.names.locations import local_file, local_path
from headwater.tracking import tags
from headwater.tracking.capture import recording
from headwater.tracking.capture.calls import Call
from headwater.tracking.flows import ASSUMED, NOTHING, Columns, Flow, stacked, stored
from headwater.tracking.melting import read_back
from headwater.tracking.script import sites

_LONGEST_PATH = 4096
_paths: dict[int, tuple[str, object]] = {}


_latest_text: list[tuple[int, int, Columns]] = []


def note_text(text: str, columns: Columns) -> None:
    """A string can't be tagged, so the latest that a frame was written as is known by its hash."""
    _latest_text[:] = [(len(text), hash(text), columns)]


def columns_in(data: object) -> Columns | None:
    """Of a buffer or a string that holds a frame's CSV."""
    if isinstance(held := tags.get(data), Columns):
        return held
    for length, digest, columns in _latest_text:
        text = data.getvalue() if type(data) is io.StringIO and not data.closed else data
        if type(text) is str and len(text) == length and hash(text) == digest:
            return columns
    return None


def name_file(file: object, dataset: Dataset) -> None:
    """For a file object that doesn't say where it is, such as a remote one."""
    path = dataset.name if dataset.namespace == "file" else f"{dataset.namespace}/{dataset.name.lstrip('/')}"
    _paths[id(file)] = path, ref(file, partial(_paths.pop, id(file)))


def path_of(place: Any) -> str | None:
    """None for a buffer, a pipe or the like."""
    if id(place) in _paths:
        return _paths[id(place)][0]
    if isinstance(place, io.IOBase):
        place = getattr(place, "name", None)
    if not isinstance(place, str | bytes | os.PathLike):
        return None
    path = os.fsdecode(place)
    is_text = len(path) > _LONGEST_PATH or "\n" in path or "\0" in path or path.startswith(("<", "{", "["))
    return None if is_text or not path or path.startswith(("/dev/", "/proc/")) else path


def is_remote(path: str) -> bool:
    return "://" in path and not path.lower().startswith("file:")


def dataset_of(path: str) -> Dataset:
    if not is_remote(path):
        return local_file(path)
    from headwater.model.names.credentials import without_credentials

    return file_dataset(without_credentials(path.rpartition("::")[2]))


def sources_of(place: Any) -> list[Dataset]:
    """A pattern stands for the local files that it matches."""
    found = []
    for each in place if isinstance(place, list | tuple) else [place]:
        if (path := path_of(each)) is None:
            continue
        if is_remote(path) or os.path.exists(local_path(path)):
            found.append(dataset_of(path))
        else:
            found += map(dataset_of, sorted(glob.glob(os.path.expanduser(path), recursive=True)))
    return list(dict.fromkeys(found))


def is_header(fields: Sequence[object]) -> bool:
    """Whether a line that the script skipped can be one. A value must not be taken for a name."""
    names = [each for each in fields if isinstance(each, str) and not re.fullmatch(r"[-+\d.,:/ ]*", each)]
    return len(set(names)) == len(fields)


def unknown(call: Call, reason: str = "It comes from code that is not followed.") -> Flow:
    """For a frame of which nothing is known: it could hold anything that the run has read."""
    found = recording.current()
    datasets = [*found.inputs, *(dataset for inputs, _ in found.from_workers() for dataset in inputs)]
    read = frozenset((dataset, None, ASSUMED) for dataset in datasets)
    return call.gap(read | sites.escapes.everything, reason)


def read(call: Call, place: Any, schema: recording.Schema, rows: int | None, *, is_whole: bool = True) -> Columns:
    """Notes a read, and gives the columns. A buffer gives back what was written to it."""
    names = [name for name, _ in schema]
    datasets = sources_of(place)
    for dataset in datasets:
        is_all = is_whole and len(datasets) == 1
        recording.read(dataset, schema if is_all else None, rows if is_all else None)
    if datasets:
        columns = stacked(_stored(dataset, names) for dataset in datasets)
        by_name = dict(columns.named)
        return Columns([(name, by_name[name]) for name in names], columns.rows)
    held = tags.get(place)
    if isinstance(held, Columns) and set(names) <= dict(held.named).keys():
        return Columns([(name, dict(held.named)[name]) for name in names], held.rows)
    passed = held.whole if isinstance(held, Columns) else call.flow(place)
    flow = call.gap(passed, "It is read from a buffer or a stream, which has no name.")
    return Columns([(name, flow) for name in names], NOTHING)


def _stored(dataset: Dataset, names: list[str]) -> Columns:
    columns, own = stored(dataset, names), recording.current().outputs.get(dataset)
    written = own.columns if own else {}
    return columns._replace(named=[(name, read_back(flow, written.get(name, NOTHING))) for name, flow in columns.named])


def write(
    place: Any, columns: Columns, schema: recording.Schema | None, rows: int | None, *, appends: bool
) -> recording.Output | None:
    if path := path_of(place):
        replaces = not (appends or hasattr(place, "write"))
        return recording.write(dataset_of(path), columns, schema, rows, replaces=replaces)
    if isinstance(place, io.StringIO | io.BytesIO):
        tags.put(place, columns)
    sites.escape(columns.whole, is_exact=False)
    return None
