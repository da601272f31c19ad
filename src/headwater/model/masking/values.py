"""Masks JSON, where a value's key says what kind of text it is and whether it is secret."""

import json
import re
from collections.abc import Callable
from functools import lru_cache, partial
from hashlib import sha256
from typing import Any

import msgspec

from headwater.model import limits
from headwater.model.cache import Cache
from headwater.model.masking import connections
from headwater.model.masking.addresses import mask_addresses
from headwater.model.masking.environment import holds_variables, is_spark_variable, mask_variables
from headwater.model.masking.secrets import MASK, hidden, is_secret_name, is_suspect, looks_secret
from headwater.model.masking.sql import is_sql, is_statement, mask_sql
from headwater.model.masking.text import mask_key, mask_name, mask_prose, mask_secrets, mask_text

_EXPRESSION, _PROSE = "transformationDescription", "description"
_KINDS = {
    ("transformations", _PROSE): _EXPRESSION,
    ("dataSource", "name"): "dsn",
    ("dataSource", "uri"): "dsn",
    ("tags", "key"): _PROSE,
    ("tags", "value"): _PROSE,
}
_SQL_KEY = re.compile(r"(?i)(?:(?:query|sql)(?:_?(?:text|string))?|queries|statements?|compiled_code|raw_code)$")
_PART_OF_SQL_KEY = re.compile(r"(?i)(?:where(?:_?clause)?|filter|predicate|expression|expr)$")
_PROSE_KEY = re.compile(
    r"(?i)(?:description|documentation|comments?|notes?|title|summary|display_?name|(?:^|_)docs?(?:_md|_rst)?)$"
)
_DSN_KEY = re.compile(r"(?i)(?:dsn|conn|connect(?:ion)?(?:[_.]?str(?:ing)?)?|login|userid)$")
# Anything under these can quote data: errors, test results, a query's plan or conditions, and a column's extremes.
_QUOTES_DATA = re.compile(
    r"(?i)(?:messages?|msg|(?:err|errors?|exceptions?|failures?)(?:[_.]?(?:text|details?|info|log))?|stack_?trace"
    r"|traceback|reason|cause|logicalPlan|assertions|(?:in|out)putCondition|columnMetrics)$"
)
_KEYED_BY_USERS_NAMES = frozenset(["fields", "columnMetrics", "columns", "tasks", "taskTree"])
_FLAG_OR_SETTING = re.compile(r"--[\w.-]+|\w+(?:\.[\w-]+){3,}")
_JSON_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|[{}\[\]]')
_OF_FACETS = frozenset(["facets", "inputFacets", "outputFacets"])
_PROGRAM_WORDS = 6
_LONGEST_KEY = 300
_CACHED_FROM = 100

_masked: Cache[tuple[str, bytes], str] = Cache(8 * limits.MIB)
_encode = msgspec.json.Encoder().encode


@lru_cache(maxsize=8192)
def _masker_of(key: str) -> Callable[[str], str]:
    if key in ("namespace", "name", "field", "runId"):
        return partial(mask_name, is_namespace=key == "namespace")
    if key == _EXPRESSION or _PART_OF_SQL_KEY.search(key):
        return mask_sql if key == _EXPRESSION else lambda text: mask_secrets(mask_sql(text))
    if key == "sourceCode":
        return mask_text
    if _SQL_KEY.search(key):
        return lambda text: mask_sql(text) if is_sql(text) else mask_text(text)
    if _DSN_KEY.search(key):
        return lambda text: _mask_other(connections.LOGIN.sub(rf"\1{MASK}", text))
    return mask_prose if _PROSE_KEY.search(key) else _mask_other


def _mask_other(text: str) -> str:
    if len(text) < 5 or not is_suspect(text):
        return text
    if text.startswith(('{"', '["', "[{")):  # producers put JSON in strings
        try:
            masked = mask_json(value := json.loads(text))
            return text if masked == value else json.dumps(masked, ensure_ascii=False)
        except (ValueError, RecursionError):
            pass
    return mask_secrets(mask_sql(text) if is_statement(text) else text)


def _mask_string(text: str, key: str) -> str:
    """A job's SQL, code and plan come again in each of its events, so long texts are masked only once."""
    mask = _masker_of(key := key[-_LONGEST_KEY:])
    if len(text) < _CACHED_FROM:
        return mask(text)
    known_by = key, sha256(text.encode(errors="surrogatepass")).digest()  # so that the cache holds no secret
    return _masked.get(known_by) or _masked.put(known_by, mask(text), 500 + len(text))


@lru_cache(maxsize=8192)
def _treatment_of(key: str) -> Callable[[Any], Any] | None:
    """What is done to all that stands under the key, before it is masked as usual."""
    if is_secret_name(key) or is_spark_variable(key):
        return hidden
    if holds_variables(key):
        return mask_variables
    return _without_addresses if _QUOTES_DATA.search(key) else None


def mask_json(value: Any, key: str = "") -> Any:
    """A copy of a decoded JSON value without its secrets. `key` is the one that it stands under."""
    if isinstance(value, str):
        return _mask_string(value, key)
    if isinstance(value, list):
        return [_mask_item(_after_its_flag(value, at), key) for at in range(len(value))]
    if not isinstance(value, dict):
        return value
    if key in _KEYED_BY_USERS_NAMES:
        return {name: mask_json(item, _PROSE if isinstance(item, str) else "") for name, item in value.items()}
    labelled = "value" in value and (_names_secret(value.get("name")) or _names_secret(value.get("key")))
    masked = {}
    for name, item in value.items():
        if key in _OF_FACETS and not labelled and not is_suspect(_encode({name: item})):
            masked[name] = item  # one look at a whole facet is far quicker than a walk through it
            continue
        kept = mask_key(name)
        treat = hidden if labelled and name == "value" else _treatment_of(kept[:_LONGEST_KEY])
        kind = _KINDS.get((key, name)) or str(name)
        masked[kept] = mask_json(treat(item) if treat else item, kind)
    return masked


def mask_edit(value: Any, key: str = "") -> Any:
    """Masks every field of an edit as prose, except for asset names."""
    if isinstance(value, dict):
        return {name: mask_edit(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [mask_edit(item) for item in value]
    if not isinstance(value, str):
        return value
    if key in ("asset", "source", "target"):
        return mask_name(value, is_namespace=False)
    return MASK if is_secret_name(key) and looks_secret(value) else mask_prose(value)


def _without_addresses(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_addresses(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_addresses(item) for item in value]
    # Logins go first, since a password and its host look like an address.
    return mask_addresses(mask_secrets(value)) if isinstance(value, str) and ("@" in value or "%40" in value) else value


def _names_secret(name: object) -> bool:
    return is_secret_name(name) or is_spark_variable(name)


def _mask_item(item: Any, key: str) -> Any:
    is_secret_pair = isinstance(item, list) and len(item) == 2 and _names_secret(item[0])
    return [item[0], hidden(item[1])] if is_secret_pair else mask_json(item, key)


def _after_its_flag(items: list[Any], at: int) -> Any:
    """What comes before an item, in a command's arguments or a list of settings, can make it a secret."""
    item = items[at]
    if not at or not isinstance(previous := items[at - 1], str):
        return item
    if _announces_secret(previous):
        return hidden(item)
    if not (isinstance(item, str) and "-" in (previous[:1], item[:1])):
        return item
    before = " ".join([*(str(each)[:_LONGEST_KEY] for each in items[: min(at - 1, _PROGRAM_WORDS)]), previous])
    line, start = mask_secrets(f"{before} {item}"), f"{mask_secrets(before)} "
    if line == start + mask_secrets(item):
        return item
    # The shell's spaces end a value, but here the whole item is one.
    return line.removeprefix(start).partition(MASK)[0] + MASK if line.startswith(start) else MASK


def _announces_secret(item: str) -> bool:
    """A flag or a setting's name, whose value comes next in the list. A bare word may be a column."""
    return _names_secret(item) and bool(_FLAG_OR_SETTING.fullmatch(item))


def mask_broken_json(text: str) -> str:
    """Goes from string to string, and then over the whole in case the quotes themselves are broken."""
    previous, hidden_depth, opens_list = "", 0, False

    def masked(token: re.Match[str]) -> str:
        nonlocal previous, hidden_depth, opens_list
        before = token.string[max(0, token.start() - 8) : token.start()].rstrip()
        follows_key = before.endswith(":")
        if follows_key or opens_list:
            announced = _names_secret(previous) or (follows_key and holds_variables(previous))
        else:
            announced = _announces_secret(previous) or previous in ("-p", "-P", "-a", "-u", "-e")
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

    return mask_text(_JSON_TOKEN.sub(masked, text) if is_suspect(text) else text)
