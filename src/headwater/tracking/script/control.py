"""The conditions and loops that a statement of the script is under."""

import ast
from collections.abc import Iterator
from typing import Any

from headwater.tracking.script.syntax import COMPREHENSIONS, LOOPS, Function, ScriptSource


def _line(source: ScriptSource, node: ast.AST) -> Iterator[tuple[Any, Any]]:
    """Each node above it in its function, with the child that leads there."""
    while (parent := source.parents.get(node)) is not None:
        yield parent, node
        if isinstance(node := parent, Function):
            return


def guards(source: ScriptSource, statement: ast.AST) -> list[ast.AST]:
    """The tests that decide whether a statement runs: those around it, and those of the exits before it."""
    found: list[ast.AST] = []
    for parent, child in _line(source, statement):
        if isinstance(parent, ast.If | ast.While) and child is not parent.test:
            found.append(parent.test)
        elif isinstance(parent, ast.Match):
            found.append(parent.subject)
        for _, block in ast.iter_fields(parent):
            if isinstance(block, list) and child in block and not isinstance(parent, ast.Module):
                found += [test for each in block[: block.index(child)] for test in _exits(each)]
    return found


def _exits(statement: ast.AST) -> list[ast.AST]:
    if not isinstance(statement, ast.If):
        return []
    branches = [*statement.body, *statement.orelse]
    inner = [test for each in branches for test in _exits(each)]
    leaves = inner or any(isinstance(each, ast.Continue | ast.Break | ast.Return) for each in branches)
    return [statement.test, *inner] if leaves else []


def loops(source: ScriptSource, node: ast.AST) -> list[ast.AST]:
    """Those of its function that repeat it, from the innermost. What a loop runs over is computed only once."""
    line = list(_line(source, node))
    passed = {child for _, child in line}
    return [
        parent
        for parent, _ in line
        if (isinstance(parent, LOOPS) and getattr(parent, "iter", None) not in passed)
        or (isinstance(parent, COMPREHENSIONS) and parent.generators[0].iter not in passed)
    ]


def is_called_once(source: ScriptSource, scope: ast.AST, depth: int = 3) -> bool:
    """Whether the text shows that a module or a function runs at most once."""
    if isinstance(scope, ast.Module):
        return True
    name = getattr(scope, "name", None)
    uses = [each for each in source.parents if name and name in (getattr(each, "id", 0), getattr(each, "attr", 0))]
    if not depth or len(uses) != 1 or getattr(source.parents[uses[0]], "func", None) is not uses[0]:
        return False
    return not loops(source, uses[0]) and is_called_once(source, source.scope(uses[0]), depth - 1)
