"""Reads ClickHouse's materialised views, dictionaries, table engines and mutations."""

from sqlglot import exp

from headwater.sql.dialects import Traits
from headwater.sql.gaps import unparsable, unsupported
from headwater.sql.parsing.commands.definitions import read_definition
from headwater.sql.parsing.commands.plain import plain
from headwater.sql.parsing.commands.transfers import topic_locations
from headwater.sql.parsing.parser import parse_quoted, parse_table, parse_value
from headwater.sql.parsing.repairs.definitions import essential_create
from headwater.sql.parsing.repairs.patterns import filled, matched, rewritten
from headwater.sql.parsing.steps import Load, Mirror, Plain, Step
from headwater.sql.parsing.tokens import Tokens

_SAME_AS = [
    (r"ON CLUSTER (?:' |<word> |\{ <word> \} )|UUID ' ", ""),
    (r"^(?:ATTACH|REPLACE) (?=.*(?:ENGINE|SELECT) )", "CREATE"),
    (r"^DROP DICTIONARY ", "DROP TABLE"),
    (r"^ALTER TABLE (<name> )UPDATE ", r"UPDATE \1 SET"),
    (r"^ALTER TABLE (<name> )DELETE ", r"DELETE FROM \1"),
    (r"^ALTER TABLE (<name> )MODIFY QUERY ", r"CREATE VIEW \1 AS"),
]
_CREATE = r"CREATE (?:OR REPLACE )?(TABLE |MATERIALIZED VIEW |DICTIONARY )(?:IF NOT EXISTS )?(<name> )(.*)"


def read(tokens: Tokens, traits: Traits) -> list[Step] | None:
    """None if the statement is of another kind."""
    if tokens.word(0) not in ("CREATE", "ATTACH", "REPLACE", "ALTER", "DROP", "EXCHANGE"):
        return None
    tokens = rewritten(tokens, _SAME_AS)
    if tokens.word(0) in ("UPDATE", "DELETE"):
        return [plain(tokens, traits)]
    if found := matched(r"EXCHANGE <word> (<name> )AND (<name> )", tokens):
        first, second = (parse_table(each, traits) for each in found[1:])
        return [Plain(tokens.line(), exp.Alter(this=first, kind="TABLE", actions=[exp.SwapTable(this=second)]))]
    if not (found := matched(_CREATE, tokens)):
        return read_definition(tokens, traits) if tokens.word(0) in ("CREATE", "ALTER", "DROP") else None
    _, kind, name, rest = found
    if kind.word(0) == "DICTIONARY":
        return _dictionary(name, rest, traits)
    if kind.word(0) == "TABLE":
        return _table(tokens, name, rest, traits)
    if (to := rest.find(["TO"])) >= rest.find(["AS"]):
        return read_definition(tokens, traits)
    # The view keeps no rows itself. It adds them to the other table, by name.
    query = rest[rest.find(["AS"]) + 1 :]
    return [
        plain(filled(r"CREATE VIEW \1 AS \2", tokens, name, query), traits),
        plain(filled(r"INSERT INTO \1 BY NAME \2", tokens, rest[to + 1 : rest.name_end(to + 1)], query), traits),
    ]


def _table(tokens: Tokens, name: Tokens, rest: Tokens, traits: Traits) -> list[Step]:
    copied = rest[rest.find(["AS"]) + 1 :]
    if not copied.word(0).startswith(("SELECT", "WITH")) and (model := matched(r"<name> (?!\( )", copied)):
        tokens = filled(r"CREATE TABLE \1 LIKE \2", tokens, name, model[0])  # it takes the columns, and no rows
    steps = read_definition(tokens, traits)
    engine = matched(
        r"ENGINE (?:= )?(?:DISTRIBUTED \( [^,]*, |BUFFER \( )([^,]*), ([^,)]*)", rest[rest.find(["ENGINE"]) :]
    )
    if engine and len(engine[2]) == 1:
        table = parse_table(name, traits)
        database = engine[1].items[0].text if len(engine[1]) == 1 else table.db
        steps.append(Mirror(tokens.line(), table, exp.table_(engine[2].items[0].text, database or None)))
    if files := _engine_files(rest[rest.find(["ENGINE"]) :]):
        steps.append(Load(tokens.line(), parse_table(name, traits), [], files))
    return steps


def _engine_files(engine: Tokens) -> list[str]:
    """The files or the topics that a table only shows."""
    if not (found := matched(r"ENGINE (?:= )?((?:S3|S3QUEUE|URL|HDFS|KAFKA) )(?:\( (' )(?:, (' ))?)?", engine)):
        return []
    first, second = (each.items[0].text if each else "" for each in found[2:])
    if found[1].word(0) != "KAFKA":
        return [first] if first else []
    settings = dict(zip(engine.words, (each.text for each in engine.items[2:]), strict=False))
    return topic_locations(settings.get("KAFKA_BROKER_LIST", first), settings.get("KAFKA_TOPIC_LIST", second))


def _dictionary(name: Tokens, rest: Tokens, traits: Traits) -> list[Step]:
    """Its source's settings hold a password too, so only those that name data are read."""
    if rest.word(0) != "(" or not (
        create := essential_create(filled(r"CREATE TABLE \1 ( \2 )", name, name, rest.inside(0)), 1)
    ):
        raise unparsable()
    step, source = plain(create, traits), rest.inside(rest.find(["SOURCE"]) + 1)
    settings = dict(zip(source.words, (each.text for each in source.items[1:]), strict=False))
    table, kind = parse_table(name, traits), source.word(0)
    if file := settings.get("URL") or settings.get("PATH"):
        return [step, Load(step.line, table, [], [file])]
    if kind in ("NULL", ""):
        return [step]
    if "QUERY" in settings and kind == "CLICKHOUSE":
        step.tree.set("expression", parse_quoted(settings["QUERY"], traits, step.line))
        return [step]
    if "TABLE" not in settings:
        raise unsupported("This source of a dictionary")
    database = settings.get("DB") or (table.db if kind == "CLICKHOUSE" else None)
    rows = exp.table_(settings["TABLE"], database or None)
    columns = [_attribute(each, traits) for each in rest.inside(0).split()]
    query = exp.Select(expressions=columns, from_=exp.From(this=rows))
    if kind != "CLICKHOUSE":
        query.meta["server"] = settings.get("HOST") or settings.get("NAME") or kind.lower()
    step.tree.set("expression", query)
    return [step]


def _attribute(tokens: Tokens, traits: Traits) -> exp.Expr:
    start = tokens.find(["EXPRESSION"], 1) + 1
    formula = tokens[start : tokens.find(["HIERARCHICAL", "INJECTIVE", "IS_OBJECT_ID"], start)]
    return parse_value(formula, traits) if formula else exp.column(tokens.items[0].text)
