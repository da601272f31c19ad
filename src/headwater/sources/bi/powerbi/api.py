"""Pulls from Power BI's scanner API, signing in with Microsoft's own library."""

import time
from collections.abc import Generator
from typing import Any

import httpx

from headwater.sources import Checkpoint, UnavailableError, UsageError, missing_extra
from headwater.sources.bi.core.api import answer_of, secrets, server_of
from headwater.sources.bi.core.snapshot import Snapshot
from headwater.sources.bi.powerbi.scans import add_scans, scope_of
from headwater.sources.io import http

_AT_ONCE = 100
_LONGEST_WAIT_SECONDS = 1_800
_DETAILS = {"lineage": "true", "datasetSchema": "true", "datasetExpressions": "true"}
_MICROSOFT = "https://login.microsoftonline.com"
_NEEDS = "Let the service principal use the read-only admin APIs, and give it no permission that needs admin consent."


class _SignIn(httpx.Auth):
    """MSAL keeps its token, and renews it during a long scan."""

    def __init__(self, server: str, authority: str) -> None:
        self._server, self._authority, self._app = server, authority, None
        self._login = secrets(server, ("POWERBI_TOKEN",), ("AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET"))

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        request.headers["Authorization"] = f"Bearer {self._login.get('POWERBI_TOKEN') or self._token()}"
        yield request

    def _token(self) -> str:
        try:
            import msal
        except ImportError:
            raise missing_extra("powerbi", "Pulling from Power BI") from None
        tenant, client, secret = self._login.values()
        try:
            app = self._app = self._app or msal.ConfidentialClientApplication(
                client, secret, f"{self._authority}/{tenant}", instance_discovery=False, timeout=http.TIMEOUT_SECONDS
            )
            answer = app.acquire_token_for_client(["https://analysis.windows.net/powerbi/api/.default"])
        except OSError:
            raise UnavailableError(
                "The sign-in is out of reach.", where=self._authority, hint="Try again later."
            ) from None
        except ValueError:
            answer = {"error": "no such tenant"}
        if "access_token" not in answer:
            hint = "Check AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET."
            raise UsageError(f"The sign-in was refused ({answer.get('error')}).", where=self._authority, hint=hint)
        return str(answer["access_token"])


def read(snapshot: Snapshot) -> None:
    server, settings = server_of(snapshot.context, "/v1.0/myorg"), snapshot.context.settings
    sign_in = _SignIn(server, settings.get("authority", _MICROSOFT).rstrip("/"))
    ids = [each.strip() for each in settings.get("workspace", "").split(",") if each.strip()]
    with http.Client("Power BI", f"{server}/v1.0/myorg/admin/workspaces/", auth=sign_in) as client:
        if not ids:
            listed = client.get("modified", params={"excludePersonalWorkspaces": "true"})
            ids = [each["id"] for each in answer_of(client, listed, _NEEDS)]
            # A workspace that an earlier pull of all of them had, and that is not listed now, is gone.
            earlier = snapshot.context.position(f"bi.powerbi.{server}") or ""
            snapshot.whole.update(map(scope_of, set(earlier.split()) - set(ids)))
            snapshot.items.append(Checkpoint(f"bi.powerbi.{server}", " ".join(ids)))
        scans = [_scan(snapshot, client, ids[start : start + _AT_ONCE]) for start in range(0, len(ids), _AT_ONCE)]
    add_scans(snapshot, [(server, each) for each in scans if each])


def _scan(snapshot: Snapshot, client: http.Client, ids: list[str]) -> Any:
    started = answer_of(client, client.post("getInfo", params=_DETAILS, json={"workspaces": ids}), _NEEDS)
    deadline, pause = time.monotonic() + _LONGEST_WAIT_SECONDS, http.FIRST_PAUSE_SECONDS
    while (status := answer_of(client, client.get(f"scanStatus/{started['id']}"), _NEEDS)["status"]) != "Succeeded":
        if status == "Failed" or time.monotonic() > deadline:
            snapshot.incomplete(client.label, f"The scan of {len(ids)} workspaces did not succeed ({status}).")
            return None
        time.sleep(pause := min(2 * pause, 30))
    return answer_of(client, client.get(f"scanResult/{started['id']}"), _NEEDS)
