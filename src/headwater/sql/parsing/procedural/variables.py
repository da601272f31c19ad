"""Reads the statements that declare and set variables and cursors."""

from sqlglot import exp

from headwater.sql.dialects import Traits
from headwater.sql.gaps import StatementError
from headwater.sql.parsing.internals import TokenType
from headwater.sql.parsing.parser import parse_tree, parse_value, table_named
from headwater.sql.parsing.repairs.definitions import NOT_COLUMNS, essential_create
from headwater.sql.parsing.repairs.patterns import matched
from headwater.sql.parsing.steps import NEW_ROW, Assign, CursorQuery, Plain, Shape, Step, Use
from headwater.sql.parsing.tokens import Tokens
from headwater.sql.results import ProblemKind

INTO = frozenset(["INTO", "BULK COLLECT INTO"])

_SIGNS = ("=", ":=", "DEFAULT")
_AFTER_INTO = ("FROM", "WHERE", "LIMIT", "FOR", "GROUP BY", "ORDER BY")


def value(tokens: Tokens, traits: Traits) -> exp.Expr:
    """Procedural code has expressions that SQL lacks. One without a query reads the variables that it names."""
    try:
        return parse_value(tokens, traits)
    except StatementError as error:
        if error.kind is not ProblemKind.PARSE or not tokens or "SELECT" in tokens.words:
            raise
    named = [
        (exp.Parameter if tokens.word(index - 1) in ("@", "$") else exp.Placeholder)(this=exp.var(word))
        for index, word in enumerate(tokens.words)
        if word.isidentifier() and tokens.word(index - 1) != "."
    ]
    return exp.Anonymous(this="expression", expressions=named)


def name_of(tokens: Tokens) -> str:
    if tokens.word(0) in ("@", ":") and len(tokens) > 1:
        return tokens.word(0).strip(":") + tokens.items[1].text.lower()
    return tokens.items[0].text.lower()


def is_new_value(tokens: Tokens) -> bool:
    """Whether they begin with a column of the row that a trigger is about to write."""
    return tokens[tokens.word(0) == ":" :].words[:2] == ["NEW", "."]


def target_of(tokens: Tokens) -> str:
    return NEW_ROW + tokens.items[2 + (tokens.word(0) == ":")].text if is_new_value(tokens) else name_of(tokens)


def assigning(targets: Tokens, given: exp.Expr | None = None, *, is_row: bool = False) -> Assign:
    """To a list of variables. A target can also be a field or an element, as in `totals(i).amount`."""
    each = targets.split()
    return Assign(targets.line(), [*map(target_of, each)], given, is_row, [*map(_path, each)])


def _path(target: Tokens) -> list[str]:
    return [
        target.items[index + 1].text.lower() if target.words[index] == "." else ""
        for index in (() if is_new_value(target) else target.outermost())
        if target.words[index] in (".", "(", "[")
    ]


def assignment(tokens: Tokens, traits: Traits, declared: set[str]) -> Assign | None:
    """None if the statement is of another kind."""
    if tokens.word(1) not in (":=", "=", ".", "(", "[") and tokens.word(0) != ":":
        return None
    sign = tokens.find([":=", "="])
    if tokens.word(sign) != ":=" and not (is_new_value(tokens) or name_of(tokens) in declared):
        return None
    if sign == len(tokens) or not matched(r"(?:: )?<word> (?:<brackets> |\[ [^\]]*\] |\. <word> )*+$", tokens[:sign]):
        return None
    return assigning(tokens[:sign], value(tokens[sign + 1 :], traits))


def shape(name: str, kind: Tokens, traits: Traits) -> list[Step]:
    """What a type says of a variable's fields."""
    if found := matched(r"(?:RECORD|OBJECT|TABLE) (<brackets> )", kind):
        parts = (each for each in found[1].inside(0).split() if {"FUNCTION", "PROCEDURE"}.isdisjoint(each.words))
        return [Shape(kind.line(), name, [name_of(each) for each in parts if each.word(0) not in NOT_COLUMNS])]
    if like := type_named(kind, traits):
        return [Shape(kind.line(), name, like)]
    return []


def type_named(kind: Tokens, traits: Traits) -> exp.Table | None:
    """The record type, or the table or cursor before %ROWTYPE."""
    found = matched(r"(?:CONSTANT )?(?:(?:TABLE |VARRAY <brackets> )OF )?(<name> )(?!% TYPE )", kind)
    if not found or traits.family not in ("oracle", "postgres", "tsql") or len(found[1]) > 3:
        return None
    table = table_named([each.text for each in found[1].items[::2]])
    table.meta["is_row_type"] = "ROWTYPE" in kind.words
    return table


def declaration(tokens: Tokens, traits: Traits) -> list[Step]:
    """What follows DECLARE or LET."""
    line = tokens.line()
    while tokens.word(0) in ("OR", "REPLACE", "VARIABLE") or (tokens.word(0) == "VAR" and traits.family == "spark"):
        tokens = tokens[1:]
    if tokens.words[1:3] == ["ALIAS", "FOR"]:
        return [Assign(line, [name_of(tokens)], parse_value(tokens[3:], traits))]
    if (
        traits.family == "oracle"
        and tokens.word(0) in ("TYPE", "SUBTYPE", "PRAGMA")
        and tokens.word(2) in ("IS", "(", "")
    ):
        return shape(name_of(tokens[1:]), tokens[3:], traits) if tokens.word(2) == "IS" else []
    if "CURSOR" in tokens.words[:5]:
        return _cursor(tokens, traits)
    if traits.family == "tsql":
        return [step for each in tokens.split() for step in _tsql_declaration(each, traits)]
    sign = tokens.find(_SIGNS)
    names = [name_of(tokens)]
    while tokens.word(2 * len(names) - 1) == ",":
        names.append(name_of(tokens[2 * len(names) :]))
    try:
        given = value(tokens[sign + 1 :], traits) if sign < len(tokens) else None
    except StatementError as error:  # they are still declared, or later statements would take them for columns
        return [error.at(line), Assign(line, names)]
    steps = [Assign(line, [name], given, is_row=tokens.word(1) == "RESULTSET") for name in names]
    return [*shape(names[0], tokens[1:sign], traits), *steps]


def _cursor(tokens: Tokens, traits: Traits) -> list[Step]:
    name, start = name_of(tokens[tokens.word(0) == "CURSOR" :]), tokens.find(["FOR", "IS"])
    query = tokens[start + 1 : tokens.find(["FOR"], start + 1) if traits.family == "tsql" else len(tokens)]
    declared = Assign(tokens.line(), [name])
    if not query:
        return [declared]
    opening = tokens[:start].find(["("])
    parameters = [name_of(each) for each in tokens.inside(opening).split()] if opening < start else []
    try:
        return [declared, CursorQuery(tokens.line(), name, parameters, parse_value(query, traits))]
    except StatementError as error:
        return [error.at(tokens.line()), declared]


def _tsql_declaration(tokens: Tokens, traits: Traits) -> list[Step]:
    if (table := tokens.find(["TABLE"])) < len(tokens):
        create = tokens.made("CREATE TABLE") + tokens[:2] + tokens[table + 1 :]
        return [Plain(tokens.line(), parse_tree(essential_create(create, 1) or create, traits))]
    given = tokens[tokens.find(["="]) + 1 :]
    kind = tokens[2 + (tokens.word(2) == "AS") :]
    is_own_type = kind and not given and kind.items[0].token_type in (TokenType.VAR, TokenType.IDENTIFIER)
    step = Assign(tokens.line(), [name_of(tokens)], value(given, traits) if given else None)
    return [*(shape(name_of(tokens), kind, traits) if is_own_type else ()), step]


def setting(tokens: Tokens, traits: Traits, declared: set[str]) -> list[Step]:
    """What follows SET: a variable, the default schema, or an option that is of no interest."""
    is_variable = tokens.word(0) in ("VARIABLE", "VAR") or traits.name == "snowflake"
    tokens = tokens[tokens.word(0) in ("VARIABLE", "VAR", "SESSION", "LOCAL") :]
    if tokens.word(0) in ("SEARCH_PATH", "SCHEMA") or tokens.words[:3] == ["@", "@", "DATASET_ID"]:
        values = [each for each in tokens.items[1:] if each.text.upper() not in ("TO", "=", "@", "DATASET_ID", ",")]
        schemas = [(name.strip(), each) for each in values for name in each.text.split(",") if "$user" not in name]
        later = tuple(name for name, _ in schemas[1:] if name and not name.lower().startswith("pg_"))
        return [
            Use(tokens.line(), None, exp.Identifier(this=name, quoted=each.token_type is TokenType.IDENTIFIER), later)
            for name, each in schemas[:1]
            if name and name.upper() != "DEFAULT"
        ]
    if tokens.words[2:4] == ["=", "CURSOR"]:
        return _cursor(tokens, traits)
    steps: list[Step] = []
    for each in tokens.split():
        sign = each.find(_SIGNS)
        targets = each.inside(0).split() if each.word(0) == "(" else [each]
        names = [target_of(target) for target in targets]
        is_known = names[0] in declared or is_new_value(each) or (each.word(0) == "@" != each.word(1))
        if sign == len(each) or not (is_variable or is_known):
            continue
        given = value(each[sign + 1 :], traits)
        if each.word(sign - 1) in ("+", "-", "*", "/"):
            given = exp.Add(this=parse_value(each[: sign - 1], traits), expression=given)
        steps.append(
            Assign(each.line(), [f"@{name}" for name in names] if traits.name == "snowflake" else names, given)
        )
    return steps


def select_into(tokens: Tokens, traits: Traits, declared: set[str]) -> Assign | None:
    """None if it selects into a table."""
    into = tokens.find(INTO)
    end = tokens.find(_AFTER_INTO, into)
    targets = tokens[into + 1 + (tokens.word(into + 1) == "STRICT") : end]
    if not targets or traits.family == "tsql":
        return None
    is_marked = targets.word(0) in ("@", ":") or name_of(targets) in declared or is_new_value(targets)
    if not is_marked and traits.family not in ("oracle", "snowflake"):  # which can't select into a table
        return None
    return assigning(targets, parse_value(tokens[:into] + tokens[end:], traits))
