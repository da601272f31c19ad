"""The routes that give files: the export's tables, a backup, and a receipt."""

import re
from collections.abc import Generator
from itertools import chain
from typing import Literal

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from headwater.hub.embedded import EmbeddedBackend
from headwater.hub.operations.maintenance.receipts import ReceiptRequest
from headwater.model.results.receipts import Receipt
from headwater.receipts.files import MEDIA_TYPES, rendered
from headwater.server.access.callers import caller
from headwater.server.http.schemas import Schemas


def add_routes(app: FastAPI, backend: EmbeddedBackend, schemas: Schemas) -> None:
    @app.get("/api/v1/export", response_class=_JsonLines)
    def export() -> Response:
        """The export's tables from one snapshot. Each line is `[table, rows]`, in the CSV files' column order."""
        return _JsonLines(msgspec.json.encode(chunk) + b"\n" for chunk in backend.tables())

    @app.get("/api/v1/backup", response_class=_Download)
    def backup() -> Response:
        """One snapshot of the hub, as the file that `restore` reads."""
        return _Download((piece for piece in backend.backup()), headers={"Cache-Control": "no-store"})

    described = schemas.route(Receipt)
    described["responses"][200]["content"]["text/html"] = {"schema": {"type": "string"}}

    @app.get("/api/v1/receipt", **described)
    def get_receipt(
        request: Request, asset: str, at: str | None = None, format: Literal["json", "html"] = "json"
    ) -> Response:
        """An asset's receipt as a file: signed JSON, or a page for an auditor."""
        receipt = ReceiptRequest(asset, at).answer(backend.store, caller(request).sender)
        name = re.sub(r"[^A-Za-z0-9_]+", "-", receipt.asset)[-80:].strip("-")
        headers = {
            "Content-Disposition": f'attachment; filename="receipt-{name}.{format}"',
            "X-Content-Type-Options": "nosniff",
        }
        return Response(rendered(receipt, format), headers=headers, media_type=MEDIA_TYPES[format])


class _Snapshot(StreamingResponse):
    def __init__(
        self, pieces: Generator[bytes, None, None], status_code: int = 200, headers: dict[str, str] | None = None
    ) -> None:
        # Reading the first piece here lets a database that is down get a proper status.
        super().__init__(chain([next(pieces, b"")], pieces), status_code, headers)
        self._pieces = pieces

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:  # or a client that leaves would keep the snapshot's connection until the next collection
            await run_in_threadpool(self._pieces.close)


class _Download(_Snapshot):
    media_type = "application/octet-stream"


class _JsonLines(_Snapshot):
    media_type = "application/x-ndjson"
