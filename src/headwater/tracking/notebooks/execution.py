"""Runs a notebook's cells in this process, with IPython. What they show is printed as text."""

import os
import sys
from pathlib import Path
from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from headwater.tracking.notebooks import documents
from headwater.tracking.notebooks.cells import CellWatcher


class _WithoutPrompt(DisplayHook):
    def write_output_prompt(self) -> None:
        pass


class _BatchShell(InteractiveShell):
    system = InteractiveShell.system_raw

    def enable_gui(self, gui: Any = None) -> None:
        """`%matplotlib` asks for an event loop, and there is no window that needs one."""

    def init_virtualenv(self) -> None:
        """The packages are those of this Python."""

    def ask_exit(self) -> None:
        raise SystemExit

    def showtraceback(self, *args: Any, **kwargs: Any) -> None:
        if not isinstance(sys.exception(), SystemExit):
            super().showtraceback(*args, **kwargs)

    def _showtraceback(self, etype: Any, evalue: Any, stb: list[str]) -> None:
        print("\n".join(stb), file=sys.stderr)


def execute(path: str, *, is_tracked: bool) -> BaseException | None:
    """Gives the error of the cell that failed, if one did. As in Jupyter, the cells run in the notebook's folder."""
    notebook = documents.read(Path(path))
    os.chdir(notebook.path.absolute().parent)
    os.environ.setdefault("MPLBACKEND", "module://matplotlib_inline.backend_inline")
    config = Config({"HistoryManager": {"enabled": False}})
    shell: Any = _BatchShell.instance(config=config, colors="nocolor", displayhook_class=_WithoutPrompt)
    label = ""
    if is_tracked:
        CellWatcher(shell, lambda _: label)
    for cell in notebook.cells:
        if "skip-execution" in cell.tags:
            continue
        label = f"{path}, cell {cell.number}"
        result = shell.run_cell(cell.text, store_history=True, cell_id=cell.id)
        if not result.success and "raises-exception" not in cell.tags:
            error: BaseException = result.error_before_exec or result.error_in_exec
            if isinstance(error, SystemExit):
                raise error
            print(f"{label} failed, so the cells after it were not run.", file=sys.stderr)
            return error
    return None
