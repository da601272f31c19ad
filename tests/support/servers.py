"""Real servers on loopback, and the command line."""

import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import uvicorn

from headwater.hub.embedded import EmbeddedBackend
from headwater.server.app import create_app

HEADWATER = [sys.executable, "-m", "headwater"]


def command(*arguments, **options):
    return subprocess.run([*HEADWATER, *map(str, arguments)], capture_output=True, encoding="utf-8", **options)


def served(location):
    """In a thread, which is quick to start."""
    return in_thread(uvicorn.Server(uvicorn.Config(create_app(EmbeddedBackend(location, "http")), log_level="warning")))


@contextmanager
def in_thread(server):
    with socket.create_server(("127.0.0.1", 0), backlog=2048) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def serving_process(*arguments, port=0, **options):
    """Yields the process and its URL."""
    line = [*HEADWATER, *map(str, arguments), "--port", str(port)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            url = next(found[0] for text in process.stderr if (found := re.search(r"http://\S+", text)))
            yield process, url
        finally:
            process.terminate()
