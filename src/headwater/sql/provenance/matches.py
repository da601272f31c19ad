"""A condition which says that some expressions equal a row of another relation: a semi-join."""

from collections.abc import Iterable

from sqlglot import exp

_HASH_ROWS = ("postgres", "sqlite", "mysql")
"""These run a correlated EXISTS once for each row if it must treat NULLs as equal, so they are given IN."""


class Match:
    """It stays one small node while it is followed upstream, and becomes SQL only when a query is written."""

    def __init__(self, relation: str, columns: list[str], strict: list[bool]) -> None:
        """A strict expression is known not to be NULL. For the others, NULL equals NULL."""
        self.relation, self.columns, self.strict = relation, columns, strict

    def of(self, keys: Iterable[exp.Expr]) -> exp.Expr:
        condition = exp.Anonymous(this="_".join([self.relation, *self.columns]), expressions=[k.copy() for k in keys])
        condition.meta["match"] = self
        return condition

    def written(self, keys: list[exp.Expr], name: str, dialect: str) -> exp.Expr:
        """`name` is the relation's in the query."""
        columns = [exp.column(each, name) for each in self.columns]
        tests = [
            column.eq(key) if is_strict else exp.NullSafeEQ(this=column.copy(), expression=_operand(key))
            for column, key, is_strict in zip(columns, keys, self.strict, strict=True)
        ]
        exists = exp.Exists(this=exp.select("1").from_(name).where(*tests))
        nullable = [_operand(key).is_(exp.null()) for key, strict in zip(keys, self.strict, strict=True) if not strict]
        if not keys or (dialect not in _HASH_ROWS and (nullable or len(keys) > 1)):
            return exists
        row = _operand(keys[0]) if len(keys) == 1 else exp.Tuple(expressions=[key.copy() for key in keys])
        among = exp.In(this=row, query=exp.select(*self.columns).from_(name).subquery())
        return exp.paren(exp.or_(among, exp.and_(exp.or_(*nullable), exists))) if nullable else among


def _operand(value: exp.Expr) -> exp.Expr:
    return exp.paren(value) if isinstance(value, exp.Binary | exp.Not | exp.Predicate) else value.copy()


def match_in(node: exp.Expr) -> Match | None:
    found = node.meta.get("match") if isinstance(node, exp.Anonymous) else None
    return found if isinstance(found, Match) else None


def has_match(tree: exp.Expr) -> bool:
    return any(map(match_in, tree.find_all(exp.Anonymous)))
