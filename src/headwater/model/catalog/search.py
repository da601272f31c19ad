"""Search matching and ranking.

The index holds each word's trigrams, and its first one and two letters. Any substring is therefore found by exact
terms, which both databases can intersect quickly.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from headwater.model.keys import name_key

_WORD = re.compile(r"[^\W_]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_PIECE = 3
_MOST_PIECES_ASKED = 12
_DEEPEST_COLUMN = 3


class Document(NamedTuple):
    """An asset's searchable text. In each field, spaces separate words and a bar separates items."""

    title: str
    name: str
    columns: str
    labels: str
    prose: str
    filters: str


class SearchQuery(NamedTuple):
    words: list[str]
    filters: list[str]
    dotted: tuple[str, ...] = ()
    """The words of each part of the text, between its dots."""


def words_of(text: str) -> list[str]:
    plain = text if text.isascii() else _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    return _WORD.findall(plain.casefold())


@lru_cache(maxsize=16_384)
def _phrase(text: str) -> str:
    return " ".join(words_of(text))


def dotted_parts(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(_phrase, text.split("."))))


def column_readings(query: SearchQuery) -> Iterator[tuple[str, str]]:
    """The ways to read the text as `table.column`. A nested column has dots of its own."""
    parts = query.dotted
    for cut in range(max(1, len(parts) - _DEEPEST_COLUMN), len(parts)):
        yield parts[cut - 1], " ".join(parts[cut:])


def field(items: Iterable[str]) -> str:
    return " | ".join(["", *map(_phrase, dict.fromkeys(items)), ""])[1:]


@lru_cache(maxsize=4_096)
def filter_term(name: str, value: str) -> str:
    return f"filter{name_key(f'{name} {value.strip().casefold()}') % 2**48:012x}"


@lru_cache(maxsize=16_384)
def _pieces(word: str) -> tuple[str, ...]:
    pieces = [word[:1], word[:2], *(word[i : i + _PIECE] for i in range(len(word) - _PIECE + 1))]
    if not word.isascii():  # in a script without spaces, a word of two letters can start anywhere
        pieces += [*word, *(word[i : i + 2] for i in range(len(word) - 1))]
    return (*pieces, *_numbered_pieces(word))


def _numbered_pieces(word: str) -> list[str]:
    """Trigrams of digits match too many names, so numbers get longer terms."""
    if word.isalpha():
        return []
    return [
        piece for size in (4, 5) for i in range(len(word) - size + 1) if not (piece := word[i : i + size]).isalpha()
    ]


def terms(document: Document) -> set[str]:
    words = set(" ".join(document[1:-1]).split()) - {"|"}
    return set(document.filters.split()).union(*map(_pieces, words))


def wanted_terms(query: SearchQuery) -> list[str]:
    found = list(query.filters)
    for word in query.words:
        pieces = [word[i : i + _PIECE] for i in range(max(1, len(word) - _PIECE + 1))]
        pieces = [*_numbered_pieces(word)[::-1], *pieces]
        found += pieces[:: len(pieces) // _MOST_PIECES_ASKED + 1]
    return list(dict.fromkeys(found))


def required(query: SearchQuery) -> Iterator[str]:
    """LIKE patterns. A word holds nothing that LIKE treats specially."""
    return (f"%{word}%" for word in query.words if len(word) > _PIECE)


def weights(query: SearchQuery) -> Iterator[list[tuple[str, str, int]]]:
    """A document's score is the sum, over these lists, of the weight of the first pattern that its field fits."""
    if not query.words:
        return
    phrase = " ".join(query.words)
    yield [
        ("title", f"%| {phrase} |%", 200),
        ("name", f"% {phrase} |%", 60),
        ("title", f"%| {phrase}%", 40),
        ("title", f"% {phrase}%", 30),
        ("columns", f"%| {phrase} |%", 12),
        ("labels", f"%| {phrase} |%", 10),
        ("prose", f"% {phrase} %", 2),
    ]
    if readings := list(column_readings(query)):
        # A table that is named by the whole text comes before one that has such a column.
        named, holding = "(title || '#' || name)", "(title || '#' || columns)"
        yield [
            (named, f"%| {query.dotted[-1]} |%#% {phrase} |%", 300),
            *((holding, f"%| {table} |%#%| {column} |%", 250) for table, column in readings),
            *((holding, f"% {table} |%#%| {column}%", 70) for table, column in readings),
        ]
    for word in query.words:
        whole, start, part = f"% {word} %", f"% {word}%", f"%{word}%"
        yield [
            ("title", whole, 30),
            ("title", start, 25),
            ("title", part, 20),
            ("name", start, 9),
            ("labels", start, 7),
            ("columns", start, 6),
            ("name", part, 5),
            ("prose", start, 4),
            ("columns", part, 3),
        ]
