"""Works out the names in `IDENTIFIER(…)`, from strings and the SQL variables that hold constants."""

import re

from headwater.sql.text.placeholders import Variables

_STRING = r"'(?:[^'\\]|\\.|'')*+'"
_PLAIN = rf"""{_STRING}|"[^"]*+"|[^'"();]"""
CALL = rf"\b(?:identifier\s*\((?:{_PLAIN}|\((?:{_PLAIN})*+\))*+\)|table\s*\(\s*(?:{_STRING}|[$:]\w+)\s*\))"
ASSIGNMENT = re.compile(
    rf"""(?isx)(?:begin\s+)?
    (?: set\s*\((?P<names>[\w\s,]+)\)\s*=\s*\(
      | set\s+(?:var(?:iable)?\s+)?(?:session\.)?(?P<set>\w+)\s*=
      | (?:(?:let|declare(?:\s+or\s+replace)?(?:\s+var(?:iable)?)?)\s+)
        (?P<declared>\w+)(?:\s+(?!default)\w+(?:\(\d+\))?)?\s*(?::?=|default\b)
      | (?P<assigned>\w+)(?:\s+(?:varchar|string|text)(?:\(\d+\))?)?\s*(?::=|default\b)
    )(?P<value>(?:{_STRING}|[^';\n]|\n(?=\s*(?:\|\||['(),$:]))|(?<=[|(,=])\n)*+)"""
)
_TERM = re.compile(
    rf"""(?isx)\s*(?:(?P<string>{_STRING}|"[^"]*")|(?P<joint>\|\||concat\s*\(|[(),]|--[^\n]*)|(?P<number>\d+\b)
    |getargument\s*\(\s*['"](?P<widget>\w+)['"]\s*\)|(?P<unset>\$\{{[\w.]+\}})|(?P<sigil>[$:]?)(?P<name>\w++)(?!\s*\())\s*"""
)
_NAME = re.compile(r"""(?:[\w$.{}@/-]|"[^"\n]+"|`[^`\n]+`)+""")
_BRANCHES = re.compile(r"(?i)\bend\s+(?:if|case|loop|for|while|repeat)\b")
_CHANGES = re.compile(r"(?i)\b(\w+)\s*:=|\bset\s+(?:var(?:iable)?\s+)?(\w+)\s*=")
_SELECTED_INTO = re.compile(r"(?i)\binto\s+((?::\w+\s*,?\s*)+)")


class Constants:
    def __init__(self, script: str, variables: Variables, *, is_snowflake: bool) -> None:
        self._variables, self._is_snowflake = variables, is_snowflake
        self._values: dict[str, str | None] = {}
        """None for a variable whose value is known only at run time."""
        self._changed = [(a or b).lower() for a, b in _CHANGES.findall(script)] if _BRANCHES.search(script) else []
        self._selected = set(re.findall(r"\w+", " ".join(_SELECTED_INTO.findall(script)).lower()))

    def assign(self, found: re.Match[str], value: str) -> None:
        """`found` is a match of `ASSIGNMENT`, and `value` is its value with the placeholders filled."""
        names = re.findall(r"\w+", found["names"] or found["set"] or found["declared"] or found["assigned"])
        values = re.findall(rf"(?:{_STRING}|[^',])+", value) if len(names) > 1 else [value]
        is_change = ":=" in found[0] or not (found["declared"] or found["assigned"])
        for number, name in enumerate(map(str.lower, names)):
            is_certain = len(values) == len(names) and name not in self._selected
            # Which of several assignments counts depends on the branches that are taken.
            is_certain &= self._changed.count(name) <= (is_change and name not in self._values)
            self._values[name] = self._evaluate(values[number]) if is_certain else None

    def name_in(self, call: str) -> str | None:
        """None if it is decided at run time."""
        name = self._evaluate(call[call.index("(") :])
        return name if name and _NAME.fullmatch(name) else None

    def _evaluate(self, expression: str) -> str | None:
        pieces, position, expression = [], 0, expression.strip()
        while position < len(expression):
            if not (term := _TERM.match(expression, position)) or (piece := self._piece(term)) is None:
                return None
            pieces.append(piece)
            position = term.end()
        value = "".join(pieces)
        return value if len(value) < 1_000 else None

    def _piece(self, term: re.Match[str]) -> str | None:
        if string := term["string"]:
            return string if self._is_snowflake and string[0] == '"' else string[1:-1]
        if widget := term["widget"]:
            return self._variables.filled(widget)
        if not (name := term["name"]):
            return term["number"] or term["unset"] or ""
        is_parameter = term["sigil"] == ("$" if self._is_snowflake else ":")
        if name.lower() in self._values and (self._is_snowflake or not is_parameter):
            return self._values[name.lower()] or self._variables.value(name)
        return self._variables.filled(name) if is_parameter else self._variables.value(name)
