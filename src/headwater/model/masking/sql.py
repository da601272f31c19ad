"""Masks SQL token by token, so that its names and structure survive and it can still be parsed."""

import re

from headwater.model.masking.secrets import MASK, is_secret_name, is_suspect
from headwater.model.masking.text import mask_text

_TOKEN = re.compile(
    r"""(?sx)
      (?P<comment>--[^\n]*+|/\*.*?(?:\*/|\Z))
    | (?P<literal>[NnEe]?'(?:[^'\\]|\\(?!'\s*+(?:[,;)]|$)).|\\|'')*+'?)
    | (?P<dollars>\$\w{0,60}\$)
    | (?P<quoted>"[^"]*+"?|`[^`]*+`?)
    | (?P<word>\w[\w.-]*+)
    | (?P<sign>=>|:=|\S)"""
)
_BARE_VALUE = re.compile(r"[^\s;]++")
_OPENS_AS_SQL = re.compile(r"\s*+(?:--|/\*|\(|[A-Za-z]++[\s(;])")
# In these, a value may be bare or in double quotes. Elsewhere that would be a column.
_TAKES_BARE_VALUES = re.compile(r"SET|(?:CREATE|ALTER) (?:OR REPLACE )?(?:USER|ROLE|LOGIN)\b.*")
_OPTION_LISTS = frozenset(["OPTIONS", "TBLPROPERTIES", "PROPERTIES", "SERDEPROPERTIES", "CREDENTIALS"])
_ENCRYPTS = re.compile(r"(?i)(?:^|[_.])(?:en|de)crypt")


def is_sql(text: str) -> bool:
    return bool(_OPENS_AS_SQL.match(text))


def mask_sql(text: str) -> str:
    if not is_suspect(text):
        return text
    pieces, done = [], 0
    statement = _Statement()
    while token := _TOKEN.search(text, done):
        end, replacement = statement.read(token)
        pieces += [text[done : token.start()], replacement]
        done = end
        if token[0] == ";":
            statement = _Statement()
    return "".join([*pieces, text[done:]])


class _Statement:
    def __init__(self) -> None:
        self._opening: list[str] = []
        self._previous = self._name = ""
        self._is_assigned = self._in_options = False
        self._depth = 0
        self._encrypting_at: int | None = None

    def read(self, token: re.Match[str]) -> tuple[int, str]:
        """Where the token, or the secret that it begins, ends, and what to write for it."""
        kind, text = token.lastgroup, token[0]
        if kind == "comment":
            return token.end(), mask_text(text[:-2]) + "*/" if text.endswith("*/") else mask_text(text)
        if text in ("=", "=>", ":="):
            self._is_assigned = True
            return token.end(), text
        masked = self._masked(token) if self._name or self._encrypting_at == self._depth else None
        self._note(kind, text)
        if masked:
            self._name = ""
            return masked
        return token.end(), _literal(text) if kind == "literal" else text

    def _masked(self, token: re.Match[str]) -> tuple[int, str] | None:
        kind, text = token.lastgroup, token[0]
        if kind == "literal" and (self._name or self._previous == ","):
            return token.end(), f"'{MASK}'"
        if not self._name:
            return None
        if kind == "dollars":
            closing = token.string.find(text, token.end())
            return (closing + len(text) if closing >= 0 else len(token.string)), f"'{MASK}'"
        opening = " ".join(self._opening)
        takes_bare = bool(_TAKES_BARE_VALUES.fullmatch(self._opening[0] if self._opening[:1] == ["SET"] else opening))
        if kind == "quoted" and (takes_bare or self._in_options):
            return token.end(), f"{text[0]}{MASK}{text[0]}"
        is_bare = (takes_bare and self._is_assigned and text not in "(;") or (self._name == "BY" and kind == "word")
        bare = _BARE_VALUE.match(token.string, token.start()) if is_bare else None
        return (bare.end(), f"'{MASK}'") if bare else None

    def _note(self, kind: str | None, text: str) -> None:
        word = text.upper() if kind == "word" else ""
        if word and len(self._opening) < 5:
            self._opening.append(word)
        self._in_options = self._in_options or word in _OPTION_LISTS
        if text == "(":
            self._depth += 1
            self._encrypting_at = self._depth if _ENCRYPTS.search(self._previous) else self._encrypting_at
        elif text == ")":
            self._encrypting_at = None if self._encrypting_at == self._depth else self._encrypting_at
            self._depth -= 1
        if word == "BY" and "IDENTIFIED" in (self._previous.upper(), *self._opening):
            self._name = word
        else:
            name = text.strip("'\"`")
            self._name = name if kind != "sign" and re.fullmatch(r"[\w.-]+", name) and is_secret_name(name) else ""
        self._previous, self._is_assigned = text, False


def _literal(text: str) -> str:
    """It can hold anything, such as a URL or a connection string."""
    prefix, _, rest = text.partition("'")
    inside = rest.removesuffix("'").replace("''", "'")
    masked = mask_text(inside)
    return text if masked == inside else prefix + "'" + masked.replace("'", "''") + "'"
