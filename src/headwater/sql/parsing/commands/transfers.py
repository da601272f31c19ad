"""Reads the statements that move data between files and tables. Only names are read, never credentials."""

import re

from sqlglot import exp

from headwater.sql.dialects import Traits
from headwater.sql.gaps import unparsable
from headwater.sql.parsing.parser import parse_quoted, parse_table, parse_tree, parse_value
from headwater.sql.parsing.repairs.patterns import filled
from headwater.sql.parsing.steps import Load, Step, Unload
from headwater.sql.parsing.tokens import Tokens

_USERINFO = re.compile(r"(?<=://)[^/@:]*:[^@]*@")


def file_name(location: str) -> str:
    """A signed URL carries its credential in the query, or before the host."""
    location = _USERINFO.sub("", location)
    return re.sub(r"\?[\w-]+=.*", "", location) if "://" in location else location


def topic_locations(brokers: str, topics: str) -> list[str]:
    """Kafka's topics are read as files are. Both arguments are lists with commas."""
    broker = brokers.partition(",")[0].strip()
    return [f"kafka://{broker}/{topic.strip()}" for topic in topics.split(",") if broker and topic]


def read_transfer(tokens: Tokens, traits: Traits) -> list[Step] | None:
    """None if the statement is of another kind."""
    first, second = tokens.word(0), tokens.word(1)
    if first == "COPY":
        return [_copy(tokens, traits)]
    if first == "UNLOAD":
        return [Unload(tokens.line(), _unloaded_query(tokens, traits), _location(tokens, tokens.find(["TO"]) + 1))]
    if first == "EXPORT" and second == "DATA":
        query = parse_value(tokens[tokens.find(["AS"]) + 1 :], traits)
        return [Unload(tokens.line(), query, next(iter(_option(tokens, "URI")), None))]
    if first == "EXPORT" and second == "TABLE" and tokens.is_string(to := tokens.find(["TO"]) + 1):
        return [Unload(tokens.line(), _rows_of(tokens, 2, traits), _location(tokens, to))]
    if first == "IMPORT" and "TABLE" in tokens.words[1:3]:
        return [_load(tokens, tokens.words.index("TABLE") + 1, _locations(tokens, tokens.find(["FROM"]) + 1), traits)]
    if first == "LOAD" and second in ("DATA", "XML"):
        return [_load_data(tokens, traits)]
    if first == "BULK":
        return [_load(tokens, 2, _locations(tokens, tokens.find(["FROM"]) + 1), traits)]
    insert = tokens.find(["INSERT"]) if first == "WITH" and "DIRECTORY" in tokens.words else 0
    if tokens.words[insert : insert + 2] == ["INSERT", "OVERWRITE"] and "DIRECTORY" in tokens.words[insert:][2:4]:
        path = tokens.words.index("DIRECTORY", insert) + 1
        files = _locations(tokens, path) or _option(tokens, "PATH")
        rows = tokens[tokens.find(["SELECT", "WITH", "FROM"], path) :]
        query = parse_value(
            filled(r"\1 SELECT * FROM ( \2 )", tokens, tokens[:insert], rows)
            if insert and rows.word(0) != "SELECT"
            else tokens[:insert] + rows,
            traits,
        )
        return [Unload(tokens.line(), query, next(iter(files), None))]
    if traits.family == "mysql" and tokens.word((into := tokens.find(["INTO"])) + 1) in ("OUTFILE", "DUMPFILE"):
        query = parse_value(tokens[:into] + tokens[tokens.find(["FROM"], into) :], traits)
        return [Unload(tokens.line(), query, _location(tokens, into + 2))]
    return None


def _location(tokens: Tokens, index: int) -> str | None:
    if tokens.word(index) == "@":
        return tokens[index : tokens.name_end(index)].written()
    return tokens.items[index].text if tokens.is_string(index) else None


def _locations(tokens: Tokens, index: int) -> list[str]:
    found = []
    while location := _location(tokens, index):
        found.append(location)
        if tokens.word(index + 1) != ",":
            break
        index += 2
    return found


def _option(tokens: Tokens, name: str) -> list[str]:
    keys = [each.text.upper() for each in tokens.items]  # a key may be in quotes
    if name not in keys:
        return []
    index = keys.index(name) + 1
    while tokens.word(index) in ("=", "["):
        index += 1
    return _locations(tokens, index)


def _listed_columns(tokens: Tokens, index: int) -> list[str]:
    return [each.items[0].text for each in tokens.inside(index).split()] if tokens.word(index) == "(" else []


def _load(tokens: Tokens, name: int, files: list[str], traits: Traits) -> Load:
    end = tokens.name_end(name)
    return Load(tokens.line(), parse_table(tokens[name:end], traits), _listed_columns(tokens, end), files)


def _load_data(tokens: Tokens, traits: Traits) -> Load:
    name = tokens.find(["INTO", "OVERWRITE"]) + 1
    is_temporary = False
    while tokens.word(name) in ("INTO", "TABLE", "TEMP", "TEMPORARY"):
        is_temporary |= tokens.word(name).startswith("TEMP")
        name += 1
    files = _option(tokens, "URIS") or _option(tokens, "INPATH") or _option(tokens, "INFILE")
    load = _load(tokens, name, files, traits)
    load.table.this.set("temporary", is_temporary or None)
    return load


def _copy(tokens: Tokens, traits: Traits) -> Step:
    is_into = tokens.word(1) == "INTO"
    subject = 1 + is_into
    direction = tokens.find(["FROM", "TO"], subject)
    if direction == len(tokens):
        raise unparsable()
    if is_into and (file := _location(tokens, subject)):
        return Unload(tokens.line(), _rows_of(tokens, direction + 1, traits), file)
    if tokens.word(direction) == "TO":
        return Unload(tokens.line(), _rows_of(tokens, subject, traits), _location(tokens, direction + 1))
    load = _load(tokens, subject, _locations(tokens, direction + 1), traits)
    if tokens.word(direction + 1) == "(":
        load.query = parse_value(tokens.inside(direction + 1), traits).unnest()
        for table in load.query.find_all(exp.Table):
            if traits.name == "databricks" or isinstance(table.this, exp.Literal):
                table.set("this", exp.Literal.string(table.name))
    return load


def _rows_of(tokens: Tokens, index: int, traits: Traits) -> exp.Expr:
    """A query in brackets, or a table with or without a list of columns."""
    if tokens.word(index) == "(":
        return parse_tree(tokens.inside(index), traits)
    end = tokens.name_end(index)
    columns: list[exp.Expr] = [exp.column(name) for name in _listed_columns(tokens, end)]
    return exp.Select(expressions=columns or [exp.Star()], from_=exp.From(this=parse_table(tokens[index:end], traits)))


def _unloaded_query(tokens: Tokens, traits: Traits) -> exp.Expr:
    if not tokens.is_string(2):
        return _rows_of(tokens, 1, traits)
    return parse_quoted(tokens.items[2].text, traits, tokens.line(2))
