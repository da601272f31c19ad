"""A source file, indexed by position and by the statements that give each name a value."""

import ast
import copy
import linecache
import math
from collections import defaultdict
from functools import lru_cache
from typing import Any, NamedTuple

from headwater.tracking.silence import Silence

Scope = ast.Module | ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Position = tuple[int | None, int | None, int | None, int | None]
_LOOPS = (ast.For, ast.AsyncFor, ast.While)
QUERIES = frozenset(["execute", "exec_driver_sql"])
_READING_METHODS = frozenset(["get", "items", "keys", "values", "index", "count", "close", "commit"])


class Binding(NamedTuple):
    kind: str
    """`is`: it takes the value. `in`: it takes an element of it. `changed`: anything else. Or `def`, `import`."""
    statement: ast.AST
    values: tuple[ast.AST, ...]


class ScriptSource:
    def __init__(self, tree: ast.Module) -> None:
        self.tree = ast.Module([], [])
        self.parents: dict[ast.AST, ast.AST] = {}
        self.by_end: dict[tuple[int | None, int | None], list[Any]] = defaultdict(list)
        self.bindings: dict[tuple[ast.AST, str], list[Binding]] = defaultdict(list)
        self.functions: dict[int, list[Function]] = defaultdict(list)
        self.cell: str | None = None
        """In a notebook: how a gap names the cell."""
        self.add(tree.body)

    def next_cell(self, label: str) -> "ScriptSource":
        """A cell has its own line numbers, and shares its names with all that ran before it."""
        cell = copy.copy(self)
        cell.by_end, cell.functions, cell.cell = defaultdict(list), defaultdict(list), label
        return cell

    def forget(self, statements: list[Any]) -> None:
        for bindings in self.bindings.values() if statements else ():
            bindings[:] = [each for each in bindings if each.statement not in statements]

    def add(self, statements: list[ast.stmt]) -> None:
        self.tree.body += statements
        self.parents.update(dict.fromkeys(statements, self.tree))
        nodes = [node for statement in statements for node in ast.walk(statement)]
        for node in nodes:
            vars(node)["turn"] = len(self.tree.body)  # which puts the lines of different cells in order
            self.parents.update(dict.fromkeys(ast.iter_child_nodes(node), node))
            if isinstance(node, ast.expr | ast.stmt):
                self.by_end[node.end_lineno, node.end_col_offset].append(node)
            if isinstance(node, Function):
                decorators = getattr(node, "decorator_list", [])
                self.functions[min(each.lineno for each in [node, *decorators])].append(node)
        changes: list[tuple[ast.AST, Binding]] = []
        for node in nodes:
            self._note(node, changes)
        for target, binding in changes:  # these don't make a name local
            while isinstance(target, ast.Attribute | ast.Subscript | ast.Call):
                target = target.func if isinstance(target, ast.Call) else target.value
            if isinstance(target, ast.Name):
                self.bindings[self.home(target), target.id].append(binding)

    def node_at(self, position: Position) -> ast.AST | None:
        line, end_line, column, end_column = position
        ending = self.by_end.get((end_line, end_column), [])
        exact = [node for node in ending if (node.lineno, node.col_offset) == (line, column)]
        # A method call over several lines is said to start at the method's name.
        found = exact or [node for node in ending if isinstance(node, ast.Call | ast.Attribute)]
        return found[-1] if found else None

    def scope(self, node: ast.AST) -> Scope:
        while not isinstance(node := self.parents.get(node, self.tree), Scope):
            pass
        return node

    def home(self, name: ast.Name) -> Scope:
        """The scope whose variable this is."""
        scope = self.scope(name)
        while not isinstance(scope, ast.Module):
            if name.id in parameters(scope) or self.bindings.get((scope, name.id)):
                break
            scope = self.scope(scope)
        return scope

    def ancestors(self, node: ast.AST) -> list[ast.AST]:
        found = []
        while node in self.parents:
            found.append(node := self.parents[node])
        return found

    def reaching(self, name: ast.Name) -> list[Binding]:
        """The bindings that can have given the name its value at that place."""
        home = self.home(name)
        bindings = self.bindings.get((home, name.id), [])
        around = self.ancestors(name)
        local = [each for each in bindings if isinstance(each.statement, ast.comprehension)]
        if own := [each for each in local if self.parents[each.statement] in around]:
            return own
        bindings = [each for each in bindings if each not in local]
        if len(bindings) < 2 or home is not self.scope(name):
            return bindings
        earlier = [each for each in bindings if start(each.statement) < start(name)]
        certain = [
            each
            for each in earlier
            if (each.kind == "in" and each.statement in around)
            or (each.kind == "is" and each.statement not in around and self._shares_block(each.statement, around))
        ]
        last = max(certain, key=lambda each: start(each.statement), default=None)
        outside = [last.statement, *self.ancestors(last.statement)] if last else []
        loops = [node for node in around if isinstance(node, _LOOPS) and node not in outside]
        return [
            each
            for each in bindings
            if each is last
            or self.scope(each.statement) is not home
            or any(loop in self.ancestors(each.statement) for loop in loops)
            or (
                each in earlier
                and (each.statement not in around or each.kind == "in")
                and (last is None or start(each.statement) > start(last.statement))
            )
        ]

    def appended(self, name: ast.Name) -> list[ast.expr]:
        """The rows of a list that starts empty, and is only ever given rows that are written out."""
        found: list[ast.expr] = []
        for binding in self.reaching(name):
            match binding.values:
                case [ast.List([])] if binding.kind == "is":
                    pass
                case [ast.Call(ast.Attribute(ast.Name(), "append"), [ast.Dict() | ast.Tuple() | ast.List() as row])]:
                    found.append(row)
                case _:
                    return []
        return found

    def _shares_block(self, statement: ast.AST, around: list[ast.AST]) -> bool:
        blocks = (block for _, block in ast.iter_fields(self.parents[statement]) if isinstance(block, list))
        return any(statement in block and any(node in block for node in around) for block in blocks)

    def guards(self, statement: ast.AST) -> list[ast.AST]:
        """The tests that decide whether a statement runs."""
        return [node.test for node in self.ancestors(statement) if isinstance(node, ast.If | ast.While)]

    def _note(self, node: ast.AST, changes: list[tuple[ast.AST, Binding]]) -> None:
        def bind(target: ast.AST, kind: str, *values: ast.AST) -> None:
            if isinstance(target, ast.Name):
                self.bindings[self._owner(target), target.id].append(Binding(kind, node, values))
            elif isinstance(target, ast.Tuple | ast.List):
                paired = values[0].elts if kind == "is" and isinstance(values[0], ast.Tuple | ast.List) else []
                for position, each in enumerate(target.elts):
                    if len(paired) == len(target.elts):
                        bind(each, kind, paired[position])
                    else:
                        bind(each, "in", *values, target)
            elif isinstance(target, ast.Starred):
                bind(target.value, "changed", *values)
            else:
                keys = [target.slice] if isinstance(target, ast.Subscript) else []
                changes.append((target, Binding("changed", node, (*values, *keys))))

        match node:
            case ast.Assign(targets, value):
                for target in targets:
                    bind(target, "is", value)
            case ast.AnnAssign(target=target, value=ast.expr() as value) | ast.NamedExpr(target, value):
                bind(target, "is", value)
            case ast.AugAssign(target=target, value=value):
                bind(target, "changed", value)
            case ast.For(target, items) | ast.AsyncFor(target, items) | ast.comprehension(target, items):
                bind(target, "in", items)
            case ast.withitem(value, ast.expr() as target):
                bind(target, "changed", value)
            case ast.Expr(ast.Call(ast.Attribute(value=target, attr=method)) as call):
                if method in QUERIES and isinstance(target, ast.Name):  # a cursor holds its last result alone
                    changes.append((target, Binding("is", node, (call,))))
                elif method not in _READING_METHODS:
                    changes.append((target, Binding("changed", node, (call,))))
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
                self.bindings[self.scope(node), name].append(Binding("def", node, (node,)))
            case ast.Import(names) | ast.ImportFrom(names=names):
                for alias in names:
                    name = alias.asname or alias.name.partition(".")[0]
                    self.bindings[self.scope(node), name].append(Binding("import", node, ()))

    def _owner(self, name: ast.Name) -> Scope:
        scope = self.scope(name)
        body = scope.body if isinstance(scope.body, list) else []
        return self.tree if any(isinstance(each, ast.Global) and name.id in each.names for each in body) else scope


def start(node: ast.AST) -> tuple[float, int, int]:
    placed: Any = node if hasattr(node, "lineno") else next(ast.iter_child_nodes(node))
    return getattr(placed, "turn", math.inf), placed.lineno, placed.col_offset


def parameters(function: Function) -> list[str]:
    arguments = function.args
    every = [*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs, arguments.kwarg]
    return [each.arg for each in every if each]


cells: dict[str, ScriptSource] = {}
"""A notebook's cells, by the file names that IPython gives them."""


def source_of(filename: str) -> ScriptSource | None:
    return cells.get(filename) or parsed(filename)


@lru_cache(256)
def parsed(filename: str) -> ScriptSource | None:
    text = "".join(linecache.getlines(filename))
    try:
        with Silence():
            return ScriptSource(ast.parse(text)) if text else None
    except (SyntaxError, ValueError, RecursionError):
        return None
