"""Stand-ins on loopback for the services that `pull` asks. They page, and fail when told to."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


class StandIn:
    def __init__(self, answer):
        self.answer, self.url, self.requests = answer, "", []
        self.fault = lambda path, query: None
        """Gives a status and a reason, or "drop" to close the connection."""

    def fail_next(self, *faults):
        waiting = list(faults)
        self.fault = lambda path, query: waiting.pop(0) if waiting else None


def page(key, items, query, size=2):
    """Google leaves out an empty list."""
    start = int(query.get("pageToken") or 0)
    more = {"nextPageToken": str(start + size)} if start + size < len(items) else {}
    return {key: items[start : start + size]} | more if items else {}


@contextmanager
def standing_in(answer, tls=None):
    """`answer` gives JSON, a text that is sent as it is, or a status with bytes."""
    service = StandIn(answer)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            path, query = unquote(url.path), dict(parse_qsl(url.query))
            service.requests.append((path, query, self.headers.get("Authorization")))
            service.body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
            if (fault := service.fault(path, query)) == "drop":
                return
            status, reason = fault or (200, None)
            error = {"error": {"code": status, "message": reason, "errors": [{"reason": reason}]}}
            given = error if fault else service.answer(path, query)
            given = given if isinstance(given, str | tuple) else json.dumps(given)
            status, body = given if isinstance(given, tuple) else (status, given.encode())
            self.send_response(status)
            self.send_header("Content-Type", "text/xml" if body.startswith(b"<") else "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        service.url = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield service
        finally:
            server.shutdown()
            thread.join()
