"""The variants of INSERT, UPDATE, DELETE and MERGE."""

from headwater.sql.dialects import Traits
from headwater.sql.parsing.tokens import Tokens

_WRITES = ("INSERT", "UPDATE", "DELETE", "MERGE")
_MYSQL_OPTIONS = ("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE")


def repaired(tokens: Tokens, traits: Traits) -> Tokens:
    if tokens.word(0) in ("REPLACE", "UPSERT"):
        tokens = tokens.made("INSERT") + tokens[1:]
    if tokens.word(0) == "SELECT" or (verb := tokens.find(_WRITES)) == len(tokens):
        return tokens
    while traits.family == "mysql" and tokens.word(verb + 1) in _MYSQL_OPTIONS:
        tokens = tokens[: verb + 1] + tokens[verb + 2 :]
    if tokens.word(verb) == "DELETE" and tokens.find(["USING"], verb) < tokens.find(["FROM"], verb):
        tokens = tokens[: verb + 1] + tokens.made("FROM") + tokens[verb + 1 :]
    if tokens.word(overriding := tokens.find(["OVERRIDING"]) + 2) == "VALUE":
        tokens = tokens[: overriding - 2] + tokens[overriding + 1 :]
    if tokens.words[-2:] == ["REMOVE", "DUPLICATES"]:
        tokens = tokens[:-2] + tokens.made("WHEN NOT MATCHED THEN INSERT ROW")
    if tokens.words[verb + 1 : verb + 4] == ["WITH", "SCHEMA", "EVOLUTION"]:
        tokens = tokens[: verb + 1] + tokens[verb + 4 :]
    return _tsql_write(tokens, verb) if traits.family == "tsql" else tokens


def _tsql_write(tokens: Tokens, verb: int) -> Tokens:
    tokens = tokens[: tokens.find(["OPTION"])]
    if tokens.word(verb + 1) == "TOP":
        end = tokens.find([")"], verb) + 1
        tokens = tokens[: verb + 1] + tokens[end + (tokens.word(end) == "PERCENT") :]
    if tokens.words[verb : verb + 2] == ["DELETE", "FROM"] and tokens.find(["FROM"], verb + 2) < len(tokens):
        tokens = tokens[: verb + 1] + tokens[verb + 2 :]
    for sign in reversed([index for index in tokens.outermost() if tokens.words[index] == "="]):
        if tokens.word(sign - 1) in ("+", "-", "*", "/") and tokens.word(sign - 3) != "@":
            start = max(index for index in range(sign) if tokens.words[index] in ("SET", ",")) + 1
            operand = tokens[start:sign]
            if len(operand) == 2:
                operand = _target_name(tokens, verb) + tokens.made(".") + operand
            tokens = tokens[: sign - 1] + tokens[sign : sign + 1] + operand + tokens[sign + 1 :]
    return tokens


def _target_name(tokens: Tokens, verb: int) -> Tokens:
    """Its alias, if it has one."""
    start = verb + 1 + (tokens.word(verb + 1) == "INTO")
    end, clause = tokens.name_end(start), tokens.find(["USING", "SET"], start)
    has_alias = clause > end and tokens.word(clause - 1) != ")"
    return tokens[clause - 1 : clause] if has_alias else tokens[start:end]
