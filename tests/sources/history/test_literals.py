"""No literal, comment or quoted value of a history reaches the hub."""

import pytest

import headwater
from headwater.sources.history.sql.shapes import Shapes
from tests.support import leaks
from tests.support.query_history import edges, postgres_log, read, snowflake_rows


@pytest.mark.parametrize(
    ("dialect", "sql", "masked"),
    [
        ("postgres", r"SELECT 'a\', E'b\'c', $x$d'$x$, $$e$$, x'ff', 1.5e3", "SELECT '?', '?', '?', '?', '?', ?"),
        ("postgres", "SELECT \"a'1\", t2.b /* c /* d */ e */ FROM t2 -- f'", 'SELECT "a\'1", t2.b   FROM t2'),
        ("postgres", "SELECT a WHERE b IN ($1, $2) GROUP BY 1 LIMIT 5", "SELECT a WHERE b IN (?) GROUP BY 1 LIMIT ?"),
        ("mysql", r"""SELECT "a\"b", _utf8mb4'c', `d'`, 0xAB, 1--2 # e""", "SELECT '?', '?', `d'`, ?, ?--?"),
        ("mysql", "INSERT INTO 2024_t VALUES (1, 'a'), (NULL, now())", "INSERT INTO 2024_t VALUES (?, '?')"),
        ("snowflake", r"SELECT 'a\'b', $1 FROM @s/2026/ // c", "SELECT '?', $1 FROM @s/2026/"),
        ("snowflake", "SELECT 'a' FROM IDENTIFIER('db.s.t')", "SELECT '?' FROM IDENTIFIER('db.s.t')"),
        ("snowflake", "COPY INTO t FROM 's3://u:p@b/c?k=1' KEY = 'x'", "COPY INTO t FROM 's3://b/c' KEY = '?'"),
        ("redshift", "UNLOAD ('SELECT ''a'' FROM t') TO 's3://b/'", "UNLOAD (SELECT '?' FROM t) TO 's3://b/'"),
        ("databricks", r"""SELECT r'a\', "b" FROM t""", "SELECT '?', '?' FROM t"),
        ("clickhouse", "SELECT t.1 FROM t WHERE a = 'cut off", "SELECT t.1 FROM t WHERE a = '?'"),
    ],
)
def test_a_shape_has_no_literal(dialect, sql, masked):
    [text], _ = Shapes(dialect).split(sql)
    assert text.split() == masked.split()


def test_none_is_in_the_hubs_bytes(location):
    load = "INSERT INTO t (a, b) /* Zq1x */ SELECT concat(a, 'Zq2x'), b + 7654321 FROM s WHERE c = $$Zq3x$$ -- Zq4x"
    errors = [
        'invalid input syntax for type integer: "Zq5x Zq6x"',
        "Duplicate entry 'it's Zq7x' for key 'PRIMARY'",
        "Cannot parse Zq2x as a number, near 7654321",
        'Duplicate row detected. Row Values: [7654321, "Zq8x"]',
    ]
    log = [load, "DETAIL:  parameters: $1 = 'Zq9x'", "UPDATE t SET a = 'Zq1x' WHERE ((", "ALTER USER u PASSWORD 'Zq1x'"]
    rows = snowflake_rows(*((load, {"execution_status": "FAIL", "error_message": each}) for each in errors))
    with headwater.connect(location) as hub:
        read(hub, postgres_log(*log))
        read(hub, rows + snowflake_rows(load, start=1, query_tag="for Zq1x"))
        assert edges(hub) == ["s>t", "s>t"]
        assert hub.show("snowflake:acme-prod.SHOP.PUBLIC.T").operational.runs[-1].error.startswith("invalid input")
    assert leaks.leaks(leaks.stored(location), [*(f"Zq{n}x" for n in range(10)), "7654321"]) == {}


def test_an_open_session_keeps_none_and_its_user_can_be_redacted(location):
    with headwater.connect(location) as hub:
        read(
            hub, postgres_log("BEGIN", "INSERT INTO t SELECT 'Zq1x' FROM s", "PREPARE TRANSACTION 'Zq2x'", user="zq3x")
        )
        hub.redact("zq3x")
    assert leaks.leaks(leaks.stored(location), ["Zq1x", "Zq2x", "zq3x"]) == {}
