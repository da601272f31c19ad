"""Reads one statement that is not a block, with sqlglot's parser where that can take it."""

from contextlib import suppress

from sqlglot import exp

from headwater.sql.dialects import Traits
from headwater.sql.gaps import StatementError, unparsable, unsupported
from headwater.sql.parsing.commands.attachments import attachments
from headwater.sql.parsing.commands.transfers import read_transfer
from headwater.sql.parsing.parser import parse_table, parse_tree, parse_value
from headwater.sql.parsing.procedural import signatures, variables
from headwater.sql.parsing.repairs.writes import (
    created_name,
    creates_temporary,
    essential_create,
    repaired,
    with_explicit_unnests,
)
from headwater.sql.parsing.steps import Assign, Attach, Plain, Rename, Return, Step, Unreadable, Use
from headwater.sql.parsing.tokens import Tokens
from headwater.sql.results import ProblemKind

_WITHOUT_LINEAGE = frozenset(
    [
        "ABORT",
        "ANALYZE",
        "ASSERT",
        "ATTACH",
        "BEGIN",
        "BREAK",
        "CHECKPOINT",
        "CLOSE",
        "CLUSTER",
        "COMMENT",
        "COMMIT",
        "CONTINUE",
        "DBCC",
        "DEALLOCATE",
        "DENY",
        "DESC",
        "DESCRIBE",
        "DETACH",
        "DISCARD",
        "END",
        "EXIT",
        "FLUSH",
        "GET",
        "GOTO",
        "GRANT",
        "INSTALL",
        "ITERATE",
        "LEAVE",
        "LIST",
        "LOAD",
        "LOCK",
        "MSCK",
        "NOTIFY",
        "NULL",
        "OPEN",
        "OPTIMIZE",
        "PRAGMA",
        "PUT",
        "RAISERROR",
        "REFRESH",
        "REINDEX",
        "RELEASE",
        "REMOVE",
        "RESET",
        "RESIGNAL",
        "REVOKE",
        "ROLLBACK",
        "SAVE",
        "SAVEPOINT",
        "SHOW",
        "SIGNAL",
        "START",
        "THROW",
        "UNCACHE",
        "UNLOCK",
        "UNSET",
        "VACUUM",
        "WAITFOR",
        "ADD",
        "COLLECT",
    ]
)
_OTHER_OBJECTS = frozenset(
    [
        "CATALOG",
        "DATABASE",
        "DOMAIN",
        "EXTENSION",
        "FILE",
        "FORMAT",
        "FUNCTION",
        "INDEX",
        "INTEGRATION",
        "MACRO",
        "NAMESPACE",
        "POLICY",
        "PROC",
        "PROCEDURE",
        "ROLE",
        "SCHEMA",
        "SECRET",
        "SEQUENCE",
        "SERVER",
        "SESSION",
        "STAGE",
        "STATISTICS",
        "TAG",
        "TASK",
        "TRIGGER",
        "TYPE",
        "USER",
        "VOLUME",
        "WAREHOUSE",
    ]
)
_NOT_FOLLOWED = frozenset(["MODEL", "PIPE", "STREAM", "SYNONYM", "RULE", "EVENT"])
_STATEMENTS = (
    *(exp.Query, exp.Values, exp.Pivot, exp.Insert, exp.MultitableInserts, exp.Update, exp.Delete, exp.Merge),
    *(exp.Create, exp.Drop, exp.Alter, exp.TruncateTable, exp.Cache),
)
_RESHAPING = {"RENAME", "SWAP", "ADD", "DROP", "CHANGE", "MODIFY", "TYPE", "APPEND", "EXCHANGE", "SWITCH"}


def read_statement(tokens: Tokens, traits: Traits, declared: set[str]) -> list[Step]:
    return _statement(tokens, traits, declared) + attachments(tokens, traits)


def _statement(tokens: Tokens, traits: Traits, declared: set[str]) -> list[Step]:
    verb, line = tokens.word(0).partition(" ")[0], tokens.line()
    if (transfer := read_transfer(tokens, traits)) is not None:
        return transfer
    if tokens.word(1) == ":=" or (tokens.word(1) == "=" and variables.name_of(tokens) in declared):
        return [Assign(line, [variables.name_of(tokens)], parse_value(tokens[2:], traits))]
    if variables.is_new_value(tokens):
        return [
            Assign(line, [variables.target_of(tokens)], parse_value(tokens[tokens.find([":=", "="]) + 1 :], traits))
        ]
    if verb == "OPEN" and tokens.find(["FOR"]) < len(tokens):
        query = tokens[tokens.find(["FOR"]) + 1 :]
        return [Assign(line, [variables.name_of(tokens[1:])], _query(query, traits), is_row=True)]
    if verb == "ASSERT" and "SELECT" in tokens.words:
        condition = tokens[1 : tokens.find(["AS", ","])]
        return [_plain(tokens.made("SELECT") + condition, traits)]
    if verb in _WITHOUT_LINEAGE or tokens.word(0) == "UPDATE STATISTICS":
        return []
    match verb:
        case "RETURN":
            value = tokens[1 + (tokens.word(1) in ("QUERY", "NEXT")) :]
            value = value.inside(1) if value.word(0) == "TABLE" else value
            return [Return(line, _query(value, traits) if value else None)]
        case "PERFORM":
            return [_plain(tokens.made("SELECT") + tokens[1:], traits)]
        case "CALL":
            return [signatures.call(tokens[1:], traits)]
        case "SET":
            return variables.setting(tokens[1:], traits, declared)
        case "LET":
            return variables.declaration(tokens[1:], traits)
        case "FETCH":
            return variables.fetch(tokens)
        case "USE":
            return _use(tokens, traits)
        case "RENAME":
            return [_rename(each, traits) for each in tokens[1 + (tokens.word(1) in ("TABLE", "VIEW")) :].split()]
        case "PREPARE":
            raise unsupported("A prepared statement", anywhere=True)
        case "CREATE" | "ALTER" | "DROP":
            try:
                return _definition(tokens, traits)
            except StatementError as error:
                kind = tokens.find(["TABLE", "VIEW"])
                if kind + 1 >= len(tokens) or not creates_temporary(tokens, kind):
                    raise
                return [error.at(line), Unreadable(line, parse_table(tokens[created_name(tokens, kind)], traits))]
        case "SELECT" | "WITH" if "INTO" in tokens.words and tokens.find(["INSERT", "MERGE"]) == len(tokens):
            if assignment := variables.select_into(tokens, traits, declared):
                return [assignment]
    tokens, problems = repaired(tokens, traits)
    return [_plain(tokens, traits), *problems]


def _query(tokens: Tokens, traits: Traits) -> exp.Expr:
    """Or an expression."""
    if tokens.word(0) == "EXECUTE":
        raise unsupported("SQL that is built at run time", anywhere=True)
    return parse_value(tokens, traits).unnest()


def _plain(tokens: Tokens, traits: Traits) -> Plain:
    if traits.family == "bigquery" and "OFFSET" in tokens.words:
        tokens = with_explicit_unnests(tokens)
    tree = parse_tree(tokens, traits)
    if not isinstance(tree, _STATEMENTS) or (isinstance(tree, exp.Select) and not tree.expressions):
        raise unparsable()
    return Plain(tokens.line(), tree)


def _definition(tokens: Tokens, traits: Traits) -> list[Step]:
    kind = tokens.find({"TABLE", "VIEW", *_OTHER_OBJECTS, *_NOT_FOLLOWED})
    verb, word = tokens.word(0), tokens.word(kind)
    if verb == "CREATE" and (word in _NOT_FOLLOWED or (word in _OTHER_OBJECTS and "CLONE" in tokens.words)):
        raise unsupported(f"CREATE {word}")
    if "RECURSIVE" in tokens.words[:kind]:
        raise unsupported("A recursive view")
    if (
        verb == "ALTER"
        and word == "TABLE"
        and (append := tokens.find(["APPEND"])) < tokens.find(["FROM"]) < len(tokens)
    ):
        target, source = tokens[kind + 1 : append], tokens[append + 1 : tokens.name_end(append + 2)]
        return [_plain(tokens.made("INSERT INTO") + target + tokens.made("BY NAME SELECT *") + source, traits)]
    if word in _OTHER_OBJECTS or word in _NOT_FOLLOWED:
        return []
    if verb == "ALTER" and word == "VIEW" and tokens.word(tokens.find(["AS"]) + 1) in ("SELECT", "WITH", "("):
        tokens, verb = tokens.made("CREATE") + tokens[1:], "CREATE"
    if verb == "ALTER" and tokens.words[-3:-1] == ["SET", "SCHEMA"]:
        return [_moved(tokens[kind + 1 :], traits)]
    attached = _attached(tokens[kind + 1 :], traits) if word == "TABLE" and traits.family == "postgres" else []
    if verb == "ALTER" and _RESHAPING.isdisjoint(tokens.words) and not {"NULL", "DEFAULT"}.isdisjoint(tokens.words):
        with suppress(StatementError):  # it makes no lineage, so it is no gap
            step = _plain(tokens, traits)
            if step.tree.find(exp.AlterColumn) and not step.tree.find(exp.Command):
                return [step]
    if verb == "ALTER" and (attached or _RESHAPING.isdisjoint(tokens.words)):
        return attached
    try:
        return [_plain(tokens, traits), *attached]
    except StatementError as error:
        if error.kind is not ProblemKind.PARSE or not word:
            raise
        if (
            verb == "ALTER"
            and not {"CONSTRAINT", "PARTITION", "POLICY"}.isdisjoint(tokens.words)
            and "TABLE" not in tokens.words[2:]
        ):
            return []
        if verb != "CREATE" or not (essential := essential_create(tokens, kind)):
            raise
        return [_plain(essential, traits), *attached]


def _attached(tokens: Tokens, traits: Traits) -> list[Step]:
    """After TABLE: `child PARTITION OF parent`, or `parent ATTACH PARTITION child`."""
    start = 0
    while tokens.word(start) in ("IF", "NOT", "EXISTS", "ONLY"):
        start += 1
    end = tokens.name_end(start)
    words = tokens.word(end), tokens.word(end + 1)
    if words not in (("PARTITION", "OF"), ("ATTACH", "PARTITION")):
        return []
    first, second = (parse_table(tokens[at : tokens.name_end(at)], traits) for at in (start, end + 2))
    return [Attach(tokens.line(), first, second) if words[1] == "OF" else Attach(tokens.line(), second, first)]


def _moved(tokens: Tokens, traits: Traits) -> Rename:
    """After TABLE: `name SET SCHEMA other`."""
    old = parse_table(tokens[2 * (tokens.word(0) == "IF") : -3], traits)
    new = old.copy()
    new.set("db", parse_table(tokens[-1:], traits).this)
    return Rename(tokens.line(), old, new)


def _rename(tokens: Tokens, traits: Traits) -> Rename:
    to = tokens.find(["TO"])
    if to in (0, len(tokens)):
        raise unparsable()
    return Rename(tokens.line(), parse_table(tokens[:to], traits), parse_table(tokens[to + 1 :], traits))


def _use(tokens: Tokens, traits: Traits) -> list[Step]:
    kind = tokens.word(1) if len(tokens) > 2 and tokens.word(2) not in (".", "-") else ""
    if kind not in ("", "DATABASE", "CATALOG", "SCHEMA", "NAMESPACE"):
        return []
    parts = parse_table(tokens[1 + bool(kind) :], traits).parts
    names = [part for part in parts if isinstance(part, exp.Identifier)]
    if len(names) != len(parts):
        raise unsupported("USE with a name that is decided at run time")
    if len(names) > 1:
        return [Use(tokens.line(), names[-2], names[-1])]
    if kind == "CATALOG" or (kind != "SCHEMA" and traits.family in ("snowflake", "tsql")):
        return [Use(tokens.line(), names[0], None)]
    return [Use(tokens.line(), None, names[0])]
