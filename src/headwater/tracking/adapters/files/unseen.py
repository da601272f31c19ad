"""Says where files may have been written out of sight: by another program, or by compiled code."""

import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from headwater.model.names.paths import is_data_file
from headwater.sources.names.locations import local_file
from headwater.tracking.capture import patching, recording, scratch
from headwater.tracking.capture.calls import Call
from headwater.tracking.capture.recording import Recording
from headwater.tracking.capture.wrappers import StandIn
from headwater.tracking.flows import FlowGap
from headwater.tracking.script import sites

_CHANGED = "This file changed during the run, but no write to it was seen. If it is an output, use `headwater.step`."
_MOST_ENTRIES = 2_000
_MOST_NAMED = 10


def _program_started(_: Call) -> None:
    if sites.is_script(patching.caller_file("subprocess", "os")):
        recording.note("What the program that is started here reads and writes is not followed.")


def install(subprocess: Any) -> None:
    patching.patch(subprocess.Popen, "__init__", _program_started)
    patching.patch(os, "system", _program_started, make=StandIn)


def note_changed_files(found: Recording, script: str) -> None:
    """Looks in the current folder and below it. A file must be one that the script's text could name, since other jobs
    may work there too."""
    if found.has_inner_runs or not os.path.isfile(script):
        return
    text = Path(script).read_text(errors="replace")

    def is_named(name: str) -> bool:
        suffix = os.path.splitext(name)[1]
        is_in_text = name in text or (suffix and suffix in text and not is_data_file(name))
        return bool(is_in_text) and suffix not in (".py", ".ipynb")

    files = [each for each in islice(_entries(), _MOST_ENTRIES) if is_named(each.name)]
    for entry in islice((each for each in files if _is_unexplained(each, found)), _MOST_NAMED):
        found.faults.add(FlowGap(os.path.relpath(entry.path), _CHANGED))


def _entries() -> Iterator[os.DirEntry[str]]:
    """The nearest first."""
    folders = [os.curdir]
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False) and not entry.name.startswith((".", "__")):
                    folders.append(entry.path)
                yield entry


def _is_unexplained(entry: os.DirEntry[str], found: Recording) -> bool:
    with suppress(OSError):
        if not entry.is_file() or entry.stat().st_mtime < found.started:
            return False
        dataset = local_file(entry.path)
        is_known = any(each in found.outputs or each in found.opened for each in scratch.with_folders(dataset))
        is_scratch = found.is_temporary(dataset) or scratch.has_scratch_name(dataset)
        return not (is_known or is_scratch or _is_log(entry) or _is_database(entry))
    return False


def _is_log(entry: os.DirEntry[str]) -> bool:
    handlers = [each() for each in vars(logging)["_handlerList"]]
    is_handled = os.path.abspath(entry.path) in (getattr(each, "baseFilename", None) for each in handlers)
    return is_handled or any(os.path.samestat(entry.stat(), os.fstat(stream)) for stream in (1, 2))


def _is_database(entry: os.DirEntry[str]) -> bool:
    """Told by its name, because closing a file would release the locks that SQLite holds on it."""
    return entry.name.removesuffix(".wal").endswith((".db", ".db3", ".sqlite", ".sqlite3", ".duckdb", ".ddb"))
