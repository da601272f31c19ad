"""Reads a statement that sqlglot's tree describes."""

from sqlglot import exp

from headwater.sql.dialects import Traits
from headwater.sql.gaps import unparsable
from headwater.sql.parsing.parser import parse_tree
from headwater.sql.parsing.repairs.bigquery import with_explicit_unnests
from headwater.sql.parsing.steps import Plain
from headwater.sql.parsing.tokens import Tokens

_STATEMENTS = (
    *(exp.Query, exp.Values, exp.Pivot, exp.Insert, exp.MultitableInserts, exp.Update, exp.Delete, exp.Merge),
    *(exp.Create, exp.Drop, exp.Alter, exp.TruncateTable, exp.Cache),
)


def plain(tokens: Tokens, traits: Traits) -> Plain:
    if traits.family == "bigquery" and "OFFSET" in tokens.words:
        tokens = with_explicit_unnests(tokens)
    tree = parse_tree(tokens, traits)
    if not isinstance(tree, _STATEMENTS) or (isinstance(tree, exp.Select) and not tree.expressions):
        raise unparsable()
    return Plain(tokens.line(), tree)
