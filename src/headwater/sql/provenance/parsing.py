"""Parses SQL that is to be written out again, and must then mean the same."""

from collections.abc import Iterator

from sqlglot import exp

from headwater.sql.dialects import traits_of
from headwater.sql.gaps import StatementError
from headwater.sql.parsing.parser import parse_as_written
from headwater.sql.parsing.tokens import Tokens, tokenise
from headwater.sql.provenance.relations import UnfollowedError

_Type = exp.DataType.Type
_NUMERIC_IN_SQLITE = exp.DataType.TEMPORAL_TYPES | {_Type.DECIMAL, _Type.BOOLEAN}


def statements_of(text: str, dialect: str) -> Iterator[tuple[Tokens, exp.Expr | None]]:
    """The tree is None if the statement can't be parsed."""
    traits = traits_of(dialect)
    for piece in tokenise(text.removeprefix("\ufeff"), traits):
        if not isinstance(piece, Tokens):
            raise UnfollowedError("Its SQL can't be parsed.")
        for tokens in piece.split(";"):
            try:
                tree = parse_as_written(_with_strpos(tokens) if dialect == "duckdb" else tokens, traits)
            except StatementError:
                yield tokens, None
            else:
                yield tokens, _as_meant(tree, dialect)


def _with_strpos(tokens: Tokens) -> Tokens:
    """DuckDB's `position(text, part)` has its arguments the other way round from other databases'."""
    for place, token in enumerate(tokens.items):
        if token.text.lower() == "position" and tokens.word(place + 1) == "(" and tokens.inside(place + 1).split()[1:]:
            tokens = tokens[:place] + tokens.made("STRPOS") + tokens[place + 1 :]
    return tokens


def _as_meant(tree: exp.Expr, dialect: str) -> exp.Expr:
    for node in list(tree.find_all(exp.Anonymous, exp.Extract, exp.Cast)):
        if isinstance(node, exp.Anonymous) and node.name.lower() == "count_star":  # as DuckDB's views spell it
            node.replace(exp.Count(this=exp.Star()))
        elif isinstance(node, exp.Extract) and isinstance(node.this, exp.Cast) and node.this.this.is_string:
            node.set("this", exp.var(node.this.name))
        elif isinstance(node, exp.Cast) and dialect == "sqlite" and node.to.this in _NUMERIC_IN_SQLITE:
            node.set("to", exp.DataType(this=_Type.USERDEFINED, kind="NUMERIC"))
    return tree
