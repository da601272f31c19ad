"""Runs the server."""

import socket

import uvicorn

from headwater.hub.embedded import EmbeddedHub
from headwater.model.errors import UsageError
from headwater.server.app import create_app
from headwater.settings import Settings

# Longer than clients keep an idle connection, so that it isn't closed under a request.
_KEEP_ALIVE_SECONDS = 75


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        what = f"The server can't listen there: {error.strerror}."
        raise UsageError(what, where=f"{host}:{port}", hint="Choose another with --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(hub: EmbeddedHub, listener: socket.socket, settings: Settings | None = None) -> None:
    """Until interrupted. Requests under way are finished first."""
    config = uvicorn.Config(
        create_app(hub, settings),
        log_level="warning",
        access_log=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        ws="none",
    )
    uvicorn.Server(config).run([listener])
