"""Gives the source analysis each statement that IPython is about to run, so that the cells read as one script."""

import ast
from collections.abc import Callable
from typing import Any

from headwater.tracking.capture import patching
from headwater.tracking.capture.calls import Call
from headwater.tracking.script import syntax
from headwater.tracking.script.syntax import ScriptSource


class CellWatcher:
    """`label` says how a gap names the cell, given IPython's description of it."""

    def __init__(self, shell: Any, label: Callable[[Any], str]) -> None:
        self._shell, self._label_of = shell, label
        self._history = ScriptSource(ast.Module([], []))
        self._label = ""
        self._sources: dict[str, ScriptSource] = {}
        self._latest: list[ast.stmt] = []
        self.depth = 0
        """Magics such as %%capture run a cell inside the cell."""
        patching.patch(type(shell.compile), "__call__", self._compiled)
        shell.events.register("pre_run_cell", self._starting)
        shell.events.register("post_run_cell", self._ended)
        patching.on_removal(self._stop)

    def _stop(self) -> None:
        self._shell.events.unregister("pre_run_cell", self._starting)
        self._shell.events.unregister("post_run_cell", self._ended)
        syntax.cells.clear()

    def _starting(self, info: Any) -> None:
        if not self.depth:
            self._label = self._label_of(info)
        self.depth += 1
        self._sources, self._latest = {}, []

    def _ended(self, result: Any) -> None:
        self.depth = max(0, self.depth - 1)
        if result and not result.success:  # the assignment that failed has left its name as it was
            self._history.forget([each for each in self._latest if isinstance(each, ast.Assign)])

    def _compiled(self, call: Call) -> None:
        tree, filename = call.at(1, "source"), call.at(2, "filename")
        if isinstance(tree, ast.Expression):
            self._latest = [ast.copy_location(ast.Expr(tree.body), tree.body)]
        elif isinstance(tree, ast.Module | ast.Interactive):
            self._latest = tree.body
        else:
            return
        if filename not in self._sources:
            self._sources[filename] = syntax.cells[filename] = self._history.next_cell(self._label)
        self._sources[filename].add(self._latest)
