"""No statement is swallowed by whatever comes before it."""

from hypothesis import given, settings
from hypothesis import strategies as st

from headwater.sql.analyser import parse
from headwater.sql.dialects import traits_of
from headwater.sql.text.client import plain_sql

# None of these ends with a semicolon.
ANYWHERE = [
    "GRANT SELECT, INSERT ON t TO r",
    "DROP TABLE IF EXISTS old",
    "TRUNCATE TABLE old",
    "CREATE INDEX i ON t (a)",
    "SELECT 1",
    "COMMIT",
    "-- it's a comment",
]
UNFINISHED = {
    "snowflake": ["USE ROLE r", "SET x = 1", "PUT file:///a/*.csv @s", "${more}"],
    "tsql": ["SET NOCOUNT ON", "PRINT 'x'"],
    "postgres": ["SET work_mem = 1", "VACUUM t"],
    "hive": ["SET a.b=c", "ADD JAR /a/b.jar", "MSCK REPAIR TABLE t"],
    "databricks": ["OPTIMIZE t", "CREATE WIDGET TEXT a DEFAULT 'b'"],
    "mysql": ["SET NAMES utf8"],
    "duckdb": ["INSTALL httpfs"],
}
DIRECTIVES = {
    "oracle": ["SET DEFINE OFF", "PROMPT it's (", "@other", "SPOOL /tmp/*.log", "REM '", "BEGIN NULL; END;\n/"],
    "snowflake": ["!set echo=true", "!print it's"],
    "tsql": [":setvar a b", ":r it's.sql", "!!dir", "GO"],
    "postgres": ["\\echo it's", "\\set a 1", "COPY t FROM stdin;\n'\t/*\n\\.", "\\copy t to o.csv"],
    "hive": ["!echo it's", "dfs -ls /a/*"],
    "databricks": ["SET a = 1\n-- COMMAND ----------", "-- MAGIC %md it's\n-- COMMAND ----------"],
    "mysql": ["source it's.sql", "DELIMITER //\nSELECT 1//\nDELIMITER ;", "SHOW TABLES\\G", "# it's"],
    "duckdb": [".mode csv", ".print it's"],
}
WRITES = [
    "INSERT INTO o{0} (a) SELECT a FROM s{0}",
    "CREATE VIEW o{0} AS\nSELECT a FROM s{0}",
    "UPDATE o{0} SET a = (SELECT MAX(s.a) FROM s{0} s)",
    "MERGE INTO o{0} o USING s{0} s ON (o.a = s.a) WHEN MATCHED THEN\nUPDATE SET a = s.a",
]


@st.composite
def scripts(draw):
    dialect = draw(st.sampled_from(sorted(DIRECTIVES)))
    lines, count = [], draw(st.integers(1, 4))
    for number in range(count):
        lines += draw(st.lists(st.sampled_from(DIRECTIVES[dialect]), max_size=3))
        lines += draw(st.lists(st.sampled_from(ANYWHERE + UNFINISHED.get(dialect, [])), max_size=1))
        lines.append(draw(st.sampled_from(WRITES)).format(number) + ";")
    return dialect, draw(st.sampled_from(["\n", "\r\n", "\n\n", "\r"])).join(lines), count


@settings(max_examples=300, deadline=None)
@given(scripts())
def test_every_write_is_found_on_its_own_line(script):
    dialect, text, count = script
    analysis = parse(text, dialect).analyse(lambda _: None)
    found = {(str(source), str(each.target)): each.line for each in analysis.statements for source in each.inputs}
    for number in range(count):
        assert (f"s{number}", f"o{number}") in found, (dialect, text)
        assert f" o{number} " in text.splitlines()[found[f"s{number}", f"o{number}"] - 1]
    stored = plain_sql(text, traits_of(dialect), {})
    assert parse(stored, dialect).analyse(lambda _: None) == analysis
