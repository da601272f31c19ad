"""Gives values to variables, to their fields and elements, and to cursors."""

from collections.abc import Sequence

from sqlglot import exp

from headwater.sql.flows.graph import IDENTITY, Flow, either, fed_by, struct_of, wrapped
from headwater.sql.flows.relations import Relation, gap
from headwater.sql.parsing.steps import Assign, CursorQuery
from headwater.sql.queries.constants import with_texts
from headwater.sql.queries.expressions import value_of
from headwater.sql.queries.scopes import Scope


def row_of(relation: Relation) -> Flow:
    return wrapped(relation.as_row(), IDENTITY, [(IDENTITY, relation.rows)])


def assigned_value(step: Assign, value: exp.Expr, scope: Scope) -> Flow:
    inner = value.unnest()
    is_query = isinstance(inner, exp.Select | exp.SetOperation)
    if isinstance(inner, exp.DML) or (is_query and (step.is_row or inner.is_star)):
        return row_of(scope.query(value))
    return with_texts(value_of(value, scope), value, scope.session.state.variables)


def spread(value: Flow, count: int) -> list[Flow]:
    """A row's values, one for each of the variables."""
    if count == 1:
        return [value]
    if value.fields and len(value.fields) == count:
        return list(value.fields.values())
    if value.by_name or not value.has_source:
        return [value] * count  # which is the gap of a star, or nothing
    return [gap("The values can't be matched to the variables")] * count


def unset(fields: Sequence[str] | None) -> Flow:
    flow = struct_of((name, Flow()) for name in fields) if fields else Flow()
    flow.texts = ()
    return flow


def shaped(value: Flow, fields: Sequence[str] | None) -> Flow:
    """A record takes a row's values by position."""
    if not fields or value.by_name or len(value.fields or ()) != len(fields):
        return value
    record = fed_by([value])
    record.fields = dict(zip(map(str.lower, fields), (value.fields or {}).values(), strict=True))
    return record


def updated(old: Flow, path: Sequence[str], value: Flow) -> Flow:
    """With the value put at the path, which has a field's name or "" for an element."""
    if not path:
        return value
    key = path[0]
    if not key:  # the other elements keep theirs
        new = updated(old, path[1:], value)
        return either([old, new]) if old.has_source else wrapped(new, IDENTITY)
    inner = updated(old.field(key), path[1:], value)
    if old.fields and key in old.fields and not old.by_name:
        return struct_of((old.fields | {key: inner}).items())
    record = fed_by([old, value])
    record.by_name = lambda name: inner if name.lower() == key else old.field(name)
    return record


def cursor_rows(cursor: CursorQuery, arguments: Sequence[tuple[str | None, Flow]], scope: Scope) -> Flow:
    variables = scope.session.state.variables
    before = dict(variables)
    variables.update(dict.fromkeys(cursor.parameters, Flow()))
    for parameter, (keyword, flow) in zip(cursor.parameters, arguments, strict=False):
        variables[keyword or parameter] = flow
    try:
        query = cursor.query.unnest()
        return row_of(scope.query(query)) if isinstance(query, exp.Query | exp.Values) else value_of(query, scope)
    finally:
        variables.clear()
        variables.update(before)
