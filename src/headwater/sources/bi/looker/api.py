"""Pulls from Looker with its own client. It runs no query: at most it asks for the SQL that one would run."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any
from urllib.parse import quote, urlsplit

from headwater.sources import UnavailableError, UsageError, missing_extra
from headwater.sources.bi.core.api import secrets, server_of
from headwater.sources.bi.core.connections import Address
from headwater.sources.bi.core.snapshot import Snapshot
from headwater.sources.bi.looker.dashboards import Answers
from headwater.sources.bi.looker.explores import add_explore, address_of, is_from_files, views_of
from headwater.sources.events import Json
from headwater.sources.io import http

_PAGE = 100
_NEEDS = "Check the URL and the API key. Its role needs access_data, see_looks and see_user_dashboards."


class LookerClient:
    """The SDK signs in and renews its token. Its models are left out, since they refuse what newer servers add."""

    def __init__(self, server: str) -> None:
        try:
            from looker_sdk.rtl import api_settings, auth_session, requests_transport, serialize
        except ImportError:
            raise missing_extra("looker", "Pulling from Looker") from None
        client_id, secret = secrets(server, ("LOOKERSDK_CLIENT_ID", "LOOKERSDK_CLIENT_SECRET")).values()

        class GivenSettings(api_settings.ApiSettings):
            def read_config(self) -> Any:
                return {"base_url": server, "client_id": client_id, "client_secret": secret}

        settings, self._server = GivenSettings(), server
        self._transport = requests_transport.RequestsTransport.configure(settings)
        http.retry_busy(self._transport.session)  # type: ignore[attr-defined]
        self._session = auth_session.AuthSession(settings, self._transport, serialize.deserialize40, "4.0")

    def text(self, *route: object, **params: Any) -> str | None:
        """None if it is refused, or is not there."""
        from looker_sdk.error import SDKError
        from looker_sdk.rtl.transport import HttpMethod

        url = f"{self._server}/api/4.0/" + "/".join(quote(str(part), safe="") for part in route)
        try:
            answer = self._transport.request(HttpMethod.GET, url, params, None, self._session.authenticate, {})
        except SDKError as error:
            if "Max retries" not in str(error):
                raise UsageError("Looker refused the login.", where=self._server, hint=_NEEDS) from None
        else:
            if answer.ok or b"Max retries" not in answer.value:
                return answer.value.decode() if answer.ok else None
        raise UnavailableError("Looker is busy or out of reach.", where=self._server, hint="Try again later.")

    def get(self, *route: object, **params: Any) -> Any:
        return json.loads(self.text(*route, **params) or "null")

    def search(self, kind: str, fields: str) -> Iterator[Json]:
        seen: set[str] = set()
        while True:
            page = self.get(kind, "search", fields=fields, limit=_PAGE, offset=len(seen), sorts="id", deleted="false")
            if page is None:
                raise UsageError(f"Looker did not list its {kind}.", where=self._server, hint=_NEEDS)
            if not (new := [each for each in page if each["id"] not in seen]):
                return
            seen.update(each["id"] for each in new)
            yield from new


def read(snapshot: Snapshot) -> None:
    server = server_of(snapshot.context, "/api/4.0")
    _Pull(snapshot, LookerClient(server), server).read()
    snapshot.whole.add(server)


class _Pull:
    def __init__(self, snapshot: Snapshot, client: LookerClient, server: str) -> None:
        self._snapshot, self._client, self._server = snapshot, client, server
        instance = snapshot.context.settings.get("instance") or urlsplit(server).hostname
        self._answers = Answers(snapshot, instance, server)
        self._explore, self._address = cache(self._read_explore), cache(self._read_address)

    def read(self) -> None:
        client, snapshot = self._client, self._snapshot
        ids = [each["id"] for each in client.search("dashboards", "id")]
        ids += [each["id"] for each in client.get("dashboards", fields="id") or () if "::" in str(each["id"])]
        for id in dict.fromkeys(ids):  # the search leaves out LookML dashboards
            job = snapshot.known.get(snapshot.name("dashboard", id))
            if job and job.origin and job.origin.project != self._server:
                continue  # its file has been read
            if dashboard := self._found("dashboards", id):
                with snapshot.reading(self._server):
                    for element in dashboard.get("dashboard_elements") or ():
                        self._prepare_element(element)
                    self._answers.add_dashboard(dashboard, self._server)
        for each in client.search("looks", "id"):
            if look := self._found("looks", each["id"]):
                with snapshot.reading(self._server):
                    self._prepare(look["query"])
                    self._answers.add_look(look, self._server)

    def _found(self, *route: object) -> Any:
        if (found := self._client.get(*route)) is None:
            self._snapshot.incomplete(self._server, f"Looker did not give {'/'.join(map(str, route))}.")
        return found

    def _prepare_element(self, element: Json) -> None:
        maker = element.get("result_maker") or {}
        if merge := element.get("merge_result_id") or maker.get("merge_result_id"):
            sources = (self._found("merge_queries", merge) or {}).get("source_queries") or ()
            queries = [self._found("queries", each["query_id"]) for each in sources]
            self._answers.merges[merge] = queries if all(queries) else []
            for each in self._answers.merges[merge]:
                self._explore(each["model"], each["view"])
        elif slug := maker.get("sql_query_id"):
            if found := self._found("sql_queries", slug):
                self._answers.sql[slug] = self._address((found.get("connection") or {}).get("name", "")), found["sql"]
        elif query := element.get("query") or (element.get("look") or {}).get("query") or maker.get("query"):
            self._prepare(query)

    def _prepare(self, query: Json) -> None:
        """Where the API leaves a table or a field of the explore unsaid, the query's own SQL says more."""
        explore = self._explore(query["model"], query["view"])
        is_needed = explore and query.get("id") and _is_incomplete(views_of(explore, ""))
        if is_needed and (text := self._client.text("queries", query["id"], "run", "sql")):
            self._answers.sql[query["id"]] = self._address(explore.get("connection_name") or ""), text

    def _read_explore(self, model: str, name: str) -> Any:
        if is_from_files(self._snapshot, model, name):
            return None
        if found := self._found("lookml_models", model, "explores", name):
            connection = found.get("connection_name") or ""
            found |= {"model_name": model, "name": name}
            add_explore(self._snapshot, found, {connection: self._address(connection)}, self._server, self._server)
        return found

    def _read_address(self, name: str) -> Address:
        """Few logins may see a connection, so the settings can say instead."""
        is_mapped = f"connection.{name}" in self._snapshot.context.settings
        found = (
            None
            if is_mapped
            else self._client.get("connections", name, fields="name,dialect_name,host,port,database,schema")
        )
        return address_of(found | {"name": name}) if found else Address(name)


def _is_incomplete(views: dict[str, Json]) -> bool:
    return any(
        view.get("is_missing") or any("gap" in each for each in view.get("dimensions", ())) for view in views.values()
    )
