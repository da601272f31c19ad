"""A hub behind a server. Files are read here, so only events cross HTTP."""

import gzip
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import TypeVar
from urllib.parse import quote

import httpx
import msgspec
import tenacity

from headwater.answers.catalog.tables import Cell, Chunk
from headwater.hub import payloads
from headwater.hub.backend import Backend
from headwater.hub.operation import Operation
from headwater.hub.user import local_user
from headwater.ingest.batch import json_of, report_of
from headwater.ingest.tally import Tally
from headwater.model import limits
from headwater.model.errors import (
    ForbiddenError,
    InvalidEventError,
    StoreError,
    UnauthorizedError,
    UnavailableError,
    UsageError,
)
from headwater.model.events import documents
from headwater.model.masking.formats import if_known
from headwater.model.names.credentials import without_credentials
from headwater.model.results.lineage import IngestReport
from headwater.sources import Checkpoint, Event, Gap, Ignored, Item, Rejected

T = TypeVar("T")

_BATCH_RECORDS = 2_000
_BATCH_BYTES = 4 * limits.MIB
_BUSY_RETRIES = 30
_FROM_A_PROXY = {401: UnauthorizedError, 403: ForbiddenError, **dict.fromkeys([429, 502, 503, 504], UnavailableError)}
_decode_chunk = msgspec.json.Decoder(tuple[str, list[list[Cell]]]).decode


class RemoteBackend(Backend):
    def __init__(self, url: str, token: str | None) -> None:
        self.address = without_credentials(url)
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            hint = "Set it to the last line that `headwater token create` printed."
            raise UsageError("This is not a token.", where="HEADWATER_TOKEN", hint=hint)
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        headers[payloads.USER_HEADER] = quote(local_user() or "", errors="replace")
        try:
            self._client = httpx.Client(
                base_url=f"{url.rstrip('/')}/api/v1/", headers=headers, timeout=httpx.Timeout(None, connect=10)
            )
        except (httpx.InvalidURL, UnicodeError):
            hint = "Write it like http://127.0.0.1:8000."
            raise UsageError("This is not a valid URL.", where=self.address, hint=hint) from None

    def close(self) -> None:
        self._client.close()

    def ingest(self, items: Iterator[Item], tally: Tally, *, dry_run: bool = False, is_brief: bool = False) -> None:
        batch, size = payloads.IngestRequest([], dry_run=dry_run), 0
        for item in items:
            if isinstance(item, Ignored | Gap):
                tally.add(report_of(item))
            elif isinstance(item, Checkpoint):
                batch.positions[item.key] = item.value
            elif isinstance(item, Event | Rejected):
                record = _sendable(item)
                if batch.records and (size + len(record.text) > _BATCH_BYTES or len(batch.records) >= _BATCH_RECORDS):
                    tally.add(self._post("ingest", batch, IngestReport))
                    batch, size = payloads.IngestRequest([], dry_run=dry_run), 0
                batch.records.append(record)
                size += len(record.text)
        batch.is_last = True
        tally.add(self._post("ingest", batch, IngestReport))

    def run(self, operation: Operation[T]) -> T:
        answer: T = self._post(operation.route, operation, operation.answer_type())
        return answer

    def tables(self) -> Iterator[Chunk]:
        with self._reaching(), self._client.stream("GET", "export") as response:
            if not response.is_success:
                response.read()
                raise self._failure(response)
            # iter_lines would also cut at the Unicode line separators that names can hold.
            pending = b""
            for piece in response.iter_bytes():
                *lines, pending = (pending + piece).split(b"\n")
                yield from map(_decode_chunk, lines)

    def backup(self) -> Generator[bytes, None, None]:
        with self._reaching(), self._client.stream("GET", "backup") as response:
            if not response.is_success:
                response.read()
                raise self._failure(response)
            yield from response.iter_bytes()

    def _post(self, route: str, body: object, shape: type[T]) -> T:
        headers = {"Content-Type": "application/json", "Content-Encoding": "gzip"}
        content = gzip.compress(msgspec.json.encode(body), 1)
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda got: got.status_code == 503 and "Retry-After" in got.headers),
            wait=tenacity.wait_fixed(1),
            stop=tenacity.stop_after_attempt(1 + _BUSY_RETRIES),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        with self._reaching():
            response = retrying(self._client.post, route, headers=headers, content=content)
            if not response.is_success:
                raise self._failure(response)
            return msgspec.json.decode(response.content, type=shape)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPError as error:
            hint = "Check that `headwater serve` is running there."
            what = f"The server can't be reached ({type(error).__name__})."
            raise UnavailableError(what, where=self.address, hint=hint) from error
        except msgspec.DecodeError as error:
            raise self._not_a_hub(f"The reply is not Headwater's ({error}).") from error

    def _failure(self, response: httpx.Response) -> Exception:
        try:
            return msgspec.json.decode(response.content, type=payloads.ErrorReply).raised()
        except msgspec.DecodeError:
            what = f"The server answered {response.status_code} {response.reason_phrase}."
            if kind := _FROM_A_PROXY.get(response.status_code):
                hint = "Try again." if kind is UnavailableError else "Check HEADWATER_TOKEN."
                return kind(what, where=self.address, hint=f"That was a proxy in front of the hub. {hint}")
            return self._not_a_hub(what)

    def _not_a_hub(self, what: str) -> StoreError:
        return StoreError(what, where=self.address, hint="Check that this is a Headwater server's base URL.")


def _sendable(item: Event | Rejected) -> payloads.SentRecord:
    """Credentials are masked before they leave this machine."""
    if isinstance(item, Rejected):
        body, cause = item.body, item.cause
    else:
        body = json_of(item)
        try:
            return payloads.SentRecord(item.where, documents.clean(body).decode())
        except InvalidEventError as error:
            cause, body = if_known(str(error), body)
    return payloads.SentRecord(item.where, documents.masked_text(body)[: limits.REJECTED_BODY_CHARACTERS + 1], cause)
