"""Reads Databricks' metric views, which are written in YAML, as the queries that they stand for."""

import re

import msgspec

from headwater.sql.dialects import Traits
from headwater.sql.gaps import unparsable
from headwater.sql.parsing.parser import parse_quoted, parse_table
from headwater.sql.parsing.steps import Plain
from headwater.sql.parsing.tokens import Tokens


class _Field(msgspec.Struct):
    name: str
    expr: str | int


class _JoinedSource(msgspec.Struct):
    name: str
    source: str
    on: str = "TRUE"
    using: list[str] = []


class _MetricView(msgspec.Struct):
    source: str
    joins: list[_JoinedSource] = []
    filter: str = "TRUE"
    dimensions: list[_Field] = []
    measures: list[_Field] = []


def metric_view(name: Tokens, document: str, traits: Traits) -> Plain:
    try:  # YAML 1.1 would read the key `on` as true
        view = msgspec.yaml.decode(re.sub(r"(?m)^([ -]*)on:", r"\1'on':", document), type=_MetricView)
    except msgspec.MsgspecError as error:
        raise unparsable() from error
    columns = ", ".join(f"{each.expr}\n AS `{each.name}`" for each in (*view.dimensions, *view.measures))
    joins = " ".join(
        f"LEFT JOIN {_relation(each.source)} AS `{each.name}` "
        + (f"USING ({', '.join(each.using)})" if each.using else f"ON {each.on}\n")
        for each in view.joins
    )
    query = f"SELECT {columns} FROM {_relation(view.source)} AS source {joins} WHERE {view.filter}"
    tree = parse_quoted(f"CREATE VIEW v AS {query}", traits, name.line())
    tree.set("this", parse_table(name, traits))
    return Plain(name.line(), tree)


def _relation(source: str) -> str:
    return f"({source}\n)" if re.match(r"(?i)\s*(?:select|with)\s", source) else source
