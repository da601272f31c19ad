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
def standing_in(answer):
    service = StandIn(answer)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            path, query = unquote(url.path), dict(parse_qsl(url.query))
            service.requests.append((path, query, self.headers.get("Authorization")))
            if (fault := service.fault(path, query)) == "drop":
                return
            status, reason = fault or (200, None)
            error = {"error": {"code": status, "message": reason, "errors": [{"reason": reason}]}}
            body = json.dumps(error if fault else service.answer(path, query)).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        service.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield service
        finally:
            server.shutdown()
            thread.join()
