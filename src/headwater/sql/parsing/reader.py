"""A place in a script's tokens, from which blocks and routines are read."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection

from headwater.sql.dialects import Traits
from headwater.sql.gaps import unparsable
from headwater.sql.parsing.boundaries import statement_end
from headwater.sql.parsing.repairs.patterns import rewritten
from headwater.sql.parsing.steps import Step
from headwater.sql.parsing.tokens import Tokens

_BLOCK_NAMES = frozenset(["IF", "LOOP", "WHILE", "FOR", "REPEAT", "CASE", "TRY", "CATCH"])
_CONDITIONAL_COMPILATION = [(r"\$(?:IF|ELSIF) .*?\$THEN |\$ERROR .*?\$END |\$(?:ELSE|END) ", "")]
"""PL/SQL's. Every branch counts."""


class TokenReader(ABC):
    def __init__(self, tokens: Tokens, traits: Traits, declared: set[str], depth: int) -> None:
        is_conditional = traits.family == "oracle" and "$IF" in tokens.words
        self.tokens = rewritten(tokens, _CONDITIONAL_COMPILATION) if is_conditional else tokens
        self.traits = traits
        self.declared = declared
        self.depth = depth
        self.at = 0
        self.is_tsql = traits.family == "tsql"

    @abstractmethod
    def statement(self) -> list[Step]: ...

    @abstractmethod
    def block(self, ends: Collection[str]) -> list[Step]: ...

    @abstractmethod
    def quoted(self, tokens: Tokens, index: int) -> list[Step]:
        """The script in the string at that index."""

    @abstractmethod
    def attempt(self, read: Callable[[], list[Step]]) -> list[Step]:
        """What it reads, or else the problem that it meets."""

    def word(self, ahead: int = 0) -> str:
        return self.tokens.word(self.at + ahead)

    def skip(self, *words: str) -> bool:
        found = self.word() in words
        self.at += found
        return found

    def end(self) -> int:
        return statement_end(self.tokens, self.at, self.traits.family)

    def take(self, end: int) -> Tokens:
        taken, self.at = self.tokens[self.at : end], end
        return taken

    def take_until(self, *words: str) -> Tokens:
        """Also passes the word itself."""
        taken = self.take(self.tokens.find([*words, ";"], self.at))
        if not self.skip(*words):
            raise unparsable(f" (it lacks {words[0]})")
        return taken

    def close(self) -> None:
        if not self.skip("END"):
            return
        if self.is_tsql:
            self.skip("TRY", "CATCH")
            return
        self.skip(*_BLOCK_NAMES)
        self.at += self.word(1) == ";" and self.word() != ";"  # a label
        if self.word() in ("BEFORE", "AFTER", "INSTEAD"):  # a section of a compound trigger
            self.at = self.tokens.find([";"], self.at)
