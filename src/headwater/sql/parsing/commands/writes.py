"""Reads a query or a write, with the clauses that send its rows on to variables or to another table."""

from functools import reduce

from sqlglot import exp

from headwater.sql.dialects import Traits
from headwater.sql.gaps import unparsable
from headwater.sql.parsing.commands.plain import plain
from headwater.sql.parsing.parser import parse_tree
from headwater.sql.parsing.procedural import calls, variables
from headwater.sql.parsing.repairs.patterns import filled, matched
from headwater.sql.parsing.repairs.writes import repaired
from headwater.sql.parsing.steps import Capture, OutputInto, Step
from headwater.sql.parsing.tokens import Tokens

_AFTER_OUTPUT = ("FROM", "WHERE", "SELECT", "VALUES", "DEFAULT", "OPTION", "EXEC", "EXECUTE")


def read_write(tokens: Tokens, traits: Traits) -> list[Step]:
    if tokens.word(0) == "SELECT":
        return [plain(tokens, traits)]
    if traits.family == "tsql":
        return _from_changes(tokens, traits) or [_tsql_write(tokens, traits)]
    returning = tokens.find(["RETURNING", "RETURN"] if traits.family == "oracle" else ["RETURNING"])
    into = tokens.find(variables.INTO, returning)
    if into == len(tokens):
        return [plain(repaired(tokens, traits), traits)]
    write = tokens[:returning] + tokens.made("RETURNING") + tokens[returning + 1 : into]
    targets = tokens[into + 1 + (tokens.word(into + 1) == "STRICT") : tokens.find(["LOG"], into)]
    return [variables.assigning(targets, plain(repaired(write, traits), traits).tree)]


def _from_changes(tokens: Tokens, traits: Traits) -> list[Step]:
    """`INSERT … FROM (MERGE … OUTPUT …) AS c` is that write into a temporary table, and an insert from it."""
    opening = tokens.find(["FROM"]) + 1
    if tokens.word(opening) != "(" or tokens.word(opening + 1) not in ("INSERT", "UPDATE", "DELETE", "MERGE"):
        return []
    write, table = tokens.inside(opening), tokens.made(f"# CHANGES_{tokens.items[opening].start}")
    rest = tokens[opening + len(write) + 2 :]
    if not (found := matched(r"((?:AS )?<word> )((?:<brackets> )?)(.*)", rest)):
        raise unparsable()
    end = write.find(_AFTER_OUTPUT, output := write.find(["OUTPUT"]))
    names = [each[-1:] for each in write[output + 1 : end].split()]
    listed = filled(r"( \1 )", tokens, reduce(lambda a, b: a + tokens.made(",") + b, names))
    columns = found[2] if found[2] or "*" in listed.words else listed
    first = filled(r"\1 INTO \2 \3 \4", tokens, write[:end], table, columns, write[end:])
    return [_tsql_write(each, traits) for each in (first, tokens[:opening] + table + found[1] + found[3])]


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
