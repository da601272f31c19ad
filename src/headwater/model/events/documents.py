"""Prepares JSON for storage: enforces the size limits and masks credentials."""

import json
import re
from contextlib import suppress
from itertools import accumulate
from typing import Any

import msgspec

from headwater.model import limits
from headwater.model.errors import InvalidEventError, TooLargeError
from headwater.model.masking import is_suspect, mask_broken_json, mask_json
from headwater.model.masking.payloads import allow_listed, is_payload
from headwater.model.text import decode

# Raw keeps a number's digits as they were sent.
_decode = msgspec.json.Decoder(float_hook=msgspec.Raw).decode
_ESCAPE = re.compile(rb"\\.", re.DOTALL)
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{"))
_STEP = {**dict.fromkeys(b"[{", 1), **dict.fromkeys(b"]}", -1)}
_SURROGATE = re.compile("[\ud800-\udfff]")
_KEY = re.compile(r'\s*[{,]\s*"([^"]*)"\s*:\s*')


class BrokenJsonError(InvalidEventError):
    """The JSON is malformed. `repaired` may be able to fix it."""


def screened(document: bytes) -> bytes:
    """Checks the limits and masks credentials. JSON with none is returned byte for byte, and is not validated."""
    if len(document) > limits.EVENT_BYTES:
        raise too_large()
    document = _checked(document, limits.NESTING)
    if not is_suspect(document):
        return document
    try:
        value = _decode(document)
    except msgspec.DecodeError:
        value = _decode(repaired(document))
    return msgspec.json.encode(mask_json(value))


def clean(document: bytes) -> bytes:
    """Like `screened`, and also validates the JSON."""
    return well_formed(screened(document), limits.NESTING)


def too_large() -> TooLargeError:
    return TooLargeError(
        f"The record is larger than {limits.EVENT_BYTES // limits.MIB} MiB.",
        hint="Turn off the producer's largest facets, such as spark.logicalPlan.",
    )


def too_deep() -> InvalidEventError:
    return InvalidEventError(
        f"The JSON is nested more than {limits.NESTING} levels deep.", hint="Flatten or leave out that facet."
    )


def well_formed(document: bytes, nesting: int) -> bytes:
    """Strict, compact JSON in UTF-8, or an error."""
    document = _checked(document, nesting)
    try:
        return msgspec.json.format(document, indent=-1)
    except msgspec.DecodeError:
        return repaired(document)


def _checked(document: bytes, nesting: int) -> bytes:
    if not document.isascii():
        try:
            document = decode(document).encode()
        except UnicodeDecodeError as error:
            hint = "Save or send it as UTF-8."
            raise InvalidEventError(f"The text is not UTF-8 (byte {error.start}).", hint=hint) from None
    structure = document.translate(None, _NOT_BRACKETS)
    if len(structure) > nesting and _is_deeper(document, nesting):
        raise too_deep()
    return document


def _is_deeper(document: bytes, nesting: int) -> bool:
    if document.startswith(b"[" * (nesting + 1)):
        return True
    outside_strings = _ESCAPE.sub(b"", document).translate(None, _NOT_STRUCTURE).split(b'"')[::2]
    depths = accumulate(map(_STEP.__getitem__, b"".join(outside_strings)))
    return nesting + 1 in depths


def repaired(document: bytes) -> bytes:
    """Fixes the NaN that Python's json writes, and the characters that Java cuts in half."""
    try:
        value = json.loads(document.decode(), parse_constant=lambda _: None)
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    except ValueError as error:
        raise InvalidEventError(f"The JSON is broken: {error}.", hint="Fix it and send it again.") from None
    return _SURROGATE.sub("\ufffd", text).encode()


def canonical(document: bytes, without: str | None = None) -> bytes:
    """Normalises JSON, so that documents which differ only in key order or escapes are equal."""
    try:
        value: Any = _decode(document)
    except msgspec.DecodeError:
        return document
    if isinstance(value, dict):
        value.pop(without, None)
    return msgspec.json.encode(value, order="sorted")


def masked_text(document: bytes) -> str:
    """A rejected record, however broken, as masked text that is safe to store."""
    # The margin lets a secret that straddles the cut be recognised first.
    text = document[: 5 * limits.REJECTED_BODY_CHARACTERS].replace(b"\0", b"").decode(errors="replace")
    if is_payload(text):
        return allow_listed(text)
    try:
        return clean(document).decode()
    except InvalidEventError:
        return mask_broken_json(text)


def leading_members(text: str) -> dict[str, Any]:
    """The members of a JSON object, up to the one in which it is broken or cut off."""
    found, position, decoder = {}, 0, json.JSONDecoder()
    with suppress(ValueError, RecursionError):
        while key := _KEY.match(text, position):
            found[key[1]], position = decoder.raw_decode(text, key.end())
    return found
