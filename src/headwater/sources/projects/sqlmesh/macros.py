"""Expands SQLMesh's variables and built-in macros. What a macro gives has the lineage of what SQLMesh would write."""

import re
from collections.abc import Callable, Mapping
from functools import reduce

import sqlglot
from sqlglot.optimizer.simplify import simplify

from headwater.sources.analysis import SCRIPT_CHARACTERS
from headwater.sources.projects.sqlmesh import text as syntax
from headwater.sources.projects.sqlmesh.text import items, unquoted

_USE = re.compile(
    rf"(?s)@?(?:{syntax.QUOTED})|{syntax.COMMENT}|@@\w+|@\{{(?P<braced>\w+)\}}|@(?P<name>\w+)(?P<call>\()?"
)
_IN_TEXT = re.compile(r"@\{(\w+)\}|@(\w+)")
_LAMBDA = re.compile(r"(?s)\s*\(?([\w\s,]+?)\)?\s*->\s*(.*)")
_BEFORE_NAME = re.compile(r"(?i)(?:[\w.]|\b(?:from|join|into|table|update|as)\s+)$")
_TIME = re.compile(r"(?:start|end|execution|latest)_(dt|dtntz|date|ds|ts|tstz|epoch|millis|hour)")
_CLAUSES = ("with", "join", "where", "group_by", "having", "order_by", "limit")


class Macros:
    def __init__(self, variables: Mapping[str, str], dialect: str, *, assumption: bool = True) -> None:
        """`variables` hold SQL. A condition that can't be decided is taken to be `assumption`."""
        self.variables, self._dialect, self._assumption = dict(variables), dialect, assumption
        self.has_assumed = False
        self.unknown: dict[str, None] = {}
        """The macros that were called, and that only the project's Python defines."""
        self._size = 0

    def expand(self, text: str, local: Mapping[str, str] | None = None) -> str:
        """Raises ValueError, or RecursionError."""
        local, pieces, at = local or {}, [], 0
        while found := _USE.search(text, at):
            pieces.append(text[at : found.start()])
            at, name = found.end(), (found["name"] or found["braced"] or "").lower()
            if found["call"]:
                end = syntax.closing(text, at - 1)
                pieces.append(self._call(name, syntax.split(text[at:end]), local))
                at = end + 1
            elif name:
                before = text[max(0, found.start() - 40) : found.start()]
                is_name = found["braced"] or text[at : at + 1] == "." or _BEFORE_NAME.search(before)
                value = self._value(name, local)
                pieces.append(unquoted(value) if is_name else value)
            elif found[0][0] in '"`' or found[0][:2] in ("@'", '@"'):
                pieces.append(self._fill(found[0].removeprefix("@"), local))
            else:
                pieces.append(found[0])
        expanded = "".join(pieces) + text[at:]
        self._size += len(expanded)
        if self._size > 10 * SCRIPT_CHARACTERS:
            raise ValueError("they grow too large")
        return expanded

    def _value(self, name: str, local: Mapping[str, str]) -> str:
        """One with no value is left as a placeholder, for which the analyser asks."""
        if (value := local.get(name, self.variables.get(name))) is not None:
            return value
        if time := _TIME.fullmatch(name):
            return "CURRENT_DATE" if time[1] in ("date", "ds") else "CURRENT_TIMESTAMP"
        return f"${{{name}}}"

    def _fill(self, text: str, local: Mapping[str, str]) -> str:
        return _IN_TEXT.sub(lambda found: unquoted(self._value((found[1] or found[2]).lower(), local)), text)

    def _call(self, name: str, given: list[str], local: Mapping[str, str]) -> str:
        """These come first, since they decide which of their arguments are expanded, and how often."""
        if name in _CLAUSES:  # its condition only says whether the clause is there
            return name.replace("_", " ").upper()
        if name == "def":
            value = given[1] if _LAMBDA.fullmatch(given[1]) else self.expand(given[1], local)
            self.variables[given[0].lower()] = syntax.without_comments(value)
            return ""
        if name == "if":
            branch = given[1:2] if self._holds(self.expand(given[0], local)) else given[2:3]
            return self.expand("".join(branch), local)
        if name in ("each", "filter", "reduce"):
            values = [each for part in given[:-1] for each in items(self.expand(part, local))]
            if name == "each":
                return ", ".join(filter(None, (self._apply(given[-1], [each], local) for each in values)))
            if name == "filter":
                return ", ".join(each for each in values if self._holds(self._apply(given[-1], [each], local)))
            return reduce(lambda first, second: self._apply(given[-1], [first, second], local), values)
        values, named = syntax.arguments([self.expand(each, local) for each in given])
        if _LAMBDA.fullmatch(self.variables.get(name, "")):
            return self._apply(self.variables[name], values, local)
        if name in ("var", "blueprint_var"):
            key = unquoted(values[0]).lower()
            return values[1] if values[1:] and key not in self.variables else self._value(key, {})
        if name == "sql":
            return self._fill(unquoted(values[0]), local)
        if name == "eval":
            return self._simplified(values[0])
        if name in _BUILT_IN:
            return _BUILT_IN[name](*values, **named)
        self.unknown[name] = None
        return f"macro_{name}({', '.join([*values, *named.values()])})"

    def _apply(self, function: str, values: list[str], local: Mapping[str, str]) -> str:
        function = syntax.without_comments(function)
        if not (found := _LAMBDA.fullmatch(function)):  # such as UPPER(_)
            found = _LAMBDA.fullmatch(f"_ -> {function}")
        assert found
        bound = dict(zip((each.strip().lower() for each in found[1].split(",")), values, strict=False))
        # A parameter may be written without its @.
        bare = re.compile(rf"(?is){syntax.QUOTED}|(?<![\w@{{.])({'|'.join(map(re.escape, bound))})\b(?!\s*(?::=|\())")
        return self.expand(bare.sub(lambda each: f"@{each[1]}" if each[1] else each[0], found[2]), {**local, **bound})

    def _simplified(self, text: str) -> str:
        try:
            return str(simplify(sqlglot.parse_one(text, dialect=self._dialect)).sql(self._dialect))
        except (sqlglot.errors.SqlglotError, ValueError):
            return text

    def _holds(self, condition: str) -> bool:
        result = {"TRUE": True, "1": True, "FALSE": False, "0": False, "NULL": False}.get(self._simplified(condition))
        self.has_assumed |= result is None
        return self._assumption if result is None else result


def _star(relation: str, alias: str = "", exclude: str = "", except_: str = "", **options: str) -> str:
    if unquoted(options.get("prefix", "")) or unquoted(options.get("suffix", "")):
        raise ValueError("@STAR with a prefix or a suffix is not followed")
    left_out = ", ".join(map(unquoted, items(exclude or except_)))
    return f"{alias or relation.rpartition('.')[2]}.*" + f" EXCEPT ({left_out})" * bool(left_out)


def _union(*given: str) -> str:
    tables = [each for each in given if each[0] != "'" and re.fullmatch(r'(?i)(?!true|false)[\w."`${}-]+', each)]
    return " UNION ALL BY NAME ".join(f"SELECT * FROM {table}" for table in tables)


def _pivot(
    column: str, values: str, agg: str = "SUM", then_value: str = "1", else_value: str = "0", **more: str
) -> str:
    prefix, suffix = (unquoted(more.get(name, "")) for name in ("prefix", "suffix"))
    return ", ".join(
        f"{unquoted(agg)}(CASE WHEN {column} = {value} THEN {then_value} ELSE {else_value} END)"
        f" AS {prefix}{re.sub(r'[^0-9A-Za-z]', '_', unquoted(value))}{suffix}"
        for value in items(values)
    )


def _deduplicate(relation: str, partition_by: str, order_by: str) -> str:
    window = f"PARTITION BY {', '.join(items(partition_by))} ORDER BY {', '.join(map(unquoted, items(order_by)))}"
    return f"SELECT * FROM {relation} QUALIFY ROW_NUMBER() OVER ({window}) = 1"


def _joined(operator: str, each: str = "({})") -> Callable[..., str]:
    return lambda *values, **_: (
        f"({operator.join(each.format(value) for value in values if value != 'NULL') or 'TRUE'})"
    )


_BUILT_IN: dict[str, Callable[..., str]] = {
    "and": _joined(" AND "),
    "or": _joined(" OR "),
    "safe_add": _joined(" + ", "COALESCE({}, 0)"),
    "safe_sub": _joined(" - ", "COALESCE({}, 0)"),
    "safe_div": lambda numerator, denominator: f"({numerator}) / NULLIF({denominator}, 0)",
    "generate_surrogate_key": lambda *values, **_: f"MD5(CONCAT({', '.join(values)}))",
    "haversine_distance": lambda *values, **_: f"haversine_distance({', '.join(values)})",
    "date_spine": lambda datepart, start_date, end_date: f"SELECT {start_date} AS date_{unquoted(datepart)}",
    "resolve_template": lambda template, **_: template,
    "star": _star,
    "union": _union,
    "pivot": _pivot,
    "deduplicate": _deduplicate,
}
