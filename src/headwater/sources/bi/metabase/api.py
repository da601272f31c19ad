"""Pulls from Metabase. It runs no question."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from headwater.sources.bi.core.api import answer_of, secrets, server_of
from headwater.sources.bi.core.snapshot import Snapshot
from headwater.sources.bi.metabase.content import MetabaseContent
from headwater.sources.events import Json
from headwater.sources.io import http

_PAGE = 100
_ROUTES = {"dashboard": "dashboard", "card": "card", "dataset": "card", "metric": "card"}
_NEEDS = "Check the API key. Its group needs to view the collections and the databases."


def read(snapshot: Snapshot) -> None:
    server = server_of(snapshot.context, "/api")
    login = secrets(server, ("METABASE_API_KEY",), ("METABASE_USERNAME", "METABASE_PASSWORD"))
    content = MetabaseContent(snapshot, snapshot.context.settings.get("instance") or urlsplit(server).hostname, server)
    with http.Client("Metabase", f"{server}/api/") as client:
        _sign_in(client, login)

        def found(route: str, **params: Any) -> Any:
            if (answer := client.get(route, params=params)).status_code not in (403, 404):
                return answer_of(client, answer, _NEEDS)
            snapshot.incomplete(server, f"Metabase did not give /api/{route} ({answer.status_code}).")
            return []

        collections = answer_of(client, client.get("collection"), _NEEDS)
        items = [item for each in collections for item in _items(found, each["id"]) if item.get("model") in _ROUTES]
        for route in dict.fromkeys(f"{_ROUTES[item['model']]}/{item['id']}" for item in items):
            with snapshot.reading(server):
                content.add(server, found(route))
        content.add(server, found("database"))
        queries = [card.get("dataset_query") or {} for _, card in content.cards.values()]
        for id in sorted({query["database"] for query in queries if query.get("database")}):
            content.add(server, found(f"database/{id}/metadata", include_hidden="true"))
        if any("snippet" in str(query) for query in queries):
            content.add(server, found("native-query-snippet"))
    content.add_nodes()
    snapshot.whole.add(server)


def _sign_in(client: http.Client, login: dict[str, str]) -> None:
    if "METABASE_API_KEY" in login:
        client.headers["X-API-KEY"] = login["METABASE_API_KEY"]
    else:
        given = {"username": login["METABASE_USERNAME"], "password": login["METABASE_PASSWORD"]}
        client.headers["X-Metabase-Session"] = answer_of(client, client.post("session", json=given), _NEEDS)["id"]


def _items(found: Any, collection: object) -> Iterator[Json]:
    seen: set[tuple[str, int]] = set()
    while True:
        answer = found(f"collection/{collection}/items", limit=_PAGE, offset=len(seen))
        page = answer if isinstance(answer, list) else answer["data"]
        new = [each for each in page if (each["model"], each["id"]) not in seen]
        seen.update((each["model"], each["id"]) for each in new)
        yield from new
        if not new or isinstance(answer, list) or len(seen) >= (answer.get("total") or len(seen) + 1):
            return
