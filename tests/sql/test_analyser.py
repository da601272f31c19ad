"""What the analyser reports besides edges, and how it takes bad input."""

import pickle

import pytest

from headwater.model.errors import UsageError
from headwater.sql.analyser import dialect_named, parse
from headwater.sql.dialects import NAMES
from headwater.sql.results import Table


def analysed(sql, dialect="postgres", **options):
    return parse(sql, dialect).analyse(lambda _: None, **options)


def test_edges_keep_their_subtype_expression_and_masking():
    sql = "WITH c AS (SELECT a, md5(b) h, sum(c) s FROM t WHERE d GROUP BY 1, 2) SELECT * FROM c"
    analysis = analysed(sql)
    assert {
        (e.source_column, e.column, e.subtype, e.expression, e.masking) for e in analysis.statements[0].columns
    } == {
        ("a", "a", "IDENTITY", "a", False),
        ("b", "h", "TRANSFORMATION", "MD5(b)", True),
        ("c", "s", "AGGREGATION", "SUM(c)", False),
        ("a", None, "GROUP_BY", None, False),
        ("b", None, "GROUP_BY", None, False),
        ("d", None, "FILTER", None, False),
    }
    assert pickle.loads(pickle.dumps(analysis)) == analysis


def test_an_edge_from_a_struct_names_the_field_in_its_expression():
    sql = "WITH c AS (SELECT t.addr.city AS town, t.addr FROM t) SELECT c.town, c.addr FROM c"
    assert [(e.source_column, e.expression) for e in analysed(sql).statements[0].columns] == [
        ("addr", "t.addr.city"),
        ("addr", "addr"),
    ]


def test_statements_give_line_kind_target_and_schema():
    sql = "CREATE TABLE s.t (a int);\nALTER TABLE s.t RENAME TO u;\n\nTRUNCATE s.u;\nDROP TABLE s.u"
    assert [(s.line, s.kind, str(s.target), s.schema) for s in analysed(sql).statements] == [
        (1, "CREATE_TABLE", "s.t", (("a", "INT"),)),
        (2, "RENAME", "s.u", (("a", None),)),
        (4, "TRUNCATE", "s.u", None),
        (5, "DROP", "s.u", None),
    ]


def test_defaults_make_spellings_one_table_and_into_names_the_result():
    model = Table(("m",))
    (statement,) = analysed("SELECT a FROM t UNION SELECT a FROM D.s.T", defaults=("d", "s"), into=model).statements
    assert (statement.target, [str(table) for table in statement.inputs]) == (model, ["d.s.t"])


def test_a_problem_gives_its_line_and_no_literal(caplog):
    (problem,) = analysed("SELECT 1;\nDO $$ BEGIN\nFROBNICATE WITH 'hunter2';\nEND $$").problems
    assert problem.line == 3
    assert "hunter2" not in problem.message
    assert not caplog.records


def test_dialects_go_by_their_usual_names():
    assert [dialect_named(name) for name in ("PostgreSQL", "sql-server", "ANSI")] == ["postgres", "tsql", "ansi"]
    with pytest.raises(UsageError, match="bigquery"):
        dialect_named("bigqery")


@pytest.mark.parametrize("dialect", sorted(set(NAMES) - {"dax", "prql"}))
def test_every_sql_dialect_is_read(dialect):
    (statement,) = analysed("INSERT INTO o (x) SELECT a FROM t", dialect).statements
    assert [(edge.source_column, edge.column) for edge in statement.columns] == [("a", "x")]


PAST_A_LIMIT = {
    "brackets": "SELECT " + "(" * 5000 + "a" + ")" * 5000,
    "cases": "SELECT " + "CASE WHEN a THEN " * 5000 + "1" + " END" * 5000,
    "signs": "SELECT " + "- " * 50_000 + "a",
    "backtracking": "SELECT " + "date(" * 60 + "a" + ")" * 60,
    "struct types": "SELECT " + "struct(" * 60 + "a" + ")" * 60,
    "joins": "SELECT 1 FROM a" + " JOIN b ON c JOIN d" * 15_000,
    "size": "SELECT " + "a," * 130_000 + "a",
    "doubling stars": "WITH c0 AS (SELECT 1 a)"
    + "".join(f", c{n + 1} AS (SELECT *, * FROM c{n})" for n in range(40))
    + " SELECT 1",
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_statement_past_a_limit_is_refused_alone(name):
    analysis = analysed(PAST_A_LIMIT[name] + "; SELECT a FROM t", "bigquery")
    assert [problem.kind for problem in analysis.problems] == ["limit"]
    assert len(analysis.statements) == 1


def test_blocks_past_the_limit_are_refused():
    assert [problem.kind for problem in analysed("BEGIN " * 5000, "bigquery").problems] == ["limit"]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT " + " + ".join(["a"] * 3000) + " FROM t",
        " UNION ALL ".join(["SELECT a FROM t"] * 2000),
        "SELECT a FROM (" * 64 + "SELECT a FROM t" + ") q" * 64,
    ],
    ids=["sum", "union", "subqueries"],
)
def test_long_chains_within_the_limits_are_followed(sql):
    assert [edge.source_column for edge in analysed(sql).statements[0].columns] == ["a"]
