"""Rewrites valid statements that sqlglot rejects into ones with the same lineage that it accepts."""

from headwater.sql.dialects import Traits
from headwater.sql.gaps import unsupported
from headwater.sql.parsing.tokens import Tokens
from headwater.sql.results import AnalysisProblem

_WRITES = ("INSERT", "UPDATE", "DELETE", "MERGE")
_MYSQL_OPTIONS = ("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE")
_AFTER_OUTPUT = ("FROM", "WHERE", "SELECT", "VALUES", "DEFAULT", "OPTION")
_QUERY_STARTS = ("SELECT", "WITH", "(", "FROM", "VALUES", "TABLE", "PIVOT", "UNPIVOT")
_AFTER_QUERY = ("NO", "DATA", "CHECK", "CASCADED", "LOCAL", "READ")
_NOT_COLUMNS = ("CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY", "UNIQUE", "KEY", "INDEX", "CHECK", "PERIOD", "FULLTEXT")


def repaired(tokens: Tokens, traits: Traits) -> tuple[Tokens, list[AnalysisProblem]]:
    """Also gives a problem for any part that had to be cut out."""
    if tokens.word(0) in ("REPLACE", "UPSERT"):
        tokens = tokens.made("INSERT") + tokens[1:]
    if tokens.word(0) == "SELECT" or (verb := tokens.find(_WRITES)) == len(tokens):
        return tokens, []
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
    if traits.family != "tsql" and (returning := tokens.find(["RETURNING"])) < len(tokens):
        tokens = tokens[: tokens.find(["INTO"], returning)]
    return _tsql_write(tokens, verb) if traits.family == "tsql" else (tokens, [])


def _tsql_write(tokens: Tokens, verb: int) -> tuple[Tokens, list[AnalysisProblem]]:
    problems = []
    if tokens.find(["EXEC", "EXECUTE"]) < len(tokens):
        raise unsupported("INSERT from a procedure", anywhere=True)
    tokens = tokens[: tokens.find(["OPTION"])]
    if tokens.word(verb + 1) == "TOP":
        end = tokens.find([")"], verb) + 1
        tokens = tokens[: verb + 1] + tokens[end + (tokens.word(end) == "PERCENT") :]
    if (output := tokens.find(["OUTPUT"], verb)) < len(tokens):
        end = tokens.find(_AFTER_OUTPUT, output)
        if "INTO" in tokens.words[output:end]:
            problems.append(unsupported("OUTPUT INTO").at(tokens.line(output)))
        tokens = tokens[:output] + tokens[end:]
    if tokens.words[verb : verb + 2] == ["DELETE", "FROM"] and tokens.find(["FROM"], verb + 2) < len(tokens):
        tokens = tokens[: verb + 1] + tokens[verb + 2 :]
    for sign in reversed([index for index in tokens.outermost() if tokens.words[index] == "="]):
        if tokens.word(sign - 1) in ("+", "-", "*", "/"):
            start = max(index for index in range(sign) if tokens.words[index] in ("SET", ",")) + 1
            operand = tokens[start:sign]
            if len(operand) == 2:
                operand = _target_name(tokens, verb) + tokens.made(".") + operand
            tokens = tokens[: sign - 1] + tokens[sign : sign + 1] + operand + tokens[sign + 1 :]
    return tokens, problems


def _target_name(tokens: Tokens, verb: int) -> Tokens:
    """Its alias, if it has one."""
    start = verb + 1 + (tokens.word(verb + 1) == "INTO")
    end, clause = tokens.name_end(start), tokens.find(["USING", "SET"], start)
    has_alias = clause > end and tokens.word(clause - 1) != ")"
    return tokens[clause - 1 : clause] if has_alias else tokens[start:end]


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


def creates_temporary(tokens: Tokens, kind: int) -> bool:
    return not {"TEMP", "TEMPORARY", "VOLATILE"}.isdisjoint(tokens.words[:kind])


def created_name(tokens: Tokens, kind: int) -> slice:
    """`kind` is the index of the word TABLE or VIEW."""
    start = kind + 1 + 3 * (tokens.word(kind + 1) == "IF")
    return slice(start, tokens.name_end(start))


def essential_create(tokens: Tokens, kind: int) -> Tokens | None:
    """CREATE with only its name, its columns' names and its source. Vendors add options faster than parsers do."""
    end = created_name(tokens, kind).stop
    head = tokens[:1]
    if creates_temporary(tokens, kind):
        head += tokens.made("TEMPORARY")
    head += tokens[kind:end]
    if (clone := tokens.find(["CLONE", "LIKE"], end)) < tokens.find(["AS"], end):
        return head + tokens[clone : tokens.name_end(clone + 1)]
    if tokens.word(end) == "(":
        columns = [each[:1] for each in tokens.inside(end).split() if each.word(0) not in _NOT_COLUMNS]
        head += tokens[end : end + 1]
        for number, column in enumerate(columns):
            head += tokens.made(",") + column if number else column
        head += tokens.made(")")
    outermost = list(tokens.outermost(end))
    starts = [index for index in outermost if tokens.words[index] == "AS" and tokens.word(index + 1) in _QUERY_STARTS]
    if not starts:
        is_closed = tokens.words.count("(") == tokens.words.count(")")
        return head if tokens.word(end) == "(" and is_closed and "SELECT" not in tokens.words else None
    if tokens.word(starts[0] + 1).endswith("PIVOT"):
        return head + tokens.made("AS FROM (") + tokens[starts[0] + 1 :] + tokens.made(")")
    tails = [index for index in outermost if tokens.words[index] == "WITH" and tokens.word(index + 1) in _AFTER_QUERY]
    return head + tokens[starts[0] : next((index for index in tails if index > starts[0] + 1), len(tokens))]
