"""Finds the tables, columns and measures that a DAX formula names."""

import re
from dataclasses import dataclass, field

_TOKEN = re.compile(
    r"""(?sx) (?://|--)[^\n]* | /\*.*?\*/ | "(?P<text>(?:[^"]|"")*+)"
    | (?i:\bvar\s+)(?P<variable>\w+)
    | (?: '(?P<quoted>(?:[^']|'')*+)' | (?P<plain>[^\W\d][\w.]*+) )?
      (?: \s* \[(?P<name>(?:[^]]|\]\])*+)\] (?:\.\[[^]]*\])? )
    | '(?P<table>(?:[^']|'')*+)' | (?P<word>[^\W\d][\w.]*+) (?P<call>\s*\()?"""
)
_KEYWORDS = ("return", "in", "not", "and", "or")
_AGGREGATES = re.compile(r"(?i)\b(?:sum|average|min|max|count\w*|distinctcount\w*|median|calculate)x?\s*\(")


@dataclass
class DaxNames:
    fields: list[tuple[str | None, str]] = field(default_factory=list)
    """Each with its table, if the formula gives that."""
    words: list[str] = field(default_factory=list)
    """Those that may be tables."""
    calls: list[str] = field(default_factory=list)
    texts: set[str] = field(default_factory=set)
    """In lower case. A formula can make a column by giving its name as a text."""


def names_in(formula: str) -> DaxNames:
    found, variables = DaxNames(), set()
    for token in _TOKEN.finditer(formula):
        if token["name"] is not None:
            plain = token["plain"] if (token["plain"] or "").lower() not in _KEYWORDS else None
            table = token["quoted"].replace("''", "'") if token["quoted"] else plain
            found.fields.append((table, token["name"].replace("]]", "]")))
        elif token["variable"]:
            variables.add(token["variable"].lower())
        elif token["text"] is not None:
            found.texts.add(token["text"].lower())
        elif token["call"]:
            found.calls.append(token["word"])
        elif token["table"] or (token["word"] and token["word"].lower() not in variables):
            found.words.append(token["word"] or token["table"].replace("''", "'"))
    return found


def how_of(formula: str) -> str:
    return "AGGREGATION" if _AGGREGATES.search(formula) else "TRANSFORMATION"
