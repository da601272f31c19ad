"""Splits a script into the statements that change tables, and reads what each of them writes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from headwater.sql.provenance import clauses
from headwater.sql.provenance.parsing import statements_of
from headwater.sql.provenance.relations import UnfollowedError
from headwater.sql.text.placeholders import UNDECIDED

Name = tuple[str, ...]

_WITHOUT_EFFECT = re.compile(
    r"(?:BEGIN(?: TRAN\w*| WORK)?|START TRANSACTION|COMMIT.*|END(?: TRAN\w*)?|SET (?!.*ZONE).*"
    r"|(?:ANALYZE|VACUUM|GRANT|REVOKE|COMMENT|USE|PRAGMA|CHECKPOINT|REFRESH|LOCK|INSTALL|ATTACH)\b.*"
    r"|(?:CREATE|DROP) (?:UNIQUE )?(?:INDEX|SCHEMA) .*"
    r"|ALTER TABLE .* (?:OWNER TO|ADD CONSTRAINT|ADD PRIMARY KEY)\b.*)"
)
_PROCEDURAL = re.compile(
    r"(?:BEGIN|IF|WHILE|LOOP|FOR|DO|DECLARE|CALL|EXEC\w*|SET|ROLLBACK)\b|CREATE .*\b(?:PROC|TRIGGER)"
)


class ScriptStatement(NamedTuple):
    tree: exp.Expr | None
    """None if it can't be parsed. It may then write any table that it names."""
    targets: list[exp.Table]
    words: frozenset[str] = frozenset()


def name_of(table: exp.Table) -> Name:
    return tuple(part for each in table.parts for part in each.name.lower().split("."))


def may_be_same(one: Name, other: Name) -> bool:
    return one[-len(other) :] == other or other[-len(one) :] == one


def script_statements(text: str, dialect: str) -> Iterator[ScriptStatement]:
    if UNDECIDED in text:
        raise UnfollowedError("Its SQL is a template with a condition that had no value. Give that with --var.")
    for tokens, tree in statements_of(text, dialect):
        if _WITHOUT_EFFECT.fullmatch(start := " ".join(tokens.words[:20])):
            continue
        if _PROCEDURAL.match(start):
            raise UnfollowedError(f"Its SQL has a {tokens.word(0)} statement, which is not followed.")
        if tree is None or (not (targets := _targets(tree)) and not isinstance(tree, exp.Query)):
            words = (word for token in tokens.items for word in token.text.lower().split("."))
            yield ScriptStatement(None, [], frozenset(words))
        else:
            yield ScriptStatement(tree, targets)


def _targets(tree: exp.Expr) -> list[exp.Table]:
    if isinstance(tree, exp.Query):
        found = [into.this] if (into := tree.find(exp.Into)) else []
    elif isinstance(tree, exp.Drop | exp.TruncateTable):
        found = tree.args.get("tables") or tree.expressions
    else:
        found = [tree.this, *(each.this for each in tree.find_all(exp.AlterRename))]
    tables = (each.this if isinstance(each, exp.Schema) else each for each in found)
    return [each for each in tables if isinstance(each, exp.Table) and each.name]


def has_data(tree: exp.Create) -> bool:
    stated = tree.find(exp.WithDataProperty)
    return bool(stated and not stated.args.get("no"))


def empties(tree: exp.Expr) -> bool:
    tests = [each for each in clauses.conjuncts(tree.args.get("where")) if each.sql() != "1 = 1"]
    return not (tests or any(map(tree.args.get, ["using", "limit", "partition"])) or tree.find(exp.Partition))


def listed_columns(tree: exp.Expr) -> list[str]:
    listed = tree.this.expressions if isinstance(tree.this, exp.Schema) else []
    return [each.name.lower() for each in listed] or [name.lower() for name in tree.this.alias_column_names]


def merged_rows(tree: exp.Merge) -> tuple[exp.Expr, list[str]]:
    """The query for the rows that a MERGE inserts, and their columns."""
    inserts = [each.args["then"] for each in tree.find_all(exp.When) if isinstance(each.args["then"], exp.Insert)]
    if len(inserts) != 1:
        raise UnfollowedError("It is changed by a MERGE, so its inputs may no longer hold what it was made from.")
    listed, values = inserts[0].this, inserts[0].expression
    query = exp.select(*(values.expressions if isinstance(values, exp.Tuple) else ["*"])).from_(
        tree.args["using"].copy()
    )
    return query, [each.name.lower() for each in listed.expressions] if isinstance(listed, exp.Tuple) else []


def updated_otherwise(tree: exp.Expr) -> set[str]:
    """The columns that an upsert sets to anything but the incoming column, such as a running total."""
    settings = [each for part in tree.find_all(exp.Update, exp.OnConflict) for each in part.expressions]
    return {
        each.this.name.lower()
        for each in settings
        if isinstance(each, exp.EQ) and each.expression.name.lower() != each.this.name.lower()
    }


def for_every_load(query: exp.Expr) -> exp.Expr:
    """Without the filters that may choose one load's rows: those with a date, a number or a subquery."""
    query = query.copy()
    for where in list(query.find_all(exp.Where)):
        for part in clauses.conjuncts(where) if isinstance(where.parent, exp.Select) else ():
            if part.find(exp.Select) or any(re.search(r"\d", each.name) for each in part.find_all(exp.Literal)):
                part.replace(exp.true())
    return query
