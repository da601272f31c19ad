"""Tells which warnings have one cause, though they name different things."""

import re

_NAMES = re.compile(
    r"""(?x)
      (?<=schema\ of\ ).*(?=,\ or\ )
    | (?<!\w)'[^']*'(?!\w) | "[^"]*" | `[^`]*` | \([^()]*\)
    | (?:(?<=column\ )|(?<=call\ of\ )|(?<=function\ )|(?<=table\ )|(?<=called\ )|(?<=query\ of\ )|(?<=macro\ ))[^\s,]+
    | (?<=^The\ name\ )\S+ | \ at\ line\ \d+ | (?<!\S)(?=\S*(?:\d|\w[_./:]+\w))\S+"""
)


def cause_of(warning: str) -> str:
    """The warning without its names and numbers. A placeholder's name stays, since its remedy is its own."""
    return warning if " has no value. " in warning else _NAMES.sub("", warning)
