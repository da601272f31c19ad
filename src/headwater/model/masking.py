"""Takes passwords, tokens and keys out of JSON values and free text, and leaves the rest alone."""

import json
import re
from functools import lru_cache
from itertools import pairwise
from typing import Any, Literal

import re2

MASK = "***"

# In SQL only literals are masked, so that it still parses. In a name only a URL's credentials are.
Mode = Literal["text", "sql", "name"]
_MODES: dict[str, Mode] = {
    **dict.fromkeys(["query", "sql", "compiled_code", "transformationDescription"], "sql"),
    **dict.fromkeys(["name", "field", "runId"], "name"),
}
_KEYED_BY_COLUMN = frozenset(["fields", "columnMetrics", "columns"])

_TOKEN_SHAPES = (
    r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b|\bAIza[\w-]{35}|\bya29\.[\w.-]{20,}|\bgh[pousr]_\w{30,}|\bgithub_pat_\w{30,}"
    r"|\bglpat-[\w-]{20,}|\bxox[abprs]-[\w-]{10,}|\bdapi[0-9a-f]{32}|\bsk-[\w-]{32,}|\bsk_(?:live|test)_\w{16,}"
    r"|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|hooks\.slack\.com/services/[\w/]+"
)
# RE2 looks for all of these in one pass, six times as fast as Python can, and most events have none.
_SUSPECT = re2.Set.SearchSet()
_SUSPECT.Add(
    r'(?i)pass|pwd|secret|token|credential|auth|cookie|bearer|identified|[^"]key|sig(?:nature)?=|@|\\u00[2-7]'
    r"|akia|asia[0-9a-z]{4}|aiza|ya29|gh[pousr]_|_pat|glpat|xox|dapi|\bsk[-_]|eyj|hooks\.slack|sas\b"
)
_SUSPECT.Compile()
_TOKEN = re2.compile(_TOKEN_SHAPES + r"|(?s:-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*-----|$))")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r"(?:passwords?|passwd|passphrase|secrets?|token|credentials?|authorization|cookie"
    r"|(?:api|access|secret|private)key)$|^(?:pass|pwd|auth|sas)$"
)
_KEY_QUALIFIER = re.compile(
    "access|account|api|app|auth|client|consumer|crypto|encryption|fernet|hmac|license|master|private|sas|secret"
    "|session|shared|signing|ssh|ssl|sse|storage|subscription|tls"
)
_DATA_KEY = re.compile(
    "bucket|business|cache|cluster|dist|foreign|group|join|merge|message|natural|object|partition|primary|public"
    "|routing|row|s|sort|surrogate|task|unique"
)
# A name that ends so is about a secret, and doesn't hold one.
_ABOUT = re.compile(
    "arn|at|backend|class|column|count|date|enabled|endpoint|expiration|expiry|field|file|format|interval|length"
    "|location|manager|method|mode|ms|name|path|policy|provider|ref|required|scope|size|source|time|timeout|ttl"
    "|type|uri|url|version"
)

_USERINFO = re.compile(r"""(://[^\s:/@"']*+:)(?!\d++[/?;,])((?:(?!://)[^\s"'@])*+(?:@[^\s"'@/?;,]*+(?=@))*+)@""")
_TOKEN_AS_USER = re.compile(r"(https?://)[\w-]{20,}+@")
_ORACLE_LOGIN = re.compile(r"(oracle:\w++:\w++/)[^\s@:]++@")
_SCHEME = re.compile(r"(?i)\b(bearer\s++(?=[\w.~+/=-]{12}|[a-z]*+[\d_.-]\w)|authorization\W{1,6}basic\s++)[\w.~+/=-]++")
_IDENTIFIED = re.compile(r"""(?i)(\bidentified\s++(?:with\s++\w++\s++)?by\s++)('(?:[^']|'')*+'|"[^"]*+"|\w++)""")
_NAMED_VALUE = re.compile(r'("(?:name|key)"\s*+:\s*+"([^"]*+)"\s*+,\s*+"value"\s*+:\s*+")(?:[^"\\]|\\.)*+')
_SETTING = re.compile(r"""(?<![\w.-])([\w.-]++)(\\?["']\]?+|)(\s*+(?:=>|[=:,])\s*+|[ \t]++)""")
_QUOTED = re.compile(r"""(?s)(')(?:[^'\\]|\\.|'')*+'?|(")(?:[^"\\]|\\.)*+"?|(\\")(?:(?!\\").)*+(?:\\")?""")
_DOLLAR_QUOTED = re.compile(r"(?s)(\$\w{0,60}\$).*?(?:\1|\Z)")
_BARE = re.compile(r"""\{[^{}"]*+\}|[^\s"'&;]++""")
_REST_OF_SETTING = re.compile(r"""(?:(?![\s;&,][\w.]{1,80}+=)[^\n])++""")
_SQL_TEXT = re.compile(r"(?s)(')((?:[^']|'')*+'?)|(--)([^\n]*+)|(/\*)((?:(?!\*/).)*+)")
_JSON_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|[{}\[\]]')


def is_suspect(text: bytes | str) -> bool:
    """False only if nothing in the text would be masked."""
    return bool(_SUSPECT.Match(text))


def is_secret_name(name: str) -> bool:
    return len(name) <= 300 and _is_secret_name(name)


@lru_cache(maxsize=8192)
def _is_secret_name(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    if not words:
        return False
    last = words[-1]
    if _ABOUT.fullmatch(last):
        return False
    # Not always last: Hadoop has fs.azure.account.key.ACCOUNT.dfs.core.windows.net.
    if any(word == "key" and _KEY_QUALIFIER.fullmatch(before) for before, word in pairwise(words)):
        return True
    if last == "key" and len(words) > 1 and name.isupper():
        return not _DATA_KEY.fullmatch(words[-2])
    if _SECRET_WORD.search(last):
        return name != "PWD"  # the shell's working directory
    return last != "id" and not {"password", "passwd", "secret"}.isdisjoint(words)


def mask_json(value: Any, name: str = "") -> Any:
    """A copy of a decoded JSON value without its secrets. `name` is the key that it stands under."""
    if isinstance(value, str):
        return mask_text(value, _MODES.get(name, "text"))
    if isinstance(value, list):
        flagged = [False, *(_announces_secret(item) for item in value)]
        return [_hide(item) if hide else mask_json(item, name) for item, hide in zip(value, flagged, strict=False)]
    if not isinstance(value, dict):
        return value
    if name in _KEYED_BY_COLUMN:
        return {column: mask_json(item) for column, item in value.items()}
    label = value.get("name") or value.get("key")
    labelled = isinstance(label, str) and is_secret_name(label)
    return {
        key: _hide(item) if is_secret_name(key) or (labelled and key == "value") else mask_json(item, key)
        for key, item in value.items()
    }


def _announces_secret(item: Any) -> bool:
    """A flag or a setting's name, whose value comes next in the list. A bare word may be a column."""
    if not isinstance(item, str) or not re.fullmatch(r"--[\w.-]+|\w+(?:\.[\w-]+){3,}", item):
        return False
    return is_secret_name(item)


def _hide(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: mask_json(item) if key.startswith("_") else _hide(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_hide(item) for item in value]
    return value if value is None or isinstance(value, bool) or value in ("", "true", "false") else MASK


def mask_text(text: str, mode: Mode = "text") -> str:
    if len(text) < 5 or not is_suspect(text):
        return text
    if "@" in text:
        text = _USERINFO.sub(rf"\1{MASK}@", text)
        text = _TOKEN_AS_USER.sub(rf"\1{MASK}@", text)
        text = _ORACLE_LOGIN.sub(rf"\1{MASK}@", text)
    if mode == "name":
        return _mask_settings(text, mode) if "://" in text or "?" in text or ";" in text else text
    text = _TOKEN.sub(MASK, text)
    text = _SCHEME.sub(rf"\1{MASK}", text)
    text = _IDENTIFIED.sub(lambda found: _mask_identified(found, mode), text)
    text = _NAMED_VALUE.sub(lambda found: found[1] + MASK if is_secret_name(found[2]) else found[0], text)
    if mode == "sql":
        text = _SQL_TEXT.sub(_mask_inside_sql_text, text)
    return _mask_settings(text, mode)


def _mask_inside_sql_text(found: re.Match[str]) -> str:
    """A literal or a comment can hold anything, such as a connection string."""
    opening, closing = found[1] or found[3] or found[5], "'" if found[1] and found[2].endswith("'") else ""
    return opening + _mask_settings(found[0].removeprefix(opening).removesuffix(closing), "text") + closing


def mask_broken_json(text: str) -> str:
    """Goes from string to string, and then over the whole in case the quotes themselves are broken."""
    previous, hidden_depth = "", 0

    def masked(token: re.Match[str]) -> str:
        nonlocal previous, hidden_depth
        follows_key = token.string[max(0, token.start() - 8) : token.start()].rstrip().endswith(":")
        hides = hidden_depth > 0 or (is_secret_name(previous) if follows_key else _announces_secret(previous))
        key, previous = previous if follows_key else "", ""
        if token[0] in "{[}]":
            hidden_depth += hides if token[0] in "{[" else -bool(hidden_depth)
            return token[0]
        try:
            previous = json.loads(token[0])
        except ValueError:
            return f'"{MASK}' if hides else token[0]
        clean = MASK if hides else mask_text(previous.encode(errors="replace").decode(), _MODES.get(key, "text"))
        return token[0] if clean == previous else json.dumps(clean)

    return mask_text(_JSON_TOKEN.sub(masked, text)) if is_suspect(text) else text


def _mask_identified(found: re.Match[str], mode: Mode) -> str:
    is_prose = mode != "sql" and found[2][0] not in "'\"" and not found[1].isupper()
    return found[0] if is_prose else f"{found[1]}'{MASK}'"


def _mask_settings(text: str, mode: Mode) -> str:
    """Mask the values in `password=x`, `"token": "x"`, `--password x`, `PASSWORD 'x'` and their like."""
    pieces, done = [], 0
    for setting in _SETTING.finditer(text):
        if setting.start() >= done and (secret := _secret_after(setting, mode)):
            end, replacement = secret
            pieces += [text[done : setting.end()], replacement]
            done = end
    return "".join([*pieces, text[done:]])


def _secret_after(setting: re.Match[str], mode: Mode) -> tuple[int, str] | None:
    """Where the secret that follows a setting's name ends, and what to write in its place."""
    text, (name, name_quote, separator) = setting.string, setting.groups()
    before, sign = text[max(0, setting.start() - 2) : setting.start()], separator.strip()
    in_url = before.endswith(("?", "&", ";")) and separator == "="
    if not is_secret_name(name) and not (in_url and re.search(r"(?i)^(?:key|pwd|sig)$|signature$", name)):
        return None
    if mode == "name" and not in_url:
        return None
    if sign == "," and (mode == "sql" or before not in ('("', "('")):
        return None
    if mode == "sql" and not sign and name_quote:
        return None  # the end of a literal or of a quoted column
    if not sign and name_quote and not text.startswith(("'", '"'), setting.end()):
        return None
    if dollars := _DOLLAR_QUOTED.match(text, setting.end()):
        return dollars.end(), f"'{MASK}'"
    if quoted := _QUOTED.match(text, setting.end()):
        quote = quoted[1] or quoted[2] or quoted[3]
        is_column = mode == "sql" and quote == '"' and text.startswith(".", quoted.end())
        return None if is_column else (quoted.end(), f"{quote}{MASK}{quote}")
    if mode == "sql" or sign == "," or not (sign or name.startswith("-")):
        return None
    whole = setting.start() == 0 and separator == "="
    bare = (_REST_OF_SETTING if whole else _BARE).match(text, setting.end())
    if not bare or bare[0] in ("true", "false", "null", "{", "["):
        return None
    is_prose = sign == ":" and name.lower() in ("token", "auth", "pass", "authorization") and bare[0].isalpha()
    return None if is_prose else (bare.end(), MASK)
