"""The routes that change the graph by hand."""

from fastapi import FastAPI, Request, Response
from starlette.concurrency import run_in_threadpool

from headwater.hub.embedded import EmbeddedHub
from headwater.hub.wire import AliasRequest, RebuildRequest, RetireRequest
from headwater.model.results import Asset, RebuildReport, RetireReport
from headwater.server.bodies import read_request, reply
from headwater.server.schemas import Schemas


def add_routes(app: FastAPI, hub: EmbeddedHub, schemas: Schemas) -> None:
    @app.post("/api/v1/alias", **schemas.route(list[Asset], AliasRequest))
    async def alias(request: Request) -> Response:
        """Merge two names into one asset, or undo that."""
        asked = await read_request(request, AliasRequest)
        return reply(await run_in_threadpool(hub._alias, asked.name, asked.shown, asked.remove))

    @app.post("/api/v1/retire", **schemas.route(RetireReport, RetireRequest))
    async def retire(request: Request) -> Response:
        """End a job's edges."""
        asked = await read_request(request, RetireRequest)
        return reply(await run_in_threadpool(hub.retire, asked.job))

    @app.post("/api/v1/rebuild", **schemas.route(RebuildReport, RebuildRequest))
    async def rebuild(request: Request) -> Response:
        """Make the graph again from the log. Events get 503 meanwhile."""
        asked = await read_request(request, RebuildRequest)
        return reply(await run_in_threadpool(hub.rebuild, fold_paths=asked.fold_paths))
