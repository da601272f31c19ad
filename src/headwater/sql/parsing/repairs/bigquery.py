"""Two forms in BigQuery's FROM clause."""

from headwater.sql.parsing.tokens import Tokens


def as_plain_tables(tokens: Tokens) -> Tokens:
    """BigQuery's `APPENDS(TABLE t, …)` and `CHANGES` have the columns of `t`, so they become `t`."""
    for index in reversed(range(len(tokens))):
        if tokens.words[index] in ("APPENDS", "CHANGES") and tokens.words[index + 1 : index + 3] == ["(", "TABLE"]:
            after = index + len(tokens.inside(index + 1)) + 3
            tokens = tokens[:index] + tokens[index + 3 : tokens.name_end(index + 3)] + tokens[after:]
    return tokens


def with_explicit_unnests(tokens: Tokens) -> Tokens:
    """`JOIN t.items AS item WITH OFFSET` is parsed only with UNNEST around the path."""
    for index in reversed(
        [i for i, word in enumerate(tokens.words) if word == "WITH" and tokens.word(i + 1) == "OFFSET"]
    ):
        start = next((i + 1 for i in reversed(range(index)) if tokens.words[i] in (",", "JOIN", "FROM", ")")), 0)
        if tokens.word(start - 1) != ")" and tokens.word(start + 1) == ".":
            end = tokens.name_end(start)
            tokens = tokens[:start] + tokens.made("UNNEST (") + tokens[start:end] + tokens.made(")") + tokens[end:]
    return tokens
