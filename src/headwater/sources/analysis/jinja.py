"""Renders a template once for each way that its undecided conditions can go."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.sandbox import SandboxedEnvironment

from headwater.model import limits
from headwater.sql.limits import TEMPLATE_VARIANTS
from headwater.sql.text.placeholders import UNDECIDED, unfilled

Condition = tuple[str, str]
"""An expression, and the constant that it is compared with, if any."""

_RENDERINGS_A_VARIANT = 8
_INCLUDED = (".sql", ".hql", ".ddl", ".j2", ".jinja", ".jinja2")
_OPERATORS = ("sub", "rsub", "mul", "rmul", "truediv", "floordiv", "mod", "neg", "lt", "le", "gt", "ge", "eq", "ne")
_MARKING_FILTERS = ("sqlsafe", "as_text", "as_native")
_METHODS = ("upper", "lower", "strip", "replace", "split", "format", "strftime", "items", "keys", "values")


def variants_of(text: str, variables: Mapping[str, str], folders: Sequence[Path]) -> list[str]:
    """Only those that add to the ones before them."""
    environment = _Environment(variables, folders)
    template = environment.from_string(text)
    values = {name: _Given(value) for name, value in variables.items() if name.isidentifier()}
    variants: list[str] = []
    seen: set[object] = set()
    taken: set[tuple[Condition, bool]] = set()
    waiting: deque[dict[Condition, bool]] = deque([{}])
    for _ in range(TEMPLATE_VARIANTS * _RENDERINGS_A_VARIANT):
        if not waiting:
            return [*variants[:-1], variants[-1] + UNDECIDED * bool(taken)]
        environment.choices = dict(forced := waiting.popleft())
        pieces = list(_within_limit(template.generate(values), len(text) + limits.EVENT_BYTES))
        if not seen.issuperset(parts := [*pieces, *"".join(pieces).split()]) or not variants:
            variants.append("".join(pieces))
            seen.update(parts)
        choices = list(environment.choices.items())
        taken.update(choices)
        for count in range(len(forced), len(choices)):
            other = dict(choices[:count]) | {choices[count][0]: False}
            is_new = (choices[count][0], False) not in taken
            (waiting.appendleft if is_new else waiting.append)(other)
        if len(variants) > TEMPLATE_VARIANTS:
            break
    if len(variants) > TEMPLATE_VARIANTS or any((condition, False) not in taken for condition, _ in taken):
        raise OverflowError("too many of its conditions lack a --var")
    return [*variants[:-1], variants[-1] + UNDECIDED]


def _within_limit(pieces: Iterator[str], room: int) -> Iterator[str]:
    for piece in pieces:
        if (room := room - len(piece)) < 0:
            raise OverflowError("it grows too large")
        yield piece


class _Given(str):
    """A value from the command line, which may stand for a flag, a list with commas, or a macro's result."""

    def __bool__(self) -> bool:
        return self.lower() not in ("", "false")

    def __call__(self, *_: object, **__: object) -> "_Given":
        return self


class _Loader(jinja2.FileSystemLoader):
    def get_source(self, environment: jinja2.Environment, template: str) -> tuple[str, str, Callable[[], bool]]:
        if not template.endswith(_INCLUDED):
            raise jinja2.TemplateError(f"{template} is not an SQL file or a template")
        try:
            return super().get_source(environment, template)
        except jinja2.TemplateNotFound:
            raise jinja2.TemplateNotFound(template, f"{template} is not found") from None


class _Environment(SandboxedEnvironment):
    def __init__(self, variables: Mapping[str, str], folders: Sequence[Path]) -> None:
        super().__init__(
            undefined=_placeholder(variables, self),
            loader=_Loader(folders, encoding="utf-8-sig"),
            extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
            keep_trailing_newline=True,
            optimized=False,
        )
        self.choices: dict[Condition, bool] = {}
        self.unknowns_used = 0
        self.globals |= {"_used": lambda: self.unknowns_used, "_decide": self._decide, "_listed": _listed}
        for name in ("int", "float"):
            self.filters[name] = _passing_unknowns(self.filters[name])
        self.filters |= dict.fromkeys(_MARKING_FILTERS, lambda value: value)
        self.tests |= {"defined": self._is_defined, "undefined": lambda value: not self._is_defined(value)}

    def _is_defined(self, value: object) -> bool:
        self.unknowns_used += isinstance(value, jinja2.Undefined)
        return not isinstance(value, jinja2.Undefined)

    def _decide(self, used_before: int, value: object, condition: Condition) -> bool:
        result = bool(value)
        if self.unknowns_used == used_before:
            return result
        subject, constant = condition
        if constant and any(
            is_met and each[0] == subject and each != condition for each, is_met in self.choices.items()
        ):
            return False  # it already equals something else
        return self.choices.setdefault(condition, True)

    def compile(self, source: Any, name: Any = None, filename: Any = None, *more: Any, **named: Any) -> Any:
        """Every condition goes through `_decide`, which sees whether working it out used an unknown value."""
        tree = self.parse(source, name, filename)
        for branch in list(tree.find_all((nodes.If, nodes.CondExpr))):
            assert isinstance(branch, nodes.If | nodes.CondExpr)
            branch.test = _call("_decide", _call("_used"), branch.test, nodes.Const(_condition(branch.test)))
        for loop in list(tree.find_all(nodes.For)):
            width = len(loop.target.items) if isinstance(loop.target, nodes.Tuple) else 0
            loop.iter = _call("_listed", loop.iter, nodes.Const(width))
        for each in tree.find_all(nodes.Filter):
            self.filters.setdefault(each.name, lambda *_, name=each.name, **__: self.undefined(name=f"{name}()"))
        tree.set_lineno(1).set_environment(self)
        return super().compile(tree, name, filename, *more, **named)


def _passing_unknowns(convert: Callable[..., Any]) -> Callable[..., Any]:
    return lambda value, *more, **named: (
        value if isinstance(value, jinja2.Undefined) else convert(value, *more, **named)
    )


def _call(function: str, *arguments: nodes.Node) -> nodes.Call:
    return nodes.Call(nodes.Name(function, "load"), list(arguments), [], None, None)


def _condition(test: nodes.Node) -> Condition:
    if isinstance(test, nodes.Compare) and test.ops[0].op == "eq" and isinstance(test.ops[0].expr, nodes.Const):
        return repr(test.expr), repr(test.ops[0].expr)
    return repr(test), ""


def _listed(items: object, width: int) -> object:
    """A loop over an unknown list has one round."""
    if isinstance(items, jinja2.Undefined):
        return [(items,) * width if width else items]
    return items.split(",") if isinstance(items, _Given) else items


def _placeholder(variables: Mapping[str, str], environment: _Environment) -> type[jinja2.Undefined]:
    class Placeholder(jinja2.Undefined):
        """`params.x`, `var.value.x` and `var('x')` all take the value of `x`."""

        def __getattr__(self, name: Any) -> Any:
            if str(name).startswith("_") or name in ("unsafe_callable", "alters_data", "jinja_pass_arg"):
                raise AttributeError(name)
            if not isinstance(name, str):
                return self
            if name in _METHODS and name not in variables:
                return Placeholder(name=self._undefined_name, hint="method")
            path = f"{self._undefined_name}.{name}"
            found = (_given(variables, path), _given(variables, name), Placeholder(name=path))
            return next(each for each in found if each is not None)

        __getitem__ = __getattr__

        def __call__(self, *arguments: Any, **named: Any) -> Any:
            called = str(self._undefined_name).removesuffix("()")
            if self._undefined_hint:
                return Placeholder(name=self._undefined_name)
            if called == "config":
                return ""
            if not arguments or not (called in ("var", "env_var") or called.endswith(".get")):
                return Placeholder(name=f"{called}()")
            name, *default = (*arguments, *named.values())
            return next(
                each for each in (_given(variables, name), *default, Placeholder(name=name)) if each is not None
            )

        def __str__(self) -> str:
            environment.unknowns_used += 1
            return unfilled(str(self._undefined_name).replace("().", "."))

        def __bool__(self) -> bool:
            environment.unknowns_used += 1
            return True

        def __iter__(self) -> Iterator[Any]:
            environment.unknowns_used += 1
            yield self

        def __len__(self) -> int:
            return int(bool(self))

        def __add__(self, other: object) -> Any:
            return f"{self}{other}" if isinstance(other, str) else self

        def __radd__(self, other: object) -> Any:
            return f"{other}{self}" if isinstance(other, str) else self

    for operator in _OPERATORS:
        setattr(Placeholder, f"__{operator}__", lambda self, *_: self)
    return Placeholder


def _given(variables: Mapping[str, str], name: str) -> _Given | None:
    return _Given(variables[name]) if name in variables else None
