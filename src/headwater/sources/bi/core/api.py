"""What the pulls share: the server's address, logins from the environment, and JSON over HTTP."""

import os
from typing import Any

import httpx

from headwater.sources import Context, UsageError
from headwater.sources.io import http
from headwater.sources.masking import without_credentials


def server_of(context: Context, *tails: str) -> str:
    """The URL, without a login and without any of the `tails` that people paste with it."""
    given = context.settings["url"]
    url = without_credentials(given if "://" in given else f"https://{given}", is_namespace=True).rstrip("/")
    for tail in tails:
        url = url.removesuffix(tail)
    return url


def secrets(server: str, *choices: tuple[str, ...]) -> dict[str, str]:
    """The first of the sets of environment variables that is whole."""
    for names in choices:
        if all(map(os.environ.get, names)):
            return {name: os.environ[name] for name in names}
    hint = f"Set {', or '.join(' and '.join(names) for names in choices)} in the environment."
    raise UsageError("There is no login for this server.", where=server, hint=hint)


def answer_of(client: http.Client, answer: httpx.Response, needs: str) -> Any:
    """Its JSON. `needs` says which rights the login must have."""
    route = answer.request.url.path
    if answer.status_code in (401, 403):
        raise UsageError(f"{route} was refused ({answer.status_code}).", where=client.label, hint=needs)
    try:
        return answer.raise_for_status().json()
    except (httpx.HTTPStatusError, ValueError):
        what = f"The answer to {route} ({answer.status_code}) is not what the API gives."
        raise UsageError(what, where=client.label, hint="Check the URL.") from None
