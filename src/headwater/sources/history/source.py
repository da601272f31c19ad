"""Recognises each system's history. Every `ingest` loads this module, so the work is in others."""

import re
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

from headwater.sources import SINCE, Context, Item, Setting, Source, SourceFile
from headwater.sources.history.exports import recognition
from headwater.sources.history.exports.rows import Fits, has_columns

_NAMING = (
    Setting("namespace", "Where the tables are, as dbt and Airflow name it. `pull` works it out."),
    Setting("default_database", "For names that omit it, where the history doesn't say."),
    Setting("default_schema", "For names that omit it, where the history doesn't say."),
    Setting("timezone", "Of times that have none, such as Europe/Paris."),
    Setting("date_order", "dmy, mdy or ymd, where the rows don't settle it."),
)


class QueryHistory(Source):
    """Its adapter is the module of its name in `systems`."""

    known_settings: Sequence[Setting] = _NAMING
    fits: Fits
    log_line: re.Pattern[str] | None = None

    @property
    def _adapter(self) -> Any:
        return import_module(f"headwater.sources.history.systems.{self.name}")

    def claims_file(self, file: SourceFile) -> bool:
        if file.suffix in (".sql", ".py", ".md", ".yml", ".yaml"):
            return False
        return has_columns(file, self.fits) or bool(self.log_line and self.log_line.search(file.head))

    def read_files(self, files: Sequence[SourceFile], context: Context) -> Iterator[Item]:
        from headwater.sources.history.intake import file_items

        return file_items(self._adapter, files, context)

    def pull(self, context: Context) -> Iterator[Item]:
        from headwater.sources.history.intake import pulled_items

        return pulled_items(self._adapter, context)


class SnowflakeHistory(QueryHistory):
    """Fetch Snowflake's query history. The password is in SNOWFLAKE_PASSWORD, or in connections.toml."""

    name, fits = "snowflake", staticmethod(recognition.is_snowflake)
    pull_settings = (
        Setting("account", "Such as acme-prod."),
        Setting("user", "Who signs in."),
        Setting("role", "One that has the database role SNOWFLAKE.GOVERNANCE_VIEWER."),
        Setting("warehouse", "The one that runs the queries."),
        Setting("connection", "A connection in connections.toml. Without --account, the default one is used."),
        Setting("endpoint", "A URL to call in place of Snowflake's own."),
        SINCE,
    )


class DatabricksHistory(QueryHistory):
    """Fetch Databricks' query history and lineage. The token is in DATABRICKS_TOKEN, or in .databrickscfg."""

    name, fits = "databricks", staticmethod(recognition.is_databricks)
    pull_settings = (
        Setting("url", "The workspace, such as https://acme.cloud.databricks.com."),
        Setting("warehouse", "The id of the SQL warehouse that runs the queries.", required=True),
        Setting("profile", "A profile in .databrickscfg."),
        SINCE,
    )


class RedshiftHistory(QueryHistory):
    """Fetch Redshift's query history. The password is in REDSHIFT_PASSWORD or PGPASSWORD."""

    name, fits = "redshift", staticmethod(recognition.is_redshift)
    pull_settings = (Setting("url", "Such as redshift://reader@HOST:5439/shop.", required=True), SINCE)

    def claims_file(self, file: SourceFile) -> bool:
        """A table of payments may have the columns of SYS_TRANSACTION_HISTORY, but not its statuses."""
        return super().claims_file(file) and bool(re.search(r"(?i)query.?id|committed|rolled.?back|\APAR1", file.head))


class PostgresHistory(QueryHistory):
    """Fetch PostgreSQL's log, or else pg_stat_statements. The password is in PGPASSWORD, or in .pgpass."""

    name, fits, log_line = "postgres", staticmethod(recognition.is_postgres), recognition.POSTGRES_LOG
    known_settings = (*_NAMING, Setting("log_line_prefix", "The server's, if a log's users or databases are missed."))
    pull_settings = (Setting("url", "Such as postgresql://reader@db:5432/shop.", required=True), SINCE)


class MysqlHistory(QueryHistory):
    """Fetch MySQL's or MariaDB's query history. The password is in MYSQL_PWD, or in .my.cnf."""

    name, fits, log_line = "mysql", staticmethod(recognition.is_mysql), recognition.MYSQL_LOG
    pull_settings = (Setting("url", "Such as mysql://reader@db:3306.", required=True), SINCE)


class ClickhouseHistory(QueryHistory):
    """Fetch ClickHouse's query log. The password is in CLICKHOUSE_PASSWORD."""

    name, fits = "clickhouse", staticmethod(recognition.is_clickhouse)
    pull_settings = (
        Setting("url", "Its HTTP interface, such as https://reader@ch:8443.", required=True),
        Setting("cluster", "Read the log of every node of this cluster."),
        SINCE,
    )
