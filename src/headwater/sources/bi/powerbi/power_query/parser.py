"""Parses M into tuples, each of which begins with its kind. Types are skipped."""

import re
from typing import Any

Syntax = tuple[Any, ...]

_TOKEN = re.compile(
    r"""(?sx) \s+ | //[^\n]* | /\*.*?\*/
    | (?P<token> \#?"(?:[^"]|"")*+" | 0[xX][0-9a-fA-F]+ | \d+(?:\.\d+)?(?:[eE][+-]?\d+)?(?!\w)
      | \#?\w+(?:\.\w+)* | => | <> | <= | >= | \?\? | \.\.\.? | \S )"""
)
_ESCAPE = re.compile(r"#\(((?:\w+|#)(?:,\w+)*)\)")
_ESCAPES = {"lf": "\n", "cr": "\r", "tab": "\t", "#": "#"}
_LEVELS = ("??", "or", "and", "is as", "= <>", "< > <= >=", "+ - &", "* /", "meta")
_STRENGTH = {operator: level for level, operators in enumerate(_LEVELS, 1) for operator in operators.split()}
_CONSTANTS = {"null": None, "true": True, "false": False}


def parse(text: str) -> Syntax:
    """Raises ValueError."""
    parser = _Parser(text)
    found = parser.expression()
    parser.take("")
    return found


def _text(token: str) -> str:
    def unescaped(found: re.Match[str]) -> str:
        codes = found[1].split(",")
        return "".join(_ESCAPES.get(each) or chr(int(each, 16)) for each in codes)

    return _ESCAPE.sub(unescaped, token.removeprefix("#")[1:-1].replace('""', '"'))


def _name(token: str) -> str:
    return _text(token) if token.startswith('#"') else token


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._position = text, 0
        self._tokens = [found for found in _TOKEN.finditer(text) if found["token"]]

    def _peek(self, ahead: int = 0) -> str:
        position = self._position + ahead
        return self._tokens[position][0] if position < len(self._tokens) else ""

    def take(self, expected: str | None = None) -> str:
        token = self._peek()
        if token != expected if expected is not None else not token:
            raise ValueError(self._position)
        self._position += 1
        return token

    def _skip(self, token: str) -> bool:
        is_there = self._peek() == token
        self._position += is_there
        return is_there

    def _since(self, start: int) -> str:
        return self._text[self._tokens[start].start() : self._tokens[self._position - 1].end()]

    def expression(self, weakest: int = 1) -> Syntax:
        left = self._operand()
        while (strength := _STRENGTH.get(operator := self._peek(), 0)) >= weakest:
            self.take()
            right = self._type() if operator in ("is", "as") else self.expression(strength + 1)
            left = left if operator in ("meta", "as") else ("operator", operator, left, right)
        return left

    def _operand(self) -> Syntax:
        start, token = self._position, self.take()
        match token:
            case "let":
                steps = self._bindings("in")
                return "let", steps, self.expression()
            case "each":
                return "function", ["_"], self.expression(), self._since(start + 1)
            case "if":
                return (
                    "if",
                    self.expression(),
                    self.take("then") and self.expression(),
                    self.take("else") and self.expression(),
                )
            case "try":
                tried = self.expression()
                return (
                    ("if", ("unknown",), tried, self.expression())
                    if self._skip("otherwise") or self._skip("catch")
                    else tried
                )
            case "not" | "-" | "+" | "error":
                return "operator", token, ("unknown",), self.expression(len(_LEVELS))
            case "type":
                return self._type()
            case "(" if self._opens_function():
                return self._function()
        return self._selected(self._primary(token))

    def _primary(self, token: str) -> Syntax:
        if token == "(":
            return (self.expression(), self.take(")"))[0]
        if token == "{":
            return "list", self._items("}")
        if token == "[":
            if self._peek() == "]" or self._opens_record():
                return "record", self._bindings("]")
            return self._field(("name", "_"))
        if token.startswith('"'):
            return "value", _text(token)
        if token in _CONSTANTS or token[0].isdigit() or token == "...":
            return ("value", _CONSTANTS[token]) if token in _CONSTANTS else ("unknown",)
        if not re.match(r"[\w#@]", token):
            raise ValueError(self._position)
        return "name", _name(self.take() if token == "@" else token)

    def _selected(self, found: Syntax) -> Syntax:
        while (token := self._peek()) in ("(", "[", "{", "?"):
            self.take()
            if token == "(":
                found = "call", found, self._items(")")
            elif token == "[":
                found = self._field(found)
            elif token == "{":
                found = "item", found, (self.expression(), self.take("}"))[0]
        return found

    def _field(self, owner: Syntax) -> Syntax:
        if self._peek() != "[":
            return "field", owner, (self._label(), self.take("]"))[0]
        names = []
        while self._skip("["):
            names.append(("value", (self._label(), self.take("]"), self._skip(","))[0]))
        self.take("]")
        return "call", ("name", "Table.SelectColumns"), [owner, ("list", names)]

    def _label(self) -> str:
        """A field's name may have spaces in it."""
        start = self._position
        while self._peek() not in ("]", "="):
            self.take()
        return _name(self._since(start))

    def _opens_record(self) -> bool:
        ahead = 0
        while self._peek(ahead) not in ("]", "=", "[", ""):
            ahead += 1
        return self._peek(ahead) == "="

    def _bindings(self, end: str) -> dict[str, Syntax]:
        found = {}
        while not self._skip(end):
            name = self._label()
            self.take("=")
            found[name] = self.expression()
            self._skip(",")
        return found

    def _items(self, end: str) -> list[Syntax]:
        found = []
        while not self._skip(end):
            found.append(self.expression())
            if self._peek() != end and not self._skip(".."):
                self.take(",")
        return found

    def _opens_function(self) -> bool:
        ahead = 0
        while self._peek(ahead) == "," or re.match(r'\w|#"', self._peek(ahead)):
            ahead += 1
        after = [self._peek(ahead + each) for each in range(1, 5)]
        return self._peek(ahead) == ")" and (after[0] == "=>" or (after[0] == "as" and "=>" in after))

    def _function(self) -> Syntax:
        names = []
        while not self._skip(")"):
            self._skip("optional")
            names.append(_name(self.take()))
            if self._skip("as"):
                self._type()
            self._skip(",")
        if self._skip("as"):
            self._type()
        self.take("=>")
        start = self._position
        return "function", names, self.expression(), self._since(start)

    def _type(self) -> Syntax:
        self._skip("nullable")
        if self._peek() not in ("[", "{", "("):
            self.take()
        depth = 0
        while depth or self._peek() in ("[", "{", "("):
            token = self.take()
            depth += (token in ("[", "{", "(")) - (token in ("]", "}", ")"))
        return ("unknown",)
