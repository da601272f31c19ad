"""The lines that a client reads itself: those of SQL*Plus, SnowSQL, sqlcmd, psql, mysql, beeline and the like."""

import re
from typing import NamedTuple

STATEMENT_WORD = r"(?:select|with|insert|create|merge|update|delete|drop|alter|truncate|copy|use|set|grant|begin)\b"
_REST = rf"(?:[^;\n]|\n(?!\s*{STATEMENT_WORD}))*+"
"""To the semicolon, or if that is missing, to the next statement."""

_SQLPLUS = (
    r"acc(?:ept)?|archive|attribute|bre(?:ak)?|bti(?:tle)?|cl(?:ear)?|col(?:umn)?|comp(?:ute)?|conn(?:ect)?"
    r"|def(?:ine)?|desc(?:ribe)?|disc(?:onnect)?|exit|ho(?:st)?|passw(?:ord)?|pau(?:se)?|print|quit|rep[hf]\w*"
    r"|sho(?:w)?|shutdown|spo(?:ol)?|sta(?:rt)?|startup|timi(?:ng)?|tti(?:tle)?|undef(?:ine)?|var(?:iable)?|whenever"
    r"|set(?!\s+(?:transaction|role|constraints?)\b)|exec(?:ute)?(?!\s+immediate\b)"
)
_CONTINUED = r"(?:.*(?<=\s)-[ \t\r]*\n)*.*"
"""In SQL*Plus, a hyphen at the end of a line continues it."""
_BETWEEN = {
    "": r"(?:!|\#!|\.[a-z]|%[a-z%]|delimiter[ \t]+\S|source[ \t]+[^\s=:]).*",
    "oracle": rf"(?:pro(?:mpt)?|rem(?:ark)?)\b.*|(?:@|(?:{_SQLPLUS})(?![\w$#.]|\s*(?::=|\())){_CONTINUED}",
    "mysql": r"(?:system|tee|notee|pager|nopager|prompt|charset|connect|warnings|nowarning|status|quit)\b(?!\s*:).*",
    "spark": r"(?:dfs\s+-|quit\b|\#(?!\{)).*"
    rf"|(?:(?:create|remove)\s+widget|(?:add|delete)\s+(?:jar|file|archive)s?)\s{_REST}",
    "snowflake": rf"(?:put|get|list|ls|rm|remove)\s+'?(?:file:|@){_REST}",
}
_WITHIN = {
    "": r"\\(?:[a-z!?.]).*",
    "tsql": r"^[ \t]*(?::(?:setvar|r|connect|on\s+error|out|error|reset|listvar|exit|quit|xml|perftrace)\b|:?!!).*",
    "oracle": rf"^/[ \t\r]*$|(?<=;)\s*\n[ \t]+/[ \t\r]*$|^[ \t]+/(?=[ \t\r]*$\s*(?:\Z|{STATEMENT_WORD}|exit\b))",
    "mysql": r"^[ \t]*delimiter[ \t]+[^\w\s'\"]+[ \t\r]*$",
    "snowflake": r"^![a-z].*",
}
_GO = r"^[ \t]*go[ \t\r]*$"

SETTING = re.compile(rf"(?i)set\s+(?!var(?:iable)?\s)`?(?P<name>[\w.:-]+)`?\s*=(?P<value>{_REST})")
"""Hive's and Spark's, whose value is plain text."""
COPY_FROM_STDIN = re.compile(r"(?is)\\?copy\b[^;]*?\bfrom\s+stdin\b")

_QUOTED = r"""'(?:[^']|'')*'|"(?:[^"]|"")*\""""
_DEFINITIONS = [
    re.compile(pattern, re.IGNORECASE | re.DOTALL)
    for pattern in (
        r"(?:!define|def(?:ine)?)\s+(?P<name>\w+)\s*=\s*(?P<value>.*?);?",
        r"(?::setvar|\\set)\s+(?P<name>[\w-]+)\s*(?P<value>.*)",
        r"!set\s+hivevar:(?P<name>\w+)[\s=]+(?P<value>.*?);?",
        r"(?:undef(?:ine)?|\\unset|col(?:umn)?\s.*\bnew_v(?:alue)?)\s+(?P<name>\w+).*",
        rf"(?:acc(?:ept)?|create\s+widget\s+\w+)\s+`?(?P<name>\w+)\b.*?\bdef(?:ault)?\s+(?P<default>{_QUOTED}|\w+).*",
    )
]
_COPY = re.compile(r"(?i)\\(copy\b.*?);?")
_UNQUOTED_FILE = re.compile(
    r"(?i)\b((?:from|to)\s+)(?!p?std(?:in|out)\b|program\b)([^\s'();]+)(?=[^()]{0,500}+(?:\([^()]*+\))?$)"
)
_INCLUDE = re.compile(
    r"""(?i)(?:@@?\s*|(?::r|\\ir?|\\include\w*|!source|!load|!run|\.read|source|start?)\s+)"""
    r"""(?:"([^"]+)"|'([^']+)'|([^\s;]+))"""
)
_EXECUTE = re.compile(r"(?is)exec(?:ute)?\s+(.*?);?")
_ENDS_STATEMENT = re.compile(r"(?i)\\(?:g|gx|gset|gdesc|watch|crosstabview)\b|go$|delimiter\s")
_END_OF_ROWS = re.compile(r"(?im)^(?:[ \t]*(\\\.)[ \t\r]*$|\\?copy\s.*\bfrom\s)")
_ROW = re.compile(rf"(?i)[ \t\r]*\n(?![ \t]*(?:--|/\*|\\[a-z]|{STATEMENT_WORD}))[^\s;][^\n;]*[\t,]")


class VariableDefinition(NamedTuple):
    name: str
    value: str | None
    is_default: bool


def between_statements(family: str) -> str:
    """A pattern for the directives that count only where a statement could begin."""
    return "|".join(filter(None, [_BETWEEN[""], _BETWEEN.get(family)]))


def within_statements(family: str) -> str:
    """A pattern for those that count anywhere outside quotes and comments."""
    return "|".join(filter(None, [_WITHIN[""], _WITHIN.get(family), _GO * (family != "tsql")]))


def definition_in(directive: str) -> VariableDefinition | None:
    if not (found := next(filter(None, (each.fullmatch(directive) for each in _DEFINITIONS)), None)):
        return None
    groups = found.groupdict()
    value = groups.get("value", groups.get("default"))
    if value is not None and directive.startswith("\\"):  # psql joins its arguments, and runs those in backticks
        words = re.findall(r"""'(?:[^']|'')*'|"[^"]*"|[^\s']+""", value)
        value = None if "`" in value else "".join(_unquoted(each) if each[0] == "'" else each for each in words)
    elif value:
        value = _unquoted(quoted[0]) if (quoted := re.match(_QUOTED, value)) else value.partition(" --")[0].strip()
    return VariableDefinition(found["name"], value, "default" in groups)


def included_by(directive: str) -> str | None:
    """The path of the script that it runs."""
    found = _INCLUDE.match(directive)
    return found and "".join(found.groups("")).replace("\\", "/")


def _unquoted(text: str) -> str:
    return text[1:-1].replace(text[0] * 2, text[0])


def as_sql(directive: str) -> str:
    """What the client sends in its place, which for most is nothing."""
    if copy := _COPY.fullmatch(directive):
        return ";" + _UNQUOTED_FILE.sub(r"\1'\2'", copy[1], count=1) + ";"
    if execute := _EXECUTE.fullmatch(directive):
        return "BEGIN " + re.sub(r"-[ \t\r]*\n", "\n", execute[1]).partition("--")[0].rstrip("; \t") + "; END;"
    if directive.startswith("\\gexec"):
        return "; EXECUTE IMMEDIATE each_result;"
    if re.match(r"(?i)(?:list|ls)\s", directive):  # RESULT_SCAN may read it
        return "LIST;"
    return ";/" if directive == "/" else ";" * bool(_ENDS_STATEMENT.match(directive))


def end_of_rows(text: str, start: int) -> int:
    """Of the data that follows `COPY … FROM stdin`. A program that sends the rows itself has none there."""
    if (found := _END_OF_ROWS.search(text, start)) and found[1]:
        return found.end()
    return start if not _ROW.match(text, start) else found.start() if found else len(text)
