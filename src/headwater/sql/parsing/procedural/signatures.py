"""Reads what stands before the body of a procedure, a function or a trigger."""

from sqlglot import exp

from headwater.sql.dialects import Traits
from headwater.sql.parsing.parser import parse_table, parse_value, table_named
from headwater.sql.parsing.procedural.variables import declaration, name_of, shape, type_named
from headwater.sql.parsing.repairs.patterns import rewritten
from headwater.sql.parsing.steps import Parameter, Routine, Trigger
from headwater.sql.parsing.tokens import Tokens

_TYPE_ARGUMENTS = [(r"((?:TABLE|STRUCT|MAP|ARRAY) )< (?:[^<>]|< (?:[^<>]|< [^<>]*+> )*+> )*+> ", r"\1")]
"""Their commas don't part parameters."""
_MODES = ("IN", "OUT", "INOUT", "VARIADIC", "NOCOPY")
OUTPUTS = ("OUT", "INOUT", "OUTPUT")


def routine(header: Tokens, traits: Traits) -> Routine:
    """`header` begins at the word PROCEDURE or its like. The caller adds the body."""
    start = 4 if header.word(1) == "IF" else 1
    end = header.name_end(start)
    made = Routine(header.line(), routine_name(header[start:end], traits), [])
    made.is_function = header.word(0) in ("FUNCTION", "MACRO")
    if header.word(end) == "(":
        made.parameters = list(map(_parameter, rewritten(header.inside(end), _TYPE_ARGUMENTS).split()))
    elif header.word(end) == "@":
        made.parameters = list(map(_parameter, header[end : header.find(["WITH"], end)].split()))
    made.columns = [each.name for each in made.parameters if each.is_output]
    if traits.family == "oracle":
        made.columns = [] if made.is_function else made.columns
        made.result_type = type_named(header[header.find(["RETURN"], end) + 1 :], traits)
        for each in header.inside(end).split() if header.word(end) == "(" else ():
            kind = each[next((n for n, word in enumerate(each.words) if n and word not in _MODES), 0) :]
            made.body += shape(name_of(each), kind, traits)
    returns = header.find(["RETURNS"], end) + 1
    made.is_for_trigger = header.word(returns) in ("TRIGGER", "EVENT_TRIGGER")
    if header.word(returns) == "@":
        made.result_table = name_of(header[returns:])
        made.body += declaration(header[returns : header.find([")"], returns) + 1], traits)
    if header.words[returns : returns + 2] == ["TABLE", "("]:
        made.columns = [each.items[0].text for each in header.inside(returns + 1).split()]
    if (setting := header.find(["SEARCH_PATH"])) + 2 < len(header):
        made.search_path = [name.strip() for each in _listed(header, setting + 2) for name in each.split(",")]
    return made


def trigger(header: Tokens, traits: Traits) -> Trigger:
    """`header` begins at the word TRIGGER. The caller adds the body."""
    on = header.find(["ON"]) + 1
    made = Trigger(header.line(), routine_name(header[on : header.name_end(on)], traits), [])
    for index, word in enumerate(header.words[:on]):
        if (header.word(index - 1), word) == ("UPDATE", "OF"):
            made.conditions += [exp.column(name, "new") for name in _listed(header, index + 1)]
    if (when := header.find(["WHEN"], on)) < len(header):
        made.conditions.append(parse_value(header[when + 1 :], traits))
    for index, word in enumerate(header.words):
        if word == "TABLE" and header.word(index - 1) in ("NEW", "OLD"):
            made.row_sets.append(name_of(header[index + 1 + (header.word(index + 1) == "AS") :]))
    made.row_sets += ["inserted", "deleted"] if traits.family == "tsql" else []
    return made


def routine_name(tokens: Tokens, traits: Traits) -> exp.Table:
    """A routine may be called by a word that the parser keeps for itself."""
    if (
        len(tokens) in (1, 3, 5)
        and all(tokens.words[::2])
        and set(tokens.words[1::2]) <= {"."}
        and "." not in tokens.words[::2]
    ):
        return table_named([each.text for each in tokens.items[::2]])
    return parse_table(tokens, traits)


def _parameter(tokens: Tokens) -> Parameter:
    named = tokens[next((n for n, word in enumerate(tokens.words) if word not in _MODES), 0) :]
    return Parameter(
        name_of(named),
        is_output=not set(OUTPUTS).isdisjoint(tokens.words),
        is_required=tokens.find(["=", ":=", "DEFAULT", "VARIADIC", "OUT"]) == len(tokens),
        is_table=named.word(1) == "TABLE",
    )


def _listed(tokens: Tokens, start: int) -> list[str]:
    """The names from here on that have commas between them."""
    end = start
    while tokens.word(end + 1) == ",":
        end += 2
    return [each.text for each in tokens.items[start : end + 1 : 2]]
