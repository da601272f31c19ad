"""Follows SQL that is run from a string, if all the values that the string can have are known."""

import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext

from headwater.sql import limits
from headwater.sql.flows.graph import Flow
from headwater.sql.gaps import built_at_run_time
from headwater.sql.parsing.blocks import read_text
from headwater.sql.parsing.steps import Branches, Dynamic, Step
from headwater.sql.queries.constants import texts_of
from headwater.sql.queries.scopes import Scope
from headwater.sql.results import AnalysisProblem, ProblemKind
from headwater.sql.statements.calls import Argument, Calls, argument

_BIND = re.compile(r"(?<![:\w]):(\w+)|'[^']*'")


def run_dynamic(step: Dynamic, scope: Scope, calls: Calls, run: Callable[[Sequence[Step]], None]) -> None:
    session = scope.session
    texts = texts_of(step.text, session.state.variables)
    if not texts or calls.foreign_texts > limits.CALL_DEPTH:
        raise built_at_run_time()
    calls.count()
    arguments = [argument(each, scope) for each in step.arguments]
    branches = [read_text(_numbered(text, arguments), session.traits, step.line - 1, set(), 0) for text in texts]
    if len(texts) > 1 and any(
        isinstance(e, AnalysisProblem) and e.kind is ProblemKind.PARSE for steps in branches for e in steps
    ):
        raise built_at_run_time()  # its pieces fit together only in some of the ways
    before = session.database, session.schema, dict(session.state.variables)
    session.state.variables.update(_bound(texts[0], arguments))
    calls.foreign_texts += 1
    try:
        with session.on_server([step.server], is_foreign=True) if step.server else nullcontext():
            run([Branches(step.line, [], branches)])
    finally:
        calls.foreign_texts -= 1
    if session.traits.family == "tsql":  # where it is a batch of its own
        session.database, session.schema = before[:2]
    session.state = session.state._replace(variables=before[2])


def _numbered(text: str, arguments: list[Argument]) -> str:
    """With a name for each `?`, so that it can be given its value."""
    numbers = iter(range(1, len(arguments) + 1))
    return re.sub(
        r"\?|'[^']*'", lambda found: f":p{n}" if found[0] == "?" and (n := next(numbers, 0)) else found[0], text
    )


def _bound(text: str, arguments: list[Argument]) -> dict[str, Flow]:
    """Each value under all the names by which the text may mean it."""
    in_order = [name.lower() for name in _BIND.findall(text) if name]
    bound: dict[str, Flow] = {}
    for number, (keyword, flow) in enumerate(arguments, 1):
        names = [f"@{keyword.lstrip('@')}"] if keyword else [f"@{number}", f"p{number}", *in_order[number - 1 : number]]
        bound |= dict.fromkeys(names, flow)
    return bound
