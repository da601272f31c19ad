"""Several owners or tags in one piece of text."""

import re

_SURNAME_FIRST = re.compile(r"[^,@<]+,[^,<]+<[^>]*>")


def listed(text: str) -> list[str]:
    """Commas part them only where nothing else does, and never in `Doe, Jane <jane@example.com>`."""
    separator = "[;\n]" if re.search("[;\n]", text) or _SURNAME_FIRST.fullmatch(text) else ","
    return list(dict.fromkeys(filter(None, map(str.strip, re.split(separator, text)))))
