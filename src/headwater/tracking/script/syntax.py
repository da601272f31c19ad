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
LOOPS = (ast.For, ast.AsyncFor, ast.While)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
QUERIES = frozenset(["execute", "exec_driver_sql"])
_READING_METHODS = frozenset(["get", "items", "keys", "values", "index", "count", "close", "commit"])
_FILLING = frozenset(["append", "appendleft", "add", "extend", "update", "sort", "reverse", "pop", "remove", "discard"])


class Binding(NamedTuple):
    kind: str
    """`is`: it takes the value. `in`: it takes an element of it. `changed`: anything else. Or `def`, `import`."""
    statement: ast.AST
    values: tuple[ast.AST, ...]
    unpacked: tuple[tuple[ast.AST, int | None], ...] = ()
    """The tuples of targets that the name is in, each with its position there. A starred name has none."""
    path: tuple[ast.AST | None, ...] = ()
    """For a change: the keys that lead from the name to what is changed. None is any of its items."""
    method: str = ""
    """For a change: `=`, `+=`, or the method's name."""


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
            self._note_change(target, binding)
        for node in nodes:
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                self._note_passed(node, node.func)

    def _note_change(self, target: ast.AST, change: Binding, depth: int = 3) -> None:
        """What is changed under one name is changed too in the container that the name was taken from."""
        name, path = _rooted(target)
        if name is None:
            return
        change = change._replace(path=(*path, *change.path))
        for each in self.reaching(name) if depth else ():
            if each.kind == "is" and not each.unpacked and _is_part(each.values[0]):
                self._note_change(each.values[0], change, depth - 1)
            elif each.kind == "in" and (holder := _holder(each)):
                self._note_change(holder, change._replace(path=(None, *change.path)), depth - 1)
        self.bindings[self.home(name), name.id].append(change)

    def _note_passed(self, call: ast.Call, callee: ast.Name) -> None:
        """A function of the script's may fill what it is given."""
        for defined in self.bindings.get((self.home(callee), callee.id), []):
            if not isinstance(function := defined.statement, ast.FunctionDef):
                continue
            for argument, parameter in zip(call.args, parameters(function), strict=False):
                changes = [e for e in self.bindings.get((function, parameter), []) if e.path or e.method.isalpha()]
                if changes and isinstance(argument, ast.Name):
                    values = (call, *(value for each in changes for value in each.values))
                    self.bindings[self.home(argument), argument.id].append(Binding("changed", call, values))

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

    def reaching(self, name: ast.Name, place: ast.AST | None = None) -> list[Binding]:
        """The bindings that can have given the name its value, at its own place or at another."""
        home = self.home(name)
        bindings = self.bindings.get((home, name.id), [])
        local = [each for each in bindings if isinstance(each.statement, ast.comprehension)]
        if local and (own := [each for each in local if self.parents[each.statement] in self.ancestors(name)]):
            return own[-1:]
        bindings = sorted((each for each in bindings if each not in local), key=lambda each: start(each.statement))
        place = place or name
        if len(bindings) < 2 or home is not self.scope(place):
            return bindings
        around, last = self.ancestors(place), self.last_certain(place, bindings)
        outside = [last, *self.ancestors(last)] if last else []
        loops = [node for node in around if isinstance(node, LOOPS) and node not in outside]
        loops = [loop for loop in loops if getattr(loop, "iter", None) not in (place, *around)]
        return [
            each
            for each in bindings
            if self.scope(each.statement) is not home
            or any(loop in self.ancestors(each.statement) for loop in loops)
            or (
                start(each.statement) < start(place)
                and (each.statement not in around or each.statement is last)
                and (last is None or start(each.statement) >= start(last))
            )
        ]

    def last_certain(self, place: ast.AST, bindings: list[Binding]) -> ast.AST | None:
        """The latest statement before a place that gives the name a new value whichever way it goes."""
        giving = {each.statement for each in bindings if each.kind in ("is", "def")}
        child = place
        for parent in self.ancestors(place):
            for field, block in ast.iter_fields(parent):
                if not (isinstance(block, list) and isinstance(child, ast.stmt) and child in block):
                    continue
                earlier: list[ast.AST] = block[: block.index(child)]
                if found := next((each for each in reversed(earlier) if _gives(each, giving)), None):
                    return found
                heads = [parent, *getattr(parent, "items", ())] if field == "body" else []
                if any(each.statement in heads and each.kind != "def" for each in bindings):
                    return parent
            if isinstance(child := parent, Scope):
                break
        return None

    def _note(self, node: ast.AST, changes: list[tuple[ast.AST, Binding]]) -> None:
        def bind(target: ast.AST, kind: str, value: ast.AST, *unpacked: tuple[ast.AST, int | None]) -> None:
            if isinstance(target, ast.Name):
                self.bindings[self._owner(target), target.id].append(Binding(kind, node, (value,), unpacked))
            elif isinstance(target, ast.Tuple | ast.List):
                paired = value.elts if kind == "is" and isinstance(value, ast.Tuple | ast.List) and not unpacked else []
                is_after_star = False
                for position, each in enumerate(target.elts):
                    if isinstance(each, ast.Starred):
                        is_after_star = True
                        bind(each.value, kind, value, *unpacked, (target, None))
                    elif len(paired) == len(target.elts):
                        bind(each, kind, paired[position])
                    else:
                        bind(each, kind, value, *unpacked, (target, position - is_after_star * len(target.elts)))
            else:
                changes.append((target, Binding("changed", node, (value,), method="" if unpacked else "=")))

        match node:
            case ast.Assign(targets, value):
                for target in targets:
                    bind(target, "is", value)
            case ast.AnnAssign(target=target, value=ast.expr() as value) | ast.NamedExpr(target, value):
                bind(target, "is", value)
            case ast.withitem(value, ast.expr() as target):
                bind(target, "is", value)
            case ast.AugAssign(target=ast.Name() as target, value=value):
                self.bindings[self._owner(target), target.id].append(Binding("changed", node, (value,), method="+="))
            case ast.AugAssign(target=target, value=value):
                changes.append((target, Binding("changed", node, (value,), method="+=")))
            case ast.For(target, items) | ast.AsyncFor(target, items) | ast.comprehension(target, items):
                bind(target, "in", items)
            case ast.Expr(ast.Call(ast.Attribute(value=target, attr=method)) as call):
                if method in QUERIES and isinstance(target, ast.Name):  # a cursor holds its last result alone
                    changes.append((target, Binding("is", node, (call,))))
                elif method not in _READING_METHODS:
                    values = (*call.args, *(each.value for each in call.keywords)) if method in _FILLING else (call,)
                    changes.append((target, Binding("changed", node, values, method=method)))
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


def _gives(statement: ast.AST, giving: set[ast.AST]) -> bool:
    """Whether every way through it either passes one of those statements or leaves."""

    def passes(block: list[ast.stmt]) -> bool:
        return any(_gives(each, giving) or isinstance(each, ast.Continue | ast.Raise | ast.Return) for each in block)

    match statement:
        case ast.If(body=body, orelse=otherwise):
            return passes(body) and passes(otherwise)
        case ast.Try(body=body, handlers=handlers):
            return passes(body) and all(passes(each.body) for each in handlers)
        case ast.With(items=items, body=body):
            return passes(body) or not giving.isdisjoint(items)
    return statement in giving


def _rooted(node: ast.AST) -> tuple[ast.Name | None, list[ast.AST | None]]:
    """The name that an expression such as `totals[key].days` starts from, and the keys after it."""
    path: list[ast.AST | None] = []
    while True:
        match node:
            case ast.Subscript(node, ast.Tuple([ast.Slice(), column])):
                path[:0] = None, column
            case ast.Subscript(node, key) | ast.Call(ast.Attribute(node, "setdefault" | "get"), [key, *_]):
                path.insert(0, key)
            case ast.Attribute(node, field):
                path.insert(0, ast.Constant(field))
            case ast.Call(node):
                pass
            case _:
                return node if isinstance(node, ast.Name) else None, path


def _is_part(node: ast.AST) -> bool:
    """It gives an object that is already there, and no copy."""
    match node:
        case ast.Subscript(inner, key) | ast.Call(ast.Attribute(inner, "setdefault" | "get"), [key, *_]):
            return not isinstance(key, ast.Slice) and _is_part(inner)
    return isinstance(node, ast.Name)


def _holder(loop: Binding) -> ast.AST | None:
    """The container whose item a loop gives to a name."""
    node, positions = loop.values[0], [position for _, position in loop.unpacked]
    while not _is_part(node):
        match node, positions:
            case ast.Call(ast.Name("enumerate"), [inner, *_]), [1, *rest]:
                node, positions = inner, rest
            case ast.Call(ast.Name("zip"), arguments), [int(position), *rest] if position < len(arguments):
                node, positions = arguments[position], rest
            case (ast.Call(ast.Attribute(inner, "items")), [1]) | (ast.Call(ast.Attribute(inner, "values")), []):
                return inner
            case _:
                return None
    return None if positions else node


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
