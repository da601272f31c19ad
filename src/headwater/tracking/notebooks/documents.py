"""Reads the code cells of a notebook's file."""

import json
from pathlib import Path
from typing import NamedTuple

from headwater.model.errors import UsageError

SUFFIX = ".ipynb"


class CodeCell(NamedTuple):
    number: int
    """Its place among all the cells, from 1."""
    id: str | None
    text: str
    tags: tuple[str, ...]


class NotebookFile(NamedTuple):
    path: Path
    cells: list[CodeCell]
    copy_of: str | None
    """If papermill wrote this file: the notebook that it ran."""


def is_notebook(path: str) -> bool:
    return path.lower().endswith(SUFFIX)


def read(path: Path) -> NotebookFile:
    try:
        document = json.loads(path.read_bytes())
        metadata = document.get("metadata", {})
        language = metadata.get("kernelspec", {}).get("language") or metadata.get("language_info", {}).get("name")
        is_python = (language or "python").lower().startswith("python")
        cells = [
            CodeCell(number, cell.get("id"), "".join(cell["source"]), tuple(cell.get("metadata", {}).get("tags", ())))
            for number, cell in enumerate(document["cells"], 1)
            if cell["cell_type"] == "code"
        ]
        copy_of = metadata.get("papermill", {}).get("input_path")
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        hint = "Open it in Jupyter and save it again."
        raise UsageError("This file can't be read as a notebook of format 4.", where=str(path), hint=hint) from None
    if not is_python:
        hint = "Only Python is tracked. Run it with Jupyter."
        raise UsageError(f"This notebook's language is {language}.", where=str(path), hint=hint)
    return NotebookFile(path, cells, copy_of)
