"""Reads Snowflake's streams, pipes, dynamic tables, semantic views and models."""

from sqlglot import exp

from headwater.sql.dialects import Traits
from headwater.sql.gaps import unparsable
from headwater.sql.parsing.commands.definitions import read_definition
from headwater.sql.parsing.commands.plain import plain
from headwater.sql.parsing.commands.transfers import read_transfer
from headwater.sql.parsing.parser import parse_table, parse_value
from headwater.sql.parsing.repairs.definitions import essential_create
from headwater.sql.parsing.repairs.patterns import filled, matched, rewritten
from headwater.sql.parsing.repairs.snowflake import MODEL_CALL, MODEL_CREATION, MODEL_REPORT, input_query
from headwater.sql.parsing.steps import Listing, Load, Mirror, SemanticView, Step
from headwater.sql.parsing.tokens import Tokens

_CREATE = (
    r"CREATE (?:OR (?:REPLACE|ALTER) )?(?:TRANSIENT )?"
    r"(STREAM |PIPE |SEMANTIC VIEW |CORTEX SEARCH SERVICE |EXTERNAL TABLE |DYNAMIC (?:ICEBERG )?TABLE )"
    r"(?:IF NOT EXISTS )?(<name> )(.*)"
)
_STREAM_COLUMNS = ("METADATA$ACTION", "METADATA$ISUPDATE", "METADATA$ROW_ID")


def read(tokens: Tokens, traits: Traits) -> list[Step] | None:
    """None if the statement is of another kind."""
    if tokens.word(0) not in ("CREATE", "CALL"):
        return None
    if not (found := matched(_CREATE, tokens)):
        return _model(tokens, traits)
    _, kind, name, rest = found
    query = rest[rest.find(["AS"]) + 1 :]
    match kind.word(0):
        case "STREAM":
            return [_stream(name, rest, traits)]
        case "PIPE":
            return read_transfer(query.inside(0) if query.word(0) == "(" else query, traits)
        case "SEMANTIC VIEW":
            return [_semantic_view(name, rest, traits)]
        case "EXTERNAL" if (stage := rest[rest.find(["LOCATION"]) + 2 :]).word(0) == "@":
            create = essential_create(tokens, tokens.find(["TABLE"]))
            load = Load(tokens.line(), parse_table(name, traits), [], [stage[: stage.name_end(0)].written()])
            return [plain(create, traits), load] if create else [load]
        case "CORTEX":
            return [plain(filled(r"CREATE VIEW \1 AS \2", tokens, name, query), traits)]
    if (using := rest.find(["USING"])) < rest.find(["AS"]) and rest.word(using - 1) == "REFRESH":
        refresh = rest.inside(using + 1)
        write = refresh[:0]
        for index, word in enumerate(refresh.words):
            write += name if word == "SELF" else refresh[index : index + 1]
        columns = rest[: len(rest.inside(0)) + 2] if rest.word(0) == "(" else rest[:0]
        return [*read_definition(filled(r"CREATE TABLE \1 \2", tokens, name, columns), traits), plain(write, traits)]
    return None


def _model(tokens: Tokens, traits: Traits) -> list[Step] | None:
    if found := matched(MODEL_CREATION, tokens):
        if not (data := input_query(tokens.inside(len(found[0])), traits)):
            raise unparsable()
        return [plain(filled(r"CREATE TABLE \1 AS \2", tokens, found[1], data), traits)]
    if matched(MODEL_REPORT, tokens):
        return [Listing(tokens.line())]
    if matched(f"CALL {MODEL_CALL}", tokens):
        return [plain(filled(r"SELECT * FROM TABLE ( \1 )", tokens, tokens[1:]), traits)]
    return None


def _stream(name: Tokens, rest: Tokens, traits: Traits) -> Step:
    subject = rewritten(rest[rest.find(["ON", "CLONE"]) + 1 :], [(r"^DIRECTORY \( @ (<name> )\) ", r"STAGE \1")])
    found = matched(r"(STAGE )?(?:(?:EXTERNAL |DYNAMIC |EVENT |ICEBERG )*(?:TABLE|VIEW) )?(<name> )", subject)
    if not found:
        raise unparsable()
    stage = "@" + "".join(each.text for each in found[2].items).lstrip("@")
    source = exp.Table(this=exp.Var(this=stage)) if found[1] else parse_table(found[2], traits)
    return Mirror(name.line(), parse_table(name, traits), source, _STREAM_COLUMNS)


def _semantic_view(name: Tokens, rest: Tokens, traits: Traits) -> Step:
    def entries(word: str) -> list[Tokens]:
        start = rest.find([word]) + 1
        return rest.inside(start).split() if rest.word(start) == "(" else []

    view = SemanticView(name.line(), parse_table(name, traits), {}, [])
    for entry in entries("TABLES"):
        if not (found := matched(r"(?:(<word> )AS )?(<name> )", entry)):
            raise unparsable()
        view.sources[(found[1] or found[2]).items[-1].text.lower()] = parse_table(found[2], traits)
    for entry in (each for word in ("FACTS", "DIMENSIONS", "METRICS") for each in entries(word)):
        if not (found := matched(r"(?:(?:PUBLIC|PRIVATE) )?(?:(<word> )\. )?(<word> )", entry)):
            raise unparsable()
        start = entry.find(["AS"]) + 1
        value = parse_value(entry[start : entry.find(["WITH", "COMMENT", "SAMPLE_VALUES"], start + 1)], traits)
        view.columns.append((found[1].items[0].text.lower() if found[1] else "", found[2].items[0].text, value))
    return view
