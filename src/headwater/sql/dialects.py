"""The dialects' names, and the ways in which they differ that matter to lineage."""

from dataclasses import dataclass
from functools import cache

from sqlglot.dialects import DIALECTS
from sqlglot.dialects.dialect import Dialect, NormalizationStrategy

from headwater.model.errors import UsageError, shortened

NAMES = ("ansi", *sorted(name.lower() for name in DIALECTS))

_ALIASES = {
    **dict.fromkeys(["generic", "standard", "sql"], "ansi"),
    **dict.fromkeys(["postgresql", "pg", "psql", "pgsql", "plpgsql", "greenplum", "alloydb"], "postgres"),
    **dict.fromkeys(["mssql", "sqlserver", "transactsql", "synapse", "azuresql"], "tsql"),
    **dict.fromkeys(["bq", "googlesql"], "bigquery"),
    **dict.fromkeys(["sparksql", "spark3"], "spark"),
    "awsathena": "athena",
    "hiveql": "hive",
    "mariadb": "mysql",
    "plsql": "oracle",
    "sqlite3": "sqlite",
}
_FAMILIES = {
    "fabric": "tsql",
    **dict.fromkeys(["redshift", "materialize", "risingwave"], "postgres"),
    **dict.fromkeys(["hive", "spark2", "databricks"], "spark"),
    **dict.fromkeys(["presto", "athena", "dune"], "trino"),
    **dict.fromkeys(["doris", "starrocks", "singlestore"], "mysql"),
}
_DEFAULT_SCHEMAS = {"snowflake": "PUBLIC", "postgres": "public", "tsql": "dbo", "duckdb": "main"}
_ALIASES_IN_WHERE = {"ansi", "snowflake", "redshift", "duckdb", "teradata", "sqlite", "exasol"}
_ALIASES_IN_SELECT = _ALIASES_IN_WHERE - {"sqlite"} | {"spark", "databricks"}


def dialect_named(name: str) -> str:
    plain = "".join(filter(str.isalnum, name.lower()))
    if (found := _ALIASES.get(plain, plain)) in NAMES:
        return found
    raise UsageError(f"There is no SQL dialect '{shortened(name)}'.", hint=f"Choose from: {', '.join(NAMES)}.")


def dialect_or_generic(name: str) -> str:
    """For a name that nobody typed: events and manifests name dialects that the parser has never heard of."""
    try:
        return dialect_named(name)
    except UsageError:
        return dialect_named("ansi")


@dataclass(frozen=True)
class Traits:
    name: str
    family: str
    grammar: Dialect
    default_schema: str | None
    aliases_in_select: bool
    aliases_in_where: bool

    def table_key(self, part: str, quoted: bool) -> str:
        """Equal for two spellings of one part of a table's name."""
        strategy = self.grammar.normalization_strategy
        if self.name == "bigquery" or strategy is NormalizationStrategy.CASE_SENSITIVE:
            return part
        if strategy is NormalizationStrategy.UPPERCASE:
            return part if quoted else part.upper()
        return part if quoted and strategy is NormalizationStrategy.LOWERCASE else part.lower()


@cache
def traits_of(name: str) -> Traits:
    family = _FAMILIES.get(name, name)
    grammar = Dialect.get_or_raise(None if name == "ansi" else name)
    return Traits(
        name, family, grammar, _DEFAULT_SCHEMAS.get(family), name in _ALIASES_IN_SELECT, name in _ALIASES_IN_WHERE
    )
