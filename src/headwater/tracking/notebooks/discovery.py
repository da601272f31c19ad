"""Finds the notebook that a kernel is running. Jupyter's protocol doesn't say."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from headwater.model.errors import UsageError
from headwater.tracking.notebooks import documents
from headwater.tracking.notebooks.documents import NotebookFile

_RUNNERS = re.compile(r"papermill|nbconvert|execute")
_VARIABLES = ("PAPERMILL_INPUT_PATH", "__vsc_ipynb_file__", "__session__")
_MOST_CANDIDATES = 200


def notebook_of(variables: dict[str, Any], folder: Path, ran: set[str]) -> Path | None:
    """Of the notebooks that are named, or else those in the folder: the one that has most of the cells that ran."""
    given = [*map(variables.get, _VARIABLES), os.environ.get("JPY_SESSION_NAME")]
    # Some servers give the path from their own root, and start the kernel beside the notebook.
    opened = [folder / path for each in given if isinstance(each, str) for path in (each, os.path.basename(each))]
    if named := _readable(_on_command_line()) or _readable(opened):
        return max(named, key=lambda each: _score(each, ran)).path
    nearby = _readable(sorted(folder.glob(f"*{documents.SUFFIX}"))[:_MOST_CANDIDATES])
    most = max((_score(each, ran) for each in nearby), default=0)
    best = {_original(each) for each in nearby if most and _score(each, ran) == most}
    return best.pop() if len(best) == 1 else None


def _score(notebook: NotebookFile, ran: set[str]) -> int:
    """papermill's copy has one more cell, with the parameters."""
    return len(ran & {cell.text.strip() for cell in notebook.cells if "injected-parameters" not in cell.tags})


def _original(notebook: NotebookFile) -> Path:
    original = notebook.path.parent / (notebook.copy_of or notebook.path.name)
    return (original if original.is_file() else notebook.path).resolve()


def _readable(paths: list[Path]) -> list[NotebookFile]:
    found = []
    for path in paths:
        with suppress(UsageError):
            found += [documents.read(path)] if documents.is_notebook(path.name) else []
    return found


def _on_command_line() -> list[Path]:
    """Of papermill, nbconvert or `jupyter execute`, if one of them started this kernel."""
    with suppress(Exception):
        import psutil  # ipykernel brings it

        parent = psutil.Process().parent()
        if any(_RUNNERS.search(os.path.basename(word)) for word in parent.cmdline()[:3]):
            return [Path(parent.cwd(), word) for word in parent.cmdline()]
    return []
