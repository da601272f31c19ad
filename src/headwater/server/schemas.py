"""Puts the shapes of bodies into the OpenAPI document, which FastAPI does by itself only for Pydantic."""

from typing import Any

import msgspec

from headwater.hub.wire import ErrorReply

_REFERENCE = "#/components/schemas/{name}"
_ERRORS = {
    "4XX": "The request is wrong, and sending it again won't help.",
    "503": "The hub is busy or its database is out of reach. Try again after Retry-After seconds.",
}

Json = dict[str, Any]


class Schemas:
    def __init__(self) -> None:
        self.components: Json = {}

    def _content(self, shape: Any) -> Json:
        (schema,), components = msgspec.json.schema_components([shape], ref_template=_REFERENCE)
        self.components |= components
        return {"application/json": {"schema": schema}}

    def route(self, answer: Any, body: Any = None) -> Json:
        """The arguments for a route's decorator."""
        responses: dict[int | str, Json] = {200: {"description": "Done.", "content": self._content(answer)}}
        responses |= {
            code: {"description": text, "content": self._content(ErrorReply)} for code, text in _ERRORS.items()
        }
        extra = {"requestBody": {"required": True, "content": self._content(body)}} if body else None
        return {"responses": responses, "openapi_extra": extra}
