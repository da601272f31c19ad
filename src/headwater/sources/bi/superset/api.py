"""Pulls from Superset. Its export says where each database is, which otherwise needs the right to write."""

import io
from collections.abc import Iterator
from itertools import count

from headwater.sources import UsageError
from headwater.sources.bi.core.api import answer_of, secrets, server_of
from headwater.sources.bi.core.files import members
from headwater.sources.bi.core.snapshot import Snapshot
from headwater.sources.bi.superset.export import Export
from headwater.sources.bi.superset.files import YAML, add
from headwater.sources.events import Json
from headwater.sources.io import http

_PAGE = 100
_NEEDS = "Check the login. Its role needs can_read and can_export on Dashboard and Chart, and access to the datasets."


def read(snapshot: Snapshot) -> None:
    server = server_of(snapshot.context, "/api/v1")
    user, password = secrets(server, ("SUPERSET_USERNAME", "SUPERSET_PASSWORD")).values()
    login = {"username": user, "password": password, "provider": snapshot.context.settings.get("provider", "db")}
    export, listed = Export(snapshot, server), {}
    with http.Client("Superset", f"{server}/api/v1/") as client:
        token = answer_of(client, client.post("security/login", json=login), _NEEDS)["access_token"]
        client.headers["Authorization"] = f"Bearer {token}"
        for kind in ("chart", "dashboard"):
            listed[kind] = list(_listing(client, kind))
            ids = [each["id"] for each in listed[kind]]
            for start in range(0, len(ids), _PAGE):
                _export(client, export, kind, ids[start : start + _PAGE], server)
    export.add_nodes()
    for kind, found in listed.items():
        for each in found:
            if node := snapshot.nodes.get(snapshot.name(kind, each.get("uuid"))):
                node.url, node.updated = each.get("url") and server + each["url"], each.get("changed_on_utc")
                node.owners = [_person(owner) for owner in each.get("owners") or []]
    snapshot.whole.add(server)


def _listing(client: http.Client, kind: str) -> Iterator[Json]:
    """A server may cap its pages below what is asked, so only the count says when they end."""
    seen: set[int] = set()
    for page in count():
        answer = answer_of(client, client.get(f"{kind}/", params={"q": f"(page:{page},page_size:{_PAGE})"}), _NEEDS)
        new = [each for each in answer["result"] if each["id"] not in seen]
        seen.update(each["id"] for each in new)
        yield from new
        if len(seen) >= answer["count"]:
            return
        if not new:
            raise UsageError(f"The {kind}s changed while they were listed.", where=client.label, hint="Pull again.")


def _export(client: http.Client, export: Export, kind: str, ids: list[int], server: str) -> None:
    answer = client.get(f"{kind}/export/", params={"q": f"!({','.join(map(str, ids))})"})
    if answer.status_code in (401, 403):
        answer_of(client, answer, _NEEDS)
    if answer.is_success:
        with export.snapshot.reading(server):
            add(export, members(server, io.BytesIO(answer.content), *YAML), server)
    elif len(ids) > 1:  # one that can't be exported must not cost the others
        for half in (ids[: len(ids) // 2], ids[len(ids) // 2 :]):
            _export(client, export, kind, half, server)
    else:
        export.snapshot.incomplete(server, f"The {kind} {ids[0]} could not be exported ({answer.status_code}).")


def _person(owner: Json) -> str:
    name = " ".join(filter(None, [owner.get("first_name"), owner.get("last_name")]))
    return f"{name} <{owner['email']}>" if owner.get("email") else name
