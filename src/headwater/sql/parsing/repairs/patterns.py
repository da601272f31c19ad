"""Regular expressions over a statement's tokens.

They match the tokens' upper-case words, each followed by a space. A string is `'` and a quoted name is `"`.
"""

import re
from functools import cache
from itertools import accumulate

from headwater.sql.parsing.tokens import Tokens

_WORD = r"(?:[\w$#@][^ ]*+|\") "
_FLAT = r"[^()]*+"
_SHORTHANDS = {
    "<word> ": f"(?:{_WORD})",
    "<name> ": rf"(?:(?:[@#] )*+{_WORD}(?:(?:\. )++{_WORD})*+)",
    "<brackets> ": rf"(?:\({_FLAT}(?:\({_FLAT}(?:\({_FLAT}(?:\({_FLAT}\){_FLAT})*+\){_FLAT})*+\){_FLAT})*+\) )",
}


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    for name, meaning in _SHORTHANDS.items():
        pattern = pattern.replace(name, meaning)
    return re.compile(f"(?<![^ ])(?:{pattern})")


def _spelled(tokens: Tokens) -> list[str]:
    return [f"{word} " if word else "' " if tokens.is_string(n) else '" ' for n, word in enumerate(tokens.words)]


def _groups(found: re.Match[str], tokens: Tokens, places: dict[int, int]) -> list[Tokens] | None:
    """None if the match ends inside a token of several words, such as ORDER BY."""
    spans = [found.span(number) for number in range(found.re.groups + 1)]
    if any(offset not in places for span in spans for offset in span):
        return None
    return [tokens[places[start] : places[end]] for start, end in spans]


def _places(words: list[str]) -> dict[int, int]:
    return {-1: 0} | {offset: n for n, offset in enumerate(accumulate(map(len, words), initial=0))}


def matched(pattern: str, tokens: Tokens) -> list[Tokens] | None:
    """If the tokens begin with the pattern: the whole match, and then each group."""
    words = _spelled(tokens)
    found = _compiled(pattern).match("".join(words))
    return _groups(found, tokens, _places(words)) if found else None


def filled(template: str, like: Tokens, *parts: Tokens) -> Tokens:
    r"""The template's words, where `\1` stands for the first of the parts."""
    result = like[:0]
    for word in template.split():
        result += parts[int(word[1:]) - 1] if word.startswith("\\") else like.made(word)
    return result


def rewritten(tokens: Tokens, rules: list[tuple[str, str]]) -> Tokens:
    """Replaces every match of each pattern with its template. Gives the very same object if nothing matches."""
    words = _spelled(tokens)
    text = "".join(words)
    for pattern, template in rules:
        if not (matches := list(_compiled(pattern).finditer(text))):
            continue
        result, places, done = tokens[:0], _places(words), 0
        for found in matches:
            if groups := _groups(found, tokens, places):
                for piece in (tokens[done : places[found.start()]], filled(template, tokens, *groups[1:])):
                    result.items.extend(piece.items)
                    result.words.extend(piece.words)
                done = places[found.end()]
        tokens = result + tokens[done:]
        words = _spelled(tokens)
        text = "".join(words)
    return tokens
