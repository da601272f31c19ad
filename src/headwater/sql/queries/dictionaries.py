"""ClickHouse's `dictGet(dictionary, attributes, key, default)` and its like, which read a table from an expression."""

import re
from typing import NamedTuple

from sqlglot import exp

from headwater.sql.flows.graph import READ, Flow
from headwater.sql.flows.relations import opaque
from headwater.sql.parsing.parser import table_named
from headwater.sql.queries.scopes import Scope

_FUNCTIONS = re.compile(r"dict(?:get|has|isin)|joinget")


class DictionaryLookup(NamedTuple):
    attributes: list[Flow]
    keys: list[exp.Expr]
    defaults: list[exp.Expr]


def looked_up(call: exp.Anonymous, scope: Scope) -> DictionaryLookup | None:
    """None for any other function."""
    function, session = call.name.lower(), scope.session
    if not _FUNCTIONS.match(function) or len(call.expressions) < 2:
        return None
    name, *rest = call.expressions
    if isinstance(name, exp.Column):
        relation = session.read(table_named([part.name for part in name.parts]))
    elif name.is_string:
        relation = session.read(table_named(name.name.split(".")))
    else:
        relation = opaque("A table whose name is decided at run time", anywhere=True)
    scope.rows.feeds.append((READ, relation.rows))
    wanted = rest.pop(0).find_all(exp.Literal) if "get" in function and len(rest) > 1 else ()
    attributes = [session.uses.named(relation.column(each.name)) for each in wanted]
    keys = rest[:1] if "default" in function else rest
    return DictionaryLookup(attributes, keys, rest[len(keys) :])
