"""Every route, with every role and with none. A new route fails here until it is given its place."""

import re

import pytest

from headwater.hub.embedded import EmbeddedBackend
from headwater.server import rules
from headwater.server.app import create_app
from headwater.store.log import log
from tests.support.access import ROLES, bearer, serving
from tests.support.database import reading

ANYONE = (None, *ROLES)
PUBLISHERS, READERS, EDITORS = ("producer", "editor", "admin"), ROLES[1:], ROLES[2:]
QUESTIONS = "upstream|downstream|impact|why|diff|gaps|show|search|entries|graph|overview|raw-events|lookup|rejected"
QUESTIONS += "|search-filters|log-position|titles|path|job-search"
OF_SOURCES = "schemas|position|settings|declared-jobs|fuller-names|job-edges|routines|callers"
GOOGLE = r"/v1/projects/{project}/locations/{location}"

# Written apart from the server's own table, so that a slip in one of them shows.
EXPECTED = {
    r"GET (/|/assets/{name}|/healthz|/readyz)": ANYONE,
    rf"(GET|HEAD) /openapi.json|GET /api/v1/whoami|POST /api/v1/({OF_SOURCES})": ROLES,
    r"\w+ /v1/{rest:path}": ROLES,
    r"POST /api/v1/(lineage|api/v1/lineage|lineage/batch|ingest|events)": PUBLISHERS,
    r"(GET|POST) /api/v1/profile-plan|POST /api/v1/profile-key": PUBLISHERS,
    rf"POST {GOOGLE}:processOpenLineageRunEvent|(POST|PATCH) {GOOGLE}/processes.*": PUBLISHERS,
    rf"(GET|POST) /api/v1/({QUESTIONS}|receipt)|POST /api/v1/(check|verify)": READERS,
    rf"GET /api/v1/(export|{OF_SOURCES})|GET /metrics": READERS,
    rf"GET {GOOGLE}/.*|POST {GOOGLE}:(searchLinks|batchSearchLinkProcesses|searchLineageStreaming)": READERS,
    r"POST /api/v1/(annotate|link|entry-group|entry-type|entry|changes|alias|retire|delete)": EDITORS,
    r"(GET|POST) /api/v1/(status|explain|recipes|unused|sources|starting-points)": READERS,
    r"(GET|POST) /api/v1/(corrections|link-details|twins|alias-plan)": READERS,
    r"POST /api/v1/(acknowledge|mute|unmute|alerts/record|sources/record)": EDITORS,
    rf"DELETE {GOOGLE}/.*|POST {GOOGLE}/operations/.*:cancel": EDITORS,
    r"POST /api/v1/(rebuild|prune|redact|outbox(/lease|/set-aside|/settle)?|token/create|token/revoke)": ("admin",),
    r"(GET|POST) /api/v1/token/list|GET /api/v1/backup": ("admin",),
}


def allowed(method, path):
    fitting = [roles for pattern, roles in EXPECTED.items() if re.fullmatch(pattern, f"{method} {path}")]
    assert len(fitting) == 1, f"{method} {path} needs exactly one line in EXPECTED."
    return fitting[0]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with serving(str(tmp_path_factory.mktemp("hub") / "hub.db")) as opened:
        opened.tokens = {role: opened.token(role, role) for role in ROLES}
        opened.document = opened.http.get("/openapi.json", headers=bearer(opened.tokens["viewer"])).json()
        yield opened


@pytest.fixture(scope="module")
def routes(site, tmp_path_factory):
    """Those of the OpenAPI document, and those that it leaves out."""
    with EmbeddedBackend(str(tmp_path_factory.mktemp("hub") / "hub.db")) as backend:
        known = {(method, route.path) for route in create_app(backend).routes for method in route.methods}
    documented = {(method.upper(), path) for path, methods in site.document["paths"].items() for method in methods}
    assert len(documented) > 80 and documented < known
    return sorted(known)


def call(site, method, path, headers):
    body = {} if method in ("GET", "HEAD", "DELETE") else {"json": {}}
    return site.http.request(method, re.sub(r"{.*?}", "x", path), headers=headers, **body)


def test_every_route_has_a_rule(routes):
    assert [route for route in routes if route not in rules.RULES and route[0] != "HEAD"] == []


@pytest.mark.parametrize("role", ANYONE)
def test_a_role_gets_through_to_its_routes_and_no_others(site, routes, role):
    headers, refusal = (bearer(site.tokens[role]), 403) if role else ({}, 401)
    statuses = {route: call(site, *route, headers).status_code for route in routes}
    assert {route: status for route, status in statuses.items() if status in (401, 403) or status >= 500} == {
        route: refusal for route in routes if role not in allowed(*route)
    }


def test_the_document_says_who_may_call(site):
    for path, methods in site.document["paths"].items():
        for method, operation in methods.items():
            roles = allowed(method.upper(), path)
            assert tuple(operation.get("x-roles", ANYONE)) == roles
            assert ("security" in operation) == (roles != ANYONE)


@pytest.mark.parametrize("header", ["Bearer hw_" + "0" * 48, "Bearer a.b.c", "Bearer", "Basic YTpi", b"Bearer \xff"])
def test_a_bad_token_gets_401_and_stores_nothing(site, routes, header):
    def stored():
        with reading(site.hub) as session:
            return log.head(session), site.hub.rejected()

    before = stored()
    for route in routes:
        if allowed(*route) != ANYONE:
            reply = call(site, *route, {"Authorization": header})
            assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer"), route
    assert stored() == before


@pytest.mark.parametrize("path", ["alias/", "alias%0A", "%61lias", "/alias", "lineage/%2E%2E/alias", "ALIAS"])
def test_another_spelling_of_a_path_gets_no_further(site, path):
    body = {"name": "custom:a", "shown": "custom:b"}
    assert site.post(site.tokens["producer"], body, path).status_code in (403, 404)
    assert site.http.post(f"/api/v1/{path}", json=body).status_code == 401


def test_a_route_without_a_rule_is_for_admins_alone(site, monkeypatch):
    monkeypatch.delitem(rules._FIXED, ("GET", "/api/v1/export"))
    statuses = [site.http.get("/api/v1/export", headers=bearer(site.tokens[role])).status_code for role in ROLES]
    assert statuses == [404, 404, 404, 200]
    assert site.http.put("/api/v1/lineage", headers=bearer(site.tokens["viewer"])).headers["Allow"] == "POST"
