"""DuckDB is the oracle: where changing an input column changes an output, the analyser has that edge."""

import random
from collections import Counter

import duckdb
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from headwater.sql.analyser import parse

COLUMNS = ["a", "b", "c", "d"]
TABLES = ["t", "u", "v"]
EXPRESSIONS = [
    "{0}",
    "{0} + {1}",
    "coalesce({0}, {1})",
    "CASE WHEN {0} > 1 THEN {1} ELSE {2} END",
    "sum({0}) OVER (PARTITION BY {1})",
    "rank() OVER (ORDER BY {0})",
    "(SELECT max(z.a) FROM v z WHERE z.b = {0})",
    "struct_pack(p := {0}, q := {1}).q",
]
QUERIES = [
    "SELECT {select} FROM {0} x",
    "SELECT {select} FROM {0} x WHERE x.{p} > 0",
    "SELECT {select} FROM {0} x WHERE EXISTS (SELECT 1 FROM {1} y WHERE y.{p} = x.{q} + 2)",
    "WITH t AS (SELECT * FROM {0}) SELECT {select} FROM t x",
    "SELECT x.a, y.b, x.c, y.d FROM {0} x LEFT JOIN {1} y ON x.{p} = y.{q}",
    "SELECT a, x.b, y.c, y.d FROM {0} x FULL JOIN {1} y USING (a)",
    "SELECT {p} AS a, sum({q}) AS b, count(*) AS c, max(d) FILTER (WHERE c > 1) AS d FROM {0} GROUP BY 1",
    "SELECT * FROM {0} UNION ALL SELECT d, c, b, a FROM {1}",
    "SELECT * FROM {0} UNION ALL BY NAME SELECT d, c, b, a FROM {1}",
    "SELECT * REPLACE ({p} * 2 AS {q}) FROM {0}",
    "SELECT * FROM {0} QUALIFY rank() OVER (PARTITION BY {p} ORDER BY {q}) = 1",
]


@st.composite
def queries(draw, depth=2):
    def source():
        return f"({draw(queries(depth - 1))})" if depth and draw(st.booleans()) else draw(st.sampled_from(TABLES))

    def expression():
        return draw(st.sampled_from(EXPRESSIONS)).format(*(f"x.{name}" for name in draw(st.permutations(COLUMNS))))

    p, q, *_ = draw(st.permutations(COLUMNS))
    select = ", ".join(f"{expression()} AS {name}" for name in COLUMNS)
    return draw(st.sampled_from(QUERIES)).format(source(), source(), select=select, p=p, q=q)


@settings(max_examples=80, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(queries(), st.sampled_from(COLUMNS))
def test_every_dependency_that_duckdb_shows_is_an_edge(inner, output):
    query = f"SELECT {output} FROM ({inner})"
    analysis = parse(query, "duckdb").analyse(lambda _: COLUMNS)
    assert not analysis.problems
    reported = {(str(edge.source), edge.source_column) for edge in analysis.statements[0].columns}

    rng = random.Random(0)
    with duckdb.connect(config={"threads": 1}) as database:
        for table in TABLES:
            rows = ", ".join(str(tuple(rng.randrange(4) for _ in COLUMNS)) for _ in range(7))
            database.execute(f"CREATE TABLE {table} AS FROM (VALUES {rows}) _(a, b, c, d)")
        before = Counter(database.execute(query).fetchall())
        for table, column in sorted({(table, column) for table in TABLES for column in COLUMNS} - reported):
            database.execute(f"BEGIN; UPDATE {table} SET {column} = ({column} + rowid + 1) % 5")
            assert Counter(database.execute(query).fetchall()) == before, f"no edge from {table}.{column}"
            database.execute("ROLLBACK")
