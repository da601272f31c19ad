"""Reads the statements that open a cursor, fetch from it or loop over it."""

from sqlglot import exp

from headwater.sql.dialects import Traits
from headwater.sql.parsing.parser import parse_value
from headwater.sql.parsing.procedural import calls
from headwater.sql.parsing.procedural.variables import INTO, assigning, name_of, value
from headwater.sql.parsing.repairs.patterns import matched
from headwater.sql.parsing.steps import Assign, Capture, OpenCursor, Step
from headwater.sql.parsing.tokens import Tokens


def opening(tokens: Tokens, traits: Traits) -> list[Step]:
    """What follows OPEN."""
    if (start := tokens.find(["FOR"])) < len(tokens):
        return filling(name_of(tokens), tokens[start + 1 :], traits)
    bracket = tokens.find(["("])
    given = [calls.argument(each, traits) for each in tokens.inside(bracket).split()] if bracket < len(tokens) else []
    return [OpenCursor(tokens.line(), name_of(tokens), given)]


def filling(name: str, source: Tokens, traits: Traits) -> list[Step]:
    """Sets a variable to the rows of a query, which may be in a string."""
    step = Assign(source.line(), [name], is_row=True)
    if source.word(0) == "EXECUTE" or (traits.family == "oracle" and "SELECT" not in source.words):
        text = source[(source.word(0) == "EXECUTE") + (source.word(1) == "IMMEDIATE") :]
        return [Assign(step.line, [name]), Capture(step.line, calls.dynamic(text, traits), step)]
    step.value = parse_value(source, traits).unnest()
    return [step]


def loop_record(header: Tokens, traits: Traits) -> list[Step]:
    """What is between FOR and DO."""
    name, source = name_of(header), header[header.find(["IN", "AS"]) + 1 :]
    if "SELECT" in source.words or source.word(0) == "EXECUTE":
        return filling(name, source, traits)
    if matched(r"<name> (?:<brackets> )?$", source) and not source.word(0)[:1].isdigit():
        cursor = source[max(0, source.find(["("]) - 1) :]
        rows = Assign(header.line(), [name], exp.Placeholder(this=name_of(cursor)), is_row=True)
        return [*opening(cursor, traits), rows]
    return [Assign(header.line(), [name], value(source[1:], traits) if source.word(0) == "ARRAY" else None)]


def fetch(tokens: Tokens) -> list[Step]:
    into = tokens.find(INTO)
    if into == len(tokens):
        return []
    cursor = name_of(tokens[into - 1 - (tokens.word(into - 2) == "@") :])
    return [assigning(tokens[into + 1 : tokens.find(["LIMIT"], into)], exp.Placeholder(this=cursor))]
