"""Cuts an answer to fit a model's context, and says what was cut."""

from typing import Any

import msgspec

from headwater.model.errors import shortened

ANSWER_BYTES = 32_000
_MOST_ITEMS = 200
_LONGEST_TEXT = 4_000
_SHORTEST_TEXT = 200
_ADVICE = "This answer is cut. Ask for less (a depth, a column, a kind, an offset), or use the command's --json."


def bounded(answer: object) -> str:
    """JSON. Lists keep their first items, which are the nearest or the likeliest."""
    whole = msgspec.to_builtins(answer)
    if len(text := msgspec.json.encode(whole)) <= ANSWER_BYTES:
        return text.decode()
    most = _MOST_ITEMS
    while True:
        cuts: dict[str, str] = {}
        kept = _cut(whole, most, "", cuts)
        text = msgspec.json.encode(kept | {"truncated": True, "cut": cuts, "note": _ADVICE})
        if len(text) <= ANSWER_BYTES:
            return text.decode()
        if not most:
            return msgspec.json.encode({"truncated": True, "cut": {"": "all of it"}, "note": _ADVICE}).decode()
        most = most * 3 // 4


def _cut(value: Any, most: int, path: str, cuts: dict[str, str]) -> Any:
    if isinstance(value, str) and len(value) > (length := min(_LONGEST_TEXT, _SHORTEST_TEXT * (most + 1))):
        cuts[path] = f"texts end after {length:,} characters"
        return shortened(value, length)
    if isinstance(value, list | tuple):
        if len(value) > most:
            cuts[path] = f"the first {most:,}" + ("" if "[]" in path else f" of {len(value):,}")
        return [_cut(each, most, f"{path}[]", cuts) for each in value[:most]]
    if isinstance(value, dict):
        return {name: _cut(each, most, f"{path}.{name}".lstrip("."), cuts) for name, each in value.items()}
    return value
