"""Reads CREATE, ALTER and DROP."""

from contextlib import suppress

from sqlglot import exp

from headwater.sql.dialects import Traits, traits_of
from headwater.sql.gaps import StatementError, unparsable, unsupported
from headwater.sql.parsing.commands.plain import plain
from headwater.sql.parsing.parser import parse_table
from headwater.sql.parsing.repairs.definitions import (
    created_name,
    creates_temporary,
    essential_actions,
    essential_create,
    has_query,
)
from headwater.sql.parsing.repairs.patterns import filled, matched, rewritten
from headwater.sql.parsing.steps import Attach, Mirror, Rename, Step, Unreadable
from headwater.sql.parsing.tokens import Tokens
from headwater.sql.results import ProblemKind

_TABLES = ("TABLE", "VIEW")
_NOT_FOLLOWED = frozenset(["MODEL", "PIPE", "STREAM", "RULE", "EVENT"])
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
_AFTER_THE_NAME = frozenset(["ON", "FOR", "ADD", "REMOVE", "SET", "AS", "FROM", "WITH", "(", "IF"])
_MOVES_TABLES = r"ALTER <word> (?:IF EXISTS )?<name> (SWAP WITH |RENAME TO )"
_RESHAPING = {"RENAME", "SWAP", "ADD", "DROP", "CHANGE", "MODIFY", "TYPE", "APPEND", "EXCHANGE", "SWITCH"}


def read_definition(tokens: Tokens, traits: Traits) -> list[Step]:
    kind = _kind(tokens)
    if tokens.word(kind) not in _TABLES or tokens.words[kind : kind + 3] == ["VIEW", "LOG", "ON"]:
        return _other_object(tokens, kind, traits)
    try:
        return _alter(tokens, kind, traits) if tokens.word(0) == "ALTER" else _create_or_drop(tokens, kind, traits)
    except StatementError as error:
        if kind + 1 >= len(tokens) or not creates_temporary(tokens, kind):
            raise
        return [
            error.at(tokens.line()),
            Unreadable(tokens.line(), parse_table(tokens[created_name(tokens, kind)], traits)),
        ]


def _kind(tokens: Tokens) -> int:
    """The index of the word that says what kind of object it is about."""
    known = {*_TABLES, *_OTHER_OBJECTS, *_NOT_FOLLOWED, "SYNONYM"}
    kind = tokens.find(known | _AFTER_THE_NAME)
    if "DEFINER" in tokens.words[:kind]:  # MySQL's CURRENT_USER() has brackets
        return tokens.find(known)
    return kind + (tokens.words[kind : kind + 2] == ["EVENT", "TABLE"])


def _other_object(tokens: Tokens, kind: int, traits: Traits) -> list[Step]:
    """Whatever its kind and its syntax, it can hold lineage only by a query, a write or a copy."""
    word = tokens.word(kind)
    if word in ("DATABASE", "SCHEMA") and (moved := matched(_MOVES_TABLES, tokens)):
        raise unsupported(f"ALTER {word} … {moved[1].word(0)}, which moves all its tables,")
    if tokens.word(0) != "CREATE":
        return []
    if word == "SYNONYM" and (found := matched(r"(?:IF NOT EXISTS )?(<name> )FOR (<name> )", tokens[kind + 1 :])):
        name, source = (parse_table(each, traits) for each in found[1:])
        return [Mirror(tokens.line(), name, source, may_be_other=True)]
    if word == "MODEL" and traits.family == "bigquery" and has_query(tokens):  # its columns are what it learns from
        query = tokens[tokens.find(["AS"]) + 1 :]
        if parts := matched(r"\( TRAINING_DATA AS ", query):
            query = query.inside(len(parts[0]))
        return [plain(filled(r"CREATE TABLE \1 AS \2", tokens, tokens[created_name(tokens, kind)], query), traits)]
    if word in _OTHER_OBJECTS:
        holds_lineage = "CLONE" in tokens.words
    else:
        holds_lineage = bool(
            matched(r".*?(?<![^ ])(?:SELECT .*FROM|(?:INSERT|MERGE|COPY) INTO|UPDATE <name> SET|DO CALL) ", tokens)
        )
    if holds_lineage:
        raise unsupported(f"CREATE {word}" if word in _OTHER_OBJECTS | _NOT_FOLLOWED else "This form of CREATE")
    return []


def _create_or_drop(tokens: Tokens, kind: int, traits: Traits) -> list[Step]:
    if "RECURSIVE" in tokens.words[:kind]:
        name, query = tokens[created_name(tokens, kind)], tokens[tokens.find(["AS"]) + 1 :]
        columns = tokens.inside(created_name(tokens, kind).stop)
        head = tokens[:1] + (tokens.made("TEMPORARY") if creates_temporary(tokens, kind) else tokens[:0])
        template = r"\1 VIEW \2 AS WITH RECURSIVE \3 ( \4 ) AS ( \5 ) SELECT * FROM \3"
        return [plain(filled(template, tokens, head, name, name[-1:], columns, query), traits)]
    attached = _attached(tokens[kind + 1 :], traits)
    try:
        step = plain(tokens, traits)
        if isinstance(step.tree, exp.Create) and not step.tree.expression and has_query(tokens):
            raise unparsable()  # the query was taken for an option
        return [step, *attached]
    except StatementError as error:
        if error.kind is not ProblemKind.PARSE:
            raise
        if tokens.word(0) == "DROP":
            essential: Tokens | None = (
                tokens[:1] + tokens[kind : tokens.name_end(kind + 1 + 2 * (tokens.word(kind + 1) == "IF"))]
            )
        else:
            tokens = rewritten(tokens, [(r"((?:TABLE|VIEW) )(<name> )(IF NOT EXISTS )", r"\1 \3 \2")])
            essential = essential_create(tokens, kind)
        if not essential:
            raise
        return [plain(essential, traits), *attached]


def _alter(tokens: Tokens, kind: int, traits: Traits) -> list[Step]:
    if tokens.word(kind) == "VIEW" and tokens.word(tokens.find(["AS"]) + 1) in ("SELECT", "WITH", "("):
        return _create_or_drop(tokens.made("CREATE") + tokens[1:], kind, traits)
    if tokens.words[-3:-1] == ["SET", "SCHEMA"]:
        return [_moved(tokens[kind + 1 :], traits)]
    start = kind + 1
    while tokens.word(start) in ("IF", "EXISTS", "ONLY"):
        start += 1
    name, actions = tokens[start : tokens.name_end(start)], tokens[tokens.name_end(start) :]
    if found := matched(r"APPEND FROM (<name> )|(?:ATTACH|REPLACE) PARTITION .*FROM (<name> )$", actions):
        return [_copied(found[1] + found[2], name, traits)]
    if found := matched(r"(?:SWITCH (?:PARTITION .*?)?TO|MOVE PARTITION .*TO TABLE) (<name> )", actions):
        return [_copied(name, found[1], traits)]
    if found := matched(r"EXCHANGE (?:SUB)?PARTITION .*WITH TABLE (<name> )", actions):
        return [_copied(found[1], name, traits)]
    if attached := _attached(tokens[kind + 1 :], traits):
        return attached
    if _RESHAPING.isdisjoint(tokens.words) and {"NULL", "DEFAULT"}.isdisjoint(tokens.words):
        return []
    with suppress(StatementError):
        step = plain(tokens, traits)
        if not step.tree.find(exp.Command):
            return [step]
    return [_altered(name, action, traits) for action in essential_actions(actions)]


def _altered(name: Tokens, action: Tokens, traits: Traits) -> Step:
    """The action is in standard SQL, but the table's name may not be."""
    step = plain(filled(r"ALTER TABLE T \1", action, action), traits if action.word(0) == "SWAP" else traits_of("ansi"))
    step.tree.set("this", parse_table(name, traits))
    return step


def _copied(source: Tokens, target: Tokens, traits: Traits) -> Step:
    return plain(filled(r"INSERT INTO \1 BY NAME SELECT * FROM \2", source, target, source), traits)


def _attached(tokens: Tokens, traits: Traits) -> list[Step]:
    """After TABLE: `child PARTITION OF parent`, or `parent ATTACH PARTITION child`."""
    start = 0
    while tokens.word(start) in ("IF", "NOT", "EXISTS", "ONLY"):
        start += 1
    end = tokens.name_end(start)
    words = tokens.word(end), tokens.word(end + 1)
    if words not in (("PARTITION", "OF"), ("ATTACH", "PARTITION")) or traits.family != "postgres":
        return []
    first, second = (parse_table(tokens[at : tokens.name_end(at)], traits) for at in (start, end + 2))
    return [Attach(tokens.line(), first, second) if words[1] == "OF" else Attach(tokens.line(), second, first)]


def _moved(tokens: Tokens, traits: Traits) -> Rename:
    """After TABLE: `name SET SCHEMA other`."""
    old = parse_table(tokens[2 * (tokens.word(0) == "IF") : -3], traits)
    new = old.copy()
    new.set("db", parse_table(tokens[-1:], traits).this)
    return Rename(tokens.line(), old, new)
