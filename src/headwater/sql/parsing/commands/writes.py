"""Reads a query or a write, with the clauses that send its rows on to variables or to another table."""

from sqlglot import exp

from headwater.sql.dialects import Traits
from headwater.sql.parsing.commands.plain import plain
from headwater.sql.parsing.parser import parse_tree
from headwater.sql.parsing.procedural import calls, variables
from headwater.sql.parsing.repairs.patterns import filled
from headwater.sql.parsing.repairs.writes import repaired
from headwater.sql.parsing.steps import Capture, OutputInto, Step
from headwater.sql.parsing.tokens import Tokens

_AFTER_OUTPUT = ("FROM", "WHERE", "SELECT", "VALUES", "DEFAULT", "OPTION", "EXEC", "EXECUTE")


def read_write(tokens: Tokens, traits: Traits) -> list[Step]:
    if tokens.word(0) == "SELECT":
        return [plain(tokens, traits)]
    if traits.family == "tsql":
        return [_tsql_write(tokens, traits)]
    returning = tokens.find(["RETURNING", "RETURN"] if traits.family == "oracle" else ["RETURNING"])
    into = tokens.find(variables.INTO, returning)
    if into == len(tokens):
        return [plain(repaired(tokens, traits), traits)]
    write = tokens[:returning] + tokens.made("RETURNING") + tokens[returning + 1 : into]
    targets = tokens[into + 1 + (tokens.word(into + 1) == "STRICT") : tokens.find(["LOG"], into)]
    return [variables.assigning(targets, plain(repaired(write, traits), traits).tree)]


def _tsql_write(tokens: Tokens, traits: Traits) -> Step:
    line, output = tokens.line(), tokens.find(["OUTPUT"])
    if (start := tokens.find(["EXEC", "EXECUTE"])) < output:
        rest = tokens[start + 1 :]
        body = calls.dynamic(rest, traits) if rest.word(0) == "(" else calls.call(rest, traits)
        return Capture(line, body, _target(tokens[1 + (tokens.word(1) == "INTO") : start], traits))
    end = tokens.find(_AFTER_OUTPUT, output)
    step, clause = plain(repaired(tokens[:output] + tokens[end:], traits), traits), tokens[output + 1 : end]
    if (into := clause.find(["INTO"])) == len(clause):
        return step
    values = parse_tree(filled(r"SELECT \1", tokens, clause[:into]), traits).expressions
    return OutputInto(line, step.tree, values, _target(clause[into + 1 : clause.find(["OUTPUT"], into)], traits))


def _target(tokens: Tokens, traits: Traits) -> exp.Expr:
    """A table, with any list of its columns."""
    target: exp.Expr = parse_tree(filled(r"INSERT INTO \1 SELECT NULL", tokens, tokens), traits).this
    return target
