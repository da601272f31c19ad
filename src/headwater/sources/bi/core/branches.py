"""SQL with Liquid or Jinja in it, as each of the texts that it may become."""

import re
from collections.abc import Callable, Iterator, Sequence

from headwater.sources import limits

UNSET = "${}"
"""To the analyser, something that is decided at run time."""
Filler = Callable[[str, str], Sequence[str] | None]
"""From a tag's word, or "" for `{{ }}`, and the rest of it, to what it may stand for. None if that is not known."""

_TAG = re.compile(r"(?s)\{%-?\s*(\w+)(.*?)-?%\}|\{\{-?(.*?)-?\}\}|\{#.*?#\}")
_OPENING = ("if", "unless", "case", "for")
_BETWEEN = ("elsif", "elif", "else", "when")
_UNPRINTED = ("comment", "capture", "macro")
_SILENT = ("assign", "set", "do", "raw", "endraw")
_Token = tuple[str | None, str]


def branches(text: str, fill: Filler) -> list[str]:
    """Every branch is in at least one of them. What is not known becomes a mark that no table or column is named by."""
    found, _ = _sequence(_tokens(text), fill)
    if len(distinct := list(dict.fromkeys(found))) > limits.BI_BRANCHES:
        return [*distinct[: limits.BI_BRANCHES - 1], UNSET]
    return distinct


def _tokens(text: str) -> Iterator[_Token]:
    """The word is None for plain text."""
    position = 0
    for tag in _TAG.finditer(text):
        yield None, text[position : tag.start()]
        if tag[1] or tag[3] is not None:
            yield tag[1] or "", (tag[2] or tag[3] or "").strip()
        position = tag.end()
    yield None, text[position:]


def _sequence(tokens: Iterator[_Token], fill: Filler) -> tuple[list[str], str | None]:
    """The texts up to the end of a branch, and the word that ends it."""
    parts: list[Sequence[str]] = []
    ending = None
    for word, rest in tokens:
        if word is None:
            parts.append([rest])
        elif word in _BETWEEN or (word.startswith("end") and word[3:] in (*_OPENING, *_UNPRINTED)):
            ending = word
            break
        elif word in _OPENING:
            parts.append(_choices(tokens, fill))
        elif word in _UNPRINTED:
            _choices(tokens, fill)
        elif word not in _SILENT:
            parts.append(fill(word, rest) or [UNSET])
    count = min(max(map(len, parts), default=1), limits.BI_BRANCHES + 1)
    return ["".join(part[min(number, len(part) - 1)] for part in parts) for number in range(count)], ending


def _choices(tokens: Iterator[_Token], fill: Filler) -> list[str]:
    found: list[str] = []
    while True:
        texts, ending = _sequence(tokens, fill)
        found += [text for text in texts if text.strip()]
        if ending not in _BETWEEN:
            return list(dict.fromkeys(found)) or [""]
