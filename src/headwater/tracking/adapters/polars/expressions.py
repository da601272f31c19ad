"""What a polars expression reads.

Its tree is walked with `meta.pop()`, and a node is told by how it prints. Serialising it would pickle the script's
functions and copy its data.
"""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from headwater.tracking import melting
from headwater.tracking.flows import NOTHING, Flow, aggregated, chosen, derived, through, union

_AGGREGATES = "sum|mean|median|min|max|first|last|count|n_unique|approx_n_unique|std|var|quantile|implode|product"
_AGGREGATION = re.compile(rf"\.(?:{_AGGREGATES}|any|all|null_count|nan_min|nan_max|list)\(")
_SAME = re.compile(r"\.(?:alias|name\.\w+|keep_name|rename_alias|map_alias)\(")
_INDIRECT = {
    "over": "WINDOW",
    "rolling": "WINDOW",
    "filter": "FILTER",
    "gather": "FILTER",
    "get": "FILTER",
    "slice": "FILTER",
    "sort_by": "SORT",
    "top_k_by": "SORT",
    "bottom_k_by": "SORT",
    "max_by": "SORT",
    "min_by": "SORT",
}
_GATHERING = re.compile(
    r"horizontal|as_struct|\.(?:\w*fold|\w*reduce|coalesce|concat\w*|format|list\.concat|as_list)\("
)
_INTRICATE = re.compile(rf"\.when\(|cs\.|\.(?:{'|'.join(_INDIRECT)}|len|\w+_by)\(|struct")
_ONLY_RENAMED = re.compile(r'col\("[^"]*"\)(?:\.alias\("[^"]*"\))?')
NOT_BY_ROW = re.compile(r"python|map|\.(?:over|shift|rank|cum\w+|sum|mean|median|min|max|first|last|count|len)\(")


class ExpressionNode(NamedTuple):
    kind: str
    """`column`, `selector`, `same`, `choice`, `count`, `aggregate`, `gather`, `function`, or an indirect subtype."""
    children: tuple["ExpressionNode", ...] = ()
    """The expression that it is a method of comes first."""
    subject: Any = None
    """A column's name, the selector, or the condition."""


def tree(expression: Any) -> ExpressionNode:
    text = str(expression)
    if not _INTRICATE.search(text):
        names = expression.meta.root_names()
        columns = tuple(ExpressionNode("column", subject=name) for name in names)
        is_same = _ONLY_RENAMED.fullmatch(text)
        return ExpressionNode("same" if is_same else "aggregate" if _AGGREGATION.search(text) else "function", columns)
    parts = expression.meta.pop()[::-1]
    if not parts and expression.meta.is_column():
        return ExpressionNode("column", subject=expression.meta.root_names()[0])
    if not parts:
        return ExpressionNode("selector", subject=expression) if "cs." in text else ExpressionNode("function")
    head = str(parts[0])
    own = text[len(head) :] if text.startswith(head) else ""
    method = found[1] if (found := re.match(r"\.(\w+)\(", own)) else ""
    children = tuple(map(tree, parts))
    if not own and text.startswith(".when(") and len(parts) == 3 and text.startswith(f".when({parts[2]})"):
        return ExpressionNode("choice", children, parts[2])
    if method in _INDIRECT or method.endswith("_by"):
        return ExpressionNode(_INDIRECT.get(method, "WINDOW"), children, parts[-1] if method == "filter" else None)
    if method == "len":
        return ExpressionNode("count", children)
    if _SAME.match(own):
        return ExpressionNode("same", children)
    if _GATHERING.search(own.partition("(")[0] + "(" if own else text[:10]):
        return ExpressionNode("gather", children)
    return ExpressionNode("aggregate" if _AGGREGATION.match(own) else "function", children)


def flows(node: ExpressionNode, column: Callable[[str], Flow], expand: Callable[[Any], Sequence[str]]) -> list[Flow]:
    """One for each of the expression's outputs, of which a selector makes several."""
    if node.kind == "column":
        return [column(node.subject)]
    if node.kind == "selector":
        return [column(name) for name in expand(node.subject)]
    given = [flows(child, column, expand) for child in node.children]
    if node.subject is not None and (mask := tried(node.subject, column)):
        # The values come first, then a choice's other values, and last the condition.
        sides = [melting.keeping(mask, [side]) for side in (True, False)]
        picked = [
            [melting.narrowed(flow, side) for flow in each] for each, side in zip(given[:-1], sides, strict=False)
        ]
        given = [*picked, [melting.without_labels(union(given[-1]))]]
    if node.kind == "gather":
        return [derived(*(flow for each in given for flow in each))]
    if node.kind in ("WINDOW", "FILTER", "SORT"):
        by = through(union(flow for each in given[1:] for flow in each), node.kind)
        return [flow | by for flow in given[0]]
    count = max(map(len, given), default=1)
    return [
        _combined(node.kind, [each[n] if len(each) == count else union(each) for each in given]) for n in range(count)
    ]


def tried(expression: Any, column: Callable[[str], Flow]) -> Flow | None:
    """The flow of what an expression makes of an unpivoted frame's labels, if it reads nothing else."""
    names = set(expression.meta.root_names()) if is_expression(expression) else set()
    known = melting.labels_in(column(min(names)), "IDENTITY") if len(names) == 1 else ()
    if not known or NOT_BY_ROW.search(str(expression)):
        return None
    polars, values = sys.modules["polars"], list({value for each in known for value, _ in each.pairs})
    with suppress(polars.exceptions.PolarsError, TypeError, ValueError):
        made = polars.DataFrame({min(names): values}).select(expression).to_series().to_list()
        became = dict(zip(values, (tuple(each) if type(each) is list else each for each in made), strict=True))
        return union(melting.labelled(each.melt, ((became[v], label) for v, label in each.pairs)) for each in known)
    return None


def _combined(kind: str, parts: list[Flow]) -> Flow:
    if kind == "same":
        return union(parts)
    if kind == "choice":
        return chosen(parts[0] | parts[1], parts[2])
    if kind == "count":
        return through(union(parts), "FILTER")
    return aggregated(union(parts)) if kind == "aggregate" else derived(*parts) if parts else NOTHING


def is_expression(value: object) -> bool:
    return isinstance(value, sys.modules["polars"].Expr)


def flattened(values: Any) -> Iterator[Any]:
    for value in values:
        if type(value) in (list, tuple):
            yield from flattened(value)
        else:
            yield value
