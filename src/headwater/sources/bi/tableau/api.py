"""Pulls from Tableau's Metadata API with its own client. No workbook or extract is downloaded."""

from collections.abc import Iterator
from typing import Any

from headwater.sources import UnavailableError, UsageError, missing_extra
from headwater.sources.bi.core.api import secrets, server_of
from headwater.sources.bi.core.snapshot import Snapshot
from headwater.sources.bi.tableau.metadata import TableauMetadata
from headwater.sources.events import Json
from headwater.sources.io import http

_PAGE = 100
_FIRST_WITH_METADATA = "3.6"
_ADMINISTRATORS = ("SiteAdministratorExplorer", "SiteAdministratorCreator", "ServerAdministrator")
_NEEDS = "Check the URL, the site and the token. On Tableau Server, the Metadata API must be switched on."
_VIEW = "id name path updatedAt workbook { id owner { username email } }"
_DATABASE = "connectionType database { id name connectionType ... on DatabaseServer { hostName port } }"
_SOURCE = "id name extractLastUpdateTime upstreamTables { id } datasourceFilters { field { id } }"
_QUERIES = {
    "dashboards": f"{_VIEW} sheets {{ id }}",
    "sheets": f"{_VIEW} datasourceFields {{ id }} worksheetFields {{ id }}",
    "embeddedDatasources": f"{_SOURCE} workbook {{ id }}",
    "publishedDatasources": f"{_SOURCE} owner {{ username email }}",
    "fields": "id name datasource { id } upstreamFields { id } upstreamColumns { name table { id } }"
    " ... on CalculatedField { formula }",
    "databaseTables": f"id name schema fullName {_DATABASE}",
    "customSQLTables": f"id name query {_DATABASE}",
}


def read(snapshot: Snapshot) -> None:
    try:
        import requests
        import tableauserverclient as tsc
        from tableauserverclient.server.endpoint.exceptions import TableauError
    except ImportError:
        raise missing_extra("tableau", "Pulling from Tableau") from None
    url, site = server_of(snapshot.context), snapshot.context.settings.get("site", "")
    name, token = secrets(url, ("TABLEAU_TOKEN_NAME", "TABLEAU_TOKEN")).values()
    login = tsc.PersonalAccessTokenAuth(name, token, site)
    scope = f"{url}/#/site/{site}" if site else f"{url}/#"
    metadata = TableauMetadata(snapshot, scope, f"{scope}/views")
    try:
        server = tsc.Server(url, session_factory=lambda: http.retry_busy(requests.Session()))  # type: ignore[no-untyped-call]
        server.add_http_options({"timeout": 4 * http.TIMEOUT_SECONDS})
        server.version = _FIRST_WITH_METADATA
        with server.auth.sign_in(login):
            for kind in _QUERIES:
                for answer in _pages(server, login, kind):
                    metadata.add(url, answer)
            if not _is_administrator(server):
                snapshot.incomplete(url, "Tableau shows all of its metadata only to a site administrator.")
    except requests.RequestException as error:
        what = f"Tableau is busy or out of reach ({type(error).__name__})."
        raise UnavailableError(what, where=url, hint="Try again later.") from None
    except TableauError as error:
        raise UsageError(f"Tableau refused ({type(error).__name__}).", where=url, hint=_NEEDS) from None
    metadata.add_nodes()
    snapshot.whole.add(scope)


def _is_administrator(server: Any) -> bool:
    from tableauserverclient.server.endpoint.exceptions import TableauError

    try:
        return server.users.get_by_id(server.user_id).site_role in _ADMINISTRATORS
    except TableauError:
        return False


def _pages(server: Any, login: Any, kind: str) -> Iterator[Json]:
    """A page that runs into a limit of nodes or time is asked for again, smaller."""
    query = f"""query {kind}($first: Int, $afterToken: String) {{ {kind}Connection(first: $first, after: $afterToken) {{
        nodes {{ {_QUERIES[kind]} }} pageInfo {{ hasNextPage endCursor }} }} }}"""
    size, after, seen = _PAGE, None, set()
    while True:
        answer = _asked(server, login, query, {"first": size, "afterToken": after})
        if size > 1 and "limit" in str(answer.get("errors")).lower():
            size = max(1, size // 4)
            continue
        yield answer
        page = ((answer.get("data") or {}).get(f"{kind}Connection") or {}).get("pageInfo") or {}
        if not page.get("hasNextPage"):
            return
        if (after := page.get("endCursor")) in seen:
            yield {"errors": [{"message": "its pages repeat"}]}
            return
        seen.add(after)


def _asked(server: Any, login: Any, query: str, variables: Json) -> Any:
    from tableauserverclient.server.endpoint.exceptions import FailedSignInError, NotSignedInError

    try:
        return server.metadata.query(query, variables)
    except (FailedSignInError, NotSignedInError):  # a session can expire during a long read
        server.auth.sign_in(login)
        return server.metadata.query(query, variables)
