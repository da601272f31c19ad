"""The syntax of an FQN: a prefix, then segments joined by dots and quoted with backticks."""

import re
from collections.abc import Iterable

CUSTOM = "custom"

_RESERVED = re.compile(r"[.:\s`]")
_SEGMENT = re.compile(r"`((?:[^`]|``)*+)`(?=\.|\Z)|[^.]*")
_PREFIX = re.compile(
    r"(?:pubsub:(?:topic|subscription)|aws_glue:table|bigquery:(?:sharded|routine)|[a-z][a-z0-9_]*):(?!//)"
)


def quote(segment: str) -> str:
    return f"`{segment.replace('`', '``')}`" if _RESERVED.search(segment) else segment


def join(prefix: str, segments: Iterable[str]) -> str:
    return f"{prefix}:{'.'.join(map(quote, segments))}"


def segments_of(text: str) -> list[str]:
    if "`" not in text:
        return text.split(".")
    segments, position = [], 0
    while position <= len(text):
        found = _SEGMENT.match(text, position)
        assert found  # the second branch matches anywhere
        segments.append(found[0] if found[1] is None else found[1].replace("``", "`"))
        position = found.end() + 1
    return segments


def split(fqn: str) -> tuple[str, list[str]]:
    """The prefix and the segments. Text that is no FQN has an empty prefix."""
    prefix = _PREFIX.match(fqn)
    return (prefix[0][:-1], segments_of(fqn[prefix.end() :])) if prefix else ("", segments_of(fqn))


def platform_of(fqn: str) -> str:
    return fqn.partition(":")[0]
