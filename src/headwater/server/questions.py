"""The routes that read."""

from collections.abc import Iterator
from itertools import chain
from typing import Annotated

import msgspec
from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from headwater.hub.base import Schema, question
from headwater.hub.embedded import EmbeddedHub
from headwater.hub.wire import TraceRequest
from headwater.model import limits
from headwater.model.results import Direction, RejectedEvent, Trace
from headwater.server.bodies import read_request, reply
from headwater.server.schemas import Schemas

AssetName = Annotated[str, Query(description="An FQN, a URI, an absolute path, or a unique tail of a name.")]


def add_routes(app: FastAPI, hub: EmbeddedHub, schemas: Schemas) -> None:
    def answer(asked: TraceRequest) -> Response:
        # Not `hub.upstream`, which would look for the name among this machine's files.
        return reply(hub._trace(question(*msgspec.structs.astuple(asked))))

    def add_trace(direction: Direction, summary: str) -> None:
        @app.get(f"/api/v1/{direction}", name=direction, description=summary, **schemas.route(Trace))
        def get_trace(
            asset: AssetName,
            column: str | None = None,
            depth: Annotated[int | None, Query(ge=0, description="Every level if left out.")] = None,
            at: Annotated[str | None, Query(description="An ISO 8601 time; UTC if it has no zone.")] = None,
            ever: bool = False,
        ) -> Response:
            return answer(TraceRequest(asset, direction, column, depth, at, ever))

    add_trace("upstream", "Where an asset, or one of its columns, comes from.")
    add_trace("downstream", "Where an asset, or one of its columns, goes.")

    @app.post("/api/v1/trace", **schemas.route(Trace, TraceRequest))
    async def trace(request: Request) -> Response:
        """The same as upstream and downstream, for names too long for a URL."""
        return await run_in_threadpool(answer, await read_request(request, TraceRequest))

    @app.get("/api/v1/rejected", **schemas.route(list[RejectedEvent]))
    def rejected(limit: Annotated[int, Query(ge=1)] = limits.REJECTED_KEPT) -> Response:
        """The records that were refused, newest first."""
        return reply(hub.rejected(limit=limit))

    @app.post("/api/v1/schemas", name="schemas", **schemas.route(dict[str, Schema], list[str]))
    async def post_schemas(request: Request) -> Response:
        """The columns, in order and with their types, of those of the FQNs whose columns are known."""
        return reply(await run_in_threadpool(hub._schemas, await read_request(request, list[str])))

    @app.get("/api/v1/position", **schemas.route(str | None))
    def position(key: str) -> Response:
        """The position that a source last saved under the key, or null."""
        return reply(hub._position(key))

    @app.get("/api/v1/export", response_class=_JsonLines)
    def export() -> Response:
        """The export's tables from one snapshot. Each line is `[table, rows]`, in the CSV files' column order."""
        lines: Iterator[bytes] = (msgspec.json.encode(chunk) + b"\n" for chunk in hub._tables())
        # Reading the first line here lets a database that is down get a proper status.
        return _JsonLines(chain([next(lines, b"")], lines))


class _JsonLines(StreamingResponse):
    media_type = "application/x-ndjson"
