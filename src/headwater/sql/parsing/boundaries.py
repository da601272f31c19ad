"""Finds where a statement ends. T-SQL needs no semicolons, so there it is where the next one begins."""

from collections.abc import Container

from headwater.sql.parsing.tokens import Tokens

_ALWAYS_BEGIN = frozenset(
    [
        "BEGIN",
        "BREAK",
        "CLOSE",
        "COMMIT",
        "CONTINUE",
        "CREATE",
        "DEALLOCATE",
        "DECLARE",
        "DBCC",
        "ELSE",
        "END",
        "GOTO",
        "GRANT",
        "PRINT",
        "RAISERROR",
        "RETURN",
        "REVOKE",
        "ROLLBACK",
        "SAVE",
        "TRUNCATE",
        "USE",
        "WAITFOR",
        "WHILE",
        "BULK",
        "OPEN",
    ]
)
_WRITES = frozenset(["INSERT", "UPDATE", "DELETE", "MERGE"])
_BEFORE_AN_INNER_SELECT = frozenset(["UNION", "ALL", "EXCEPT", "INTERSECT", "AS", "FOR"])
_OBJECTS = frozenset(
    [
        "TABLE",
        "VIEW",
        "PROC",
        "PROCEDURE",
        "FUNCTION",
        "INDEX",
        "SCHEMA",
        "TRIGGER",
        "COLUMN",
        "CONSTRAINT",
        "DATABASE",
        "TYPE",
    ]
)
_OPENERS: dict[str, Container[str]] = {
    "CREATE": {"OR", "TEMP", "TEMPORARY", "EXTERNAL", "MATERIALIZED", "TRANSIENT", "UNLOGGED", "DYNAMIC", *_OBJECTS},
    "INSERT": ("INTO", "OVERWRITE", "IGNORE"),
    "MERGE": ("INTO",),
    "COPY": ("INTO",),
    "DELETE": ("FROM",),
    "USE": ("DATABASE", "SCHEMA", "CATALOG"),
    **dict.fromkeys(["ALTER", "DROP", "TRUNCATE"], ("TABLE", "VIEW", "TASK", "PIPE", "STREAM")),
    **dict.fromkeys(["UPDATE", "SELECT", "WITH"], ()),
}
"""The words that begin a statement, each with those that must follow it."""
_BEFORE_A_PART = frozenset([
    "AS", "THEN", "ELSE", "DO", "FOR", "ON", "OR", "IS", "IN", "BEGIN", "LOOP", "ROW", "USING", "UNION", "EXCEPT",
    "INTERSECT", "SHOW", "=", ":=", ",",
])  # fmt: skip
_BEFORE_A_QUERY = frozenset(["UNION", "EXCEPT", "INTERSECT", "MINUS", "|>", "->>"])
_HOLDERS = frozenset([
    "EXPLAIN", "DESC", "DESCRIBE", "PREPARE", "FROM", "FORALL", "DECLARE", "CURSOR", "LOCKING", "LOCK", "IF",
    "WHILE", "FOR", "WHEN",
])  # fmt: skip
_HOLDING_OBJECTS = frozenset(["PROCEDURE", "FUNCTION", "TRIGGER", "RULE", "EVENT", "TASK", "MACRO", "FLOW", "ALERT"])
_WITHOUT_QUERY = frozenset([
    "USE", "DROP", "TRUNCATE", "GRANT", "REVOKE", "OPTIMIZE", "VACUUM", "MSCK", "REFRESH", "COMMIT", "COMMENT",
    "SHOW", "RESET", "CALL", "SET",
])  # fmt: skip


def statement_end(tokens: Tokens, start: int, family: str) -> int:
    if family == "tsql":
        return _tsql_end(tokens, start, tokens.word(start))
    try:
        end = tokens.words.index(";", start)
    except ValueError:
        end = len(tokens)
    openers = (index for index, word in enumerate(tokens.words[start + 1 : end], start + 1) if word in _OPENERS)
    may_hold_another = any(tokens.word(i - 1) != "(" and tokens.line(i) != tokens.line(i - 1) for i in openers)
    return _end_without_semicolon(tokens, start, end) if may_hold_another else end


def _end_without_semicolon(tokens: Tokens, start: int, end: int) -> int:
    """The first line that can only begin another statement, or else `end`."""
    verb = tokens.word(start).partition(" ")[0]
    awaits_query = verb not in _WITHOUT_QUERY
    for index in tokens.outermost(start):
        word = tokens.word(index)
        if index >= end or verb in _HOLDERS or (verb in ("CREATE", "ALTER") and word in _HOLDING_OBJECTS):
            break
        if verb == "WITH" and (word in ("FROM", "SELECT") or word in _WRITES):
            verb = word
        elif index > start and word in _OPENERS and _opens_statement(tokens, index, verb, awaits_query):
            return index
        awaits_query = word in _BEFORE_A_QUERY or (awaits_query and word != "SELECT")
    return end


def _opens_statement(tokens: Tokens, index: int, verb: str, awaits_query: bool) -> bool:
    word, before, after = (tokens.word(index + step) for step in (0, -1, 1))
    is_right = verb in ("GRANT", "REVOKE", "DENY", "AUDIT") and (before == verb or after in (",", "ON"))
    is_part = before in _BEFORE_A_PART and (verb, before) != ("SET", "ON")
    if is_right or is_part or tokens.line(index) == tokens.line(index - 1):
        return False
    if word in ("SELECT", "WITH"):
        return not awaits_query and (word == "SELECT" or _begins_cte(tokens, index))
    if word == "UPDATE":
        name_end = tokens.name_end(index + 1)
        return after != "SET" and "SET" in tokens.words[name_end : name_end + 3]
    return after in _OPENERS[word]


def is_batch_end(tokens: Tokens, index: int) -> bool:
    """GO is a separator only on a line of its own, or with a count."""
    if tokens.word(index) != "GO":
        return False
    line, after = tokens.line(index), tokens.word(index + 1)
    starts_line = index == 0 or tokens.line(index - 1) < line or tokens.word(index - 1) == ";"
    return starts_line and (
        index + 1 == len(tokens) or after == ";" or after.isdigit() or tokens.line(index + 1) > line
    )


def _tsql_end(tokens: Tokens, start: int, verb: str) -> int:
    has_body = False
    for index in tokens.outermost(start):
        word, before, after = tokens.words[index], tokens.word(index - 1), tokens.word(index + 1)
        before = "" if tokens.word(index - 2) == "@" else before
        if word == ";":
            return index
        if index == start:
            continue
        is_inline_function = before == verb == "RETURN" and tokens.word(start - 1) == "AS"
        if is_inline_function or (verb == "WITH" and (word == "SELECT" or word in _WRITES)):
            verb = word
        elif verb in ("GRANT", "REVOKE", "DENY") and before in (verb, ","):
            continue
        elif word in _ALWAYS_BEGIN or is_batch_end(tokens, index) or (after == ":" and word.isidentifier()):
            return index
        elif word in ("SELECT", "VALUES", "EXEC", "EXECUTE"):
            if verb == "INSERT" and not has_body:
                has_body = True
            elif (
                word != "VALUES"
                and before not in _BEFORE_AN_INNER_SELECT
                and not _ends_ctes(tokens, verb, index, has_body)
            ):
                return index
            else:
                has_body = has_body or word == "SELECT"
        elif word == "SET":
            if verb == "UPDATE" and not has_body:
                has_body = True
            elif before not in ("UPDATE", "DELETE") and not (verb == "ALTER" and after == "("):
                return index
        elif word == "WITH":
            if _begins_cte(tokens, index) and before not in ("AS", "FOR"):
                return index
        elif _begins_other(word, before, after, verb):
            return index
    return len(tokens)


def _ends_ctes(tokens: Tokens, verb: str, index: int, has_body: bool) -> bool:
    """In CREATE VIEW v AS WITH c AS (...) SELECT, the SELECT is not a new statement."""
    if verb not in ("CREATE", "ALTER", "DECLARE") or has_body or tokens.word(index - 1) != ")":
        return False
    depth = 0
    for back in range(index - 1, 0, -1):
        depth += (tokens.words[back] == ")") - (tokens.words[back] == "(")
        if not depth:
            return tokens.words[back - 1] == "AS"
    return False


def _begins_cte(tokens: Tokens, index: int) -> bool:
    if tokens.word(index + 1) == "(":
        return False
    after = index + 2
    if tokens.word(after) == "(":
        after = tokens.find([")"], after) + 1
    return tokens.word(after) == "AS" and tokens.word(after + 1) == "("


def _begins_other(word: str, before: str, after: str, verb: str) -> bool:
    if word in _WRITES:
        return verb == "SET" or (
            before not in ("THEN", "FOR", "ON", "BULK", "AFTER", "BEFORE")
            and after != "JOIN"
            and not (word == "UPDATE" and after == "(")
        )
    if word in ("ALTER", "DROP"):
        return before != "OR" and not (verb == "ALTER" and after in ("COLUMN", "CONSTRAINT"))
    if word == "IF":
        return before not in _OBJECTS
    if word == "FETCH":
        return before not in ("ROW", "ROWS")
    return word == "THROW" and (after.isdigit() or after in (";", "END"))
