"""The texts that an expression can have, if it is built from literals alone."""

import re
from collections.abc import Callable, Sequence
from itertools import product

from sqlglot import exp

from headwater.sql import limits
from headwater.sql.flows.graph import Flow, Texts, one_of

_WRAPPERS = (exp.Paren, exp.Cast, exp.Trim, exp.Subquery)
_QUOTES = {"quotename": "[]", "quote_ident": '""', "quote_literal": "''", "I": '""', "L": "''", "s": ""}
"""By the function, or the place in a format, that adds them."""
_PLACE = re.compile(r"%([sIL])")


def texts_of(node: exp.Expr, variables: dict[str, Flow]) -> Texts:
    if isinstance(node, exp.Literal | exp.National | exp.RawString | exp.Heredoc | exp.ByteString):
        return None if node.is_number else (node.name,)
    if isinstance(node, exp.Column | exp.Parameter | exp.Placeholder):
        variable = variables.get("@" * isinstance(node, exp.Parameter) + node.name.lower())
        return variable.texts if variable and not node.args.get("table") else None
    if isinstance(node, _WRAPPERS):
        return texts_of(node.this, variables)
    if isinstance(node, exp.Chr) and node.expressions and node.expressions[0].name in ("9", "10", "13", "39"):
        return (chr(int(node.expressions[0].name)),)
    if isinstance(node, exp.Case) and node.args.get("default"):
        results = [*(each.args["true"] for each in node.args["ifs"]), node.args["default"]]
        return one_of([texts_of(each, variables) for each in results])
    if isinstance(node, exp.Anonymous) and node.name.lower() in _QUOTES and len(node.expressions) == 1:
        texts = texts_of(node.expressions[0], variables)
        return texts and tuple(_quoted(each, _QUOTES[node.name.lower()]) for each in texts)
    if isinstance(node, exp.Format):
        return _combined([node.this, *node.expressions], variables, _formatted)
    if isinstance(node, exp.DPipe | exp.Add):
        return _combined(list(node.flatten()), variables)
    if isinstance(node, exp.Concat):
        return _combined(node.expressions, variables)
    return _combined(list(node.iter_expressions()), variables, _replaced) if isinstance(node, exp.Replace) else None


def with_texts(flow: Flow, node: exp.Expr, variables: dict[str, Flow]) -> Flow:
    """The flow of the expression, or one that also has its texts."""
    if not (texts := texts_of(node, variables)):
        return flow
    constant = Flow(flow.feeds)
    constant.texts, constant.expression = texts, flow.expression
    return constant


def _combined(
    operands: list[exp.Expr], variables: dict[str, Flow], combine: Callable[[Sequence[str]], str | None] | None = None
) -> Texts:
    choices, count = [], 1
    for operand in operands:
        texts = texts_of(operand, variables)
        if not texts or (count := count * len(texts)) > limits.CONSTANT_TEXTS:
            return None
        choices.append(texts)
    if sum(max(map(len, each)) for each in choices) > limits.CONSTANT_CHARACTERS:
        return None
    results = [(combine or "".join)(each) for each in product(*choices)]
    return None if None in results else tuple(each or "" for each in results)


def _replaced(texts: Sequence[str]) -> str | None:
    text, old, new = texts[0], texts[1], "".join(texts[2:])
    return text.replace(old, new) if len(text) + text.count(old) * len(new) <= limits.CONSTANT_CHARACTERS else None


def _formatted(texts: Sequence[str]) -> str | None:
    """For a format whose places are filled in order."""
    start, *rest = _PLACE.split(texts[0])
    if len(rest) != 2 * len(texts[1:]) or "%" in "".join([start, *rest]):
        return None
    pieces = zip(texts[1:], rest[::2], rest[1::2], strict=True)
    return start + "".join(_quoted(value, _QUOTES[place]) + after for value, place, after in pieces)


def _quoted(text: str, quotes: str) -> str:
    return quotes[0] + text.replace(quotes[1], quotes[1] * 2) + quotes[1] if quotes else text
