"""Expands `*`, `t.*`, `struct.*` and COLUMNS(), with EXCEPT, REPLACE, RENAME and ILIKE."""

from collections.abc import Callable
from dataclasses import replace

import re2
from sqlglot import exp

from headwater.sql.flows.graph import Flow
from headwater.sql.flows.relations import Column, Item, Relation, Starred, Unlisted, gap, without
from headwater.sql.queries.scopes import Scope

Evaluate = Callable[[exp.Expr, Scope], Flow]


def fields_of(struct: Flow) -> list[Item]:
    if struct.fields:
        return [(Starred if name in struct.starred else Column)(name, flow) for name, flow in struct.fields.items()]
    return [Unlisted(struct.field, is_fields=True)]


def star_items(node: exp.Expr, scope: Scope, evaluate: Evaluate) -> list[Item]:
    if isinstance(node, exp.Column):
        star, path = node.this, [part.name for part in node.parts[:-1]]
        source = scope.source(path)
        if source and source.element:
            items = fields_of(source.element)
        else:
            items = source.relation.items if source else fields_of(scope.path(path))
    elif isinstance(node, exp.Dot):
        star, items = node.expression, fields_of(evaluate(node.this, scope))
    else:
        star, items = node, scope.star
    if pattern := star.args.get("ilike"):
        items = _matching(items, f"(?i){_like(pattern.name)}")
    if excluded := star.args.get("except_"):
        items = _without(items, excluded, scope)
    for alias in star.args.get("replace") or ():
        scope.session.uses.named(Relation(items, scope.rows).column(alias.alias))
        items = _changed(items, alias.alias, Column(alias.alias, evaluate(alias.this, scope)))
    if renames := star.args.get("rename"):
        before = Relation(items, scope.rows)
        for alias in renames:
            flow = scope.session.uses.named(before.column(alias.this.name))
            items = _changed(items, alias.this.name, Column(alias.alias, flow))
    return items


def _without(items: list[Item], excluded: list[exp.Expr], scope: Scope) -> list[Item]:
    keys = {each.name.lower() for each in excluded if not each.text("table")}
    for item in items:
        if isinstance(item, Column) and item.name.lower() in keys:
            scope.session.uses.named(item.flow)
    relation = Relation(items, scope.rows)
    for key in sorted(keys - relation.index.keys()):
        scope.session.uses.named(relation.column(key))
    qualified = [scope.path([each.text("table"), each.name]) for each in excluded if each.text("table")]
    return without((item for item in items if isinstance(item, Unlisted) or item.flow not in qualified), keys)


def _changed(items: list[Item], name: str, column: Column) -> list[Item]:
    key = name.lower()
    if any(isinstance(item, Column) and item.name.lower() == key for item in items):
        return [column if isinstance(item, Column) and item.name.lower() == key else item for item in items]
    # It is somewhere among the unlisted columns, so it must not seem to be at either end.
    changed: list[Item] = []
    for item in items:
        if isinstance(item, Unlisted) and column not in changed:
            changed += [item.without([key]), column, replace(item, excluded=_EveryName())]
        else:
            changed.append(item)
    return changed


class _EveryName(frozenset[str]):
    """Makes unlisted columns that hold a place, but answer to no name."""

    def __contains__(self, name: object) -> bool:
        return True

    def union(self, *others: object) -> "_EveryName":
        return self


def matching_columns(node: exp.Expr, scope: Scope, evaluate: Evaluate) -> list[Item]:
    """What DuckDB's COLUMNS(...) selects, or a star followed by LIKE."""
    choice = node.this
    if isinstance(node, exp.Like | exp.ILike):
        return _matching(star_items(choice, scope, evaluate), _pattern(node))
    if choice.is_star:
        return star_items(choice, scope, evaluate)
    if choice.is_string:
        return _matching(scope.star, choice.name)
    if isinstance(choice, exp.Array):
        return [Column(each.name, scope.column(each.name)) for each in choice.expressions]
    if (
        isinstance(choice, exp.Lambda)
        and isinstance(choice.this, exp.Like | exp.ILike)
        and not choice.this.args.get("negate")
    ):
        return _matching(scope.star, _pattern(choice.this))
    return [Unlisted(lambda _: gap("This form of COLUMNS() is not followed"))]


def _pattern(like: exp.Expr) -> str:
    return ("(?i)" if isinstance(like, exp.ILike) else "") + _like(like.expression.name)


def _like(pattern: str) -> str:
    return "^" + "".join({"%": ".*", "_": "."}.get(each) or re2.escape(each) for each in pattern) + "$"


def _matching(items: list[Item], pattern: str) -> list[Item]:
    """RE2 is what DuckDB uses, and no pattern can make it hang."""
    options = re2.Options()
    options.log_errors = False
    compiled = re2.compile(pattern, options)
    return [item for item in items if isinstance(item, Unlisted) or compiled.search(item.name)]


def expanded_name(alias: str, chooser: exp.Expr, name: str) -> str:
    """In the alias of COLUMNS('pattern'), a backslash and a number stand for a group of the pattern."""
    match = re2.search(chooser.name, name) if chooser.this.is_string else None
    for number, text in enumerate([name, *(match.groups() if match else ())]):
        alias = alias.replace(f"\\{number}", text or "")
    return alias or name
