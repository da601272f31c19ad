"""Reads the statements that declare and set variables and cursors."""

from sqlglot import exp

from headwater.sql.dialects import Traits
from headwater.sql.gaps import StatementError, unsupported
from headwater.sql.parsing.internals import TokenType
from headwater.sql.parsing.parser import parse_tree, parse_value
from headwater.sql.parsing.steps import NEW_ROW, Assign, Plain, Step, Use
from headwater.sql.parsing.tokens import Tokens

_SIGNS = ("=", ":=", "DEFAULT")
_AFTER_INTO = ("FROM", "WHERE", "LIMIT", "FOR", "GROUP BY", "ORDER BY")


def name_of(tokens: Tokens) -> str:
    if tokens.word(0) in ("@", ":") and len(tokens) > 1:
        return tokens.word(0).strip(":") + tokens.items[1].text.lower()
    return tokens.items[0].text.lower()


def is_new_value(tokens: Tokens) -> bool:
    """Whether they begin with a column of the row that a trigger is about to write."""
    return tokens[tokens.word(0) == ":" :].words[:2] == ["NEW", "."]


def target_of(tokens: Tokens) -> str:
    return NEW_ROW + tokens.items[2 + (tokens.word(0) == ":")].text if is_new_value(tokens) else name_of(tokens)


def declaration(tokens: Tokens, traits: Traits) -> list[Step]:
    """What follows DECLARE or LET."""
    line = tokens.line()
    while tokens.word(0) in ("OR", "REPLACE", "VARIABLE"):
        tokens = tokens[1:]
    if tokens.words[1:3] == ["ALIAS", "FOR"]:
        return [Assign(line, [name_of(tokens)], parse_value(tokens[3:], traits))]
    if "CURSOR" in tokens.words[:5]:
        query = tokens[tokens.find(["FOR", "IS"]) + 1 :]
        name = name_of(tokens[tokens.word(0) == "CURSOR" :])
        return [Assign(line, [name], parse_value(query, traits) if query else None, is_row=True)]
    if traits.family == "tsql":
        return [_tsql_declaration(each, traits) for each in tokens.split()]
    sign = tokens.find(_SIGNS)
    names = [name_of(tokens)]
    while tokens.word(2 * len(names) - 1) == ",":
        names.append(name_of(tokens[2 * len(names) :]))
    try:
        value = parse_value(tokens[sign + 1 :], traits) if sign < len(tokens) else None
    except StatementError as error:  # they are still declared, or later statements would take them for columns
        return [error.at(line), Assign(line, names)]
    return [Assign(line, [name], value, is_row=tokens.word(1) == "RESULTSET") for name in names]


def _tsql_declaration(tokens: Tokens, traits: Traits) -> Step:
    if (table := tokens.find(["TABLE"])) < len(tokens):
        return Plain(tokens.line(), parse_tree(tokens.made("CREATE TABLE") + tokens[:2] + tokens[table + 1 :], traits))
    value = tokens[tokens.find(["="]) + 1 :]
    return Assign(tokens.line(), [name_of(tokens)], parse_value(value, traits) if value else None)


def setting(tokens: Tokens, traits: Traits, declared: set[str]) -> list[Step]:
    """What follows SET: a variable, the default schema, or an option that is of no interest."""
    is_variable = tokens.word(0) in ("VARIABLE", "VAR") or traits.name == "snowflake"
    tokens = tokens[tokens.word(0) in ("VARIABLE", "VAR", "SESSION", "LOCAL") :]
    if tokens.word(0) in ("SEARCH_PATH", "SCHEMA") or tokens.words[:3] == ["@", "@", "DATASET_ID"]:
        values = [each for each in tokens.items[1:] if each.text.upper() not in ("TO", "=", "@", "DATASET_ID", ",")]
        schemas = [(name.strip(), each) for each in values for name in each.text.split(",") if "$user" not in name]
        later = tuple(name for name, _ in schemas[1:] if name and not name.lower().startswith("pg_"))
        return [
            Use(tokens.line(), None, exp.Identifier(this=name, quoted=each.token_type is TokenType.IDENTIFIER), later)
            for name, each in schemas[:1]
            if name and name.upper() != "DEFAULT"
        ]
    steps: list[Step] = []
    for each in tokens.split():
        sign = each.find(_SIGNS)
        targets = each.inside(0).split() if each.word(0) == "(" else [each]
        names = [target_of(target) for target in targets]
        is_known = names[0] in declared or is_new_value(each) or (each.word(0) == "@" != each.word(1))
        if sign == len(each) or not (is_variable or is_known):
            continue
        value = parse_value(each[sign + 1 :], traits)
        if each.word(sign - 1) in ("+", "-", "*", "/"):
            value = exp.Add(this=parse_value(each[: sign - 1], traits), expression=value)
        steps.append(
            Assign(each.line(), [f"@{name}" for name in names] if traits.name == "snowflake" else names, value)
        )
    return steps


def loop_record(header: Tokens, traits: Traits) -> Assign:
    """What is between FOR and DO."""
    source = header[header.find(["IN", "AS"]) + 1 :]
    if source.word(0) == "EXECUTE":
        raise unsupported("SQL that is built at run time")
    is_query = "SELECT" in source.words or len(source) == 1
    return Assign(header.line(), [name_of(header)], parse_value(source, traits) if is_query else None, is_row=True)


def fetch(tokens: Tokens) -> list[Step]:
    into = tokens.find(["INTO"])
    if into == len(tokens):
        return []
    names = [name_of(each) for each in tokens[into + 1 :].split()]
    cursor = exp.Placeholder(this=name_of(tokens[into - 1 - (tokens.word(into - 2) == "@") :]))
    return [Assign(tokens.line(), names, cursor)]


def select_into(tokens: Tokens, traits: Traits, declared: set[str]) -> Assign | None:
    """None if it selects into a table."""
    into = tokens.find(["INTO"])
    end = tokens.find(_AFTER_INTO, into)
    targets = tokens[into + 1 + (tokens.word(into + 1) == "STRICT") : end]
    is_variable = targets and (targets.word(0) in ("@", ":") or name_of(targets) in declared or is_new_value(targets))
    if not is_variable or traits.family == "tsql":
        return None
    names = [target_of(each) for each in targets.split()]
    return Assign(tokens.line(), names, parse_value(tokens[:into] + tokens[end:], traits))
