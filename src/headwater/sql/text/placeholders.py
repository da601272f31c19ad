"""The ways of writing a placeholder, and their values. Whatever its form, one with no value becomes `${name}`."""

import re
from collections.abc import Mapping

from headwater.sql import limits

UNDECIDED = "\n-- Some conditions of this template had no value."
"""Ends a rendering that gives the lineage, but may not be the SQL which runs."""
UNFILLED = re.compile(r"(?<!\$)\$\{([\w.]*(?:\(\))?)\}")
"""A macro's name ends in `()`. No name at all stands for something that is decided at run time."""
OLD_MARK = "__headwater_unset__"
"""What the SQL that 0.1.0 stored has for a placeholder with no value."""

_NAME = r"[A-Za-z_][\w.-]*+"
_PREFIX = re.compile(r"^(?:\w+:|ctx\.env\.|params\.|var\.(?:value\.|json\.)?)")
# These mean nothing else, so they count in strings too. In each form, the first group is the name.
_CERTAIN = (
    r"[$&#@]\{\s*((?:\w+:(?=\w))?\w[\w.-]*+)(?::?[-=]([^{}\n]*+))?\s*\}",
    rf"\{{\{{\s*\.?({_NAME})\s*\}}\}}",
    rf"<%=?\s*({_NAME})\s*%>",
    rf"\$\(({_NAME})\)",
)
# In a string, these are more often a part of a URL, a pattern or markup.
_LIKELY = (
    rf"(?<!\{{)\{{({_NAME})(?::\s*Identifier)?\}}",
    r"%\((\w+)\)s\b",
    r"<<(\w+)>>(?=[.;_]|\Z)",
    r"\{\{(?=-?\s*[A-Za-z.])()[^{}\n]++\}\}",
    r"%%([A-Za-z_]\w*+)(?::[ \w]*+)?%%",
    r"\$\{(?![\w.]*(?:\(\))?\})()[^{}\n]++\}",  # an expression, which has no name
    r"(?<![^\s.,(=`\"'/@_\[])(?<!array )(?<!range )<([A-Za-z][\w-]*+)>",
)
_DOLLAR = r"(?<![^\W_])(?<!\$)\$([A-Za-z_]\w*+)(?!\$(?![A-Za-z_]))"
_BY_FAMILY = {
    "oracle": (r"&&?(\w++)\.?",),
    "snowflake": (r"(?<![^\W_])(?<!&)&([A-Za-z_]\w*+)",),
    "postgres": (r"@(extschema)@",),
    "bigquery": (_DOLLAR, r"(?:(?<=`)|(?<=\w\.)(?=[\w.@-]{1,200}`))@(\w+)"),
    **dict.fromkeys(["spark", "trino", "mysql", "clickhouse"], (_DOLLAR,)),
}
CERTAIN = re.compile("|".join(_CERTAIN))
_BEFORE_A_TABLE = re.compile(r"(?i)\b(?:from|join|into|update|table|view|exists)\s+\Z")
_REST_OF_A_TABLE = re.compile(r"\w*\.[\w{]")
SIGNS = re.compile(r"[$&#@{<%]")
"""Every form begins with one of these."""


def forms(family: str) -> str:
    """A pattern for the placeholders that are filled in before the SQL is sent, as opposed to bound parameters."""
    return "|".join((*_CERTAIN, *_LIKELY, *_BY_FAMILY.get(family, ())))


def is_unset(name: str) -> bool:
    return "${" in name or "{{" in name or OLD_MARK in name.lower()


def unfilled(name: str) -> str:
    return f"${{{_plain(name)}}}"


def _plain(name: str) -> str:
    return re.sub(r"[^\w.()]", "_", _PREFIX.sub("", name))


def _qualifies_table(found: re.Match[str]) -> bool:
    """As in `FROM {schema}.orders`, in a routine's body or a query for another server."""
    text, start = found.string, found.start()
    return bool(_REST_OF_A_TABLE.match(text, found.end()) and _BEFORE_A_TABLE.search(text, max(0, start - 40), start))


class Variables:
    """A script's own definition wins over a given value, as it does in the clients. A default doesn't."""

    def __init__(self, given: Mapping[str, str]) -> None:
        self._given = {_plain(name).lower(): value for name, value in given.items()}
        self._own: dict[str, str | None] = {}
        self._room = limits.SCRIPT_CHARACTERS // 4

    def define(self, name: str, value: str | None, *, is_default: bool = False) -> None:
        """None takes the definition away."""
        if not (is_default and (self.value(name) is not None or not value)):
            self._own[_plain(name).lower()] = value and " ".join(value.splitlines())

    def value(self, name: str) -> str | None:
        key = _plain(name).lower()
        found = (self._own.get(key), self._given.get(key), self._given.get(key.rpartition(".")[2]))
        value = next((each for each in found if each is not None), None)
        self._room -= len(value or "")  # definitions that use each other can double in size on every line
        return value if self._room > 0 else None

    def filled(self, name: str, default: str | None = None) -> str:
        return next(each for each in (self.value(name), default, unfilled(name)) if each is not None)

    def fill(self, text: str, pattern: re.Pattern[str], *, is_prose: bool = False) -> str:
        """In prose, such as most strings, a form that may mean something else counts only if it has a value."""

        def replacement(found: re.Match[str]) -> str:
            name, *default = (group for group in found.groups() if group is not None)
            if is_prose and self.value(name) is None and not (CERTAIN.match(found[0]) or _qualifies_table(found)):
                return found[0]
            return self.filled(name, *default)

        return pattern.sub(replacement, text)
