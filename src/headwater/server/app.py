"""Puts the routes together, and gives every error one shape."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from headwater.followers.seals import BackgroundSealer
from headwater.followers.search import update_index
from headwater.followers.sql import SqlFollower
from headwater.hub.embedded import EmbeddedHub
from headwater.hub.wire import Error, ErrorReply
from headwater.model.errors import HeadwaterError, UsageError
from headwater.server import events, export, intake, operations, page, receipts
from headwater.server.background import Background
from headwater.server.bodies import error_reply, reply
from headwater.server.committer import Committer
from headwater.server.dataplex import routes as dataplex
from headwater.server.schemas import Schemas
from headwater.settings import Settings, load


def create_app(hub: EmbeddedHub, settings: Settings | None = None) -> FastAPI:
    committer, follower, schemas = Committer(hub._store), SqlFollower(hub._store), Schemas()
    sealer = BackgroundSealer(hub._store)

    def follow() -> None:
        sealer.catch_up()
        follower.catch_up()
        update_index(hub._store)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        background = Background(follow, lambda: committer.is_busy)
        background.start()
        yield
        background.stopping.set()
        follower.close()
        background.join()
        committer.close()
        sealer.catch_up()
        hub.close()

    app = FastAPI(
        title="Headwater",
        version=version("headwater"),
        lifespan=lifespan,
        docs_url=None,  # both of FastAPI's documentation pages load scripts from other hosts
        redoc_url=None,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
        generate_unique_id_function=lambda route: route.name,
    )
    intake.add_routes(app, hub, committer, follower, schemas)
    events.add_routes(app, hub, committer, settings or load(), schemas)
    operations.add_routes(app, hub, schemas)
    export.add_routes(app, hub)
    dataplex.add_routes(app, hub, schemas)
    receipts.add_routes(app, hub, schemas)
    page.add_routes(app)

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        """Whether the process is up."""
        return {"status": "ok"}

    for kind in (HeadwaterError, RequestValidationError, HTTPException, ClientDisconnect):
        app.add_exception_handler(kind, _on_error)
    app.openapi().setdefault("components", {}).setdefault("schemas", {}).update(schemas.components)
    return app


async def _on_error(_: Request, error: Exception) -> Response:
    hint = "/openapi.json describes the routes."
    if isinstance(error, HeadwaterError):
        return error_reply(error)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return error_reply(UsageError(f"{first['msg']}.", where=" ".join(map(str, first["loc"])), hint=hint))
    if isinstance(error, HTTPException):
        body = ErrorReply(Error("UsageError", f"{error.detail}.", hint=hint))
        return reply(body, error.status_code, dict(error.headers or {}))
    return Response(status_code=400)  # the client has gone
