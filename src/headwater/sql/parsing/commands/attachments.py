"""Finds the columns that indexes, constraints, policies, comments and grants are attached to."""

from sqlglot import exp

from headwater.sql.dialects import Traits
from headwater.sql.gaps import StatementError
from headwater.sql.parsing.parser import parse_table
from headwater.sql.parsing.steps import Attached, Step
from headwater.sql.parsing.tokens import Tokens

_BEFORE_A_TABLE = ("TABLE", "VIEW", "IF", "NOT", "EXISTS", "ONLY", "VERBOSE")
_ON_A_TABLE = ("INDEX", "POLICY", "STATISTICS")
_VERBS = ("CREATE", "ALTER", "COMMENT", "GRANT", "ANALYZE")


def attachments(tokens: Tokens, traits: Traits) -> list[Step]:
    """Their many forms are not parsed: any word in their brackets may be a column."""
    if tokens.word(0) not in _VERBS:
        return []
    found = [_own(tokens)]
    if tokens.word(0) in ("CREATE", "ALTER"):
        for start in (index + 1 for index, word in enumerate(tokens.words) if word == "REFERENCES"):
            end = tokens.name_end(start)
            found.append((tokens[start:end], _names(tokens.inside(end)) if tokens.word(end) == "(" else []))
    return [
        Attached(tokens.line(), table, columns)
        for name, columns in found
        if name and columns and (table := _table(name, traits))
    ]


def _own(tokens: Tokens) -> tuple[Tokens, list[str]]:
    """The table that the statement is about, and the columns."""
    verb, on = tokens.word(0), tokens.find(["ON"])
    if verb == "COMMENT":
        name = tokens[3 : tokens.name_end(3)] if tokens.word(2) == "COLUMN" else tokens[:0]
        return name[:-2], _names(name[-1:])
    if verb == "GRANT":
        return _name_at(tokens, on + 1)[0], _bracketed(tokens[:on])
    if verb == "CREATE" and tokens.word(tokens.find([*_ON_A_TABLE, "TABLE", "VIEW", "AS", "("])) in _ON_A_TABLE:
        name, rest = _name_at(tokens, on + 1)
        return name, _bracketed(rest) + _names(rest[rest.find(["WHERE"]) + 1 :])
    if verb == "ANALYZE" or (verb == "ALTER" and tokens.word(1) == "TABLE"):
        name, rest = _name_at(tokens, 1)
        actions = [each[: each.find(["REFERENCES"])] for each in rest.split()]
        return name, [column for action in actions for column in _of_action(action)]
    return tokens[:0], []


def _of_action(action: Tokens) -> list[str]:
    """One that adds, drops, renames or retypes a column is a change of the table, and is read as that."""
    verb, second = action.word(0).partition(" ")[0], action.word(1).partition(" ")[0]
    if verb in ("ALTER", "MODIFY") and not {"SET", "DROP"}.isdisjoint(action.words) and "TYPE" not in action.words:
        return _names(action[1 + (second == "COLUMN") :][:1])
    is_constraint = verb == "ADD" and second in ("CONSTRAINT", "PRIMARY", "UNIQUE", "FOREIGN", "CHECK", "INDEX", "KEY")
    return _bracketed(action) if is_constraint or verb in ("(", "CLUSTER") else []


def _name_at(tokens: Tokens, start: int) -> tuple[Tokens, Tokens]:
    while tokens.word(start) in _BEFORE_A_TABLE:
        start += 1
    end = tokens.name_end(start)
    return tokens[start:end], tokens[end:]


def _bracketed(tokens: Tokens) -> list[str]:
    return [name for index in tokens.outermost() if tokens.word(index) == "(" for name in _names(tokens.inside(index))]


def _names(tokens: Tokens) -> list[str]:
    return [
        token.text
        for index, token in enumerate(tokens.items)
        if not (tokens.is_string(index) or tokens.word(index + 1) == "(")
        and (token.text.isidentifier() or not tokens.word(index))
    ]


def _table(name: Tokens, traits: Traits) -> exp.Table | None:
    try:
        return parse_table(name, traits)
    except StatementError:
        return None
