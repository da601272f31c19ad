"""Takes SQLMesh's SQL apart as text. Until its macros are expanded, no parser can read it."""

import re
from collections.abc import Iterator
from itertools import pairwise

QUOTED = r"""'(?:''|\\.|[^'\\])*+'|"(?:""|[^"])*+"|`[^`]*+`|\$\$.*?\$\$"""
COMMENT = r"--[^\n]*+|/\*.*?\*/|\{#.*?#\}"
_JINJA = r"\bJINJA_(?:QUERY|STATEMENT)_BEGIN\s*;.*?\bJINJA_END\b"
_PIECE = re.compile(rf"(?is){_JINJA}|{QUOTED}|{COMMENT}|[][(){{}},;]")
_QUOTED_OR_COMMENT = re.compile(rf"(?s)({QUOTED})|{COMMENT}")
_LIST = re.compile(r"(?is)(?:array\s*)?[(\[]")
_NAMED = re.compile(r"(?s)(\w+)\s*(?::=|=>)\s*(.*)")


def _marks(text: str, start: int = 0) -> Iterator[tuple[int, str, int]]:
    """Each bracket, comma and semicolon outside strings and comments, with its position and the depth after it."""
    depth = 0
    for found in _PIECE.finditer(text, start):
        if len(found[0]) == 1:
            depth += (found[0] in "([{") - (found[0] in ")]}")
            yield found.start(), found[0], depth


def closing(text: str, opening: int) -> int:
    """The position of the bracket that closes the one at `opening`. Raises ValueError."""
    if (end := next((at for at, _, depth in _marks(text, opening) if not depth), None)) is None:
        raise ValueError("a bracket is never closed")
    return end


def split(text: str, separator: str = ",") -> list[str]:
    cuts = [-1, *(at for at, mark, depth in _marks(text) if mark == separator and not depth), len(text)]
    pieces = (text[start + 1 : end].strip() for start, end in pairwise(cuts))
    return [piece for piece in pieces if without_comments(piece)]


def without_comments(text: str) -> str:
    return _QUOTED_OR_COMMENT.sub(lambda found: found[1] or " ", text).strip()


def items(text: str) -> list[str]:
    """Of a list, an array or a tuple. Anything else is a list of one."""
    text = without_comments(text)
    if (found := _LIST.match(text)) and closing(text, found.end() - 1) == len(text) - 1:
        return split(text[found.end() : -1])
    return split(text)


def arguments(texts: list[str]) -> tuple[list[str], dict[str, str]]:
    """Those that are given by position, and those that are given as `name := value`."""
    matches = [(text, _NAMED.fullmatch(text)) for text in map(without_comments, texts)]
    return [text for text, named in matches if not named], {named[1].lower(): named[2] for _, named in matches if named}


def unquoted(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] in "'\"`" and re.fullmatch(QUOTED, text, re.DOTALL)
    return text[1:-1].replace(text[0] * 2, text[0]) if is_quoted else text


def literal(value: object) -> str:
    """A variable of the project's settings, as SQL."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if value is None or isinstance(value, bool | int | float):
        return "NULL" if value is None else str(value).upper()
    return "'" + str(value).replace("'", "''") + "'"
