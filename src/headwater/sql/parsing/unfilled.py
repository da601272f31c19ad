"""Parses around placeholders that have no value. Each is a value, a part of a name, or a piece of unknown SQL."""

from collections.abc import Callable

from sqlglot import exp

from headwater.sql.gaps import StatementError, no_value
from headwater.sql.parsing.steps import Plain, Step
from headwater.sql.parsing.tokens import Tokens
from headwater.sql.results import AnalysisProblem, ProblemKind
from headwater.sql.text.placeholders import UNFILLED

_BEFORE_A_NAME = frozenset([
    "FROM", "JOIN", "INTO", "TABLE", "VIEW", "UPDATE", "EXISTS", "OVERWRITE", "USING", "CLONE", "LIKE", "USE",
    "SELECT", "DISTINCT", "WHERE", "HAVING", "ON", "AND", "OR", "NOT", "AS", "WHEN", "TO", ".", "@", "(",
    "GROUP BY", "ORDER BY", "PARTITION BY",
])  # fmt: skip


def read_around_placeholders(tokens: Tokens, read: Callable[[Tokens], list[Step]]) -> list[Step]:
    """A placeholder that may be a whole clause is a gap, and the rest of its statement still counts."""
    if "${" not in " ".join(tokens.words):
        return read(tokens)
    marks = [i for i, word in enumerate(tokens.words) if "${" in word]
    clauses = [
        index
        for index in marks
        if UNFILLED.fullmatch(tokens.words[index])
        and not (index and tokens.word(index - 1) in _BEFORE_A_NAME)
        and tokens.word(index + 1) != "."
        and (tokens.word(index - 1) != "," or tokens.word(index + 1) not in (",", "AS", "FROM", ")"))
    ]
    if (steps := _attempt(tokens, read)) is not None and not (clauses and any(map(_has_unfilled_alias, steps))):
        return steps
    rest = tokens
    for index in reversed(clauses):
        rest = rest[:index] + rest[index + 1 :]
    steps = _attempt(rest, read) if rest else []
    kind, blamed = (ProblemKind.PARSE, marks) if steps is None else (ProblemKind.UNSUPPORTED, clauses)
    names = {name: tokens.line(index) for index in blamed for name in UNFILLED.findall(tokens.items[index].text)}
    return [*(no_value(name, line, kind, anywhere=not steps) for name, line in names.items()), *(steps or ())]


def _attempt(tokens: Tokens, read: Callable[[Tokens], list[Step]]) -> list[Step] | None:
    try:
        steps = read(tokens)
    except StatementError as error:
        if error.kind is not ProblemKind.PARSE:
            raise
        return None
    return (
        None if any(isinstance(each, AnalysisProblem) and each.kind is ProblemKind.PARSE for each in steps) else steps
    )


def _has_unfilled_alias(step: Step) -> bool:
    """`FROM t ${filter}` parses, but not as it is meant."""
    return isinstance(step, Plain) and any(UNFILLED.fullmatch(each.name) for each in step.tree.find_all(exp.TableAlias))
