"""The pipe syntax of BigQuery and Spark, where sqlglot rejects it or gives it another meaning."""

from headwater.sql.parsing.repairs.patterns import filled
from headwater.sql.parsing.tokens import Tokens

_AS_STARS = {"SET": "REPLACE", "DROP": "EXCEPT", "RENAME": "RENAME"}


def with_plain_pipes(tokens: Tokens) -> Tokens:
    for index in reversed([i for i, word in enumerate(tokens.words) if word == "|>"]):
        if tokens.word(index + 1) in _AS_STARS:
            tokens = _as_star(tokens, index)
    for position in range(tokens.words.count("|>")):
        index = [i for i, word in enumerate(tokens.words) if word == "|>"][position]
        tokens = _with_closed_query(tokens, index)
    return tokens


def _as_star(tokens: Tokens, pipe: int) -> Tokens:
    """`|> DROP a` is `|> SELECT * EXCEPT (a)`, and so on."""
    verb, end = tokens.word(pipe + 1), _operator_end(tokens, pipe + 2)
    listed = tokens[:0]
    for item in tokens[pipe + 2 : end].split():
        if verb == "SET":
            item = filled(r"\1 AS \2", tokens, item[2:], item[:1])
        listed += tokens.made(",") + item
    return tokens[: pipe + 1] + filled(rf"SELECT * {_AS_STARS[verb]} ( \1 )", tokens, listed[1:]) + tokens[end:]


def _operator_end(tokens: Tokens, start: int) -> int:
    depth = 0
    for index in range(start, len(tokens)):
        depth += (tokens.words[index] == "(") - (tokens.words[index] == ")")
        if depth < 0 or (depth == 0 and tokens.words[index] == "|>"):
            return index
    return len(tokens)


def _with_closed_query(tokens: Tokens, pipe: int) -> Tokens:
    """After a whole SELECT, an operator sees its result. sqlglot would apply it to the tables of its FROM."""
    depth, start = 0, None
    for index in reversed(range(pipe)):
        word = tokens.words[index]
        depth += (word == ")") - (word == "(")
        if depth < 0:
            break
        if depth == 0 and word == "|>":
            return tokens
        if depth == 0 and word == "SELECT":
            start = index
    if start is None:
        return tokens
    return tokens[:start] + filled(r"FROM ( \1 )", tokens, tokens[start:pipe]) + tokens[pipe:]
