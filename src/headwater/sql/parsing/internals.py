"""All that relies on what sqlglot doesn't publish. Check this file first when raising its version."""

# ruff: noqa: SLF001

from collections.abc import Container
from typing import SupportsIndex

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokenizer_core import Token as Token
from sqlglot.tokenizer_core import TokenType as TokenType
from sqlglot.tokens import Tokenizer

from headwater.sql.gaps import past_limit

TOKEN_TYPES = Tokenizer.KEYWORDS | Tokenizer.SINGLE_TOKENS
TOO_MANY_ATTEMPTS = "takes too many attempts to parse"


def scan(grammar: Dialect, text: str) -> tuple[list[Token], int | None]:
    """The tokens. If the tokenizer fails, those up to the failure, and where that is."""
    scanner = grammar.tokenizer()._core
    scanner.commands = set()  # or it swallows all that follows BEGIN, LOOP, END and the like as one string
    try:
        return scanner.tokenize(text), None
    except TokenError:
        return scanner.tokens, scanner._start


class _MeteredText(str):
    """Stops a parser that is backtracking without end.

    The compiled parser can't be subclassed, and swallows its own `max_nodes` error while it tries alternatives.
    But it slices the text for every error that it makes, so that is where they are counted.
    """

    slices_left: int

    def __getitem__(self, span: SupportsIndex | slice) -> str:
        self.slices_left -= 1
        if self.slices_left < 0:
            raise past_limit(TOO_MANY_ATTEMPTS)
        return super().__getitem__(span)


def parse_within_limits(grammar: Dialect, tokens: list[Token], text: str) -> exp.Expr | None:
    metered = _MeteredText(text)
    metered.slices_left = 5_000 + 5 * len(tokens)
    return grammar.parser(max_nodes=20_000 + 20 * len(tokens)).parse(tokens, metered)[0]


def copy_to_print(node: exp.Expr) -> exp.Expr:
    """Printing may change a tree. sqlglot's own copy is slow, since it also copies each node's place in the text."""
    pending = [(node, root := type(node)())]
    while pending:
        old, new = pending.pop()
        new._meta, new._type = old._meta, old._type
        for key, value in old.args.items():
            if isinstance(value, exp.Expr):
                new.set(key, twin := type(value)())
                pending.append((value, twin))
            elif type(value) is list:
                new.set(key, twins := [type(each)() if isinstance(each, exp.Expr) else each for each in value])
                pending += [pair for pair in zip(value, twins, strict=True) if isinstance(pair[0], exp.Expr)]
            else:
                new.args[key] = value
    return root


def is_past_node_limit(error: ParseError) -> bool:
    return "Maximum number of AST nodes" in str(error)


def type_tokens(grammar: Dialect) -> Container[TokenType]:
    return grammar.parser_class.TYPE_TOKENS
