"""An HTTP client for pulls, which waits out a busy service and raises Headwater's errors."""

from collections.abc import Collection
from typing import Any, TypeVar

import httpx
import tenacity

from headwater.model.errors import UnavailableError, UsageError
from headwater.model.names.credentials import without_credentials

T = TypeVar("T")

BUSY = (408, 429, 500, 502, 503, 504)
TRIES = 5
FIRST_PAUSE_SECONDS = 1.0
TIMEOUT_SECONDS = 30.0


def retry_busy(session: T) -> T:
    """Makes a session of `requests`, on which services' own clients are built, wait out a busy service too."""
    from requests.adapters import HTTPAdapter
    from urllib3 import Retry

    retry = Retry(TRIES - 1, status_forcelist=BUSY, allowed_methods=None, backoff_factor=FIRST_PAUSE_SECONDS)
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))  # type: ignore[attr-defined]
    return session


class Client(httpx.Client):
    """Tries a request again, with pauses that double, while there is no answer or its status is among `busy`.

    `service` names what is called in errors. `label` is the URL without its login, and is safe to show and store.
    """

    def __init__(self, service: str, url: str, *, busy: Collection[int] = BUSY, **options: Any) -> None:
        self.label = without_credentials(url, is_namespace=True)
        self._service, self._busy = service, busy
        try:
            super().__init__(base_url=url, **{"timeout": TIMEOUT_SECONDS, **options})
        except (httpx.InvalidURL, UnicodeError):
            raise self._bad_url() from None

    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(UnavailableError),
            wait=tenacity.wait_exponential(FIRST_PAUSE_SECONDS),
            stop=tenacity.stop_after_attempt(TRIES),
            reraise=True,
        )
        return retrying(self._send_once, request, **options)

    def _send_once(self, request: httpx.Request, **options: Any) -> httpx.Response:
        try:
            answer = super().send(request, **options)
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError):
            raise self._bad_url() from None
        except httpx.RequestError as error:
            fault = type(error).__name__
        else:
            if answer.status_code not in self._busy:
                return answer
            answer.close()
            fault = f"{answer.status_code} {answer.reason_phrase}"
        what = f"{self._service} is busy or out of reach ({fault})."
        raise UnavailableError(what, where=self.label, hint="Try again later.")

    def _bad_url(self) -> UsageError:
        return UsageError("This is not a valid URL.", where=self.label, hint="Write it like https://HOST:PORT.")
