"""The table functions that read another server. Only names are taken from a connection string, never credentials."""

import re
from typing import NamedTuple

from sqlglot import exp

from headwater.sql.dialects import traits_of
from headwater.sql.flows.relations import Relation, opaque
from headwater.sql.gaps import StatementError
from headwater.sql.parsing.parser import parse_quoted, table_named
from headwater.sql.queries.constants import texts_of
from headwater.sql.queries.scopes import Scope

_QUERIES = ("external_query", "openquery", "openrowset", "dblink", "remote_query")
_CATALOG_QUERIES = ("postgres_query", "mysql_query", "sqlite_query")
_TABLES = {
    **dict.fromkeys(["remote", "remotesecure", "mysql", "postgresql", "mongodb", "jdbc", "odbc"], True),
    **dict.fromkeys(["postgres_scan", "mysql_scan", "sqlite_scan"], True),
    **dict.fromkeys(["cluster", "clusterallreplicas"], False),
}
"""Those that take a server, a database and a table, each with whether the server is another system."""
_DIALECTS = ("postgres", "mysql", "tsql", "oracle")
_PLACE = re.compile(r"(?i)(?:^|[;\s])(?:host|server|data source|dbname|database|initial catalog)\s*=\s*'?([\w.\\-]+)")
_URL = re.compile(r"\w://(?:.*@)?([\w.-]+)(?::\d+)?(?:/(\w+))?")


class _Remote(NamedTuple):
    server: str
    query: str | exp.Expr | None
    is_foreign: bool = True
    """False if the server is a catalog of this one."""


def federated(kind: str, call: exp.Expr, qualifiers: list[str], scope: Scope) -> Relation | None:
    """None if the function is of another kind."""
    if not (remote := _remote(kind, call, qualifiers, scope)):
        return None
    if not remote.query:
        return opaque("SQL that is built at run time", anywhere=True)
    query = remote.query if isinstance(remote.query, exp.Expr) else _parsed(remote.query, scope)
    return read_remotely(query, remote.server, scope, is_foreign=remote.is_foreign)


def read_remotely(query: exp.Expr, server: str, scope: Scope, *, is_foreign: bool = True) -> Relation:
    with scope.session.on_server(server_parts(server), is_foreign=is_foreign):
        return scope.alone().query(query)


def server_parts(connection: str) -> list[str]:
    if found := _URL.search(connection):
        return [each for each in found.groups() if each]
    if "=" in connection:
        return _PLACE.findall(connection) or ["remote"]
    return [connection.rpartition("@")[2].partition(":")[0]] if connection else []


def _remote(kind: str, call: exp.Expr, qualifiers: list[str], scope: Scope) -> _Remote | None:
    def text(node: exp.Expr | None) -> str | None:
        texts = texts_of(node, scope.session.state.variables) if node else None
        return texts[0] if texts and len(texts) == 1 else None

    named = {each.this.name.lower(): each.expression for each in call.expressions if isinstance(each, exp.Kwarg)}
    given = [each for each in call.expressions if not isinstance(each, exp.Kwarg | exp.Boolean)]
    if kind == "query" and qualifiers[1:] == ["system"]:
        return _Remote(qualifiers[0], text(named.get("query") or next(iter(given), None)), is_foreign=False)
    if not given or (kind not in (*_QUERIES, *_CATALOG_QUERIES) and kind not in _TABLES):
        return None
    if kind in _TABLES:
        names = [part for each in given[1:3] for part in _name_parts(each)]
        table = table_named(names[:2]) if names else None
        return _Remote(given[0].name if _TABLES[kind] else "", table, _TABLES[kind])
    if kind == "openrowset":
        if len(given) < 3 or isinstance(given[1], exp.EQ):
            return None
        given = given[1:] if given[1].is_string else given
    server, query = (
        ("remote", given[0])
        if len(given) == 1 and not named
        else (given[0].name, given[-1 if kind == "openrowset" else min(1, len(given) - 1)])
    )
    if kind == "remote_query":
        table_name = text(named.get("dbtable") or named.get("table"))
        return _Remote(server, f"SELECT * FROM {table_name}" if table_name else text(named.get("query")))
    if kind == "openrowset" and isinstance(query, exp.Column):
        return _Remote(server, table_named(_name_parts(query)))
    return _Remote(text(given[0]) or server if len(given) > 1 else server, text(query), kind not in _CATALOG_QUERIES)


def _name_parts(node: exp.Expr) -> list[str]:
    if isinstance(node, exp.Column):
        return [part.name for part in node.parts]
    return node.name.split(".") if node.is_string else []


def _parsed(text: str, scope: Scope) -> exp.Expr:
    """The other server's dialect is not known. BigQuery's own would take a quoted name for a string."""
    own = scope.session.traits
    dialects = [*([own] if own.family not in ("bigquery", "spark") else []), *map(traits_of, _DIALECTS)]
    for traits in dialects[:-1]:
        try:
            return parse_quoted(text, traits)
        except StatementError:
            continue
    return parse_quoted(text, dialects[-1])
