"""Reads a long script a stretch at a time. Its tokens and trees together take 300 times the memory of its text."""

import gc
from collections.abc import Iterator

from headwater.sql.dialects import Traits
from headwater.sql.parsing.blocks import TooDeepError, read_text, statements_in
from headwater.sql.parsing.steps import Step
from headwater.sql.parsing.tokens import tokenise
from headwater.sql.results import AnalysisProblem
from headwater.sql.text.cells import unread_cells

STRETCH_CHARACTERS = 200_000


class LongScript:
    """Its steps, which are parsed anew each time that it is iterated over."""

    def __init__(self, text: str, traits: Traits) -> None:
        self._text, self._traits = text, traits

    def __iter__(self) -> Iterator[Step]:
        try:
            yield from self._steps()
            yield from unread_cells(self._text)
        except TooDeepError as error:
            yield error.problem

    def _steps(self) -> Iterator[Step]:
        text, traits, declared = self._text, self._traits, set[str]()
        start, lines_before, size = 0, 0, STRETCH_CHARACTERS
        while (end := text.find("\n", start + size)) >= 0:
            tokens = next(tokenise(text[start:end], traits, lines_before))
            assert not isinstance(tokens, AnalysisProblem)
            # The cut may fall inside the last statement, so the next stretch begins with that one.
            statements = list(statements_in(tokens, traits, declared))
            if len(statements) < 2:
                size *= 2
                continue
            last = statements.pop()[0]
            yield from (step for _, steps in statements for step in steps)
            statements.clear()
            gc.collect(1)  # trees are cycles, and those that grow old are seldom collected
            lines_before += text.count("\n", start, start + last)
            start, size = start + last, STRETCH_CHARACTERS
        yield from read_text(text[start:], traits, lines_before, declared, 0)
