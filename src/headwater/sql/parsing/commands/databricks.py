"""Reads the statements of Databricks' declarative pipelines."""

from dataclasses import replace

from sqlglot import exp

from headwater.sql.dialects import Traits
from headwater.sql.gaps import unparsable
from headwater.sql.parsing.commands.metric_views import metric_view
from headwater.sql.parsing.commands.plain import plain
from headwater.sql.parsing.parser import parse_table, parse_tree
from headwater.sql.parsing.repairs.definitions import essential_create
from headwater.sql.parsing.repairs.patterns import filled, matched, rewritten
from headwater.sql.parsing.steps import ApplyChanges, PipelineView, Step
from headwater.sql.parsing.tokens import Tokens

_DATASET = (
    r"CREATE (?:OR (?:REFRESH|REPLACE) )?((?:(?:TEMPORARY|TEMP|PRIVATE|STREAMING|INCREMENTAL|LIVE|MATERIALIZED) )*)"
    r"(?:TABLE|VIEW) "
)
_CHANGES = r"(?:APPLY CHANGES|AUTO CDC) (?:ONCE )?(?:INTO (<name> ))?FROM "
_CLAUSES = ("KEYS", "IGNORE", "APPLY", "SEQUENCE", "COLUMNS", "STORED", "TRACK", "WHERE")


def read(tokens: Tokens, traits: Traits) -> list[Step] | None:
    """None if the statement is not a pipeline's."""
    if tokens.word(0) not in ("CREATE", "APPLY", "AUTO"):
        return None
    if metrics := matched(r"CREATE (?:OR REPLACE )?VIEW (?:IF NOT EXISTS )?(<name> ).*WITH METRICS .*AS ' $", tokens):
        return [metric_view(metrics[1], tokens.items[-1].text, traits)]
    own = _without_live(tokens)
    if flow := matched(r"CREATE (?:OR (?:REFRESH|REPLACE) )?FLOW <name> (?:COMMENT ' )?(?:AS )?(.+)", own):
        return _flow(flow[1], own[:0], traits)
    if tokens.word(0) != "CREATE":
        return _flow(own, own[:0], traits)
    if not (found := matched(_DATASET, own)):
        return None
    marks, kind = {*found[0].words}, len(found[0]) - 1
    is_temporary_view = own.word(kind) == "VIEW" and "MATERIALIZED" not in marks and bool(found[1])
    reads_pipeline = len(own) < len(tokens) or "STREAM" in own.words
    if marks.isdisjoint(["REFRESH", "STREAMING", "LIVE", "PRIVATE", "MATERIALIZED"]) and not (
        is_temporary_view and reads_pipeline
    ):
        return None
    flow_start = own[: own.find(["AS"])].find(["FLOW"], own.name_end(kind + 1))
    flow_start = flow_start if own.word(flow_start) == "FLOW" else len(own)
    if not (essential := essential_create(own[:flow_start], kind)):
        raise unparsable()
    step = plain(essential, traits)
    if flow_start < len(own):
        return [step, *_flow(own[flow_start + 1 :], own[kind + 1 : own.name_end(kind + 1)], traits)]
    is_temporary = is_temporary_view or not marks.isdisjoint(["TEMPORARY", "TEMP"])
    if is_temporary and isinstance(step.tree, exp.Create):
        step.tree.set("properties", None)
        return [PipelineView(step.line, step.tree) if step.tree.expression else step]
    return [step]


def _without_live(tokens: Tokens) -> Tokens:
    """LIVE is not a schema, but the pipeline itself. It may be in quotes."""
    words = [
        "LIVE" if each.text.upper() == "LIVE" else word for each, word in zip(tokens.items, tokens.words, strict=True)
    ]
    return rewritten(replace(tokens, words=words), [(r"(?<!\. )LIVE \. ", "")]) if "LIVE" in words else tokens


def _flow(tokens: Tokens, table: Tokens, traits: Traits) -> list[Step]:
    """`table` is the one in whose definition it stands, if any."""
    if found := matched(r"INSERT (?:ONCE )?(?:INTO (?:ONCE )?(<name> ))?(?:ONCE )?(?:BY NAME )?(.+)", tokens):
        return [plain(filled(r"INSERT INTO \1 BY NAME \2", tokens, found[1] or table, found[2]), traits)]
    if not (found := matched(_CHANGES, tokens)):
        raise unparsable()
    rest = tokens[len(found[0]) :]

    def clause(word: str, start: int = 0) -> Tokens:
        start = rest.find([word], start) + 1
        return rest[start : rest.find(_CLAUSES, start + (word == "SEQUENCE") * 2)]

    order, columns = clause("SEQUENCE")[1:], clause("COLUMNS") or tokens.made("*")
    columns = columns.inside(0) if columns.word(0) == "(" else columns
    if columns.word(1) == "EXCEPT" and columns.word(2) != "(":
        columns = filled(r"* EXCEPT ( \1 )", tokens, columns[2:])
    if "2" in clause("STORED").words:
        columns = filled(r"\1 , \2 AS __START_AT , \2 AS __END_AT", tokens, columns, order)
    deletions = [clause("APPLY", index)[3:] for index in rest.outermost() if rest.words[index] == "APPLY"]
    query = filled(r"SELECT \1 FROM \2 WHERE TRUE", tokens, columns, rest[: rest.find(_CLAUSES, rest.name_end(0))])
    for condition in filter(None, [clause("KEYS"), order, clause("WHERE"), *deletions]):
        query += filled(r"AND ( \1 )", tokens, condition)
    return [ApplyChanges(tokens.line(), parse_table(found[1] or table, traits), parse_tree(query, traits))]
