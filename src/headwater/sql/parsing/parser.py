"""Calls sqlglot's parser on one statement, within the limits."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import accumulate, repeat

from sqlglot import exp
from sqlglot.errors import ParseError

from headwater.sql import limits
from headwater.sql.dialects import Traits, traits_of
from headwater.sql.gaps import StatementError, past_limit, unparsable
from headwater.sql.parsing import internals
from headwater.sql.parsing.internals import TokenType
from headwater.sql.parsing.repairs.bigquery import as_plain_tables
from headwater.sql.parsing.repairs.forms import without_misread_forms, without_rejected_forms
from headwater.sql.parsing.repairs.pipes import with_plain_pipes
from headwater.sql.parsing.repairs.snowflake import with_plain_models
from headwater.sql.parsing.tokens import CLOSING, OPENING, Tokens, tokenise
from headwater.sql.results import ProblemKind

_BRACKETS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_DEEPER = OPENING | {TokenType.CASE}
_SHALLOWER = CLOSING | {TokenType.END}
_BREAKS = frozenset(TokenType[name] for name in ["COMMA", "AND", "OR", "WHEN", "SELECT", "ON", "USING", "DPIPE"])
_SIGNS = frozenset([TokenType.PLUS, TokenType.DASH])
_OPERAND_ENDS = frozenset([TokenType.VAR, TokenType.NUMBER, TokenType.IDENTIFIER, TokenType.R_PAREN, TokenType.END])
_WRONG_ARGUMENTS = re.compile(r"The number of provided arguments|Required keyword")

_is_quiet = ContextVar("is_quiet", default=False)
logging.getLogger("sqlglot").addFilter(lambda _: not _is_quiet.get())


@contextmanager
def quietly() -> Iterator[None]:
    """Silences sqlglot for us, but not for a program that also uses it."""
    before = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(before)


def parse_tree(tokens: Tokens, traits: Traits) -> exp.Expr:
    _check_limits(tokens, traits)
    if not tokens:
        raise unparsable()
    if traits.family == "bigquery":
        tokens = as_plain_tables(tokens)
    if traits.family == "snowflake" and "!" in tokens.words:
        tokens = with_plain_models(tokens, traits)
    if "|>" in tokens.words:
        tokens = with_plain_pipes(tokens)
    tokens = without_misread_forms(tokens, traits)
    try:
        return _parsed(tokens, traits)
    except StatementError as error:
        if error.kind is not ProblemKind.PARSE or (simpler := without_rejected_forms(tokens, traits)) is tokens:
            raise
    return _parsed(simpler, traits)


def parse_as_written(tokens: Tokens, traits: Traits) -> exp.Expr:
    """Without the repairs, which keep a statement's lineage but may change its result."""
    _check_limits(tokens, traits)
    return _parsed(tokens, traits)


def _parsed(tokens: Tokens, traits: Traits) -> exp.Expr:
    # The parser needs the text only for its errors, which we don't show, and for a few rare clauses.
    text = tokens.text if len(tokens.text) < 20_000 or "MATCH_RECOGNIZE" in tokens.words else " "
    try:
        tree = internals.parse_within_limits(traits.grammar, tokens.items, text)
    except ParseError as error:
        if traits.name == "athena":
            return parse_tree(tokens, traits_of("hive"))
        if internals.is_past_node_limit(error):
            raise past_limit(internals.TOO_MANY_ATTEMPTS) from error
        if renamed := _with_unknown_function(tokens, error):
            return _parsed(renamed, traits)
        line = error.errors[0].get("line") if error.errors else None
        raise unparsable(f" at line {tokens.lines_before + line}" if line else "") from error
    except (StatementError, RecursionError):
        raise
    except Exception as error:  # sqlglot's builders raise all kinds on malformed calls
        raise unparsable() from error
    if tree is None or isinstance(tree, exp.Command):
        raise unparsable()
    return tree


def _with_unknown_function(tokens: Tokens, error: ParseError) -> Tokens | None:
    """A user's function may have the name of one that sqlglot knows, and take other arguments."""
    detail = error.errors[0] if error.errors else {}
    if not _WRONG_ARGUMENTS.match(detail.get("description") or ""):
        return None
    openings: list[int] = []
    for index, token in enumerate(tokens.items):
        if token.token_type is TokenType.L_PAREN:
            openings.append(index)
        elif token.token_type is TokenType.R_PAREN and openings:
            name = openings.pop() - 1
            if (token.line, token.col) == (detail["line"], detail["col"]):
                is_known = tokens.items[name].token_type is TokenType.VAR and not tokens.word(name).endswith("_")
                return tokens[:name] + tokens.made(f"{tokens.word(name)}_") + tokens[name + 1 :] if is_known else None
    return None


def parse_table(tokens: Tokens, traits: Traits) -> exp.Table:
    query = parse_tree(tokens.made("SELECT * FROM") + tokens, traits)
    table = query.args["from_"].this
    if not isinstance(table, exp.Table):
        raise unparsable()
    return table


def table_named(parts: Sequence[str]) -> exp.Table:
    """From up to three parts, none of them quoted."""
    names = (exp.to_identifier(part, quoted=False) for part in reversed(parts))
    return exp.Table(**dict(zip(["this", "db", "catalog"], names, strict=False)))


def parse_quoted(text: str, traits: Traits, line: int = 1) -> exp.Expr:
    """The one statement in a string."""
    tokens, *faults = tokenise(text, traits, line - 1)
    if faults or not isinstance(tokens, Tokens) or len(statements := tokens.split(";")) != 1:
        raise unparsable()
    return parse_tree(statements[0], traits)


def parse_value(tokens: Tokens, traits: Traits) -> exp.Expr:
    """An expression or a query."""
    return parse_tree(tokens.made("(") + tokens + tokens.made(")"), traits)


def _check_limits(tokens: Tokens, traits: Traits) -> None:
    """Compiled code has no recursion limit, so a statement that is too deep would overflow the C stack."""
    if len(tokens) > limits.STATEMENT_TOKENS:
        raise past_limit(f"has over {limits.STATEMENT_TOKENS:,} tokens")
    if "{" in tokens.words or "{%" in tokens.words:
        _check_placeholders(tokens)
    if tokens.words.count("|>") > limits.NESTING:
        raise past_limit(f"is nested over {limits.NESTING} deep")
    if _bare_joins(tokens.words) > limits.NESTING:
        raise past_limit(f"has over {limits.NESTING} joins without a condition")
    depths = list(accumulate(map(_BRACKETS.get, tokens.words, repeat(0)), initial=0))
    is_shallow = max(depths) - min(depths) <= min(limits.TYPE_NESTING, limits.NESTING - tokens.words.count("CASE"))
    if not is_shallow or len(tokens) > limits.UNBROKEN_TOKENS:
        _check_nesting(tokens, traits)


def _check_nesting(tokens: Tokens, traits: Traits) -> None:
    type_names = internals.type_tokens(traits.grammar)
    enclosing: list[tuple[int, int, int]] = []
    unbroken = floor = types = 0
    previous = TokenType.COMMA
    for token in tokens.items:
        kind = token.token_type
        unbroken += 1
        if kind in _BREAKS or (kind in _SIGNS and previous in _OPERAND_ENDS):
            unbroken = floor
        elif kind in _DEEPER:
            enclosing.append((unbroken, floor, types))
            floor = unbroken
            # STRUCT( and DATE( are tried as a type and then as a call, which doubles the work at each level.
            types += previous in type_names
            if types > limits.TYPE_NESTING:
                raise past_limit(f"nests calls like STRUCT() over {limits.TYPE_NESTING} deep")
            if len(enclosing) > limits.NESTING:
                raise past_limit(f"is nested over {limits.NESTING} deep")
        elif kind in _SHALLOWER and enclosing:
            unbroken, floor, types = enclosing.pop()
        if unbroken > limits.UNBROKEN_TOKENS:
            raise past_limit(f"chains over {limits.UNBROKEN_TOKENS:,} tokens without a break")
        previous = kind


def _bare_joins(words: list[str]) -> int:
    """The parser nests each inside the last, in case its ON comes later."""
    joins = words.count("JOIN")
    return joins if joins <= limits.NESTING else joins - sum(map(words.count, ("ON", "USING", "CROSS", "NATURAL")))


def _check_placeholders(tokens: Tokens) -> None:
    for index, word in enumerate(tokens.words):
        if word == "{%" or (word == "{" == tokens.word(index + 1) and tokens.word(index + 3) != ":"):
            message = "This statement has a template's placeholder, so it is left out. Render the template first."
            raise StatementError(ProblemKind.UNSUPPORTED, message)
