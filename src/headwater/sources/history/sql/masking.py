"""Takes the literals and comments out of a statement, and the values out of its error, without a parser."""

import re
from functools import cache

from headwater.sources import shortened
from headwater.sources.masking import literals, mask_error

Skeleton = tuple[tuple[str, str, str, str], ...]
"""Pieces of what is kept, each followed by a string (and its dollar quote), by a comment, or else by a number."""

_PLAIN = r"'(?:[^']++|'')*+'?"
_ESCAPED = r"'(?:[^'\\]++|\\.?|'')*+'?"
_DOUBLE = r'"(?:[^"\\]++|\\.?|"")*+"?'
_STRINGS = {
    "postgres": rf"(?<=\b[eE]){_ESCAPED} | {_PLAIN}",
    "mysql": f"{_ESCAPED} | {_DOUBLE}",
    "databricks": rf"""(?<=\b[rR])(?:'[^']*+'?|"[^"]*+"?) | {_ESCAPED} | {_DOUBLE}""",
}
_LINE_COMMENTS = {"mysql": r"--(?!\S)|\#", "clickhouse": r"--|//|\#[ !]", "snowflake": r"--|(?<!:)//"}
_FLAT_COMMENT, _NESTED_COMMENT = r"/\*.*?(?:\*/|\Z)", r"/\*(?:/\*.*?\*/|.)*?(?:\*/|\Z)"
_ORDINAL = r"\d{1,3}+(?=\s*+(?:[,);]|--|/\*)|\s++[a-z])"
_SORTED_BY = rf"(?:{_ORDINAL}|[a-z_][\w.]*+(?:\([a-z_.,\s]*+\))?+)(?:\s++(?:ASC|DESC|NULLS|FIRST|LAST)\b)*+"
# These are names, though they look like values: ordinals, a type's size, and digits in an identifier.
_NAMES = rf"""
      (?<=\bB)Y\s++(?:{_SORTED_BY}\s*+,\s*+){{0,200}}{_ORDINAL}
    | (?<=[\w$])\d\w*+ | (?<=[\w`")]\.)\d\w*+ | \d++_[a-z]\w*+
    | (?:(?<=NUMERIC\()|(?<=DECIMAL\()|(?<=NUMBER\()|(?<=VARCHAR\())\d{{1,8}}+(?:,\s*+\d{{1,2}}+)?(?=\))"""

_PREFIXED = re.compile(r"(?i)(?:\b(?:[bernx]|_utf8\w*|_binary|_latin1)|\bu&)(?='\?')")
_PARAMETER = re.compile(r"(?<![\w$])\$\d++")
_TYPED = re.compile(r"(?i)\b(date|time|timestamp(?:tz)?|interval|zone)\s++\?")
_MORE_ROWS = re.compile(
    r"(?i)(\bVALUES\s*+(?:ROW)?\((?:[^()]|\([^()]*+\))*+\))(?:\s*+,\s*+(?:ROW)?\((?:[^()]|\(\??\))*+\))++"
)
_MOVES_FILES = re.compile(r"(?i)\s*+(?:COPY|UNLOAD|LOAD)\b")
_BEFORE_A_PATH = re.compile(r"(?i)\b(?:FROM|(?<!SIMILAR )TO|INTO)\s*+$")
_BEFORE_ANY_PATH = re.compile(r"(?i)\b(?:(?:IN|OUT)FILE|LOCATION|DIRECTORY)\s*+$|\b(?:s3|gcs|url|read_files)\(\s*+$")
_PATH = re.compile(r"(?:\w++://|dbfs:/|[/@])\S*+|[\w./-]+\.[a-z]{2,7}")
_SECRETS_OF_A_PATH = re.compile(r"(?<=://)[^/@:]*+:[^@]*+@|\?.*")
_BEFORE_A_NAME = re.compile(r"(?i)\b(?:IDENTIFIER|TABLE)\s*+\(\s*+$")
_NAME = re.compile(r'(?:[\w$]++|"[^"]++"|`[^`]++`)(?:\.(?:[\w$]++|"[^"]++"|`[^`]++`))*+')
_BEFORE_CODE = re.compile(r"(?i)(?:^|;)\s*+(?:UNLOAD\s*+\(|DO(?:\s++LANGUAGE\s++plpgsql)?)\s*+$")
_ROUTINE = r"CREATE\s++(?:OR\s++REPLACE\s++)?(?:FUNCTION|PROCEDURE)\b"
_BEFORE_A_BODY = re.compile(rf"(?i)(?:^|;)\s*+{_ROUTINE}[^;]*\bAS\s*+$")
_OTHER_LANGUAGE = re.compile(r"""(?i)\bLANGUAGE\s++['"]?+(?!(?:plpg)?sql\b)""")
_BEFORE_SCHEMAS = re.compile(
    r"(?i)\bSET\s++(?:\w++\s++)?(?:search_path|SCHEMA)\b[^;]*+$|set_config\(\s*+search_path\s*+,\s*+$"
)
NAMES_IN_STRINGS = re.compile(
    rf"(?i)(?:^|;)\s*+(?:COPY|UNLOAD|LOAD|DO|{_ROUTINE})\b|\bsearch_path\b|\bSET\s++SCHEMA\s++'"
    r"|\b(?:(?:IDENTIFIER|TABLE|s3|gcs|url|read_files|set_config)\s*+\(|OUTFILE|LOCATION|DIRECTORY)\s*+'"
)
"""Matches a masked text that needs `with_names`."""

_VALUE_IN_ERROR = re.compile(r"""(?<!\w)["'`]([\w$.]++)["'`]|(?<!\w)["'`].*|(?<=: )[\[({].*""")
_WORD = re.compile(r"[\w@$][\w@$.+-]*(?<!\.)")


@cache
def _pieces(dialect: str) -> re.Pattern[str]:
    has_doubles = dialect in ("mysql", "databricks")
    nests = dialect in ("postgres", "databricks", "clickhouse")
    comment = rf"(?:{_LINE_COMMENTS.get(dialect, '--')})[^\n]*+ | {_NESTED_COMMENT if nests else _FLAT_COMMENT}"
    dollars = "(?!)" if has_doubles else r"(?<![\w$])\$(?:[A-Za-z_]\w*+)?\$"
    names = r"`[^`\n]*+`?" + r' | "[^"\n]*+"?' * (not has_doubles) + r" | @[\w.$%~/=-]*+" * (dialect == "snowflake")
    kept = rf"""[^0-9'"`\#/$@Yy-]++ | {names} | (?i:{_NAMES}) | [Yy@] | (?!{dollars})\$ | (?!{comment})[\#/-]"""
    string = rf"""(?=(['"$])) (?: {_STRINGS.get(dialect, _ESCAPED)} | ({dollars}).*?(?:\3|\Z) )"""
    return re.compile(rf"(?sx) ((?:{kept})*+) (?: {string} | \d[\w.]*+(?:(?<=[eE])[+-]\d++)?+ | ({comment}) | \Z)")


def skeleton(sql: str, dialect: str) -> Skeleton:
    """Equal for texts that differ only in their literals, and quick to work out."""
    return tuple(_pieces(dialect).findall(f"{sql}\n/**/"))


def text_of(pieces: Skeleton, dialect: str) -> str:
    """A string becomes `'?'` and a number `?`, so that it can still be parsed."""
    text = _PREFIXED.sub("", literals.text_of(tuple((kept, quote, comment) for kept, quote, _, comment in pieces)))
    if dialect in ("postgres", "redshift") and "$" in text:
        text = _TYPED.sub(r"\1 '?'", literals.text_of(((_PARAMETER.sub("?", text), "", " "), ("", "", ""))))
    return _MORE_ROWS.sub(lambda found: found[0] if "select" in found[0].lower() else found[1], text)


def with_names(sql: str, dialect: str) -> str:
    """Like `text_of`, but it keeps the strings that name a file, a table or a schema, and opens those that are code."""
    pieces, held, before = [], "", ""
    opens_bodies = dialect == "postgres" and not _OTHER_LANGUAGE.search(sql)  # whose literals would not be found
    for found in _pieces(dialect).finditer(f"{sql}\n/**/"):
        kept, quote, dollars, comment = found.groups("")
        before = (before if len(before) < 300 else before[:100] + before[-200:]) + kept
        string, edge = found[0][len(kept) :], len(dollars) or 1
        if quote and (_BEFORE_CODE.search(before) or (opens_bodies and _BEFORE_A_BODY.search(before))):
            name: str | None = _code_in(string[edge:-edge], before, dialect, is_plain=not dollars)
        else:
            name = _name_in(string[edge:-edge], before) if quote else None
        if name is None:
            pieces.append((held + kept, quote, "", comment))
        held, before = "" if name is None else held + kept + name, before + (name or " ")
    return text_of(tuple(pieces), dialect)


def _code_in(string: str, before: str, dialect: str, *, is_plain: bool) -> str:
    code = re.sub(r"['\\]'", "'", string) if is_plain else string
    code = text_of(skeleton(code, dialect), dialect)
    return code if before.rstrip().endswith("(") else f"$$ {code} $$"


def _name_in(string: str, before: str) -> str | None:
    if _BEFORE_SCHEMAS.search(before):
        return string if re.fullmatch(r'[\w$", ]*+', string) else None
    if string == "search_path" and before.rstrip().lower().endswith("set_config("):
        return string
    if _BEFORE_A_NAME.search(before) and _NAME.fullmatch(string):
        return f"'{string}'"
    is_place = _BEFORE_ANY_PATH.search(before) or (
        _MOVES_FILES.match(before.rpartition(";")[2]) and _BEFORE_A_PATH.search(before)
    )
    return f"'{_SECRETS_OF_A_PATH.sub('', string)}'" if is_place and _PATH.fullmatch(string) else None


def masked_error(message: str, sql: str, masked_sql: str) -> str:
    """Its first line, up to the first thing that it quotes which is not a name in the statement."""
    names = set(re.findall(r"[\w$]+", masked_sql.lower()))
    values = set(re.findall(r"[\w$]+", sql.lower())) - names

    def is_name(text: str) -> bool:
        return not text.isdecimal() and text.lower().rpartition(".")[2] in names

    def word(found: re.Match[str]) -> str:
        is_value = re.search(r"[\d@]", found[0]) or not values.isdisjoint(re.findall(r"[\w$]+", found[0].lower()))
        return "?" if is_value and not is_name(found[0]) else found[0]

    line = message.strip().partition("\n")[0][:1_000]
    ends = (found.start() for found in _VALUE_IN_ERROR.finditer(line) if not (found[1] and is_name(found[1])))
    if (end := next(ends, None)) is not None:
        line = f"{line[:end]}?"
    return shortened(mask_error(_WORD.sub(word, line)), 300) or "It failed."
