"""Runs the server, and stops it without dropping a request."""

import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from time import monotonic
from types import FrameType

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from headwater.hub.embedded import EmbeddedBackend
from headwater.model import limits
from headwater.model.errors import UsageError
from headwater.server.app import create_app
from headwater.server.http.admission import ServerLoad
from headwater.server.http.protocol import Http11
from headwater.settings import Settings, load

# Longer than clients keep an idle connection, so that it isn't closed under a request.
_KEEP_ALIVE_SECONDS = 75
_TICKS_A_SWEEP = 20  # uvicorn ticks ten times a second
_SHARE_FOR_REQUESTS = 0.75  # of the time to stop in; the rest is for the last commit and seal
_BACKLOG = 2048
_OPEN_FILES = 4 * limits.CONNECTIONS

_logger = logging.getLogger(__name__)


@contextmanager
def _at(host: str, port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        what = f"The server can't listen there: {error.strerror}."
        raise UsageError(what, where=f"{host}:{port}", hint="Choose another with --port or --host.") from None


@contextmanager
def bound(host: str, port: int) -> Iterator[socket.socket]:
    """Takes the port, but refuses connections: opening the hub can take long, and a client would hang meanwhile."""
    with _at(host, port):
        listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    with listener:
        with _at(host, port):
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if ":" in host:
                listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
            listener.bind((host, port))
        yield listener


def listen(listener: socket.socket) -> None:
    with _at(*listener.getsockname()[:2]):
        listener.listen(_BACKLOG)


class Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, server_load: ServerLoad, settings: Settings) -> None:
        super().__init__(config)
        self._load, self._settings = server_load, settings
        self._load.connections = self.server_state.connections.__len__
        self._drained_at: float | None = None
        self._stalled: dict[tuple[object, object, int], float] = {}

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Unlike uvicorn's, it leaves the exit status at 0. No load balancer waits behind a Ctrl-C."""
        is_interrupt = sig == signal.SIGINT
        if self._drained_at is None:
            self._load.is_stopping = True
            self._drained_at = monotonic() + (0 if is_interrupt else self._settings.drain_seconds)
        elif is_interrupt:
            os._exit(128 + sig)

    async def on_tick(self, counter: int) -> bool:
        if self._drained_at is not None and monotonic() >= self._drained_at:
            _logger.info("Stopping, once the requests under way are finished.")
            # A thread can't be cancelled, and one in a long task would keep the process.
            last_resort = threading.Timer(self._settings.shutdown_seconds, _leave)
            last_resort.daemon = True
            last_resort.start()
            return True
        if counter % _TICKS_A_SWEEP == 0:
            self._drop_stalled()
        return await super().on_tick(counter)

    def _drop_stalled(self) -> None:
        """Closes connections that stall while sending headers or a body, or while receiving a reply."""
        now, stalled = monotonic(), {}
        for each in self.server_state.connections.copy():
            if isinstance(each, HttpToolsProtocol):
                cycle = each.cycle
                is_sending = not cycle or cycle.response_complete or (cycle.more_body and not cycle.response_started)
                if is_sending or each.flow.write_paused:
                    state: tuple[object, object, int] = each, cycle, each.transport.get_write_buffer_size()
                    stalled[state] = self._stalled.get(state, now)
                    if now - stalled[state] > limits.STALLED_SECONDS:
                        each.transport.abort()
        self._stalled = stalled


def _leave() -> None:
    _logger.warning("Stopped at shutdown_seconds, with work under way. It is rolled back, and was not acknowledged.")
    os._exit(0)


def _allow_open_files() -> None:
    """The usual soft limit is 1,024, which sockets alone could use up."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, _OPEN_FILES) if hard > 0 else _OPEN_FILES, hard))


def server_of(backend: EmbeddedBackend, settings: Settings | None = None, publishers: Mapping[str, str] = {}) -> Server:
    settings = settings or load()
    app = create_app(backend, settings, publishers)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=int(settings.shutdown_seconds * _SHARE_FOR_REQUESTS),
        http=Http11,
        ws="none",
    )
    return Server(config, app.state.load, settings)


def run(server: Server, listener: socket.socket) -> None:
    """Until SIGTERM or Ctrl-C."""
    _allow_open_files()
    server.run([listener])
