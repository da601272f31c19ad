"""The namespace of a warehouse, from the settings with which a tool connects to it."""

from collections.abc import Mapping

_NAMESPACES = {
    "postgres": "postgres://{host}:{port}",
    "redshift": "redshift://{host}:{port}",
    "trino": "trino://{host}:{port}",
    "presto": "presto://{host}:{port}",
    "clickhouse": "clickhouse://{host}:{port}",
    "spark": "spark://{host}:{port}",
    "databricks": "databricks://{host}",
    "sqlserver": "mssql://{server}:{port}",
    "fabric": "fabric-warehouse://{server}",
    "athena": "awsathena://athena.{region_name}.amazonaws.com",
    "duckdb": "duckdb://{path}",
    "mysql": "mysql://{host}:{port}",
    "bigquery": "bigquery",
}


def namespace_of(adapter: str, settings: Mapping[str, str]) -> str | None:
    """Adapters and settings have their names in dbt's profiles. None if the settings don't say enough."""
    try:
        return _snowflake(settings["account"]) if adapter == "snowflake" else _NAMESPACES[adapter].format_map(settings)
    except KeyError:
        return None


def _snowflake(account: str) -> str:
    """A locator is given its region and cloud in full. `organisation-account` stands alone."""
    first, *rest = account.split(".")
    return "snowflake://" + (first if "-" in first else ".".join([first, *rest, *["us-west-1", "aws"][len(rest) :]]))
