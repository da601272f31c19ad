"""Masks free text: messages, code, settings and URLs."""

import re

from headwater.model.masking.secrets import MASK, is_secret_name, is_suspect, without_known_tokens

# In each of these, what follows the first group is the secret.
_IN_URLS = [
    re.compile(r"""(://[^\s:/@"']*+:)(?!\d++[/?;,])(?:(?!://)[^\s"'@])*+(?:@[^\s"'@/?;,]*+(?=@))*+(?=@)"""),
    re.compile(r"(https?://)[\w-]{20,}+(?=@)"),
    re.compile(r"((?:oracle:\w++:|sqlplus\s++(?:-\w++\s++)?)\w++/)[^\s@:]++(?=@)"),
]
_IN_TEXT = [
    re.compile(r"(?i)(\bbearer\s++)(?=[\w.~+/=-]{12}|[a-z]*+[\d_.-]\w)[\w.~+/=-]++"),
    re.compile(r"(?i)(authorization\W{1,6}(?:basic|token|apikey|digest|negotiate)\s++)[\w.~+/=-]++"),
    re.compile(r"""(?i)(\bcookie:\s*+)\w++=[^\n"']*+"""),
    re.compile(r"(?i)(<[\w.:-]{0,60}(?:password|secret|token)>)[^<]++"),
    re.compile(
        r"""(\bmysql\w*+ [^\n]{0,200}?(?<= )-p|\bcurl [^\n]{0,200}?(?<= )(?:-u|--user) ['"]?[^\s:]++:)[^\s'"]++"""
    ),
    re.compile(r"""(\bIDENTIFIED BY ['"]?)[^\s'"]++"""),
]
_NAMESPACE_PASSWORD = re.compile(r"(?s)^((?:[\w+:.-]+://)?[^:/@]*+:)(?!//).*(?=@[^@]*+$)")
_NAMED_VALUES = [
    re.compile(r'"(?:name|key)"\s*+:\s*+"(?P<name>[^"]*+)"\s*+,\s*+"value"\s*+:\s*+"(?P<value>(?:[^"\\]|\\.)*+)'),
    re.compile(r'"value"\s*+:\s*+"(?P<value>(?:[^"\\]|\\.)*+)"\s*+,\s*+"(?:name|key)"\s*+:\s*+"(?P<name>[^"]*+)'),
]
_SETTING = re.compile(r"""(?<![\w.-])([\w.-]++)(\\?["']\]?+|)(\s*+(?::\s*+str\s*+=|=>|->|[=:,])\s*+|[ \t]++)""")
_QUOTED = re.compile(
    r"""(?s)("{3}|'{3}).*?(?:\1|\Z)|(')(?:[^'\\]|\\.|'')*+'?|(")(?:[^"\\]|\\.)*+"?|(\\")(?:(?!\\").)*+(?:\\")?"""
)
_BARE = re.compile(r"""\{[^{}"]*+\}|[^\s"'&;]++""")
_REST_OF_SETTING = re.compile(r"""(?:(?![\s;&,][\w.]{1,80}+=)[^\n])++""")
_URL_SECRET = re.compile(r"(?i)^(?:key|pwd|sig)$|signature$")
_EVERYDAY_WORDS = ("token", "auth", "pass", "authorization", "credentials", "credential")


def mask_text(text: str) -> str:
    if len(text) < 5 or not is_suspect(text):
        return text
    text = without_known_tokens(mask_logins(text))
    for pattern in _IN_TEXT:
        text = pattern.sub(rf"\1{MASK}", text)
    for pattern in _NAMED_VALUES:
        text = pattern.sub(_mask_named_value, text)
    return _mask_settings(text, only_in_urls=False)


def mask_name(text: str, *, is_namespace: bool) -> str:
    """Only a URL's credentials, since masking anything else would make two things' names one."""
    if is_namespace and "@" in text:
        text = _NAMESPACE_PASSWORD.sub(rf"\1{MASK}", text) if "oracle:" not in text else text
    is_url = is_namespace or "://" in text or "?" in text or ";" in text
    return _mask_settings(mask_logins(text), only_in_urls=True) if is_url and is_suspect(text) else text


def mask_logins(text: str) -> str:
    for pattern in _IN_URLS if "@" in text else ():
        text = pattern.sub(rf"\1{MASK}", text)
    return text


def _mask_named_value(found: re.Match[str]) -> str:
    start, end = (index - found.start() for index in found.span("value"))
    return found[0][:start] + MASK + found[0][end:] if is_secret_name(found["name"]) else found[0]


def _mask_settings(text: str, *, only_in_urls: bool) -> str:
    """Mask the values in `password=x`, `"token": "x"`, `--password x` and their like."""
    pieces, done = [], 0
    for setting in _SETTING.finditer(text):
        if setting.start() >= done and (secret := _secret_after(setting, only_in_urls)):
            end, replacement = secret
            pieces += [text[done : setting.end()], replacement]
            done = end
    return "".join([*pieces, text[done:]])


def _secret_after(setting: re.Match[str], only_in_urls: bool) -> tuple[int, str] | None:
    """Where the secret that follows a setting's name ends, and what to write in its place."""
    text, (name, name_quote, separator) = setting.string, setting.groups()
    before, sign = text[max(0, setting.start() - 2) : setting.start()], separator.strip()
    in_url = before.endswith(("?", "&", ";", ":", ",")) and separator == "="
    in_url = in_url or (before.endswith("/") and separator == "=" and name.lower() == "password")
    if not (is_secret_name(name) or (in_url and _URL_SECRET.search(name))) or (only_in_urls and not in_url):
        return None
    is_pair = before in ('("', "('") or (before.endswith("(") and "." in name and separator == ",")
    is_everyday = name.lower() in _EVERYDAY_WORDS and not name_quote
    if (sign == "," and not is_pair) or (not sign and name.lower() == "token"):
        return None
    if quoted := _QUOTED.match(text, setting.end()):
        quote = next(filter(None, quoted.groups()))
        return quoted.end(), f"{quote}{MASK}{quote}"
    if (not sign and (name_quote or not name.startswith("-"))) or (sign == "," and name_quote):
        return None
    bare = (_REST_OF_SETTING if setting.start() == 0 and separator == "=" else _BARE).match(text, setting.end())
    if not bare or bare[0] in ("true", "false", "null", "{", "["):
        return None
    is_host = separator == ":" and re.match(r"\d{2,5}(?:$|[/?,)])", bare[0])
    return None if is_host or (sign == ":" and is_everyday and bare[0].isalpha()) else (bare.end(), MASK)
