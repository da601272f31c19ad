"""Masks JSON, where a value's key says what kind of text it is and whether it is secret."""

import json
import re
from typing import Any

from headwater.model.masking.secrets import MASK, is_secret_name, is_suspect
from headwater.model.masking.sql import is_sql, mask_sql
from headwater.model.masking.text import mask_logins, mask_name, mask_text

_SQL_KEYS = frozenset(["query", "sql", "compiled_code"])
_NAME_KEYS = frozenset(["namespace", "name", "field", "runId"])
_EXPRESSION = "transformationDescription"
_KEYED_BY_USERS_NAMES = frozenset(["fields", "columnMetrics", "columns", "tasks", "taskTree"])
_FLAG_OR_SETTING = re.compile(r"--[\w.-]+|\w+(?:\.[\w-]+){3,}")
_JSON_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|[{}\[\]]')


def _mask_string(text: str, key: str) -> str:
    if key in _NAME_KEYS:
        return mask_name(text, is_namespace=key == "namespace")
    return mask_sql(text) if key == _EXPRESSION or (key in _SQL_KEYS and is_sql(text)) else mask_text(text)


def mask_json(value: Any, key: str = "") -> Any:
    """A copy of a decoded JSON value without its secrets. `key` is the one that it stands under."""
    if isinstance(value, str):
        return _mask_string(value, key)
    if isinstance(value, list):
        flagged = [False, *map(_announces_secret, value)]
        return [_hide(item) if hide else _mask_item(item, key) for item, hide in zip(value, flagged, strict=False)]
    if not isinstance(value, dict):
        return value
    if key in _KEYED_BY_USERS_NAMES:
        return {name: mask_json(item) for name, item in value.items()}
    labelled = is_secret_name(value.get("name")) or is_secret_name(value.get("key"))
    masked = {}
    for name, item in value.items():
        kind = _EXPRESSION if (key, name) == ("transformations", "description") else name
        hides = is_secret_name(name) or (labelled and name == "value")
        masked[mask_logins(name)] = _hide(item) if hides else mask_json(item, kind)
    return masked


def _mask_item(item: Any, key: str) -> Any:
    is_secret_pair = isinstance(item, list) and len(item) == 2 and is_secret_name(item[0])
    return [item[0], _hide(item[1])] if is_secret_pair else mask_json(item, key)


def _announces_secret(item: Any) -> bool:
    """A flag or a setting's name, whose value comes next in the list. A bare word may be a column."""
    return is_secret_name(item) and bool(_FLAG_OR_SETTING.fullmatch(item))


def _hide(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: mask_json(item) if key.startswith("_") else _hide(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_hide(item) for item in value]
    return value if value is None or isinstance(value, bool) or value in ("", "true", "false") else MASK


def mask_broken_json(text: str) -> str:
    """Goes from string to string, and then over the whole in case the quotes themselves are broken."""
    previous, hidden_depth, opens_list = "", 0, False

    def masked(token: re.Match[str]) -> str:
        nonlocal previous, hidden_depth, opens_list
        before = token.string[max(0, token.start() - 8) : token.start()].rstrip()
        follows_key = before.endswith(":")
        announced = is_secret_name(previous) if follows_key or opens_list else _announces_secret(previous)
        hides, opens_list = hidden_depth > 0 or announced, before.endswith("[")
        key, previous = previous if follows_key else "", ""
        if token[0] in "{[}]":
            hidden_depth += hides if token[0] in "{[" else -bool(hidden_depth)
            return token[0]
        try:
            previous = json.loads(token[0])
        except ValueError:
            return f'"{MASK}' if hides else token[0]
        clean = MASK if hides else _mask_string(previous.encode(errors="replace").decode(), key)
        return token[0] if clean == previous else json.dumps(clean)

    return mask_text(_JSON_TOKEN.sub(masked, text)) if is_suspect(text) else text
