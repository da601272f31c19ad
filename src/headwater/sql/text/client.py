"""Goes through a script as its client would, and gives the SQL that would be sent. Line numbers are kept.

The result reads the same a second time, so it can be stored in place of the script.
"""

import re
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

from headwater.sql.dialects import Traits, traits_of
from headwater.sql.text import cells, constants, directives, placeholders

FileReader = Callable[[str], tuple[str, "FileReader | None"]]
"""Gives the text at a path, and the reader of the paths in that text."""

_DOLLAR_QUOTES = {
    **dict.fromkeys(["postgres", "duckdb"], r"(?<![\w$])(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?:(?P=tag)|\Z)"),
    **dict.fromkeys(["snowflake", "spark"], r"\$\$.*?(?:\$\$|\Z)"),
}
_OTHER_QUOTES = {
    "bigquery": r"'''.*?(?:'''|\Z)|\"\"\".*?(?:\"\"\"|\Z)",
    "oracle": r"\bn?q'(?:\[.*?\]|\{.*?\}|\(.*?\)|<.*?>|(?P<mark>\S).*?(?P=mark))'",
    "postgres": r"\be'(?:[^'\\]|\\.)*+'",
    "spark": r"\br'[^']*+'",
    "tsql": r"\[[^\]\n]{0,128}+\]",
}
_OTHER_COMMENTS = {**dict.fromkeys(["mysql", "bigquery", "clickhouse"], r"|\#.*"), "snowflake": r"|(?<![:/])//.*"}
# mysqldump writes views and triggers in comments that only MySQL runs.
_VERSIONED = re.compile(r"(?is)/\*!\d{5}\s*((?:create|drop|view|trigger|event|procedure|function)\b.*)\*/")
_BOUND = r"(?<![^\W_])(?<![:\[\])$])(?::(?:'\w+'|\"\w+\"|[A-Za-z_]\w*)|\$[A-Za-z_]\w*+(?!\$))"
_NAMED = r"(?<![^\W_])(?<!@)@[A-Za-z_]\w*"
"""A parameter, which OHDSI's SqlRender also puts in tables' names."""
_LINE_START = re.compile(r"\n\s*\Z")
_BEFORE_A_NAME = re.compile(
    r"(?i)(?:\b(?:from|join|into|update|table|view|exists|truncate|copy|use|schema|search_path\s*(?:to|=))\s+|[._])\Z"
)
_BLOCK = re.compile(
    r"(?i)(?:create\s+(?:or\s+replace\s+)?(?:\w*editionable\s+)?)?(?:declare|begin|procedure|function|package|trigger)\b"
)
_BLOCK_END = re.compile(r"(?im)^end\b(?!\s+(?:if|loop|case)\b)")
_PATH = re.compile(r"'(?:@|\w+://)[^?]*$")
_ORDINARY = re.compile(
    r"\s*(?i:select|with|insert|create|merge|update|delete)\s"
    r"(?:[\w\s,.()=*+>|\"`]++|::|-(?!-)|<[\s=>]|/ (?=[\w(])|'[\w ,.:-]*+')*+;?\s*"
)
"""One statement, with no sign that a client acts on. Most of the SQL in events is of this kind."""
_CLIENT_WORDS = [re.compile(each) for each in ("identifier", r"table\s*\(", r"\n[ \t]*+(?:go|delimiter)\b")]
_MAY_BEGIN = r"[^\w\s,.()=]|^|(?<=;)|[enqr]q?'|identifier|table"
"""Where a lexeme can begin. Trying them all at every other place would cost a third as much as parsing."""
_SPACE = re.compile(r"\s*")


class _Syntax(NamedTuple):
    lexeme: re.Pattern[str]
    directive: re.Pattern[str]
    placeholder: re.Pattern[str]


@lru_cache(maxsize=64)
def _syntax(dialect: str, delimiter: str) -> _Syntax:
    traits = traits_of(dialect)
    family, has_escapes = traits.family, "\\" in traits.grammar.tokenizer_class.STRING_ESCAPES
    quotes = [rf"{q}(?:[^{q}\\]|\\.)*+{q}" if has_escapes else f"{q}[^{q}]*+{q}" for q in "'\""]
    quotes = [_OTHER_QUOTES.get(family, ""), _DOLLAR_QUOTES.get(family, ""), *quotes, "`[^`]*+`"]
    kinds = {
        "end": f"{re.escape(delimiter)}|;",
        "placeholder": placeholders.forms(family),
        "comment": rf"--.*|/\*(?s:.*?)(?:\*/|\Z){_OTHER_COMMENTS.get(family, '')}",
        "quoted": f"(?s:{'|'.join(filter(None, quotes))})",
        "directive": directives.within_statements(family),
        "identifier": constants.CALL if family in ("snowflake", "spark") else "",
        "bound": _BOUND if family in ("postgres", "ansi", "duckdb") else "",
        "named": _NAMED if family in ("postgres", "ansi", "bigquery", "spark", "trino") else "",
    }
    choices = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in kinds.items() if pattern)
    lexeme = f"(?={_MAY_BEGIN}|{re.escape(delimiter)})(?:{choices})"
    patterns = lexeme, directives.between_statements(family), placeholders.forms(family)
    return _Syntax(*(re.compile(each, re.IGNORECASE | re.MULTILINE) for each in patterns))


def plain_sql(script: str, traits: Traits, given: Mapping[str, str], read_file: FileReader | None = None) -> str:
    """`read_file` gives the scripts that it includes, of which only the definitions count."""
    script = re.sub(r"\r(?!\n)", "\n", script)
    if _is_ordinary(script, traits):
        return script
    client = _Client(script, traits, placeholders.Variables(given), read_file)
    return "".join(map(client.read, cells.cells_of(script)))


def _is_ordinary(script: str, traits: Traits) -> bool:
    if not _ORDINARY.fullmatch(script) or _syntax(traits.name, ";").directive.match(script.lstrip()):
        return False
    return not any(each.search(script.lower()) for each in _CLIENT_WORDS)


class _Client:
    def __init__(
        self,
        script: str,
        traits: Traits,
        variables: placeholders.Variables,
        read_file: FileReader | None = None,
        *,
        is_body: bool = False,
    ) -> None:
        """The body of a routine has no directives."""
        self._script, self._traits, self._variables, self._is_body = script, traits, variables, is_body
        self._read_file = read_file
        self._syntax = _syntax(traits.name, ";")
        self._is_in_block = False
        """In PL/SQL, where a word such as EXIT is not for the client."""
        self._open_conditions = 0

    @cached_property
    def _constants(self) -> constants.Constants:
        return constants.Constants(self._script, self._variables, is_snowflake=self._traits.family == "snowflake")

    def read(self, text: str) -> str:
        for name, value in cells.widget_defaults(text):
            self._variables.define(name, value, is_default=True)
        pieces, position = [], 0
        start: int | None = None  # of the statement that is under way
        while position < len(text):
            first = _skip_space(text, position)
            directive = self._directive_at(text, first) if start is None else None
            found = directive or self._syntax.lexeme.search(text, position)
            begin, end = found.span() if found else (len(text), len(text))
            kind = "directive" if directive else found and found.lastgroup
            if start is None and (first < begin or kind not in ("end", "comment", "directive")):
                start = first
                self._begin_statement(text, first)
            sql = self._replacement(kind, found) if found else ""
            if kind == "end" or (kind == "directive" and ";" in sql):
                if directives.COPY_FROM_STDIN.match(text, begin if start is None else start, end):
                    end = directives.end_of_rows(text, end)
                start = None
            pieces += [text[position:begin], sql, "\n" * (text.count("\n", begin, end) - sql.count("\n"))]
            position = end
        return "".join(pieces)

    def _directive_at(self, text: str, position: int) -> re.Match[str] | None:
        return None if self._is_body or self._is_in_block else self._syntax.directive.match(text, position)

    def _begin_statement(self, text: str, start: int) -> None:
        family = self._traits.family
        if family == "oracle":
            self._is_in_block = bool(
                _BLOCK.match(text, start) or (self._is_in_block and not _BLOCK_END.match(text, start))
            )
        if family == "spark" and (found := directives.SETTING.match(text, start)):
            self._variables.define(found["name"], self._fill(re.sub(r"\s--.*", "", found["value"]).strip()))
        if family in ("spark", "snowflake") and (found := constants.ASSIGNMENT.match(text, start)):
            self._constants.assign(found, self._fill(found["value"]))

    def _fill(self, text: str, *, is_prose: bool = False) -> str:
        if not placeholders.SIGNS.search(text):
            return text
        return self._variables.fill(text, self._syntax.placeholder, is_prose=is_prose)

    def _replacement(self, kind: str | None, found: re.Match[str]) -> str:
        text = found[0]
        match kind:
            case "end":
                return ";"
            case "placeholder":
                return self._fill(text)
            case "quoted":
                return self._quoted(text)
            case "identifier":
                text = self._fill(text)
                return f" {name} " if (name := self._constants.name_in(text)) else text
            case "named" if _follows(_BEFORE_A_NAME, found):
                return self._variables.filled(text[1:])
            case "bound":
                return self._bound(found)
            case "directive" if not self._is_body:
                return self._directive(text.strip())
            case "comment" if self._traits.family == "mysql" and (versioned := _VERSIONED.fullmatch(text)):
                return f"{versioned[1]} "
            case "comment" if self._traits.family == "mysql" and _follows(_LINE_START, found):
                return re.sub(r"^--(?=\S)", "-- ", text)  # the server wants the space, but script runners don't
        return text

    def _quoted(self, text: str) -> str:
        if self._traits.family == "snowflake" and text.startswith("$$") and text[2:].endswith("$$"):
            body = text[2:-2]
            if re.search(r"(?i)\b(?:identifier|table)\s*\(|&\w", body):
                return f"$${_Client(body, self._traits, self._variables, is_body=True).read(body)}$$"
        if self._traits.family == "spark" and text.startswith("$$") and text[2:].endswith("$$"):
            text = "'" + re.sub(r"['\\]", r"\\\g<0>", text[2:-2]) + "'"  # sqlglot doesn't know these quotes here
        is_name = text[0] in "`[" or (text[0] == '"' and '"' in self._traits.grammar.tokenizer_class.IDENTIFIERS)
        if tag := re.match(r"\$\w*\$", text):
            return tag[0] + self._fill(text[tag.end() :], is_prose=True)
        return self._fill(text, is_prose=not (is_name or _PATH.match(text)))

    def _bound(self, found: re.Match[str]) -> str:
        """psql's variables. Where a value may stand, the same forms are also the parameters of other programs."""
        text = found[0]
        name, quote = text.strip(":$'\""), text[-1] * (text[-1] in "'\"")
        is_name = found.string.startswith((".", "("), found.end())
        is_name = is_name or _follows(_BEFORE_A_NAME, found) or _follows(_LINE_START, found)
        if not (quote or is_name) and self._variables.value(name) is None:
            return text
        value = self._variables.filled(name)
        return quote + value.replace(quote, quote * 2) + quote if quote else value

    def _directive(self, text: str) -> str:
        word, *arguments = text.split()
        if word.lower() == "delimiter":
            self._syntax = _syntax(self._traits.name, arguments[0])
        self._is_in_block &= text != "/"
        self._open_conditions += (word == "\\if") - (word == "\\endif")
        text = self._fill(text)
        if word.lower() in ("\\set", "\\copy"):
            text = re.sub(rf"'[^']*'|({_BOUND})", self._argument, text)
        if definition := directives.definition_in(text):
            is_default = definition.is_default or self._open_conditions > 0
            self._variables.define(definition.name, definition.value, is_default=is_default)
        if self._read_file and (path := directives.included_by(text)):
            included, read_file = self._read_file(path)
            _Client(included, self._traits, self._variables, read_file).read(included)
        return directives.as_sql(text)

    def _argument(self, found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        return self._bound(found) if found[1][-1] in "'\"" else self._variables.filled(found[1][1:])


def _follows(pattern: re.Pattern[str], found: re.Match[str]) -> bool:
    return bool(pattern.search(found.string, max(0, found.start() - 40), found.start()))


def _skip_space(text: str, position: int) -> int:
    found = _SPACE.match(text, position)
    return found.end() if found else position
