"""The texts that an expression can have, if it is built from literals alone."""

from itertools import product

from sqlglot import exp

from headwater.sql import limits
from headwater.sql.flows.graph import Flow, Texts, one_of

_WRAPPERS = (exp.Paren, exp.Cast, exp.Trim, exp.Subquery)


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
    if isinstance(node, exp.DPipe | exp.Add):
        return _combined(list(node.flatten()), variables)
    if isinstance(node, exp.Concat):
        return _combined(node.expressions, variables)
    return _combined(list(node.iter_expressions()), variables, replaces=True) if isinstance(node, exp.Replace) else None


def with_texts(flow: Flow, node: exp.Expr, variables: dict[str, Flow]) -> Flow:
    """The flow of the expression, or one that also has its texts."""
    if not (texts := texts_of(node, variables)):
        return flow
    constant = Flow(flow.feeds)
    constant.texts, constant.expression = texts, flow.expression
    return constant


def _combined(operands: list[exp.Expr], variables: dict[str, Flow], *, replaces: bool = False) -> Texts:
    choices, count = [], 1
    for operand in operands:
        texts = texts_of(operand, variables)
        if not texts or (count := count * len(texts)) > limits.CONSTANT_TEXTS:
            return None
        choices.append(texts)
    longest = [max(map(len, each)) for each in choices]
    if (
        longest[0] * max(1, longest[-1]) // max(1, longest[1]) if replaces else sum(longest)
    ) > limits.CONSTANT_CHARACTERS:
        return None
    return tuple(
        each[0].replace(each[1], "".join(each[2:])) if replaces else "".join(each) for each in product(*choices)
    )
