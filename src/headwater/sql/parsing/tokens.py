"""Turns a script into tokens, carrying on past an unclosed quote."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise

from headwater.sql import limits
from headwater.sql.dialects import Traits
from headwater.sql.parsing import internals, marks
from headwater.sql.parsing.internals import Token, TokenType
from headwater.sql.results import AnalysisProblem, ProblemKind

STRINGS = frozenset(kind for kind in TokenType if kind.name.endswith("STRING"))
OPENING = frozenset([TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE])
CLOSING = frozenset([TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE])

_QUOTED = STRINGS | {TokenType.IDENTIFIER}
_STRUCTURE = OPENING | CLOSING | {TokenType.SEMICOLON}
_BEFORE_A_NAME = frozenset([TokenType.DOT, TokenType.PARAMETER, TokenType.HASH])
_STATEMENT_END = re.compile(r";[ \t]*\n")


@dataclass(frozen=True, slots=True)
class Tokens:
    """A run of tokens. `words` has each in upper case, or "" if it is quoted and so can't be a keyword."""

    items: list[Token]
    words: list[str]
    text: str
    lines_before: int

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, span: slice) -> "Tokens":
        return Tokens(self.items[span], self.words[span], self.text, self.lines_before)

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(self.items + other.items, self.words + other.words, self.text, self.lines_before)

    def made(self, text: str) -> "Tokens":
        """Tokens that aren't in the script, to splice into it. They are given with spaces between them."""
        words, line = text.split(), self.items[0].line
        items = [Token(internals.TOKEN_TYPES.get(word, TokenType.VAR), word, line=line) for word in words]
        return Tokens(items, words, self.text, self.lines_before)

    def as_name(self) -> "Tokens":
        """Its first token as a name, though it may be a keyword."""
        first = self.items[0]
        kind = TokenType.IDENTIFIER if first.token_type is TokenType.IDENTIFIER else TokenType.VAR
        name = Token(kind, first.text, first.line, first.col, first.start, first.end)
        return Tokens([name], self.words[:1], self.text, self.lines_before)

    def word(self, index: int) -> str:
        return self.words[index] if 0 <= index < len(self.words) else ""

    def line(self, index: int = 0) -> int:
        token = self.items[min(index, len(self.items) - 1)]
        return self.lines_before + token.line - self.text.count("\n", token.start, token.end)

    def is_string(self, index: int) -> bool:
        return index < len(self.items) and self.items[index].token_type in STRINGS

    def outermost(self, start: int = 0) -> Iterator[int]:
        """The indexes outside brackets and CASE, with those of the outermost brackets themselves."""
        depth = cases = 0
        for index in range(start, len(self.items)):
            kind = self.items[index].token_type
            if depth > 0 and kind not in _STRUCTURE:
                continue
            if kind in CLOSING:
                depth -= 1
            if kind is TokenType.SEMICOLON:
                depth = cases = 0
            if depth <= 0 and not (
                index > start and self.items[index - 1].token_type in _BEFORE_A_NAME and self.words[index].isalpha()
            ):
                if not cases:
                    yield index
                cases += (kind is TokenType.CASE) - (kind is TokenType.END and cases > 0)
            if kind in OPENING:
                depth += 1

    def find(self, wanted: Collection[str], start: int = 0) -> int:
        """The first outermost index with one of these words, or else the length."""
        if not start and frozenset(wanted).isdisjoint(self.words):
            return len(self.items)
        return next((index for index in self.outermost(start) if self.words[index] in wanted), len(self.items))

    def inside(self, opening: int) -> "Tokens":
        return self[opening + 1 : self.find([")"], opening)]

    def split(self, separator: str = ",") -> list["Tokens"]:
        """At the outermost separators."""
        cuts = [-1, *(index for index in self.outermost() if self.words[index] == separator), len(self.items)]
        return [self[start + 1 : end] for start, end in pairwise(cuts) if start + 1 < end]

    def name_end(self, start: int) -> int:
        """Where the dotted name, @stage or path that begins here ends."""
        end = start + 1
        while end < len(self.items) and self.words[end] not in ("(", ")", ",", ";", "="):
            touches = self.items[end].start == self.items[end - 1].end + 1
            if not touches and "." not in (self.words[end], self.words[end - 1]):
                break
            end += 1
        return end

    def written(self) -> str:
        return self.text[self.items[0].start : self.items[-1].end + 1]


def tokenise(text: str, traits: Traits, lines_before: int = 0) -> Iterator[Tokens | AnalysisProblem]:
    for _ in range(limits.UNCLOSED_QUOTES):
        items, stopped_at = _scan(text, traits)
        if stopped_at is None:
            yield _run(items, text, lines_before)
            return
        # An unclosed quote pairs up with the next one, so the fault is where a string first spans statements.
        spanning = (each for each in items if text[each.start] in "'\"`" and _STATEMENT_END.search(each.text))
        fault = next((each.start for each in spanning), stopped_at)
        ends = [n + 1 for n, each in enumerate(items) if each.token_type is TokenType.SEMICOLON and each.start < fault]
        yield _run(items[: max(ends, default=0)], text, lines_before)
        message = (
            "A quote or a comment is never closed, or a literal is malformed, so this statement is left out. Fix it."
        )
        yield AnalysisProblem(lines_before + text.count("\n", 0, fault) + 1, ProblemKind.PARSE, message)
        resume = text.find(";", fault) + 1
        if not resume or text.startswith("/*", fault):
            return
        lines_before += text.count("\n", 0, resume)
        text = text[resume:]
    message = "There are too many unclosed quotes, so the rest is left out. Check the dialect."
    yield AnalysisProblem(lines_before + 1, ProblemKind.LIMIT, message)


def _scan(text: str, traits: Traits) -> tuple[list[Token], int | None]:
    masked = marks.hidden(text, with_numbered=traits.family == "postgres") if "$" in text else text
    items, stopped_at = internals.scan(traits.grammar, masked)
    items = marks.restored(items) if masked != text else items
    if traits.family in ("snowflake", "spark") and "identifier" in text.lower():
        items = marks.with_names_marked(items)
    return items, stopped_at


def _run(items: list[Token], text: str, lines_before: int) -> Tokens:
    return Tokens(
        items, ["" if each.token_type in _QUOTED else each.text.upper() for each in items], text, lines_before
    )
