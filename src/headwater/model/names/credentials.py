"""Removes user names and passwords from namespaces and names."""

import re

_USERINFO = re.compile(r"(?<=://)(?:[^/@:?;]*+:(?!\d++[/?;,])(?:(?!://)[^@])*+|[^/@?;]*+)(?:@[^/@?;]*+(?=@))*+@")
_ORACLE_LOGIN = re.compile(r"(?<=oracle:thin:)[^@:]*+@")
_CONTAINER_AT_ACCOUNT = re.compile(r"(?i)(?:abfss?|wasbs?)://[^:@]*@")
_LOGIN = re.compile(r"(?s)^([\w+:.-]+://)?[^:/@]*+:(?!//).*@(?=[^@]*+$)")
_PARAMETER = re.compile(
    r"(?i)(?:[?&;:,]|/(?=(?:user|password)=[^/]*,))(?:user(?:[ _]?(?:name|id))?|uid|login|pwd|sig|key"
    r"|[\w.-]{0,60}(?:password|passwd|secret|token|credentials?|signature|(?:access|api|account|private)_?key(?:_?id)?))"
    r"=(?:\{[^{}]*\}|[^&;]*)"
)


def without_credentials(text: str, *, is_namespace: bool = False) -> str:
    """A namespace has no path to speak of, so there a password may hold any character at all."""
    if "@" in text and not _CONTAINER_AT_ACCOUNT.match(text):
        text = _LOGIN.sub(r"\1", text) if is_namespace and "oracle:" not in text else text
        text = _ORACLE_LOGIN.sub("@", _USERINFO.sub("", text))
    if "=" in text and (is_namespace or "://" in text or "?" in text or ";" in text) and _PARAMETER.search(text):
        had_query = "?" in text
        text = _PARAMETER.sub("", text)
        if had_query and "?" not in text:
            text = text.replace("&", "?", 1)
    return text
