"""Reads one statement that is not a block, with sqlglot's parser where that can take it."""

from sqlglot import exp

from headwater.sql.dialects import Traits
from headwater.sql.gaps import unparsable, unsupported
from headwater.sql.parsing.commands import clickhouse, databricks, snowflake
from headwater.sql.parsing.commands.attachments import attachments
from headwater.sql.parsing.commands.definitions import read_definition
from headwater.sql.parsing.commands.plain import plain
from headwater.sql.parsing.commands.transfers import read_transfer
from headwater.sql.parsing.commands.writes import read_write
from headwater.sql.parsing.parser import parse_table
from headwater.sql.parsing.procedural import calls, cursors, variables
from headwater.sql.parsing.repairs.patterns import matched
from headwater.sql.parsing.steps import Assign, Listing, Rename, Return, Step, Use
from headwater.sql.parsing.tokens import Tokens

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
        *("AUDIT", "BACKUP", "CHECK", "CLEAR", "DISABLE", "ENABLE", "FSCK", "KILL", "LISTEN", "NOAUDIT", "PURGE"),
        *("READTEXT", "REASSIGN", "RECONFIGURE", "REORG", "REPAIR", "RESTORE", "REVERT", "RM", "SECURITY", "SETUSER"),
        *("SHUTDOWN", "SYNC", "SYSTEM", "UNDROP", "UNLISTEN", "FLASHBACK", "INVALIDATE", "COMPUTE", "CANCEL"),
        *("CHANGE", "CHECKSUM", "CONVERT", "GENERATE", "HANDLER", "HELP", "MOVE", "RELOAD", "STOP", "XA"),
    ]
)
_OTHERS_WITHOUT_LINEAGE = r"UPDATE STATISTICS |IMPORT FOREIGN |EXPORT (?:MODEL|TABLE METADATA) |SYSTEM\$\w+ "
_LISTINGS = ("SHOW", "DESC", "DESCRIBE", "LIST", "LS")
_OWN_STATEMENTS = {"spark": databricks.read, "snowflake": snowflake.read, "clickhouse": clickhouse.read}


def read_statement(tokens: Tokens, traits: Traits, declared: set[str]) -> list[Step]:
    return _statement(tokens, traits, declared) + attachments(tokens, traits)


def _statement(tokens: Tokens, traits: Traits, declared: set[str]) -> list[Step]:
    verb, line = tokens.word(0).partition(" ")[0], tokens.line()
    if assignment := variables.assignment(tokens, traits, declared):
        return [assignment]
    if (read_own := _OWN_STATEMENTS.get(traits.family)) and (steps := read_own(tokens, traits)) is not None:
        return steps
    if (transfer := read_transfer(tokens, traits)) is not None:
        return transfer
    if verb == "OPEN":
        return cursors.opening(tokens[1:], traits)
    if verb in _LISTINGS:
        return [Listing(line)]
    if verb == "ASSERT" and "SELECT" in tokens.words:
        condition = tokens[1 : tokens.find(["AS", ","])]
        return [plain(tokens.made("SELECT") + condition, traits)]
    if verb in _WITHOUT_LINEAGE or matched(_OTHERS_WITHOUT_LINEAGE, tokens[:3]):
        return []
    match verb:
        case "RETURN":
            value = tokens[1 + (tokens.word(1) in ("QUERY", "NEXT")) :]
            value = value.inside(1) if value.word(0) == "TABLE" else value
            if value.word(0) == "EXECUTE":
                return [*cursors.filling("(result)", value, traits), Return(line, exp.Placeholder(this="(result)"))]
            return [Return(line, variables.value(value, traits).unnest() if value else None)]
        case "PIPE" if tokens.word(1) == "ROW":
            return [Return(line, variables.value(tokens[2:], traits).unnest())]
        case "PERFORM":
            return [plain(tokens.made("SELECT") + tokens[1:], traits)]
        case "CALL":
            return calls.call(tokens[1:], traits)
        case "SET":
            return variables.setting(tokens[1:], traits, declared)
        case "LET":
            return variables.declaration(tokens[1:], traits)
        case "FETCH":
            return cursors.fetch(tokens)
        case "USE":
            return _use(tokens, traits)
        case "RENAME":
            return [
                _rename(each, traits)
                for each in tokens[1 + (tokens.word(1) in ("TABLE", "VIEW", "OBJECT", "DICTIONARY")) :].split()
            ]
        case "PREPARE" if tokens.word(2) == "FROM":
            return [Assign(line, [variables.name_of(tokens[1:])], variables.value(tokens[3:], traits))]
        case "PREPARE" if traits.family == "postgres":
            return _prepared(tokens, traits, declared)
        case "PREPARE":
            raise unsupported("A prepared statement", anywhere=True)
        case "CREATE" | "ALTER" | "DROP":
            return read_definition(tokens, traits)
        case "SELECT" | "WITH" if not variables.INTO.isdisjoint(tokens.words) and tokens.find(
            ["INSERT", "MERGE", "UPDATE", "DELETE"]
        ) >= tokens.find(["FOR"]):
            if assignment := variables.select_into(tokens, traits, declared):
                return [assignment]
    if calls.is_bare_call(tokens, traits):
        return calls.call(tokens, traits)
    return read_write(tokens, traits)


def _prepared(tokens: Tokens, traits: Traits, declared: set[str]) -> list[Step]:
    """It counts where it is prepared, so that EXECUTE of its name runs an empty text."""
    statement = tokens[tokens.find(["AS"]) + 1 :]
    name = Assign(tokens.line(), [variables.name_of(tokens[1:])], exp.Literal.string(";"))
    return [*_statement(statement, traits, declared), name] if statement else []


def _rename(tokens: Tokens, traits: Traits) -> Rename:
    to = tokens.find(["TO"])
    if to in (0, len(tokens)):
        raise unparsable()
    return Rename(
        tokens.line(), parse_table(tokens[:to], traits), parse_table(tokens[to + 1 : tokens.name_end(to + 1)], traits)
    )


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
