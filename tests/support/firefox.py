"""Debian's Firefox, driven through geckodriver. Playwright needs a build of its own."""

import shutil
import socket
import subprocess
from contextlib import closing, contextmanager, suppress

import httpx
import pytest

from tests.support.checkout import TOOLS
from tests.support.postgres import free_port
from tests.support.waiting import eventually

ENTER = "\ue007"


class Firefox:
    def __init__(self, client, preferences, binary):
        self._client, self._session = client, ""
        options = {"binary": binary, "args": ["-headless", "--width=1366", "--height=900"], "prefs": preferences}
        wanted = {"moz:firefoxOptions": options, "timeouts": {"implicit": 30_000}}
        self._session = "/" + self.ask("", capabilities={"alwaysMatch": wanted})["sessionId"]

    def ask(self, command, **given):
        reply = self._client.post(f"/session{self._session}{command}", json=given)
        assert reply.is_success, (command, given, reply.json()["value"]["message"])
        return reply.json()["value"]

    def find(self, xpath):
        """It waits until there is one."""
        [element] = self.ask("/element", using="xpath", value=xpath).values()
        return f"/element/{element}"

    def click(self, xpath):
        self.ask(f"{self.find(xpath)}/click")

    def type(self, xpath, text):
        self.ask(f"{self.find(xpath)}/value", text=text)

    def evaluate(self, expression):
        return self.ask("/execute/sync", script=f"return {expression}", args=[])

    def close(self):
        self._client.delete(f"/session{self._session}")


def _offline(port):
    """Firefox calls home for several reasons. All but loopback goes to a proxy that takes no connection."""
    proxy = {"type": 1, "failover_direct": False, "allow_bypass": False}
    proxy |= {"http": "127.0.0.1", "http_port": port, "ssl": "127.0.0.1", "ssl_port": port}
    quiet = {"network.dns.disabled": True, "toolkit.telemetry.enabled": False}
    return quiet | {f"network.proxy.{name}": value for name, value in proxy.items()}


def _is_up(client):
    with suppress(httpx.TransportError):
        return client.get("/status").is_success


@contextmanager
def firefox(downloads):
    binary, driver = shutil.which("firefox-esr"), shutil.which("geckodriver", path=TOOLS / "bin")
    if not (binary and driver):
        pytest.skip("This needs firefox-esr on the PATH, and geckodriver: `make environments`.")
    port = free_port()
    with (
        socket.socket() as closed,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as client,
        subprocess.Popen([driver, "--port", str(port), "--websocket-port", str(free_port())]) as process,
    ):
        try:
            closed.bind(("127.0.0.1", 0))
            eventually(lambda: _is_up(client))
            saving = {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
            saving |= {"browser.download.alwaysOpenPanel": False, "ui.prefersReducedMotion": 1}
            with closing(Firefox(client, _offline(closed.getsockname()[1]) | saving, binary)) as browser:
                yield browser
        finally:
            process.terminate()
