"""Gets `${name}` through the tokenizer as a word, and makes a literal of each that can only be a value."""

import re

from headwater.sql.parsing.internals import Token, TokenType
from headwater.sql.text.placeholders import UNFILLED

# Rare letters stand in for its punctuation, one for one, so that every token keeps its place in the text.
_HIDE = str.maketrans("${}.()", "ꙮꙭꙬꙫꙪꙩ")
_SHOW = {letter: mark for mark, letter in _HIDE.items()}
_HIDDEN = "$".translate(_HIDE)
_NUMBERED = re.compile(r"(?<![\w$])\$(?=\d)")
_COMPARISONS = frozenset(["=", "==", "<>", "!=", "<", ">", "<=", ">=", "<=>", "BETWEEN"])
_OPERATORS = frozenset(["+", "-", "/", "%", "||", "::", "=>", ":="])
_BEFORE_A_VALUE = frozenset([
    "LIMIT", "OFFSET", "TOP", "INTERVAL", "ILIKE", "RLIKE", "THEN", "ELSE", "DEFAULT", "DATE", "TIMESTAMP", "IN",
    "OF",
])  # fmt: skip
_AFTER_A_VALUE = frozenset(["PRECEDING", "FOLLOWING", "BUCKETS", "PERCENT", "ROWS", "*"])
_AGGREGATES = re.compile(r"SUM|MIN|MAX|AVG|COUNT|ANY_VALUE|\w+_(?:AGG|BY)|COLLECT_\w+")
_NOT_CALLS = frozenset([
    "FROM", "JOIN", "WHERE", "AND", "OR", "NOT", "ON", "AS", "SELECT", "OVER", "USING", "HAVING", "EXCEPT", "TABLE",
    ",", "(",
])  # fmt: skip


def hidden(text: str, *, with_numbered: bool) -> str:
    """sqlglot takes PostgreSQL's `$1` for the start of a dollar quote, and then fails or miscounts the lines."""
    text = _NUMBERED.sub(_HIDDEN, text) if with_numbered else text
    return UNFILLED.sub(lambda found: found[0].translate(_HIDE), text)


def _shown(token: Token) -> list[Token]:
    if _HIDDEN not in token.text:
        return [token]
    token.text = token.text.translate(_SHOW)
    if token.token_type is not TokenType.VAR or not token.text[1:].isdigit():
        return [token]
    line, column, start = token.line, token.col, token.start
    sign = Token(TokenType.PARAMETER, "$", line, column, start, start)
    return [sign, Token(TokenType.NUMBER, token.text[1:], line, column, start + 1, token.end)]


def restored(items: list[Token]) -> list[Token]:
    items = [each for token in items for each in _shown(token)]
    words = [each.text.upper() for each in items] + ["", ""]
    openings: list[int] = []
    for index, each in enumerate(items):
        if each.token_type is TokenType.L_PAREN:
            openings.append(index)
        elif each.token_type is TokenType.R_PAREN:
            del openings[-1:]
        elif each.token_type is TokenType.VAR and "${" in each.text and "." not in (words[index - 1], words[index + 1]):
            is_compared = words[index + 1] in _COMPARISONS and words[index - 1] not in ("SET", ",")
            is_compared &= index + 2 < len(items) and items[index + 2].token_type is TokenType.VAR
            if is_compared or _is_operand(words, index) or (openings and _is_argument(words, openings[-1])):
                each.token_type = TokenType.STRING
    return items


def _is_operand(words: list[str], index: int) -> bool:
    before, after, earlier = words[index - 1], words[index + 1], words[max(0, index - 12) : index - 1]
    if before in ("-", "/") and re.search(
        r"(?:FROM|JOIN|INTO|TABLE|VIEW|EXISTS) (?:@ )?\S+(?: [-./] \S+)*$", " ".join(earlier)
    ):
        return False  # in a project's name or a stage's path
    if before in ("=", "TO") and earlier[-1:] == ["SEARCH_PATH"]:
        return False
    if before == "AND":
        return [word for word in earlier if word in ("AND", "BETWEEN")][-1:] == ["BETWEEN"]
    if before in ("FROM", "*", "LIKE"):
        is_star, is_copied = earlier[-1:] in (["SELECT"], [","], ["."]), "TABLE" in earlier
        return {"FROM": earlier[-1:] == ["DISTINCT"], "*": not is_star, "LIKE": not is_copied}[before]
    is_named = before in ("JOIN", "INTO", "TABLE", "VIEW", "EXISTS", "@")
    return not is_named and (
        before in _COMPARISONS | _OPERATORS | _BEFORE_A_VALUE or after in _OPERATORS | _AFTER_A_VALUE
    )


def _is_argument(words: list[str], opening: int) -> bool:
    """Of a function, IN or VALUES. The brackets may instead hold a query, or a table's columns."""
    start = opening - 1
    while start > 1 and words[start - 1] == ".":
        start -= 2
    is_table = words[start - 1] in ("INTO", "TABLE", "VIEW", "EXISTS", "OVERWRITE", "COPY")
    is_call = words[opening - 1] not in _NOT_CALLS and not _AGGREGATES.fullmatch(words[opening - 1])
    return (
        is_call and not is_table and words[opening + 1] not in ("SELECT", "WITH") and words[opening - 1][:1].isalpha()
    )


def with_names_marked(items: list[Token]) -> list[Token]:
    """An `IDENTIFIER(…)` that could not be worked out becomes a placeholder with no name."""
    kept: list[Token] = []
    depth = 0
    for each in items:
        if depth and each.token_type is not TokenType.SEMICOLON:
            depth += (each.token_type is TokenType.L_PAREN) - (each.token_type is TokenType.R_PAREN)
            kept[-1].end = each.end
        elif each.token_type is TokenType.L_PAREN and kept and kept[-1].text.upper() == "IDENTIFIER":
            depth, kept[-1].text, kept[-1].token_type = 1, "${}", TokenType.VAR
        else:
            depth = 0
            kept.append(each)
    return kept
