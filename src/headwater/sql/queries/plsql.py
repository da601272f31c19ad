"""In PL/SQL, what looks like a column or a call may be a variable, a function or a new object."""

from sqlglot import exp

from headwater.sql.flows.graph import IDENTITY, Flow, either, struct_of, wrapped
from headwater.sql.queries.scopes import Scope
from headwater.sql.queries.stars import Evaluate

_COLLECTION_METHODS = frozenset(["count", "first", "last", "limit"])


def named(node: exp.Column, scope: Scope) -> Flow | None:
    """A name that is no column is a function without brackets, or a package's variable. None for any other."""
    parts, variables = [part.name.lower() for part in node.parts], scope.session.state.variables
    if parts[-1] in ("rowid", "ora_rowscn", "nextval", "currval") or parts[0].startswith("$$"):
        return Flow()
    if variable := variables.get(parts[0]):
        is_counted = len(parts) > 1 and parts[-1] in _COLLECTION_METHODS and not scope.source(parts[:1])
        return Flow() if is_counted and parts[-1] not in (variable.fields or ()) else None
    is_column = any(scope.source(parts[:n]) for n in range(1, len(parts))) or (len(parts) == 1 and scope.has_tables)
    if is_column or f"{parts[0]}." in variables:
        return None
    result = scope.session.follow(node, scope)
    return scope.scalar(result) if result else Flow()


def called(node: exp.Anonymous, scope: Scope, evaluate: Evaluate) -> Flow | None:
    """An element of a collection, or a new object, is written as a call."""
    if isinstance(node.parent, exp.Dot) and node.arg_key == "expression":
        return None
    if collection := scope.session.state.variables.get(node.name.lower()):
        return wrapped(collection, IDENTITY)
    if node.expressions and (fields := scope.session.fields_of_type(exp.table_(node.name, quoted=False))):
        values = [
            evaluate(each.expression if isinstance(each, exp.Kwarg) else each, scope) for each in node.expressions
        ]
        names = [
            each.this.name if isinstance(each, exp.Kwarg) else name
            for each, name in zip(node.expressions, fields, strict=False)
        ]
        return (
            either(values)
            if values[0].fields or len(values) > len(fields)
            else struct_of(zip(names, values, strict=True))
        )
    return None
