"""Reads the statements that call a procedure, or that run SQL from a string."""

import re

from sqlglot import exp

from headwater.sql.dialects import Traits
from headwater.sql.gaps import built_at_run_time, unsupported
from headwater.sql.parsing.parser import parse_quoted
from headwater.sql.parsing.procedural import variables
from headwater.sql.parsing.procedural.signatures import OUTPUTS, routine_name
from headwater.sql.parsing.repairs.patterns import matched
from headwater.sql.parsing.steps import Capture, Dynamic, Plain, RoutineCall, Step
from headwater.sql.parsing.tokens import Tokens

_RUNS_SQL = {"sp_executesql": 0, "dbms_sql.parse": 1, "dbms_utility.exec_ddl_statement": 0}
"""Built-in procedures that run SQL, with the place of that argument."""
_RUNS_UNKNOWN_SQL = re.compile(r"sp_(?:msforeach\w+|prepexec|execute|execute_remote|sqlexec)")
_ARGUMENTS_OF_RENAME = ("objname", "newname", "objtype")


def is_bare_call(tokens: Tokens, traits: Traits) -> bool:
    """In PL/SQL, a procedure's name is a statement. In T-SQL, the first of a batch needs no EXEC."""
    if traits.family != "oracle":
        return traits.family == "tsql" and tokens.word(tokens.name_end(0) - 1).startswith(("SP_", "XP_", "USP_"))
    is_sql = tokens.word(0) in ("SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "WITH", "VALUES")
    return not is_sql and bool(matched(r"<word> (?:<brackets> |\. <word> )*+$", _outline(tokens)))


def _outline(tokens: Tokens) -> Tokens:
    """Without what is inside its first brackets, which can nest deeply."""
    opening = tokens.find(["("])
    closing = tokens.find([")"], opening)
    return tokens if closing == len(tokens) else tokens[: opening + 1] + tokens[closing:]


def call(tokens: Tokens, traits: Traits) -> list[Step]:
    """What follows CALL or EXEC."""
    if tokens.word(0) == "@" and tokens.word(2) == "=":  # the status that it returns
        tokens = tokens[3:]
    if tokens.word(0) == "@":
        raise built_at_run_time()
    if matched(r"<name> ! ", tokens):
        raise unsupported("The call of a model's or a class's method")
    found = matched("<name> ", tokens) if traits.family in ("tsql", "oracle") else None
    end = len(found[0]) if found else tokens.name_end(0)
    rest = tokens.inside(end) if tokens.word(end) == "(" else tokens[end : tokens.find(["WITH"], end)]
    given = [argument(each, traits) for each in rest.split()]
    name = routine_name(tokens[max(0, end - 5) if traits.family == "oracle" else 0 : end], traits)
    title = name.name.lower()
    place = _RUNS_SQL.get(title, _RUNS_SQL.get(f"{name.db.lower()}.{title}"))
    if place is not None and len(given) > place:
        return [Dynamic(tokens.line(), _unnamed(given[place]), given[2:] if title == "sp_executesql" else [])]
    if traits.family == "tsql" and _RUNS_UNKNOWN_SQL.fullmatch(title):
        raise built_at_run_time()
    if traits.family == "tsql" and title == "sp_rename":
        return _renamed(tokens.line(), given, traits)
    return [RoutineCall(tokens.line(), name, given)]


def argument(tokens: Tokens, traits: Traits) -> exp.Expr:
    tokens = tokens[: len(tokens) - (len(tokens) > 1 and tokens.words[-1] in OUTPUTS)]
    while len(tokens) > 1 and tokens.word(0) in ("IN", "OUT"):
        tokens = tokens[1:]
    sign = tokens.find(["=>", ":=", *(["="] if traits.family == "tsql" else [])])
    if sign == len(tokens):
        return variables.value(tokens, traits)
    return exp.Kwarg(this=exp.var(variables.name_of(tokens)), expression=variables.value(tokens[sign + 1 :], traits))


def dynamic(tokens: Tokens, traits: Traits) -> list[Step]:
    """What follows EXECUTE or EXECUTE IMMEDIATE: the SQL, and then INTO and USING in any order."""
    clauses = [*variables.INTO, "USING", "RETURNING", "RETURN", *(["AT"] if traits.family == "tsql" else [])]

    def after(*words: str) -> Tokens:
        start = tokens.find(words) + 1
        return tokens[start + (tokens.word(start) == "STRICT") : tokens.find(clauses, start)]

    text = tokens[: tokens.find(clauses)]
    if traits.family == "postgres" and (prepared := matched(r"(?!FORMAT |CONCAT)(<word> )<brackets> $", text)):
        text = prepared[1]
    text, *given = text.inside(0).split() if traits.family == "tsql" and text.word(0) == "(" else [text]
    using = after("USING")
    given += (using.inside(0) if using.word(0) == "(" and traits.name == "snowflake" else using).split()
    step = Dynamic(tokens.line(), variables.value(text, traits), [_bound(each, traits) for each in given])
    if "AT" in clauses and (server := after("AT")):
        step.server = server.items[-1].text
    targets = after(*variables.INTO)
    return [Capture(tokens.line(), [step], variables.assigning(targets)) if targets else step]


def _bound(tokens: Tokens, traits: Traits) -> exp.Expr:
    if len(tokens) > 2 and tokens.words[-2] == "AS":
        return exp.Kwarg(this=exp.var(tokens.items[-1].text), expression=variables.value(tokens[:-2], traits))
    return argument(tokens, traits)


def _unnamed(given: exp.Expr) -> exp.Expr:
    return (given.expression if isinstance(given, exp.Kwarg) else given).unnest()


def _renamed(line: int, given: list[exp.Expr], traits: Traits) -> list[Step]:
    """Without a type, sp_rename may be about any object. One whose name begins as a constraint's is passed over."""
    values = {
        each.this.name.lstrip("@") if isinstance(each, exp.Kwarg) else name: _unnamed(each)
        for name, each in zip(_ARGUMENTS_OF_RENAME, given, strict=False)
    }
    if not all(isinstance(each, exp.Literal | exp.National | exp.Column) for each in values.values()):
        raise built_at_run_time()
    old, new, kind = (values[name].name if name in values else "" for name in _ARGUMENTS_OF_RENAME)
    table, _, last = old.rpartition(".")
    if kind.upper() == "COLUMN":
        tree = parse_quoted(f"ALTER TABLE {table} RENAME COLUMN {last} TO [{new.strip('[]')}]", traits, line)
    elif kind.upper() in ("", "OBJECT") and not re.match(r"(?i)\[?(?:pk|fk|df|ck|uq|uk|ix)_", last):
        renamed = f"{table}.[{new.strip('[]')}]".lstrip(".")
        tree = parse_quoted(f"ALTER TABLE {old} RENAME TO {renamed}", traits, line)
    else:
        return []
    return [Plain(line, tree)]
