"""Reads the definitions of procedures, functions, packages and triggers."""

from sqlglot import exp

from headwater.sql.gaps import StatementError, unsupported
from headwater.sql.parsing.parser import parse_value
from headwater.sql.parsing.procedural import calls, signatures, variables
from headwater.sql.parsing.reader import TokenReader
from headwater.sql.parsing.repairs.patterns import matched
from headwater.sql.parsing.steps import Assign, Package, Plain, Return, Routine, Step
from headwater.sql.parsing.tokens import Tokens, tokenise

_ROUTINES = frozenset(["PROCEDURE", "PROC", "FUNCTION", "MACRO", "TRIGGER", "TASK", "ALERT"])
_TRIGGER_BODIES = frozenset(
    ["BEGIN", "DECLARE", "EXECUTE", "CALL", "INSERT", "UPDATE", "DELETE", "SET", "IF", "COMPOUND", ";"]
)
_BEFORE_A_METHOD = ("MEMBER", "STATIC", "CONSTRUCTOR", "OVERRIDING", "FINAL", "MAP", "ORDER", "INSTANTIABLE", "NOT")


def definition(reader: TokenReader) -> list[Step] | None:
    """From CREATE or its like. None if it defines something else."""
    tokens, family = reader.tokens, reader.traits.family
    if family in ("oracle", "tsql") and reader.word() == "CREATE":
        head = r"CREATE (?:OR REPLACE )?(?:(?:NON)?EDITIONABLE )?(PACKAGE BODY |TYPE BODY |PACKAGE |TYPE )(<name> )"
        if found := matched(head, tokens[reader.at : reader.at + 12]):
            reader.at += len(found[0])
            return _package(reader, found[1], found[2]) if found[1].words != ["TYPE"] else _type(reader, found[2])
    for kind in range(reader.at + 1, reader.at + 12):
        word = tokens.word(kind)
        if word in _ROUTINES and (reader.word() != "ALTER" or family == "tsql" or _redefines_task(tokens, kind)):
            return _trigger(reader, kind) if word == "TRIGGER" else _routine(reader, kind)
        if word in (
            *_ROUTINES,
            "VIEW",
            "AS",
            ";",
            "SCHEMA",
            "INDEX",
            "PARTITION",
            "ROLE",
            "DATABASE",
            "ON",
            "(",
        ) and not (word == "(" and tokens.word(kind - 1) == "CURRENT_USER"):
            break
        if word == "TABLE" and tokens.word(kind + 1) != "FUNCTION":
            break
    return None


def declarations(reader: TokenReader) -> list[Step]:
    """A section in which only the first has DECLARE before it."""
    steps: list[Step] = []
    is_oracle = reader.traits.family == "oracle"
    while reader.at < len(reader.tokens) and reader.word() not in ("BEGIN", "END", "CREATE"):
        if reader.skip(";", "DECLARE", "/") or (is_oracle and reader.skip(*_BEFORE_A_METHOD)):
            continue
        if is_oracle and reader.word() in ("PROCEDURE", "FUNCTION"):
            steps += reader.attempt(lambda: _routine(reader, reader.at, is_local=True))
        elif is_oracle and reader.word() in ("BEFORE", "AFTER", "INSTEAD"):  # a section of a compound trigger
            reader.take_until("IS")
            steps += _body(reader)
        else:
            steps += reader.attempt(lambda: variables.declaration(reader.take(reader.end()), reader.traits))
    return steps


def in_with_clause(reader: TokenReader, end: int) -> tuple[list[Step], Tokens]:
    """Takes a statement, apart from the routines in Oracle's WITH FUNCTION. `end` is where it seems to end."""
    start, statement = reader.at, reader.take(end)
    pattern = r"(.*?)(?<![^ ])WITH (?=(?:FUNCTION|PROCEDURE) (?!AS )<word> )"
    if reader.traits.family != "oracle" or "WITH" not in statement.words or not (found := matched(pattern, statement)):
        return [], statement
    reader.at, steps = start + len(found[0]), []
    while reader.word() in ("FUNCTION", "PROCEDURE"):
        steps += _routine(reader, reader.at, is_local=True)
        reader.skip(";")
    rest = reader.take(reader.tokens.find([";"], reader.at))
    return steps, found[1 if rest.word(0) == "SELECT" else 0] + rest


def _redefines_task(tokens: Tokens, kind: int) -> bool:
    end = tokens.name_end(kind + 1)
    return tokens.word(kind) == "TASK" and tokens.words[end : end + 2] == ["MODIFY", "AS"]


def _package(reader: TokenReader, kind: Tokens, name: Tokens) -> list[Step]:
    reader.take_until("AS", "IS")
    members = declarations(reader)
    routines = [each for each in members if isinstance(each, Routine)]
    others: list[Step] = [each for each in members if not isinstance(each, Routine)]
    initialisation = _last_block(reader)
    table = signatures.routine_name(name, reader.traits)
    return [Package(name.line(), table, others, routines, initialisation, is_body="BODY" in kind.words)]


def _type(reader: TokenReader, name: Tokens) -> list[Step]:
    """Its fields are looked up as a package's are."""
    rest = reader.take(reader.end())
    fields = variables.shape(name.items[-1].text.lower(), rest[rest.find(["AS", "IS"]) + 1 :], reader.traits)
    table = signatures.routine_name(name, reader.traits)
    return [Package(name.line(), table, fields, [], [], is_body=False)] if fields else []


def _header_end(reader: TokenReader, kind: int) -> int:
    tokens, family = reader.tokens, reader.traits.family
    openers = ["AS", "BEGIN", "RETURN" if family != "oracle" else "IS", ";"]
    if tokens.word(kind) == "ALERT":
        return tokens.find(["THEN", ";"], kind)
    end = tokens.find(openers, kind)
    while tokens.word(end - 1) in ("EXECUTE", "EXEC", "SELF") or (family == "tsql" and tokens.word(end - 2) == "@"):
        end = tokens.find(openers, end + 1)
    return end


def _routine(reader: TokenReader, kind: int, *, is_local: bool = False) -> list[Step]:
    tokens, traits, family = reader.tokens, reader.traits, reader.traits.family
    reader.at = _header_end(reader, kind)
    header = tokens[kind : reader.at]
    if reader.word() == ";" or reader.at >= len(tokens):  # its body comes later, or is not in the database
        return []
    is_function = tokens.word(kind) in ("FUNCTION", "MACRO")
    is_quoted = reader.skip("AS", "IS", "THEN") and tokens.is_string(reader.at)
    is_external = reader.word() == "EXTERNAL" or (family == "oracle" and reader.word() == "LANGUAGE")
    # An expression runs to the end of its statement, and a block to its END.
    is_block = reader.word() == "BEGIN" or family in ("oracle", "tsql") or not is_function
    rest = reader.take(reader.end()) if is_quoted or is_external or not is_block else None
    header = header + rest if rest and is_quoted else header
    routine = signatures.routine(header, traits)
    routine.is_local = is_local
    reader.declared.update(each.name for each in routine.parameters)
    language = "" if is_external else _language(header)
    if rest is None:
        routine.body += _body(reader, routine)
        own = {*routine.variables, *(each.name for each in routine.parameters)}
        routine.mentions = frozenset(map(str.lower, tokens.words[kind : reader.at] if is_local else ())) - own
    elif not (is_quoted or is_external):
        routine.body += _expression(reader, rest)
    elif language not in ("SQL", "PLPGSQL"):
        if is_function and (family != "postgres" or language in ("C", "INTERNAL") or "IMMUTABLE" in header.words):
            return _from_arguments(routine, rest)
        routine.body.append(unsupported("A routine that is not written in SQL", anywhere=True).at(routine.line))
    elif is_function and family != "postgres" and not _is_script(rest.items[0].text):
        pieces = tokenise(rest.items[0].text, traits, rest.line() - 1)
        routine.body += [step for each in pieces if isinstance(each, Tokens) for step in _expression(reader, each)]
    else:
        routine.body += reader.quoted(rest, 0)
    if is_function and family == "postgres":  # whose result is that of its last statement
        routine.body[-1:] = map(_returned, routine.body[-1:])
    return [routine] if routine.body or not is_function else []


def _from_arguments(function: Routine, code: Tokens) -> list[Step]:
    """One in another language has no way to read a table, so its rows come from its arguments, or from a file."""
    if not function.columns or "SnowflakeFile" in code.items[0].text:
        return []
    value = exp.Anonymous(
        this="expression", expressions=[exp.Placeholder(this=each.name) for each in function.parameters]
    )
    function.body = [Return(function.line, exp.Tuple(expressions=[value.copy() for _ in function.columns]))]
    return [function]


def _is_script(body: str) -> bool:
    return body.upper().split(maxsplit=1)[:1] in (["BEGIN"], ["DECLARE"])


def _body(reader: TokenReader, routine: Routine | None = None) -> list[Step]:
    if reader.is_tsql:
        return reader.block(["GO"])
    has_section = reader.traits.family == "oracle" or (reader.word() == "DECLARE" and reader.traits.name == "snowflake")
    declared = declarations(reader) if has_section else []
    if routine:
        routine.variables = [name for step in declared if isinstance(step, Assign) for name in step.names]
    return declared + _last_block(reader)


def _last_block(reader: TokenReader) -> list[Step]:
    """Or only END, where there are declarations alone."""
    if reader.word() == "END":
        reader.close()
        return []
    return reader.statement() if reader.at < len(reader.tokens) else []


def _expression(reader: TokenReader, tokens: Tokens) -> list[Step]:
    """A function with no query in it reads its arguments and nothing else, as one that is not known does."""
    if reader.traits.family == "clickhouse":  # where it is a lambda
        return []
    tokens = tokens[tokens.word(0) in ("RETURN", "TABLE") : tokens.find([";", "OPTIONS"])]
    try:
        value = parse_value(tokens, reader.traits).unnest()
    except StatementError:
        if "SELECT" in tokens.words and "FROM" in tokens.words:
            raise
        return []
    # It may call another that has one.
    is_plain = not value.find(exp.Query, exp.Anonymous) or bool(value.find(exp.Lambda) and not value.find(exp.From))
    return [] if is_plain and reader.traits.family != "postgres" else [Return(tokens.line(), value)]


def _trigger(reader: TokenReader, kind: int) -> list[Step]:
    tokens, on = reader.tokens, reader.tokens.find(["ON"], kind)
    start = tokens.find(["AS"] if reader.is_tsql else _TRIGGER_BODIES, on)
    while reader.is_tsql and tokens.word(start - 1) == "EXECUTE":
        start = tokens.find(["AS"], start + 1)
    reader.at = start + reader.is_tsql + 2 * (tokens.word(start) == "COMPOUND")
    is_call = reader.word() == "EXECUTE" and reader.word(1) in ("FUNCTION", "PROCEDURE")
    body = calls.call(reader.take(reader.end())[2:], reader.traits) if is_call else _body(reader)
    if tokens.word(on + 1) in ("DATABASE", "SCHEMA", "ALL") and tokens.word(on + 2) != ".":  # it has no table
        return body
    trigger = signatures.trigger(tokens[kind:start], reader.traits)
    trigger.body += body
    return [trigger]


def _returned(step: Step) -> Step:
    if isinstance(step, Plain) and (isinstance(step.tree, exp.Query | exp.Values) or step.tree.args.get("returning")):
        return Return(step.line, step.tree)
    return step


def _language(header: Tokens) -> str:
    index = header.find(["LANGUAGE"]) + 1
    return header.items[index].text.upper() if index < len(header) else "SQL"
